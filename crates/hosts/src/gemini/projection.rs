//! A policy as Gemini CLI's own settings.
//!
//! No flag turns tool sandboxing on, and a system file counts only if root owns every folder above
//! it. That leaves a home of its own, whose user file is ours.

use std::path::{Path, PathBuf};

use sandtrial_core::policy::{Mode, Refusal};
use serde_json::{Value, json};

use crate::launch::Projection;
use crate::policy::Grant;

/// The user file of a projection that is written in `folder`.
pub(super) fn file(folder: &Path) -> PathBuf {
    folder.join("gemini-home/.gemini/settings.json")
}

pub(super) fn settings() -> Value {
    json!({
        "security": {"toolSandboxing": true},
        // The web tools reach the network from outside the sandbox, and leaving plan mode with
        // nobody to ask changes the approval mode, which the sandbox follows.
        "tools": {"exclude": ["web_fetch", "google_web_search", "enter_plan_mode", "exit_plan_mode"]},
    })
}

pub(super) fn project(grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
    grant.refuse_all_but_a_mode("Gemini CLI")?;
    let mode = if grant.mode == Mode::ReadOnly { "plan" } else { "default" };
    let home = folder.join("gemini-home").to_string_lossy().into_owned();
    let env = [("GEMINI_CLI_HOME", home.as_str()), ("GEMINI_SANDBOX", "false")];

    Ok(Projection {
        args: vec![format!("--approval-mode={mode}")],
        env: env.map(|(name, value)| (name.to_owned(), value.to_owned())).to_vec(),
        files: vec![(file(folder), format!("{:#}\n", settings()))],
        beyond: Vec::new(),
    })
}
