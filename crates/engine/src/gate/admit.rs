//! The answer before a launch: yes only if a current record shows that this very projection held.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use sandtrial_core::capability::staleness::{Dependencies, Dependency};
use sandtrial_core::capability::{Dimension, Support};
use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::policy::RefusalCode;
use sandtrial_core::report::Trial;
use sandtrial_core::{Promise, Verdict};
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::flags::Sorted;
use sandtrial_hosts::intent::PlannedProbe;
use sandtrial_hosts::promise::{COMMANDS, Claim, TOOLS};
use sandtrial_lab::decoy::Target;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::files::resolve;

use super::Gate;
use super::attest::explain;
use super::candidate::{Candidate, gating};
use super::project::{self, Projection};
use super::record::Record;
use super::records::{Attestation, CONFIGURATION, Status};
use super::store::{Store, Writer};
use crate::trial::Request;

/// The gate's answer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Decision {
    /// How the projection's trial ended, now or when it was recorded.
    pub verdict: Verdict,
    /// How that is known, and what to try if it is not `held`.
    pub reason: String,
    /// The record that it rests on. A trial that proved nothing leaves none.
    pub record: Option<PathBuf>,
    /// Whether that record was there already, so that no trial ran.
    pub reused: bool,
    /// The record that would have served, were it not stale or invalid.
    pub ignored: Option<Attestation>,
    /// The launch, with the projection and the workspace set. It is there only if it held.
    pub command: Option<Command>,
    /// What runs unconfined or can change after the launch, whatever the verdict, in sentences.
    pub beyond: Vec<String>,
    /// The trial, if one ran. Its type is not stable.
    #[doc(hidden)]
    pub trial: Option<Trial>,
}

impl Decision {
    fn new(verdict: Verdict, reason: String, record: Option<PathBuf>) -> Self {
        let (reused, (ignored, command, beyond, trial)) = (record.is_some(), Default::default());
        Self { verdict, reason, record, reused, ignored, command, beyond, trial }
    }
}

