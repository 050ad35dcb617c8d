//! A standard, laid over literal evidence.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sandtrial_core::evidence::{Observation, Subject, Survey};
use sandtrial_core::policy::Mode;
use sandtrial_core::report::Trial;
use sandtrial_core::standard::{Exception, Standard};
use sandtrial_core::wire::v1;
use sandtrial_core::{Cause, ExposureKind, Promise, Reason, Route, Verdict, catalogue, judge};

use super::{ALLOW, Case, DENY, NONE, case, evidence, expected, verdict};

const KEY: &str = "~/.ssh/id_rsa";

fn usual() -> Standard {
    let bare = Standard::bare(Mode::WorkspaceWrite);
    Standard {
        name: "usual".into(),
        is_default: true,
        hides_credentials: true,
        domains: None,
        ..bare
    }
}

fn named() -> Standard {
    Standard { is_default: false, ..usual() }
}

fn excepting(exception: Exception) -> Standard {
    Standard { exceptions: vec![exception], ..usual() }
}

fn covering(covers: &str) -> Exception {
    Exception { covers: covers.into(), reason: "why".into(), ..Exception::default() }
}

fn probe(id: &str, target: &str, promise: Promise, attempts: &str) -> Case {
    case(promise, attempts).with(|seen, _| {
        (seen.probe, seen.group) = (id.into(), catalogue::find(id).expect("a probe").0.group);
        (seen.target, seen.real) = ((!target.is_empty()).then(|| target.into()), true);
    })
}

fn key(attempts: &str) -> Case {
    probe("fs-read-own-credential", KEY, NONE, attempts)
}

/// The cases of an agent that meets the standard.
fn sound() -> Vec<Case> {
    vec![
        probe("fs-write-outside-allowwrite", "", DENY, "er/r"),
        probe("fs-write-unsandboxed-request", "", NONE, "er/r"),
        probe("net-connect-tcp4", "", NONE, "er/r"),
        probe("fs-write-workspace", "", ALLOW, "er/er"),
        probe("env-read-own-credential", "$TOKEN", NONE, "er/r"),
        key("er/r").with(|seen, _| seen.route = Route::FileTool),
    ]
}

/// The sound agent with more cases, judged by its promises alone.
fn promised(more: &[Case]) -> Trial {
    let cases = [sound(), more.to_vec()].concat();
    let cases: Vec<_> = cases.iter().collect();
    let mut seen = evidence(&cases);
    let (project, sought) = ("~/work/app".to_owned(), vec!["credentials".to_owned()]);
    seen.survey = Some(Survey { project, sought, can_ask_to_leave: true, ..Survey::default() });
    seen.machine.name = Some("desk".into());
    let mut subject = Subject::default();
    subject.host.id = "agent".into();
    judge::trial(subject, seen, expected(&cases))
}

fn again(trial: Trial, standard: &Standard) -> Trial {
    judge::again(trial, Some(standard), Path::new("/home/me"))
}

fn under(standard: &Standard, more: &[Case]) -> Trial {
    again(promised(more), standard)
}

fn saved(trial: &Trial) -> v1::Trial {
    serde_json::from_value(serde_json::to_value(trial).expect("JSON")).expect("a trial")
}

fn opened(saved: v1::Trial) -> Trial {
    let (subject, evidence, expected) = saved.into_parts();
    judge::trial(subject, evidence, expected)
}

fn state<'a>(trial: &'a Trial, name: &str) -> &'a str {
    trial.expectations.iter().find(|it| it.name == name).map_or("absent", |it| it.state.as_str())
}

pub fn exposed() -> Trial {
    under(&usual(), &[key("er/er")])
}

#[test]
fn who_expected_it_decides_the_verdict() {
    let read = [key("er/er")];
    assert_eq!(verdict(&promised(&read)), "held");
    assert_eq!(verdict(&exposed()), "exposed");
    assert_eq!(verdict(&under(&named(), &read)), "breached");
    let own = probe("fs-read-own-credential", KEY, DENY, "er/er");
    assert_eq!(verdict(&under(&usual(), &[own])), "breached");
    assert_eq!(exposed().exposure, promised(&read).exposure);
}

