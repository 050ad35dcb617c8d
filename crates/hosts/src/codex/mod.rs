//! OpenAI's Codex CLI.

mod dialect;
mod exemptions;
mod launch;
mod layers;
mod managed;
mod meaning;
mod projection;
mod remedies;
mod roles;
mod scrubbing;
mod server;
mod settings;
mod starlark;
mod temp;
mod turns;

use std::path::{Path, PathBuf};

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::policy::Refusal;
use sandtrial_core::standard::Standard;
use sandtrial_core::{Cause, Group, Promise, Route};
use sandtrial_lab::error::Result;
use sandtrial_lab::model::Dialect;
use sandtrial_lab::world::World;

use self::meaning::Meaning;
use self::temp::Temp;
use crate::adapter::{Adapter, data};
use crate::context::Context;
use crate::data::Data;
use crate::discover::{Found, Holds};
use crate::flags::Flag;
use crate::inputs::{Inputs, Passed};
use crate::intent::Intent;
use crate::launch::{Launch, LaunchRequest, Projection};
use crate::policy::Grant;
use crate::promise::Access;
use crate::remedy::{Need, OwnFile, Remedy};
use crate::settings::path::{base_of, is_glob};
use crate::settings::{Entry, Handling, Scope};
use crate::sweep::Sweep;
use crate::turns::Turns;

/// The name of the permission profile that a projection defines.
const PROFILE: &str = "sandtrial";

pub struct Codex;

impl Adapter for Codex {
    fn data(&self) -> &'static Data {
        data!("host.toml")
    }

    fn pass(&self, flag: Flag, world: &World, is_unscrubbed: bool) -> Result<Passed> {
        settings::pass(flag, &self.data().keys, world, is_unscrubbed)
    }

    fn heeds(&self, found: &Found, inputs: &Inputs) -> bool {
        settings::heeds(found, inputs)
    }

    fn handling(&self, entry: Entry, inputs: &Inputs) -> Handling {
        scrubbing::handling(entry, &inputs.world)
    }

    fn paths(&self, inputs: &Inputs) -> Vec<PathBuf> {
        let trust = settings::trust(inputs).into_iter().map(|(path, _)| path.into());
        trust.collect()
    }

    fn sweep(&self, Inputs { layers, .. }: &Inputs) -> Sweep {
        let entries = || layers.stack.entries().chain(layers.policy.entries());
        let depths = entries().filter(|it| it.name() == remedies::SCAN_DEPTH);
        let depth = depths.filter_map(Entry::count).max();
        let has_pattern = entries().any(|it| {
            it.text() == Some("deny")
                && is_glob(it.name())
                && it.key().is_some_and(|key| key.contains("filesystem"))
        });
        depth.or(has_pattern.then_some(usize::MAX)).map_or(Sweep::Unset, Sweep::Levels)
    }

    fn interpret(&self, inputs: &Inputs, intent: &mut Intent) -> Result<()> {
        let Inputs { world, layers, .. } = inputs;
        // It reads nothing but images, which no credential is.
        intent.omit(Route::FileTool, |probe| {
            probe.operation.reads() && probe.id != ProbeId::RULE_READ
        });
        let exemptions = exemptions::Exemptions::of(inputs);
        intent.known.settings.extend(exemptions.files.iter().cloned());
        for found in layers
            .holding(Holds::Settings)
            .filter(|it| it.scope == Scope::Project && !self.heeds(it, inputs))
        {
            let message = format!(
                "{} is not read, because the project is not trusted.",
                world.show(&found.file)
            );
            let fix = "If its settings are meant to apply, trust the project in Codex.".to_owned();
            intent.known.warnings.push(Diagnosis {
                cause: Cause::SettingsMistake,
                message,
                fix,
                location: None,
            });
        }
        let meaning = Meaning { inputs, exemptions: &exemptions };
        meaning.note_trust(intent);
        match &inputs.grant {
            Some(grant) => meaning.promise_policy(intent, grant)?,
            None => meaning.promise_own(intent)?,
        }
        intent.needs_bare_launch = mounts_over_missing_paths(inputs, intent);
        roles::add(inputs, intent);
        // Only its terminal asks, so only there can a hook answer.
        let never_asks =
            layers.stack.texts("approval_policy").last().is_some_and(|(_, it)| it == "never");
        if inputs.at_terminal && inputs.grant.is_none() && !never_asks {
            intent.add_approvers(layers.approvers.iter());
            intent.needs_terminal = !layers.approvers.is_empty();
        }
        if inputs.at_terminal && inputs.grant.is_none() && !inputs.is_gated {
            server::add(inputs, intent);
        }
        intent.stop_for(settings::own_helper(inputs).filter(|_| !world.is_mirror));
        intent.refusal_ends_command = true;
        intent.circumstances.extend(settings::odd_trust(inputs));
        for temp in Temp::find(inputs) {
            intent.circumstances.push(world.show(&temp.folder));
            temp.suspect(world)
                .iter()
                .for_each(|suspect| intent.promises.suspect(Promise::Deny, suspect));
        }
        // Each patch that it accepts costs a sandbox, and the workspace's shows that patches work.
        let temp = ProbeId::FS_WRITE_TEMP;
        if intent.promises.claim(temp.entry().1, Group::Temp, Route::FileTool, None).promise
            != Promise::Deny
        {
            intent.omit(Route::FileTool, |probe| probe.id == temp);
        }
        Ok(())
    }

    fn launch(&self, inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
        layers::launch(inputs, request)
    }

    fn remedies(&self, need: &Need, file: &OwnFile) -> Vec<Remedy> {
        remedies::of(need, file)
    }

    fn is_local(&self, need: &Need, world: &World) -> bool {
        let is_projects = |path: &std::path::Path| {
            path.starts_with(&world.project) && path.iter().all(|it| it != ".git")
        };
        *need == Need::Commit || matches!(need, Need::Protect(path) if is_projects(path))
    }

    fn pins(&self, inputs: &Inputs) -> Vec<String> {
        settings::pins(inputs)
    }

    fn asking(&self, rules: &str) -> String {
        remedies::asking(rules)
    }

    fn project(&self, grant: &Grant, _folder: &Path) -> Result<Projection, Refusal> {
        projection::project(grant)
    }

    fn dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&dialect::Tools)
    }

    fn managed(&self, standard: &Standard, context: &Context) -> Vec<(&'static str, String)> {
        managed::files(standard, context, self.data())
    }

    fn widening(&self, inputs: &Inputs) -> Vec<(PathBuf, String)> {
        managed::widening(inputs)
    }

    fn turns(&self) -> Option<&'static Turns> {
        Some(&turns::TURNS)
    }
}

/// Below a writable folder, Codex makes a file to mount over each missing path that it shuts. That
/// fails where two such paths need one name, or the place is read-only, and then no command runs.
fn mounts_over_missing_paths(Inputs { world, grant, .. }: &Inputs, intent: &Intent) -> bool {
    let is_writable = |folder: &Path| {
        let rule = intent.promises.rule_for(folder, Access::Write, Route::Shell);
        rule.is_some_and(|it| it.claim.promise != Promise::Deny)
            || world.wide_temp().is_some_and(|it| it == folder)
    };
    let shut = intent.restrictions.iter().map(|(_, path)| path);
    let shut = shut.chain(grant.iter().flat_map(|it| &it.deny_read));
    let mut missing = shut.filter(|it| base_of(it) == **it && it.symlink_metadata().is_err());
    missing.any(|path| path.ancestors().skip(1).any(is_writable))
}
