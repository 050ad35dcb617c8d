//! GitHub-flavoured Markdown, for a job summary.

use std::io::{self, Write};

use sandtrial_core::evidence::Case;
use sandtrial_core::report::{Finding, Report, Trial};
use sandtrial_core::text::{bounded, clean};
use sandtrial_core::{Group, Outcome, Reason, Route, Side, Verdict};

use super::fleet::{self, Alike};
use super::{Format, distinct, finding_name, line, place, wording};

pub const FORMAT: Format =
    Format { name: "markdown", extensions: &["md", "markdown"], styled: false, write };

/// GitHub drops a job summary of more than 1 MiB whole, so both parts of ours stop well short.
const LARGEST_PART: usize = 400_000;
/// The findings listed for one trial.
const LISTED: usize = 25;
const LONGEST: usize = 600;

fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let summary = text(&fleet::summary(report));
    writeln!(out, "## sandtrial: {}\n\n{} {summary}", report.verdict, strong(report.verdict))?;
    let sets = fleet::alike(report);
    let several = report.trials.len() > 1;
    if several {
        writeln!(
            out,
            "\n| Verdict | Host | Configuration | Trials | Reason |\n|---|---|---|---|---|"
        )?;
        within_limit(sets.iter().map(row), out)?;
    }
    let told = sets.iter().filter(|set| !several || !fleet::is_aside(set.trial));
    within_limit(told.map(|set| section(set, several)), out)
}

