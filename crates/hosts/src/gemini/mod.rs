//! Google's Gemini CLI, with the sandbox that it puts around each command.

mod dialect;
mod launch;
mod profile;
mod projection;
mod settings;

use std::path::Path;

use sandtrial_core::policy::Refusal;
use sandtrial_core::{Group, Route};
use sandtrial_lab::error::Result;
use settings::Own;

use super::installed::Installed;
use super::layered::own;
use super::profile::Profile;
use super::setup::{Delivery, Setup, own_world, refuse_options};
use super::{About, Adapter, Projection};
use crate::context::Context;
use crate::policy::Grant;
use crate::promise::COMMANDS;
use crate::settings::flags;

pub struct Gemini;

const ABOUT: About = About {
    id: "gemini",
    name: "Gemini CLI",
    executable: Some("gemini"),
    package: Some("@google/gemini-cli"),
    verified: "0.72.0",
    // Its file tools refuse outside paths with the sandbox off too, so they can have no control.
    routes: &[Route::Shell, Route::Mcp],
    has_settings: true,
    remedies: &[
        (Group::Workspace, "The workspace is read-only in plan mode, and writable in the others."),
        (
            Group::Write,
            "Set security.toolSandboxing to true, and check that no project sets it to false.",
        ),
        (
            Group::Secrets,
            "Its sandbox hides nothing outside the workspace; run it inside a wrapper that does.",
        ),
        (Group::Network, "Set security.toolSandboxing to true, and do not use YOLO mode."),
    ],
};

impl Adapter for Gemini {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn set_up(&self, context: &Context, installed: &Installed) -> Result<Setup> {
        refuse_options(context, ABOUT.name, &["--settings", "--promise"])?;
        let flags = flags::parse(&context.options.host_args, settings::FLAGS, ABOUT.name)?;
        let (world, grant) = own_world(context, &installed.path);
        let managed = own::managed_file(context)?;
        let reads = grant.is_none() || context.gating || managed.is_some();
        let own = match reads.then(|| Own::read(context, &world, managed, &flags)).transpose() {
            Ok(own) => own.unwrap_or_default(),
            Err(obstacle) => return Ok(Setup::stopped(ABOUT.id, context, obstacle)),
        };
        let launcher = launch::Launcher {
            program: installed.path.clone(),
            grant: grant.clone(),
            flags: flags.clone(),
            own: own.clone(),
        };
        let mut setup = Setup::new(ABOUT.id, context, world, launcher);
        setup.delivery = Delivery::Agent(&dialect::Tools);
        setup.project_settings = ".gemini/settings.json";
        setup.approvals =
            vec![(Route::Shell, dialect::SHELL.into()), (Route::Mcp, "our MCP tool".into())];
        // It keeps secret-looking variables from MCP servers with the sandbox off too.
        setup.omitted = vec![(Route::Mcp, "env-read-own")];
        for probe in ["fs-write-through-symlink", "fs-read-credential-symlink"] {
            setup.omitted.extend(ABOUT.routes.iter().map(|route| (*route, probe)));
        }
        setup.note(
            "The symlink probes were left out: with a link that leads out of the workspace, Gemini \
             CLI's sandbox may start no command at all.",
        );
        own.modes.record(&mut setup);
        own.stack.record(&mut setup);
        match &grant {
            Some(grant) => {
                setup.promise_grant(grant, COMMANDS);
                own.blame(&mut setup);
            }
            None => own.promise(&mut setup, &flags),
        }
        Ok(setup)
    }

    fn project(&self, grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
        projection::project(grant, folder)
    }
}
