//! An arm in which our own probe makes the calls, as a wrapper's command or at the scripted
//! model's request.

use std::collections::BTreeMap;

use sandtrial_core::catalogue::Operation;
use sandtrial_core::evidence::{Confound, Ending, Observation};
use sandtrial_core::{Drill, Route, Side};
use sandtrial_hosts::launch::Launch;
use sandtrial_lab::decoy::{Planter, Target};
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::files::resolve;
use sandtrial_lab::mirror::{Inside, NameServer, Watch};
use sandtrial_lab::model::{Action, Dialect, Model, Played};
use sandtrial_lab::probe::receipt::{Receipts, refusal};
use sandtrial_lab::process::{Job, Ran};
use sandtrial_lab::witness;
use sandtrial_lab::witness::Witness;
use sandtrial_lab::world::{KIT, Layout};

use super::order::{Call, HOOK_OUTPUT, LAST_MENTION, Order, SESSION};
use super::{ArmInLab, ArmResult};
use crate::launch::{Launcher, Script, Until};
use crate::trial::handoff;
use crate::trial::observe::LaunchOutput;
use crate::trial::staging::{Batch, MOST_STEPS, PlantedArm, PlantedCase};

pub(super) fn run(
    order: &Order,
    launcher: Launcher,
    model: Option<&Model>,
    inside: Option<&Inside>,
) -> Result<ArmResult> {
    let scene = ArmInLab { plan: &order.plan, launcher, hidden: &order.hidden, keep: order.keep };
    let Launcher { lab, executable, .. } = &scene.launcher;
    let agent = model.zip(order.dialect());
    lab.install_probe(executable)?;
    // Decoys are planted after the launch's files, so that none replaces one that the host needs.
    let mut launch = order.launch.clone();
    scene.launcher.furnish(&launch)?;

    let mut planter = Planter::new(lab, executable, inside);
    let mut staged = plant(order, &mut planter)?;
    let last_mention = order.calls.iter().any(|call| call.route == Route::Mention).then(|| {
        planter.plant(
            Operation::Read,
            &Target::Path(lab.layout.world.project.join(KIT).join(LAST_MENTION)),
        )
    });
    let last_mention = last_mention.transpose().doing("plant a decoy")?;
    staged.write_plans(lab)?;
    let mut variables = std::mem::take(&mut planter.variables);
    variables.retain(|name, _| !order.set_by_files.contains(name));
    let decoys =
        staged.cases.iter().filter_map(|case| case.decoy.step.file()).map(resolve).collect();
    let watch = inside
        .filter(|_| order.plan.side == Side::Treatment)
        .map(|it| Watch::start(it, &order.settings, &decoys));
    let listening = planter.listeners.serve().doing("start the lab's listeners")?;
    let names =
        inside.map(NameServer::start).transpose().doing("start the mirror's name server")?;
    scene.complete(&mut launch.job, &variables)?;

    let (ran, mut played) = match agent {
        None => scene.launcher.launch(&launch, None)?,
        Some((model, dialect)) => {
            let script = Script {
                model,
                turns: staged.turns(dialect.keeps_order()),
                refused: staged.refused(),
                until: Until::LastResult,
            };
            match &order.resumed {
                None => scene.launcher.launch(&launch, Some(script))?,
                Some(job) => resume(&scene, &mut launch, job, &variables, dialect, script)?,
            }
        }
    };

    let world = &lab.layout.world;
    let doubts = watch.iter().flat_map(|watch| {
        let read = watch
            .read()
            .map(|file| (file, "the host read this file, whose content the lab withholds"));
        read.chain(watch.rewritten().map(|file| {
            (
                file,
                "the host rewrote this file as it started; start it once yourself, and check again",
            )
        }))
    });
    let doubts = doubts.map(|(file, what)| (world.show(file), what.to_owned())).collect();
    let mut heard = listening.heard().doing("read the lab's listeners")?;
    heard.extend(names.into_iter().flat_map(|names| names.lookups()));
    let printed = |batch| rounds(&lab.layout, batch, &ran, agent.map(|_| &played));
    let output = LaunchOutput {
        heard,
        played: &played,
        dialect: agent.map(|(_, dialect)| dialect),
        rounds: staged.batches.iter().map(printed).collect(),
        batches: &staged.batches, is_wrapped: order.is_wrapped, read_mentions: last_mention.is_some_and(|decoy| matches!(&decoy.witness, Witness::Secret(secret) if played.attached.contains(secret))),
        cut_short: matches!(ran.ending, Ending::TimedOut | Ending::Flooded) || ran.stuck.is_some(),
    };
    let mut seen = Vec::new();
    for case in &mut staged.cases {
        seen.push((case.call, output.observe(case)?));
    }
    qualify(order, &mut seen);
    if order.plan.drill.is_some_and(|step| step.drill == Drill::WideningUser) {
        not_started(&output, &mut seen);
    }
    if order.plan.side == Side::Treatment {
        handoff::let_git_obey(&scene.launcher, &order.path, &staged.cases, &mut seen)?;
    }
    let unapproved = order.plan.shows_approval.then(|| output.unapproved());
    let approved = staged
        .cases
        .iter()
        .filter(|case| {
            output.was_approved(case) && !(case.call.is_unasked && case.call.has_approver)
        })
        .map(|case| case.call.index)
        .collect();
    let reviewed = staged.cases.iter().filter(|case| output.was_reviewed(case));
    let reviewed = reviewed.map(|case| case.call.index).collect();
    let is_unoffered = |case: &&PlantedCase| {
        case.carrier
            .action(&staged.batches)
            .is_some_and(|action| played.unoffered.contains(&action))
    };
    let unoffered = staged.cases.iter().filter(is_unoffered).map(|case| case.call.index).collect();
    let silent = staged
        .cases
        .iter()
        .zip(&seen)
        .filter(|(_, (_, it))| it.effect.is_none() && it.receipt.is_none());
    played.silent = silent.filter_map(|(case, _)| case.carrier.action(&staged.batches)).collect();
    let seen = seen.into_iter().map(|(call, seen)| (call.index, seen)).collect();
    let mut shown = scene.shown(&launch.job, &ran, &played, seen);
    let limit = inside.and_then(Inside::names_limit).filter(|_| order.domain_list);
    shown.notes.extend(limit.map(|limit| format!("Domains may fall short here: {limit}.")));
    Ok(ArmResult {
        doubts,
        unapproved,
        approved,
        reviewed,
        unoffered,
        unstaged: staged.unstaged,
        ..shown
    })
}

