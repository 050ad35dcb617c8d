//! From hosts and options to judged trials: plan the cases, run the arms, hand over the evidence.

pub(crate) mod arm;
pub(crate) mod cases;
mod drill;
mod handoff;
pub mod in_place;
mod observe;
mod plan;
mod schedule;
mod staging;

pub(crate) mod transcript;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

mod widening;

pub(crate) use plan::{Request, cores, unlaunched};
use sandtrial_core::evidence::{Diagnosis, Evidence, Machine, Obstacle};
use sandtrial_core::report::Trial;
use sandtrial_core::{Cause, Reason};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::inputs::Inputs;
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::error::Result;
use sandtrial_lab::site::Site;
pub(crate) use schedule::side_by_side;

use crate::doctor;

/// How far a run has got.
#[derive(Debug, Clone, Copy)]
pub struct Progress<'a> {
    /// The host whose arm has just started or ended.
    pub host: &'a str,
    /// The arms that have ended.
    pub done: usize,
    /// The arms planned so far.
    pub planned: usize,
}

/// One run of one or more trials.
pub(crate) struct Run<'a> {
    pub context: Context,
    pub site: Arc<Site>,
    machine: Arc<OnceLock<Machine>>,
    progress: &'a (dyn Fn(Progress) + Sync),
    arms: Arc<[AtomicUsize; 2]>,
}

impl<'a> Run<'a> {
    pub fn new(context: Context, progress: &'a (dyn Fn(Progress) + Sync)) -> Result<Self> {
        let site = Arc::new(context.site()?);
        Ok(Self { context, site, machine: Arc::default(), progress, arms: Default::default() })
    }

    /// The same run, with other settings or options.
    pub fn with(&self, context: Context) -> Self {
        Self {
            context,
            site: self.site.clone(),
            machine: self.machine.clone(),
            progress: self.progress,
            arms: self.arms.clone(),
        }
    }

    pub fn machine(&self) -> &Machine {
        self.machine.get_or_init(|| doctor::facts(&self.context))
    }

    pub fn count_arms(&self, host: &str, ended: usize, added: usize) {
        let done = self.arms[0].fetch_add(ended, Ordering::Relaxed) + ended;
        let planned = self.arms[1].fetch_add(added, Ordering::Relaxed) + added;
        (self.progress)(Progress { host, done, planned });
    }

    /// Why a host's managed settings cannot be kept from its launches.
    fn uncovered(&self, setup: &Setup) -> Result<Option<Obstacle>> {
        let managed =
            setup.inputs.layers.managed.as_ref().filter(|_| setup.launches(&self.context));
        managed
            .map_or(Ok(None), |managed| crate::ask::uncovered(managed, &self.context, &self.site))
    }

    /// What keeps a host from being launched, if anything does.
    pub fn obstacle(&self, setup: &Setup) -> Result<Option<Obstacle>> {
        Ok(self.uncovered(setup)?.or(setup.intent.known.obstacle.clone()))
    }

    /// Runs and judges one trial of a host, or one drill.
    pub fn trial(&self, setup: &Setup, request: &Request) -> Result<Trial> {
        let plan = plan::plan(setup, &self.context, request, self.uncovered(setup)?);
        let (probes, launches) = (plan.cases.len(), plan.arms.len());
        tracing::info!(host = setup.host.id, probes, launches, "planned");
        let (evidence, promises) = std::thread::scope(|scope| {
            drop(std::thread::Builder::new().spawn_scoped(scope, || self.machine()));
            schedule::gather(self, setup, &plan)
        })?;
        let evidence = Evidence { machine: self.machine().clone(), ..evidence };
        let mut trial = plan::judged(plan.subject, evidence, promises, setup, &self.context);
        if matches!(trial.reason, Some(Reason::NotAttempted | Reason::ControlFailed)) {
            trial.evidence.warnings.extend(machine_faults(self.machine()));
            trial.evidence.warnings.extend(maybe_a_shim(setup));
        }
        Ok(trial)
    }
}

/// A program that gives no version in a lab may look for the real program in the home.
fn maybe_a_shim(setup: &Setup) -> Option<Diagnosis> {
    let Inputs { data, program, version, world, .. } = &setup.inputs;
    (data.package.is_some() && version.is_none()).then(|| Diagnosis {
        cause: Cause::MissingHelper,
        message: format!(
            "{} gave no version in a lab. A version manager's shim fails there, since it reads the home.",
            world.show(program)
        ),
        fix: "Name the real program with --bin.".to_owned(),
        location: None,
    })
}

/// What the doctor would say of this machine, for a trial in which nothing ran.
fn machine_faults(machine: &Machine) -> impl Iterator<Item = Diagnosis> {
    doctor::of_machine(machine).into_iter().filter_map(|check| {
        let message = format!("{}: {}", check.name, check.found);
        Some(Diagnosis { cause: Cause::MissingHelper, message, fix: check.fix?, location: None })
    })
}
