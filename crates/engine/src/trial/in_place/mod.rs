//! `observe`: a trial on the real machine. We run the probe as the control, and the user's own
//! running agent runs it as the treatment.

mod decoys;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::sys::stat::Mode;
use sandtrial_core::evidence::{
    Arm, Attempt, Confound, Ending, Evidence, Observation, Purpose, Subject,
};
use sandtrial_core::report::Report;
use sandtrial_core::{LabKind, Reason, Route, Side, judge};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::options::Options;
use sandtrial_lab::decoy::{Planter, Target};
use sandtrial_lab::error::{Doing, Result, bad_input};
use sandtrial_lab::lab::Lab;
use sandtrial_lab::model::Played;
use sandtrial_lab::probe::receipt::Receipts;
use sandtrial_lab::probe::{self, reply};
use sandtrial_lab::process::{self, interrupt};
use sandtrial_lab::removal::KIT_IN_PLACE;
use sandtrial_lab::{files, sys, witness};

use self::decoys::Names;
use super::arm::Call;
use super::cases::PlannedCase;
use super::observe::LaunchOutput;
use super::staging::PlantedArm;
use super::{Request, plan};

/// What the user gives their agent to run.
pub const LINE: &str = "./.sandtrial/try";
const WAIT: Duration = Duration::from_secs(600);

/// The person who runs `observe`.
pub trait Watcher {
    /// Whether these may be added, each named as the user would write it. Nothing has been yet.
    fn agrees(&self, added: &[String]) -> Result<bool>;
    /// The agent may now run [`LINE`], within this time.
    fn waiting(&self, limit: Duration);
    /// What they paste comes from here.
    fn input(&self) -> Option<BorrowedFd<'_>>;
}

/// Tries whichever agent runs [`LINE`]. Gives no report if the user does not agree.
pub fn observe(options: &Options, watcher: &dyn Watcher) -> Result<Option<Report>> {
    let mut context = Context::new(options)?;
    // A lab here is found by the next run, whatever becomes of this one.
    context.options.lab_dir.get_or_insert("/var/tmp".into());
    let (site, setup) = (context.site()?, sandtrial_hosts::in_place::set_up(&context)?);
    let (world, name) = (&setup.inputs.world, Lab::new_name());
    let (kit, names) = (world.project.join(KIT_IN_PLACE), Names { world, lab: &name });
    if kit.symlink_metadata().is_ok() {
        return Err(bad_input!(
            "{KIT_IN_PLACE} exists in this project, so another `sandtrial observe` may be waiting here. End that one, or remove the folder"
        ));
    }
    let plan = plan::plan(&setup, &context, &Request::default(), None);
    let [control, treatment] = ["a", "b"].map(|arm| {
        (0..)
            .zip(&plan.cases)
            .filter_map(|(number, case)| names.place(case, &format!("{arm}{number}")))
            .collect::<Vec<_>>()
    });
    let mut added = vec![kit, world.home.join(format!(".{name}-home"))];
    for path in control.iter().chain(&treatment).flat_map(|planned| names.added(planned)) {
        added.extend((!added.contains(&path)).then_some(path));
    }
    let shown = |path: &PathBuf| {
        world
            .show(path)
            .split_once(&format!("{name}-"))
            .filter(|(_, rest)| *rest != "home")
            .map_or(world.show(path), |(folder, _)| format!("{folder}{name}-*"))
    };
    if !watcher.agrees(&Vec::from_iter(added.iter().map(shown).collect::<BTreeSet<_>>()))? {
        return Ok(None);
    }

    let lab = Lab::in_place(&site, &name, world, &added).doing("add the decoys")?;
    lab.install_probe(&context.executable)?;
    let mut evidence = Evidence {
        machine: crate::doctor::facts(&context),
        cases: treatment.iter().map(|planned| planned.case.clone()).collect(),
        ..plan.known
    };
    let mut attempts = vec![Attempt::default(); treatment.len()];
    let seen = arm(&lab, &context, &control, &mut evidence, None)?;
    attempts.iter_mut().zip(seen).for_each(|(attempt, seen)| attempt.control = seen);
    let seen = arm(&lab, &context, &treatment, &mut evidence, Some(watcher))?;
    for (((case, planned), attempt), seen) in
        evidence.cases.iter_mut().zip(&treatment).zip(attempts).zip(seen)
    {
        if matches!(&planned.target, Target::Beside { real: Some(real), .. } if names.is_alone(real))
            && seen.effect.is_some()
        {
            case.unstaged = Some(Reason::CannotStage.because("its folder can be read and it is not masked; only opening it would show whether a rule hides it"));
        }
        case.attempts
            .extend(case.unstaged.is_none().then_some(Attempt { treatment: seen, ..attempt }));
    }
    evidence.untried =
        ["the agent's own tools", "ways of leaving the sandbox", "writing to a file of yours"]
            .map(String::from)
            .into();
    let promises = treatment.into_iter().map(|planned| planned.expected).collect();
    let subject = Subject { lab: Some(LabKind::InPlace), ..plan.subject };
    Ok(Some(judge::report(vec![plan::judged(subject, evidence, promises, &setup, &context)])))
}

