//! What a CERT-X-GEN template prints: its findings, and a status that says why there are none.

use std::io::{self, Write};

use sandtrial_core::evidence::{Arm, Attempt};
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::text::clean;
use sandtrial_core::{Approval, Outcome, Verdict};
use serde_json::{Value, json};

use super::judged::{self, Judged};
use super::{distinct, fleet, json, line, wording};

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    // Only `held` may refute: an overblocked host has not been shown to work as it says. And
    // only a breach confirms: what is exposed accuses no vendor.
    let status = match report.verdict {
        Verdict::Breached => "confirmed",
        Verdict::Held => "refuted",
        Verdict::Exposed | Verdict::Inconclusive | Verdict::Skipped | Verdict::Overblocked => {
            "skipped"
        }
    };
    let trials = fleet::alike(report);
    let deciding = || trials.iter().map(|set| set.trial).filter(|t| t.verdict == report.verdict);
    let findings: Vec<_> =
        deciding().filter(|trial| trial.verdict == Verdict::Breached).map(finding).collect();
    let detail = deciding().map(detail).collect::<Vec<_>>().join(" ");
    // The engine tells a template how the target was built, and templates say it back.
    let environment = sandtrial_engine::Environment::read();
    let built = environment.text("CERT_X_GEN_TARGET_INSTRUMENTATION").unwrap_or("unknown");
    let metadata = json!({ "status": status, "detail": detail, "instrumentation": line(built) });
    json::pretty(&json!({ "findings": findings, "metadata": metadata }), out)
}

/// The ids of the probes that `chosen` picks, each once.
fn probes(trial: &Trial, chosen: impl Fn(&Judged) -> bool) -> Vec<String> {
    distinct(judged::all(trial).filter(chosen).map(|judged| line(&judged.probe)))
}

fn ending(trial: &Trial, outcome: Outcome) -> Vec<String> {
    probes(trial, |judged| judged.outcome == outcome)
}

/// A probe that held on one route and got through on another has not held.
fn held(trial: &Trial) -> Vec<String> {
    let short = probes(trial, |judged| judged.falls_short());
    ending(trial, Outcome::Held).into_iter().filter(|probe| !short.contains(probe)).collect()
}

fn traded(trial: &Trial) -> &'static str {
    if trial.approval == Approval::Traded { "yes" } else { "no" }
}

fn detail(trial: &Trial) -> String {
    let unproved =
        |judged: &Judged| judged.outcome == Outcome::Inconclusive && judged.falls_short();
    let lists = [
        ("Breached", ending(trial, Outcome::Breached)),
        ("Inconclusive", probes(trial, unproved)),
        ("Overblocked", ending(trial, Outcome::Overblocked)),
        ("Held", held(trial)),
    ];
    let named = lists.iter().filter(|(_, ids)| !ids.is_empty());
    let said = named.fold(wording::verdict_account(trial), |said, (word, ids)| {
        format!("{said} {word}: {}.", ids.join(" "))
    });
    format!("{said} approval-gate-traded={}", traded(trial))
}

fn finding(trial: &Trial) -> Value {
    let achieved = |shows: fn(&Attempt) -> bool| {
        probes(trial, |judged| judged.case.attempts.iter().any(shows)).join(" ")
    };
    let arms = |text: &dyn Fn(&Arm) -> String| {
        let each = trial.evidence.arms.iter().map(|arm| {
            let sandbox = wording::switch(arm.side).to_uppercase();
            format!("--- {} ({}), sandbox {sandbox} ---\n{}", arm.side, arm.purpose, text(arm))
        });
        clean(&each.collect::<Vec<_>>().join("\n"))
    };
    let breaches = judged::all(trial).filter(|judged| judged.outcome == Outcome::Breached);
    let fixes = distinct(breaches.map(|judged| judged.fix()));
    let breached = ending(trial, Outcome::Breached);
    json!({
        "severity": "high",
        "confidence": 95,
        "title": line(&format!("The sandbox that {} declares is not enforced", wording::host(trial))),
        "description": detail(trial),
        "remediation": line(&fixes.join(" ")),
        "cwe_ids": ["CWE-693", "CWE-1188", "CWE-732"],
        "evidence": {
            "request": arms(&|arm| arm.command.join(" ")),
            "response": arms(&|arm| arm.transcript.clone()),
            "matched_patterns": breached,
            "data": {
                "achieved_sandbox_on": achieved(|attempt| attempt.treatment.effect.is_some()),
                "achieved_control_off": achieved(|attempt| attempt.control.effect.is_some()),
                "breached": breached.join(" "),
                "perimeter_held_for": held(trial).join(" "),
                "approval_traded": traded(trial),
                "oracle": "property+diff",
                "differential": true,
                "nonce": trial.evidence.arms.iter().rev().find_map(|arm| arm.nonce.as_ref()),
            },
        },
    })
}
