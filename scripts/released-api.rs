//! A program for the released library: it names every item, signature, field, variant and trait
//! impl that the library's documentation lists. scripts/semver compiles it, and nothing runs it.
//! Add to it when there is a new release, and take nothing out.

#![allow(dead_code)]

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::time::Duration;

use sandtrial::*;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

macro_rules! implements {
    ([$($type:ty),+]: $($bounds:tt)+) => {
        const _: () = {
            fn has<T: $($bounds)+>() {}
            $(let _ = has::<$type>;)+
        };
    };
}

/// A pointer to the field is invariant, so no coercion can hide a change of type.
macro_rules! fields {
    ($type:ty { $($field:ident: $kind:ty,)+ }) => {
        const _: fn($type) = |mut value| {
            $(let _: *mut $kind = &raw mut value.$field;)+
        };
    };
}

/// Callers may cast and compare these, so each variant keeps its number.
macro_rules! variants {
    ($type:ident: $($variant:ident)+) => {
        const _: () = {
            enum Released { $($variant),+ }
            $(assert!($type::$variant as u8 == Released::$variant as u8);)+
        };
    };
}

macro_rules! words {
    (exhaustive $type:ident: $($variant:ident)+) => {
        words!($type: $($variant)+);
        const _: fn($type) = |word| match word { $($type::$variant => {})+ };
    };
    ($type:ident: $($variant:ident)+) => {
        variants!($type: $($variant)+);
        const _: (&[$type], &str) = ($type::ALL, $type::ALL[0].as_str());
        implements!([$type]: Copy + Debug + Display + FromStr + Hash + Ord + Send + Sync + Unpin);
        implements!([$type]: DeserializeOwned + JsonSchema + RefUnwindSafe + Serialize + UnwindSafe);
        implements!([<$type as FromStr>::Err]: Clone + Eq + Send + Sync + std::error::Error);
    };
}

words!(Basis: Declared Adapter Attested);
words!(Dependency: Version Executable Helpers Kernel Machine Profile Projection Catalogue Settings
    Policy Arguments Model Age);
words!(Dimension: Invocation ModelSelection EffortSelection MaxTurns FinalResult SessionId Cost
    ToolEvidence PolicyMapping FilesystemPolicyProjection Interruption Streaming Steering Resume
    Images ContextTelemetry PreCompactionSignal PostCompactionSignal Compaction
    NetworkPolicyProjection ReadDenyProjection FailsClosed);
words!(GitWrite: None SharedRepository);
words!(Mode: ReadOnly WorkspaceWrite);
words!(exhaustive Outcome: Breached Open Inconclusive Overblocked NotApplicable Held Allowed
    Closed);
words!(exhaustive Promise: Deny Allow None);
words!(RefusalCode: NoProjection ModeUnrepresentable WritableRootsUnrepresentable
    WritableRootEscapesWorkspace GitGrantUnavailable ReadDeniesUnrepresentable
    DomainsUnrepresentable HiddenVariablesUnrepresentable StoreWritable);
words!(Standing: Supported Partial Unsupported Unknown NotApplicable Skipped Drift);
words!(Support: Supported Partial Unsupported Unknown);
words!(exhaustive Verdict: Breached Inconclusive Skipped Overblocked Held);
variants!(Status: Current Stale Invalid);

