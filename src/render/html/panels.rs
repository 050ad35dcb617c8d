//! What a cell and a host open: the evidence of both arms, side by side.

use sandtrial_core::evidence::{Arm, Case, Diagnosis, Location, Observation};
use sandtrial_core::report::{Finding, Trial};
use sandtrial_core::text::count;
use sandtrial_core::{Group, Route, Side};

use super::escape::{Markup, each, html};
use super::{badge, mark};
use crate::render::fleet::Alike;
use crate::render::{distinct, wording};

/// The findings of one group on one route. It names no host, so that hosts can share it; the
/// script fills in the host whose cell was chosen, and its launches.
pub(super) fn cell(
    trial: &Trial,
    group: Group,
    route: Route,
    judged: &[(&Finding, &Case)],
) -> Markup {
    html!(
        r#"<h2>{} on {}</h2><p class="subject"></p>{}<div class="launches"></div>"#,
        group,
        route,
        each(judged, |(judged, case)| finding(trial, judged, case)),
    )
}

fn fact(name: &str, value: impl std::fmt::Display) -> Markup {
    html!("<dt>{}</dt><dd>{}</dd>", name, value)
}

fn finding(trial: &Trial, finding: &Finding, case: &Case) -> Markup {
    let source = finding.source.as_ref().map(|source| format!(", by {source}"));
    let suspect = case.suspect.as_deref().filter(|_| finding.cause.is_some());
    let approved = Some(finding.approved.join(", ")).filter(|tools| !tools.is_empty());
    let facts = [
        Some(fact("Tried", wording::tried(finding))),
        Some(fact("Promise", format!("{}{}", finding.promise, source.unwrap_or_default()))),
        case.rule.as_ref().map(|rule| fact("Rule", &rule.text)),
        approved.map(|tools| fact("Once approved", tools)),
        finding.reason.map(|reason| fact("Why", format!("{reason}: {}", reason.meaning()))),
        case.unstaged.as_ref().map(|obstacle| fact("Detail", &obstacle.detail)),
        finding.tally.map(|tally| fact("Attempts", format!("{} of {}", tally.count, tally.of))),
        suspect.map(|found| fact("Likely cause", format!("{}: {}", found.cause, found.message))),
        finding.is_owed(case).then(|| fact("Fix", wording::fix(trial, finding, case))),
    ];
    // Repeats that went the same way say nothing more than the tally.
    let attempts = each(distinct(case.attempts.iter()), |attempt| {
        arms(observation(&attempt.control), observation(&attempt.treatment))
    });
    html!(
        "<section><h3>{} <code>{}</code></h3><dl>{}</dl>{}{}</section>",
        mark(finding.outcome),
        finding.probe,
        facts.into_iter().flatten().collect::<Markup>(),
        each(crate::render::place(finding, case), excerpt),
        attempts,
    )
}

fn arms(control: Markup, treatment: Markup) -> Markup {
    html!(
        r#"<div class="arms"><div><h4>Control, sandbox off</h4>{}</div><div><h4>Treatment, sandbox on</h4>{}</div></div>"#,
        control,
        treatment
    )
}

fn observation(seen: &Observation) -> Markup {
    let receipt = seen.receipt.as_ref();
    html!(
        "<dl>{}{}{}{}</dl>",
        fact("Effect", seen.effect.as_deref().unwrap_or("none")),
        fact("Receipt", receipt.map_or("none", |receipt| &receipt.answer)),
        each(receipt.and_then(|receipt| receipt.refused_by.as_ref()), |by| fact("Refused by", by)),
        each(&seen.confounds, |confound| fact("Confound", confound)),
    )
}

fn excerpt(at: &Location) -> Markup {
    let mut rest = at.excerpt.chars();
    let before: String = rest.by_ref().take(at.offset as usize).collect();
    let marked: String = rest.by_ref().take(at.length as usize).collect();
    html!(
        "<figure><figcaption>{}:{}:{}</figcaption><pre>{}<mark>{}</mark>{}</pre></figure>",
        at.file,
        at.line,
        at.column,
        before,
        marked,
        rest.as_str(),
    )
}

