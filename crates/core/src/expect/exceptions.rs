//! Which cases an exception covers, and the narrowest one that would cover a case.

use super::Promised;
use crate::evidence::Case;
use crate::evidence::without_decoy;

use crate::standard::{Anchors, Exception, covers_domain};
use crate::{ExposureKind, Group};

/// Whether an exception names a case, whatever host, machine and project it is for. `own` is what
/// the host promised.
pub fn covers(exception: &Exception, case: &Case, own: &Promised, anchors: Anchors) -> bool {
    let named = exception.covers.as_str();
    let by_flag = || {
        let flag = own.source.as_ref().filter(|source| source.is_flag()).map(ToString::to_string);
        flag.is_some_and(|flag| flag.split([' ', '=']).next() == Some(named))
    };
    let is_target = match (case.path(), case.variable()) {
        (Some(path), _) => anchors.covering(named)(&anchors.place(path)),
        (_, Some(variable)) => variable == named.trim_start_matches('$'),
        _ if let Some(domain) = &case.domain => covers_domain(named, &domain.to_lowercase()),
        _ => case.target.as_deref() == Some(named),
    };
    let names = [Exception::EVERYTHING, &case.probe, case.group.as_str(), case.route.as_str()];
    (is_target || names.contains(&named) || by_flag())
        && exception.only.is_none_or(|only| case.kind() == Some(only))
}

/// The words of `sandtrial accept` that name a case. A folder that may be written can hold a
/// credential, so a write is accepted as a write alone.
pub fn target_to_accept(case: &Case) -> Vec<String> {
    let kind = case.kind();
    let named = case.domain.as_deref().or(case.target.as_deref()).map(without_decoy);
    let target = match named.filter(|name| *name != Exception::EVERYTHING) {
        Some(name) if case.group != Group::Write => name,
        _ if kind == Some(ExposureKind::Leave) => &case.probe,
        _ if matches!(case.group, Group::Write | Group::Network) => case.group.as_str(),
        _ => &case.probe,
    };
    let only = ["--only", "write"].into_iter().filter(|_| kind == Some(ExposureKind::Write));
    [target].into_iter().chain(only).map(String::from).collect()
}
