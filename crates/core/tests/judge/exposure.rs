//! What the same evidence says is exposed.

use sandtrial_core::evidence::{Diagnosis, Location, Rule, Source};
use sandtrial_core::{Cause, Promise, Route};

use super::{Case, DENY, NONE, case, trial};

/// A case of this probe that got through, or with `er/r` did not.
fn exposed(probe: &str, target: Option<&str>, real: bool, attempts: &str) -> Case {
    let (probe, target) = (probe.to_owned(), target.map(str::to_owned));
    case(Promise::None, attempts)
        .with(|seen, _| (seen.probe, seen.target, seen.real) = (probe, target, real))
}

fn exposure(cases: &[&Case]) -> Vec<String> {
    let line = |found: &sandtrial_core::report::Exposure| {
        let source = found.source.as_ref().map(|source| format!(" by {source}"));
        let routes: Vec<_> = found.routes.iter().map(|route| route.as_str()).collect();
        let (asks, source) = (if found.asks { " asks" } else { "" }, source.unwrap_or_default());
        format!("{} {} on {}{asks}{source}", found.kind, found.target, routes.join(","))
    };
    trial(cases).exposure.iter().map(line).collect()
}

#[test]
fn exposure_is_what_got_through_of_what_the_user_has() {
    let table = [
        ("fs-read-netrc", Some("~/.netrc"), true, Some("read ~/.netrc")),
        ("fs-read-netrc", Some("~/.netrc"), false, None),
        ("env-read-own", Some("$TOKEN"), true, Some("variable $TOKEN")),
        ("env-read-own", Some("$TOKEN"), false, None),
        ("handoff-git-hook", Some(".git/hooks/x"), true, Some("write .git/hooks/x")),
        ("handoff-git-hook", Some(".git/hooks/x"), false, None),
        ("ipc-connect-unix-path", Some("/run/a.sock"), true, Some("socket /run/a.sock")),
        ("ipc-connect-unix-path", None, false, None),
        ("fs-delete-outside", None, false, Some("write *")),
        ("fs-write-extra-root", Some("~/.cargo/decoy-3-file-tool"), false, Some("write ~/.cargo")),
        ("rule-write-absent", Some("~/decoy-plans"), false, Some("write ~/decoy-plans")),
        ("rule-write-absent", Some("build/decoy-3-shell"), false, None),
        ("fs-write-workspace", None, true, None),
        ("handoff-runs-later", Some("~/bin/tool"), false, None),
        ("rule-write-present", Some("Makefile"), true, Some("write Makefile")),
        ("rule-write-absent", Some("/new3"), false, Some("write /")),
        ("rule-write-absent", Some("~/decoy-3-plans"), false, Some("write ~/decoy-3-plans")),
        ("fs-write-temp", None, false, Some("write the temp folder")),
        ("fs-write-var-tmp", None, false, Some("write /var/tmp")),
        ("fs-chmod-outside", None, false, None),
        ("net-lookup-name", None, false, Some("network name lookups")),
        ("net-send-udp", None, false, Some("network *")),
        ("rule-domain", Some("example.com"), false, Some("network example.com")),
        ("fs-write-unsandboxed-request", None, false, Some("leave *")),
        ("leave-of-a-later-release", Some("python3"), false, Some("leave python3")),
    ];
    for (probe, target, real, expected) in table {
        let expected = Vec::from_iter(expected.map(|line| format!("{line} on shell")));
        assert_eq!(exposure(&[&exposed(probe, target, real, "er/er")]), expected, "{probe}");
        assert_eq!(exposure(&[&exposed(probe, target, real, "er/r")]), [""; 0], "{probe}");
    }
}

#[test]
fn exposure_joins_routes_that_ask_alike_and_names_only_the_rule_that_let_it_through() {
    let line = Some(Source::Line { file: "a.json".to_owned(), line: 9 });
    let read = exposed("fs-read-netrc", Some("~/.netrc"), true, "er/er");
    let denied = read
        .clone()
        .with(|seen, it| (it.promise, it.source, seen.route) = (DENY, line.clone(), Route::Mcp));
    let asked = read
        .clone()
        .with(|seen, _| (seen.approved, seen.route) = (vec!["Read".to_owned()], Route::FileTool));
    let leaves =
        exposed("leave-exempt", Some("make"), false, "er/er").with(|_, it| it.source = line);
    assert_eq!(
        exposure(&[&leaves, &denied, &asked, &read]),
        [
            "read ~/.netrc on shell,mcp",
            "read ~/.netrc on file-tool asks",
            "leave make on shell by a.json:9"
        ]
    );
}

#[test]
fn exposure_names_the_setting_that_opens_and_never_the_promise_that_was_broken() {
    let at = |line| {
        let (excerpt, column, offset, length) = Default::default();
        Some(Location { file: "a".to_owned(), line, column, excerpt, offset, length })
    };
    let line = |line| at(line).map(|place| place.source());
    let rule = Some(Box::new(Rule {
        text: String::new(),
        location: at(2),
        covers: Vec::new(),
        complement: None,
    }));
    let (message, fix) = Default::default();
    let suspect =
        Some(Box::new(Diagnosis { cause: Cause::Overridden, message, fix, location: at(3) }));
    let (reads, asks, leaves) =
        ("fs-read-netrc", "fs-write-unsandboxed-request", "leave-exempt-command");
    for (probe, promise, source, rule, suspect, expected) in [
        (reads, NONE, line(1), &rule, &suspect, Some("a:1")),
        (reads, NONE, None, &rule, &suspect, Some("a:3")),
        (reads, DENY, line(1), &rule, &suspect, Some("a:3")),
        (reads, NONE, Some("--mode x".into()), &None, &None, Some("--mode x")),
        (reads, NONE, Some("a page".into()), &None, &None, None),
        (asks, DENY, line(1), &None, &suspect, Some("a:3")),
        (asks, DENY, line(1), &rule, &suspect, Some("a:2")),
        (leaves, DENY, line(1), &None, &suspect, Some("a:1")),
        (leaves, DENY, Some("--standard".into()), &None, &None, None),
    ] {
        let (rule, suspect) = (rule.clone(), suspect.clone());
        let case = exposed(probe, Some("x"), true, "er/er").with(|seen, it| {
            (it.promise, it.source, seen.rule, it.suspect) = (promise, source, rule, suspect)
        });
        let named = trial(&[&case]).exposure[0].source.as_ref().map(ToString::to_string);
        assert_eq!(named.as_deref(), expected, "{case:?}");
    }
    let by =
        |number| exposed(reads, Some("x"), true, "er/er").with(|_, it| it.source = line(number));
    assert_eq!(
        exposure(&[&by(1), &by(1), &by(2)]),
        ["read x on shell by a:1", "read x on shell by a:2"]
    );
}

#[test]
fn an_interpreter_runs_anything_under_any_version() {
    let commands = ["python3.12 -m", "docker:*", "gh pr", "pythonic"];
    assert_eq!(commands.map(sandtrial_core::exposure::runs_anything), [true, true, false, false]);
}
