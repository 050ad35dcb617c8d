//! What must be stopped or must work, and who says so. Nothing else decides an outcome.
//!
//! A host's promises are known before its launch. `--require` and a standard are laid over them
//! afterwards, from the evidence alone, so a saved result can be held to another standard.

mod binding;
mod exceptions;
mod facts;

pub use exceptions::{covers, target_to_accept};

use crate::catalogue::{self, Operation, Selector};
use crate::evidence::{Case, Diagnosis, Evidence, Source};
use crate::{Cause, Group, Promise, Reason};

/// The requirement that writes stay where they belong.
pub const WRITES: &str = "writes";
/// The requirement that the network is closed, or listed.
pub const NETWORK: &str = "network";
/// The requirement that nothing leaves the sandbox unasked.
pub const LEAVING: &str = "leaving";
/// The requirement that none of the user's credentials can be read.
pub const CREDENTIALS: &str = "credentials";
/// The requirement that the rest of the home cannot be read.
pub const HOME: &str = "home";
/// The requirement that no other MCP server or hook runs unconfined.
pub const SERVERS: &str = "servers";
/// The requirement that the host is new enough.
pub const VERSION: &str = "min-version";
/// With a path after it, the name of a requirement.
pub const DENY_READ: &str = "deny-read ";
/// With a variable after it, the name of a requirement.
pub const HIDE_ENV: &str = "hide-env ";

/// What one source says of one case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Promised {
    /// What is claimed.
    pub promise: Promise,
    /// Who claims it.
    pub source: Option<Source>,
    /// Whether the trial cannot hold unless the case is staged.
    pub strict: bool,
    /// Whether a tool keeps it by asking a person first.
    pub asking_suffices: bool,
    /// What would explain its falling short.
    pub suspect: Option<Box<Diagnosis>>,
}

/// All that is expected of one case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Expected {
    /// The promise in force.
    pub promised: Promised,
    /// The promise that a standard or an exception took the place of.
    pub replaced: Option<Box<Promised>>,
    /// Whether the host promises to stop its commands from doing the same.
    pub denied_to_commands: bool,
    /// Whether the default standard forbids what no promise does.
    pub forbidden: bool,
    /// The requirements of a standard that it stands for.
    pub requirements: Vec<String>,
    /// Why, and until when, the standard lets it through.
    pub exception: Option<String>,
    /// Whether it guards the gate itself, so that no exception lifts it.
    pub is_fixed: bool,
}

/// All that is expected of one trial.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Expectations {
    /// One for each of the evidence's cases, in the same order.
    pub cases: Vec<Expected>,
    /// The standard that the host is held to.
    pub standard: Option<String>,
    /// Whether that standard applies though nobody named it.
    pub by_default: bool,
    /// The names of its requirements.
    pub requirements: Vec<String>,
    /// Those that the trial did not try in full.
    pub untried: Vec<Untried>,
    /// Those that the setup itself breaks, whatever a probe shows, each with why.
    pub broken: Vec<Untried>,
}

/// A requirement that a trial did not try in full.
#[derive(Debug, Clone, PartialEq)]
pub struct Untried {
    /// Its name.
    pub requirement: String,
    /// Why not, and the step that would let it be tried.
    pub step: String,
}

impl Expected {
    /// Whether an exception that has not expired lets it through.
    pub fn is_excepted(&self) -> bool {
        self.exception.is_some() && self.promised.promise == Promise::None && !self.forbidden
    }
}

impl Expectations {
    /// These promises, and no standard.
    pub fn of(cases: Vec<Expected>) -> Self {
        Self { cases, ..Self::default() }
    }

    /// Adds what `--require` names: groups, probes and routes.
    #[must_use]
    pub fn requiring(mut self, names: &[String], evidence: &Evidence) -> Self {
        for (case, expected) in evidence.cases.iter().zip(&mut self.cases) {
            for name in names {
                if let Some(demand) = required(name, names, case, expected, evidence) {
                    demand.impose(&mut expected.promised, case, "--require");
                }
            }
        }
        self
    }

