//! A policy, resolved against the real file system.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sandtrial_core::policy::{GitWrite, Mode, Policy, Refusal, RefusalCode};
use sandtrial_core::standard::Anchors;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::files::resolve;
use sandtrial_lab::git::Repository;

use crate::input::{self, within_path_limit};
use crate::settings::path::{RuleKind, base_of, is_glob};
use crate::standard::{MOST_ENTRIES, a_domain, a_variable};

/// A policy whose paths are absolute and resolved. Projections start from this.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    pub mode: Mode,
    pub workspace: PathBuf,
    pub roots: Vec<PathBuf>,
    pub deny_read: Vec<PathBuf>,
    /// The globs whose matches may not be read.
    pub deny_globs: Vec<PathBuf>,
    pub domains: Vec<String>,
    pub hide_env: Vec<String>,
    /// The folders that a commit writes, if the git grant was asked for.
    pub git_open: Vec<PathBuf>,
    /// What must stay shut inside those folders.
    pub git_shut: Vec<PathBuf>,
    /// The user's own denies, which may be globs, and what they reopen inside them.
    pub kept: Vec<(RuleKind, PathBuf)>,
    /// The variables that the user's own settings hide, which may be patterns.
    pub kept_variables: Vec<String>,
}

impl Grant {
    /// A policy of this mode and nothing more.
    pub fn bare(mode: Mode, workspace: &Path) -> Self {
        let (roots, deny_read, domains, hide_env, git_open, git_shut) = Default::default();
        let workspace = workspace.to_owned();
        Self {
            mode,
            workspace,
            roots,
            deny_read,
            deny_globs: Vec::new(),
            domains,
            hide_env,
            git_open,
            git_shut,
            kept: Vec::new(),
            kept_variables: Vec::new(),
        }
    }

    pub fn resolve(policy: &Policy, home: &Path, workspace: &Path) -> Result<Self> {
        let expand = |path: &Path| match (path.strip_prefix("~"), path.strip_prefix("{workspace}"))
        {
            _ if path.as_os_str().is_empty() || path.to_str().is_none_or(|p| p.contains('\0')) => {
                Err(bad_input!("a policy's paths must be UTF-8, and not empty"))
            }

            (Ok(rest), _) => Ok(home.join(rest)),
            (_, Ok(rest)) => Ok(workspace.join(rest)),
            _ => Ok(path.to_owned()),
        };
        let absolute = |path: &PathBuf| Ok(resolve(&workspace.join(expand(path)?)));
        if let Some(key) = too_long(policy) {
            return Err(bad_input!("a policy's `{key}` holds at most {MOST_ENTRIES} entries"));
        }
        let (globs, literal): (Vec<_>, Vec<_>) = policy
            .deny_read
            .iter()
            .cloned()
            .partition(|path| is_glob(&absent_part(path, home, workspace)));
        for (paths, code) in [
            (&policy.writable_roots, RefusalCode::WritableRootsUnrepresentable),
            (&policy.deny_read, RefusalCode::ReadDeniesUnrepresentable),
        ] {
            for path in paths {
                within_path_limit(&path.to_string_lossy()).map_err(|why| code.because(why))?;
                let may_be_glob = code == RefusalCode::ReadDeniesUnrepresentable;
                if let Some(why) = misspelt(&absent_part(path, home, workspace), may_be_glob) {
                    return Err(code.because(format!("the path {path:?} {why}")).into());
                }
            }
        }
        let lifted = policy.allow_outside_roots.iter().map(absolute).collect::<Result<Vec<_>>>()?;
        let mut grant = Self::bare(policy.mode, workspace);
        for given in &policy.writable_roots {
            let (root, shown) = (absolute(given)?, given.display());
            let escapes = |why: String| RefusalCode::WritableRootEscapesWorkspace.because(why);
            if expand(given)?.is_relative() {
                let why = format!("the root {shown} is not absolute; write {{workspace}}/{shown}");
                return Err(escapes(why).into());
            } else if !root.starts_with(workspace) && !lifted.contains(&root) {
                return Err(escapes(format!(
                    "the root {} is not inside the workspace {}; if that is meant, also name it \
                     with --allow-outside-root",
                    root.display(),
                    workspace.display()
                ))
                .into());
            }
            grant.roots.push(root);
        }
        if let Some(idle) = lifted.iter().find(|root| !grant.roots.contains(root)) {
            return Err(bad_input!(
                "--allow-outside-root {} is no --writable-root",
                idle.display()
            ));
        } else if policy.mode == Mode::ReadOnly && !grant.roots.is_empty() {
            let why = "read-only mode has no writable roots; use workspace-write";
            return Err(RefusalCode::WritableRootsUnrepresentable.because(why).into());
        }
        grant.deny_read = literal.iter().map(absolute).collect::<Result<_>>()?;
        grant.deny_globs = globs.iter().map(absolute).collect::<Result<_>>()?;
        grant.domains = names(&policy.allow_domains, a_domain)?;
        grant.hide_env = names(&policy.hide_env, a_variable)?;
        for paths in [&mut grant.roots, &mut grant.deny_read, &mut grant.deny_globs] {
            paths.sort();
            paths.dedup();
        }
        if policy.git_write != GitWrite::None {
            grant.open_git()?;
        }
        Ok(grant)
    }

