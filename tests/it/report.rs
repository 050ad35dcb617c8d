//! `sandtrial report`: judging again, merging, and refusing what is not a result.

use serde_json::{Value, json};

use crate::common::User;
use crate::saved::{self, TCP, WRITE, results, trial};

fn one(outcome: &str) -> String {
    results(&[trial("srt", &[(WRITE, "held"), (TCP, outcome)])])
}

fn origins(user: &User, files: &str) -> Value {
    let merged = user.sh(&format!("sandtrial report --format json {files}")).json;
    let trials = merged["trials"].as_array().into_iter().flatten();
    trials.map(|trial| trial["evidence"]["origin"].clone()).collect()
}

#[test]
fn a_real_result_comes_back_unchanged() {
    let user = User::new();
    user.sh("sandtrial check --output saved.json -- env >said").exits(1);
    let again =
        user.sh("sandtrial report saved.json --output again.json | cmp - said && cmp *.json");
    assert_eq!(again.exits(0).stderr, "");
}

#[test]
fn the_worst_machine_decides_a_fleet() {
    let user = User::new();
    for outcome in ["held", "inconclusive", "breached"] {
        user.write(format!("{outcome}.json"), one(outcome));
    }
    user.sh("sandtrial report --format json held.json").is("held");
    user.sh("sandtrial report --format json held.json inconclusive.json").is("inconclusive");
    user.sh("sandtrial report --format json *.json").is("breached");
    let joined = user.sh("cat held.json breached.json | sandtrial report --format json -");
    assert_eq!(joined.is("breached").json["trials"][1]["verdict"], "breached");
    user.write("none.json", results(&[]));
    user.sh("sandtrial report --format json none.json").is("skipped");
}

#[test]
fn a_machine_that_tried_nothing_keeps_a_fleet_from_holding() {
    let user = User::new();
    let absent = saved::not_installed("codex", true);
    let mut unconfined = saved::not_installed("claude", true);
    unconfined["evidence"]["obstacle"]["reason"] = json!("no-sandbox-declared");
    user.write("good.json", results(&[trial("srt", &[(WRITE, "held")]), absent.clone()]));
    user.sh("cp good.json also.json; sandtrial report --format json *.json").is("held");
    for idle in [vec![absent.clone()], vec![absent, unconfined]] {
        user.write("idle.json", results(&idle));
        user.sh("sandtrial report *.json --output merged --format json").exits(3);
        assert_eq!(user.sh("sandtrial report merged").exits(3).stderr, "");
    }
}

#[test]
fn merged_trials_are_named_after_their_files_and_keep_those_names() {
    let user = User::new();
    for file in ["all/laptop.json", "all/a/result.json", "all/b/result.json"] {
        user.write(file, one("held"));
    }
    user.write("all/._laptop.json", "not JSON");
    user.write("all/notes.txt", "not JSON");
    assert_eq!(origins(&user, "all/laptop.json"), json!([null]));
    assert_eq!(origins(&user, "all ./all/laptop.json"), json!(["a/result", "b/result", "laptop"]));
    user.sh("sandtrial report all/a all/b --output merged.json").exits(0);
    let both = origins(&user, "merged.json all/laptop.json");
    assert_eq!(both, json!(["all/a/result", "all/b/result", "laptop"]));
}

#[test]
fn the_evidence_wins_over_what_was_stored() {
    let user = User::new();
    for (truth, claim) in [("breached", "held"), ("held", "breached"), ("inconclusive", "held")] {
        user.write("r.json", one(truth).replace(&format!("\"{truth}\""), &format!("\"{claim}\"")));
        let ran = user.sh("sandtrial report --format json r.json");
        ran.is(truth).shows(TCP, "shell", truth);
        let said =
            format!("r.json: srt: the stored verdict is {claim}, but the evidence shows {truth}");
        assert!(ran.stderr.contains(&said), "{ran}");
        assert!(ran.trial()["evidence"]["notes"].to_string().contains("stored verdict"));
    }
    let edits = [
        ("/verdict", json!("held"), "r.json: the stored verdict is held"),
        ("/trials/0/approval", json!("kept"), "stored approval is kept"),
        ("/trials/0/findings", json!([]), "stored number of findings is 0"),
        (
            "/trials/0/findings/1/outcome",
            json!("open"),
            "open, but the evidence shows breached for net-",
        ),
    ];
    for (pointer, value, said) in edits {
        let mut saved: Value = serde_json::from_str(&one("breached")).expect("JSON");
        *saved.pointer_mut(pointer).expect("a field") = value;
        user.write("r.json", saved.to_string());
        user.sh("sandtrial report r.json").exits(1).says(said);
    }
}

