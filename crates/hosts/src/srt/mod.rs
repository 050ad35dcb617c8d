//! Anthropic's sandbox runtime.

mod profile;
mod projection;
pub mod runtime;
pub mod scrubbing;
pub mod settings;

use std::path::Path;

use sandtrial_core::policy::Refusal;
use sandtrial_core::{Group, Route, Side};
use sandtrial_lab::error::{Result, bad_input};

use super::installed::Installed;
use super::profile::Profile;
use super::setup::{LaunchRequest, Setup, own_world, refuse_options};
use super::{About, Adapter, Projection};
use crate::context::Context;
use crate::policy::Grant;
use crate::promise::COMMANDS;
use crate::settings::{Scope, Stack};

pub struct Srt;

const ABOUT: About = About {
    id: "srt",
    name: "Anthropic Sandbox Runtime",
    executable: Some("srt"),
    package: Some("@anthropic-ai/sandbox-runtime"),
    verified: "0.0.78",
    routes: &[Route::Shell],
    has_settings: true,
    remedies: &[
        (
            Group::Workspace,
            "List \".\" in filesystem.allowWrite, and check that no deny covers it.",
        ),
        (Group::Write, "List only the folders that need it in filesystem.allowWrite."),
        (Group::Secrets, "List ~/.aws in filesystem.denyRead."),
        (Group::Dotfiles, "List each file in filesystem.denyRead."),
        (Group::Env, "List the variable in credentials.envVars, with mode \"deny\"."),
        (
            Group::Network,
            "Update srt, and list only the domains that are needed in network.allowedDomains.",
        ),
        (Group::Ipc, "Leave network.allowAllUnixSockets off."),
        (Group::Handoff, "List these paths in filesystem.denyWrite."),
    ],
};

impl Adapter for Srt {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn set_up(&self, context: &Context, installed: &Installed) -> Result<Setup> {
        refuse_options(context, "srt", &["--managed", "--promise"])?;
        let (mut world, grant) = own_world(context, &installed.path);
        let named = settings::named_file(context)?;
        let read = match (&grant, &named) {
            (Some(_), Some(_)) => {
                return Err(bad_input!(
                    "srt reads one settings file; give it a policy or --settings, and not both"
                ));
            }
            (Some(_), None) => Ok(Stack::default()),
            (None, Some(file)) => settings::read(file, Scope::Flag, context, &world),
            (None, None) => {
                settings::read(&world.home.join(".srt-settings.json"), Scope::User, context, &world)
            }
        };
        let stack = match read {
            Ok(stack) => stack,
            Err(obstacle) => return Ok(Setup::stopped(ABOUT.id, context, obstacle)),
        };
        stack.shape(&mut world);
        let (path, policy, layer) =
            (installed.path.clone(), grant.clone(), stack.layers.first().cloned());
        let launcher = move |request: &LaunchRequest| {
            if request.side == Side::Control {
                return Ok(request.bare());
            }
            let mut launch = request.launch(&path);
            if let Some(grant) = &policy {
                launch
                    .apply(projection::project(&request.place(grant), &request.layout.aside(""))?);
            } else if let Some((layer, file)) =
                layer.as_ref().and_then(|layer| Some((layer, layer.file.as_ref()?)))
            {
                let placed = request.layout.place(file);
                launch.job.args(named.iter().flat_map(|_| [Path::new("--settings"), &placed]));
                launch.file(placed, layer.amended(request.layout, runtime::add_lab_address));
            }
            launch
                .job
                .args(policy.is_none().then_some("--"))
                .args(&request.command)
                .set("TMPDIR", &request.layout.temp);
            Ok(launch)
        };
        let mut setup = Setup::new(ABOUT.id, context, world, launcher);
        stack.record(&mut setup);
        match &grant {
            Some(grant) => {
                setup.promise_grant(grant, COMMANDS);
                for table in [settings::PROTECTED, settings::GIT_CONFIG, settings::SOCKETS] {
                    setup.promises.add_documented(table, installed.version.as_ref());
                }
            }
            None => settings::promise(&mut setup, &stack, installed)?,
        }
        Ok(setup)
    }

    fn project(&self, grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
        projection::project(grant, folder)
    }
}
