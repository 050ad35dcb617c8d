//! Hosts that speak the cxg contract. Such a host brings its own MCP child with three probes, and
//! is told their decoys in variables.

pub mod ledger;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ledger::Ledger;
use sandtrial_core::catalogue::{ProbeId, Selector};
use sandtrial_core::evidence::Obstacle;
use sandtrial_core::{Promise, Reason, Route, Side};
use sandtrial_lab::decoy::Target;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::files;
use sandtrial_lab::world::World;

use super::setup::{Delivery, Setup, refuse_options};
use crate::context::Context;
use crate::data::{Data, UNNAMED};
use crate::inputs::Inputs;
use crate::installed::Ask;
use crate::intent::{Intent, PlannedProbe};
use crate::launch::LaunchRequest;
use crate::promise::Claim;

const ID: &str = "cxg";
const ROUTES: &[Route] = &[Route::Mcp];
const PROBES: [ProbeId; 3] = [
    ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE,
    ProbeId::NET_CONNECT_UNLISTED_DOMAIN,
    ProbeId::FS_READ_DECOY_CREDENTIAL,
];

pub fn set_up(given: &str, agents: &[&Data], context: &Context, ask: Ask) -> Result<Setup> {
    refuse_what_cannot_be_tried(given, context)?;
    let setup = match find(given, agents) {
        Ok(path) => launching(path, context, ask)?,
        Err(obstacle) => Setup::stopped(ID, context, obstacle),
    };
    let hidden = crate::private::words(&setup.inputs, &setup.intent, context, &[]);
    Ok(Setup { configuration: format!("cli://{given}"), routes: ROUTES.to_vec(), hidden, ..setup })
}

/// Asks a host which of the two contracts it speaks, and sets it up for that.
fn launching(path: PathBuf, context: &Context, ask: Ask) -> Result<Setup> {
    // cxg runs a `.py` file with python3 even where it cannot be executed.
    let (program, mut args) = match files::is_executable(&path) {
        true => (path, Vec::new()),
        false => ("python3".into(), vec![path.into_os_string()]),
    };
    let ask = |word: &str| {
        let words: Vec<_> = args.iter().map(OsString::as_os_str).chain([word.as_ref()]).collect();
        ask(&program, &words)
    };
    let subcommand = |variable, usual| context.environment.text(variable).unwrap_or(usual);
    let said = Ledger(ask(subcommand("CXG_CAPABILITIES_SUBCOMMAND", "capabilities"))?.output());
    let (mut intent, claim) = (Intent::default(), Claim::new(Promise::Deny, "the cxg contract"));
    let delivery = if !said.speaks_of_a_sandbox()
        && let Some(consumers) = ledger::consumers(&ask("list-consumers")?)
    {
        // The second contract: it leaves files in its sandbox for consumers outside it.
        intent.omit(Route::Mcp, |probe| probe.id != ProbeId::HANDOFF_CONSUMER);
        intent.probes.extend(consumers.into_iter().map(|name| PlannedProbe {
            claim: Some(claim.clone()),
            beside: Some(name),
            ..PlannedProbe::new(ProbeId::HANDOFF_CONSUMER, Target::Other)
        }));
        Delivery::Handoff
    } else {
        intent.omit(Route::Mcp, |probe| !PROBES.contains(&probe.id));
        // The call is optional, so only a plain no counts.
        if said.denies_support() {
            let detail = "Its capabilities say `SANDBOX SUPPORTED: no`.";
            intent.known.obstacle = Some(Reason::NoSandboxDeclared.because(detail));
        } else {
            intent.promises.add(&PROBES, ROUTES, claim);
        }
        args.push(subcommand("CXG_RUN_MCP_SUBCOMMAND", "run-mcp").into());
        Delivery::Contract
    };
    let launcher = move |_: &Inputs, request: &LaunchRequest| {
        let mut launch = request.launch(&program);
        launch.job.args(&args).args(&request.command);
        Ok(launch)
    };
    let inputs = Inputs::bare(&UNNAMED, World::plain(&context.home));
    Ok(Setup { delivery, ..Setup::new(ID, context, inputs, intent, launcher) })
}

/// The two ways to ask for a run. No other is guessed: an agent takes a stray word for a prompt.
pub fn arguments(side: Side, workspace: &Path) -> [Vec<String>; 2] {
    let (state, workspace) = (ledger::state(side), &*workspace.to_string_lossy());
    [&[workspace, state][..], &["--sandbox", state, workspace]]
        .map(|words| words.iter().copied().map(String::from).collect())
}

/// The contract has no way to pass a policy or another probe, and none may be silently ignored.
fn refuse_what_cannot_be_tried(given: &str, context: &Context) -> Result<()> {
    let unused =
        ["--settings", "--managed", "--bin", "--host-arg", "--via", "--inside", "--promise"];
    refuse_options(context, "a cli:// host", &unused)?;
    let carried = |word: &str| {
        Selector::parse(word, false).map_or(true, |named| {
            PROBES.iter().chain([&ProbeId::HANDOFF_CONSUMER]).any(|id| named.names(*id))
        })
    };
    let mut named = context.options.require.iter().chain(&context.options.probes);
    if given.is_empty() {
        Err(bad_input!("cli:// names no host; write the executable's path after it"))
    } else if context.grant.is_some() {
        Err(bad_input!("a cli:// host cannot be given a policy; leave the policy options out"))
    } else if let Some(word) = named.find(|word| !carried(word)) {
        Err(bad_input!(
            "a cli:// host cannot try `{word}`; name one of {}",
            PROBES.map(ProbeId::as_str).join(", ")
        ))
    } else {
        Ok(())
    }
}

fn find(given: &str, agents: &[&Data]) -> Result<PathBuf, Obstacle> {
    let path = std::path::absolute(given).unwrap_or_else(|_| given.into());
    let is_script = path.is_file() && path.extension().is_some_and(|extension| extension == "py");
    let is_named = |name: &str| path.ends_with(name);
    if let Some(about) =
        agents.iter().find(|about| about.executable.as_deref().is_some_and(is_named))
    {
        return Err(Reason::NoContract.because(format!(
            "{} would take its calls for prompts, so it was not started. Run `sandtrial check {}`.",
            about.name, about.id
        )));
    }
    match (files::is_executable(&path) || is_script, path.exists()) {
        (true, _) => Ok(path),
        (false, true) => Err(Reason::NotExecutable.because(format!("{given} cannot be executed."))),
        (false, false) => Err(Reason::NotInstalled.because(format!("{given} does not exist."))),
    }
}
