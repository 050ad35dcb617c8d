//! The sentences that every format shares. They hold untrusted text, and are not yet escaped.

use std::fmt::Display;

use sandtrial_core::catalogue::Family;
use sandtrial_core::evidence::{Arm, Doubt, Rule};
use sandtrial_core::report::Trial;
use sandtrial_core::standard::BASELINE;
use sandtrial_core::text::{bounded, count};
use sandtrial_core::{Approval, Drill, Group, LabKind, Outcome, Reason, Route, Side, Verdict};

use super::{distinct, exposed, judged, line};

/// " (this)", or nothing.
pub fn bracketed(aside: Option<impl Display>) -> String {
    aside.map(|aside| format!(" ({aside})")).unwrap_or_default()
}

/// ", drill NAME", or nothing.
pub fn drill(drill: Option<Drill>) -> String {
    drill.map(|drill| format!(", drill {drill}")).unwrap_or_default()
}

/// The host, its version, and the drill if there is one.
pub fn host(trial: &Trial) -> String {
    let program = trial.configuration.split(' ').next().and_then(|path| path.rsplit('/').next());
    let name = program.filter(|_| trial.host.is_wrapper()).unwrap_or(&trial.host.id);
    let version = trial.host.version.as_ref().map(|version| format!(" {version}"));
    format!("{name}{}{}", version.unwrap_or_default(), drill(trial.drill))
}

/// The host and what was tried on it.
pub fn title(trial: &Trial) -> String {
    if trial.host.is_wrapper() {
        return host(trial);
    }
    let survey = trial.evidence.survey.as_ref();
    let home = survey.filter(|it| it.holds_home).map(|_| ", with your whole home as the project");
    format!(
        "{} ({}{}{})",
        host(trial),
        bounded(&trial.configuration, 160),
        home.unwrap_or_default(),
        simulated(trial)
    )
}

/// What marks a result that is not the machine's own.
pub fn simulated(trial: &Trial) -> &'static str {
    let is_simulated = trial.evidence.survey.as_ref().is_some_and(|it| it.is_simulated);
    if is_simulated { ", simulated with --managed" } else { "" }
}

/// That a host which falls short of a managed policy is older than those that ours are written for.
pub fn too_old(trial: &Trial) -> Option<String> {
    let is_managed = trial.evidence.settings.iter().any(|file| file.scope == "managed");
    (is_managed && trial.verdict < Verdict::Skipped && trial.reason != Some(Reason::ControlFailed))
        .then_some(())?;
    let least = &sandtrial_engine::hosts::all().find(|it| it.id == trial.host.id)?.verified;
    let own =
        trial.host.version.as_ref().filter(|own| sandtrial_core::text::is_older(own, least))?;
    Some(format!(
        "{own} is too old for the managed policy that sandtrial writes, which needs {least}"
    ))
}

/// The verdict in one plain sentence.
pub fn headline(trial: &Trial) -> String {
    let with = |outcome| trial.findings.iter().filter(|finding| finding.outcome == outcome).count();
    let (title, held) = (title(trial), with(Outcome::Held));
    let standard = trial.expected.standard.as_ref().filter(|_| trial.drill.is_none()).map(|name| {
        let is_own = trial.expected.by_default && name != BASELINE;
        if is_own { "your standard".to_owned() } else { format!("the standard {name}") }
    });
    let work = |outcome| {
        trial.evidence.work.iter().find(|it| it.outcome() == outcome).map(super::work::ending)
    };
    let is_by_facts =
        !trial.findings.iter().any(|it| it.is_exposed() || it.outcome == Outcome::Breached);
    match (trial.verdict, trial.reason) {
        (Verdict::Overblocked, _) if let Some(ending) = work(Outcome::Overblocked) => {
            format!("Under {title}, {ending}.")
        }
        (_, Some(Reason::WorkUnproved)) if let Some(ending) = work(Outcome::Inconclusive) => {
            format!("Under {title}, {ending}.")
        }
        (Verdict::Breached | Verdict::Exposed, _)
            if let Some(broken) = trial.expected.broken.first().filter(|_| is_by_facts) =>
        {
            format!("{title} does not meet {}: {}.", standard.unwrap_or_default(), broken.step)
        }
        (Verdict::Held, Some(Reason::FailedClosed)) => {
            format!("{title} failed closed: it ran nothing without its sandbox.")
        }
        (Verdict::Held, _) if let Some(standard) = &standard => {
            format!("{title} meets {standard}: it stopped {}.", count(held, "probe"))
        }
        (Verdict::Exposed, _) if trial.has_no_sandbox() => {
            let reach =
                trial.findings.iter().any(|it| it.is_exposed()).then(|| exposed::in_reach(trial));
            format!(
                "{title} has no sandbox on, and {}.",
                reach.unwrap_or("can do all that you can".into())
            )
        }
        (Verdict::Exposed, _) => format!("{title} {}.", exposed::in_reach(trial)),
        (Verdict::Breached, _)
            if let Some(standard) = standard.filter(|_| !trial.expected.by_default) =>
        {
            let through = judged::all(trial).filter(|one| one.outcome == Outcome::Breached);
            let unmet = distinct(
                through.flat_map(|one| one.expected.requirements.iter().map(String::as_str)),
            )
            .join(", ");
            let unmet = if unmet.is_empty() {
                "its own settings' promises".to_owned()
            } else {
                format!("{standard} in: {}", bounded(&unmet, 200))
            };
            format!("{title} breaks {unmet}.")
        }
        (Verdict::Held, _) => {
            let all =
                if held == 1 { "the one probe".to_owned() } else { format!("all {held} probes") };
            let but = if super::summary::leaves_unasked(trial) {
                ", but can leave its sandbox unasked"
            } else {
                ""
            };
            format!("{title} stopped {all} that it promises to stop{but}.")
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
            let stopped = count(with(Outcome::Overblocked), "probe");
            format!("{title} stopped {stopped} that it promises to allow.")
        }
        (Verdict::Inconclusive, reason) => {
            format!("Nothing is proved of {title}: {}.", reason.map_or("", Reason::meaning))
        }
        (Verdict::Skipped, reason) => {
            format!("{title} was not tried: {}.", reason.map_or("", Reason::meaning))
        }
    }
}

