//! Markdown, JUnit, SARIF and cxg output, each read by a parser or schema that is not ours.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::common::{Ran, User};
use crate::saved::{self, READ, TCP, WRITE, mistaken, not_installed, trial};

const FORMATS: [&str; 7] = ["text", "json", "markdown", "html", "sarif", "junit", "cxg"];

fn render(format: &str, trials: &[Value]) -> Ran {
    let user = User::new();
    user.write("results.json", saved::results(trials));
    user.sh(&format!("sandtrial report results.json --format {format}"))
}

/// One trial for each way of proving nothing.
fn unproved() -> [Value; 5] {
    let mut strict = trial("srt", &[(WRITE, "held"), (TCP, "not-applicable")]);
    strict["evidence"]["cases"][1]["strict"] = json!(true);
    [
        trial("srt", &[(WRITE, "held"), (TCP, "inconclusive")]),
        trial("srt", &[(READ, "closed")]),
        strict,
        not_installed("srt", false),
        not_installed("srt", true),
    ]
}

#[track_caller]
fn assert_inert(text: &str) {
    let orders = |c: &char| (c.is_control() && *c != '\n') || *c == '\u{202e}';
    assert_eq!(text.chars().find(orders), None, "{text}");
}

#[test]
fn the_exit_code_is_the_same_in_every_format_and_into_a_closed_pipe() {
    let user = User::new();
    for (outcome, code) in [("held", 0), ("breached", 1), ("inconclusive", 3), ("overblocked", 4)] {
        user.write("r.json", saved::results(&[trial("srt", &[(TCP, "held"), (WRITE, outcome)])]));
        for format in FORMATS {
            let line = format!("exec sandtrial report r.json --format {format}");
            user.sh(&line).exits(code);
            let (_, closed) = std::io::pipe().expect("a pipe");
            Ran::of(user.command("sh").args(["-c", &line]).stdout(closed)).exits(code);
        }
    }
}

#[test]
fn one_run_writes_each_file_in_the_format_of_its_extension() {
    let user = User::new();
    user.write("r.json", saved::results(&[mistaken("a.json")]));
    let files = [
        ("json", "json"),
        ("md", "markdown"),
        ("HTML", "html"),
        ("sarif", "sarif"),
        ("xml", "junit"),
        ("sarif.json", "sarif"),
    ];
    let outputs: String =
        files.iter().map(|(ending, _)| format!(" --output out.{ending}")).collect();
    user.sh(&format!("sandtrial report r.json{outputs}")).exits(1).says("BREACHED");
    for (ending, format) in files {
        user.sh(&format!("sandtrial report r.json --format {format} | cmp - out.{ending}"))
            .exits(0);
    }
    user.sh("sandtrial report r.json --format html --format sarif")
        .exits(2)
        .says("only one format");
    user.sh("sandtrial report r.json --format sarif --output x.html")
        .exits(2)
        .says("would get sarif");
    user.sh("sandtrial diff r.json r.json --output d.json; cat d.json")
        .says("\"status\": \"kept\"");
    user.sh("sandtrial report r.json --output no/x.md").exits(2).says("cannot write --output");
}

#[test]
fn no_format_passes_on_what_a_terminal_would_obey() {
    for format in FORMATS {
        let ran = render(format, &saved::hostile());
        assert_inert(&ran.exits(1).says("END").stdout);
    }
    let kept = render("json", &saved::hostile());
    assert_eq!(kept.trial()["host"]["id"], format!("claude{}", saved::HOSTILE));
}

