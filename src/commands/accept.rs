//! `sandtrial accept`.

use std::path::PathBuf;

use anyhow::Result;
use sandtrial_core::ExposureKind;
use sandtrial_engine::{Acceptance, Accepted, Options};
use serde_json::json;

use crate::output::{Plain, PlainArgs};
use crate::render::text::say;

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 it was written, 2 nothing was.")]
pub struct Args {
    /// A path, variable, command, domain, host or flag, or a probe, group or route
    #[arg(value_name = "TARGET", allow_hyphen_values = true)]
    target: String,
    /// Why; every report that relies on the exception repeats it
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Accept it for this host alone
    #[arg(long, value_name = "HOST")]
    host: Option<String>,
    /// Accept one kind of access alone: read, variable, write, network, socket or leave
    #[arg(long, value_name = "KIND")]
    only: Option<ExposureKind>,
    /// Its last day, such as 2030-01-31 [default: it does not expire]
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// The project that a relative path lies in [default: the current directory]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// An argument that the host gets in production, as --host-arg=ARG
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    host_arg: Vec<String>,
    /// The format of what is printed [default: text]
    #[arg(long, value_name = "FORMAT", value_enum)]
    format: Option<Plain>,
}

pub fn run(args: Args) -> Result<u8> {
    let Args { target, reason, host, only, until, .. } = args;
    let mut options = Options::default();
    (options.project, options.host_args) = (args.project, args.host_arg);
    let Accepted { exception, file } =
        sandtrial_engine::accept(Acceptance { target, reason, host, only, until }, &options)?;
    let json = json!({
        "file": file, "target": exception.covers, "reason": exception.reason,
        "only": exception.only, "host": exception.host, "project": exception.project,
        "expires": exception.expires,
    });
    PlainArgs::to_stdout(args.format).write(&json, &|out| {
        let host = exception.host.as_ref().map_or("every host", String::as_str);
        let project = exception.project.as_ref().map(|folder| format!(" in {folder}"));
        say!(out, 0, "Accepted {exception}")?;
        say!(out, 0, "That is for {host}{}, and is written in {file}.", project.unwrap_or_default())
    })?;
    Ok(0)
}
