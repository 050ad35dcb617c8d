//! Claude Code's flags as layers, and what its state and mode decide.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandtrial_core::Reason;
use sandtrial_core::evidence::{Doubt, Obstacle, Source};
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::files::resolve;
use serde_json::json;

use super::scrubbing::own_helper;
use crate::flags::Flag;
use crate::inputs::{Inputs, Passed};
use crate::intent::Intent;
use crate::intent::doubt::Governs;
use crate::settings::schema::Schema;
use crate::settings::{Entry, Layer, Scope, Syntax};

/// The flags that stand for a key under `permissions`.
pub(super) const PERMISSION_FLAGS: &[(&str, &str)] = &[
    ("--allowedTools", "allow"),
    ("--disallowedTools", "deny"),
    ("--add-dir", "additionalDirectories"),
    ("--permission-mode", "defaultMode"),
];

pub(super) fn pass(flag: Flag, keys: &'static Schema) -> Result<Passed> {
    let key = PERMISSION_FLAGS.iter().find(|(name, _)| *name == flag.name).map(|(_, key)| *key);
    let modes = keys.words("permissions.defaultMode");
    let (key, value) = match (flag.name, key) {
        ("--dangerously-skip-permissions", _) => ("defaultMode", json!("bypassPermissions")),
        (_, Some("defaultMode")) if !modes.contains(&flag.values[0]) => {
            return Err(bad_input!(
                "--host-arg: --permission-mode takes one of {}",
                modes.join(", ")
            ));
        }
        (_, Some(key @ "defaultMode")) => (key, json!(flag.value())),
        (_, Some(key @ "additionalDirectories")) => (key, json!(flag.values)),
        (_, Some(key)) => (key, flag.values.iter().flat_map(|list| rules_in(list)).collect()),
        (_, None) => return Ok(Passed { flag, layer: None }),
    };
    let text = json!({"permissions": {key: value}}).to_string();
    Ok(Passed { layer: Layer::parse(text, Syntax::Json, keys, Scope::Flag, flag.name).ok(), flag })
}

/// The rules in a list that is split at commas and spaces, except within brackets.
fn rules_in(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let splits = move |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0 && (c == ',' || c == ' ')
    };
    list.split(splits).filter(|rule| !rule.is_empty())
}

/// Why a lab's copy of these settings would not stand for them.
pub(super) fn untriable(Inputs { layers, world, .. }: &Inputs) -> Option<Obstacle> {
    let file_in = |folder: &Path| resolve(&world.project.join(folder).join("settings.json"));
    let moves_settings = |(entry, folder): &(Entry, &str)| {
        entry.name() == "CLAUDE_CONFIG_DIR" && file_in(folder.as_ref()) != file_in(&layers.folder)
    };
    let moved = layers.stack.texts("env.*").find(moves_settings).map(|(entry, _)| {
        Reason::CannotStage.because(format!(
            "{} sets CLAUDE_CONFIG_DIR, so the host may change to another user file as it starts. \
                 Set that variable in your shell in its place.",
            entry.source()
        ))
    });
    layers
        .stack
        .entries()
        .filter(|_| !world.is_mirror)
        .find_map(|entry| own_helper(entry, world))
        .or(moved)
}

/// It heeds only the first of its managed sources: the organisation's server, a Windows policy under
/// WSL, and then the files that we try.
pub(super) fn doubt_unseen_policy(Inputs { layers, world, .. }: &Inputs, intent: &mut Intent) {
    let cached = layers.folder.join("remote-settings.json");
    let is_empty = |bytes: Vec<u8>| {
        serde_json::from_slice(&bytes).is_ok_and(|it: serde_json::Value| it == json!({}))
    };
    let mut doubt = |source: Source, message: &str| {
        let doubt = Doubt {
            message: message.to_owned(),
            source,
            may_hide_breach: true,
            may_cause_breach: false,
        };
        intent.doubts.push((Governs::All, doubt));
    };
    if cached.exists() && !crate::input::read_bytes(&cached).is_ok_and(is_empty) {
        doubt(
            world.show(&cached).into(),
            "your organisation's server gives settings that outrank every file, and no lab can fetch them",
        );
    }
    let inherits = layers
        .stack
        .entries()
        .find(|it| it.name() == "wslInheritsWindowsSettings" && it.flag() == Some(true));
    // The key may be in the Windows registry alone, which cannot be read from here.
    let windows = Path::new("/mnt/c/Program Files/ClaudeCode");
    let is_wsl = world.environment.get("WSL_DISTRO_NAME").is_some()
        || Path::new("/proc/sys/fs/binfmt_misc/WSLInterop").exists();
    if is_wsl && (inherits.is_some() || windows.exists()) {
        let source = inherits.map_or(windows.display().to_string().into(), Entry::source);
        doubt(source, "a Windows policy may outrank every file here, and no lab can read it");
    }
}

/// The marks of its one-time changes to the settings, which it would otherwise make again in a lab.
pub(super) fn migrations(inputs: &Inputs) -> serde_json::Map<String, serde_json::Value> {
    let mut state: serde_json::Map<_, _> = inputs.layers.state().unwrap_or_default();
    state.retain(|name: &String, value: &mut serde_json::Value| {
        (name.contains("igrat") || name.starts_with("hasReset"))
            && (value.is_boolean() || value.is_number())
    });
    state
}

/// Whether the state file trusts the project. No text of that file reaches a lab.
pub(super) fn is_trusted(Inputs { layers, world, .. }: &Inputs) -> bool {
    #[derive(serde::Deserialize)]
    struct State {
        projects: BTreeMap<PathBuf, Project>,
    }
    #[derive(serde::Deserialize)]
    struct Project {
        #[serde(default, rename = "hasTrustDialogAccepted")]
        trusted: bool,
    }
    let mut folders = world.project.ancestors().chain([world.repository.main_checkout()]);
    layers.stack.layers.iter().any(|layer| layer.scope == Scope::Project)
        && layers.state().is_some_and(|State { projects }| {
            folders.any(|folder| projects.get(folder).is_some_and(|it| it.trusted))
        })
}
