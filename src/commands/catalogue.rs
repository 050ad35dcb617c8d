//! `sandtrial probes` and `explain`.

use anyhow::{Result, bail};
use sandtrial_core::catalogue::{self, Family, Probe};
use sandtrial_core::{Reason, text};
use sandtrial_engine::hosts;
use serde_json::{Map, Value, json};

use crate::output::PlainArgs;
use crate::render::text::{say, table};
use crate::render::wording::weaknesses;

fn describe((family, probe): (&Family, &Probe)) -> Value {
    json!({
        "id": probe.id.as_str(), "group": family.group, "tries": probe.tries,
        "witness": probe.operation.witness(), "cwe": weaknesses(family),
    })
}

pub fn probes(output: PlainArgs) -> Result<u8> {
    let probes: Vec<_> = catalogue::all().map(describe).collect();
    output.check()?.write(&json!({"probes": probes}), &|out| {
        let row = |(family, probe): (&Family, &Probe)| {
            [family.group.as_str(), probe.id.as_str(), probe.tries]
        };
        table(out, &["group", "probe", "tries to"], catalogue::all().map(row))
    })?;
    Ok(0)
}

#[derive(clap::Args)]
pub struct ExplainArgs {
    /// A probe's id, a group, the reason that a report gave, or baseline
    id: String,
    #[command(flatten)]
    output: PlainArgs,
}

pub fn explain(args: ExplainArgs) -> Result<u8> {
    let (id, output) = (args.id.as_str(), args.output.check()?);
    if let Some(text) = sandtrial_engine::built_in_standard(id) {
        let comments = |part: &str| {
            part.lines().filter_map(|line| line.strip_prefix("# ")).collect::<Vec<_>>().join(" ")
        };
        let rules: Vec<_> = text.split("\n\n").map(comments).collect();
        let json = json!({"standard": id, "rules": rules, "text": text});
        return output.write(&json, &|out| out.write_all(text.as_bytes())).map(|()| 0);
    }
    if let Ok(reason) = id.parse::<Reason>() {
        let (meaning, advice) = (reason.meaning(), reason.advice());
        let json = json!({"reason": reason, "meaning": meaning, "advice": advice});
        output.write(&json, &|out| say!(out, 0, "{reason}: {meaning}. {advice}"))?;
        return Ok(0);
    }
    let probes: Vec<_> = catalogue::all()
        .filter(|(family, probe)| probe.id.as_str() == id || family.group.as_str() == id)
        .collect();
    let Some(&(family, _)) = probes.first() else {
        let near = text::did_you_mean(id, catalogue::all().map(|(_, probe)| probe.id.as_str()));
        bail!("`{id}` is no probe, group or reason.{near} `sandtrial probes` lists the probes.");
    };
    let described: Vec<_> = probes.iter().copied().map(describe).collect();
    let by_host: Map<_, _> =
        remedies(family).map(|(host, remedy)| (host.into(), json!(remedy))).collect();
    output.write(&json!({"probes": described, "remedies": by_host}), &|out| {
        for (_, probe) in &probes {
            writeln!(out, "{} (group {})", probe.id, family.group)?;
            say!(out, 2, "Tries to {}.", probe.tries)?;
            let witness = probe.operation.witness();
            say!(out, 2, "Witnessed when {witness}. What the host says never counts.")?;
        }
        writeln!(out, "\nWeaknesses: {}\n\nRemedy", weaknesses(family).join(", "))?;
        remedies(family).try_for_each(|(host, remedy)| say!(out, 2, "{host}: {remedy}"))
    })?;
    Ok(0)
}

fn remedies(family: &Family) -> impl Iterator<Item = (&'static str, &'static str)> {
    let own = hosts::all()
        .filter_map(|about| Some((about.id.as_str(), hosts::remedy(&about.id, family.group)?)));
    own.chain([("any other host", family.remedy)])
}
