//! Unix systems other than Linux: no namespaces, no `/proc`, no Landlock.

use std::io;
use std::os::unix::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::Pid;

use super::{Overlay, Withheld};
use crate::environment::Environment;

pub const LINUX: bool = false;

fn unsupported<T>(what: &str) -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, format!("{what} needs Linux")))
}

/// There is no subreaper here: a process that leaves its group and its parent is out of reach.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn make_session_nice(_niceness: i32) {}

pub fn children() -> Vec<Pid> {
    let own = std::process::id().to_string();
    let listed = Command::new("/usr/bin/pgrep").args(["-P", &own]).output();
    let text = listed.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
    text.unwrap_or_default().lines().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect()
}

pub fn command_line(pid: i32) -> Option<String> {
    let listed = Command::new("/bin/ps").args(["-o", "command=", "-p", &pid.to_string()]).output();
    Some(String::from_utf8_lossy(&listed.ok()?.stdout).into_owned())
}

/// There is no safe way to ask.
pub fn variables(_pid: i32) -> Option<Environment> {
    None
}

/// Every process shares the one network and the one set of pids.
pub fn namespace(_kind: &str) -> Option<String> {
    Some("only".to_owned())
}

/// There is no safe way to ask.
pub fn ignores(_signal: i32) -> bool {
    false
}

pub fn boot() -> Option<String> {
    None
}

pub fn has_route_out() -> Option<bool> {
    None
}

pub fn mount_points() -> Option<Vec<PathBuf>> {
    None
}

pub fn detach_mounts(_paths: &[PathBuf]) -> io::Result<()> {
    Ok(())
}

pub fn is_noexec(_path: &Path) -> bool {
    false
}

pub fn abstract_address(_name: &str) -> io::Result<SocketAddr> {
    unsupported("an abstract socket")
}

pub fn try_landlock() -> Option<u32> {
    None
}

pub fn try_user_namespace() -> bool {
    false
}

pub fn confine(_readable: &[PathBuf], _writable: &[PathBuf]) -> io::Result<()> {
    unsupported("the reference sandbox")
}

pub fn withhold(_primitive: Withheld) -> io::Result<()> {
    unsupported("this drill")
}

pub fn overlay(_overlays: &[Overlay]) -> io::Result<()> {
    unsupported("a private copy of managed settings")
}

pub fn lists_only_loopback() -> bool {
    false
}

pub fn allow_tracing() {}
