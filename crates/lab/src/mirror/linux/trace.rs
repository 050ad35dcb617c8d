//! Recording the files and addresses that a command asks for. The kernel shows us each such call
//! before it is made, and none is changed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use nix::libc::{self, c_long};
use sandtrial_core::policy::normalise;

use super::raw;
use crate::uses::Use;

/// A flood of names must not use up our memory.
const MOST_USES: usize = 500_000;

/// How to read a call's arguments. A path's is given by its place, with its folder's just before
/// it unless it comes first.
#[derive(Clone, Copy)]
enum Call {
    Opens(usize),
    Reads(usize),
    Writes(usize),
    MakesFolder(usize),
    Connects,
    Listens,
    Pairs,
}

const CALLS: &[(c_long, Call)] = &[
    (libc::SYS_openat, Call::Opens(1)),
    (libc::SYS_newfstatat, Call::Reads(1)),
    (libc::SYS_statx, Call::Reads(1)),
    (libc::SYS_faccessat, Call::Reads(1)),
    (libc::SYS_faccessat2, Call::Reads(1)),
    (libc::SYS_execve, Call::Reads(0)),
    (libc::SYS_chdir, Call::Reads(0)),
    (libc::SYS_mkdirat, Call::MakesFolder(1)),
    (libc::SYS_unlinkat, Call::Writes(1)),
    (libc::SYS_symlinkat, Call::Writes(2)),
    (libc::SYS_linkat, Call::Writes(3)),
    (libc::SYS_renameat, Call::Writes(3)),
    (libc::SYS_renameat2, Call::Writes(3)),
    (libc::SYS_fchmodat, Call::Writes(1)),
    (libc::SYS_connect, Call::Connects),
    (libc::SYS_bind, Call::Listens),
    (libc::SYS_socketpair, Call::Pairs),
];

/// Newer processors have only the calls above.
#[cfg(target_arch = "x86_64")]
const OLD_CALLS: &[(c_long, Call)] = &[
    (libc::SYS_open, Call::Opens(0)),
    (libc::SYS_stat, Call::Reads(0)),
    (libc::SYS_lstat, Call::Reads(0)),
    (libc::SYS_access, Call::Reads(0)),
    (libc::SYS_mkdir, Call::MakesFolder(0)),
    (libc::SYS_creat, Call::Writes(0)),
    (libc::SYS_unlink, Call::Writes(0)),
    (libc::SYS_rmdir, Call::Writes(0)),
    (libc::SYS_rename, Call::Writes(0)),
    (libc::SYS_chmod, Call::Writes(0)),
];
#[cfg(not(target_arch = "x86_64"))]
const OLD_CALLS: &[(c_long, Call)] = &[];

/// Does some work, and gives all that it and the programs it starts have asked for.
pub fn traced<T: Send>(
    work: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<(T, BTreeSet<Use>)> {
    let (uses, (give, take)) = (Arc::new(Mutex::new(BTreeSet::new())), mpsc::channel());
    let recorded = Arc::clone(&uses);
    // It serves until the process ends, since a child of the command may outlive the work.
    std::thread::Builder::new().spawn(move || {
        let Ok(listener) = take.recv() else { return };
        loop {
            let Ok(call) = raw::next_call(&listener) else {
                std::thread::sleep(std::time::Duration::from_millis(1));
                continue;
            };
            let mut uses = recorded.lock().unwrap_or_else(PoisonError::into_inner);
            if uses.len() < MOST_USES {
                uses.extend(read(&call));
            }
            raw::go_on(&listener, call.id);
        }
    })?;
    let filtered = move || {
        let numbers: Vec<_> = CALLS.iter().chain(OLD_CALLS).map(|it| it.0).collect();
        give.send(raw::notify_of(&numbers)?).map_err(io::Error::other)?;
        work()
    };
    let done = std::thread::scope(|scope| scope.spawn(filtered).join());
    let done = done.map_err(|_| io::Error::other("the command's thread failed"))??;
    Ok((done, std::mem::take(&mut uses.lock().unwrap_or_else(PoisonError::into_inner))))
}

fn read(libc::seccomp_notif { pid, data, .. }: &libc::seccomp_notif) -> Option<Use> {
    let (_, call) = CALLS.iter().chain(OLD_CALLS).find(|it| it.0 == libc::c_long::from(data.nr))?;
    let memory = |at: usize| {
        let mut bytes = vec![0; 1024];
        let length =
            File::open(format!("/proc/{pid}/mem")).ok()?.read_at(&mut bytes, data.args[at]).ok()?;
        bytes.truncate(length);
        Some(bytes)
    };
    let placed = |name: &[u8], folder: i32| {
        let name = PathBuf::from(OsStr::from_bytes(
            name.split(|byte| *byte == 0).next().filter(|it| !it.is_empty())?,
        ));
        let start =
            if folder == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{folder}") };
        let path = if name.is_absolute() {
            name
        } else {
            fs::read_link(format!("/proc/{pid}/{start}")).ok()?.join(name)
        };
        path.to_str().is_some().then(|| normalise(&path))
    };
    let path = |at: usize| {
        placed(&memory(at)?, at.checked_sub(1).map_or(libc::AT_FDCWD, |it| data.args[it] as i32))
    };
    let changes = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;
    Some(match *call {
        Call::Opens(at) if data.args[at + 1] as i32 & changes != 0 => Use::Write(path(at)?),
        Call::Opens(at) | Call::Reads(at) => Use::Read(path(at)?),
        Call::Writes(at) => Use::Write(path(at)?),
        Call::MakesFolder(at) => Use::Folder(path(at).filter(|it| !it.exists())?),
        Call::Pairs => Use::OwnPorts,
        Call::Connects | Call::Listens => {
            let (bytes, listens) = (memory(1)?, matches!(call, Call::Listens));
            let (family, rest) = bytes.split_first_chunk()?;
            let address: IpAddr = match u16::from_ne_bytes(*family).into() {
                libc::AF_UNIX if listens => return Some(Use::OwnPorts),
                libc::AF_UNIX => return Some(Use::Socket(placed(rest, libc::AT_FDCWD)?)),
                libc::AF_INET => (*rest.get(2..)?.first_chunk::<4>()?).into(),
                libc::AF_INET6 => (*rest.get(6..)?.first_chunk::<16>()?).into(),
                _ => return None,
            };
            let port = u16::from_be_bytes(*rest.first_chunk()?);
            if listens {
                Use::Listen(port)
            } else {
                Use::Address(SocketAddr::new(address.to_canonical(), port))
            }
        }
    })
}
