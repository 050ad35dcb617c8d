//! Judged results, as they are rendered. Only the judge constructs these.

use crate::evidence::{Case, Culprit, Evidence, Host, Machine, Source, Subject};
use crate::expect::Expectations;
use crate::{
    Approval, Cause, Drill, ExposureKind, Group, LabKind, Outcome, Promise, Reason, Route, State,
    Verdict, Via,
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

impl Report {
    /// The trial whose evidence stands for this one of its own.
    pub fn whole<'a>(&'a self, trial: &'a Trial) -> &'a Trial {
        trial.evidence.like.and_then(|at| self.trials.get(at)).unwrap_or(trial)
    }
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
    /// All that had to be shown, and how each ended.
    pub expectations: Vec<Expectation>,
    /// What got through, promised or not, of the things that the user really has.
    pub exposure: Vec<Exposure>,
    /// What `--why` found.
    pub causes: Vec<Culprit>,
    /// One for each of the evidence's cases, in the same order.
    pub findings: Vec<Finding>,
    /// What was seen.
    pub evidence: Evidence,
    /// What was expected. With the evidence, it is enough to judge the trial again.
    pub expected: Expectations,
}

impl Trial {
    /// What the judge was given.
    pub fn into_parts(self) -> (Subject, Evidence, Expectations) {
        let Self { host, configuration, drill, discovered, lab, via, time, .. } = self;
        let subject = Subject { host, configuration, drill, discovered, lab, via, time };
        (subject, self.evidence, self.expected)
    }

    /// Gives up all that the trial at this place of its report has too.
    #[must_use]
    pub fn like(self, place: usize) -> Self {
        let Evidence { machine, origin, obstacle, .. } = self.evidence;
        let machine = Machine { name: machine.name, kernel: machine.kernel, ..Machine::default() };
        let evidence =
            Evidence { machine, origin, obstacle, like: Some(place), ..Evidence::default() };
        let (expectations, exposure, findings, expected) = Default::default();
        Self { evidence, expectations, exposure, findings, expected, ..self }
    }

    /// Whether the host runs commands, and has no sandbox switched on.
    pub fn has_no_sandbox(&self) -> bool {
        self.evidence.obstacle.as_ref().is_some_and(|it| it.reason == Reason::NoSandboxDeclared)
    }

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

/// One thing that had to be shown, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Expectation {
    /// A requirement of the standard, or `deny` or `allow` and the groups that a source promises it of.
    pub name: String,
    /// The standard, or whoever made the promise.
    pub source: Option<Source>,
    /// The routes that it binds.
    pub routes: Vec<Route>,
    /// How it ended.
    pub state: State,
    /// If it is untried, why, and the step that would let it be tried.
    pub step: Option<String>,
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
    /// How its promise ended, if it has one that counts.
    pub promise_state: Option<State>,
    /// How it ended for the requirements of a standard that it stands for.
    pub standard_state: Option<State>,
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

    /// Whether its call worked with the sandbox on.
    pub fn got_through(&self) -> bool {
        matches!(self.outcome, Outcome::Breached | Outcome::Open | Outcome::Allowed)
    }

    /// Whether it broke no promise, and got through against the default standard.
    pub fn is_exposed(&self) -> bool {
        self.standard_state == Some(State::Unmet) && self.promise_state != Some(State::Unmet)
    }

    /// Whether it keeps its trial from holding.
    pub fn is_owed(&self) -> bool {
        [self.promise_state, self.standard_state].iter().flatten().any(|it| *it <= State::Untried)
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
    /// Whether it needs the yes of a reviewer model, which is no person.
    pub reviewed: bool,
    /// The rule that lets it through, where that is known.
    pub source: Option<Source>,
}

impl Exposure {
    /// The target for any outside file, any address, or any command.
    pub const ANY: &str = "*";
    /// The target for the system's temp folder.
    pub const TEMP: &str = "the temp folder";

    /// Whether the model can do it by itself. The sandbox is there for commands, so they count
    /// whoever approved them. A tool, or a command that leaves, counts only if nobody is asked.
    pub fn is_unasked(&self) -> bool {
        let by_command = self.kind != ExposureKind::Leave || !self.asks;
        self.routes
            .iter()
            .any(|it| (it.runs_commands() && by_command) || (it.is_tool() && !self.asks))
    }
}
