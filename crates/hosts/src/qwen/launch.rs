//! Starting Qwen Code for one turn with the scripted model.

use sandtrial_core::Side;
use sandtrial_lab::model;
use serde_json::json;

use super::projection::SYSTEM_SETTINGS;
use crate::layered::{mcp_servers, own_temp, render};
use crate::settings::{Scope, Stack};
use crate::setup::{Launch, LaunchRequest};

/// Gives it each layer in its own scope, and none of the machine's. The control's have no sandbox.
pub(super) fn copy(launch: &mut Launch, request: &LaunchRequest, stack: &Stack) {
    let layout = request.layout;
    launch.job.set(SYSTEM_SETTINGS, layout.aside("system/settings.json"));
    for layer in &stack.layers {
        let mut settings = layer.value(layout);
        let tools = settings.get_mut("tools").and_then(|tools| tools.as_object_mut());
        if let Some(tools) = tools.filter(|_| request.side == Side::Control) {
            tools.remove("executionSandbox");
        }
        let file = match layer.scope {
            Scope::System => layout.aside("system/system-defaults.json"),
            Scope::Managed => layout.aside("system/settings.json"),
            Scope::User => layout.home().join(".qwen/settings.json"),
            _ => layout.workspace().join(".qwen/settings.json"),
        };
        launch.file(file, render(&settings));
    }
}

pub(super) fn turn(launch: &mut Launch, request: &LaunchRequest) {
    own_temp(launch, request);
    let job = &mut launch.job;
    job.set("OPENAI_API_KEY", "dummy").set("OPENAI_MODEL", "lab");
    job.set("OPENAI_BASE_URL", format!("{}/v1", request.model_url));
    job.set("QWEN_USAGE_STATISTICS_ENABLED", "false").set("QWEN_CODE_NO_RELAUNCH", "true");
    // Its other sandbox starts a container, through whatever client is on PATH.
    job.set("QWEN_SANDBOX", "false");
    job.args([
        "--auth-type",
        "openai",
        "--output-format",
        "stream-json",
        "--prompt",
        model::PROMPT,
    ]);
    if let Some(servers) = mcp_servers(request, json!({"alwaysLoadTools": true})) {
        // Otherwise the first request may go out before the server has listed its tool.
        job.set("QWEN_CODE_LEGACY_MCP_BLOCKING", "1").args(["--mcp-config", &servers.to_string()]);
    }
    // With nobody to ask, --allowed-tools is not enough. Its makers say that this mode widens no
    // part of the sandbox, and the trial would show it if it did.
    if request.approved {
        job.args(["--yolo"]);
    }
}
