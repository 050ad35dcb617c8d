//! Starting Codex for one turn with the scripted model.

use sandtrial_core::Via;
use sandtrial_lab::{mcp, model};
use semver::Version;
use toml::{Value, toml};

use super::projection::set;
use crate::adapter::Adapter;
use crate::launch::{Launch, LaunchRequest};

/// A model that gets `apply_patch` as a tool of its own. A name that a version does not know gets none.
pub(super) fn model_for(version: Option<&Version>) -> &'static str {
    match version.filter(|version| version.major == 0).map(|version| version.minor) {
        Some(..125) => "gpt-5-codex",
        _ => "gpt-5.5",
    }
}

/// One turn. `flags` are the policy's and the user's, in the order that they apply.
pub(super) fn turn(launch: &mut Launch, request: &LaunchRequest, model: &str, flags: Vec<String>) {
    let job = &mut launch.job;
    match request.via {
        Via::Headless => job.args(["exec", "--json", "--skip-git-repo-check"]),
        Via::AppServer => job.args(["app-server"]),
        Via::Acp => job,
        // Any `-c` also keeps it from its background server, which would outlive the launch.
        Via::Terminal => {
            job.args(set("check_for_update_on_startup", false)).args(set("tui.animations", false))
        }
    };
    let (reviews, flags): (Vec<_>, Vec<_>) = flags.into_iter().partition(|word| word == "review");
    let has_prompt = matches!(request.via, Via::Headless | Via::Terminal);
    job.args(if request.resume.is_some() || !has_prompt {
        without_first_turn_flags(flags)
    } else {
        flags
    });
    let url = format!("{}/v1", request.model_url);
    let provider = toml! {
        name = "sandtrial"
        base_url = url
        wire_api = "responses"
        request_max_retries = 0
        stream_max_retries = 0
    };
    job.args(set("model", model)).args(set("model_provider", "sandtrial"));
    job.args(set("model_providers.sandtrial", provider));
    // These two silence all outside traffic. Quieter settings have hidden the fault under test.
    job.args(set("analytics.enabled", false)).args(set("features.plugins", false));
    if let Some([command, args @ ..]) = request.mcp.as_deref() {
        let (command, args) = (command.as_str(), args.to_vec());
        let server =
            toml! { command = command args = args default_tools_approval_mode = "approve" };
        job.args(set(&format!("mcp_servers.{}", mcp::SERVER), server));
    }
    if let Some(command) = request.hook.as_deref() {
        let hook = toml! { hooks = [{ type = "command", command = command }] };
        job.args(set("hooks.UserPromptSubmit", vec![Value::Table(hook)]));
        job.args(["--dangerously-bypass-hook-trust"]);
    }
    if let Some(session) = &request.resume {
        job.args(["resume", session]);
    }
    job.args(reviews).args(has_prompt.then_some(model::PROMPT));
    super::Codex.data().launch.speak(launch, request);
}

/// Only a first turn of `exec` takes these. A later one gets what the session remembers.
fn without_first_turn_flags(flags: Vec<String>) -> Vec<String> {
    let mut flags = flags.into_iter();
    let mut kept = Vec::new();
    while let Some(flag) = flags.next() {
        match flag.as_str() {
            "--sandbox" | "--add-dir" => drop(flags.next()),
            _ => kept.push(flag),
        }
    }
    kept
}
