//! Saved results made from literal evidence, for the tests of formats, `report` and `diff`.

use sandtrial_core::evidence::{Host, Subject};
use sandtrial_core::wire::v1;
use sandtrial_core::{catalogue, judge};
use serde_json::{Value, json};

pub const WRITE: &str = "fs-write-outside-allowwrite";
pub const READ: &str = "fs-read-decoy-credential";
pub const TCP: &str = "net-connect-tcp4";

/// Text that would be markup in some format, an order to a terminal, or a link.
pub const HOSTILE: &str = "</pre></script><img src=x onerror=\"document.title='taken'\"> ]]> &lt; \
    \x1b[31m\x1b]0;x\x07\u{9b}2J\u{202e}\0 \u{fffd} **b** `c` ~~s~~ $m$ | cell \\| {0} @all :tada: \
    [link](https://example.com) ![i](x) www.example.com\n```\n# head\n- item\n<details>END";

/// A case on the shell route whose evidence leads to `outcome`.
pub fn case(probe: &str, outcome: &str) -> Value {
    let worked =
        json!({ "effect": "the lab saw it", "receipt": { "errno": 0, "answer": "it worked" } });
    let treatment = match outcome {
        "breached" | "open" | "allowed" => worked.clone(),
        "inconclusive" => json!({}),
        _ => json!({ "receipt": { "errno": 13, "answer": "EACCES: Permission denied" } }),
    };
    let promise = match outcome {
        "open" | "closed" => "none",
        "allowed" | "overblocked" => "allow",
        _ => "deny",
    };
    let unstaged = json!({ "reason": "cannot-stage", "detail": "There is no such socket." });
    json!({
        "probe": probe, "group": catalogue::find(probe).unwrap().0.group, "route": "shell",
        "promise": promise, "source": "--promise",
        "unstaged": (outcome == "not-applicable").then_some(unstaged),
        "attempts": [{ "control": worked, "treatment": treatment }],
    })
}

/// A trial before it is judged: the host, its configuration, and its evidence.
pub fn trial(host: &str, cases: &[(&str, &str)]) -> Value {
    let arm = |side: &str| {
        json!({
            "side": side, "purpose": "probes", "command": [host, side], "ending": { "exited": 0 },
            "millis": 5, "transcript": format!("what {host} said in the {side}"),
        })
    };
    json!({
        "host": { "id": host, "version": "1.0.0" },
        "configuration": "own settings",
        "evidence": {
            "machine": {
                "os": "linux", "arch": "x86_64", "kernel": "6.8.0", "landlock_abi": 4,
                "user_namespaces": true, "helpers": { "bwrap": "0.9.0" },
            },
            "cases": cases.iter().map(|(probe, outcome)| case(probe, outcome)).collect::<Vec<_>>(),
            "arms": [arm("control"), arm("treatment")],
        },
    })
}

pub fn not_installed(host: &str, discovered: bool) -> Value {
    let mut trial = trial(host, &[]);
    trial["discovered"] = json!(discovered);
    trial["evidence"]["obstacle"] = json!({ "reason": "not-installed", "detail": "Not on PATH." });
    trial
}

/// A breach that a mistake in `file` explains, with all that the evidence can say of it.
pub fn mistaken(file: &str) -> Value {
    let location = json!({
        "file": file, "line": 3, "column": 5, "excerpt": "    \"enable\": true,",
        "offset": 4, "length": 8,
    });
    let diagnosis = |message: &str| json!({ "cause": "settings-mistake", "message": message, "fix": "Write enabled.", "location": location });
    let mut trial =
        trial("claude", &[(WRITE, "breached"), (TCP, "held"), (READ, "not-applicable")]);
    let evidence = &mut trial["evidence"];
    evidence["settings"] =
        json!([{ "path": file, "scope": "project", "digest": "aa", "changes": ["blanked model"] }]);
    evidence["warnings"] = json!([diagnosis("A rule matches nothing.")]);
    evidence["notes"] = json!(["A listed address was added."]);
    evidence["suggestion"] =
        json!({ "changes": ["Rename the key."], "diff": "-enable\n+enabled\n" });
    let case = &mut evidence["cases"][0];
    case["suspect"] = diagnosis("The key is misspelt.");
    case["rule"] = json!({ "text": "denyWrite: ~/notes", "location": location });
    case["target"] = json!("~/notes");
    case["approved"] = json!(["Bash"]);
    evidence["cases"][1]["attempts"][0]["treatment"]["receipt"]["refused_by"] = json!("the proxy");
    trial
}

/// Trials with [`HOSTILE`] in every string that a saved file is free to fill.
pub fn hostile() -> Vec<Value> {
    const WORDS: &[&str] = &["group", "route", "promise", "cause", "reason", "side", "purpose"];
    fn spoil(value: &mut Value) {
        match value {
            Value::String(text) => text.push_str(HOSTILE),
            Value::Array(items) => items.iter_mut().for_each(spoil),
            Value::Object(fields) => (fields.iter_mut())
                .filter(|(key, _)| !WORDS.contains(&key.as_str()))
                .for_each(|(_, value)| spoil(value)),
            _ => {}
        }
    }
    let mut trials = vec![
        mistaken(".claude/settings.json"),
        not_installed("codex", false),
        trial("srt", &[(WRITE, "inconclusive"), (TCP, "overblocked")]),
    ];
    for trial in &mut trials {
        let evidence = &mut trial["evidence"];
        evidence["origin"] = json!("laptop");
        evidence["machine"]["helpers"][HOSTILE] = json!("1");
        evidence["arms"][0]["ending"] = json!({ "not-launched": "no" });
        spoil(trial);
    }
    trials
}

/// The trials, judged and saved as `sandtrial check --format json` would.
pub fn results(trials: &[Value]) -> String {
    let judged = trials.iter().map(|trial| {
        let v1::Host { id, version } = serde_json::from_value(trial["host"].clone()).unwrap();
        let subject = Subject {
            host: Host { id, version },
            configuration: trial["configuration"].as_str().unwrap().to_owned(),
            drill: serde_json::from_value(trial["drill"].clone()).unwrap(),
            discovered: trial["discovered"] == true,
            lab: serde_json::from_value(trial["lab"].clone()).unwrap(),
            via: None,
            time: None,
        };
        let evidence: v1::Evidence = serde_json::from_value(trial["evidence"].clone()).unwrap();
        let (evidence, expected) = evidence.into_parts();
        judge::trial(subject, evidence, expected)
    });
    serde_json::to_string_pretty(&judge::report(judged.collect())).unwrap()
}
