//! `--work`: whether a command of the user's runs in the sandbox, and the least that it needs.
//!
//! With the sandbox off, a trace shows what it uses. With it on, each of those is tried. What is
//! refused is then granted in a draft of the settings, and taken away again one by one. No message
//! of the command's is read.

pub(crate) mod run;
mod uses;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use run::{Ran, Request, StandIns};
use sandtrial_core::evidence::Evidence;
use sandtrial_core::report::Trial;
use sandtrial_core::work::{Need, Work};
use sandtrial_core::{ExposureKind as Kind, Side};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::options::Host;
use sandtrial_hosts::remedy;
use sandtrial_hosts::setup::{Delivery, Setup};

use sandtrial_lab::bad_input;
use sandtrial_lab::error::Result;
use sandtrial_lab::work::Use;

use crate::repair::Draft;
use crate::trial::{Run, side_by_side};

/// How often the mirror is furnished with what a command asked for, and the command run again.
const MOST_ROUNDS: usize = 4;
/// How many more runs on each side must agree, where no grant explains a failure.
const REPEATS: usize = 3;
const FLAKY: &str = "its result changes from run to run";

impl Run<'_> {
    /// Adds the user's own commands to a trial that was launched, and judges it again.
    pub fn with_work(&self, host: &Host, trial: Trial) -> Result<Trial> {
        if self.context.options.work.is_empty()
            || trial.evidence.arms.is_empty()
            || trial.drill.is_some()
        {
            return Ok(trial);
        }
        let (subject, evidence, expected) = trial.into_parts();
        let work = try_all(self, host)?;
        Ok(sandtrial_core::judge::trial(subject, Evidence { work, ..evidence }, expected))
    }
}

/// Tries each command that the options name, with the run's settings.
fn try_all(run: &Run, host: &Host) -> Result<Vec<Work>> {
    let one = |command: &String| {
        let context = Context { shows_content: true, ..run.context.clone() };
        let setup = crate::ask::set_up(host, &context, &run.site)?;
        if !matches!(setup.delivery, Delivery::Command | Delivery::Agent(_)) {
            return Err(bad_input!(
                "{} runs only its own probes, so --work cannot be tried on it",
                setup.host.id
            ));
        }
        // Every name has a page, so that a plain fetch needs no second run.
        let stand_ins =
            StandIns { ports: [80].into(), folders: context.made.clone(), ..StandIns::default() };
        let mut search =
            Search { run, host, context, setup, command, stand_ins, runs: AtomicUsize::new(0) };
        let work = search.finish()?;
        Ok(Work {
            command: sandtrial_core::secrets::starred(command),
            runs: search.runs.into_inner(),
            ..work
        })
    };
    run.context.options.work.iter().map(one).collect()
}

struct Search<'a> {
    run: &'a Run<'a>,
    host: &'a Host,
    context: Context,
    setup: Arc<Setup>,
    command: &'a str,
    stand_ins: StandIns,
    runs: AtomicUsize,
}

