//! The one seam between portable code and what only Linux has.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::PathBuf;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout};
use serde::{Deserialize, Serialize};

#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod linux;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
pub use linux::*;

#[cfg(any(not(target_os = "linux"), feature = "portable"))]
mod portable;
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
pub use portable::*;

/// A primitive that a seccomp filter takes away from one launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Withheld {
    /// The same staging with every primitive left in place.
    Nothing,
    UserNamespaces,
    Landlock,
}

/// A folder of the lab, shown in place of a system folder to one launch alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlay {
    pub copy: PathBuf,
    pub over: PathBuf,
}

/// Which of these can be read, after waiting at most `limit` for one.
pub fn ready(fds: &[BorrowedFd], limit: Option<Duration>) -> io::Result<Vec<bool>> {
    let mut polled: Vec<_> = fds.iter().map(|fd| PollFd::new(*fd, PollFlags::POLLIN)).collect();
    let round_up = |limit| PollTimeout::try_from(limit + Duration::from_micros(999));
    let timeout = limit.map_or(PollTimeout::NONE, |l| round_up(l).unwrap_or(PollTimeout::MAX));
    match nix::poll::poll(&mut polled, timeout) {
        Ok(_) | Err(Errno::EINTR) => Ok(polled.iter().map(|fd| fd.any() == Some(true)).collect()),
        Err(errno) => Err(errno.into()),
    }
}

/// A socket that is bound to a port which others of this user may bind too. It does not listen yet.
pub(crate) fn share_port(address: SocketAddr) -> io::Result<TcpListener> {
    use nix::sys::socket::{
        AddressFamily, SockFlag, SockType, SockaddrStorage, bind, setsockopt, socket, sockopt,
    };
    let socket = socket(AddressFamily::Inet, SockType::Stream, SockFlag::empty(), None)?;
    // A filter that refuses this has not refused listening.
    setsockopt(&socket, sockopt::ReusePort, &true).map_err(io::Error::other)?;
    bind(socket.as_raw_fd(), &SockaddrStorage::from(address))?;
    // Unlike the original, a copy is not inherited by the host.
    TcpListener::from(socket).try_clone()
}
