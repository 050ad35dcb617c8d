//! `sandtrial run` and `project`: a policy in a host's own terms, and the gate before its launch.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use sandtrial_core::text::quote;
use sandtrial_engine::gate::{Decision, Gate};
use sandtrial_engine::{Error, Options, interrupt};
use serde_json::json;

use crate::args::{AgeArgs, GateArgs, PolicyArgs};
use crate::output::PlainArgs;
use crate::progress;
use crate::render::text::say;
use crate::render::{self};

/// Nothing was launched. `env`, `timeout` and container runtimes use it so, and hosts do not.
const NOT_LAUNCHED: u8 = 125;

#[derive(clap::Args)]
#[command(after_help = "Exit codes: the host's own; 125 if nothing was launched; 2 for a policy \
                        that is refused or malformed. With --dry-run, those of `check`.")]
pub struct RunArgs {
    /// An adapter's id, or a host file (*.toml)
    #[arg(value_name = "HOST")]
    host: String,
    /// The host's own arguments, or for a wrapper the command
    #[arg(last = true, value_name = "ARGS")]
    args: Vec<OsString>,
    /// Answer, and launch nothing; the trial still runs if there is no current record
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    age: AgeArgs,
    #[command(flatten)]
    tried: GateArgs,
    #[command(flatten)]
    output: PlainArgs,
}

pub fn run(args: RunArgs) -> Result<u8> {
    let output = args.output.check()?;
    let options = args.tried.options().inspect_err(|error| tell(error, &output))?;
    let decision = progress::showing(|shown| {
        Gate::new(&options).max_age(args.age.max_age).showing(shown).admit(&args.host, &args.args)
    });
    let failure = match decision {
        Ok(decision) if args.dry_run => return answer(&decision, &output),
        Err(error) if args.dry_run || matches!(error, Error::Refused(_) | Error::Interrupted) => {
            return Err(refused(error, &output));
        }
        Err(error) => Err(refused(error, &output)),
        // Standard output belongs to the host, once there is one.
        Ok(decision) => output
            .is_wanted(decision.command.is_some())
            .then(|| answer(&decision, &output))
            .transpose()
            .and_then(|_| launch(decision)),
    };
    failure
        .err()
        .into_iter()
        .for_each(|error| crate::complain(&error.context("nothing was launched")));
    Ok(NOT_LAUNCHED)
}

/// Becomes the host, which so has our terminal, signals and exit status. It returns only if not.
fn launch(mut decision: Decision) -> Result<()> {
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
    failed.map_or(Ok(()), |trial| render::text::brief(trial, out))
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
        "verdict": verdict, "reason": reason, "record": record, "reused": reused,
        "ignored": ignored, "beyond": decision.beyond, "command": command, "env": env, "trial": trial,
    });
    output.write(&json, &|out| {
        explain(decision, out)?;
        let would = if command.is_some() { "would launch" } else { "would launch nothing" };
        say!(out, 0, "The gate {would}: {reason}")?;
        decision.beyond.iter().try_for_each(|open| say!(out, 2, "Beyond the trial: {open}"))?;
        let mut lines = command.iter().map(quote);
        lines.try_for_each(|line| writeln!(out, "{line}"))
    })?;
    Ok(verdict.exit_code())
}

/// Passes an error on. It also goes to a caller who asked for JSON, a refusal with its code.
pub fn refused(error: Error, output: &PlainArgs) -> anyhow::Error {
    let error = error.into();
    tell(&error, output);
    error
}

fn tell(error: &anyhow::Error, output: &PlainArgs) {
    let json = match error.downcast_ref() {
        Some(Error::Refused(refusal)) => json!({"refused": refusal}),
        _ => json!({"error": format!("{error:#}")}),
    };
    let _ = output.is_json().then(|| output.write(&json, &|_| Ok(())));
}

#[derive(clap::Args)]
pub struct ProjectArgs {
    /// An adapter's id
    #[arg(value_name = "HOST")]
    host: String,
    /// The workspace [default: the current directory]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Also write the files that the projection names, in sandtrial's state folder
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    output: PlainArgs,
}

pub fn project(args: ProjectArgs) -> Result<u8> {
    let (output, mut options) = (args.output.check()?, Options::default());
    options.project = args.project;
    args.policy.apply(&mut options)?;
    let projection = Gate::new(&options).project(&args.host).map_err(|e| refused(e, &output))?;
    if args.write {
        projection.write_files()?;
    }
    let about = sandtrial_engine::hosts::all().find(|about| about.id == args.host);
    let program = about.and_then(|about| about.executable.as_deref()).unwrap_or("sandtrial");
    let words = std::iter::once(program).chain(projection.subcommand.as_deref());
    let line = quote(words.chain(projection.args.iter().map(String::as_str)));
    let comment = |out: &mut dyn Write, text: &str| {
        text.lines().try_for_each(|line| writeln!(out, "# {}", render::line(line)))
    };
    output.write(&projection, &|out| {
        for (name, value) in &projection.env {
            write!(out, "{name}={} ", quote([value]))?;
        }
        writeln!(out, "{line}")?;
        for (path, text) in &projection.files {
            let state = if args.write { "holds" } else { "is written by --write, and holds" };
            comment(out, &format!("{} {state}:\n{text}", path.display()))?;
        }
        let mut beyond = projection.beyond.iter();
        beyond.try_for_each(|open| comment(out, &format!("Beyond the policy: {open}")))
    })?;
    Ok(0)
}
