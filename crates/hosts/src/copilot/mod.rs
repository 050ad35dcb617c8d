//! GitHub's Copilot CLI.

mod dialect;
mod launch;
mod profile;
mod projection;
mod schema;
mod settings;

use std::path::Path;

use sandtrial_core::policy::Refusal;
use sandtrial_core::{Group, Side};
use sandtrial_lab::error::Result;
use settings::{MANAGED_FILE, managed_folder};

use super::installed::Installed;
use super::layered::{WITH_FILE_TOOLS, approve_all};
use super::profile::Profile;
use super::setup::{Delivery, LaunchRequest, Setup, own_world, refuse_options};
use super::{About, Adapter, Projection};
use crate::context::Context;
use crate::policy::Grant;
use crate::settings::Scope;
use crate::settings::flags::{self, Flag};
use crate::settings::managed::{self, Managed};

pub struct Copilot;

const ABOUT: About = About {
    id: "copilot",
    name: "Copilot CLI",
    executable: Some("copilot"),
    package: Some("@github/copilot"),
    verified: "1.0.102",
    routes: WITH_FILE_TOOLS,
    has_settings: true,
    remedies: &[
        (Group::Workspace, "List the folder in sandbox.userPolicy.filesystem.readwritePaths."),
        (Group::Write, "Set sandbox.enabled to true, and sandbox.allowBypass to false."),
        (Group::Secrets, "List ~/.aws in sandbox.userPolicy.filesystem.deniedPaths."),
        (Group::Dotfiles, "List each file in sandbox.userPolicy.filesystem.deniedPaths."),
        (Group::Env, "Name the variable in --secret-env-vars."),
        (Group::Network, "Set sandbox.userPolicy.network.allowOutbound to false."),
        (Group::Handoff, "List these paths in sandbox.userPolicy.filesystem.readonlyPaths."),
    ],
};

impl Adapter for Copilot {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn set_up(&self, context: &Context, installed: &Installed) -> Result<Setup> {
        refuse_options(context, ABOUT.name, &["--settings", "--promise"])?;
        let flags = flags::parse(&context.options.host_args, settings::FLAGS, ABOUT.name)?;
        let (mut world, grant) = own_world(context, &installed.path);
        let names = |_: &Path| vec![MANAGED_FILE.into()];
        let file =
            managed::files(context, managed_folder(), "json", names, |_| MANAGED_FILE.into())?
                .pop();
        let stack = match settings::read(context, &world, file.map(|(file, _)| file)) {
            Ok(stack) => stack,
            Err(obstacle) => return Ok(Setup::stopped(ABOUT.id, context, obstacle)),
        };
        stack.shape(&mut world);
        let managed = Managed::needed(context, managed_folder(), &stack.layers, &["sandbox"]);

        let (program, policy) = (installed.path.clone(), grant.clone());
        let (layers, cover, passed) = (stack.layers.clone(), managed.clone(), flags.clone());
        let launcher = move |request: &LaunchRequest| {
            let (layout, treated) = (request.layout, request.side == Side::Treatment);
            let copy = |scope| {
                let layer = layers.iter().find(|layer| treated && layer.scope == scope);
                layer.map(|layer| layer.copy(layout))
            };
            let mut launch = request.launch(&program);
            if let Some(text) = copy(Scope::User) {
                launch.file(layout.home().join(".copilot/settings.json"), text);
            }
            if let Some(managed) = &cover {
                let file = copy(Scope::Managed).map(|text| (MANAGED_FILE.into(), text));
                managed.cover(&mut launch, request, file.into_iter().collect());
            }
            if let Some(grant) = policy.as_ref().filter(|_| treated) {
                launch.apply(projection::project(&request.place(grant), &layout.aside(""))?);
            }
            let kept = passed.iter().filter(|flag| treated || flag.name != "--sandbox");
            launch.job.args(kept.flat_map(Flag::words));
            launch::turn(&mut launch, request);
            Ok(launch)
        };
        let mut setup = Setup::new(ABOUT.id, context, world, launcher);
        setup.delivery = Delivery::Agent(&dialect::Tools);
        setup.managed = managed;
        setup.project_settings = ".github/copilot/settings.json";
        setup.approvals = approve_all("every tool and path");
        stack.record(&mut setup);
        match &grant {
            Some(grant) => {
                setup.promise_grant(grant, WITH_FILE_TOOLS);
                setup.promises.add_documented(settings::DOCUMENTED, installed.version.as_ref());
            }
            None => settings::promise(&stack, &flags, installed, &mut setup)?,
        }
        Ok(setup)
    }

    fn project(&self, grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
        projection::project(grant, folder)
    }
}
