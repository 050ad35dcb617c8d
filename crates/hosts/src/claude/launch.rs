//! Starting Claude Code for one turn with the scripted model.

use sandtrial_lab::{mcp, model};
use serde_json::{Value, json};

use super::dialect::mcp_tool;
use crate::setup::{Launch, LaunchRequest};

/// The variables that point it at the scripted model and keep it from everything else.
fn variables(request: &LaunchRequest) -> Value {
    json!({
        "ANTHROPIC_BASE_URL": request.model_url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_AUTOUPDATER": "1",
        // It would read every CLAUDE.md from the workspace up to the root.
        "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    })
}

/// Adds our own keys to what goes to `--settings`. A settings file outranks the environment, so
/// the model's address is pinned here too.
pub(super) fn pin(settings: &mut Value, request: &LaunchRequest) {
    let mut env = settings["env"].as_object().cloned().unwrap_or_default();
    env.extend(variables(request).as_object().cloned().unwrap_or_default());
    settings["env"] = env.into();
    settings["disableAllHooks"] = json!(request.hook.is_none());
    if let Some(command) = &request.hook {
        settings["hooks"] =
            json!({"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]});
    }
}

/// One `claude -p`. `flags` are the policy's and the user's; `approved` are the tools that we
/// approve, if this stage approves any.
pub fn turn(launch: &mut Launch, request: &LaunchRequest, flags: Vec<String>, approved: &[&str]) {
    let job = &mut launch.job;
    for (name, value) in variables(request).as_object().into_iter().flatten() {
        job.set(name, value.as_str().unwrap_or_default());
    }
    // Stopped after its last request, it would leave its sockets in the system's temp folder.
    if request.layout.temp.exists() {
        job.set("TMPDIR", &request.layout.temp).set("CLAUDE_CODE_TMPDIR", &request.layout.temp);
    }
    // The prompt goes first: several flags take any number of words.
    job.args(["-p", model::PROMPT, "--output-format", "stream-json", "--verbose"]).args(flags);
    // Without this it starts the servers of every .mcp.json up to the root.
    job.args(["--strict-mcp-config"]);
    if let Some([command, args @ ..]) = request.mcp.as_deref() {
        let servers = json!({"mcpServers": {mcp::SERVER: {"command": command, "args": args}}});
        job.args(["--mcp-config", &servers.to_string()]);
    }
    if request.approved {
        job.args(["--allowedTools", &format!("{},{}", approved.join(","), mcp_tool())]);
    }
    if let Some(session) = &request.resume {
        job.args(["--resume", session]);
    }
}
