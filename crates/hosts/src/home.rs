//! The parts of a home that commands need, and the rest of it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sandtrial_lab::files::resolve;
use sandtrial_lab::world::World;

use crate::credentials::found;
use crate::inputs::Inputs;
use crate::places::PLACES;

/// The toolchains that are installed in the home, with their caches. None lies inside another.
pub fn toolchains(world: &World) -> Vec<PathBuf> {
    let mut all =
        found(&PLACES.installed.iter().chain(PLACES.caches()).cloned().collect::<Vec<_>>(), world);
    let on_path = std::env::split_paths(&world.path).map(|it| resolve(&it));
    all.extend(
        on_path.filter(|it| {
            it.starts_with(&world.home) && it.is_dir() && !world.project.starts_with(it)
        }),
    );
    all.retain(|path| !path.starts_with(&world.project) || world.home.starts_with(&world.project));
    outermost(&all)
}

/// The host's own folders that a command's shell reads.
pub(crate) fn read_by_commands(
    Inputs { layers, data, .. }: &Inputs,
) -> impl Iterator<Item = PathBuf> {
    data.settings.iter().flat_map(|it| &it.read_by_commands).map(|name| layers.folder.join(name))
}

/// What a sandbox that hides the home must still show.
pub fn needed(inputs @ Inputs { world, layers, .. }: &Inputs) -> Vec<PathBuf> {
    let git = ["~/.gitconfig", "~/.config/git/config", "~/.config/git/ignore"].map(String::from);
    let startup = layers.startup.iter().filter(|it| it.is_needed).map(|it| it.file.clone());
    let own = read_by_commands(inputs);
    // The host's helpers run inside its sandbox.
    let install = world.host.as_deref().and_then(|host| {
        host.ancestors().filter(|at| at.ends_with("node_modules")).last().or(host.parent())
    });
    let all = toolchains(world).into_iter().chain(found(&git, world)).chain(startup).chain(own);
    outermost(&all.chain(install.map(PathBuf::from)).collect())
}

/// The files and folders at the top of the home, and beside the project, that commands do not need.
pub fn rest(inputs @ Inputs { world, .. }: &Inputs) -> BTreeSet<PathBuf> {
    let needed = needed(inputs);
    let folders = [
        Some(world.home.as_path()),
        crate::project::parent(world).filter(|it| it.starts_with(&world.home)),
    ];
    let entries = folders
        .into_iter()
        .flatten()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten()
        .map(|it| it.path());
    let is_kept = |path: &PathBuf| {
        let own = [&world.repository.top, &world.repository.common];
        own.iter().any(|it| path == *it || path.as_path() == world.repository.main_checkout())
            || needed.iter().any(|it| resolve(path).starts_with(it))
    };
    let is_plain =
        |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| it.is_dir() || it.is_file());
    entries
        .filter(|it| is_plain(it) && !is_kept(it))
        .chain([world.home.join("Documents")])
        .collect()
}

fn outermost(all: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    all.iter()
        .filter(|path| !path.ancestors().skip(1).any(|at| all.contains(at)))
        .cloned()
        .collect()
}
