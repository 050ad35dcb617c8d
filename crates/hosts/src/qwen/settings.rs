//! Qwen Code's own settings, and what they promise.

use std::path::PathBuf;

use sandtrial_core::evidence::Obstacle;
use sandtrial_core::policy::Mode;
use sandtrial_core::{Cause, Promise};
use sandtrial_lab::world::World;
use serde_json::json;

use super::projection;
use crate::context::Context;
use crate::layered::own;
use crate::promise::{COMMANDS, Claim, Documented, TOOLS};
use crate::settings::flags::{Known, Takes};
use crate::settings::schema::{Kind, Schema};
use crate::settings::{Entry, Scope, Stack};
use crate::setup::Setup;

pub(super) const FLAGS: &[Known] = &[
    (&["--approval-mode"], Takes::One),
    (&["--yolo", "-y"], Takes::Nothing),
    (&["--bare"], Takes::Nothing),
    (&["--safe-mode"], Takes::Nothing),
];

const SANDBOX: &str = "tools.executionSandbox";

const SCHEMA: Schema = Schema {
    keys: &[
        ("tools", Kind::Table),
        (SANDBOX, Kind::Section),
        ("tools.executionSandbox.backend", Kind::Word(&["auto", "bwrap"])),
        ("tools.executionSandbox.filesystem", Kind::Word(&["read-only", "workspace-write"])),
        ("tools.executionSandbox.network", Kind::Word(&["open", "closed"])),
        ("tools.approvalMode", Kind::Word(&["plan", "default", "auto-edit", "auto", "yolo"])),
    ],
    others: &[("tools.sandbox", Kind::Any), ("mcpServers", Kind::Any)],
    invented: &[],
};

/// What its makers say that the sandbox leaves open.
pub(super) const DOCUMENTED: &[Documented] = &[Documented {
    covers: &["secrets", "dotfiles", "ipc-connect-unix-path"],
    routes: TOOLS,
    versions: ">=0.24.4",
    promise: Promise::None,
    source: "docs/features/sandbox.md in Qwen Code's package",
}];

pub(super) fn read(
    context: &Context,
    world: &World,
    managed: Option<PathBuf>,
) -> Result<Stack, Obstacle> {
    let [defaults, system] = projection::system();
    let folder = own::named("QWEN_HOME").unwrap_or(context.home.join(".qwen"));
    let mut files = vec![
        (defaults, Scope::System),
        (folder.join("settings.json"), Scope::User),
        (managed.unwrap_or(system), Scope::Managed),
    ];
    if context.project != context.home {
        files.push((context.project.join(".qwen/settings.json"), Scope::Project));
    }
    let stack = own::read(&files, &SCHEMA, context, world)?;
    own::refuse_broken(&stack, "Qwen Code")?;
    Ok(stack)
}

pub(super) fn promise(stack: &Stack, setup: &mut Setup) {
    // The last whole policy wins, and a project's counts only as a wish.
    let is_read = |entry: &Entry| entry.layer.scope != Scope::Project;
    let meant = stack.all(SANDBOX).filter(is_read).last().or_else(|| stack.all(SANDBOX).last());
    let Some(sandbox) = meant else {
        let policy = json!({"filesystem": "workspace-write", "network": "closed"});
        let lines = json!({"tools": {"executionSandbox": policy}});
        let file = "~/.qwen/settings.json";
        setup.known.obstacle = Some(own::no_sandbox(stack, "QWEN_SANDBOX", file, &lines));
        return;
    };
    let ignored = (!is_read(&sandbox)).then(|| {
        let message = "Qwen Code ignores this key in a project's settings.";
        sandbox.diagnosis(Cause::SettingsMistake, message, "Move it to ~/.qwen/settings.json.")
    });
    let claim = |entry: Entry| Claim {
        suspect: ignored.clone().or(entry.mistake()),
        ..Claim::new(Promise::Deny, entry.source())
    };
    let (filesystem, network) = (sandbox.member("filesystem"), sandbox.member("network"));
    let mode = filesystem.and_then(|entry| entry.text()?.parse().ok());
    let by = claim(filesystem.unwrap_or(sandbox));
    own::promise_mode(setup, TOOLS, &claim(sandbox), mode.unwrap_or(Mode::WorkspaceWrite), by);
    if network.and_then(Entry::text) != Some("open") {
        setup.promises.add(&["network"], COMMANDS, claim(network.unwrap_or(sandbox)));
    }
    if let Some(servers) = stack.all("mcpServers").find(|entry| entry.children().next().is_some()) {
        setup.known.warnings.push(servers.diagnosis(
            Cause::DocumentedGap,
            "Qwen Code does not start with both its sandbox and an MCP server. The lab had none.",
            "Remove the servers wherever the sandbox is on.",
        ));
    }
}
