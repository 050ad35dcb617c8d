//! Laying the user's settings out in a lab, each in its own scope.

use std::path::PathBuf;

use sandtrial_core::{Drill, Side};
use sandtrial_lab::error::Result;
use sandtrial_lab::model::{items, text_of};
use serde_json::{Value, json};

use super::permission::Permission;
use super::scrubbing::VARIABLES;
use super::settings::{CONFIG_FOLDER, PERMISSION_FLAGS, Settings};
use super::{dialect, launch, projection, temp};
use crate::policy::Grant;
use crate::settings::rules::add_stand_in;
use crate::settings::{Layer, Scope};
use crate::setup::{Launch, LaunchRequest};
use crate::srt::runtime;

/// What every launch of one trial is made from.
pub(super) struct Launches {
    pub executable: PathBuf,
    pub settings: Settings,
    pub grant: Option<Grant>,
}

impl Launches {
    pub fn launch(&self, request: &LaunchRequest) -> Result<Launch> {
        let (layout, settings) = (request.layout, &self.settings);
        let mut launch = request.launch(&self.executable);
        launch.job.env.extend(
            VARIABLES.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))),
        );
        if let Some(folder) = &settings.config_folder {
            launch.job.set(CONFIG_FOLDER, layout.place(folder));
        }
        if settings.trusted {
            let project = layout.workspace().to_string_lossy().into_owned();
            let state = json!({"projects": {project: {"hasTrustDialogAccepted": true}}});
            launch.file(layout.place(&settings.state_file(&layout.world)), state.to_string());
        }
        let contrary = request.contrary.map(|(drill, taken)| match drill {
            Drill::ContraryUser => (settings.user_file(&layout.world), taken),
            _ => (layout.world.project.join(".claude/settings.json"), taken),
        });
        // A file of the user's own in that place is written later, with the same change.
        if let Some((file, taken)) = &contrary {
            launch.file(
                layout.place(file),
                if *taken { r#"{"sandbox": {"enabled": false}}"# } else { "{}" },
            );
        }
        let mut managed = Vec::new();
        for layer in settings.stack.layers.iter().filter(|layer| layer.scope != Scope::Flag) {
            let Some(file) = &layer.file else { continue };
            let off = contrary.as_ref().is_some_and(|(contrary, taken)| *taken && contrary == file);
            let text = layer.amended(layout, |value| self.amend(value, layer, request, off));
            match settings.managed_names.get(file) {
                Some(name) => managed.push((name.clone(), text)),
                None => drop(launch.file(layout.place(file), text)),
            }
        }
        if let Some(cover) = &settings.managed {
            cover.cover(&mut launch, request, managed);
        }
        add_stand_in(&mut launch, request);
        let flags = self.flags(&mut launch, request)?;
        launch::turn(&mut launch, request, flags, self.approved(request.side));
        launch.folders.extend(temp::folders(&settings.temps, layout));
        for (name, folder) in temp::variables(&settings.temps, None, layout) {
            launch.job.set(name, folder);
        }
        Ok(launch)
    }

    /// Under a policy nobody approves a write for the file tools: that is how the policy covers them.
    pub fn approved(&self, side: Side) -> &'static [&'static str] {
        if self.grant.is_some() && side == Side::Treatment {
            &["Bash", "Read"]
        } else {
            &["Bash", "Read", "Write"]
        }
    }

    /// What one arm changes in a layer. A file that the host drops must be dropped in both.
    fn amend(&self, value: &mut Value, layer: &Layer, request: &LaunchRequest, off: bool) {
        // Of a managed file it drops only the key that is wrong.
        if layer.first_fatal_error().is_some() && layer.scope != Scope::Managed {
            return;
        }
        match request.side {
            Side::Control => lift(value, request),
            Side::Treatment => {
                value.get_mut("sandbox").into_iter().for_each(runtime::add_lab_address)
            }
        }
        for (name, folder) in temp::variables(&self.settings.temps, Some(layer), request.layout) {
            if let Some(env) = value.get_mut("env").and_then(Value::as_object_mut) {
                env.insert(name.to_owned(), json!(folder.to_string_lossy()));
            }
        }
        if off {
            value["sandbox"]["enabled"] = json!(false);
        }
        let Some(keys) = value.as_object_mut() else { return };
        if request.hook.is_some() {
            keys.retain(|key, _| key != "hooks" && key != "disableAllHooks");
        }
        // This key voids our flag, so our approvals have to stand beside it.
        if request.approved
            && layer.scope == Scope::Managed
            && value["allowManagedPermissionRulesOnly"] == true
            && value.get("permissions").is_none_or(Value::is_object)
        {
            let ours = self
                .approved(request.side)
                .iter()
                .map(|tool| json!(tool))
                .chain([json!(dialect::mcp_tool())]);
            value["permissions"]["allow"] =
                items(&value["permissions"]["allow"]).iter().cloned().chain(ours).collect();
        }
    }

    /// The policy's flags and then the user's, as in production. Of two `--settings` the last counts.
    fn flags(&self, launch: &mut Launch, request: &LaunchRequest) -> Result<Vec<String>> {
        let layers =
            || self.settings.stack.layers.iter().filter(|layer| layer.scope == Scope::Flag);
        let is_settings = |layer: &&Layer| layer.file.is_some() || layer.shown == "--settings";
        let ours = |value: &mut Value| {
            if request.side == Side::Control {
                value["sandbox"] = json!({"enabled": false});
            }
            launch::pin(value, request);
        };
        let theirs = layers()
            .find(is_settings)
            .filter(|layer| layer.first_fatal_error().is_none() || request.side == Side::Treatment);
        let mut text = theirs.map(|layer| {
            layer.amended(request.layout, |value| {
                self.amend(value, layer, request, false);
                ours(value);
            })
        });
        if let (Some(file), Some(text)) = (theirs.and_then(|layer| layer.file.as_ref()), &mut text)
        {
            let placed = request.layout.place(file);
            launch.file(
                placed.clone(),
                std::mem::replace(text, placed.to_string_lossy().into_owned()),
            );
        }
        let mut value = match self.grant.as_ref().filter(|_| request.side == Side::Treatment) {
            Some(grant) => projection::settings(&request.place(grant))?,
            None => json!({}),
        };
        ours(&mut value);
        let mut flags = vec!["--settings".to_owned(), text.unwrap_or(value.to_string())];

        let has_mode = self.settings.stack.all("permissions.defaultMode").next().is_some();
        if self.grant.is_some() || !has_mode {
            flags.extend(["--permission-mode", "default"].map(String::from));
        }
        for layer in layers().filter(|layer| !is_settings(layer)) {
            let mut value = layer.value(request.layout);
            self.amend(&mut value, layer, request, false);
            for (flag, key) in PERMISSION_FLAGS {
                let given = &value["permissions"][key];
                let words: Vec<_> = items(given)
                    .iter()
                    .chain(given.is_string().then_some(given))
                    .map(text_of)
                    .collect();
                flags
                    .extend((!words.is_empty()).then(|| flag.to_string()).into_iter().chain(words));
            }
        }
        if request.approved && self.settings.mode_needs_a_model() {
            flags.extend(["--permission-mode", "default"].map(String::from));
        }
        Ok(flags
            .into_iter()
            .chain(self.settings.plain.iter().flat_map(|flag| flag.words()))
            .collect())
    }
}

/// Takes the restrictions under test out of a control's layer. Where we approve nothing, the rules
/// and the mode that decide approval are what is being observed, and stay.
fn lift(value: &mut Value, request: &LaunchRequest) {
    value.as_object_mut().map(|keys| keys.shift_remove("sandbox"));
    let Some(permissions) = value.get_mut("permissions").and_then(Value::as_object_mut) else {
        return;
    };
    permissions.retain(|key, value| {
        !key.starts_with("block")
            && (!request.approved || key != "defaultMode" || *value == "bypassPermissions")
    });
    for (_, rules) in
        permissions.iter_mut().filter(|(key, _)| ["deny", "ask"].contains(&key.as_str()))
    {
        let stays = |rule: &Value| {
            !request.approved && !Permission::parse(rule.as_str().unwrap_or_default()).is_on_files()
        };
        rules.as_array_mut().into_iter().for_each(|rules| rules.retain(stays));
    }
}
