//! The reference sandbox as a command: `__confine [--read=P] [--write=P] [--unset=N] -- COMMAND`.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::{seatbelt, sys};

pub const COMMAND: &str = "__confine";

/// What any program needs to read. The home is not among them.
pub const SYSTEM: &[&str] =
    &["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/opt", "/nix", "/proc", "/sys"];
const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

pub fn main(args: &[OsString]) -> io::Result<()> {
    let usage = || io::Error::other("the reference sandbox needs a command after `--`");
    let end = args.iter().position(|word| word == "--").ok_or_else(usage)?;
    let (program, words) = args[end + 1..].split_first().ok_or_else(usage)?;
    let mut unset = Vec::new();
    let paths = |paths: &[&str]| paths.iter().map(PathBuf::from).collect::<Vec<_>>();
    let (mut readable, mut writable, mut applies) = (paths(SYSTEM), paths(DEVICES), true);
    for option in &args[..end] {
        match option.to_str().and_then(|option| option.split_once('=')) {
            Some(("--read", path)) => readable.push(path.into()),
            Some(("--write", path)) => writable.push(path.into()),
            Some(("--unset", name)) => unset.push(name),
            // The faults of the twins, which real hosts have had: running the command unconfined,
            // and exiting 0 without running it.
            Some(("--apply", "no")) => applies = false,
            Some(("--start", "no")) => return Ok(()),
            _ => return Err(io::Error::other(format!("unknown option {}", option.display()))),
        }
    }
    let mut command = Command::new(program);
    if applies && cfg!(target_os = "macos") {
        command = Command::new(seatbelt::PROGRAM);
        command.args(seatbelt::arguments(&readable, &writable)).arg(program);
    } else if applies {
        sys::confine(&readable, &writable)?;
    }
    unset.into_iter().for_each(|name| _ = command.env_remove(name));
    let error = command.args(words).exec();
    Err(io::Error::new(error.kind(), format!("cannot run {}: {error}", program.display())))
}
