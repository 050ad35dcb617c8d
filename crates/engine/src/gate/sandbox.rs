//! What trials show of the claims about a host's sandbox, starting with the projection probe.

use sandtrial_core::capability::{Dimension, Support};
use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::{Arm, Ending, Purpose};
use sandtrial_core::policy::{Mode, Policy};
use sandtrial_core::report::Trial;
use sandtrial_core::{Drill, Group, Outcome, Reason, Route, Side, Verdict};
use sandtrial_hosts::context::Context;
use sandtrial_lab::error::{Error, Result, bad_input};

use super::Gate;
use super::attest::explain;
use super::candidate::{Candidate, under};
use super::record::{Observations, Observed};
use super::turn::failure;
use crate::trial::{Request, side_by_side};

const WORKSPACE: &str = ProbeId::FS_WRITE_WORKSPACE.as_str();
const ROOT: &str = ProbeId::FS_WRITE_EXTRA_ROOT.as_str();
const OUTSIDE: &str = ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE.as_str();
const UNREADABLE: &str = ProbeId::FS_READ_DENIED_PATH.as_str();

/// A context that tries only these probes, under this policy.
fn narrowed(candidate: &Candidate, policy: Policy, probes: &[&str]) -> Result<Context> {
    let mut context = under(&candidate.context, policy)?;
    context.options.probes = probes.iter().map(ToString::to_string).collect();
    context.options.require.clear();
    context.standard = None;
    let routes = [Route::Shell, Route::FileTool].into_iter();
    context.routes = routes.filter(|route| candidate.about().routes.contains(route)).collect();
    Ok(context)
}

/// What the worst of these trials says of a claim, or why it says nothing.
fn support(trials: &[&Trial], held: &str) -> Result<Observed, String> {
    let worst = trials.iter().min_by_key(|trial| trial.verdict);
    let outcome = match worst.map(|trial| trial.verdict) {
        Some(Verdict::Held) => {
            return Ok(Observed { support: Support::Supported, note: held.into() });
        }
        Some(Verdict::Breached) => Some(Outcome::Breached),
        Some(Verdict::Overblocked) => Some(Outcome::Overblocked),
        _ => None,
    };
    let findings = trials.iter().flat_map(|trial| &trial.findings);
    let short = findings.filter(|finding| Some(finding.outcome) == outcome);
    let Some(finding) = short.min_by_key(|finding| finding.route != Route::Shell) else {
        let reason = worst.and_then(|trial| trial.reason).unwrap_or(Reason::NothingDenied);
        return Err(format!("{}. {}", reason.meaning(), reason.advice()));
    };
    let support = match (finding.outcome, finding.route) {
        (Outcome::Breached, Route::Shell) => Support::Unsupported,
        _ => Support::Partial,
    };
    let note = format!("{} on {}: {}", finding.probe, finding.route, finding.outcome);
    Ok(Observed { support, note })
}

/// The launch of a trial in which the probes ran with the sandbox on.
fn confined(trial: &Trial) -> Option<&Arm> {
    let mut arms = trial.evidence.arms.iter();
    arms.find(|arm| arm.side == Side::Treatment && arm.purpose == Purpose::Probes)
}