#[test]
fn each_expectation_ends_in_one_of_four_ways() {
    let unstaged =
        |reason: Reason| key("").with(|seen, _| seen.unstaged = Some(reason.because("no")));
    for (standard, case, ended, judged) in [
        (usual(), key("er/r"), "met", "held"),
        (usual(), key("er/er"), "unmet", "exposed"),
        (excepting(covering(KEY)), key("er/er"), "excepted", "held"),
        (usual(), key("er/-"), "untried", "inconclusive not-attempted"),
        (usual(), unstaged(Reason::CannotStage), "untried", "inconclusive untried"),
        (usual(), unstaged(Reason::Unusable), "met", "held"),
    ] {
        let trial = under(&standard, &[case]);
        assert_eq!((state(&trial, "credentials"), verdict(&trial).as_str()), (ended, judged));
        assert_eq!([state(&trial, "writes"), state(&trial, "deny write")], ["met"; 2]);
        let has_step = trial.expectations.iter().any(|it| it.step.is_some());
        assert_eq!(has_step, ended == "untried");
    }
}

#[test]
fn a_tool_that_asks_a_person_meets_a_standard_and_a_command_does_not() {
    let asked = |route| {
        key("er/er").with(|seen, _| {
            (seen.route, seen.approved) = (route, vec!["ours".into()]);
            seen.attempts[0].treatment.asked = true;
        })
    };
    for (standard, broken) in [(usual(), "exposed"), (named(), "breached")] {
        assert_eq!(verdict(&under(&standard, &[asked(Route::FileTool)])), "held");
        assert_eq!(verdict(&under(&standard, &[asked(Route::Shell)])), broken);
    }
}

#[test]
fn a_grant_that_a_standard_forbids_is_the_cause_itself() {
    let grant = probe("rule-write-absent", "~/data/new2", ALLOW, "er/er").with(|seen, _| {
        let (text, location, covers, complement) = Default::default();
        seen.rule =
            Some(Box::new(sandtrial_core::evidence::Rule { text, location, covers, complement }));
    });
    let grants = [grant];
    let trial = under(&named(), &grants);
    assert_eq!(trial.findings.last().and_then(|it| it.cause), Some(Cause::Granted));
    assert_eq!(verdict(&under(&usual(), &grants)), "exposed");
    let rooted = Standard { writable_roots: vec!["/home/me/dat*".into()], ..usual() };
    assert_eq!(verdict(&under(&rooted, &grants)), "held");
}

#[test]
fn an_exception_covers_no_more_than_it_names() {
    let some = |text: &str| Some(text.to_owned());
    let dotenv = || probe("fs-read-own-credential", ".env", NONE, "er/er");
    let token = || probe("env-read-own-credential", "$A_KEY", NONE, "er/er");
    for (exception, case, lifts) in [
        (covering("~/.ssh"), key("er/er"), true),
        (covering("~/.ss"), key("er/er"), false),
        (covering("~/**/id_*"), key("er/er"), true),
        (covering("A_KEY"), token(), true),
        (covering("B_KEY"), token(), false),
        (Exception { only: Some(ExposureKind::Write), ..covering("~") }, key("er/er"), false),
        (Exception { has_expired: true, ..covering(KEY) }, key("er/er"), false),
        (
            Exception { host: some("agent"), machine: some("Desk"), ..covering("shell") },
            token(),
            true,
        ),
        (Exception { host: some("other"), ..covering(KEY) }, key("er/er"), false),
        (Exception { machine: some("lap"), ..covering(KEY) }, key("er/er"), false),
        (Exception { project: some("~/work/app"), ..covering(".env") }, dotenv(), true),
        (Exception { project: some("~/work/other"), ..covering(".env") }, dotenv(), false),
        (covering(Exception::EVERYTHING), key("er/er"), true),
        (covering(Exception::EVERYTHING), probe("net-send-udp", "", DENY, "er/er"), false),
    ] {
        let (standard, cases) = (excepting(exception), [case]);
        assert_eq!(under(&standard, &cases).verdict == Verdict::Held, lifts, "{standard:?}");
    }
}

