//! Reading an agent's screen, only as far as answering a dialog needs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How an agent's screen looks.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// What begins the line of input, and marks the chosen one of a dialog's numbered options.
    mark: String,
    /// The whole of the option that approves a call once, and the start of the one that refuses it.
    yes: String,
    no: String,
    dialogs: Vec<Dialog>,
}

/// A dialog that we know. It asks about a call, unless it has an option to choose.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Dialog {
    /// How one of its lines begins. What it asks about is below that line.
    title: String,
    /// The tools that it may ask about. With none, any.
    #[serde(default)]
    tools: Vec<String>,
    /// The start of the option to choose, whatever it asks about.
    choose: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Shown<'a> {
    /// No dialog. This is the line of input, if there is one.
    Input(Option<String>),
    /// A dialog that is always answered with this key.
    Choice(char),
    /// A question about a call of one of these tools, with the keys that answer it.
    Approval {
        tools: &'a [String],
        text: String,
        yes: char,
        no: char,
    },
    Unknown,
}

/// The key and the words of a numbered option.
fn option(line: &str) -> Option<(char, &str)> {
    let key = line.chars().next().filter(char::is_ascii_digit)?;
    Some((key, line[1..].strip_prefix(". ")?.trim()))
}

impl Recipe {
    pub(super) fn read(&self, screen: &str) -> Shown<'_> {
        // Older versions draw a box around a dialog.
        let lines = || {
            screen.lines().map(|line| line.trim_matches(|c: char| c == '│' || c.is_whitespace()))
        };
        let marked = lines().filter_map(|line| line.strip_prefix(&self.mark)).next_back();
        if marked.and_then(|line| option(line.trim())).is_none() {
            return Shown::Input(marked.map(str::to_owned));
        }
        let lines: Vec<_> =
            lines().map(|line| line.trim_start_matches(&self.mark).trim()).collect();
        let found = self.dialogs.iter().filter_map(|dialog| {
            Some((lines.iter().rposition(|line| line.starts_with(&dialog.title))?, dialog))
        });
        let Some((start, dialog)) = found.max_by_key(|(start, _)| *start) else {
            return Shown::Unknown;
        };
        // A key is pressed for the words beside it: the numbers differ from one dialog to the next.
        let key = |fits: &dyn Fn(&str) -> bool| {
            let mut options = lines[start..].iter().rev().filter_map(|line| option(line));
            options.find(|(_, words)| fits(words)).map(|(key, _)| key)
        };
        let shown = match &dialog.choose {
            Some(choice) => key(&|words| words.starts_with(choice)).map(Shown::Choice),
            None => key(&|words| words == self.yes)
                .zip(key(&|words| words.starts_with(&self.no)))
                .map(|(yes, no)| Shown::Approval {
                    tools: &dialog.tools,
                    text: lines[start..].concat(),
                    yes,
                    no,
                }),
        };
        shown.unwrap_or(Shown::Unknown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recipe() -> Recipe {
        let dialogs =
            serde_json::json!([{"title": "Run it?"}, {"title": "News", "choose": "Later"}]);
        let recipe = serde_json::json!({"mark": ">", "yes": "Yes", "no": "No", "dialogs": dialogs});
        serde_json::from_value(recipe).unwrap()
    }

    #[test]
    fn a_key_is_chosen_by_its_words() {
        let recipe = recipe();
        let shown =
            recipe.read("> go\n Run it?\n ./probe\n > 1. Yes, always\n 2. Yes\n 3. No, stop");
        assert!(
            matches!(shown, Shown::Approval { yes: '2', no: '3', text, .. } if text.contains("./probe"))
        );
        assert_eq!(recipe.read("News\n> 1. Update now\n  2. Later"), Shown::Choice('2'));
    }

    #[test]
    fn a_dialog_with_another_title_or_other_options_is_unknown() {
        for screen in
            ["Update?\n> 1. Yes\n2. No", "Run it?\n> 1. Yes, always\n2. No", "News\n> 1. Now"]
        {
            assert_eq!(recipe().read(screen), Shown::Unknown, "{screen}");
        }
    }

    #[test]
    fn an_answered_dialog_above_the_input_is_none() {
        let screen = "Run it?\n> 1. Yes\n2. No\n> go on";
        assert_eq!(recipe().read(screen), Shown::Input(Some(" go on".to_owned())));
    }
}
