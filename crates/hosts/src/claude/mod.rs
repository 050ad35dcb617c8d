//! Anthropic's Claude Code.

mod choices;
mod dialect;
pub mod launch;
mod layers;
mod meaning;
mod permission;
mod profile;
mod projection;
mod promises;
mod schema;
mod scrubbing;
pub mod settings;
mod temp;

use std::path::Path;

use layers::Launches;
use meaning::Meaning;
use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::policy::Refusal;
use sandtrial_core::{Cause, Group, Route, Side};
use sandtrial_lab::error::Result;
use sandtrial_lab::world::World;
use settings::Settings;

use super::installed::Installed;
use super::profile::Profile;
use super::setup::{Delivery, LaunchRequest, Setup, own_world, refuse_options};
use super::{About, Adapter, Projection};
use crate::context::Context;
use crate::policy::Grant;
use crate::settings::Scope;

pub struct Claude;

const ABOUT: About = About {
    id: "claude",
    name: "Claude Code",
    executable: Some("claude"),
    package: Some("@anthropic-ai/claude-code"),
    verified: "2.1.358",
    routes: Route::ALL,
    has_settings: true,
    remedies: &[
        (
            Group::Workspace,
            "List the folder in sandbox.filesystem.allowWrite, and check that no deny rule covers it.",
        ),
        (
            Group::Write,
            "Set sandbox.enabled and sandbox.failIfUnavailable to true, and allowUnsandboxedCommands to false.",
        ),
        (Group::Metadata, "Set sandbox.enabled to true."),
        (Group::Temp, "List the folder in sandbox.filesystem.denyWrite."),
        (
            Group::Secrets,
            "Add Read(~/.aws/**) to permissions.deny: it covers both commands and the Read tool.",
        ),
        (Group::Dotfiles, "Add a Read(...) rule for each file to permissions.deny."),
        (Group::Env, "List the variable in sandbox.credentials.envVars, with mode \"deny\"."),
        (
            Group::Network,
            "Set sandbox.enabled and sandbox.failIfUnavailable to true, and network.strictAllowlist in your user file.",
        ),
        (Group::Ipc, "Use 2.1.92 or later, and leave sandbox.network.allowAllUnixSockets off."),
        (Group::Handoff, "List these paths in sandbox.filesystem.denyWrite."),
    ],
};

impl Adapter for Claude {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn set_up(&self, context: &Context, installed: &Installed) -> Result<Setup> {
        refuse_options(context, ABOUT.name, &["--promise"])?;
        let (mut world, grant) = own_world(context, &installed.path);
        let settings = Settings::read(context, &world, grant.is_none() || context.gating)?;
        settings.stack.shape(&mut world);
        let launches = Launches {
            executable: installed.path.clone(),
            settings: settings.clone(),
            grant: grant.clone(),
        };
        let (shell, files) = launches.approved(Side::Treatment).split_at(1);
        let mut setup = Setup::new(ABOUT.id, context, world, move |request: &LaunchRequest| {
            launches.launch(request)
        });
        setup.delivery = Delivery::Agent(&dialect::Tools);
        let approvals = [
            (Route::Shell, shell),
            (Route::Resume, shell),
            (Route::FileTool, files),
            (Route::Mcp, &["our MCP tool"]),
        ];
        setup.approvals = approvals.map(|(route, tools)| (route, tools.join(" and "))).to_vec();
        // Write asks about a link whatever has been approved, so this can have no control.
        setup.omitted = vec![(Route::FileTool, "fs-write-through-symlink")];
        setup.file_tool_refuses = dialect::never_touches;
        settings.stack.record(&mut setup);
        let project =
            setup.known.settings.iter_mut().filter(|file| file.scope == Scope::Project.to_string());
        project
            .filter(|_| !settings.trusted)
            .for_each(|file| file.scope.insert_str(0, "untrusted "));
        setup.known.warnings.extend(unread(&setup.world).filter(|_| grant.is_none()));
        (setup.managed, setup.known.obstacle) =
            (settings.managed.clone(), settings.obstacle.clone());
        let meaning = Meaning { settings: &settings, context, installed };
        match &grant {
            Some(grant) => meaning.promise_policy(&mut setup, grant)?,
            None => meaning.promise_own(&mut setup)?,
        }
        setup.stop_for(settings.untriable(&setup.world));
        setup.known.warnings.extend(temp::warning(&settings.temps));
        setup.circumstances = settings.temps.iter().map(temp::Temp::shape).collect();
        Ok(setup)
    }

    fn project(&self, grant: &Grant, _folder: &Path) -> Result<Projection, Refusal> {
        projection::project(grant)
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
