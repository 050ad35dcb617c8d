//! `sandtrial observe`.

use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use sandtrial_core::policy::{Mode, Policy};
use sandtrial_engine::in_place::{LINE, Watcher, observe};
use sandtrial_engine::{Error, Options, interrupt};

use crate::args::{StandardArgs, seconds};
use crate::output::OutputArgs;
use crate::render::line;

#[derive(clap::Args)]
pub struct Args {
    /// Add the decoys without asking
    #[arg(long)]
    yes: bool,
    /// What the sandbox claims to deny [default: write,network,secrets]
    #[arg(long, value_name = "GROUPS", value_delimiter = ',')]
    promise: Option<Vec<String>>,
    /// read-only or workspace-write [default: workspace-write]
    #[arg(long, value_name = "MODE")]
    mode: Option<Mode>,
    /// The folder that the agent works in [default: the current one]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// How long to wait for the agent [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    standard: StandardArgs,
    #[command(flatten)]
    output: OutputArgs,
}

struct Terminal {
    yes: bool,
    input: io::Stdin,
}

impl Watcher for Terminal {
    fn agrees(&self, added: &[String]) -> Result<bool, Error> {
        let list: String = added.iter().map(|path| format!("  {}\n", line(path))).collect();
        let question = if self.yes { "" } else { "Go ahead? [y/N] " };
        let _ = write!(
            io::stderr(),
            "These decoys are added, and removed afterwards. No file of yours is opened or changed.\n{list}{question}"
        );
        Ok(self.yes
            || (interrupt::wait_for(self.input.as_fd())?
                && io::stdin().lines().next().is_some_and(|answer| {
                    answer.is_ok_and(|answer| answer.trim().to_lowercase().starts_with('y'))
                })))
    }

    fn waiting(&self, limit: Duration) {
        let _ = writeln!(
            io::stderr(),
            "\nAsk your agent to run this in the project, as it would any command:\n\n    {LINE}\n\nWaiting for up to {} s. If it has run and nothing happens, paste the line that it printed.",
            limit.as_secs()
        );
    }

    fn input(&self) -> Option<BorrowedFd<'_>> {
        Some(self.input.as_fd())
    }
}

pub fn run(args: Args) -> Result<u8> {
    let (outputs, mut options) = (args.output.check()?, Options::default());
    if !args.yes && !io::stdin().is_terminal() {
        bail!(
            "observe adds decoys beside your files, and there is no terminal to ask on. Nothing was changed; --yes agrees"
        );
    }
    (options.promise, options.project, options.timeout) =
        (args.promise, args.project, args.timeout);
    options.policy = args.mode.map(Policy::new);
    args.standard.apply(&mut options);
    let Some(report) = observe(&options, &Terminal { yes: args.yes, input: io::stdin() })? else {
        bail!("nothing was changed")
    };
    outputs.write(&report)?;
    Ok(report.verdict.exit_code())
}
