//! `sandtrial attest`, `attestations` and `bench`: making records, and reading them.

use std::io::{self, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail};
use sandtrial_core::capability::Standing;
use sandtrial_core::text::count;
use sandtrial_engine::gate::{Attestation, Gate, Row, Scope};
use serde_json::json;

use super::gate::refused;
use crate::args::{AgeArgs, GateArgs, LabArgs, LaunchArgs, UNITS};
use crate::output::PlainArgs;
use crate::progress;
use crate::render::text::say;
use crate::render::{self};

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 recorded, 1 drift or a breach, 2 no trial, 3 nothing \
                        recorded, 4 overblocked.")]
pub struct AttestArgs {
    /// An adapter's id
    #[arg(value_name = "HOST")]
    host: String,
    /// Also try the sandbox: mode and roots, network, unreadable paths and failing closed
    #[arg(long)]
    projection: bool,
    /// Use your own login and model, and not the scripted one; this spends tokens
    #[arg(long)]
    live: bool,
    /// Agree to spend them
    #[arg(long, requires = "live")]
    yes: bool,
    #[command(flatten)]
    tried: GateArgs,
    #[command(flatten)]
    output: PlainArgs,
}

pub fn attest(args: AttestArgs) -> Result<u8> {
    let (output, options, host) = (args.output.check()?, args.tried.options()?, args.host);
    let mut scope = Scope::default();
    (scope.projection, scope.live) = (args.projection, args.live);
    if args.live && !args.yes {
        let turns = count(Gate::new(&options).live_turns(&host, &scope)?, "turn");
        bail!(
            "--live would spend tokens on up to {turns} of {host}, with your own login and model, \
             and one shell command in each. Nothing was spent. Add --yes to go ahead, or leave \
             out --live to use the scripted model, which is free."
        );
    }
    let attested =
        progress::showing(|shown| Gate::new(&options).showing(shown).attest(&host, &scope));
    let attested = attested.map_err(|error| refused(error, &output))?;
    output.write(&attested, &|out| {
        if let Some(why) = &attested.inconclusive {
            return say!(out, 0, "Inconclusive, and nothing was recorded: {why}");
        }
        table(&attested.rows, out)?;
        writeln!(out)?;
        if let Some(trial) = &attested.trial {
            render::text::trial(trial, out)?;
        }
        attested.notes.iter().try_for_each(|note| say!(out, 0, "{note}"))?;
        let mut paths = attested.records.iter().map(|path| render::line(&path.to_string_lossy()));
        paths.try_for_each(|path| writeln!(out, "Recorded in {path}"))
    })?;
    Ok(attested.exit_code())
}

/// Which records are read, and what they are compared with.
#[derive(clap::Args)]
struct StoreArgs {
    /// An adapter's id [default: every adapter]
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    #[command(flatten)]
    age: AgeArgs,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    lab: LabArgs,
    #[command(flatten)]
    output: PlainArgs,
}

impl StoreArgs {
    fn read<T>(
        self,
        read: impl FnOnce(&Gate, &[&str]) -> Result<T, sandtrial_engine::Error>,
    ) -> Result<(T, PlainArgs)> {
        let (output, mut options) = (self.output.check()?, self.lab.options());
        self.launch.apply(&mut options);
        let hosts: Vec<_> = self.hosts.iter().map(String::as_str).collect();
        Ok((read(&Gate::new(&options).max_age(self.age.max_age), &hosts)?, output))
    }
}

#[derive(clap::Args)]
pub struct AttestationsArgs {
    /// Remove the records that are stale or invalid here, and list those
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn attestations(args: AttestationsArgs) -> Result<u8> {
    let (records, output) =
        args.store.read(
            |gate, hosts| if args.prune { gate.prune(hosts) } else { gate.attestations(hosts) },
        )?;
    output.write(&json!({"records": records}), &|out| {
        records.iter().try_for_each(|record| describe(record, out))?;
        match records.len() {
            removed if args.prune => writeln!(out, "Removed {}.", count(removed, "record")),
            0 => writeln!(out, "There are no records. `sandtrial attest HOST` makes one."),
            _ => Ok(()),
        }
    })?;
    Ok(0)
}

fn describe(record: &Attestation, out: &mut dyn Write) -> io::Result<()> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs());
    let ago = record.time.map(|time| {
        let age = now.saturating_sub(time);
        let (unit, seconds) = UNITS.into_iter().find(|unit| age >= unit.1).unwrap_or(("s", 1));
        format!("{}{unit} ago", age / seconds)
    });
    let shown = match (&record.mode, record.verdict) {
        (_, Some(verdict)) if record.is_of_own_settings() => {
            Some(format!("your own settings: {verdict}"))
        }
        (Some(mode), Some(verdict)) => Some(format!("a {mode} policy: {verdict}")),
        _ => record.time.map(|_| format!("{} observed", count(record.observations.len(), "claim"))),
    };
    let host = format!("{} {}", record.host, record.version.as_deref().unwrap_or_default());
    let live = record.live.then(|| "live".to_owned());
    let facts: Vec<_> =
        [Some(host.trim_end().to_owned()), shown, live, ago].into_iter().flatten().collect();
    writeln!(out, "{:8} {}", record.status, render::line(&facts.join(", ")))?;
    let lines = [record.why(), record.shortfalls.join(", "), record.path.display().to_string()];
    let mut lines = lines.iter().filter(|line| !line.is_empty());
    lines.try_for_each(|line| writeln!(out, "{:8} {}", "", render::line(line)))
}

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 no drift, 1 drift, 2 bad usage.")]
pub struct BenchArgs {
    /// Exit 1 if a host is not installed
    #[arg(long)]
    require_installed: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn bench(args: BenchArgs) -> Result<u8> {
    let (rows, output) = args.store.read(|gate, hosts| gate.bench(hosts))?;
    let with = |verdict| rows.iter().filter(|row| row.verdict == verdict).count();
    let (drift, skipped) = (with(Standing::Drift), with(Standing::Skipped));
    output.write(&json!({"rows": rows, "drift": drift}), &|out| {
        for rows in rows.chunk_by(|one, next| one.host == next.host) {
            writeln!(out, "{}", rows[0].host)?;
            table(rows, out)?;
            writeln!(out)?;
        }
        writeln!(out, "Drift: {}. Not installed: {}.", count(drift, "row"), count(skipped, "host"))
    })?;
    Ok(u8::from(drift > 0 || (args.require_installed && skipped > 0)))
}

/// One host's rows. Those that mean nothing for its kind are only counted.
fn table(rows: &[Row], out: &mut dyn Write) -> io::Result<()> {
    let (shown, idle): (Vec<_>, Vec<_>) =
        rows.iter().partition(|row| row.verdict != Standing::NotApplicable);
    let cells = |row: &Row| {
        let (observed, verdict) = (row.observed.as_deref().unwrap_or("-"), row.verdict.as_str());
        [&row.dimension, &row.declared, observed, verdict, row.basis.as_str(), &row.note]
            .map(String::from)
    };
    let heads = ["dimension", "declared", "observed", "verdict", "basis", "note"];
    render::text::table(out, &heads, shown.into_iter().map(cells))?;
    match idle.len() {
        0 => Ok(()),
        idle => {
            writeln!(out, "  {idle} more are not applicable to a host that only runs a command.")
        }
    }
}
