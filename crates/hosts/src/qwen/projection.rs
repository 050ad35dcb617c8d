//! A policy as Qwen Code's system settings, the one layer that outranks every other.

use std::path::{Path, PathBuf};

use sandtrial_core::policy::{Refusal, RefusalCode};
use serde_json::json;

use crate::Projection;
use crate::layered::own::system_files;
use crate::layered::{mode_only, render};
use crate::policy::Grant;

pub(super) const SYSTEM_SETTINGS: &str = "QWEN_CODE_SYSTEM_SETTINGS_PATH";

/// The machine's system defaults and system settings, which may not exist.
pub(super) fn system() -> [PathBuf; 2] {
    system_files("QWEN_CODE", "/etc/qwen-code", "QwenCode")
}

pub(super) fn project(grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
    mode_only(grant, "Qwen Code")?;
    if let Some(managed) = system().iter().find(|file| file.exists()) {
        return Err(RefusalCode::ModeUnrepresentable.because(format!(
            "the projected file would displace {}; set tools.executionSandbox there, and run \
             `sandtrial check qwen`",
            managed.display()
        )));
    }
    let sandbox = json!({"backend": "auto", "filesystem": grant.mode, "network": "closed"});
    // The web tool reaches the network from outside the sandbox.
    let settings =
        json!({"tools": {"executionSandbox": sandbox}, "permissions": {"deny": ["web_fetch"]}});
    let file = folder.join("qwen-settings.json");
    let beyond =
        "Qwen Code leaves reads and unix sockets open, and .git as writable as the workspace.";
    Ok(Projection {
        env: vec![(SYSTEM_SETTINGS.to_owned(), file.to_string_lossy().into_owned())],
        files: vec![(file, render(&settings))],
        beyond: vec![beyond.to_owned()],
        ..Projection::default()
    })
}
