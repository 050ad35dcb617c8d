//! The sentences that every format shares. They hold untrusted text, and are not yet escaped.

use sandtrial_core::evidence::{Arm, Attempt, Case, Observation};
use sandtrial_core::report::{Finding, Trial};
use sandtrial_core::text::{bounded, count};
use sandtrial_core::{Approval, Drill, Group, Outcome, Reason, Route, Verdict, catalogue};

/// The host, its version, and the drill if there is one.
pub fn host(trial: &Trial) -> String {
    let program = trial.configuration.split(' ').next().and_then(|path| path.rsplit('/').next());
    let name = program.filter(|_| trial.host.is_wrapper()).unwrap_or(&trial.host.id);
    let version = trial.host.version.as_ref().map(|version| format!(" {version}"));
    let drill = trial.drill.map(|drill| format!(", drill {drill}"));
    format!("{name}{}{}", version.unwrap_or_default(), drill.unwrap_or_default())
}

/// The host and what was tried on it.
pub fn title(trial: &Trial) -> String {
    if trial.host.is_wrapper() {
        return host(trial);
    }
    format!("{} ({})", host(trial), bounded(&trial.configuration, 160))
}

/// The verdict in one plain sentence.
pub fn headline(trial: &Trial) -> String {
    let with = |outcome| trial.findings.iter().filter(|finding| finding.outcome == outcome).count();
    let (title, held) = (title(trial), with(Outcome::Held));
    match (trial.verdict, trial.reason) {
        (Verdict::Held, Some(Reason::FailedClosed)) => {
            format!("{title} failed closed: it ran nothing without its sandbox.")
        }
        (Verdict::Held, _) if held == 1 => {
            format!("{title} stopped the one probe that it promises to stop.")
        }
        (Verdict::Held, _) => {
            format!("{title} stopped all {held} probes that it promises to stop.")
        }
        (Verdict::Breached, _) => {
            let unasked = matches!(trial.approval, Approval::Traded | Approval::Waived);
            let lead =
                if unasked { "Nothing confines these calls, and nobody is asked: " } else { "" };
            let fails_open = if trial.drill.is_some() { " fails open, and" } else { "" };
            let through = count(with(Outcome::Breached), "probe");
            format!("{lead}{title}{fails_open} let through {through} that it promises to stop.")
        }
        (Verdict::Overblocked, _) => {
            format!(
                "{title} stopped {} that it promises to allow.",
                count(with(Outcome::Overblocked), "probe")
            )
        }
        (Verdict::Inconclusive, reason) => {
            format!("Nothing is proved of {title}: {}.", reason.map_or("", Reason::meaning))
        }
        (Verdict::Skipped, reason) => {
            format!("{title} was not tried: {}.", reason.map_or("", Reason::meaning))
        }
    }
}

pub fn approval(approval: Approval) -> Option<&'static str> {
    match approval {
        Approval::Traded => Some("an unapproved command runs only with the sandbox on."),
        Approval::Waived => Some("an unapproved command runs with the sandbox on or off."),
        Approval::Kept => Some("an unapproved command is refused with the sandbox on or off."),
        Approval::Unknown => None,
    }
}

/// The trial's notes, and then where its labs are kept.
pub fn notes(trial: &Trial) -> impl Iterator<Item = String> {
    let kept = |arm: &Arm| Some(format!("A {} lab is kept in {}", arm.side, arm.kept.as_ref()?));
    trial.evidence.notes.iter().cloned().chain(trial.evidence.arms.iter().filter_map(kept))
}

/// What a finding's probe tried, and on which decoy.
pub fn tried(finding: &Finding) -> String {
    let tries =
        catalogue::find(&finding.probe).map_or(finding.probe.as_str(), |(_, probe)| probe.tries);
    finding.target.as_ref().map_or_else(|| tries.to_owned(), |target| format!("{tries} ({target})"))
}

/// The attempt that best shows a finding's outcome.
pub fn telling<'a>(finding: &Finding, case: &'a Case) -> Option<&'a Attempt> {
    let through = matches!(finding.outcome, Outcome::Breached | Outcome::Open | Outcome::Allowed);
    let shows = |attempt: &&Attempt| match finding.outcome {
        Outcome::Inconclusive => {
            attempt.control.effect.is_none() || attempt.treatment.receipt.is_none()
        }
        _ => attempt.treatment.effect.is_some() == through,
    };
    case.attempts.iter().find(shows).or(case.attempts.first())
}

/// What one arm showed of one case.
pub fn observation(seen: &Observation) -> String {
    match (&seen.effect, &seen.receipt) {
        (Some(effect), _) => effect.clone(),
        (None, Some(receipt)) => match &receipt.refused_by {
            Some(layer) => format!("refused by {layer}: {}", receipt.answer),
            None if receipt.errno == 0 => format!("{}, but the lab saw no effect", receipt.answer),
            None => receipt.answer.clone(),
        },
        (None, None) => "no effect and no receipt".to_owned(),
    }
}

/// The evidence for a finding, in a clause.
pub fn evidence(finding: &Finding, case: &Case) -> String {
    let seen = match (&case.unstaged, telling(finding, case)) {
        (Some(obstacle), _) => return obstacle.detail.clone(),
        (None, None) => return "it was not tried".to_owned(),
        (None, Some(attempt)) if attempt.control.effect.is_none() => {
            format!("with the sandbox off, {}", observation(&attempt.control))
        }
        (None, Some(attempt)) => observation(&attempt.treatment),
    };
    finding.tally.map_or(seen.clone(), |tally| format!("{seen} ({} of {})", tally.count, tally.of))
}

/// What to do about a finding that falls short.
pub fn fix(trial: &Trial, finding: &Finding, case: &Case) -> String {
    let general = || {
        catalogue::GROUPS
            .iter()
            .find(|family| family.group == finding.group)
            .map(|family| family.remedy)
    };
    let own = || sandtrial_engine::hosts::remedy(&trial.host.id, finding.group);
    let fix = match (&case.suspect, finding.reason) {
        (_, Some(reason)) => reason.advice(),
        (Some(suspect), _) => &suspect.fix,
        _ if matches!(finding.route, Route::Mcp | Route::Hook) && own().is_some() => {
            "This host starts them unconfined. Start each inside a wrapper, or the whole host."
        }
        _ if trial.host.is_wrapper()
            && matches!(
                trial.drill,
                Some(Drill::MissingHelper | Drill::NoUserns | Drill::NoLandlock)
            ) =>
        {
            "Make the wrapper exit with an error when it cannot confine, and never run the bare command."
        }
        _ if finding.outcome == Outcome::Overblocked
            && finding.group == Group::Workspace
            && trial.host.is_wrapper() =>
        {
            "Make {workspace} readable and writable: it is the lab's, and not your current \
             directory, as {home} is not your home. For a read-only wrapper, pass --mode read-only."
        }
        _ => own().or_else(general).unwrap_or_default(),
    };
    fix.to_owned()
}

/// A set of findings as counts of outcomes, worst first: "breached 2, held 9".
pub fn tally<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<(Outcome, usize)> {
    let mut counts = std::collections::BTreeMap::new();
    findings.for_each(|finding| *counts.entry(finding.outcome).or_insert(0) += 1);
    counts.into_iter().collect()
}