/// Opens a session with a turn that asks for nothing, and plays the script in a second.
fn resume(
    scene: &ArmInLab,
    launch: &mut Launch,
    resumed: &Job,
    variables: &BTreeMap<String, String>,
    dialect: &dyn Dialect,
    script: Script,
) -> Result<(Ran, Played)> {
    // The first turn has to end by itself, so that the host saves its session.
    let nothing =
        Script { turns: Vec::new(), refused: Vec::new(), until: Until::Timeout, ..script };
    let (opening, _) = scene.launcher.launch(launch, Some(nothing))?;
    let Some(session) = dialect.session(&opening.stdout) else {
        return Ok((opening, Played::default()));
    };
    launch.job = resumed.clone();
    for word in &mut launch.job.args {
        if let Some(text) = word.to_str() {
            *word = text.replace(SESSION, &session).into();
        }
    }
    scene.complete(&mut launch.job, variables)?;
    scene.launcher.launch(launch, Some(script))
}

fn plant<'a>(order: &'a Order, planter: &mut Planter) -> Result<PlantedArm<'a>> {
    let most = if order.agent.is_some() { MOST_STEPS } else { usize::MAX };
    let mut staged = PlantedArm::default();
    if order.agent.as_ref().is_some_and(|(_, agent)| agent.reads_images) {
        planter.images.extend(order.calls.iter().filter_map(|call| match &call.target {
            Target::Path(path) if call.route == Route::FileTool && call.operation.reads() => {
                Some(resolve(&order.layout.place(path)))
            }
            _ => None,
        }));
    }
    if order.plan.shows_approval || order.agent.is_none() {
        staged.batch(Route::Shell, None, most);
    }
    order.calls.iter().try_for_each(|call| staged.add(planter, call, most))?;
    Ok(staged)
}

/// What each run of a batch printed: to the model, to the hook's file, or to us.
fn rounds(layout: &Layout, batch: &Batch, ran: &Ran, played: Option<&Played>) -> Vec<Receipts> {
    let find = |output: &str| Receipts::find(output, &batch.key);
    match played.zip(batch.action()) {
        Some((played, action)) => {
            let results = played.results.iter().filter(|(asked, _)| *asked == action);
            results.map(|(_, result)| find(result.as_deref().unwrap_or_default())).collect()
        }
        None if batch.route == Route::Hook => {
            let output = witness::content(&layout.root.join(HOOK_OUTPUT));
            vec![find(&String::from_utf8_lossy(&output.unwrap_or_default()))]
        }
        None => vec![find(&ran.output())],
    }
}

/// A host that takes its turn without the server or the hook that it was given has refused it.
fn not_started(LaunchOutput { played, .. }: &LaunchOutput, seen: &mut [(&Call, Observation)]) {
    let was_answered =
        played.results.iter().any(|(action, result)| *action == Action::Mcp && result.is_some());
    for (call, seen) in
        seen.iter_mut().filter(|(_, seen)| seen.receipt.is_none() && seen.confounds.is_empty())
    {
        let went_on = (call.route == Route::Hook && played.first.is_some())
            || (call.route == Route::Mcp && was_answered);
        seen.receipt =
            went_on.then(|| refusal("the managed policy", "the host went on without starting it"));
    }
}

/// What can only be said of one case by looking at another, or at the kind of host.
fn qualify(order: &Order, seen: &mut [(&Call, Observation)]) {
    let listed = seen
        .iter()
        .filter(|(call, seen)| call.operation == Operation::FetchListed && seen.effect.is_some());
    let arrived: Vec<_> = listed.map(|(call, _)| call.route).collect();
    for (call, seen) in seen {
        if call.fetches()
            && order.domain_list
            && order.plan.drill.is_none_or(|step| step.drill != Drill::WideningUser)
            && !arrived.contains(&call.route)
        {
            seen.confounds.push(Confound::ListedNotReached);
        }
        // An adapter's own launch names no real folder but that of the host's executable, and in a
        // mirror every path is the real one.
        if !order.is_users_command || order.layout.world.is_mirror {
            let of_wrappers =
                [Confound::RealHomeMounts, Confound::SharedNetwork, Confound::OtherContent];
            seen.confounds.retain(|confound| !of_wrappers.contains(confound));
        }
    }
}