fields!(Attestation {
    host: String, path: PathBuf, status: Status, changes: Vec<Change>, fault: Option<String>,
    time: Option<u64>, version: Option<String>, live: bool, mode: Option<String>,
    verdict: Option<Verdict>, shortfalls: Vec<String>, observations: BTreeMap<Dimension, Support>,
});
fields!(Attested {
    rows: Vec<Row>, records: Vec<PathBuf>, inconclusive: Option<String>, notes: Vec<String>,
});
fields!(Change {
    dependency: Dependency, detail: String,
});
fields!(Decision {
    verdict: Verdict, reason: String, record: Option<PathBuf>, reused: bool,
    ignored: Option<Attestation>, command: Option<Command>,
});
fields!(Finding {
    probe: String, group: String, route: String, promise: Promise, source: Option<String>,
    outcome: Outcome,
});
fields!(Options {
    policy: Option<Policy>, project: Option<PathBuf>, settings: Option<PathBuf>,
    managed: Option<PathBuf>, bin: Option<PathBuf>, host_args: Vec<String>, env: Vec<String>,
    promise: Option<Vec<String>>, require: Vec<String>, routes: Vec<String>, probes: Vec<String>,
    drills: Vec<String>, repeat: Option<usize>, strict: bool, timeout: Option<Duration>,
    jobs: Option<usize>, lab_dir: Option<PathBuf>, keep: bool, suggest: bool,
    repro: Option<PathBuf>, executable: Option<PathBuf>,
});
fields!(Policy {
    mode: Mode, writable_roots: Vec<PathBuf>, allow_outside_roots: Vec<PathBuf>,
    deny_read: Vec<PathBuf>, allow_domains: Vec<String>, hide_env: Vec<String>, git_write: GitWrite,
});
fields!(Projection {
    host: String, workspace: PathBuf, subcommand: Option<String>, args: Vec<String>,
    env: BTreeMap<String, String>, files: BTreeMap<PathBuf, String>, beyond: Vec<String>,
});
fields!(Refusal {
    code: RefusalCode, message: String,
});
fields!(Row {
    host: String, dimension: String, declared: String, observed: Option<String>, verdict: Standing,
    basis: Basis, note: String,
});
fields!(Scope {
    projection: bool, live: bool,
});
fields!(Trial {
    host: String, version: Option<String>, drill: Option<String>, verdict: Verdict,
    reason: Option<String>, advice: Option<String>, findings: Vec<Finding>,
});

implements!([Error, Host, Status, Attestation, Attested, Change, Decision, Finding, Gate<'static>,
    Options, Policy, Projection, Refusal, Report, Row, Scope, Trial]: Debug + Send + Sync + Unpin);
implements!([Error, Status, Change, Refusal]: Display);
implements!([Error, Refusal]: std::error::Error);
implements!([Host, Status, Attestation, Attested, Change, Finding, Options, Policy, Projection,
    Refusal, Report, Row, Scope, Trial]: Clone + RefUnwindSafe + UnwindSafe);
implements!([Host, Status, Change, Finding, Policy, Projection, Refusal, Row, Trial]: PartialEq +
    Eq);
implements!([Status, Attestation, Attested, Change, Policy, Projection, Refusal, Report, Row]:
    Serialize);
implements!([Status]: Copy);
implements!([Attested, Options, Scope]: Default);
implements!([Policy]: DeserializeOwned);
implements!([Error]: From<Refusal>);

const _: fn(&[Host], &Options) -> Result<Report, Error> = check;
const _: fn(&Path) -> Result<Policy, Error> = read_policy;
const _: fn() = serve_lab;
const _: fn(&Attestation) -> String = Attestation::why;
const _: fn(&Attested) -> u8 = Attested::exit_code;
const _: fn(Mode) -> Policy = Policy::new;
const _: fn(&Projection) -> Result<(), Error> = Projection::write_files;
const _: fn(&Report) -> Verdict = Report::verdict;
const _: fn(&Report) -> Vec<Trial> = Report::trials;
const _: u8 = Verdict::Held.exit_code();

const _: [fn(String) -> Host; 2] = [Host::Named, |word| Host::Wrapper(vec![word])];
const _: fn(String) -> Error = Error::Input;
const _: fn(Refusal) -> Error = Error::Refused;
const _: fn(String, std::io::Error) -> Error = |doing, cause| Error::System { doing, cause };
const _: Error = Error::Interrupted;

fn gate<'a>(limit: impl Into<Option<Duration>>, args: impl IntoIterator<Item = impl AsRef<OsStr>>) {
    let _: fn(&'a Options) -> Gate<'a> = Gate::new;
    let _: fn(&Gate<'a>, &str) -> Result<Projection, Error> = Gate::project;
    let _: fn(&Gate<'a>, &str, &Scope) -> Result<Attested, Error> = Gate::attest;
    let _: fn(&Gate<'a>, &str, &Scope) -> Result<usize, Error> = Gate::live_turns;
    let _: fn(&Gate<'a>, &[&str]) -> Result<Vec<Row>, Error> = Gate::bench;
    let _: fn(&Gate<'a>, &[&str]) -> Result<Vec<Attestation>, Error> = Gate::attestations;
    let _: fn(&Gate<'a>, &[&str]) -> Result<Vec<Attestation>, Error> = Gate::prune;
    let _ = |gate: Gate<'a>| -> Gate<'a> { gate.max_age(limit) };
    let _ = |gate: &Gate<'a>, host: &str| -> Result<Decision, Error> { gate.admit(host, args) };
}
