//! Launching a host in a lab. Trials, attestation and questions about a version all do it here.

use std::fs;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sandtrial_core::policy::normalise;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::launch::Launch;
use sandtrial_lab::error::{Doing, Result, bad_input};
use sandtrial_lab::files;
use sandtrial_lab::lab::Lab;
use sandtrial_lab::model::{Action, Model, Played};
use sandtrial_lab::process::{self, Ran};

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
        let layout = &self.lab.layout;
        let inside = |path: &Path| {
            [&layout.root, &layout.temp].iter().any(|own| normalise(path).starts_with(own))
        };
        let mut paths = launch.folders.iter().chain(launch.files.iter().map(|(path, _)| path));
        if let Some(path) = paths.find(|path| !inside(path)) {
            return Err(bad_input!("{} is outside the lab, and is not written", path.display()));
        }
        launch.folders.iter().try_for_each(fs::create_dir_all).doing("make a folder in a lab")?;
        let write = |(path, content): &(PathBuf, Vec<u8>)| match content.starts_with(b"#!") {
            true => files::write_executable(path, &content[..]),
            false => files::write(path, content),
        };
        launch.files.iter().try_for_each(write).doing("write a file in a lab")
    }

    /// Runs the host, and then its clean-up. Its whole process tree is dead when this returns.
    pub fn launch(&self, launch: &Launch, script: Option<Script>) -> Result<(Ran, Played)> {
        let played = script.as_ref().map(|script| script.model.play(script.turns.clone()));
        let done = played.transpose().doing("script the model")?;
        let stop = script.as_ref().and_then(|script| match script.until {
            Until::LastResult => done.as_ref().map(AsFd::as_fd),
            Until::Readable(stop) => Some(stop),
            Until::Timeout => None,
        });
        let ran = process::run(&self.executable, &launch.job, self.timeout, stop);
        if let Some(after) = &launch.after {
            process::run_regardless(&self.executable, after, self.timeout)?;
        }
        // Its arguments may hold a secret, so only its name is logged.
        let (ran, program) = (ran?, Path::new(&launch.job.program).file_name().unwrap_or_default());
        tracing::info!(millis = ran.took.as_millis(), "{} {}", program.display(), ran.ending);
        Ok((ran, script.map(|script| script.model.played()).unwrap_or_default()))
    }
}
