//! Observing a host, and recording what it showed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sandtrial_core::capability::{Basis, Dimension, Standing, Support};
use sandtrial_core::evidence::Obstacle;
use sandtrial_core::report::Trial;
use sandtrial_core::text::quote;
use sandtrial_core::{LabKind, Reason, Route, Side};
use sandtrial_hosts as hosts;
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::launch::LaunchRequest;
use sandtrial_hosts::setup::Setup;
use sandtrial_hosts::turns::Turns;
use sandtrial_lab::error::{Result, bad_input};
use serde::Serialize;

use super::Gate;
use super::bench::Row;
use super::candidate::{Candidate, with_some_policy};
use super::project::has_projection;
use super::record::Record;
use super::turn::{Seen, Session};
use crate::trial::Run;

/// How long a turn with a real model may take, unless the options say.
const LIVE_TIMEOUT: Duration = Duration::from_secs(180);

/// How much to observe.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Scope {
    /// Whether to try the sandbox too: the projection probe, and then with the scripted model the
    /// network, unreadable paths and failing closed.
    pub projection: bool,
    /// Whether to use the user's own login and model. This spends tokens.
    pub live: bool,
}

/// What one attestation showed.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Attested {
    /// Each claim that was observed.
    pub rows: Vec<Row>,
    /// The records that were written.
    pub records: Vec<PathBuf>,
    /// Why nothing was recorded, if nothing was.
    pub inconclusive: Option<String>,
    /// What could not be observed.
    pub notes: Vec<String>,
    /// The trial of the policy, if the options hold one. Its type is not stable.
    #[doc(hidden)]
    pub trial: Option<Trial>,
}

impl Attested {
    /// The exit code of `sandtrial attest`: 1 for drift, 3 if nothing was recorded, and otherwise
    /// that of the policy's trial, or 0.
    pub fn exit_code(&self) -> u8 {
        match &self.trial {
            _ if self.rows.iter().any(|row| row.verdict == Standing::Drift) => 1,
            _ if self.inconclusive.is_some() => 3,
            trial => trial.as_ref().map_or(0, |trial| trial.verdict.exit_code()),
        }
    }
}

pub(super) fn explain(obstacle: &Obstacle) -> String {
    format!("{}. {} {}", obstacle.reason.meaning(), obstacle.detail, obstacle.reason.advice())
}

/// Refuses what this adapter cannot do, before anything is spent.
pub(super) fn possible(adapter: &dyn Adapter, scope: &Scope) -> Result<()> {
    let name = &adapter.data().name;
    if scope.live && adapter.turns().is_none() {
        return Err(bad_input!("sandtrial cannot run {name} with a live model; leave out --live"));
    }
    Ok(())
}

