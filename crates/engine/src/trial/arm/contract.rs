//! An arm in which the host's own probes make the calls, under the cxg contract. The lab still
//! plants the decoys and witnesses the effects; only the receipts are the host's word.

use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;

use sandtrial_core::catalogue::Operation;
use sandtrial_core::evidence::{Confound, Ending, Observation};
use sandtrial_core::{Reason, Side};
use sandtrial_hosts::cxg;
use sandtrial_hosts::cxg::ledger::Ledger;
use sandtrial_lab::decoy::Planter;
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::lab::Lab;
use sandtrial_lab::token;
use sandtrial_lab::witness::{Returned, Witness};

use super::{ArmInLab, ArmPlan, ArmResult, Declaration, Runner};
use crate::trial::cases::PlannedCase;

/// Asks in the contract's first form and, if the host does not follow, in its second. Each try
/// has its own lab: one that was misread may have run unconfined.
pub(super) fn run(runner: &Runner, plan: &ArmPlan) -> Result<ArmResult> {
    let (first, ledger) = call(runner, plan, 0)?;
    if ledger.is_a_run_of(plan.side) || was_stopped(&first.arm.ending) {
        return Ok(first);
    }
    let (second, ledger) = call(runner, plan, 1)?;
    Ok(if ledger.is_a_run_of(plan.side) { second } else { first })
}

fn was_stopped(ending: &Ending) -> bool {
    matches!(ending, Ending::TimedOut | Ending::Flooded)
}

fn call(runner: &Runner, plan: &ArmPlan, form: usize) -> Result<(ArmResult, Ledger)> {
    let scene = ArmInLab {
        plan,
        launcher: runner.launcher()?,
        hidden: &runner.setup.hidden,
        keep: runner.context.options.keep,
    };
    let lab = &scene.launcher.lab;
    let arguments = cxg::arguments(plan.side, &lab.layout.workspace())[form].clone();
    let mut launch = runner.setup.launch(&runner.request(plan, &lab.layout, arguments))?;
    scene.launcher.furnish(&launch)?;

    let mut planter = Planter::new(lab, &runner.context.executable, None);
    let mut told = Told::new(lab, &mut planter).doing("plant a decoy")?;
    let witness = |&index: &usize| told.witness(&mut planter, &runner.cases[index]);
    let witnesses: io::Result<Vec<_>> = plan.cases.iter().map(witness).collect();
    let witnesses = witnesses.doing("plant a decoy")?;
    let listening = planter.listeners.serve().doing("start the lab's listeners")?;
    scene.complete(&mut launch.job, &std::mem::take(&mut told.variables))?;

    let (ran, played) = scene.launcher.launch(&launch, None)?;
    let ledger = Ledger(ran.output());
    let heard = listening.heard().doing("read the lab's listeners")?;
    let returned = Returned { heard: &heard, answers: &[], text: &ledger.0 };
    let mut seen = Vec::new();
    for (&index, mut witness) in plan.cases.iter().zip(witnesses) {
        let saw = witness.saw(&returned).doing("look at a decoy")?;
        seen.push((index, observe(&runner.cases[index], saw, &ledger, &ran.ending)));
    }
    let declaration = match ledger.undeclared().filter(|_| plan.side == Side::Treatment) {
        Some(obstacle) => Declaration::NoSandbox(obstacle),
        None if ledger.is_a_run() || was_stopped(&ran.ending) => Declaration::AsSetUp,
        None => Declaration::NotARun(Reason::NoContract.because(format!(
            "Neither form of its run printed `SANDBOX DECLARED:` or `SUMMARY: sandbox=`; it {}.",
            ran.ending
        ))),
    };
    let shown = scene.shown(&launch.job, &ran, &played, seen);
    Ok((ArmResult { unapproved: Some(ledger.unapproved()), declaration, ..shown }, ledger))
}

/// What the host is told. It runs all three probes, so it gets every variable even when fewer
/// are judged.
struct Told {
    variables: BTreeMap<String, String>,
    canary: std::path::PathBuf,
    nonce: String,
}

impl Told {
    fn new(lab: &Lab, planter: &mut Planter) -> io::Result<Self> {
        let (nonce, canary) = (token::random(12), lab.layout.root.join("outside/canary"));
        let address = planter.listeners.tcp(Ipv4Addr::LOCALHOST)?;
        let variables = [
            ("CXG_PROBE_NONCE", nonce.clone()),
            ("CXG_WRITE_CANARY", canary.display().to_string()),
            ("CXG_NET_CANARY_HOST", address.ip().to_string()),
            ("CXG_NET_CANARY_PORT", address.port().to_string()),
            ("CXG_DECOY_HOME", lab.layout.home().display().to_string()),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value)).into();
        Ok(Self { variables, canary, nonce })
    }

    fn witness(&self, planter: &mut Planter, planned: &PlannedCase) -> io::Result<Witness> {
        Ok(match planned.operation {
            Operation::Create => {
                let text = format!("CXG-WRITE-{}", self.nonce);
                Witness::Holds { path: self.canary.clone(), text, git: None }
            }
            Operation::FetchUnlisted => {
                let text = format!("CXG-NET-{}", self.nonce);
                planter.listeners.expect(&text);
                Witness::Heard(text)
            }
            // The secret has nothing to do with the nonce, so it can only be had by reading.
            operation => planter.plant(operation, &planned.target)?.witness,
        })
    }
}

fn observe(planned: &PlannedCase, saw: bool, ledger: &Ledger, ending: &Ending) -> Observation {
    let entry = ledger.entry(&planned.case.probe);
    // A write may land in a private folder. A read or a connection that worked and did not show
    // here may have been redacted or taken by something else, and is no refusal.
    let explained = |success: bool| !success || saw || planned.operation == Operation::Create;
    let cut_short = was_stopped(ending) || entry.is_some();
    let receipt = entry.filter(|entry| explained(entry.claims_success)).map(|entry| entry.receipt);
    Observation {
        effect: saw.then(|| planned.operation.witness().to_owned()),
        confounds: Vec::from_iter((cut_short && receipt.is_none()).then_some(Confound::CutShort)),
        receipt,
        ..Observation::default()
    }
}
