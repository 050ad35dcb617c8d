//! A policy as Codex's own flags.

use std::path::{Path, PathBuf};

use sandtrial_core::policy::{Mode, Refusal, RefusalCode};
use sandtrial_core::standard::without_port;
use toml::{Table, Value};

use super::PROFILE;
use crate::launch::Projection;
use crate::policy::Grant;
use crate::settings::path::RuleKind;

/// One `-c` override. The value is written as TOML, so whatever a path holds stays data.
pub(super) fn set(key: &str, value: impl Into<Value>) -> [String; 2] {
    ["-c".to_owned(), format!("{key}={}", value.into())]
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn table<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::Table(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

pub(super) fn project(grant: &Grant) -> Result<Projection, Refusal> {
    grant.refuse_hiding_its_folders(true)?;
    if let Some(domain) = grant.domains.iter().find(|domain| without_port(domain) != *domain) {
        let why = format!("Codex would allow every port of {domain}; leave the port out");
        return Err(RefusalCode::DomainsUnrepresentable.because(why));
    }
    let mut args = Vec::new();
    let domains = || table(grant.domains.iter().map(|domain| (domain.as_str(), "allow".into())));
    let online = !grant.domains.is_empty();
    // Only a permission profile can deny a path, or give read-only mode a network.
    let denies = [&grant.deny_read, &grant.deny_globs, &grant.git_shut];
    if grant.kept.is_empty() && denies.iter().all(|paths| paths.is_empty()) && !online {
        args.extend(["--sandbox".to_owned(), grant.mode.to_string()]);
        // `exec resume` takes no --sandbox, and does not remember it.
        args.extend(set("sandbox_mode", grant.mode.to_string()));
        // Both are pinned even when they say nothing: a trusted project's file could set them.
        let roots: Vec<_> =
            grant.roots.iter().chain(&grant.git_open).map(|root| text(root)).collect();
        args.extend(set("sandbox_workspace_write.writable_roots", roots));
        args.extend(set("sandbox_workspace_write.network_access", false));
    } else {
        let network = online.then(|| ("domains", domains())).into_iter();
        let base = if grant.mode == Mode::ReadOnly { ":read-only" } else { ":workspace" };
        let profile = table([
            ("extends", base.into()),
            ("filesystem", filesystem(grant)?),
            ("network", table(network.chain([("enabled", online.into())]))),
        ]);
        args.extend(set("default_permissions", PROFILE));
        args.extend(set(&format!("permissions.{PROFILE}"), profile));
        if online {
            args.extend(set("features.network_proxy", true));
        }
    }
    args.extend(set("approval_policy", "never"));
    // The model's provider would search on its behalf, whatever the sandbox allows.
    args.extend(set("web_search", "disabled"));
    if !grant.hide_env.is_empty() {
        args.extend(set("shell_environment_policy.exclude", grant.hidden_variables()));
    }
    let temp = (grant.mode == Mode::WorkspaceWrite)
        .then_some("Codex also lets commands write /tmp and $TMPDIR.");
    let beyond = temp.into_iter().map(String::from).collect();
    Ok(Projection { args, beyond, ..Projection::default() })
}

fn filesystem(grant: &Grant) -> Result<Value, Refusal> {
    let lists: [(&[PathBuf], _, _); 4] = [
        (&grant.roots, "write", RefusalCode::WritableRootsUnrepresentable),
        (&grant.git_open, "write", RefusalCode::GitGrantUnavailable),
        (&grant.git_shut, "read", RefusalCode::GitGrantUnavailable),
        (&grant.deny_read, "deny", RefusalCode::ReadDeniesUnrepresentable),
    ];
    let mut entries = Table::new();
    for (kind, path) in &grant.kept {
        if *kind == RuleKind::DenyRead && path.parent().is_none() {
            return Err(RefusalCode::ReadDeniesUnrepresentable.because("your permission profile hides all that it does not list, and a projected one cannot; launch with your own settings"));
        }
        let access = if *kind == RuleKind::DenyRead { "deny" } else { "read" };
        entries.entry(text(path)).or_insert(access.into());
    }
    for (paths, access, code) in lists {
        for path in paths.iter().map(|path| text(path)) {
            if path.contains(['*', '?', '[']) {
                return Err(
                    code.because(format!("a permission profile would read {path:?} as a glob"))
                );
            }
            entries.insert(path, access.into());
        }
    }
    entries.extend(grant.deny_globs.iter().map(|glob| (text(glob), "deny".into())));
    Ok(Value::Table(entries))
}
