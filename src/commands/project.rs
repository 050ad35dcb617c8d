//! `sandtrial project`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use sandtrial_core::text::quote;
use sandtrial_engine::Options;
use sandtrial_engine::gate::Gate;

use super::bench::versioned;
use super::run::refused;
use crate::args::PolicyArgs;
use crate::output::PlainArgs;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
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

pub fn run(args: Args) -> Result<u8> {
    let (output, mut options) = (args.output.check()?, Options::default());
    options.project = args.project;
    args.policy.apply(&mut options)?;
    let projection = Gate::new(&options).project(&args.host).map_err(|e| refused(e, &output))?;
    if args.write {
        projection.write_files()?;
    }
    let about = sandtrial_engine::hosts::all().find(|about| about.id == args.host);
    let program = about.and_then(|about| about.executable).unwrap_or("sandtrial");
    let words = std::iter::once(program).chain(projection.subcommand.as_deref());
    let line = quote(words.chain(projection.args.iter().map(String::as_str)));
    let comment = |out: &mut dyn Write, text: &str| {
        text.lines().try_for_each(|line| writeln!(out, "# {}", render::line(line)))
    };
    output.write(&versioned(&projection)?, &|out| {
        for (name, value) in &projection.env {
            write!(out, "{name}={} ", quote([value.as_str()]))?;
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
