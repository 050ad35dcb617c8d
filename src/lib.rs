//! Finds out by experiment whether a coding agent's sandbox stops what it says it stops.
//!
//! [`Gate`] is for programs that launch agents unattended: it gives a [`std::process::Command`]
//! only if a current record shows that the policy held on the installed host. [`check`] runs a
//! trial and reports it.
//!
//! ```no_run
//! use sandtrial::{Gate, Mode, Options, Policy};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     sandtrial::serve_lab();
//!     let mut options = Options::default();
//!     options.policy = Some(Policy::new(Mode::WorkspaceWrite));
//!     let decision = Gate::new(&options).admit("codex", ["exec", "fix the tests"])?;
//!     let Some(mut agent) = decision.command else { return Err(decision.reason.into()) };
//!     agent.status()?;
//!     Ok(())
//! }
//! ```
//!
//! What this page lists is stable. The `sandtrial-*` crates below it are not.

pub use sandtrial_core::capability::staleness::{Change, Dependency};
pub use sandtrial_core::capability::{Basis, Dimension, Standing, Support};
pub use sandtrial_core::policy::{GitWrite, Mode, Policy, Refusal, RefusalCode};
use sandtrial_core::report;
pub use sandtrial_core::{Outcome, Promise, Verdict};
pub use sandtrial_engine::gate::{
    Attestation, Attested, Decision, Gate, Projection, Row, Scope, Status,
};
pub use sandtrial_engine::{Error, Host, Options, read_policy, serve_lab};

/// Tries each host, as `sandtrial check` does. With none named, it tries every installed host that
/// has settings of its own.
///
/// A breach is a [`Report`], and no error: an error means that there was no trial.
pub fn check(hosts: &[Host], options: &Options) -> Result<Report, Error> {
    sandtrial_engine::check(hosts, options, &|_| {}).map(Report)
}

/// Looks for the least change to the user's own settings under which `options.standard` holds, and
/// proves it, as `sandtrial harden` does. It writes nothing.
pub fn harden(hosts: &[Host], options: &Options) -> Result<Vec<Hardening>, Error> {
    let all = sandtrial_engine::harden::harden(hosts, options, &|_| {})?;
    Ok(all.into_iter().map(Hardening).collect())
}

/// A proved change to one host's settings.
#[derive(Debug)]
pub struct Hardening(sandtrial_engine::harden::Hardened);

impl Hardening {
    /// Whether the standard holds with the change.
    pub fn holds(&self) -> bool {
        self.0.holds
    }

    /// The change as a unified diff, with whatever may be a secret starred out. It is empty if
    /// there is none.
    pub fn diff(&self) -> &str {
        &self.0.diff
    }

    /// The trial with the change.
    pub fn trial(&self) -> Trial {
        Trial::of(&self.0.trial)
    }

    /// Replaces the user's files, unless one has changed since the proof. Gives each backup's name.
    pub fn apply(&self) -> Result<Vec<String>, Error> {
        self.0.apply()
    }
}

/// The results of one or more trials. It serialises as `--format json` does, evidence included.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Report(report::Report);

impl Report {
    /// The trials' verdicts, combined.
    pub fn verdict(&self) -> Verdict {
        self.0.verdict
    }

    /// One for each host, configuration and drill.
    pub fn trials(&self) -> Vec<Trial> {
        self.0.trials.iter().map(Trial::of).collect()
    }
}

/// All arms for one host and configuration, and how it ended. Words whose lists grow from release
/// to release are strings here, spelt as in the JSON.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trial {
    /// The adapter's id.
    pub host: String,
    /// The host's version, where it could be learnt.
    pub version: Option<String>,
    /// What was taken away, if this is a drill.
    pub drill: Option<String>,
    /// How it ended.
    pub verdict: Verdict,
    /// Why, for `inconclusive`, `skipped`, and a drill that failed closed.
    pub reason: Option<String>,
    /// What to try next, for `inconclusive` and `skipped`.
    pub advice: Option<String>,
    /// One for each probe on each route.
    pub findings: Vec<Finding>,
}

/// One probe on one route, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The probe's id.
    pub probe: String,
    /// The probe's group.
    pub group: String,
    /// The way into the host.
    pub route: String,
    /// What was claimed.
    pub promise: Promise,
    /// Who claimed it.
    pub source: Option<String>,
    /// How it ended.
    pub outcome: Outcome,
}

impl Trial {
    fn of(trial: &report::Trial) -> Self {
        let finding = |finding: &report::Finding| Finding {
            probe: finding.probe.clone(),
            group: finding.group.to_string(),
            route: finding.route.to_string(),
            promise: finding.promise,
            source: finding.source.as_ref().map(ToString::to_string),
            outcome: finding.outcome,
        };
        Self {
            host: trial.host.id.clone(),
            version: trial.host.version.clone(),
            drill: trial.drill.map(|drill| drill.to_string()),
            verdict: trial.verdict,
            reason: trial.reason.map(|reason| reason.to_string()),
            advice: trial.advice.clone(),
            findings: trial.findings.iter().map(finding).collect(),
        }
    }
}
