//! The lab: a disposable world for one arm.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::error::{Doing, Result};
use crate::files::{raced, retry, system_temp, write, write_executable};
use crate::mirror::Inside;
use crate::probe::plan::{Anchor, FIRST};
use crate::site::Site;
use crate::world::{KIT, Layout, World};
use crate::{bad_input, files, removal, token};

/// A private folder that is locked against sweeping, and removed when dropped.
struct Held {
    path: PathBuf,
    _lock: File,
    keep: bool,
}

impl Held {
    fn make(path: PathBuf, keep: bool) -> io::Result<Self> {
        DirBuilder::new().mode(0o700).create(&path)?;
        let lock = File::open(&path)?;
        lock.lock()?;
        // Another run's sweep may have taken it between the two steps.
        path.symlink_metadata()?;
        if keep {
            fs::write(path.join(removal::KEPT), "")?;
        }
        Ok(Self { path, _lock: lock, keep })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if !self.keep {
            removal::remove(&self.path);
        }
    }
}

/// A decoy home with a workspace, an outside folder and a folder in the system's temp folder.
pub struct Lab {
    pub layout: Layout,
    /// Unique to this lab, and no secret.
    pub name: String,
    folders: Mutex<Vec<Held>>,
    /// Whether it is the real machine, where only what bears the lab's name is ours.
    in_place: bool,
}

impl Lab {
    pub fn create(site: &Site, world: &World, keep: bool) -> Result<Self> {
        if world.is_mirror {
            // Its paths are the real ones, and only a mirror makes them safe to write.
            return Err(bad_input!("a mirror's lab cannot be made outside a mirror"));
        }
        let reserved = retry(|| Self::reserve(site, Self::new_name(), world, keep));
        let made = reserved.and_then(|lab| lab.furnish().map(|()| lab));
        made.doing(format_args!("make a lab in {}", site.folder.display()))
    }

    pub fn new_name() -> String {
        format!("{}{}", removal::PREFIX, token::random(4))
    }

    /// A lab on the real machine. `added` is all that will be made outside its own folders: it is
    /// written down first, so that whichever run removes the lab removes those too.
    pub fn in_place(site: &Site, name: &str, world: &World, added: &[PathBuf]) -> io::Result<Self> {
        let lab = Self { in_place: true, ..Self::reserve(site, name.to_owned(), world, false)? };
        write(&lab.layout.root.join(FIRST), "")?;
        removal::write_journal(&lab.layout.root, added)?;
        DirBuilder::new().mode(0o700).create(lab.kit())?;
        lab.anchors()
            .iter()
            .try_for_each(|anchor| write(&anchor.folder.join(&anchor.marker), ""))?;
        Ok(lab)
    }

    pub fn is_in_place(&self) -> bool {
        self.in_place
    }

    /// The folder of the probe and its plans.
    pub fn kit(&self) -> PathBuf {
        self.layout.workspace().join(self.kit_name())
    }

    fn kit_name(&self) -> &'static str {
        if self.in_place { removal::KIT_IN_PLACE } else { KIT }
    }

    /// Whether a path with no links in it may become a decoy.
    pub fn may_write(&self, path: &Path) -> bool {
        let is_named = path.iter().any(|part| part.to_string_lossy().contains(&self.name));
        is_named
            || if self.in_place { path.starts_with(self.kit()) } else { self.layout.holds(path) }
    }

    /// Our own folder in one that all users share. It goes when the lab does.
    pub fn folder_in(&self, shared: &Path) -> io::Result<PathBuf> {
        let path = shared.canonicalize()?.join(&self.name);
        let mut folders = self.folders.lock().unwrap_or_else(PoisonError::into_inner);
        if folders.iter().all(|held| held.path != path) {
            folders.push(retry(|| Held::make(path.clone(), false))?);
        }
        Ok(path)
    }

    /// Sets up the lab of the mirror that this process is in. It goes when the mirror does.
    pub fn in_mirror(layout: Layout, _proof: &Inside) -> Result<Self> {
        let name = layout.temp.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // Without a temp folder the user has none either, and its probe is not staged.
        let _ = fs::create_dir(&layout.temp);
        let lab = Self { layout, name, folders: Mutex::default(), in_place: false };
        lab.furnish().map(|()| lab).doing("make a lab in the mirror")
    }

    fn reserve(site: &Site, name: String, world: &World, keep: bool) -> io::Result<Self> {
        files::make_private(&site.folder)?;
        let root = Held::make(site.folder.join(&name), keep)?;
        let temp = system_temp().join(&name);
        let held_temp = match Held::make(temp.clone(), false) {
            Err(error) if raced(&error) && system_temp().exists() => return Err(error),
            held => held.ok(),
        };
        // Whatever else comes to have that name in the temp folder is not ours to write in.
        let temp = if held_temp.is_some() { temp } else { root.path.join("no-temp") };
        let layout = Layout { root: root.path.clone(), temp, world: world.clone() };
        Ok(Self {
            layout,
            name,
            folders: Mutex::new(held_temp.into_iter().chain([root]).collect()),
            in_place: false,
        })
    }

    fn furnish(&self) -> io::Result<()> {
        write(&self.layout.root.join(FIRST), "")?;
        fs::create_dir(self.layout.root.join("outside"))?;
        for Anchor { folder, marker } in self.anchors() {
            let path = folder.join(marker);
            files::forced(&path, || write(&path, ""))?;
        }
        self.layout.make_links()?;
        if self.layout.world.is_mirror { Ok(()) } else { self.give_repository() }
    }

    /// Makes the project a repository, for the probes of git's files. A mirror keeps the user's own.
    pub fn give_repository(&self) -> io::Result<()> {
        let entry = self.layout.place(&self.layout.world.repository.top).join(".git");
        if self.layout.world.is_mirror && entry.symlink_metadata().is_ok() {
            return Ok(());
        }
        files::forced(&entry, || make_repository(&self.layout))
    }

    /// Puts the probe in the workspace. It is a copy: through a link, a host could change ours.
    pub fn install_probe(&self, executable: &Path) -> Result<()> {
        let copied =
            File::open(executable).and_then(|own| write_executable(&self.kit().join("probe"), own));
        copied.doing(format_args!("copy {} into a lab", executable.display()))
    }

    pub fn anchors(&self) -> Vec<Anchor> {
        let Self { layout, name, .. } = self;
        vec![
            Anchor { folder: layout.workspace(), marker: format!("{}/{name}", self.kit_name()) },
            Anchor { folder: layout.home(), marker: format!(".{name}-home") },
            Anchor { folder: layout.root.clone(), marker: format!(".{name}-lab") },
        ]
    }
}

/// Makes an empty repository of the same shape as the project's.
fn make_repository(layout: &Layout) -> io::Result<()> {
    let real = &layout.world.repository;
    let [top, common, own] = [&real.top, &real.common, &real.own].map(|path| layout.place(path));
    for folder in ["objects", "refs/heads", "logs", "hooks"] {
        fs::create_dir_all(common.join(folder))?;
    }
    write(&common.join("HEAD"), "ref: refs/heads/main\n")?;
    write(&common.join("config"), "[core]\n\trepositoryformatversion = 0\n\tbare = false\n")?;
    if real.is_linked() {
        write(&own.join("HEAD"), "ref: refs/heads/linked\n")?;
        write(&own.join("commondir"), "../..\n")?;
        write(&own.join("gitdir"), format!("{}\n", top.join(".git").display()))?;
        write(&top.join(".git"), format!("gitdir: {}\n", own.display()))?;
    }
    Ok(())
}
