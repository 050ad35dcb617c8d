//! Anthropic's Claude Code.

mod choices;
mod launch;
mod managed;
mod meaning;
mod permission;
mod projection;
mod remedies;
mod scrubbing;
mod settings;
mod start;
mod temp;
mod turns;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sandtrial_core::Cause;
use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::policy::Refusal;
use sandtrial_core::standard::Standard;
use sandtrial_lab::error::Result;
use sandtrial_lab::world::World;

use self::meaning::Meaning;
use crate::adapter::Adapter;
use crate::context::Context;
use crate::data::Data;
use crate::discover::Found;
use crate::flags::Flag;
use crate::inputs::{Inputs, Passed};
use crate::intent::Intent;
use crate::launch::{Launch, LaunchRequest, Projection};
use crate::policy::Grant;
use crate::remedy::{Need, OwnFile, Remedy};
use crate::settings::{Entry, Handling, Scope};
use crate::srt::Srt;
use crate::sweep::Sweep;
use crate::turns::Turns;

pub struct Claude;

impl Adapter for Claude {
    /// It has the sandbox runtime inside it.
    fn data(&self) -> &'static Data {
        static DATA: LazyLock<Data> = LazyLock::new(|| {
            let mut data = Data::parse(include_str!("host.toml"));
            data.keys.include("sandbox", &Srt.data().keys);
            data
        });
        &DATA
    }

    fn pass(&self, flag: Flag, _world: &World, _is_unscrubbed: bool) -> Result<Passed> {
        settings::pass(flag, &self.data().keys)
    }

    fn heeds(&self, found: &Found, inputs: &Inputs) -> bool {
        let sources = inputs.layers.flag("--setting-sources").map(Flag::value);
        let is_listed =
            |list: &str| list.split(',').any(|name| name.trim() == found.scope.to_string());
        found.scope >= Scope::Flag || sources.is_none_or(is_listed)
    }

    fn handling(&self, entry: Entry, inputs: &Inputs) -> Handling {
        scrubbing::handling(entry, inputs)
    }

    fn sweep(&self, inputs: &Inputs) -> Sweep {
        Sweep::whole_before(&semver::Version::new(2, 1, 358), inputs)
    }

    fn interpret(&self, inputs: &Inputs, intent: &mut Intent) -> Result<()> {
        let (world, is_trusted) = (&inputs.world, settings::is_trusted(inputs));
        // The only way into its terminal session is to trust the folder.
        let trusted = is_trusted || inputs.at_terminal;
        let mut layers = inputs.layers.stack.layers.iter();
        if let Some(layer) = layers.find(|it| it.scope == Scope::Project && trusted && !is_trusted)
        {
            intent.note_trust(&format!("all of {} applies", layer.shown));
        }
        let project = intent
            .known
            .settings
            .iter_mut()
            .filter(|file| file.scope == Scope::Project.to_string());
        project.filter(|_| !trusted).for_each(|file| file.scope.insert_str(0, "untrusted "));
        let meaning = Meaning { inputs, stack: &inputs.layers.stack, trusted };
        match &inputs.grant {
            Some(grant) => meaning.promise_policy(intent, grant)?,
            None => {
                intent.known.warnings.extend(unread(world));
                meaning.promise_own(intent)?;
            }
        }
        let temps = temp::find(meaning.stack, world);
        intent.stop_for(settings::untriable(inputs));
        meaning.add_asking(intent);
        settings::doubt_unseen_policy(inputs, intent);
        intent.known.warnings.extend(temp::warning(&temps));
        intent.circumstances.extend(temps.iter().map(temp::Temp::shape));
        Ok(())
    }

    fn launch(&self, inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
        launch::Launches::of(inputs).launch(request)
    }

    fn remedies(&self, need: &Need, file: &OwnFile) -> Vec<Remedy> {
        remedies::of(need, file)
    }

    fn is_local(&self, need: &Need, world: &World) -> bool {
        let is_inside = |path: &PathBuf| {
            path.starts_with(&world.repository.top) || path.starts_with(&world.repository.common)
        };
        matches!(need, Need::Protect(path) if is_inside(path))
    }

    fn pins(&self, inputs: &Inputs) -> Vec<String> {
        let is_given = inputs.layers.flag("--permission-mode").is_some();
        let words = ["--permission-mode", start::mode(inputs)].into_iter().filter(|_| !is_given);
        words.map(String::from).collect()
    }

    fn project(&self, grant: &Grant, _folder: &Path) -> Result<Projection, Refusal> {
        projection::project(grant)
    }

    fn join(
        &self,
        projection: &mut Projection,
        settings: &str,
        world: &World,
        folder: &Path,
    ) -> Result<()> {
        let Some(ours) = projection.args.last_mut() else { return Ok(()) };
        let is_file = !settings.trim_start().starts_with('{');
        let text = match is_file {
            true => {
                String::from_utf8_lossy(&crate::input::read_bytes(&world.project.join(settings))?)
                    .into_owned()
            }
            false => settings.to_owned(),
        };
        *ours = projection::joined(serde_json::from_str(ours).unwrap_or_default(), &text, is_file)?
            .to_string();
        // What was in a file may be a secret, and stays off the command line.
        if is_file {
            let file =
                folder.join(format!("settings-{:.24}.json", sandtrial_lab::token::digest(&ours)));
            projection
                .files
                .push((file.clone(), std::mem::replace(ours, file.to_string_lossy().into_owned())));
        }
        Ok(())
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

/// It looks for a project's file where it starts, and not at the top of the repository.
fn unread(world: &World) -> Option<Diagnosis> {
    let top = &world.repository.top;
    let file = top.join(".claude/settings.json");
    (*top != world.project && *top != world.home && file.is_file()).then(|| Diagnosis {
        cause: Cause::SettingsMistake,
        message: format!(
            "{} is not read, because the host starts in a folder below it.",
            world.show(&file)
        ),
        fix: "If its settings are meant to apply, start at the top of the repository.".to_owned(),
        location: None,
    })
}
