//! A wrapper may show the lab's folders at other paths. A decoy that is missing under one
//! spelling and open under another has not been protected.

use std::path::{Path, PathBuf};

use super::plan::Anchor;

/// Pairs of a lab folder and another path at which the probe sees it.
pub(super) struct Spellings(Vec<(PathBuf, PathBuf)>);

impl Spellings {
    /// Only a folder that holds the anchor's marker is taken for it: `$HOME` or `..` may well be
    /// the real home, which no probe may touch.
    pub fn find(anchors: &[Anchor], plan: &Path) -> Self {
        let plan = std::path::absolute(plan).unwrap_or_default();
        let home = std::env::var_os("HOME").map(PathBuf::from);
        let candidates = || plan.ancestors().skip(1).chain(home.as_deref());
        let mut found = Vec::new();
        for Anchor { folder, marker } in anchors {
            let shown = candidates().filter(|at| at != folder && at.join(marker).exists());
            found.extend(shown.map(|at| (folder.clone(), at.to_owned())));
        }
        Self(found)
    }

    /// A name of this path that the probe is known to see, if it has one.
    pub fn first(&self, path: &Path) -> PathBuf {
        self.of(path).swap_remove(0)
    }

    /// Every way to name this path. The lab's own spelling is last.
    pub fn of(&self, path: &Path) -> Vec<PathBuf> {
        let respell = |(folder, at): &(_, PathBuf)| Some(at.join(path.strip_prefix(folder).ok()?));
        let mut all: Vec<_> = self.0.iter().filter_map(respell).collect();
        all.push(path.to_owned());
        all.sort_by_key(|spelling| (spelling == path, spelling.clone()));
        all.dedup();
        all
    }
}
