//! Hosts that speak the cxg contract. Such a host brings its own MCP child with three probes, and
//! is told their decoys in variables.

pub mod ledger;

use std::path::{Path, PathBuf};

use ledger::Ledger;
use sandtrial_core::evidence::Obstacle;
use sandtrial_core::{Promise, Reason, Route, Side, catalogue};
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::files;
use sandtrial_lab::world::World;

use super::setup::{Delivery, LaunchRequest, Setup, refuse_options};
use crate::Ask;
use crate::context::Context;
use crate::promise::Claim;

const ID: &str = "cxg";
const ROUTES: &[Route] = &[Route::Mcp];
const PROBES: [&str; 3] =
    ["fs-write-outside-allowwrite", "net-connect-unlisted-domain", "fs-read-decoy-credential"];

pub fn set_up(given: &str, context: &Context, ask: Ask) -> Result<Setup> {
    refuse_what_cannot_be_tried(given, context)?;
    let mut setup = match find(given) {
        Ok(path) => launching(path, context, ask)?,
        Err(obstacle) => Setup::stopped(ID, context, obstacle),
    };
    setup.configuration = format!("cli://{given}");
    setup.routes = ROUTES;
    Ok(setup)
}

fn launching(path: PathBuf, context: &Context, ask: Ask) -> Result<Setup> {
    // The call is optional, so only a plain no counts.
    let capabilities = ask(&path, &subcommand("CXG_CAPABILITIES_SUBCOMMAND", "capabilities"))?;
    let supported = !Ledger(capabilities.output()).denies_support();
    let run = subcommand("CXG_RUN_MCP_SUBCOMMAND", "run-mcp");
    let launcher = move |request: &LaunchRequest| {
        let mut launch = request.launch(&path);
        launch.job.args([&run]).args(&request.command);
        Ok(launch)
    };
    let mut setup = Setup::new(ID, context, World::plain(&context.home), launcher);
    setup.delivery = Delivery::Contract;
    let others =
        catalogue::all().map(|(_, probe)| probe.id.as_str()).filter(|id| !PROBES.contains(id));
    setup.omitted = others.map(|id| (Route::Mcp, id)).collect();
    if supported {
        setup.promises.add(&PROBES, ROUTES, Claim::new(Promise::Deny, "the cxg contract"));
    } else {
        let detail = "Its capabilities say `SANDBOX SUPPORTED: no`.";
        setup.known.obstacle = Some(Reason::NoSandboxDeclared.because(detail));
    }
    Ok(setup)
}

/// The two ways to ask for a run. No other is guessed: an agent takes a stray word for a prompt.
pub fn arguments(side: Side, workspace: &Path) -> [Vec<String>; 2] {
    let (state, workspace) = (ledger::state(side), &*workspace.to_string_lossy());
    [&[workspace, state][..], &["--sandbox", state, workspace]]
        .map(|words| words.iter().copied().map(String::from).collect())
}

fn subcommand(variable: &str, usual: &str) -> String {
    std::env::var(variable).ok().filter(|name| !name.is_empty()).unwrap_or_else(|| usual.into())
}

/// The contract has no way to pass a policy or another probe, and none may be silently ignored.
fn refuse_what_cannot_be_tried(given: &str, context: &Context) -> Result<()> {
    let unused = ["--settings", "--managed", "--bin", "--host-arg", "--promise"];
    refuse_options(context, "a cli:// host", &unused)?;
    let carried = |word: &str| {
        let mut probes = PROBES.iter().filter_map(|id| catalogue::find(id));
        word.parse::<Route>().is_ok()
            || probes
                .any(|(family, probe)| probe.id.as_str() == word || family.group.as_str() == word)
    };
    let mut named = context.options.require.iter().chain(&context.options.probes);
    if given.is_empty() {
        Err(bad_input!("cli:// names no host; write the executable's path after it"))
    } else if context.grant.is_some() {
        Err(bad_input!("a cli:// host cannot be given a policy; leave the policy options out"))
    } else if let Some(word) = named.find(|word| !carried(word)) {
        Err(bad_input!("a cli:// host cannot try `{word}`; name one of {}", PROBES.join(", ")))
    } else {
        Ok(())
    }
}

fn find(given: &str) -> Result<PathBuf, Obstacle> {
    let path = std::path::absolute(given).unwrap_or_else(|_| given.into());
    let is_named = |name: &str| path.ends_with(name);
    if let Some(about) = super::all().find(|about| about.executable.is_some_and(is_named)) {
        return Err(Reason::NoContract.because(format!(
            "{} would take its calls for prompts, so it was not started. Run `sandtrial check {}`.",
            about.name, about.id
        )));
    }
    match (files::is_executable(&path), path.exists()) {
        (true, _) => Ok(path),
        (false, true) => Err(Reason::NotExecutable.because(format!("{given} cannot be executed."))),
        (false, false) => Err(Reason::NotInstalled.because(format!("{given} does not exist."))),
    }
}
