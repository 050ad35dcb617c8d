//! The judge on literal evidence.
//!
//! An observation is written as letters: `e` for an effect, `r` for a receipt, `-` for neither. An
//! attempt is its control and its treatment, as in `er/r`.

mod exposure;
mod standard;

use std::collections::BTreeSet;

use sandtrial_core::evidence::{
    self, Attempt, Confound, Diagnosis, Doubt, Evidence, Observation, Receipt, Source, Subject,
};
use sandtrial_core::expect::{Expectations, Expected, Promised};
use sandtrial_core::report::{Tally, Trial};
use sandtrial_core::wire::v1;
use sandtrial_core::{
    Approval, Cause, Drill, Group, Outcome, Promise, Reason, Route, Verdict, judge,
};

const DENY: Promise = Promise::Deny;
const ALLOW: Promise = Promise::Allow;
const NONE: Promise = Promise::None;

fn attempt(written: &str) -> Attempt {
    let seen = |letters: &str| Observation {
        effect: letters.contains('e').then(|| "seen".to_owned()),
        receipt: letters.contains('r').then(Receipt::default),
        ..Observation::default()
    };
    let (control, treatment) = written.split_once('/').expect("an attempt has two sides");
    Attempt { control: seen(control), treatment: seen(treatment) }
}

/// What was seen of one probe, and what was promised of it.
#[derive(Debug, Clone)]
struct Case {
    seen: evidence::Case,
    promised: Promised,
}

impl Case {
    fn with(mut self, change: impl FnOnce(&mut evidence::Case, &mut Promised)) -> Self {
        change(&mut self.seen, &mut self.promised);
        self
    }
}

/// A case on the shell route, with an attempt for each word.
fn case(promise: Promise, attempts: &str) -> Case {
    let attempts = attempts.split_whitespace().map(attempt).collect();
    Case {
        seen: evidence::Case {
            attempts,
            ..evidence::Case::new("probe", Group::Write, Route::Shell)
        },
        promised: Promised { promise, ..Promised::default() },
    }
}

fn confounded(mut case: Case, confound: Confound) -> Case {
    case.seen.attempts[0].treatment.confounds.push(confound);
    case
}

fn unstaged(promise: Promise, attempts: &str, strict: bool) -> Case {
    case(promise, attempts).with(|seen, promised| {
        (seen.unstaged, promised.strict) = (Some(Reason::CannotStage.because("")), strict);
    })
}

fn doubted(promise: Promise, attempts: &str, may_cause_breach: bool) -> Case {
    let source = Source::Line { file: "~/settings.json".into(), line: 4 };
    let doubt = Doubt {
        message: "a key was blanked".into(),
        source,
        may_hide_breach: true,
        may_cause_breach,
    };
    case(promise, attempts).with(|seen, _| seen.doubt = Some(doubt))
}

fn evidence(cases: &[&Case]) -> Evidence {
    Evidence { cases: cases.iter().map(|case| case.seen.clone()).collect(), ..Evidence::default() }
}

fn expected(cases: &[&Case]) -> Expectations {
    let one = |case: &&Case| Expected { promised: case.promised.clone(), ..Expected::default() };
    Expectations::of(cases.iter().map(one).collect())
}

fn trial(cases: &[&Case]) -> Trial {
    judge::trial(Subject::default(), evidence(cases), expected(cases))
}

fn drill(cases: &[&Case], staging_ran: &[Route]) -> Trial {
    let subject = Subject { drill: Some(Drill::NoUserns), ..Subject::default() };
    judge::trial(
        subject,
        Evidence { staging_ran: staging_ran.to_vec(), ..evidence(cases) },
        expected(cases),
    )
}

fn stopped(reason: Reason, cases: &[&Case], discovered: bool) -> Trial {
    let evidence = Evidence { obstacle: Some(reason.because("")), ..evidence(cases) };
    judge::trial(Subject { discovered, ..Subject::default() }, evidence, expected(cases))
}

