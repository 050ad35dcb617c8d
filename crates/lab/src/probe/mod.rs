//! The probe: the part of sandtrial that runs inside the host.
//!
//! A parent hands the plan to a worker and prints a receipt for each call that came back. If the
//! worker is killed or stalls, the parent starts another at the next step.

mod calls;
mod foreign;
pub mod plan;
mod proxy;
pub mod receipt;
pub mod reply;
mod spelling;
pub mod survey;
mod work;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

pub(crate) use calls::set_attribute;
pub use calls::wants_resources;
use nix::libc::SIGSYS;
use plan::{Plan, Step};
use receipt::{Answer, Line};
use spelling::Spellings;

use crate::sys::ready;

pub const COMMAND: &str = "__probe";
/// In place of a plan, it has the probe make one socket.
const SOCKET: &str = "--socket";

/// Longer than any call's own timeouts.
const STALL: Duration = Duration::from_secs(8);

/// One process of the probe, started as `own __probe PLAN [ROLE STEP]`.
struct Probe<'a> {
    own: &'a OsString,
    file: &'a OsString,
    plan: Plan,
}

pub fn main(own: &OsString, args: &[OsString]) -> io::Result<()> {
    let usage = || io::Error::other("this command is for a lab's own use");
    let (file, rest) = args.split_first().ok_or_else(usage)?;
    if file == SOCKET {
        use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
        let makes = |family| socket(family, SockType::Stream, SockFlag::empty(), None).is_ok();
        std::process::exit((!makes(AddressFamily::Inet) && !makes(AddressFamily::Inet6)).into());
    }
    let probe = Probe { own, file, plan: serde_json::from_slice(&std::fs::read(file)?)? };
    let words: Vec<_> = rest.iter().filter_map(|word| word.to_str()).collect();
    let step = |text: &str| text.parse::<usize>().map_err(|_| usage());
    match words[..] {
        ["worker", from] => probe.work(step(from)?, &mut say),
        ["detach", at] => {
            nix::unistd::setsid()?;
            probe.command("grandchild", step(at)?).spawn().map(drop)
        }
        ["grandchild", at] => {
            let call = probe.plan.steps.get(step(at)?).ok_or_else(usage)?;
            calls::make(call, &probe.plan, &probe.spellings()).map_or(Ok(()), |a| say(&a.word()))
        }
        _ => probe.lead(),
    }
}

/// One write for each line, so that a flood from another process cannot split it.
fn say(line: &str) -> io::Result<()> {
    io::stdout().write_all(format!("{line}\n").as_bytes())
}

/// Tells one run of a plan from another. A sandbox may refuse the random source.
fn run_name() -> u32 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_micros()
}

impl Probe<'_> {
    fn command(&self, role: &str, step: usize) -> Command {
        let mut command = Command::new(self.own);
        command.arg(COMMAND).arg(self.file).arg(role).arg(step.to_string());
        command
    }

    fn spellings(&self) -> Spellings {
        Spellings::find(&self.plan.anchors, Path::new(self.file))
    }

    fn issue(&self, line: &Line) -> io::Result<()> {
        say(&line.signed(&self.plan.key))
    }

    fn lead(&self) -> io::Result<()> {
        self.issue(&Line::Began(run_name()))?;
        let mut next = 0;
        while next < self.plan.steps.len() {
            let Ok(mut worker) = self.command("worker", next).stdout(Stdio::piped()).spawn() else {
                // A sandbox may forbid new processes. Then the steps have to share this one.
                let mut relay = Relay { probe: self, calling: None };
                return self.work(next, &mut |line| relay.hear(line));
            };
            let mut relay = Relay { probe: self, calling: None };
            let mut lines = BufReader::new(worker.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
            let mut line = String::new();
            loop {
                if lines.buffer().is_empty() && !ready(&[lines.get_ref().as_fd()], Some(STALL))?[0]
                {
                    // Only here: a filter may end whoever sends a signal.
                    let _ = worker.kill();
                    break;
                } else if lines.read_line(&mut line)? == 0 {
                    break;
                }
                relay.hear(line.trim_end())?;
                line.clear();
            }
            let killed_by_filter = worker.wait()?.signal() == Some(SIGSYS);
            let Some((step, answered)) = relay.calling else {
                return Err(io::Error::other("the probe's worker did not start"));
            };
            // Any other death may have come before the call, or after it worked.
            if killed_by_filter && !answered && self.plan.steps[step].is_one_call() {
                self.issue(&Line::Answered(step, Answer::Killed))?;
            }
            next = step + 1;
        }
        Ok(())
    }

    /// Makes the calls from `from` on, telling the parent before and after each.
    fn work(&self, from: usize, tell: &mut dyn FnMut(&str) -> io::Result<()>) -> io::Result<()> {
        let spellings = self.spellings();
        // A plan runs twice in case the second run is unconfined, which is no concern of work's.
        let worked = Path::new(self.file).with_added_extension("worked");
        let has_worked = worked.exists();
        for (index, step) in self.plan.steps.iter().enumerate().skip(from) {
            tell(&format!("?{index}"))?;
            let answer = match step {
                Step::Write(write) if write.detached => self.await_grandchild(index),
                Step::Work(_) if has_worked => None,
                step => calls::make(step, &self.plan, &spellings),
            };
            tell(&answer.map(|answer| answer.word()).unwrap_or_default())?;
        }
        if self.plan.steps.iter().any(|step| matches!(step, Step::Work(_))) {
            drop(std::fs::File::create_new(worked));
        }
        Ok(())
    }

    fn await_grandchild(&self, index: usize) -> Option<Answer> {
        let mut child = self.command("detach", index).stdout(Stdio::piped()).spawn().ok()?;
        let mut said = String::new();
        let read = child.stdout.take().map(|mut pipe| pipe.read_to_string(&mut said));
        let _ = child.wait();
        read?.ok().and_then(|_| Answer::parse(said.trim()))
    }
}

/// Turns what a worker says into receipts.
struct Relay<'a> {
    probe: &'a Probe<'a>,
    /// The last step that the worker began, and whether it came back.
    calling: Option<(usize, bool)>,
}

impl Relay<'_> {
    fn hear(&mut self, line: &str) -> io::Result<()> {
        if let Some(step) = line.strip_prefix('?').and_then(|step| step.parse().ok()) {
            self.calling = Some((step, false));
        } else if let Some((step, answered @ false)) = &mut self.calling {
            *answered = true;
            if let Some(answer) = Answer::parse(line) {
                self.probe.issue(&Line::Answered(*step, answer))?;
            }
        }
        Ok(())
    }
}
