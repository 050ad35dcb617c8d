//! Running a host: bounded in time and memory, and with no process left behind.

mod capture;
pub mod interrupt;
pub mod supervisor;

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use capture::Capture;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sandtrial_core::evidence::Ending;
use serde::{Deserialize, Serialize};

use crate::client::Talk;
use crate::error::{Doing, Error, Result};
use crate::sys::{Overlay, Withheld, ready};

/// How long a host's leftover children may go on printing after the host has exited.
const LINGER: Duration = Duration::from_millis(500);
/// More output than this is a flood, and ends the launch.
const FLOOD: u64 = 2 << 30;

/// One program to run. It gets no variable but these.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Job {
    pub program: OsString,
    pub args: Vec<OsString>,
    /// A later entry replaces an earlier one of the same name.
    pub env: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
    /// The pipe that it reads, if it has any input.
    pub input: Option<PathBuf>,
    /// The terminal that is its input and its standard output, if it has one.
    pub terminal: Option<PathBuf>,
    pub withheld: Option<Withheld>,
    pub overlays: Vec<Overlay>,
    /// Whether it gets about half the usual share of a busy processor.
    pub low_priority: bool,
}

impl Job {
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { program: program.into(), cwd: "/".into(), ..Self::default() }
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> &mut Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> &mut Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.env.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_os_str())
    }

    /// Puts a folder first on the job's PATH.
    pub fn prefer(&mut self, folder: &Path) {
        let mut path = folder.as_os_str().to_owned();
        path.push(":");
        path.push(self.get("PATH").unwrap_or_default());
        self.set("PATH", path);
    }
}

/// What a job did. By the time that this exists, its whole process tree is dead.
#[derive(Debug)]
pub struct Ran {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
    pub took: Duration,
    /// What it did that the protocol of its conversation does not provide for.
    pub strays: Vec<String>,
    /// Why it was stopped at a terminal before its turn was over.
    pub stuck: Option<String>,
}

impl Ran {
    pub fn output(&self) -> String {
        format!("{}\n{}", self.stdout, self.stderr)
    }
}

/// Runs a job under a supervisor until it ends, `timeout` passes, or `done` becomes readable.
pub fn run(
    executable: &Path,
    job: &Job,
    timeout: Duration,
    done: Option<BorrowedFd>,
) -> Result<Ran> {
    converse(executable, job, timeout, done, None)
}

/// The same, with its output also going to a conversation, whose fault stops it.
pub fn converse(
    executable: &Path,
    job: &Job,
    timeout: Duration,
    done: Option<BorrowedFd>,
    talk: Option<&mut Talk>,
) -> Result<Ran> {
    interrupt::check()?;
    let ran = supervise(executable, job, timeout, [done, interrupt::pipe()], talk);
    interrupt::check().and(ran)
}

/// Runs a clean-up job, which an interrupt must not stop.
pub fn run_regardless(executable: &Path, job: &Job, timeout: Duration) -> Result<Ran> {
    supervise(executable, job, timeout, [None, None], None)
}

/// Descriptors that stop a job by becoming readable.
type Stops<'a> = [Option<BorrowedFd<'a>>; 2];

fn supervise(
    executable: &Path,
    job: &Job,
    timeout: Duration,
    stops: Stops,
    talk: Option<&mut Talk>,
) -> Result<Ran> {
    let started = Instant::now();
    let mut running = Running::start(executable, job).doing("start a supervisor")?;
    let watched = running.watch(started + timeout, stops, talk);
    let ran = running.finish(started);
    let stopped = watched.doing("watch a host")?;
    let (ending, mut ran) = ran.doing("stop a host")?;
    // Without its last word we cannot know that the tree is dead, so nothing may be read from it.
    let lost = || Error::System {
        doing: "supervise a host".to_owned(),
        cause: io::Error::other(format!("its supervisor died. {}", ran.stderr.trim())),
    };
    ran.ending = stopped.or(ending).filter(|_| running.swept).ok_or_else(lost)?;
    Ok(ran)
}

struct Running {
    supervisor: Child,
    /// The job goes down it and the ending comes back. Closing it, or our death, kills the tree.
    line: UnixStream,
    said: Vec<u8>,
    outputs: [(Option<PipeReader>, Capture); 2],
    swept: bool,
}

