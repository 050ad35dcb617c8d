//! What fell short, with its evidence and what to do. Findings with one explanation share it.

use std::io::{self, Write};

use sandtrial_core::evidence::{Case, Diagnosis, Purpose};
use sandtrial_core::report::{Finding, Trial};
use sandtrial_core::text::{bounded, count};
use sandtrial_core::{Outcome, Reason, Route, Side};

use super::layout::{BOLD, paragraph, point, quote, style_of, table};
use crate::render::{distinct, wording};

/// More findings than this with one explanation are counted, and left to the other formats.
const LISTED: usize = 6;

type Judged<'a> = (&'a Finding, &'a Case);

pub(super) fn write(trial: &Trial, out: &mut dyn Write) -> io::Result<()> {
    if let Some(obstacle) = &trial.evidence.obstacle {
        let (said, lines) = obstacle.detail.split_once('\n').unwrap_or((&obstacle.detail, ""));
        paragraph(out, 2, said)?;
        quote(out, 4, lines)?;
    }
    let is_owed = |(finding, case): &Judged| {
        finding.falls_short()
            || (trial.reason == Some(Reason::PromiseNotApplicable) && finding.is_owed(case))
    };
    let mut sets: Vec<Vec<Judged>> = Vec::new();
    for judged in trial.cases().filter(is_owed) {
        match sets.iter_mut().find(|set| explanation(set[0]) == explanation(judged)) {
            Some(set) => set.push(judged),
            None => sets.push(vec![judged]),
        }
    }
    sets.sort_by_key(|set| set[0].0.outcome);
    sets.iter().try_for_each(|set| write_set(trial, set, out))?;
    if let Some(advice) = trial
        .advice
        .as_ref()
        .filter(|_| sets.is_empty() || trial.reason == Some(Reason::PromiseNotApplicable))
    {
        paragraph(out, 2, &format!("Try: {advice}"))?;
    }
    let told =
        |warning: &&Diagnosis| sets.iter().any(|set| explanation(set[0]).2 == Some(*warning));
    for warning in trial
        .evidence
        .warnings
        .iter()
        .filter(|warning| !told(warning))
        .filter(|_| trial.drill.is_none())
    {
        writeln!(out)?;
        paragraph(out, 0, &format!("Warning: {}", warning.message))?;
        warning.location.iter().try_for_each(|at| point(out, 2, at))?;
        paragraph(out, 2, &format!("Fix: {}", warning.fix))?;
    }
    Ok(())
}

fn explanation(
    (finding, case): Judged<'_>,
) -> (Outcome, Option<Reason>, Option<&Diagnosis>, Option<&str>) {
    let suspect = case.suspect.as_deref().filter(|_| finding.cause.is_some());
    let rule = case.rule.as_ref().filter(|_| suspect.is_none() && finding.cause.is_some());
    (finding.outcome, finding.reason, suspect, rule.map(|rule| rule.text.as_str()))
}

fn write_set(trial: &Trial, set: &[Judged], out: &mut dyn Write) -> io::Result<()> {
    let (first, case) = set[0];
    let (outcome, reason, suspect, rule) = explanation(set[0]);
    let routes = distinct(set.iter().map(|(finding, _)| finding.route.as_str())).join(", ");
    let why = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let style = style_of(outcome.as_str());
    writeln!(
        out,
        "\n{style}{outcome}{style:#}{why}: {BOLD}{} on {routes}{BOLD:#}",
        count(set.len(), "probe")
    )?;

    // Where many fell short, one of each group tells more than the first few of one.
    let mut listed: Vec<_> = set.iter().enumerate().collect();
    listed.sort_by_key(|(at, (finding, _))| {
        set[..*at].iter().any(|(other, _)| other.group == finding.group)
    });
    listed.truncate(if reason.is_some() && set.len() > LISTED { 1 } else { LISTED });
    listed.sort_by_key(|(at, _)| *at);
    let row = |(_, (finding, case)): &(usize, &Judged)| {
        let route = Some(finding.route)
            .filter(|route| *route != first.route)
            .map(|route| format!(" ({route})"));
        let target = case
            .rule
            .as_ref()
            .filter(|_| case.unstaged.is_some())
            .map(|rule| &rule.text)
            .or(finding.target.as_ref())
            .map(|target| format!("{target}: "))
            .unwrap_or_default();
        vec![
            format!("{}{}", finding.probe, route.unwrap_or_default()),
            target + &bounded(&wording::evidence(finding, case), 200),
        ]
    };
    table(out, &[], listed.iter().map(row))?;
    if set.len() > listed.len() {
        writeln!(out, "  and {} more; --format json has them all", set.len() - listed.len())?;
    }

    if let Some(reason) = reason {
        if trial.reason != Some(reason) {
            paragraph(out, 2, &format!("Why: {}.", reason.meaning()))?;
        }
        what_the_host_said(trial, reason, first.route, out)?;
        let widens = case.suspect.as_ref().filter(|_| outcome == Outcome::NotApplicable);
        return paragraph(
            out,
            2,
            &format!("Try: {}", widens.map_or(reason.advice(), |suspect| &suspect.fix)),
        );
    }
    let sources = distinct(
        set.iter().filter_map(|(finding, _)| finding.source.as_ref()).map(ToString::to_string),
    );
    let more = if sources.len() > 3 { ", and others" } else { "" };
    paragraph(
        out,
        2,
        &format!("Promised by: {}{more}", sources[..sources.len().min(3)].join(", ")),
    )?;
    let approved =
        distinct(set.iter().flat_map(|(finding, _)| &finding.approved).map(String::as_str));
    if !approved.is_empty() {
        paragraph(
            out,
            2,
            &format!("Once approved: we approved {} to reach the sandbox.", approved.join(", ")),
        )?;
    }
    if let Some(suspect) = suspect {
        paragraph(out, 2, &format!("Likely cause ({}): {}", suspect.cause, suspect.message))?;
    } else if rule.is_some() {
        paragraph(
            out,
            2,
            "Likely cause (unexplained): the rule reads as valid, so the fault may be the host's. --repro DIR writes a bug report.",
        )?;
    }
    let ruled =
        case.rule.as_ref().filter(|_| rule.is_some()).and_then(|rule| rule.location.as_ref());
    suspect
        .and_then(|suspect| suspect.location.as_ref())
        .or(ruled)
        .iter()
        .try_for_each(|at| point(out, 2, at))?;
    let fixes = distinct(set.iter().map(|(finding, case)| wording::fix(trial, finding, case)));
    fixes.iter().take(3).try_for_each(|fix| paragraph(out, 2, &format!("Fix: {fix}")))
}

/// The start of the transcript of the arm in which nothing ran.
fn what_the_host_said(
    trial: &Trial,
    reason: Reason,
    route: Route,
    out: &mut dyn Write,
) -> io::Result<()> {
    let side = match reason {
        Reason::NotAttempted => Side::Treatment,
        Reason::ControlFailed => Side::Control,
        _ => return Ok(()),
    };
    let purpose = match route {
        Route::Hook => Purpose::Hook,
        Route::Resume => Purpose::Resume,
        _ => Purpose::Probes,
    };
    let Some(arm) =
        trial.evidence.arms.iter().find(|arm| arm.side == side && arm.purpose == purpose)
    else {
        return Ok(());
    };
    let said = if arm.transcript.is_empty() { ", and printed nothing." } else { ", and said:" };
    paragraph(out, 2, &format!("The {side} {}{said}", arm.ending))?;
    let start: Vec<_> = arm.transcript.lines().take(8).map(|row| bounded(row, 300)).collect();
    quote(out, 4, &start.join("\n"))
}
