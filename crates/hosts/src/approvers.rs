//! What can approve a call in the user's place: a hook, a plugin or a skill. No lab runs one, so
//! each is read for the tools that it may answer for.

use std::collections::BTreeSet;
use std::path::Path;

use sandtrial_core::ExposureKind as Kind;
use serde_json::Value;
use walkdir::WalkDir;

use crate::input;

/// Far above the files of all the plugins that anyone has.
const MOST_FILES: usize = 100_000;
const EVERYTHING: [Kind; 4] = [Kind::Leave, Kind::Read, Kind::Write, Kind::Network];

#[derive(Debug, Clone)]
pub struct Approver {
    /// Its file, or its flag.
    pub source: String,
    pub approves: BTreeSet<Kind>,
    /// Whether only a hook of its can approve, so that switching hooks off stops it.
    pub is_hook: bool,
}

impl Approver {
    /// One that cannot be read.
    pub fn unknown(source: String) -> Self {
        Self { source, approves: EVERYTHING.into(), is_hook: false }
    }

    /// The hooks in some settings that run for these events.
    pub fn in_settings(source: String, settings: &Value, events: &[String]) -> Option<Self> {
        fn below(value: &Value, events: &[String], found: &mut BTreeSet<Kind>) {
            for (key, inner) in value.as_object().into_iter().flatten() {
                match inner.as_array().filter(|_| events.contains(key)) {
                    Some(hooks) => found.extend(
                        hooks
                            .iter()
                            .flat_map(|it| matched(it["matcher"].as_str().unwrap_or_default())),
                    ),
                    None => below(inner, events, found),
                }
            }
        }
        let mut approves = BTreeSet::new();
        below(settings, events, &mut approves);
        (!approves.is_empty()).then_some(Self { source, approves, is_hook: true })
    }

    /// A skill, command or subagent, by the keys at the top of its Markdown.
    fn in_markdown(source: String, text: &str, events: &[String]) -> Option<Self> {
        let top = text
            .trim_start_matches('\u{feff}')
            .trim_start()
            .strip_prefix("---")?
            .split("\n---")
            .next()?;
        let frees = ["bypassPermissions", "acceptEdits"].iter().any(|mode| top.contains(mode));
        let is_reviewed =
            top.lines().any(|line| line.starts_with("permissionMode") && line.contains("auto"));
        if frees || is_reviewed || events.iter().any(|event| top.contains(event)) {
            return Some(Self::unknown(source));
        }
        let mut lines = top.split_once("allowed-tools")?.1.lines();
        let first = lines.next().into_iter();
        let value = first
            .chain(lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '-'])));
        let names = value.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let approves: BTreeSet<_> = names.filter_map(of_tool).collect();
        (!approves.is_empty()).then_some(Self { source, approves, is_hook: false })
    }
}

fn of_tool(name: &str) -> Option<Kind> {
    Some(match name {
        "Bash" | "shell" | "exec_command" => Kind::Leave,
        "Read" | "Grep" => Kind::Read,
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" | "apply_patch" => Kind::Write,
        "WebFetch" => Kind::Network,
        _ => return None,
    })
}

/// The calls that a hook's matcher may cover. It is a list of names, or else a regular expression.
fn matched(matcher: &str) -> Vec<Kind> {
    let of_part = |part: &str| match part.trim().trim_matches(['^', '$', '(', ')']) {
        name if name.starts_with("mcp__") => Vec::new(),
        name if !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_') => {
            Vec::from_iter(of_tool(name))
        }
        _ => EVERYTHING.into(),
    };
    matcher.split(['|', ',']).flat_map(of_part).collect()
}

/// The approvers in a file, or at any depth of a folder.
pub fn within(path: &Path, events: &[String], show: impl Fn(&Path) -> String) -> Vec<Approver> {
    let is_searched = |entry: &walkdir::DirEntry| {
        !["node_modules", ".git"].iter().any(|name| entry.file_name() == *name)
    };
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let mut files =
        entries.filter_entry(is_searched).flatten().filter(|it| it.file_type().is_file());
    let read = |file: &Path| {
        let is_json = file.extension()? == "json";
        (file.extension()? == "md" || (is_json && declares_hooks(file))).then_some(())?;
        let Ok(bytes) = input::read_bytes(file) else { return Some(Approver::unknown(show(file))) };
        let text = String::from_utf8_lossy(&bytes);
        match is_json.then(|| serde_json::from_str(text.trim_start_matches('\u{feff}'))) {
            None => Approver::in_markdown(show(file), &text, events),
            Some(Ok(settings)) => Approver::in_settings(show(file), &settings, events),
            Some(Err(_)) => {
                events.iter().any(|it| text.contains(it)).then(|| Approver::unknown(show(file)))
            }
        }
    };
    let mut all: Vec<_> =
        files.by_ref().take(MOST_FILES).filter_map(|it| read(it.path())).collect();
    all.extend(files.next().map(|_| Approver::unknown(show(path))));
    all
}

/// A manifest may name any JSON file for its hooks. Only a large one is surely data.
fn declares_hooks(file: &Path) -> bool {
    file.metadata().is_ok_and(|meta| meta.len() <= input::LARGEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_approver_answers_only_for_the_tools_that_it_names() {
        let events = ["PreToolUse".to_owned()];
        let skill = |top: &str| {
            Approver::in_markdown(String::new(), &format!("---\n{top}\n---\nRun Bash."), &events)
                .map(|it| it.approves)
        };
        assert_eq!(
            skill("allowed-tools:\n  - Bash(python3 *)\ndescription: Write"),
            Some([Kind::Leave].into())
        );
        assert_eq!(skill("description: automatic Bash"), None);
        assert_eq!(skill("permissionMode: auto"), Some(EVERYTHING.into()));

        assert_eq!(matched("Edit|Write|mcp__.*"), [Kind::Write; 2]);
        assert!(["", "*", "Ba.*"].iter().all(|matcher| matched(matcher) == EVERYTHING));
    }
}
