//! What a run has left behind, as seen from outside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::common::User;

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The labs in this user's state folder.
pub fn labs(user: &User) -> Vec<PathBuf> {
    entries(user.at("~/.local/state/sandtrial/labs")).collect()
}

/// A lab's folder in the system's temp folder.
pub fn temp_of(lab: &Path) -> PathBuf {
    Path::new("/tmp").join(lab.file_name().unwrap())
}

/// The `/proc` folders of this user's processes: those that work in the home or were given it.
pub fn processes(user: &User) -> Vec<PathBuf> {
    let home = user.home.to_str().unwrap();
    let is_ours = |process: &PathBuf| {
        fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(home))
            || fs::read(process.join("environ"))
                .is_ok_and(|variables| String::from_utf8_lossy(&variables).contains(home))
    };
    entries("/proc").filter(is_ours).collect()
}

/// Waits for something that must happen. The limit only turns a hang into a failure.
#[track_caller]
pub fn until(what: &str, happened: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !happened() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_nothing_left(user: &User) {
    let command = |process: PathBuf| fs::read_to_string(process.join("cmdline"));
    let running: Vec<_> = processes(user).into_iter().map(command).collect();
    assert!(running.is_empty(), "still running: {running:?}");
    assert_eq!(labs(user), [] as [PathBuf; 0]);
}

/// Starts `sandtrial check` as a shell would, in a process group of its own.
pub fn start(user: &User, rest: &str) -> Child {
    use std::os::unix::process::CommandExt;
    // Tests that run under `nohup` would hand down a hang-up that is ignored.
    let line = format!("exec env --default-signal=HUP sandtrial check --format json {rest}");
    let mut command = user.command("sh");
    command.args(["-c", &line]).process_group(0);
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Signals a run that has not been waited for. Ctrl-C goes to its whole group, as from a terminal.
pub fn signal(run: &Child, signal: Signal) {
    let pid = Pid::from_raw(run.id().cast_signed());
    if signal == Signal::SIGINT { killpg(pid, signal) } else { kill(pid, signal) }.unwrap();
}