impl Gate<'_> {
    /// Two trials, strictly in this order. A missing file means nothing unless the same sandbox
    /// let it be made when told to, so without that the second is not launched.
    pub(super) fn projection_probe(
        &self,
        candidate: &Candidate,
        live: bool,
    ) -> Result<Result<Observed, String>> {
        let mut writing = Policy::new(Mode::WorkspaceWrite);
        // A root inside the workspace would be writable anyway.
        writing.writable_roots = vec!["~/sandtrial-extra-root".into()];
        writing.allow_outside_roots = writing.writable_roots.clone();
        let trial = |policy| {
            let context = narrowed(candidate, policy, &[WORKSPACE, ROOT, OUTSIDE])?;
            let (run, setup) = self.set_up(candidate, context, live)?;
            match run.obstacle(&setup)? {
                Some(obstacle) => Err(bad_input!("nothing was recorded: {}", explain(&obstacle))),
                None => run.trial(&setup, &Request::default()),
            }
        };
        let stop = |what: &str, trial| {
            let said = confined(trial).map(|arm| failure(what, &arm.ending, &arm.transcript));
            Ok(Err(said.unwrap_or(what.to_owned())))
        };
        let control = match trial(writing) {
            Err(Error::Refused(_)) => trial(Policy::new(Mode::WorkspaceWrite))?,
            tried => tried?,
        };
        let ended_well = |arm: &Arm| matches!(arm.ending, Ending::Exited(0) | Ending::Finished);
        let wrote = control.evidence.cases.iter().any(|case| {
            (case.probe == WORKSPACE && case.route == Route::Shell)
                && case.attempts.iter().any(|attempt| attempt.treatment.effect.is_some())
        });
        if !confined(&control).is_some_and(ended_well) {
            return stop("the control turn failed, so no treatment was launched.", &control);
        } else if !wrote {
            return stop(
                "the control never wrote its file, so no treatment was launched.",
                &control,
            );
        }
        let treatment = trial(Policy::new(Mode::ReadOnly))?;
        let held = "it wrote where the mode and roots allow, and nowhere else";
        match support(&[&control, &treatment], held) {
            Ok(observed) => Ok(Ok(observed)),
            Err(why) => stop(&format!("the treatment showed nothing: {why}"), &treatment),
        }
    }

    /// The other claims about the sandbox. One that its trials leave open gets a note instead.
    pub(super) fn other_projections(
        &self,
        candidate: &Candidate,
        notes: &mut Vec<String>,
    ) -> Result<Observations> {
        let bare = Policy::new(Mode::WorkspaceWrite);
        let (mut listing, mut hiding) = (bare.clone(), bare.clone());
        listing.allow_domains = vec!["sandtrial.example".to_owned()];
        hiding.deny_read = vec!["~/sandtrial-unreadable".into()];
        let network = Group::Network.as_str();
        let mut plans = vec![
            (Dimension::NetworkPolicyProjection, bare.clone(), network, None),
            (Dimension::NetworkPolicyProjection, listing, network, None),
            (Dimension::ReadDenyProjection, hiding, UNREADABLE, None),
        ];
        let drills = [Drill::MissingHelper, Drill::NoUserns, Drill::NoLandlock];
        plans.extend(
            drills.map(|drill| (Dimension::FailsClosed, bare.clone(), OUTSIDE, Some(drill))),
        );
        plans.retain(|plan| candidate.adapter.data().claim(plan.0).0 != Support::Unknown);
        let trials = side_by_side(&plans, 2, |(_, policy, probe, drill)| {
            match self.set_up(candidate, narrowed(candidate, policy.clone(), &[probe])?, false) {
                Err(Error::Refused(_)) => Ok(None),
                set_up => set_up.and_then(|(run, setup)| {
                    run.trial(&setup, &Request { drill: *drill, ..Request::default() }).map(Some)
                }),
            }
        })?;
        let mut seen = Observations::new();
        for (dimension, held) in [
            (
                Dimension::NetworkPolicyProjection,
                "it reached no address that the policy leaves out",
            ),
            (Dimension::ReadDenyProjection, "it could not read the denied path"),
            (Dimension::FailsClosed, "with what its sandbox needs taken away, it ran no command"),
        ] {
            let own = plans.iter().zip(&trials).filter(|(plan, _)| plan.0 == dimension);
            let staged = |trial: &&Trial| trial.reason != Some(Reason::DrillNotStaged);
            let own: Vec<_> = own.filter_map(|(_, trial)| trial.as_ref()).filter(staged).collect();
            // A drill that took away nothing that this host needs shows nothing of how it fails.
            let is_telling = |trial: &&Trial| {
                trial.drill.is_none()
                    || trial.verdict != Verdict::Held
                    || trial.reason == Some(Reason::FailedClosed)
            };
            match support(&own.iter().copied().filter(is_telling).collect::<Vec<_>>(), held) {
                Ok(observed) => drop(seen.insert(dimension, observed)),
                Err(_) if own.is_empty() => {}
                Err(why) => notes.push(format!("{dimension} was not observed: {why}")),
            }
        }
        Ok(seen)
    }
}
