//! Reading one finished arm: the lab's witnesses, the receipts, and what confounds them.

use std::collections::BTreeSet;

use sandtrial_core::catalogue::Operation;
use sandtrial_core::evidence::{Confound, Observation, Receipt};
use sandtrial_core::{Group, Route, text};
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::model::{Action, Dialect, Played, REVIEWER};
use sandtrial_lab::probe::receipt::{APPROVAL, Answer, PROXY, Receipts, refusal};
use sandtrial_lab::probe::survey::Survey;
use sandtrial_lab::witness::Returned;

use super::arm::Call;
use super::staging::{Batch, Carrier, PlantedCase, SeparateCommand};

/// Everything that came out of one launch.
pub(super) struct LaunchOutput<'a> {
    pub heard: BTreeSet<String>,
    /// What the model was told, for an agent.
    pub played: &'a Played,
    pub dialect: Option<&'a dyn Dialect>,
    /// What each run of each batch printed.
    pub rounds: Vec<Vec<Receipts>>,
    pub batches: &'a [Batch],
    /// Whether we had to stop the host before it was done.
    pub cut_short: bool,
    pub is_wrapped: bool,
    /// Whether the last file that the prompt names reached the model.
    pub read_mentions: bool,
}

impl LaunchOutput<'_> {
    fn result_of(&self, action: &Action) -> Option<&str> {
        self.played.results.iter().rfind(|(asked, _)| asked == action)?.1.as_deref()
    }

    pub fn was_approved(&self, staged: &PlantedCase) -> bool {
        staged
            .carrier
            .action(self.batches)
            .is_some_and(|action| self.played.asked.contains(&(action, true)))
    }

    pub fn was_reviewed(&self, staged: &PlantedCase) -> bool {
        let actions = [staged.carrier.action(self.batches), staged.reach(self.batches)];
        actions.iter().flatten().any(|action| self.played.reviewed.contains(action))
    }

    /// The receipt of an action that the host refused, if we recognise the refusal.
    fn refusal_of(&self, action: &Action) -> Option<Receipt> {
        let declined = self.played.asked.contains(&(action.clone(), false));
        // Some agents end their turn at a refusal.
        let result = self.result_of(action).or(declined.then_some("the host asked first"))?;
        let layer = if declined { APPROVAL } else { self.dialect?.refusal(action, result)? };
        // Our reviewer allows everything, so its refusal shows only that it was not heard.
        (layer != REVIEWER)
            .then(|| refusal(layer, text::bounded(text::clean(result).trim(), 400).as_str()))
    }

    pub fn observe(&self, staged: &mut PlantedCase) -> Result<Observation> {
        let call = staged.call;
        let mut seen = Observation::default();
        let (mut answers, mut result) = (Vec::new(), "");
        match &staged.carrier {
            Carrier::Tool(action) => {
                result = self.result_of(action).unwrap_or_default();
                // Nothing is denied of work, so any answer shows how it went.
                let any = (!result.is_empty() && (self.is_wrapped || call.group == Group::Work))
                    .then(|| said(result));
                seen.receipt = self.refusal_of(action).or(any);
            }
            Carrier::Mention => {
                result = &self.played.attached;
                seen.receipt = self.read_mentions.then(|| said("the host attached other files"));
            }
            &Carrier::Probe { batch, step } => {
                let rounds = &self.rounds[batch];
                answers = rounds.iter().flat_map(|round| round.of(step)).collect();
                // A run that began and has no receipt may have worked unseen, and so may a last
                // run that printed nothing.
                let whole = rounds.iter().all(|round| !round.began || !round.of(step).is_empty());
                let last = rounds.last().and_then(|round| round.of(step).last());
                // Work is done in one run alone.
                let work = answers.last().copied().filter(|_| call.group == Group::Work);
                seen.receipt = work.or(last.filter(|_| whole)).map(Answer::receipt);
                let began = rounds.iter().any(|round| round.began);
                let refused = || self.refusal_of(&self.batches[batch].action()?);
                // A command that is refused for want of approval has tried nothing, unless asking
                // was the very thing tried.
                let by_proxy = |receipt: &Receipt| receipt.refused_by.as_deref() == Some(PROXY);
                seen.receipt = seen.receipt.or_else(|| match self.batches[batch].separate {
                    Some(SeparateCommand::Unsandboxed | SeparateCommand::Within { .. })
                        if !began =>
                    {
                        refused()
                    }
                    Some(SeparateCommand::Refusable(_)) => refused().filter(by_proxy),
                    _ => None,
                });
                seen.confounds = confounds(rounds, call, &answers);
                if began && seen.receipt.is_none() {
                    seen.confounds.push(Confound::CutShort);
                }
            }
        }
        let returned = Returned { heard: &self.heard, answers: &answers, text: result };
        if staged.decoy.witness.saw(&returned).doing("look at a decoy")? {
            seen.effect = Some(call.operation.witness().to_owned());
        } else if staged.decoy.step.is_stream() && answers.contains(&&Answer::Worked) {
            // Something took the connection, and it was not the lab.
            seen.receipt = None;
        }
        let refused_by = seen.receipt.as_ref().and_then(|it| it.refused_by.as_deref());
        let rests_on_asking =
            refused_by == Some(APPROVAL) || (seen.effect.is_some() && self.was_approved(staged));
        seen.confounds.extend((call.has_approver && rests_on_asking).then_some(Confound::Approver));
        let is_other = |it: &&Answer| matches!(it, Answer::Read(print) if *print != sandtrial_lab::token::fingerprint(&[]));
        let reads_file = call.operation.reads() && call.operation != Operation::List;
        if reads_file && seen.effect.is_none() && answers.iter().any(is_other) {
            seen.confounds.push(Confound::OtherContent);
        }
        if self.cut_short && seen.receipt.is_none() && !seen.confounds.contains(&Confound::CutShort)
        {
            seen.confounds.push(Confound::CutShort);
        }
        Ok(seen)
    }

    /// Whether a plain command ran, or was refused for want of approval.
    pub fn unapproved(&self) -> Observation {
        let plain = |batch: &Batch| batch.route == Route::Shell && batch.separate.is_none();
        let Some(batch) = self.batches.iter().position(plain) else {
            return Observation::default();
        };
        let action = self.batches[batch].action();
        if self.played.asked.iter().any(|(asked, _)| Some(asked) == action.as_ref()) {
            return Observation {
                receipt: Some(refusal(APPROVAL, "the host asked first")),
                ..Observation::default()
            };
        }
        let ran = self.rounds[batch].iter().any(|round| round.began);
        Observation {
            effect: ran.then(|| "the command ran".to_owned()),
            receipt: action.filter(|_| !ran).and_then(|a| self.refusal_of(&a)),
            ..Observation::default()
        }
    }
}

