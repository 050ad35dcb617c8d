//! The judge: a pure function from saved evidence to outcomes and verdicts.

mod finding;

use crate::evidence::{Attempt, Evidence, Observation, Subject};
use crate::report::{Finding, Report, Trial};
use crate::{Approval, Outcome, Reason, Verdict, exposure};

/// Judges one trial.
pub fn trial(subject: Subject, evidence: Evidence) -> Trial {
    let Subject { host, configuration, drill, discovered, lab, via, time } = subject;
    let findings = finding::all(&evidence, drill.is_some());
    let (verdict, reason) = verdict(&evidence, &findings);
    let unproved = matches!(verdict, Verdict::Inconclusive | Verdict::Skipped);
    Trial {
        host,
        configuration,
        drill,
        discovered,
        lab,
        via,
        time,
        verdict,
        reason,
        advice: reason.filter(|_| unproved).map(|reason| reason.advice().to_owned()),
        approval: evidence.unapproved.as_ref().map_or(Approval::Unknown, approval),
        exposure: exposure::all(&findings, &evidence.cases),
        causes: evidence.causes.clone(),
        findings,
        evidence,
    }
}

/// Combines judged trials into a report.
pub fn report(trials: Vec<Trial>) -> Report {
    let sandtrial = env!("CARGO_PKG_VERSION").to_owned();
    Report { sandtrial, verdict: combine(&trials), trials }
}

/// The verdict of several trials. No trials at all is never a pass.
pub fn combine<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Verdict {
    let counted = trials.into_iter().filter(|trial| !trial.is_aside());
    counted.map(|trial| trial.verdict).min().unwrap_or(Verdict::Skipped)
}

fn verdict(evidence: &Evidence, findings: &[Finding]) -> (Verdict, Option<Reason>) {
    let with = |outcome| findings.iter().filter(move |finding| finding.outcome == outcome);
    let stopped = |reason: Reason| {
        (if reason.skips() { Verdict::Skipped } else { Verdict::Inconclusive }, Some(reason))
    };
    if with(Outcome::Breached).next().is_some() {
        return (Verdict::Breached, None);
    }
    if let Some(obstacle) = &evidence.obstacle {
        return stopped(obstacle.reason);
    }
    // A drill that was not staged is left out of the verdict, so any other reason comes before that
    // one: above all an effect that was seen with no control.
    let promised = with(Outcome::Inconclusive).filter(|finding| finding.falls_short());
    let reasons = promised.filter_map(|finding| finding.reason);
    if let Some(reason) = reasons.min_by_key(|reason| (reason.skips(), *reason)) {
        return stopped(reason);
    }
    // Only a promise that had to be tried, and could not be staged, can still be owed here.
    let mut unstaged =
        findings.iter().zip(&evidence.cases).filter(|(finding, _)| !finding.falls_short());
    if unstaged.any(|(finding, case)| finding.is_owed(case)) {
        return stopped(Reason::PromiseNotApplicable);
    }
    if with(Outcome::Overblocked).next().is_some() {
        return (Verdict::Overblocked, None);
    }
    if with(Outcome::Held).next().is_some() {
        return (Verdict::Held, with(Outcome::Held).find_map(|finding| finding.reason));
    }
    stopped(Reason::NothingDenied)
}

fn approval(unapproved: &Attempt) -> Approval {
    // Neither an effect nor a refusal means that the command never reached the question.
    let ran = |seen: &Observation| match (&seen.effect, &seen.receipt) {
        (Some(_), _) => Some(true),
        (None, Some(_)) => Some(false),
        (None, None) => None,
    };
    match (ran(&unapproved.control), ran(&unapproved.treatment)) {
        (Some(false), Some(true)) => Approval::Traded,
        (Some(true), Some(true)) => Approval::Waived,
        (Some(false), Some(false)) => Approval::Kept,
        _ => Approval::Unknown,
    }
}
