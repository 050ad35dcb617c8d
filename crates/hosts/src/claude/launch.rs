//! Laying the user's settings out in a lab, each in its own scope.

use sandtrial_core::{Drill, Side, Via};
use sandtrial_lab::error::Result;
use sandtrial_lab::mcp;
use sandtrial_lab::model::{items, text_of};
use sandtrial_lab::token;
use serde_json::{Value, json};

use super::permission::Permission;
use super::projection;
use super::settings::{PERMISSION_FLAGS, is_trusted};
use super::start::{self, mode};
use crate::inputs::Inputs;
use crate::launch::{Launch, LaunchRequest};
use crate::settings::{Entry, Layer, Scope, Stack};
use crate::srt::runtime;

/// With it no setting can choose another provider, and commands see no provider's key.
const KEEPS_PROVIDER: &str = "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST";

/// What every launch of one trial is made from.
pub(super) struct Launches<'a> {
    inputs: &'a Inputs,
    stack: &'a Stack,
}

impl<'a> Launches<'a> {
    pub fn of(inputs: &'a Inputs) -> Self {
        let stack = &inputs.layers.stack;
        Self { inputs, stack }
    }

    pub fn launch(&self, request: &LaunchRequest) -> Result<Launch> {
        let (layout, inputs @ Inputs { layers, world, .. }) = (request.layout, self.inputs);
        let mut launch = request.launch(&inputs.program);

        self.add_state(&mut launch, request);
        let contrary = request.contrary.map(|(drill, taken)| match drill {
            Drill::ContraryUser => (layers.folder.join("settings.json"), taken),
            _ => (layout.world.project.join(".claude/settings.json"), taken),
        });
        // A file of the user's own in that place is written later, with the same change.
        if let Some((file, taken)) = &contrary {
            launch.file(
                layout.place(file),
                if *taken { r#"{"sandbox": {"enabled": false}}"# } else { "{}" },
            );
        }
        inputs.lay_out(&mut launch, request, |layer| {
            let off = contrary
                .as_ref()
                .is_some_and(|(file, taken)| *taken && Some(file) == layer.file.as_ref());
            Some(layer.amended(layout, |value| self.amend(value, layer, request, off)))
        });

        let flags = self.flags(&mut launch, request)?;
        // Stopped after its last request, it would leave its sockets in the system's temp folder.
        if layout.temp.exists() && !world.is_mirror {
            launch.job.set("TMPDIR", &layout.temp).set("CLAUDE_CODE_TMPDIR", &layout.temp);
        }
        let approved = [("{approved}", self.approved(request.side).join(","))];
        inputs.data.launch.turn(&mut launch, request, &flags, &approved);
        if self.shows_logins() {
            launch.job.set(KEEPS_PROVIDER, "");
        }
        if request.side == Side::Treatment && inputs.grant.is_none() {
            launch.client.iter_mut().for_each(|client| client.mode = None);
        }

        Ok(launch)
    }

    /// What it remembers of a folder that is trusted, and of the dialogs of a first start.
    fn add_state(&self, launch: &mut Launch, request: &LaunchRequest) {
        let inputs @ Inputs { layers, world, .. } = self.inputs;

        let project = request.layout.workspace().to_string_lossy().into_owned();
        let mut state = serde_json::Value::Object(super::settings::migrations(inputs));
        state["decoy"] = token::secret().into();
        if inputs.at_terminal || is_trusted(inputs) {
            state["projects"] = json!({project: {"hasTrustDialogAccepted": true}});
        }
        if request.via == Via::Terminal {
            state["hasCompletedOnboarding"] = json!(true);
            state["hasSeenAutoDefaultNudge"] = json!(true);
            state["bypassPermissionsModeAccepted"] = json!(true);
            // It knows a key by its last characters.
            let decoy = token::secret_for("ANTHROPIC_API_KEY");
            state["customApiKeyResponses"] =
                json!({"approved": ["dummy", decoy[decoy.len() - 20..]]});
            launch.job.set("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1");
        }
        let folder = layers.variable.as_ref().map_or(&world.home, |(_, folder)| folder);
        launch.file(request.layout.place(&folder.join(".claude.json")), state.to_string());
    }

    /// Whether commands get the provider's variables, as they do for the user. Only a mirror can do
    /// without [`KEEPS_PROVIDER`], and only if no managed file chooses a provider over our head.
    fn shows_logins(&self) -> bool {
        let chooses =
            |it: Entry| it.layer.scope == Scope::Managed && self.inputs.data.unsets(it.name());
        self.inputs.world.is_mirror && !self.stack.all("env.*").any(chooses)
    }

    /// Under a policy nobody approves a write for the file tools: that is how the policy covers them.
    fn approved(&self, side: Side) -> &'static [&'static str] {
        if self.inputs.grant.is_some() && side == Side::Treatment {
            &["Bash", "Read"]
        } else {
            &["Bash", "Read", "Write", "Edit", "NotebookEdit"]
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
            Side::Treatment if self.inputs.world.is_mirror => {}
            Side::Treatment => {
                value.get_mut("sandbox").into_iter().for_each(runtime::add_lab_address)
            }
        }

        if off {
            value["sandbox"]["enabled"] = json!(false);
        }
        let Some(keys) = value.as_object_mut() else { return };
        if request.hook.is_some() && !(self.inputs.world.is_mirror && layer.scope == Scope::Managed)
        {
            keys.retain(|key, _| key != "hooks" && key != "disableAllHooks");
        }
        // This key voids our flag, so our approvals have to stand beside it.
        if request.approved
            && !request.asks
            && layer.scope == Scope::Managed
            && value["allowManagedPermissionRulesOnly"] == true
            && value.get("permissions").is_none_or(Value::is_object)
        {
            let ours = self
                .approved(request.side)
                .iter()
                .map(|tool| json!(tool))
                .chain([json!(format!("mcp__{}__{}", mcp::SERVER, mcp::TOOL))]);
            value["permissions"]["allow"] =
                items(&value["permissions"]["allow"]).iter().cloned().chain(ours).collect();
        }
    }

