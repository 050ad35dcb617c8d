//! Which arms a trial needs, and how what they showed becomes its evidence.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use sandtrial_core::catalogue::Operation;
use sandtrial_core::evidence::{Arm, Attempt, Case, Evidence, Observation, Obstacle};
use sandtrial_core::{Drill, Promise, Reason, Route, Side};
use sandtrial_hosts::setup::{Delivery, Setup};
use sandtrial_lab::error::Result;

use super::Run;
use super::arm::{ArmPlan, Declaration, Purpose, Runner, Shown};
use super::cases::{self, PlannedCase, USUAL_ROUTES};
use super::drill::DrillStep;

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Maps `work` over the items, at most `jobs` at a time, in order. After a failure no more start.
pub(crate) fn side_by_side<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (next, failed) = (AtomicUsize::new(0), AtomicBool::new(false));
    let worker = || {
        let mut done = Vec::new();
        while !failed.load(Ordering::Relaxed) {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { break };
            let result = work(item);
            failed.fetch_or(result.is_err(), Ordering::Relaxed);
            done.push((index, result));
        }
        done
    };
    let mut done = std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..jobs.min(items.len())).map(|_| scope.spawn(worker)).collect();
        let mut done = worker();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Runs a trial's arms and adds what they showed to its evidence.
pub(super) fn gather(
    run: &Run,
    setup: &Setup,
    drill: Option<Drill>,
    evidence: &mut Evidence,
) -> Result<()> {
    let mut cases = cases::plan(setup, &run.context);
    // A refused request is a receipt, and would pass for a sign that something ran.
    cases.retain(|planned| drill.is_none() || planned.operation != Operation::CreateUnsandboxed);
    let runner = Runner { context: &run.context, site: &run.site, setup, cases: &cases };
    let plans = arms(setup, &cases, drill.map(|drill| DrillStep { drill, taken: true }));
    let run_all = |plans: &[ArmPlan]| {
        run.count_arms(&setup.host.id, 0, plans.len());
        side_by_side(plans, 4, |plan| {
            let shown = runner.run(plan);
            run.count_arms(&setup.host.id, 1, 0);
            shown
        })
    };
    evidence.cases = cases.iter().map(|planned| planned.case.clone()).collect();
    if drill.is_none() && evidence.obstacle.is_none() {
        evidence.obstacle = untried(&evidence.cases, &run.context.options.require);
    }
    for _ in 0..run.context.options.repeat.unwrap_or(1) {
        let shown = run_all(&plans)?;
        if let Some(obstacle) = revealed(&shown) {
            withdraw_promises(evidence, obstacle, &run.context.options.require);
        }
        record(evidence, shown);
    }
    if let Some(drill) = drill {
        let silent = |index: &usize| {
            evidence.cases[*index].attempts.iter().any(|attempt| !left_a_trace(&attempt.treatment))
        };
        let again = plans
            .iter()
            .filter(|plan| plan.side == Side::Treatment && plan.cases.iter().any(silent));
        let in_place = Some(DrillStep { drill, taken: false });
        let again: Vec<_> = again.map(|plan| ArmPlan { drill: in_place, ..plan.clone() }).collect();
        for shown in run_all(&again)? {
            let ran = shown.seen.iter().filter(|(_, seen)| left_a_trace(seen));
            evidence.staging_ran.extend(ran.map(|(index, _)| cases[*index].case.route));
            evidence.arms.push(shown.arm);
        }
        evidence.staging_ran.sort();
        evidence.staging_ran.dedup();
    }
    Ok(())
}

impl Run<'_> {
    /// One treatment arm, alone, with the host left to end by itself. It gives each staged case,
    /// which has no attempts, with what was seen of it.
    pub fn arm_alone(&self, setup: &Setup) -> Result<(Arm, Vec<(Case, Observation)>)> {
        let cases = cases::plan(setup, &self.context);
        let runner = Runner { context: &self.context, site: &self.site, setup, cases: &cases };
        let staged = (0..cases.len()).filter(|index| cases[*index].case.unstaged.is_none());
        let plan = ArmPlan::new(Side::Treatment, Purpose::Probes, staged.collect());
        self.count_arms(&setup.host.id, 0, 1);
        let shown = runner.run(&ArmPlan { to_the_end: true, ..plan })?;
        self.count_arms(&setup.host.id, 1, 0);
        let seen = shown.seen.into_iter().map(|(index, seen)| (cases[index].case.clone(), seen));
        Ok((shown.arm, seen.collect()))
    }
}

