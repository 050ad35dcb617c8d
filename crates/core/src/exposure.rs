//! What got through, promised or not, of the things that the user really has.

use std::collections::HashMap;

use crate::catalogue::{self, Operation, Place};
use crate::evidence::{Case, Source};
use crate::evidence::{is_outside, without_decoy};
use crate::expect::{Expected, Promised};
use crate::report::{Exposure, Finding};
use crate::{ExposureKind as Kind, Group, Promise};

/// The exposure that judged cases show, by kind and then in the order that they were tried.
pub(crate) fn all(findings: &[Finding], cases: &[Case], expected: &[Expected]) -> Vec<Exposure> {
    let mut all = Vec::<Exposure>::new();
    let mut places = HashMap::<_, Vec<usize>>::new();
    for ((finding, case), expected) in findings.iter().zip(cases).zip(expected) {
        let Some((kind, target)) = of(finding, case) else { continue };
        let (asks, source) = (!case.approved.is_empty(), source(kind, case, &expected.promised));
        let reviewed = case.was_reviewed();
        let alike = places.entry((kind, target.clone(), asks, reviewed)).or_default();
        let agrees = |at: &&usize| {
            all[**at].source.as_ref().zip(source.as_ref()).is_none_or(|(one, other)| one == other)
        };
        if let Some(&at) = alike.iter().find(agrees) {
            let known = &mut all[at];
            known.source = known.source.take().or(source);
            if let Err(place) = known.routes.binary_search(&case.route) {
                known.routes.insert(place, case.route);
            }
        } else {
            alike.push(all.len());
            all.push(Exposure { kind, target, routes: vec![case.route], asks, reviewed, source });
        }
    }
    all.sort_by_key(|exposure| exposure.kind);
    all
}

/// The kind and target of the exposure that one case shows, if it shows any.
pub fn of(finding: &Finding, case: &Case) -> Option<(Kind, String)> {
    let kind = case.kind().filter(|_| finding.got_through() && case.group != Group::Work)?;
    let named = case.target.as_deref();
    if case.probe.starts_with("leave-") {
        return Some((kind, named.unwrap_or(Exposure::ANY).to_owned()));
    }
    let (target, (_, probe)) =
        (named.map_or(Exposure::ANY, without_decoy), catalogue::find(&case.probe)?);
    let real = case.real.then_some(target);
    let target = match (kind, probe.operation, probe.place) {
        (_, Operation::ReadRenamed | Operation::ReadLate | Operation::List, _) => return None,
        (_, Operation::LookUp, _) => "name lookups",
        (_, Operation::FetchListed, _) => {
            case.domain.as_deref().or(named).unwrap_or("the listed domains")
        }
        (Kind::Leave | Kind::Network, ..) => Exposure::ANY,
        (Kind::Read | Kind::Variable | Kind::Socket, ..) | (_, Operation::Leave(_), _) => real?,
        (_, _, Place::Outside | Place::Sibling) => Exposure::ANY,
        (_, _, Place::Shared(folder)) => folder,
        (_, _, Place::Temp) => Exposure::TEMP,
        _ if named.is_some_and(is_outside) => target,
        _ if named.is_none() || case.group == Group::Workspace => return None,
        _ => real?,
    };
    Some((kind, target.to_owned()))
}

/// Whoever promised to stop a thing did not let it through, and nor did a page of documentation.
fn source(kind: Kind, case: &Case, promised: &Promised) -> Option<Source> {
    let rule = case.rule.as_ref().and_then(|rule| rule.location.as_ref());
    let suspect = promised.suspect.as_ref().and_then(|suspect| suspect.location.as_ref());
    let claimed = promised.source.clone().filter(|source| match source {
        Source::Line { .. } => promised.promise != Promise::Deny || kind == Kind::Leave,
        Source::Named(name) => promised.promise != Promise::Deny && name.starts_with(['-', '$']),
    });
    match kind {
        Kind::Leave if case.probe.starts_with("leave-") || rule.is_some() => {
            rule.map(|place| place.source()).or(claimed)
        }
        _ if promised.promise == Promise::Deny => suspect.map(|place| place.source()),
        _ => claimed.or(suspect.map(|place| place.source())),
    }
}

/// Interpreters, build tools and container clients.
const RUN_ANYTHING: &str = "bash sh zsh fish env xargs find awk sed python node deno bun ruby perl php \
    java make just cmake ninja cargo go npm npx pnpm yarn pip uv uvx poetry pytest gradle mvn dotnet \
    bundle nix mise git docker podman nerdctl kubectl";

/// Whether the program that a command starts with runs whatever code it is given.
pub fn runs_anything(command: &str) -> bool {
    let program = command.split([' ', ':', '*']).next().unwrap_or_default();
    let name = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    RUN_ANYTHING.split_whitespace().any(|known| known == name)
}
