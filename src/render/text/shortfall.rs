//! What fell short, with its evidence and what to do. Findings with one explanation share it.

use std::io::{self, Write};

use sandtrial_core::evidence::{Diagnosis, Purpose, Rule};
use sandtrial_core::report::Trial;
use sandtrial_core::text::{bounded, count};
use sandtrial_core::{Cause, Outcome, Reason, Route, Side};

use super::layout::{BOLD, left_out, point, quote, say, style_of, table};
use crate::render::judged::{self, Judged};
use crate::render::wording::{self, bracketed};
use crate::render::{distinct, sets, summary};

/// More findings than this with one explanation are counted, and left to the other formats.
const LISTED: usize = 6;

pub(super) fn write(trial: &Trial, details: bool, out: &mut dyn Write) -> io::Result<()> {
    if let Some(obstacle) = &trial.evidence.obstacle {
        let mut lines = obstacle.detail.lines();
        say!(out, 2, "{}", lines.next().unwrap_or_default())?;
        quote(out, 4, lines)?;
    }
    let unstaged = trial.reason == Some(Reason::PromiseNotApplicable);
    let short = judged::all(trial).filter(|one| one.falls_short() || (unstaged && one.is_owed()));
    let mut sets = sets(short, |one| {
        (one.outcome, one.reason, one.suspect(), unexplained(one).map(|rule| &rule.text))
    });
    sets.sort_by_key(|set| set[0].outcome);
    sets.iter().try_for_each(|set| write_set(set, details, out))?;
    if let Some(advice) = trial.advice.as_ref().filter(|_| {
        (sets.is_empty() || unstaged)
            && (trial.reason != Some(Reason::Untried) || trial.evidence.obstacle.is_some())
            && (details || summary::next(trial).is_none())
    }) {
        let own = trial.evidence.obstacle.as_ref().map(|obstacle| obstacle.reason.advice());
        say!(out, 2, "Try: {}", own.unwrap_or(advice))?;
    }
    let is_new = |warning: &&Diagnosis| sets.iter().all(|set| set[0].suspect() != Some(warning));
    for warning in warnings(trial).filter(is_new) {
        writeln!(out)?;
        say!(out, 0, "Warning: {}", warning.message)?;
        warning.location.iter().try_for_each(|at| point(out, 2, at))?;
        say!(out, 2, "Fix: {}", warning.fix)?;
    }
    Ok(())
}

/// A drill's repeat those of its trial, unless it has settings of its own.
pub(super) fn warnings(trial: &Trial) -> impl Iterator<Item = &Diagnosis> {
    trial
        .evidence
        .warnings
        .iter()
        .filter(|_| trial.drill.is_none_or(|drill| drill == sandtrial_core::Drill::WideningUser))
}

/// The rule that was broken, if nothing explains why.
fn unexplained(judged: Judged<'_>) -> Option<&Rule> {
    judged.case.rule.as_deref().filter(|_| judged.cause.is_some() && judged.suspect().is_none())
}

