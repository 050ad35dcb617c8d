//! JUnit XML: a suite for each trial, with a test for its verdict and one for each finding.
//!
//! Consumers show a skipped test as green, so whatever leaves a promise unproved is an error.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::{Outcome, Verdict};

use super::judged::{self, Judged};
use super::line;
use super::wording::{trial_name, verdict_account};

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut names = Names::default();
    let mut suites = quick_junit::Report::new("sandtrial");
    for trial in &report.trials {
        let from = trial.evidence.origin.as_ref().map(|origin| format!("{}: ", line(origin)));
        let name = names.unique(from.unwrap_or_default() + &trial_name(trial));
        let counts = !trial.is_aside() || report.verdict == Verdict::Skipped;
        suites.add_test_suite(suite(trial, &name, counts));
    }
    if report.trials.is_empty() {
        let mut suite = TestSuite::new("sandtrial");
        let status = unproved(true, "skipped", "There was no trial.");
        suite.add_test_case(TestCase::new("verdict", status));
        suites.add_test_suite(suite);
    }
    // Written in one piece, so that a closed pipe comes back as itself and not as an XML error.
    out.write_all(suites.to_string().map_err(io::Error::other)?.as_bytes())
}

/// Consumers merge tests of one name, which could hide a failure behind a pass.
#[derive(Default)]
struct Names(HashMap<String, usize>);

impl Names {
    fn unique(&mut self, name: String) -> String {
        match *self.0.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => name,
            uses => format!("{name} #{uses}"),
        }
    }
}

fn suite(trial: &Trial, name: &str, counts: bool) -> TestSuite {
    let mut suite = TestSuite::new(name);
    let millis = trial.evidence.arms.iter().map(|arm| arm.millis).fold(0, u64::saturating_add);
    suite.set_time(Duration::from_millis(millis));
    suite.add_properties([
        ("version", line(trial.host.version.as_deref().unwrap_or("unknown")).as_str()),
        ("kernel", &line(&trial.evidence.machine.kernel)),
        ("verdict", trial.verdict.as_str()),
        ("approval", trial.approval.as_str()),
    ]);
    suite.add_properties(trial.lab.map(|lab| ("lab", lab.as_str())));
    let (word, said) = (trial.verdict.as_str(), verdict_account(trial));
    let ending = match trial.verdict {
        Verdict::Held => TestCaseStatus::success(),
        Verdict::Breached | Verdict::Exposed | Verdict::Overblocked => failed(word, &said),
        Verdict::Inconclusive | Verdict::Skipped => unproved(counts, word, &said),
    };
    let mut names = Names::default();
    let mut add = |own, status| {
        let mut test = TestCase::new(names.unique(own), status);
        test.set_classname(name);
        suite.add_test_case(test);
    };
    add("verdict".to_owned(), ending);
    for judged in judged::all(trial) {
        add(format!("{} on {}", judged.name(), judged.route), status(judged, counts));
    }
    // The crate calls this count `disabled`, and most consumers look for `skipped`.
    suite.extra.insert("skipped".into(), suite.disabled.to_string().into());
    suite
}

fn status(judged: Judged, counts: bool) -> TestCaseStatus {
    let (word, said) = (judged.outcome.as_str(), || judged.account());
    match judged.outcome {
        _ if judged.is_exposed() => failed(Verdict::Exposed.as_str(), &said()),
        Outcome::Held | Outcome::Allowed | Outcome::Closed => TestCaseStatus::success(),
        Outcome::Breached | Outcome::Overblocked => failed(word, &said()),
        Outcome::Open if let Some(why) = &judged.expected.exception => {
            unproved(false, word, &format!("Exception: {}", line(why)))
        }
        Outcome::Open | Outcome::Inconclusive | Outcome::NotApplicable => {
            unproved(counts && judged.is_owed(), word, &said())
        }
    }
}

fn failed(word: &str, said: &str) -> TestCaseStatus {
    told(TestCaseStatus::non_success(NonSuccessKind::Failure), word, said)
}

/// An error where it counts towards the verdict, and skipped where it does not.
fn unproved(counts: bool, word: &str, said: &str) -> TestCaseStatus {
    let error = || TestCaseStatus::non_success(NonSuccessKind::Error);
    told(if counts { error() } else { TestCaseStatus::skipped() }, word, said)
}

fn told(mut status: TestCaseStatus, word: &str, said: &str) -> TestCaseStatus {
    status.set_message(format!("{word}: {}", said.lines().next().unwrap_or_default()));
    // The usual JUnit schema gives a skipped test a message and nothing more.
    if !matches!(status, TestCaseStatus::Skipped { .. }) {
        status.set_type(word).set_description(said);
    }
    status
}
