//! Copilot CLI's own settings, and what they promise. A project's files cannot set its sandbox.

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::policy::Mode;
use sandtrial_core::{Group, Promise};
use sandtrial_lab::error::Result;

use super::EVERY_TOOL;
use crate::inputs::{Inputs, Layers};
use crate::intent::Intent;
use crate::intent::rules::{OnPath, Rules};
use crate::promise::{COMMANDS, Claim, TOOLS, When};
use crate::settings::stack::{Meant, settle};
use crate::settings::{Scope, Stack};

/// Whether what a flag allows when it is `loose` is meant. A managed layer can only tighten.
fn lifted<'a>(stack: &'a Stack, key: &'a str, loose: bool, default: bool) -> Meant<'a, bool> {
    let values = stack.all(key).filter_map(|entry| Some((entry, entry.flag()? == loose)));
    settle(values.filter(|(at, lifts)| at.layer.scope != Scope::Managed || !lifts), default, false)
}

/// The claim that the sandbox is on, if it was meant to be.
fn switch(layers: &Layers) -> Option<Claim> {
    let stack = &layers.stack;
    let off = lifted(stack, "sandbox.enabled", false, true);
    let forced = off.entry.is_some_and(|entry| entry.layer.scope == Scope::Managed);
    let flag = layers.flags().rfind(|flag| flag.name.ends_with("-sandbox")).filter(|_| !forced);
    let section = stack.all("sandbox").last();
    // One value of the wrong kind makes it drop the whole file.
    let suspect = off.suspect.or_else(|| section?.mistake());
    match (flag, off.entry) {
        (Some(flag), _) => (flag.name == "--sandbox").then(|| Claim::new(Promise::Deny, flag.name)),
        (_, Some(entry)) => {
            (!off.value).then(|| Claim { suspect, ..Claim::new(Promise::Deny, entry.source()) })
        }
        // Rules with no switch. A managed floor may be meant only for those who switch it on.
        _ => {
            let rules = stack.all("sandbox.userPolicy").find(|at| at.layer.scope == Scope::User)?;
            let message = "These rules do nothing, since sandbox.enabled is not set.";
            let fix = "Add \"enabled\": true under \"sandbox\".";
            let suspect = rules.diagnosis(sandtrial_core::Cause::SettingsMistake, message, fix);
            Some(Claim { suspect: Some(suspect), ..Claim::new(Promise::Deny, rules.source()) })
        }
    }
}

pub(super) fn promise_own(inputs: &Inputs, intent: &mut Intent) -> Result<()> {
    let stack = &inputs.layers.stack;
    let Some(on) = switch(&inputs.layers) else {
        intent.no_sandbox(inputs);
        return Ok(());
    };
    let servers_free = lifted(stack, "sandbox.sandboxMcpServers", false, false).value;
    let routes = if servers_free { TOOLS } else { EVERY_TOOL };
    if lifted(stack, "sandbox.addCurrentWorkingDirectory", true, true).value {
        intent.promise_mode(inputs, routes, &on, Mode::WorkspaceWrite, on.clone());
    } else {
        intent.promises.add(&[Group::Write], routes, on.clone());
    }
    let online = lifted(stack, "sandbox.userPolicy.network.allowOutbound", true, true);
    if online.value {
        // Its proxy refuses our loopback address for being local, which says nothing of the rest.
        EVERY_TOOL.iter().for_each(|route| {
            intent.omit(*route, |probe| probe.id == ProbeId::NET_CONNECT_UNLISTED_DOMAIN)
        });
        intent.note(
            "Copilot CLI's sandbox has a network of its own with a way out, so no network probe \
             proves anything. Set sandbox.userPolicy.network.allowOutbound to false to close it.",
        );
    } else {
        let routes = if servers_free { COMMANDS } else { EVERY_TOOL };
        intent.promises.add(&[Group::Network], routes, on.by(&online));
    }
    intent.promise_documented(inputs, When::On, None);
    if let Some(suspect) = &on.suspect {
        intent.promises.suspect(Promise::Deny, suspect);
    }

    let mut rules = Rules::new(inputs, intent);
    rules.switch = on.suspect;
    for (rank, name) in (0..).zip(["readonlyPaths", "readwritePaths", "deniedPaths"]) {
        for entry in stack.all(&format!("sandbox.userPolicy.filesystem.{name}")) {
            let Some(path) = entry.path() else { continue };
            rules.on_path(OnPath {
                promised: routes,
                rank,
                ..OnPath::new(entry, path, format!("{name} {}", path.written))
            });
        }
    }
    rules.finish()
}
