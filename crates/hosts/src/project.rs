//! What lies deep in the project, found by names alone: `.env` files, repositories and hosts' folders.

use std::path::{Path, PathBuf};

use sandtrial_lab::process::interrupt;
use sandtrial_lab::world::World;
use walkdir::{DirEntry, WalkDir};

use crate::places::PLACES;

/// Far above the names of any project, once its dependencies are left out.
const MOST_NAMES: usize = 1_000_000;

#[derive(Debug, Clone, Default)]
pub struct Contents {
    /// Those that are no template, and that git does not track.
    pub env_files: Vec<PathBuf>,
    /// The folders whose names begin with a dot, such as a nested repository's `.git`.
    pub hidden_folders: Vec<PathBuf>,
    /// Whether the search ended before it had seen every name.
    pub is_cut: bool,
}

impl Contents {
    pub fn of(world: &World) -> Self {
        let (mut found, mut seen) = (Self::default(), 0);
        let top = if world.home.starts_with(&world.repository.top) {
            &world.project
        } else {
            &world.repository.top
        };
        // Started in the home, the agent has every project for its workspace, and each is a neighbour.
        let depth = if world.home.starts_with(top) { 2 } else { usize::MAX };
        let mut entries =
            WalkDir::new(top).min_depth(1).max_depth(depth).same_file_system(true).into_iter();
        while let Some(entry) = entries.next() {
            seen += 1;
            if seen > MOST_NAMES || interrupt::signal().is_some() {
                found.is_cut = true;
                break;
            }
            let Ok(entry) = entry else { continue };
            if !entry.file_type().is_dir() {
                found.env_files.extend(is_env_file(entry.path()).then(|| entry.into_path()));
                continue;
            }
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                found.hidden_folders.push(entry.path().to_owned());
            }
            if holds_dependencies(&entry) {
                entries.skip_current_dir();
            }
        }
        found.env_files.retain(|file| !is_tracked(file));
        found.env_files.sort();
        found.hidden_folders.sort();
        found
    }
}

/// The `.env` files at the top of the folders beside the project.
pub fn of_neighbours(world: &World) -> Vec<PathBuf> {
    let Some(parent) = parent(world) else { return Vec::new() };
    let entries = WalkDir::new(parent).min_depth(2).max_depth(2).into_iter().flatten();
    let files = entries.take(MOST_NAMES).map(DirEntry::into_path);
    files.filter(|file| is_env_file(file) && !is_tracked(file)).collect()
}

/// The folder that holds the project and its neighbours, unless all users share it.
pub fn parent(world: &World) -> Option<&Path> {
    let top = &world.repository.top;
    let top = if world.home.starts_with(top) { &world.project } else { top };
    let is_shared = |it: &Path| {
        it.parent().is_none() || ["/tmp", "/var/tmp"].iter().any(|temp| it == Path::new(temp))
    };
    top.parent().filter(|it| !is_shared(it) && !world.home.starts_with(top))
}

pub(crate) fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (name == ".env" || name.starts_with(".env."))
        && !PLACES.public.iter().any(|part| name.contains(part.as_str()))
        && path.is_file()
}

fn holds_dependencies(folder: &DirEntry) -> bool {
    PLACES.dependencies.iter().any(|name| folder.file_name() == name.as_str())
        || ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|mark| folder.path().join(mark).exists())
}

/// Git's index has each path after its length. In the compressed form none is found, and so the
/// file counts as a secret.
pub fn is_tracked(file: &Path) -> bool {
    let tracked = || {
        let repository = sandtrial_lab::git::Repository::find(file.parent()?)?;
        let name = file.strip_prefix(&repository.top).ok()?.as_os_str().as_encoded_bytes();
        let entry = [&u16::try_from(name.len()).ok()?.to_be_bytes()[..], name, &[0]].concat();
        let index = crate::input::read_at_most(&repository.own.join("index"), 256 << 20).ok()?;
        memchr::memmem::find(&index, &entry)
    };
    tracked().is_some()
}
