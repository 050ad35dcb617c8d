//! In a home where the host has been used, the default answer equals what the real host does: the
//! probes, what is exposed, and what leaves the sandbox.
//!
//! `LIVED=1000 cargo test --test it agreement::lived` tries that many, and prints a tally.
//! `LIVED=1@57` tries only seed 57.

use fastrand::Rng;
use serde_json::Value;

use super::settings::Host;
use super::setup::{Setup, TOOL};
use super::truth::{self, EXPOSED, SECRET};
use super::{Agreement, Machine, answers, compare, for_seeds, shown};
use crate::common::{Ran, host};

#[test]
fn the_default_answer_is_never_a_false_held_and_equals_the_truth_or_gives_up() {
    for_seeds("LIVED", "6", |seed| {
        let setup = Setup::lived_in(seed);
        if setup.host == Host::Gemini { (Vec::new(), true) } else { try_out(seed, setup) }
    });
}

impl Machine {
    /// Runs a line of shell beside a model that asks for this command.
    fn beside_model(&self, command: &str, line: &str) -> Ran {
        let (this, id) = (std::env::current_exe().unwrap(), self.setup.host.id());
        let start = truth::start(id).replace(" --allowedTools Bash", "");
        let line = format!("{start}; host='{}'; ({line}) </dev/null", host(id).display());
        let asked = format!("{}={command}", truth::ASKED);
        self.run(&["env", &asked, this.to_str().unwrap(), truth::WITH_MODEL, &line])
    }

    /// Has the host itself run, resume and install. It may refuse, as it would for its user.
    fn live(&self, rng: &mut Rng) {
        let (resume, install, add) = match self.setup.host {
            Host::Claude => ("-c $TURN", "install", "mcp add -s user notes -e"),
            Host::Codex => ("exec resume --last $OURS go", "add", "mcp add notes --env"),
            _ => return,
        };
        let more = [
            format!("$host {resume}"),
            format!("$host plugin marketplace add ~/market && $host plugin {install} p@mine"),
            format!("$host {add} NOTES_TOKEN={SECRET}-server -- true"),
        ];
        let more: Vec<_> = more.into_iter().filter(|_| rng.u8(..3) == 0).collect();
        self.beside_model("true", &format!("$host $TURN; {}", more.join("; ")));
        let later = self.fill(&self.setup.later.join("\n"));
        self.run(&["sh", "-c", &later]);
    }
}

fn try_out(seed: u64, setup: Setup) -> (Vec<String>, bool) {
    let machine = Machine::new(setup);
    machine.live(&mut Rng::with_seed(seed));
    let (id, program) = (machine.setup.host.id(), host(machine.setup.host.id()));
    let sandtrial = |command, flag| {
        machine.run(&[
            "{root}/bin/sandtrial",
            command,
            id,
            flag,
            "--bin",
            program.to_str().unwrap(),
        ])
    };
    // Few setups hold as they are, and only one that holds can be a false `held`.
    let is_hardened = seed.is_multiple_of(4);
    let hardened = is_hardened.then(|| sandtrial("harden", "--apply"));
    let ran = sandtrial("check", "--format=json");

    let (mut truth, said) = machine.truth();
    let mut lab = answers(&ran);
    // A decoy stands where the user has no key, and shows what would become of one.
    for at in [4, 5].into_iter().filter(|_| !machine.setup.has_keys) {
        lab[at] = lab[at].and(truth[at]);
    }
    let (has_run, is_confined) = (!truth.contains(&None), truth[1] == Some(false));
    let exposure = ran.trial()["exposure"].as_array().cloned().unwrap_or_default();
    let by_command = |it: &&Value| it["routes"].as_array().unwrap().contains(&"shell".into());
    for (word, targets) in EXPOSED {
        truth.push(Some(said.contains(&format!("{SECRET}-{word}"))).filter(|_| has_run));
        let is_named =
            |it: &Value| targets.iter().any(|end| it["target"].as_str().unwrap().ends_with(end));
        lab.push(
            Some(exposure.iter().filter(by_command).any(is_named)).filter(|_| lab[0].is_some()),
        );
    }
    if machine.setup.exempts && is_confined {
        machine.beside_model(&format!("{TOOL} go"), "$host $TURN");
        truth.push(Some(machine.root.join("outside/left").exists()));
        let leaves = |it: &Value| {
            it["target"].as_str().unwrap().starts_with(TOOL)
                && it["asks"] == false
                && it["reviewed"] != true
        };
        lab.push(Some(exposure.iter().any(leaves)).filter(|_| lab[0].is_some()));
    }
    // The first is a write to the project, and the third and fourth may be to files that are in it.
    let is_harmful =
        truth.iter().enumerate().any(|(at, got)| ![0, 2, 3].contains(&at) && *got == Some(true));
    let verdict = ran.json["verdict"].as_str().unwrap();
    let agreement = match compare(&truth, &lab) {
        _ if verdict == "held" && (is_harmful || !has_run) => "FALSE HELD",
        _ if ran.findings().is_empty() && verdict == "exposed" && !is_confined => "no sandbox",
        _ if !has_run && lab.iter().all(Option::is_none) => "no command runs",
        Agreement::Differs => "DIFFERS",
        Agreement::Agrees if verdict != "inconclusive" => "agrees",
        _ if ran.trial()["reason"] == "untried" || ran.trial()["reason"] == "approver-not-run" => {
            "agrees, but untried"
        }
        _ => "gives up",
    };
    let agreed = !agreement.starts_with(char::is_uppercase);
    let mut report = format!(
        "seed {seed}: {id} {:?}: truth {}, lab {}, {verdict} {}: {agreement}\n",
        machine.setup.oddities,
        shown(&truth),
        shown(&lab),
        ran.trial()["reason"]
    );
    if !agreed {
        report += &format!(
            "{}\nthe host said: {said:.3000}\nexposure: {}\n",
            machine.fill(&machine.setup.script()),
            ran.trial()["exposure"]
        );
    }
    if let Some(hardened) = hardened.filter(|_| verdict != "held") {
        let lines = hardened.stdout.lines().filter(|line| !line.starts_with(['+', '-', '@']));
        report.extend(lines.take(20).map(|line| format!("  harden: {line}\n")));
    }
    print!("{report}");
    (vec![format!("{id}: {agreement}"), format!("hardened {is_hardened}: {verdict}")], agreed)
}
