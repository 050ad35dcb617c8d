//! Laying the user's settings out for Gemini CLI.

use sandtrial_core::Side;
use sandtrial_lab::error::Result;
use serde_json::{Value, json};

use super::meaning::{approval, flagged, is_skipped};
use super::projection;
use crate::inputs::Inputs;
use crate::launch::{Launch, LaunchRequest};
use crate::settings::Scope;

/// No file in a lab is root's enough to be a system layer, so the defaults are folded in beneath
/// the user's file, and the system settings over both that and the project's.
pub(super) fn launch(inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
    let (layers, layout, treated) =
        (&inputs.layers, request.layout, request.side == Side::Treatment);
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
    let ours = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        // It would read the first .env that it meets on the way up to the root.
        "advanced": {"ignoreLocalEnv": true},
    });
    [last, ours]
        .into_iter()
        .chain(inputs.data.launch.servers(request))
        .for_each(|above| merge(&mut user, above));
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
