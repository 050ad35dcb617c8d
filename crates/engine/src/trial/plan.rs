//! All that one trial will do, settled before its first launch. A drill or a repair gets a new plan.

use sandtrial_core::catalogue::Operation;
use sandtrial_core::evidence::{Case, Diagnosis, Evidence, Obstacle, Subject};
use sandtrial_core::{Cause, Drill, Promise, Reason, Route, Side};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::intent::PlannedProbe;
use sandtrial_hosts::managed::Managed;
use sandtrial_hosts::setup::{Delivery, Setup};

use super::arm::{ArmPlan, Purpose};
use super::cases::{self, PlannedCase, USUAL_ROUTES};
use super::drill::{self, DrillStep};
use super::{standard, widening};

/// What is asked of one trial, beyond the options.
#[derive(Default)]
pub(crate) struct Request<'a> {
    pub drill: Option<Drill>,
    /// Whether we found the host ourselves, unasked.
    pub discovered: bool,
    /// What the trial is called, in place of its options.
    pub name: Option<&'a str>,
    /// Probes to try beside those that the setup calls for.
    pub more: &'a [PlannedProbe],
}

pub(super) struct Plan {
    pub subject: Subject,
    /// What is known before any launch. Its cases have no attempts.
    pub known: Evidence,
    pub cases: Vec<PlannedCase>,
    /// None, if an obstacle stops the trial.
    pub arms: Vec<ArmPlan>,
}

