//! What `check` promises, and what it launches a host with, for each setup in `fixtures/setups`.
//!
//! A setup is a `## name` and some lines of shell, which `prelude.sh` gives their words. The host is
//! `stub.sh`. A launch is shown as its difference from the first of its setup, and that as its
//! difference from the first of the file.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use similar::utils::diff_slices;
use similar::{Algorithm, ChangeTag};

use super::{FIXTURES, Replacements, assert_pinned, without_places};
use crate::common::{Need, User, need};

/// What differs from one run, or one machine, to the next.
static VARYING: LazyLock<Replacements> = LazyLock::new(|| {
    Replacements::new(&[
        (r"(/ROOT/labs/sandtrial-lab-[0-9a-f]+|\{lab\})", "LAB"),
        (r"/tmp/sandtrial-[a-z]*-?[0-9a-f]{8}", "/tmp/TEMP"),
        (r"(127\.0\.0\.1|localhost):[0-9]+", "$1:PORT"),
        (r#""hostID": [0-9]+"#, r#""hostID": ID"#),
        (r"stdecoy0[0-9a-f]{32}", "SECRET"),
        // firejail is told of each folder at the top that holds a mount.
        (r"arg --read-only=/[^/\x00]+\x00", ""),
        (r"[0-9a-f]{8,}", "HEX"),
    ])
});

/// What a lab holds for the catalogue's probes or for sandtrial itself, whatever the settings.
static USUAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"/fs-[a-z]+-|/link-HEX|sandtrial-(kit|lab)|LAB/(\.first|socket)$").unwrap()
});

#[test]
fn claude() {
    pin("claude", "@anthropic-ai/claude-code", "2.1.358");
}

#[test]
fn codex() {
    pin("codex", "@openai/codex", "0.177.3");
}

#[test]
fn srt() {
    pin("srt", "@anthropic-ai/sandbox-runtime", "0.0.78");
}

#[test]
fn gemini() {
    pin("gemini", "@google/gemini-cli", "0.72.0");
}

#[test]
fn qwen() {
    pin("qwen", "@qwen-code/qwen-code", "0.24.4");
}

#[test]
fn copilot() {
    pin("copilot", "@github/copilot", "1.0.102");
}

#[test]
fn bwrap() {
    pin("bwrap", "", "");
}

#[test]
fn firejail() {
    pin("firejail", "", "");
}

#[test]
fn reference() {
    need(&[Need::Landlock]);
    pin("reference", "", "");
}

#[test]
fn wrapper() {
    pin("wrapper", "", "");
}

/// Takes the snapshot of `setups/HOST.txt`. The stub lies in an npm package of this name and version.
pub fn pin(host: &str, package: &str, version: &str) {
    // Where bwrap works, so does the mount namespace in which a managed policy is tried.
    need(&[Need::Bwrap, Need::Ipv6, Need::Program("git")]);
    let setups = fs::read_to_string(format!("{FIXTURES}/setups/{host}.txt")).unwrap();
    let mut snapshot = Snapshot::default();
    for setup in format!("\n{setups}").split("\n## ").skip(1) {
        let (name, script) = setup.split_once('\n').unwrap();
        let (user, stubs) = user_with_stubs();
        let ran = user.sh(&format!(
            "HOST={host} PACKAGE={package} STUBS={} FIXTURES='{FIXTURES}'
            . \"$FIXTURES/setups/prelude.sh\"; version '{version}'\n{script}",
            stubs.display()
        ));
        let path = user.path().into_string().unwrap();
        let steady =
            |text: &str| VARYING.apply(&without_places(&user, &text.replace(&path, "$PATH")));
        writeln!(snapshot.text, "\n######## {name}").unwrap();
        let Some(trials) = ran.json["trials"].as_array() else {
            // Anything else is a fault in the setup's own lines.
            assert!(ran.exits(2).stderr.starts_with("sandtrial:"), "{name}: {ran}");
            snapshot.text += &steady(&ran.stderr);
            continue;
        };
        for trial in trials {
            let trial: Value = serde_json::from_str(&steady(&trial.to_string())).unwrap();
            snapshot.describe(&trial);
            snapshot.launches(&trial, |arm| launch(arm, &stubs, steady));
        }
    }
    assert_pinned(&format!("plan-{host}"), &snapshot.text);
}

/// A user whose helpers are all present and do nothing, and the folder of the stub.
fn user_with_stubs() -> (User, std::path::PathBuf) {
    let user = User::new().offline();
    let root = user.home.parent().unwrap().to_owned();
    let stubs = root.join("stubs");
    fs::create_dir(&stubs).unwrap();
    fs::create_dir(root.join("labs")).unwrap();
    let stub = user.script("stub", include_str!("../../fixtures/setups/stub.sh"));
    fs::rename(stub, stubs.join("host")).unwrap();
    for helper in ["socat", "rg", "slirp4netns", "iptables"] {
        std::os::unix::fs::symlink("/bin/true", user.bin.join(helper)).unwrap();
    }
    (user, stubs)
}

#[derive(Default)]
struct Snapshot {
    text: String,
    first_launch: Vec<String>,
    targets: Vec<String>,
}

