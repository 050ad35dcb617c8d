//! The mount table, and private mount namespaces.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{getegid, geteuid};

use crate::sys::Overlay;

const NONE: Option<&str> = None;

/// Every mount point that this process sees, once for each mount.
pub fn mount_points() -> Option<Vec<PathBuf>> {
    let table = fs::read("/proc/self/mountinfo").ok()?;
    let lines = table.split(|byte| *byte == b'\n');
    Some(lines.filter_map(|line| line.split(|byte| *byte == b' ').nth(4)).map(unescape).collect())
}

/// The table writes a space, a tab, a newline and a backslash in octal.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut path = Vec::new();
    while let [first, rest @ ..] = field {
        let octal = || u8::from_str_radix(str::from_utf8(rest.get(..3)?).ok()?, 8).ok();
        let escaped = if *first == b'\\' { octal() } else { None };
        path.push(escaped.unwrap_or(*first));
        field = &rest[if escaped.is_some() { 3 } else { 0 }..];
    }
    OsString::from_vec(path).into()
}

/// Detaches mounts, given in the table's order. They are made private first: unmounting below a
/// shared copy of a real folder would unmount below the real folder too.
pub fn detach_mounts(paths: &[PathBuf]) -> io::Result<()> {
    paths.iter().rev().try_for_each(|path| {
        for above in paths.iter().filter(|above| path.starts_with(above)) {
            // One that a later mount hides cannot be reached yet, and has its turn later.
            let _ = mount(NONE, above, NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE);
        }
        detach_mount(path)
    })
}

fn detach_mount(path: &Path) -> io::Result<()> {
    Ok(umount2(path, MntFlags::MNT_DETACH | MntFlags::UMOUNT_NOFOLLOW)?)
}

pub fn is_noexec(path: &Path) -> bool {
    statvfs(path).is_ok_and(|stats| stats.flags().contains(FsFlags::ST_NOEXEC))
}

/// Whether this process can do what bwrap does. It stays in the namespace, so call it last.
pub fn try_user_namespace() -> bool {
    enter_user_namespace().and_then(|()| make_mounts_private()).is_ok()
}

fn enter_user_namespace() -> io::Result<()> {
    let (uid, gid) = (geteuid(), getegid());
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
    fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))
}

fn make_mounts_private() -> io::Result<()> {
    Ok(mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?)
}

fn bind(from: &Path, onto: &Path) -> io::Result<()> {
    Ok(mount(Some(from), onto, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?)
}

/// Moves this single-threaded process to a mount namespace of its own, with the overlays in place.
pub fn overlay(overlays: &[Overlay]) -> io::Result<()> {
    if unshare(CloneFlags::CLONE_NEWNS).is_err() {
        enter_user_namespace()?;
    }
    make_mounts_private()?;
    for Overlay { copy, over } in overlays {
        if !over.is_dir() {
            make_room(over, &copy.with_extension("parent"))?;
        }
        bind(copy, over)?;
    }
    Ok(())
}

/// A mount needs a mount point, and we may not make one on the machine. So the parent is rebuilt
/// in a tmpfs, entry by entry, with one folder more.
fn make_room(missing: &Path, scratch: &Path) -> io::Result<()> {
    let (Some(parent), Some(name)) = (missing.parent(), missing.file_name()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    fs::create_dir_all(scratch)?;
    mount(Some("tmpfs"), scratch, Some("tmpfs"), MsFlags::empty(), Some("mode=755"))?;
    for entry in fs::read_dir(parent)? {
        let entry = entry?;
        let (kind, twin) = (entry.file_type()?, scratch.join(entry.file_name()));
        if entry.file_name() == name {
            continue;
        } else if kind.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(entry.path())?, twin)?;
            continue;
        } else if kind.is_dir() {
            fs::create_dir(&twin)?;
        } else {
            fs::write(&twin, "")?;
        }
        bind(&entry.path(), &twin)?;
    }
    fs::create_dir(scratch.join(name))?;
    bind(scratch, parent)?;
    // Left in place, this would show the real parent inside the lab.
    detach_mount(scratch)
}

#[cfg(test)]
mod tests {
    #[test]
    fn mount_points_are_unescaped() {
        assert_eq!(super::unescape(br"/a\040b\134c\9").to_str(), Some(r"/a b\c\9"));
    }
}
