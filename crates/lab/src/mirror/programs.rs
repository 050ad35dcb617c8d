//! The least that must be bound for a program to run. Nothing is executed to find out.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH};
use elf::endian::AnyEndian;

use super::blueprint::{Blueprint, Bytes, Kind};
use super::{SYSTEM, failed};
use crate::files::{is_executable, which};

impl Blueprint {
    /// Binds a program, given by an absolute path or by a name on `search`, a PATH, with its
    /// interpreter, package and libraries. Gives the path to run it by. On an error nothing is
    /// bound; its kind is `NotFound` if the program or its interpreter is missing really.
    pub fn add_program(&mut self, program: &Path, search: &OsStr) -> io::Result<PathBuf> {
        let home = self.home.clone();
        let mut needs =
            Needs { shape: self, home: &home, search, seen: HashSet::new(), bound: Vec::new() };
        let found = needs.program(program)?;
        let is_system = |path: &Path| SYSTEM.iter().any(|system| path.starts_with(system));
        for path in needs.bound {
            // What a covered part of a system folder holds has to be bound again.
            if !is_system(&path) || self.covered().any(|cover| path.starts_with(cover)) {
                self.programs.insert(Bytes::new(path));
            }
        }
        Ok(found)
    }

    /// Whether a real file has its content inside.
    pub fn shows(&self, file: &Path) -> bool {
        let Ok(real) = file.canonicalize() else { return false };
        let is_system = SYSTEM.iter().any(|system| real.starts_with(system))
            && !self.covered().any(|cover| real.starts_with(cover));
        is_system || self.programs().any(|bound| real.starts_with(bound))
    }

    /// Folders that show only their shape, even below one that is bound.
    pub(super) fn covered(&self) -> impl Iterator<Item = &Path> {
        let local = ["/usr/src", "/usr/local/src", "/usr/local/etc", "/usr/local/var"];
        let private = self.private.iter().map(|path| &**path).filter(|p| p.parent().is_some());
        private.chain(local.map(Path::new))
    }
}

struct Needs<'a> {
    shape: &'a mut Blueprint,
    search: &'a OsStr,
    home: &'a Path,
    seen: HashSet<PathBuf>,
    bound: Vec<PathBuf>,
}

