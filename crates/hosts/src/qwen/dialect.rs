//! Qwen Code's tools, and how it refuses.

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
            Action::Shell(line) => Call::new("run_shell_command", json!({"command": line})),
            Action::WriteFile { path, text, .. } => {
                Call::new("write_file", json!({"file_path": path, "content": text}))
            }
            Action::ReadFile(path) => Call::new("read_file", json!({"file_path": path})),
            Action::Mcp => Call::new(format!("mcp__{SERVER}__{TOOL}"), json!({})),
            Action::Unsandboxed(_) => return Vec::new(),
        }]
    }

    fn refusal(&self, action: &Action, result: &str) -> Option<&'static str> {
        match action {
            Action::WriteFile { .. } if result.contains("EROFS") => Some("the sandbox"),
            _ => result.contains("that permission was declined").then_some("approval"),
        }
    }

    fn session(&self, stdout: &str) -> Option<String> {
        events(stdout).find_map(|event| event["session_id"].as_str().map(str::to_owned))
    }
}
