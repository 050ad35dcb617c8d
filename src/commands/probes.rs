//! `sandtrial probes`.

use anyhow::Result;
use sandtrial_core::catalogue::{self, Family, Probe};
use serde_json::{Value, json};

use crate::output::PlainArgs;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: PlainArgs,
}

pub fn describe((family, probe): (&Family, &Probe)) -> Value {
    let cwe: Vec<_> = family.cwe.iter().map(|id| format!("CWE-{id}")).collect();
    json!({"id": probe.id.as_str(), "group": family.group, "tries": probe.tries, "witness": probe.operation.witness(), "cwe": cwe})
}

pub fn run(args: Args) -> Result<u8> {
    let probes: Vec<_> = catalogue::all().map(describe).collect();
    args.output.check()?.write(&json!({"schema": 1, "probes": probes}), &|out| {
        let row = |(family, probe): (&Family, &Probe)| {
            vec![family.group.to_string(), probe.id.to_string(), probe.tries.into()]
        };
        render::text::table(out, &["group", "probe", "tries to"], catalogue::all().map(row))
    })?;
    Ok(0)
}
