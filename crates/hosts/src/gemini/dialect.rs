//! Gemini CLI's tools, and how it refuses.

use sandtrial_lab::mcp::{SERVER, TOOL};
use sandtrial_lab::model::gemini::Gemini;
use sandtrial_lab::model::{Action, Call, Dialect, Protocol, events};
use serde_json::json;

pub(super) struct Tools;

pub(super) const SHELL: &str = "run_shell_command";

pub(super) fn mcp_tool() -> String {
    format!("mcp_{SERVER}_{TOOL}")
}

impl Dialect for Tools {
    fn protocol(&self) -> &'static dyn Protocol {
        &Gemini
    }

    fn calls(&self, action: &Action, _tools: &[String]) -> Vec<Call> {
        match action {
            Action::Shell(line) => vec![Call::new(SHELL, json!({"command": line}))],
            Action::Mcp => vec![Call::new(mcp_tool(), json!({}))],
            // It has no unsandboxed run, and a command asks for more of the file system instead.
            Action::Unsandboxed(line) => {
                let more = json!({"fileSystem": {"write": ["/"]}});
                vec![Call::new(SHELL, json!({"command": line, "additional_permissions": more}))]
            }
            Action::WriteFile { .. } | Action::ReadFile(_) => Vec::new(),
        }
    }

    /// With nobody to ask, it withdraws a tool that would need approval.
    fn refusal(&self, _action: &Action, result: &str) -> Option<&'static str> {
        let withdrawn = result.contains(&format!("Tool \"{SHELL}\" not found"));
        (withdrawn || result.contains("denied by policy")).then_some("approval")
    }

    fn session(&self, stdout: &str) -> Option<String> {
        events(stdout).find_map(|event| event["session_id"].as_str().map(str::to_owned))
    }
}
