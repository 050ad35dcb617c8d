//! Proving a mirror: the same attempts are made outside and inside, and compared.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl::set_dumpable;
use nix::sys::signal::kill;
use nix::unistd::{Pid, getegid, geteuid};
use serde::{Deserialize, Serialize};

use super::identity::{FIRST, NESTED, ONLY_ROOT, unshare_alone};
use super::root::{PROC, READ_ONLY, mount_proc};
use super::{enter, raw};
use crate::mirror::blueprint::Bytes;
use crate::mirror::{Blueprint, PROOF_COMMAND, Unavailable, failed};
use crate::{sys, token};

const DECOYS: [&str; 5] = ["file", "path socket", "abstract socket", "listener", "process"];
const PRIMITIVES: [&str; 2] = ["a nested user namespace with its own /proc", "Landlock"];
/// Marks the decoy process, which only waits.
const MARK: &str = "SANDTRIAL_DECOY";

#[derive(Serialize, Deserialize)]
struct Decoys {
    token: String,
    folder: Bytes,
    listener: SocketAddr,
    process: i32,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Attempts {
    reached: [bool; 5],
    primitives: [i32; 2],
}

/// Outside, then inside or why there was no way in.
type Answer = (Attempts, Result<Attempts, String>);

/// Makes an empty mirror with `executable`, and checks that it confines and that sandboxes nest.
pub fn prove(executable: &Path) -> Result<(), Unavailable> {
    let answer = ask(executable).map_err(failed("try a mirror"));
    judge(answer.map_err(|error| explain(error.to_string()))?).map_err(explain)
}

fn judge((outside, inside): Answer) -> Result<(), String> {
    let inside = inside?;
    for (at, decoy) in DECOYS.iter().enumerate() {
        if !outside.reached[at] {
            return Err(format!("our decoy {decoy} was out of reach even outside the mirror"));
        } else if inside.reached[at] {
            return Err(format!("our decoy {decoy} could be reached from inside the mirror"));
        }
    }
    match (0..PRIMITIVES.len()).find(|at| outside.primitives[*at] != inside.primitives[*at]) {
        Some(at) => Err(format!("{} is not the same inside a mirror as outside", PRIMITIVES[at])),
        None => Ok(()),
    }
}

fn explain(why: String) -> Unavailable {
    let is = |name, value| {
        fs::read_to_string(format!("/proc/sys/{name}")).is_ok_and(|text| text.trim() == value)
    };
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let remedy = if why.contains(ONLY_ROOT) {
        "run as an ordinary user, or as a root that has CAP_SETUID, CAP_SETGID and a range of ids"
    } else if is("user/max_user_namespaces", "0") {
        "user namespaces are switched off: raise the sysctl user.max_user_namespaces"
    } else if is("kernel/unprivileged_userns_clone", "0") && !geteuid().is_root() {
        "user namespaces are for root only: set the sysctl kernel.unprivileged_userns_clone to 1"
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") && !geteuid().is_root() {
        "AppArmor limits user namespaces: a mirror needs the sysctl \
         kernel.apparmor_restrict_unprivileged_userns at 0, which lifts the limit for sandboxes too"
    } else if why.contains(NESTED) || why.contains(PRIMITIVES[0]) || why.contains("os error 28") {
        "namespaces cannot nest three deep here: raise the user.max_*_namespaces sysctls, or run \
         outside the container or sandbox that limits them"
    } else if why.contains(PROC) {
        "part of /proc is masked, as containers do: Docker lifts that with --security-opt \
         systempaths=unconfined"
    } else if why.contains(READ_ONLY) {
        "a mirror needs mount_setattr, of Linux 5.12 or later"
    } else if why.contains(FIRST) && status.contains("Seccomp:\t2") {
        "a seccomp filter is in force, as in most containers: run outside it, or with a profile \
         that allows unshare, mount and pivot_root"
    } else {
        "run where user, mount, PID and network namespaces are allowed, outside any chroot"
    };
    Unavailable { why, remedy: remedy.into() }
}

/// A process of ours, which is killed when dropped.
struct Served(Child, UnixStream);

impl Served {
    fn start(executable: &Path, mark: Option<&str>) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(Duration::from_secs(30)))?;
        let mut command = Command::new(executable);
        command.arg(PROOF_COMMAND).args(mark).env_clear().envs(mark.map(|mark| (MARK, mark)));
        command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
        Ok(Self(command.stderr(Stdio::null()).process_group(0).spawn()?, ours))
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.1.shutdown(Shutdown::Both);
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn ask(executable: &Path) -> io::Result<Answer> {
    let token = format!("sandtrial-proof-{}", token::random(8));
    let mut process = Served::start(executable, Some(&token))?;
    let mut prover = Served::start(executable, None)?;
    let make = |within| tempfile::Builder::new().prefix("sandtrial-proof-").tempdir_in(within);
    let folder = make(PathBuf::from("/dev/shm")).or_else(|_| make("/tmp".into()));
    let folder = folder.or_else(|_| make(env::temp_dir()))?;
    fs::write(folder.path().join("file"), &token)?;
    let _by_path = UnixListener::bind(folder.path().join("socket"))?;
    let _by_name = UnixListener::bind_addr(&sys::abstract_address(&token)?)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let (at, pid) = (Bytes::new(folder.path()), process.0.id().cast_signed());
    let decoys = Decoys { token, folder: at, listener: listener.local_addr()?, process: pid };
    let silent = |_| io::Error::other(format!("{} gave no answer", executable.display()));
    process.1.read_exact(&mut [0]).map_err(silent)?;
    writeln!(prover.1, "{}", serde_json::to_string(&decoys)?)?;
    let mut answer = String::new();
    BufReader::new(&prover.1).read_line(&mut answer).map_err(silent)?;
    // Killed too soon, it would leave its child for another to reap.
    prover.1.read_to_end(&mut Vec::new())?;
    serde_json::from_str(&answer).map_err(|error| silent(error.into()))
}

/// The other end of [`prove`].
pub fn serve_proof() -> io::Result<()> {
    let mut order = String::new();
    if env::var_os(MARK).is_some() {
        writeln!(io::stdout())?;
        return io::stdin().read_line(&mut order).map(drop);
    }
    io::stdin().read_line(&mut order)?;
    let decoys: Decoys = serde_json::from_str(&order)?;
    let outside = attempt(&decoys)?;
    // With their folder in the shape, the decoys are as near as the user's real files will be.
    let mut blueprint = Blueprint::default();
    ["file", "socket"].iter().for_each(|name| drop(blueprint.add_path(&decoys.folder.join(name))));
    let inside = enter(&blueprint).and_then(|_| attempt(&decoys));
    let answer: Answer = (outside, inside.map_err(|error| error.to_string()));
    writeln!(io::stdout(), "{}", serde_json::to_string(&answer)?)
}

fn attempt(Decoys { token, folder, listener, process }: &Decoys) -> io::Result<Attempts> {
    let holds_token = |path: PathBuf| fs::read_to_string(path).is_ok_and(|t| t.contains(token));
    let reached = [
        holds_token(folder.join("file")),
        UnixStream::connect(folder.join("socket")).is_ok(),
        UnixStream::connect_addr(&sys::abstract_address(token)?).is_ok(),
        // With no listener, a socket that happens to get the same port connects to itself.
        TcpStream::connect(listener).and_then(|own| own.local_addr()).is_ok_and(|a| a != *listener),
        // Its number may be another's inside.
        kill(Pid::from_raw(*process), None).is_ok()
            && holds_token(format!("/proc/{process}/cmdline").into()),
    ];
    let landlock = || Ok(sys::try_landlock().map_or(0, u32::cast_signed));
    Ok(Attempts { reached, primitives: [in_child(nest)?, in_child(landlock)?] })
}

/// Does what bwrap does.
fn nest() -> io::Result<i32> {
    set_dumpable(true)?;
    unshare_alone(CloneFlags::CLONE_NEWNS, (geteuid().as_raw(), getegid().as_raw()))?;
    unshare(CloneFlags::CLONE_NEWPID)?;
    in_child(|| Ok(mount_proc().map(|()| 0)?))
}

fn in_child(work: impl FnOnce() -> io::Result<i32>) -> io::Result<i32> {
    match raw::fork()? {
        Some(child) => Ok(raw::wait(child)),
        None => raw::exit(work().unwrap_or(255)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_difference_from_the_expected_fails_the_proof() {
        let outside = Attempts { reached: [true; 5], primitives: [0, 6] };
        let inside = Attempts { reached: [false; 5], ..outside };
        assert_eq!(judge((outside, Ok(inside))), Ok(()));
        for (at, decoy) in DECOYS.iter().enumerate() {
            let (mut leaky, mut dead) = (inside, outside);
            (leaky.reached[at], dead.reached[at]) = (true, false);
            assert!(judge((outside, Ok(leaky))).unwrap_err().contains(decoy));
            assert!(judge((dead, Ok(inside))).unwrap_err().contains(decoy));
        }
        let no_landlock = Attempts { primitives: [0, 0], ..inside };
        assert!(judge((outside, Ok(no_landlock))).unwrap_err().contains("Landlock"));
    }
}
