//! What a mirror shows of the real content, for a command of the user's own: the project and the
//! toolchains, and none of the credentials among them.

use std::path::{Path, PathBuf};

use sandtrial_lab::mirror::{self, Blueprint, Wanted};

use crate::context::Context;
use crate::inputs::Inputs;
use crate::{credentials, home, project};

/// Variables that name where a toolchain is.
const ROOTS: &[&str] = &[
    "RUSTUP_HOME",
    "GOROOT",
    "GOMODCACHE",
    "JAVA_HOME",
    "PYENV_ROOT",
    "NVM_DIR",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
];
/// Files in a project that may hold a registry's token, unless git tracks them.
const LOGINS: &[&str] = &[".npmrc", ".yarnrc.yml", ".pypirc", ".netrc"];
/// How many levels are drawn below a folder that a command asked for.
const DEPTH: usize = 3;

pub(crate) fn show(
    blueprint: &mut Blueprint,
    inputs @ Inputs { world, .. }: &Inputs,
    context: &Context,
) {
    let paths = context.asked_for.iter().map(|path| (path.clone(), DEPTH)).collect();
    let asked =
        mirror::survey(&Wanted { project: world.project.clone(), paths, ..Wanted::default() });
    asked.blueprint.shape().for_each(|(path, _)| drop(blueprint.add_path(path)));

    for folder in [&world.repository.top, &world.project, &world.repository.common] {
        blueprint.show_content(folder, true);
    }
    let is_private = |folder: &Path| {
        world.project.starts_with(folder)
            || [".local", ".cargo", "go"].iter().any(|it| folder == world.home.join(it))
    };
    // A folder of programs with libraries beside it is one install.
    let install = |bin: PathBuf| {
        let prefix = bin.parent().filter(|it| !is_private(it) && !world.home.starts_with(it));
        let has_libraries = |it: &&Path| {
            it.ends_with("node_modules")
                || ["lib", "libexec"].iter().any(|name| it.join(name).is_dir())
        };
        prefix.filter(has_libraries).map_or(bin.clone(), Path::to_owned)
    };
    // A virtual environment's interpreter is a link into the install that made it.
    let interpreters = std::fs::read_dir(&world.project)
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.path().join("bin/python"));
    let interpreters =
        interpreters.filter_map(|it| Some(it.canonicalize().ok()?.parent()?.to_owned()));
    let on_path = std::env::split_paths(&world.path)
        .map(|it| sandtrial_lab::files::resolve(&it))
        .chain(interpreters)
        .map(install);
    let named = ROOTS.iter().filter_map(|name| world.environment.folder(name));
    let cargo = world
        .environment
        .folder("CARGO_HOME")
        .into_iter()
        .flat_map(|it| ["bin", "registry", "git", "config.toml"].map(|name| it.join(name)));
    for folder in home::toolchains(world).into_iter().chain(on_path).chain(named).chain(cargo) {
        let is_systems =
            ["/usr", "/bin", "/sbin", "/nix", "/gnu"].iter().any(|it| folder.starts_with(it));
        if !is_systems && !is_private(&folder) {
            blueprint.show_content(&folder, false);
        }
    }
    // A program on PATH may be a link to somewhere else.
    for word in context.options.work.iter().flat_map(|line| line.split([' ', ';', '&', '|', '('])) {
        if !word.contains('/') && !word.is_empty() {
            blueprint.add_program(word.as_ref(), &world.path).ok();
        }
    }
    secrets(inputs).iter().for_each(|file| blueprint.take_out(file));
}

/// The files that get decoys.
pub fn secrets(inputs @ Inputs { world, .. }: &Inputs) -> Vec<PathBuf> {
    let logins = LOGINS
        .iter()
        .flat_map(|name| [&world.project, &world.repository.top].map(|it| it.join(name)));
    let logins = logins.filter(|file| file.is_file() && !project::is_tracked(file));
    credentials::credential_files(inputs).into_iter().chain(logins).collect()
}
