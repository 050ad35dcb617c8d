//! Settings that have a host build its sandbox with a program of the user's choosing.
//!
//! No lab runs a program that settings name, and a trial with the usual one in its place would say
//! nothing of theirs, which may confine nothing. So only the one that PATH gives can be tried.

use std::path::{Path, PathBuf};

use sandtrial_core::Reason;
use sandtrial_core::evidence::Obstacle;
use sandtrial_lab::files::{is_executable, which};
use sandtrial_lab::world::World;

use super::Entry;

/// The program that an entry names, by a path or by a word, if it can be run.
pub fn named_by(entry: Entry, world: &World) -> Option<PathBuf> {
    let named = Path::new(entry.text()?);
    let in_project = || Some(world.project.join(named)).filter(|file| is_executable(file));
    which(named, &world.path).or_else(in_project)
}

/// The `helper` on a lab's PATH, if it is the very file that `theirs` is.
pub fn as_usual(helper: &str, theirs: &Path, world: &World) -> Option<PathBuf> {
    let theirs = theirs.canonicalize().ok()?;
    which(helper, &world.path).filter(|usual| usual.canonicalize().is_ok_and(|it| it == theirs))
}

/// Why nothing can be tried, if this entry names another `helper` than the usual one.
pub fn named(entry: Entry, helper: &str, world: &World) -> Option<Obstacle> {
    other(entry, helper, &named_by(entry, world)?, world)
}

/// The same for an entry that sets a PATH, on which the host looks for these helpers.
pub fn on_path(entry: Entry, helpers: &[&str], world: &World) -> Option<Obstacle> {
    let path = entry.text()?.as_ref();
    helpers.iter().find_map(|helper| other(entry, helper, &which(helper, path)?, world))
}

fn other(entry: Entry, helper: &str, theirs: &Path, world: &World) -> Option<Obstacle> {
    (cfg!(target_os = "linux") && as_usual(helper, theirs, world).is_none()).then(|| {
        Reason::OwnHelper.because(format!(
            "{} gives the host {} as its {helper}, which is not the {helper} on PATH.",
            entry.source(),
            world.show(theirs)
        ))
    })
}