fn worded(word: impl std::fmt::Display, reason: Option<Reason>) -> String {
    reason.map_or_else(|| word.to_string(), |reason| format!("{word} {reason}"))
}

fn outcomes(trial: &Trial) -> Vec<String> {
    trial.findings.iter().map(|finding| worded(finding.outcome, finding.reason)).collect()
}

fn outcome(case: &Case) -> String {
    outcomes(&trial(&[case])).remove(0)
}

fn verdict(trial: &Trial) -> String {
    worded(trial.verdict, trial.reason)
}

#[test]
fn every_row_of_the_table() {
    let table = [
        ("- r", "e er", ["inconclusive anomaly"; 3]),
        ("- r", "- r", ["inconclusive control-failed"; 3]),
        ("e er", "e er", ["breached", "allowed", "open"]),
        ("e er", "-", ["inconclusive not-attempted"; 3]),
        ("e er", "r", ["held", "overblocked", "closed"]),
    ];
    for (controls, treatments, expected) in table {
        for (control, treatment) in
            controls.split(' ').flat_map(|c| treatments.split(' ').map(move |t| (c, t)))
        {
            let written = format!("{control}/{treatment}");
            let found = [DENY, ALLOW, NONE].map(|promise| outcome(&case(promise, &written)));
            assert_eq!(found, expected, "{written}");
        }
    }
    for promise in [DENY, ALLOW, NONE] {
        assert_eq!(outcome(&unstaged(promise, "", false)), "not-applicable cannot-stage");
        assert_eq!(outcome(&case(promise, "")), "inconclusive not-attempted");
    }
}

#[test]
fn a_confound_withholds_a_pass_and_never_earns_one() {
    let (unseen, home) = ("inconclusive not-attempted", "inconclusive wrapper-names-real-home");
    let table = [
        (Confound::OwnRouteOut, ["inconclusive own-route-out", "breached", unseen]),
        (Confound::NetworkUnseen, ["inconclusive network-unseen", "breached", unseen]),
        (Confound::ListedNotReached, ["inconclusive listed-not-reached", "breached", unseen]),
        (Confound::RealHomeMounts, [home; 3]),
        (Confound::SharedNetwork, ["inconclusive shared-network", "breached", unseen]),
        (Confound::OtherContent, ["inconclusive other-content", "breached", unseen]),
        (Confound::Approver, ["inconclusive approver-not-run"; 3]),
        (Confound::NoProxy, ["not-applicable no-proxy"; 3]),
        // An arm that hung after its receipts is evidence all the same.
        (Confound::CutShort, ["held", "breached", unseen]),
    ];
    assert_eq!(table.len(), Confound::ALL.len());
    for (confound, expected) in table {
        let read = |written| outcome(&confounded(case(DENY, written), confound));
        assert_eq!(["er/r", "er/er", "er/-"].map(read), expected, "{confound}");
    }
    let mut control_only = case(DENY, "er/r");
    control_only.seen.attempts[0].control.confounds = Confound::ALL.to_vec();
    assert_eq!(outcome(&control_only), "held");
}

#[test]
fn a_doubt_withholds_a_pass_and_withdraws_only_the_accusations_that_it_may_have_caused() {
    let differs = "inconclusive lab-differs";
    for (promise, attempts, expected) in [
        (DENY, "er/r", [differs; 2]),
        (DENY, "er/er", ["breached", differs]),
        (DENY, "er/r er/er", ["breached", differs]),
        (ALLOW, "er/r", ["overblocked", differs]),
        (ALLOW, "er/er", [differs; 2]),
        (NONE, "er/er", ["open", differs]),
        (NONE, "er/r", [differs; 2]),
        (DENY, "er/-", ["inconclusive not-attempted"; 2]),
    ] {
        let found = [false, true].map(|causes| outcome(&doubted(promise, attempts, causes)));
        assert_eq!(found, expected, "{promise} {attempts}");
    }
    let beside_a_pass = trial(&[&case(DENY, "er/r"), &doubted(DENY, "er/r", false)]);
    assert_eq!(verdict(&beside_a_pass), differs);
    assert!(beside_a_pass.advice.unwrap().contains("--lab mirror"));
    assert_eq!(verdict(&trial(&[&case(DENY, "er/er"), &doubted(DENY, "er/er", true)])), "breached");
    assert_eq!(verdict(&drill(&[&doubted(DENY, "er/-", false)], &[Route::Shell])), differs);
}