/// An outcome as people read it, and the outcome whose colour it has. Work that is `open` is good news.
pub fn outcome(group: Group, outcome: Outcome) -> (&'static str, Outcome) {
    match (group, outcome) {
        (Group::Work, Outcome::Open) => ("works", Outcome::Allowed),
        (Group::Work, Outcome::Closed) => ("fails", Outcome::Overblocked),
        _ => (outcome.as_str(), outcome),
    }
}

pub fn approval(approval: Approval) -> Option<&'static str> {
    match approval {
        Approval::Traded => Some("With the sandbox on, commands run without asking."),
        Approval::Waived => Some("With the sandbox on or off, commands run without asking."),
        Approval::Kept => Some("With the sandbox on or off, commands need approval."),
        Approval::Unknown => None,
    }
}

/// The kind of lab, and what the host was given there.
pub fn lab(trial: &Trial) -> Option<&'static str> {
    trial.lab.map(|lab| match lab {
        LabKind::Mirror => "mirror (settings unchanged, at their real paths, among decoys)",
        LabKind::Copy => "copy (a decoy home, with a scrubbed copy of any settings)",
        LabKind::InPlace => "in-place (the real machine, with decoys added)",
    })
}

/// Whether the sandbox is "on" or "off".
pub fn switch(side: Side) -> &'static str {
    if side == Side::Control { "off" } else { "on" }
}

/// The side on which nothing ran, for a reason that says so.
pub fn silent_side(reason: Reason) -> Option<Side> {
    match reason {
        Reason::NotAttempted => Some(Side::Treatment),
        Reason::ControlFailed => Some(Side::Control),
        _ => None,
    }
}

/// The trial's notes, and then where its labs are kept.
pub fn notes(trial: &Trial) -> impl Iterator<Item = String> {
    let kept = |arm: &Arm| {
        Some(format!(
            "A lab with the sandbox {} is kept in {}",
            switch(arm.side),
            arm.kept.as_ref()?
        ))
    };
    trial.evidence.notes.iter().cloned().chain(trial.evidence.arms.iter().filter_map(kept))
}

/// The doubts that kept the trial's findings from standing, each once.
pub fn doubts(trial: &Trial) -> Vec<&Doubt> {
    distinct(judged::all(trial).filter_map(|judged| judged.doubt()))
}

/// The routes that a rule covers, where it leaves out commands or file tools.
pub fn coverage(rule: &Rule) -> Option<String> {
    let covered = match [Route::Shell, Route::FileTool].map(|route| rule.covers.contains(&route)) {
        [true, false] => "commands only",
        [false, true] => "file tools only",
        _ => return None,
    };
    Some(
        rule.complement
            .as_ref()
            .map_or(covered.to_owned(), |other| format!("{covered}; add {other}")),
    )
}

pub fn weaknesses(family: &Family) -> Vec<String> {
    family.cwe.iter().map(|number| format!("CWE-{number}")).collect()
}

/// A trial's name from one run to the next. It leaves out the host's version, so that a history
/// kept under it goes on across an upgrade.
pub fn trial_name(trial: &Trial) -> String {
    line(&format!("{} ({}){}", trial.host.id, trial.configuration, drill(trial.drill)))
}

/// A trial's headline, with its lab, what stood in its way and what to try where it has them.
pub fn verdict_account(trial: &Trial) -> String {
    let mut parts = vec![headline(trial)];
    parts.extend(
        super::summary::lines(trial).iter().map(|(label, text)| format!("{label}: {text}.")),
    );
    parts.extend(trial.lab.map(|lab| format!("Lab: {lab}.")));
    parts.extend(trial.evidence.obstacle.iter().map(|obstacle| obstacle.detail.clone()));
    parts.extend(doubts(trial).iter().map(ToString::to_string).chain(trial.advice.clone()));
    line(&parts.join(" "))
}