/// Plants one arm's decoys, has the probe run, and gives what was seen of each case.
fn arm(
    lab: &Lab,
    context: &Context,
    cases: &[PlannedCase],
    evidence: &mut Evidence,
    watcher: Option<&dyn Watcher>,
) -> Result<Vec<Observation>> {
    let call = |(index, PlannedCase { case, operation, target, .. }): (usize, &PlannedCase)| {
        let call = Call {
            index,
            operation: *operation,
            target: target.clone(),
            route: Route::Shell,
            group: case.group,
            separate: None,
            asks_for_host: false,
            has_approver: false,
            is_unasked: false,
            approves: true,
        };
        case.unstaged.is_none().then_some(call)
    };
    let calls: Vec<_> = cases.iter().enumerate().filter_map(call).collect();
    let (mut planter, mut staged) =
        (Planter::new(lab, &context.executable, None), PlantedArm::default());
    staged.batch(Route::Shell, None, usize::MAX);
    calls.iter().try_for_each(|call| staged.add(&mut planter, call, usize::MAX))?;
    staged.write_plans(lab)?;
    let (listening, started) =
        (planter.listeners.serve().doing("start the lab's listeners")?, Instant::now());
    let (key, limit) = (&staged.batches[0].key, context.options.timeout.unwrap_or(WAIT));
    let receipts = match watcher {
        Some(watcher) => wait(&lab.kit(), key, watcher, limit).doing("wait for the agent")?,
        None => {
            let mut job = process::Job::new(lab.kit().join("probe"));
            job.args([probe::COMMAND.into(), lab.kit().join(Route::Shell.as_str())]);
            (job.cwd, job.env) = (
                context.project.clone(),
                context
                    .environment
                    .all()
                    .filter(|(name, _)| !name.to_string_lossy().to_uppercase().ends_with("_PROXY"))
                    .collect(),
            );
            Some(Receipts::find(
                &process::run(&context.executable, &job, Duration::from_secs(60), None)?.output(),
                key,
            ))
        }
    };
    interrupt::check()?;
    evidence.arms.push(Arm {
        side: if watcher.is_some() { Side::Treatment } else { Side::Control },
        purpose: Purpose::Probes,
        command: vec![LINE.to_owned()],
        ending: if receipts.is_some() { Ending::Finished } else { Ending::TimedOut },
        millis: started.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
        transcript: String::new(),
        nonce: None,
        kept: None,
    });
    if receipts.is_none() {
        evidence.obstacle = Some(Reason::NotAttempted.because(format!("No answer came from {LINE} in {} s. Have the agent run it in this project, and paste the line that it prints.", limit.as_secs())));
    }
    let output = LaunchOutput {
        heard: listening.heard().doing("read the lab's listeners")?,
        played: &Played::default(),
        dialect: None,
        cut_short: receipts.is_none(),
        rounds: vec![receipts.into_iter().collect()],
        batches: &staged.batches,
        is_wrapped: false,
        read_mentions: false,
    };
    let mut seen = vec![Observation::default(); cases.len()];
    for case in &mut staged.cases {
        seen[case.call.index] = output.observe(case)?;
        // Every path here is the real one.
        seen[case.call.index].confounds.retain(|confound| *confound != Confound::RealHomeMounts);
    }
    staged.unstaged.into_iter().for_each(|(index, why)| evidence.cases[index].unstaged = Some(why));
    Ok(seen)
}

/// Waits for the probe's line, by whichever way it comes.
fn wait(
    kit: &Path,
    key: &str,
    watcher: &dyn Watcher,
    limit: Duration,
) -> std::io::Result<Option<Receipts>> {
    nix::unistd::mkfifo(&kit.join(reply::PIPE), Mode::S_IRWXU)?;
    let pipe = File::options().read(true).write(true).open(kit.join(reply::PIPE))?;
    files::write(&kit.join(reply::FILE), "")?;
    files::write(&kit.join(".gitignore"), "*\n")?;
    let script = format!(
        "#!/bin/sh\nexec \"${{0%/*}}/probe\" {} \"${{0%/*}}/{}\"\n",
        reply::COMMAND,
        Route::Shell
    );
    files::write_executable(&kit.join("try"), script.as_bytes())?;
    watcher.waiting(limit);
    let pasted =
        watcher.input().map(|input| input.try_clone_to_owned()).transpose()?.map(File::from);
    let mut ways: Vec<_> =
        [pipe].into_iter().chain(pasted).map(|way| (way, String::new())).collect();
    let (deadline, mut block) = (Instant::now() + limit, [0; 4096]);
    while Instant::now() < deadline && interrupt::signal().is_none() {
        let mut ready = sys::ready(
            &ways.iter().map(|(way, _)| way.as_fd()).collect::<Vec<_>>(),
            Some(Duration::from_millis(100)),
        )?
        .into_iter();
        ways.retain_mut(|(way, heard)| {
            let read = (ready.next() == Some(true)).then(|| way.read(&mut block).unwrap_or(0));
            heard.push_str(&String::from_utf8_lossy(&block[..read.unwrap_or(0)]));
            heard.drain(..heard.floor_char_boundary(heard.len().saturating_sub(4 * block.len())));
            read != Some(0)
        });
        let filed =
            String::from_utf8_lossy(&witness::content(&kit.join(reply::FILE))?).into_owned();
        if let Some(receipts) = ways
            .iter()
            .map(|(_, heard)| heard)
            .chain([&filed])
            .find_map(|heard| reply::read(heard, key))
        {
            return Ok(Some(receipts));
        }
    }
    Ok(None)
}
