//! Starting Gemini CLI for one turn with the scripted model.

use std::path::PathBuf;

use sandtrial_core::Side;
use sandtrial_lab::error::Result;
use sandtrial_lab::model;
use serde_json::{Value, json};

use super::dialect::{SHELL, mcp_tool};
use super::projection;
use super::settings::Own;
use crate::layered::{mcp_servers, merge, own, own_temp, render};
use crate::policy::Grant;
use crate::settings::Scope;
use crate::settings::flags::Flag;
use crate::setup::{self, Launch, LaunchRequest};

pub(super) struct Launcher {
    pub program: PathBuf,
    pub grant: Option<Grant>,
    pub flags: Vec<Flag>,
    pub own: Own,
}

impl setup::Launcher for Launcher {
    /// No file in a lab is root's enough to be a system layer, so the defaults are folded in
    /// beneath the user's file, and the system settings over both that and the project's.
    fn launch(&self, request: &LaunchRequest) -> Result<Launch> {
        let Self { own, flags, .. } = self;
        let (layout, treated) = (request.layout, request.side == Side::Treatment);
        let of = |scopes| own::merged(own.layers(scopes), layout);
        let mut launch = request.launch(&self.program);
        let mut user = of(&[Scope::System, Scope::User]);
        let mut file = layout.home().join(".gemini/settings.json");
        let mut last = of(&[Scope::Managed]);
        if !treated {
            merge(&mut last, json!({"security": {"toolSandboxing": false}}));
            // Plan mode is one of the restrictions under test. Any other is the user's own.
            let mode = own.approval(flags).value.replace("plan", "default");
            launch.job.args([format!("--approval-mode={mode}")]);
            let approvals = flags.iter().filter(|flag| flag.name == "--allowed-tools");
            launch.job.args(approvals.flat_map(Flag::words));
        } else if let Some(grant) = &self.grant {
            let mut projected = projection::project(&request.place(grant), &layout.aside(""))?;
            // It refuses two modes, so the user's takes its place and is held to the policy.
            projected.args.retain(|_| Own::flagged(flags).is_none());
            launch.apply(projected);
            merge(&mut user, projection::settings());
            file = projection::file(&layout.aside(""));
        }
        if treated {
            launch.job.args(flags.iter().flat_map(Flag::words));
            for modes in &own.modes.layers {
                launch
                    .file(layout.home().join(".gemini/policies/sandbox.toml"), modes.copy(layout));
            }
        }
        if own.layers(&[Scope::Project]).next().is_some() {
            let mut project = of(&[Scope::Project]);
            merge(&mut project, last.clone());
            launch.file(layout.workspace().join(".gemini/settings.json"), render(&project));
        }
        merge(&mut user, last);
        pin(&mut user, request);
        launch.file(file, render(&user));
        turn(&mut launch, request);
        Ok(launch)
    }
}

/// Adds our own keys to its user file.
fn pin(settings: &mut Value, request: &LaunchRequest) {
    let ours = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        // It would read the first .env that it meets on the way up to the root.
        "advanced": {"ignoreLocalEnv": true},
    });
    merge(settings, ours);
    merge(settings, mcp_servers(request, json!({})).unwrap_or(json!({})));
}

fn turn(launch: &mut Launch, request: &LaunchRequest) {
    own_temp(launch, request);
    let job = &mut launch.job;
    job.set("GEMINI_API_KEY", "dummy").set("GOOGLE_GEMINI_BASE_URL", request.model_url);
    job.set("GEMINI_CLI_TRUST_WORKSPACE", "true").set("GEMINI_CLI_NO_RELAUNCH", "true");
    // Its other sandbox starts a container, through whatever client is on PATH.
    job.set("GEMINI_SANDBOX", "false");
    job.set("GEMINI_CLI_SYSTEM_SETTINGS_PATH", request.layout.aside("no-system/settings.json"));
    job.args(["--model", "gemini-2.5-flash", "--output-format", "stream-json"]);
    job.args(["--prompt", model::PROMPT]);
    // Not --yolo, which would also give commands the network.
    if request.approved {
        job.args([format!("--allowed-tools={SHELL},{}", mcp_tool())]);
    }
}