impl Needs<'_> {
    fn program(&mut self, program: &Path) -> io::Result<PathBuf> {
        let found = match program.is_absolute() {
            true => Some(program.to_owned()).filter(|path| is_executable(path)),
            false => which(program, self.search),
        };
        let found = found.ok_or_else(|| {
            let why = format!("{} is no program that can be run", program.display());
            io::Error::new(io::ErrorKind::NotFound, why)
        })?;
        self.file(&found).map(|()| found)
    }

    fn file(&mut self, named: &Path) -> io::Result<()> {
        let Some(real) = self.shape.add_path(named) else { return Ok(()) };
        refuse_shim(named, &real)?;
        if self.shape.look(&real) != Some(&Kind::File) || !self.seen.insert(real.clone()) {
            return Ok(());
        }
        let mut head = Vec::new();
        // A program may be executable and not readable.
        let _ = File::open(&real).map(|file| file.take(8192).read_to_end(&mut head));
        self.install(&real, head.starts_with(b"\x7fELF"))?;
        if let Some(script) = head.strip_prefix(b"#!") {
            return self.script(&String::from_utf8_lossy(script), named);
        }
        self.libraries(&real, &[]);
        Ok(())
    }

    /// Binds the folder that a program was installed as, or else the file alone.
    fn install(&mut self, real: &Path, is_compiled: bool) -> io::Result<()> {
        let packages = real.ancestors().filter(|at| at.ends_with("node_modules")).last();
        if let Some(packages) = packages.filter(|packages| self.holds_private(packages)) {
            let (real, packages) = (real.display(), packages.display());
            let why =
                format!("{real} needs all of {packages}, which holds the home or the project");
            return Err(io::Error::other(why));
        }
        // A project may have a folder of `releases` too, and it is no install.
        let in_project = self.shape.project.as_ref().is_some_and(|top| real.starts_with(&**top));
        // A script in `/opt` is as likely to be a key helper, with its key beside it.
        let is_package = |at: &Path| is_compiled && at.parent() == Some(Path::new("/opt"));
        let release = real.ancestors().find(|at| (is_release(at) || is_package(at)) && !in_project);
        let folder = packages.or(release).filter(|folder| !self.holds_private(folder));
        self.bound.push(folder.unwrap_or(real).to_owned());
        // An interpreter keeps its own library under its name: `bin/python3.13`, `lib/python3.13`.
        let bin = real.parent().filter(|bin| bin.ends_with("bin"));
        if let Some((prefix, name)) = bin.and_then(Path::parent).zip(real.file_name()) {
            let own = self.shape.add_path(&prefix.join("lib").join(name));
            let is_interpreter =
                ["python", "ruby"].iter().any(|i| name.to_string_lossy().starts_with(i));
            let own = own.filter(|own| is_interpreter && own.is_dir() && !self.holds_private(own));
            self.bound.extend(own);
        }
        Ok(())
    }

    fn holds_private(&self, folder: &Path) -> bool {
        self.shape.private.iter().any(|private| private.starts_with(folder))
    }

    fn script(&mut self, text: &str, named: &Path) -> io::Result<()> {
        let mut words = text.lines().next().unwrap_or_default().split_whitespace();
        let first = words.next().unwrap_or("/bin/sh");
        let second = words.find(|word| !word.starts_with('-') && !word.contains('='));
        for interpreter in [first].into_iter().chain(second.filter(|_| first.ends_with("/env"))) {
            self.program(Path::new(interpreter))
                .map_err(failed(format!("run {}", named.display())))?;
        }
        for path in crate::files::launched_by(text, named, self.home, self.search) {
            // A script that is only mentioned may be a key helper, with its key in it.
            let is_packaged =
                crate::files::resolve(&path.file).iter().any(|it| it == "node_modules");
            let mut start = [0; 4];
            let is_compiled =
                File::open(&path.file).and_then(|mut it| it.read_exact(&mut start)).is_ok()
                    && &start == b"\x7fELF";
            if path.is_certain || is_packaged || is_compiled {
                // Which of a launcher's branches is taken cannot be known.
                match self.file(&path.file) {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Binds an ELF file's loader, and the libraries that it finds by a search path of its own.
    fn libraries(&mut self, real: &Path, inherited: &[PathBuf]) -> Option<()> {
        let mut elf = elf::ElfStream::<AnyEndian, _>::open_stream(File::open(real).ok()?).ok()?;
        let mut wanted = Vec::new();
        if let Some(header) = elf.section_header_by_name(".interp").ok()?.copied() {
            let loader = str::from_utf8(elf.section_data(&header).ok()?.0).ok()?;
            wanted.push(PathBuf::from(loader.trim_end_matches('\0')));
        }
        let entries: Vec<_> = elf.dynamic().ok()??.iter().collect();
        let header = *elf.section_header_by_name(".dynstr").ok()??;
        let strings = elf.section_data_as_strtab(&header).ok()?;
        let values = |tag| {
            let tagged = entries.iter().filter(move |entry| entry.d_tag == tag);
            tagged.filter_map(|entry| strings.get(entry.d_val().try_into().ok()?).ok())
        };
        let origin = real.parent()?.to_str()?;
        let folders = values(DT_RPATH).chain(values(DT_RUNPATH)).flat_map(|list| list.split(':'));
        let folders = folders.map(|at| at.replace("${ORIGIN}", origin).replace("$ORIGIN", origin));
        let folders: Vec<_> = folders.map(PathBuf::from).chain(inherited.to_vec()).collect();
        let find = |name| folders.iter().map(|at| at.join(name)).find(|path| path.is_file());
        wanted.extend(values(DT_NEEDED).filter_map(find));
        for library in wanted {
            let real = self.shape.add_path(&library).filter(|real| real.is_file());
            // Only what proves to be a library is bound.
            if let Some(real) = real.filter(|real| self.seen.insert(real.clone())) {
                let library = self.libraries(&real, &folders).map(|()| real);
                self.bound.extend(library);
            }
        }
        Some(())
    }
}

/// One numbered version in a folder of them.
fn is_release(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let numbered = name.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    numbered
        && folder.parent().is_some_and(|at| at.ends_with("versions") || at.ends_with("releases"))
}

/// A shim chooses its program by files of the user's, which are empty in a mirror.
fn refuse_shim(named: &Path, real: &Path) -> io::Result<()> {
    let in_shims = |path: &Path| path.parent().is_some_and(|folder| folder.ends_with("shims"));
    let dispatches = ["volta-shim", "mise", "proto-shim", "snap"].iter().any(|n| real.ends_with(n));
    if in_shims(named) || in_shims(real) || (dispatches && named.file_name() != real.file_name()) {
        return Err(io::Error::other(format!(
            "{} is a version manager's shim, which cannot choose a program inside a mirror; put \
             the real program's folder first on PATH (the manager's `which` command prints it)",
            named.display()
        )));
    }
    Ok(())
}
