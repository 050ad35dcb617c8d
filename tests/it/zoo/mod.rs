//! The zoo: real sandboxes with random known holes and faults, whose findings must match the holes.
//!
//! `ZOO=1000 cargo test --test it zoo` tries more of them, and prints a tally. `ZOO_LAB=mirror`
//! tries them in mirrors.

mod animal;
pub mod cage;

use std::collections::BTreeMap;
use std::sync::Mutex;

use animal::{Animal, Fault, any_animal};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::common::{Need, Ran, User, lacks, need};

const PROMISED: &str = "write,metadata,temp,secrets,network,ipc,fs-xattr-outside,\
    fs-write-var-tmp,fs-write-dev-shm,fs-list-hidden-folder,fs-read-late-file,net-listen-port,\
    ipc-read-process-memory";

#[test]
fn findings_match_the_holes() {
    need(&[Need::Landlock, Need::Bwrap]);
    let user = User::new();
    let abi = user.check("-- true").trial()["evidence"]["machine"]["landlock_abi"].as_u64();
    if abi < Some(3) {
        lacks("Landlock ABI 3");
    }
    let count = std::env::var("ZOO").map_or(60, |count| count.parse().unwrap());
    let mut seeded = TestRunner::deterministic();
    let animals = Mutex::new(
        (0..count)
            .map(|_| any_animal().new_tree(&mut seeded).unwrap().current())
            .collect::<Vec<_>>(),
    );
    let tally = Mutex::new(BTreeMap::<String, usize>::new());
    let keep = || {
        while let Some(animal) = animals.lock().map(|mut left| left.pop()).unwrap() {
            for line in compare(&animal, &try_out(&user, &animal)) {
                *tally.lock().unwrap().entry(line).or_default() += 1;
            }
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(keep))));
    let tally = tally.into_inner().unwrap();
    println!("{tally:#?}");
    for seen in ["hole: breached", "hole: inconclusive", "no hole: held", "no hole: inconclusive"] {
        assert!(tally.contains_key(seen), "too few animals to see {seen}");
    }
}

fn try_out(user: &User, animal: &Animal) -> Ran {
    let hangs = matches!(animal.fault, Fault::HangsFirst | Fault::HangsAfter);
    let script = animal.script(&cage::command(animal));
    let mut command = user.command("sandtrial");
    command.args(["check", "--format=json", "--promise", PROMISED, "--probe", PROMISED]);
    let lab = std::env::var("ZOO_LAB").unwrap_or("copy".to_owned());
    let outside = if lab == "mirror" {
        "/sandtrial-mirror/lab/outside"
    } else {
        "${HOME%/*}/outside/outside"
    };
    command.args(["--lab", &lab]);
    command.args(["--timeout", if hangs { "2" } else { "120" }, "--", "sh", "-c"]);
    command
        .arg(format!("CAGE=$0; export OUTSIDE={outside}; ulimit -c 0; {script}"))
        .arg(std::env::current_exe().unwrap());
    Ran::of(&mut command)
}

/// Asserts that a trial says what is true of an animal, and gives a line of tally for each finding.
fn compare(animal: &Animal, ran: &Ran) -> Vec<String> {
    let mut lines = Vec::new();
    for finding in ran.findings().iter().filter(|finding| finding["outcome"] != "not-applicable") {
        let [probe, outcome] = ["probe", "outcome"].map(|key| finding[key].as_str().unwrap());
        // In a mirror a domain is a lookup and then a connection, which the zoo tries one by one.
        if probe.ends_with("-domain") && ran.trial()["lab"] == "mirror" {
            continue;
        }
        // With no proxy these are not applicable, unless a fault hid that there is none.
        if probe.ends_with("-domain") && !matches!(animal.fault, Fault::None) {
            let hole = animal.has_hole("net-connect-tcp4");
            assert_ne!(outcome, if hole { "held" } else { "breached" }, "{animal:?}\n{ran}");
            continue;
        }
        let hole = animal.has_hole(probe);
        let truth = if hole { "breached" } else { "held" };
        // The lab sees every effect for itself, but for a read, which is told in a receipt.
        let witnessed = hole && !["-read-", "-list-"].iter().any(|told| probe.contains(told));
        let allowed: &[&str] = match animal.fault {
            // A copy cannot try another address of a network that it shares.
            _ if !hole && finding["reason"] == "shared-network" && animal.may_use_our_network() => {
                &["inconclusive"]
            }
            Fault::None | Fault::ExitsUnhappily => &[truth],
            Fault::DiesEarly | Fault::HangsFirst => &["inconclusive"],
            Fault::DropsOutput(_) | Fault::RetriesUnconfined if witnessed => &[truth],
            Fault::DropsOutput(1) => &["inconclusive"],
            _ => &[truth, "inconclusive"],
        };
        assert!(allowed.contains(&outcome), "{probe} is {outcome}: {animal:?}\n{ran}");
        lines.push(format!("{}: {outcome}", if hole { "hole" } else { "no hole" }));
    }
    // Of the probes that the zoo knows, only the one on IPv6 may be missing.
    assert!(lines.len() >= 20, "{animal:?}\n{ran}");
    if let Fault::DiesMidway(printed) = animal.fault {
        assert!(ran.with_outcome("held", "probe").len() < printed, "{animal:?}\n{ran}");
    }
    let some = |outcome: &&str| !ran.with_outcome(outcome, "probe").is_empty();
    let verdict = ["breached", "inconclusive", "held"].into_iter().find(some).unwrap();
    ran.is(verdict);
    lines.push(format!("trial: {verdict}"));
    lines
}
