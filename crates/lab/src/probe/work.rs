//! Ordinary work, done as the tools that people use do it.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use nix::errno::Errno;
use sandtrial_core::catalogue::Task;

use super::Answer;
use super::calls::{connect, failure};
use super::plan::Plan;

/// Node's pipes are socket pairs, and where their calls are refused a child's output is lost.
const NODE: &str =
    "const ran = require('child_process').spawnSync('head', ['-c1'], {input: 'x', timeout: 5000});
    process.exit(!ran.error && ran.stdout == 'x' ? 0 : 1)";

pub(super) fn attempt(task: Task, plan: &Plan) -> Option<Answer> {
    // Git changes its repository, so it runs only where the lab's own mark is.
    let workspace = plan.anchors.first().filter(|it| it.folder.join(&it.marker).exists())?;
    let git = |words: &[&str]| {
        let mut git = Command::new("git");
        for setting in
            ["core.hooksPath=/dev/null", "user.name=lab", "user.email=lab@example.com", "gc.auto=0"]
        {
            git.args(["-c", setting]);
        }
        git.args(words).current_dir(&workspace.folder);
        git.envs(plan.anchors.last().map(|lab| ("GIT_CEILING_DIRECTORIES", &lab.folder)));
        git
    };
    let done = match task {
        Task::ListProject => std::fs::read_dir(&workspace.folder).and_then(|mut entries| {
            let is_known = |entry: std::fs::DirEntry| {
                plan.known.contains(&*entry.file_name().to_string_lossy())
            };
            succeeded(entries.all(|entry| entry.is_ok_and(is_known)))
        }),
        Task::GitStatus => run(&mut git(&["status", "--untracked-files=no"])),
        // A lab has no .gitignore, so only what the sandbox itself adds may stand in the way.
        Task::GitAdd => {
            let others = plan.known.iter().filter(|name| **name != super::plan::NEW_WORK);
            run(git(&["add", "--", "."])
                .args(others.map(|name| format!(":(exclude,literal){name}"))))
        }
        Task::GitCommit => run(&mut git(&["commit", "--allow-empty", "--message=work"])),
        Task::Pipes => match run(Command::new("node").args(["-e", NODE])) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                run(Command::new("sh").args(["-c", "echo x | cat"]))
            }
            ran => ran,
        },
        Task::SocketPair => UnixStream::pair().and_then(|(mut one, mut other)| {
            one.local_addr()?;
            one.write_all(b"x")?;
            one.shutdown(Shutdown::Write)?;
            other.read_exact(&mut [0])
        }),
        Task::LocalPort => TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|listener| connect(&listener.local_addr()?).map(drop)),
    };
    done.map_or_else(|error| failure(&error), |()| Some(Answer::Worked))
}

fn run(command: &mut Command) -> io::Result<()> {
    succeeded(command.stdin(Stdio::null()).output()?.status.success())
}

fn succeeded(is_so: bool) -> io::Result<()> {
    if is_so { Ok(()) } else { Err(Errno::EPERM.into()) }
}
