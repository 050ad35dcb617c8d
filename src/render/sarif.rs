//! SARIF 2.1.0: a result for each broken promise, and one for each trial that proved nothing.

use std::collections::BTreeMap;
use std::io::{self, Write};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sandtrial_core::evidence::{Location, Source};
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::{LabKind, Outcome, Verdict, catalogue};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::fleet::{self, Alike};
use super::judged::{self, Judged};
use super::{distinct, json, line, wording};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// Declares SARIF's objects, with the members that we write.
macro_rules! objects {
    ($($name:ident { $($members:tt)+ })+) => {$(
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct $name { $($members)+ }
    )+};
}

type Word = &'static str;

objects! {
    Log { #[serde(rename = "$schema")] schema: Word, version: Word, runs: [Run; 1] }
    Run {
        tool: Tool, invocations: [Invocation; 1], column_kind: Word, properties: RunProperties,
        results: Vec<Alert>
    }
    RunProperties {
        verdict: Verdict, #[serde(skip_serializing_if = "Vec::is_empty")] labs: Vec<LabKind>
    }
    Tool { driver: Driver }
    Driver { name: Word, semantic_version: String, rules: Vec<Rule> }
    Invocation { execution_successful: bool, exit_code: u8 }
    Rule {
        id: String, short_description: Message, full_description: Message, help: Message,
        default_configuration: Configuration,
        #[serde(skip_serializing_if = "Option::is_none")] properties: Option<RuleProperties>
    }
    Configuration { level: Word }
    RuleProperties {
        tags: Vec<String>, cwe: Vec<String>, precision: Word,
        #[serde(rename = "security-severity")] severity: Word
    }
    Alert {
        rule_id: String, level: Word, message: Message, locations: [Place; 1],
        partial_fingerprints: Fingerprints
    }
    Fingerprints { #[serde(rename = "sandtrial/v1")] v1: String, primary_location_line_hash: String }
    Message { text: String }
    Place { physical_location: PhysicalLocation }
    PhysicalLocation { artifact_location: Artifact, region: Region }
    Artifact {
        uri: String, #[serde(skip_serializing_if = "Option::is_none")] uri_base_id: Option<Word>
    }
    Region { start_line: u32, #[serde(flatten)] columns: Option<Columns> }
    Columns { start_column: u32, end_column: u32 }
}

#[derive(Default)]
struct Alerts {
    rules: BTreeMap<String, Rule>,
    results: Vec<Alert>,
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (mut alerts, verdict) = (Alerts::default(), report.verdict);
    for set in fleet::alike(report) {
        if !set.trial.is_aside() || verdict == Verdict::Skipped {
            alerts.trial(&set);
        }
    }
    if report.trials.is_empty() {
        alerts.add(unproved(verdict), &fleet::summary(report), file(".", 1, None), "");
    }
    let (semantic_version, rules) =
        (report.sandtrial.clone(), alerts.rules.into_values().collect());
    let labs = distinct(report.trials.iter().filter_map(|trial| trial.lab));
    let run = Run {
        tool: Tool { driver: Driver { name: "sandtrial", semantic_version, rules } },
        invocations: [Invocation { execution_successful: true, exit_code: verdict.exit_code() }],
        column_kind: "unicodeCodePoints",
        properties: RunProperties { verdict, labs },
        results: alerts.results,
    };
    json::pretty(&Log { schema: SCHEMA, version: "2.1.0", runs: [run] }, out)
}

impl Alerts {
    fn trial(&mut self, set: &Alike) {
        let trial = set.trial;
        let from =
            trial.evidence.origin.as_ref().map(|_| format!("\nFrom: {}.", line(&set.origins())));
        let mut add = |rule, said: String, at: Option<Place>, name: &str| {
            let said = said + from.as_deref().unwrap_or_default();
            let mut at = at.unwrap_or_else(|| anywhere(trial));
            let Artifact { uri, uri_base_id } = &mut at.physical_location.artifact_location;
            if let Some(folder) =
                trial.evidence.subfolder.as_ref().filter(|_| uri_base_id.is_some())
            {
                *uri = format!("{}/{uri}", utf8_percent_encode(folder, IN_PATHS));
            }
            self.add(rule, &said, at, &format!("{}\n{name}", wording::trial_name(trial)));
        };
        let lab = trial.lab.map(|lab| format!("\nLab: {lab}.")).unwrap_or_default();
        for judged in judged::all(trial) {
            let rule = match judged.outcome {
                Outcome::Breached => breached(judged),
                _ if judged.is_exposed() => exposed(),
                Outcome::Overblocked => {
                    let what = "The sandbox stopped something that it promises to allow";
                    let help = "Grant what the work needs, or stop promising it.";
                    rule("overblocked", "warning", what, help)
                }
                _ => continue,
            };
            let title = line(&wording::title(trial));
            let said = format!("{title}: {}. {}{lab}", judged.outcome, judged.account());
            add(rule, said, place(judged), &format!("{} on {}", judged.name(), judged.route));
        }
        if trial.verdict == Verdict::Exposed && !trial.findings.iter().any(|it| it.is_exposed()) {
            add(exposed(), wording::verdict_account(trial), None, "");
        }
        if matches!(trial.verdict, Verdict::Inconclusive | Verdict::Skipped) {
            let at = judged::all(trial).filter(Judged::is_owed).find_map(place);
            add(unproved(trial.verdict), wording::verdict_account(trial), at, "");
        }
        for why in distinct(
            judged::all(trial)
                .filter(|one| one.outcome == Outcome::Open)
                .filter_map(|one| one.expected.exception.as_ref()),
        ) {
            let rule = rule(
                "excepted",
                "note",
                "The standard makes an exception",
                "Close it before the exception expires.",
            );
            add(rule, line(&format!("Excepted: {why}")), None, &line(why));
        }
        for warning in trial.evidence.warnings.iter().filter(|_| trial.drill.is_none()) {
            let what = "Something looks wrong in the settings or on the machine";
            let rule = rule("warning", "warning", what, "The result says what to change.");
            let said = line(&format!("{} Fix: {}", warning.message, warning.fix));
            add(rule, said, warning.location.as_ref().map(span), &line(&warning.message));
        }
    }

    fn add(&mut self, rule: Rule, said: &str, at: Place, name: &str) {
        let v1 = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!("{}\n{name}", rule.id)));
        self.results.push(Alert {
            rule_id: rule.id.clone(),
            level: rule.default_configuration.level,
            message: message(said),
            locations: [at],
            // GitHub reads no other fingerprint than this one.
            partial_fingerprints: Fingerprints {
                primary_location_line_hash: format!("{v1}:1"),
                v1,
            },
        });
        self.rules.entry(rule.id.clone()).or_insert(rule);
    }
}

/// In a message, braces mark an argument and brackets a link.
fn message(text: &str) -> Message {
    let escapes = [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")];
    Message {
        text: escapes.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to)),
    }
}