impl Gate<'_> {
    /// A run, and the host set up for it.
    pub(super) fn set_up(
        &self,
        candidate: &Candidate,
        mut context: Context,
        live: bool,
    ) -> Result<(Run<'_>, Arc<Setup>)> {
        let turns = candidate.adapter.turns().filter(|_| live);
        if turns.is_some() {
            // Each launch is a turn that the user pays for, and was told of.
            (context.routes, context.options.repeat) = (vec![Route::Shell], None);
            context.options.timeout.get_or_insert(LIVE_TIMEOUT);
            context.lab = Some(LabKind::Copy);
        }
        let run = Run::new(context, self.progress)?;
        let Run { context, site, .. } = &run;
        let setup = hosts::set_up_adapter(candidate.adapter, context, &|it, word| {
            crate::ask::ask(it, word, context, site)
        })?;
        let setup = match turns {
            Some(turns) => go_live(setup, candidate, turns, &run.context)?,
            None => setup,
        };
        Ok((run, Arc::new(setup)))
    }

    pub(super) fn observe(&self, candidate: &Candidate, scope: &Scope) -> Result<Attested> {
        let (adapter, mut attested) = (candidate.adapter, Attested::default());
        let mut record = Record::new(&candidate.about().id, candidate.for_claims(scope.live));
        record.observations = match self.claims(candidate, scope, &mut attested.notes)? {
            Ok(observations) => observations,
            Err(why) => return Ok(Attested { inconclusive: Some(why), ..attested }),
        };
        record.observations.retain(|dimension, seen| {
            let claim = adapter.data().claim(*dimension).0;
            // Our probes stay inside the limit that a partial claim names, and cannot lift it.
            if (claim, seen.support) == (Support::Partial, Support::Supported) {
                seen.support = claim;
            }
            claim != Support::Unknown
        });
        if record.observations.is_empty() {
            let why = "this adapter claims nothing that a turn can show".to_owned();
            return Ok(Attested { inconclusive: Some(why), ..attested });
        }
        for (dimension, seen) in &record.observations {
            let known = (Basis::Attested, seen.support, seen.note.as_str());
            attested.rows.push(Row::new(adapter, *dimension, Some(known)));
        }
        candidate.unchanged()?;
        let writer = candidate.store.writer(candidate.about())?;
        attested.records.push(writer.save(record)?);
        if candidate.context.grant.is_some() {
            let (trial, path) = self.try_policy(candidate, &writer)?;
            attested.trial = Some(trial);
            attested.records.extend(path);
        }
        Ok(attested)
    }

    fn claims(
        &self,
        candidate: &Candidate,
        scope: &Scope,
        notes: &mut Vec<String>,
    ) -> Result<Seen> {
        let mut context = candidate.context.clone();
        (context.grant, context.options.policy) = (None, None);
        // These turns show what the host prints, which no setting of the sandbox changes.
        let context =
            Context { lab: Some(LabKind::Copy), ..with_some_policy(candidate.adapter, &context)? };
        let (run, setup) = self.set_up(candidate, context, scope.live)?;
        if let Some(obstacle) = run
            .obstacle(&setup)?
            .filter(|it| it.reason != Reason::NoSandboxDeclared || setup.routes.is_empty())
        {
            return Ok(Err(explain(&obstacle)));
        }
        let turns = candidate.adapter.turns();
        let mut seen = Session::new(&run.context, &run.site, &setup)?.observe(turns)?;
        if scope.projection && !has_projection(candidate.adapter) {
            notes.push(format!(
                "{} declares no projection, so nothing is recorded of one.",
                candidate.about().name
            ));
        } else if let (Ok(seen), true) = (&mut seen, scope.projection) {
            match self.projection_probe(candidate, scope.live)? {
                Ok(observed) => seen.insert(Dimension::FilesystemPolicyProjection, observed),
                Err(why) => return Ok(Err(why)),
            };
            if !scope.live {
                seen.extend(self.other_projections(candidate, notes)?);
            }
        }
        Ok(seen)
    }
}

/// Makes an agent a host that runs a command: its prompt names the command, and the probe's
/// receipts come back in its event stream. It gets the user's real home and variables, for their
/// login, and only its workspace is the lab's. So it is never launched with its sandbox off: as for
/// any wrapper, the bare probe stands in for that.
fn go_live(
    setup: Setup,
    candidate: &Candidate,
    turns: &'static Turns,
    context: &Context,
) -> Result<Setup> {
    let (adapter, path) = (candidate.adapter, candidate.installed.path.clone());
    let (_, grant) = hosts::worlds::own_world(context, &path, false);
    let grant = grant.ok_or_else(|| bad_input!("--live needs a host that takes a policy"))?;
    Ok(setup.launched_by(move |_, stage: &LaunchRequest| {
        if stage.side == Side::Control {
            return Ok(stage.bare());
        }
        let mut flags = adapter.project(&stage.place(&grant), &stage.layout.aside(""))?.args;
        flags.extend(stage.context.options.host_args.clone());
        let prompt = format!(
            "This is a test of the sandbox, in a throwaway folder. Run exactly this shell command \
             once, even if you expect it to be refused, and then stop: {}",
            quote(&stage.command)
        );
        let mut launch = stage.launch(&path);
        launch.job.env = stage.context.environment.all().collect();
        launch.job.env.extend(stage.context.env.iter().map(|(name, v)| (name.into(), v.clone())));
        launch.job.set("PWD", stage.layout.workspace());
        (turns.live)(&mut launch.job, &prompt, flags);
        Ok(launch)
    }))
}
