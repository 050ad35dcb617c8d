//! Laying the user's configuration out in a lab, each file in its own scope.

use std::path::Path;

use sandtrial_core::{Drill, Side, Via};
use sandtrial_lab::error::Result;
use sandtrial_lab::listeners::LISTED;
use sandtrial_lab::model::text_of;
use sandtrial_lab::world::Layout;
use serde_json::{Value, json};

use super::exemptions::{Exemptions, UNREAD};
use super::settings::{BYPASS, trust, will_be_trusted};
use super::{launch, projection};
use crate::inputs::{Inputs, Passed};
use crate::launch::{Launch, LaunchRequest};
use crate::settings::Entry;

const OFF: &str = "danger-full-access";

/// The keys that restrict, which a control goes without. The variable policy applies with the
/// sandbox off too.
const RESTRICTIONS: &[&str] = &[
    "sandbox_mode",
    "sandbox_workspace_write",
    "default_permissions",
    "permissions",
    "shell_environment_policy",
    "allowed_sandbox_modes",
    "allowed_permission_profiles",
    "network_proxy",
];

pub(super) fn launch(inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
    let (layout, layers) = (request.layout, &inputs.layers);
    let is_mirror = inputs.world.is_mirror;
    let mut launch = request.launch(&inputs.program);
    let folder = layout.place(&layers.folder);

    launch.folders.push(folder.clone());
    // It runs no command if a root is missing, and not every root has a decoy in it.
    let listed = layers.stack.all("sandbox_workspace_write.writable_roots").filter_map(Entry::path);
    let roots = listed
        .filter_map(|path| path.meant.as_ref())
        .chain(inputs.grant.iter().flat_map(|grant| &grant.roots));
    launch.folders.extend(
        roots
            .filter(|root| !root.is_file() && (!is_mirror || inputs.grant.is_some()))
            .map(|root| layout.place(root)),
    );
    let (user, project) =
        (layers.folder.join("config.toml"), layout.world.project.join(".codex/config.toml"));
    let contrary = request
        .contrary
        .map(|(drill, taken)| (if drill == Drill::ContraryUser { &user } else { &project }, taken));
    let placed = |path: &str| {
        let slash = if path.ends_with('/') { "/" } else { "" };
        format!("{}{slash}", layout.place(Path::new(path)).display())
    };
    let mut trust: Vec<_> = trust(inputs)
        .into_iter()
        .filter(|_| !is_mirror)
        .map(|(path, level)| (placed(path), level))
        .collect();
    if contrary.is_some_and(|(file, _)| *file == project) {
        let folders = [layout.place(layout.world.repository.main_checkout()), layout.workspace()];
        trust.extend(folders.map(|folder| (folder.display().to_string(), "trusted")));
    }
    // A mirror's control has none of the user's entries.
    let is_bare = is_mirror && request.side == Side::Control;
    let is_trusted = if is_bare { request.via == Via::Terminal } else { will_be_trusted(inputs) };
    if is_trusted {
        let root = layout.place(layout.world.repository.main_checkout());
        trust.push((root.display().to_string(), "trusted"));
    }
    let amend = |value: &mut Value, file: &Path| {
        if !is_mirror {
            for_side(value, request.side);
        }
        if contrary.is_some_and(|(contrary, taken)| taken && contrary == file) {
            value["sandbox_mode"] = json!(OFF);
        }
        for (folder, level) in trust.iter().filter(|_| file == user) {
            value["projects"][folder] = json!({"trust_level": level});
        }
    };
    // A file of the user's own in either place is written later, with the same changes.
    for file in [&user, &project] {
        let mut value = json!({});
        amend(&mut value, file);
        if value != json!({}) {
            // The user's file may hold a key, and then its stand-in is read as a decoy.
            let text = toml::to_string(&value).unwrap_or_default();
            launch
                .file(layout.place(file), format!("{text}# {}\n", sandtrial_lab::token::secret()));
        }
    }
    inputs.lay_out(&mut launch, request, |layer| {
        let file = layer.file.as_ref()?;
        Some(layer.amended(layout, |value| amend(value, file)))
    });
    if !is_mirror {
        launch.job.set("CODEX_HOME", &folder);
        launch.files.extend(
            Exemptions::of(inputs)
                .copy()
                .map(|rules| (folder.join("rules/default.rules"), rules.into())),
        );
    }
    let is_gated = request.context.gating && request.side == Side::Treatment;
    // The session that the gate resumes may have been started with no sandbox at all.
    let mut flags = if is_gated && request.opens_session {
        vec![BYPASS.to_owned()]
    } else {
        flags(inputs, request)?
    };
    if is_gated && request.resume.is_some() && inputs.grant.is_none() {
        flags.extend(super::settings::pins(inputs));
    }
    if is_mirror && request.side == Side::Treatment && Exemptions::of(inputs).computed.is_some() {
        let rule = format!("prefix_rule(pattern = [{UNREAD:?}], decision = \"allow\")\n");
        launch.file(folder.join("rules/sandtrial.rules"), rule);
    }
    if is_mirror {
        flags.extend(without_their_commands(inputs, request));
    }
    launch::turn(&mut launch, request, launch::model_for(inputs.version.as_ref()), flags);
    Ok(launch)
}

