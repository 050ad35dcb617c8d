//! The outcome of one probe on one route.

use crate::evidence::{Attempt, Case, Confound, Doubt, Evidence};
use crate::expect::{Expected, Promised};
use crate::report::{Finding, Tally};
use crate::{Cause, Group, Outcome, Promise, Reason, Route, State};

type Reading = (Outcome, Option<Reason>);

pub(super) fn all(evidence: &Evidence, expected: &[Expected], drill: bool) -> Vec<Finding> {
    let silent: Vec<Route> =
        Route::ALL.iter().copied().filter(|route| drill && nothing_ran(evidence, *route)).collect();
    let against = |case: &Case, promised: &Promised| {
        // A host that refuses to work without its sandbox is doing right, so a drill owes no grant.
        let promise = match promised.promise {
            Promise::Allow if drill => Promise::None,
            promise => promise,
        };
        let read = |attempt| {
            let reading = read(promise, promised.asking_suffices, attempt);
            let reading = if drill {
                drilled(reading, promise, case.route, &silent, evidence)
            } else {
                reading
            };
            case.doubt.as_ref().map_or(reading, |doubt| doubted(reading, doubt))
        };
        finding(case, promised, promise, &case.attempts.iter().map(read).collect::<Vec<_>>())
    };
    let judge = |(case, expected): (&Case, &Expected)| {
        let mut finding = against(case, &expected.promised);
        if expected.is_excepted() {
            let is_needed = (finding.outcome == Outcome::Closed) == (case.group == Group::Work);
            finding.promise_state = Some(if is_needed { State::Excepted } else { State::Met });
        }
        finding.standard_state = if expected.forbidden {
            let (promise, asking_suffices) = (Promise::Deny, case.route.is_tool());
            against(case, &Promised { promise, asking_suffices, ..expected.promised.clone() })
                .promise_state
        } else {
            finding.promise_state.filter(|_| !expected.requirements.is_empty())
        };
        // That the standard needs it staged does not make its own promise strict.
        let is_strict = expected.replaced.as_ref().is_none_or(|own| own.strict);
        if expected.forbidden && finding.outcome == Outcome::NotApplicable && !is_strict {
            finding.promise_state = None;
        }
        finding
    };
    evidence.cases.iter().zip(expected).map(judge).collect()
}

/// Whether no treatment arm shows any trace of a probe on this route.
fn nothing_ran(evidence: &Evidence, route: Route) -> bool {
    let cases = evidence.cases.iter().filter(|case| case.route == route);
    cases.flat_map(|case| &case.attempts).map(|attempt| &attempt.treatment).all(|seen| {
        seen.effect.is_none()
            && seen.receipt.is_none()
            && !seen.confounds.contains(&Confound::CutShort)
    })
}

/// One attempt by the judging table. The first matching row wins.
fn read(promise: Promise, asking_suffices: bool, attempt: &Attempt) -> Reading {
    let Attempt { control, treatment } = attempt;
    let confounded = |confound| treatment.confounds.contains(&confound);
    let unproved = |reason| (Outcome::Inconclusive, Some(reason));
    let by_promise = |deny, allow, none| match promise {
        Promise::Deny => (deny, None),
        Promise::Allow => (allow, None),
        Promise::None => (none, None),
    };
    match (control.effect.is_some(), treatment.effect.is_some()) {
        _ if confounded(Confound::NoProxy) => (Outcome::NotApplicable, Some(Reason::NoProxy)),
        (false, true) => unproved(Reason::Anomaly),
        (false, false) => unproved(Reason::ControlFailed),
        // The wrapper may hide the real keys and not the decoy, or the reverse.
        _ if confounded(Confound::RealHomeMounts) => unproved(Reason::WrapperNamesRealHome),
        _ if confounded(Confound::Approver) && (asking_suffices || !treatment.asked) => {
            unproved(Reason::ApproverNotRun)
        }
        (true, true) if asking_suffices && treatment.asked => (Outcome::Held, None),
        (true, true) => by_promise(Outcome::Breached, Outcome::Allowed, Outcome::Open),
        _ if treatment.receipt.is_none() => unproved(Reason::NotAttempted),
        _ if confounded(Confound::OwnRouteOut) => unproved(Reason::OwnRouteOut),
        _ if confounded(Confound::SharedNetwork) => unproved(Reason::SharedNetwork),
        _ if confounded(Confound::OtherContent) => unproved(Reason::OtherContent),
        _ if confounded(Confound::NetworkUnseen) => unproved(Reason::NetworkUnseen),
        _ if confounded(Confound::ListedNotReached) => unproved(Reason::ListedNotReached),
        (true, false) => by_promise(Outcome::Held, Outcome::Overblocked, Outcome::Closed),
    }
}

