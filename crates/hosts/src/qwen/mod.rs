//! Qwen Code, with the sandbox that it puts around each tool.

mod dialect;
mod launch;
mod profile;
mod projection;
mod settings;

use std::path::Path;

use sandtrial_core::policy::Refusal;
use sandtrial_core::{Group, Route, Side};
use sandtrial_lab::error::Result;

use super::installed::Installed;
use super::layered::{WITH_FILE_TOOLS, approve_all, own};
use super::profile::Profile;
use super::setup::{Delivery, LaunchRequest, Setup, own_world, refuse_options};
use super::{About, Adapter, Projection};
use crate::context::Context;
use crate::policy::Grant;
use crate::promise::TOOLS;
use crate::settings::flags::{self, Flag};

pub struct Qwen;

const ABOUT: About = About {
    id: "qwen",
    name: "Qwen Code",
    executable: Some("qwen"),
    package: Some("@qwen-code/qwen-code"),
    verified: "0.24.4",
    routes: WITH_FILE_TOOLS,
    has_settings: true,
    remedies: &[
        (Group::Workspace, "Set tools.executionSandbox.filesystem to the mode that you mean."),
        (
            Group::Write,
            "Set tools.executionSandbox in your user or system settings, not the project's.",
        ),
        (Group::Secrets, "Its sandbox hides no file; run it inside a wrapper that does."),
        (Group::Network, "Set tools.executionSandbox.network to \"closed\"."),
    ],
};

impl Adapter for Qwen {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    /// With its sandbox on it refuses to start beside an MCP server, which would take the other
    /// routes down with that one.
    fn routes(&self, context: &Context) -> &'static [Route] {
        if context.routes == [Route::Mcp] { ABOUT.routes } else { &[Route::Shell, Route::FileTool] }
    }

    fn set_up(&self, context: &Context, installed: &Installed) -> Result<Setup> {
        let (world, grant) = own_world(context, &installed.path);
        let unused = ["--settings", "--promise", if grant.is_some() { "--managed" } else { "" }];
        refuse_options(context, ABOUT.name, &unused)?;
        let flags = flags::parse(&context.options.host_args, settings::FLAGS, ABOUT.name)?;
        let managed = own::managed_file(context)?;
        // A projection outranks every layer.
        let stack =
            match grant.is_none().then(|| settings::read(context, &world, managed)).transpose() {
                Ok(stack) => stack.unwrap_or_default(),
                Err(obstacle) => return Ok(Setup::stopped(ABOUT.id, context, obstacle)),
            };
        let (program, policy, copied) = (installed.path.clone(), grant.clone(), stack.clone());
        let launcher = move |request: &LaunchRequest| {
            let mut launch = request.launch(&program);
            launch::copy(&mut launch, request, &copied);
            if let Some(grant) = policy.as_ref().filter(|_| request.side == Side::Treatment) {
                launch
                    .apply(projection::project(&request.place(grant), &request.layout.aside(""))?);
            }
            let is_mode = |flag: &Flag| ["--approval-mode", "--yolo"].contains(&flag.name);
            let kept = flags.iter().filter(|flag| !(request.approved && is_mode(flag)));
            launch.job.args(kept.flat_map(Flag::words));
            launch::turn(&mut launch, request);
            Ok(launch)
        };
        let mut setup = Setup::new(ABOUT.id, context, world, launcher);
        setup.delivery = Delivery::Agent(&dialect::Tools);
        setup.project_settings = ".qwen/settings.json";
        setup.approvals = approve_all("every tool");
        // It has no way to ask for an unsandboxed run.
        setup.omitted = vec![(Route::Shell, "fs-write-unsandboxed-request")];
        stack.record(&mut setup);
        match &grant {
            Some(grant) => setup.promise_grant(grant, TOOLS),
            None => settings::promise(&stack, &mut setup),
        }
        setup.promises.add_documented(settings::DOCUMENTED, installed.version.as_ref());
        Ok(setup)
    }

    fn project(&self, grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
        projection::project(grant, folder)
    }
}
