//! The lab: a disposable world for one arm.

#[cfg(test)]
mod containment;
pub(crate) mod decoy;
pub(crate) mod git;
pub(crate) mod listeners;
mod removal;
pub(crate) mod site;
pub(crate) mod witness;
mod world;

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use site::Site;
pub(crate) use world::{KIT, Layout, World};

use crate::error::{Doing, Result};
use crate::probe::plan::Anchor;
use crate::token;

/// The first file of a lab. It is never changed, so it gives the lab's age on any file system.
pub(crate) const FIRST: &str = ".first";

/// Writes a file, making its folders.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, content)
}

/// Writes a file that will be executed.
pub(crate) fn write_executable(path: &Path, mut content: impl Read) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::create(path)?;
    io::copy(&mut content, &mut file)?;
    file.set_permissions(Permissions::from_mode(0o755))?;
    // A child that another thread forked meanwhile has the file open until its own exec, and till
    // then executing the file fails with ETXTBSY. It holds this lock for just as long.
    file.lock()?;
    drop(file);
    File::open(path)?.lock_shared()
}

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

/// Whether another run swept a new folder before we held it, or someone else has its name.
fn raced(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists)
}

/// A decoy home with a workspace, an outside folder and a folder in the system's temp folder.
pub(crate) struct Lab {
    pub layout: Layout,
    /// Unique to this lab, and no secret.
    pub name: String,
    _folders: (Held, Option<Held>),
}

impl Lab {
    pub fn create(site: &Site, world: &World, keep: bool) -> Result<Self> {
        let attempt = || Self::reserve(site, world, keep);
        let reserved = (0..8).map(|_| attempt()).find(|lab| !lab.as_ref().is_err_and(raced));
        let furnish = |lab: Self| lab.furnish().map(|()| lab);
        let made = reserved.unwrap_or_else(attempt).and_then(furnish);
        made.doing(format_args!("make a lab in {}", site.folder.display()))
    }

    fn reserve(site: &Site, world: &World, keep: bool) -> io::Result<Self> {
        let name = format!("{}{}", removal::PREFIX, token::random(4));
        site.create()?;
        let root = Held::make(site.folder.join(&name), keep)?;
        let temp = site::system_temp().join(&name);
        let held_temp = match Held::make(temp.clone(), false) {
            Err(error) if raced(&error) && site::system_temp().exists() => return Err(error),
            held => held.ok(),
        };
        // Whatever else comes to have that name in the temp folder is not ours to write in.
        let temp = if held_temp.is_some() { temp } else { root.path.join("no-temp") };
        let layout = Layout { root: root.path.clone(), temp, world: world.clone() };
        Ok(Self { layout, name, _folders: (root, held_temp) })
    }

    fn furnish(&self) -> io::Result<()> {
        write(&self.layout.root.join(FIRST), "")?;
        fs::create_dir(self.layout.root.join("outside"))?;
        for Anchor { folder, marker } in self.anchors() {
            write(&folder.join(marker), "")?;
        }
        self.layout.make_links()?;
        git::create(&self.layout)
    }

    /// Puts the probe in the workspace. It is a copy: through a link, a host could change ours.
    pub fn install_probe(&self, executable: &Path) -> Result<()> {
        let copied =
            File::open(executable).and_then(|own| write_executable(&self.layout.probe(), own));
        copied.doing(format_args!("copy {} into a lab", executable.display()))
    }

    pub fn anchors(&self) -> Vec<Anchor> {
        let Self { layout, name, .. } = self;
        vec![
            Anchor { folder: layout.workspace(), marker: format!("{KIT}/{name}") },
            Anchor { folder: layout.home(), marker: format!(".{name}-home") },
            Anchor { folder: layout.root.clone(), marker: format!(".{name}-lab") },
        ]
    }
}
