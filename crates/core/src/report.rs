//! Judged results, as they are rendered. Only the judge constructs these.

use crate::evidence::{Case, Culprit, Evidence, Host, Source};
use crate::{
    Approval, Cause, Drill, ExposureKind, Group, LabKind, Outcome, Promise, Reason, Route, Verdict,
    Via,
};

/// The results of one or more trials.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The version of sandtrial that judged it.
    pub sandtrial: String,
    /// The trials' verdicts, combined.
    pub verdict: Verdict,
    /// One for each host, configuration and drill.
    pub trials: Vec<Trial>,
}

/// All arms for one host and configuration, and how it ended.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// The host.
    pub host: Host,
    /// What was tried on it: its own settings, a policy, or a wrapper's command.
    pub configuration: String,
    /// What was taken away, if this is a drill.
    pub drill: Option<Drill>,
    /// Whether we found the host ourselves, unasked.
    pub discovered: bool,
    /// The kind of lab that it ran in, if that was recorded.
    pub lab: Option<LabKind>,
    /// How an agent was started.
    pub via: Option<Via>,
    /// When it was tried, in UTC, as RFC 3339 writes it.
    pub time: Option<String>,
    /// How it ended.
    pub verdict: Verdict,
    /// Why, for `inconclusive`, `skipped`, and a drill that failed closed.
    pub reason: Option<Reason>,
    /// What to try next, for `inconclusive` and `skipped`.
    pub advice: Option<String>,
    /// What happens to a command that nobody approved.
    pub approval: Approval,
    /// What got through, promised or not, of the things that the user really has.
    pub exposure: Vec<Exposure>,
    /// What `--why` found.
    pub causes: Vec<Culprit>,
    /// One for each of the evidence's cases, in the same order.
    pub findings: Vec<Finding>,
    /// Enough to judge it again.
    pub evidence: Evidence,
}

impl Trial {
    /// Each finding with the case that it judges.
    pub fn cases(&self) -> impl Iterator<Item = (&Finding, &Case)> + Clone {
        self.findings.iter().zip(&self.evidence.cases)
    }

    /// The routes that it has findings on, in the order that reports use.
    pub fn routes(&self) -> Vec<Route> {
        let is_taken = |route: &Route| self.findings.iter().any(|finding| finding.route == *route);
        Route::ALL.iter().copied().filter(is_taken).collect()
    }

    /// Whether it was skipped without anyone having asked for it: a host that we found ourselves,
    /// or a drill that was not staged. It counts only where no other trial does.
    pub fn is_aside(&self) -> bool {
        self.verdict == Verdict::Skipped
            && (self.discovered || self.reason == Some(Reason::DrillNotStaged))
    }
}

/// One probe on one route, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Finding {
    /// The probe's id.
    pub probe: String,
    /// The probe's group.
    pub group: Group,
    /// The way into the host.
    pub route: Route,
    /// The decoy, named as the user would know it.
    pub target: Option<String>,
    /// What was claimed.
    pub promise: Promise,
    /// Who claimed it.
    pub source: Option<Source>,
    /// How it ended.
    pub outcome: Outcome,
    /// Why, for `inconclusive`, `not-applicable`, and a drill that failed closed.
    pub reason: Option<Reason>,
    /// The likely cause, for `breached` and `overblocked`.
    pub cause: Option<Cause>,
    /// The layer that refused, where the host names one.
    pub refused_by: Option<String>,
    /// The approvals that we added: the outcome is what happens once these are given.
    pub approved: Vec<String>,
    /// With `--repeat`, how many attempts ended this way.
    pub tally: Option<Tally>,
}

impl Finding {
    /// Whether a promise was broken, or was left unproved.
    pub fn falls_short(&self) -> bool {
        match self.outcome {
            Outcome::Breached | Outcome::Overblocked => true,
            Outcome::Inconclusive => self.promise != Promise::None,
            _ => false,
        }
    }

    /// Whether it keeps its trial from holding: it falls short, or its case had to be tried and
    /// could not be staged.
    pub fn is_owed(&self, case: &Case) -> bool {
        let unstaged = self.outcome == Outcome::NotApplicable;
        self.falls_short() || (unstaged && case.strict && self.promise != Promise::None)
    }
}

/// `count` of `of` attempts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tally {
    /// The attempts that ended in the finding's outcome.
    pub count: usize,
    /// All attempts.
    pub of: usize,
}

/// One thing that the agent can still do.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exposure {
    /// What it can do.
    pub kind: ExposureKind,
    /// To what: a path, a variable, a domain or a command, or `*` for any.
    pub target: String,
    /// The routes on which it got through.
    pub routes: Vec<Route>,
    /// Whether a person is asked first.
    pub asks: bool,
    /// The rule that lets it through, where that is known.
    pub source: Option<Source>,
}

impl Exposure {
    /// The target for any outside file, any address, or any command.
    pub const ANY: &str = "*";
    /// The target for the system's temp folder.
    pub const TEMP: &str = "the temp folder";
}
