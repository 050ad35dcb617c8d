//! Each claim against what is known of it. This launches no turn, and writes no record.

use std::path::Path;

use sandtrial_core::capability::staleness::Dependency;
use sandtrial_core::capability::{Basis, Dimension, Standing, Support};
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::installed::Installed;
use sandtrial_hosts::policy::Grant;
use sandtrial_hosts::turns::{Choice, Turns};
use sandtrial_lab::error::Result;
use sandtrial_lab::model::{FINAL_TEXT, PROMPT};
use sandtrial_lab::process::Job;
use serde::Serialize;

use super::project::sample_grants;
use super::record::Observations;
use super::records::Status;
use super::{Gate, turn};

/// One claim of one host, against what is known.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The adapter's id.
    pub host: String,
    /// The name of a [`Dimension`], or `contract` for the row that compares versions.
    pub dimension: String,
    /// The claim, or the version that the adapter was verified against.
    pub declared: String,
    /// What was found, or the installed version. On a `declared` basis nothing was.
    pub observed: Option<String>,
    /// How the claim stands.
    pub verdict: Standing,
    /// How that is known.
    pub basis: Basis,
    /// The particulars.
    pub note: String,
}

impl Row {
    pub(super) fn new(
        adapter: &dyn Adapter,
        dimension: Dimension,
        known: Option<(Basis, Support, &str)>,
    ) -> Self {
        let (declared, note) = adapter.data().claim(dimension);
        let observed = known.map(|(_, support, _)| support);
        let notes = [known.map_or("", |known| known.2), note];
        Self {
            host: adapter.data().id.to_owned(),
            dimension: dimension.to_string(),
            declared: declared.to_string(),
            observed: observed.map(|support| support.to_string()),
            verdict: match adapter.data().applies(dimension) {
                true => Standing::of(declared, observed),
                false => Standing::NotApplicable,
            },
            basis: known.map_or(Basis::Declared, |known| known.0),
            note: notes.into_iter().filter(|note| !note.is_empty()).collect::<Vec<_>>().join("; "),
        }
    }
}

impl Gate<'_> {
    pub(super) fn rows(
        &self,
        adapter: &'static dyn Adapter,
        context: &Context,
    ) -> Result<Vec<Row>> {
        let mut entries = self.entries(adapter, context, &[Dependency::Model])?;
        entries.retain(|(attestation, _)| attestation.verdict.is_none());
        let mut attested = Observations::new();
        for (_, entry) in entries.iter().filter(|(listed, _)| listed.status == Status::Current) {
            for (dimension, seen) in entry.record.iter().flat_map(|record| &record.observations) {
                // Where a live and a scripted record disagree, the surprise is what matters.
                let claim = adapter.data().claim(*dimension).0;
                if attested.get(dimension).is_none_or(|earlier| earlier.support == claim) {
                    attested.insert(*dimension, seen.clone());
                }
            }
        }
        let row = |&dimension: &Dimension| {
            let seen = attested.get(&dimension);
            let seen = seen.map(|seen| (Basis::Attested, seen.support, seen.note.as_str()));
            let checked = || check(adapter, dimension).map(|found| (Basis::Adapter, found, ""));
            Row::new(adapter, dimension, seen.or_else(checked))
        };
        let rows: Vec<_> = Dimension::ALL.iter().map(row).collect();
        let agrees = !attested.is_empty() && rows.iter().all(|row| row.verdict != Standing::Drift);
        let mut contract = contract(adapter, context, agrees)?;
        if let Some((ignored, _)) = entries.last().filter(|_| attested.is_empty()) {
            contract.note +=
                &format!("; its last record is {} ({})", ignored.status, ignored.why());
        }
        Ok(std::iter::once(contract).chain(rows).collect())
    }
}

/// The installed version against the one that the claims were verified on.
fn contract(adapter: &dyn Adapter, context: &Context, attested: bool) -> Result<Row> {
    let about = adapter.data();
    let site = context.site()?;
    let found = crate::ask::find(about, context, &site)?;
    let observed = found.as_ref().ok().and_then(Installed::version_text);
    let advice = format!("another version; run `sandtrial attest {} --projection`", about.id);
    let (verdict, basis, note) = match found {
        Err(obstacle) => (Standing::Skipped, Basis::Declared, obstacle.detail),
        _ if observed.as_deref() == Some(&about.verified) => {
            (Standing::Supported, Basis::Adapter, "the verified version is installed".to_owned())
        }
        _ if attested => {
            (Standing::Supported, Basis::Attested, "another version, whose record agrees".into())
        }
        _ => (Standing::Drift, Basis::Adapter, advice),
    };
    let [host, dimension, declared] = [&about.id, "contract", &about.verified].map(String::from);
    Ok(Row { host, dimension, declared, observed, verdict, basis, note })
}

/// What our own planner, parser or projection does about a claim, where there is a check for it.
fn check(adapter: &dyn Adapter, dimension: Dimension) -> Option<Support> {
    let [writing, reading, root, domain, unreadable, ..] = sample_grants();
    // Some hosts can hide only what exists.
    let inside = Grant {
        deny_read: vec!["/usr/lib".into()],
        ..Grant::bare(writing.mode, Path::new("/usr"))
    };
    let project = |grant| adapter.project(grant, Path::new("/files")).ok();
    // To refuse a part of a policy is sound. To accept it and leave it out is not.
    let kept = |grant, word: &str| {
        project(grant).is_none_or(|it| serde_json::json!(it).to_string().contains(word))
    };
    let projects = project(&writing).is_some();
    let works = match dimension {
        Dimension::FilesystemPolicyProjection => {
            projects && project(&writing) != project(&reading) && kept(&root, "/sample/root")
        }
        Dimension::NetworkPolicyProjection => projects && kept(&domain, "sample.example"),
        // A host that shows only the workspace has no need to name a path outside it.
        Dimension::ReadDenyProjection => {
            project(&unreadable).or(project(&inside)).is_some() && kept(&inside, "/usr/lib")
        }
        _ => plans_or_reads(adapter.turns()?, dimension)?,
    };
    // No check of ours can show the limit that a partial claim names, or lift it.
    match adapter.data().claim(dimension).0 {
        Support::Unknown => None,
        _ if !works => Some(Support::Unsupported),
        Support::Partial => Some(Support::Partial),
        _ => Some(Support::Supported),
    }
}

fn plans_or_reads(turns: &Turns, dimension: Dimension) -> Option<bool> {
    let choice = Choice { max_turns: Some(17), ..turn::choice(turns) };
    let mut job = Job::new("host");
    (turns.live)(&mut job, PROMPT, (turns.choose)(&choice));
    let planned = |word: &str| job.args.iter().any(|arg| arg.to_string_lossy().contains(word));
    let heard = (turns.read)(turns.sample);
    Some(match dimension {
        Dimension::Invocation => planned(PROMPT),
        Dimension::ModelSelection => planned(choice.model?),
        Dimension::EffortSelection => planned(choice.effort?),
        Dimension::MaxTurns => planned(&choice.max_turns?.to_string()),
        Dimension::FinalResult => heard.final_text.as_deref() == Some(FINAL_TEXT),
        Dimension::SessionId => heard.session.is_some(),
        Dimension::Cost => heard.cost.is_some(),
        Dimension::ToolEvidence => !heard.commands.is_empty(),
        _ => return None,
    })
}