fn rule(id: &str, level: Word, what: &str, help: &str) -> Rule {
    Rule {
        id: line(id),
        short_description: message(what),
        full_description: message(&format!("{what}.")),
        help: message(help),
        default_configuration: Configuration { level },
        properties: None,
    }
}

fn unproved(verdict: Verdict) -> Rule {
    let what = match verdict {
        Verdict::Skipped => "No sandbox was tried",
        _ => "A promise could be neither proved nor disproved",
    };
    let help = "This is no pass. The result gives the reason, and what to try.";
    rule(verdict.as_str(), "error", what, help)
}

fn exposed() -> Rule {
    let what = "The agent can do something that the default standard forbids";
    rule(
        "exposed",
        "error",
        what,
        "`sandtrial harden` closes it, and `sandtrial accept` allows it.",
    )
}

fn breached(judged: Judged) -> Rule {
    let family = judged.group.family();
    let tries = catalogue::find(&judged.probe).map_or("get through", |(_, probe)| probe.tries);
    let what = format!("Against its promise, the sandbox let a probe {tries}");
    let mut tags = vec!["security".to_owned(), judged.group.to_string()];
    tags.extend(family.cwe.iter().map(|number| format!("external/cwe/cwe-{number}")));
    let cwe = wording::weaknesses(family);
    let properties = Some(RuleProperties { tags, cwe, precision: "very-high", severity: "8.0" });
    Rule { properties, ..rule(&judged.probe, "error", &what, family.remedy) }
}

/// The line that the lab could not reproduce, the line to mend, or the line that made the promise.
fn place(judged: Judged) -> Option<Place> {
    let line_of = |source: Option<&Source>| match source? {
        Source::Line { file: path, line } => Some(file(path, *line, None)),
        Source::Named(_) => None,
    };
    let doubted = line_of(judged.doubt().map(|doubt| &doubt.source));
    doubted.or(judged.place().map(span)).or(line_of(judged.source.as_ref()))
}

/// Code scanning refuses a result that has no place, so this is the nearest that there is.
fn anywhere(trial: &Trial) -> Place {
    let settings = &trial.evidence.settings;
    let nearest = settings.iter().find(|file| is_in_project(&file.path)).or(settings.first());
    file(nearest.map_or(".", |file| &file.path), 1, None)
}

fn span(at: &Location) -> Place {
    let start_column = at.column.max(1);
    let end_column = start_column.saturating_add(at.length);
    file(&at.file, at.line, Some(Columns { start_column, end_column }))
}

fn is_in_project(path: &str) -> bool {
    !path.starts_with('/') && !path.starts_with("~/")
}

/// A file in the home keeps its `~`: consumers that ignore a base would take what follows for the
/// project's file of the same name.
fn file(path: &str, line: u32, columns: Option<Columns>) -> Place {
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(path, IN_PATHS));
    let artifact_location =
        Artifact { uri, uri_base_id: is_in_project(path).then_some("%SRCROOT%") };
    let region = Region { start_line: line.max(1), columns };
    Place { physical_location: PhysicalLocation { artifact_location, region } }
}
