//! One self-contained page: hosts and routes by probe groups, each cell opening its evidence.
//!
//! The first page of results works without the script, which adds the rest, a filter and arrow keys.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Write};

use askama::Template;
use askama::filters::{Escaper, Html};
use base64::prelude::{BASE64_STANDARD, Engine};
use sandtrial_core::evidence::{Location, Purpose};
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::text::{bounded, clean, count};
use sandtrial_core::{Group, Outcome, Route, Side, Verdict};
use sha2::{Digest, Sha256};

use super::fleet::{self, Alike};
use super::judged::{self, Judged};
use super::{distinct, wording};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// The results that are laid out when the page opens. The script shows more on request.
const PAGE: usize = 50;
/// With more results than this, each one's summary waits in its panel.
const SUMMARISED: usize = 8;
/// The bytes of commands and transcripts in one page. The worst results come first and get them.
const LAUNCHES: usize = 4 << 20;

/// HTML's escapes, for text without control characters.
#[derive(Clone, Copy)]
pub struct Escape;

impl Escaper for Escape {
    fn write_escaped_str<W: fmt::Write>(&self, out: W, untrusted: &str) -> fmt::Result {
        Html.write_escaped_str(out, &clean(untrusted))
    }
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    report: &'a Report,
    groups: Vec<Group>,
    results: Vec<Rows<'a>>,
    /// The panels that cells open, and how many of them the first page needs.
    panels: Vec<String>,
    first_panels: usize,
}

/// One result in the table: a row for each route, with a cell for each group that it has.
struct Rows<'a> {
    set: Alike<'a>,
    routes: Vec<(Route, Vec<Option<Cell>>)>,
    launches: Option<String>,
}

struct Cell {
    /// Each outcome's word, colour and count. The one that decides comes first.
    counts: Vec<((&'static str, Outcome), usize)>,
    panel: usize,
}

/// The findings of one cell. It names no host, so that cells with the same evidence can share it,
/// which keeps the page of a fleet small. The script fills in the host and its launches.
#[derive(Template)]
#[template(path = "cell.html")]
struct Panel<'a> {
    findings: &'a [Judged<'a>],
}

#[derive(Template)]
#[template(path = "launches.html")]
struct Launches<'a> {
    trial: &'a Trial,
    purposes: Vec<Purpose>,
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut groups =
        distinct(report.trials.iter().flat_map(|trial| &trial.findings).map(|f| f.group));
    groups.sort();
    let (mut results, mut panels) = (Vec::new(), HashMap::new());
    let (mut first_panels, mut left) = (0, LAUNCHES);
    for set in fleet::alike(report) {
        let trial = set.trial;
        let mut cells =
            |route| groups.iter().map(|group| cell(trial, *group, route, &mut panels)).collect();
        let routes = trial.routes().into_iter().map(|route| (route, cells(route))).collect();
        let purposes = distinct(trial.evidence.arms.iter().map(|arm| arm.purpose));
        let launches = (left > 0).then(|| Launches { trial, purposes }.to_string());
        left = left.saturating_sub(launches.as_ref().map_or(0, String::len));
        first_panels = if results.len() < PAGE { panels.len() } else { first_panels };
        results.push(Rows { set, routes, launches });
    }
    let mut panels: Vec<_> = panels.into_iter().collect();
    panels.sort_by_key(|(_, number)| *number);
    let panels = panels.into_iter().map(|(panel, _)| panel).collect();
    Page { report, groups, results, panels, first_panels }.write_into(out)
}

fn cell(
    trial: &Trial,
    group: Group,
    route: Route,
    panels: &mut HashMap<String, usize>,
) -> Option<Cell> {
    let mut findings: Vec<_> = judged::cell(trial, group, route).collect();
    // What decides the verdict leads, and what could not be staged comes last.
    findings
        .sort_by_key(|one| (!one.is_owed(), one.outcome == Outcome::NotApplicable, one.outcome));
    let first = findings.first()?.outcome;
    let mut counts = judged::tally(findings.iter().copied());
    counts.retain(|(outcome, _)| *outcome != Outcome::NotApplicable || *outcome == first);
    counts.sort_by_key(|(outcome, _)| *outcome != first);
    let counts = counts
        .into_iter()
        .map(|(outcome, count)| (wording::outcome(group, outcome), count))
        .collect();
    let next = panels.len();
    let panel = *panels.entry(Panel { findings: &findings }.to_string()).or_insert(next);
    Some(Cell { counts, panel })
}

impl Page<'_> {
    fn verdicts(&self) -> impl Iterator<Item = &Verdict> {
        Verdict::ALL
            .iter()
            .filter(|verdict| self.report.trials.iter().any(|t| t.verdict == **verdict))
    }
}

impl Rows<'_> {
    /// What the filter knows the result by.
    fn names(&self) -> String {
        let origins = self.set.all.iter().filter_map(|trial| trial.evidence.origin.as_deref());
        [wording::title(self.set.trial), origins.collect::<Vec<_>>().join(" ")]
            .join(" ")
            .to_lowercase()
    }
}

/// The content security policy admits our own style and script by their digests, and nothing else.
fn digest(source: &str) -> String {
    BASE64_STANDARD.encode(Sha256::digest(source))
}

/// An excerpt before, at and after its place.
fn split(at: &Location) -> [String; 3] {
    let mut rest = at.excerpt.chars();
    [at.offset, at.length, u32::MAX].map(|length| rest.by_ref().take(length as usize).collect())
}
