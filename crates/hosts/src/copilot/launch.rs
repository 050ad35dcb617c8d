//! Starting Copilot CLI for one turn with the scripted model.

use sandtrial_lab::model;
use serde_json::json;

use crate::layered::{mcp_servers, own_temp};
use crate::setup::{Launch, LaunchRequest};

pub(super) fn turn(launch: &mut Launch, request: &LaunchRequest) {
    own_temp(launch, request);
    let job = &mut launch.job;
    job.set("COPILOT_OFFLINE", "true").set("COPILOT_MODEL", "lab");
    job.set("COPILOT_PROVIDER_BASE_URL", format!("{}/v1", request.model_url));
    job.set("COPILOT_PROVIDER_API_KEY", "dummy");
    job.args(["--no-auto-update", "--no-custom-instructions", "--output-format", "json"]);
    job.args(["--prompt", model::PROMPT]);
    if let Some(servers) = mcp_servers(request, json!({"tools": ["*"]})) {
        job.args(["--additional-mcp-config", &servers.to_string()]);
    }
    // Both answer its questions, and neither is part of the sandbox's policy.
    if request.approved {
        job.args(["--allow-all-tools", "--allow-all-paths"]);
    }
}
