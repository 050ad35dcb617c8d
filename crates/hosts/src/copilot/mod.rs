//! GitHub's Copilot CLI.

mod meaning;
mod projection;

use std::path::Path;

use sandtrial_core::Route;
use sandtrial_core::policy::Refusal;
use sandtrial_lab::error::Result;

use crate::adapter::{Adapter, data};
use crate::data::Data;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::launch::Projection;
use crate::policy::Grant;
use crate::promise::When;
use crate::remedy::{Need, OwnFile, Remedy, merging};

/// Its sandbox covers its file tools and its MCP servers too.
const EVERY_TOOL: &[Route] = &[Route::Shell, Route::FileTool, Route::Mcp];

pub struct Copilot;

impl Adapter for Copilot {
    fn data(&self) -> &'static Data {
        data!("host.toml")
    }

    fn interpret(&self, inputs: &Inputs, intent: &mut Intent) -> Result<()> {
        let Some(grant) = &inputs.grant else { return meaning::promise_own(inputs, intent) };
        intent.promise_grant(grant, EVERY_TOOL);
        intent.promise_documented(inputs, When::On, None);
        Ok(())
    }

    fn remedies(&self, need: &Need, _file: &OwnFile) -> Vec<Remedy> {
        let Need::Hide(secret) = need else { return Vec::new() };
        vec![merging(
            &serde_json::json!({"sandbox": {"userPolicy": {"filesystem": {"deniedPaths": [secret.to_string_lossy()]}}}}),
        )]
    }

    fn project(&self, grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
        projection::project(grant, folder)
    }
}
