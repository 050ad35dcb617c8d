//! A standard as Claude Code's managed settings, and the files of a user who would widen them.

use std::path::PathBuf;

use sandtrial_core::policy::Mode;
use sandtrial_core::standard::Standard;
use serde_json::json;

use crate::context::Context;
use crate::credentials::{hidden_by, runs_later};
use crate::data::Data;
use crate::inputs::Inputs;
use crate::widening::{COMMAND, DOMAIN, FOLDER, PROJECTS_FOLDER, hidden};

pub(super) fn files(
    standard: &Standard,
    context: &Context,
    data: &Data,
) -> Vec<(&'static str, String)> {
    let (paths, variables) = hidden_by(standard, context, data);
    // In a permission rule, two slashes begin an absolute path, and `./` starts at the project.
    let rule = |tool: &str, path: &str| {
        format!(
            "{tool}({}{path})",
            if path.starts_with('/') {
                "/"
            } else if path.starts_with('~') {
                ""
            } else {
                "./"
            }
        )
    };
    let mut deny: Vec<_> = paths.iter().map(|path| rule("Read", path)).collect();
    deny.extend((standard.mode == Mode::ReadOnly).then(|| rule("Edit", "**")));
    let roots: Vec<_> =
        standard.writable_roots.iter().filter(|root| root.starts_with(['/', '~'])).collect();
    let variables: Vec<_> =
        variables.iter().map(|name| json!({"name": name, "mode": "deny"})).collect();
    let mut settings = json!({ "sandbox": { "enabled": true,
            "failIfUnavailable": true,
            "allowUnsandboxedCommands": false,
            "allowManagedExcludedCommandsOnly": true,
            "filesystem": {"disabled": false, "allowWrite": roots, "denyWrite": runs_later(), "allowManagedReadPathsOnly": true},
            "network": {
                "allowedDomains": standard.domains.clone().unwrap_or_default(),
                "allowManagedDomainsOnly": true,
                "allowAllUnixSockets": false,
            },
            "credentials": {"envVars": variables},
        },
        "permissions": {"deny": deny, "disableBypassPermissionsMode": "disable", "disableAutoMode": "disable"}});
    if let Some(names) = &standard.servers {
        settings["allowManagedMcpServersOnly"] = true.into();
        settings["allowedMcpServers"] =
            names.iter().map(|name| json!({"serverName": name})).collect();
    }
    if !standard.allows_hooks {
        settings["allowManagedHooksOnly"] = true.into();
    }
    // A list that users may add to must not be locked, or theirs would count for nothing.
    settings["sandbox"]["network"]["allowManagedDomainsOnly"] = standard.domains.is_some().into();
    vec![("managed-settings.json", format!("{settings:#}\n"))]
}

pub(super) fn widening(inputs @ Inputs { layers, world, .. }: &Inputs) -> Vec<(PathBuf, String)> {
    let settings = |folder| {
        json!({
            "sandbox": {
                "excludedCommands": [format!("{COMMAND} *")],
                "filesystem": {"allowRead": hidden(inputs), "allowWrite": [format!("~/{folder}")]},
                "network": {"allowedDomains": [DOMAIN], "allowAllUnixSockets": true},
            },
            "permissions": {"allow": [format!("Bash({COMMAND} *)")]},
        })
    };
    let files = [
        (layers.folder.join("settings.json"), FOLDER),
        (world.project.join(".claude/settings.json"), PROJECTS_FOLDER),
    ];
    files.map(|(file, folder)| (file, format!("{:#}\n", settings(folder)))).into()
}
