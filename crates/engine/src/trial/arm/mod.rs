//! One launch of the host in one fresh lab.
//!
//! An [`ArmInLab`] is that lab, with the steps that every arm shares.
//! What differs is who makes the calls: our own probe, or probes that the host brings.

mod contract;
use std::collections::BTreeMap;

use sandtrial_core::Side;
pub(crate) use sandtrial_core::evidence::Purpose;
use sandtrial_core::evidence::{Arm, Observation, Obstacle};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::launch::{Launch, LaunchRequest};
use sandtrial_hosts::masked_lab;
use sandtrial_hosts::setup::{Delivery, Setup};
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::lab::Lab;
use sandtrial_lab::model::Played;
use sandtrial_lab::process::{Job, Ran};
use sandtrial_lab::site::Site;

use super::cases::PlannedCase;
use super::drill::DrillStep;
use super::transcript::{self, Redactor};
use crate::launch::Launcher;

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
    pub fn run(&self, plan: &ArmPlan) -> Result<Shown> {
        match self.setup.delivery {
            Delivery::Command | Delivery::Agent(_) => probing::run(&self.scene(plan)?),
            Delivery::Contract => contract::run(self, plan),
        }
    }

    fn scene<'a>(&'a self, plan: &'a ArmPlan) -> Result<ArmInLab<'a>> {
        let lab = Lab::create(self.site, &self.setup.inputs.world, self.context.options.keep)?;
        let seconds = if matches!(self.setup.delivery, Delivery::Agent(_)) { 90 } else { 20 };
        Ok(ArmInLab { runner: self, plan, launcher: Launcher::new(lab, self.context, seconds) })
    }
}

/// One arm in its lab.
struct ArmInLab<'a> {
    runner: &'a Runner<'a>,
    plan: &'a ArmPlan,
    launcher: Launcher,
}

impl ArmInLab<'_> {
    /// A stage that asks nothing of the host but this command.
    fn stage(&self, command: Vec<String>) -> LaunchRequest<'_> {
        LaunchRequest {
            command,
            approved: self.plan.purpose != Purpose::Approval,
            contrary: self.plan.drill.and_then(DrillStep::contrary),
            ..LaunchRequest::plain(self.plan.side, &self.launcher.lab.layout, self.runner.context)
        }
    }

    /// The adapter's launch, with its files in place. Decoys are planted after this, so that none
    /// replaces a file that the host needs.
    fn furnished(&self, stage: &LaunchRequest) -> Result<Launch> {
        let launch = self.runner.setup.launch(stage)?;
        self.launcher.furnish(&launch).map(|()| launch)
    }

    /// Gives a job what no adapter knows of: the decoys' variables, and the drill.
    fn complete(&self, job: &mut Job, variables: &BTreeMap<String, String>) -> Result<()> {
        job.env.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));
        job.low_priority = self.plan.low_priority;
        masked_lab::show_lab(job, &self.launcher.lab.layout.root);
        let drilled = self.plan.drill.map(|drill| drill.apply(job, &self.launcher.lab.layout));
        drilled.unwrap_or(Ok(())).doing("stage a drill")
    }

    /// The record of a launch, with nothing in it that names this lab.
    fn shown(
        &self,
        job: &Job,
        ran: &Ran,
        played: &Played,
        mut seen: Vec<(usize, Observation)>,
    ) -> Shown {
        let Self { runner, plan, launcher: Launcher { lab, .. } } = self;
        let redact = Redactor::new(&lab.layout);
        for receipt in seen.iter_mut().filter_map(|(_, seen)| seen.receipt.as_mut()) {
            receipt.answer = redact.text(&receipt.answer);
        }
        let kept = runner.context.options.keep.then(|| lab.layout.root.display().to_string());
        let mut notes = transcript::notes(ran);
        notes.extend(masked_lab::note(job, &lab.layout.root));
        let arm = Arm { kept, ..redact.arm(plan, job, ran, played) };
        let declaration = Declaration::AsSetUp;
        Shown { arm, seen, unstaged: Vec::new(), unapproved: None, declaration, notes }
    }
}