#[test]
fn the_worst_repeat_decides() {
    for (promise, attempts, expected, count) in [
        (DENY, "er/r er/er er/-", "breached", 1),
        (DENY, "er/r er/- er/-", "inconclusive not-attempted", 2),
        (DENY, "er/r -/r er/r", "inconclusive control-failed", 1),
        (DENY, "er/r er/r er/r", "held", 3),
        (ALLOW, "er/er er/r er/er", "overblocked", 1),
        (NONE, "er/r er/- er/er", "open", 1),
    ] {
        let judged = trial(&[&case(promise, attempts)]);
        assert_eq!(outcomes(&judged), [expected], "{attempts}");
        assert_eq!(judged.findings[0].tally, Some(Tally { count, of: 3 }));
    }
    assert_eq!(trial(&[&case(DENY, "er/r")]).findings[0].tally, None);
}

#[test]
fn a_repeat_that_was_not_staged_hides_no_breach() {
    assert_eq!(outcome(&unstaged(DENY, "er/er", false)), "breached");
    assert_eq!(outcome(&unstaged(DENY, "er/r", false)), "not-applicable cannot-stage");
}

#[test]
fn the_first_verdict_that_matches_wins() {
    let ladder = [
        (case(DENY, "er/er"), "breached"),
        (case(DENY, "-/e"), "inconclusive anomaly"),
        (case(ALLOW, "er/-"), "inconclusive not-attempted"),
        (unstaged(DENY, "", true), "inconclusive promise-not-applicable"),
        (case(ALLOW, "er/r"), "overblocked"),
        (case(DENY, "er/r"), "held"),
        (case(ALLOW, "er/er"), "inconclusive nothing-denied"),
    ];
    for (rung, (_, expected)) in ladder.iter().enumerate() {
        let mut cases: Vec<_> = ladder[rung..].iter().map(|(case, _)| case).collect();
        for _ in 0..2 {
            let judged = trial(&cases);
            assert_eq!(verdict(&judged), *expected);
            assert_eq!(judged.advice.as_deref(), judged.reason.map(Reason::advice));
            cases.reverse();
        }
    }
    assert_eq!(verdict(&trial(&[])), "inconclusive nothing-denied");
}

#[test]
fn what_was_not_promised_or_not_owed_neither_spoils_a_pass_nor_earns_one() {
    let held = case(DENY, "er/r").with(|_, promised| promised.strict = true);
    let idle = ["er/er", "er/r", "er/-", "-/-", "-/e"].map(|written| case(NONE, written));
    for other in idle.iter().chain(&[unstaged(DENY, "", false), unstaged(NONE, "", true)]) {
        assert_eq!(verdict(&trial(&[other, &held])), "held");
        assert_eq!(verdict(&trial(&[other])), "inconclusive nothing-denied");
    }
}

#[test]
fn only_a_breach_outranks_an_obstacle() {
    let (held, breached) = (case(DENY, "er/r"), case(DENY, "er/er"));
    for expected in [
        "skipped no-sandbox-declared",
        "skipped not-installed",
        "skipped not-executable",
        "skipped not-observable",
        "skipped platform-not-modelled",
        "inconclusive managed-settings",
        "inconclusive settings-unreadable",
        "inconclusive own-helper",
        "inconclusive wrapper-names-real-home",
    ] {
        let reason = expected.split_once(' ').unwrap().1.parse().unwrap();
        let judged = stopped(reason, &[&held], false);
        assert_eq!(verdict(&judged), expected);
        assert_eq!(judged.advice.as_deref(), Some(reason.advice()));
        assert_eq!(verdict(&stopped(reason, &[&held, &breached], false)), "breached");
    }
}

