//! Reading the files that a host would read. Nothing else opens a file of the user's.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use sandtrial_core::Reason;
use sandtrial_core::evidence::Obstacle;
use sandtrial_lab::files::resolve;
use sandtrial_lab::world::World;

use super::Holds;
use crate::context::Context;
use crate::input;
use crate::settings::Scope;

/// Far above what a host remembers of years of projects.
const LARGEST_STATE: u64 = 64 << 20;

/// A file that is there.
#[derive(Debug, Clone)]
pub struct Found {
    pub file: PathBuf,
    /// Where the host reads it. That is elsewhere for one that `--managed` gives.
    pub place: PathBuf,
    pub scope: Scope,
    pub holds: Holds,
    pub guards: bool,
    pub bytes: Result<Vec<u8>, Obstacle>,
}

impl Found {
    pub fn text(&self, world: &World) -> Result<String, Obstacle> {
        input::decode(self.bytes.clone()?).map_err(|why| unreadable(&self.file, why, world))
    }
}

/// The path itself, or for `FOLDER/*.EXTENSION` its matches in order, as far as they are there.
pub(super) fn matches(path: PathBuf) -> Vec<PathBuf> {
    let mut paths = match path.parent().filter(|_| path.file_stem().is_some_and(|stem| stem == "*"))
    {
        Some(folder) => {
            std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect()
        }
        None => vec![path.clone()],
    };
    paths
        .retain(|file| file.extension() == path.extension() && !is_absent(file.symlink_metadata()));
    paths.sort();
    paths
}

fn is_absent(looked: std::io::Result<std::fs::Metadata>) -> bool {
    looked
        .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

fn unreadable(file: &Path, why: &str, world: &World) -> Obstacle {
    Reason::SettingsUnreadable.because(format!("{}: {why}.", world.show(file)))
}

/// A file's bytes, unless it is a link that leads nowhere.
pub(super) fn read(
    file: &Path,
    scope: Scope,
    holds: Holds,
    context: &Context,
    world: &World,
) -> Result<Option<Vec<u8>>, Obstacle> {
    if let Some(text) = context.edited.get(file) {
        return Ok(Some(text.clone().into_bytes()));
    } else if is_absent(file.metadata()) {
        return Ok(None);
    }
    // A cloned project could point its settings at one of the user's keys.
    let real = resolve(file);
    let is_settings =
        real.file_name() == file.file_name() || real.to_string_lossy().contains("settings");
    let inside = real.starts_with(&world.repository.top) && real.extension() == file.extension();
    if matches!(scope, Scope::Project | Scope::Local) && !is_settings && !inside {
        let why = "it is a link to a file that does not look like settings, which was not opened";
        return Err(unreadable(file, why, world));
    }
    let largest = if holds == Holds::State { LARGEST_STATE } else { input::LARGEST };
    let bytes = input::read_at_most(file, largest).map(Some);
    bytes.map_err(|error| Reason::SettingsUnreadable.because(format!("{error}.")))
}