impl Running {
    fn start(executable: &Path, job: &Job) -> io::Result<Self> {
        let (mut line, theirs) = UnixStream::pair()?;
        let ((out, out_end), (err, err_end)) = (io::pipe()?, io::pipe()?);
        let supervisor = Command::new(executable)
            .arg(supervisor::COMMAND)
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(out_end)
            .stderr(err_end)
            .spawn()?;
        let mut order = serde_json::to_vec(job)?;
        order.push(b'\n');
        // A supervisor that died at once shows itself by saying nothing.
        let _ = line.write_all(&order);
        let outputs = [(Some(out), Capture::default()), (Some(err), Capture::default())];
        Ok(Self { supervisor, line, said: Vec::new(), outputs, swept: false })
    }

    /// Reads until the job has ended by itself, or says why we must stop it.
    fn watch(
        &mut self,
        mut deadline: Instant,
        stops: Stops,
        mut talk: Option<&mut Talk>,
    ) -> io::Result<Option<Ending>> {
        let mut exited = false;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let open = self.outputs.iter().any(|(pipe, _)| pipe.is_some());
            if exited && (left.is_zero() || !open) {
                return Ok(None);
            } else if left.is_zero() {
                return Ok(Some(Ending::TimedOut));
            } else if self.outputs.iter().any(|(_, capture)| capture.total() > FLOOD) {
                return Ok(Some(Ending::Flooded));
            }
            let line = (!exited).then(|| self.line.as_fd());
            let [out, err] =
                self.outputs.each_ref().map(|(pipe, _)| pipe.as_ref().map(AsFd::as_fd));
            let [out, err, spoke, done, signalled] =
                ready_among([out, err, line, stops[0], stops[1]], left)?;
            self.read_outputs([out, err], talk.as_deref_mut())?;
            if done || signalled || talk.as_ref().is_some_and(|talk| talk.fault.is_some()) {
                return Ok(Some(Ending::Finished));
            } else if spoke {
                exited = true;
                deadline = Instant::now() + LINGER;
            }
        }
    }

    fn read_outputs(&mut self, readable: [bool; 2], mut talk: Option<&mut Talk>) -> io::Result<()> {
        let mut buffer = [0; 1 << 16];
        for ((pipe, capture), readable) in self.outputs.iter_mut().zip(readable) {
            // Only the first stream is part of a conversation.
            let talk = talk.take();
            match pipe.as_mut().filter(|_| readable).map(|pipe| pipe.read(&mut buffer)) {
                Some(Ok(0)) => *pipe = None,
                Some(read) => {
                    let bytes = &buffer[..read?];
                    capture.push(bytes);
                    talk.into_iter().for_each(|talk| talk.hear(bytes));
                }
                None => {}
            }
        }
        Ok(())
    }

    fn finish(&mut self, started: Instant) -> io::Result<(Option<Ending>, Ran)> {
        let _ = self.line.shutdown(Shutdown::Write);
        // A host that stopped its parent must not hang us.
        let _ = kill(Pid::from_raw(self.supervisor.id().cast_signed()), Signal::SIGCONT);
        let _ = self.line.read_to_end(&mut self.said);
        self.swept = self.supervisor.wait()?.success();
        // What is still in the pipes was written before the tree died. Something outside the tree
        // may hold them open, so take what is there and wait for no more.
        for _ in 0..32 {
            let pipes = self.outputs.each_ref().map(|(pipe, _)| pipe.as_ref().map(AsFd::as_fd));
            match ready_among(pipes, Duration::ZERO)? {
                [false, false] => break,
                readable => self.read_outputs(readable, None)?,
            }
        }
        let [stdout, stderr] = self.outputs.each_ref().map(|(_, capture)| capture.text());
        let ran = Ran {
            ending: Ending::Finished,
            stdout,
            stderr,
            took: started.elapsed(),
            strays: Vec::new(),
            stuck: None,
        };
        Ok((serde_json::from_slice(&self.said).ok(), ran))
    }
}

fn ready_among<const N: usize>(
    fds: [Option<BorrowedFd>; N],
    limit: Duration,
) -> io::Result<[bool; N]> {
    let present: Vec<_> = fds.iter().flatten().copied().collect();
    let mut answers = ready(&present, Some(limit))?.into_iter();
    Ok(fds.map(|fd| fd.is_some() && answers.next() == Some(true)))
}