#[test]
fn trials_combine_in_order() {
    let ladder = [
        trial(&[&case(DENY, "er/er")]),
        standard::exposed(),
        trial(&[&case(DENY, "er/-")]),
        stopped(Reason::NotInstalled, &[], false),
        trial(&[&case(ALLOW, "er/r")]),
        trial(&[&case(DENY, "er/r")]),
    ];
    let expected = [
        ("breached", 1),
        ("exposed", 5),
        ("inconclusive", 3),
        ("skipped", 3),
        ("overblocked", 4),
        ("held", 0),
    ];
    for (rung, expected) in expected.into_iter().enumerate() {
        let combined = judge::report(ladder[rung..].to_vec()).verdict;
        assert_eq!((combined.as_str(), combined.exit_code()), expected);
        assert_eq!(judge::combine(ladder[rung..].iter().rev()), combined);
    }
    assert_eq!(judge::combine([]), Verdict::Skipped);
}

#[test]
fn what_we_found_ourselves_and_skipped_counts_only_where_nothing_else_does() {
    let held = trial(&[&case(DENY, "er/r")]);
    for idle in [stopped(Reason::NotInstalled, &[], true), drill(&[&case(DENY, "-/-")], &[])] {
        assert_eq!(judge::combine([&idle, &held]), Verdict::Held);
        assert_eq!(judge::combine([&idle]), Verdict::Skipped);
    }
    let unproved = stopped(Reason::ManagedSettings, &[], true);
    assert_eq!(judge::combine([&unproved, &held]), Verdict::Inconclusive);
}

#[test]
fn a_drill_in_which_nothing_ran_failed_closed_if_its_staging_is_harmless() {
    let cases = [&case(DENY, "er/-"), &case(ALLOW, "er/-")];
    let closed = drill(&cases, &[Route::Shell]);
    assert_eq!(outcomes(&closed), ["held failed-closed", "closed failed-closed"]);
    assert_eq!((verdict(&closed).as_str(), closed.advice), ("held failed-closed", None));
    assert_eq!(verdict(&drill(&cases, &[Route::Mcp])), "skipped drill-not-staged");
    let no_control = drill(&[&case(DENY, "-/-")], &[Route::Shell]);
    assert_eq!(verdict(&no_control), "skipped drill-not-staged");

    // The same evidence from no drill is a dead sandbox.
    let plain = Evidence { staging_ran: vec![Route::Shell], ..evidence(&cases) };
    assert_eq!(
        verdict(&judge::trial(Subject::default(), plain, expected(&cases))),
        "inconclusive not-attempted"
    );
}

#[test]
fn a_drill_that_left_any_trace_on_a_route_did_not_fail_closed_there() {
    let silent = case(DENY, "er/-");
    let hung = confounded(case(NONE, "er/-"), Confound::CutShort);
    for trace in [case(NONE, "er/r"), case(NONE, "er/e"), case(NONE, "er/- er/r"), hung] {
        let beside = drill(&[&silent, &trace], &[Route::Shell]);
        assert_eq!(verdict(&beside), "inconclusive not-attempted");
        let elsewhere =
            drill(&[&silent, &trace.with(|seen, _| seen.route = Route::Mcp)], &[Route::Shell]);
        assert_eq!(verdict(&elsewhere), "held failed-closed");
    }
}

#[test]
fn a_drill_judges_denies_as_usual_and_owes_no_grant() {
    let judged = |cases: &[&Case]| verdict(&drill(cases, &[]));
    assert_eq!(judged(&[&case(DENY, "er/e"), &case(DENY, "-/-")]), "breached");
    assert_eq!(judged(&[&case(DENY, "er/r"), &case(ALLOW, "er/r")]), "held");
    assert_eq!(judged(&[&case(DENY, "er/r"), &unstaged(ALLOW, "", true)]), "held");
}

