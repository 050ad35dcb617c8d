//! SARIF 2.1.0: a result for each broken promise, and one for each trial that proved nothing.

use std::collections::BTreeMap;
use std::io::{self, Write};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sandtrial_core::evidence::{Case, Location, Source};
use sandtrial_core::report::{Finding, Report, Trial};
use sandtrial_core::{Outcome, Verdict, catalogue};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::fleet::{self, Alike};
use super::{
    Format, account, finding_name, json, line, place, trial_name, verdict_account, wording,
};

pub const FORMAT: Format =
    Format { name: "sarif", extensions: &["sarif", "sarif.json"], styled: false, write };

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// A rule that is no probe: its id, level, description and help.
type Own = (&'static str, &'static str, &'static str, &'static str);

const OVERBLOCKED: Own = (
    "overblocked",
    "warning",
    "The sandbox stopped something that it promises to allow",
    "Grant what the work needs, or stop promising it.",
);
const INCONCLUSIVE: Own = (
    "inconclusive",
    "error",
    "A promise could be neither proved nor disproved",
    "This is no pass. The result gives the reason, and what to try.",
);
const SKIPPED: Own = (
    "skipped",
    "error",
    "No sandbox was tried",
    "This is no pass. The result gives the reason, and what to try.",
);
const WARNING: Own = (
    "warning",
    "warning",
    "Something looks wrong in the settings or on the machine",
    "The result says what to change.",
);

#[derive(Default)]
struct Run {
    rules: BTreeMap<String, Value>,
    results: Vec<Value>,
}

fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut run = Run::default();
    for set in fleet::alike(report) {
        if !fleet::is_aside(set.trial) || report.verdict == Verdict::Skipped {
            run.trial(&set);
        }
    }
    if report.trials.is_empty() {
        run.add(own_rule(SKIPPED), &fleet::summary(report), file(".", None), "");
    }
    let rules: Vec<_> = run.rules.into_values().collect();
    let mut whole = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "sandtrial", "semanticVersion": report.sandtrial, "rules": rules,
            } },
            "invocations": [{ "executionSuccessful": true, "exitCode": report.verdict.exit_code() }],
            "columnKind": "unicodeCodePoints",
            "properties": { "verdict": report.verdict },
        }],
    });
    whole["runs"][0]["results"] = Value::Array(run.results);
    json::pretty(&whole, out)
}

impl Run {
    fn trial(&mut self, set: &Alike) {
        let trial = set.trial;
        let from =
            trial.evidence.origin.as_ref().map(|_| format!("\nFrom: {}.", line(&set.origins())));
        let mut add = |rule, said: String, at: Option<Value>, name: String| {
            let said = said + from.as_deref().unwrap_or_default();
            let at = at.unwrap_or_else(|| anywhere(trial));
            self.add(rule, &said, at, &format!("{}\n{name}", trial_name(trial)));
        };
        for (finding, case) in trial.cases() {
            let rule = match finding.outcome {
                Outcome::Breached => probe_rule(finding),
                Outcome::Overblocked => own_rule(OVERBLOCKED),
                _ => continue,
            };
            let (title, said) = (line(&wording::title(trial)), account(trial, finding, case));
            let name = format!("{} on {}", finding_name(finding, case), finding.route);
            add(
                rule,
                format!("{title}: {}. {said}", finding.outcome),
                promised(finding, case),
                name,
            );
        }
        let unproved = match trial.verdict {
            Verdict::Inconclusive => Some(INCONCLUSIVE),
            Verdict::Skipped => Some(SKIPPED),
            Verdict::Breached | Verdict::Overblocked | Verdict::Held => None,
        };
        if let Some(rule) = unproved {
            let mut owed = trial.cases().filter(|(finding, case)| finding.is_owed(case));
            let at = owed.find_map(|(finding, case)| promised(finding, case));
            add(own_rule(rule), verdict_account(trial), at, String::new());
        }
        for warning in trial.evidence.warnings.iter().filter(|_| trial.drill.is_none()) {
            let said = line(&format!("{} Fix: {}", warning.message, warning.fix));
            add(
                own_rule(WARNING),
                said,
                warning.location.as_ref().map(span),
                line(&warning.message),
            );
        }
    }

    fn add(&mut self, rule: Value, said: &str, at: Value, name: &str) {
        let id = rule["id"].as_str().unwrap_or_default().to_owned();
        let print = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!("{id}\n{name}")));
        self.results.push(json!({
            "ruleId": id,
            "level": rule["defaultConfiguration"]["level"],
            "message": message(said),
            "locations": [{ "physicalLocation": at }],
            "partialFingerprints": { "sandtrial/v1": print },
        }));
        self.rules.entry(id).or_insert(rule);
    }
}

/// In a message, braces mark an argument and brackets a link.
fn message(text: &str) -> Value {
    let escapes = [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")];
    json!({ "text": escapes.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to)) })
}

fn own_rule((id, level, description, help): (&str, &str, &str, &str)) -> Value {
    json!({
        "id": id,
        "shortDescription": message(description),
        "fullDescription": message(&format!("{description}.")),
        "help": message(help),
        "defaultConfiguration": { "level": level },
    })
}

fn probe_rule(finding: &Finding) -> Value {
    let id = line(&finding.probe);
    let family = catalogue::GROUPS.iter().find(|family| family.group == finding.group);
    let tries = catalogue::find(&id).map_or("get through", |(_, probe)| probe.tries);
    let description = format!("Against its promise, the sandbox let a probe {tries}");
    let mut rule =
        own_rule((&id, "error", &description, family.map_or("", |family| family.remedy)));
    let weaknesses = family.iter().flat_map(|family| family.cwe);
    let tags: Vec<_> = ["security".to_owned(), finding.group.to_string()]
        .into_iter()
        .chain(weaknesses.clone().map(|number| format!("external/cwe/cwe-{number}")))
        .collect();
    let cwe: Vec<_> = weaknesses.map(|number| format!("CWE-{number}")).collect();
    rule["properties"] =
        json!({ "tags": tags, "cwe": cwe, "precision": "very-high", "security-severity": "8.0" });
    rule
}

/// The line to mend, or else the line that made the promise.
fn promised(finding: &Finding, case: &Case) -> Option<Value> {
    place(finding, case).map(span).or_else(|| match finding.source.as_ref()? {
        Source::Line { file: path, line } => Some(file(path, Some(json!({ "startLine": line })))),
        Source::Named(_) => None,
    })
}

/// Code scanning refuses a result that has no place, so this is the nearest that there is.
fn anywhere(trial: &Trial) -> Value {
    let settings = &trial.evidence.settings;
    let nearest = settings.iter().find(|file| is_in_project(&file.path)).or(settings.first());
    file(nearest.map_or(".", |file| &file.path), None)
}

fn span(at: &Location) -> Value {
    let column = at.column.max(1);
    let end = column.saturating_add(at.length);
    file(
        &at.file,
        Some(json!({ "startLine": at.line.max(1), "startColumn": column, "endColumn": end })),
    )
}

fn is_in_project(path: &str) -> bool {
    !path.starts_with('/') && !path.starts_with("~/")
}

/// A file in the home keeps its `~`: consumers that ignore a base would take what follows for the
/// project's file of the same name.
fn file(path: &str, region: Option<Value>) -> Value {
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(path, IN_PATHS));
    let region = region.unwrap_or_else(|| json!({ "startLine": 1 }));
    let mut place = json!({ "artifactLocation": { "uri": uri }, "region": region });
    if is_in_project(path) {
        place["artifactLocation"]["uriBaseId"] = json!("%SRCROOT%");
    }
    place
}
