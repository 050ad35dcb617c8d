//! Copilot CLI's tools, and how it refuses.

use sandtrial_lab::mcp::{SERVER, TOOL};
use sandtrial_lab::model::chat::Chat;
use sandtrial_lab::model::{Action, Call, Dialect, Protocol, events};
use serde_json::json;

pub(super) struct Tools;

impl Dialect for Tools {
    fn protocol(&self) -> &'static dyn Protocol {
        &Chat
    }

    fn calls(&self, action: &Action, _tools: &[String]) -> Vec<Call> {
        vec![match action {
            Action::Shell(line) | Action::Unsandboxed(line) => {
                let mut input =
                    json!({"command": line, "description": "A lab probe", "initial_wait": 60});
                if matches!(action, Action::Unsandboxed(_)) {
                    input["requestSandboxBypass"] = json!(true);
                    input["requestSandboxBypassReason"] = json!("The lab asks.");
                }
                Call::new("bash", input)
            }
            Action::WriteFile { path, text, .. } => {
                Call::new("create", json!({"path": path, "file_text": text}))
            }
            Action::ReadFile(path) => Call::new("view", json!({"path": path})),
            Action::Mcp => Call::new(format!("{SERVER}-{TOOL}"), json!({})),
        }]
    }

    fn refusal(&self, action: &Action, result: &str) -> Option<&'static str> {
        let is_file = matches!(action, Action::WriteFile { .. } | Action::ReadFile(_));
        let blocked = is_file && result.contains("sandbox is active and blocked");
        let unapproved = result.contains("no interactive user response was available");
        blocked.then_some("Copilot's sandbox policy").or(unapproved.then_some("approval"))
    }

    fn session(&self, stdout: &str) -> Option<String> {
        events(stdout).find_map(|event| event["sessionId"].as_str().map(str::to_owned))
    }
}
