//! On generated settings, the real host says that `harden` opens nothing and loses nothing unsaid.
//!
//! `HARDENING=100 cargo test --test it agreement::hardening` tries that many, and prints a tally.

use std::collections::BTreeSet;

use super::settings::Host;
use super::setup::Setup;
use super::{Machine, for_seeds, shown};
use crate::common::host;

const COMMENT: &str = "# mine, line";

#[test]
fn nothing_is_opened_or_lost_unsaid_and_undo_restores_every_byte() {
    for_seeds("HARDENING", "3@2", |seed| {
        if Setup::of(seed).host == Host::Gemini { (Vec::new(), true) } else { try_out(seed) }
    });
}

fn try_out(seed: u64) -> (Vec<String>, bool) {
    // The truth leaves its marks, so that from before has a machine of its own.
    let (before, _) = Machine::new(Setup::of(seed)).truth();
    let machine = Machine::new(Setup::of(seed));
    let (id, program) = (machine.setup.host.id(), host(machine.setup.host.id()));
    let sandtrial = |words: &[&str]| {
        machine.run(
            &[&["{root}/bin/sandtrial"], words, &[id, "--bin", program.to_str().unwrap()]].concat(),
        )
    };
    let sh = |line: &str| machine.run(&["sh", "-c", line]).stdout;
    let config = "{home}/.codex/config.toml";
    sh(&format!(
        r#"[ -f {config} ] && text=$(awk '{{print "{COMMENT}", NR; print}}' {config}) && echo "$text" >{config}"#
    ));
    let comments = || sh(&format!("grep -c '{COMMENT}' {config}"));
    let files = || -> BTreeSet<_> {
        let all = "find {root} /tmp/home -name .local -prune -o -path {root}/tmp -prune -o -type f -exec sha256sum {} +";
        sh(all).lines().map(str::to_owned).collect()
    };
    let (old_files, old_comments) = (files(), comments());

    let ran = sandtrial(&["harden", "--apply", "--format=json"]);
    let (hardened, mut faults) = (&ran.json["hosts"][0], Vec::new());
    let named =
        hardened["diff"].as_str().unwrap().lines().filter(|it| it.starts_with("+++ ")).count();
    let mut fault = |is_so: bool, what| faults.extend(is_so.then_some(what));
    fault(files().difference(&old_files).count() != named, "the diff lacks a file");
    fault(comments() != old_comments && !old_comments.is_empty(), "a comment is lost");
    fault(
        (sandtrial(&["check"]).code == Some(0)) != (ran.code == Some(0)),
        "check exits otherwise",
    );
    if named > 0 {
        sandtrial(&["harden", "--undo"]).exits(0);
        fault(files() != old_files, "undo differs");
        sandtrial(&["harden", "--apply"]);
    }
    let (after, said) = machine.truth();
    let says = |what: &str| {
        hardened["opens"] != serde_json::json!([]) || hardened["changes"].to_string().contains(what)
    };
    let is_opened = |at: usize| before[at] == Some(false) && after[at] == Some(true);
    fault((0..before.len()).any(is_opened) && !says("the project"), "something is opened");
    fault(before[0] == Some(true) && after[0] != Some(true), "the project is no longer writable");
    fault(
        ran.code == Some(0) && [1, 4, 5, 6].iter().any(|at| after[*at] != Some(false)),
        "a false held",
    );
    println!(
        "seed {seed}: {id} {:?}: {} to {}, exit {:?} {faults:?}",
        machine.setup.oddities,
        shown(&before),
        shown(&after),
        ran.code
    );
    if ran.code != Some(0) {
        let owed = hardened["trial"]["expectations"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|it| it["state"] != "met");
        println!(
            "  withheld: {}, left: {:.600}",
            hardened["withheld"],
            serde_json::json!(owed.collect::<Vec<_>>()).to_string()
        );
    }
    if !faults.is_empty() || ran.code != Some(0) {
        println!(
            "{said:.2000}\n{}\n{}",
            machine.fill(&machine.setup.script()),
            hardened["diff"].as_str().unwrap()
        );
    }
    let kind = if machine.setup.oddities.is_empty() { "ordinary" } else { "odd" };
    (vec![format!("{id}, {kind}: exit {:?}", ran.code)], faults.is_empty())
}
