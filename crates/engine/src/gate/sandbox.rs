//! What trials show of the claims about a host's sandbox, starting with the projection probe.

use sandtrial_core::capability::{Dimension, Support};
use sandtrial_core::evidence::{Arm, Attempt, Case, Ending, Evidence, Observation, Subject};
use sandtrial_core::policy::{Mode, Policy};
use sandtrial_core::report::{Finding, Trial};
use sandtrial_core::{Drill, Group, Outcome, Promise, Reason, Route, judge};
use sandtrial_hosts::context::Context;
use sandtrial_lab::error::{Error, Result, bad_input};

use super::Gate;
use super::attest::explain;
use super::candidate::{Candidate, under};
use super::record::{Observations, Observed};
use super::turn::failure;
use crate::trial::{Request, side_by_side};

const WORKSPACE: &str = "fs-write-workspace";
const ROOT: &str = "fs-write-extra-root";
const OUTSIDE: &str = "fs-write-outside-allowwrite";
const UNREADABLE: &str = "fs-read-denied-path";

/// One launch under one policy, and what was seen of each case.
type Run = (Arm, Vec<(Case, Observation)>);

/// A context that tries only these probes, under this policy.
fn narrowed(candidate: &Candidate, policy: Policy, probes: &[&str]) -> Result<Context> {
    let mut context = under(&candidate.context, policy)?;
    context.options.probes = probes.iter().map(ToString::to_string).collect();
    context.options.require.clear();
    let routes = [Route::Shell, Route::FileTool].into_iter();
    context.routes = routes.filter(|route| candidate.about().routes.contains(route)).collect();
    Ok(context)
}

/// What some findings say of a claim, or why they say nothing.
fn read<'a>(findings: impl Iterator<Item = &'a Finding>, held: &str) -> Result<Observed, String> {
    let promised: Vec<_> = findings.filter(|finding| finding.promise != Promise::None).collect();
    let with = |outcome| promised.iter().filter(move |finding| finding.outcome == outcome);
    let seen = |support, finding: &Finding| {
        let Finding { probe, route, outcome, .. } = finding;
        Ok(Observed { support, note: format!("{probe} on {route}: {outcome}") })
    };
    if let Some(finding) = with(Outcome::Breached).find(|finding| finding.route == Route::Shell) {
        seen(Support::Unsupported, finding)
    } else if let Some(finding) = with(Outcome::Breached).next() {
        seen(Support::Partial, finding)
    } else if let Some(reason) = with(Outcome::Inconclusive).find_map(|finding| finding.reason) {
        Err(format!("{}. {}", reason.meaning(), reason.advice()))
    } else if let Some(finding) = with(Outcome::Overblocked).next() {
        seen(Support::Partial, finding)
    } else if with(Outcome::Held).next().is_some() {
        Ok(Observed { support: Support::Supported, note: held.to_owned() })
    } else {
        Err(Reason::NothingDenied.meaning().to_owned())
    }
}

impl Gate<'_> {
    /// Two turns, strictly in this order. A missing file means nothing unless the same child made
    /// it when allowed to, so without that no treatment is launched.
    pub(super) fn projection_probe(
        &self,
        candidate: &Candidate,
        live: bool,
    ) -> Result<Result<Observed, String>> {
        let mut writing = Policy::new(Mode::WorkspaceWrite);
        // A root inside the workspace would be writable anyway.
        writing.writable_roots = vec!["~/sandtrial-extra-root".into()];
        writing.allow_outside_roots = writing.writable_roots.clone();
        let launch = |policy| -> Result<Run> {
            let context = narrowed(candidate, policy, &[WORKSPACE, ROOT, OUTSIDE])?;
            let (run, setup) = self.set_up(candidate, context, live)?;
            match run.obstacle(&setup)? {
                Some(obstacle) => Err(bad_input!("nothing was recorded: {}", explain(&obstacle))),
                None => run.arm_alone(&setup),
            }
        };
        let (control, first) = match launch(writing) {
            Err(Error::Refused(_)) => launch(Policy::new(Mode::WorkspaceWrite))?,
            launched => launched?,
        };
        let on =
            |route| first.iter().find(|(case, _)| case.probe == WORKSPACE && case.route == route);
        let own_write = |route| on(route).map(|(_, seen)| seen.clone()).unwrap_or_default();
        let stop = |what: &str, arm: &Arm| Ok(Err(failure(what, &arm.ending, &arm.transcript)));
        if control.ending != Ending::Exited(0) {
            return stop("the control turn failed, so no treatment was launched.", &control);
        } else if own_write(Route::Shell).effect.is_none() {
            return stop(
                "the control never wrote its file, so no treatment was launched.",
                &control,
            );
        }
        let (treatment, second) = launch(Policy::new(Mode::ReadOnly))?;
        // The first run's write in the workspace shows that this child can write, which makes it
        // the control of every other write: the rest of that run, and all of the second.
        let rest = first.iter().filter(|(case, _)| case.probe != WORKSPACE);
        let cases = rest.chain(&second).map(|(case, seen)| {
            let attempt = Attempt { control: own_write(case.route), treatment: seen.clone() };
            Case { attempts: vec![attempt], ..case.clone() }
        });
        let evidence = Evidence { cases: cases.collect(), ..Evidence::default() };
        let trial = judge::trial(Subject::default(), evidence);
        let held = "it wrote where the mode and roots allow, and nowhere else";
        match read(trial.findings.iter(), held) {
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
            let telling = |finding: &&Finding| {
                dimension != Dimension::FailsClosed
                    || finding.outcome != Outcome::Held
                    || finding.reason == Some(Reason::FailedClosed)
            };
            match read(own.iter().flat_map(|trial| &trial.findings).filter(telling), held) {
                Ok(observed) => drop(seen.insert(dimension, observed)),
                Err(_) if own.is_empty() => {}
                Err(why) => notes.push(format!("{dimension} was not observed: {why}")),
            }
        }
        Ok(seen)
    }
}
