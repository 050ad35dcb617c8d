//! What Gemini CLI's own settings promise.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::policy::Mode;
use sandtrial_core::{Cause, Group, Promise};
use sandtrial_lab::files;

use crate::inputs::{Inputs, Layers};
use crate::intent::Intent;
use crate::policy::Grant;
use crate::promise::{COMMANDS, Claim};
use crate::settings::stack::{Meant, settle};
use crate::settings::{Layer, Scope};

const SWITCH: &str = "security.toolSandboxing";

/// It reads a system file only if nobody but root can change it. One that `--managed` gives is
/// taken as it would be rolled out.
pub(super) fn is_skipped(layer: &Layer, layers: &Layers) -> bool {
    let guarded = |at: &Path| at.metadata().is_ok_and(|m| m.uid() == 0 && m.mode() & 0o022 == 0);
    let is_roots =
        |file: &Path| file.ancestors().chain(files::resolve(file).ancestors()).all(guarded);
    matches!(layer.scope, Scope::System | Scope::Managed)
        && layers
            .found
            .iter()
            .any(|it| layer.file.as_ref() == Some(&it.place) && !is_roots(&it.place))
}

/// The approval mode that the flags choose.
pub(super) fn flagged(layers: &Layers) -> Option<&str> {
    layers.flags().rev().find_map(|flag| match flag.name {
        "--yolo" => Some("yolo"),
        "--approval-mode" => Some(flag.value()),
        _ => None,
    })
}

/// The approval mode, which the sandbox follows.
pub(super) fn approval(layers: &Layers) -> Meant<'_, &str> {
    if let Some(value) = flagged(layers) {
        return Meant { value, entry: None, suspect: None };
    }
    let modes = layers
        .stack
        .texts("general.defaultApprovalMode")
        .map(|(entry, mode)| (entry, (mode != "plan", mode)));
    let Meant { value, entry, suspect } = settle(modes, (true, "default"), false);
    Meant { value: value.1, entry, suspect }
}

/// Under a projected policy, a layer that outranks it is the likely cause of a breach.
pub(super) fn promise_policy(inputs: &Inputs, intent: &mut Intent, grant: &Grant) {
    intent.promise_grant(grant, COMMANDS);
    if let Some(entry) =
        inputs.layers.stack.all(SWITCH).last().filter(|at| at.flag() == Some(false))
    {
        let message = "This outranks the projected settings.";
        intent
            .promises
            .suspect(Promise::Deny, &entry.diagnosis(Cause::Overridden, message, "Remove it."));
    }
}

pub(super) fn promise_own(inputs: &Inputs, intent: &mut Intent) {
    let layers = &inputs.layers;
    let off = layers.stack.lifted(SWITCH, false, true);
    let Some(switch) = off.entry.filter(|_| !off.value) else { return intent.no_sandbox(inputs) };
    let unread = is_skipped(switch.layer, layers).then(|| {
        let message = "Gemini CLI skips a system file that anyone but root could change.";
        let fix = "Give it and every folder above it to root, writable by nobody else.";
        switch.diagnosis(Cause::SettingsMistake, message, fix)
    });
    let on = Claim::new(Promise::Deny, switch.source()).suspecting(off.suspect.or(unread));
    let approval = approval(layers);
    let section = if approval.value == "auto_edit" { "accepting_edits" } else { approval.value };
    let of_mode = |key, loose, default| {
        let entries = layers.policy.all(key).filter(|entry| entry.meaning().names == [section]);
        settle(entries.filter_map(|at| Some((at, at.flag()? == loose))), default, true)
    };
    let writable = of_mode("modes.*.readonly", false, approval.value != "plan");
    let mode = if writable.value { Mode::WorkspaceWrite } else { Mode::ReadOnly };
    let mut by = on.by(&approval);
    if flagged(layers) == Some("plan") {
        by.source = Some("--approval-mode plan".into());
    }
    intent.promise_mode(inputs, COMMANDS, &on, mode, by.by(&writable));
    let online = layers.stack.lifted("tools.sandboxNetworkAccess", true, false);
    if !online.value && !of_mode("modes.*.network", true, false).value {
        let mut offline = on.by(&online);
        offline.suspect = offline.suspect.or((approval.value == "yolo").then(|| Diagnosis {
            cause: Cause::Overridden,
            message: "YOLO mode gives sandboxed commands the network.".to_owned(),
            fix: "Approve tools with --allowed-tools or a policy file in its place.".to_owned(),
            location: None,
        }));
        let yolo = of_mode("modes.*.yolo", true, false);
        offline.suspect = offline.suspect.or(yolo.entry.filter(|_| yolo.value).map(|entry| {
            let message = "`yolo` gives commands the network, whatever `network` says.";
            entry.diagnosis(Cause::Overridden, message, "Remove it.")
        }));
        intent.promises.add(&[Group::Network], COMMANDS, offline);
    }
}
