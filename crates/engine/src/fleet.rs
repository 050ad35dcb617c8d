//! Holding merged results to a time and to a list, so that a stale or silent machine fails.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use sandtrial_core::evidence::{Evidence, Host, Subject};
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::{Reason, judge};
use sandtrial_hosts::input;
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

/// Judges again each trial that is too old, and adds one for each machine that sent none.
pub fn hold(report: Report, max_age: Option<Duration>, expected: &[String]) -> Report {
    let now = Timestamp::now();
    let mut trials: Vec<_> = report
        .trials
        .into_iter()
        .map(|trial| match max_age.and_then(|limit| staleness(&trial, now, limit)) {
            Some(why) => {
                let Trial {
                    host, configuration, drill, discovered, lab, via, time, evidence, ..
                } = trial;
                judge::trial(
                    Subject { host, configuration, drill, discovered, lab, via, time },
                    Evidence { obstacle: Some(Reason::Stale.because(why)), ..evidence },
                )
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