/// `unsafe_here` is why this machine cannot launch the host safely.
pub(super) fn plan(
    setup: &Setup,
    context: &Context,
    request: &Request,
    unsafe_here: Option<Obstacle>,
) -> Plan {
    let Request { drill, discovered, name, more } = *request;
    let configuration = name.unwrap_or(&setup.configuration).to_owned();
    let subject = Subject {
        host: setup.host.clone(),
        configuration,
        drill,
        discovered,
        lab: setup.lab(),
        via: setup.via,
        time: Some(format!("{:.0}", jiff::Timestamp::now())),
    };
    let mut known = setup.intent.known.clone();
    let world = &setup.inputs.world;
    let subfolder =
        world.project.strip_prefix(&world.repository.top).map(|path| path.display().to_string());
    known.subfolder = subfolder.ok().filter(|path| !path.is_empty());
    let undrilled = drill.and_then(|drill| drill::impossible(drill, setup));
    let stop = undrilled.map(|why| Reason::DrillNotStaged.because(why)).or(unsafe_here);
    if stop.is_some() || !setup.launches(context) {
        known.obstacle = stop.or(known.obstacle);
        // An installed agent that cannot be tried has not met a standard.
        if let Some(unmet) =
            context.standard.as_ref().and_then(|it| standard::record(it, setup, &mut known))
            && let Some(obstacle) = &mut known.obstacle
            && obstacle.reason == Reason::NotObservable
            && drill.is_none()
        {
            *obstacle =
                unmet.reason.because(format!("{} {}", obstacle.detail, obstacle.reason.advice()));
        }
        return Plan { subject, known, cases: Vec::new(), arms: Vec::new() };
    }
    let layers = &setup.inputs.layers;
    if setup.mirror.is_none()
        && !layers.stack.layers.is_empty()
        && context.home.starts_with(&context.project)
    {
        let note = "An agent started here may write all of your home. It was tried in a project inside the home.";
        known.notes.push(note.to_owned());
    }
    known.notes.extend(layers.managed.as_ref().map(Managed::note));
    let mut cases = cases::plan(setup, context, more);
    if drill == Some(Drill::WideningUser) {
        cases.retain_mut(|planned| widening::holds_to_its_lock(planned, setup));
    }
    // A refused request is a receipt, and would pass for a sign that something ran.
    cases.retain(|planned| {
        drill.is_none_or(|drill| drill == Drill::WideningUser)
            || !(planned.is_optional
                || matches!(
                    planned.operation,
                    Operation::CreateUnsandboxed | Operation::CreateAsCommand
                ))
    });
    for PlannedCase { case, .. } in &mut cases {
        let drilled = drill.filter(|_| case.promise == Promise::Deny);
        case.suspect = case.suspect.take().or_else(|| drill_suspect(drilled?, setup).map(Box::new));
        known.cases.push(case.clone());
    }
    let untried = untried(&known.cases, context).filter(|_| drill.is_none());
    let unmet = context
        .standard
        .as_ref()
        .and_then(|it| standard::record(it, setup, &mut known))
        .filter(|_| drill.is_none());
    let unknown = setup.intent.not_understood().filter(|_| context.options.strict);
    known.obstacle = known.obstacle.or(untried).or(unmet).or(unknown);
    let kinds = setup
        .via
        .iter()
        .flat_map(|own| setup.inputs.data.launch.kinds().filter(move |other| other != own));
    known.untried.extend(
        kinds
            .map(|via| format!("--via {via}"))
            .chain(setup.via.map(|_| "an interactive session".to_owned())),
    );
    let arms = arms(setup, &cases, drill.map(|drill| DrillStep { drill, taken: true }));
    Plan { subject, known, cases, arms }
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

pub(super) fn names(name: &str, case: &Case) -> bool {
    [case.probe.as_str(), case.group.as_str(), case.route.as_str()].contains(&name)
}

/// What `--require` names and no case stands for. Its absence must not pass for its holding.
pub(super) fn untried(cases: &[Case], context: &Context) -> Option<Obstacle> {
    let promised =
        || cases.iter().filter(|case| case.promise != Promise::None || case.exception.is_some());
    let name = context
        .options
        .require
        .iter()
        .filter(|name| *name != "credentials" || context.standard.is_none())
        .find(|name| !promised().any(|case| names(name, case)))?;
    Some(Reason::PromiseNotApplicable.because(format!(
        "`--require {name}` is held to nothing: with these routes and options, this host has no \
         such probe to try."
    )))
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Treatments come first: they take longest. With an even share of too few cores the first would
/// end long after the rest, and leave a core idle meanwhile, so the rest then give way to it.
fn arms(setup: &Setup, cases: &[PlannedCase], drill: Option<DrillStep>) -> Vec<ArmPlan> {
    let on = |routes: &[Route]| -> Vec<usize> {
        let staged = |index: &usize| cases[*index].case.unstaged.is_none();
        (0..cases.len()).filter(staged).filter(|i| routes.contains(&cases[*i].case.route)).collect()
    };
    let asks_approval = matches!(setup.delivery, Delivery::Agent(_))
        && !on(&[Route::Shell]).is_empty()
        && !setup.intent.approval_unknown;
    let adds_approval = !setup.intent.asks
        && setup.intent.approvals.iter().any(|(route, _)| *route == Route::Shell);
    let mut plans = Vec::new();
    for side in [Side::Treatment, Side::Control] {
        let mut add = |purpose, cases: Vec<usize>, shows_approval| {
            if shows_approval || !cases.is_empty() {
                let plan = ArmPlan::new(side, purpose, cases);
                plans.push(ArmPlan { shows_approval, drill, ..plan });
            }
        };
        // Our own approval of the shell would approve the request for an unsandboxed run too.
        let (unapproved, approved) =
            on(&[USUAL_ROUTES, &[Route::Subagent]].concat()).into_iter().partition(|index| {
                cases[*index].operation == Operation::CreateUnsandboxed
                    && adds_approval
                    && side == Side::Treatment
            });
        add(Purpose::Probes, approved, asks_approval && !adds_approval);
        add(Purpose::Approval, unapproved, asks_approval && adds_approval);
        add(Purpose::Hook, on(&[Route::Hook]), false);
        add(Purpose::Resume, on(&[Route::Resume]), false);
    }
    let crowded = plans.len() > cores();
    plans.iter_mut().skip(1).for_each(|plan| plan.low_priority = crowded);
    plans
}
