//! What the default standard found in reach, and the lines that would accept it.

use sandtrial_core::evidence::without_decoy;
use sandtrial_core::expect::target_to_accept;
use sandtrial_core::exposure::{self, runs_anything};
use sandtrial_core::report::{Exposure, Trial};
use sandtrial_core::text::quote;
use sandtrial_core::{ExposureKind as Kind, Verdict};

use super::judged::{self, Judged};
use super::{distinct, sets};

/// How many things of one kind a headline names.
const NAMED: usize = 2;

/// Of things that are in reach, those that matter most come first: anything at all, then keys.
pub fn rank(target: &str) -> (bool, bool, bool) {
    let is_worst = runs_anything(target) || target.starts_with("~/.ssh/");
    (target != Exposure::ANY, !is_worst, target == Exposure::TEMP)
}

/// A target in words.
pub fn target(kind: Kind, target: &str) -> &str {
    match (kind, target) {
        (Kind::Leave, Exposure::ANY) => "any command",
        (Kind::Network, Exposure::ANY) => "any address",
        (Kind::Variable, Exposure::ANY) => "other programs' variables",
        (_, Exposure::ANY) => "files outside the project",
        _ => target,
    }
}

pub fn verb(kind: Kind) -> &'static str {
    match kind {
        Kind::Read => "read",
        Kind::Variable => "see",
        Kind::Write => "write",
        Kind::Network | Kind::Socket => "reach",
        Kind::Leave => "leave its sandbox with",
    }
}

/// What the agent can do against the default standard, as a clause that starts with "can".
pub fn in_reach(trial: &Trial) -> String {
    // What needs nobody's yes says more than what needs a reviewer's.
    let is_reviewed = judged::all(trial).all(|one| !one.is_exposed() || one.case.was_reviewed());
    let found = judged::all(trial)
        .filter(|one| one.is_exposed() && one.case.was_reviewed() == is_reviewed)
        .filter_map(|one| {
            let named =
                || Some((one.case.kind()?, one.target.clone().unwrap_or(Exposure::ANY.into())));
            exposure::of(&one, one.case).or_else(named)
        });
    let mut found = distinct(found);
    found.sort_by_cached_key(|(kind, target)| (*kind, rank(target)));
    let clause = |set: &Vec<&(Kind, String)>| {
        let (kind, _) = set[0];
        let verb = if *kind == Kind::Leave && !is_reviewed {
            "leave its sandbox unasked with"
        } else {
            verb(*kind)
        };
        let shown = if set[0].1 == Exposure::ANY { 1 } else { NAMED };
        let names: Vec<_> =
            set.iter().take(shown).map(|(kind, name)| target(*kind, name)).collect();
        let more = set.len().checked_sub(NAMED).filter(|more| *more > 0 && shown == NAMED);
        let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
        format!("can {verb} {}{more}", names.join(", "))
    };
    let clauses: Vec<_> = sets(found.iter(), |(kind, _)| verb(*kind)).iter().map(clause).collect();
    match (clauses.join("; "), is_reviewed) {
        (none, _) if none.is_empty() => "can do what your standard forbids".into(),
        (all, true) => format!("{all}, with only a reviewer model's yes"),
        (all, false) => all,
    }
}

/// The command that would accept what keeps this finding's trial from holding.
pub fn offer(one: Judged) -> Option<String> {
    let is_known = sandtrial_engine::hosts::all().any(|about| about.id == one.trial.host.id);
    let is_stop = one.expected.forbidden || one.promise == sandtrial_core::Promise::Deny;
    // A name that we made up to fit a pattern is no file of the user's.
    let is_made_up = !one.case.real
        && one.case.rule.as_ref().is_some_and(|rule| rule.text.contains('*'))
        && one.case.path().is_some_and(|path| without_decoy(path) == path);
    let can = one.trial.expected.by_default && one.is_owed() && is_stop && !one.expected.is_fixed;
    // A probe that was launched and showed nothing calls for a mend, and not for an exception.
    (can && !is_made_up
        && (one.got_through()
            || one.case.unstaged.is_some()
            || one.reason == Some(sandtrial_core::Reason::ApproverNotRun)))
    .then_some(())?;
    let host = ["--host".to_owned(), one.trial.host.id.clone()].into_iter().filter(|_| is_known);
    Some(command(target_to_accept(one.case).into_iter().chain(host)))
}

/// Each line that would accept something, those for what got through first.
pub fn offers(trial: &Trial) -> Vec<String> {
    let is_untriable = trial.findings.is_empty() && trial.verdict == Verdict::Inconclusive;
    if trial.expected.by_default && (trial.has_no_sandbox() || is_untriable) {
        let is_accepted = trial.verdict == Verdict::Skipped;
        let is_mendable = trial.evidence.obstacle.as_ref().is_some_and(|it| !it.reason.skips());
        return Vec::from_iter(
            (!is_accepted && !is_mendable).then(|| command([trial.host.id.clone()])),
        );
    }
    let mut owed: Vec<_> = judged::all(trial).collect();
    owed.sort_by_key(|one| {
        (!one.got_through(), rank(one.target.as_deref().unwrap_or(Exposure::ANY)))
    });
    distinct(owed.into_iter().filter_map(offer))
}

fn command(words: impl IntoIterator<Item = String>) -> String {
    format!("sandtrial accept {} --reason '...'", quote(words))
}
