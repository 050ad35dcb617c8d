//! `sandtrial hosts`, `doctor` and `selftest`: what this machine has, and what it can tell.

use std::io::{self, Write};

use anyhow::Result;
use sandtrial_core::Verdict;
use sandtrial_core::report::Trial;
use sandtrial_engine::doctor::Check;
use sandtrial_engine::hosts::{self, Listing};
use serde_json::json;

use crate::args::LabArgs;
use crate::output::PlainArgs;
use crate::progress;
use crate::render::text::{say, table};
use crate::render::{self};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lab: LabArgs,
    #[command(flatten)]
    output: PlainArgs,
}

pub fn hosts(args: Args) -> Result<u8> {
    let output = args.output.check()?;
    let hosts = hosts::list(&args.lab.options())?;
    let row = |host: &Listing| {
        let routes: Vec<_> = host.routes.iter().map(|route| route.as_str()).collect();
        let found = if host.installed { "yes" } else { "no" };
        let installed = host.version.as_deref().unwrap_or(found);
        [host.id, host.name, installed, host.verified, &routes.join(" ")].map(String::from)
    };
    output.write(&json!({"hosts": hosts}), &|out| {
        let heads = ["id", "host", "installed", "verified on", "routes"];
        table(out, &heads, hosts.iter().map(row))?;
        writeln!(out, "\nAny wrapper is a host too: sandtrial check -- WRAPPER...")
    })?;
    Ok(0)
}

pub fn doctor(args: Args) -> Result<u8> {
    let output = args.output.check()?;
    let checks = sandtrial_engine::doctor::examine(&args.lab.options())?;
    let ok = checks.iter().all(|check| check.ok || !check.is_needed);
    output.write(&json!({"ok": ok, "checks": checks}), &|out| {
        checks.iter().try_for_each(|check| show(check, out))
    })?;
    Ok(if ok { 0 } else { 3 })
}

pub fn selftest(args: Args) -> Result<u8> {
    let (output, options) = (args.output.check()?, args.lab.options());
    let twins = progress::showing(|progress| sandtrial_engine::selftest(&options, progress))?;
    let mirror = sandtrial_engine::doctor::mirror(&options)?;
    let wrong = || twins.iter().filter(|(trial, expected)| trial.verdict != *expected);
    let passed = wrong().next().is_none();
    let rows = twins.iter().map(|(trial, expected)| {
        json!({"twin": trial.configuration, "expected": expected, "verdict": trial.verdict, "reason": trial.reason})
    });
    let trials: Vec<_> = twins.iter().map(|(trial, _)| trial).collect();
    let json = json!({"passed": passed, "twins": rows.collect::<Vec<_>>(), "trials": trials, "mirror": mirror});
    output.write(&json, &|out| {
        let can = if passed { "can" } else { "cannot" };
        writeln!(out, "This machine {can} tell a real sandbox from a decorative one.\n")?;
        let row = |(trial, expected): &(Trial, Verdict)| {
            let mark = if trial.verdict == *expected { "ok" } else { "WRONG" };
            [&trial.configuration, expected.as_str(), trial.verdict.as_str(), mark]
                .map(String::from)
        };
        table(out, &["twin", "expected", "came out", ""], twins.iter().map(row))?;
        writeln!(out)?;
        show(&mirror, out)?;
        wrong()
            .try_for_each(|(trial, _)| writeln!(out).and_then(|()| render::text::trial(trial, out)))
    })?;
    // A twin that proved nothing shows a limit of the machine. Any other surprise is a wrong answer.
    let unproved = wrong().all(|(trial, _)| trial.verdict.exit_code() == 3);
    let failure = if unproved { 3 } else { 1 };
    Ok(if passed { 0 } else { failure })
}

fn show(check: &Check, out: &mut dyn Write) -> io::Result<()> {
    let mark = if check.ok { "ok" } else { "MISSING" };
    writeln!(out, "{mark:8}{:17}{}", check.name, render::line(&check.found))?;
    check.fix.iter().try_for_each(|fix| say!(out, 8, "{fix}"))
}
