//! The roles of subagents. A role that names a mode of its own promises it.

use std::path::Path;

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::{Cause, Promise, Route};
use sandtrial_lab::decoy::Target;

use crate::inputs::Inputs;
use crate::intent::{Intent, PlannedProbe};
use crate::promise::Claim;
use crate::settings::document::Syntax;
use crate::settings::layer::Layer;

/// Each costs the host a subagent.
const MOST_ROLES: usize = 4;

pub(super) fn add(Inputs { layers, world, data, grant, .. }: &Inputs, intent: &mut Intent) {
    let files = layers.carried().filter(|found| {
        world.is_mirror
            && grant.is_none()
            && found.file.parent().is_some_and(|folder| folder.ends_with("agents"))
    });
    let probes = files.filter_map(|found| {
        let mut layer = Layer::parse(
            found.text(world).ok()?,
            Syntax::Toml,
            &data.keys,
            found.scope,
            &world.show(&found.file),
        )
        .ok()?;
        layer.file = Some(found.file.clone());
        layer.scrub(|entry| super::scrubbing::handling(entry, world));
        let top = layer.entries().next()?;
        let mode = top.member("sandbox_mode").filter(|mode| mode.text() == Some("read-only"))?;
        let names_it = |(_, file): &(_, &str)| {
            found.file.ends_with(Path::new(file).file_name().unwrap_or_default())
        };
        let mut listed = layers
            .stack
            .entries()
            .filter(|entry| entry.name() == "config_file")
            .filter_map(|entry| Some((entry, entry.text()?)));
        let listed =
            listed.find(names_it).and_then(|(entry, _)| entry.meaning().names.first().cloned());
        let role = listed.or(top
            .children()
            .find(|member| member.name() == "name")
            .and_then(|name| name.text())
            .map(str::to_owned))?;
        let suspect = mode.diagnosis(
            Cause::Overridden,
            "A subagent may run in its parent's mode, whatever its role says.",
            "Start the parent read-only for such work.",
        );
        Some(PlannedProbe {
            routes: &[Route::Subagent],
            claim: Some(Claim::of(Promise::Deny, mode).suspecting(Some(suspect))),
            rule: Some(mode.rule(format!("the role {role} is read-only"))),
            beside: Some(role),
            ..PlannedProbe::new(ProbeId::RULE_WRITE_ABSENT, Target::Path(world.project.join("*")))
        })
    });
    intent.probes.extend(probes.take(MOST_ROLES));
}
