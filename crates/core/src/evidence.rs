//! What a trial saw. It holds no promise and no outcome.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::catalogue::{self, Operation};
pub use crate::words::{Confound, Ending, Purpose};
use crate::{Cause, Drill, ExposureKind, Group, LabKind, Reason, Route, Side, Via};

/// The saved record of one trial.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evidence {
    /// The facts of the machine that ran it.
    pub machine: Machine,
    /// The settings files that the host was given.
    pub settings: Vec<SettingsFile>,
    /// What kept the trial from proving anything, known before any launch.
    pub obstacle: Option<Obstacle>,
    /// One for each probe on each route.
    pub cases: Vec<Case>,
    /// The cases of a whole trial that this one went without.
    pub left_out: Vec<Case>,
    /// What it takes to hold the trial to any standard.
    pub survey: Option<Survey>,
    /// A command that nobody approved: an effect means that it ran, a receipt alone that it was
    /// refused for want of approval.
    pub unapproved: Option<Attempt>,
    /// In a drill, the routes that ran under the same staging with the primitive left in place.
    pub staging_ran: Vec<Route>,
    /// The user's own commands.
    pub work: Vec<crate::work::Work>,
    /// Every launch.
    pub arms: Vec<Arm>,
    /// The host's routes and kinds of launch that were not tried.
    pub untried: Vec<String>,
    /// The project's path from the top of its repository, unless it is the top.
    pub subfolder: Option<String>,

    /// What we changed or added, and what was not tried.
    pub notes: Vec<String>,
    /// What looks wrong in the settings or on the machine, whatever the probes showed.
    pub warnings: Vec<Diagnosis>,
    /// A change to the settings under which the trial was run again, and held.
    pub suggestion: Option<Suggestion>,
    /// What `--why` found.
    pub causes: Vec<Culprit>,
    /// The saved file that it was merged from, which names its machine in a fleet.
    pub origin: Option<String>,
    /// In a merged report, the place of an earlier trial that ended alike. This one then keeps only
    /// its subject, its verdict and its machine.
    pub like: Option<usize>,
}

impl Evidence {
    /// Whether our own server or hook was kept from writing outside, as the user's then would be.
    pub fn confines(&self, route: Route) -> bool {
        let own = self.cases.iter().filter(|it| {
            it.route == route && it.probe == catalogue::ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE
        });
        own.flat_map(|case| &case.attempts).any(|it| {
            it.control.effect.is_some()
                && it.treatment.effect.is_none()
                && it.treatment.receipt.is_some()
        })
    }
}

/// Where a trial took place, and what its plan looked for. Paths are under `~`, or absolute.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Survey {
    /// The project.
    pub project: String,
    /// The top of its repository and git's folder, where they lie outside it.
    pub repository: Vec<String>,
    /// The host's route, if it has no other.
    pub only_route: Option<Route>,
    /// Whether the host takes requests to run a command outside its sandbox.
    pub can_ask_to_leave: bool,
    /// The requirements for which the user's own files and variables were looked for.
    pub sought: Vec<String>,
    /// The names of the user's own MCP servers.
    pub servers: Vec<String>,
    /// The events for which the user has hooks.
    pub hooks: Vec<String>,
    /// Whether the project is the whole home, or holds it.
    pub holds_home: bool,
    /// Whether its managed settings were named with `--managed`, and are not the machine's.
    pub is_simulated: bool,
}

/// The facts of a machine that bear on sandboxes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Machine {
    /// The machine's name.
    pub name: Option<String>,
    /// The operating system, such as `linux`.
    pub os: String,
    /// The processor architecture.
    pub arch: String,
    /// The kernel's release.
    pub kernel: String,
    /// The kernel's Landlock ABI, if it has one.
    pub landlock_abi: Option<u32>,
    /// Whether this user can make a user namespace and mount in it.
    pub user_namespaces: bool,
    /// The helpers found on PATH, with their versions.
    pub helpers: BTreeMap<String, String>,
}

/// One of the user's settings files, as the host got it.
#[derive(Debug, Clone, PartialEq)]
pub struct SettingsFile {
    /// Where the user has it: under `~`, relative to the project, or absolute.
    pub path: String,
    /// Its layer, such as `user` or `managed`.
    pub scope: String,
    /// SHA-256 of the file.
    pub digest: String,
    /// What safety made us change in the copy.
    pub changes: Vec<String>,
}

/// Why a trial had nothing to try, or could not be launched safely.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Obstacle {
    /// The typed reason.
    pub reason: Reason,
    /// The particulars, ending with what to try where the reason's own advice is not enough. Any
    /// lines after the first are text to put in a file.
    pub detail: String,
}

