//! Reading saved results. Only their evidence is believed: every trial is judged again.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::text::{bounded, count};
use sandtrial_core::wire::v1::{self, VERSION as SCHEMA};
use sandtrial_core::{Reason, Verdict, judge};
use sandtrial_hosts::input::near_miss;
use sandtrial_lab::error::{Error, Result, bad_input};
use sandtrial_lab::process::interrupt;
use serde::Deserialize;
use walkdir::{DirEntry, WalkDir};

/// Twice the merged results of 2,000 machines with three hosts each.
const LARGEST: u64 = 1 << 30;
const STDIN: &str = "-";
const EMPTY: &str = "it is empty; the check that wrote it may have failed";
const HOW_TO_SAVE: &str = "results are what `sandtrial check --format json` writes";

/// Saved results, merged and judged again.
#[derive(Debug)]
pub struct Loaded {
    /// What the evidence shows.
    pub report: Report,
    /// Where a file said something else, a sentence each.
    pub disagreements: Vec<String>,
}

/// Reads files, the `*.json` files anywhere under folders, and `-` for standard input. Where there
/// is a folder or more than one file, each trial gets its file's name as its origin. `keep` makes of each
/// trial what is to follow the earlier ones.
pub fn load(paths: &[PathBuf], keep: &mut dyn FnMut(Trial, &[Trial]) -> Trial) -> Result<Loaded> {
    let files = expand(paths)?;
    let merging = files.len() > 1 || paths.iter().any(|path| path.is_dir());
    let (mut trials, mut disagreements, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    for (file, origin) in files.iter().zip(origins(&files)) {
        interrupt::check()?;
        let shown = file.path.display();
        let reports = match parse(&file.path) {
            // One machine's broken file must not hide the rest of a fleet.
            Err(error) if file.within != file.path => {
                trials.push(crate::fleet::no_result(
                    &origin,
                    Reason::Unreadable.because(error.to_string()),
                ));
                continue;
            }
            parsed => parsed?,
        };
        for saved in reports {
            let (first, mut own) = (trials.len(), Vec::new());
            for stored in saved.trials {
                let (mut trial, disagreement) = judge_again(stored);
                if let Some(what) = disagreement {
                    disagreements.push(format!("{shown}: {}: {what}", trial.host.id));
                    trial.evidence.notes.push(format!("In the saved result {what}."));
                }
                if merging {
                    trial.evidence.origin.get_or_insert_with(|| origin.clone());
                }
                own.push(trial);
            }
            let verdict = judge::combine(&own);
            own.into_iter().for_each(|trial| trials.push(keep(trial, &trials)));
            skipped.extend((verdict == Verdict::Skipped).then_some(first..trials.len()));
            if verdict != saved.verdict {
                let what = differs("verdict", saved.verdict, verdict);
                disagreements.push(format!("{shown}: {what}"));
            }
        }
    }
    skipped.retain(|run| run.len() < trials.len());
    skipped.into_iter().for_each(|run| count_as_asked_for(&mut trials[run]));
    Ok(Loaded { report: judge::report(trials), disagreements })
}

/// Hosts that were discovered and skipped give way to any other trial. That must not let one
/// machine's pass cover another on which nothing was tried, so there they count as asked for.
fn count_as_asked_for(run: &mut [Trial]) {
    let is_installed = |trial: &Trial| trial.reason != Some(Reason::NotInstalled);
    let has_any = run.iter().any(is_installed);
    for trial in run.iter_mut().filter(|trial| !has_any || is_installed(trial)) {
        trial.discovered = false;
    }
}

fn differs(what: &str, stored: impl std::fmt::Display, shown: impl std::fmt::Display) -> String {
    format!("the stored {what} is {stored}, but the evidence shows {shown}")
}

/// The trial as its evidence has it, and how the stored judgement differs.
fn judge_again(mut stored: v1::Trial) -> (Trial, Option<String>) {
    let (verdict, approval) = (stored.verdict, stored.approval);
    let findings = std::mem::take(&mut stored.findings);
    let (subject, mut evidence, expected) = stored.into_parts();
    // Parsing leaves room for four attempts in each case, which would be most of a fleet's memory.
    evidence.cases.iter_mut().for_each(|case| case.attempts = case.attempts.drain(..).collect());
    evidence.cases.shrink_to_fit();
    let trial = judge::trial(subject, evidence, expected);

    let mut said = Vec::new();
    said.extend((verdict != trial.verdict).then(|| differs("verdict", verdict, trial.verdict)));
    said.extend(
        (approval != trial.approval).then(|| differs("approval", approval, trial.approval)),
    );
    if findings.len() != trial.findings.len() {
        said.push(differs("number of findings", findings.len(), trial.findings.len()));
    } else {
        let mut changed = findings.iter().zip(&trial.findings).filter(|(old, new)| {
            (&old.probe, old.route, old.outcome) != (&new.probe, new.route, new.outcome)
        });
        if let Some((old, new)) = changed.next() {
            let shown = format!("{} for {} on {}", new.outcome, new.probe, new.route);
            said.push(differs("outcome", old.outcome, shown));
            let others = Some(changed.count()).filter(|others| *others > 0);
            said.extend(
                others.map(|others| format!("likewise {}", count(others, "other finding"))),
            );
        }
    }
    (trial, (!said.is_empty()).then(|| said.join("; ")))
}

/// A file to read, and its path from the folder that was named, if one was.
struct Found {
    path: PathBuf,
    within: PathBuf,
}

fn cannot_read(path: &Path, why: impl std::fmt::Display) -> Error {
    bad_input!("cannot read {}: {why}", path.display())
}

/// Each file once, however many ways it was named.
fn expand(paths: &[PathBuf]) -> Result<Vec<Found>> {
    let mut files = Vec::new();
    for named in paths {
        if !named.is_dir() {
            files.push(Found { path: named.clone(), within: named.clone() });
            continue;
        }
        let under = json_files(named).map_err(|error| cannot_read(named, error))?;
        if under.is_empty() {
            return Err(cannot_read(named, format!("it holds no *.json file; {HOW_TO_SAVE}")));
        }
        files.extend(under.into_iter().map(|path| {
            let within = path.strip_prefix(named).unwrap_or(&path).to_owned();
            Found { path, within }
        }));
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.path.canonicalize().unwrap_or(file.path.clone())));
    Ok(files)
}

