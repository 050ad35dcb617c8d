//! What the wrappers that have an id share: they have no settings, so a policy is all there is.

use std::path::{Path, PathBuf};

use sandtrial_core::policy::{Refusal, RefusalCode};
use sandtrial_core::{Group, Side};
use sandtrial_lab::error::Result;

use crate::context::Context;
use crate::installed::Installed;
use crate::policy::Grant;
use crate::profile::Profile;
use crate::promise::COMMANDS;
use crate::setup::{LaunchRequest, Setup, plain_world, refuse_options, stands_for_a_file};
use crate::{About, Adapter, Projection};

pub const REMEDIES: &[(Group, &str)] = &[
    (Group::Secrets, "Add --deny-read ~/.aws to the policy."),
    (Group::Dotfiles, "Add --deny-read for each file to the policy."),
];

/// A path to hide. A mount over a file differs from one over a folder.
pub struct Hidden {
    pub path: PathBuf,
    pub is_file: bool,
}

/// A grant as a wrapper's arguments, given those of its unreadable paths that exist.
type Render = fn(&Grant, &[Hidden]) -> Result<Projection, Refusal>;

/// The adapter of one such wrapper.
pub struct Named {
    pub about: &'static About,
    pub profile: &'static Profile,
    pub render: Render,
}

impl Adapter for Named {
    fn about(&self) -> &'static About {
        self.about
    }

    fn profile(&self) -> &'static Profile {
        self.profile
    }

    fn set_up(&self, context: &Context, installed: &Installed) -> Result<Setup> {
        set_up(self.about.id, context, installed, self.render)
    }

    fn project(&self, grant: &Grant, _folder: &Path) -> Result<Projection, Refusal> {
        project(grant, self.render)
    }
}

/// Projects a policy onto the machine as it is now.
fn project(grant: &Grant, render: Render) -> Result<Projection, Refusal> {
    grant.refuse_hiding_its_folders(false)?;
    let present = outermost(grant).filter(|path| path.exists());
    let hidden: Vec<_> =
        present.map(|path| Hidden { path: path.to_owned(), is_file: !path.is_dir() }).collect();
    let mut projection = render(grant, &hidden)?;
    if !grant.deny_read.is_empty() {
        projection.beyond.push("An unreadable path is hidden only if it exists at launch.".into());
    }
    Ok(projection)
}

/// A mount inside a hidden folder would have no mount point.
fn outermost(grant: &Grant) -> impl Iterator<Item = &Path> {
    let all = || grant.deny_read.iter().map(PathBuf::as_path);
    all().filter(move |path| !all().any(|other| other != *path && path.starts_with(other)))
}

/// With no policy, the workspace is writable and nothing else is.
fn set_up(
    id: &'static str,
    context: &Context,
    installed: &Installed,
    render: Render,
) -> Result<Setup> {
    refuse_options(context, id, &["--settings", "--managed", "--host-arg", "--promise"])?;
    let (world, grant) = plain_world(context);
    let (program, policy) = (installed.path.clone(), grant.clone());
    let launcher = move |request: &LaunchRequest| {
        if request.side == Side::Control {
            return Ok(request.bare());
        }
        let place =
            |path| Hidden { path: request.layout.place(path), is_file: stands_for_a_file(path) };
        let hidden: Vec<_> = outermost(&policy).map(place).collect();
        let mut launch = request.launch(&program);
        launch.apply(render(&request.place(&policy), &hidden)?).job.args(&request.command);
        // A trial that leaves out their probes plants no decoys there.
        for Hidden { path, is_file } in hidden {
            match is_file {
                true => launch.files.push((path, Vec::new())),
                false => launch.folders.push(path),
            }
        }
        Ok(launch)
    };
    let mut setup = Setup::new(id, context, world, launcher);
    if context.grant.is_none() {
        setup.configuration = format!("--mode {}", grant.mode);
    }
    setup.promise_grant(&grant, COMMANDS);
    Ok(setup)
}

/// Neither wrapper has a proxy.
pub fn refuse_domains(grant: &Grant, host: &str) -> Result<(), Refusal> {
    if grant.domains.is_empty() {
        return Ok(());
    }
    let why = format!("{host} gives all of the network or none; srt can limit it by domain");
    Err(RefusalCode::DomainsUnrepresentable.because(why))
}