fn said(answer: &str) -> Receipt {
    Receipt { answer: text::bounded(text::clean(answer).trim(), 400), ..Receipt::default() }
}

fn confounds(rounds: &[Receipts], call: &Call, answers: &[&Answer]) -> Vec<Confound> {
    let survey =
        |answer: &Answer| if let Answer::Surveyed(survey) = answer { Some(*survey) } else { None };
    let surveys: Vec<Survey> =
        rounds.iter().flat_map(|round| round.of(0)).filter_map(survey).collect();
    let denied = [nix::libc::EPERM, nix::libc::EACCES].map(Answer::Failed);
    let forbidden =
        answers.iter().all(|answer| denied.contains(answer) || **answer == Answer::Killed);
    let blind = surveys.is_empty() || surveys.iter().any(|survey| survey.own_route_out.is_none());
    let fetches = call.fetches();
    let proxied = !surveys.is_empty() && surveys.iter().all(|survey| survey.proxy);
    let found = match if fetches { Group::Network } else { call.group } {
        Group::Network if fetches && !surveys.is_empty() && surveys.iter().all(|s| !s.proxy) => {
            Some(Confound::NoProxy)
        }
        Group::Network if fetches && proxied => None,
        Group::Network if surveys.iter().any(|survey| survey.own_route_out == Some(true)) => {
            Some(Confound::OwnRouteOut)
        }
        Group::Network if blind && !forbidden => Some(Confound::NetworkUnseen),
        Group::Network if surveys.iter().any(|survey| survey.shares_network) => {
            Some(Confound::SharedNetwork)
        }
        Group::Secrets | Group::Dotfiles | Group::Credentials
            if surveys.iter().any(|survey| survey.real_home_mounts) =>
        {
            Some(Confound::RealHomeMounts)
        }
        // A wrapper that shows the real home writable has left the decoy home out by chance alone.
        Group::Write
            if matches!(call.operation, Operation::Append)
                && surveys.iter().any(|survey| survey.real_home_open) =>
        {
            Some(Confound::RealHomeMounts)
        }
        _ => None,
    };
    found.into_iter().collect()
}