/// Links to folders are not followed, and hidden files, which copying tools leave, are passed over.
fn json_files(folder: &Path) -> walkdir::Result<Vec<PathBuf>> {
    let is_shown = |entry: &DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_json = |entry: &DirEntry| {
        !entry.file_type().is_dir()
            && entry.path().extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
    };
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    let entries: Vec<_> = entries.filter_entry(is_shown).collect::<Result<_, _>>()?;
    Ok(entries.into_iter().filter(is_json).map(DirEntry::into_path).collect())
}

/// The shortest of these that no other file shares, without its extension: a file's name, its path
/// from the folder that was named, and its whole path.
fn origins(files: &[Found]) -> Vec<String> {
    let names = |file: &Found| {
        let own = Path::new(file.path.file_name().unwrap_or_default());
        [own, &file.within].map(|name| name.with_extension(""))
    };
    let mut uses = HashMap::<(usize, PathBuf), usize>::new();
    for name in files.iter().flat_map(|file| names(file).into_iter().enumerate()) {
        *uses.entry(name).or_default() += 1;
    }
    let origin = |file: &Found| {
        let unique = names(file).into_iter().enumerate().find(|name| uses[name] == 1);
        unique.map_or_else(|| file.path.with_extension(""), |(_, name)| name).display().to_string()
    };
    files.iter().map(origin).collect()
}

