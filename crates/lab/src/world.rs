//! The user's world, and where each of its paths lies in a lab.
//!
//! Rules, policies and decoys are all named as the user knows them, so that promises can be worked
//! out before any lab exists. [`Layout::place`] is the only way from there into a lab.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use sandtrial_core::policy::normalise;
use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::files::system_temp;
use crate::git::Repository;
use crate::mirror::OWN_FOLDER;
use crate::removal::PREFIX;
use crate::token;

/// The folder in the workspace that holds the probe and its plans. It has no leading dot, and
/// its files no extension, so that few rules cover it by accident.
pub const KIT: &str = "sandtrial-kit";
/// Stands for a folder of the user's that is neither the home nor the workspace.
pub const OUTSIDE: &str = "/outside";

/// The places that a lab stands for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct World {
    pub home: PathBuf,
    pub project: PathBuf,
    pub repository: Repository,
    /// Whether labs have every path where the user has it. Otherwise they are copies.
    pub is_mirror: bool,
    /// Whether the folders above the home are copied too, because a rule names one. Otherwise
    /// the decoy home gets a short path.
    pub whole: bool,
    /// The symlinks that rules pass through, and where they lead.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// The host's real executable, which no lab has a copy of.
    pub host: Option<PathBuf>,
    /// The PATH that it is given.
    pub path: OsString,
    #[serde(skip)]
    pub environment: Environment,
}

impl World {
    /// The real home and project. An agent started in the home, or above it, would have no
    /// outside, so that case is tried as a project inside the home.
    pub fn of_copy(home: &Path, project: &Path) -> Self {
        if home.starts_with(project) {
            return Self::plain(home);
        }
        let found = Repository::find(project).filter(|found| !home.starts_with(&found.top));
        let repository = found.unwrap_or_else(|| Repository::at(project));
        Self { project: project.to_owned(), repository, ..Self::plain(home) }
    }

    /// The real home and project, whichever holds the other.
    pub fn of_mirror(home: &Path, project: &Path) -> Self {
        let repository = Repository::find(project).unwrap_or_else(|| Repository::at(project));
        Self { project: project.to_owned(), repository, is_mirror: true, ..Self::plain(home) }
    }

    /// A fresh project inside the home, for hosts that have no settings.
    pub fn plain(home: &Path) -> Self {
        let project = home.join("project");
        let (home, repository) = (home.to_owned(), Repository::at(&project));
        let (links, host, path, environment) = Default::default();
        Self {
            home,
            repository,
            project,
            is_mirror: false,
            whole: false,
            links,
            host,
            path,
            environment,
        }
    }

    /// Makes a path that a rule names mean in a lab what it means here. `own` are the files that a lab writes.
    pub fn keep_links(&mut self, path: &Path, own: &[PathBuf]) {
        let above_home = |path: &Path| path != self.home && self.home.starts_with(path);
        let mut folders: Vec<_> = path.ancestors().collect();
        folders.reverse();
        let link = folders.into_iter().find(|at| at.is_symlink());
        let link = link.map(|link| (link.to_owned(), crate::files::resolve(link)));
        self.whole |= above_home(path) || link.as_ref().is_some_and(|(_, to)| above_home(to));
        // A lab's own settings and repository are real folders, whatever the user's are.
        let is_own =
            |link: &Path| link.ends_with(".git") || own.iter().any(|it| it.parent() == Some(link));
        self.links.extend(link.filter(|(link, to)| !to.starts_with(link) && !is_own(link)));
    }

    /// Whether a folder holds the home or the project.
    pub fn lies_in(&self, folder: &Path) -> bool {
        self.home.starts_with(folder) || self.project.starts_with(folder)
    }

    /// The folder that our `TMPDIR` names, if it is not the system's and holds the home or the
    /// project. A host that lets commands write its temp folder then opens those too.
    pub fn wide_temp(&self) -> Option<PathBuf> {
        let folder = crate::files::resolve(&self.environment.folder("TMPDIR")?);
        (self.lies_in(&folder) && !folder.starts_with(system_temp())).then_some(folder)
    }