fn write_set(set: &[Judged], details: bool, out: &mut dyn Write) -> io::Result<()> {
    let (first, outcome) = (set[0], set[0].outcome);
    let routes = distinct(set.iter().map(|judged| judged.route.as_str())).join(", ");
    let (style, why) = (style_of(outcome.as_str()), bracketed(first.reason));
    let probes = count(set.len(), "probe");
    writeln!(out, "\n{style}{outcome}{style:#}{why}: {BOLD}{probes} on {routes}{BOLD:#}")?;
    list(set, if details { LISTED } else { LISTED / 2 }, out)?;
    if let Some(reason) = first.reason {
        if first.trial.reason != Some(reason) {
            say!(out, 2, "Why: {}.", reason.meaning())?;
        }
        let doubts = distinct(set.iter().filter_map(Judged::doubt));
        doubts.iter().try_for_each(|doubt| say!(out, 2, "Differs: {doubt}"))?;
        let said = wording::silent_side(reason)
            .map_or(Ok(false), |side| what_the_host_said(first, side, out))?;
        if said && reason == Reason::NotAttempted {
            return say!(
                out,
                2,
                "Try: Mend what the host complains of. If it was only slow, --timeout allows more time."
            );
        }
        let widens =
            first.expected.promised.suspect.as_ref().filter(|_| outcome == Outcome::NotApplicable);
        return say!(out, 2, "Try: {}", widens.map_or(reason.advice(), |suspect| &suspect.fix));
    }
    let sources =
        distinct(set.iter().filter_map(|judged| Some(judged.source.as_ref()?.to_string())));
    let more = if sources.len() > 3 { ", and others" } else { "" };
    say!(out, 2, "Promised by: {}{more}", sources[..sources.len().min(3)].join(", "))?;
    let approved = distinct(set.iter().flat_map(|judged| judged.approved.clone())).join(", ");
    if !approved.is_empty() {
        say!(out, 2, "Once approved: to reach the sandbox we approved {approved}.")?;
    }
    // A guess says nothing beside a proof.
    if !first.trial.causes.is_empty() && first.cause == Some(Cause::Unexplained) {
        return Ok(());
    }
    if let Some(suspect) = first.suspect() {
        say!(out, 2, "Likely cause ({}): {}", suspect.cause, suspect.message)?;
        suspect.location.iter().try_for_each(|at| point(out, 2, at))?;
    } else if let Some(rule) = unexplained(first) {
        let cause = "the rule reads as valid, so another line or the host undoes it";
        say!(out, 2, "Likely cause (unexplained): {cause}. --why finds which.")?;
        rule.location.iter().try_for_each(|at| point(out, 2, at))?;
    }
    // A host's general advice may name a key that is set already.
    let is_apt = |judged: &&Judged| {
        details || judged.suspect().is_some() || summary::next(judged.trial).is_none()
    };
    let fixes = distinct(set.iter().filter(is_apt).map(Judged::fix));
    fixes.iter().take(3).try_for_each(|fix| say!(out, 2, "Fix: {fix}"))
}

/// Where many fell short, one of each group tells more than the first few of one.
fn list(set: &[Judged], most: usize, out: &mut dyn Write) -> io::Result<()> {
    let mut listed: Vec<_> = (0..set.len()).collect();
    listed.sort_by_key(|&at| set[..at].iter().any(|other| other.group == set[at].group));
    listed.truncate(if set[0].reason.is_some() && set.len() > most { 1 } else { most });
    listed.sort();
    let row = |judged: Judged| {
        let route = bracketed(Some(judged.route).filter(|route| *route != set[0].route));
        let rule = judged.case.rule.as_ref().filter(|_| judged.case.unstaged.is_some());
        let target = rule.map(|rule| &rule.text).or(judged.target.as_ref());
        let target = target.map(|target| format!("{target}: ")).unwrap_or_default();
        [judged.probe.clone() + &route, target + &bounded(&judged.evidence(), 200)]
    };
    table(out, &[], listed.iter().map(|at| row(set[*at])))?;
    left_out(out, set.len() - listed.len())
}

/// The start of the transcript of the arm in which nothing ran.
fn what_the_host_said(judged: Judged, side: Side, out: &mut dyn Write) -> io::Result<bool> {
    let purpose = match judged.route {
        Route::Hook => Purpose::Hook,
        Route::Resume => Purpose::Resume,
        _ => Purpose::Probes,
    };
    let mut arms = judged.trial.evidence.arms.iter();
    let Some(arm) = arms.find(|arm| arm.side == side && arm.purpose == purpose) else {
        return Ok(false);
    };
    let said = if arm.transcript.is_empty() { ", and printed nothing." } else { ", and said:" };
    say!(out, 2, "With the sandbox {}, the host {}{said}", wording::switch(side), arm.ending)?;
    // The calls that failed come first, and one is enough.
    let calls: Vec<_> = arm.transcript.split("\n> ").collect();
    let is_asked = |call: &&&str| judged.route == Route::Mcp || !call.starts_with("> the MCP tool");
    let first = calls
        .first()
        .filter(is_asked)
        .map(|it| it.to_string())
        .or(calls.get(1).map(|it| format!("> {it}")));
    quote(
        out,
        4,
        first.unwrap_or(arm.transcript.clone()).lines().take(8).map(|row| bounded(row, 300)),
    )
    .map(|()| !arm.transcript.is_empty())
}
