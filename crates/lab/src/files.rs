//! Finding and writing files.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use tempfile::NamedTempFile;

/// Begins the name of a file that is still being written.
pub const UNFINISHED: &str = ".unfinished-";

/// A path with `..` and symlinks resolved as the kernel would, as far as it exists.
pub fn resolve(path: &Path) -> PathBuf {
    fn walk(resolved: &mut PathBuf, path: &Path, hops: &mut u32) {
        for component in path.components() {
            match component {
                Component::RootDir => *resolved = "/".into(),
                Component::ParentDir => drop(resolved.pop()),
                Component::Normal(name) => match resolved.join(name).read_link() {
                    Ok(target) if *hops < 40 => {
                        *hops += 1;
                        walk(resolved, &target, hops);
                    }
                    _ => resolved.push(name),
                },
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
    }
    let mut resolved = PathBuf::from("/");
    walk(&mut resolved, path, &mut 0);
    resolved
}

/// The system's temp folder, as a sandbox with no `TMPDIR` understands it.
pub fn system_temp() -> PathBuf {
    Path::new("/tmp").canonicalize().unwrap_or_else(|_| "/tmp".into())
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}

/// The first executable of this name on a PATH. Relative entries are passed over: they would let
/// the current directory choose what we run.
pub fn which(name: impl AsRef<Path>, path: &OsStr) -> Option<PathBuf> {
    let folders = std::env::split_paths(path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(&name)).find(|file| is_executable(file))
}

/// A program that a launcher names.
pub struct Launched {
    pub file: PathBuf,
    /// Whether the launcher becomes it, with `exec`.
    pub is_certain: bool,
}

/// The programs that a shell script may hand over to. A path that starts with a variable is tried
/// from the home and from the script's own folder, as installers write them.
pub fn launched_by(text: &str, script: &Path, home: &Path, search: &OsStr) -> Vec<Launched> {
    let real = resolve(script);
    let starts = [home, folder_of(script), folder_of(&real)];
    let mut all = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        let words = line.split(|c: char| c.is_whitespace() || "\"'=;()".contains(c));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        for (at, word) in words.iter().enumerate() {
            let is_certain = words[..at].last() == Some(&"exec");
            let files = match word.split_once('/') {
                Some(("", rest)) => {
                    starts[1..].iter().map(|it| it.join(rest)).chain([word.into()]).collect()
                }
                Some((start, rest)) if start.starts_with(['$', '~']) => {
                    starts.map(|it| it.join(rest)).into()
                }
                None if is_certain || line.contains("$@") => Vec::from_iter(which(word, search)),
                _ => Vec::new(),
            };
            let is_program = |file: &PathBuf| {
                is_executable(file)
                    || (file.is_file() && file.iter().any(|it| it == "node_modules"))
            };
            all.extend(
                files.into_iter().filter(is_program).map(|file| Launched { file, is_certain }),
            );
        }
    }
    all
}

/// Whether another run removed a new folder before we held it, or someone else has its name.
pub(crate) fn raced(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists)
}

/// Makes an attempt, and a few more while it loses a race with another run.
pub(crate) fn retry<T>(attempt: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let settled = (0..8).map(|_| attempt()).find(|result| !result.as_ref().is_err_and(raced));
    settled.unwrap_or_else(attempt)
}

/// Makes a folder and those above it, for this user alone. Another run may be removing the empty
/// folders that it made for its labs.
pub fn make_private(folder: &Path) -> io::Result<()> {
    retry(|| DirBuilder::new().recursive(true).mode(0o700).create(folder))
}

/// Writes a file, making its folders.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, content)
}

/// The folder that a file lies in, which for a bare name is the current one.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes a file whole, making its folders. A reader sees the old content or the new, whatever
/// happens to us. A link at `path` is replaced: [`resolve`] it first to write through it.
pub fn replace(
    path: &Path,
    mode: u32,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    stage(path, mode, write)?.persist(path)?;
    // The file is in place by now, and not every file system can sync a folder.
    let _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
    Ok(())
}

/// The first half of [`replace`]: a whole file beside `path`, which goes again unless it is persisted.
pub fn stage(
    path: &Path,
    mode: u32,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder_of(path))?;
    let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(folder_of(path))?;
    write(file.as_file_mut())?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    file.as_file().sync_all().map(|()| file)
}

/// Writes a file that will be executed.
pub fn write_executable(path: &Path, mut content: impl Read) -> io::Result<()> {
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

/// Does something to a path in a lab that its modes would refuse, and leaves them as they were.
pub fn forced<T>(path: &Path, change: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let nearest = path.ancestors().find_map(|at| Some((at, at.metadata().ok()?.permissions())));
    let Some((at, modes)) = nearest.filter(|(at, _)| !is_writable(at)) else { return change() };
    fs::set_permissions(at, Permissions::from_mode(modes.mode() | 0o700))?;
    let changed = change();
    fs::set_permissions(at, modes).and(changed)
}

/// Whether we may change a path, or if it is missing, the nearest folder above it.
pub fn is_writable(path: &Path) -> bool {
    let nearest = path.ancestors().find(|at| at.exists());
    nearest.is_some_and(|at| access(at, AccessFlags::W_OK).is_ok())
}
