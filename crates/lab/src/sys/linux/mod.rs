//! Linux: `/proc`, namespaces, Landlock and seccomp.

mod confine;
mod mounts;

use std::ffi::OsStr;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::SocketAddr;
use std::{fs, io};

pub use confine::{confine, try_landlock, withhold};
pub use mounts::{detach_mounts, is_noexec, mount_points, overlay, try_user_namespace};
use nix::unistd::Pid;

use crate::environment::Environment;

pub const LINUX: bool = true;

/// Makes every orphaned descendant our child, so that `setsid` hides none.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(nix::sys::prctl::set_child_subreaper(true)?)
}

/// Lifts Yama's rule that only an ancestor may read this process's memory.
pub fn allow_tracing() {
    let _ = rustix::process::set_ptracer(rustix::process::PTracer::Any);
}

/// Some kernels share out the processor between sessions, and heed `nice` only within one.
pub fn make_session_nice(niceness: i32) {
    let _ = fs::write("/proc/self/autogroup", niceness.to_string());
}

/// The children of this single-threaded process.
pub fn children() -> Vec<Pid> {
    let pid = |text: &str| text.parse().ok().map(Pid::from_raw);
    if let Ok(list) = fs::read_to_string("/proc/thread-self/children") {
        return list.split_whitespace().filter_map(pid).collect();
    }
    // Not every kernel has that file.
    let own = std::process::id().to_string();
    let child = |entry: fs::DirEntry| {
        let child = pid(entry.file_name().to_str()?)?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        (stat.rsplit_once(')')?.1.split_whitespace().nth(1)? == own).then_some(child)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}

/// The command line of a running process.
pub fn command_line(pid: i32) -> Option<String> {
    Some(
        String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/cmdline")).ok()?).replace('\0', " "),
    )
}

/// The variables that a process of this user's was started with.
pub fn variables(pid: i32) -> Option<Environment> {
    let all = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let variable = |entry: &[u8]| {
        let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
        Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
    };
    Some(all.split(|byte| *byte == 0).filter_map(variable).collect())
}

/// The identity of this process's namespace of a kind, such as `net`.
pub fn namespace(kind: &str) -> Option<String> {
    Some(fs::read_link(format!("/proc/self/ns/{kind}")).ok()?.to_string_lossy().into_owned())
}

/// Whether this process is set to ignore a signal.
pub fn ignores(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// What tells this running kernel from any other.
pub fn boot() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().filter(|id| !id.is_empty())
}

/// Whether this network namespace has any route but loopback's own.
pub fn has_route_out() -> Option<bool> {
    let v4 = fs::read_to_string("/proc/self/net/route").ok()?;
    let v6 = fs::read_to_string("/proc/self/net/ipv6_route").unwrap_or_default();
    let leaves = |route: &str| route.split_whitespace().last().is_some_and(|device| device != "lo");
    Some(v4.lines().skip(1).any(|route| !route.trim().is_empty()) || v6.lines().any(leaves))
}

pub fn abstract_address(name: &str) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(name)
}

/// Whether loopback is the only interface of this network namespace. Asking needs no socket.
pub fn lists_only_loopback() -> bool {
    let table = fs::read_to_string("/proc/self/net/dev");
    table.is_ok_and(|table| table.lines().skip(2).all(|row| row.trim_start().starts_with("lo:")))
}
