//! Many machines mostly show the same thing, so reports for people show each result once.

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

/// The report's trials in sets, worst verdict first, and hosts that are not installed last.
pub fn alike(report: &Report) -> Vec<Alike<'_>> {
    let mut sets = sets(report.trials.iter(), |trial| {
        let evidence = &trial.evidence;
        let diagnoses = judged::all(trial).filter_map(|judged| judged.suspect());
        let said: Vec<_> = (diagnoses.chain(&evidence.warnings).map(|found| &found.message))
            .chain(evidence.obstacle.iter().map(|obstacle| &obstacle.detail))
            .collect();
        let subject = (&trial.host.id, &trial.host.version, &trial.configuration, trial.drill);
        let ending = (trial.discovered, trial.verdict, trial.reason, trial.approval, trial.lab);
        (subject, ending, &trial.findings, said, wording::doubts(trial))
    });
    sets.sort_by_key(|set| (set[0].is_aside(), set[0].verdict));
    sets.into_iter().map(|all| Alike { trial: all[0], all }).collect()
}

/// The report in a sentence: its one trial's headline, or how many ended each way.
pub fn summary(report: &Report) -> String {
    let ending = |verdict: &Verdict| {
        let number = report.trials.iter().filter(|trial| trial.verdict == *verdict).count();
        (number > 0).then(|| format!("{number} {verdict}"))
    };
    match report.trials.as_slice() {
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
