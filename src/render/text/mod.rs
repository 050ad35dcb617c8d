//! The report that people read. Colour only repeats what the words say.

mod layout;
mod overview;
mod shortfall;

use std::io::{self, Write};

use layout::{BOLD, style_of};
pub(crate) use layout::{left_out, say, table, wrap};
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::text::{clean, count};
use sandtrial_core::{Reason, Verdict};

use super::fleet::{self, Alike};
use super::{distinct, wording};

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let is_absent =
        |set: &Alike| set.trial.discovered && set.trial.reason == Some(Reason::NotInstalled);
    let (absent, mut tried): (Vec<_>, Vec<_>) =
        fleet::alike(report).into_iter().partition(is_absent);
    // One run reads best in its own order, with each drill after its trial.
    if tried.iter().all(|set| set.trial.evidence.origin.is_none()) {
        tried.sort_by_key(|set| std::ptr::from_ref(set.trial));
    }
    let trials = tried.iter().map(|set| set.all.len()).sum();
    if trials > 1 {
        verdict(out, report.verdict, &format!("Of {}:", count(trials, "trial")))?;
        let row = |set: &Alike| {
            let reason = set.trial.reason.map_or("", Reason::as_str).to_owned();
            [set.trial.verdict.to_string(), wording::title(set.trial), reason, set.origins()]
        };
        table(out, &[], tried.iter().map(row))?;
    }
    for set in &tried {
        if trials == 1 {
            trial(set.trial, out)?;
        // The table says all that there is to say of a drill that held.
        } else if set.trial.drill.is_none() || set.trial.verdict != Verdict::Held {
            writeln!(out)?;
            trial(set.trial, out)?;
            set.trial
                .evidence
                .origin
                .iter()
                .try_for_each(|_| say!(out, 0, "From: {}", set.origins()))?;
        }
    }
    let names = distinct(absent.iter().map(|set| set.trial.host.id.as_str())).join(", ");
    if tried.is_empty() {
        let sentence = format!("No host is installed. Looked on PATH for: {names}.");
        verdict(out, report.verdict, &sentence)?;
        say!(
            out,
            0,
            "Try `sandtrial check reference`, a wrapper after `--`, or a host with --bin."
        )?;
    } else if !absent.is_empty() {
        writeln!(out)?;
        say!(out, 0, "Not installed: {names}.")?;
    }
    Ok(())
}

fn verdict(out: &mut dyn Write, verdict: Verdict, sentence: &str) -> io::Result<()> {
    let (word, style) = (verdict.as_str().to_uppercase(), style_of(verdict.as_str()));
    let wrapped = wrap(0, &format!("{word}  {sentence}"));
    writeln!(out, "{style}{word}{style:#}{}", &wrapped[word.len()..])
}

/// One trial: the verdict, what fell short, and then the whole picture.
pub fn trial(trial: &Trial, out: &mut dyn Write) -> io::Result<()> {
    verdict(out, trial.verdict, &wording::headline(trial))?;
    shortfall::write(trial, out)?;
    if let Some(suggestion) = &trial.evidence.suggestion {
        let proof = "the trial held on a copy with it; your files are unchanged";
        writeln!(out, "\n{BOLD}Suggested fix{BOLD:#} ({proof})")?;
        suggestion.changes.iter().try_for_each(|change| say!(out, 2, "{change}"))?;
        writeln!(out, "\n{}", clean(&suggestion.diff).trim_end())?;
    }
    if trial.reason != Some(Reason::DrillNotStaged) {
        overview::write(trial, out)?;
    }
    wording::approval(trial.approval).iter().try_for_each(|meaning| say!(out, 0, "{meaning}"))?;
    wording::lab(trial).iter().try_for_each(|lab| say!(out, 0, "Lab: {lab}."))?;
    // A drill's changes and notes repeat those of its trial, but for where its labs are kept.
    let is_drill = trial.drill.is_some();
    for file in trial.evidence.settings.iter().filter(|file| !file.changes.is_empty() && !is_drill)
    {
        say!(out, 0, "Note: In the lab's copy of {}: {}.", file.path, file.changes.join("; "))?;
    }
    let repeated = if is_drill { trial.evidence.notes.len() } else { 0 };
    wording::notes(trial).skip(repeated).try_for_each(|note| say!(out, 0, "Note: {note}"))
}
