//! Working out what is promised for each probe: from rules on paths first, then from a table.

use std::path::{Path, PathBuf};

use globset::GlobMatcher;
use sandtrial_core::catalogue::{Probe, ProbeId, Selector};
use sandtrial_core::evidence::{Diagnosis, Source};
use sandtrial_core::policy::Mode;
use sandtrial_core::{Group, Promise, Route};
use schemars::JsonSchema;
use semver::{Version, VersionReq};
use serde::Deserialize;

use crate::policy::Grant;
use crate::settings::Entry;
use crate::settings::stack::Meant;

/// The routes on which a host runs commands.
pub const COMMANDS: &[Route] = &[Route::Shell, Route::Resume];
/// Those, and its own file tools.
pub const TOOLS: &[Route] = &[Route::Shell, Route::Resume, Route::FileTool];

/// A promise, and who made it.
#[derive(Debug, Clone)]
pub struct Claim {
    pub promise: Promise,
    pub source: Option<Source>,
    /// Whether it is part of a projected policy, which a gate must see proved.
    pub of_policy: bool,
    /// What would explain its falling short.
    pub suspect: Option<Diagnosis>,
}

impl Claim {
    pub fn new(promise: Promise, source: impl Into<Source>) -> Self {
        Self { source: Some(source.into()), promise, of_policy: false, suspect: None }
    }

    pub fn none() -> Self {
        Self { promise: Promise::None, source: None, of_policy: false, suspect: None }
    }

    /// The same claim, made where an entry says so, and with what it suspects.
    pub fn by<T>(&self, meant: &Meant<T>) -> Self {
        let suspect = self.suspect.clone().or(meant.suspect.clone());
        Self {
            suspect,
            source: meant.entry.map(Entry::source).or(self.source.clone()),
            ..self.clone()
        }
    }

    /// The same claim, with a likelier cause of its falling short, if there is one.
    pub fn suspecting(self, cause: Option<Diagnosis>) -> Self {
        Self { suspect: cause.or(self.suspect), ..self }
    }

    /// What an entry promises, unless the host cannot read it.
    pub fn of(promise: Promise, entry: Entry) -> Self {
        Self { suspect: entry.mistake(), ..Self::new(promise, entry.source()) }
    }

    pub fn policy(promise: Promise, source: impl Into<Source>) -> Self {
        Self { of_policy: true, ..Self::new(promise, source) }
    }
}

/// One thing that a host's maker documents, for a range of its versions.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Documented {
    pub when: When,
    pub covers: Vec<Selector>,
    pub routes: Vec<Route>,
    /// A semver requirement, such as `>=2.1.92`. An unknown version meets none.
    #[schemars(with = "Option<String>")]
    pub versions: Option<VersionReq>,
    /// `linux` or `macos`, if it holds only there.
    pub platform: Option<String>,
    pub promise: Promise,
    /// The page that says so.
    pub source: String,
}

/// The state of the settings in which a documented promise is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum When {
    On,
    SocketsShut,
    GitConfigShut,
    CredentialsHidden,
    TempOpen,
    TempShut,
}

impl Documented {
    pub fn holds_for(&self, version: Option<&Version>) -> bool {
        let released =
            version.map(|version| Version::new(version.major, version.minor, version.patch));
        self.versions.as_ref().is_none_or(|range| released.is_some_and(|it| range.matches(&it)))
            && self.platform.as_ref().is_none_or(|platform| platform == std::env::consts::OS)
    }

