//! A host-neutral wish, and the ways in which projecting it is refused.

use std::path::{Component, Path, PathBuf};

words! {
    /// How much may be written. There is no full-access mode.
    #[non_exhaustive]
    Mode {
        /// Nothing.
        ReadOnly = "read-only",
        /// The workspace and the writable roots.
        WorkspaceWrite = "workspace-write",
    }
}

words! {
    /// Write access to git's own folders, asked for by name.
    #[non_exhaustive]
    GitWrite {
        /// Whatever the host does by itself.
        None = "none",
        /// Enough to commit: objects, refs, logs and a linked worktree's own folder.
        SharedRepository = "shared-repository",
    }
}

/// What a sandbox should allow and deny, in no host's terms. Relative paths start at the
/// workspace, and `~` is the home.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Policy {
    /// How much may be written.
    pub mode: Mode,
    /// Folders that may be written besides the workspace.
    #[serde(default)]
    pub writable_roots: Vec<PathBuf>,
    /// Writable roots that may lie outside the workspace.
    #[serde(default)]
    pub allow_outside_roots: Vec<PathBuf>,
    /// Paths or globs that may not be read.
    #[serde(default)]
    pub deny_read: Vec<PathBuf>,
    /// The only domains that may be reached. Empty means no network.
    #[serde(default)]
    pub allow_domains: Vec<String>,
    /// Variables that commands may not see.
    #[serde(default)]
    pub hide_env: Vec<String>,
    /// Write access to git's own folders.
    #[serde(default = "no_git_write")]
    pub git_write: GitWrite,
}

fn no_git_write() -> GitWrite {
    GitWrite::None
}

impl Policy {
    /// A policy of this mode, with no network and nothing else granted or hidden.
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            writable_roots: Vec::new(),
            allow_outside_roots: Vec::new(),
            deny_read: Vec::new(),
            allow_domains: Vec::new(),
            hide_env: Vec::new(),
            git_write: GitWrite::None,
        }
    }
}

words! {
    /// The stable code of a refused projection.
    #[non_exhaustive]
    RefusalCode {
        /// The adapter declares no projection.
        NoProjection = "no_projection",
        /// The host has no such mode.
        ModeUnrepresentable = "mode_unrepresentable",
        /// The host cannot be given these writable roots.
        WritableRootsUnrepresentable = "writable_roots_unrepresentable",
        /// A writable root lies outside the workspace.
        WritableRootEscapesWorkspace = "writable_root_escapes_workspace",
        /// There is no repository, or the host cannot open just what a commit needs.
        GitGrantUnavailable = "git_grant_unavailable",
        /// The host cannot make these paths unreadable.
        ReadDeniesUnrepresentable = "read_denies_unrepresentable",
        /// The host cannot limit the network to these domains.
        DomainsUnrepresentable = "domains_unrepresentable",
        /// The host cannot hide these variables.
        HiddenVariablesUnrepresentable = "hidden_variables_unrepresentable",
        /// The policy would let the host write the store that gates it.
        StoreWritable = "store_writable",
    }
}

/// A policy that a host cannot be given. We refuse it and never project a laxer one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, serde::Serialize)]
#[error("{code}: {message}")]
#[non_exhaustive]
pub struct Refusal {
    /// What kind of refusal this is.
    pub code: RefusalCode,
    /// What could not be expressed, and what to try.
    pub message: String,
}

impl RefusalCode {
    /// A refusal with this code.
    #[doc(hidden)]
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { code: self, message: message.into() }
    }
}

/// An absolute path without `.` or `..`, worked out from its spelling alone. `..` stops at the
/// root, so joining the result under another folder can never leave that folder.
pub fn normalise(path: &Path) -> PathBuf {
    let mut clean = PathBuf::from("/");
    for component in path.components() {
        match component {
            Component::Normal(name) => clean.push(name),
            Component::ParentDir => drop(clean.pop()),
            Component::RootDir | Component::CurDir | Component::Prefix(_) => {}
        }
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalising_never_climbs_above_the_root() {
        for (given, clean) in [("/a/./b/../c/", "/a/c"), ("/../../etc", "/etc"), ("//x//y", "/x/y")]
        {
            assert_eq!(normalise(Path::new(given)), Path::new(clean));
        }
    }
}