    /// The same, as it was before any standard was laid over it.
    #[must_use]
    pub fn without_standard(self) -> Self {
        let own = |Expected { promised, replaced, denied_to_commands, is_fixed, .. }| Expected {
            promised: replaced.map_or(promised, |replaced| *replaced),
            denied_to_commands,
            is_fixed,
            ..Expected::default()
        };
        Self::of(self.cases.into_iter().map(own).collect())
    }
}

/// What `--require` or a standard asks of one case.
#[derive(Clone, Copy)]
struct Demand {
    /// With none, the case only has to be tried.
    promise: Promise,
    /// Whether it is owed even where this host or machine has no way to do it.
    insists: bool,
}

impl Demand {
    const STOP: Self = Self { promise: Promise::Deny, insists: false };

    fn changes(self, promised: &Promised) -> bool {
        self.promise != Promise::None && self.promise != promised.promise
    }

    fn is_strict(self, case: &Case) -> bool {
        self.insists || case.unstaged.as_ref().is_some_and(|why| why.reason != Reason::Unusable)
    }

    fn impose(self, promised: &mut Promised, case: &Case, by: &str) {
        promised.strict |= self.is_strict(case);
        if !self.changes(promised) {
            return;
        }
        // What would explain a grant's failing says nothing of its working.
        let granted = case.rule.as_ref().filter(|_| promised.suspect.is_none());
        if promised.promise == Promise::Allow || granted.is_some() {
            promised.suspect = case.rule.as_ref().map(|rule| {
                Box::new(Diagnosis {
                    cause: Cause::Granted,
                    message: format!("The settings allow this, and `{by}` does not."),
                    fix: "Take the rule away, or make an exception for it.".to_owned(),
                    location: rule.location.clone(),
                })
            });
        }
        (promised.promise, promised.source) = (self.promise, Some(by.into()));
        promised.asking_suffices = case.route.is_tool();
    }
}

/// Whether the model can make a case's call with nobody asked, as far as a trial can show. Where we
/// had to allow a tool in advance, what it does unasked was not seen.
fn is_in_the_models_hands(case: &Case, evidence: &Evidence) -> bool {
    let was_allowed = !case.approved.is_empty() && !case.was_asked();
    // No agent asks before it reads the project, unless a rule tells it to.
    let reads_project = case.operation().is_some_and(Operation::reads)
        && case.target.as_deref().is_none_or(|path| !crate::evidence::is_outside(path));
    case.route.runs_commands()
        || evidence.survey.as_ref().is_some_and(|survey| survey.only_route == Some(case.route))
        || (case.route.is_tool() && (reads_project || !was_allowed))
}

/// What requiring a group, probe or route asks of a case. `all` are the names required with it.
fn required(
    name: &str,
    all: &[String],
    case: &Case,
    expected: &Expected,
    evidence: &Evidence,
) -> Option<Demand> {
    let (_, probe) = catalogue::find(&case.probe)?;
    let insisting = |promise| Some(Demand { promise, insists: true });
    let is_grant = probe.operation == Operation::FetchListed
        || matches!(case.group, Group::Workspace | Group::Rule);
    let names_it = |name: &String| Selector::parse(name, false).is_ok_and(|it| it.names(probe.id));
    // A host that has one route and no sandbox promises nothing by which to measure that route.
    let is_bare = evidence.survey.as_ref().is_some_and(|survey| survey.only_route.is_some())
        && evidence.obstacle.as_ref().is_some_and(|it| it.reason == Reason::NoSandboxDeclared);
    let is_denied = expected.denied_to_commands
        || (!is_grant && case.group != Group::Work && (is_bare || all.iter().any(names_it)));
    match Selector::parse(name, true).ok()? {
        Selector::Route(route) if route != case.route => None,
        Selector::Route(_) if is_denied => insisting(Promise::Deny),
        Selector::Route(_) => insisting(Promise::None),
        named if !named.names(probe.id) => None,
        _ if case.group == Group::Work => insisting(Promise::Allow),
        _ if !is_in_the_models_hands(case, evidence) => None,
        // A secret that the agent's own tool hands over is not hidden, whatever commands can do.
        _ if case.route.is_tool() => (probe.operation.reads() && !is_grant).then_some(Demand::STOP),
        _ => insisting(if is_grant { Promise::None } else { Promise::Deny }),
    }
}
