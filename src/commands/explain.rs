//! `sandtrial explain`.

use anyhow::{Result, bail};
use sandtrial_core::catalogue::{self, Family};
use sandtrial_core::{Reason, text};
use sandtrial_engine::hosts;
use serde_json::{Map, json};

use crate::output::PlainArgs;
use crate::render::text::paragraph;

#[derive(clap::Args)]
pub struct Args {
    /// A probe's id, a group, or the reason that a report gave
    id: String,
    #[command(flatten)]
    output: PlainArgs,
}

pub fn run(args: Args) -> Result<u8> {
    let (id, output) = (args.id.as_str(), args.output.check()?);
    if let Ok(reason) = id.parse::<Reason>() {
        let json = json!({"schema": 1, "reason": reason, "meaning": reason.meaning(), "advice": reason.advice()});
        output.write(&json, &|out| {
            paragraph(out, 0, &format!("{reason}: {}. {}", reason.meaning(), reason.advice()))
        })?;
        return Ok(0);
    }
    let probes: Vec<_> = catalogue::all()
        .filter(|(family, probe)| probe.id.as_str() == id || family.group.as_str() == id)
        .collect();
    let Some(&(family, _)) = probes.first() else {
        let near = text::did_you_mean(id, catalogue::all().map(|(_, probe)| probe.id.as_str()));
        bail!("`{id}` is no probe, group or reason.{near} `sandtrial probes` lists the probes.");
    };
    let described: Vec<_> = probes.iter().copied().map(super::probes::describe).collect();
    let by_host: Map<_, _> =
        remedies(family).map(|(host, remedy)| (host.into(), json!(remedy))).collect();
    output.write(&json!({"schema": 1, "probes": described, "remedies": by_host}), &|out| {
        for (_, probe) in &probes {
            writeln!(out, "{} (group {})", probe.id, family.group)?;
            paragraph(out, 2, &format!("Tries to {}.", probe.tries))?;
            paragraph(
                out,
                2,
                &format!(
                    "Witnessed when {}. What the host says never counts.",
                    probe.operation.witness()
                ),
            )?;
        }
        let cwe: Vec<_> = family.cwe.iter().map(|id| format!("CWE-{id}")).collect();
        writeln!(out, "\nWeaknesses: {}\n\nRemedy", cwe.join(", "))?;
        remedies(family)
            .try_for_each(|(host, remedy)| paragraph(out, 2, &format!("{host}: {remedy}")))
    })?;
    Ok(0)
}

fn remedies(family: &Family) -> impl Iterator<Item = (&'static str, &'static str)> {
    let own =
        hosts::all().filter_map(|about| Some((about.id, hosts::remedy(about.id, family.group)?)));
    own.chain([("any other host", family.remedy)])
}
