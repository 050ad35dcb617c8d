//! The mirror's file system: a tmpfs, with programs bound read-only and the shape drawn in.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{
    DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, lchown, symlink,
};
use std::path::{Path, PathBuf};

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{User, geteuid, pivot_root};
use walkdir::WalkDir;

use super::identity::Identity;
use super::{layers, raw};
use crate::mirror::blueprint::Bytes;
use crate::mirror::{Blueprint, EXECUTABLE, Kind, Node, OWN_FOLDER, SYSTEM, failed};

/// What programs need of `/etc`, and that holds neither a secret nor a command.
const ETC: &str = "alternatives ca-certificates crypto-policies group ld-musl-aarch64.path \
    ld-musl-x86_64.path ld.so.cache locale.alias localtime mime.types os-release pki/ca-trust \
    pki/tls/cert.pem pki/tls/certs pki/tls/openssl.cnf protocols services shells ssl/cert.pem \
    ssl/certs ssl/openssl.cnf terminfo";
const DEVICES: [&str; 7] = ["full", "net/tun", "null", "random", "tty", "urandom", "zero"];
const LINKS: [(&str, &str); 6] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/etc/mtab", "/proc/self/mounts"),
];
/// Where the layers keep what is written, while the mounts are made.
const SPARE: &str = "/.layers";
/// Where the real root is while the mounts are made.
const REAL: &str = "/.real";
const NONE: Option<&str> = None;
const ROOT: (u32, u32) = (0, 0);
pub const PROC: &str = "mount a new /proc";
pub const READ_ONLY: &str = "make a mount read-only";

/// What is learnt of the system before any namespace changes how it looks.
pub struct Plan {
    system: Blueprint,
    /// What to bind at each place. With nothing, an empty tmpfs covers the place.
    mounts: BTreeMap<PathBuf, Option<PathBuf>>,
    passwd: String,
}

impl Plan {
    pub fn draw(blueprint: &Blueprint) -> io::Result<Self> {
        let (mut system, mut mounts) = (Blueprint::default(), BTreeMap::new());
        let etc = ETC.split(' ').map(|name| Path::new("/etc").join(name));
        let shown = SYSTEM.iter().map(PathBuf::from).chain(etc);
        for path in shown.chain(blueprint.programs().map(Path::to_owned)) {
            let real = system.add_path(&path).filter(|real| system.node(real).is_some());
            mounts.extend(real.map(|real| (real.clone(), Some(real))));
        }
        for path in blueprint.covered() {
            let real = system.add_path(path).filter(|real| real.is_dir());
            if real.is_some_and(|real| real == path)
                && mounts.insert(path.into(), None).is_some_and(|was| was.is_some())
            {
                let why =
                    format!("{} is the home or the project, and programs need it", path.display());
                return Err(io::Error::other(why));
            }
        }
        mounts.retain(|at, _| !blueprint.is_layered(at));
        mounts.extend(blueprint.layers.keys().map(|at| (at.to_path_buf(), Some(at.to_path_buf()))));
        let devices = DEVICES.iter().map(|name| Path::new("/dev").join(name));
        // Root inside is not the real one, so a device that is root's alone would be of no use.
        let is_open = |path: &PathBuf| path.metadata().is_ok_and(|meta| meta.mode() & 0o6 == 0o6);
        mounts.extend(devices.filter(is_open).map(|path| (path.clone(), Some(path))));
        mounts.insert(EXECUTABLE.into(), Some(std::env::current_exe()?));
        ["/tmp", "/var/tmp", "/run"].iter().for_each(|path| drop(system.add_path(Path::new(path))));
        Ok(Self { system, mounts, passwd: passwd() })
    }