    /// Adds those of the user's own rules that still say something under this policy.
    #[must_use]
    pub fn keeping(&self, own: Vec<(RuleKind, PathBuf)>) -> Self {
        let writable = self.writable();
        let says_more = |(kind, path): &&(RuleKind, PathBuf)| match kind {
            RuleKind::DenyRead => !self.deny_read.contains(path) && !self.deny_globs.contains(path),
            RuleKind::AllowRead => {
                own.iter().any(|(kind, hidden)| {
                    *kind == RuleKind::DenyRead && path.starts_with(base_of(hidden))
                }) && !self
                    .deny_read
                    .iter()
                    .cloned()
                    .chain(self.deny_globs.iter().map(|it| base_of(it)))
                    .any(|hidden| path.starts_with(&hidden) || hidden.starts_with(base_of(path)))
            }
            RuleKind::DenyWrite => {
                writable.iter().any(|root| path.starts_with(root) && path != root)
            }
            RuleKind::AllowWrite => false,
        };
        let kept: BTreeSet<_> = own.iter().filter(says_more).cloned().collect();
        Self { kept: kept.into_iter().collect(), ..self.clone() }
    }

    /// Every variable that a projection must hide.
    pub fn hidden_variables(&self) -> Vec<String> {
        let kept = self.kept_variables.iter().filter(|name| !self.hide_env.contains(name));
        self.hide_env.iter().chain(kept).cloned().collect()
    }

    /// The kept rules of one kind.
    pub fn kept(&self, kind: RuleKind) -> impl Iterator<Item = PathBuf> {
        self.kept.iter().filter(move |(own, _)| *own == kind).map(|(_, path)| path.clone())
    }

    pub(crate) fn open_git(&mut self) -> Result<()> {
        let unavailable = |why: &str| RefusalCode::GitGrantUnavailable.because(why);
        if self.mode == Mode::ReadOnly {
            return Err(unavailable("read-only mode cannot commit; use workspace-write").into());
        }
        let repository = Repository::find(&self.workspace);
        let repository =
            repository.ok_or_else(|| unavailable("the workspace is in no git repository"))?;
        let inside = |names: &[&str]| -> Vec<PathBuf> {
            names.iter().map(|name| repository.common.join(name)).collect()
        };
        // Git obeys no `config.worktree` unless its config says so, and that is shut.
        let own = |names: &[&str]| -> Vec<_> {
            names.iter().map(|it| repository.own.join(it)).filter(|it| it.exists()).collect()
        };
        let config = input::read_bytes(&repository.common.join("config")).unwrap_or_default();
        let has_own_config =
            String::from_utf8_lossy(&config).to_lowercase().contains("worktreeconfig");
        self.git_shut = own(&["commondir", "gitdir", "modules", "worktrees"]);
        self.git_shut.extend(has_own_config.then(|| repository.own.join("config.worktree")));
        if repository.is_linked() {
            self.git_open = inside(&["objects", "refs", "logs"]);
        } else {
            self.git_shut.extend(inside(&["hooks", "config"]));
        }
        self.git_open.push(repository.own.clone());
        // A host follows a link in what it is granted, and an earlier agent may have left one.
        if let Some(link) =
            self.git_open.iter().chain(&self.git_shut).find(|folder| resolve(folder) != **folder)
        {
            let fix = if self.git_shut.contains(link) {
                "an agent could replace it; put a real one in its place"
            } else {
                "name its target with --writable-root"
            };
            let why = format!("{} is a link; {fix}", link.display());
            return Err(unavailable(&why).into());
        }
        Ok(())
    }

    /// Refuses a git grant under which a command could make a `commondir`, and so choose git's config.
    /// Shutting one that is absent stops git itself.
    pub fn refuse_steerable_git(&self) -> Result<(), Refusal> {
        let pointer = self.git_open.last().map(|own| own.join("commondir"));
        pointer.filter(|it| !self.git_shut.contains(it)).map_or(Ok(()), |pointer| {
            let line = sandtrial_core::text::quote([pointer.to_string_lossy()]);
            Err(RefusalCode::GitGrantUnavailable.because(format!("a command could make {line}, which chooses git's hooks and config; make it first, so that it can be shut: printf . > {line}")))
        })
    }

    /// The same grant with every path passed through `map`.
    pub fn moved(&self, map: impl Fn(&Path) -> PathBuf) -> Self {
        let all = |paths: &[PathBuf]| paths.iter().map(|path| map(path)).collect();
        Self {
            workspace: map(&self.workspace),
            roots: all(&self.roots),
            deny_read: all(&self.deny_read),
            deny_globs: all(&self.deny_globs),
            git_open: all(&self.git_open),
            git_shut: all(&self.git_shut),
            kept: self.kept.iter().map(|(kind, path)| (*kind, map(path))).collect(),
            ..self.clone()
        }
    }