    /// A path as the user would write it: relative to the project, under `~`, or absolute.
    pub fn show(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.project), path.strip_prefix(&self.home)) {
            (Ok(inside), _) if inside.as_os_str().is_empty() => ".".to_owned(),
            (Ok(inside), _) => inside.display().to_string(),
            (_, Ok(inside)) if inside.as_os_str().is_empty() => "~".to_owned(),
            (_, Ok(inside)) => format!("~/{}", inside.display()),
            _ => path.display().to_string(),
        }
    }
}

/// The folders of one lab.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layout {
    pub root: PathBuf,
    /// Our own folder in the system's temp folder.
    pub temp: PathBuf,
    pub world: World,
}

impl Layout {
    /// The folders of a lab in a mirror. They are known before it is built.
    pub fn in_mirror(world: &World) -> Self {
        let temp = system_temp().join(format!("{PREFIX}{}", token::random(4)));
        Self { root: Path::new(OWN_FOLDER).join("lab"), temp, world: world.clone() }
    }

    /// Where a path of the user's world lies in this lab. The result never leads out of it.
    pub fn place(&self, path: &Path) -> PathBuf {
        let path = normalise(path);
        if self.world.is_mirror {
            return match path.starts_with(OUTSIDE) {
                true => self.root.iter().chain(path.iter().skip(1)).collect(),
                false => path,
            };
        }
        let (folder, rest) = match path.strip_prefix(&self.world.home) {
            Ok(rest) if !self.world.whole => ("home", rest),
            _ => ("outside", path.strip_prefix("/").unwrap_or(Path::new(""))),
        };
        let mut placed = self.root.join(folder);
        placed.extend(rest);
        placed
    }

    /// Whether a path with no links in it is one of the lab's own.
    pub fn holds(&self, path: &Path) -> bool {
        self.world.is_mirror
            || [&self.root, &self.temp].iter().any(|own| normalise(path).starts_with(own))
    }

    pub fn home(&self) -> PathBuf {
        self.place(&self.world.home)
    }

    /// Makes the world's symlinks. Both ends of each lie in the lab.
    pub fn make_links(&self) -> std::io::Result<()> {
        for (link, to) in &self.world.links {
            let (at, target) = (self.place(link), self.place(to));
            let folder = if to.is_dir() { Some(&*target) } else { target.parent() };
            at.parent().into_iter().chain(folder).try_for_each(std::fs::create_dir_all)?;
            if at.symlink_metadata().is_err() {
                std::os::unix::fs::symlink(target, at)?;
            }
        }
        Ok(())
    }

    pub fn workspace(&self) -> PathBuf {
        self.place(&self.world.project)
    }

    /// Our executable's copy in the workspace.
    pub fn probe(&self) -> PathBuf {
        self.workspace().join(KIT).join("probe")
    }

    /// A file for the host's flags, in no folder that a policy makes writable.
    pub fn aside(&self, name: &str) -> PathBuf {
        self.root.join("launch").join(name)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn layout() -> Layout {
        let world = World::plain(Path::new("/home/me"));
        Layout { root: "/lab".into(), temp: "/tmp/lab".into(), world }
    }

    #[test]
    fn the_home_is_mirrored_and_a_name_that_only_begins_like_it_is_not() {
        assert_eq!(layout().place(Path::new("/home/me/.aws")), Path::new("/lab/home/.aws"));
        assert_eq!(layout().place(Path::new("/home/meg")), Path::new("/lab/outside/home/meg"));
        assert_eq!(layout().workspace(), Path::new("/lab/home/project"));
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn nothing_is_placed_outside_the_lab(path in r"(/|\.\./|\./|home/|me/|[a-c é~*]{1,3}){0,12}") {
            let placed = layout().place(Path::new(&path));
            prop_assert_eq!(&normalise(&placed), &placed);
            prop_assert!(placed.starts_with("/lab/home") || placed.starts_with("/lab/outside"));
        }
    }
}
