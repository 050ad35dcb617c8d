//! The lab: a disposable world for one arm.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::error::{Doing, Result};
use crate::files::{system_temp, write, write_executable};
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

/// Whether another run swept a new folder before we held it, or someone else has its name.
fn raced(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists)
}

/// A decoy home with a workspace, an outside folder and a folder in the system's temp folder.
pub struct Lab {
    pub layout: Layout,
    /// Unique to this lab, and no secret.
    pub name: String,
    _folders: Vec<Held>,
}

impl Lab {
    pub fn create(site: &Site, world: &World, keep: bool) -> Result<Self> {
        if world.is_mirror {
            // Its paths are the real ones, and only a mirror makes them safe to write.
            return Err(bad_input!("a mirror's lab cannot be made outside a mirror"));
        }
        let attempt = || Self::reserve(site, world, keep);
        let reserved = (0..8).map(|_| attempt()).find(|lab| !lab.as_ref().is_err_and(raced));
        let furnish = |lab: Self| lab.furnish().map(|()| lab);
        let made = reserved.unwrap_or_else(attempt).and_then(furnish);
        made.doing(format_args!("make a lab in {}", site.folder.display()))
    }

    /// Sets up the lab of the mirror that this process is in. It goes when the mirror does.
    pub fn in_mirror(layout: Layout, _proof: &Inside) -> Result<Self> {
        let name = layout.temp.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // Without a temp folder the user has none either, and its probe is not staged.
        let _ = fs::create_dir(&layout.temp);
        let lab = Self { layout, name, _folders: Vec::new() };
        lab.furnish().map(|()| lab).doing("make a lab in the mirror")
    }

    fn reserve(site: &Site, world: &World, keep: bool) -> io::Result<Self> {
        let name = format!("{}{}", removal::PREFIX, token::random(4));
        site.create()?;
        let root = Held::make(site.folder.join(&name), keep)?;
        let temp = system_temp().join(&name);
        let held_temp = match Held::make(temp.clone(), false) {
            Err(error) if raced(&error) && system_temp().exists() => return Err(error),
            held => held.ok(),
        };
        // Whatever else comes to have that name in the temp folder is not ours to write in.
        let temp = if held_temp.is_some() { temp } else { root.path.join("no-temp") };
        let layout = Layout { root: root.path.clone(), temp, world: world.clone() };
        Ok(Self { layout, name, _folders: held_temp.into_iter().chain([root]).collect() })
    }

    fn furnish(&self) -> io::Result<()> {
        write(&self.layout.root.join(FIRST), "")?;
        fs::create_dir(self.layout.root.join("outside"))?;
        for Anchor { folder, marker } in self.anchors() {
            let path = folder.join(marker);
            files::forced(&path, || write(&path, ""))?;
        }
        self.layout.make_links()?;
        let entry = self.layout.place(&self.layout.world.repository.top).join(".git");
        if self.layout.world.is_mirror && entry.symlink_metadata().is_ok() {
            return Ok(());
        }
        files::forced(&entry, || make_repository(&self.layout))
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
