//! Where labs are made.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access, getegid, geteuid};

use crate::environment::Environment;
use crate::error::{Result, bad_input};
use crate::files::{make_private, retry, system_temp};
use crate::{removal, sys};

/// What is left of a socket address once a lab's own names are in it.
const LONGEST: usize = 103 - "/sandtrial-lab-01234567/socket".len();

/// Files that some host loads from every folder above its workspace.
pub struct Loaded {
    pub instructions: &'static [&'static str],
    /// No switch keeps every host from these, so no lab ever lies below one.
    pub keys: &'static [&'static str],
}

/// Our state folder, which may not exist yet.
pub fn state_folder(home: &Path, environment: &Environment) -> PathBuf {
    environment
        .folder("XDG_STATE_HOME")
        .unwrap_or_else(|| home.join(".local/state"))
        .join("sandtrial")
}

/// The folder that this run's labs are made in.
#[derive(Debug)]
pub struct Site {
    pub folder: PathBuf,
    /// The folders that did not exist before, deepest first. They go again if they end up empty.
    made: Vec<PathBuf>,
}

impl Site {
    /// Takes the folder that was asked for, or the first that will do, and sweeps it.
    pub fn choose(
        asked: Option<&Path>,
        home: &Path,
        environment: &Environment,
        loaded: &Loaded,
    ) -> Result<Self> {
        let site = match asked {
            Some(folder) => Self::open(folder, environment, loaded).map_err(|why| {
                bad_input!("--lab-dir {} {why}; name another folder", folder.display())
            })?,
            None => Self::first_fit(home, environment, loaded)?,
        };
        removal::sweep(&site.folder);
        Ok(site)
    }

    fn first_fit(home: &Path, environment: &Environment, loaded: &Loaded) -> Result<Self> {
        let places = [state_folder(home, environment).join("labs"), PathBuf::from("/var/tmp")];
        let (mut faults, mut second_best) = (Vec::new(), None);
        for place in places {
            match Self::open(&place, environment, loaded) {
                Ok(site) if above(&site.folder, loaded.instructions).is_none() => return Ok(site),
                // Every adapter also tells its host to load nothing from above.
                Ok(site) => second_best = Some(site),
                Err(why) => faults.push(format!("{} {why}", place.display())),
            }
        }
        second_best.ok_or_else(|| {
            bad_input!(
                "there is no place for a lab: {}; name one with --lab-dir",
                faults.join("; ")
            )
        })
    }

    fn open(folder: &Path, environment: &Environment, loaded: &Loaded) -> Result<Self, String> {
        let folder =
            crate::files::resolve(&std::path::absolute(folder).map_err(|e| e.to_string())?);
        let named_temp = environment.get("TMPDIR").and_then(|temp| fs::canonicalize(temp).ok());
        let temps = named_temp.filter(|temp| temp.parent().is_some()).into_iter();
        if temps.chain([system_temp()]).any(|temp| folder.starts_with(temp)) {
            return Err("is in the temp folder, which sandboxes leave writable on purpose".into());
        }
        let Some(text) = folder.to_str().filter(|text| text.len() <= LONGEST) else {
            return Err(format!(
                "is too long for a socket path (at most {LONGEST} bytes of UTF-8)"
            ));
        };
        if text.contains(|c: char| c.is_control() || ":*?[]{}\"\\".contains(c)) {
            return Err("has a character that PATH or a host's rules would misread".into());
        }
        if let Some(file) = above(&folder, loaded.keys) {
            return Err(format!("is below {}, which a host would load", file.display()));
        }
        let missing = folder.ancestors().take_while(|folder| folder.symlink_metadata().is_err());
        let site = Self { made: missing.map(Path::to_owned).collect(), folder };
        let usable = retry(|| {
            make_private(&site.folder)?;
            Ok(access(&site.folder, AccessFlags::W_OK | AccessFlags::X_OK)?)
        });
        usable.map_err(|error| format!("is not writable ({error})"))?;
        if let Some(shared) = site.folder.ancestors().find(|folder| others_can_change(folder)) {
            return Err(format!("lets another user swap a lab, through {}", shared.display()));
        } else if sys::is_noexec(&site.folder) {
            return Err("is mounted noexec".into());
        }
        Ok(site)
    }
}

/// The nearest file with one of these names, in a folder or above it.
fn above(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    let mut files = folder.ancestors().flat_map(|at| names.iter().map(|name| at.join(name)));
    files.find(|file| file.symlink_metadata().is_ok())
}

/// Whether someone but us and root can rename what is in a folder.
fn others_can_change(folder: &Path) -> bool {
    let (Ok(meta), Ok(top)) = (folder.metadata(), Path::new("/").metadata()) else { return false };
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // Many systems give each user a group of the same number, and make folders writable by it.
    let own_group = meta.gid() == top.gid() || (meta.gid() == group && group == user);
    let writers = if own_group { 0o002 } else { 0o022 };
    let sticky = meta.mode() & 0o1000 != 0;
    // In a user namespace, root has the number of the owner of `/`.
    (meta.mode() & writers != 0 && !sticky) || ![0, top.uid(), user].contains(&meta.uid())
}

impl Drop for Site {
    fn drop(&mut self) {
        for folder in &self.made {
            let _ = fs::remove_dir(folder);
        }
    }
}
