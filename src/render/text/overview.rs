//! The whole picture of a trial: groups by routes, a row for each rule, and what is open.

use std::io::{self, Write};

use sandtrial_core::evidence::{Location, Rule};
use sandtrial_core::report::{Finding, Trial};
use sandtrial_core::text::bounded;
use sandtrial_core::{Group, Outcome, Route};

use super::layout::{BOLD, say, table};
use crate::render::judged::{self, Judged};
use crate::render::{sets, wording};

pub(super) fn write(trial: &Trial, out: &mut dyn Write) -> io::Result<()> {
    let is_unproved = |finding: &Finding| {
        matches!(finding.outcome, Outcome::Inconclusive | Outcome::NotApplicable)
    };
    if trial.findings.iter().all(is_unproved) {
        return Ok(());
    }
    let routes = trial.routes();
    let heads: Vec<_> =
        ["group"].into_iter().chain(routes.iter().map(|route| route.as_str())).collect();
    let groups =
        Group::ALL.iter().filter(|group| trial.findings.iter().any(|f| f.group == **group));
    let row = |&group: &Group| {
        let cells = routes.iter().map(move |route| cell(trial, group, *route));
        std::iter::once(group.to_string()).chain(cells)
    };
    writeln!(out)?;
    table(out, &heads, groups.map(row))?;
    if trial.drill.is_some() {
        return Ok(());
    }
    rules(trial, out)?;
    let open: Vec<_> = routes.iter().filter_map(|route| open(trial, *route)).collect();
    if !open.is_empty() {
        let why = "nothing promises to stop these; --require holds the host to them";
        writeln!(out, "\n{BOLD}Open by design{BOLD:#} ({why})")?;
    }
    open.iter().try_for_each(|line| say!(out, 2, "{line}"))
}

/// "held 10", or "breached 1, held 9". What could not be staged is shown only where that is all.
fn cell(trial: &Trial, group: Group, route: Route) -> String {
    let mut counts = judged::tally(judged::cell(trial, group, route));
    match counts.len() {
        0 => return "-".to_owned(),
        1 => {}
        _ => counts.retain(|(outcome, _)| *outcome != Outcome::NotApplicable),
    }
    let count = |(outcome, number): &(Outcome, usize)| match outcome {
        Outcome::Breached => format!("BREACHED {number}"),
        _ => format!("{} {number}", wording::outcome(group, *outcome).0),
    };
    counts.iter().map(count).collect::<Vec<_>>().join(", ")
}

fn rules(trial: &Trial, out: &mut dyn Write) -> io::Result<()> {
    let ruled =
        judged::all(trial).filter_map(|judged| Some((judged.case.rule.as_deref()?, judged)));
    let place =
        |rule: &Rule| rule.location.as_ref().map(|at| (at.file.clone(), at.line, at.column));
    let mut by_rule = sets(ruled, |(rule, _)| (place(rule), &rule.text));
    if by_rule.is_empty() {
        return Ok(());
    }
    by_rule.sort_by_key(|set| place(set[0].0));
    // A rule is as good as its worst promise. What it does not promise is shown in the grid.
    let rank = |(_, judged): &&(&Rule, Judged)| {
        let kept = matches!(judged.outcome, Outcome::Held | Outcome::Allowed);
        (!judged.falls_short(), !kept, judged.outcome)
    };
    let worst = by_rule.iter().filter_map(|set| set.iter().min_by_key(rank));
    let rows = worst.map(|(rule, judged)| {
        let at = rule.location.as_ref().map_or("a flag".into(), Location::source);
        let why = judged.case.unstaged.as_ref().map(|obstacle| obstacle.detail.as_str());
        let aside =
            why.map(str::to_owned).or(wording::coverage(rule)).map(|aside| format!("  ({aside})"));
        let text = bounded(&rule.text, 120) + &aside.unwrap_or_default();
        [judged.outcome.to_string(), at.to_string(), text]
    });
    writeln!(out)?;
    table(out, &["outcome", "where", "rule"], rows)
}

/// What is open on one route, by whole groups where it can be.
fn open(trial: &Trial, route: Route) -> Option<String> {
    let on_route = || trial.findings.iter().filter(|finding| finding.route == route);
    let open: Vec<_> = on_route()
        .filter(|finding| finding.outcome == Outcome::Open && finding.group != Group::Work)
        .collect();
    let is_unasked = open.first()?.approved.is_empty() || route == Route::Shell;
    let once = if is_unasked { "" } else { ", once approved" };
    let stopped =
        on_route().any(|finding| matches!(finding.outcome, Outcome::Held | Outcome::Closed));
    if !stopped && open.len() > 3 {
        return Some(format!("{route}{once}: nothing is confined on this route"));
    }
    let named = |&group: &Group| {
        let of_group = open.iter().filter(|finding| finding.group == group);
        let ids: Vec<_> = of_group.map(|finding| finding.probe.as_str()).collect();
        let whole = ids.len() > 1 && judged::cell(trial, group, route).count() == ids.len();
        if whole || (group == Group::Rule && !ids.is_empty()) { vec![group.as_str()] } else { ids }
    };
    let names: Vec<_> = Group::ALL.iter().flat_map(named).collect();
    Some(format!("{route}{once}: {}", names.join(", ")))
}
