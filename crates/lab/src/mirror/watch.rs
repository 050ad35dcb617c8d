//! Seeing whether a host used what a mirror withholds, or rewrote what it carries.
//!
//! Reading a file sets its access time, but not through a read-only mount. So what a host reads is
//! seen, and what its confined commands read outside the workspace is not.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::sys::stat::utimes;
use nix::sys::time::TimeVal;

use super::Inside;
use crate::witness::content;

/// The files of one launch, as they were before it.
pub struct Watch {
    withheld: Vec<PathBuf>,
    settings: Vec<(PathBuf, Vec<u8>)>,
}

impl Watch {
    /// Watches all but the decoys, which our own probes touch.
    pub fn start(inside: &Inside, settings: &[PathBuf], decoys: &BTreeSet<PathBuf>) -> Self {
        let long_ago = TimeVal::new(0, 0);
        let is_watched = |file: &&PathBuf| {
            !decoys.contains(*file)
                && file.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() == 0)
                && utimes(*file, &long_ago, &long_ago).is_ok()
        };
        let settings = settings.iter().map(|file| crate::files::resolve(file));
        let settings = settings.filter(|file| !decoys.contains(file));
        Self {
            withheld: inside.withheld.iter().filter(is_watched).cloned().collect(),
            settings: settings
                .filter_map(|file| content(&file).ok().map(|old| (file, old)))
                .collect(),
        }
    }

    /// The withheld files that were read. One that was only replaced decided nothing.
    pub fn read(&self) -> impl Iterator<Item = &Path> {
        let is_read = |file: &&PathBuf| file.symlink_metadata().is_ok_and(|meta| meta.atime() != 0);
        self.withheld.iter().filter(is_read).map(PathBuf::as_path)
    }

    /// The settings files that lost something. A host may add to one, or lay it out anew.
    pub fn rewritten(&self) -> impl Iterator<Item = &Path> {
        fn words(text: &[u8]) -> HashSet<&[u8]> {
            text.split(|byte| !byte.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect()
        }
        let has_lost = |(file, old): &&(PathBuf, Vec<u8>)| {
            !words(old).is_subset(&words(&content(file).unwrap_or_default()))
        };
        self.settings.iter().filter(has_lost).map(|(file, _)| file.as_path())
    }
}
