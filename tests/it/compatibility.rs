//! What users stored under release 0.1.0 still opens, with nothing lost. The files in
//! `fixtures/released` are that release's own, with the machine's paths replaced. They are never
//! made again.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::common::User;
use crate::gate_support::{STORE, listed};
use crate::pinned::{FIXTURES, plans};

fn released(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(FIXTURES).join("released").join(folder)).unwrap();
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
        let copy = format!("install -m 600 '{FIXTURES}/released/records/{host}'/* {folder}");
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