#[test]
fn bad_files_are_refused_with_file_and_line() {
    let (user, good) = (User::new(), one("held"));
    user.write("good.json", &good);
    let line_of = |text: &str| good.lines().position(|line| line.contains(text)).map(|at| at + 1);
    let newer = good.replace("\"schema\": 1", "\"schema\": 2");
    let cases = [
        (good.replace("\"effect\"", "\"efect\""), "\"effect\"", "Did you mean `effect`?"),
        (good.replace("\"deny\"", "\"denny\""), "\"deny\"", "Did you mean `deny`?"),
        (good.replace("\"millis\": 5", "\"millis\": \"5\""), "millis", "invalid type"),
        (good.replace("\"6.8.0\"", "\"6.8.0\";"), "6.8.0", "expected `,`"),
        (good.split("kernel").next().unwrap_or_default().to_owned(), "kernel", "cut short"),
        (
            newer.replace("\"findings\"", "\"results\""),
            "schema",
            "schema 2, and this sandtrial reads",
        ),
        (newer, "schema", "upgrade sandtrial"),
        (
            good.replace(env!("CARGO_PKG_VERSION"), "99.0.0").replace("\"millis\"", "\"joules\""),
            "millis",
            "sandtrial 99.0.0 wrote it",
        ),
        (String::new(), "{", "it is empty"),
        ("HELD  srt stopped all".to_owned(), "{", "--format json"),
        ("[".repeat(100_000), "{", "--format json"),
    ];
    for (content, at, why) in cases {
        user.write("bad.json", content);
        let ran = user.sh("sandtrial report good.json bad.json");
        ran.exits(2).says(&format!("bad.json:{}:", line_of(at).unwrap_or(0))).says(why);
        assert_eq!(ran.stdout, "");
    }
    user.write(
        "bad.json",
        good.replace("6.8.0", "\u{1}")
            .bytes()
            .map(|b| if b == 1 { 0xff } else { b })
            .collect::<Vec<_>>(),
    );
    user.sh("sandtrial report bad.json").exits(2).says("invalid unicode");
    user.sh("sandtrial report absent.json").exits(2).says("cannot read absent.json");
    user.sh("mkdir empty; sandtrial report empty").exits(2).says("no *.json file");
}

#[test]
fn a_result_that_passed_through_windows_opens() {
    let user = User::new();
    let marked = format!("\u{feff}{}", one("breached").replace('\n', "\r\n"));
    let wide = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
    for bytes in [marked.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
        user.write("r.json", bytes);
        user.sh("sandtrial report --format json r.json").is("breached");
    }
}

/// The script of a step of the example workflow.
fn workflow_step(name: &str) -> String {
    let workflow = include_str!("../../integrations/github/fleet.yml");
    let step = workflow.lines().skip_while(|line| !line.ends_with(&format!("- name: {name}")));
    let script = step.skip_while(|line| !line.ends_with("run: |")).skip(1);
    let script: Vec<_> = script.map_while(|line| line.strip_prefix("          ")).collect();
    assert!(!script.is_empty(), "no step is named {name}");
    format!("set -e\n{}", script.join("\n"))
}

#[test]
fn the_example_workflow_passes_only_if_every_machine_answered_and_held() {
    let user = User::new();
    let check = |host: &str| {
        user.sh(&format!("HOST={host} NAME=results/{host}; {}", workflow_step("Try the sandbox")))
    };
    let merge = |checks: &str| {
        user.sh(&format!(
            "CHECKS={checks} GITHUB_STEP_SUMMARY=summary; {}",
            workflow_step("Merge the results")
        ))
    };
    user.write("results/first.json", one("held"));
    merge("success").exits(0);
    check("misspelt").exits(1);
    merge("failure").exits(1);
    check("codex").exits(0);
    merge("success").exits(3);
    user.sh("cat summary fleet.json fleet.html").exits(0).says("## sandtrial: skipped");
}