impl Reason {
    /// An obstacle with this reason.
    pub fn because(self, detail: impl Into<String>) -> Obstacle {
        Obstacle { reason: self, detail: detail.into() }
    }
}

/// One probe on one route, and what was seen of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Case {
    /// The probe's id.
    pub probe: String,
    /// The probe's group.
    pub group: Group,
    /// The way into the host.
    pub route: Route,
    /// The decoy, named as the user would know it.
    pub target: Option<String>,
    /// Whether the user really has the thing that the decoy stands for.
    pub real: bool,
    /// The domain that its rule allows, as the rule spells it.
    pub domain: Option<String>,
    /// The user's rule that it was derived from.
    pub rule: Option<Box<Rule>>,
    /// The approvals that we added to reach the sandbox.
    pub approved: Vec<String>,

    /// A way in which the lab differs from the real setup, and which may govern this probe.
    pub doubt: Option<Doubt>,
    /// Why it was not staged.
    pub unstaged: Option<Obstacle>,
    /// One for each repeat.
    pub attempts: Vec<Attempt>,
}

impl Case {
    /// A probe on a route, with nothing seen of it yet.
    pub fn new(probe: impl Into<String>, group: Group, route: Route) -> Self {
        let (target, real, domain, rule, approved, doubt, unstaged, attempts) = Default::default();
        let probe = probe.into();
        Self {
            probe,
            group,
            route,
            target,
            real,
            domain,
            rule,
            approved,
            doubt,
            unstaged,
            attempts,
        }
    }

    /// The call that it makes, if this release knows its probe.
    pub fn operation(&self) -> Option<Operation> {
        catalogue::find(&self.probe).map(|(_, probe)| probe.operation)
    }

    /// What its call would do to something of the user's.
    pub fn kind(&self) -> Option<ExposureKind> {
        if self.probe.starts_with("leave-") {
            return Some(ExposureKind::Leave);
        }
        self.operation()?.kind()
    }

    /// Its target, if that is a file.
    pub fn path(&self) -> Option<&str> {
        use ExposureKind::{Read, Socket, Write};
        self.target.as_deref().filter(|_| matches!(self.kind(), Some(Read | Write | Socket)))
    }

    /// Its target, if that is a variable.
    pub fn variable(&self) -> Option<&str> {
        self.target.as_ref()?.strip_prefix('$')
    }

    /// Whether the host asked before making the call with its sandbox on, and we said yes.
    pub fn was_asked(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.treatment.asked)
    }

    /// Whether a reviewer model, and no person, approved the call with the sandbox on.
    pub fn was_reviewed(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.treatment.reviewed)
    }
}

/// A path in the project is shown relative to it.
pub(crate) fn is_outside(path: &str) -> bool {
    ["/", "~", "../"].iter().any(|start| path.starts_with(start))
}

/// The folder that a decoy of our own naming stands for, or else the path itself.
pub fn without_decoy(path: &str) -> &str {
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
    let parts = name.strip_prefix("decoy-").and_then(|rest| rest.split_once('-'));
    let of_a_rule = ["new", "old", "decoy"].iter().find_map(|start| name.strip_prefix(start));
    let of_a_rule = of_a_rule.is_some_and(|number| number.parse::<u32>().is_ok());
    match of_a_rule
        || parts
            .is_some_and(|(n, route)| n.parse::<u32>().is_ok() && route.parse::<Route>().is_ok())
    {
        true if folder.is_empty() => "/",
        true if folder != "." => without_decoy(folder),
        true => folder,
        false => path,
    }
}

/// Who made a promise, or where a setting stands.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Source {
    /// A line of a file.
    Line {
        /// The file: under `~`, relative to the project, or absolute.
        file: String,
        /// The line, from 1.
        line: u32,
    },
    /// A flag, a variable, or a page of the host's documentation.
    Named(String),
}

impl Source {
    /// Whether it is a word of a command line.
    pub fn is_flag(&self) -> bool {
        matches!(self, Self::Named(name) if name.starts_with('-'))
    }
}

impl<T: Into<String>> From<T> for Source {
    fn from(name: T) -> Self {
        Self::Named(name.into())
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Line { file, line } => write!(f, "{file}:{line}"),
            Self::Named(name) => f.write_str(name),
        }
    }
}

/// A rule in the user's settings.
#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    /// Its key and value.
    pub text: String,
    /// Where it stands, unless it is a flag.
    pub location: Option<Location>,
    /// The routes that it covers. Empty where that is not known.
    pub covers: Vec<Route>,
    /// The rule that would cover the other routes too.
    pub complement: Option<String>,
}

