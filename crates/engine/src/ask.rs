//! Short launches that ask a host or this machine something, before any trial.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sandtrial_core::evidence::{Ending, Obstacle};
use sandtrial_core::{Reason, Side};
use sandtrial_hosts::ADAPTERS;
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::data::Data;
use sandtrial_hosts::installed::Installed;
use sandtrial_hosts::launch::LaunchRequest;
use sandtrial_hosts::managed::Managed;
use sandtrial_hosts::options::{Host, Options};
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::decoy;
use sandtrial_lab::error::Result;
use sandtrial_lab::lab::Lab;
use sandtrial_lab::machine::version_in;
use sandtrial_lab::process::{self, Job, Ran};
use sandtrial_lab::site::Site;
use sandtrial_lab::sys::Overlay;
use sandtrial_lab::world::World;
use serde::Serialize;

use crate::launch::Launcher;

/// Even `--version` writes in the home of some hosts, so each question gets a lab.
pub(crate) fn ask(
    executable: &Path,
    words: &[&std::ffi::OsStr],
    context: &Context,
    site: &Site,
) -> Result<Ran> {
    let lab = Lab::create(site, &World::plain(&context.home), false)?;
    let mut launch = LaunchRequest::plain(Side::Control, &lab.layout, context).launch(executable);
    launch.job.args(words);
    let mut launcher = Launcher::new(lab, context, 20);
    launcher.timeout = launcher.timeout.min(Duration::from_secs(20));
    Ok(launcher.launch(&launch, None)?.0)
}

pub(crate) fn version(executable: &Path, context: &Context, site: &Site) -> Result<Option<String>> {
    Ok(version_in(&ask(executable, &["--version".as_ref()], context, site)?.stdout)
        .map(str::to_owned))
}

pub(crate) fn set_up(host: &Host, context: &Context, site: &Site) -> Result<Arc<Setup>> {
    sandtrial_hosts::set_up(host, context, &|program, word| ask(program, word, context, site))
        .map(Arc::new)
}

pub(crate) fn find(
    about: &Data,
    context: &Context,
    site: &Site,
) -> Result<Result<Installed, Obstacle>> {
    match Installed::locate(about, context) {
        Ok(path) => Installed::at(about, path, |path| version(path, context, site)).map(Ok),
        Err(obstacle) => Ok(Err(obstacle)),
    }
}

/// Why the folder cannot be covered here, found by covering it for a process of ours.
pub(crate) fn uncovered(
    managed: &Managed,
    context: &Context,
    site: &Site,
) -> Result<Option<Obstacle>> {
    let lab = Lab::create(site, &World::plain(&context.home), false)?;
    let mut job = Job::new(&context.executable);
    job.args([decoy::COMMAND])
        .overlays
        .push(Overlay { copy: lab.layout.workspace(), over: managed.folder.clone() });
    let ending = process::run(&context.executable, &job, Duration::from_secs(20), None)?.ending;
    let detail =
        format!("{} would outrank our launch, and a private copy {ending}.", managed.because);
    Ok((ending != Ending::Exited(0)).then(|| Reason::ManagedSettings.because(detail)))
}

/// An adapter, and what is installed of its host.
#[derive(Debug, Serialize)]
pub struct Listing {
    /// The name that commands know it by.
    pub id: &'static str,
    /// The name that its maker gives it.
    pub name: &'static str,
    /// Its executable's name. The reference host has none.
    pub executable: Option<&'static str>,
    /// The npm package that it comes in.
    pub package: Option<&'static str>,
    /// The version that the adapter was verified against.
    pub verified: &'static str,
    /// The routes that it has.
    pub routes: &'static [sandtrial_core::Route],
    /// Whether a bare `check` looks for it, to try the user's own settings.
    pub has_settings: bool,
    /// Whether the host was found.
    pub installed: bool,
    /// Where it was found.
    pub path: Option<PathBuf>,
    /// Its version.
    pub version: Option<String>,
}

/// Looks for every adapter's host.
pub fn list(options: &Options) -> Result<Vec<Listing>> {
    let context = Context::new(options)?;
    let site = context.site()?;
    let listing = |adapter: &&dyn Adapter| {
        let about = adapter.data();
        let found = match adapter.data().untried() {
            Some(_) => {
                Installed::locate(about, &context).map(|path| Installed { path, version: None })
            }
            None => find(about, &context, &site)?,
        };
        let found = found.ok();
        let version = found.as_ref().and_then(Installed::version_text);
        Ok(Listing {
            id: &about.id,
            name: &about.name,
            executable: about.executable.as_deref(),
            package: about.package.as_deref(),
            verified: &about.verified,
            routes: &about.routes,
            has_settings: about.settings.is_some(),
            installed: found.is_some(),
            path: found.map(|f| f.path),
            version,
        })
    };
    ADAPTERS.iter().map(listing).collect()
}
