//! The sandbox runtime's own answer to each need. Claude Code has the same keys, under `sandbox`.

use serde_json::{Value, json};

use crate::remedy::{Need, OwnFile, Remedy, merging};

/// `relative` says whether a relative path starts at the project.
pub fn of(need: &Need, file: &OwnFile, relative: bool, within: fn(Value) -> Value) -> Vec<Remedy> {
    let path =
        |path| file.in_project(path).filter(|_| relative).unwrap_or_else(|| file.portable(path));
    let listing = |list: &str, item| merging(&within(json!({"filesystem": {list: [path(item)]}})));
    let removing = |keys: &[&str], text: Option<&str>| {
        file.removing(|entry| {
            entry.key().is_some_and(|key| keys.iter().any(|end| key.ends_with(end)))
                && entry.text() == text
        })
    };
    vec![match need {
        Need::Hide(secret) => listing("denyRead", secret),
        Need::Protect(place) => listing("denyWrite", place),
        Need::Cache(folder) => listing("allowWrite", folder),
        Need::HideVariable(name) => {
            merging(&within(json!({"credentials": {"envVars": [{"name": name, "mode": "deny"}]}})))
        }
        Need::CloseNetwork => removing(&["network.allowedDomains", "network.allow"], Some("*")),
        Need::CloseSockets => removing(&["network.allowAllUnixSockets"], None),
        Need::SwitchOn => removing(&["filesystem.disabled"], None),
        _ => Vec::new(),
    }]
}