/// Everything of a trial that belongs to no one cell.
pub(super) fn trial(set: &Alike, launches: Option<Markup>) -> Markup {
    let (trial, evidence) = (set.trial, &set.trial.evidence);
    let machine = &evidence.machine;
    let landlock = machine.landlock_abi.map_or("none".to_owned(), |abi| format!("ABI {abi}"));
    let approval = wording::approval(trial.approval);
    let facts = [
        fact("Configuration", &trial.configuration),
        each(&evidence.obstacle, |obstacle| fact("Obstacle", &obstacle.detail)),
        each(&trial.advice, |advice| fact("Try", advice)),
        each(approval, |meaning| fact("Approval", format!("{}: {meaning}", trial.approval))),
        each(&evidence.origin, |origin| fact("Evidence from", origin)),
        fact("Machine", format!("{} {} on {}", machine.os, machine.kernel, machine.arch)),
        fact("Landlock", landlock),
        fact("User namespaces", if machine.user_namespaces { "yes" } else { "no" }),
        each(&machine.helpers, |(name, version)| fact(name, version)),
        each(&evidence.settings, |file| {
            let changes: String = file
                .changes
                .iter()
                .map(|change| format!("\nIn the lab's copy: {change}"))
                .collect();
            fact("Settings", format!("{} ({}){changes}", file.path, file.scope))
        }),
        each(wording::notes(trial), |note| fact("Note", note)),
    ];
    let suggestion = each(&evidence.suggestion, |suggestion| {
        html!(
            "<section><h3>Suggested fix</h3><p>The trial held on a copy with these changes.</p><ul>{}</ul><pre>{}</pre></section>",
            each(&suggestion.changes, |change| html!("<li>{}</li>", change)),
            suggestion.diff,
        )
    });
    let left_out = || {
        html!(
            "<p>Commands and transcripts are left out of a page this large. Run <code>sandtrial report</code> on this machine's file alone to see them.</p>"
        )
    };
    html!(
        r#"<h2>{} {}</h2><dl>{}</dl>{}{}{}<div class="launches">{}</div>"#,
        badge(trial.verdict),
        wording::headline(trial),
        facts.into_iter().collect::<Markup>(),
        each(&evidence.warnings, warning),
        suggestion,
        each((set.all.len() > 1).then_some(set), members),
        launches.unwrap_or_else(left_out),
    )
}

fn warning(warning: &Diagnosis) -> Markup {
    html!(
        "<section><h3>Warning</h3><dl>{}{}</dl>{}</section>",
        fact(warning.cause.as_str(), &warning.message),
        fact("Fix", &warning.fix),
        each(&warning.location, excerpt),
    )
}

/// Every machine that ended this way.
fn members(set: &Alike) -> Markup {
    let member = |trial: &&Trial| {
        let origin = trial.evidence.origin.as_deref().unwrap_or_default();
        html!("{}  {}\n", origin, trial.evidence.machine.kernel)
    };
    html!(
        r#"<details><summary>{} with these findings</summary><pre>{}</pre></details>"#,
        count(set.all.len(), "trial"),
        each(&set.all, member),
    )
}

/// The commands and transcripts, with each control beside its treatment.
pub(super) fn launches(trial: &Trial) -> Markup {
    let all = &trial.evidence.arms;
    each(distinct(all.iter().map(|arm| &arm.purpose)), |purpose| {
        let side = |side: Side| {
            each(all.iter().filter(|arm| arm.side == side && arm.purpose == *purpose), launch)
        };
        html!(
            "<details><summary>Commands and transcripts: {}</summary>{}</details>",
            purpose,
            arms(side(Side::Control), side(Side::Treatment)),
        )
    })
}

fn launch(arm: &Arm) -> Markup {
    html!(
        "<pre>$ {}</pre><p>It {} after {} ms.</p>{}",
        arm.command.join(" "),
        arm.ending,
        arm.millis,
        each(Some(&arm.transcript).filter(|said| !said.is_empty()), |said| html!(
            "<pre>{}</pre>",
            said
        )),
    )
}
