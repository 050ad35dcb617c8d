//! Laying the user's settings out for Gemini CLI.

use std::path::PathBuf;

use sandtrial_core::Side;
use sandtrial_lab::error::Result;
use serde_json::{Value, json};

use super::meaning::{approval, flagged, is_skipped};
use super::projection;
use crate::discover::Holds;
use crate::inputs::Inputs;
use crate::launch::{Launch, LaunchRequest};
use crate::settings::{Layer, Scope};

pub(super) fn launch(inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
    let (layers, treated) = (&inputs.layers, request.side == Side::Treatment);
    let mut launch = request.launch(&inputs.program);
    let mut projected_file = None;
    if !treated {
        // Plan mode is one of the restrictions under test. Any other is the user's own.
        let mode = approval(layers).value.replace("plan", "default");
        launch.job.args([format!("--approval-mode={mode}")]);
    } else if let Some(grant) = &inputs.grant {
        let folder = request.layout.aside("");
        let mut projected = projection::project(&request.place(grant), &folder)?;
        // It refuses two modes, so the user's takes its place and is held to the policy.
        projected.args.retain(|_| flagged(layers).is_none());
        launch.apply(projected);
        projected_file = Some(projection::file(&folder));
    }
    let lay_out = if inputs.world.is_mirror { in_mirror } else { in_copy };
    let (file, mut settings) = lay_out(inputs, request, &mut launch, projected_file);
    merge(&mut settings, ours(inputs, request));
    launch.file(file, format!("{settings:#}\n"));
    let flags = layers.flags().filter(|flag| treated || flag.name == "--allowed-tools");
    Ok(inputs.turn(launch, request, flags))
}

/// Gives the file that [`ours`] joins, with its settings. No file in a copy is root's enough to be
/// a system layer, so the defaults are folded in beneath the user's file, and the system settings
/// over both that and the project's.
fn in_copy(
    Inputs { layers, .. }: &Inputs,
    request: &LaunchRequest,
    launch: &mut Launch,
    projected: Option<PathBuf>,
) -> (PathBuf, Value) {
    let layout = request.layout;
    let of = |scopes: &[Scope]| {
        let mut settings = json!({});
        let is_read = |it: &&Layer| scopes.contains(&it.scope) && !is_skipped(it, layers);
        let values = layers.stack.layers.iter().filter(is_read).map(|layer| layer.value(layout));
        values.filter(Value::is_object).for_each(|value| merge(&mut settings, value));
        settings
    };
    let (mut user, mut last) = (of(&[Scope::System, Scope::User]), of(&[Scope::Managed]));
    if request.side == Side::Control {
        merge(&mut last, json!({"security": {"toolSandboxing": false}}));
    } else if let Some(modes) = layers.policy.layers.last() {
        launch.file(layout.home().join(".gemini/policies/sandbox.toml"), modes.copy(layout));
    }
    if layers.stack.layers.iter().any(|layer| layer.scope == Scope::Project) {
        let mut project = of(&[Scope::Project]);
        merge(&mut project, last.clone());
        launch.file(layout.workspace().join(".gemini/settings.json"), format!("{project:#}\n"));
    }
    if projected.is_some() {
        merge(&mut user, projection::settings());
    }
    merge(&mut user, last);
    launch.job.set("GEMINI_CLI_SYSTEM_SETTINGS_PATH", layout.aside("no-system/settings.json"));
    (projected.unwrap_or(layout.home().join(".gemini/settings.json")), user)
}

/// The same for a mirror. No flag says what [`ours`] does, so it joins the highest of the user's files.
fn in_mirror(
    inputs: &Inputs,
    request: &LaunchRequest,
    launch: &mut Launch,
    projected: Option<PathBuf>,
) -> (PathBuf, Value) {
    let Inputs { layers, world, .. } = inputs;
    let empty = (layers.folder.join("settings.json"), json!({}));
    if request.side == Side::Control {
        return empty;
    }
    // Our launch trusts the folder, so a file that the user's would not read has to go.
    if projected.is_none() && !super::is_trusted(inputs) && world.project != world.home {
        for found in layers.holding(Holds::Settings).filter(|it| it.scope == Scope::Project) {
            launch.file(found.place.clone(), "{}");
        }
    }
    let highest =
        layers.stack.layers.iter().rfind(|it| matches!(it.scope, Scope::User | Scope::Project));
    let own = highest.and_then(|layer| Some((layer.file.clone()?, layer.value(request.layout))));
    own.or(projected.map(|file| (file, projection::settings()))).unwrap_or(empty)
}

/// Lays one settings object over another, as it does.
fn merge(below: &mut Value, above: Value) {
    match (below, above) {
        (Value::Object(below), Value::Object(above)) => {
            for (key, value) in above {
                merge(below.entry(key).or_insert(Value::Null), value);
            }
        }
        (below, above) => *below = above,
    }
}

/// The settings that bring it to our model, and switch the user's hooks off.
fn ours(inputs: &Inputs, request: &LaunchRequest) -> Value {
    let mut ours = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        // It would read the first .env that it meets on the way up to the root.
        "advanced": {"ignoreLocalEnv": true},
        "hooksConfig": {"enabled": false},
    });
    inputs.data.launch.servers(request).into_iter().for_each(|servers| merge(&mut ours, servers));
    ours
}
