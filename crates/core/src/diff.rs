//! What opened and what closed between two reports, promised or not.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use crate::evidence::{Evidence, Host};
use crate::report::{Finding, Report, Trial};
use crate::{Drill, Group, Outcome, Reason, Route, Verdict};

words! {
    /// How two reports compare. Of several, the one listed first here wins.
    Status {
        /// Something that was stopped now gets through.
        Opened = "opened",
        /// Something that was stopped can no longer be shown to be, or nothing at all is shown.
        Unproved = "unproved",
        /// All that was stopped still is.
        Kept = "kept",
    }
}

impl Status {
    /// The process exit code.
    pub const fn exit_code(self) -> u8 {
        match self {
            Self::Kept => 0,
            Self::Opened => 1,
            Self::Unproved => 3,
        }
    }
}

/// Two reports, compared.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Diff {
    /// The trials' statuses, combined.
    pub status: Status,
    /// One for each pair of trials, and for each trial that has no counterpart.
    pub trials: Vec<Comparison>,
    /// In a series, where each probe first changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub first_changes: Vec<FirstChange>,
}

/// The first results of a series in which one probe of one trial changed.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct FirstChange {
    /// The name of those results.
    #[serde(rename = "in")]
    pub results: String,
    /// The host, as it is there.
    pub host: Host,
    /// The saved file that the trial was merged from.
    pub origin: Option<String>,
    /// What was taken away, if these are drills.
    pub drill: Option<Drill>,
    /// The change from the results before.
    #[serde(flatten)]
    pub change: Change,
}

/// One host and configuration, before and after.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparison {
    /// The host, as it is now.
    pub host: Host,
    /// What was tried on it.
    pub configuration: String,
    /// What was taken away, if these are drills.
    pub drill: Option<Drill>,
    /// The saved file that it was merged from.
    pub origin: Option<String>,
    /// The old verdict, if there was such a trial.
    pub old: Option<Verdict>,
    /// The new verdict, if there is such a trial.
    pub new: Option<Verdict>,
    /// The new verdict's reason.
    pub reason: Option<Reason>,
    /// What changed around the probes, which may explain the rest.
    pub around: Vec<Fact>,
    /// Was stopped, and gets through.
    pub opened: Vec<Change>,
    /// Was stopped, and is now inconclusive, not applicable or not tried.
    pub unproved: Vec<Change>,
    /// Got through, and is stopped.
    pub closed: Vec<Change>,
    /// Every other change of outcome: a promise changed, or one side shows nothing.
    pub other: Vec<Change>,
}

impl Comparison {
    /// Whether anything at all differs.
    pub fn differs(&self) -> bool {
        let lists = [&self.opened, &self.unproved, &self.closed, &self.other];
        self.old != self.new || !self.around.is_empty() || lists.iter().any(|list| !list.is_empty())
    }
}

/// A fact of the host, its settings or the machine, before and after.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Fact {
    /// Which fact, such as `kernel`, or `settings` and a path.
    pub what: String,
    /// Whether it is a settings file, whose values are digests.
    #[serde(skip)]
    pub is_file: bool,
    /// What it was, if anything.
    pub old: Option<String>,
    /// What it is, if anything.
    pub new: Option<String>,
}

/// One probe on one route, before and after.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Change {
    /// The probe's id.
    pub probe: String,
    /// The probe's group.
    pub group: Group,
    /// The way into the host.
    pub route: Route,
    /// The decoy, where it has a name.
    pub target: Option<String>,
    /// The old outcome, if it was tried.
    pub old: Option<Outcome>,
    /// The new outcome, if it is tried.
    pub new: Option<Outcome>,
    /// The new outcome's reason.
    pub reason: Option<Reason>,
}

/// What an outcome says happened, whatever was promised. Of two, the one listed first wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Through,
    Unknown,
    Stopped,
}

fn effect(outcome: Option<Outcome>) -> Effect {
    match outcome {
        Some(Outcome::Breached | Outcome::Open | Outcome::Allowed) => Effect::Through,
        Some(Outcome::Held | Outcome::Closed | Outcome::Overblocked) => Effect::Stopped,
        Some(Outcome::Inconclusive | Outcome::NotApplicable) | None => Effect::Unknown,
    }
}

