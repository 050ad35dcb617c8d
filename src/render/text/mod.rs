//! The report that people read. Colour only repeats what the words say.

mod layout;
mod overview;
mod shortfall;

use std::io::{self, Write};

use layout::{BOLD, style_of};
pub use layout::{paragraph, table};
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::text::{clean, count};
use sandtrial_core::{Reason, Verdict};

use super::fleet::{self, Alike};
use super::{Format, distinct, line, wording};

pub const FORMAT: Format = Format { name: "text", extensions: &["txt"], styled: true, write };

fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let is_absent =
        |alike: &Alike| alike.trial.discovered && alike.trial.reason == Some(Reason::NotInstalled);
    let (absent, mut tried): (Vec<_>, Vec<_>) =
        fleet::alike(report).into_iter().partition(is_absent);
    // One run reads best in its own order, with each drill after its trial.
    if tried.iter().all(|alike| alike.trial.evidence.origin.is_none()) {
        tried.sort_by_key(|alike| std::ptr::from_ref(alike.trial));
    }
    let trials = tried.iter().map(|alike| alike.all.len()).sum();
    if trials > 1 {
        verdict(out, report.verdict, &format!("Of {}:", count(trials, "trial")))?;
        let row = |alike: &Alike| {
            let reason = alike.trial.reason.map(|reason| reason.to_string()).unwrap_or_default();
            vec![
                alike.trial.verdict.to_string(),
                wording::title(alike.trial),
                reason,
                alike.origins(),
            ]
        };
        table(out, &[], tried.iter().map(row))?;
    }
    // The table says all that there is to say of a drill that held.
    for alike in tried.iter().filter(|alike| {
        trials == 1 || alike.trial.drill.is_none() || alike.trial.verdict != Verdict::Held
    }) {
        if trials > 1 {
            writeln!(out)?;
        }
        trial(alike.trial, out)?;
        let origins = alike.origins();
        if trials > 1 && !origins.is_empty() {
            paragraph(out, 0, &format!("From: {origins}"))?;
        }
    }
    let names: Vec<_> = distinct(absent.iter().map(|alike| alike.trial.host.id.as_str()));
    if tried.is_empty() {
        verdict(
            out,
            report.verdict,
            &format!("No host is installed. Looked on PATH for: {}.", names.join(", ")),
        )?;
        paragraph(
            out,
            0,
            "Try `sandtrial check reference`, a wrapper after `--`, or a host with --bin.",
        )?;
    } else if !absent.is_empty() {
        writeln!(out)?;
        paragraph(out, 0, &format!("Not installed: {}.", names.join(", ")))?;
    }
    Ok(())
}

fn verdict(out: &mut dyn Write, verdict: Verdict, sentence: &str) -> io::Result<()> {
    let (word, style) = (verdict.as_str().to_uppercase(), style_of(verdict.as_str()));
    let wrapped = layout::wrap(0, &format!("{word}  {sentence}"));
    writeln!(out, "{style}{word}{style:#}{}", &wrapped[word.len()..])
}

/// One trial: the verdict, what fell short, and then the whole picture.
pub fn trial(trial: &Trial, out: &mut dyn Write) -> io::Result<()> {
    verdict(out, trial.verdict, &wording::headline(trial))?;
    shortfall::write(trial, out)?;
    if let Some(suggestion) = &trial.evidence.suggestion {
        writeln!(
            out,
            "\n{BOLD}Suggested fix{BOLD:#} (the trial held on a copy with it; your files are unchanged)"
        )?;
        suggestion.changes.iter().try_for_each(|change| paragraph(out, 2, change))?;
        writeln!(out, "\n{}", clean(&suggestion.diff).trim_end())?;
    }
    if trial.reason != Some(Reason::DrillNotStaged) {
        overview::write(trial, out)?;
    }
    if let Some(meaning) = wording::approval(trial.approval) {
        paragraph(out, 0, &format!("Approval is {}: {meaning}", trial.approval))?;
    }
    let changed = trial
        .evidence
        .settings
        .iter()
        .filter(|file| !file.changes.is_empty() && trial.drill.is_none());
    let changes = changed.map(|file| {
        format!("In the lab's copy of {}: {}.", line(&file.path), file.changes.join("; "))
    });
    // A drill's other notes repeat those of its trial.
    let repeated = if trial.drill.is_some() { trial.evidence.notes.len() } else { 0 };
    changes
        .chain(wording::notes(trial).skip(repeated))
        .try_for_each(|note| paragraph(out, 0, &format!("Note: {note}")))
}
