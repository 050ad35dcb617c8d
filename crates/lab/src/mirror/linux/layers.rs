//! Throwaway layers: a real folder shows its content, and what is written there stays in memory.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;

use nix::mount::{MsFlags, mount};
use walkdir::WalkDir;

use super::identity::Identity;
use crate::mirror::failed;

/// Lays an overlay on `at`. `spare` is a new folder in memory. `is_edited` says that files which
/// exist may be changed, as a project's are and a toolchain's are not.
pub fn lay(
    real: &Path,
    at: &Path,
    spare: &Path,
    is_edited: bool,
    who: &Identity,
) -> io::Result<()> {
    let (upper, work) = (spare.join("upper"), spare.join("work"));
    [&upper, &work, at].iter().try_for_each(fs::create_dir_all)?;
    // A link keeps the folder's name, which may have commas and colons, out of the options.
    let lower = spare.join("lower");
    std::os::unix::fs::symlink(real, &lower)?;
    let options = format!(
        "lowerdir={},upperdir={},workdir={},userxattr",
        lower.display(),
        upper.display(),
        work.display()
    );
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(Some("overlay"), at, Some("overlay"), flags, Some(&*options))?;
    give_to_root(at, is_edited, who).map_err(failed(format!("make a layer over {}", at.display())))
}

/// Root inside is not the real one, so it gets its own of what it could not otherwise use.
fn give_to_root(top: &Path, is_edited: bool, who: &Identity) -> io::Result<()> {
    for entry in WalkDir::new(top).into_iter().take_while(|_| who.is_shifted()).flatten() {
        let meta = entry.metadata()?;
        let is_wanted = is_edited || meta.is_dir() || meta.mode() & 0o4 == 0;
        if let (Some((user, group)), _) = who.translate((meta.uid(), meta.gid()), 0)
            && meta.uid() == 0
            && is_wanted
        {
            lchown(entry.path(), Some(user), Some(group))?;
        }
    }
    Ok(())
}
