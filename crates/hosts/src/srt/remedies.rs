//! The sandbox runtime's own answer to each need. Claude Code has the same keys, under `sandbox`.

use std::path::Path;

use sandtrial_core::ExposureKind as Kind;
use sandtrial_core::standard::CONFINED_CACHE;
use serde_json::{Value, json};

use crate::remedy::{Need, OwnFile, Remedy, merging};
use crate::settings::path::RuleKind;

/// `relative` says whether a relative path starts at the project.
pub fn of(need: &Need, file: &OwnFile, relative: bool, within: fn(Value) -> Value) -> Vec<Remedy> {
    let path = |path: &Path| {
        file.in_project(path).filter(|_| relative).unwrap_or_else(|| file.portable(path))
    };
    let listing =
        |list: &str, item: &Path| merging(&within(json!({"filesystem": {list: [path(item)]}})));
    let network = |keys: Value| merging(&within(json!({"network": keys})));
    let removing = |keys: &[&str], text: Option<&str>| {
        file.removing(|entry| {
            entry.key().is_some_and(|key| keys.iter().any(|end| key.ends_with(end)))
                && entry.text() == text
        })
    };
    vec![match need {
        Need::Hide(secret) => {
            let hidden =
                [listing("denyRead", secret), showing_environments(secret, file, within)].concat();
            return vec![
                hidden,
                file.removing_rules(RuleKind::AllowRead, |shown| shown.starts_with(secret)),
            ];
        }
        Need::HideHome => {
            let world = file.world();
            let shown = crate::home::needed(file.inputs)
                .into_iter()
                .filter(|it| it.starts_with(&world.home));
            let shown: Vec<_> = shown.map(|it| file.portable(&it)).collect();
            merging(&within(json!({"filesystem": {"denyRead": ["~/"], "allowRead": shown}})))
        }
        // It cannot shut a `commondir` that is absent without stopping git, so it shuts the whole folder.
        Need::Protect(place)
            if !file.is_local()
                && let Some(git) = place.ancestors().find(|at| at.ends_with(".git")) =>
        {
            listing("denyWrite", git)
        }
        Need::Protect(place) => listing("denyWrite", place),
        // It sets no variable, so the folder is there for the user to name.
        Need::Cache(_) if file.inputs.data.agent.is_none() => {
            listing("allowWrite", &file.place(CONFINED_CACHE))
        }
        Need::HideVariable(name) => {
            merging(&within(json!({"credentials": {"envVars": [{"name": name, "mode": "deny"}]}})))
        }
        Need::CloseNetwork => removing(&["network.allowedDomains", "network.allow"], Some("*")),
        Need::CloseSockets => removing(&["network.allowAllUnixSockets"], None),
        Need::SwitchOn => removing(&["filesystem.disabled"], None),
        Need::Grant(Kind::Write, place) => listing("allowWrite", &file.place(place)),
        Need::Grant(Kind::Read, place) => match file.unhiding(&file.place(place)) {
            none if none.is_empty() => listing("allowRead", &file.place(place)),
            removal => removal,
        },
        Need::Grant(Kind::Variable, name) => {
            removing(&["credentials.envVars.name"], name.strip_prefix('$'))
        }
        // Its commands have a loopback of their own, and no rule joins that to the machine's.
        Need::Grant(Kind::Network, port) if port.starts_with("localhost:") => Vec::new(),
        Need::Grant(Kind::Network, own) if own == sandtrial_core::work::Need::OWN_PORTS => {
            network(json!({"allowAllUnixSockets": true}))
        }
        Need::Allow(domain) | Need::Grant(Kind::Network, domain) => {
            network(json!({"allowedDomains": [domain]}))
        }
        Need::Grant(Kind::Socket, _) => network(json!({"allowAllUnixSockets": true})),
        _ => Vec::new(),
    }]
}

/// A pattern for `.env` files also matches a virtual environment of that name.
pub fn showing_environments(hidden: &Path, file: &OwnFile, within: fn(Value) -> Value) -> Remedy {
    // The pattern for the neighbours covers this project too, and names none.
    let pattern = hidden.ends_with("*/.env").then(|| format!("{}/*", file.portable(hidden)));
    pattern
        .map(|it| merging(&within(json!({"filesystem": {"allowRead": [it]}}))))
        .unwrap_or_default()
}
