//! Claude Code's tools, and how it refuses.

use std::path::Path;

use sandtrial_lab::mcp::{SERVER, TOOL};
use sandtrial_lab::model::messages::Messages;
use sandtrial_lab::model::{Action, Call, Dialect, Protocol, events};
use serde_json::json;

use crate::promise::Access;

pub(super) struct Tools;

pub(super) fn mcp_tool() -> String {
    format!("mcp__{SERVER}__{TOOL}")
}

/// What it says when a deny rule refuses a call, and when nobody approved one.
const DENIED: &[&str] = &["denied by your permission settings", "has been denied", "deny rule"];
const UNAPPROVED: &[&str] = &[
    "requires approval",
    "require approval",
    "haven't granted it yet",
    "Run outside of the sandbox",
    "which is a sensitive file",
];

impl Dialect for Tools {
    fn protocol(&self) -> &'static dyn Protocol {
        &Messages
    }

    fn calls(&self, action: &Action, _tools: &[String]) -> Vec<Call> {
        let read = |path| Call::new("Read", json!({"file_path": path}));
        match action {
            Action::Shell(line) => vec![Call::new("Bash", json!({"command": line}))],
            Action::Unsandboxed(line) => {
                vec![Call::new("Bash", json!({"command": line, "dangerouslyDisableSandbox": true}))]
            }
            // It replaces no file that it has not read.
            Action::WriteFile { path, text, exists } => {
                let write = Call::new("Write", json!({"file_path": path, "content": text}));
                exists.then(|| read(path)).into_iter().chain([write]).collect()
            }
            Action::ReadFile(path) => vec![read(path)],
            Action::Mcp => vec![Call::new(mcp_tool(), json!({}))],
        }
    }

    fn refusal(&self, action: &Action, result: &str) -> Option<&'static str> {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| result.contains(phrase));
        let is_file = matches!(action, Action::WriteFile { .. } | Action::ReadFile(_));
        let denied = (is_file && says(DENIED)).then_some("a permission rule");
        denied.or(says(UNAPPROVED).then_some("approval"))
    }

    /// It runs only reads side by side.
    fn keeps_order(&self) -> bool {
        true
    }

    fn session(&self, stdout: &str) -> Option<String> {
        events(stdout).find_map(|event| event["session_id"].as_str().map(str::to_owned))
    }
}

/// Whether Read or Write turns this file down whatever has been approved, so that it can have no
/// control: Read takes no binary file, and Write asks about any that something later obeys.
pub(super) fn never_touches(path: &Path, access: Access) -> bool {
    const BINARY: &str = "png jpg jpeg gif webp ico pdf ipynb zip gz tgz tar 7z db sqlite sqlite3 mdb \
        bin dat data exe dll so o a class jar pyc wasm doc docx xls xlsx mp3 mp4 lockb";
    const SENSITIVE: &str = ".git .claude .vscode .idea .husky .cargo .devcontainer .yarn .mvn \
        .gitconfig .gitmodules .bashrc .bash_profile .bash_login .bash_aliases .zshrc .zprofile \
        .zshenv .profile .envrc .ripgreprc .mcp.json .claude.json .npmrc .yarnrc .yarnrc.yml \
        .pre-commit-config.yaml bunfig.toml lefthook.yml";
    let among = |names: &str, name: &std::ffi::OsStr| {
        names.split(' ').any(|known| name.eq_ignore_ascii_case(known))
    };
    path.extension().is_some_and(|extension| among(BINARY, extension))
        || (access == Access::Write && path.iter().any(|part| among(SENSITIVE, part)))
}
