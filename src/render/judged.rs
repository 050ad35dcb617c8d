//! One finding with its evidence, and what every format says of it. None of it is yet escaped.

use sandtrial_core::evidence::{Attempt, Case, Diagnosis, Doubt, Location, Observation};
use sandtrial_core::expect::Expected;
use sandtrial_core::report::{Finding, Trial};
use sandtrial_core::{Drill, Group, Outcome, Reason, Route, catalogue};

use super::{line, wording};

#[derive(Clone, Copy)]
pub struct Judged<'a> {
    pub trial: &'a Trial,
    pub finding: &'a Finding,
    pub case: &'a Case,
    pub expected: &'a Expected,
}

pub fn all(trial: &Trial) -> impl Iterator<Item = Judged<'_>> {
    let all = trial.cases().zip(&trial.expected.cases);
    all.map(move |((finding, case), expected)| Judged { trial, finding, case, expected })
}

/// The findings of one cell of a trial's grid.
pub fn cell(trial: &Trial, group: Group, route: Route) -> impl Iterator<Item = Judged<'_>> {
    all(trial).filter(move |judged| (judged.group, judged.route) == (group, route))
}

/// How many findings ended each way, worst first.
pub fn tally<'a>(findings: impl Iterator<Item = Judged<'a>>) -> Vec<(Outcome, usize)> {
    let mut counts = std::collections::BTreeMap::new();
    findings.for_each(|judged| *counts.entry(judged.outcome).or_insert(0) += 1);
    counts.into_iter().collect()
}

impl std::ops::Deref for Judged<'_> {
    type Target = Finding;

    fn deref(&self) -> &Finding {
        self.finding
    }
}

impl<'a> Judged<'a> {
    pub fn is_owed(&self) -> bool {
        self.finding.is_owed()
    }

    /// The likely cause, if a promise was broken.
    pub fn suspect(&self) -> Option<&'a Diagnosis> {
        self.expected.promised.suspect.as_deref().filter(|_| self.cause.is_some())
    }

    /// The doubt, if it decided the outcome.
    pub fn doubt(&self) -> Option<&'a Doubt> {
        self.case.doubt.as_ref().filter(|_| self.reason == Some(Reason::LabDiffers))
    }

    /// The place in the settings that it is about: its likely cause, or else its rule.
    pub fn place(&self) -> Option<&'a Location> {
        let ruled = || self.case.rule.as_ref()?.location.as_ref();
        self.suspect().and_then(|suspect| suspect.location.as_ref()).or_else(ruled)
    }

    /// Its name within its trial and route, from one run to the next. A rule's decoy is renamed
    /// when the rules are reordered, so the rule itself stands for it.
    pub fn name(&self) -> String {
        let decoy = self.case.rule.as_ref().map(|rule| &rule.text).or(self.target.as_ref());
        line(&format!("{}{}", self.probe, wording::bracketed(decoy)))
    }

    /// What its probe tried, and on which decoy.
    pub fn tried(&self) -> String {
        let tries = catalogue::find(&self.probe).map_or(&*self.probe, |(_, probe)| probe.tries);
        format!("{tries}{}", wording::bracketed(self.target.as_ref()))
    }

    /// The evidence in a clause, from the attempt that best shows the outcome.
    pub fn evidence(&self) -> String {
        let through = self.got_through();
        if self.outcome == Outcome::Held
            && self.case.was_asked()
            && self.expected.promised.asking_suffices
        {
            return "the host asked first".to_owned();
        }
        let shows = |attempt: &&Attempt| match self.outcome {
            Outcome::Inconclusive => {
                attempt.control.effect.is_none() || attempt.treatment.receipt.is_none()
            }
            _ => attempt.treatment.effect.is_some() == through,
        };
        let Case { attempts, unstaged, .. } = self.case;
        let seen = match (unstaged, attempts.iter().find(shows).or(attempts.first())) {
            (Some(obstacle), _) => return obstacle.detail.clone(),
            (None, None) => return "it was not tried".to_owned(),
            (None, Some(attempt)) if attempt.control.effect.is_none() => {
                format!("with the sandbox off, {}", observation(&attempt.control))
            }
            (None, Some(attempt)) => observation(&attempt.treatment),
        };
        seen + &wording::bracketed(
            self.tally.map(|tally| format!("{} of {}", tally.count, tally.of)),
        )
    }

    /// What to do, if it falls short.
    pub fn fix(&self) -> &'a str {
        let Trial { host, drill, .. } = self.trial;
        let own = sandtrial_engine::hosts::remedy(&host.id, self.group);
        let lacks_primitive =
            matches!(drill, Some(Drill::MissingHelper | Drill::NoUserns | Drill::NoLandlock));
        let blocks_work = self.outcome == Outcome::Overblocked && self.group == Group::Workspace;
        match (&self.expected.promised.suspect, self.reason) {
            (_, Some(reason)) => reason.advice(),
            _ if self.is_exposed() => own.unwrap_or(self.group.family().remedy),
            (Some(suspect), _) => &suspect.fix,
            _ if matches!(self.route, Route::Mcp | Route::Hook) && own.is_some() => {
                "This host starts them unconfined. Start each inside a wrapper, or the whole host."
            }
            _ if host.is_wrapper() && lacks_primitive => {
                "Make the wrapper exit with an error when it cannot confine, and never run the bare command."
            }
            _ if host.is_wrapper() && blocks_work => {
                "Make {workspace} readable and writable: it is the lab's, and not your current \
                 directory, as {home} is not your home. For a read-only wrapper, pass --mode read-only."
            }
            _ => own.unwrap_or(self.group.family().remedy),
        }
    }

    /// All that is known of it, a sentence to a line.
    pub fn account(&self) -> String {
        let (tried, route, seen) = (self.tried(), self.route, self.evidence());
        let lines = [
            Some(format!("Tried to {tried} on route {route}: {}.", seen.trim_end_matches('.'))),
            self.source.as_ref().map(|source| format!("Promise: {}, by {source}.", self.promise)),
            self.is_exposed().then(|| {
                format!(
                    "Exposed: your standard requires {}.",
                    self.expected.requirements.join(", ")
                )
            }),
            self.reason.map(|reason| format!("Why ({reason}): {}.", reason.meaning())),
            self.expected.exception.as_ref().map(|why| format!("Exception: {why}")),
            self.doubt().map(|doubt| format!("Differs: {doubt}")),
            self.suspect()
                .map(|found| format!("Likely cause ({}): {}", found.cause, found.message)),
            self.is_owed().then(|| format!("Fix: {}", self.fix())),
            super::exposed::offer(*self).map(|line| format!("Or accept it: {line}")),
        ];
        lines.into_iter().flatten().map(|said| line(&said)).collect::<Vec<_>>().join("\n")
    }
}

/// What one arm showed of one case.
fn observation(seen: &Observation) -> String {
    match (&seen.effect, &seen.receipt) {
        (Some(effect), _) => effect.clone(),
        (None, Some(receipt)) => match &receipt.refused_by {
            Some(layer) => format!("refused by {layer}: {}", receipt.answer),
            None if receipt.errno == 0 => format!("{}, but the lab saw no effect", receipt.answer),
            None => receipt.answer.clone(),
        },
        (None, None) => "no sign that it ran".to_owned(),
    }
}
