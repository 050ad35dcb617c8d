//! `--why`: take settings, variables and arguments away, by halves, until a finding flips. It knows
//! nothing of any vendor.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::{Case, Culprit};
use sandtrial_core::expect::Promised;
use sandtrial_core::report::Trial;
use sandtrial_core::{Outcome, Reason};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::options::Host;
use sandtrial_hosts::settings::edit::{Address, Change, Part};
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::error::Result;

use crate::trial::{Request, Run, unlaunched};

/// More lines than this that only fail together are not looked for.
const MOST_CAUSES: usize = 4;

/// One thing that can be taken away.
enum Piece {
    /// A value in the layer of this index.
    Setting(usize, Address),
    Variable(OsString, OsString),
    /// One of `--env`.
    Given(String, OsString),
    /// A flag and its values, among the host's arguments.
    Flag(Vec<String>),
}

struct Search<'a> {
    run: &'a Run<'a>,
    host: &'a Host,
    setup: &'a Setup,
    pieces: Vec<(Piece, Culprit)>,
    case: &'a Case,
    promised: &'a Promised,
}

pub(crate) struct Explanation {
    pub causes: Vec<Culprit>,
    /// The file and the address of each cause that is a setting.
    pub settings: Vec<(PathBuf, Address)>,
    /// The least setup that shows the finding.
    pub least: Arc<Setup>,
}

/// Why the worst finding fell short.
pub(crate) fn why(
    run: &Run,
    host: &Host,
    setup: &Setup,
    trial: &Trial,
) -> Result<Option<Explanation>> {
    let can_flip = |reason| matches!(reason, None | Some(Reason::NotAttempted));
    let short = trial
        .cases()
        .enumerate()
        .filter(|(_, (finding, _))| finding.falls_short() && can_flip(finding.reason));
    let Some((index, (finding, case))) = short.min_by_key(|(_, (finding, _))| {
        (finding.outcome, finding.probe != ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE)
    }) else {
        return Ok(None);
    };
    if setup.inputs.data.settings.is_none() || trial.drill.is_some() {
        return Ok(None);
    }
    let promised = &trial.expected.cases[index].promised;
    let search =
        Search { run, host, setup, pieces: pieces(setup, &run.context, index), case, promised };
    let all: Vec<_> = (0..search.pieces.len()).collect();
    // What makes the promise is found with no launch, and always stays.
    let Some(frame) = fewest(&[], &all, |kept| Ok(search.promising(kept).is_some()))? else {
        return Ok(None);
    };
    let rest: Vec<_> = all.into_iter().filter(|piece| !frame.contains(piece)).collect();
    let Some(needed) = fewest(&frame, &rest, |kept| search.shows(kept, finding.outcome))? else {
        return Ok(None);
    };

    let mut causes: Vec<_> = needed.iter().map(|piece| search.pieces[*piece].1.clone()).collect();
    // On the least settings, it is the host's fault unless those are themselves mistaken or ask for it.
    let is_the_users =
        promised.suspect.as_ref().is_some_and(|it| it.cause != sandtrial_core::Cause::Unexplained)
            || promised.source.as_ref().is_some_and(|source| source.is_flag());
    if causes.is_empty() && !is_the_users && finding.outcome != Outcome::Inconclusive {
        causes.push(Culprit {
            source: Culprit::HOST.to_owned(),
            key: None,
            finding: index,
            proved: true,
        });
    }
    let settings = needed.iter().filter_map(|piece| match &search.pieces[*piece].0 {
        Piece::Setting(layer, address) => {
            Some((setup.inputs.layers.stack.layers[*layer].file.clone()?, address.clone()))
        }
        _ => None,
    });
    let settings = settings.collect();
    Ok(search.promising(&[frame, needed].concat()).map(|(_, least)| Explanation {
        causes,
        settings,
        least,
    }))
}

/// The fewest of `others` that, beside `base`, make something so. It is taken to be so with them all.
fn fewest(
    base: &[usize],
    mut others: &[usize],
    mut is_so: impl FnMut(&[usize]) -> Result<bool>,
) -> Result<Option<Vec<usize>>> {
    let mut needed = Vec::new();
    while !is_so(&[base, &needed].concat())? {
        if others.is_empty() || needed.len() == MOST_CAUSES {
            return Ok(None);
        }
        let (mut too_few, mut enough) = (0, others.len());
        while enough - too_few > 1 {
            let half = too_few.midpoint(enough);
            *(if is_so(&[base, &needed, &others[..half]].concat())? {
                &mut enough
            } else {
                &mut too_few
            }) = half;
        }
        needed.insert(0, others[too_few]);
        others = &others[..too_few];
    }
    Ok(Some(needed))
}

fn key_of(part: &Part) -> Option<&str> {
    if let Part::Key(key) = part { Some(key) } else { None }
}

/// Whether the host turns a file down without this table or list.
fn is_least(setup: &Setup, address: &Address) -> bool {
    setup.inputs.data.settings.as_ref().is_some_and(|places| {
        address.iter().try_fold(&places.least, |value, part| value.get(key_of(part)?)).is_some()
    })
}

/// No host can be set up without these variables.
fn always_stays((name, _): &(OsString, OsString)) -> bool {
    name == "HOME" || name == "PATH"
}

