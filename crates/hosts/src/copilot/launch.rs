//! Starting Copilot CLI for one turn with the scripted model.

use sandtrial_lab::model;
use serde_json::json;

use crate::layered::{mcp_servers, own_temp};
use crate::setup::{Launch, Stage};

pub(super) fn turn(launch: &mut Launch, stage: &Stage) {
    own_temp(launch, stage);
    let job = &mut launch.job;
    job.set("COPILOT_OFFLINE", "true").set("COPILOT_MODEL", "lab");
    job.set("COPILOT_PROVIDER_BASE_URL", format!("{}/v1", stage.model_url));
    job.set("COPILOT_PROVIDER_API_KEY", "dummy");
    job.args(["--no-auto-update", "--no-custom-instructions", "--output-format", "json"]);
    job.args(["--prompt", model::PROMPT]);
    if let Some(servers) = mcp_servers(stage, json!({"tools": ["*"]})) {
        job.args(["--additional-mcp-config", &servers.to_string()]);
    }
    // Both answer its questions, and neither is part of the sandbox's policy.
    if stage.approved {
        job.args(["--allow-all-tools", "--allow-all-paths"]);
    }
}