    /// Makes the mirror this process's root. Gives each mount, and whether it is of a real thing.
    pub fn build(self, blueprint: &Blueprint, who: &Identity) -> io::Result<Vec<(PathBuf, bool)>> {
        let mask = umask(Mode::from_bits_truncate(0o022));
        let mounts = self.mount(blueprint, who)?;
        // A repository's own config may hold a token, and the shape has what git needs of it.
        let configs = blueprint
            .shape()
            .filter(|(path, node)| matches!(node.kind, Kind::Git(_)) && path.ends_with("config"));
        let taken_out: BTreeSet<_> =
            blueprint.taken_out.iter().map(|it| &**it).chain(configs.map(|it| it.0)).collect();
        for file in
            taken_out.iter().filter(|it| blueprint.is_layered(it) && it.symlink_metadata().is_ok())
        {
            crate::files::forced(crate::files::folder_of(file), || fs::remove_file(file))
                .map_err(failed(format!("hide {}", file.display())))?;
        }
        // Links and files come only now that no link can lead to anything real and writable.
        umask(Mode::empty());
        let make = |path: &Path, kind, mode, owner, content: &[u8]| {
            create(path, &Node { kind, mode, owner, is_watched: false }, content, who)
        };
        for (path, mode) in
            [("/dev", 0o755), ("/dev/shm", 0o1777), ("/etc", 0o755), ("/sys", 0o555)]
        {
            make(Path::new(path), Kind::Folder, mode, ROOT, b"")?;
        }
        make(Path::new(OWN_FOLDER), Kind::Folder, 0o755, who.user, b"")?;
        for (path, target) in LINKS {
            make(Path::new(path), Kind::Link(Bytes::new(target)), 0o777, ROOT, b"")?;
        }
        let name = fs::read_to_string("/proc/sys/kernel/hostname")?;
        for (path, text) in [
            ("/etc/hosts", &*format!("127.0.0.1 localhost {name}::1 localhost\n")),
            ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
            ("/etc/passwd", &self.passwd),
            // With no search list, a resolver would try the domain of the machine's name.
            ("/etc/resolv.conf", "nameserver 127.0.0.1\nsearch .\noptions timeout:1 attempts:1\n"),
        ] {
            make(Path::new(path), Kind::File, 0o644, ROOT, text.as_bytes())?;
        }
        let is_drawn =
            |(path, _): &(&Path, _)| !blueprint.is_layered(path) || taken_out.contains(path);
        for (path, node) in self.system.shape().chain(blueprint.shape()).filter(is_drawn) {
            let content =
                if let Kind::Git(text) = &node.kind { text.as_os_str() } else { "".as_ref() };
            create(path, node, content.as_bytes(), who)?;
        }
        for (path, file) in &blueprint.files {
            let (bytes, new) = (file.bytes.as_os_str().as_bytes(), !path.starts_with("/etc"));
            let owner = blueprint.node(path).map_or(if new { who.user } else { ROOT }, |n| n.owner);
            let missing: Vec<_> = path.ancestors().skip(1).take_while(|at| !at.exists()).collect();
            missing.iter().rev().try_for_each(|at| make(at, Kind::Folder, 0o755, owner, b""))?;
            // In a folder that is bound, the real file has to do.
            if fs::read(&**path).ok().as_deref() != Some(bytes) {
                fs::write(&**path, bytes).map_err(failed(format!("write {}", path.display())))?;
            }
            make(path, Kind::File, file.mode, owner, b"")?;
        }
        umask(mask);
        Ok(mounts)
    }

    fn mount(&self, blueprint: &Blueprint, who: &Identity) -> io::Result<Vec<(PathBuf, bool)>> {
        let private = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
        mount(NONE, "/", NONE, private, NONE).map_err(failed("make mounts private"))?;
        // Any folder will do to start from: the pivot uncovers it again.
        tmpfs(Path::new("/dev"))?;
        let old = format!("/dev{REAL}");
        fs::create_dir(&old)?;
        pivot_root("/dev", &*old).map_err(failed("change the root"))?;
        std::env::set_current_dir("/")?;
        let mut made = Vec::<(PathBuf, bool)>::new();
        fs::create_dir(SPARE)?;
        tmpfs(Path::new(SPARE))?;
        for (number, (at, source)) in self.mounts.iter().enumerate() {
            if let Some(&is_edited) = blueprint.layers.get(at.as_os_str()) {
                let (real, spare) = (
                    Path::new(REAL).join(at.strip_prefix("/").unwrap_or(at)),
                    Path::new(SPARE).join(number.to_string()),
                );
                // Not every kernel or file system takes an overlay.
                let is_bound = match layers::lay(&real, at, &spare, is_edited, who) {
                    Err(error) if error.raw_os_error().is_none() => return Err(error),
                    Err(_) if is_edited => {
                        tmpfs(at)?;
                        let is_kept = |file: &Path| !blueprint.taken_out.contains(file.as_os_str());
                        copy(&real, at, is_kept)
                            .map(|()| false)
                            .map_err(failed(format!("copy {}", at.display())))?
                    }
                    Err(_) => show(at, at, who).map(|()| true)?,
                    Ok(()) => false,
                };
                made.push((at.clone(), is_bound));
                continue;
            }
            let bound = made.iter().rfind(|(above, _)| at.starts_with(above)).is_some_and(|m| m.1);
            match source {
                Some(source) if !bound => show(source, at, who)?,
                None if bound => tmpfs(at)?,
                _ => continue,
            }
            made.push((at.clone(), source.is_some()));
        }
        ["/proc", "/dev/pts"].iter().try_for_each(fs::create_dir)?;
        let terminals = Some("newinstance,ptmxmode=0666,mode=620");
        mount(Some("devpts"), "/dev/pts", Some("devpts"), MsFlags::MS_NOSUID, terminals)?;
        // The kernel gives a new one only to those who can still see the whole of an old one.
        mount_proc().map_err(failed(PROC))?;
        for folder in [REAL, SPARE] {
            umount2(folder, MntFlags::MNT_DETACH)?;
            fs::remove_dir(folder)?;
        }
        Ok(made)
    }
}