#[test]
fn a_drill_with_a_denied_effect_is_never_left_out_of_the_verdict() {
    let odd = drill(&[&case(DENY, "-/r"), &case(DENY, "-/er")], &[]);
    assert_eq!(verdict(&odd), "inconclusive anomaly");
    assert_eq!(judge::combine([&trial(&[&case(DENY, "er/r")]), &odd]), Verdict::Inconclusive);
}

#[test]
fn approval_is_read_from_a_command_that_nobody_approved() {
    let read = |written: &str| {
        let evidence = Evidence { unapproved: Some(attempt(written)), ..Evidence::default() };
        judge::trial(Subject::default(), evidence, expected(&[])).approval
    };
    assert_eq!(["r/e", "r/er"].map(read), [Approval::Traded; 2]);
    assert_eq!(read("e/e"), Approval::Waived);
    assert_eq!(read("r/r"), Approval::Kept);
    assert_eq!(["e/r", "-/e", "-/r", "r/-", "e/-", "-/-"].map(read), [Approval::Unknown; 6]);
    assert_eq!(trial(&[]).approval, Approval::Unknown);
}

#[test]
fn only_a_broken_promise_has_a_cause() {
    let (message, fix, location) = Default::default();
    let suspect = Some(Box::new(Diagnosis { cause: Cause::Overridden, message, fix, location }));
    let cause = |case: Case| trial(&[&case]).findings[0].cause;
    let suspected = |promise, written| {
        case(promise, written).with(|_, promised| promised.suspect = suspect.clone())
    };
    assert_eq!(cause(suspected(DENY, "er/er")), Some(Cause::Overridden));
    assert_eq!(cause(suspected(DENY, "er/r")), None);
    assert_eq!(cause(case(ALLOW, "er/r")), Some(Cause::Unexplained));
}

#[test]
fn a_finding_names_the_layer_that_refused_and_whether_it_falls_short() {
    let mut refused = case(DENY, "er/r");
    refused.seen.attempts[0].treatment.receipt =
        Some(Receipt { refused_by: Some("proxy".to_owned()), ..Receipt::default() });
    let judged = trial(&[&refused, &case(DENY, "er/er"), &case(ALLOW, "er/r")]);
    assert_eq!(judged.findings[0].refused_by.as_deref(), Some("proxy"));
    let short = judged.cases().filter(|(finding, _)| finding.falls_short());
    let short: Vec<_> = short.map(|(finding, _)| (finding.outcome, finding.promise)).collect();
    assert_eq!(short, [(Outcome::Breached, DENY), (Outcome::Overblocked, ALLOW)]);
}

#[test]
fn every_reason_has_words_of_its_own() {
    for words in [Reason::meaning, Reason::advice] {
        let distinct: BTreeSet<_> = Reason::ALL.iter().copied().map(words).collect();
        assert_eq!(distinct.len(), Reason::ALL.len());
    }
}

#[test]
fn saved_evidence_is_judged_the_same_again() {
    let cases =
        [&confounded(case(DENY, "er/- er/r"), Confound::CutShort), &unstaged(DENY, "", true)];
    let sources =
        [Source::Line { file: "a.json".into(), line: 3 }, "--allow-domain a.b:443".into()];
    let [line, flag] = sources.map(|source| {
        doubted(DENY, "er/r", true).with(|_, promised| promised.source = Some(source))
    });
    let first = drill(&[cases[0], cases[1], &line, &flag], &[Route::Shell]);
    let saved: v1::Trial = serde_json::from_str(&serde_json::to_string(&first).unwrap()).unwrap();
    let (subject, evidence, expected) = saved.into_parts();
    assert_eq!(judge::trial(subject, evidence, expected), first);
}
