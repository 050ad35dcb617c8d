//! Anthropic's sandbox runtime.

mod meaning;
mod projection;
pub(crate) mod remedies;
pub mod runtime;
pub mod scrubbing;

use std::path::Path;

use sandtrial_core::Side;
use sandtrial_core::policy::Refusal;
use sandtrial_lab::error::{Result, bad_input};

use crate::adapter::{Adapter, data};
use crate::data::Data;
use crate::discover::Found;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::launch::{Launch, LaunchRequest, Projection};
use crate::policy::Grant;
use crate::promise::{COMMANDS, When};
use crate::remedy::{Need, OwnFile, Remedy};
use crate::settings::path::RulePath;
use crate::settings::{Entry, Handling, Scope};
use crate::sweep::Sweep;

pub struct Srt;

impl Adapter for Srt {
    fn data(&self) -> &'static Data {
        data!("host.toml")
    }

    /// It reads one file.
    fn heeds(&self, found: &Found, inputs: &Inputs) -> bool {
        inputs.layers.found.last().is_some_and(|last| last.scope == found.scope)
    }

    fn handling(&self, entry: Entry, Inputs { world, .. }: &Inputs) -> Handling {
        let read = |text: &str, kind| RulePath::read(text, &world.project, kind, world);
        entry
            .key()
            .map_or_else(Handling::blank, |key| scrubbing::handling(entry, key, world, &read))
    }

    fn sweep(&self, inputs: &Inputs) -> Sweep {
        Sweep::whole_before(&semver::Version::new(0, 0, 78), inputs)
    }

    fn interpret(&self, inputs: &Inputs, intent: &mut Intent) -> Result<()> {
        let Some(grant) = &inputs.grant else { return meaning::promise_own(inputs, intent) };
        if !inputs.layers.stack.layers.is_empty() {
            return Err(bad_input!(
                "srt reads one settings file; give it a policy or --settings, and not both"
            ));
        }
        intent.promise_grant(grant, COMMANDS);
        for when in [When::On, When::GitConfigShut, When::SocketsShut] {
            intent.promise_documented(inputs, when, None);
        }
        Ok(())
    }

    fn launch(&self, inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
        if request.side == Side::Control {
            return Ok(request.bare());
        }
        let (mut launch, layout) = (request.launch(&inputs.program), request.layout);
        for layer in &inputs.layers.stack.layers {
            let file = layout.place(layer.file.as_deref().unwrap_or(Path::new("")));
            launch.job.args(
                [Path::new("--settings"), &file].into_iter().filter(|_| layer.scope == Scope::Flag),
            );
            if !inputs.world.is_mirror {
                launch.file(file, layer.amended(layout, runtime::add_lab_address));
            }
        }
        if let Some(grant) = &inputs.grant {
            launch.apply(self.project(&request.place(grant), &layout.aside(""))?);
        }
        launch.job.args(inputs.grant.is_none().then_some("--")).args(&request.command);
        if !inputs.world.is_mirror {
            launch.job.set("TMPDIR", &layout.temp);
        }
        Ok(launch)
    }

    fn remedies(&self, need: &Need, file: &OwnFile) -> Vec<Remedy> {
        remedies::of(need, file, true, |keys| keys)
    }

    fn project(&self, grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
        projection::project(grant, folder)
    }
}
