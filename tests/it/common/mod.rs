//! The test harness: a user with a throwaway home, who runs the real executable.
//!
//! Every command gets a cleared environment and a PATH with no container client and no agent of
//! the machine's own. Once a real host has been added, loopback is its only network.

pub mod large;
mod needs;
mod ordinary;
mod outcome;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use needs::{Need, attempt, executable, host, hosts_folder, lacks, need, pinned, version};
pub use outcome::Ran;

/// The bwrap example of the manual.
pub const BWRAP: &str = "bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs {home} --bind {workspace} {workspace} --unshare-all";

/// The same example as a script writes it.
pub fn bwrap_in_a_script() -> String {
    BWRAP.replace("{home}", "\"$HOME\"").replace("{workspace}", "\"$PWD\"")
}

pub struct User {
    /// Not under /tmp, where no lab may lie.
    root: tempfile::TempDir,
    pub home: PathBuf,
    /// The directory that commands start in: `~/project`.
    pub project: PathBuf,
    /// First on PATH.
    pub bin: PathBuf,
    path: Vec<PathBuf>,
    offline: bool,
    /// Whether the tests are root, and this user is not.
    demoted: bool,
}

impl User {
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("st-").tempdir_in("/var/tmp").unwrap();
        let real = root.path().canonicalize().unwrap();
        let (home, bin) = (real.join("home"), real.join("bin"));
        let project = home.join("project");
        fs::create_dir_all(&project).unwrap();
        fs::create_dir_all(&bin).unwrap();
        symlink(executable(), bin.join("sandtrial")).unwrap();
        Self { root, home, project, path: vec![bin.clone()], bin, offline: false, demoted: false }
    }

    /// A user with these pinned hosts on PATH, such as `codex` or `codex-0.147.0`.
    pub fn with(hosts: &[&str]) -> Self {
        need(&["bwrap", "socat", "rg", "node"].map(Need::Program));
        let mut user = Self::new().offline();
        user.path.extend(hosts.iter().map(|name| host(name).parent().unwrap().to_owned()));
        user.path.extend(needs::node_folder(hosts, &user.bin));
        user
    }

    /// This user with loopback as the only network.
    pub fn offline(self) -> Self {
        need(&[Need::Offline]);
        Self { offline: true, ..self }
    }

    /// A folder of this user's that is outside the home.
    pub fn outside(&self) -> PathBuf {
        let folder = self.root.path().canonicalize().unwrap().join("outside");
        fs::create_dir_all(&folder).unwrap();
        folder
    }

    /// `~/x` is in the home, and any other relative path in the project.
    pub fn at(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix("~").map_or_else(|_| self.project.join(path), |rest| self.home.join(rest))
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.at(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Makes the project a repository with one commit.
    #[cfg(target_os = "linux")]
    pub fn commits(self) -> Self {
        self.write("~/.gitconfig", "[user]\nname = A User\nemail = user@example.com\n");
        self.sh("git init -q && echo start > README && git add README && git commit -qm start")
            .exits(0);
        self
    }

    /// Puts a shell script first on PATH.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let source =
            self.write(self.bin.join(format!("{name}.txt")), format!("#!/bin/sh\n{body}\n"));
        // Were this process to write the executable, a test that forks meanwhile would keep it busy.
        let path = self.bin.join(name);
        assert!(Command::new("cp").args([&source, &path]).status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn path(&self) -> std::ffi::OsString {
        let folders = self.path.iter().chain(needs::system_path());
        std::env::join_paths(folders.map(|folder| self.sees(folder))).unwrap()
    }

    /// Any program, run as this user in the project.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut words = self.becoming();
        words.push(program.as_ref().to_owned());
        let mut command =
            if self.offline { needs::offline(&words[0]) } else { Command::new(&words[0]) };
        command.args(&words[1..]);
        command.env_clear().env("HOME", &self.home).env("PATH", self.path()).env("LANG", "C.UTF-8");
        command.current_dir(&self.project).stdin(Stdio::null());
        command
    }

    /// Runs a line of shell, in which `sandtrial` is the executable under test.
    pub fn sh(&self, line: &str) -> Ran {
        Ran::of(self.command("sh").args(["-c", line]))
    }

    /// Runs a line of shell in which another file stands at a system path. Only that line sees it.
    pub fn sh_with_mount(&self, file: &Path, over: &str, line: &str) -> Ran {
        let mut bwrap = self.command("bwrap");
        bwrap.args(["--dev-bind", "/", "/", "--ro-bind"]).arg(file);
        Ran::of(bwrap.args([over, "sh", "-c", line]))
    }

    /// Runs `sandtrial check --format json` with the rest of a line of shell.
    pub fn answer(&self, rest: &str) -> Ran {
        self.sh(&format!("exec sandtrial check --format json {rest}"))
    }

    /// The same, judging promises alone unless the line names a standard.
    pub fn check(&self, rest: &str) -> Ran {
        let standard = if rest.contains("--standard") { "" } else { "--standard none " };
        self.answer(&format!("{standard}{rest}"))
    }
}
