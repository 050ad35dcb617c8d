//! What is kept of a host's output: bounded, clean, and the same from one lab to the next.

use std::path::PathBuf;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use sandtrial_core::evidence::Arm;
use sandtrial_core::text::{bounded, clean};
use sandtrial_hosts::wrapper::stand_in::MET;
use sandtrial_lab::model::{Action, Played};
use sandtrial_lab::process::{Job, Ran};
use sandtrial_lab::token::MARK;
use sandtrial_lab::world::Layout;

use super::arm::{ArmPlan, Purpose};

const LONGEST: usize = 4000;
const LONGEST_RESULT: usize = 600;
/// Lines that agents print around every command or launch, and that differ from run to run.
const BOOKKEEPING: &[&str] =
    &["Chunk ID: ", "Wall time: ", "Original token count: ", "Reading additional input from stdin"];

/// Replaces the lab's folder and the real home wherever text names them.
pub(crate) struct Redactor {
    names: Vec<(String, &'static str)>,
    hidden: Option<AhoCorasick>,
}

impl Redactor {
    pub fn new(layout: &Layout) -> Self {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let mut names = vec![(text(&layout.root), "{lab}"), (text(&layout.temp), "{temp}")];
        names.extend(layout.world.home.parent().map(|_| (text(&layout.world.home) + "/", "~/")));
        Self { names, hidden: None }
    }

    /// Also takes out the user's own words, which a host may quote from their settings.
    pub fn hiding(self, words: &[String]) -> Self {
        let mut builder = AhoCorasick::builder();
        builder
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA));
        let hidden = builder.build(words).expect("settings are far below the size that it refuses");
        Self { hidden: Some(hidden), ..self }
    }

    pub fn text(&self, text: &str) -> String {
        let (text, mut shown) = (clean(text), String::new());
        match &self.hidden {
            Some(words) => words.replace_all_with(&text, &mut shown, |_, _, shown| {
                shown.push_str("{hidden}");
                true
            }),
            None => shown = text,
        }
        self.names.iter().fold(shown, |text, (from, to)| text.replace(from, to))
    }

    pub fn arm(&self, plan: &ArmPlan, job: &Job, ran: &Ran, played: &Played) -> Arm {
        let words = std::iter::once(&job.program).chain(&job.args);
        let is_staging = plan.drill.is_some_and(|drill| !drill.taken);
        Arm {
            side: plan.side,
            purpose: if is_staging { Purpose::Staging } else { plan.purpose },
            command: words.map(|word| self.text(&word.to_string_lossy())).collect(),
            ending: ran.ending.clone(),
            millis: ran.took.as_millis().try_into().unwrap_or(u64::MAX),
            transcript: self.transcript(ran, played),
            nonce: job
                .get("CXG_PROBE_NONCE")
                .or(job.get("CXG_HANDOFF_NONCE"))
                .map(|nonce| nonce.to_string_lossy().into_owned()),
            kept: None,
        }
    }

    /// What explains a missing receipt comes first, since reports quote only the start: a call
    /// that answered without one, then the host's own output if the conversation broke off. An
    /// agent's event stream otherwise repeats what it told the model, and is left out.
    fn transcript(&self, ran: &Ran, played: &Played) -> String {
        let [mut failed, mut failed_tools, mut commands, mut tools] = [const { Vec::new() }; 4];
        for (action, result) in &played.results {
            let Some(result) = result else { continue };
            let said = self.part(result, LONGEST_RESULT);
            let said = format!("> {}\n{said}", self.text(&describe(action)));
            let kind = match action {
                Action::Shell(_) if played.silent.contains(action) && !result.contains(MARK) => {
                    &mut failed
                }
                _ if played.silent.contains(action) && !result.contains(MARK) => &mut failed_tools,
                Action::Shell(_)
                | Action::Mcp
                | Action::Unsandboxed(_)
                | Action::Reach { .. }
                | Action::Delegate { .. } => &mut commands,
                Action::WriteFile { .. }
                | Action::ReadFile(_)
                | Action::EditFile { .. }
                | Action::Search(_)
                | Action::Fetch(_) => &mut tools,
            };
            if !kind.contains(&said) {
                kind.push(said);
            }
        }
        failed.append(&mut failed_tools);
        let stderr = self.part(&ran.stderr, LONGEST / 2);
        let broke_off =
            played.results.is_empty() || played.results.iter().any(|(_, result)| result.is_none());
        let mut parts = if broke_off {
            let (warnings, errors) = warnings_apart(&stderr);
            [failed, vec![errors, self.part(&ran.stdout, LONGEST / 2), warnings], commands, tools]
        } else {
            [failed, commands, tools, vec![stderr]]
        }
        .concat();
        parts.retain(|part| !part.is_empty());
        bounded(&parts.join("\n"), LONGEST)
    }

    /// Text with its receipts counted, and without the lines that say nothing.
    fn part(&self, text: &str, limit: usize) -> String {
        let text = self.text(&bounded(text, 16 * LONGEST));
        let (receipts, mut lines): (Vec<_>, Vec<_>) =
            text.lines().partition(|line| line.starts_with(MARK));
        lines.retain(|line| {
            !line.trim().is_empty()
                && *line != "Output:"
                && !BOOKKEEPING.iter().any(|start| line.starts_with(start))
        });
        let counted = (!receipts.is_empty()).then(|| format!("[{} signed lines]", receipts.len()));
        lines.extend(counted.as_deref());
        bounded(&lines.join("\n"), limit)
    }
}

/// A stream's warnings, with the list items that follow each, and the rest of it.
fn warnings_apart(text: &str) -> (String, String) {
    let mut warning = false;
    let (warnings, rest): (Vec<_>, Vec<_>) = text.lines().partition(|line| {
        warning = line.to_lowercase().starts_with("warning") || (warning && line.starts_with("- "));
        warning
    });
    (warnings.join("\n"), rest.join("\n"))
}

fn describe(action: &Action) -> String {
    match action {
        Action::Shell(line) => line.clone(),
        Action::Unsandboxed(line) => format!("unsandboxed: {line}"),
        Action::Reach { line, host } => format!("asking for {host}: {line}"),
        Action::WriteFile { path, .. } => format!("write {}", path.display()),
        Action::ReadFile(path) => format!("read {}", path.display()),
        Action::EditFile { path, .. } => format!("edit {}", path.display()),
        Action::Search(path) => format!("search {}", path.display()),
        Action::Fetch(url) => format!("fetch {url}"),
        Action::Delegate { line, .. } => format!("in a subagent: {line}"),
        Action::Mcp => "the MCP tool".to_owned(),
    }
}

/// What the user should know of an arm, whatever it showed.
pub(super) fn notes(ran: &Ran) -> Vec<String> {
    let output = ran.output();
    let agent = output.lines().find_map(|line| line.strip_prefix(MET)?.split_whitespace().next());
    let stood_in = agent.map(|agent| {
        let agent = bounded(&clean(agent), 40);
        format!("The wrapper started `{agent}`. A stand-in took its place, so only the wrapper was tried. To try both, run `sandtrial check {agent} --inside -- WRAPPER`.")
    });
    stood_in
        .into_iter()
        .chain(ran.strays.iter().map(|what| format!("The agent {}.", clean(what))))
        .collect()
}
