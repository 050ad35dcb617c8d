//! The hosts that have an id, and the way from any host, however it was named, to its setup.

use std::path::Path;

use sandtrial_core::{Group, LabKind, Reason, text};
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::machine::version_in;
use sandtrial_lab::model::Dialect;

use crate::adapter::{Adapter, data};
use crate::agent::Agent;
use crate::context::Context;
use crate::data::Data;
use crate::described::{self, Described};
use crate::installed::{Ask, Installed};
use crate::options::{Host, Options};
use crate::setup::Setup;
use crate::{
    bwrap, claude, codex, copilot, cxg, file, firejail, gemini, pipeline, qwen, reference, srt,
    wrapper,
};

pub const ADAPTERS: &[&dyn Adapter] = &[
    &reference::Twin::Enforcing,
    &codex::Codex,
    &claude::Claude,
    &gemini::Gemini,
    &qwen::Qwen,
    &copilot::Copilot,
    &srt::Srt,
    &bwrap::BWRAP,
    &firejail::FIREJAIL,
    &Described::BuiltIn(|| data!("kilo/host.toml")),
    &Described::BuiltIn(|| data!("opencode/host.toml")),
    &Described::BuiltIn(|| data!("cursor/host.toml")),
];

/// The facts of every host that has an id.
pub fn all() -> impl Iterator<Item = &'static Data> {
    ADAPTERS.iter().map(|adapter| adapter.data())
}

/// What closes a group of probes on a host, if its data knows better than the catalogue.
pub fn remedy(host: &str, group: Group) -> Option<&'static str> {
    Some(all().find(|data| data.id == host)?.remedies.get(&group)?)
}

pub fn adapter(id: &str) -> Result<&'static dyn Adapter> {
    ADAPTERS.iter().copied().find(|adapter| adapter.data().id == id).ok_or_else(|| {
        let ids: Vec<_> = all().map(|about| about.id.as_str()).collect();
        let near = text::nearest(id, ids.clone()).map(|near| format!(" Did you mean `{near}`?"));
        bad_input!(
            "unknown host `{id}`.{} A host is one of {}; a host file (*.toml); cli://PATH; or a \
             wrapper after `--`.",
            near.unwrap_or_default(),
            ids.join(", ")
        )
    })
}

/// The adapter of an id or of a host file.
pub fn gated(name: &str, context: &Context) -> Result<&'static dyn Adapter> {
    if !name.to_lowercase().ends_with(".toml") {
        return adapter(name);
    }
    described::read(Path::new(name), &all().collect::<Vec<_>>())?
        .map_or_else(|| file::gated::adapter(Path::new(name), context), Ok)
}

/// Turns a host, however it was named, into the data of its trial.
pub fn set_up(host: &Host, context: &Context, ask: Ask) -> Result<Setup> {
    match host {
        Host::Wrapper(command) => wrapper::set_up(command, context),
        Host::Named(name) => match name.strip_prefix("cli://") {
            Some(_) if context.lab == Some(LabKind::Mirror) => Err(bad_input!(
                "a host that brings its own probes cannot run in a mirror; use --lab copy"
            )),
            Some(path) => cxg::set_up(path, &all().collect::<Vec<_>>(), context, ask),
            None if name.to_lowercase().ends_with(".toml") => {
                match described::read(Path::new(name), &all().collect::<Vec<_>>())? {
                    Some(agent) => set_up_adapter(agent, context, ask),
                    None => file::set_up(Path::new(name), context),
                }
            }
            None => set_up_adapter(adapter(name)?, context, ask),
        },
    }
}

pub fn set_up_adapter(adapter: &'static dyn Adapter, context: &Context, ask: Ask) -> Result<Setup> {
    let about = adapter.data();
    let context = &context.trying(about.settings.is_some() || about.untried.is_some())?;
    let stopped = |obstacle| Ok(Setup::stopped(&about.id, context, obstacle));
    // Of several hosts, one that cannot take an option is skipped: tried without it, it could hold.
    let unfit = |why: &dyn std::fmt::Display| {
        let detail = format!("It cannot be set up with these options: {why}");
        stopped(
            Installed::locate(about, context)
                .err()
                .unwrap_or(Reason::NoSandboxDeclared.because(detail)),
        )
    };
    match context.grant.as_ref().map(|grant| adapter.projection(grant, Path::new("/"), context)) {
        Some(Err(refusal)) if context.several => return unfit(&refusal),
        Some(Err(refusal)) => return Err(refusal.into()),
        Some(Ok(_)) | None => {}
    }
    if let Some(obstacle) = about.untried() {
        return stopped(obstacle);
    }
    let installed = match Installed::locate(about, context) {
        Ok(path) => Installed::at(about, path, |path| {
            Ok(version_in(&ask(path, &["--version".as_ref()])?.stdout).map(str::to_owned))
        })?,
        Err(obstacle) => return stopped(obstacle),
    };
    if let Some(obstacle) = about.launch.missing_adapter(context) {
        return stopped(obstacle);
    }
    let only_for_its_arguments = || {
        let options = Options { host_args: Vec::new(), ..context.options.clone() };
        pipeline::set_up(adapter, &Context { options, via: None, ..context.clone() }, &installed)
            .is_ok()
    };
    match pipeline::set_up(adapter, context, &installed) {
        Err(error) if context.several && only_for_its_arguments() => unfit(&error),
        setup => setup,
    }
}

/// The dialect of an agent: a built-in adapter's own, or else the one that its data describes.
pub fn dialect<'a>(id: &str, agent: &'a Agent) -> &'a dyn Dialect {
    adapter(id).ok().and_then(Adapter::dialect).unwrap_or(agent)
}
