//! The keys of Codex's configuration, and how each goes into a lab.

use std::path::Path;

use sandtrial_lab::world::World;

use crate::settings::document::Value;
use crate::settings::path::{RuleKind, RulePath};
use crate::settings::schema::Kind::{Again, Any, Flag, Number, Section, Table, Text, Texts, Word};
use crate::settings::schema::Schema;
use crate::settings::{Entry, Handling, Scope};

pub(super) const MODES: &[&str] = &["read-only", "workspace-write", "danger-full-access"];
const ACCESS: &[&str] = &["read", "write", "deny", "none"];
const VERDICTS: &[&str] = &["allow", "deny"];

pub(super) const SCHEMA: Schema = Schema {
    keys: &[
        ("sandbox_mode", Word(MODES)),
        ("sandbox_workspace_write", Section),
        ("sandbox_workspace_write.writable_roots", Texts),
        ("sandbox_workspace_write.network_access", Flag),
        ("sandbox_workspace_write.exclude_slash_tmp", Flag),
        ("sandbox_workspace_write.exclude_tmpdir_env_var", Flag),
        ("default_permissions", Text),
        ("permissions", Table),
        ("permissions.*", Section),
        ("permissions.*.extends", Text),
        ("permissions.*.description", Any),
        ("permissions.*.workspace_roots", Table),
        ("permissions.*.workspace_roots.*", Flag),
        ("permissions.*.filesystem", Table),
        ("permissions.*.filesystem.glob_scan_max_depth", Number),
        ("permissions.*.filesystem.*", Any),
        ("permissions.*.filesystem.*.*", Word(ACCESS)),
        ("permissions.*.network", Table),
        ("permissions.*.network.enabled", Flag),
        ("permissions.*.network.domains", Table),
        ("permissions.*.network.domains.*", Word(VERDICTS)),
        ("shell_environment_policy", Section),
        ("shell_environment_policy.inherit", Word(&["all", "core", "none"])),
        ("shell_environment_policy.ignore_default_excludes", Flag),
        ("shell_environment_policy.experimental_use_profile", Flag),
        ("shell_environment_policy.exclude", Texts),
        ("shell_environment_policy.include_only", Texts),
        ("shell_environment_policy.filters", Table),
        ("shell_environment_policy.filters.*", Word(&["exclude", "include"])),
        ("shell_environment_policy.set", Table),
    ],
    others: &[
        ("agents", Any),
        ("agents.*", Any),
        ("agents.*.sandbox_mode", Any),
        ("approval_policy", Any),
        ("model", Text),
        ("model_reasoning_effort", Text),
        ("profile", Text),
        ("profiles", Table),
        ("profiles.*", Again),
        ("projects", Table),
        ("projects.*", Table),
        ("projects.*.trust_level", Text),
        ("features", Table),
        ("features.network_proxy", Any),
        ("features.network_proxy.enabled", Flag),
        ("features.network_proxy.domains", Table),
        ("features.network_proxy.domains.*", Word(VERDICTS)),
        // Those of requirements.toml.
        ("allowed_sandbox_modes", Texts),
        ("allowed_approval_policies", Texts),
        ("allowed_permission_profiles", Table),
        ("permissions.filesystem", Table),
        ("permissions.filesystem.deny_read", Texts),
    ],
    invented: &[
        ("sandbox", "sandbox_mode"),
        ("sandbox", "sandbox_workspace_write"),
        // A line added at the end of the file falls into whichever table is last.
        ("**.sandbox_mode", "sandbox_mode"),
        ("**.default_permissions", "default_permissions"),
    ],
};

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
                | "projects"
                | "shell_environment_policy.set"
                | "permissions.*.description",
            ),
            _,
        ) => Handling::Remove,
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