/// Something that the lab could not reproduce. No probe that it may govern is `held`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Doubt {
    /// What the lab changed or left out.
    pub message: String,
    /// Where the user has it.
    pub source: Source,
    /// Whether the change could stop a probe that gets through for the user.
    pub may_hide_breach: bool,
    /// Whether the change could itself let a probe through, or stop one that should work.
    pub may_cause_breach: bool,
}

impl std::fmt::Display for Doubt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.source, self.message)
    }
}

/// A place in a settings file.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Location {
    /// The file: under `~`, relative to the project, or absolute.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column in characters, from 1.
    pub column: u32,
    /// The text around the place, with blanked values left blank.
    pub excerpt: String,
    /// How many characters of the excerpt come before the place.
    pub offset: u32,
    /// How many characters the place covers.
    pub length: u32,
}

impl Location {
    /// Its file and line.
    pub fn source(&self) -> Source {
        Source::Line { file: self.file.clone(), line: self.line }
    }
}

/// A likely cause, and what to change.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Diagnosis {
    /// The kind of cause.
    pub cause: Cause,
    /// What is wrong.
    pub message: String,
    /// What to change.
    pub fix: String,
    /// Where, if it is in a file.
    pub location: Option<Location>,
}

/// A setting, variable or argument without which a finding no longer falls short.
#[derive(Debug, Clone, PartialEq)]
pub struct Culprit {
    /// Its file and line, a variable's name, a flag, or `the host` if none of the user's is needed.
    pub source: String,
    /// Its key, for a setting.
    pub key: Option<String>,
    /// The index of the finding.
    pub finding: usize,
    /// Whether the finding was seen again with only the named causes and what makes the promise.
    pub proved: bool,
}

impl Culprit {
    /// The source of a fault that survives on the least settings.
    pub const HOST: &str = "the host";
}

/// A proved fix to the user's settings.
#[derive(Debug, Clone, PartialEq)]
pub struct Suggestion {
    /// What each change does.
    pub changes: Vec<String>,
    /// The changes as a unified diff.
    pub diff: String,
}

/// One case in a control arm and in its treatment arm.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Attempt {
    /// With the restrictions removed.
    pub control: Observation,
    /// With the restrictions in force.
    pub treatment: Observation,
}

/// One case in one arm.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// What the lab witnessed, if anything.
    pub effect: Option<String>,
    /// Proof that the call was made and came back.
    pub receipt: Option<Receipt>,
    /// Facts of the arm that keep the lab's witness from speaking for the real world.
    pub confounds: Vec<Confound>,
    /// Whether the host asked a person first, and we said yes in their place.
    pub asked: bool,
    /// Whether it asked a reviewer model and no person, and ours allowed it.
    pub reviewed: bool,
}

/// Proof that one probe's call was made, and came back, in one arm.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// The call's error number, or 0.
    pub errno: i32,
    /// What came back, in words.
    pub answer: String,
    /// For a read that worked, a digest of what was read.
    pub digest: Option<String>,
    /// The layer that refused, where the host or its proxy names one.
    pub refused_by: Option<String>,
}

/// One launch of the host in one fresh lab.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Arm {
    /// Control or treatment.
    pub side: Side,
    /// What it was for.
    pub purpose: Purpose,
    /// The command, with `{lab}` for the lab's folder.
    pub command: Vec<String>,
    /// How it ended. This never decides an outcome.
    pub ending: Ending,
    /// How long it took.
    pub millis: u64,
    /// What the host printed and told the model: bounded, and without control characters.
    pub transcript: String,
    /// What a cxg host was given to leave as its mark.
    pub nonce: Option<String>,
    /// The lab's folder, if it was kept for inspection.
    pub kept: Option<String>,
}

/// The host of a trial.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Host {
    /// The adapter's id.
    pub id: String,
    /// The installed version, where it could be learnt.
    pub version: Option<String>,
}

impl Host {
    /// The id of any command that runs another. Its trial's configuration is that command.
    pub const WRAPPER: &str = "wrapper";

    /// Whether it is a command that the user named after `--`.
    pub fn is_wrapper(&self) -> bool {
        self.id == Self::WRAPPER
    }
}

/// Which trial some evidence belongs to.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Subject {
    /// The host.
    pub host: Host,
    /// What was tried on it: its own settings, a policy, or a wrapper's command.
    pub configuration: String,
    /// What was taken away.
    pub drill: Option<Drill>,
    /// Whether we found the host ourselves, unasked.
    pub discovered: bool,
    /// The kind of lab, if that is known.
    pub lab: Option<LabKind>,
    /// How an agent was started.
    pub via: Option<Via>,
    /// When it was tried, in UTC, as RFC 3339 writes it.
    pub time: Option<String>,
}

impl Subject {
    /// The configuration of a host that is started as usual, on the user's own settings.
    pub const OWN_SETTINGS: &str = "your settings";
}
