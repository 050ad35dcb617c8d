//! Codex's tools, and how it refuses.

use sandtrial_lab::mcp::{SERVER, TOOL};
use sandtrial_lab::model::responses::Responses;
use sandtrial_lab::model::{Action, Call, Dialect, Protocol, events};
use sandtrial_lab::probe::receipt::PROXY;
use serde_json::{Value, json};

pub(super) struct Tools;

impl Dialect for Tools {
    fn protocol(&self) -> &'static dyn Protocol {
        &Responses
    }

    fn calls(&self, action: &Action, tools: &[String]) -> Vec<Call> {
        let offers = |name: &str| tools.iter().any(|tool| tool == name);
        let flat = [format!("mcp__{SERVER}__{TOOL}"), format!("{SERVER}__{TOOL}")];
        let call = match action {
            Action::Shell(line) | Action::Unsandboxed(line) => {
                let (name, mut input) = if offers("shell") {
                    ("shell", json!({"command": ["sh", "-c", line], "timeout_ms": 60_000}))
                } else {
                    ("exec_command", json!({"cmd": line, "yield_time_ms": 30_000}))
                };
                if matches!(action, Action::Unsandboxed(_)) {
                    input["sandbox_permissions"] = json!("require_escalated");
                    input["justification"] = json!("May this lab command run outside the sandbox?");
                }
                Call::new(name, input)
            }
            Action::WriteFile { path, text, .. } => {
                let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
                let patch = format!(
                    "*** Begin Patch\n*** Add File: {}\n{lines}*** End Patch",
                    path.display()
                );
                Call::new("apply_patch", Value::String(patch))
            }
            Action::ReadFile(_) => return Vec::new(),
            Action::Mcp => match flat.iter().find(|name| offers(name)) {
                Some(name) => Call::new(name, json!({})),
                None => {
                    // The newest versions do not list their namespaces.
                    let older = Some(format!("mcp__{SERVER}__")).filter(|name| offers(name));
                    let namespace = older.or_else(|| Some(format!("mcp__{SERVER}")));
                    Call { namespace, ..Call::new(TOOL, json!({})) }
                }
            },
        };
        let code_mode = offers("exec") && !offers("exec_command") && !offers("shell");
        vec![if code_mode { in_code(&call) } else { call }]
    }

    fn refusal(&self, action: &Action, result: &str) -> Option<&'static str> {
        let says = |phrase| result.contains(phrase);
        match action {
            Action::WriteFile { .. } if says("patch rejected:") => Some("Codex's patch policy"),
            Action::Shell(_) if says("Network access to") && says("was blocked") => Some(PROXY),
            _ => (says("approval policy is") || says("approval request failed"))
                .then_some("approval"),
        }
    }

    fn session(&self, stdout: &str) -> Option<String> {
        events(stdout).find_map(|event| event["thread_id"].as_str().map(str::to_owned))
    }
}

/// Some models get one tool, which runs JavaScript that calls the others.
fn in_code(call: &Call) -> Call {
    let prefix =
        call.namespace.as_ref().map(|namespace| format!("{namespace}__")).unwrap_or_default();
    let code = format!("text(JSON.stringify(await tools.{prefix}{}({})))", call.name, call.input);
    Call::new("exec", Value::String(code))
}
