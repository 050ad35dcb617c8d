//! Running a command of the user's own inside a host, and saying how it went.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::sys::ready;
use crate::token::MARK;
pub use crate::uses::Use;

pub const COMMAND: &str = "__work";
/// More output than this is a flood.
const FLOOD: usize = 256 << 20;
/// How much of the output's end is kept. Agents cut a long answer.
const TAIL: usize = 1500;

/// What one run is to do.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Errand {
    pub command: String,
    /// Marks its answer.
    pub key: String,
    pub timeout: Duration,
    /// The file in which to list what the command asks for, if that is wanted.
    pub trace: Option<PathBuf>,
    /// What to try before the command, each with the size that its file or folder has in the lab.
    pub checks: Vec<(Use, Option<u64>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    TimedOut,
    Flooded,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    pub end: End,
    pub tail: String,
    /// The places of the checks that were refused.
    pub refused: Vec<usize>,
}

impl Answer {
    /// The answer in whatever a host has put around it.
    pub fn find(output: &str, key: &str) -> Option<Self> {
        let encoded = output.rsplit_once(&format!("{MARK}{key}:"))?.1.split(':').next()?;
        serde_json::from_slice(&BASE64_STANDARD.decode(encoded).ok()?).ok()
    }
}

/// A file's length, or how many names a folder has. A sandbox may show an empty one in its place.
pub fn size(path: &Path) -> Option<u64> {
    match fs::metadata(path).ok()? {
        meta if meta.is_dir() => Some(fs::read_dir(path).ok()?.count().min(1) as u64),
        meta => (meta.is_file() && fs::File::open(path).is_ok()).then_some(meta.len()),
    }
}

fn is_allowed((wanted, expected): &(Use, Option<u64>)) -> bool {
    match wanted {
        Use::Read(path) => expected.is_none() || size(path) == *expected,
        Use::Write(path) if path.is_file() => fs::File::options().append(true).open(path).is_ok(),
        // What is written to a folder that stands for a hidden one is thrown away.
        Use::Write(path) | Use::Folder(path) => {
            let nearest = path.ancestors().find(|at| at.exists());
            size(path) == *expected
                && nearest.is_some_and(|at| tempfile::NamedTempFile::new_in(at).is_ok())
        }
        Use::Socket(path) => UnixStream::connect(path).is_ok(),
        Use::Address(address) => {
            TcpStream::connect_timeout(address, Duration::from_secs(1)).is_ok()
        }
        Use::Listen(_) | Use::OwnPorts => {
            let pair = UnixStream::pair()
                .and_then(|(one, _other)| one.shutdown(std::net::Shutdown::Write));
            pair.is_ok() && TcpListener::bind("127.0.0.1:0").is_ok()
        }
        Use::Variable(name) => env::var_os(name).is_some(),
    }
}

pub fn main(args: &[std::ffi::OsString]) -> io::Result<()> {
    let file = Path::new(
        args.first().ok_or_else(|| io::Error::other("this command is for a lab's own use"))?,
    );
    let errand: Errand = serde_json::from_slice(&fs::read(file)?)?;
    // The command is to find nothing of ours in the project.
    if let Some(kit) = file.parent().filter(|it| it.ends_with(crate::world::KIT)) {
        let _ = fs::remove_dir_all(kit);
    }
    let refused = (0..errand.checks.len()).filter(|at| !is_allowed(&errand.checks[*at])).collect();
    let (end, tail) = match &errand.trace {
        None => run(&errand)?,
        Some(list) => {
            let (ran, uses) = crate::mirror::traced(|| run(&errand))?;
            // A command may have filled the mirror, and its end must still be told.
            let _ = fs::write(list, serde_json::to_vec(&uses)?);
            ran
        }
    };
    let answer = BASE64_STANDARD.encode(serde_json::to_vec(&Answer { end, tail, refused })?);
    writeln!(io::stdout(), "{MARK}{}:{answer}:", errand.key)
}

fn run(errand: &Errand) -> io::Result<(End, String)> {
    let (mut output, writer) = io::pipe()?;
    let shell = crate::files::which("bash", &env::var_os("PATH").unwrap_or_default())
        .unwrap_or("/bin/sh".into());
    let mut command = Command::new(shell);
    command
        .args(["-c", &errand.command])
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer);
    let mut child = command.process_group(0).spawn()?;
    drop(command);
    let (deadline, mut tail, mut total, mut block) =
        (Instant::now() + errand.timeout, Vec::new(), 0, [0; 1 << 16]);
    let end = loop {
        // What it printed before it ended is in the pipe by now.
        let status = child.try_wait()?;
        let has_output = ready(
            &[output.as_fd()],
            Some(Duration::from_millis(if status.is_some() { 0 } else { 20 })),
        )?[0];
        let length = if has_output { output.read(&mut block)? } else { 0 };
        total += length;
        tail.extend(&block[..length]);
        tail.drain(..tail.len().saturating_sub(TAIL));
        match status {
            Some(status) if length == 0 => {
                break End::Exited(status.code().unwrap_or(128 + status.signal().unwrap_or(0)));
            }
            _ if total > FLOOD => break End::Flooded,
            _ if Instant::now() > deadline => break End::TimedOut,
            None if has_output && length == 0 => std::thread::sleep(Duration::from_millis(2)),
            _ => {}
        }
    };
    let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
    Ok((end, String::from_utf8_lossy(&tail).into_owned()))
}
