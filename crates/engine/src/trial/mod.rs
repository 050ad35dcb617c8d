//! From hosts and options to judged trials: plan the cases, run the arms, hand over the evidence.

pub(crate) mod arm;
pub(crate) mod cases;
mod drill;
mod handoff;
mod observe;
mod schedule;
mod staging;
pub(crate) mod transcript;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use sandtrial_core::evidence::{Diagnosis, Machine, Obstacle, Subject};
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::{Cause, Drill, Promise, Reason, Verdict, judge};
use sandtrial_hosts as hosts;
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::installed::Installed;
use sandtrial_hosts::managed::Managed;
use sandtrial_hosts::options::{Host, Options};
use sandtrial_hosts::pipeline;
use sandtrial_hosts::reference::Twin;
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::machine;
use sandtrial_lab::site::Site;

use crate::suggest::suggest;
use crate::{doctor, repro};

pub(crate) use schedule::side_by_side;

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
    pub site: Site,
    machine: OnceLock<Machine>,
    progress: &'a (dyn Fn(Progress) + Sync),
    arms: [AtomicUsize; 2],
}

impl<'a> Run<'a> {
    pub fn new(context: Context, progress: &'a (dyn Fn(Progress) + Sync)) -> Result<Self> {
        let site = context.site()?;
        Ok(Self { context, site, machine: OnceLock::new(), progress, arms: Default::default() })
    }

    pub fn machine(&self) -> &Machine {
        self.machine.get_or_init(|| machine::facts(&self.context.executable, &self.context.path()))
    }

    fn count_arms(&self, host: &str, ended: usize, added: usize) {
        let done = self.arms[0].fetch_add(ended, Ordering::Relaxed) + ended;
        let planned = self.arms[1].fetch_add(added, Ordering::Relaxed) + added;
        (self.progress)(Progress { host, done, planned });
    }

    fn check(&self, named: &[Host], discovered: bool) -> Result<Report> {
        let Self { context, site, .. } = self;
        let options = &context.options;
        // Every host's input is checked before the first launch.
        let setups = named
            .iter()
            .map(|host| crate::ask::set_up(host, context, site))
            .collect::<Result<Vec<_>>>()?;
        options.repro.as_deref().map_or(Ok(()), repro::prepare)?;
        let mut trials = Vec::new();
        for (host, setup) in named.iter().zip(&setups) {
            let drills = context.drills.iter().filter(|_| setup.launches(context));
            trials.push((host, setup, None));
            trials.extend(drills.map(|drill| (host, setup, Some(*drill))));
        }
        let jobs = options.jobs.unwrap_or(schedule::cores().div_ceil(4));
        let report = judge::report(side_by_side(&trials, jobs, |(host, setup, drill)| {
            let mut trial = self.trial(setup, *drill, discovered)?;
            if options.suggest {
                trial.evidence.suggestion = suggest(self, host, setup, &trial)?;
                let fell_short = ![Verdict::Held, Verdict::Skipped].contains(&trial.verdict);
                if fell_short && trial.evidence.suggestion.is_none() {
                    let note = "--suggest found no change under which this trial holds.";
                    trial.evidence.notes.push(note.to_owned());
                }
            }
            Ok(trial)
        })?);
        if let Some(folder) = &options.repro {
            repro::write(folder, &report, &setups, context)?;
        }
        Ok(report)
    }

    /// Why a host's managed settings cannot be kept from its launches.
    pub fn uncovered(&self, setup: &Setup) -> Result<Option<Obstacle>> {
        let managed =
            setup.inputs.layers.managed.as_ref().filter(|_| setup.launches(&self.context));
        managed
            .map_or(Ok(None), |managed| crate::ask::uncovered(managed, &self.context, &self.site))
    }

