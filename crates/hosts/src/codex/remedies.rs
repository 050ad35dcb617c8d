//! The changes to Codex's user file that may meet each need. Only a permission profile can hide a
//! path, so a plain mode becomes one.

use std::path::Path;

use serde_json::{Value, json};

use crate::remedy::{Need, OwnFile, Remedy, merging};
use crate::settings::layer::Entry;

const PROFILE: &str = "hardened";

pub(super) fn of(need: &Need, file: &OwnFile) -> Vec<Remedy> {
    let is = |key: &'static str| move |entry: Entry| entry.key() == Some(key);
    // A relative rule holds in every project, and Codex does not start where it leads through a
    // `.git` that is a file, as in a linked worktree.
    let is_gits = |path: &Path| path.iter().any(|name| name == ".git");
    let access = |path: &Path, access: &str| match file.in_project(path).filter(|_| !is_gits(path))
    {
        Some(inside) => {
            in_profile(file, &json!({"filesystem": {":workspace_roots": {inside: access}}}))
        }
        None => in_profile(file, &json!({"filesystem": {file.portable(path): access}})),
    };
    let proxied =
        || [in_profile(file, &json!({"network": {"enabled": true}})), proxy(file)].concat();
    match need {
        Need::SwitchOn => vec![in_profile(file, &json!({}))],
        Need::Confine | Need::AskAPerson => vec![file.removing(is("approvals_reviewer"))],
        Need::Hide(secret) => vec![access(secret, "deny")],
        Need::Protect(place) => vec![access(place, "read")],
        Need::Cache(folder) => vec![access(folder, "write")],
        Need::HideVariable(name)
            if file.layer.entries().any(is("shell_environment_policy.filters.*")) =>
        {
            vec![merging(&json!({"shell_environment_policy": {"filters": {name: "exclude"}}}))]
        }
        Need::HideVariable(name) => {
            vec![merging(&json!({"shell_environment_policy": {"exclude": [name]}}))]
        }
        // Behind its proxy a command keeps its own sockets, and reaches only the listed domains.
        Need::CloseNetwork | Need::CloseSockets => {
            let everything =
                file.removing(|entry| entry.name() == "*" && entry.text() == Some("allow"));
            vec![
                [everything, proxied()].concat(),
                in_profile(file, &json!({"network": {"enabled": false}})),
            ]
        }
        // Switching the proxy on would bring an idle list of domains to life.
        Need::Pipes
            if !file.inputs.layers.stack.entries().any(|entry| entry.name() == "domains") =>
        {
            vec![proxied()]
        }
        Need::Commit => {
            let repository = &file.world().repository;
            let shut =
                ["hooks", "config"].map(|name| access(&repository.common.join(name), "read"));
            vec![[access(&repository.common, "write"), shut.concat()].concat()]
        }
        _ => Vec::new(),
    }
}

fn proxy(file: &OwnFile) -> Remedy {
    let is_table = file
        .layer
        .entries()
        .any(|entry| entry.name() == "network_proxy" && entry.children().next().is_some());
    merging(
        &json!({"features": {"network_proxy": if is_table { json!({"enabled": true}) } else { json!(true) }}}),
    )
}

/// Lays these keys over the user's profile, making one that says what their mode did if need be.
fn in_profile(file: &OwnFile, keys: &Value) -> Remedy {
    let all = |key: &'static str| {
        file.layer
            .entries()
            .filter(move |entry| entry.key() == Some(key) && entry.meaning().under.is_none())
    };
    let text = |key| all(key).filter_map(Entry::text).next_back();
    let is_on = |key| all(key).any(|entry| entry.flag() == Some(true));
    let old_keys = file.removing(|entry| {
        matches!(entry.key(), Some("sandbox_mode" | "sandbox_workspace_write"))
            && entry.meaning().under.is_none()
    });
    if let Some(own) = text("default_permissions").filter(|name| !name.starts_with(':')) {
        return [old_keys, merging(&json!({"permissions": {own: keys}}))].concat();
    }
    let reads_only = [text("sandbox_mode"), text("default_permissions")]
        .iter()
        .flatten()
        .any(|mode| mode.ends_with("read-only"));
    let mut profile = json!({"extends": if reads_only { ":read-only" } else { ":workspace" }});
    if text("sandbox_mode") == Some("workspace-write") {
        for root in all("sandbox_workspace_write.writable_roots")
            .filter_map(|entry| entry.path()?.meant.as_deref())
        {
            profile["filesystem"][file.portable(root)] = "write".into();
        }
        let temps = [
            ("sandbox_workspace_write.exclude_slash_tmp", ":slash_tmp"),
            ("sandbox_workspace_write.exclude_tmpdir_env_var", ":tmpdir"),
        ];
        for (_, folder) in temps.into_iter().filter(|(key, _)| is_on(key)) {
            profile["filesystem"][folder] = "read".into();
        }
        if is_on("sandbox_workspace_write.network_access") {
            profile["network"]["enabled"] = true.into();
        }
    }
    let chosen = json!({"default_permissions": PROFILE, "permissions": {PROFILE: profile}});
    [old_keys, merging(&chosen), merging(&json!({"permissions": {PROFILE: keys}}))].concat()
}

/// A rules file in which each rule that allows a command, and so frees it from the sandbox, asks.
pub(super) fn asking(rules: &str) -> String {
    let mut calls = rules.split("prefix_rule(");
    let start = calls.next().unwrap_or_default().to_owned();
    calls.fold(start, |text, call| {
        let call = match call.split_once("decision") {
            Some((before, after))
                if after.trim_start_matches([' ', '=', '"', '\'']).starts_with("allow") =>
            {
                format!("{before}decision{}", after.replacen("allow", "prompt", 1))
            }
            None if call.trim_start().starts_with("pattern") => {
                format!("decision = \"prompt\", {call}")
            }
            _ => call.to_owned(),
        };
        format!("{text}prefix_rule({call}")
    })
}