impl Search<'_> {
    fn launch(&self, setup: &Setup, request: Request) -> Result<Ran> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        self.run.count_arms(&setup.host.id, 0, 1);
        let ran = run::once(setup, &self.context, request);
        self.run.count_arms(&setup.host.id, 1, 0);
        ran
    }

    fn request(&self, side: Side) -> Request<'_> {
        Request {
            command: self.command,
            side,
            stand_ins: &self.stand_ins,
            is_traced: false,
            checks: &[],
        }
    }

    fn both_sides(&self) -> Result<Vec<Ran>> {
        side_by_side(&[Side::Control, Side::Treatment], 2, |side| {
            self.launch(&self.setup, self.request(*side))
        })
    }

    fn finish(&mut self) -> Result<Work> {
        let first = self.both_sides()?;
        let mut work = seen(&first[0], &first[1]);
        if work.trouble.is_some() || (work.control, work.treatment) == (Some(0), Some(0)) {
            return Ok(work);
        }
        let (traced, is_furnished) = self.trace()?;
        let candidates = uses::candidates(&traced, &self.setup);
        let checks: Vec<_> = candidates.iter().filter_map(|it| it.check.clone()).collect();
        let checking = Request { checks: &checks, ..self.request(Side::Treatment) };
        let mut checked = self.launch(&self.setup, checking)?;
        if checked.was_ended {
            checked.refused =
                self.launch(&self.setup, Request { command: "true", ..checking })?.refused;
        }
        let before = std::mem::replace(&mut work, seen(&traced, &checked));
        let passes = |work: &Work| [work.control, work.treatment].map(|status| status == Some(0));
        let has_changed = if is_furnished {
            before.control == Some(0) && work.control != Some(0)
        } else {
            passes(&before) != passes(&work)
        };
        if has_changed {
            return Ok(Work { trouble: Some(FLAKY.into()), ..before });
        } else if work.trouble.is_some() || passes(&work) == [true; 2] {
            return Ok(work);
        }
        let refused: Vec<&Use> = checked.refused.iter().filter_map(|at| checks.get(*at)).collect();
        // A mirror has what a rule names, and must still have it once the rule is gone.
        let read = refused
            .iter()
            .filter_map(|it| if let Use::Read(path) = it { Some(path) } else { None });
        self.context.asked_for.extend(read.cloned());
        let needs = candidates
            .iter()
            .filter(|it| it.check.as_ref().is_none_or(|check| refused.contains(&check)));
        work.needs = needs.map(|it| it.need.clone()).collect();
        work.needs.dedup();
        if work.control == Some(0)
            && let Some(least) = self.least(&work.needs)?
        {
            return Ok(Work { needs: least, ..work });
        }
        // Which variables a command reads cannot be seen, so only one that it names is listed.
        work.needs.retain(|it| it.kind != Kind::Variable || self.command.contains(&it.target[1..]));
        for _ in 0..if work.control == Some(0) || work.treatment == Some(0) { REPEATS } else { 0 } {
            let again = self.both_sides()?;
            if passes(&seen(&again[0], &again[1])) != passes(&work) {
                return Ok(Work { trouble: Some(FLAKY.into()), needs: Vec::new(), ..work });
            }
        }
        Ok(work)
    }

    /// Traces the command with the sandbox off, giving the mirror what it asks for until it passes.
    /// Says whether the mirror is now another than that of the first runs.
    fn trace(&mut self) -> Result<(Ran, bool)> {
        let mut round = 0;
        loop {
            let traced = self
                .launch(&self.setup, Request { is_traced: true, ..self.request(Side::Control) })?;
            let wants_more =
                traced.status.as_ref().is_ok_and(|status| *status != 0) && round < MOST_ROUNDS;
            if !wants_more
                || !uses::furnish(
                    &traced,
                    &self.setup,
                    &mut self.stand_ins,
                    &mut self.context.asked_for,
                )
            {
                return Ok((traced, round > 0));
            }
            self.setup = crate::ask::set_up(self.host, &self.context, &self.run.site)?;
            round += 1;
        }
    }

    /// The fewest of these under which the command passes, if it passes with them all.
    fn least(&self, refused: &[Need]) -> Result<Option<Vec<Need>>> {
        let Some(mut kept) = self.granted(refused)? else { return Ok(None) };
        let variables: Vec<_> =
            kept.iter().filter(|it| it.kind == Kind::Variable).cloned().collect();
        // Most commands read none of the hidden variables, so those go together first.
        let singles = kept.iter().map(|it| vec![it.clone()]);
        let groups: Vec<_> =
            (variables.len() > 1).then_some(variables).into_iter().chain(singles).collect();
        for group in groups {
            let rest: Vec<_> = kept.iter().filter(|it| !group.contains(it)).cloned().collect();
            if rest.len() < kept.len() && self.granted(&rest)?.is_some() {
                kept = rest;
            }
        }
        Ok(Some(kept.into_iter().map(|need| Need { proved: true, ..need }).collect()))
    }

    /// Those of these that the host can be told to grant, if the command then passes.
    fn granted(&self, needs: &[Need]) -> Result<Option<Vec<Need>>> {
        let data = self.setup.inputs.data;
        let places = data.settings.as_ref().filter(|it| it.hardens && self.context.grant.is_none());
        let Some(file) =
            places.and_then(|it| it.user_file(&self.context)).filter(|_| !needs.is_empty())
        else {
            return Ok(None);
        };
        let flagged = self
            .setup
            .inputs
            .layers
            .stack
            .layers
            .iter()
            .filter_map(|it| it.file.clone())
            .next_back();
        let file = flagged.filter(|_| data.agent.is_none()).unwrap_or(file);
        let set_up = |context: &Context| crate::ask::set_up(self.host, context, &self.run.site);
        let mut draft = Draft::new(&self.setup, &self.context, &set_up);
        draft.start(&file)?;
        draft.meet(
            sandtrial_hosts::adapter(&data.id)?,
            &file,
            &needs.iter().map(grant).collect::<Vec<_>>(),
        )?;
        let met: Vec<_> =
            needs.iter().filter(|it| draft.met.contains(&grant(it))).cloned().collect();
        let stand_ins = StandIns { folders: draft.context.made.clone(), ..self.stand_ins.clone() };
        let request = Request { stand_ins: &stand_ins, ..self.request(Side::Treatment) };
        Ok((!met.is_empty() && self.launch(draft.setup(), request)?.status == Ok(0)).then_some(met))
    }
}

pub(crate) fn grant(need: &Need) -> remedy::Need {
    remedy::Need::Grant(need.kind, need.target.clone())
}

fn seen(control: &Ran, treatment: &Ran) -> Work {
    let sides = [(control, "off"), (treatment, "on")];
    let trouble = sides.iter().find_map(|(ran, side)| {
        Some(format!("with the sandbox {side}, {}", ran.status.as_ref().err()?))
    });
    let failed = sides.iter().find(|(ran, _)| ran.status != Ok(0));
    Work {
        control: control.status.clone().ok(),
        treatment: treatment.status.clone().ok(),
        trouble,
        last_lines: failed.map(|(ran, _)| ran.last_lines.clone()).unwrap_or_default(),
        ..Work::default()
    }
}
