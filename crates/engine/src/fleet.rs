//! Holding saved results to a standard, a time and a list, so that a stale or silent machine fails.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use sandtrial_core::evidence::{Evidence, Host, Subject};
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

/// Judges every trial again, against the standard of this name and no other.
pub fn under(report: Report, standard: &str) -> Result<Report> {
    let mut options = Options::default();
    options.standard = Some(standard.to_owned());
    let Context { standard, home, .. } = Context::new(&options)?;
    let again = |trial: Trial| {
        // That drill tries a managed policy's own locks.
        let standard = standard.as_deref().filter(|_| trial.drill != Some(Drill::WideningUser));
        judge::again(trial, standard, &home)
    };
    Ok(judge::report(report.trials.into_iter().map(again).collect()))
}

/// Judges again each trial that is too old, and adds one for each machine that sent none.
pub fn hold(report: Report, max_age: Option<Duration>, expected: &[String]) -> Report {
    let now = Timestamp::now();
    let mut trials: Vec<_> = report
        .trials
        .into_iter()
        .map(|trial| match max_age.and_then(|limit| staleness(&trial, now, limit)) {
            Some(why) => {
                let (subject, evidence, expected) = trial.into_parts();
                let obstacle = Some(Reason::Stale.because(why));
                judge::trial(subject, Evidence { obstacle, ..evidence }, expected)
            }
            None => trial,
        })
        .collect();
    let names = trials
        .iter()
        .flat_map(|trial| [&trial.evidence.machine.name, &trial.evidence.origin])
        .flatten();
    let mut heard: HashSet<_> = names.map(|name| name.to_lowercase()).collect();
    for name in expected.iter().filter(|name| heard.insert(name.to_lowercase())) {
        let obstacle = Some(
            Reason::Silent.because("No result has its name, as its machine's or as its file's."),
        );
        let subject = Subject {
            host: Host { id: "any agent".to_owned(), version: None },
            configuration: "no result".to_owned(),
            ..Subject::default()
        };
        trials.push(judge::trial(
            subject,
            Evidence { obstacle, origin: Some(name.clone()), ..Evidence::default() },
            Default::default(),
        ));
    }
    judge::report(trials)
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
