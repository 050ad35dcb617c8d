//! Many machines mostly show the same thing, so reports for people show each result once.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use sandtrial_core::Verdict;
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::text::count;

use super::{distinct, judged, sets, wording};

/// Trials of one host and configuration that ended alike in every finding.
pub struct Alike<'a> {
    /// The first, whose evidence stands for all.
    pub trial: &'a Trial,
    pub all: Vec<&'a Trial>,
}

impl Alike<'_> {
    /// Where they came from, such as "a, b, c and 197 more". Empty unless they were merged.
    pub fn origins(&self) -> String {
        some_of(self.all.iter().filter_map(|trial| trial.evidence.origin.as_deref()))
    }
}

/// The first few names, and a count of the rest.
pub fn some_of<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let named = distinct(names.by_ref().take(3)).join(", ");
    match names.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// All that a report for people says of a trial, but for its machine and its time.
fn likeness(trial: &Trial) -> impl Hash + Eq {
    let evidence = &trial.evidence;
    let diagnoses = judged::all(trial).filter_map(|judged| judged.suspect());
    let said: Vec<_> = (diagnoses.chain(&evidence.warnings).map(|found| &found.message))
        .chain(evidence.obstacle.iter().map(|obstacle| &obstacle.detail))
        .chain(trial.expected.broken.iter().map(|it| &it.step))
        .chain(trial.expected.cases.iter().filter_map(|it| it.exception.as_ref()))
        .chain(evidence.survey.iter().flat_map(|it| it.servers.iter().chain(&it.hooks)))
        .collect();
    let work: Vec<_> = evidence.work.iter().map(super::work::lines).collect();
    let ending = (trial.discovered, trial.verdict, trial.reason, trial.approval, trial.lab);
    let subject = (wording::title(trial), &trial.configuration, &trial.expected.standard);
    (subject, ending, &trial.findings, &trial.expectations, said, work, wording::doubts(trial))
}

/// Keeps one of each set of alike trials whole, as they are read, so that a fleet fits in memory.
#[derive(Default)]
pub struct Thinning(HashMap<u64, usize>);

impl Thinning {
    /// The trial as it is to follow these.
    pub fn next(&mut self, trial: Trial, earlier: &[Trial]) -> Trial {
        let key = self.0.hasher().hash_one(likeness(&trial));
        let first = *self.0.entry(key).or_insert(earlier.len());
        let is_like = earlier.get(first).is_some_and(|it| likeness(it) == likeness(&trial));
        if is_like && !trial.findings.is_empty() { trial.like(first) } else { trial }
    }
}

/// The report's trials in sets, worst verdict first, and hosts that are not installed last.
pub fn alike(report: &Report) -> Vec<Alike<'_>> {
    let mut sets = sets(report.trials.iter(), |trial| likeness(report.whole(trial)));
    sets.sort_by_key(|set| (set[0].is_aside(), set[0].verdict));
    sets.into_iter().map(|all| Alike { trial: all[0], all }).collect()
}

/// The report in a sentence: its one trial's headline, or how many ended each way.
pub fn summary(report: &Report) -> String {
    let is_there = |trial: &&Trial| {
        !(trial.is_aside() && trial.reason == Some(sandtrial_core::Reason::NotInstalled))
    };
    let there: Vec<_> = report.trials.iter().filter(is_there).collect();
    let ending = |verdict: &Verdict| {
        let number = there.iter().filter(|trial| trial.verdict == *verdict).count();
        (number > 0).then(|| format!("{number} {verdict}"))
    };
    match there.as_slice() {
        [] if !report.trials.is_empty() => "No host is installed.".to_owned(),
        [] => "There was no trial.".to_owned(),
        [trial] => wording::headline(trial),
        trials => {
            let counts: Vec<_> = Verdict::ALL.iter().filter_map(ending).collect();
            let lead =
                super::summary::unconfined(report).map(|warning| warning + " ").unwrap_or_default();
            format!("{lead}Of {}: {}.", count(trials.len(), "trial"), counts.join(", "))
        }
    }
}
