//! Turning Ctrl-C into an error, so that every lab is cleaned up on the way out.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use crate::error::{Error, Result};

struct Watch {
    /// Never read, so that it wakes every thread that polls it.
    pipe: PipeReader,
    signal: Arc<AtomicUsize>,
}

static WATCH: OnceLock<Watch> = OnceLock::new();

/// Makes SIGINT, SIGTERM and SIGHUP end running trials with [`Error::Interrupted`].
pub fn watch() -> io::Result<()> {
    reset()?;
    let (pipe, wake) = io::pipe()?;
    let signal = Arc::new(AtomicUsize::new(0));
    if WATCH.set(Watch { pipe, signal: Arc::clone(&signal) }).is_ok() {
        // Under `nohup` a hang-up must stay ignored, for us and for a host that we become.
        let hang_up = (!crate::sys::ignores(SIGHUP)).then_some(SIGHUP);
        for number in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
            signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
            signal_hook::low_level::pipe::register(number, wake.try_clone()?)?;
        }
    }
    Ok(())
}

/// The signal that asked us to stop, if one has.
pub fn signal() -> Option<i32> {
    let number = WATCH.get()?.signal.load(Ordering::SeqCst);
    i32::try_from(number).ok().filter(|number| *number != 0)
}

pub fn pipe() -> Option<BorrowedFd<'static>> {
    WATCH.get().map(|watch| watch.pipe.as_fd())
}

pub fn check() -> Result<()> {
    signal().map_or(Ok(()), |_| Err(Error::Interrupted))
}

/// Waits until there is input, or a signal asks us to stop.
pub fn wait_for(input: BorrowedFd) -> Result<bool> {
    let watched: Vec<_> = [input].into_iter().chain(pipe()).collect();
    let is_ready = crate::sys::ready(&watched, None).is_ok_and(|ready| ready[0]);
    check().map(|()| is_ready)
}

/// Undoes what a parent may have done to our signals. With SIGCHLD blocked or ignored, we could not
/// wait for a child.
pub fn reset() -> io::Result<()> {
    nix::sys::signal::SigSet::empty().thread_set_mask()?;
    if crate::sys::ignores(SIGCHLD) {
        signal_hook::flag::register(SIGCHLD, Arc::default())?;
    }
    Ok(())
}
