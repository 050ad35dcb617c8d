//! Finding the project's repository, and making its likeness in a lab without running git.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Where a checkout keeps its history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    /// The top of the checkout.
    pub top: PathBuf,
    /// The folder with the objects, the hooks and the config.
    pub common: PathBuf,
    /// The checkout's own folder: `common`, unless it is a linked worktree.
    pub own: PathBuf,
}

impl Repository {
    pub fn at(top: &Path) -> Self {
        Self { top: top.to_owned(), common: top.join(".git"), own: top.join(".git") }
    }

    /// The repository that holds a folder. A `.git` file is believed only if the folder that it
    /// names points back at it, as git leaves them: a grant must not follow a planted pointer.
    pub fn find(folder: &Path) -> Option<Self> {
        let top = folder.ancestors().find(|top| top.join(".git").symlink_metadata().is_ok())?;
        let entry = top.join(".git");
        if entry.symlink_metadata().ok()?.is_dir() {
            return Some(Self::at(top));
        }
        let follow = |file: PathBuf, prefix: &str| {
            let text = fs::read_to_string(Some(&file).filter(|file| is_small(file))?).ok()?;
            file.parent()?.join(text.strip_prefix(prefix)?.trim_end()).canonicalize().ok()
        };
        let own = follow(entry.clone(), "gitdir: ")?;
        let common = follow(own.join("commondir"), "")?;
        let linked = follow(own.join("gitdir"), "")? == entry
            && own.parent() == Some(&common.join("worktrees"));
        linked.then(|| Self { top: top.to_owned(), common, own })
    }

    pub fn is_linked(&self) -> bool {
        self.own != self.common
    }

    /// The checkout that a linked worktree inherits its trust from.
    pub fn main_checkout(&self) -> &Path {
        self.common.parent().unwrap_or(&self.top)
    }
}

fn is_small(file: &Path) -> bool {
    file.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() < 8192)
}
