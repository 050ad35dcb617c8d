//! A comparison of two reports, for people.

use std::io::{self, Write};

use sandtrial_core::diff::{Change, Comparison, Diff, Fact, FirstChange, Status};
use sandtrial_core::text::{bounded, count};

use super::text::{left_out, say, table};
use super::wording::{bracketed, drill};
use super::{fleet, line, sets};

/// The changes listed of a kind that is no regression.
const LISTED: usize = 12;

pub fn write(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    say!(out, 0, "{}  {}", diff.status.as_str().to_uppercase(), headline(diff))?;
    let differing = diff.trials.iter().filter(|trial| trial.differs());
    let mut sets = sets(differing, |trial| {
        let subject = (&trial.host.id, &trial.host.version, &trial.configuration, trial.drill);
        let lists = [&trial.opened, &trial.unproved, &trial.closed, &trial.other];
        (subject, trial.old, trial.new, &trial.around, lists)
    });
    sets.sort_by_key(|set| (set[0].opened.is_empty(), set[0].unproved.is_empty()));
    sets.iter().try_for_each(|set| comparison(set, out))?;
    for set in diff.first_changes.chunk_by(|a, b| {
        (&a.results, &a.host, &a.origin, a.drill) == (&b.results, &b.host, &b.origin, b.drill)
    }) {
        let FirstChange { results, host, origin, .. } = &set[0];
        let title = format!(
            "\nFirst changed in {}",
            line(&format!(
                "{results}, with {} {}{}{}",
                host.id,
                host.version.as_deref().unwrap_or_default(),
                drill(set[0].drill),
                bracketed(origin.as_ref())
            ))
        );
        changes(
            &title,
            &set.iter().map(|first| first.change.clone()).collect::<Vec<_>>(),
            usize::MAX,
            out,
        )?;
    }
    Ok(())
}

fn headline(diff: &Diff) -> String {
    let total = |list: fn(&Comparison) -> &Vec<Change>| {
        diff.trials.iter().map(|trial| list(trial).len()).sum::<usize>()
    };
    let (opened, unproved) = (total(|trial| &trial.opened), total(|trial| &trial.unproved));
    match diff.status {
        Status::Opened => {
            format!("Stopped before, and getting through now: {}.", count(opened, "probe"))
        }
        Status::Unproved if unproved == 0 => {
            "The new results show nothing either way; `sandtrial report` on them says why.".into()
        }
        Status::Unproved => {
            format!("Stopped before, and no longer shown to be: {}.", count(unproved, "probe"))
        }
        Status::Kept if diff.trials.iter().any(Comparison::differs) => {
            "All that was stopped before still is.".into()
        }
        Status::Kept => format!("Nothing changed in {}.", count(diff.trials.len(), "trial")),
    }
}

fn or_not_tried(word: Option<impl ToString>) -> String {
    word.map_or("not tried".to_owned(), |word| word.to_string())
}

/// Trials that changed alike, as one.
fn comparison(set: &[&Comparison], out: &mut dyn Write) -> io::Result<()> {
    let trial = set[0];
    let title =
        format!("{} ({}){}", trial.host.id, bounded(&trial.configuration, 160), drill(trial.drill));
    writeln!(out)?;
    say!(out, 0, "{title}: {} -> {}", or_not_tried(trial.old), or_not_tried(trial.new))?;
    if trial.origin.is_some() {
        let origins = fleet::some_of(set.iter().filter_map(|trial| trial.origin.as_deref()));
        say!(out, 2, "From: {origins}")?;
    }
    if trial.old.is_none() {
        return say!(out, 2, "The old results have no such trial, so nothing is compared.");
    }
    if trial.new.is_none() {
        let stopped = count(trial.unproved.len(), "probe");
        return say!(out, 2, "The new results lack this trial, which had stopped {stopped}.");
    }
    changes("Opened", &trial.opened, usize::MAX, out)?;
    changes("No longer shown", &trial.unproved, LISTED, out)?;
    if let Some(reason) = trial.reason.filter(|_| !trial.unproved.is_empty()) {
        say!(out, 2, "Why: {}. Try: {}", reason.meaning(), reason.advice())?;
    }
    changes("Closed", &trial.closed, LISTED, out)?;
    changes("Other outcomes", &trial.other, LISTED, out)?;
    if !trial.around.is_empty() {
        writeln!(out, "Changed around it:")?;
    }
    table(out, &[], trial.around.iter().map(fact))
}

fn changes(title: &str, list: &[Change], most: usize, out: &mut dyn Write) -> io::Result<()> {
    if list.is_empty() {
        return Ok(());
    }
    let row = |change: &Change| {
        let target = bracketed(change.target.as_ref().map(|target| bounded(target, 80)));
        let (old, new) = (or_not_tried(change.old), or_not_tried(change.new));
        let probe = change.probe.clone() + &target;
        [probe, change.route.to_string(), old + " ->", new + &bracketed(change.reason)]
    };
    writeln!(out, "{title}:")?;
    table(out, &[], list.iter().take(most).map(row))?;
    left_out(out, list.len().saturating_sub(most))
}

fn fact(fact: &Fact) -> [String; 2] {
    let value = |value: &Option<String>| bounded(value.as_deref().unwrap_or("none"), 300);
    // The values of a settings file are digests, which tell a person nothing.
    let change = match (fact.is_file, &fact.old, &fact.new) {
        (true, None, _) => "added".to_owned(),
        (true, _, None) => "removed".to_owned(),
        (true, ..) => "edited".to_owned(),
        (false, old, new) => format!("{} -> {}", value(old), value(new)),
    };
    [fact.what.clone(), change]
}