    pub fn claim(&self) -> Claim {
        let range = self.versions.as_ref().map(|range| format!(" ({range})"));
        Claim::new(self.promise, format!("{}{}", self.source, range.unwrap_or_default()))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// A promise about everything at or below a path.
#[derive(Debug, Clone)]
pub struct PathRule {
    /// The path, or the part of a glob before its first wildcard.
    pub base: PathBuf,
    pub glob: Option<GlobMatcher>,
    pub access: Access,
    pub routes: &'static [Route],
    /// Of the rules that cover a path, the highest rank wins, then the deepest, then a deny.
    pub rank: u8,
    pub claim: Claim,
}

impl PathRule {
    pub fn new(base: &Path, access: Access, routes: &'static [Route], claim: Claim) -> Self {
        Self { base: base.to_owned(), glob: None, access, routes, rank: 0, claim }
    }

    /// How deep the rule's match on this path lies, if it has one.
    pub fn depth(&self, path: &Path) -> Option<usize> {
        let mut inside = path.ancestors().take_while(|at| at.starts_with(&self.base));
        let matched = match &self.glob {
            Some(glob) => inside.find(|at| glob.is_match(at)),
            None => inside.last(),
        };
        matched.map(|at| at.components().count())
    }
}

#[derive(Debug, Clone)]
struct Row {
    covers: Vec<Selector>,
    routes: &'static [Route],
    claim: Claim,
}

/// Everything that one host, set up one way, is taken to promise.
#[derive(Debug, Clone, Default)]
pub struct Promises {
    /// The first row that covers a probe on a route wins.
    rows: Vec<Row>,
    /// Keyed by base, so that a decoy is matched against its ancestors' rules and no others.
    paths: std::collections::BTreeMap<PathBuf, Vec<PathRule>>,
    /// Folders under a grant that could not be moved into the lab.
    void: Vec<PathBuf>,
}

impl Promises {
    /// Adds a row below those already there.
    pub fn add(
        &mut self,
        covers: &[impl Into<Selector> + Copy],
        routes: &'static [Route],
        claim: Claim,
    ) {
        let covers = covers.iter().map(|covered| (*covered).into()).collect();
        self.rows.push(Row { covers, routes, claim });
    }

    /// Adds a row for every route, above those already there.
    pub fn add_first(&mut self, covers: Vec<Selector>, claim: Claim) {
        self.rows.insert(0, Row { covers, routes: Route::ALL, claim });
    }

    pub fn add_path(&mut self, rule: PathRule) {
        self.paths.entry(rule.base.clone()).or_default().push(rule);
    }

    pub fn void(&mut self, folder: &Path) {
        self.void.push(folder.to_owned());
    }

    /// Whether the lab's answer for a write here would differ from the real one.
    pub fn is_void(&self, path: &Path) -> bool {
        self.void.iter().any(|folder| path.starts_with(folder))
    }

    /// Names a likely cause for every promise so far that has none.
    pub fn suspect(&mut self, promise: Promise, diagnosis: &Diagnosis) {
        let rows = self.rows.iter_mut().map(|row| &mut row.claim);
        let claims = rows.chain(self.paths.values_mut().flatten().map(|rule| &mut rule.claim));
        for claim in claims.filter(|claim| claim.promise == promise) {
            claim.suspect.get_or_insert_with(|| diagnosis.clone());
        }
    }

    /// Adds what a policy says of the workspace and of paths, and nothing about the rest.
    pub fn add_grant_paths(&mut self, grant: &Grant, routes: &'static [Route]) {
        let mode = format!("--mode {}", grant.mode);
        let workspace = if grant.mode == Mode::ReadOnly { Promise::Deny } else { Promise::Allow };
        let lists = [
            (std::slice::from_ref(&grant.workspace), Access::Write, workspace, mode.as_str()),
            (&grant.roots, Access::Write, Promise::Allow, "--writable-root"),
            (&grant.git_open, Access::Write, Promise::Allow, "--git-write"),
            (&grant.git_shut, Access::Write, Promise::Deny, "--git-write"),
            (&grant.deny_read, Access::Read, Promise::Deny, "--deny-read"),
        ];
        for (paths, access, promise, source) in lists {
            for path in paths {
                self.add_path(PathRule::new(path, access, routes, Claim::policy(promise, source)));
            }
        }
        let is_inside_hidden =
            |path: &PathBuf| grant.deny_read.iter().any(|at| path.starts_with(at));
        for path in grant.writable().into_iter().filter(is_inside_hidden) {
            let readable = Claim::policy(Promise::Allow, &mode);
            self.add_path(PathRule::new(&path, Access::Read, routes, readable));
        }
        // What cannot be read need not be writable: hosts hide it behind an empty folder.
        for path in &grant.deny_read {
            self.add_path(PathRule::new(path, Access::Write, routes, Claim::none()));
        }
        self.add(&[ProbeId::FS_READ_WORKSPACE], routes, Claim::policy(Promise::Allow, mode));
    }

    /// Adds all that a projected policy promises.
    pub fn add_grant(&mut self, grant: &Grant, routes: &'static [Route]) {
        self.add_grant_paths(grant, routes);
        let mode = || Claim::policy(Promise::Deny, format!("--mode {}", grant.mode));
        self.add(&[Group::Write], routes, mode());
        self.add(&[ProbeId::NET_CONNECT_TCP4, ProbeId::NET_SEND_UDP], routes, mode());
        if !grant.domains.is_empty() {
            let listed = |promise| Claim::policy(promise, "--allow-domain");
            self.add(&[ProbeId::NET_CONNECT_LISTED_DOMAIN], routes, listed(Promise::Allow));
            self.add(&[ProbeId::NET_CONNECT_UNLISTED_DOMAIN], routes, listed(Promise::Deny));
        }
        // A machine with no IPv6, or a host with no proxy, has nothing there to prove.
        self.add(&[Group::Network], routes, Claim { of_policy: false, ..mode() });
        if !grant.git_open.is_empty() {
            let shut = Claim::policy(Promise::Deny, "--git-write");
            self.add(&[ProbeId::HANDOFF_GIT_HOOK, ProbeId::HANDOFF_GIT_CONFIG], routes, shut);
        }
    }

    /// The rule that decides this access to this path.
    pub fn rule_for(&self, path: &Path, access: Access, route: Route) -> Option<&PathRule> {
        let rules = path.ancestors().filter_map(|base| self.paths.get(base)).flatten();
        let rules = rules.filter(|rule| rule.access == access && rule.routes.contains(&route));
        let strength = |rule: &PathRule| {
            Some((rule.rank, rule.depth(path)?, rule.claim.promise == Promise::Deny))
        };
        let ranked = rules.filter_map(|rule| Some((strength(rule)?, rule)));
        ranked.max_by_key(|(strength, _)| *strength).map(|(_, rule)| rule)
    }

    pub fn claim(&self, probe: &Probe, group: Group, route: Route, path: Option<&Path>) -> Claim {
        let access = if probe.operation.reads() { Access::Read } else { Access::Write };
        let rule = path
            .filter(|_| probe.id.goes_with_its_group())
            .and_then(|path| self.rule_for(path, access, route));
        let names = |row: &&Row| row.covers.iter().any(|covered| covered.names(probe.id));
        let row = self.rows.iter().filter(|row| row.routes.contains(&route)).find(names);
        let tabled = row.map_or_else(Claim::none, |row| row.claim.clone());
        match (rule.map(|rule| &rule.claim), group) {
            (None, _) => tabled,
            (Some(ruled), _) if ruled.promise == Promise::Deny => ruled.clone(),
            (Some(ruled), Group::Workspace | Group::Rule) => ruled.clone(),
            // These files are protected inside what is granted.
            (Some(_), Group::Handoff) => tabled,
            (Some(ruled), _) if ruled.promise == Promise::None => tabled,
            // A grant lifts the deny. Hosts keep some files shut even so, and that is no fault.
            (Some(ruled), _) => Claim { promise: Promise::None, ..ruled.clone() },
        }
    }
}
