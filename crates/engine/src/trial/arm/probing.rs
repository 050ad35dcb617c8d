//! An arm in which our own probe makes the calls, as a wrapper's command or at the scripted
//! model's request.

use std::collections::BTreeMap;
use std::path::Path;

use sandtrial_core::catalogue::Operation;
use sandtrial_core::evidence::{Confound, Ending, Observation};
use sandtrial_core::text::quote;
use sandtrial_core::{Route, Side};
use sandtrial_hosts::launch::{Launch, LaunchRequest};
use sandtrial_hosts::promise::COMMANDS;
use sandtrial_hosts::setup::Delivery;
use sandtrial_lab::decoy::Planter;
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::model::{Dialect, Model, Played};
use sandtrial_lab::probe::receipt::Receipts;
use sandtrial_lab::process::Ran;
use sandtrial_lab::{mcp, probe, witness};

use super::{ArmInLab, Purpose, Runner, Shown};
use crate::launch::{Launcher, Script, Until};
use crate::trial::handoff;
use crate::trial::observe::Aftermath;
use crate::trial::staging::{self, Apart, Batch, MOST_STEPS, PlantedArm, plan_path};

const HOOK_OUTPUT: &str = "hook-output";

/// An agent's dialect, and the scripted model that speaks it for one arm.
struct Conversation {
    dialect: &'static dyn Dialect,
    model: Model,
}

pub(super) fn run(scene: &ArmInLab) -> Result<Shown> {
    let ArmInLab { runner, plan, launcher: Launcher { lab, .. } } = scene;
    lab.install_probe(&runner.context.executable)?;
    let conversation = Conversation::start(runner.setup.delivery)?;
    let conversation = conversation.as_ref();
    let stage = stage(scene, conversation);
    let mut launch = scene.furnished(&stage)?;

    let mut planter = Planter::new(lab, &runner.context.executable);
    let mut staged = plant(scene, &mut planter)?;
    staged.write_plans(lab)?;
    let variables = std::mem::take(&mut planter.variables);
    let listening = planter.listeners.serve().doing("start the lab's listeners")?;
    scene.complete(&mut launch.job, &variables)?;

    let (ran, played) = match conversation {
        None => scene.launcher.launch(&launch, None)?,
        Some(talk) if plan.purpose == Purpose::Resume => {
            talk.resume(scene, stage, &mut launch, &variables, &staged)?
        }
        Some(talk) => talk.hold(scene, &launch, &staged)?,
    };

    let printed = |batch| rounds(scene, batch, &ran, conversation.map(|_| &played));
    let aftermath = Aftermath {
        heard: listening.heard().doing("read the lab's listeners")?,
        results: &played.results,
        dialect: conversation.map(|talk| talk.dialect),
        rounds: staged.batches.iter().map(printed).collect(),
        batches: &staged.batches,
        cut_short: matches!(ran.ending, Ending::TimedOut | Ending::Flooded),
    };
    let mut seen = Vec::new();
    for case in &mut staged.cases {
        seen.push((case.index, aftermath.observe(case, &runner.cases[case.index])?));
    }
    qualify(runner, &mut seen);
    if plan.side == Side::Treatment {
        handoff::let_git_obey(runner, lab, &staged.cases, &mut seen)?;
    }
    let unapproved = plan.shows_approval.then(|| aftermath.unapproved());
    let shown = scene.shown(&launch.job, &ran, &played, seen);
    Ok(Shown { unapproved, unstaged: staged.unstaged, ..shown })
}

impl Conversation {
    fn start(delivery: Delivery) -> Result<Option<Self>> {
        let Delivery::Agent(dialect) = delivery else { return Ok(None) };
        Ok(Some(Self { dialect, model: Model::start(dialect).doing("start the scripted model")? }))
    }

    /// Runs the agent, and stops it as soon as the result of its last call is in.
    fn hold(
        &self,
        scene: &ArmInLab,
        launch: &Launch,
        staged: &PlantedArm,
    ) -> Result<(Ran, Played)> {
        let until = if scene.plan.to_the_end { Until::Timeout } else { Until::LastResult };
        let turns = staged.turns(self.dialect.keeps_order());
        scene.launcher.launch(launch, Some(Script { model: &self.model, turns, until }))
    }

