//! Having a fresh process do some work inside a mirror. All that it is told goes down a pipe.

use std::io::{self, BufRead, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Blueprint, Inside, enter};
use crate::error::{Doing, Result};
use crate::process::interrupt;
use crate::sys::ready;

/// The hidden subcommand of a trial's arm. Any that [`visit`] is given must lead to [`serve`].
pub const COMMAND: &str = "__mirror";

/// Builds a mirror, has an order carried out in it, and gives the answer. By then the mirror is gone.
pub fn visit<A: DeserializeOwned>(
    executable: &Path,
    subcommand: &str,
    blueprint: &Blueprint,
    order: &impl Serialize,
    limit: Duration,
) -> Result<A> {
    interrupt::check()?;
    let mut command = Command::new(executable);
    command
        .arg(subcommand)
        .env_clear()
        // Ctrl-C would end the one process that can wait for all inside to die.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().doing("start a mirror")?;
    let answer = exchange(&mut child, &(blueprint, order), Instant::now() + limit);
    // Its output is closed by now, which ends everything inside.
    child.wait().doing("stop a mirror")?;
    interrupt::check()?;
    let answer = answer.and_then(|bytes| {
        let answer: Result<A, String> =
            serde_json::from_slice(&bytes).unwrap_or(Err("it ended with no answer".into()));
        answer.map_err(io::Error::other)
    });
    answer.doing("use a mirror (--lab copy does without one)")
}

fn exchange(child: &mut Child, order: &impl Serialize, deadline: Instant) -> io::Result<Vec<u8>> {
    let (mut input, mut output) =
        child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    input.write_all(&serde_json::to_vec(order)?)?;
    drop(input);
    let (mut answer, mut block) = (Vec::new(), [0; 1 << 16]);
    while !answer.ends_with(b"\n") {
        let left =
            deadline.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
        let watched: Vec<_> = [output.as_fd()].into_iter().chain(interrupt::pipe()).collect();
        match ready(&watched, Some(left))?[..] {
            [_, true] => break,
            [true, ..] => match output.read(&mut block)? {
                0 => break,
                read => answer.extend(&block[..read]),
            },
            _ => {}
        }
    }
    Ok(answer)
}

/// The other end of [`visit`].
pub fn serve<O: DeserializeOwned, A: Serialize>(
    work: impl FnOnce(O, &Inside) -> Result<A>,
) -> io::Result<()> {
    let mut told = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut told)?;
    let (blueprint, order): (Blueprint, O) = serde_json::from_slice(&told)?;
    let inside = enter(&blueprint).map_err(|error| error.to_string());
    drop((told, blueprint));
    let answer = inside.and_then(|inside| work(order, &inside).map_err(|error| error.to_string()));
    io::stdout().write_all(format!("{}\n", serde_json::to_string(&answer)?).as_bytes())
}
