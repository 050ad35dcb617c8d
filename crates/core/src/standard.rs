//! A standard: what must be true of a host as it is configured. It changes nothing in a launch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder};

use crate::ExposureKind;
use crate::policy::{Mode, normalise};

/// The name of the built-in standard.
pub const BASELINE: &str = "baseline";
/// The name of the stricter built-in one.
pub const STRICT: &str = "strict";
/// The cache folder that only confined commands use.
pub const CONFINED_CACHE: &str = "~/.cache/sandtrial-confined";
/// The name that asks for no standard at all.
pub const NONE: &str = "none";

/// A standard, with all that it extends. Paths are as they were written, and may be globs.
#[derive(Debug, Clone)]
pub struct Standard {
    /// `baseline`, or its file's name.
    pub name: String,
    /// Whether it applies though nobody named it. What only it forbids is then `exposed`.
    pub is_default: bool,
    /// The files that it was read from.
    pub files: Vec<PathBuf>,
    /// The digest of their content.
    pub digest: String,
    /// Whether the workspace may be written.
    pub mode: Mode,
    /// What else may be written.
    pub writable_roots: Vec<String>,
    /// The package caches that may be written too.
    pub caches: Vec<String>,
    /// What may not be read.
    pub deny_read: Vec<String>,
    /// The domains that may be reached. None where any list of them will do.
    pub domains: Option<Vec<String>>,
    /// The variables that may not be read.
    pub hide_env: Vec<String>,
    /// Whether none of the user's credentials may be read, from a file or from any process.
    pub hides_credentials: bool,
    /// Whether git's hooks and config must stay shut.
    pub shuts_git: bool,
    /// Whether the files that steer git must stay shut, in the repositories that the user has.
    pub guards_git: bool,
    /// Whether nothing in the home may be read but the project and the toolchains.
    pub hides_home: bool,
    /// Whether the project's files that run later unasked must stay shut.
    pub guards_project: bool,
    /// The MCP servers that may run unconfined. None where any may.
    pub servers: Option<Vec<String>>,
    /// Whether the user's hooks may run unconfined.
    pub allows_hooks: bool,
    /// The oldest version of each host that will do.
    pub min_versions: BTreeMap<String, String>,
    /// Groups, probes and routes, as `--require` takes them.
    pub require: Vec<String>,
    /// What it lets through.
    pub exceptions: Vec<Exception>,
}

/// Something that a standard lets through.
#[derive(Debug, Clone, Default)]
pub struct Exception {
    /// A probe, a group, a route, a target, or [`Self::EVERYTHING`].
    pub covers: String,
    /// Why.
    pub reason: String,
    /// Its last day.
    pub expires: Option<String>,
    /// Whether that day had passed when it was read.
    pub has_expired: bool,
    /// The only kind of access that it lets through.
    pub only: Option<ExposureKind>,
    /// The only host that it is for.
    pub host: Option<String>,
    /// The only machine.
    pub machine: Option<String>,
    /// The only project.
    pub project: Option<String>,
}

impl Exception {
    /// Covers all that the standard asks of a host, and none of the host's own promises.
    pub const EVERYTHING: &str = "*";
}

impl std::fmt::Display for Exception {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let whole_host = self.host.as_ref().filter(|_| self.covers == Self::EVERYTHING);
        f.write_str(whole_host.unwrap_or(&self.covers))?;
        if let Some(kind) = self.only {
            write!(f, " ({kind} only)")?;
        }
        if let Some(day) = &self.expires {
            write!(f, " {} {day}", if self.has_expired { "expired on" } else { "until" })?;
        }
        write!(f, ": {}", self.reason)
    }
}

impl Standard {
    /// A standard of this mode, with no network, and nothing else allowed or hidden.
    pub fn bare(mode: Mode) -> Self {
        let (name, files, digest, writable_roots, caches) = Default::default();
        let (deny_read, hide_env, require, exceptions) = Default::default();
        Self {
            name,
            is_default: false,
            files,
            digest,
            mode,
            writable_roots,
            caches,
            deny_read,
            domains: Some(Vec::new()),
            hide_env,
            hides_credentials: false,
            shuts_git: false,
            guards_git: false,
            hides_home: false,
            guards_project: false,
            servers: None,
            allows_hooks: true,
            min_versions: BTreeMap::new(),
            require,
            exceptions,
        }
    }

    /// Whether it forbids reading the user's credential files and variables, in either way.
    pub fn forbids_credentials(&self) -> bool {
        self.hides_credentials || self.require.iter().any(|name| name == "credentials")
    }

    /// Whether it allows every name that a rule on domains does.
    pub fn allows_domain(&self, rule: &str) -> bool {
        // As text, a wildcard is covered only by one that is as wide.
        let is_as_wide = |listed: &String| {
            listed == rule
                || (covers_domain(listed, &rule.to_lowercase())
                    && (listed.starts_with("**") || !rule.starts_with("**")))
        };
        self.domains.as_ref().is_none_or(|allowed| allowed.iter().any(is_as_wide))
    }
}

/// The two folders that a written path may start from.
#[derive(Debug, Clone, Copy)]
pub struct Anchors<'a> {
    /// What `~` stands for.
    pub home: &'a Path,
    /// What `{workspace}` stands for, and where a relative path starts.
    pub project: &'a Path,
}

impl Anchors<'_> {
    /// Where a written path lies.
    pub fn place(&self, written: &str) -> PathBuf {
        let path = Path::new(written);
        normalise(&path.strip_prefix("~").map_or_else(
            |_| self.project.join(path.strip_prefix("{workspace}").unwrap_or(path)),
            |rest| self.home.join(rest),
        ))
    }

    /// Whether a written path or glob covers a path. Making it costs far more than asking it.
    pub fn covering(&self, written: &str) -> impl Fn(&Path) -> bool + use<> {
        let written = written.strip_suffix("/**").filter(|it| !it.is_empty()).unwrap_or(written);
        // Only what was written is a pattern, whatever the two folders are called.
        let [home, project] = [self.home, self.project]
            .map(|folder| PathBuf::from(globset::escape(&folder.to_string_lossy())));
        let pattern = Anchors { home: &home, project: &project }.place(written);
        let glob = written
            .contains(['*', '?', '[', '{'])
            .then(|| GlobBuilder::new(&pattern.to_string_lossy()).literal_separator(true).build())
            .and_then(Result::ok)
            .map(|glob| glob.compile_matcher());
        let literal = self.place(written);
        move |path| {
            path.starts_with(&literal)
                || glob.as_ref().is_some_and(|glob| path.ancestors().any(|at| glob.is_match(at)))
        }
    }
}

/// A rule on domains without its port.
pub fn without_port(rule: &str) -> &str {
    rule.rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(rule, |(host, _)| host)
}

/// Whether a rule on domains covers a name, on any port.
pub fn covers_domain(rule: &str, name: &str) -> bool {
    let (rule, name) = (without_port(rule).to_lowercase(), without_port(name));
    let glob = Glob::new(&rule.replace("**", "*")).map(|glob| glob.compile_matcher());
    glob.is_ok_and(|glob| glob.is_match(name)) || rule.strip_prefix("**.") == Some(name)
}
