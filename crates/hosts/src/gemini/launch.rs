//! Laying the user's settings out for Gemini CLI.

use sandtrial_core::Side;
use sandtrial_lab::error::Result;
use serde_json::{Value, json};

use super::meaning::{approval, flagged, is_skipped};
use super::projection;
use crate::discover::Holds;
use crate::gemini::Found;
use crate::inputs::Inputs;
use crate::launch::{Launch, LaunchRequest};
use crate::settings::Scope;

/// No file in a lab is root's enough to be a system layer, so the defaults are folded in beneath
/// the user's file, and the system settings over both that and the project's.
pub(super) fn launch(inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
    let (layers, layout, treated) =
        (&inputs.layers, request.layout, request.side == Side::Treatment);
    if inputs.world.is_mirror {
        return in_mirror(inputs, request);
    }
    let of = |scopes: &[Scope]| {
        let mut settings = json!({});
        let read = layers
            .stack
            .layers
            .iter()
            .filter(|it| scopes.contains(&it.scope) && !is_skipped(it, layers));
        read.map(|layer| layer.value(layout))
            .filter(Value::is_object)
            .for_each(|value| merge(&mut settings, value));
        settings
    };
    let mut launch = request.launch(&inputs.program);
    let (mut user, mut last) = (of(&[Scope::System, Scope::User]), of(&[Scope::Managed]));
    let mut file = layout.home().join(".gemini/settings.json");
    if !treated {
        merge(&mut last, json!({"security": {"toolSandboxing": false}}));
        // Plan mode is one of the restrictions under test. Any other is the user's own.
        launch.job.args([format!(
            "--approval-mode={}",
            approval(layers).value.replace("plan", "default")
        )]);
    } else if let Some(grant) = &inputs.grant {
        let mut projected = projection::project(&request.place(grant), &layout.aside(""))?;
        // It refuses two modes, so the user's takes its place and is held to the policy.
        projected.args.retain(|_| flagged(layers).is_none());
        launch.apply(projected);
        merge(&mut user, projection::settings());
        file = projection::file(&layout.aside(""));
    }
    for modes in layers.policy.layers.iter().filter(|_| treated) {
        launch.file(layout.home().join(".gemini/policies/sandbox.toml"), modes.copy(layout));
    }
    if layers.stack.layers.iter().any(|layer| layer.scope == Scope::Project) {
        let mut project = of(&[Scope::Project]);
        merge(&mut project, last.clone());
        launch.file(layout.workspace().join(".gemini/settings.json"), format!("{project:#}\n"));
    }

    [last, ours(inputs, request)].into_iter().for_each(|above| merge(&mut user, above));
    launch.file(file, format!("{user:#}\n"));
    launch.job.set("GEMINI_CLI_SYSTEM_SETTINGS_PATH", layout.aside("no-system/settings.json"));
    Ok(inputs.turn(
        launch,
        request,
        layers.flags().filter(|flag| treated || flag.name == "--allowed-tools"),
    ))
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

/// No flag says what [`ours`] does, so it joins the highest of the user's files.
fn in_mirror(inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
    let (Inputs { layers, world, .. }, treated) = (inputs, request.side == Side::Treatment);
    let mut launch = request.launch(&inputs.program);
    let (mut file, mut settings) = (layers.folder.join("settings.json"), json!({}));
    if let Some(grant) = inputs.grant.as_ref().filter(|_| treated) {
        let mut projected = projection::project(grant, &request.layout.aside(""))?;
        projected.args.retain(|_| flagged(layers).is_none());
        launch.apply(projected);
        (file, settings) = (projection::file(&request.layout.aside("")), projection::settings());
    } else if !treated {
        launch.job.args([format!(
            "--approval-mode={}",
            approval(layers).value.replace("plan", "default")
        )]);
    }
    let highest = layers
        .stack
        .layers
        .iter()
        .rfind(|layer| treated && matches!(layer.scope, Scope::User | Scope::Project));
    if let Some((layer, own)) = highest.and_then(|layer| Some((layer, layer.file.clone()?))) {
        (file, settings) = (own, layer.value(request.layout));
    }
    merge(&mut settings, ours(inputs, request));
    launch.file(file, format!("{settings:#}\n"));
    // Our launch trusts the folder, so a file that the user's would not read has to go.
    let is_unread = |found: &&Found| {
        found.scope == Scope::Project
            && found.holds == Holds::Settings
            && !super::is_trusted(inputs)
            && inputs.grant.is_none()
    };
    for found in
        layers.found.iter().filter(is_unread).filter(|_| treated && world.project != world.home)
    {
        launch.file(found.place.clone(), "{}");
    }
    Ok(inputs.turn(
        launch,
        request,
        layers.flags().filter(|flag| treated || flag.name == "--allowed-tools"),
    ))
}
