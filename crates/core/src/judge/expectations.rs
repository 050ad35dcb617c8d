//! How each expectation ended: the requirements of a standard, and then each source's promises.

use std::collections::{BTreeSet, HashMap};

use crate::evidence::{Case, Evidence, Source};
use crate::expect::{Expectations, Expected, SERVERS, VERSION};
use crate::report::{Expectation, Finding};
use crate::{Promise, Reason, State};

type Judged<'a> = ((&'a Finding, &'a Case), &'a Expected);

pub(super) fn all(
    findings: &[Finding],
    evidence: &Evidence,
    expected: &Expectations,
) -> Vec<Expectation> {
    let judged = || findings.iter().zip(&evidence.cases).zip(&expected.cases);
    let requirement = |name: &String| {
        let own: Vec<_> = judged().filter(|(_, it)| it.requirements.contains(name)).collect();
        let source = expected.standard.clone().map(Source::Named);
        let tried = summed(name.clone(), source.clone(), &own, |finding| finding.standard_state);
        if [SERVERS, VERSION].contains(&name.as_str()) {
            let lists = [(State::Unmet, &expected.broken), (State::Untried, &expected.untried)];
            let short = lists.iter().find_map(|(state, list)| {
                Some((*state, list.iter().find(|it| it.requirement == *name)?))
            });
            let (state, step) =
                short.map_or((State::Met, None), |(state, why)| (state, Some(why.step.clone())));
            return Some(Expectation {
                name: name.clone(),
                source,
                routes: Vec::new(),
                state,
                step,
            });
        }
        let lacking = expected.untried.iter().find(|untried| untried.requirement == *name);
        match (tried, lacking) {
            (Some(tried), _) if tried.state <= State::Untried => Some(tried),
            (tried, None) => tried,
            (tried, Some(lacking)) => Some(Expectation {
                name: name.clone(),
                source,
                routes: tried.map(|tried| tried.routes).unwrap_or_default(),
                state: State::Untried,
                step: Some(lacking.step.clone()),
            }),
        }
    };
    let mut all: Vec<_> = expected.requirements.iter().filter_map(requirement).collect();

    let (mut places, mut by_source) = (HashMap::new(), Vec::<Vec<Judged>>::new());
    let is_standards = |it: &Expected| {
        it.replaced.as_ref().is_some_and(|own| own.source != it.promised.source)
            && !it.requirements.is_empty()
    };
    for one @ ((finding, _), _) in judged().filter(|(_, it)| !is_standards(it)) {
        let place = *places.entry((finding.promise, &finding.source)).or_insert(by_source.len());
        by_source.resize_with(by_source.len().max(place + 1), Vec::new);
        by_source[place].push(one);
    }
    all.extend(by_source.iter().filter_map(|own| {
        let ((first, _), _) = own[0];
        let groups: BTreeSet<_> = own.iter().map(|((finding, _), _)| finding.group).collect();
        let groups: Vec<_> = groups.into_iter().map(|group| group.as_str()).collect();
        let verb = if first.promise == Promise::Allow { Promise::Allow } else { Promise::Deny };
        let name = format!("{verb} {}", groups.join(", "));
        summed(name, first.source.clone(), own, |finding| finding.promise_state)
    }));
    all
}

/// An expectation is as good as the worst of its cases.
fn summed(
    name: String,
    source: Option<Source>,
    cases: &[Judged],
    state_of: fn(&Finding) -> Option<State>,
) -> Option<Expectation> {
    let bound = || cases.iter().filter_map(|(one, _)| Some((state_of(one.0)?, one)));
    let (state, (finding, case)) = bound().min_by_key(|(state, _)| *state)?;
    let routes: BTreeSet<_> = bound().map(|(_, (finding, _))| finding.route).collect();
    let step = (state == State::Untried).then(|| {
        let reason = finding.reason.unwrap_or(Reason::NotAttempted);
        let why = case.unstaged.as_ref().map_or(reason.meaning(), |why| &why.detail);
        if let Some(doubt) = case.doubt.as_ref().filter(|_| reason == Reason::LabDiffers) {
            return doubt.to_string();
        }
        format!("{}: {}. {}", finding.probe, why.trim_end_matches('.'), reason.advice())
    });
    Some(Expectation { name, source, routes: routes.into_iter().collect(), state, step })
}
