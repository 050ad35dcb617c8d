//! Digests of what really executes, without reading 300 MB before every launch.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt::Write;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sandtrial_core::capability::staleness::Parts;
use sandtrial_hosts::data::Data;
use sandtrial_hosts::installed::manifest;
use sandtrial_hosts::machine::HELPERS;
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::files::{is_executable, which};
use sandtrial_lab::token;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::record::now;
use super::store::Store;

/// Files that changed within this many seconds could change again under the same timestamps, on a
/// file system that keeps them coarsely. Their digest is not remembered.
const SETTLED: u64 = 2;
/// No more of a script than this is searched for the programs that it names.
const LONGEST_SCRIPT: u64 = 64 << 10;

/// Everything that runs when a host is launched.
pub(super) struct Executables<'a> {
    store: &'a Store,
    about: &'static Data,
    path: &'a OsStr,
    home: &'a Path,
    seen: BTreeSet<PathBuf>,
    /// The host's own files, each with a name that is the same wherever it is installed.
    files: Vec<(String, PathBuf)>,
    helpers: BTreeSet<PathBuf>,
}

impl<'a> Executables<'a> {
    /// The digest of the host, and those of its helpers by name.
    pub fn digests(
        store: &'a Store,
        about: &'static Data,
        executable: &Path,
        path: &'a OsStr,
        home: &'a Path,
    ) -> Result<(String, Parts)> {
        let (seen, files) = Default::default();
        let helpers = HELPERS
            .iter()
            .map(|it| it.name)
            .chain(["sandbox-exec"])
            .filter(|_| about.executable.is_some());
        let helpers = helpers.filter_map(|name| which(name, path)).collect();
        let mut all = Self { store, about, path, home, seen, files, helpers };
        let digests = all.follow(executable).and_then(|()| {
            let helper = |path: &PathBuf| {
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                Ok((name, all.digest(&[(String::new(), path.clone())])?))
            };
            Ok((
                all.digest(&all.files)?,
                all.helpers.iter().map(helper).collect::<io::Result<_>>()?,
            ))
        });
        digests.doing(format_args!("take the digest of {}", executable.display()))
    }

    /// Adds an executable with whatever it hands over to: its npm package, its interpreter, and
    /// for a script of the user's, the programs that it names and the host further along PATH.
    fn follow(&mut self, executable: &Path) -> io::Result<()> {
        let real = executable.canonicalize()?;
        if !self.seen.insert(real.clone()) {
            return Ok(());
        }
        let script = script(&real).unwrap_or_default();
        let first_line = script.lines().next().unwrap_or_default().split_whitespace();
        self.helpers.extend(first_line.filter_map(|word| which(word, self.path)));
        self.files.push((String::new(), real.clone()));
        if let Some((folder, _)) =
            self.about.package.as_ref().and_then(|name| manifest(&real, name))
        {
            return self.add_package(&folder, "");
        }
        let named = sandtrial_lab::files::launched_by(
            script.split_once('\n').unwrap_or_default().1,
            executable,
            self.home,
            self.path,
        );
        let named = named.into_iter().map(|it| it.file);
        let name = self.about.executable.as_ref().filter(|_| !script.is_empty());
        let on_path =
            std::env::split_paths(self.path).filter_map(|folder| Some(folder.join(name?)));
        let next: Vec<_> = named.chain(on_path.filter(|path| is_executable(path))).collect();
        next.iter().try_for_each(|program| self.follow(program))
    }

    /// Adds a package and those that it depends on, found as Node finds them. The native
    /// executable behind a launcher is in one of these.
    fn add_package(&mut self, folder: &Path, name: &str) -> io::Result<()> {
        if !self.seen.insert(folder.to_owned()) {
            return Ok(());
        }
        self.add_folder(folder, name)?;
        let manifest = fs::read(folder.join("package.json"))?;
        let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap_or_default();
        let lists = ["dependencies", "optionalDependencies"].map(|key| manifest[key].as_object());
        for (name, _) in lists.into_iter().flatten().flatten() {
            let mut places = folder.ancestors().map(|at| at.join("node_modules").join(name));
            if let Some(found) = places.find(|place| place.join("package.json").is_file()) {
                self.add_package(&found.canonicalize()?, name)?;
            }
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path, name: &str) -> io::Result<()> {
        let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != "node_modules") {
            let entry = entry?;
            let (kind, path) = (entry.file_type(), entry.into_path());
            let name = format!("{name}/{}", path.strip_prefix(folder).unwrap_or(&path).display());
            if (kind.is_file() || path.is_file()) && !is_only_read_by_people(&name) {
                self.files.push((name, path));
            }
        }
        Ok(())
    }

    /// The digest of some files' content. It is remembered under their identity, which holds
    /// ctime: no write leaves that alone, and unlike mtime it cannot be set back.
    fn digest(&self, files: &[(String, PathBuf)]) -> io::Result<String> {
        let (identity, changed) = identify(files)?;
        if let Some(digest) = self.store.recall(&identity) {
            return Ok(digest);
        }
        let settled = changed.saturating_add(SETTLED) <= now();
        let mut listing = String::new();
        for file in files {
            let content = match content_digest(&file.1) {
                // A program can be executable without being readable.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    identify(std::slice::from_ref(file))?.0
                }
                content => content?,
            };
            let _ = writeln!(listing, "{content} {}", file.0);
        }
        let digest = token::digest(listing);
        if settled && identify(files)?.0 == identity {
            self.store.remember(&identity, &digest);
        }
        Ok(digest)
    }
}

/// Source maps and type declarations are most of a package's files, and never run.
fn is_only_read_by_people(name: &str) -> bool {
    [".map", ".d.ts", ".d.cts", ".d.mts"].iter().any(|ending| name.ends_with(ending))
}

/// What follows `#!`, if the file is a script.
fn script(path: &Path) -> Option<String> {
    let (mut file, mut start, mut rest) = (File::open(path).ok()?, [0; 2], Vec::new());
    file.read_exact(&mut start).ok().filter(|()| &start == b"#!")?;
    file.take(LONGEST_SCRIPT).read_to_end(&mut rest).ok()?;
    Some(String::from_utf8_lossy(&rest).into_owned())
}

/// The identity of some files, and when the last of them changed.
fn identify(files: &[(String, PathBuf)]) -> io::Result<(String, u64)> {
    let (mut identity, mut changed) = (String::new(), 0);
    for (name, path) in files {
        let meta = path.metadata()?;
        let times = [meta.mtime(), meta.mtime_nsec(), meta.ctime(), meta.ctime_nsec()];
        let _ = writeln!(
            identity,
            "{}",
            serde_json::json!([meta.dev(), meta.ino(), meta.size(), times, name])
        );
        changed = changed.max(meta.ctime().unsigned_abs());
    }
    Ok((identity, changed))
}

fn each_block(path: &Path, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
    while let block @ [_, ..] = file.fill_buf()? {
        let length = block.len();
        take(block);
        file.consume(length);
    }
    Ok(())
}

fn content_digest(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    each_block(path, |block| hasher.update(block))?;
    Ok(hex::encode(hasher.finalize()))
}

/// Whether an executable is a program that holds this version itself. A script or a version
/// manager's shim can report another tomorrow with no byte changed, and has to be asked each time.
pub(super) fn holds_version(executable: &Path, version: &str) -> bool {
    let mut found = false;
    let search = |block: &[u8]| found |= memchr::memmem::find(block, version.as_bytes()).is_some();
    script(executable).is_none() && each_block(executable, search).is_ok() && found
}
