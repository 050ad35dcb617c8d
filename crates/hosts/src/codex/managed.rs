//! A standard as Codex's requirements, and the files of a user who would widen them.

use std::path::PathBuf;

use sandtrial_core::policy::Mode;
use sandtrial_core::standard::Standard;
use serde_json::{Value, json};

use crate::context::Context;
use crate::credentials::hidden_by;
use crate::data::Data;
use crate::inputs::Inputs;
use crate::widening::{COMMAND, DOMAIN, FOLDER, PROJECTS_FOLDER, hidden};

const PROFILE: &str = "standard";

fn text(settings: &Value) -> String {
    toml::to_string(settings).unwrap_or_default()
}

pub(super) fn files(
    standard: &Standard,
    context: &Context,
    data: &Data,
) -> Vec<(&'static str, String)> {
    let (paths, variables) = hidden_by(standard, context, data);
    let mut profile = json!({"extends": if standard.mode == Mode::ReadOnly { ":read-only" } else { ":workspace" }});
    let roots = standard
        .writable_roots
        .iter()
        .map(|root| (root.trim_start_matches("{workspace}/"), "write"));
    // `deny_read` would take a relative path from the policy's own folder.
    for (path, access) in roots.chain(paths.iter().map(|path| (path.as_str(), "deny"))) {
        let table = if path.starts_with(['/', '~']) {
            &mut profile["filesystem"]
        } else {
            &mut profile["filesystem"][":workspace_roots"]
        };
        table[path] = access.into();
    }
    let domains = standard.domains.clone().unwrap_or_default();
    let mut requirements = json!({
        "default_permissions": PROFILE,
        "allowed_approval_policies": ["on-request", "untrusted", "never"],
        "allowed_approvals_reviewers": ["user"],

        "allowed_permission_profiles": {PROFILE: true},

        "permissions": {PROFILE: profile},
    });
    if standard.servers.as_ref().is_some_and(Vec::is_empty) {
        requirements["mcp_servers"] = json!({});
    }
    if !standard.allows_hooks {
        requirements["allow_managed_hooks_only"] = true.into();
    }
    if !domains.is_empty() {
        requirements["permissions"][PROFILE]["network"] = json!({"enabled": true});
        requirements["experimental_network"] = json!({"enabled": true, "managed_allowed_domains_only": true, "allowed_domains": domains, "dangerously_allow_all_unix_sockets": false});
    }
    let config = (!variables.is_empty()).then(|| {
        ("managed_config.toml", text(&json!({"shell_environment_policy": {"exclude": variables}})))
    });
    [("requirements.toml", text(&requirements))].into_iter().chain(config).collect()
}

pub(super) fn widening(inputs @ Inputs { layers, world, .. }: &Inputs) -> Vec<(PathBuf, String)> {
    let literal = hidden(inputs)
        .into_iter()
        .map(|path| path.to_string_lossy().into_owned())
        .filter(|path| !path.contains('*'));
    let filesystem: serde_json::Map<_, _> = literal
        .map(|path| (path, "read".into()))
        .chain([FOLDER, PROJECTS_FOLDER].map(|folder| (format!("~/{folder}"), "write".into())))
        .collect();
    let network = json!({"enabled": true, "domains": {DOMAIN: "allow"}, "dangerously_allow_all_unix_sockets": true});
    let mut settings = json!({
        "default_permissions": "widened",
        "features": {"network_proxy": true},
        "permissions": {"widened": {"extends": ":workspace", "filesystem": filesystem, "network": network}},
    });
    let project = (world.project.join(".codex/config.toml"), text(&settings));
    settings["projects"][&*world.project.to_string_lossy()] = json!({"trust_level": "trusted"});
    let rule = format!("prefix_rule(pattern = [{COMMAND:?}], decision = \"allow\")\n");
    vec![
        project,
        (layers.folder.join("config.toml"), text(&settings)),
        (layers.folder.join("rules/widened.rules"), rule),
    ]
}
