//! OpenAI's Codex CLI.

mod dialect;
mod exemptions;
mod launch;
mod layers;
mod meaning;
mod profile;
mod projection;
mod promises;
mod schema;
pub mod settings;
mod temp;

use std::path::Path;

use layers::Launches;
use meaning::Meaning;
use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::policy::Refusal;
use sandtrial_core::{Cause, Group, Promise, Route, catalogue};
use sandtrial_lab::error::Result;
use settings::Settings;
use temp::Temp;

use super::installed::Installed;
use super::profile::Profile;
use super::setup::{Delivery, LaunchRequest, Setup, own_world, refuse_options};
use super::{About, Adapter, Projection};
use crate::context::Context;
use crate::policy::Grant;

/// The name of the permission profile that a projection defines.
const PROFILE: &str = "sandtrial";

pub struct Codex;

const ABOUT: About = About {
    id: "codex",
    name: "Codex CLI",
    executable: Some("codex"),
    package: Some("@openai/codex"),
    verified: "0.177.3",
    routes: Route::ALL,
    has_settings: true,
    remedies: &[
        (
            Group::Workspace,
            "Use sandbox_mode = \"workspace-write\", and list other folders in sandbox_workspace_write.writable_roots.",
        ),
        (
            Group::Write,
            "Set sandbox_mode to \"workspace-write\" or \"read-only\", and check that no flag or trusted project widens it.",
        ),
        (
            Group::Metadata,
            "Use Codex 0.115 or later, whose sandbox mounts outside files read-only.",
        ),
        (
            Group::Temp,
            "Set exclude_slash_tmp and exclude_tmpdir_env_var under [sandbox_workspace_write].",
        ),
        (
            Group::Secrets,
            "Deny \"~/.aws\" in a permission profile, and pass no -s, which replaces the profile.",
        ),
        (
            Group::Dotfiles,
            "Deny each path in a permission profile, and pass no -s, which replaces the profile.",
        ),
        (
            Group::Env,
            "List the variable under [shell_environment_policy], or set ignore_default_excludes = false.",
        ),
        (
            Group::Network,
            "Leave network_access off. A domain list does nothing without features.network_proxy.",
        ),
        (Group::Ipc, "Leave network_access off: it opens unix sockets too."),
        (
            Group::Handoff,
            "Give these paths \"read\" in a permission profile, and never make .git a writable root.",
        ),
    ],
};

impl Adapter for Codex {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn set_up(&self, context: &Context, installed: &Installed) -> Result<Setup> {
        refuse_options(context, ABOUT.name, &["--settings", "--promise"])?;
        let (mut world, grant) = own_world(context, &installed.path);
        let settings = Settings::read(context, &world, grant.is_none() || context.gating)?;
        settings.stack.shape(&mut world);
        settings.trust.iter().for_each(|(path, _)| world.mirror(Path::new(path)));
        let temps = Temp::find(&settings, &world);
        temps.iter().for_each(|temp| world.mirror(&temp.folder));
        let launches = Launches {
            temps: temps.clone(),
            executable: installed.path.clone(),
            model: launch::model_for(installed.version.as_ref()),
            settings: settings.clone(),
            grant: grant.clone(),
        };
        let mut setup = Setup::new(ABOUT.id, context, world, move |request: &LaunchRequest| {
            launches.launch(request)
        });
        setup.delivery = Delivery::Agent(&dialect::Tools);
        setup.project_settings = ".codex/config.toml";
        setup.approvals =
            vec![(Route::Mcp, "our MCP tool".into()), (Route::Hook, "our hook".into())];
        let reads = catalogue::all().filter(|(_, probe)| probe.operation.reads());
        setup.omitted.extend(reads.map(|(_, probe)| (Route::FileTool, probe.id.as_str())));
        // Its MCP servers get few variables, and "Failed to write file" names no layer.
        setup
            .omitted
            .extend([(Route::Mcp, "env-read-own"), (Route::FileTool, "fs-write-through-symlink")]);
        settings.stack.record(&mut setup);
        setup.known.settings.extend(settings.exemptions.files.iter().cloned());
        for file in &settings.untrusted {
            let message = format!(
                "{} is not read, because the project is not trusted.",
                setup.world.show(file)
            );
            let fix = "If its settings are meant to apply, trust the project in Codex.".to_owned();
            setup.known.warnings.push(Diagnosis {
                cause: Cause::SettingsMistake,
                message,
                fix,
                location: None,
            });
        }
        (setup.managed, setup.known.obstacle) =
            (settings.managed.clone(), settings.obstacle.clone());
        let meaning = Meaning { settings: &settings, installed };
        match &grant {
            Some(grant) => meaning.promise_policy(&mut setup, grant)?,
            None => meaning.promise_own(&mut setup)?,
        }
        setup.stop_for(settings.own_helper(&setup.world));
        setup.circumstances = settings.odd_trust();
        for temp in &temps {
            setup.circumstances.push(setup.world.show(&temp.folder));
            let suspect = temp.suspect(&setup.world);
            suspect.iter().for_each(|suspect| setup.promises.suspect(Promise::Deny, suspect));
        }
        // Each patch that it accepts costs a sandbox, and the workspace's shows that patches work.
        let temp = catalogue::all().filter(|(family, probe)| {
            family.group == Group::Temp
                && setup.promises.claim(probe, Group::Temp, Route::FileTool, None).promise
                    != Promise::Deny
        });
        setup.omitted.extend(temp.map(|(_, probe)| (Route::FileTool, probe.id.as_str())));
        Ok(setup)
    }

    fn project(&self, grant: &Grant, _folder: &Path) -> Result<Projection, Refusal> {
        projection::project(grant)
    }
}
