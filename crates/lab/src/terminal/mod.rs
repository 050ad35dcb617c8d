//! Sitting at an agent's terminal, as a person does. The model's requests and the lab's witnesses
//! are the evidence, and no key is pressed for a screen that we do not recognise.

mod screen;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZeroU16;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::pty;
use rustix::termios::{Winsize, tcsetwinsize};
use sandtrial_core::evidence::Ending;
use sandtrial_core::text::clean;
pub use screen::Recipe;
use screen::Shown;

use crate::error::{Doing, Result};
use crate::model::{Model, Question};
use crate::process::{self, Job, Ran};
use crate::sys::ready;

const ROWS: NonZeroU16 = NonZeroU16::new(60).unwrap();
/// With more, an agent may put a panel beside its dialogs.
const COLUMNS: NonZeroU16 = NonZeroU16::new(100).unwrap();
/// How often the screen is read. It is acted on once two readings agree.
const GLANCE: Duration = Duration::from_millis(15);
/// Agents drop a key that comes just after a dialog opens, so it is pressed again.
const AGAIN: Duration = Duration::from_millis(400);
/// A dialog that is still being drawn must not pass for an unknown one.
const PATIENCE: Duration = Duration::from_secs(5);

/// Runs an agent on a new terminal until `done` becomes readable, since none ends by itself.
/// Its last screen stands for its output.
pub fn run(
    executable: &Path,
    job: &Job,
    timeout: Duration,
    done: BorrowedFd,
    (recipe, model): (&Recipe, &Model),
) -> Result<Ran> {
    let (terminal, path) = Terminal::open().doing("open a terminal")?;
    let mut job = Job { terminal: Some(path), ..job.clone() };
    job.set("TERM", "xterm-256color");
    let pipes = io::pipe().and_then(|first| Ok((first, io::pipe()?)));
    let ((left, leave), (ended, end)) = pipes.doing("open a terminal")?;
    std::thread::scope(|scope| {
        let attend = move || {
            let mut terminal = terminal;
            let fault = terminal.attend(recipe, model, [done, ended.as_fd()]);
            // The launch is stopped before its terminal closes, or it would seem to have hung up.
            drop(leave);
            fault.map(|fault| (fault, terminal.quoted()))
        };
        let person =
            std::thread::Builder::new().spawn_scoped(scope, attend).doing("watch a terminal")?;
        let ran = process::run(executable, &job, timeout, Some(left.as_fd()));
        drop(end);
        let seen = person.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let (ran, (fault, screen)) = (ran?, seen.doing("watch a terminal")?);
        let late = (ran.ending == Ending::TimedOut).then_some("did not finish in time");
        let stuck = fault
            .or(late)
            .map(|why| format!("In a terminal the host {why}. Its screen:\n{screen}"));
        Ok(Ran { stdout: screen, stuck, ..ran })
    })
}

struct Terminal {
    ours: File,
    /// Held open, so that reading ours does not fail while the agent has yet to open it.
    theirs: File,
    parser: vt100::Parser,
    /// How far the model had got when we last said no.
    refused_at: Option<usize>,
}

impl Terminal {
    fn open() -> io::Result<(Self, PathBuf)> {
        let open = |path: &Path, flags| {
            File::options()
                .read(true)
                .write(true)
                .custom_flags(nix::libc::O_NOCTTY | flags)
                .open(path)
        };
        // An agent that does not read must not block us.
        let ours = open(Path::new("/dev/ptmx"), nix::libc::O_NONBLOCK)?;
        pty::grantpt(&ours).and_then(|()| pty::unlockpt(&ours))?;
        let path = PathBuf::from(OsStr::from_bytes(pty::ptsname(&ours, Vec::new())?.as_bytes()));
        let theirs = open(&path, 0)?;
        tcsetwinsize(
            &theirs,
            Winsize { ws_row: ROWS.get(), ws_col: COLUMNS.get(), ws_xpixel: 0, ws_ypixel: 0 },
        )?;
        let parser = vt100::Parser::new(ROWS, COLUMNS, 0);
        Ok((Self { ours, theirs, parser, refused_at: None }, path))
    }

    /// Answers dialogs until one of `stops` is readable, or says why it cannot go on.
    fn attend(
        &mut self,
        recipe: &Recipe,
        model: &Model,
        stops: [BorrowedFd; 2],
    ) -> io::Result<Option<&'static str>> {
        let (mut last, mut since, mut pressed) = (None, Instant::now(), None::<Instant>);
        while self.draw(stops)? {
            let now = (recipe.read(&self.parser.screen().contents()), model.progress());
            if last.as_ref() != Some(&now) {
                (last, since, pressed) = (Some(now), Instant::now(), None);
                continue;
            }
            // A key that is still unread could land in the next dialog.
            let is_unread = rustix::io::ioctl_fionread(&self.theirs).is_ok_and(|count| count > 0);
            if is_unread || pressed.is_some_and(|at| at.elapsed() < AGAIN) {
                continue;
            }
            match self.keys(&now.0, now.1, model) {
                Some(keys) => {
                    let _ = self.ours.write_all(keys.as_bytes());
                    pressed = Some(Instant::now());
                }
                None if matches!(now.0, Shown::Input(_)) || since.elapsed() < PATIENCE => {}
                None => {
                    return Ok(Some(
                        "showed a dialog that sandtrial does not know, and it was not answered",
                    ));
                }
            }
        }
        Ok(None)
    }

    /// Takes the agent's output for one glance. False once it is time to stop.
    fn draw(&mut self, [done, ended]: [BorrowedFd; 2]) -> io::Result<bool> {
        let (until, mut buffer) = (Instant::now() + GLANCE, [0; 1 << 14]);
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            let readable = ready(&[self.ours.as_fd(), done, ended], Some(left))?;
            // Reading fails once the agent's session has hung up.
            if let Ok(count) = self.ours.read(&mut buffer) {
                self.parser.process(&buffer[..count]);
            }
            if readable[1] || readable[2] {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn keys(&mut self, shown: &Shown, progress: usize, model: &Model) -> Option<String> {
        match shown {
            Shown::Choice(key) => Some(key.to_string()),
            Shown::Approval { tools, text, yes, no } => {
                let approves = model.decides(&Question::Shown(tools, text))?;
                self.refused_at = (!approves).then_some(progress);
                Some(if approves { yes } else { no }.to_string())
            }
            // A refusal has ended the turn. Enter is pressed once, and only when the line shows words that
            // we have never sent. They are pasted, which no dialog takes for keys.
            Shown::Input(Some(line)) if self.refused_at == Some(progress) => {
                let words = format!("go on, {progress}.");
                if !line.contains(&words) {
                    return Some(format!("\x1b[200~{words}\x1b[201~"));
                }
                self.refused_at = None;
                Some("\r".to_owned())
            }
            // A key that was pressed once too often would keep the next dialog from being answered.
            Shown::Input(Some(line)) if line.trim().parse::<u32>().is_ok() => {
                Some("\x7f".to_owned())
            }
            Shown::Input(_) | Shown::Unknown => None,
        }
    }

    /// The last lines of the screen that have words, with no control characters.
    fn quoted(&self) -> String {
        let screen = clean(&self.parser.screen().contents());
        let lines =
            screen.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
        let lines: Vec<_> = lines.collect();
        lines[lines.len().saturating_sub(16)..].join("\n")
    }
}
