//! The report that people read. Colour only repeats what the words say.

mod layout;
mod overview;
mod shortfall;

use std::io::{self, Write};

use layout::{BOLD, labelled, style_of};
pub(crate) use layout::{left_out, say, table, wrap};
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::text::{clean, count};
use sandtrial_core::{LabKind, Reason, Verdict};

use super::fleet::{self, Alike};
use super::{distinct, exposed, line, summary, wording};

/// The lines that one host's report may take.
const SCREEN: usize = 40;
/// The lines to accept something that one screen offers.
const OFFERED: usize = 3;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    write_with(report, brief, out)
}

pub fn write_details(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    write_with(report, trial, out)
}

fn write_with(
    report: &Report,
    trial: fn(&Trial, &mut dyn Write) -> io::Result<()>,
    out: &mut dyn Write,
) -> io::Result<()> {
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
        summary::unconfined(report)
            .iter()
            .try_for_each(|warning| writeln!(out, "{BOLD}{}{BOLD:#}\n", wrap(0, warning)))?;
        verdict(out, report.verdict, &format!("Of {}:", count(trials, "trial")))?;
        let row = |set: &Alike| {
            let reason = set.trial.reason.map_or("", Reason::as_str).to_owned();
            [set.trial.verdict.to_string(), wording::title(set.trial), reason, set.origins()]
        };
        match super::standard::matrix(report) {
            Some(matrix) => table(
                out,
                &[],
                matrix.rows.iter().map(|row| {
                    [
                        row.verdict.to_string(),
                        row.machine.clone(),
                        row.agent.clone(),
                        row.account(&matrix.columns),
                    ]
                }),
            )?,
            None => table(out, &[], tried.iter().map(row))?,
        }
    }
    for set in &tried {
        if trials == 1 {
            trial(set.trial, out)?;
        // The table says all that there is to say of a drill that held.
        } else if set.trial.drill.is_none()
            || set.trial.verdict != Verdict::Held
            || shortfall::warnings(set.trial).next().is_some()
        {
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

fn summary(lines: &[summary::Line], out: &mut dyn Write) -> io::Result<()> {
    let mut each =
        lines.chunk_by(|one, next| one.0 == next.0).flat_map(|alike| alike.iter().enumerate());
    each.try_for_each(|(at, (label, text))| labelled(out, if at == 0 { label } else { "" }, text))
}

fn suggestion(trial: &Trial, out: &mut dyn Write) -> io::Result<()> {
    let Some(suggestion) = &trial.evidence.suggestion else { return Ok(()) };
    let proof = "the trial held on a copy with it; your files are unchanged";
    writeln!(out, "\n{BOLD}Suggested fix{BOLD:#} ({proof})")?;
    suggestion.changes.iter().try_for_each(|change| say!(out, 2, "{change}"))?;
    writeln!(out, "\n{}", clean(&suggestion.diff).trim_end())
}

/// What is open and what fell short, as far as one screen has room for whole paragraphs.
pub fn what_is_left(trial: &Trial, out: &mut dyn Write) -> io::Result<()> {
    let (mut lead, mut rest) = (Vec::new(), Vec::new());
    summary(&summary::own_lines(trial), &mut lead)?;
    shortfall::write(trial, false, &mut rest)?;
    let notes = wording::notes(trial).skip(if trial.drill.is_some() {
        trial.evidence.notes.len()
    } else {
        0
    });
    let notes = notes.map(|note| wrap(0, &format!("Note: {note}")) + "\n");
    let rest = String::from_utf8_lossy(&rest).replace("\n\n", "\n\0\n");
    // The headline and the closing lines take the rest.
    let mut room = (SCREEN - 7).saturating_sub(lead.iter().filter(|byte| **byte == b'\n').count());
    room = room.saturating_sub(exposed::offers(trial).len().min(OFFERED) * 2);
    out.write_all(&lead)?;
    let mut left_out = 0;
    for (number, paragraph) in rest.split('\0').map(str::to_owned).chain(notes).enumerate() {
        let lines = paragraph.lines().count();
        if lines <= room || number == 0 {
            paragraph.lines().take(room).try_for_each(|line| writeln!(out, "{line}"))?;
            room = room.saturating_sub(lines);
        } else {
            left_out += 1;
        }
    }
    if left_out == 0 { Ok(()) } else { writeln!(out, "And {left_out} more; --details shows them.") }
}

/// One trial on one screen.
pub fn brief(trial: &Trial, out: &mut dyn Write) -> io::Result<()> {
    verdict(out, trial.verdict, &wording::headline(trial))?;
    what_is_left(trial, out)?;
    suggestion(trial, out)?;
    let unusual =
        trial.lab.filter(|lab| *lab != LabKind::Mirror && !trial.evidence.arms.is_empty());
    unusual.iter().try_for_each(|lab| say!(out, 0, "Lab: {lab}."))?;
    what_to_run(trial, OFFERED, out)
}

/// The lines that would accept what is in reach, and last the command that closes it.
fn what_to_run(trial: &Trial, most: usize, out: &mut dyn Write) -> io::Result<()> {
    let offers = exposed::offers(trial);
    if !offers.is_empty() {
        let more = offers.len().checked_sub(most).filter(|more| *more > 0);
        let more = wording::bracketed(more.map(|more| format!("--details has {more} more")));
        writeln!(out, "If you mean to allow it{more}:")?;
    }
    // A command that is wrapped cannot be pasted.
    offers.iter().take(most).try_for_each(|offer| writeln!(out, "  {}", line(offer)))?;
    summary::next(trial).iter().try_for_each(|next| say!(out, 0, "Next: {next}"))
}

/// One trial: the verdict, what fell short, and then the whole picture.
pub fn trial(trial: &Trial, out: &mut dyn Write) -> io::Result<()> {
    verdict(out, trial.verdict, &wording::headline(trial))?;
    summary(&summary::lines(trial), out)?;
    shortfall::write(trial, true, out)?;
    suggestion(trial, out)?;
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
    wording::notes(trial).skip(repeated).try_for_each(|note| say!(out, 0, "Note: {note}"))?;
    if trial.expected.by_default { what_to_run(trial, usize::MAX, out) } else { Ok(()) }
}
