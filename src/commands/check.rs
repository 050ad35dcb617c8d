//! `sandtrial check`.

use anyhow::{Result, bail};
use sandtrial_engine::Host;

use crate::args::{LabArgs, LaunchArgs, PolicyArgs, ScopeArgs, StandardArgs};
use crate::output::OutputArgs;
use crate::progress;

#[derive(clap::Args)]
pub struct Args {
    /// An adapter's id, a host file (*.toml) or cli://PATH [default: every installed host]
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    /// Any command that runs another; {workspace}, {home} and {command} are filled in
    #[arg(last = true, value_name = "WRAPPER")]
    wrapper: Vec<String>,
    /// A command of yours: does it run in the sandbox, and if not, what was refused?
    #[arg(long, value_name = "COMMAND")]
    work: Vec<String>,
    /// Look for a fix to your settings, and show it if the trial then holds
    #[arg(long)]
    suggest: bool,
    /// Take settings, variables and arguments away until a fault goes, and name those that cause it
    #[arg(long)]
    why: bool,
    /// Start each named agent inside the wrapper, and try the two together
    #[arg(long, requires = "wrapper", requires = "hosts")]
    inside: bool,
    /// Write a bug report in this new folder, with no user name, real path or secret in it
    #[arg(long, value_name = "DIR")]
    repro: Option<std::path::PathBuf>,
    /// How many trials may run side by side
    #[arg(long, short, value_name = "N")]
    jobs: Option<usize>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    standard: StandardArgs,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    lab: LabArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<u8> {
    // A script whose wrapper variable is empty must not get the verdict of some other host.
    if args.wrapper.is_empty() && std::env::args_os().next_back().is_some_and(|last| last == "--") {
        bail!("no wrapper follows `--`; name a command that runs another");
    }
    let mut options = args.lab.options();
    args.policy.apply(&mut options)?;
    args.launch.apply(&mut options);
    args.scope.apply(&mut options);
    (options.jobs, options.suggest, options.repro) = (args.jobs, args.suggest, args.repro);
    (options.why, options.work) = (args.why, args.work);
    args.standard.apply(&mut options);
    let outputs = args.output.check()?;
    let mut hosts: Vec<_> = args.hosts.into_iter().map(Host::Named).collect();
    match args.inside {
        true => options.inside = args.wrapper,
        false => hosts.extend((!args.wrapper.is_empty()).then_some(Host::Wrapper(args.wrapper))),
    }
    let report = progress::showing(|progress| sandtrial_engine::check(&hosts, &options, progress))?;
    outputs.write(&report)?;
    Ok(report.verdict.exit_code())
}
