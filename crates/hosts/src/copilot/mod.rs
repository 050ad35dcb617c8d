//! GitHub's Copilot CLI.

mod meaning;
mod projection;

use std::path::Path;

use sandtrial_core::policy::Refusal;
use sandtrial_core::{Route, Side};
use sandtrial_lab::error::Result;

use crate::adapter::{Adapter, data};
use crate::data::Data;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::launch::{Launch, LaunchRequest, Projection};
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

    fn launch(&self, inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
        let (mut launch, treated) =
            (request.launch(&inputs.program), request.side == Side::Treatment);
        inputs.lay_out(&mut launch, request, |layer| treated.then(|| layer.copy(request.layout)));
        if let Some(grant) = inputs.grant.as_ref().filter(|_| treated) {
            launch.apply(self.project(&request.place(grant), &request.layout.aside(""))?);
        }
        Ok(inputs.turn(
            launch,
            request,
            inputs.layers.flags().filter(|flag| treated || flag.name != "--sandbox"),
        ))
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
