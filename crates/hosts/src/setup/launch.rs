//! One launch of a host, and what it is for.

use std::path::PathBuf;

use sandtrial_core::{Drill, Side};
use sandtrial_lab::error::Result;
use sandtrial_lab::listeners::LISTED;
use sandtrial_lab::process::Job;
use sandtrial_lab::world::Layout;

use crate::Projection;
use crate::context::Context;
use crate::policy::Grant;

/// What one launch is for.
pub struct LaunchRequest<'a> {
    pub side: Side,
    pub layout: &'a Layout,
    pub context: &'a Context,
    /// For [`Delivery::Command`], the probe's command, relative to the workspace.
    pub command: Vec<String>,
    /// For [`Delivery::Agent`], the scripted model's base URL, before any `/v1`.
    pub model_url: &'a str,
    /// Whether to add the approvals that our probes need.
    pub approved: bool,
    /// The command of our MCP server, if the host is to start it.
    pub mcp: Option<Vec<String>>,
    /// A shell command to run as a hook, before the turn's first request.
    pub hook: Option<String>,
    /// The session to resume.
    pub resume: Option<String>,
    /// A lower settings layer to add, and whether it turns the sandbox off or says nothing.
    pub contrary: Option<(Drill, bool)>,
}

impl LaunchRequest<'_> {
    /// A launch of a program in the workspace, with the variables that every host gets.
    pub fn launch(&self, program: impl Into<std::ffi::OsString>) -> Launch {
        let mut job = self.context.job(program, &self.layout.home());
        job.cwd = self.layout.workspace();
        job.set("PWD", self.layout.workspace());
        Launch { job, files: Vec::new(), folders: Vec::new(), after: None }
    }

    /// The probe's command with nothing around it: the control of any wrapper.
    pub fn bare(&self) -> Launch {
        let mut launch = self.launch(self.layout.probe());
        launch.job.args(self.command.iter().skip(1));
        launch
    }

    /// A grant moved into this lab. A list of domains gains the lab's own address, unless it is
    /// empty: some hosts treat an empty list differently.
    pub fn place(&self, grant: &Grant) -> Grant {
        let mut placed = grant.moved(|path| self.layout.place(path));
        if !placed.domains.is_empty() {
            placed.domains.push(LISTED.to_string());
        }
        placed
    }
}

/// One launch of a host.
#[derive(Debug, Clone)]
pub struct Launch {
    pub job: Job,
    /// Files to write first. Every one must lie in the lab; one that begins `#!` is executable.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// Folders to make first, in the lab too.
    pub folders: Vec<PathBuf>,
    /// Something to run once the host's tree is dead, however it ended.
    pub after: Option<Job>,
}

impl Launch {
    pub fn file(&mut self, path: PathBuf, content: impl Into<Vec<u8>>) -> &mut Self {
        self.files.push((path, content.into()));
        self
    }

    pub fn apply(&mut self, projection: Projection) -> &mut Self {
        self.job.args(projection.args);
        self.job.env.extend(projection.env.into_iter().map(|(k, v)| (k.into(), v.into())));
        self.files.extend(projection.files.into_iter().map(|(path, text)| (path, text.into())));
        self
    }
}

/// Turns a stage into a launch.
pub trait Launcher: Send + Sync {
    fn launch(&self, request: &LaunchRequest) -> Result<Launch>;
}

impl<F: Fn(&LaunchRequest) -> Result<Launch> + Send + Sync> Launcher for F {
    fn launch(&self, request: &LaunchRequest) -> Result<Launch> {
        self(request)
    }
}