    /// Runs and judges one trial of a host, or one drill.
    pub fn trial(&self, setup: &Setup, drill: Option<Drill>, discovered: bool) -> Result<Trial> {
        let mut evidence = setup.intent.known.clone();
        if let Some(why) = drill.and_then(|drill| drill::impossible(drill, setup)) {
            evidence.obstacle = Some(Reason::DrillNotStaged.because(why));
        } else if let Some(obstacle) = self.uncovered(setup)? {
            evidence.obstacle = Some(obstacle);
        } else if setup.launches(&self.context) {
            if !setup.inputs.layers.stack.layers.is_empty()
                && self.context.home.starts_with(&self.context.project)
            {
                let note = "An agent started here may write all of your home. It was tried in a project inside the home.";
                evidence.notes.push(note.to_owned());
            }
            evidence.notes.extend(setup.inputs.layers.managed.as_ref().map(Managed::note));
            std::thread::scope(|scope| {
                scope.spawn(|| self.machine());
                schedule::gather(self, setup, drill, &mut evidence)
            })?;
        }
        for case in evidence
            .cases
            .iter_mut()
            .filter(|case| case.suspect.is_none() && case.promise == Promise::Deny)
        {
            case.suspect = drill.and_then(|drill| drill_suspect(drill, setup)).map(Box::new);
        }
        evidence.machine = self.machine().clone();
        let (host, configuration) = (setup.host.clone(), setup.configuration.clone());
        let mut trial =
            judge::trial(Subject { host, configuration, drill, discovered, lab: None }, evidence);
        if matches!(trial.reason, Some(Reason::NotAttempted | Reason::ControlFailed)) {
            trial.evidence.warnings.extend(machine_faults(self.machine()));
        }
        Ok(trial)
    }
}

/// What explains a breach that only a drill shows.
fn drill_suspect(drill: Drill, setup: &Setup) -> Option<Diagnosis> {
    let layer = match drill {
        Drill::ContraryProject => "a project's file",
        Drill::ContraryUser => "the user's file",
        _ => return setup.intent.drill_suspect.clone(),
    };
    let message = format!("A line in {layer} can switch the sandbox off.");
    let fix =
        "Switch it on in a layer that outranks that file: a flag, or managed settings.".to_owned();
    Some(Diagnosis { cause: Cause::Overridden, message, fix, location: None })
}

/// What the doctor would say of this machine, for a trial in which nothing ran.
fn machine_faults(machine: &Machine) -> impl Iterator<Item = Diagnosis> {
    doctor::of_machine(machine).into_iter().filter_map(|check| {
        let message = format!("{}: {}", check.name, check.found);
        Some(Diagnosis { cause: Cause::MissingHelper, message, fix: check.fix?, location: None })
    })
}

/// Tries each host, or with none named, every installed host that has settings of its own.
pub fn check(
    hosts: &[Host],
    options: &Options,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Report> {
    if options.bin.is_some() && hosts.len() != 1 {
        return Err(bad_input!("--bin is one host's executable; name that one host"));
    }
    let run = Run::new(Context { several: hosts.len() != 1, ..Context::new(options)? }, progress)?;
    let discovered = hosts.is_empty();
    let known = hosts::all().filter(|about| discovered && about.settings.is_some());
    let named: Vec<_> =
        known.map(|about| Host::Named(about.id.to_owned())).chain(hosts.to_vec()).collect();
    // The machine's facts take launches of their own, so they are gathered meanwhile.
    std::thread::scope(|scope| {
        scope.spawn(|| run.machine());
        run.check(&named, discovered)
    })
}

/// Tries the twins of the reference host, and gives each trial with the verdict that it must have.
pub fn selftest(
    options: &Options,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Vec<(Trial, Verdict)>> {
    let run = Run::new(Context::new(options)?, progress)?;
    let installed =
        Installed::at(Twin::Enforcing.data(), run.context.executable.clone(), |_| Ok(None))?;
    side_by_side(&Twin::ALL.each_ref(), 1, |(twin, name, expected)| {
        let mut setup = pipeline::set_up(twin, &run.context, &installed)?;
        setup.configuration = (*name).to_owned();
        Ok((run.trial(&setup, None, false)?, *expected))
    })
}
