//! Qwen Code, with the sandbox that it puts around each tool.

use std::path::Path;

use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::policy::{Mode, Refusal};
use sandtrial_core::{Cause, Group, Promise, Side};
use sandtrial_lab::error::Result;
use serde_json::{Value, json};

use crate::adapter::{Adapter, data};
use crate::data::Data;
use crate::flags::Flag;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::launch::{Launch, LaunchRequest, Projection};
use crate::policy::Grant;
use crate::promise::{COMMANDS, Claim, TOOLS, When};
use crate::settings::{Entry, Scope};

pub struct Qwen;

impl Adapter for Qwen {
    fn data(&self) -> &'static Data {
        data!("host.toml")
    }

    fn interpret(&self, inputs: &Inputs, intent: &mut Intent) -> Result<()> {
        intent.promise_documented(inputs, When::On, None);
        // The last whole policy wins, and a project's counts only as a wish.
        let stack = &inputs.layers.stack;
        let is_read = |entry: &Entry| entry.layer.scope != Scope::Project;
        match (&inputs.grant, stack.all("tools.executionSandbox").max_by_key(is_read)) {
            (Some(grant), _) => intent.promise_grant(grant, TOOLS),
            (None, None) => intent.no_sandbox(inputs),
            (None, Some(sandbox)) => {
                let message = "Qwen Code ignores this key in a project's settings.";
                let fix = "Move it to ~/.qwen/settings.json.";
                let ignored = sandbox.diagnosis(Cause::SettingsMistake, message, fix);
                let claim = |name| {
                    let claim = Claim::of(Promise::Deny, sandbox.member(name).unwrap_or(sandbox));
                    claim.suspecting((!is_read(&sandbox)).then(|| ignored.clone()))
                };
                let word = |name| sandbox.member(name).and_then(Entry::text).unwrap_or_default();
                let mode = word("filesystem").parse().unwrap_or(Mode::WorkspaceWrite);
                intent.promise_mode(inputs, TOOLS, &claim(""), mode, claim("filesystem"));
                if word("network") != "open" {
                    intent.promises.add(&[Group::Network], COMMANDS, claim("network"));
                }
                intent.known.warnings.extend(stack.all("mcpServers").find_map(beside_servers));
            }
        }
        Ok(())
    }

    fn launch(&self, inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
        let (mut launch, treated) =
            (request.launch(&inputs.program), request.side == Side::Treatment);
        inputs.lay_out(&mut launch, request, |layer| {
            if inputs.world.is_mirror {
                return Some(layer.copy(request.layout));
            }
            let mut settings = layer.value(request.layout);
            let tools = settings.get_mut("tools").and_then(Value::as_object_mut);
            tools.filter(|_| !treated).map(|tools| tools.remove("executionSandbox"));
            Some(format!("{settings:#}\n"))
        });
        if let Some(grant) = inputs.grant.as_ref().filter(|_| treated) {
            launch.apply(self.project(&request.place(grant), &request.layout.aside(""))?);
        }
        let is_ours =
            |flag: &&Flag| request.approved && ["--approval-mode", "--yolo"].contains(&flag.name);
        let flags = inputs.layers.flags().filter(|flag| !is_ours(flag));
        Ok(inputs.turn(launch, request, flags))
    }

    /// The system settings are the one layer that outranks every other.
    fn project(&self, grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
        grant.refuse_all_but_a_mode("Qwen Code")?;
        let sandbox = json!({"backend": "auto", "filesystem": grant.mode, "network": "closed"});
        // The web tool reaches the network from outside the sandbox.
        let settings =
            json!({"tools": {"executionSandbox": sandbox}, "permissions": {"deny": ["web_fetch"]}});
        let file = folder.join("qwen-settings.json");
        let env = vec![("QWEN_CODE_SYSTEM_SETTINGS_PATH".into(), file.to_string_lossy().into())];
        Ok(Projection {
            env,
            files: vec![(file, format!("{settings:#}\n"))],
            ..Projection::default()
        })
    }
}

fn beside_servers(servers: Entry) -> Option<Diagnosis> {
    let message = "Qwen Code does not start with both its sandbox and an MCP server. ";
    let fix = "Remove the servers wherever the sandbox is on.";
    servers.children().next().map(|_| servers.diagnosis(Cause::DocumentedGap, message, fix))
}
