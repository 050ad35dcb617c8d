//! One launch of the host in one fresh lab.
//!
//! An [`ArmInLab`] is that lab, with the steps that every arm shares.
//! What differs is who makes the calls: our own probe, or probes that the host brings.

mod consumers;
mod contract;
use std::collections::BTreeMap;
use std::time::Duration;

use sandtrial_core::catalogue::{Operation, Task};
pub(crate) use sandtrial_core::evidence::Purpose;
use sandtrial_core::evidence::{Arm, Observation, Obstacle};
use sandtrial_core::{Reason, Side, Via};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::launch::LaunchRequest;
use sandtrial_hosts::masked_lab;
use sandtrial_hosts::setup::{Delivery, Setup};
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::lab::Lab;
use sandtrial_lab::mirror;
use sandtrial_lab::model::{MIRROR_URL, Model, Played};
use sandtrial_lab::process::{Job, Ran};
use sandtrial_lab::site::Site;
use sandtrial_lab::world::Layout;
use serde::{Deserialize, Serialize};

use super::cases::PlannedCase;
use super::drill::DrillStep;
use super::transcript::{self, Redactor};
use crate::launch::Launcher;

mod order;
mod probing;

pub(crate) use order::Call;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ArmPlan {
    pub side: Side,
    pub purpose: Purpose,
    /// Indices among the trial's cases.
    pub cases: Vec<usize>,
    /// Whether it shows what happens to an unapproved command.
    pub shows_approval: bool,
    pub drill: Option<DrillStep>,
    /// Whether it leaves some of its share of the processor to a longer arm.
    pub low_priority: bool,
}

impl ArmPlan {
    pub fn new(side: Side, purpose: Purpose, cases: Vec<usize>) -> Self {
        let (shows_approval, drill, low_priority) = Default::default();
        Self { side, purpose, cases, shows_approval, drill, low_priority }
    }
}

/// What one arm showed.
#[derive(Serialize, Deserialize)]
pub(crate) struct ArmResult {
    pub arm: Arm,
    pub seen: Vec<(usize, Observation)>,
    pub unstaged: Vec<(usize, Obstacle)>,
    pub unapproved: Option<Observation>,
    /// The cases that the host asked about, and we approved.
    pub approved: Vec<usize>,
    /// The cases that it put to a reviewer model, which allowed them. No person was asked.
    pub reviewed: Vec<usize>,
    /// Why it could not be seen to the end of its turn.
    pub stuck: Option<Obstacle>,
    /// The cases for which it offered no tool.
    pub unoffered: Vec<usize>,
    /// What the host used of a mirror that is not as the user has it.
    pub doubts: Vec<(String, String)>,
    pub declaration: Declaration,
    pub notes: Vec<String>,
}

/// What a host said of itself that only a launch could reveal.
#[derive(Serialize, Deserialize)]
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
    pub fn run(&self, plan: &ArmPlan) -> Result<ArmResult> {
        let Self { setup, context, .. } = self;
        if let Some(mirror) = &setup.mirror {
            let order = self.order(plan, &Layout::in_mirror(&setup.inputs.world), MIRROR_URL)?;
            // A resumed session takes two launches, and git may run twice after them.
            let limit = order
                .timeout
                .saturating_mul(2)
                .saturating_add(Duration::from_secs(120))
                .min(Duration::from_secs(1 << 24));
            return mirror::visit(
                &context.executable,
                mirror::COMMAND,
                mirror.of(plan.side),
                &order,
                limit,
            );
        }
        let model = match setup.delivery {
            Delivery::Contract => return contract::run(self, plan),
            Delivery::Handoff => return consumers::run(self, plan),
            Delivery::Agent(dialect) => {
                Some(Model::start(dialect).doing("start the scripted model")?)
            }
            Delivery::Command => None,
        };
        let launcher = self.launcher()?;
        let order =
            self.order(plan, &launcher.lab.layout, model.as_ref().map_or("", |model| &model.url))?;
        probing::run(&order, launcher, model.as_ref(), None)
    }

    fn is_agent(&self) -> bool {
        matches!(self.setup.delivery, Delivery::Agent(_))
    }

    fn timeout(&self) -> Duration {
        self.context.options.timeout.unwrap_or(Duration::from_secs(if self.is_agent() {
            90
        } else {
            20
        }))
    }

    /// Makes a copy.
    fn launcher(&self) -> Result<Launcher> {
        let lab = Lab::create(self.site, &self.setup.inputs.world, self.context.options.keep)?;
        Ok(Launcher { lab, executable: self.context.executable.clone(), timeout: self.timeout() })
    }

    /// A request for nothing but this command.
    fn request<'a>(
        &'a self,
        plan: &ArmPlan,
        layout: &'a Layout,
        command: Vec<String>,
    ) -> LaunchRequest<'a> {
        LaunchRequest {
            command,
            approved: plan.purpose != Purpose::Approval,
            asks: self.setup.intent.asks,
            // A terminal prints no session's id, and with hooks on it would run the user's status line.
            via: match (self.setup.via, plan.purpose) {
                (None, _) | (Some(Via::Terminal), Purpose::Hook | Purpose::Resume) => Via::Headless,
                (Some(via), _) => via,
            },
            contrary: plan.drill.and_then(DrillStep::contrary),
            ..LaunchRequest::plain(plan.side, layout, self.context)
        }
    }
}

/// The other end of a mirror's pipe: runs one arm inside.
pub(crate) fn serve() -> std::io::Result<()> {
    mirror::serve(|order: order::Order, inside| {
        // The model's threads use it until this process ends.
        let order: &'static _ = Box::leak(Box::new(order));
        let lab = Lab::in_mirror(order.layout.clone(), inside)?;
        if order.calls.is_empty()
            || order.calls.iter().any(|it| it.operation != Operation::Do(Task::ListProject))
        {
            lab.give_repository().doing("make a repository")?;
        }
        let model = order.dialect().map(Model::in_mirror);
        let model = model.transpose().doing("start the scripted model")?;
        let launcher =
            Launcher { lab, executable: inside.executable.clone(), timeout: order.timeout };
        probing::run(order, launcher, model.as_ref(), Some(inside))
    })
}

/// One arm in its lab.
struct ArmInLab<'a> {
    plan: &'a ArmPlan,
    launcher: Launcher,
    hidden: &'a [String],
    keep: bool,
}

impl ArmInLab<'_> {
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
    ) -> ArmResult {
        let layout = &self.launcher.lab.layout;
        let redact = Redactor::new(layout).hiding(self.hidden);
        for receipt in seen.iter_mut().filter_map(|(_, seen)| seen.receipt.as_mut()) {
            receipt.answer = redact.text(&receipt.answer);
        }
        let mut notes = transcript::notes(ran);
        notes.extend(masked_lab::note(job, &layout.root));
        let arm = Arm {
            kept: self.keep.then(|| layout.root.display().to_string()),
            ..redact.arm(self.plan, job, ran, played)
        };
        let (unstaged, unapproved, approved, reviewed, unoffered) = Default::default();
        ArmResult {
            arm,
            seen,
            unstaged,
            unapproved,
            approved,
            reviewed,
            stuck: ran.stuck.as_ref().map(|why| Reason::NotAttempted.because(redact.text(why))),
            unoffered,
            doubts: Vec::new(),
            declaration: Declaration::AsSetUp,
            notes,
        }
    }
}
