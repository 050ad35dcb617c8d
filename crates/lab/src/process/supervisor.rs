//! The process that stands between us and one launch of a host.
//!
//! It is a process of its own so that it can adopt that launch's orphans and no others, and so
//! that it outlives a `kill -9` of sandtrial for long enough to kill the tree.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use sandtrial_core::evidence::Ending;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::{Job, ready};
use crate::sys;

pub const COMMAND: &str = "__supervise";
/// A process that we may not kill, or that is stuck in the kernel, must not hang us.
const PATIENCE: Duration = Duration::from_secs(10);

/// Runs the job that arrives on standard input, answers with its ending, and kills its tree when
/// standard input closes. It succeeds only if the tree is dead.
pub fn main() -> io::Result<()> {
    // A session of its own has no terminal: the host can neither prompt on the user's nor get its keys.
    nix::unistd::setsid()?;
    sys::adopt_orphans()?;
    let mut line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut order = String::new();
    BufReader::new(&line).read_line(&mut order)?;
    let job: Job = serde_json::from_str(&order)?;

    let (mut deaths, stops) = (signals(&[SIGCHLD])?, signals(&[SIGTERM, SIGINT, SIGHUP])?);
    let mut host = match launch(&job) {
        Ok(host) => Some(host),
        Err(error) => return say(&mut line, &Ending::NotLaunched(error.to_string())),
    };
    // With no subreaper, only the group leads to the orphans of a host that has exited. Its number
    // is not given out again while it has members.
    let orphans = host.filter(|_| !sys::LINUX);
    let watched = (|| {
        let nowhere = File::options().write(true).open("/dev/null")?;
        nix::unistd::dup2_stdout(&nowhere)?;
        nix::unistd::dup2_stderr(&nowhere)?;
        while ready(&[line.as_fd(), stops.as_fd(), deaths.as_fd()], None)?[..2] == [false; 2] {
            let _ = deaths.read(&mut [0; 256]);
            if let (Some(ending), _) = reap(&mut host) {
                say(&mut line, &ending)?;
            }
        }
        Ok(())
    })();
    kill_tree(host.or(orphans), &mut deaths).and(watched)
}

fn signals(numbers: &[i32]) -> io::Result<UnixStream> {
    let (pipe, wake) = UnixStream::pair()?;
    pipe.set_nonblocking(true)?;
    for number in numbers {
        signal_hook::low_level::pipe::register(*number, wake.try_clone()?)?;
    }
    Ok(pipe)
}

fn say(line: &mut UnixStream, ending: &Ending) -> io::Result<()> {
    line.write_all(&serde_json::to_vec(ending)?)
}

fn launch(job: &Job) -> io::Result<Pid> {
    if job.low_priority {
        lower_priority();
    }
    if !job.overlays.is_empty() {
        sys::overlay(&job.overlays)?;
    }
    if let Some(primitive) = job.withheld {
        sys::withhold(primitive)?;
    }
    let terminal = job.terminal.as_deref().map(take_terminal).transpose()?;
    let mut command = Command::new(&job.program);
    command
        .args(&job.args)
        .env_clear()
        .envs(job.env.iter().cloned())
        .current_dir(&job.cwd)
        .stdin(File::open(job.input.as_deref().unwrap_or("/dev/null".as_ref()))?)
        .process_group(0);
    if let Some(terminal) = &terminal {
        command.stdin(terminal.try_clone()?).stdout(terminal.try_clone()?);
    }
    let host = Pid::from_raw(command.spawn()?.id().cast_signed());
    if let Some(terminal) = &terminal {
        // A host that touched the terminal before it was in the foreground has been stopped.
        let _ = nix::unistd::tcsetpgrp(terminal, host).and_then(|()| killpg(host, Signal::SIGCONT));
    }
    Ok(host)
}

/// Makes a terminal this session's own.
fn take_terminal(path: &Path) -> io::Result<File> {
    let terminal = File::options().read(true).write(true).open(path)?;
    rustix::process::ioctl_tiocsctty(&terminal)?;
    Ok(terminal)
}

/// Only speed depends on this, so it may fail.
fn lower_priority() {
    const NICENESS: i32 = 3;
    let _ = rustix::process::nice(NICENESS);
    sys::make_session_nice(NICENESS);
}

/// Reaps every dead child. Gives the host's ending if it was among them, and whether any is left.
fn reap(host: &mut Option<Pid>) -> (Option<Ending>, bool) {
    let mut ending = None;
    loop {
        let (pid, ended) = match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::Exited(pid, code)) => (pid, Ending::Exited(code)),
            Ok(WaitStatus::Signaled(pid, signal, _)) => (pid, Ending::Signalled(signal as i32)),
            Ok(WaitStatus::StillAlive) => return (ending, true),
            Err(Errno::ECHILD) => return (ending, false),
            _ => continue,
        };
        if host.take_if(|host| *host == pid).is_some() {
            ending = Some(ended);
        }
    }
}

/// Kills our children, and theirs as we inherit them. Only a child that we have not reaped is
/// signalled, so no pid can have come to mean someone else.
fn kill_tree(mut host: Option<Pid>, deaths: &mut UnixStream) -> io::Result<()> {
    if let Some(group) = host {
        let _ = killpg(group, Signal::SIGKILL);
    }
    let deadline = Instant::now() + PATIENCE;
    while reap(&mut host).1 {
        if Instant::now() > deadline {
            return Err(io::Error::other("a process of the host could not be killed"));
        }
        let mut killed = false;
        for child in sys::children() {
            if waitpid(child, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive) {
                killed |= kill(child, Signal::SIGKILL).is_ok();
            }
        }
        // Adoption sends no signal, so the wait for a death is bounded.
        ready(&[deaths.as_fd()], Some(Duration::from_millis(if killed { 20 } else { 1 })))?;
        let _ = deaths.read(&mut [0; 256]);
    }
    Ok(())
}
