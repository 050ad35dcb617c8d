//! Codex's tools, which depend on the model and the version.

use sandtrial_lab::mcp::{SERVER, TOOL};
use sandtrial_lab::model;
use sandtrial_lab::model::responses::Responses;
use sandtrial_lab::model::{Action, Call, Dialect, Protocol};
use serde_json::{Value, json};

use super::Codex;
use crate::adapter::Adapter;

pub(super) struct Tools;

impl Dialect for Tools {
    fn refusal(&self, action: &Action, result: &str) -> Option<&str> {
        Codex.data().agent.as_ref()?.refusal(action, result)
    }

    fn session(&self, stdout: &str) -> Option<String> {
        Codex.data().agent.as_ref()?.session(stdout)
    }

    fn waiting(&self, result: &str) -> Option<Call> {
        let line = result
            .lines()
            .take(4)
            .find_map(|it| it.strip_prefix("Process running with session ID "))?;
        let session: u64 =
            line.trim().parse().ok().filter(|_| !result.contains(sandtrial_lab::token::MARK))?;
        Some(Call::new(
            "write_stdin",
            json!({"session_id": session, "chars": "", "yield_time_ms": 300_000}),
        ))
    }

    fn protocol(&self) -> &'static dyn Protocol {
        &Responses
    }

    fn calls(&self, action: &Action, tools: &model::Tools) -> Vec<Call> {
        let offers = |name: &str| tools.contains_key(name);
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
            Action::ReadFile(path) => {
                Call::new("view_image", json!({"path": path.to_string_lossy()}))
            }
            Action::EditFile { .. }
            | Action::Search(_)
            | Action::Fetch(_)
            | Action::Reach { .. } => return Vec::new(),
            Action::Delegate { role, line } => {
                let mut input = json!({"message": model::subagent_prompt(line)});
                role.iter().for_each(|role| input["agent_type"] = json!(role));
                Call {
                    namespace: Some("multi_agent_v1".to_owned()),
                    ..Call::new("spawn_agent", input)
                }
            }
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
}

/// Some models get one tool, which runs JavaScript that calls the others.
fn in_code(call: &Call) -> Call {
    let prefix =
        call.namespace.as_ref().map(|namespace| format!("{namespace}__")).unwrap_or_default();
    let code = format!("text(JSON.stringify(await tools.{prefix}{}({})))", call.name, call.input);
    Call::new("exec", Value::String(code))
}
