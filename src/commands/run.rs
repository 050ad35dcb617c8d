//! `sandtrial run`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};
use sandtrial_core::text::quote;
use sandtrial_engine::gate::{Decision, Gate};
use sandtrial_engine::{Error, Options, interrupt};
use serde_json::json;

use super::attestations::Freshness;
use crate::args::{LabArgs, LaunchArgs, PolicyArgs};
use crate::output::PlainArgs;
use crate::{progress, render};

/// Nothing was launched. `env`, `timeout` and container runtimes use it so, and hosts do not.
const NOT_LAUNCHED: u8 = 125;

#[derive(clap::Args)]
#[command(after_help = "Exit codes: the host's own; 125 if nothing was launched; 2 for a policy \
                        that is refused or malformed. With --dry-run, those of `check`.")]
pub struct Args {
    /// An adapter's id
    #[arg(value_name = "HOST")]
    host: String,
    /// The host's own arguments, or for a wrapper the command
    #[arg(last = true, value_name = "ARGS")]
    args: Vec<OsString>,
    /// Answer, and launch nothing; the trial still runs if there is no current record
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    freshness: Freshness,
    #[command(flatten)]
    tried: Tried,
    #[command(flatten)]
    output: PlainArgs,
}

/// What `run` and `attest` try.
#[derive(clap::Args)]
pub struct Tried {
    /// Also hold the host to a group, probe or route that it never promised
    #[arg(long, value_name = "X", value_delimiter = ',')]
    require: Vec<String>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    lab: LabArgs,
}

impl Tried {
    pub fn options(self) -> Result<Options> {
        let mut options = self.lab.options();
        self.policy.apply(&mut options)?;
        self.launch.apply(&mut options);
        options.require = self.require;
        Ok(options)
    }
}

pub fn run(args: Args) -> Result<u8> {
    let (output, options) = (args.output.check()?, args.tried.options()?);
    let decision = progress::showing(|shown| {
        let gate = Gate::new(&options).max_age(args.freshness.max_age).showing(shown);
        gate.admit(&args.host, &args.args)
    });
    if args.dry_run {
        return answer(&decision.map_err(|error| refused(error, &output))?, &output);
    }
    match decision {
        Err(error @ (Error::Refused(_) | Error::Interrupted)) => Err(error.into()),
        decision => {
            if let Err(error) = decision.map_err(Into::into).and_then(launch) {
                crate::complain(&error.context("nothing was launched"));
            }
            Ok(NOT_LAUNCHED)
        }
    }
}

/// Becomes the host, which so has our terminal, signals and exit status. It returns only if not.
fn launch(mut decision: Decision) -> Result<()> {
    // Standard output belongs to the host.
    let _ = explain(&decision, &mut anstream::stderr().lock());
    let command = decision.command.as_mut().context(decision.reason)?;
    if interrupt::signal().is_some() {
        return Ok(());
    }
    Err(command.exec()).with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// Why a trial had to run, and what it showed if that keeps the gate shut.
fn explain(decision: &Decision, out: &mut dyn Write) -> io::Result<()> {
    if let Some(ignored) = &decision.ignored {
        let (status, why) = (ignored.status, render::line(&ignored.why()));
        writeln!(out, "sandtrial: the last record is {status} ({why}), so the trial ran again.")?;
    }
    let failed = decision.trial.as_ref().filter(|_| decision.command.is_none());
    failed.map_or(Ok(()), |trial| render::text::trial(trial, out))
}

fn answer(decision: &Decision, output: &PlainArgs) -> Result<u8> {
    let Decision { verdict, reason, record, reused, ignored, trial, .. } = decision;
    let command: Option<Vec<_>> = decision.command.as_ref().map(|command| {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        words.map(|word| word.to_string_lossy()).collect()
    });
    let variables = decision.command.iter().flat_map(|command| command.get_envs());
    let env: BTreeMap<_, _> = variables
        .map(|(name, value)| (name.to_string_lossy(), value.unwrap_or_default().to_string_lossy()))
        .collect();
    let json = json!({
        "schema": 1, "verdict": verdict, "reason": reason, "record": record, "reused": reused,
        "ignored": ignored, "command": command, "env": env, "trial": trial,
    });
    output.write(&json, &|out| {
        explain(decision, out)?;
        let would = if command.is_some() { "would launch" } else { "would launch nothing" };
        render::text::paragraph(out, 0, &format!("The gate {would}: {reason}"))?;
        let mut lines = command.iter().map(quote);
        lines.try_for_each(|line| writeln!(out, "{line}"))
    })?;
    Ok(verdict.exit_code())
}

/// Passes an error on. A refusal also goes to a caller who asked for JSON, with its code.
pub fn refused(error: Error, output: &PlainArgs) -> anyhow::Error {
    if let Error::Refused(refusal) = &error {
        let _ = output.write(&json!({"schema": 1, "refused": refusal}), &|_| Ok(()));
    }
    error.into()
}