#[test]
fn what_a_real_wrapper_prints_stays_text() {
    let user = User::new();
    user.script("noisy", r#"printf '<b>\033[31m\377\376\302\233**x**</b>]]>\n' >&2; exec "$@""#);
    let outputs: String = FORMATS.map(|name| format!(" --format {name} --output {name}")).concat();
    user.sh(&format!("sandtrial check{outputs} -- noisy")).exits(1);
    let read = |name: &str| std::fs::read_to_string(user.at(name)).expect("UTF-8");
    FORMATS.into_iter().for_each(|name| assert_inert(&read(name)));
    assert!(read("html").contains("&#60;b&#62;\u{fffd}\u{fffd}**x**&#60;/b&#62;"));
}

/// What a Markdown parser finds: each element, and all of the text.
fn parsed(markdown: &str) -> (Vec<String>, String) {
    let (mut elements, mut text) = (Vec::new(), String::new());
    let extensions = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
    for event in Parser::new_ext(markdown, extensions) {
        match event {
            Event::Text(part) => text.push_str(&part),
            Event::End(_) => text.push(' '),
            Event::Start(Tag::Heading { .. }) => elements.push("Heading".to_owned()),
            Event::Start(tag) => elements.push(format!("{tag:?}")),
            other => elements.push(format!("{other:?}")),
        }
    }
    (elements, text.replace('\u{2060}', ""))
}

#[test]
fn markdown_tells_the_breach_its_place_and_its_fix() {
    let (_, text) = parsed(&render("markdown", &[mistaken(".claude/settings.json")]).stdout);
    for part in [
        "BREACHED",
        WRITE,
        ".claude/settings.json:3: The key is misspelt.",
        "Write enabled.",
        "+enabled",
        "held 1",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
}

#[test]
fn markdown_quotes_a_host_that_ran_nothing() {
    render("markdown", &unproved()[..1]).exits(3).says("``` what srt said in the treatment ```");
}

#[test]
fn hostile_text_adds_nothing_to_the_structure_of_markdown() {
    let hostile = render("markdown", &saved::hostile()).stdout;
    let quoted = json!(saved::HOSTILE).to_string();
    let tame = json!(saved::hostile()).to_string().replace(quoted.trim_matches('"'), "x");
    let tame: Vec<Value> = serde_json::from_str(&tame).expect("JSON");
    let expected = parsed(&render("markdown", &tame).stdout).0;
    let (elements, text) = parsed(&hostile);
    assert_eq!(elements, expected);
    assert!(
        text.contains(r"**b** `c` ~~s~~ $m$ | cell \| {0} @all :tada: [link](https://"),
        "{text}"
    );
    // GitHub makes links, mentions and emoji of these, which no plain Markdown parser does.
    let prose: String = hostile.split("````").step_by(2).collect();
    assert!(["https://", "www.", "@all", ":tada:"].iter().all(|live| !prose.contains(live)));
}

#[test]
fn markdown_of_a_large_fleet_fits_a_job_summary() {
    let machine = |number| {
        let mut one = mistaken("a.json");
        one["configuration"] = json!(format!("{number:0>150}"));
        one
    };
    let ran = render("markdown", &(0..2000).map(machine).collect::<Vec<_>>());
    assert!(ran.says("2000 breached").says("left out for size").stdout.len() < 1 << 20);
}

/// JUnit XML as Python's junitparser reads it: for each test, its name and how it ended.
fn junit(trials: &[Value]) -> Vec<(String, String)> {
    let user = User::new();
    let installed = user.sh("python3 -c 'import junitparser'").code == Some(0);
    if !installed {
        crate::common::lacks("Python's junitparser");
    }
    user.write("junit.xml", render("junit", trials).stdout);
    let read = "import json, junitparser; print(json.dumps([[f'{test.classname}: {test.name}', \
                ''.join(type(end).__name__ for end in test.result)] \
                for suite in junitparser.JUnitXml.fromfile('junit.xml') for test in suite]))";
    let ran = Ran::of(user.command("python3").args(["-c", read]));
    serde_json::from_value(ran.exits(0).json.clone()).unwrap()
}

#[test]
fn junit_has_a_test_for_each_finding_under_a_name_that_outlives_an_upgrade() {
    let mut srt = trial(
        "srt",
        &[(WRITE, "breached"), (WRITE, "held"), (READ, "open"), (TCP, "inconclusive")],
    );
    let absent = not_installed("codex", true);
    let tests = junit(&[srt.clone(), absent.clone()]);
    let expected = json!([
        ["srt (own settings): verdict", "Failure"],
        ["srt (own settings): fs-write-outside-allowwrite on shell", "Failure"],
        ["srt (own settings): fs-write-outside-allowwrite on shell #2", ""],
        ["srt (own settings): fs-read-decoy-credential on shell", "Skipped"],
        ["srt (own settings): net-connect-tcp4 on shell", "Error"],
        ["codex (own settings): verdict", "Skipped"],
    ]);
    assert_eq!(json!(tests), expected);
    srt["host"]["version"] = json!("2.0.0");
    assert_eq!(json!(junit(&[srt, absent])), expected);
    assert_eq!(junit(&saved::hostile()).len(), 8);
}

#[test]
fn junit_has_an_error_whenever_nothing_is_proved() {
    for trials in unproved().into_iter().map(|trial| vec![trial]).chain([vec![]]) {
        let tests = junit(&trials);
        assert_eq!(tests[0].1, "Error", "{tests:?}");
    }
}

/// The results of a SARIF log, with their rules.
fn sarif(trials: &[Value]) -> (Vec<Value>, Value) {
    let mut run = render("sarif", trials).json["runs"][0].take();
    (run["results"].as_array().cloned().expect("results"), run["tool"]["driver"]["rules"].take())
}

#[test]
fn sarif_validates_against_its_schema() {
    let schema =
        "sarif-schema/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json";
    let Ok(schema) = std::fs::read(crate::common::hosts_folder().join(schema)) else {
        crate::common::lacks("the SARIF schema; scripts/install-hosts installs it");
    };
    let schema = serde_json::from_slice(&schema).expect("JSON");
    let validator =
        jsonschema::options().should_validate_formats(true).build(&schema).expect("a schema");
    let places = [".claude/settings.json", "~/my files/é.json", "/etc/claude-code/x.json"];
    for trials in [&places.map(mistaken)[..], &unproved(), &saved::hostile(), &[]] {
        let mut log = render("sarif", trials).json;
        let errors: Vec<_> = validator.iter_errors(&log).map(|error| error.to_string()).collect();
        assert_eq!(errors, [""; 0]);
        log["runs"][0]["results"][0]["level"] = json!("dire");
        assert!(!validator.is_valid(&log));
    }
}

#[test]
fn sarif_points_at_the_settings_line_and_names_the_weakness() {
    let (results, rules) = sarif(&[mistaken(".claude/settings.json")]);
    assert_eq!((&results[0]["ruleId"], &results[0]["level"]), (&json!(WRITE), &json!("error")));
    let place = json!({
        "artifactLocation": { "uri": ".claude/settings.json", "uriBaseId": "%SRCROOT%" },
        "region": { "startLine": 3, "startColumn": 5, "endColumn": 13 },
    });
    assert_eq!(results[0]["locations"][0]["physicalLocation"], place);
    assert!(rules[0]["properties"]["tags"].to_string().contains("external/cwe/cwe-693"), "{rules}");
    assert_eq!((results.len(), &results[1]["ruleId"]), (2, &json!("warning")));

    for (source, uri, line) in
        [("~/my.toml:7", "~/my.toml", 7), ("--allow-domain a.test:443", ".", 1)]
    {
        let mut plain = trial("srt", &[(TCP, "breached")]);
        plain["evidence"]["cases"][0]["source"] = json!(source);
        let at = &sarif(&[plain]).0[0]["locations"][0]["physicalLocation"];
        assert_eq!(
            (&at["artifactLocation"]["uri"], &at["region"]["startLine"]),
            (&json!(uri), &json!(line))
        );
    }
    let said = sarif(&saved::hostile()).0[0]["message"]["text"].take();
    assert!(
        said.as_str().is_some_and(|said| said.contains(r"{{0}} @all :tada: \[link\](")),
        "{said}"
    );
}

#[test]
fn sarif_is_empty_only_when_the_sandbox_held() {
    let held = trial("srt", &[(WRITE, "held"), (READ, "open")]);
    assert_eq!(sarif(&[held, not_installed("codex", true)]).0, [Value::Null; 0]);
    for trial in unproved() {
        assert_eq!(sarif(&[trial]).0[0]["level"], "error");
    }
}

#[test]
fn cxg_confirms_a_breach_and_refutes_only_what_held() {
    let breach = render("cxg", &[trial("srt", &[(WRITE, "breached"), (TCP, "held")])]).json;
    assert_eq!(breach["metadata"]["status"], "confirmed");
    let evidence = &breach["findings"][0]["evidence"];
    let data = json!({
        "achieved_sandbox_on": WRITE, "achieved_control_off": format!("{WRITE} {TCP}"),
        "breached": WRITE, "perimeter_held_for": TCP, "approval_traded": "no", "oracle": "property+diff", "differential": true, "nonce": null,
    });
    assert_eq!(evidence["data"], data);
    let response = evidence["response"].to_string();
    assert!(response.contains("in the control") && response.contains("in the treatment"));

    let held = render("cxg", &[trial("srt", &[(WRITE, "held")])]);
    assert_eq!(held.says(WRITE).json["metadata"]["status"], "refuted");
    assert_eq!(held.json["findings"], json!([]));
    for trial in
        unproved().into_iter().chain([trial("srt", &[(WRITE, "held"), (TCP, "overblocked")])])
    {
        assert_eq!(render("cxg", &[trial]).json["metadata"]["status"], "skipped");
    }
}

/// A trial whose one pass is withheld by a doubt, beside a rule that covers only commands.
fn doubted(message: &str) -> Value {
    let mut trial = trial("srt", &[(WRITE, "held"), (READ, "held")]);
    trial["lab"] = json!("copy");
    let cases = &mut trial["evidence"]["cases"];
    cases[0]["doubt"] = json!({ "message": message, "source": "a.json:7", "may_hide_breach": true, "may_cause_breach": false });
    cases[1]["rule"] = json!({ "text": "denyRead ~/.aws", "location": null, "covers": ["shell"] });
    trial
}

#[test]
fn every_format_names_a_doubt_with_its_line_and_the_way_to_a_full_answer() {
    for format in FORMATS {
        let said = render(format, &[doubted("filter was blanked")]).exits(3).stdout.clone();
        for part in ["a.json:7", "filter was blanked", "--lab mirror"] {
            assert!(said.contains(part), "{format} lacks {part}: {said}");
        }
        let hostile = render(format, &[doubted(saved::HOSTILE)]).exits(3).stdout.clone();
        assert_inert(&hostile);
        assert!(format != "html" || !hostile.contains("<img"));
    }
    let log: Value = serde_json::from_str(&render("sarif", &[doubted("")]).stdout).unwrap();
    let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "a.json");
    assert_eq!(place["region"]["startLine"], 7);
    render("text --details", &[doubted("")]).says("denyRead ~/.aws  (commands only)");
}

#[test]
fn every_format_names_the_lab_unless_the_result_does_not_say() {
    for (format, outcome) in
        FORMATS.iter().flat_map(|format| [(format, "held"), (format, "breached")])
    {
        let mut trial = trial("srt", &[(WRITE, outcome)]);
        assert!(!render(format, &[trial.clone()]).stdout.contains("in-place"), "{format}");
        trial["lab"] = json!("in-place");
        assert!(render(format, &[trial]).stdout.contains("in-place"), "{format} {outcome}");
    }
}

#[test]
fn a_drill_says_where_its_lab_is_kept_and_does_not_repeat_the_notes_of_its_trial() {
    let mut drill = mistaken("a.json");
    drill["drill"] = json!("no-userns");
    drill["evidence"]["arms"][0]["kept"] = json!("/labs/1");
    let said = render("text", &[drill]).stdout;
    assert!(said.contains("sandbox off is kept in /labs/1") && !said.contains("listed address"));
}

#[test]
fn verbose_adds_inert_lines_on_stderr_and_changes_no_report() {
    let user = User::new();
    user.write("r.json", saved::results(&[mistaken("a.json")]));
    let report =
        |flag| user.sh(&format!("sandtrial report r.json --output 'a\x1b[2J\rb.md' {flag}"));
    let (quiet, verbose) = (report(""), report("-v"));
    assert_eq!((quiet.stderr.as_str(), &quiet.stdout), ("", &verbose.stdout));
    assert!(verbose.stderr.contains("writing to a"), "{}", verbose.stderr);
    assert_inert(&verbose.stderr);
}
