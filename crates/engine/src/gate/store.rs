//! The records on disk: private to the user, and written whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::geteuid;
use sandtrial_core::capability::staleness::Dependencies;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::data::Data;
use sandtrial_hosts::input;
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::files::{self, UNFINISHED, make_private};
use sandtrial_lab::process::interrupt;
use sandtrial_lab::token;

use super::record::{self, Record};

#[derive(Debug)]
pub(super) struct Store {
    /// Our state folder. Nothing in it may be writable by a gated launch.
    pub folder: PathBuf,
}

/// One file among a host's records: the record, or why it is none.
pub(super) struct Entry {
    pub path: PathBuf,
    pub record: Result<Record, String>,
}

/// The right to change one host's records. The kernel takes it back however we die.
pub(super) struct Writer<'a> {
    store: &'a Store,
    host: &'static Data,
    _lock: File,
}

impl Store {
    pub fn of(context: &Context) -> Self {
        Self { folder: context.state_folder() }
    }

    /// A host is an adapter here, never a name as typed, so it cannot lead out of the store.
    fn records(&self, host: &Data) -> PathBuf {
        self.folder.join("attestations").join(&host.id)
    }

    pub fn path(&self, host: &Data, depends: &Dependencies) -> PathBuf {
        self.records(host).join(format!("{}.json", record::key(depends)))
    }

    /// The entry for exactly these dependencies, if there is one.
    pub fn find(&self, host: &Data, depends: &Dependencies) -> Option<Entry> {
        let path = self.path(host, depends);
        path.symlink_metadata().is_ok().then(|| self.open(host, path))
    }

    pub fn all(&self, host: &Data) -> Result<Vec<Entry>> {
        let paths = files_in(&self.records(host))?.into_iter().filter(|path| !is_unfinished(path));
        Ok(paths.map(|path| self.open(host, path)).collect())
    }

    fn open(&self, host: &Data, path: PathBuf) -> Entry {
        let read = || {
            if !self.is_private(&path) {
                return Err("it is foreign: it is a link, or another user could write it".into());
            }
            let bytes = input::read_bytes(&path).map_err(|error| error.to_string())?;
            let record = Record::from_bytes(&bytes)?;
            let at_home = record.host == host.id && self.path(host, &record.depends) == path;
            let foreign = "it is foreign: it was made under another name";
            at_home.then_some(record).ok_or_else(|| foreign.to_owned())
        };
        Entry { record: read(), path }
    }

    /// Whether a file, and every folder of the store above it, can be changed by this user alone.
    fn is_private(&self, path: &Path) -> bool {
        let ours =
            |meta: fs::Metadata| meta.uid() == geteuid().as_raw() && meta.mode() & 0o022 == 0;
        let mut folders = path.ancestors().skip(1).take_while(|at| *at != self.folder);
        path.symlink_metadata().is_ok_and(|meta| !meta.is_symlink() && ours(meta))
            && folders.all(|folder| folder.metadata().is_ok_and(ours))
    }

    /// Waits for the other writers of this host. `Ctrl-C` ends the wait.
    pub fn writer(&self, host: &'static Data) -> Result<Writer<'_>> {
        let folder = self.records(host);
        let doing = || format!("write records in {}", folder.display());
        let lock = make_private(&folder).and_then(|()| File::open(&folder)).doing(doing())?;
        if !self.is_private(&folder) {
            let why = "another user could write there; run chmod go-w on it and its parent";
            return Err(io::Error::other(why)).doing(doing());
        }
        while let Err(error) = lock.try_lock() {
            if let TryLockError::Error(error) = error {
                return Err(error).doing(doing());
            }
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(25));
        }
        // With the lock held, these can only be what a killed writer left.
        for path in files_in(&folder)?.iter().filter(|path| is_unfinished(path)) {
            let _ = fs::remove_file(path);
        }
        Ok(Writer { store: self, host, _lock: lock })
    }

    /// What was worked out earlier under this name. Losing it costs only time.
    pub fn recall(&self, name: &str) -> Option<String> {
        let path = self.remembered().join(token::digest(name));
        let text = self.is_private(&path).then(|| fs::read_to_string(path).ok())??;
        let (value, check) = text.split_once('\n')?;
        (check == token::digest(value)).then(|| value.to_owned())
    }

    pub fn remember(&self, name: &str, value: &str) {
        let text = format!("{value}\n{}", token::digest(value));
        let _ = replace(&self.remembered().join(token::digest(name)), text.as_bytes());
    }

    fn remembered(&self) -> PathBuf {
        self.folder.join("digests")
    }

    pub fn forget(&self) {
        let _ = fs::remove_dir_all(self.remembered());
    }
}

impl Writer<'_> {
    pub fn save(&self, mut record: Record) -> Result<PathBuf> {
        let earlier = self.store.find(self.host, &record.depends);
        if let Some(Entry { record: Ok(earlier), .. }) = earlier {
            record.inherit(earlier);
        }
        let path = self.store.path(self.host, &record.depends);
        let written = record.to_bytes().map_err(io::Error::from).and_then(|b| replace(&path, &b));
        written.doing(format_args!("write the record {}", path.display()))?;
        Ok(path)
    }
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        listed => listed.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
    };
    let mut paths: Vec<_> = listed.doing(format_args!("list {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

fn is_unfinished(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(UNFINISHED))
}

/// Writes a private file whole, in a private folder.
pub(super) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    make_private(files::folder_of(path))?;
    files::replace(path, 0o600, |file| file.write_all(content))
}