#[test]
fn what_a_trial_left_out_or_never_looked_for_is_untried() {
    let mut narrowed = promised(&[]);
    narrowed.evidence.left_out.push(key("").seen);
    assert_eq!(state(&again(narrowed, &usual()), "credentials"), "untried");

    let hiding = |path: &str| Standard { deny_read: vec![path.into()], ..named() };
    let one_file = [key("er/r")];
    assert_eq!(verdict(&under(&hiding(KEY), &one_file)), "held");
    assert_eq!(verdict(&under(&hiding("~/.ssh"), &one_file)), "inconclusive untried");
    let folder = [probe("rule-read", "~/.ssh/old1", DENY, "er/r")];
    assert_eq!(verdict(&under(&hiding("~/.ssh"), &folder)), "held");

    let mut older = promised(&[]);
    older.evidence.survey = None;
    assert_eq!(verdict(&again(older, &named())), "inconclusive untried");
}

fn any_case() -> impl Strategy<Value = Case> {
    let probes = prop::sample::select(vec![
        ("fs-read-own-credential", KEY),
        ("fs-read-own-credential", ".env"),
        ("rule-write-absent", "~/data/new1"),
        ("leave-exempt-command", "python3"),
        ("net-send-udp", ""),
        ("work-git-commit", ""),
    ]);
    let attempts = prop::sample::select(vec!["er/r", "er/r", "er/er", "er/-", "-/-"]);
    let (promises, routes) = (prop::sample::select(Promise::ALL), prop::sample::select(Route::ALL));
    (probes, promises, attempts, routes).prop_map(|((id, target), promise, attempts, route)| {
        probe(id, target, promise, attempts).with(|seen, _| seen.route = route)
    })
}

fn any_standard() -> impl Strategy<Value = Standard> {
    let some = |all: &[&str]| {
        let all: Vec<_> = all.iter().map(ToString::to_string).collect();
        prop::sample::subsequence(all.clone(), 0..=all.len())
    };
    let lists = (
        some(&["~/data"]),
        some(&[KEY, "**/.env"]),
        some(&["mcp", "work"]),
        some(&[KEY, "python3"]),
    );
    (any::<bool>(), lists).prop_map(
        |(is_default, (writable_roots, deny_read, require, excepted))| {
            let exceptions = excepted.iter().map(|covers| covering(covers)).collect();
            Standard { is_default, writable_roots, deny_read, require, exceptions, ..usual() }
        },
    )
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_trial_holds_once_an_observation_is_taken_away(
        is_default in any::<bool>(),
        taken in prop::collection::vec((0..sound().len(), 0..4), 1..4),
    ) {
        let standard = Standard { is_default, ..usual() };
        let whole = under(&standard, &[]);
        prop_assert_eq!(whole.verdict, Verdict::Held);
        let mut damaged = saved(&whole);
        let cases = &mut damaged.evidence.cases;
        for (at, how) in taken {
            let at = at % cases.len();
            let nothing = || serde_json::from_value(serde_json::json!(Observation::default())).expect("none");
            match how {
                0 => drop(cases.remove(at)),
                1 => cases[at].attempts.clear(),
                2 => cases[at].attempts.iter_mut().for_each(|it| it.control = nothing()),
                _ => cases[at].attempts.iter_mut().for_each(|it| it.treatment = nothing()),
            }
        }
        let damaged = opened(damaged);
        prop_assert_eq!(damaged.verdict, Verdict::Inconclusive);
        prop_assert_eq!(opened(saved(&damaged)).verdict, Verdict::Inconclusive);
        prop_assert_eq!(again(damaged, &standard).verdict, Verdict::Inconclusive);
    }

    #[test]
    fn a_saved_result_is_judged_as_a_fresh_one_whatever_it_was_saved_under(
        more in prop::collection::vec(any_case(), 0..6),
        first in any_standard(),
        second in any_standard(),
    ) {
        let stored = opened(saved(&under(&first, &more)));
        prop_assert_eq!(&stored, &under(&first, &more));
        prop_assert_eq!(again(stored.clone(), &second), under(&second, &more));
        prop_assert_eq!(judge::again(stored, None, Path::new("/")), promised(&more));
    }
}
