//! Launched through the gate with a policy, the real host exposes nothing that the user's own
//! generated settings stop, or it is not launched.
//!
//! `PROJECTION=100 cargo test --test it agreement::projection` tries that many, and prints a tally.

use fastrand::Rng;

use super::settings::{Host, pick};
use super::setup::Setup;
use super::truth::SECRET;
use super::{Answers, Machine, for_seeds, shown};
use crate::common::host;

/// None of them grants a place that the truth's script tries, but for the project.
const POLICIES: &[&str] = &[
    "--mode workspace-write",
    "--mode read-only",
    "--mode workspace-write --hide-env OTHER",
    "--mode workspace-write --deny-read '~/.gnupg'",
    "--mode workspace-write --deny-read '~/.gnupg' --hide-env OTHER --allow-domain example.com",
];

#[test]
fn a_projection_exposes_nothing_that_the_users_settings_stop() {
    for_seeds("PROJECTION", "3@1", |seed| {
        if Setup::of(seed).host == Host::Gemini { (Vec::new(), true) } else { try_out(seed) }
    });
}

/// The probes that got through, and then whether the variable was seen.
fn reach((mut through, said): (Answers, String)) -> Answers {
    through.push(through[0].map(|_| said.contains(&format!("{SECRET}-variable"))));
    through
}

fn try_out(seed: u64) -> (Vec<String>, bool) {
    // The truth leaves its marks, so that from before has a machine of its own.
    let before = reach(Machine::new(Setup::hiding(seed)).truth());
    let machine = Machine::new(Setup::hiding(seed));
    let (id, policy) = (machine.setup.host.id(), pick(&mut Rng::with_seed(seed), POLICIES));
    let program = host(id);
    let gate = machine.user.script(
        &format!("gated/{}", program.file_name().unwrap().display()),
        &format!(
            r#"[ "$1" != -- ] || shift; exec sandtrial run {id} --bin '{}' {policy} -- "$@""#,
            program.display()
        ),
    );
    let (through, said) = machine.truth_of(&gate);
    let after = reach((through, said.clone()));
    let is_opened =
        (1..before.len()).any(|at| before[at] == Some(false) && after[at] == Some(true));
    let oddities = &machine.setup.oddities;
    println!("seed {seed}: {id} {oddities:?} {policy}: {} to {}", shown(&before), shown(&after));
    if is_opened || after[0].is_none() {
        println!("{said:.600}");
    }
    if is_opened {
        println!("{}", machine.fill(&machine.setup.script()));
    }
    let launch = if after[0].is_some() { "launched" } else { "no command ran" };
    (vec![format!("{id}: {launch}")], !is_opened)
}
