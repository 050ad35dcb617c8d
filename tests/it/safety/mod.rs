//! The safety rules, each tried on a user whose real files are fixtures.

mod clean_up;
mod neighbours;
mod real_files;
pub mod traces;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Everything below a folder, with each file's content and time.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().flatten() {
        let (path, meta) = (entry.path(), entry.metadata().unwrap());
        let mut state = format!("{:?}", meta.permissions());
        if meta.is_dir() {
            found.extend(snapshot(&path));
        } else {
            // A kept lab holds a pipe.
            let text = path.is_file().then(|| fs::read_to_string(&path));
            state += &format!("{:?} {text:?}", meta.modified());
        }
        found.insert(path, state);
    }
    found
}
