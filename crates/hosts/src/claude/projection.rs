//! A policy as Claude Code's own settings.

use std::path::PathBuf;

use sandtrial_core::policy::{Mode, Refusal, RefusalCode};
use sandtrial_lab::error::{Error, bad_input};
use sandtrial_lab::model::items;
use serde_json::{Value, json};

use crate::launch::Projection;
use crate::policy::Grant;

pub(super) fn project(grant: &Grant) -> Result<Projection, Refusal> {
    let args = ["--permission-mode", "default", "--settings", &settings(grant)?.to_string()];
    Ok(Projection { args: args.map(String::from).to_vec(), ..Projection::default() })
}

/// Paths that it would take literally.
fn literal(paths: &[PathBuf], code: RefusalCode) -> Result<Vec<String>, Refusal> {
    let check = |path: &PathBuf| match path.to_string_lossy() {
        text if text.contains(['*', '?', '[', ']', '\\']) => {
            Err(code.because(format!("Claude Code would read {text:?} as a glob")))
        }
        text => Ok(text.into_owned()),
    };
    paths.iter().map(check).collect()
}

/// The value of its `--settings` flag.
pub(super) fn settings(grant: &Grant) -> Result<Value, Refusal> {
    // Its commands would see a writable folder inside a hidden one, and its file tools would not.
    grant.refuse_hiding_its_folders(false)?;
    let workspace =
        literal(std::slice::from_ref(&grant.workspace), RefusalCode::ModeUnrepresentable)?;
    let roots = literal(&grant.roots, RefusalCode::WritableRootsUnrepresentable)?;
    let mut unreadable = literal(&grant.deny_read, RefusalCode::ReadDeniesUnrepresentable)?;
    unreadable.extend(grant.deny_globs.iter().map(|glob| glob.to_string_lossy().into_owned()));
    let git = literal(&grant.git_open, RefusalCode::GitGrantUnavailable)?;
    let mut unwritable = literal(&grant.git_shut, RefusalCode::GitGrantUnavailable)?;
    // In a permission rule, two slashes begin an absolute path.
    let rules = |tool: &str, paths: &[String]| -> Vec<String> {
        paths
            .iter()
            .flat_map(|path| [format!("{tool}(/{path})"), format!("{tool}(/{path}/**)")])
            .collect()
    };
    let (mut allow, mut deny) = (rules("Edit", &roots), rules("Read", &unreadable));
    if grant.mode == Mode::ReadOnly {
        deny.extend(rules("Edit", &workspace));
        unwritable.extend(workspace);
    } else {
        allow.extend(rules("Edit", &workspace));
    }
    // These reach the network from outside the sandbox.
    deny.extend(["WebFetch", "WebSearch"].map(String::from));
    let mut settings = json!({
        "sandbox": {
            "enabled": true,
            "failIfUnavailable": true,
            "autoAllowBashIfSandboxed": true,
            "allowUnsandboxedCommands": false,
            "filesystem": {"allowWrite": ([roots, git].concat()), "denyWrite": unwritable, "denyRead": unreadable},
            "network": {"allowedDomains": grant.domains, "strictAllowlist": true},
        },
        "permissions": {"allow": allow, "deny": deny},
    });
    // A project's file could switch these on. Its lists cannot be pinned: they are merged with ours.
    settings["sandbox"]["filesystem"]["disabled"] = json!(false);
    settings["sandbox"]["network"]["allowAllUnixSockets"] = json!(false);
    if !grant.hide_env.is_empty() {
        let hidden: Vec<_> =
            grant.hide_env.iter().map(|name| json!({"name": name, "mode": "deny"})).collect();
        settings["sandbox"]["credentials"] = json!({"envVars": hidden});
    }
    Ok(settings)
}

/// The projection with the settings that a launch's own flag gives: lists are joined, and a value
/// that the projection sets may not differ.
pub(super) fn joined(mut ours: Value, theirs: &str, is_file: bool) -> Result<Value, Error> {
    fn lay(ours: &mut Value, theirs: Value, key: &str) -> Result<(), String> {
        match (ours, theirs) {
            (Value::Object(ours), Value::Object(theirs)) => {
                theirs.into_iter().try_for_each(|(key, value)| {
                    lay(ours.entry(&key).or_insert(Value::Null), value, &key)
                })?
            }
            (Value::Array(ours), Value::Array(theirs)) => ours.extend(theirs),
            (ours, theirs)
                if ours.is_null() || *ours == theirs || key == "autoAllowBashIfSandboxed" =>
            {
                *ours = theirs
            }
            _ => return Err(format!("its `{key}` differs from the policy's")),
        }
        Ok(())
    }
    let refuse = |why: String| bad_input!("the host's flag --settings is refused: {why}");
    let theirs: Value = serde_json::from_str(theirs)
        .map_err(|error| refuse(format!("it is not JSON ({error})")))?;
    type Starts = fn(&str) -> bool;
    // The joined file lies elsewhere, and these paths start at its folder.
    let is_relative = |(section, starts): (&Value, Starts)| {
        section
            .as_object()
            .into_iter()
            .flatten()
            .flat_map(|(_, list)| items(list))
            .any(|item| item.as_str().or(item["path"].as_str()).is_some_and(starts))
    };
    let lists: [(_, Starts); 2] = [
        (&theirs["sandbox"]["filesystem"], |path| !path.starts_with(['/', '~'])),
        (&theirs["permissions"], |rule| {
            ["Read(/", "Edit(/"]
                .iter()
                .any(|start| rule.strip_prefix(start).is_some_and(|rest| !rest.starts_with('/')))
        }),
    ];
    if is_file && lists.into_iter().any(is_relative) {
        return Err(refuse(
            "it has a path that starts at its own folder; write that path in full".into(),
        ));
    }
    lay(&mut ours, theirs, "top level").map(|()| ours).map_err(refuse)
}
