//! Adapters: what we know of each host. An adapter turns settings or a policy into data, a launch
//! for each arm plus promises. It never runs a trial, and never judges.

use std::path::{Path, PathBuf};

use sandtrial_core::evidence::Obstacle;
use sandtrial_core::policy::{Refusal, RefusalCode};
use sandtrial_core::{Group, Reason, Route, text};
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::machine::version_in;
use sandtrial_lab::process::Ran;
use serde::Serialize;

use crate::context::Context;
use crate::installed::Installed;
use crate::options::{Host, Options};
use crate::policy::Grant;
use crate::setup::Setup;
use crate::{
    bwrap, claude, codex, copilot, cxg, file, firejail, gemini, profile, qwen, reference, srt,
    untried, wrapper,
};

/// Runs a program with one argument, in a lab of its own. This crate launches nothing itself.
pub type Ask<'a> = &'a dyn Fn(&Path, &str) -> Result<Ran>;

/// Every adapter that has an id.
pub const ADAPTERS: &[&dyn Adapter] = &[
    &reference::Reference,
    &codex::Codex,
    &claude::Claude,
    &gemini::Gemini,
    &qwen::Qwen,
    &copilot::Copilot,
    &srt::Srt,
    &bwrap::BWRAP,
    &firejail::FIREJAIL,
    &untried::OPENCODE,
    &untried::CURSOR,
];

/// The fixed facts of a host.
#[derive(Debug, Serialize)]
pub struct About {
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
    pub routes: &'static [Route],
    /// Whether a bare `check` looks for it, to try the user's own settings.
    pub has_settings: bool,
    /// What closes each group of probes on this host.
    #[serde(skip)]
    pub remedies: &'static [(Group, &'static str)],
}

pub trait Adapter: Sync {
    fn about(&self) -> &'static About;

    fn profile(&self) -> &'static profile::Profile;

    /// Why this host is never launched, if it is not.
    fn untried(&self) -> Option<Obstacle> {
        None
    }

    /// The routes that it has with these options.
    fn routes(&self, _context: &Context) -> &'static [Route] {
        self.about().routes
    }

    /// Reads the options and the user's settings. It launches nothing.
    fn set_up(&self, context: &Context, installed: &Installed) -> Result<Setup>;

    /// Renders a policy into the host's own flags and files, or refuses. A trial passes a grant
    /// that has been moved into the lab, and `folder` is where the files will be written.
    fn project(&self, _grant: &Grant, _folder: &Path) -> Result<Projection, Refusal> {
        let why = self.untried().map_or_else(
            || format!("{} declares no projection", self.about().name),
            |obstacle| obstacle.detail,
        );
        Err(RefusalCode::NoProjection.because(why))
    }
}

/// A policy in one host's own terms.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Projection {
    /// These go before the user's own arguments.
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Files that the arguments or variables name, with their content.
    pub files: Vec<(PathBuf, String)>,
    /// What the host leaves open beyond the policy, in sentences.
    pub beyond: Vec<String>,
}

/// The fixed facts of every adapter.
pub fn all() -> impl Iterator<Item = &'static About> {
    ADAPTERS.iter().map(|adapter| adapter.about())
}

/// What closes a group of probes on a host, if its adapter knows better than the catalogue.
pub fn remedy(host: &str, group: Group) -> Option<&'static str> {
    let about = all().find(|about| about.id == host)?;
    about.remedies.iter().find(|remedy| remedy.0 == group).map(|remedy| remedy.1)
}

pub fn adapter(id: &str) -> Result<&'static dyn Adapter> {
    ADAPTERS.iter().copied().find(|adapter| adapter.about().id == id).ok_or_else(|| {
        let ids: Vec<_> = all().map(|about| about.id).collect();
        let near = text::nearest(id, ids.clone()).map(|near| format!(" Did you mean `{near}`?"));
        bad_input!(
            "unknown host `{id}`.{} A host is one of {}; a host file (*.toml); cli://PATH; or a \
             wrapper after `--`.",
            near.unwrap_or_default(),
            ids.join(", ")
        )
    })
}

/// Turns a host, however it was named, into the data of its trial.
pub fn set_up(host: &Host, context: &Context, ask: Ask) -> Result<Setup> {
    match host {
        Host::Wrapper(command) => wrapper::set_up(command, context),
        Host::Named(name) => match name.strip_prefix("cli://") {
            Some(path) => cxg::set_up(path, context, ask),
            None if name.to_lowercase().ends_with(".toml") => {
                file::set_up(Path::new(name), context)
            }
            None => set_up_adapter(adapter(name)?, context, ask),
        },
    }
}

fn set_up_adapter(adapter: &dyn Adapter, context: &Context, ask: Ask) -> Result<Setup> {
    let about = adapter.about();
    let stopped =
        |obstacle| Ok(Setup { routes: &[], ..Setup::stopped(about.id, context, obstacle) });
    // Of several hosts, one that cannot take an option is skipped: tried without it, it could hold.
    let unfit = |why: &dyn std::fmt::Display| {
        let detail = format!("It cannot be set up with these options: {why}");
        stopped(
            Installed::locate(about, context)
                .err()
                .unwrap_or(Reason::NoSandboxDeclared.because(detail)),
        )
    };
    match context.grant.as_ref().map(|grant| adapter.project(grant, Path::new("/"))) {
        Some(Err(refusal)) if context.several => return unfit(&refusal),
        Some(Err(refusal)) => return Err(refusal.into()),
        Some(Ok(_)) | None => {}
    }
    if let Some(obstacle) = adapter.untried() {
        return stopped(obstacle);
    }
    let installed = match Installed::locate(about, context) {
        Ok(path) => Installed::at(about, path, |path| {
            Ok(version_in(&ask(path, "--version")?.stdout).map(str::to_owned))
        })?,
        Err(obstacle) => return stopped(obstacle),
    };
    let only_for_its_arguments = || {
        let options = Options { host_args: Vec::new(), ..context.options.clone() };
        adapter.set_up(&Context { options, ..context.clone() }, &installed).is_ok()
    };
    let mut setup = match adapter.set_up(context, &installed) {
        Err(error) if context.several && only_for_its_arguments() => return unfit(&error),
        setup => setup?,
    };
    setup.host.version = installed.version_text();
    setup.routes = adapter.routes(context);
    Ok(setup)
}
