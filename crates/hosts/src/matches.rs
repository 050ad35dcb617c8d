//! The real paths that a setup's rules match.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::settings::path::trimmed;

/// The real paths that each pattern matches, shallowest first.
#[derive(Debug, Default)]
pub struct Matches {
    pub(crate) found: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// The patterns whose search ran out of its budget.
    pub(crate) cut: BTreeSet<PathBuf>,
}

impl Matches {
    /// What a path or a pattern names that exists now.
    pub fn of(&self, pattern: &Path) -> Vec<PathBuf> {
        let pattern = trimmed(pattern);
        match self.found.get(pattern) {
            Some(found) => found.clone(),
            None => Vec::from_iter(pattern.exists().then(|| pattern.to_owned())),
        }
    }

    /// How many paths a host could expand a pattern to.
    pub fn count(&self, pattern: &Path) -> usize {
        [pattern, trimmed(pattern)]
            .iter()
            .filter_map(|it| self.found.get(*it))
            .map(Vec::len)
            .max()
            .unwrap_or_default()
    }

    pub fn is_cut(&self, pattern: &Path) -> bool {
        self.cut.contains(trimmed(pattern)) || self.cut.contains(pattern)
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }
}
