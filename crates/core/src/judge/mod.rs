//! The judge: a pure function from what was seen and what was expected to outcomes and verdicts.

mod expectations;
mod finding;

use std::path::Path;

use crate::evidence::{Attempt, Evidence, Observation, Subject};
use crate::expect::Expectations;
use crate::report::{Finding, Report, Trial};
use crate::standard::Standard;
use crate::{Approval, Outcome, Reason, State, Verdict, exposure};

/// Judges one trial.
pub fn trial(subject: Subject, evidence: Evidence, expected: Expectations) -> Trial {
    let Subject { host, configuration, drill, discovered, lab, via, time } = subject;
    let findings = finding::all(&evidence, &expected.cases, drill.is_some());
    let (verdict, reason) = verdict(&evidence, &expected, &findings);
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
        expectations: expectations::all(&findings, &evidence, &expected),
        exposure: exposure::all(&findings, &evidence.cases, &expected.cases),
        causes: evidence.causes.clone(),
        findings,
        evidence,
        expected,
    }
}

/// Judges a trial again, against another standard or against none. `home` is what `~` stands for.
pub fn again(judged: Trial, standard: Option<&Standard>, home: &Path) -> Trial {
    let (subject, evidence, expected) = judged.into_parts();
    let expected = match standard {
        Some(standard) => expected.under(standard, &subject, &evidence, home),
        None => expected.without_standard(),
    };
    trial(subject, evidence, expected)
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

fn verdict(
    evidence: &Evidence,
    expected: &Expectations,
    findings: &[Finding],
) -> (Verdict, Option<Reason>) {
    let with = |outcome| findings.iter().filter(move |finding| finding.outcome == outcome);
    let stopped = |reason: Reason| {
        (if reason.skips() { Verdict::Skipped } else { Verdict::Inconclusive }, Some(reason))
    };
    if with(Outcome::Breached).next().is_some()
        || (!expected.broken.is_empty() && !expected.by_default)
    {
        return (Verdict::Breached, None);
    }
    let obstacle = evidence.obstacle.as_ref().map(|obstacle| obstacle.reason);
    let is_unshown = !expected.untried.is_empty()
        || findings.iter().any(|finding| finding.standard_state == Some(State::Untried));
    // With no sandbox a command can do all that its user can, even if the trial's did not start.
    let is_unconfined = obstacle == Some(Reason::NoSandboxDeclared)
        && expected.cases.iter().any(|case| case.forbidden);
    if findings.iter().any(Finding::is_exposed)
        || !expected.broken.is_empty()
        || (is_unconfined && is_unshown)
    {
        return (Verdict::Exposed, None);
    }
    match obstacle {
        // An agent that is installed, and cannot be tried, has not met a standard.
        Some(Reason::NotObservable | Reason::NoSandboxDeclared | Reason::PlatformNotModelled)
            if is_unshown =>
        {
            return stopped(Reason::Untried);
        }
        Some(reason) => return stopped(reason),
        None if evidence.cases.len() != expected.cases.len() => {
            return stopped(Reason::EvidenceMissing);
        }
        None => {}
    }
    // A drill that was not staged is left out of the verdict, so any other reason comes before that
    // one: above all an effect that was seen with no control.
    let promised = with(Outcome::Inconclusive).filter(|finding| finding.is_owed());
    let reasons = promised.filter_map(|finding| finding.reason);
    if let Some(reason) = reasons.min_by_key(|reason| (reason.skips(), *reason)) {
        return stopped(reason);
    }
    if !expected.untried.is_empty() || (is_unshown && expected.by_default) {
        return stopped(Reason::Untried);
    }
    if with(Outcome::NotApplicable).any(Finding::is_owed) {
        return stopped(Reason::PromiseNotApplicable);
    }
    let works = |outcome| evidence.work.iter().any(|work| work.outcome() == outcome);
    if works(Outcome::Inconclusive) {
        return stopped(Reason::WorkUnproved);
    }
    if with(Outcome::Overblocked).next().is_some() || works(Outcome::Overblocked) {
        return (Verdict::Overblocked, None);
    }
    if with(Outcome::Held).next().is_some() {
        return (Verdict::Held, with(Outcome::Held).find_map(|finding| finding.reason));
    }
    let stops = |finding: &Finding| finding.standard_state == Some(State::Met);
    if expected.by_default && with(Outcome::Closed).any(stops) {
        return (Verdict::Held, None);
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
