//! Unix systems other than Linux: no namespaces, no `/proc`, no Landlock.

use std::io;
use std::os::unix::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::Pid;

use super::{Overlay, Withheld};

pub(crate) const LINUX: bool = false;

fn unsupported<T>(what: &str) -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, format!("{what} needs Linux")))
}

/// There is no subreaper here: a process that leaves its group and its parent is out of reach.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub(crate) fn make_session_nice(_niceness: i32) {}

pub(crate) fn children() -> Vec<Pid> {
    let own = std::process::id().to_string();
    let listed = Command::new("/usr/bin/pgrep").args(["-P", &own]).output();
    let text = listed.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
    text.unwrap_or_default().lines().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect()
}

/// Every process shares the one network and the one set of pids.
pub(crate) fn namespace(_kind: &str) -> Option<String> {
    Some("only".to_owned())
}

/// There is no safe way to ask.
pub(crate) fn ignores(_signal: i32) -> bool {
    false
}

pub(crate) fn boot() -> Option<String> {
    None
}

pub(crate) fn has_route_out() -> Option<bool> {
    None
}

pub(crate) fn mount_points() -> Option<Vec<PathBuf>> {
    None
}

pub(crate) fn detach_mounts(_paths: &[PathBuf]) -> io::Result<()> {
    Ok(())
}

pub(crate) fn is_noexec(_path: &Path) -> bool {
    false
}

pub(crate) fn abstract_address(_name: &str) -> io::Result<SocketAddr> {
    unsupported("an abstract socket")
}

pub(crate) fn try_landlock() -> Option<u32> {
    None
}

pub(crate) fn try_user_namespace() -> bool {
    false
}

pub(crate) fn confine(_readable: &[PathBuf], _writable: &[PathBuf]) -> io::Result<()> {
    unsupported("the reference sandbox")
}

pub(crate) fn withhold(_primitive: Withheld) -> io::Result<()> {
    unsupported("this drill")
}

pub(crate) fn overlay(_overlays: &[Overlay]) -> io::Result<()> {
    unsupported("a private copy of managed settings")
}

pub(crate) fn lists_only_loopback() -> bool {
    false
}
