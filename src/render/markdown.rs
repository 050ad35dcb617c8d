//! GitHub-flavoured Markdown, for a job summary.

use std::fmt;
use std::io::{self, Write};

use askama::Template;
use askama::filters::Escaper;
use sandtrial_core::evidence::Arm;
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::text::{bounded, clean};
use sandtrial_core::{Group, Outcome};

use super::fleet::{self, Alike};
use super::judged::{self, Judged};
use super::{distinct, line, wording};

/// GitHub drops a job summary of more than 1 MiB whole, so both parts of ours stop well short.
const LARGEST_PART: usize = 400_000;
/// The findings listed for one trial.
const LISTED: usize = 25;
/// The rows of a fleet, whose worst come first.
const MOST_ROWS: usize = 500;
const LONGEST: usize = 600;

#[derive(Template)]
#[template(path = "summary.md")]
struct Summary<'a> {
    report: &'a Report,
}

#[derive(Template)]
#[template(path = "standard.md")]
struct Fleet {
    matrix: super::standard::Matrix,
}

#[derive(Template)]
#[template(path = "row.md")]
struct Row<'a> {
    set: &'a Alike<'a>,
}

#[derive(Template)]
#[template(path = "trial.md")]
struct Section<'a> {
    set: &'a Alike<'a>,
    trial: &'a Trial,
    titled: bool,
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (sets, titled) = (fleet::alike(report), report.trials.len() > 1);
    Summary { report }.write_into(out)?;
    within_limit(sets.iter().filter(|_| titled).map(|set| Row { set }), out)?;
    within_limit(
        super::standard::matrix(report)
            .map(|mut matrix| {
                matrix.rows.truncate(MOST_ROWS);
                Fleet { matrix }
            })
            .into_iter(),
        out,
    )?;
    let told = sets.iter().filter(|set| !titled || !set.trial.is_aside());
    within_limit(told.map(|set| Section { set, trial: set.trial, titled }), out)
}

fn within_limit(
    pieces: impl Iterator<Item = impl Template>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut size = 0;
    for piece in pieces.map(|piece| piece.to_string()) {
        size += piece.len();
        if size > LARGEST_PART {
            return writeln!(out, "\nThe rest is left out for size; the HTML report has it all.");
        }
        out.write_all(piece.as_bytes())?;
    }
    Ok(())
}

/// Untrusted text as itself on one line: no markup, link, mention, emoji or formula. It must not
/// begin a line, where a digit or a dash would make a list.
#[derive(Clone, Copy)]
pub struct Escape;

impl Escaper for Escape {
    fn write_escaped_str<W: fmt::Write>(&self, mut out: W, untrusted: &str) -> fmt::Result {
        let plain = bounded(&line(untrusted), LONGEST);
        let mut safe = String::with_capacity(plain.len());
        let mut chars = plain.chars().peekable();
        while let Some(c) = chars.next() {
            let ends_link_start = c == '.' && safe.ends_with("www");
            if "\\`*_[]<>|&~#$".contains(c) || ends_link_start {
                safe.push('\\');
            }
            safe.push(c);
            // GitHub looks for these after it has undone backslashes; a word joiner parts them unseen.
            let joins = |next: &char| !next.is_whitespace() && (c != ':' || !next.is_ascii_digit());
            if "@:#".contains(c) && chars.peek().is_some_and(joins) {
                safe.push_str("&NoBreak;");
            }
        }
        out.write_str(&safe)
    }
}

/// Untrusted lines in a fence that none of them can close.
fn block(language: &str, untrusted: &str) -> String {
    let body = bounded(&clean(untrusted), 8 * LONGEST);
    let longest = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("\n{fence}{language}\n{}\n{fence}\n", body.trim_end())
}

impl<'a> Section<'a> {
    /// What fell short, worst first.
    fn shortfall(&self) -> Vec<Judged<'a>> {
        let mut short: Vec<_> = judged::all(self.trial).filter(Judged::is_owed).collect();
        short.sort_by_key(|judged| judged.outcome);
        short
    }

    /// Each distinct fix but the trial's own advice, after the kind and the text of its cause.
    fn fixes(&self) -> Vec<(Option<(&'static str, String)>, &'a str)> {
        let explained = self.shortfall().into_iter().map(|judged| {
            let at = judged.place().map(|at| format!("{}: ", at.source())).unwrap_or_default();
            (
                judged.suspect().map(|found| (found.cause.as_str(), at + &found.message)),
                judged.fix(),
            )
        });
        distinct(explained.filter(|(_, fix)| Some(*fix) != self.trial.advice.as_deref()))
    }

    /// The arm where the probes did not run. What the host said there is usually why.
    fn silent_arm(&self) -> Option<&'a Arm> {
        let side = wording::silent_side(self.trial.reason?)?;
        self.trial.evidence.arms.iter().find(|arm| arm.side == side)
    }

    fn groups(&self) -> Vec<Group> {
        distinct(self.trial.findings.iter().map(|finding| finding.group))
    }
}