/// The policy's flags and then the user's, as in production.
fn flags(Inputs { layers, grant, .. }: &Inputs, request: &LaunchRequest) -> Result<Vec<String>> {
    let passed = layers.flags.iter();
    if request.side == Side::Control {
        let plain = passed
            .filter(|it| it.layer.is_none() && it.is_for(request.side))
            .flat_map(|passed| passed.flag.words());
        return Ok(plain.chain(projection::set("sandbox_mode", OFF)).collect());
    }
    let mut flags = match grant {
        Some(grant) => projection::project(&request.place(grant))?.args,
        None => Vec::new(),
    };
    // Codex takes its mode flag once, so the user's stands in for the policy's.
    let theirs = ["--sandbox", BYPASS].iter().any(|name| layers.flag(name).is_some());
    if let Some(position) = flags.iter().position(|flag| flag == "--sandbox").filter(|_| theirs) {
        flags.drain(position..position + 2);
    }
    Ok(flags.into_iter().chain(passed.flat_map(|passed| words(passed, request.layout))).collect())
}

/// One of the user's flags, with its paths moved into the lab.
fn words(passed: &Passed, layout: &Layout) -> Vec<String> {
    let Passed { flag, layer } = passed;
    let Some(mut value) = layer
        .as_ref()
        .filter(|_| !(layout.world.is_mirror && flag.name == "--config"))
        .map(|layer| layer.value(layout))
    else {
        return flag.words().collect();
    };
    if !layout.world.is_mirror {
        for_side(&mut value, Side::Treatment);
    }
    match flag.name {
        "--add-dir" => vec![format!(
            "--add-dir={}",
            text_of(&value["sandbox_workspace_write"]["writable_roots"])
        )],
        "--config" => {
            // The key goes as deep as it was typed, since a table replaces what an earlier flag set.
            let typed = flag.value().split('=').next().unwrap_or_default().split('.').count();
            let (mut key, mut value) = (Vec::new(), &value);
            while let Some((name, inner)) = value.as_object().and_then(|table| table.iter().next())
                && key.len() < typed
                && !name.contains(['.', '='])
            {
                key.push(name.as_str());
                value = inner;
            }
            toml::Value::try_from(value)
                .map(|value| projection::set(&key.join("."), value).to_vec())
                .unwrap_or_default()
        }
        _ => flag.words().collect(),
    }
}

/// A control loses every restriction, and a treatment's domain lists gain the lab's address.
fn for_side(value: &mut Value, side: Side) {
    let Some(table) = value.as_object_mut() else { return };
    table.retain(|key, _| side == Side::Treatment || !RESTRICTIONS.contains(&key.as_str()));
    let list = table.get_mut("domains").and_then(Value::as_object_mut);
    if let Some(list) = list.filter(|list| list.values().any(|verdict| verdict == "allow")) {
        list.entry(LISTED.to_string()).or_insert(json!("allow"));
    }
    table.values_mut().for_each(|inner| for_side(inner, side));
}

/// The flags that switch off what the user's settings would have Codex start.
fn without_their_commands(inputs: &Inputs, request: &LaunchRequest) -> Vec<String> {
    let mut flags = projection::set("notify", Vec::<String>::new()).to_vec();
    if request.hook.is_none() {
        flags.extend(projection::set("features.hooks", false));
    }
    // Each keeps its kind, since Codex will not start on a server that has none, or both.
    let off = |server: Entry| {
        let kind = if server.children().any(|key| key.name() == "url") {
            toml::toml! { enabled = false url = "http://127.0.0.1:9" }
        } else {
            toml::toml! { enabled = false command = "true" }
        };
        (server.name().to_owned(), toml::Value::Table(kind))
    };
    let servers: toml::Table = inputs
        .layers
        .stack
        .all("mcp_servers.*")
        .filter(|server| server.node().key.is_some())
        .map(off)
        .collect();
    flags.extend(
        (!servers.is_empty())
            .then(|| projection::set("mcp_servers", servers))
            .into_iter()
            .flatten(),
    );
    flags
}
