//! Google's Gemini CLI, with the sandbox that it puts around each command.

mod launch;
mod meaning;
mod projection;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandtrial_core::policy::Refusal;
use sandtrial_lab::error::Result;

use crate::adapter::{Adapter, data};
use crate::data::Data;
use crate::discover::Found;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::launch::{Launch, LaunchRequest, Projection};
use crate::policy::Grant;
use crate::settings::Scope;

pub struct Gemini;

impl Adapter for Gemini {
    fn data(&self) -> &'static Data {
        data!("host.toml")
    }

    fn heeds(&self, found: &Found, inputs: &Inputs) -> bool {
        found.scope != Scope::Project || inputs.grant.is_some() || is_trusted(inputs)
    }

    fn interpret(&self, inputs: &Inputs, intent: &mut Intent) -> Result<()> {
        let layers = &inputs.layers;
        intent.needs_roots_files = layers.stack.layers.iter().any(|it| {
            matches!(it.scope, Scope::System | Scope::Managed) && !meaning::is_skipped(it, layers)
        });
        match &inputs.grant {
            Some(grant) => meaning::promise_policy(inputs, intent, grant),
            None => meaning::promise_own(inputs, intent),
        }
        Ok(())
    }

    fn launch(&self, inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
        launch::launch(inputs, request)
    }

    fn project(&self, grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
        projection::project(grant, folder)
    }
}

/// Whether the user has not refused to trust the project. With no answer yet, they would be asked.
fn is_trusted(Inputs { layers, world, .. }: &Inputs) -> bool {
    let answers: BTreeMap<PathBuf, String> = layers.state().unwrap_or_default();
    let covers = |(path, answer): &(&PathBuf, &String)| {
        world
            .project
            .starts_with(path.parent().filter(|_| *answer == "TRUST_PARENT").unwrap_or(path))
    };
    let nearest = answers.iter().filter(covers).max_by_key(|(path, _)| path.as_os_str().len());
    layers.flag("--skip-trust").is_some()
        || world.environment.text("GEMINI_CLI_TRUST_WORKSPACE") == Some("true")
        || layers.stack.lifted("security.folderTrust.enabled", false, false).value
        || nearest.is_none_or(|(_, answer)| answer != "DO_NOT_TRUST")
}
