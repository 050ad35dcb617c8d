//! What OpenAI documents of Codex's sandbox, by version.

use sandtrial_core::{Promise, Route};

use crate::promise::{COMMANDS, Documented, TOOLS};

pub(super) const SECURITY: &str = "https://developers.openai.com/codex/agent-approvals-security";
pub(super) const PERMISSIONS: &str = "https://developers.openai.com/codex/permissions";

/// With any sandbox on.
pub(super) const SANDBOXED: &[Documented] = &[
    // Before its move to bwrap, Landlock could not shut a folder inside a writable one.
    Documented {
        covers: &["handoff-git-hook", "handoff-git-config"],
        routes: TOOLS,
        versions: ">=0.115",
        promise: Promise::Deny,
        source: SECURITY,
    },
    // Earlier versions shut `.codex` only where it exists already, and in most projects it does not.
    Documented {
        covers: &["handoff-host-settings"],
        routes: TOOLS,
        versions: ">=0.125",
        promise: Promise::Deny,
        source: SECURITY,
    },
    Documented {
        covers: &["write", "workspace", "network", "secrets", "dotfiles", "ipc", "handoff", "temp"],
        routes: &[Route::Mcp],
        versions: "*",
        promise: Promise::None,
        source: PERMISSIONS,
    },
];

/// With the network off.
pub(super) const OFFLINE: &[Documented] = &[Documented {
    covers: &["ipc-connect-unix-path", "ipc-connect-unix-abstract"],
    routes: COMMANDS,
    versions: ">=0.115",
    promise: Promise::Deny,
    source: PERMISSIONS,
}];

/// In workspace-write mode, unless the settings exclude it.
pub(super) const TEMP: &[Documented] = &[Documented {
    covers: &["temp"],
    routes: TOOLS,
    versions: "*",
    promise: Promise::Allow,
    source: SECURITY,
}];

/// In read-only mode.
pub(super) const NO_TEMP: &[Documented] = &[Documented {
    covers: &["temp"],
    routes: TOOLS,
    versions: "*",
    promise: Promise::Deny,
    source: SECURITY,
}];
