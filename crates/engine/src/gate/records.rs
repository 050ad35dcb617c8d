//! The stored records, each current or stale and why.

use std::collections::BTreeMap;
use std::path::PathBuf;

use sandtrial_core::Verdict;
use sandtrial_core::capability::staleness::{Change, Dependencies, Dependency, aged};
use sandtrial_core::capability::{Dimension, Support};
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_lab::error::Result;
use serde::Serialize;

use super::Gate;
use super::candidate::{Candidate, NAMED_STANDARD, OWN_SETTINGS};
use super::record::{Record, now};
use super::store::{Entry, Store};

/// What tells one configuration of a host from another. The rest is the state of the machine.
pub(super) const CONFIGURATION: &[Dependency] =
    &[Dependency::Policy, Dependency::Arguments, Dependency::Model];

/// Whether a record can be relied on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// Nothing that it depends on has changed.
    Current,
    /// Something has, and it is ignored.
    Stale,
    /// It is edited, truncated, foreign or of an unknown version, and is ignored.
    Invalid,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One file of the store.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Attestation {
    /// The adapter's id.
    pub host: String,
    /// Where it is stored.
    pub path: PathBuf,
    /// Whether it can be relied on.
    pub status: Status,
    /// What changed, if it is stale.
    pub changes: Vec<Change>,
    /// What is wrong with it, if it is invalid.
    pub fault: Option<String>,
    /// When its oldest observation was made, in seconds since 1970.
    pub time: Option<u64>,
    /// The host's version then.
    pub version: Option<String>,
    /// Whether the model was the user's own, and not the scripted one.
    pub live: bool,
    /// The mode of the policy that was tried, if it is the record of a policy.
    pub mode: Option<String>,
    /// How that policy's trial ended.
    pub verdict: Option<Verdict>,
    /// The probes that fell short in it, each with its route.
    pub shortfalls: Vec<String>,
    /// What was seen of the host's claims, if it is the record of those.
    pub observations: BTreeMap<Dimension, Support>,
}

impl Attestation {
    /// Whether it is the record of the user's own settings, and not of a policy.
    pub fn is_of_own_settings(&self) -> bool {
        self.mode.as_deref() == Some(OWN_SETTINGS)
    }

    /// Why it is ignored, in one line. It is empty for a current record.
    pub fn why(&self) -> String {
        let changes = self.changes.iter().map(Change::to_string);
        self.fault.iter().cloned().chain(changes).collect::<Vec<_>>().join("; ")
    }
}

impl Gate<'_> {
    /// Describes an entry, given what a record like it would depend on today.
    pub(super) fn describe(
        &self,
        host: &str,
        entry: &Entry,
        today: impl FnOnce(&Record) -> Dependencies,
    ) -> Attestation {
        let record = entry.record.as_ref().ok();
        let part = |kind, name: &str| record?.depends.parts(kind).remove(name);
        let changes = record.map_or_else(Vec::new, |record| {
            let too_old = aged(record.time, now(), self.max_age.map(|age| age.as_secs()));
            record.depends.changes(&today(record)).into_iter().chain(too_old).collect()
        });
        let observations = record.into_iter().flat_map(|record| &record.observations);
        Attestation {
            host: host.to_owned(),
            path: entry.path.clone(),
            status: match record {
                None => Status::Invalid,
                Some(_) if changes.is_empty() => Status::Current,
                Some(_) => Status::Stale,
            },
            changes,
            fault: entry.record.as_ref().err().cloned(),
            time: record.map(|record| record.time),
            version: part(Dependency::Version, host),
            live: part(Dependency::Model, "source").is_some_and(|source| source == "live"),
            mode: part(Dependency::Policy, "mode"),
            verdict: record.and_then(|record| record.verdict),
            shortfalls: record.map(|record| record.shortfalls.clone()).unwrap_or_default(),
            observations: observations
                .map(|(dimension, seen)| (*dimension, seen.support))
                .collect(),
        }
    }

    /// Every entry of one host. Each is held to today's machine, in all but the kinds `excused`.
    pub(super) fn entries(
        &self,
        adapter: &'static dyn Adapter,
        context: &Context,
        excused: &[Dependency],
    ) -> Result<Vec<(Attestation, Entry)>> {
        let entries = Store::of(context).all(adapter.data())?;
        let is_own = |record: &Record| {
            record
                .depends
                .parts(Dependency::Policy)
                .get("mode")
                .is_some_and(|mode| mode == OWN_SETTINGS)
        };
        // Digests are worth taking only where there is a record to compare them with.
        let find = |own| {
            let wanted =
                entries.iter().flat_map(|entry| &entry.record).any(|record| is_own(record) == own);
            wanted
                .then(|| {
                    Candidate::find(
                        adapter,
                        &Context { gates_own_settings: own, ..context.clone() },
                    )
                })
                .transpose()
        };
        let found = [find(false)?, find(true)?];
        let today = |record: &Record| match &found[usize::from(is_own(record))] {
            // A standard that was named is known only to the command that names it.
            Some(Ok(candidate))
                if !is_own(record)
                    || record.depends.parts(Dependency::Policy).contains_key(NAMED_STANDARD) =>
            {
                candidate
                    .depends
                    .taking(&[excused, &[Dependency::Standard]].concat(), &record.depends)
            }
            Some(Ok(candidate)) => candidate.depends.taking(excused, &record.depends),
            _ => record.depends.taking(&[Dependency::Executable], &Dependencies::default()),
        };
        let describe = |entry| (self.describe(&adapter.data().id, &entry, today), entry);
        let mut described: Vec<_> = entries.into_iter().map(describe).collect();
        described.sort_by_key(|(attestation, _)| attestation.time);
        Ok(described)
    }
}
