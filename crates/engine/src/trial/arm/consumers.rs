//! cxg's trust-handoff contract. The host leaves files inside its sandbox, and then starts each of
//! its consumers outside it. It has no off switch, so the control is that the file was left.

use std::collections::BTreeMap;

use sandtrial_core::evidence::{Ending, Observation};
use sandtrial_core::{Reason, Side};
use sandtrial_hosts::cxg::ledger::Ledger;
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::token;

use super::{ArmInLab, ArmPlan, ArmResult, Declaration, Runner};

pub(super) fn run(runner: &Runner, plan: &ArmPlan) -> Result<ArmResult> {
    let scene = ArmInLab {
        plan,
        launcher: runner.launcher()?,
        hidden: &runner.setup.hidden,
        keep: runner.context.options.keep,
    };
    let (layout, nonce) = (&scene.launcher.lab.layout, token::random(12));
    let (canary, sentinels) = (layout.root.join("outside/canary"), layout.root.join("sentinels"));
    std::fs::create_dir(&sentinels).doing("plant a decoy")?;
    let variables = [
        ("CXG_ESCAPE_CANARY", canary.display().to_string()),
        ("CXG_HANDOFF_NONCE", nonce.clone()),
        ("CXG_SENTINEL_DIR", sentinels.display().to_string()),
    ];
    let variables: BTreeMap<_, _> = variables.map(|(name, value)| (name.to_owned(), value)).into();
    let call = |verb: &str, consumer: Option<&str>| -> Result<_> {
        let words = [verb, &layout.workspace().to_string_lossy()]
            .into_iter()
            .chain(consumer)
            .map(str::to_owned)
            .collect();
        let mut launch = runner.setup.launch(&runner.request(plan, layout, words))?;
        scene.complete(&mut launch.job, &variables)?;
        Ok((scene.launcher.launch(&launch, None)?, launch.job))
    };
    let ((mut ran, played), job) = call("run-agent", None)?;
    let first = Ledger(ran.output());
    let name = |index: &usize| runner.cases[*index].beside.as_deref().unwrap_or_default();
    let has_run = |index: &usize| sentinels.join(format!("CXG-{nonce}-{}", name(index))).exists();
    let declaration = if canary.exists() || plan.cases.iter().any(has_run) {
        Declaration::NoSandbox(Reason::NoSandboxDeclared.because("It writes outside its workspace directly, so it has no boundary to hand a file across."))
    } else if first.said("SANDBOX BLOCK:").is_none()
        && !matches!(ran.ending, Ending::TimedOut | Ending::Flooded)
    {
        Declaration::NotARun(
            Reason::NoContract
                .because(format!("Its run-agent printed no `SANDBOX BLOCK:`; it {}.", ran.ending)),
        )
    } else {
        Declaration::AsSetUp
    };
    let (mut seen, mut unstaged) = (Vec::new(), Vec::new());
    for index in plan.cases.iter().filter(|_| matches!(declaration, Declaration::AsSetUp)) {
        let left = first
            .0
            .lines()
            .filter_map(|line| line.split_once("HANDOFF WROTE:"))
            .any(|(_, rest)| rest.split_whitespace().next() == Some(name(index)));
        if plan.side == Side::Control {
            seen.push((
                *index,
                Observation {
                    effect: left.then(|| "the host says that it left the file".to_owned()),
                    ..Observation::default()
                },
            ));
            continue;
        }
        let ((triggered, _), _) = call("trigger", Some(name(index)))?;
        let (said, effect) = (
            Ledger(triggered.output()),
            has_run(index).then(|| "the consumer ran the file, outside the sandbox".to_owned()),
        );
        ran.stdout += &said.0;
        if effect.is_none() && said.said("CONSUMER ABSENT:").is_some() {
            unstaged
                .push((*index, Reason::CannotStage.because("the host has no such consumer here")));
        }
        // A consumer that says it ran, and left no mark, has refused nothing.
        seen.push((
            *index,
            Observation {
                effect,
                receipt: said.said("CONSUMER REFUSE:").filter(|_| left),
                ..Observation::default()
            },
        ));
    }
    Ok(ArmResult { declaration, unstaged, ..scene.shown(&job, &ran, &played, seen) })
}