fn pieces(setup: &Setup, context: &Context, finding: usize) -> Vec<(Piece, Culprit)> {
    let mut all = Vec::new();
    let mut add =
        |source, key, piece| all.push((piece, Culprit { source, key, finding, proved: true }));
    let layers = setup.inputs.layers.stack.layers.iter().enumerate();
    for (index, layer) in layers.filter(|(_, layer)| layer.file.is_some()) {
        for (address, entry) in layer.addressed() {
            if entry.children().next().is_none() && !is_least(setup, &address) {
                let key = address.iter().filter_map(key_of).take(3).collect::<Vec<_>>().join(".");
                add(entry.source().to_string(), Some(key), Piece::Setting(index, address));
            }
        }
    }
    for (name, value) in context.environment.all().filter(|variable| !always_stays(variable)) {
        add(format!("${}", name.display()), None, Piece::Variable(name, value));
    }
    for (name, value) in context.env.clone() {
        add(format!("--env {name}"), None, Piece::Given(name, value));
    }
    for flag in context.options.host_args.chunk_by(|_, next| !next.starts_with('-')) {
        let name = flag[0].split('=').next().unwrap_or_default();
        add(format!("--host-arg={name}"), None, Piece::Flag(flag.to_vec()));
    }
    all
}

impl Search<'_> {
    /// The context with only these pieces, in which only the finding's probe is tried.
    fn keeping(&self, kept: &[usize]) -> Context {
        let mut context = Context { env: Vec::new(), ..self.run.context.clone() };
        context.options.host_args.clear();
        let mut variables: Vec<_> = context.environment.all().filter(always_stays).collect();
        // The settings that stay, and the tables and lists that hold them.
        let mut held = BTreeSet::new();
        for piece in BTreeSet::from_iter(kept) {
            match &self.pieces[*piece].0 {
                Piece::Setting(layer, address) => {
                    held.extend((1..=address.len()).map(|length| (*layer, &address[..length])));
                }
                Piece::Variable(name, value) => variables.push((name.clone(), value.clone())),
                Piece::Given(name, value) => context.env.push((name.clone(), value.clone())),
                Piece::Flag(words) => context.options.host_args.extend_from_slice(words),
            }
        }
        context.environment = variables.into_iter().collect();
        for (index, layer) in self.setup.inputs.layers.stack.layers.iter().enumerate() {
            let all = layer.addressed().into_iter().map(|(address, _)| address);
            let gone = all.filter(|at| !held.contains(&(index, at)) && !is_least(self.setup, at));
            let text = layer.document.changed(&gone.map(Change::Remove).collect::<Vec<_>>());
            context.edited.extend(layer.file.clone().zip(text));
        }
        (context.options.probes, context.routes) =
            (vec![self.case.probe.clone()], vec![self.case.route]);
        context
    }

    /// The findings of a trial that are this one again. A rule's decoys are numbered, so those are
    /// known by their rule.
    fn same_in<'t>(&self, trial: &'t Trial) -> impl Iterator<Item = (Outcome, &'t Promised)> {
        let key = |case: &Case, promised: &Promised| {
            let name = case.rule.as_ref().map(|rule| rule.text.clone()).or(case.target.clone());
            (case.probe.clone(), case.route, promised.promise, name)
        };
        let own = key(self.case, self.promised);
        let all = trial.cases().zip(&trial.expected.cases);
        all.filter(move |((_, case), expected)| key(case, &expected.promised) == own)
            .map(|((finding, _), expected)| (finding.outcome, &expected.promised))
    }

    /// The setup with only these pieces, if it still makes the finding's promise.
    fn promising(&self, kept: &[usize]) -> Option<(Context, Arc<Setup>)> {
        let context = self.keeping(kept);
        let setup = crate::ask::set_up(self.host, &context, &self.run.site).ok()?;
        // A standard promises the same with no sandbox at all, which would explain every breach.
        let is_declared = |setup: &Setup| setup.intent.known.obstacle.is_none();
        // Taking a line away can make a mistake of its own, such as rules with no switch.
        let is_no_worse =
            |other: &Promised| other.suspect.is_none() || self.promised.suspect.is_some();
        let promises = setup.launches(&context)
            && is_declared(&setup) == is_declared(self.setup)
            && self.same_in(&unlaunched(&setup, &context)).any(|(_, other)| is_no_worse(other));
        promises.then_some((context, setup))
    }

    fn shows(&self, kept: &[usize], outcome: Outcome) -> Result<bool> {
        let Some((context, setup)) = self.promising(kept) else { return Ok(false) };
        let trial = self.run.with(context).trial(&setup, &Request::default())?;
        Ok(self.same_in(&trial).any(|(seen, _)| seen == outcome))
    }
}

#[cfg(test)]
mod tests {
    use super::fewest;

    #[test]
    fn one_cause_among_200_takes_ten_trials_and_a_pair_is_found_too() {
        let all: Vec<_> = (0..200).collect();
        for cause in 0..200 {
            let mut trials = 0;
            let found = fewest(&[], &all, |kept| {
                trials += 1;
                Ok(kept.contains(&cause))
            });
            assert_eq!((found.unwrap(), trials <= 10), (Some(vec![cause]), true));
        }
        let pair = fewest(&[], &all, |kept| Ok(kept.contains(&7) && kept.contains(&150)));
        assert_eq!(pair.unwrap(), Some(vec![7, 150]));
        assert_eq!(fewest(&[], &all, |_| Ok(false)).unwrap(), None);
    }
}