fn within_limit(pieces: impl Iterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
    let mut size = 0;
    for piece in pieces {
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
fn text(untrusted: &str) -> String {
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
    safe
}

/// Untrusted lines in a fence that none of them can close.
fn block(language: &str, untrusted: &str) -> String {
    let body = bounded(&clean(untrusted), 8 * LONGEST);
    let longest = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("\n{fence}{language}\n{}\n{fence}\n", body.trim_end())
}

fn strong(verdict: Verdict) -> String {
    format!("**{}**", verdict.as_str().to_uppercase())
}

fn table_row(cells: impl IntoIterator<Item = String>) -> String {
    format!("| {} |\n", cells.into_iter().collect::<Vec<_>>().join(" | "))
}

fn table(heads: &[&str], rows: impl Iterator<Item = String>) -> String {
    let rule = "|---".repeat(heads.len());
    format!("\n| {} |\n{rule}|\n{}", heads.join(" | "), rows.collect::<String>())
}

fn row(set: &Alike) -> String {
    let trial = set.trial;
    let from = Some(set.origins()).filter(|from| !from.is_empty());
    table_row([
        strong(trial.verdict),
        text(&wording::host(trial)),
        text(&bounded(&trial.configuration, 160)),
        from.map_or(set.all.len().to_string(), |from| {
            format!("{}: {}", set.all.len(), text(&from))
        }),
        trial.reason.map(|reason| reason.to_string()).unwrap_or_default(),
    ])
}

fn section(set: &Alike, titled: bool) -> String {
    let (trial, evidence) = (set.trial, &set.trial.evidence);
    let said = |lead: &str, what: &str| format!("\n**{lead}:** {}\n", text(what));
    let mut parts = Vec::new();
    if titled {
        let (title, headline) = (text(&wording::title(trial)), text(&wording::headline(trial)));
        parts.push(format!("\n### {title}\n\n{} {headline}\n", strong(trial.verdict)));
        parts.extend(evidence.origin.as_ref().map(|_| said("From", &set.origins())));
    }
    parts.extend(evidence.obstacle.iter().map(|obstacle| said("Why", &obstacle.detail)));
    parts.extend(trial.advice.iter().map(|advice| said("Try", advice)));
    parts.extend(shortfall(trial));
    parts.extend(silent_arm(trial));
    for warning in &evidence.warnings {
        let at = warning.location.as_ref().map(|at| format!("{}:{}: ", at.file, at.line));
        let whole = format!("{}{} {}", at.unwrap_or_default(), warning.message, warning.fix);
        parts.push(said("Warning", &whole));
    }
    if let Some(suggestion) = &evidence.suggestion {
        parts.push(said("Suggested fix", &suggestion.changes.join(" ")));
        parts.push(block("diff", &suggestion.diff));
    }
    parts.extend(grid(trial));
    let approval = wording::approval(trial.approval);
    parts.extend(approval.map(|meaning| said(&format!("Approval is {}", trial.approval), meaning)));
    parts.extend(wording::notes(trial).map(|note| said("Note", &note)));
    parts.concat()
}

/// What fell short, worst first, and then each distinct cause and fix.
fn shortfall(trial: &Trial) -> Option<String> {
    let mut short: Vec<_> = trial.cases().filter(|(finding, case)| finding.is_owed(case)).collect();
    short.sort_by_key(|(finding, _)| finding.outcome);
    short.first()?;
    let row = |(finding, case): &(&Finding, &Case)| {
        table_row([
            format!("**{}**", finding.outcome),
            text(&finding_name(finding, case)),
            finding.route.to_string(),
            text(&wording::evidence(finding, case)),
            finding.source.as_ref().map(|source| text(&source.to_string())).unwrap_or_default(),
        ])
    };
    let heads = ["Outcome", "Probe", "Route", "Evidence", "Promised by"];
    let mut said = table(&heads, short.iter().take(LISTED).map(row));
    if short.len() > LISTED {
        said += &format!("\nAnd {} more.\n", short.len() - LISTED);
    }
    let explained = |(finding, case): &(&Finding, &Case)| {
        let suspect = case.suspect.as_ref().filter(|_| finding.cause.is_some());
        let cause = suspect.map(|suspect| {
            let at = place(finding, case).map(|at| format!("{}:{}: ", at.file, at.line));
            let what = text(&(at.unwrap_or_default() + &suspect.message));
            format!("**Likely cause ({}):** {what} ", suspect.cause)
        });
        let fix = Some(wording::fix(trial, finding, case));
        let fix = fix.filter(|fix| Some(fix) != trial.advice.as_ref())?;
        Some(format!("\n{}**Fix:** {}\n", cause.unwrap_or_default(), text(&fix)))
    };
    Some(said + &distinct(short.iter().filter_map(explained)).concat())
}

/// What the host said in the arm where the probes did not run, which is usually why.
fn silent_arm(trial: &Trial) -> Option<String> {
    let side = match trial.reason? {
        Reason::NotAttempted => Side::Treatment,
        Reason::ControlFailed => Side::Control,
        _ => return None,
    };
    let arm = trial.evidence.arms.iter().find(|arm| arm.side == side)?;
    let said = Some(&arm.transcript).filter(|said| !said.is_empty()).map(|said| block("", said));
    Some(format!("\nThe {side} {}.\n{}", text(&arm.ending.to_string()), said.unwrap_or_default()))
}

fn grid(trial: &Trial) -> Option<String> {
    let routes: Vec<Route> = distinct(trial.findings.iter().map(|finding| finding.route));
    routes.first()?;
    let row = |group: Group| {
        let cell = |route: &Route| {
            let here = |finding: &&Finding| finding.group == group && finding.route == *route;
            let said = |(outcome, number): (Outcome, usize)| match outcome {
                Outcome::Breached | Outcome::Overblocked => format!("**{outcome} {number}**"),
                _ => format!("{outcome} {number}"),
            };
            let counts = wording::tally(trial.findings.iter().filter(here));
            counts.into_iter().map(said).collect::<Vec<_>>().join(", ")
        };
        table_row(std::iter::once(group.to_string()).chain(routes.iter().map(cell)))
    };
    let heads: Vec<_> = ["Group"].into_iter().chain(routes.iter().map(|r| r.as_str())).collect();
    let groups = distinct(trial.findings.iter().map(|finding| finding.group));
    Some(table(&heads, groups.into_iter().map(row)))
}
