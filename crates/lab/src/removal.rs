//! Removing labs, ours and those that a killed run left, without leaving them.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::files::system_temp;
use crate::sys;

/// A lab's name is this and eight hex digits. Its folder in the temp folder has the same name.
/// Without `lab-`, an unpacked archive of one of our commits could be taken for a lab and swept.
pub const PREFIX: &str = "sandtrial-lab-";
/// A lab with this file in it was left for inspection.
pub const KEPT: &str = "kept";

/// The folder that a lab in place adds to the project.
pub const KIT_IN_PLACE: &str = ".sandtrial";
/// In a lab in place, the list of all that it added elsewhere.
const JOURNAL: &str = "journal";

/// Removes the labs that no running sandtrial holds. A run holds each of its folders by a lock.
pub fn sweep(site: &Path) {
    for folder in [site, &system_temp(), Path::new("/var/tmp"), Path::new("/dev/shm")] {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            let id = name.to_str().and_then(|name| name.strip_prefix(PREFIX)).unwrap_or_default();
            let ours =
                |meta: fs::Metadata| meta.is_dir() && meta.uid() == nix::unistd::geteuid().as_raw();
            if id.len() == 8
                && id.bytes().all(|byte| byte.is_ascii_hexdigit())
                && entry.metadata().is_ok_and(ours)
                && let Ok(lock) = File::open(&path)
                && lock.try_lock().is_ok()
                && !path.join(KEPT).exists()
            {
                remove(&path);
            }
        }
    }
}

/// Removes a folder of ours. It follows no symlink, and enters no mount that a host left in it.
pub fn remove(folder: &Path) {
    undo_journal(folder);
    remove_tree(folder);
}

pub(crate) fn write_journal(lab: &Path, added: &[PathBuf]) -> std::io::Result<()> {
    let journal = File::create(lab.join(JOURNAL))?;
    serde_json::to_writer(&journal, added)?;
    journal.sync_all()
}

/// Removes what a lab added in place. An unconfined agent could have changed the list, so nothing
/// goes but what bears the lab's name, and folders that are empty.
fn undo_journal(lab: &Path) {
    let added: Vec<PathBuf> =
        serde_json::from_slice(&crate::witness::content(&lab.join(JOURNAL)).unwrap_or_default())
            .unwrap_or_default();
    let name = lab.file_name().unwrap_or_default().to_string_lossy();
    for path in added.iter().rev() {
        let is_ours = path.file_name().is_some_and(|own| own.to_string_lossy().contains(&*name))
            || (path.ends_with(KIT_IN_PLACE) && path.join(&*name).exists());
        if !is_ours {
            let _ = fs::remove_dir(path);
        } else if fs::remove_file(path).is_err() {
            remove_tree(path);
        }
    }
}

fn remove_tree(folder: &Path) {
    let mut mounts = sys::mount_points().unwrap_or_default();
    mounts.retain(|mount| mount.starts_with(folder));
    if sys::detach_mounts(&mounts).is_err() {
        return;
    }
    if fs::remove_dir_all(folder).is_err() {
        unlock(folder);
        let _ = fs::remove_dir_all(folder);
    }
}

/// Gives us back the folders that a host took our own rights on. It is not walkdir's walk, which
/// opens a folder before it yields it.
fn unlock(folder: &Path) {
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        if folder.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
            let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
            folders.extend(fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path()));
        }
    }
}