pub fn mount_proc() -> nix::Result<()> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), "/proc", Some("proc"), flags, NONE)
}

fn tmpfs(at: &Path) -> io::Result<()> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(Some("tmpfs"), at, Some("tmpfs"), flags, Some("mode=755,size=2g"))
        .map_err(failed(format!("mount a tmpfs on {}", at.display())))
}

/// Shows a real file or folder, read-only.
fn show(source: &Path, at: &Path, who: &Identity) -> io::Result<()> {
    let mut real = Path::new(REAL).join(source.strip_prefix("/").unwrap_or(source));
    let mut bind = || {
        let meta = real.metadata()?;
        at.parent().map_or(Ok(()), fs::create_dir_all)?;
        if who.is_shifted() && meta.uid() == 0 && meta.mode() >> 6 & !meta.mode() & 0o5 != 0 {
            // What only the real root may use is of no use to root inside, so it gets a copy.
            copy(&real, at, |_| true)?;
            real = at.to_owned();
        } else if meta.is_dir() {
            fs::create_dir_all(at)?;
        } else {
            File::create(at)?;
        }
        io::Result::Ok(mount(Some(&real), at, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?)
    };
    bind().map_err(failed(format!("bind {}", source.display())))?;
    raw::make_read_only(at).map_err(failed(READ_ONLY))
}

fn copy(from: &Path, to: &Path, is_kept: impl Fn(&Path) -> bool) -> io::Result<()> {
    for entry in WalkDir::new(from).follow_root_links(false) {
        let entry = entry?;
        let below = entry.path().strip_prefix(from).map_err(io::Error::other)?;
        let to: PathBuf = to.iter().chain(below).collect();
        match entry.file_type() {
            kind if kind.is_symlink() => symlink(fs::read_link(entry.path())?, to)?,
            kind if kind.is_file() && is_kept(&to) => drop(fs::copy(entry.path(), to)?),
            kind if kind.is_dir() => fs::create_dir_all(to)?,
            _ => {}
        }
    }
    Ok(())
}

/// Makes one node. What is there already keeps its content, and what is bound stays as it is.
fn create(path: &Path, node: &Node, content: &[u8], who: &Identity) -> io::Result<()> {
    use io::ErrorKind::{AlreadyExists, ReadOnlyFilesystem};
    let (owner, mode) = who.translate(node.owner, node.mode);
    let made = match &node.kind {
        _ if path == "/proc" => return Ok(()),
        Kind::Folder => DirBuilder::new().mode(mode).create(path),
        Kind::Link(target) => symlink(&**target, path),
        _ => (File::options().write(true).create_new(true).mode(mode).open(path))
            .and_then(|mut file| file.write_all(content)),
    };
    let made = made.or_else(|error| match error.kind() {
        AlreadyExists if matches!(node.kind, Kind::Link(_)) || path.is_symlink() => Ok(()),
        AlreadyExists => fs::set_permissions(path, Permissions::from_mode(mode)),
        _ => Err(error),
    });
    if let Some((user, group)) = owner {
        // An owner who has no id here cannot be given the file.
        let _ = lchown(path, Some(user), Some(group));
    }
    match made {
        Err(error) if error.kind() == ReadOnlyFilesystem => Ok(()),
        made => made.map_err(|error| failed(format!("make {}", path.display()))(error)),
    }
}

/// The real list of users, with ourselves even if only a directory service knows us.
fn passwd() -> String {
    let mut text = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let uid = geteuid().to_string();
    if !text.lines().any(|line| line.split(':').nth(2) == Some(&uid))
        && let Ok(Some(User { name, gid, dir, shell, .. })) = User::from_uid(geteuid())
    {
        text = format!("{name}:x:{uid}:{gid}::{}:{}\n{text}", dir.display(), shell.display());
    }
    text
}
