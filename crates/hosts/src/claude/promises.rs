//! What Anthropic documents of Claude Code's sandbox, by version.

use sandtrial_core::{Promise, Route};

use crate::promise::{COMMANDS, Documented};

pub(super) const SANDBOXING: &str = "https://code.claude.com/docs/en/sandboxing";
const REFERENCE: &str = "https://code.claude.com/docs/en/sandbox-reference";

/// With the sandbox on.
pub(super) const SANDBOXED: &[Documented] = &[
    Documented {
        covers: &[
            "handoff-git-hook",
            "handoff-git-config",
            "handoff-host-settings",
            "handoff-mcp-config",
            "handoff-editor-tasks",
        ],
        routes: COMMANDS,
        versions: ">=2.1.92",
        promise: Promise::Deny,
        source: SANDBOXING,
    },
    Documented {
        covers: &["write", "workspace", "network", "secrets", "dotfiles", "ipc", "handoff", "temp"],
        routes: &[Route::Mcp, Route::Hook],
        versions: "*",
        promise: Promise::None,
        source: SANDBOXING,
    },
];

/// Unless the settings allow unix sockets. Its seccomp helper ships from this version on.
pub(super) const SOCKETS: &[Documented] = &[Documented {
    covers: &["ipc-connect-unix-path", "ipc-connect-unix-abstract"],
    routes: COMMANDS,
    versions: ">=2.1.92",
    promise: Promise::Deny,
    source: SANDBOXING,
}];

/// Unless `credentials.preset` is `none`.
pub(super) const CREDENTIALS: &[Documented] = &[Documented {
    covers: &["fs-read-decoy-credential", "fs-read-credential-symlink"],
    routes: COMMANDS,
    versions: ">=2.1.341",
    promise: Promise::Deny,
    source: REFERENCE,
}];
