//! What a test needs of the machine. Where it is missing the test stops, and is reported as ignored.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

#[derive(Debug, Clone, Copy)]
pub enum Need {
    Program(&'static str),
    Root,
    Landlock,
    /// IPv6 on loopback.
    Ipv6,
    /// A bwrap that can make its namespaces.
    Bwrap,
    /// A way to run a command with loopback as its only network.
    Offline,
}

/// Stops the test unless the machine has all of these.
pub fn need(needs: &[Need]) {
    let works =
        |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    for need in needs {
        let met = match need {
            Need::Program(name) => find(name).is_some(),
            Need::Root => nix::unistd::geteuid().is_root(),
            Need::Landlock => {
                works(Command::new(executable()).args(["__confine", "--", "/bin/true"]))
            }
            Need::Bwrap => works(Command::new("bwrap").args([
                "--ro-bind",
                "/",
                "/",
                "--proc",
                "/proc",
                "--unshare-all",
                "true",
            ])),
            Need::Ipv6 => std::net::TcpListener::bind("[::1]:0").is_ok(),
            Need::Offline => works(&mut offline("true")),
        };
        if !met {
            lacks(&format!("{need:?}"));
        }
    }
}

struct Missing(String);

/// Stops the test for want of something. Call it on the test's own thread.
pub fn lacks(what: &str) -> ! {
    resume_unwind(Box::new(Missing(what.to_owned())))
}

/// Runs a test. The error is what it lacked; a failure goes on unwinding.
pub fn attempt<T>(test: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(test)).map_err(|payload| match payload.downcast::<Missing>() {
        Ok(missing) => missing.0,
        Err(failure) => resume_unwind(failure),
    })
}

/// The executable under test: the one just built, unless `SANDTRIAL_UNDER_TEST` names another.
pub fn executable() -> PathBuf {
    let named = std::env::var_os("SANDTRIAL_UNDER_TEST");
    let file = PathBuf::from(named.unwrap_or_else(|| env!("CARGO_BIN_EXE_sandtrial").into()));
    file.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

fn find(name: &str) -> Option<PathBuf> {
    let own = std::env::var_os("PATH").unwrap_or_default();
    let folders = SYSTEM
        .iter()
        .map(PathBuf::from)
        .chain(std::env::split_paths(&own).filter(|_| name == "node"));
    folders.map(|folder| folder.join(name)).find(|file| file.is_file())
}

pub fn hosts_folder() -> PathBuf {
    let usual = || Path::new(env!("CARGO_MANIFEST_DIR")).join(".hosts");
    std::env::var_os("SANDTRIAL_HOSTS").map_or_else(usual, PathBuf::from)
}

/// The folder of a line of `scripts/hosts.txt`. A name with no version means the first, and newest.
pub fn pinned(name: &str) -> &'static str {
    let folders = include_str!("../../../scripts/hosts.txt")
        .lines()
        .filter_map(|line| line.split(' ').next());
    let mut named =
        folders.filter(|folder| *folder == name || folder.starts_with(&format!("{name}-")));
    named.next().unwrap_or_else(|| panic!("scripts/hosts.txt does not pin {name}"))
}

/// The version at which a host is pinned.
pub fn version(name: &str) -> &'static str {
    pinned(name).rsplit('-').next().unwrap()
}

/// The executable of a pinned host, such as `claude` or `claude-2.1.92`.
pub fn host(name: &str) -> PathBuf {
    let (modules, program) =
        (hosts_folder().join(pinned(name)).join("node_modules"), name.split('-').next().unwrap());
    // Claude Code's install script, which we do not run, would copy this out of its platform package.
    let packages = ["@anthropic-ai", "@kilocode", "."]
        .into_iter()
        .flat_map(|scope| std::fs::read_dir(modules.join(scope)))
        .flatten()
        .flatten();
    let is_native = |folder: &PathBuf| {
        ["-x64", "-arm64"].iter().any(|end| folder.to_string_lossy().ends_with(end))
    };
    let native = packages
        .map(|package| package.path())
        .filter(is_native)
        .flat_map(|folder| [folder.join("bin"), folder]);
    let has_native = ["claude", "kilo", "opencode"].contains(&program);
    let mut candidates = native.filter(|_| has_native).chain([modules.join(".bin")]);
    let program = if program == "acp" { "codex-acp" } else { program };
    let found =
        candidates.find_map(|folder| Some(folder.join(program)).filter(|file| file.is_file()));
    found.unwrap_or_else(|| lacks(&format!("the host {name}; scripts/install-hosts installs it")))
}

/// Puts the right Node on PATH: some hosts need version 24.
pub(super) fn node_folder(hosts: &[&str], bin: &Path) -> Option<PathBuf> {
    let needs_new = |name: &&str| {
        ["gemini", "qwen", "copilot", "acp"].iter().any(|host| name.starts_with(host))
    };
    if !hosts.iter().any(needs_new) {
        symlink(find("node").unwrap_or_else(|| lacks("Node")), bin.join("node")).unwrap();
        return None;
    }
    let folder = hosts_folder().join("node-24/bin");
    if !folder.is_dir() {
        lacks("Node 24; .ci/run installs it");
    }
    Some(folder)
}

const SYSTEM: &[&str] = &["/usr/bin", "/bin", "/usr/sbin", "/sbin"];
const UNWANTED: &[&str] = &[
    "docker",
    "podman",
    "claude",
    "codex",
    "srt",
    "gemini",
    "qwen",
    "copilot",
    "opencode",
    "kilo",
    "cursor-agent",
];

/// The system's folders, or where one holds something unwanted, links to the rest of it.
pub(super) fn system_path() -> &'static [PathBuf] {
    static PATH: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let filtered = |folder: &&str| {
            if !UNWANTED.iter().any(|name| Path::new(folder).join(name).exists()) {
                return PathBuf::from(folder);
            }
            let links = Path::new(env!("CARGO_TARGET_TMPDIR"))
                .join(format!("path{}", folder.replace('/', "-")));
            std::fs::create_dir_all(&links).unwrap();
            let entries = std::fs::read_dir(folder).unwrap().flatten();
            for entry in
                entries.filter(|entry| !UNWANTED.iter().any(|name| entry.file_name() == *name))
            {
                // An earlier run, or one beside this, may have made the link.
                if let Err(error) = symlink(entry.path(), links.join(entry.file_name())) {
                    assert_eq!(error.kind(), std::io::ErrorKind::AlreadyExists, "{entry:?}");
                }
            }
            links
        };
        SYSTEM.iter().map(filtered).collect()
    });
    &PATH
}

/// A command that has loopback as its only network.
pub(super) fn offline(program: impl AsRef<OsStr>) -> Command {
    let root = nix::unistd::geteuid().is_root();
    let mut command = Command::new(if root { "unshare" } else { "bwrap" });
    if root {
        command.args([
            "--net",
            "sh",
            "-c",
            "PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec \"$@\"",
            "offline",
        ]);
    } else {
        command.args(["--dev-bind", "/", "/", "--unshare-net"]);
    }
    command.arg(program);
    command
}
