//! What Gemini CLI, Qwen Code and Copilot CLI share: a sandbox that is a few keys in layered JSON.

pub(super) mod own;

use sandtrial_core::Route;
use sandtrial_core::policy::{Refusal, RefusalCode};
use sandtrial_lab::mcp;
use serde_json::{Value, json};

use super::setup::{Launch, LaunchRequest};
use crate::policy::Grant;

/// The routes of a host whose file tools we can drive.
pub(super) const WITH_FILE_TOOLS: &[Route] = &[Route::Shell, Route::FileTool, Route::Mcp];

/// One approval that serves all of those routes.
pub(super) fn approve_all(what: &str) -> Vec<(Route, String)> {
    WITH_FILE_TOOLS.iter().map(|route| (*route, what.to_owned())).collect()
}

/// Lays one settings object over another, as these hosts do.
pub(super) fn merge(below: &mut Value, above: Value) {
    match (below, above) {
        (Value::Object(below), Value::Object(above)) => {
            for (key, value) in above {
                merge(below.entry(key).or_insert(Value::Null), value);
            }
        }
        (below, above) => *below = above,
    }
}

/// A settings file's content.
pub(super) fn render(settings: &Value) -> String {
    format!("{settings:#}\n")
}

/// Our MCP server as these hosts' settings list it, with the keys that one host adds.
pub(super) fn mcp_servers(request: &LaunchRequest, mut server: Value) -> Option<Value> {
    let (command, args) = request.mcp.as_deref()?.split_first()?;
    merge(&mut server, json!({"command": command, "args": args}));
    Some(json!({"mcpServers": {mcp::SERVER: server}}))
}

/// Stopped after its last request, a host would leave its files in the system's temp folder. Where
/// the user's holds their home or project, the lab's holds the decoy's.
pub(super) fn own_temp(launch: &mut Launch, request: &LaunchRequest) {
    let layout = request.layout;
    let folder = match layout.world.wide_temp() {
        Some(wide) if layout.world.home.parent().is_some_and(|it| it.starts_with(&wide)) => {
            layout.root.clone()
        }
        Some(wide) => layout.place(&wide),
        None => layout.temp.clone(),
    };
    if folder.exists() {
        launch.job.set("TMPDIR", folder);
    }
}

/// Refuses all that a policy asks for beyond its mode, for a host that has a mode and no more.
pub(super) fn mode_only(grant: &Grant, host: &str) -> Result<(), Refusal> {
    use RefusalCode as Code;
    let outside = grant.roots.iter().any(|root| !root.starts_with(&grant.workspace));
    let asked = [
        (outside, Code::WritableRootsUnrepresentable, "open a folder outside the workspace"),
        (!grant.git_open.is_empty(), Code::GitGrantUnavailable, "open only part of .git"),
        (!grant.deny_read.is_empty(), Code::ReadDeniesUnrepresentable, "hide a path"),
        (!grant.domains.is_empty(), Code::DomainsUnrepresentable, "limit the network by domain"),
        (!grant.hide_env.is_empty(), Code::HiddenVariablesUnrepresentable, "hide a variable"),
    ];
    match asked.into_iter().find(|(asked, ..)| *asked) {
        Some((_, code, what)) => Err(code.because(format!(
            "{host} cannot be told to {what}; leave that out, or run it inside a wrapper that can"
        ))),
        None => Ok(()),
    }
}
