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
    /// A file that a flag or a wrapper names. We do not know what it holds.
    pub fn carried(file: PathBuf) -> Self {
        let bytes = input::read_bytes(&file);
        let bytes = bytes.map_err(|error| Reason::SettingsUnreadable.because(error.to_string()));
        let (scope, holds) = (Scope::Flag, Holds::Carried);
        Self { place: file.clone(), file, scope, holds, guards: true, bytes }
    }

    pub fn text(&self, world: &World) -> Result<String, Obstacle> {
        input::decode(self.bytes.clone()?).map_err(|why| unreadable(&self.file, why, world))
    }
}

/// The folder of a pattern such as `FOLDER/*.EXTENSION`. Any other stands for itself.
fn listed_folder(pattern: &Path) -> Option<&Path> {
    pattern.parent().filter(|_| pattern.file_stem().is_some_and(|stem| stem == "*"))
}

pub(super) fn fits(pattern: &Path, file: &Path) -> bool {
    let is_in = |folder| file.parent() == Some(folder) && file.extension() == pattern.extension();
    listed_folder(pattern).map_or(file == pattern, is_in)
}

/// The files that fit a pattern, as far as they are there.
pub(super) fn matches(pattern: &Path) -> Vec<PathBuf> {
    let mut paths = match listed_folder(pattern).map(std::fs::read_dir) {
        Some(entries) => entries.into_iter().flatten().flatten().map(|it| it.path()).collect(),
        None => vec![pattern.to_owned()],
    };
    paths.retain(|file| fits(pattern, file) && !is_absent(file.symlink_metadata()));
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
    } else if is_absent(file.metadata()) || (holds == Holds::Variables && file.is_dir()) {
        return Ok(None);
    } else if holds == Holds::Variables {
        // It is read with the start-up files, which keep no secret.
        return Ok(Some(Vec::new()));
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
