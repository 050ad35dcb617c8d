//! `sandtrial report` and `diff`, which read saved results.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use sandtrial_core::report::{Report, Trial};
use sandtrial_engine::fleet;

use crate::output::{OutputArgs, PlainArgs};
use crate::render::{self, line};

#[derive(clap::Args)]
pub struct ReportArgs {
    /// Results saved as JSON: a file, a folder of *.json files, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Judge them against another standard: a TOML file, baseline, or none for promises alone
    #[arg(long, value_name = "STANDARD")]
    standard: Option<String>,
    /// Fail a result from this age on: seconds, or a number with s, m, h or d
    #[arg(long, value_name = "AGE", value_parser = crate::args::age)]
    max_age: Option<std::time::Duration>,
    /// Fail each machine that this file names, one on each line, and that has no result
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn report(args: ReportArgs) -> Result<u8> {
    let outputs = args.output.check()?;
    let expected = args.expect.as_deref().map(fleet::expected).transpose()?.unwrap_or_default();
    let terms = fleet::Terms::new(args.standard.as_deref(), args.max_age)?;
    let mut thinning = outputs.are_for_people().then(render::fleet::Thinning::default);
    let report = load(&args.files, &mut |trial, earlier| match &mut thinning {
        Some(thinning) => thinning.next(terms.hold(trial), earlier),
        None => terms.hold(trial),
    })?;
    let report = fleet::with_silent(report, &expected);
    outputs.write(&report)?;
    Ok(report.verdict.exit_code())
}

/// Judges saved results again, and says on stderr where they claimed something else.
fn load(files: &[PathBuf], keep: &mut dyn FnMut(Trial, &[Trial]) -> Trial) -> Result<Report> {
    let loaded = sandtrial_engine::results::load(files, keep)?;
    for what in &loaded.disagreements {
        let _ =
            writeln!(std::io::stderr(), "sandtrial: warning: {}; the evidence wins", line(what));
    }
    Ok(loaded.report)
}

const DIFF_EXITS: &str = "Exit codes: 0 all that was stopped still is, 1 something now gets through, \
                     2 bad input, 3 something can no longer be shown to be stopped.";

#[derive(clap::Args)]
#[command(after_help = DIFF_EXITS)]
pub struct DiffArgs {
    /// The earlier results: a file, a folder of *.json files, or - for standard input
    old: PathBuf,
    /// The later results, likewise; with several, each change is traced to the first that has it
    #[arg(required = true)]
    new: Vec<PathBuf>,
    #[command(flatten)]
    output: PlainArgs,
}

pub fn diff(args: DiffArgs) -> Result<u8> {
    let output = args.output.check()?;
    let whole = |file: &PathBuf| load(std::slice::from_ref(file), &mut |trial, _| trial);
    let named = |file: &PathBuf| Ok((file.display().to_string(), whole(file)?));
    let diff = sandtrial_core::diff::series(
        &whole(&args.old)?,
        &args.new.iter().map(named).collect::<Result<Vec<_>>>()?,
    );
    output.write(&diff, &|out| render::diff::write(&diff, out))?;
    Ok(diff.status.exit_code())
}
