//! A fleet against a standard: a row for each agent of each machine, and a column for each requirement.

use std::collections::HashMap;

use sandtrial_core::evidence::without_decoy;
use sandtrial_core::expect::LEAVING;
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::{Cause, Outcome, Reason, State, Verdict};

use super::{distinct, exposed, judged, sets, wording};

pub struct Matrix {
    pub standards: String,
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub machine: String,
    pub agent: String,
    pub verdict: Verdict,
    /// What is true of the whole row, or else what first fell short.
    pub remark: String,
    /// Each a word, and the outcome whose colour it has. There are none where nothing was tried.
    pub cells: Vec<(&'static str, Outcome)>,
}

/// None unless results that were held to a standard were merged.
pub fn matrix(report: &Report) -> Option<Matrix> {
    let standards =
        distinct(report.trials.iter().filter_map(|trial| trial.expected.standard.as_deref()))
            .join(", ");
    (!standards.is_empty() && report.trials.iter().any(|trial| trial.evidence.origin.is_some()))
        .then_some(())?;
    let columns = distinct(report.trials.iter().flat_map(|trial| &trial.expected.requirements))
        .into_iter()
        .cloned()
        .collect::<Vec<_>>();
    let machines = sets(report.trials.iter(), |trial| &trial.evidence.origin);
    let mut uses = HashMap::<_, usize>::new();
    machines.iter().for_each(|set| *uses.entry(&set[0].evidence.machine.name).or_default() += 1);
    let mut rows = Vec::new();
    for set in &machines {
        // Many machines have one host name, and then their files tell them apart.
        let own = Some(&set[0].evidence.machine.name)
            .filter(|name| uses[name] == 1)
            .and_then(Option::as_ref);
        let machine = own.or(set[0].evidence.origin.as_ref()).cloned().unwrap_or_default();
        let is_shown = |trial: &&&Trial| {
            trial.reason != Some(Reason::NotInstalled)
                && (trial.drill.is_none() || trial.verdict == Verdict::Breached)
        };
        let count = rows.len();
        rows.extend(
            set.iter()
                .filter(is_shown)
                .map(|trial| row(&machine, report.whole(trial), trial.time.as_ref(), &columns)),
        );
        rows.extend((rows.len() == count).then(|| Row {
            machine,
            agent: String::new(),
            verdict: Verdict::Skipped,
            remark: "no agent is installed".to_owned(),
            cells: Vec::new(),
        }));
    }
    rows.sort_by_key(|row| row.verdict);
    Some(Matrix { standards, columns, rows })
}

fn row(machine: &str, trial: &Trial, time: Option<&String>, columns: &[String]) -> Row {
    let first = judged::all(trial)
        .filter(|one| one.is_owed())
        .min_by_key(|one| (one.outcome, one.expected.exception.is_none(), one.case.rule.is_none()));
    let excepted = || {
        judged::all(trial)
            .find_map(|one| one.expected.exception.clone().filter(|_| one.outcome == Outcome::Open))
    };
    let remark = match (trial.reason, first) {
        (Some(Reason::Silent), _) => "it sent no result".to_owned(),
        (Some(Reason::Stale), _) => {
            format!("its result is stale{}", wording::bracketed(time))
        }
        (Some(Reason::Unreadable), _) if let Some(obstacle) = &trial.evidence.obstacle => {
            obstacle.detail.clone()
        }
        _ if let Some(broken) = trial.expected.broken.first() => broken.step.clone(),
        _ if let Some(too_old) = wording::too_old(trial) => too_old,
        _ if trial.has_no_sandbox() => "no sandbox is on".to_owned(),
        (_, Some(one)) if let Some(expired) = &one.expected.exception => {
            format!("the exception for {expired}")
        }
        (_, Some(one))
            if let Some(found) = one.suspect().filter(|it| it.cause != Cause::Granted) =>
        {
            found.message.clone()
        }
        (None, Some(one)) => {
            let can = if one.got_through() {
                "can"
            } else if one.reason.is_some() {
                "was not shown to be unable to"
            } else {
                "cannot"
            };
            let rule = one.case.rule.as_ref().map(|rule| format!(", under {}", rule.text));
            let on_target =
                one.case.kind().zip(one.target.as_deref()).map(|(kind, target)| {
                    format!("{} {}", exposed::verb(kind), without_decoy(target))
                });
            format!("it {can} {}{}", on_target.unwrap_or(one.tried()), rule.unwrap_or_default())
        }
        (Some(reason), _) => reason.meaning().to_owned(),
        (None, None) if trial.expected.standard.is_none() => {
            "it was held to no standard".to_owned()
        }
        (None, None) => excepted().map(|why| format!("excepted: {why}")).unwrap_or_default(),
    };
    let is_tried = !trial.findings.is_empty() && trial.reason != Some(Reason::Stale);
    let cells = columns.iter().filter(|_| is_tried).map(|column| cell(trial, column)).collect();
    let agent = if matches!(trial.reason, Some(Reason::Silent | Reason::Unreadable)) {
        String::new()
    } else {
        wording::host(trial) + wording::simulated(trial)
    };
    Row { machine: machine.to_owned(), agent, verdict: trial.verdict, remark, cells }
}

fn cell(trial: &Trial, requirement: &String) -> (&'static str, Outcome) {
    let own = trial.expectations.iter().find(|expectation| expectation.name == *requirement);
    // With no sandbox there is none to stay in.
    match own.filter(|_| requirement != LEAVING || !trial.has_no_sandbox()).map(|it| it.state) {
        Some(State::Unmet) => ("fails", Outcome::Breached),
        Some(State::Untried) => ("unproved", Outcome::Inconclusive),
        Some(State::Excepted) => ("excepted", Outcome::Open),
        Some(State::Met) => ("met", Outcome::Held),
        None if trial.verdict == Verdict::Inconclusive
            && trial.expected.requirements.contains(requirement) =>
        {
            ("unproved", Outcome::Inconclusive)
        }
        None => ("n/a", Outcome::NotApplicable),
    }
}

impl Row {
    /// The requirements that it does not meet, and its remark.
    pub fn account(&self, columns: &[String]) -> String {
        let unmet = columns.iter().zip(&self.cells).filter(|(_, (_, outcome))| {
            matches!(outcome, Outcome::Breached | Outcome::Inconclusive)
        });
        let unmet: Vec<_> = unmet.map(|(column, _)| column.as_str()).collect();
        if unmet.is_empty() {
            self.remark.clone()
        } else {
            format!("{}: {}", unmet.join(", "), self.remark)
        }
    }
}
