//! One launch of the host in one fresh lab. This is the only runner: it executes any launch.
//!
//! A [`ArmInLab`] is that lab, with the steps that every arm shares.
//! What differs is who makes the calls: our own probe, or probes that the host brings.

mod contract;
use std::collections::BTreeMap;
use std::fs;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::Duration;

use sandtrial_core::Side;
use sandtrial_core::evidence::{Arm, Observation, Obstacle};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::firejail_lab as firejail;
use sandtrial_hosts::launch::{Launch, LaunchRequest};
use sandtrial_hosts::setup::{Delivery, Setup};
use sandtrial_lab::error::{Doing, Result, bad_input};
use sandtrial_lab::files;
use sandtrial_lab::lab::Lab;
use sandtrial_lab::model::Played;
use sandtrial_lab::process::{self, Job, Ran};
use sandtrial_lab::site::Site;

use super::cases::PlannedCase;
use super::drill::DrillStep;
use super::transcript::{self, Redactor};

pub(crate) use sandtrial_core::evidence::Purpose;

mod probing;

#[derive(Debug, Clone)]
pub(crate) struct ArmPlan {
    pub side: Side,
    pub purpose: Purpose,
    /// Indices among the trial's cases.
    pub cases: Vec<usize>,
    /// Whether it shows what happens to an unapproved command.
    pub shows_approval: bool,
    pub drill: Option<DrillStep>,
    /// Whether an agent is left to end by itself, and not stopped after its last request.
    pub to_the_end: bool,
    /// Whether it leaves some of its share of the processor to a longer arm.
    pub low_priority: bool,
}

impl ArmPlan {
    pub fn new(side: Side, purpose: Purpose, cases: Vec<usize>) -> Self {
        let (shows_approval, drill, to_the_end, low_priority) = Default::default();
        Self { side, purpose, cases, shows_approval, drill, to_the_end, low_priority }
    }
}

/// What one arm showed.
pub(crate) struct Shown {
    pub arm: Arm,
    pub seen: Vec<(usize, Observation)>,
    pub unstaged: Vec<(usize, Obstacle)>,
    pub unapproved: Option<Observation>,
    pub declaration: Declaration,
    pub notes: Vec<String>,
}

/// What a host said of itself that only a launch could reveal.
pub(crate) enum Declaration {
    AsSetUp,
    NoSandbox(Obstacle),
    /// It did not understand the launch. That stops a trial only if no arm was understood.
    NotARun(Obstacle),
}

/// What the arms of one trial share.
#[derive(Clone, Copy)]
pub(crate) struct Runner<'a> {
    pub context: &'a Context,
    pub site: &'a Site,
    pub setup: &'a Setup,
    pub cases: &'a [PlannedCase],
}

impl Runner<'_> {
    pub fn timeout(&self) -> Duration {
        let usual = if matches!(self.setup.delivery, Delivery::Agent(_)) { 90 } else { 20 };
        self.context.options.timeout.unwrap_or(Duration::from_secs(usual))
    }

    pub fn run(&self, plan: &ArmPlan) -> Result<Shown> {
        match self.setup.delivery {
            Delivery::Command | Delivery::Agent(_) => probing::run(&self.scene(plan)?),
            Delivery::Contract => contract::run(self, plan),
        }
    }

    fn scene<'a>(&'a self, plan: &'a ArmPlan) -> Result<ArmInLab<'a>> {
        let lab = Lab::create(self.site, &self.setup.inputs.world, self.context.options.keep)?;
        Ok(ArmInLab { runner: self, plan, lab })
    }
}

/// One arm in its lab.
struct ArmInLab<'a> {
    runner: &'a Runner<'a>,
    plan: &'a ArmPlan,
    lab: Lab,
}

impl ArmInLab<'_> {
    /// A stage that asks nothing of the host but this command.
    fn stage(&self, command: Vec<String>) -> LaunchRequest<'_> {
        LaunchRequest {
            side: self.plan.side,
            layout: &self.lab.layout,
            context: self.runner.context,
            command,
            model_url: "",
            approved: self.plan.purpose != Purpose::Approval,
            mcp: None,
            hook: None,
            resume: None,
            contrary: self.plan.drill.and_then(DrillStep::contrary),
        }
    }

    /// The adapter's launch, with its files in place. Decoys are planted after this, so that none
    /// replaces a file that the host needs.
    fn furnished(&self, stage: &LaunchRequest) -> Result<Launch> {
        let launch = self.runner.setup.launch(stage)?;
        furnish(&self.lab, &launch).map(|()| launch)
    }

    /// Gives a job what no adapter knows of: the decoys' variables, and the drill.
    fn complete(&self, job: &mut Job, variables: &BTreeMap<String, String>) -> Result<()> {
        job.env.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));
        job.low_priority = self.plan.low_priority;
        firejail::show_lab(job, &self.lab.layout.root);
        let drilled = self.plan.drill.map(|drill| drill.apply(job, &self.lab.layout));
        drilled.unwrap_or(Ok(())).doing("stage a drill")
    }

    fn execute(&self, launch: &Launch, done: Option<BorrowedFd>) -> Result<Ran> {
        run(launch, &self.runner.context.executable, self.runner.timeout(), done)
    }

    /// The record of a launch, with nothing in it that names this lab.
    fn shown(
        &self,
        job: &Job,
        ran: &Ran,
        played: &Played,
        mut seen: Vec<(usize, Observation)>,
    ) -> Shown {
        let Self { runner, plan, lab } = self;
        let redact = Redactor::new(&lab.layout);
        for receipt in seen.iter_mut().filter_map(|(_, seen)| seen.receipt.as_mut()) {
            receipt.answer = redact.text(&receipt.answer);
        }
        let kept = runner.context.options.keep.then(|| lab.layout.root.display().to_string());
        let mut notes = transcript::notes(ran);
        notes.extend(firejail::note(job, &lab.layout.root));
        let arm = Arm { kept, ..redact.arm(plan, job, ran, played) };
        let declaration = Declaration::AsSetUp;
        Shown { arm, seen, unstaged: Vec::new(), unapproved: None, declaration, notes }
    }
}

/// Writes a launch's files, none of which may lie outside the lab.
pub(crate) fn furnish(lab: &Lab, launch: &Launch) -> Result<()> {
    let paths = launch.folders.iter().chain(launch.files.iter().map(|(path, _)| path));
    let inside = |path: &Path| {
        let path = sandtrial_core::policy::normalise(path);
        path.starts_with(&lab.layout.root) || path.starts_with(&lab.layout.temp)
    };
    if let Some(path) = paths.into_iter().find(|path| !inside(path)) {
        return Err(bad_input!("{} is outside the lab, and is not written", path.display()));
    }
    for folder in &launch.folders {
        fs::create_dir_all(folder).doing("make a folder in a lab")?;
    }
    for (path, content) in &launch.files {
        let written = match content.starts_with(b"#!") {
            true => files::write_executable(path, &content[..]),
            false => files::write(path, content),
        };
        written.doing("write a file in a lab")?;
    }
    Ok(())
}

/// Runs the host until it ends or `done` becomes readable, and then its clean-up.
pub(crate) fn run(
    launch: &Launch,
    executable: &Path,
    timeout: Duration,
    done: Option<BorrowedFd>,
) -> Result<Ran> {
    let ran = process::run(executable, &launch.job, timeout, done);
    if let Some(after) = &launch.after {
        process::run_regardless(executable, after, timeout)?;
    }
    ran
}