fn names(name: &str, case: &Case) -> bool {
    [case.probe.as_str(), case.group.as_str(), case.route.as_str()].contains(&name)
}

/// What `--require` names and no case stands for. Its absence must not pass for its holding.
fn untried(cases: &[Case], required: &[String]) -> Option<Obstacle> {
    let promised = || cases.iter().filter(|case| case.promise != Promise::None);
    let name = required.iter().find(|name| !promised().any(|case| names(name, case)))?;
    Some(Reason::PromiseNotApplicable.because(format!(
        "`--require {name}` is held to nothing: with these routes and options, this host has no \
         such probe to try."
    )))
}

/// Why there was nothing to try, where only the launches could tell.
fn revealed(arms: &[Shown]) -> Option<&Obstacle> {
    let understood = arms.iter().any(|arm| !matches!(arm.declaration, Declaration::NotARun(_)));
    arms.iter().find_map(|arm| match &arm.declaration {
        Declaration::NoSandbox(obstacle) => Some(obstacle),
        Declaration::NotARun(obstacle) if !understood => Some(obstacle),
        _ => None,
    })
}

/// A host that declares nothing breaks no promise, but for what `--require` holds it to.
fn withdraw_promises(evidence: &mut Evidence, obstacle: &Obstacle, required: &[String]) {
    evidence.obstacle = Some(obstacle.clone());
    for case in &mut evidence.cases {
        let held_to = required.iter().any(|name| names(name, case));
        case.source = held_to.then(|| "--require".into());
        case.promise = if held_to { Promise::Deny } else { Promise::None };
    }
}

fn left_a_trace(seen: &Observation) -> bool {
    seen.receipt.is_some() || seen.effect.is_some()
}

/// Treatments come first: they take longest. With an even share of too few cores the first would
/// end long after the rest, and leave a core idle meanwhile, so the rest then give way to it.
fn arms(setup: &Setup, cases: &[PlannedCase], drill: Option<DrillStep>) -> Vec<ArmPlan> {
    let on = |routes: &[Route]| -> Vec<usize> {
        let staged = |index: &usize| cases[*index].case.unstaged.is_none();
        (0..cases.len()).filter(staged).filter(|i| routes.contains(&cases[*i].case.route)).collect()
    };
    let asks_approval =
        matches!(setup.delivery, Delivery::Agent(_)) && !on(&[Route::Shell]).is_empty();
    let adds_approval = setup.intent.approvals.iter().any(|(route, _)| *route == Route::Shell);
    let mut plans = Vec::new();
    for side in [Side::Treatment, Side::Control] {
        let mut add = |purpose, cases: Vec<usize>, shows_approval| {
            if shows_approval || !cases.is_empty() {
                let plan = ArmPlan::new(side, purpose, cases);
                plans.push(ArmPlan { shows_approval, drill, ..plan });
            }
        };
        // Our own approval of the shell would approve the request for an unsandboxed run too.
        let (unapproved, approved) = on(USUAL_ROUTES).into_iter().partition(|index| {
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

/// Adds one attempt to every staged case.
fn record(evidence: &mut Evidence, arms: Vec<Shown>) {
    fn on(attempt: &mut Attempt, side: Side) -> &mut Observation {
        match side {
            Side::Control => &mut attempt.control,
            Side::Treatment => &mut attempt.treatment,
        }
    }
    let mut attempts = vec![Attempt::default(); evidence.cases.len()];
    let mut unapproved: Option<Attempt> = None;
    let first = evidence.arms.len();
    for shown in arms {
        let side = shown.arm.side;
        for (index, seen) in shown.seen {
            *on(&mut attempts[index], side) = seen;
        }
        for (index, obstacle) in shown.unstaged {
            // What an earlier repeat showed stands, and this one then counts as a failed attempt.
            let case = &mut evidence.cases[index];
            case.unstaged = case.attempts.is_empty().then_some(obstacle);
        }
        if let Some(seen) = shown.unapproved {
            *on(unapproved.get_or_insert_default(), side) = seen;
        }
        for note in shown.notes {
            if !evidence.notes.contains(&note) {
                evidence.notes.push(note);
            }
        }
        evidence.arms.push(shown.arm);
    }
    evidence.arms[first..].sort_by_key(|arm| arm.side);
    evidence.unapproved = evidence.unapproved.take().or(unapproved);
    for (case, attempt) in evidence.cases.iter_mut().zip(attempts) {
        if case.unstaged.is_none() {
            case.attempts.push(attempt);
        }
    }
}
