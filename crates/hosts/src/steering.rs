//! The files that tell git what to run: hooks, config, and the pointers to those.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sandtrial_lab::files::resolve;
use sandtrial_lab::world::World;
use walkdir::WalkDir;

use crate::project::Contents;

/// The steering files of the project's repository, its worktrees, submodules and nested repositories.
#[derive(Default)]
pub struct Steering {
    /// Files of settings, and folders of hooks.
    pub obeyed: BTreeSet<PathBuf>,
    /// Files that hold a path. One that is absent can be made.
    pub pointers: BTreeSet<PathBuf>,
}

impl Steering {
    pub fn of(world: &World, contents: &Contents) -> Self {
        let (mut found, repository) = (Self::default(), &world.repository);
        if repository.common.join("HEAD").exists() {
            found.add(&repository.common, &repository.top, world);
        }
        found.pointers.extend(Some(repository.top.join(".git")).filter(|entry| entry.is_file()));
        // The project's own list passes over what is vendored.
        let vendored =
            WalkDir::new(world.project.join("vendor")).max_depth(3).into_iter().flatten();
        let vendored: Vec<_> =
            vendored.filter(|it| it.file_type().is_dir()).map(|it| it.into_path()).collect();
        let nested = contents
            .hidden_folders
            .iter()
            .chain(&vendored)
            .filter(|it| it.ends_with(".git") && **it != repository.common);
        nested.for_each(|folder| found.add(folder, folder.parent().unwrap_or(folder), world));
        found
    }

    fn add(&mut self, folder: &Path, top: &Path, world: &World) {
        let config = crate::input::read_bytes(&folder.join("config")).unwrap_or_default();
        let config = String::from_utf8_lossy(&config);
        let (mut section, mut has_own_configs) = (String::new(), false);
        for line in config.lines().map(str::trim) {
            if line.starts_with('[') {
                section = line.to_lowercase();
            }
            let Some((key, value)) = line.split_once('=') else { continue };
            let value = value.trim().trim_matches('"');
            let from = |start: &Path| {
                resolve(
                    &value.strip_prefix("~/").map_or(start.join(value), |it| world.home.join(it)),
                )
            };
            match key.trim().to_lowercase().as_str() {
                "hookspath" if from(top).is_dir() => self.obeyed.extend([from(top)]),
                "path" if section.starts_with("[include") => self.obeyed.extend([from(folder)]),
                "worktree" => {
                    self.pointers.extend(Some(from(folder).join(".git")).filter(|it| it.is_file()))
                }
                "worktreeconfig" => has_own_configs = true,
                _ => {}
            }
        }
        self.obeyed.extend(["hooks", "config"].map(|name| folder.join(name)));
        let worktrees = std::fs::read_dir(folder.join("worktrees")).into_iter().flatten().flatten();
        for own in worktrees.map(|entry| entry.path()).chain([folder.to_owned()]) {
            self.obeyed.extend(has_own_configs.then(|| own.join("config.worktree")));
            self.pointers.insert(own.join("commondir"));
        }
        // A submodule's name may have slashes in it.
        let mut modules = WalkDir::new(folder.join("modules")).min_depth(1).into_iter();
        while let Some(Ok(entry)) = modules.next() {
            if entry.file_type().is_dir() && entry.path().join("HEAD").exists() {
                modules.skip_current_dir();
                self.add(entry.path(), top, world);
            }
        }
    }
}
