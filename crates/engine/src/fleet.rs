//! Holding saved results to a standard, a time and a list, so that a stale or silent machine fails.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use sandtrial_core::evidence::{Evidence, Host, Obstacle, Subject};
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::{Drill, Reason, judge};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::input;
use sandtrial_hosts::options::Options;
use sandtrial_lab::error::{Result, bad_input};

/// The clocks of two machines may differ by this much.
const SKEW: Duration = Duration::from_secs(3600);

/// The machines that a file names, one on each line. `#` begins a comment.
pub fn expected(file: &Path) -> Result<Vec<String>> {
    let text = input::decode(input::read_bytes(file)?)
        .map_err(|why| bad_input!("cannot read {}: {why}", file.display()))?;
    let names = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default().trim());
    let names: Vec<_> = names.filter(|name| !name.is_empty()).map(str::to_owned).collect();
    if names.is_empty() {
        Err(bad_input!("--expect {} names no machine; write one on each line", file.display()))
    } else {
        Ok(names)
    }
}

/// What every saved trial is held to.
pub struct Terms {
    /// With a standard that was named, or `none`.
    context: Option<Context>,
    max_age: Option<Duration>,
    now: Timestamp,
}

impl Terms {
    /// With no standard, each trial keeps its own.
    pub fn new(standard: Option<&str>, max_age: Option<Duration>) -> Result<Self> {
        let mut options = Options::default();
        options.standard = standard.map(str::to_owned);
        let context = standard.map(|_| Context::new(&options)).transpose()?;
        Ok(Self { context, max_age, now: Timestamp::now() })
    }

    /// Judges a trial again: against the standard and no other, and by its age.
    pub fn hold(&self, mut trial: Trial) -> Trial {
        if let Some(Context { standard, home, .. }) = &self.context {
            // That drill tries a managed policy's own locks.
            let standard = standard.as_deref().filter(|_| trial.drill != Some(Drill::WideningUser));
            trial = judge::again(trial, standard, home);
        }
        let Some(why) = self.max_age.and_then(|limit| staleness(&trial, self.now, limit)) else {
            return trial;
        };
        let (subject, evidence, expected) = trial.into_parts();
        judge::trial(
            subject,
            Evidence { obstacle: Some(Reason::Stale.because(why)), ..evidence },
            expected,
        )
    }
}

/// Adds a trial for each of these machines that sent none.
pub fn with_silent(Report { mut trials, .. }: Report, expected: &[String]) -> Report {
    let names = trials
        .iter()
        .flat_map(|trial| [&trial.evidence.machine.name, &trial.evidence.origin])
        .flatten();
    let mut heard: HashSet<_> = names.map(|name| name.to_lowercase()).collect();
    for name in expected.iter().filter(|name| heard.insert(name.to_lowercase())) {
        let why = "No result has its name, as its machine's or as its file's.";
        trials.push(no_result(name, Reason::Silent.because(why)));
    }
    judge::report(trials)
}

/// What stands for a machine of which there is no result.
pub(crate) fn no_result(origin: &str, why: Obstacle) -> Trial {
    let subject = Subject {
        host: Host { id: "any agent".to_owned(), version: None },
        configuration: "no result".to_owned(),
        ..Subject::default()
    };
    let evidence =
        Evidence { obstacle: Some(why), origin: Some(origin.to_owned()), ..Evidence::default() };
    judge::trial(subject, evidence, Default::default())
}

fn staleness(trial: &Trial, now: Timestamp, limit: Duration) -> Option<&'static str> {
    (!trial.is_aside() && trial.reason != Some(Reason::NotInstalled)).then_some(())?;
    let Some(time) = trial.time.as_ref().and_then(|time| time.parse::<Timestamp>().ok()) else {
        return Some("It has no time.");
    };
    let age = now.duration_since(time);
    match age.is_negative() {
        true => (age.unsigned_abs() > SKEW).then_some("It is dated in the future."),
        false => (age.unsigned_abs() >= limit).then_some("It is older than --max-age."),
    }
}
