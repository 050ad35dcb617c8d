//! The record of the last `--apply`, by which it is finished whole or not at all, and undone.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sandtrial_hosts::context::Context;
use sandtrial_hosts::options::Options;
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::{bad_input, files, token};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    pub entries: Vec<Entry>,
    /// The folders that were made, innermost first.
    pub folders: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    /// With no link in it.
    pub file: PathBuf,
    pub shown: String,
    /// The copy of its old text, unless the file is new.
    pub backup: Option<PathBuf>,
    pub new_digest: String,
}

/// One host's journals. Only one process has them at a time.
pub(super) struct Journals {
    /// That of an `--apply` which has not ended.
    pub pending: PathBuf,
    pub done: PathBuf,
    _lock: File,
}

impl Journals {
    /// Opens them, and takes back what a killed `--apply` left half done.
    pub fn open(state: &Path, host: &str) -> Result<Self> {
        let folder = state.join("hardened");
        let lock = files::make_private(&folder).and_then(|()| File::open(&folder));
        let lock = lock
            .and_then(|it| it.lock().map(|()| it))
            .doing(format_args!("lock {}", folder.display()))?;
        let own = Self {
            pending: folder.join(format!("{host}.pending")),
            done: folder.join(format!("{host}.json")),
            _lock: lock,
        };
        if let Some(journal) = Journal::read(&own.pending)? {
            journal
                .restore()
                .and_then(|()| fs::remove_file(&own.pending))
                .doing("take back an unfinished change")?;
        }
        [folder, state.join("backups")].iter().for_each(|it| sweep(it));
        Ok(own)
    }

    /// The same, unless no `--apply` has ever begun.
    pub fn recover(state: &Path, host: &str) -> Result<()> {
        if state.join("hardened").exists() { Self::open(state, host).map(drop) } else { Ok(()) }
    }
}

fn sweep(folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let left = entries.filter(|it| it.file_name().to_string_lossy().starts_with(files::UNFINISHED));
    left.for_each(|entry| drop(fs::remove_file(entry.path())));
}

impl Entry {
    fn is_new(&self) -> bool {
        fs::read(&self.file).is_ok_and(|now| token::digest(now) == self.new_digest)
    }
}

impl Journal {
    fn read(file: &Path) -> Result<Option<Self>> {
        let read = file.exists().then(|| Ok(serde_json::from_slice(&fs::read(file)?)?));
        read.transpose()
            .map_err(|error: io::Error| bad_input!("cannot read {}: {error}", file.display()))
    }

    pub fn write(&self, file: &Path) -> io::Result<()> {
        files::replace(file, 0o600, |out| Ok(serde_json::to_writer(out, self)?))
    }

    /// Gives each file that has the new text its old one, and leaves nothing else of the change.
    fn restore(&self) -> io::Result<()> {
        for entry @ Entry { file, backup, .. } in &self.entries {
            sweep(files::folder_of(file));
            match backup {
                _ if !entry.is_new() => {}
                None => fs::remove_file(file)?,
                Some(backup) => files::replace(file, file.metadata()?.mode() & 0o777, |out| {
                    out.write_all(&fs::read(backup)?)
                })?,
            }
        }
        self.entries.iter().flat_map(|it| &it.backup).for_each(|it| drop(fs::remove_file(it)));
        // One that has been filled since stays.
        self.folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
        Ok(())
    }
}

/// Restores what the last `--apply` changed for these hosts, or for every one. Gives the files.
pub fn undo(hosts: &[String], options: &Options) -> Result<Vec<String>> {
    let state = Context::new(options)?.state_folder();
    hosts.iter().try_for_each(|host| sandtrial_hosts::adapter(host).map(drop))?;
    let has_journal = |id: &String| {
        ["json", "pending"].iter().any(|end| state.join(format!("hardened/{id}.{end}")).exists())
    };
    let ids = sandtrial_hosts::all()
        .map(|it| &it.id)
        .filter(|id| if hosts.is_empty() { has_journal(id) } else { hosts.contains(id) });
    let none = |of: &str| bad_input!("there is no backup{of} to restore, so nothing was changed");
    let mut all = Vec::new();
    for id in ids {
        Journals::recover(&state, id)?;
        let journal = Journal::read(&state.join(format!("hardened/{id}.json")))?
            .ok_or_else(|| none(&format!(" of {id}")))?;
        for entry in &journal.entries {
            if entry.backup.as_ref().is_some_and(|it| !it.is_file()) {
                return Err(none(&format!(" of {}", entry.shown)));
            } else if !entry.is_new() {
                let old =
                    entry.backup.as_ref().map(|it| format!(" Its old text is in {}", it.display()));
                return Err(bad_input!(
                    "{} has been edited since it was hardened, so nothing was changed.{}",
                    entry.shown,
                    old.unwrap_or_default()
                ));
            }
        }
        all.push((id, journal));
    }
    let mut restored = Vec::new();
    for (id, journal) in all {
        // From here on, a kill leaves the rest to the next run.
        let journals = Journals::open(&state, id)?;
        fs::rename(&journals.done, &journals.pending).doing("undo the change")?;
        drop(journals);
        Journals::recover(&state, id)?;
        restored.extend(journal.entries.into_iter().map(|entry| entry.shown));
    }
    if restored.is_empty() { Err(none("")) } else { Ok(restored) }
}
