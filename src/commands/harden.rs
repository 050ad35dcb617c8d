//! `sandtrial harden`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use sandtrial_core::Reason;
use sandtrial_core::text::clean;
use sandtrial_engine::harden::{Hardened, ManagedPolicy};
use sandtrial_engine::{Host, Options};

use crate::args::{LabArgs, LaunchArgs};
use crate::output::{Plain, PlainArgs};
use crate::progress;
use crate::render::text::{self, say};
use crate::render::{summary, wording};

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 the standard holds with the changes, 1 it does not, 2 bad input or a file was not written."
)]
pub struct Args {
    /// An adapter's id [default: every installed host]
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    /// Restore what the last --apply changed, unless a file has been edited since
    #[arg(long, conflicts_with_all = ["apply", "output", "as_managed", "work", "allow_domain"])]
    undo: bool,
    /// A domain that commands may reach, besides the registries of the project's toolchains
    #[arg(long, value_name = "DOMAIN", conflicts_with = "as_managed")]
    allow_domain: Vec<String>,
    /// A command of yours: also grant the least under which it passes
    #[arg(long, value_name = "COMMAND", conflicts_with = "as_managed")]
    work: Vec<String>,
    /// Change your own settings files, and keep a backup of each
    #[arg(long, conflicts_with = "output")]
    apply: bool,
    /// Write the hardened files in this folder, and leave yours as they are
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Write managed policies for the standard in this folder, and prove them under every drill
    #[arg(long, value_name = "DIR", conflicts_with_all = ["apply", "output", "managed"])]
    as_managed: Option<PathBuf>,
    /// The format of what is printed [default: text]
    #[arg(long, value_name = "FORMAT", value_enum)]
    format: Option<Plain>,
    #[command(flatten)]
    standard: crate::args::StandardArgs,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    lab: LabArgs,
}

#[derive(serde::Serialize)]
struct Done {
    #[serde(flatten)]
    hardened: Hardened,
    /// The files that were written, and the backups of those that they replace.
    written: Vec<String>,
    backups: Vec<String>,
    error: Option<String>,
}

pub fn run(args: Args) -> Result<u8> {
    let mut options = args.lab.options();
    args.launch.apply(&mut options);
    args.standard.apply(&mut options);
    (options.allow_domains, options.work) = (args.allow_domain, args.work);
    if args.undo {
        let restored = sandtrial_engine::harden::undo(&args.hosts, &options)?;
        let said = |out: &mut dyn Write| say!(out, 0, "Restored {}.", restored.join(", "));
        return PlainArgs::to_stdout(args.format)
            .write(&serde_json::json!({"restored": restored}), &said)
            .map(|()| 0);
    }
    if let Some(folder) = &args.as_managed {
        return managed(&args.hosts, folder, &options, args.format);
    }
    let hosts: Vec<_> = args.hosts.into_iter().map(Host::Named).collect();
    let mut all =
        progress::showing(|progress| sandtrial_engine::harden::harden(&hosts, &options, progress))?;
    all.retain(|one| !(one.trial.discovered && one.trial.reason == Some(Reason::NotInstalled)));
    let finish = |hardened: Hardened| {
        let own = hardened.files.iter().map(|file| file.shown.clone());
        let saved = match &args.output {
            Some(folder) => hardened.save(folder).map(|written| (written, Vec::new())),
            None if args.apply => hardened.apply().map(|backups| (own.collect(), backups)),
            None => Ok(Default::default()),
        };
        let error = saved.as_ref().err().map(|error| format!("{error:#}"));
        let (written, backups) = saved.unwrap_or_default();
        Done { hardened, written, backups, error }
    };
    let all: Vec<_> = all.into_iter().map(finish).collect();
    PlainArgs::to_stdout(args.format).write(&serde_json::json!({"hosts": all}), &|out| {
        if all.is_empty() {
            writeln!(out, "No host with settings of its own is on PATH. `sandtrial hosts` lists those that sandtrial knows.")?;
        }
        all.iter().enumerate().try_for_each(|(number, done)| {
            write!(out, "{}", if number == 0 { "" } else { "\n" })?;
            write(done, out)
        })
    })?;
    let fails = all.is_empty() || all.iter().any(|done| !done.hardened.holds);
    Ok(if all.iter().any(|done| done.error.is_some()) { 2 } else { u8::from(fails) })
}

fn managed(
    hosts: &[String],
    folder: &Path,
    options: &Options,
    format: Option<Plain>,
) -> Result<u8> {
    let all = progress::showing(|progress| {
        sandtrial_engine::harden::as_managed(hosts, folder, options, progress)
    })?;
    PlainArgs::to_stdout(format).write(&serde_json::json!({"hosts": all}), &|out| {
        all.iter().try_for_each(|ManagedPolicy { host, holds, written, install_in, note, report }| {
            match holds {
                true => say!(out, 0, "{host}: Wrote {}, for {install_in}. They meet the standard, and no drill opens what the host can lock.", written.join(", "))?,
                false => say!(out, 0, "{host}: The files were not proved, so none was written.")?,
            }
            note.iter().filter(|_| *holds).try_for_each(|note| say!(out, 0, "Note: {note}."))?;
            text::write(report, out).and_then(|()| writeln!(out))
        })
    })?;
    Ok(u8::from(all.iter().any(|policy| !policy.holds)))
}

fn write(Done { hardened, written, backups, error }: &Done, out: &mut dyn Write) -> io::Result<()> {
    let Hardened { holds, changes, diff, lines, breaks, withheld, trial, files, .. } = hardened;
    let state = if files.is_empty() { "As it is" } else { "With these changes" };
    let ending = if *holds {
        "a trial shows that it meets the standard"
    } else {
        "it does not meet the standard"
    };
    say!(out, 0, "{}: {state}, {ending}.", wording::host(trial))?;
    for (verb, objects) in changes {
        say!(out, 2, "{verb} {}", objects.join(if *verb == "Mends" { " " } else { ", " }))?;
    }
    if !diff.is_empty() {
        writeln!(out, "\n{}\n", clean(diff).trim_end())?;
    }
    withheld
        .iter()
        .try_for_each(|why| say!(out, 2, "The changes that were tried are not offered: {why}."))?;
    text::what_is_left(trial, out)?;
    if !breaks.is_empty() {
        let work: Vec<_> = breaks.iter().map(|probe| summary::work(probe)).collect();
        say!(out, 0, "This works now, and fails with the changes: {}.", work.join(", "))?;
    }
    for (verb, list) in [("opens", &hardened.opens), ("stops", &hardened.stops)] {
        if !list.is_empty() {
            say!(out, 0, "The trials before and after show that it {verb}: {}.", list.join("; "))?;
        }
    }
    hardened.notes.iter().try_for_each(|note| say!(out, 0, "Note: {note}"))?;
    if let Some(lines) = lines {
        writeln!(out, "\nAdd this by hand to {}", clean(lines).trim_end())?;
    }
    match error {
        Some(error) => say!(out, 0, "Not written: {error}."),
        None if files.is_empty() => Ok(()),
        None if written.is_empty() => {
            say!(out, 0, "Nothing was written. Next: sandtrial harden {} --apply", trial.host.id)
        }
        None if backups.is_empty() => say!(out, 0, "Wrote {}.", written.join(", ")),
        None => {
            say!(
                out,
                0,
                "Wrote {}. The old text is in {}, and --undo restores it.",
                written.join(", "),
                backups.join(", ")
            )
        }
    }
}