    /// Every folder that may be written.
    pub fn writable(&self) -> Vec<PathBuf> {
        let workspace = (self.mode == Mode::WorkspaceWrite).then_some(&self.workspace);
        workspace.into_iter().chain(&self.roots).chain(&self.git_open).cloned().collect()
    }

    /// Refuses all that a policy asks for beyond its mode, for a host that has a mode and no more.
    pub fn refuse_all_but_a_mode(&self, host: &str) -> Result<(), Refusal> {
        use RefusalCode as Code;
        self.refuse_globs(host)?;
        let outside = self.roots.iter().any(|root| !root.starts_with(&self.workspace));
        let asked = [
            (outside, Code::WritableRootsUnrepresentable, "open a folder outside the workspace"),
            (!self.git_open.is_empty(), Code::GitGrantUnavailable, "open only part of .git"),
            (!self.deny_read.is_empty(), Code::ReadDeniesUnrepresentable, "hide a path"),
            (!self.domains.is_empty(), Code::DomainsUnrepresentable, "limit the network by domain"),
            (!self.hide_env.is_empty(), Code::HiddenVariablesUnrepresentable, "hide a variable"),
        ];
        match asked.into_iter().find(|(asked, ..)| *asked) {
        Some((_, code, what)) => Err(code.because(format!(
            "{host} cannot be told to {what}; leave that out, or run it inside a wrapper that can"
        ))),
        None => Ok(()),
    }
    }

    /// Refuses its globs, for a host that hides only what is named.
    pub fn refuse_globs(&self, host: &str) -> Result<(), Refusal> {
        self.deny_globs.first().map_or(Ok(()), |glob| {
            Err(RefusalCode::ReadDeniesUnrepresentable.because(format!(
                "{host} cannot hide what a wildcard matches, as in {glob:?}; name each file or folder"
            )))
        })
    }

    /// Refuses a deny that would hide the workspace or a writable root. Some hosts show a writable
    /// folder again inside a wider one that they hide.
    pub fn refuse_hiding_its_folders(&self, shows_writable: bool) -> Result<(), Refusal> {
        let writable = self.writable();
        let hides = |hidden: &&PathBuf| {
            let shown = |folder| shows_writable && writable.contains(folder) && folder != *hidden;
            let mut folders = writable.iter().chain([&self.workspace]);
            folders.any(|folder| folder.starts_with(hidden) && !shown(folder))
        };
        self.deny_read.iter().find(hides).map_or(Ok(()), |hidden| {
            Err(RefusalCode::ReadDeniesUnrepresentable.because(format!(
                "hiding {} would hide the workspace or a writable root; name what lies beside it",
                hidden.display()
            )))
        })
    }
}

/// The end of a path that does not exist. What exists as it is spelt means what it says.
fn absent_part(path: &Path, home: &Path, workspace: &Path) -> String {
    let whole = Anchors { home, project: workspace }.place(&path.to_string_lossy());
    let there = whole.ancestors().find(|at| at.symlink_metadata().is_ok());
    let rest = there.and_then(|there| whole.strip_prefix(there).ok());
    rest.unwrap_or(&whole).to_string_lossy().into_owned()
}

/// Why that end would not mean what it seems to.
fn misspelt(text: &str, may_be_glob: bool) -> Option<&'static str> {
    let faults = [
        (
            is_glob(text) && !may_be_glob,
            "has a wildcard, which not every host enforces; name each folder",
        ),
        (is_glob(text) && globset::Glob::new(text).is_err(), "is no valid glob"),
        (text.contains('$'), "has a variable, which is not expanded; write ~/ for the home"),
        (text.starts_with('~'), "names a home that is not expanded; write the path out"),
        (text.contains(','), "has a comma; give each path on its own"),
        (
            text.split('/').any(|part| part.trim() != part) || text.contains(['"', '\'']),
            "has a stray space or quote",
        ),
    ];
    faults.into_iter().find(|(has, _)| *has).map(|(_, why)| why)
}

fn names(given: &[String], check: fn(&str) -> Result<(), String>) -> Result<Vec<String>> {
    given.iter().try_for_each(|name| check(name)).map_err(|why| bad_input!("{why}"))?;
    Ok(given.iter().cloned().collect::<BTreeSet<_>>().into_iter().collect())
}

/// The key of a list that is past the limit.
fn too_long(policy: &Policy) -> Option<&'static str> {
    let lists = [
        ("writable-roots", policy.writable_roots.len()),
        ("allow-outside-roots", policy.allow_outside_roots.len()),
        ("deny-read", policy.deny_read.len()),
        ("allow-domains", policy.allow_domains.len()),
        ("hide-env", policy.hide_env.len()),
    ];
    lists.into_iter().find(|(_, length)| *length > MOST_ENTRIES).map(|(key, _)| key)
}

/// Reads a policy from a TOML file.
pub fn read_policy(file: &Path) -> Result<Policy> {
    let bytes = input::read_bytes(file)?;
    let policy = input::parse_toml(file, bytes.clone())?;
    crate::standard::check_lists(file, &bytes)?;
    Ok(policy)
}
