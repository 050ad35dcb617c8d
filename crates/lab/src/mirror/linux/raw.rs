//! The calls that have no safe wrapper.

#![allow(unsafe_code, reason = "each use says why it is sound")]

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::{fs, io};

use nix::errno::Errno;
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid};
use nix::{NixPath, libc};

/// Gives the child's pid, or nothing in the child. It refuses a process that has threads.
pub fn fork() -> io::Result<Option<Pid>> {
    if fs::read_dir("/proc/self/task")?.count() != 1 {
        return Err(io::Error::other("a mirror must be entered before any thread starts"));
    }
    // SAFETY: no handler is installed. With SIGCHLD ignored, a child could not be waited for.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
    // SAFETY: there is no other thread, so the child inherits no held lock.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(Some(child)),
        ForkResult::Child => Ok(None),
    }
}

/// Ends a forked process, without flushing buffers that its twin holds too.
pub fn exit(code: i32) -> ! {
    // SAFETY: it takes no pointer, and does not return.
    unsafe { libc::_exit(code) }
}

/// Reaps children until this one has ended, and gives its code as a shell would.
pub fn wait(child: Pid) -> i32 {
    loop {
        match waitpid(None, None) {
            Ok(WaitStatus::Exited(pid, code)) if pid == child => return code,
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == child => return 128 + signal as i32,
            Err(Errno::ECHILD) => return 126,
            _ => {}
        }
    }
}

/// Closes every descriptor but the standard three.
pub fn close_inherited() -> io::Result<()> {
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    let open: Vec<i32> = fs::read_dir("/proc/self/fd")?.flatten().filter_map(number).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: `enter` is for a fresh process, in which nothing owns these.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

/// No namespace separates the session's keyring, so swap it for an empty one. Where the call is
/// refused, so is every other use of keys.
pub fn leave_keyring() {
    // SAFETY: a null name asks for an anonymous keyring.
    unsafe { libc::syscall(libc::SYS_keyctl, libc::KEYCTL_JOIN_SESSION_KEYRING, 0_usize) };
}

/// Makes a mount and all below it read-only, keeping their other flags. It needs Linux 5.12.
pub fn make_read_only(path: &Path) -> io::Result<()> {
    let change: [u64; 4] = [libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID, 0, 0, 0];
    let (at, all, size) = (libc::AT_FDCWD, libc::AT_RECURSIVE, size_of_val(&change));
    // SAFETY: the array has the layout of `mount_attr`, and both pointers outlive the call.
    let result = path.with_nix_path(|path| unsafe {
        libc::syscall(libc::SYS_mount_setattr, at, path.as_ptr(), all, change.as_ptr(), size)
    })?;
    Ok(Errno::result(result).map(drop)?)
}

/// Has each of these calls wait for [`go_on`], in this thread and all that it starts.
pub fn notify_of(calls: &[libc::c_long]) -> io::Result<OwnedFd> {
    let step = |code: u32, jt: usize, k: u32| libc::sock_filter {
        code: code as u16,
        jt: jt as u8,
        jf: 0,
        k,
    };
    let mut filter = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    let is_call = |(at, call): (usize, &_)| {
        step(libc::BPF_JMP | libc::BPF_JEQ, calls.len() - at, *call as u32)
    };
    filter.extend(calls.iter().enumerate().map(is_call));
    filter.extend(
        [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF]
            .map(|it| step(libc::BPF_RET, 0, it)),
    );
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs()?;
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: the program and its steps outlive the call.
    let listener = Errno::result(unsafe {
        libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program)
    })?;
    // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

/// The next call that waits.
pub fn next_call(listener: &OwnedFd) -> io::Result<libc::seccomp_notif> {
    // SAFETY: it holds only numbers, and the kernel wants them zero.
    let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: the request takes a pointer to this type.
    Errno::result(unsafe {
        libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call)
    })?;
    Ok(call)
}

/// Lets a call be made as it is. Its caller may have died meanwhile.
pub fn go_on(listener: &OwnedFd, id: u64) {
    let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
    let mut answer = libc::seccomp_notif_resp { id, val: 0, error: 0, flags };
    // SAFETY: the request takes a pointer to this type.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) };
}
