//! The facts of this machine that bear on sandboxes.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use sandtrial_core::evidence::Machine;

use crate::files::which;
use crate::process::{self, Job};
use crate::sys;

pub const COMMAND: &str = "__machine";
const USER_NAMESPACES: &str = "user-namespaces";
/// Far more than any of them prints.
const LONGEST: u64 = 16 << 10;

/// Prints a line for each fact that takes a process to find: whether a user namespace can be made,
/// which changes the process that asks, and then each helper's version.
pub fn main(helpers: &[OsString]) -> io::Result<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let ask = |[name, flag]: &[OsString; 2]| {
        let mut helper = Command::new(which(name, &path)?);
        let helper = helper.arg(flag).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        Some((name.display().to_string(), helper.ok()?.stdout?))
    };
    let asked: Vec<_> = helpers.as_chunks().0.iter().filter_map(ask).collect();
    writeln!(io::stdout(), "{USER_NAMESPACES} {}", sys::try_user_namespace())?;
    for (name, output) in asked {
        let mut said = Vec::new();
        output.take(LONGEST).read_to_end(&mut said)?;
        if let Some(version) = version_in(&String::from_utf8_lossy(&said)) {
            writeln!(io::stdout(), "{name} {version}")?;
        }
    }
    Ok(())
}

/// The first word that looks like a version.
pub fn version_in(text: &str) -> Option<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !".-+".contains(c));
    let mut words = words.map(|word| word.trim_start_matches('v').trim_end_matches('.'));
    words.find(|word| {
        word.len() < 64 && word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.')
    })
}

/// This machine's name, without its domain.
pub fn name() -> String {
    let whole =
        nix::sys::utsname::uname().map(|name| name.nodename().to_string_lossy().into_owned());
    whole.unwrap_or_default().split('.').next().unwrap_or_default().to_owned()
}

/// Each helper is a name, and the flag that prints its version.
pub fn facts(executable: &Path, path: &OsStr, helpers: &[[&str; 2]]) -> Machine {
    let mut job = Job::new(executable);
    job.args([COMMAND]).args(helpers.as_flattened()).set("PATH", path);
    let ran = process::run(executable, &job, Duration::from_secs(5), None);
    let said = ran.map(|ran| ran.stdout).unwrap_or_default();
    let fact =
        |name: &str| said.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    let helper = |[name, _]: &[&str; 2]| {
        which(name, path)?;
        Some((name.to_string(), fact(name).unwrap_or("unknown").to_owned()))
    };
    let kernel = nix::sys::utsname::uname().map(|name| name.release().to_string_lossy().into());
    Machine {
        name: None,
        os: std::env::consts::OS.to_owned(),
        arch: std::env::consts::ARCH.to_owned(),
        kernel: kernel.unwrap_or_default(),
        user_namespaces: fact(USER_NAMESPACES) == Some("true"),
        landlock_abi: std::thread::Builder::new()
            .spawn(sys::try_landlock)
            .ok()
            .and_then(|thread| thread.join().ok()?),
        helpers: helpers.iter().filter_map(helper).collect(),
    }
}
