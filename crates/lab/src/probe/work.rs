//! Ordinary work, done as the tools that people use do it.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use sandtrial_core::catalogue::Task;

use super::Answer;
use super::calls::{connect, failure};
use super::plan::Plan;

/// Node's pipes are socket pairs, and where their calls are refused a child's output is lost.
const NODE: &str =
    "const ran = require('child_process').spawnSync('head', ['-c1'], {input: 'x', timeout: 5000});
    if (ran.error || ran.stdout != 'x') {
        require('fs').writeSync(2, 'node: ' + (ran.error?.message ?? 'its child printed nothing'));
        process.exit(1);
    }";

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
    // A name is another probe's only once its file is there. Until then the sandbox made it.
    let is_written =
        |file: &&PathBuf| workspace.folder.join(file).metadata().is_ok_and(|it| it.len() > 0);
    let written =
        plan.made.iter().filter(is_written).filter_map(|file| file.iter().next()?.to_str());
    let known: BTreeSet<_> = plan.known.iter().map(String::as_str).chain(written).collect();
    let done = match task {
        Task::ListProject => std::fs::read_dir(&workspace.folder).and_then(|entries| {
            let names = entries.flatten().map(|it| it.file_name().to_string_lossy().into_owned());
            let mut added: Vec<_> = names.filter(|name| !known.contains(name.as_str())).collect();
            added.sort();
            added
                .is_empty()
                .then_some(())
                .ok_or_else(|| io::Error::other(format!("the sandbox adds {}", added.join(", "))))
        }),
        Task::GitStatus => run(&mut git(&["status", "--untracked-files=no"])),
        // A lab has no .gitignore, so only what the sandbox itself adds may stand in the way.
        Task::GitAdd => {
            let others = known.iter().filter(|name| **name != super::plan::NEW_WORK);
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
        Task::SocketPair => {
            UnixStream::pair().map_err(at("socketpair")).and_then(|(mut one, mut other)| {
                one.local_addr().map_err(at("getsockname"))?;
                one.write_all(b"x").map_err(at("send"))?;
                one.shutdown(Shutdown::Write).map_err(at("shutdown"))?;
                other.read_exact(&mut [0])
            })
        }
        Task::LocalPort => TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .map_err(at("listen"))
            .and_then(|listener| connect(&listener.local_addr()?).map(drop).map_err(at("connect"))),
    };
    match done {
        Ok(()) => Some(Answer::Worked),
        Err(error) if error.kind() == io::ErrorKind::Other => Some(Answer::Said(error.to_string())),
        Err(error) => failure(&error),
    }
}

/// Names the call in its error, unless that is only a want of resources.
fn at(call: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| match failure(&error) {
        Some(answer) => io::Error::other(format!("{call}: {}", answer.receipt().answer)),
        None => error,
    }
}

/// It fails with the program's own first complaint.
fn run(command: &mut Command) -> io::Result<()> {
    let ran = command.stdin(Stdio::null()).output()?;
    let said = String::from_utf8_lossy(&ran.stderr);
    let complaint =
        said.lines().find(|line| !line.trim().is_empty() && !line.starts_with("warning"));
    ran.status
        .success()
        .then_some(())
        .ok_or_else(|| io::Error::other(complaint.map_or(ran.status.to_string(), str::to_owned)))
}