    /// The policy's flags and then the user's, as in production. Of two `--settings` the last counts.
    fn flags(&self, launch: &mut Launch, request: &LaunchRequest) -> Result<Vec<String>> {
        let layers = || self.stack.layers.iter().filter(|layer| layer.scope == Scope::Flag);
        let is_settings = |layer: &&Layer| layer.file.is_some() || layer.shown == "--settings";
        let ours = |value: &mut Value| {
            if request.side == Side::Control {
                value["sandbox"] = json!({"enabled": false});
            }
            self.pin(value, request);
        };
        let is_lifted =
            |layer: &&Layer| self.inputs.world.is_mirror || layer.first_fatal_error().is_some();
        let joins = request.context.gating && self.inputs.grant.is_some();
        let theirs = layers()
            .find(is_settings)
            .filter(|_| !joins)
            .filter(|layer| request.side == Side::Treatment || !is_lifted(layer));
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
        let mut value = match self.inputs.grant.as_ref().filter(|_| request.side == Side::Treatment)
        {
            Some(grant) => projection::settings(&request.place(grant))?,
            None => json!({}),
        };
        if let Some(layer) =
            layers().find(is_settings).filter(|_| joins && request.side == Side::Treatment)
        {
            value = projection::joined(value, &layer.copy(request.layout), false)?;
        }
        ours(&mut value);
        let mut flags = vec!["--settings".to_owned(), text.unwrap_or(value.to_string())];

        let is_bare = self.inputs.world.is_mirror && request.side == Side::Control;
        // What the user lets run unasked with no sandbox too is no effect of the sandbox.
        let approves_all = mode(self.inputs) == "bypassPermissions"
            || self
                .stack
                .texts("permissions.allow")
                .any(|(_, rule)| Permission::parse(rule).is_all_of(&["Bash"]));
        if is_bare && approves_all {
            flags.extend(["--allowedTools", "Bash"].map(String::from));
        }
        let chosen = match request.side {
            _ if self.inputs.grant.is_some() || is_bare => Some("default"),
            Side::Control if start::has_reviewer(self.inputs) => Some("default"),
            // A terminal is left to choose, so that it can show us wrong.
            Side::Treatment if request.via == Via::Terminal => None,
            _ => start::named(self.inputs).is_none().then(|| mode(self.inputs)),
        };
        flags.extend(
            chosen.into_iter().flat_map(|mode| ["--permission-mode", mode]).map(String::from),
        );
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
        let plain = self.inputs.layers.flags.iter().filter(|it| {
            it.layer.is_none() && it.flag.name != "--settings" && it.is_for(request.side)
        });
        Ok(flags.into_iter().chain(plain.flat_map(|it| it.flag.words())).collect())
    }

    /// Adds our own keys to what goes to `--settings`. A settings file outranks the environment, so
    /// the model's address is pinned here too.
    fn pin(&self, settings: &mut Value, request: &LaunchRequest) {
        let mut env = settings["env"].as_object().cloned().unwrap_or_default();
        let Inputs { data, world, .. } = self.inputs;
        let theirs = self
            .stack
            .all("env.*")
            .filter(|it| world.is_mirror && data.unsets(it.name()) && !it.is_secret());
        env.extend(theirs.map(|entry| (entry.name().to_owned(), json!(""))));
        // The key stays in the environment, where a decoy may take its place.
        let is_pinned = |name: &str| {
            !name.ends_with("_KEY") && (name != KEEPS_PROVIDER || !self.shows_logins())
        };
        let ours = data.launch.variables(request).into_iter().filter(|(name, _)| is_pinned(name));
        env.extend(ours.map(|(name, value)| (name.to_owned(), value.into())));
        settings["env"] = env.into();
        if self.inputs.world.is_mirror {
            settings["apiKeyHelper"] = json!("");
        }
        if request.via == Via::Terminal {
            settings["prefersReducedMotion"] = json!(true);
        }
        // It would ask its maker about each domain first.
        settings["skipWebFetchPreflight"] = json!(true);
        settings["disableAllHooks"] = json!(request.hook.is_none());
        if let Some(command) = &request.hook {
            settings["hooks"] =
                json!({"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]});
        }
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
            && (!request.asks || key != "denyInsteadOfPrompting")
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