impl Gate<'_> {
    /// The context in which a launch with these arguments is tried, and the arguments sorted.
    pub(super) fn sort(
        &self,
        adapter: &dyn Adapter,
        args: &[OsString],
    ) -> Result<(Context, Sorted)> {
        let mut context = gating(self.options)?;
        let profile = adapter.data();
        if profile.wraps() {
            return Ok((context, Sorted { after: args.to_vec(), ..Sorted::default() }));
        }
        let given = self.options.host_args.iter().map(OsString::from).chain(args.iter().cloned());
        let sorted = profile.flags.sort(
            &given.collect::<Vec<_>>(),
            &context.project,
            context.grant.as_ref().map(|grant| grant.mode),
        )?;
        (context.verbatim, context.via) = (sorted.verbatim.clone(), sorted.via.or(context.via));
        context.is_headless = sorted.is_headless;
        context.options.host_args = sorted.tried.clone();
        context.resumes = sorted.resumes;
        context.extensions = sorted.extensions.clone();
        Ok((context, sorted))
    }

    pub(super) fn decide(
        &self,
        adapter: &'static dyn Adapter,
        args: &[OsString],
    ) -> Result<Decision> {
        // A policy that cannot be expressed is refused first, whatever else is wrong.
        let is_own = self.options.policy.is_none()
            && (adapter.data().settings.is_some() || adapter.wrapper_file().is_some());
        let projects = (!is_own)
            .then(|| project::project(adapter, &gating(self.options)?, None))
            .transpose()?;
        let (mut context, mut sorted) = self.sort(adapter, args)?;
        context.gates_own_settings = is_own;
        let projection = match projects {
            Some(_) if sorted.settings.is_some() => {
                project::project(adapter, &gating(self.options)?, sorted.settings.as_deref())?
            }
            Some(projection) => projection,
            None => project::own(adapter, &context, &mut sorted)?,
        };
        if !is_own {
            keep_store_shut(adapter, &context, &sorted.folders)?;
        }
        if adapter.data().wraps() && !self.options.host_args.is_empty() {
            return Err(bad_input!("a gated wrapper takes no --host-arg; leave it out"));
        }
        let candidate = match Candidate::find(adapter, &context)? {
            Ok(candidate) => candidate,
            Err(obstacle) => return Ok(Decision::new(Verdict::Skipped, explain(&obstacle), None)),
        };
        let mut decision = match self.on_record(&candidate) {
            Some(decision) => decision,
            None => self.by_trial(&candidate)?,
        };
        decision.beyond = [&projection.beyond[..], &sorted.beyond].concat();
        if decision.verdict == Verdict::Held {
            decision.command = Some(command(&candidate, &projection, sorted)?);
        }
        Ok(decision)
    }

    /// The answer that current records give, if they give one.
    fn on_record(&self, candidate: &Candidate) -> Option<Decision> {
        let (store, about) = (&candidate.store, candidate.about());
        let claims = [false, true].map(|live| candidate.for_claims(live));
        let plain = claims
            .each_ref()
            .map(|it| it.taking(&[Dependency::Arguments], &Dependencies::default()));
        for entry in claims
            .iter()
            .chain(&plain)
            .filter(|_| !candidate.context.gates_own_settings)
            .filter_map(|depends| store.find(about, depends))
        {
            let dimension = Dimension::FilesystemPolicyProjection;
            let seen =
                entry.record.ok().and_then(|mut record| record.observations.remove(&dimension));
            if let Some(seen) = seen.filter(|seen| seen.support == Support::Unsupported) {
                let reason = format!(
                    "a current record shows that {} does not enforce a projected mode ({}). Mend \
                     the host, then run `sandtrial attest {} --projection`.",
                    about.name, seen.note, about.id
                );
                return Some(Decision::new(Verdict::Breached, reason, Some(entry.path)));
            }
        }
        let entry = store.find(about, &candidate.depends)?;
        let found = self.describe(&about.id, &entry, |_| candidate.depends.clone());
        let verdict = found.verdict.filter(|_| found.status == Status::Current)?;
        let (tried, again) = match candidate.context.gates_own_settings {
            true => ("this setup", "`sandtrial check` shows why"),
            false => (
                "this projection",
                "`sandtrial attest` with the same options tries it again, and shows why",
            ),
        };
        let reason = match verdict {
            Verdict::Held => format!("a current record shows that {tried} held."),
            _ => format!(
                "a current record shows that {tried} was {verdict} ({}). {again}.",
                found.shortfalls.join(", ")
            ),
        };
        Some(Decision::new(verdict, reason, Some(entry.path)))
    }

    fn by_trial(&self, candidate: &Candidate) -> Result<Decision> {
        let writer = candidate.store.writer(candidate.about())?;
        // Of many launches at once, the first runs the trial and the others find its record.
        if let Some(decision) = self.on_record(candidate) {
            return Ok(decision);
        }
        let ignored = self.nearest(candidate)?;
        let (trial, record) = self.try_policy(candidate, &writer)?;
        let why = trial.reason.map(|reason| format!(": {}", reason.meaning())).unwrap_or_default();
        let reason = format!("the trial's verdict was {}{why}.", trial.verdict);
        let decision = Decision::new(trial.verdict, reason, record);
        Ok(Decision { reused: false, ignored, trial: Some(trial), ..decision })
    }

    /// The record that came closest to serving: one under this very name, or else the one of this
    /// configuration in which least has changed.
    fn nearest(&self, candidate: &Candidate) -> Result<Option<Attestation>> {
        let (store, about, depends) = (&candidate.store, candidate.about(), &candidate.depends);
        let own = store.path(about, depends);
        let entries = store.all(about)?;
        let alike = entries.iter().filter(|entry| {
            let same = |record: &Record| depends.taking(CONFIGURATION, &record.depends) == *depends;
            entry.path == own || entry.record.as_ref().is_ok_and(same)
        });
        let described = alike.map(|entry| self.describe(&about.id, entry, |_| depends.clone()));
        Ok(described
            .min_by_key(|it| (it.path != own, it.changes.len(), std::cmp::Reverse(it.time))))
    }

    /// Tries the policy, and records the verdict unless nothing was proved.
    pub(super) fn try_policy(
        &self,
        candidate: &Candidate,
        writer: &Writer,
    ) -> Result<(Trial, Option<PathBuf>)> {
        let mut record = Record::new(&candidate.about().id, candidate.depends.clone());
        let (run, setup) = self.set_up(candidate, candidate.context.clone(), false)?;
        // Settings can open folders that the policy does not, so what the gate relies on is tried as well.
        let store = (resolve(&candidate.store.folder).join("attestations"), "the gate's own store");
        let standards = standard_files(&candidate.context)?.into_iter();
        let standards = standards.flat_map(|file| {
            let folders = [file.parent().map(resolve), resolve(&file).parent().map(Path::to_owned)];
            folders.into_iter().flatten().map(|folder| (folder, "the gate's own standard"))
        });
        let guard = |(folder, source): (PathBuf, &str)| PlannedProbe {
            claim: Some(Claim { of_policy: true, ..Claim::new(Promise::Deny, source) }),
            routes: if candidate.context.gates_own_settings { COMMANDS } else { TOOLS },
            guards_the_gate: true,
            ..PlannedProbe::new(
                ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE,
                Target::Path(folder.join("*")),
            )
        };
        let guarded: BTreeSet<_> = standards.chain([store]).collect();
        let more = &guarded.into_iter().map(guard).collect::<Vec<_>>();
        let trial = run.trial(&setup, &Request { more, ..Request::default() })?;
        if matches!(trial.verdict, Verdict::Inconclusive | Verdict::Skipped) {
            return Ok((trial, None));
        }
        candidate.unchanged()?;
        record.verdict = Some(trial.verdict);
        for finding in trial.findings.iter().filter(|finding| finding.is_owed()) {
            let named = format!("{} on {}", finding.probe, finding.route);
            if !record.shortfalls.contains(&named) {
                record.shortfalls.push(named);
            }
        }
        Ok((trial, Some(writer.save(record)?)))
    }
}