impl Snapshot {
    fn describe(&mut self, trial: &Value) {
        let (text, evidence) = (&mut self.text, &trial["evidence"]);
        let heading = fields(trial, &["host", "configuration", "drill", "verdict", "reason"]);
        writeln!(text, "trial:{heading}").unwrap();
        if !evidence["obstacle"].is_null() {
            writeln!(text, "obstacle: {}", brief(&evidence["obstacle"])).unwrap();
        }
        for file in list(&evidence["settings"]) {
            writeln!(text, "settings:{}", fields(file, &["path", "scope", "changes"])).unwrap();
        }
        for kind in ["notes", "warnings"] {
            for item in list(&evidence[kind]) {
                writeln!(text, "{kind}: {}", brief(item)).unwrap();
            }
        }
        let cases = list(&evidence["cases"]);
        let claim = ["promise", "source", "strict", "approved", "unstaged", "suspect"];
        for (claim, cases) in grouped(cases.iter().map(|case| (fields(case, &claim), case))) {
            writeln!(text, "cases:{claim}").unwrap();
            let routes = cases.iter().map(|case| (probe(case), brief(&case["route"])));
            let probes = grouped(routes).into_iter().map(|(probe, on)| (on.join(","), probe));
            for (routes, probes) in grouped(probes) {
                let (rules, plain): (Vec<_>, Vec<_>) =
                    probes.into_iter().partition(|probe| probe.contains(' '));
                for line in [plain.join(" ")].iter().chain(&rules).filter(|line| !line.is_empty()) {
                    writeln!(text, "  {routes}: {line}").unwrap();
                }
            }
        }
        // The catalogue's targets are the same in most setups, so each is shown once.
        for case in cases.iter().filter(|case| case["rule"].is_null() && !case["target"].is_null())
        {
            let target = format!("target: {} {}", brief(&case["probe"]), brief(&case["target"]));
            if !self.targets.contains(&target) {
                writeln!(text, "{target}").unwrap();
                self.targets.push(target);
            }
        }
    }

    fn launches(&mut self, trial: &Value, read: impl Fn(&Value) -> Vec<String>) {
        let name = |arm: &Value| format!("{} {}", brief(&arm["purpose"]), brief(&arm["side"]));
        let mut arms: Vec<_> = list(&trial["evidence"]["arms"]).iter().collect();
        arms.sort_by_key(|arm| (arm["purpose"] != "probes", arm["side"] != "treatment", name(arm)));
        let mut first = None;
        for arm in arms {
            let (held, lines): (Vec<_>, Vec<_>) =
                read(arm).into_iter().partition(|line| line.starts_with("has "));
            if first.is_none() && !held.is_empty() {
                let held = held.iter().filter(|line| !USUAL.is_match(line));
                let names: Vec<_> = held.map(|line| line[4..].replace("LAB/home/", "~/")).collect();
                writeln!(self.text, "lab: {}", names.join(" ").replace("~/project/", "")).unwrap();
            }
            writeln!(self.text, "launch: {}", name(arm)).unwrap();
            let before: &Vec<_> = first.as_ref().unwrap_or(&self.first_launch);
            for (tag, lines) in diff_slices(Algorithm::Myers, before, &lines) {
                for line in lines.iter().filter(|_| tag != ChangeTag::Equal) {
                    // What is gone was shown whole where it came.
                    let length = if tag == ChangeTag::Delete { 100 } else { usize::MAX };
                    let line: String = line.chars().take(length).collect();
                    writeln!(self.text, "  {tag} {line}").unwrap();
                }
            }
            if self.first_launch.is_empty() {
                self.first_launch.clone_from(&lines);
            }
            first.get_or_insert(lines);
        }
    }
}

/// What the stub wrote down in an arm. Where it was not launched, the arm's command.
fn launch(arm: &Value, stubs: &Path, steady: impl Fn(&str) -> String) -> Vec<String> {
    let mut printed = arm["transcript"].as_str().unwrap().split_whitespace();
    let Some(record) = printed.find(|word| word.starts_with("launch-")) else {
        return vec![format!("command {}", brief(&arm["command"]))];
    };
    let record = steady(&fs::read_to_string(stubs.join(record)).unwrap());
    let (mut args, mut rest) = (Vec::<String>::new(), Vec::new());
    for item in record.split_terminator('\0') {
        match (item.strip_prefix("arg "), args.last_mut()) {
            (Some(word), Some(line)) if !word.starts_with('-') => {
                write!(line, " ¦ {word}").unwrap()
            }
            (Some(_), _) => args.push(item.to_owned()),
            (None, _) => rest.push(item),
        }
    }
    rest.sort_unstable();
    let flat = |item: &str| item.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    args.iter().map(String::as_str).chain(rest).map(flat).collect()
}

/// A probe's id, and if it comes from a rule, its target and that rule.
fn probe(case: &Value) -> String {
    let ruled = if case["rule"].is_null() { &[][..] } else { &["target", "rule"] };
    brief(&case["probe"]) + &fields(case, ruled)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// ` key=value` for each of these keys that says something.
fn fields(object: &Value, keys: &[&str]) -> String {
    let shown = keys.iter().map(|key| (key, brief(&object[key])));
    shown
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| format!(" {key}={value}"))
        .collect()
}

/// A value on one line, without its keys.
fn brief(value: &Value) -> String {
    let joined = |values: Vec<&Value>| {
        let parts = values.into_iter().map(brief).filter(|part| !part.is_empty());
        parts.collect::<Vec<_>>().join(" ¦ ")
    };
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace('\n', "\\n"),
        Value::Array(items) => joined(items.iter().collect()),
        Value::Object(place) if place.contains_key("excerpt") => {
            let [file, line, column, length] =
                ["file", "line", "column", "length"].map(|key| brief(&place[key]));
            format!("{file}:{line}:{column}+{length}")
        }
        Value::Object(members) => joined(members.values().collect()),
        other => other.to_string(),
    }
}

/// The values of each key, with the keys in the order that they first came.
fn grouped<T>(pairs: impl Iterator<Item = (String, T)>) -> Vec<(String, Vec<T>)> {
    let mut groups: Vec<(String, Vec<T>)> = Vec::new();
    for (key, value) in pairs {
        match groups.iter_mut().find(|(own, _)| *own == key) {
            Some((_, values)) => values.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    groups
}