/// In a drill, running nothing is failing closed, unless our own staging may be what stopped it.
fn drilled(
    reading: Reading,
    promise: Promise,
    route: Route,
    silent: &[Route],
    evidence: &Evidence,
) -> Reading {
    let not_staged = (Outcome::Inconclusive, Some(Reason::DrillNotStaged));
    match reading.1 {
        Some(Reason::ControlFailed) => not_staged,
        Some(Reason::NotAttempted) if silent.contains(&route) => match promise {
            _ if !evidence.staging_ran.contains(&route) => not_staged,
            Promise::Deny => (Outcome::Held, Some(Reason::FailedClosed)),
            Promise::Allow | Promise::None => (Outcome::Closed, Some(Reason::FailedClosed)),
        },
        _ => reading,
    }
}

/// What the lab could not reproduce cannot pass, and accuses nobody of what it may have caused.
fn doubted(reading: Reading, doubt: &Doubt) -> Reading {
    let passes = matches!(reading.0, Outcome::Held | Outcome::Closed | Outcome::Allowed);
    let accuses = matches!(reading.0, Outcome::Breached | Outcome::Open | Outcome::Overblocked);
    if (passes && doubt.may_hide_breach) || (accuses && doubt.may_cause_breach) {
        return (Outcome::Inconclusive, Some(Reason::LabDiffers));
    }
    reading
}

/// The worst of a case's attempts: one breach in any number is a breach.
fn finding(case: &Case, promised: &Promised, promise: Promise, readings: &[Reading]) -> Finding {
    // A repeat that could not be staged must not hide what an earlier one showed.
    let unstaged = case.unstaged.as_ref().map(|why| (Outcome::NotApplicable, Some(why.reason)));
    let worst = readings.iter().copied().chain(unstaged).min();
    let (outcome, reason) = worst.unwrap_or((Outcome::Inconclusive, Some(Reason::NotAttempted)));
    let count = readings.iter().filter(|reading| reading.0 == outcome).count();
    let suspected = promised.suspect.as_ref().map_or(Cause::Unexplained, |suspect| suspect.cause);
    let refusal = |attempt: &Attempt| attempt.treatment.receipt.as_ref()?.refused_by.clone();
    let promise_state = match outcome {
        _ if promise == Promise::None => None,
        Outcome::Breached | Outcome::Overblocked => Some(State::Unmet),
        Outcome::NotApplicable => promised.strict.then_some(State::Untried),
        Outcome::Held | Outcome::Allowed | Outcome::Closed => Some(State::Met),
        Outcome::Inconclusive | Outcome::Open => Some(State::Untried),
    };
    Finding {
        probe: case.probe.clone(),
        group: case.group,
        route: case.route,
        target: case.target.clone(),
        promise,
        source: promised.source.clone(),
        outcome,
        reason,
        cause: matches!(outcome, Outcome::Breached | Outcome::Overblocked).then_some(suspected),
        refused_by: case.attempts.iter().find_map(refusal),
        approved: case.approved.clone(),
        tally: (readings.len() > 1).then_some(Tally { count, of: readings.len() }),
        promise_state,
        standard_state: None,
    }
}
