//! How each of Codex's entries goes into a copy.

use std::path::Path;

use sandtrial_lab::world::World;

use crate::settings::document::Value;
use crate::settings::path::{RuleKind, RulePath};
use crate::settings::schema::Role;
use crate::settings::{Entry, Handling, Scope};

/// Tables that start programs or reach other machines, whatever they hold.
const REMOVED: &[&str] =
    &["mcp_servers", "hooks", "plugins", "apps", "otel", "analytics", "model_providers"];

/// What an entry of a profile's `filesystem` table says of its path.
pub(super) fn rule_kind(entry: Entry) -> RuleKind {
    let writes = |entry: Entry| entry.text() == Some("write");
    match entry.text() {
        _ if writes(entry) || entry.children().any(writes) => RuleKind::AllowWrite,
        Some("read") => RuleKind::AllowRead,
        _ => RuleKind::DenyRead,
    }
}

/// Codex refuses to start on a value that it cannot read, so what it may not see is removed and
/// not blanked.
pub(super) fn handling(entry: Entry, world: &World) -> Handling {
    let (layer, name) = (entry.layer, entry.name());
    let read = |text, kind| {
        let path = RulePath::read(text, layer.folder().unwrap_or(&world.project), kind, world);
        if matches!(layer.scope, Scope::System | Scope::Managed) {
            path.made_absolute()
        } else {
            path
        }
    };
    let leaves = Path::new(name).is_absolute() || name.contains("..") || name.starts_with('~');
    match (entry.key(), entry.text()) {
        (None, _) if REMOVED.contains(&name) || holds_text(entry) => Handling::Remove,
        (
            Some(
                "agents"
                | "mcp_servers"
                | "projects"
                | "shell_environment_policy.set"
                | "permissions.*.description",
            ),
            _,
        ) => Handling::Remove,
        (
            Some("approval_policy" | "allowed_approval_policies" | "allowed_approvals_reviewers"),
            _,
        ) => Handling::Keep,
        _ if matches!(entry.role(), Some(Role::Unread | Role::Inert))
            && entry.meaning().word.is_none()
            && holds_text(entry) =>
        {
            Handling::Remove
        }
        (Some("model"), _) if layer.scope == Scope::Managed => Handling::Remove,
        (Some("sandbox_workspace_write.writable_roots"), Some(text)) => {
            Handling::Path(read(text, RuleKind::AllowWrite))
        }
        (Some("permissions.filesystem.deny_read"), Some(text)) => {
            Handling::Path(read(text, RuleKind::DenyRead))
        }
        (Some("permissions.*.workspace_roots.*"), _) => {
            Handling::KeyPath(read(name, RuleKind::AllowWrite))
        }
        (Some("permissions.*.filesystem.*"), _) if !name.starts_with(':') => {
            Handling::KeyPath(read(name, rule_kind(entry)))
        }
        // Its own names for the workspace and the temp folder stay inside what we may write.
        (Some("permissions.*.filesystem.*"), _)
            if rule_kind(entry) == RuleKind::AllowWrite && !is_in_reach(name) =>
        {
            Handling::Remove
        }
        (Some("permissions.*.filesystem.*.*"), _) if leaves => Handling::Remove,
        _ => Handling::Keep,
    }
}

pub(super) fn is_workspace(special: &str) -> bool {
    [":workspace_roots", ":project_roots", ":cwd"].contains(&special)
}

fn is_in_reach(special: &str) -> bool {
    is_workspace(special) || [":tmpdir", ":slash_tmp"].contains(&special)
}

fn holds_text(entry: Entry) -> bool {
    matches!(entry.node().value, Value::Text(_)) || entry.children().any(holds_text)
}
