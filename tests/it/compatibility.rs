//! What users stored under earlier releases still opens, with nothing lost. The files in
//! `fixtures/released*` are those releases' own, with the machine's paths replaced. They are never
//! made again.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::common::User;
use crate::gate_support::{STORE, listed};
use crate::pinned::{FIXTURES, plans};

/// The files that any release left in a folder of this name.
fn released(folder: &str) -> Vec<PathBuf> {
    let folders =
        ["released", "released-336e6dc"].map(|it| Path::new(FIXTURES).join(it).join(folder));
    let entries = folders.iter().flat_map(fs::read_dir).flatten();
    let files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty(), "{folder}");
    files
}

fn read(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// The place of a value of `old` that `new` lacks or has changed. Further keys are allowed.
fn lost(old: &Value, new: &Value) -> Option<String> {
    let within =
        |place: &dyn std::fmt::Display, old, new| Some(format!("/{place}{}", lost(old, new)?));
    match (old, new) {
        (Value::Object(old), Value::Object(_)) => {
            old.iter().find_map(|(key, value)| within(key, value, &new[key]))
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).enumerate().find_map(|(index, (old, new))| within(&index, old, new))
        }
        _ => (old != new).then(|| format!(": {old} became {new}")),
    }
}

#[test]
fn a_loss_is_found_and_an_addition_is_none() {
    let old = json!({"a": [{"b": 1}]});
    assert_eq!(lost(&old, &json!({"a": [{"b": 1, "c": 2}], "d": 3})), None);
    assert_eq!(lost(&old, &json!({"a": [{}]})).unwrap(), "/a/0/b: 1 became null");
    assert!(lost(&old, &json!({"a": []})).is_some());
}

#[test]
fn results_open_whole_and_are_judged_as_they_were() {
    let user = User::new();
    for file in released("results") {
        let ran = user.sh(&format!("sandtrial report --format json '{}'", file.display()));
        assert_eq!((lost(&read(&file), &ran.json), ran.stderr.as_str()), (None, ""), "{file:?}");
    }
}

#[test]
fn records_open_whole() {
    let user = User::new();
    for host in ["claude", "codex", "srt"] {
        let folder = format!("{STORE}/{host}");
        let copy = format!("install -m 600 '{FIXTURES}'/released*/records/{host}/* {folder}");
        user.sh(&format!("umask 077 && mkdir -p {folder} && {copy}")).exits(0);
        let (files, found) = (released(&format!("records/{host}")), listed(&user, host));
        assert_eq!(found.len(), files.len(), "{found:?}");
        for file in files {
            let saved = read(&file);
            let shown = found.iter().find(|shown| shown["time"] == saved["time"]);
            let shown = shown.unwrap_or_else(|| panic!("{file:?} is not among {found:?}"));
            assert_eq!(shown["fault"], Value::Null, "{file:?}");
            for (claim, seen) in saved["observations"].as_object().into_iter().flatten() {
                assert_eq!(shown["observations"][claim], seen["support"], "{claim} in {file:?}");
            }
        }
    }
}

/// Every key of theirs shows in what is promised or launched.
#[test]
fn host_files_and_policy_files_open_whole() {
    plans::pin("released-files", "@anthropic-ai/sandbox-runtime", "0.0.78");
}

#[test]
fn a_standard_opens_whole() {
    let (user, folder) = (User::new(), format!("{FIXTURES}/released-336e6dc"));
    let (saved, standard) = ("results/srt-team.json", "standards/every-key.toml");
    let ran = user.sh(&format!(
        "cd '{folder}'; sandtrial report {saved} --standard {standard} --format json"
    ));
    let old = read(&Path::new(&folder).join(saved));
    let [old, new] = [&old["trials"][0], ran.is("breached").trial()].map(|trial| {
        let breached =
            trial["findings"].as_array().unwrap().iter().filter(|it| it["outcome"] == "breached");
        let breached: Vec<_> = breached.map(|it| json!([it["probe"], it["target"]])).collect();
        let mut requirements = trial["evidence"]["requirements"].as_array().unwrap().clone();
        requirements.sort_by_key(Value::to_string);
        (requirements, breached)
    });
    assert_eq!(old, new);
    ran.says("the deploy job needs it");
}

#[test]
fn the_host_file_of_an_agent_opens_whole() {
    let user = User::new();
    user.script("my-agent", "echo 1.0.0");
    user.write(
        "~/.config/my-agent/settings.json",
        r#"{"sandbox": {"enabled": true, "network": "allow"}}"#,
    );
    let ran =
        user.check(&format!("'{FIXTURES}/released-336e6dc/host-files/agent.toml' --lab copy"));
    assert_eq!([&ran.trial()["host"]["id"], &ran.trial()["via"]], ["my-agent", "acp"], "{ran}");
    let promised = ["fs-write-outside-allowwrite", "net-connect-tcp4"]
        .map(|probe| &ran.finding(probe, "shell")["promise"]);
    assert_eq!(promised, ["deny", "none"]);
}