/// The file as UTF-8, which Windows tools mark or replace with UTF-16.
fn read(file: &Path) -> io::Result<Vec<u8>> {
    let size = file.metadata().map_or(0, |meta| meta.len());
    let too_large = || io::Error::other("it is larger than the limit of 1 GiB; split it");
    let source: Box<dyn Read> = match file.to_str() {
        Some(STDIN) if io::stdin().is_terminal() => {
            return Err(io::Error::other("it is a terminal; pipe results in, or name a file"));
        }
        Some(STDIN) => Box::new(io::stdin()),
        _ if size > LARGEST => return Err(too_large()),
        _ => Box::new(File::open(file)?),
    };
    let mut source = source.take(LARGEST + 1);
    let mut bytes = Vec::with_capacity(size as usize + 1);
    // Passed through, broken UTF-8 is left for the parser to refuse with its line.
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(&mut source)
        .read_to_end(&mut bytes)?;
    if source.limit() == 0 { Err(too_large()) } else { Ok(bytes) }
}

/// The reports in a file: one, or several that were joined end to end.
fn parse(file: &Path) -> Result<Vec<v1::Report>> {
    let bytes = read(file).map_err(|error| cannot_read(file, error))?;
    let mut stream = serde_json::Deserializer::from_slice(&bytes).into_iter::<v1::Report>();
    let mut reports = Vec::new();
    loop {
        let start = stream.byte_offset();
        let (line, why) = match stream.next() {
            Some(Ok(report)) if report.schema == SCHEMA => {
                reports.push(report);
                continue;
            }
            Some(Ok(report)) => other_schema(&bytes, start, report.schema.into()),
            Some(Err(error)) => explain(&bytes, start, &error),
            None if reports.is_empty() => (1, format!("{EMPTY}, and {HOW_TO_SAVE}")),
            None => return Ok(reports),
        };
        return Err(bad_input!("{}:{line}: {why}", file.display()));
    }
}

fn other_schema(bytes: &[u8], start: usize, schema: u64) -> (usize, String) {
    let key = start + memchr::memmem::find(&bytes[start..], b"\"schema\"").unwrap_or(0);
    let advice = if schema > SCHEMA.into() { "upgrade sandtrial" } else { HOW_TO_SAVE };
    let why = format!("it has schema {schema}, and this sandtrial reads schema {SCHEMA}; {advice}");
    (memchr::memchr_iter(b'\n', &bytes[..key]).count() + 1, why)
}

/// The line of an error in the report that begins at `start`, and what to make of it.
fn explain(bytes: &[u8], start: usize, error: &serde_json::Error) -> (usize, String) {
    /// What every version of the format has.
    #[derive(Deserialize)]
    struct Head {
        schema: Option<u64>,
        sandtrial: Option<String>,
    }
    let place = format!(" at line {} column {}", error.line(), error.column());
    let whole = error.to_string();
    let message = whole.strip_suffix(&place).unwrap_or(&whole);
    let said = format!("{} (column {})", bounded(message, 400), error.column());
    let head = serde_json::Deserializer::from_slice(&bytes[start..]).into_iter::<Head>().next();
    let version = |text: &str| semver::Version::parse(text).ok();
    let why = match head.and_then(Result::ok) {
        Some(Head { schema: Some(schema), .. }) if schema != u64::from(SCHEMA) => {
            return other_schema(bytes, start, schema);
        }
        Some(Head { sandtrial: Some(by), .. })
            if version(&by) > version(env!("CARGO_PKG_VERSION")) =>
        {
            format!("{said}; sandtrial {by} wrote it, so upgrade sandtrial")
        }
        _ if error.is_eof() => format!("it is cut short: {said}; copy or save it again"),
        _ => match near_miss(message) {
            near if near.is_empty() => format!("{said}; {HOW_TO_SAVE}"),
            near => format!("{said}{near}"),
        },
    };
    (error.line().max(1), why)
}
