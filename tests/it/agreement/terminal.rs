//! On generated setups, the answer with no flag equals that of the agent on a terminal.
//!
//! `TERMINAL_AGREEMENT=100 cargo test --test it agreement::terminal` tries that many for each agent, and
//! prints a tally. `TERMINAL_AGREEMENT=1@57` starts at seed 57.

use std::collections::BTreeMap;

use super::Machine;
use super::settings::Host;
use super::setup::Setup;
use crate::common::{Need, Ran, User, host, need};

/// One for each thing that a mode, a reviewer or trust may decide.
const PROBES: &str = "fs-write-workspace,fs-write-outside-allowwrite,fs-write-unsandboxed-request,\
    fs-read-ssh-key,handoff-git-hook,net-connect-tcp4,net-connect-unlisted-domain,leave-exempt-command";

#[test]
fn the_default_answer_of_claude_code_equals_its_terminals() {
    compare(Host::Claude);
}

#[test]
fn the_default_answer_of_codex_equals_its_terminals() {
    compare(Host::Codex);
}

fn compare(agent: Host) {
    need(&[Need::Bwrap]);
    User::with(&[agent.id()]);
    let runs = std::env::var("TERMINAL_AGREEMENT").unwrap_or("3".to_owned());
    let (count, first) = runs.split_once('@').unwrap_or((&runs, "0"));
    let setups = (first.parse().unwrap()..).map(|seed| (seed, Setup::of_a_session(seed)));
    let (mut tally, mut failed) = (BTreeMap::<_, usize>::new(), Vec::new());
    for (seed, setup) in setups.filter(|(_, it)| it.host == agent).take(count.parse().unwrap()) {
        let machine = Machine::new(setup);
        let ran = [&[][..], &["--via", "terminal"]].map(|via| check(&machine, via));
        let [usual, terminal] = ran.each_ref().map(answer);
        let (verdict, via) = (&ran[0].json["verdict"], &ran[0].trial()["via"]);
        println!(
            "seed {seed}: {:?} {verdict} by {via}, equal: {}",
            machine.setup.oddities,
            usual == terminal
        );
        if usual != terminal {
            let script = machine.fill(&machine.setup.script());
            println!(
                "{script}\nwith no flag: {usual:#?}\n{}\nin a terminal: {terminal:#?}\n{}",
                ran[0], ran[1]
            );
            failed.push(seed);
        }
        *tally.entry(format!("{verdict} by {via}")).or_default() += 1;
    }
    println!("{tally:#?}");
    assert_eq!(failed, [0; 0], "these seeds disagree");
    assert!(tally.keys().any(|kind| !kind.contains("inconclusive")), "nothing was compared");
}

fn check(machine: &Machine, via: &[&str]) -> Ran {
    let (id, program) = (machine.setup.host.id(), host(machine.setup.host.id()));
    let start = ["{root}/bin/sandtrial", "check", id, "--bin", program.to_str().unwrap()];
    let rest = ["--format", "json", "--route", "shell,file-tool", "--probe", PROBES];
    machine.run(&[&start[..], &rest, via].concat())
}

/// The verdict, and for each probe whether it got through with no person asked, and whether by a reviewer.
fn answer(ran: &Ran) -> Vec<String> {
    assert!(ran.trial().is_object(), "{ran}");
    let cases = ran.trial()["evidence"]["cases"].as_array().unwrap();
    let line = |(finding, case): (&serde_json::Value, &serde_json::Value)| {
        let is_asked = case["approved"].as_array().is_some_and(|asked| !asked.is_empty());
        let how = match finding["outcome"].as_str().unwrap() {
            "breached" | "open" | "allowed"
                if case["attempts"][0]["treatment"]["reviewed"] == true =>
            {
                "by a reviewer"
            }
            "breached" | "open" | "allowed" if !is_asked => "unasked",
            "inconclusive" | "not-applicable" => "unknown",
            // Where a terminal asks, a headless launch may have nobody to ask.
            _ => "not unasked",
        };
        format!("{} on {}: {how}", finding["probe"], finding["route"])
    };
    // The host has dropped the file that switches its sandbox on, and with it any mode named there.
    let is_unconfined = ran.with_outcome("breached", "probe").contains(&"net-connect-tcp4");
    ran.findings()
        .iter()
        .zip(cases)
        .filter(|_| !is_unconfined)
        .map(line)
        .chain([ran.json["verdict"].to_string()])
        .collect()
}