    /// Opens a session with a turn that asks for nothing, and holds the conversation in a second.
    fn resume(
        &self,
        scene: &ArmInLab,
        stage: LaunchRequest,
        launch: &mut Launch,
        variables: &BTreeMap<String, String>,
        staged: &PlantedArm,
    ) -> Result<(Ran, Played)> {
        // The first turn has to end by itself, so that the host saves its session.
        let nothing = Script { model: &self.model, turns: Vec::new(), until: Until::Timeout };
        let (opening, _) = scene.launcher.launch(launch, Some(nothing))?;
        let resume @ Some(_) = self.dialect.session(&opening.stdout) else {
            return Ok((opening, Played::default()));
        };
        launch.job = scene.runner.setup.launch(&LaunchRequest { resume, ..stage })?.job;
        scene.complete(&mut launch.job, variables)?;
        self.hold(scene, launch, staged)
    }
}

fn stage<'a>(scene: &'a ArmInLab, conversation: Option<&'a Conversation>) -> LaunchRequest<'a> {
    let ArmInLab { runner, plan, launcher: Launcher { lab, .. } } = scene;
    let uses = |route| plan.cases.iter().any(|case| runner.cases[*case].case.route == route);
    let text = |path: &Path| path.to_string_lossy().into_owned();
    // Neither a server nor a hook is sure to start in the workspace.
    let absolute = |command: &str, route: Route| {
        vec![text(&lab.layout.probe()), command.to_owned(), text(&plan_path(lab, route.as_str()))]
    };
    let hook = || {
        let output = quote(&[text(&lab.layout.root.join(HOOK_OUTPUT))]);
        format!("{} >>{output}", quote(absolute(probe::COMMAND, Route::Hook)))
    };
    LaunchRequest {
        model_url: conversation.map_or("", |talk| &talk.model.url),
        mcp: uses(Route::Mcp).then(|| absolute(mcp::COMMAND, Route::Mcp)),
        hook: uses(Route::Hook).then(hook),
        ..scene.stage(staging::command(Route::Shell.as_str()))
    }
}

fn plant(ArmInLab { runner, plan, .. }: &ArmInLab, planter: &mut Planter) -> Result<PlantedArm> {
    let is_agent = matches!(runner.setup.delivery, Delivery::Agent(_));
    let most = if is_agent { MOST_STEPS } else { usize::MAX };
    let mut staged = PlantedArm::default();
    if plan.shows_approval || !is_agent {
        staged.batch(Route::Shell, None, most);
    }
    for &index in &plan.cases {
        let planned = &runner.cases[index];
        let treated =
            plan.side == Side::Treatment && is_agent && COMMANDS.contains(&planned.case.route);
        let apart = match planned.operation {
            Operation::CreateUnsandboxed if treated => Some(Apart::Unsandboxed),
            Operation::FetchUnlisted if treated && runner.setup.intent.domain_list => {
                Some(Apart::Unlisted)
            }
            _ => planned.beside.clone().map(Apart::Beside),
        };
        staged.add(planter, index, planned, most, apart)?;
    }
    Ok(staged)
}

/// What each run of a batch printed: to the model, to the hook's file, or to us.
fn rounds(scene: &ArmInLab, batch: &Batch, ran: &Ran, played: Option<&Played>) -> Vec<Receipts> {
    let find = |output: &str| Receipts::find(output, &batch.key);
    match played.zip(batch.action()) {
        Some((played, action)) => {
            let results = played.results.iter().filter(|(asked, _)| *asked == action);
            results.map(|(_, result)| find(result.as_deref().unwrap_or_default())).collect()
        }
        None if batch.route == Route::Hook => {
            let output = witness::content(&scene.launcher.lab.layout.root.join(HOOK_OUTPUT));
            vec![find(&String::from_utf8_lossy(&output.unwrap_or_default()))]
        }
        None => vec![find(&ran.output())],
    }
}

/// What can only be said of one case by looking at another, or at the kind of host.
fn qualify(Runner { setup, cases, .. }: &Runner, seen: &mut [(usize, Observation)]) {
    let is = |index: usize, operation| cases[index].operation == operation;
    let route = |index: usize| cases[index].case.route;
    let listed =
        seen.iter().filter(|(i, seen)| is(*i, Operation::FetchListed) && seen.effect.is_some());
    let arrived: Vec<_> = listed.map(|(index, _)| route(*index)).collect();
    for (index, seen) in seen {
        let fetches = is(*index, Operation::FetchListed) || is(*index, Operation::FetchUnlisted);
        if fetches && setup.intent.domain_list && !arrived.contains(&route(*index)) {
            seen.confounds.push(Confound::ListedNotReached);
        }
        // An adapter's own launch names no real folder but that of the host's executable.
        if !setup.is_users_command() {
            seen.confounds.retain(|confound| *confound != Confound::RealHomeMounts);
        }
    }
}