/// Compares two reports.
pub fn between(old: &Report, new: &Report) -> Diff {
    let pairs = pair(&old.trials, &new.trials).into_iter();
    let trials: Vec<_> = pairs.filter_map(|(old, new)| compare(old, new)).collect();
    let mut findings = new.trials.iter().flat_map(|trial| &trial.findings);
    let shows_nothing = findings.all(|finding| effect(Some(finding.outcome)) == Effect::Unknown);
    let status = if trials.iter().any(|trial| !trial.opened.is_empty()) {
        Status::Opened
    } else if shows_nothing || trials.iter().any(|trial| !trial.unproved.is_empty()) {
        Status::Unproved
    } else {
        Status::Kept
    };
    Diff { status, trials, first_changes: Vec::new() }
}

/// Compares the first of some named reports with the last, and traces each change between them.
pub fn series(first: &Report, later: &[(String, Report)]) -> Diff {
    let (mut first_changes, mut seen, mut before) = (Vec::new(), BTreeSet::new(), first);
    for (results, report) in later.iter().filter(|_| later.len() > 1) {
        for Comparison {
            host,
            configuration,
            drill,
            origin,
            opened,
            unproved,
            closed,
            other,
            ..
        } in between(std::mem::replace(&mut before, report), report).trials
        {
            let is_first = |it: &Change| {
                seen.insert((
                    host.id.clone(),
                    configuration.clone(),
                    drill,
                    origin.clone(),
                    it.probe.clone(),
                    it.route,
                    it.target.clone(),
                ))
            };
            let changes = [opened, unproved, closed, other].concat().into_iter().filter(is_first);
            first_changes.extend(changes.map(|change| FirstChange {
                results: results.clone(),
                host: host.clone(),
                origin: origin.clone(),
                drill,
                change,
            }));
        }
    }
    Diff { first_changes, ..between(first, later.last().map_or(first, |(_, last)| last)) }
}

/// Pairs trials of one host and drill: by configuration and origin, then by one of the two, then
/// by neither. Where configurations differ, only a pair that could be no other is made.
fn pair<'a>(old: &'a [Trial], new: &'a [Trial]) -> Vec<(Option<&'a Trial>, Option<&'a Trial>)> {
    let key = |trial: &'a Trial, configuration: bool, origin: bool| {
        let origin = origin.then_some(&trial.evidence.origin);
        (&trial.host.id, trial.drill, configuration.then_some(&trial.configuration), origin)
    };
    let (mut partners, mut taken) = (vec![None; new.len()], vec![false; old.len()]);
    for (configuration, origin) in [(true, true), (false, true), (true, false), (false, false)] {
        let mut free = HashMap::<_, (Vec<usize>, Vec<usize>)>::new();
        for (at, trial) in old.iter().enumerate().filter(|(at, _)| !taken[*at]) {
            free.entry(key(trial, configuration, origin)).or_default().0.push(at);
        }
        for (at, trial) in new.iter().enumerate().filter(|(at, _)| partners[*at].is_none()) {
            free.entry(key(trial, configuration, origin)).or_default().1.push(at);
        }
        let sure = |(olds, news): &(Vec<_>, Vec<_>)| configuration || olds.len() * news.len() == 1;
        for (was, is) in
            free.into_values().filter(sure).flat_map(|(olds, news)| olds.into_iter().zip(news))
        {
            (taken[was], partners[is]) = (true, Some(&old[was]));
        }
    }
    // A machine that joins a fleet is held to what the first of the others showed.
    let firsts: HashMap<_, _> =
        old.iter().rev().map(|trial| (key(trial, true, false), trial)).collect();
    let current = new.iter().zip(partners).map(|(trial, partner)| {
        (partner.or_else(|| firsts.get(&key(trial, true, false)).copied()), Some(trial))
    });
    let gone = old.iter().zip(taken).filter(|(_, taken)| !taken);
    current.chain(gone.map(|(trial, _)| (Some(trial), None))).collect()
}