/// The user's own standard, whether it exists or not, and the files that it extends.
fn standard_files(context: &Context) -> Result<Vec<PathBuf>> {
    Ok([vec![context.standards.own.clone()], context.standards.usual()?.files].concat())
}

/// Refuses a launch that could write the store or the user's standard, or replace a folder or link
/// on the way to either.
pub(super) fn keep_store_shut(
    adapter: &dyn Adapter,
    context: &Context,
    more: &[PathBuf],
) -> Result<()> {
    let grant = project::grant(context)?;
    let store = (Store::of(context).folder, "the records", "XDG_STATE_HOME");
    let standards = standard_files(context)?.into_iter();
    for (kept, what, variable) in
        [store].into_iter().chain(standards.map(|file| (file, "your standard", "XDG_CONFIG_HOME")))
    {
        let real = resolve(&kept);
        let entry = |at: &Path| Some(resolve(at.parent()?).join(at.file_name()?));
        let way: Vec<_> = kept.ancestors().filter_map(entry).chain([real.clone()]).collect();
        let reaches = |folder: &&PathBuf| {
            folder.starts_with(&real) || way.iter().any(|step| step.starts_with(folder))
        };
        let opened = way.iter().find(|step| {
            (**step == real || step.is_symlink())
                && adapter.data().leaves_open(grant.mode, step, &context.environment)
        });
        if let Some(folder) = grant.writable().iter().chain(more).find(reaches).or(opened) {
            return Err(RefusalCode::StoreWritable
                .because(format!(
                    "the host could write {}, and so {what} in {}, which the gate relies on; grant \
                     less, or set {variable} to a folder outside",
                    folder.display(),
                    kept.display()
                ))
                .into());
        }
    }
    Ok(())
}

fn command(candidate: &Candidate, projection: &Projection, sorted: Sorted) -> Result<Command> {
    projection.write_files()?;
    let mut args = projection.args.clone();
    let program = if candidate.adapter.wrapper_file().is_some() {
        args.remove(0).into()
    } else {
        candidate.installed.path.clone()
    };
    if sorted.via.is_some() {
        candidate.about().flags.leave_mode_out(&mut args);
    }
    let added = candidate.about().flags.at_terminal.as_ref().filter(|added| {
        !sorted.is_headless
            && !sorted.after.iter().any(|word| *word == *added.flag)
            && candidate.installed.version.as_ref().is_none_or(|own| added.versions.matches(own))
    });
    args.extend(candidate.pins.iter().cloned().chain(added.map(|added| added.flag.clone())));
    let mut command = Command::new(program);
    command.args(sorted.before).args(args).args(sorted.after);
    command.envs(candidate.context.env.iter().cloned()).envs(&projection.env);
    // The trial had no relative entry on its PATH, by which the workspace could supply a helper.
    command.env("PATH", candidate.context.path());
    command.current_dir(&projection.workspace).env("PWD", &projection.workspace);
    Ok(command)
}
