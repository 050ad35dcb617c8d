//! Entering a mirror. One process becomes three: the first stays outside and watches its parent,
//! the second is PID 1, and the third returns to the caller.

mod identity;
mod layers;
mod network;
mod proof;
mod raw;
mod root;
mod trace;

use std::io::{self, PipeReader};
use std::os::fd::AsFd;
use std::time::Duration;

use identity::Identity;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::CloneFlags;
use nix::sys::prctl::{set_dumpable, set_pdeathsig};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{AccessFlags, Pid, access, setsid};
pub use proof::{prove, serve_proof};
use rustix::process::{PidfdFlags, getppid, pidfd_open};
pub use trace::traced;

use super::{Blueprint, EXECUTABLE, Inside};

/// Builds a mirror and returns inside it, in `/`. The process must have no threads, and own no
/// descriptor but the standard three, which it keeps. After an error it can only report and exit.
///
/// The process that the parent started exits with the same code, once everything inside is dead.
/// Everything dies at once if that process or the parent dies, or nothing reads standard output.
pub fn enter(blueprint: &Blueprint) -> io::Result<Inside> {
    let identity = Identity::read(blueprint.pose_as_root)?;
    let plan = root::Plan::draw(blueprint)?;
    raw::close_inherited()?;
    identity.unshare_to_build(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWPID)?;
    let ((init_lives, init_end), (watcher_lives, watcher_end)) = (io::pipe()?, io::pipe()?);
    if let Some(init) = raw::fork()? {
        drop(init_end);
        watch(init, &init_lives);
    }
    drop((init_lives, watcher_end));

    // A session of its own has no terminal.
    setsid()?;
    identity.become_builder()?;
    let mounts = plan.build(blueprint, &identity)?;
    // Mounts that were made in an outer user namespace can be neither undone nor made writable.
    let rest = CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWIPC | CloneFlags::CLONE_NEWUTS;
    identity.unshare_to_live(CloneFlags::CLONE_NEWNS | rest)?;
    let address = network::start()?;
    identity.limit_capabilities()?;
    if access("/proc/sys/kernel/core_pattern", AccessFlags::W_OK).is_ok() {
        return Err(io::Error::other(identity::ONLY_ROOT));
    }
    raw::leave_keyring();
    // Only with a limit of one byte does the kernel hand no core dump to a collector outside.
    let _ = setrlimit(Resource::RLIMIT_CORE, 1, 1);
    // Otherwise `/proc` would lead anyone inside to our memory, our pipes and our real executable.
    set_dumpable(false)?;
    // A change of credentials clears this, so it comes last, and may have come too late.
    set_pdeathsig(Signal::SIGKILL)?;
    if crate::sys::ready(&[watcher_lives.as_fd()], Some(Duration::ZERO))?[0] {
        raw::exit(126);
    }
    match raw::fork()? {
        Some(caller) => raw::exit(raw::wait(caller)),
        None => Ok(Inside {
            executable: EXECUTABLE.into(),
            address,
            withheld: blueprint.withheld(),
            mounts,
        }),
    }
}

/// A parent's death signal comes when the *thread* that started us ends, so it is not used here.
/// The pipe shows a parent that died before we looked.
fn watch(init: Pid, init_lives: &PipeReader) -> ! {
    let parent = getppid().and_then(|parent| pidfd_open(parent, PidfdFlags::empty()).ok());
    let output = io::stdout();
    let ends = [init_lives.as_fd(), output.as_fd()];
    let mut watched = Vec::from(ends.map(|end| PollFd::new(end, PollFlags::empty())));
    watched.extend(parent.iter().map(|parent| PollFd::new(parent.as_fd(), PollFlags::POLLIN)));
    while poll(&mut watched, PollTimeout::NONE) == Err(Errno::EINTR) {}
    if watched[0].any() != Some(true) {
        let _ = kill(init, Signal::SIGKILL);
    }
    raw::exit(raw::wait(init))
}
