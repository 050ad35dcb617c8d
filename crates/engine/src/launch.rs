//! Launching a host in a lab. Trials, attestation and questions about a version all do it here.

use std::fs;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sandtrial_hosts::context::Context;
use sandtrial_hosts::launch::Launch;
use sandtrial_lab::client::Talk;
use sandtrial_lab::error::{Doing, Result, bad_input};
use sandtrial_lab::lab::Lab;
use sandtrial_lab::model::{Action, Model, Played};
use sandtrial_lab::process::{self, Ran};
use sandtrial_lab::{files, terminal, token};

/// A lab, and the limits on what is launched in it.
pub(crate) struct Launcher {
    pub lab: Lab,
    pub executable: PathBuf,
    pub timeout: Duration,
}

/// What the scripted model asks of an agent in one launch.
pub(crate) struct Script<'a> {
    pub model: &'a Model,
    pub turns: Vec<Vec<Action>>,
    /// Those that we do not approve, if the agent asks.
    pub refused: Vec<Action>,
    pub until: Until<'a>,
}

/// When an agent is stopped, if it has not ended by itself.
pub(crate) enum Until<'a> {
    LastResult,
    Readable(BorrowedFd<'a>),
    Timeout,
}

impl Launcher {
    /// `seconds` is the timeout, unless the options name one.
    pub fn new(lab: Lab, context: &Context, seconds: u64) -> Self {
        let timeout = context.options.timeout.unwrap_or(Duration::from_secs(seconds));
        Self { lab, executable: context.executable.clone(), timeout }
    }

    /// Writes a launch's files, none of which may lie outside the lab.
    pub fn furnish(&self, launch: &Launch) -> Result<()> {
        let mut paths = launch.folders.iter().chain(launch.files.iter().map(|(path, _)| path));
        if let Some(path) = paths.find(|path| !self.lab.layout.holds(path)) {
            return Err(bad_input!("{} is outside the lab, and is not written", path.display()));
        }
        launch
            .folders
            .iter()
            .try_for_each(|path| files::forced(path, || fs::create_dir_all(path)))
            .doing("make a folder in a lab")?;
        let write = |(path, content): &(PathBuf, Vec<u8>)| {
            files::forced(path, || match content.starts_with(b"#!") {
                true => files::write_executable(path, &content[..]),
                false => files::write(path, content),
            })
        };
        launch.files.iter().try_for_each(write).doing("write a file in a lab")
    }

    /// Runs the host, and then its clean-up. Its whole process tree is dead when this returns.
    pub fn launch<'a>(&self, launch: &Launch, script: Option<Script<'a>>) -> Result<(Ran, Played)> {
        // At a terminal a refusal cancels the rest of its turn, and a dialog shows no call's id.
        let turns = |script: &Script| match launch.screen {
            Some(_) => script.turns.iter().flatten().map(|action| vec![action.clone()]).collect(),
            None => script.turns.clone(),
        };
        let played =
            script.as_ref().map(|script| script.model.play(turns(script), script.refused.clone()));
        let done = played.transpose().doing("script the model")?;
        let stop = script.as_ref().and_then(|script| match script.until {
            Until::LastResult => done.as_ref().map(AsFd::as_fd),
            Until::Readable(stop) => Some(stop),
            Until::Timeout => None,
        });
        let (mut job, pipe) =
            (launch.job.clone(), self.lab.layout.aside(&format!("input-{}", token::random(4))));
        let open = |(client, script): (_, &Script<'a>)| {
            Talk::open(client, &launch.job.cwd, &pipe, script.model)
        };
        let mut talk = launch
            .client
            .as_ref()
            .zip(script.as_ref())
            .map(open)
            .transpose()
            .doing("talk to the host")?;
        job.input = talk.is_some().then_some(pipe);
        let ran = match (&launch.screen, &script, &done) {
            (Some(recipe), Some(Script { model, .. }), Some(done)) => {
                terminal::run(&self.executable, &job, self.timeout, done.as_fd(), (recipe, model))
            }
            _ => process::converse(&self.executable, &job, self.timeout, stop, talk.as_mut()),
        };
        if let Some(after) = &launch.after {
            process::run_regardless(&self.executable, after, self.timeout)?;
        }
        // Its arguments may hold a secret, so only its name is logged.
        let (mut ran, program) =
            (ran?, Path::new(&launch.job.program).file_name().unwrap_or_default());
        tracing::info!(millis = ran.took.as_millis(), "{} {}", program.display(), ran.ending);
        if let Some(talk) = talk {
            ran.stderr.insert_str(
                0,
                &talk
                    .fault
                    .map(|fault| format!("The host was stopped: {fault}.\n"))
                    .unwrap_or_default(),
            );
            ran.strays.extend(talk.strays);
        }
        Ok((ran, script.map(|script| script.model.played()).unwrap_or_default()))
    }
}