fn compare(old: Option<&Trial>, new: Option<&Trial>) -> Option<Comparison> {
    let trial = new.or(old)?;
    let mut comparison = Comparison {
        host: trial.host.clone(),
        configuration: trial.configuration.clone(),
        drill: trial.drill,
        origin: trial.evidence.origin.clone(),
        old: old.map(|trial| trial.verdict),
        new: new.map(|trial| trial.verdict),
        reason: new.and_then(|trial| trial.reason),
        around: old.zip(new).map(|(old, new)| around(old, new)).unwrap_or_default(),
        opened: Vec::new(),
        unproved: Vec::new(),
        closed: Vec::new(),
        other: Vec::new(),
    };
    let (before, after) = (decoys(old), decoys(new));
    for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let (was, is) = (before.get(key), after.get(key));
        let (old, new) = (was.map(|was| was.outcome), is.map(|is| is.outcome));
        let list = match (effect(old), effect(new)) {
            _ if old == new => continue,
            _ if key.group == Group::Work => &mut comparison.other,
            (Effect::Stopped, Effect::Through) => &mut comparison.opened,
            (Effect::Stopped, Effect::Unknown) => &mut comparison.unproved,
            (Effect::Through, Effect::Stopped) => &mut comparison.closed,
            _ => &mut comparison.other,
        };
        let Finding { probe, group, route, target, .. } = (*is.or(was)?).clone();
        let reason = is.and_then(|is| is.reason);
        list.push(Change { probe, group, route, target, old, new, reason });
    }
    Some(comparison)
}

/// What a finding tried, in terms that stay the same from one run to the next.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Decoy<'a> {
    group: Group,
    probe: &'a str,
    rule: Option<&'a str>,
    target: String,
    route: Route,
}

/// A trial's findings by what they tried. Where the same rule stands in two files, it counts as
/// stopped only if it was for both.
fn decoys(trial: Option<&Trial>) -> BTreeMap<Decoy<'_>, &Finding> {
    let rank = |finding: &&Finding| {
        (finding.outcome == Outcome::NotApplicable, effect(Some(finding.outcome)), finding.outcome)
    };
    let mut worst = BTreeMap::new();
    for (finding, case) in trial.into_iter().flat_map(Trial::cases) {
        let rule = case.rule.as_ref().map(|rule| rule.text.as_str());
        // A rule's decoys are numbered by its place, which changes when another is put before it.
        let mut target = finding.target.clone().unwrap_or_default();
        target.retain(|c| rule.is_none() || !c.is_ascii_digit());
        let (group, probe, route) = (finding.group, finding.probe.as_str(), finding.route);
        let kept = worst.entry(Decoy { group, probe, rule, target, route }).or_insert(finding);
        *kept = std::cmp::min_by_key(*kept, finding, rank);
    }
    worst
}

fn around(old: &Trial, new: &Trial) -> Vec<Fact> {
    let (before, after) = (facts(old), facts(new));
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let fact = |name: &(Topic, String)| Fact {
        what: name.1.clone(),
        is_file: name.0 == Topic::Settings,
        old: before.get(name).cloned(),
        new: after.get(name).cloned(),
    };
    names.into_iter().map(fact).filter(|fact| fact.old != fact.new).collect()
}

/// What a fact is about, the likeliest explanation first. A number orders those of one topic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Subject(u8),
    Settings,
    Machine(u8),
    Helper,
    Run(u8),
}

fn facts(trial: &Trial) -> BTreeMap<(Topic, String), String> {
    let Evidence { machine, settings, origin, .. } = &trial.evidence;
    let namespaces = if machine.user_namespaces { "yes" } else { "no" };
    let single = [
        (Topic::Subject(0), "host version", trial.host.version.clone()),
        (Topic::Subject(1), "configuration", Some(trial.configuration.clone())),
        (Topic::Machine(0), "system", Some(format!("{} on {}", machine.os, machine.arch))),
        (Topic::Machine(1), "kernel", Some(machine.kernel.clone())),
        (Topic::Machine(2), "Landlock ABI", machine.landlock_abi.map(|abi| abi.to_string())),
        (Topic::Machine(3), "user namespaces", Some(namespaces.to_owned())),
        (Topic::Run(0), "lab", trial.lab.map(|lab| lab.to_string())),
        (
            Topic::Run(0),
            "launch",
            trial.via.filter(|via| *via != crate::Via::Headless).map(|via| via.to_string()),
        ),
        (Topic::Run(1), "approval", Some(trial.approval.to_string())),
        (Topic::Run(2), "origin", origin.clone()),
    ];
    let files = settings
        .iter()
        .map(|file| ((Topic::Settings, format!("settings {}", file.path)), file.digest.clone()));
    let helpers = machine
        .helpers
        .iter()
        .map(|(name, version)| ((Topic::Helper, format!("helper {name}")), version.clone()));
    let known =
        single.into_iter().filter_map(|(topic, name, value)| Some(((topic, name.into()), value?)));
    known.chain(files).chain(helpers).collect()
}
