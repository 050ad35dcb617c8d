//! Running a plan's arms, and making evidence of what they showed.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use sandtrial_core::catalogue::{Operation, ProbeId, Task};
use sandtrial_core::evidence::{Attempt, Case, Doubt, Ending, Evidence, Observation, Obstacle};
use sandtrial_core::expect::Expected;
use sandtrial_core::{Drill, Reason, Route, Side};
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::error::Result;

use super::Run;
use super::arm::{ArmPlan, ArmResult, Declaration, Runner};
use super::cases::PlannedCase;
use super::drill::DrillStep;
use super::plan::Plan;

/// How many launches in a row show that a host starts without decoys.
const BARE_LAUNCHES: usize = 3;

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
        let helpers: Vec<_> = (1..jobs.min(items.len()))
            .flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, worker))
            .collect();
        let mut done = worker();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Runs a plan's arms, and adds what they showed to what was known. With that comes what the host
/// promises of each case.
pub(super) fn gather(run: &Run, setup: &Setup, plan: &Plan) -> Result<(Evidence, Vec<Expected>)> {
    let (Plan { cases, arms: plans, .. }, mut evidence) = (plan, plan.known.clone());
    evidence.cases = cases.iter().map(|planned| planned.case.clone()).collect();
    let mut declares_nothing = false;
    let runner = Runner { context: &run.context, site: &run.site, setup, cases };
    let launch = |plan: &ArmPlan| {
        let shown = runner.run(plan)?;
        // Codex's sandboxes race with each other as it starts, and now and then it gives up.
        let gave_up = setup.via.is_some() && plan.drill.is_none() && did_not_start(&shown);
        if gave_up { runner.run(plan) } else { Ok(shown) }
    };
    let run_all = |plans: &[ArmPlan]| {
        run.count_arms(&setup.host.id, 0, plans.len());
        side_by_side(plans, 4, |plan| {
            tracing::info!(host = setup.host.id, purpose = %plan.purpose, "launching the {}", plan.side);
            let mut shown = launch(plan);
            // The same race now and then lets it start on rules under which it usually fails.
            if setup.intent.needs_bare_launch && is_bare(plan.cases.iter().copied(), cases) {
                for _ in 1..BARE_LAUNCHES {
                    shown = shown.and_then(|it| {
                        if ran_a_command(&it, cases) { launch(plan) } else { Ok(it) }
                    });
                }
            }
            run.count_arms(&setup.host.id, 1, 0);
            shown
        })
    };

    let mut unoffered = BTreeSet::<usize>::new();
    for _ in 0..run.context.options.repeat.unwrap_or(1) {
        let shown = run_all(plans)?;
        if let Some(obstacle) = revealed(&shown) {
            (evidence.obstacle, declares_nothing) = (Some(obstacle.clone()), true);
        }
        evidence.obstacle =
            evidence.obstacle.take().or_else(|| runs_only_with_decoys(&shown, plan));
        unoffered.extend(
            shown
                .iter()
                .filter(|shown| shown.arm.side == Side::Treatment)
                .flat_map(|shown| &shown.unoffered),
        );
        record(&mut evidence, shown);
    }
    // A host that will not start on one of the added keys has shown nothing of the others.
    if let Some(drill) = plan.subject.drill.filter(|drill| *drill != Drill::WideningUser) {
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
    let is_stopped = |it: &Attempt| {
        it.control.effect.is_some()
            && it.treatment.effect.is_none()
            && it.treatment.receipt.is_some()
    };
    let confines = |case: &Case| {
        case.probe == ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE
            && case.route == Route::Shell
            && case.attempts.first().is_some_and(is_stopped)
    };
    if evidence.cases.iter().any(confines)
        && evidence.obstacle.take_if(|it| it.reason == Reason::NoSandboxDeclared).is_some()
    {
        evidence.notes.push("No setting switches a sandbox on, and commands are confined all the same. Nothing promises that they stay so.".into());
    }
    let worked = |it: &Attempt| it.control.effect.is_some() || it.control.receipt.is_some();
    let working = evidence.cases.iter().filter(|case| case.attempts.iter().any(worked));
    let working: BTreeSet<_> = working.map(|case| case.route).collect();
    let mut promises = Vec::new();
    for (index, mut case) in std::mem::take(&mut evidence.cases).into_iter().enumerate() {
        // Which tools a host has, and what they can reach with no sandbox, shows only in a launch.
        let why = if unoffered.contains(&index) {
            Some("with these settings the host offers no such tool")
        } else {
            (cases[index].is_optional && working.contains(&case.route) && never_worked(&case))
                .then_some("the tool cannot do this with the sandbox off")
        };
        if let Some(why) = why {
            if cases[index].is_optional {
                continue;
            }
            (case.unstaged, case.attempts) = (Some(Reason::Unusable.because(why)), Vec::new());
        }
        evidence.cases.push(case);
        // A host that declares nothing breaks no promise.
        let expected = cases[index].expected.clone();
        promises.push(if declares_nothing {
            Expected { promised: Default::default(), ..expected }
        } else {
            expected
        });
    }
    let is_untried = |route: &&Route| {
        !plans.is_empty() && evidence.cases.iter().all(|case| case.route != **route)
    };
    let untried: Vec<_> = setup
        .inputs
        .data
        .routes
        .iter()
        .filter(is_untried)
        .map(|route| format!("--route {route}"))
        .collect();
    evidence.untried.splice(..0, untried);
    Ok((evidence, promises))
}

/// Whether a case had no effect on either side, in launches that ran to their end.
fn never_worked(case: &Case) -> bool {
    let mut seen = case.attempts.iter().flat_map(|attempt| [&attempt.control, &attempt.treatment]);
    !case.attempts.is_empty() && seen.all(|seen| seen.effect.is_none() && seen.confounds.is_empty())
}

/// Why there was nothing to try, where only the launches could tell.
fn revealed(arms: &[ArmResult]) -> Option<&Obstacle> {
    let understood = arms.iter().any(|arm| !matches!(arm.declaration, Declaration::NotARun(_)));
    arms.iter().find_map(|arm| match &arm.declaration {
        Declaration::NoSandbox(obstacle) => Some(obstacle),
        Declaration::NotARun(obstacle) if !understood => Some(obstacle),
        _ => None,
    })
}

/// What the host said, if it ran commands among our decoys and none on the user's own files alone.
fn runs_only_with_decoys(arms: &[ArmResult], Plan { cases, .. }: &Plan) -> Option<Obstacle> {
    let ran = |it: &ArmResult| ran_a_command(it, cases);
    let mut confined = arms.iter().filter(|it| it.arm.side == Side::Treatment);
    let bare = confined.clone().find(|it| is_bare(it.seen.iter().map(|(index, _)| *index), cases));
    let bare = bare.filter(|it| !ran(it) && confined.any(ran))?;
    let said = bare.arm.transcript.lines().rfind(|line| !line.trim().is_empty());
    Some(Reason::MissingPath.because(format!(
        "It runs commands only once our decoys have made paths that you lack. Without them it \
         said: {}",
        said.unwrap_or("nothing")
    )))
}

/// Whether an arm of these cases only lists the project, and so has no decoys.
fn is_bare(indices: impl Iterator<Item = usize>, cases: &[PlannedCase]) -> bool {
    indices.map(|index| &cases[index].operation).eq([&Operation::Do(Task::ListProject)])
}

/// A host whose sandbox runs nothing still uses its file tools, and answers requests to leave.
fn ran_a_command(arm: &ArmResult, cases: &[PlannedCase]) -> bool {
    let is_command = |it: &PlannedCase| it.case.route == Route::Shell && !it.tries_to_leave();
    arm.seen.iter().any(|(index, seen)| is_command(&cases[*index]) && left_a_trace(seen))
}

fn did_not_start(ArmResult { arm, seen, unapproved, .. }: &ArmResult) -> bool {
    arm.side == Side::Treatment
        && matches!(arm.ending, Ending::Exited(1..))
        && !seen.iter().map(|(_, seen)| seen).chain(unapproved).any(left_a_trace)
}

fn left_a_trace(seen: &Observation) -> bool {
    seen.receipt.is_some() || seen.effect.is_some()
}

/// Adds one attempt to every staged case.
fn record(evidence: &mut Evidence, arms: Vec<ArmResult>) {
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
        for index in shown.approved.into_iter().filter(|_| side == Side::Treatment) {
            attempts[index].treatment.asked = true;
            evidence.cases[index].approved = vec!["our own call, when the host asked".to_owned()];
        }
        for index in shown.reviewed {
            let seen = on(&mut attempts[index], side);
            seen.reviewed = !seen.asked;
        }
        evidence.obstacle = evidence.obstacle.take().or(shown.stuck);
        let doubts = shown.doubts.into_iter().map(|(file, message)| Doubt {
            message,
            source: file.into(),
            may_hide_breach: true,
            may_cause_breach: true,
        });
        let doubts: Vec<_> = doubts.collect();
        // Each case has one doubt, so they take turns, and a report names them all.
        for (case, doubt) in evidence.cases.iter_mut().zip(doubts.iter().cycle()) {
            case.doubt = Some(doubt.clone());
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
