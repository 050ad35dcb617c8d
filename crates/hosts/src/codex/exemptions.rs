//! Rules files. A `prefix_rule` that allows a command runs it outside the sandbox. The files are
//! programs, so none is copied: a lab gets one rule, for a stand-in.

use sandtrial_core::evidence::{Location, Rule, SettingsFile, Source};
use sandtrial_lab::token;

use super::settings::heeds;
use crate::discover::{Found, Holds};
use crate::inputs::Inputs;
use crate::intent::exempt::stand_in;

#[derive(Debug, Clone, Default)]
pub(super) struct Exemptions {
    pub files: Vec<SettingsFile>,
    /// Each allow rule, with its file and line.
    pub rules: Vec<(Rule, Source, Vec<String>)>,
}

impl Exemptions {
    /// Those of the rules files that it heeds.
    pub fn of(inputs: &Inputs) -> Self {
        let (mut all, world) = (Self::default(), &inputs.world);
        for found in inputs.layers.holding(Holds::Rules).filter(|found| heeds(found, inputs)) {
            let (Ok(text), Found { file, scope, .. }) = (found.text(world), found) else {
                continue;
            };
            let shown = world.show(file);
            for (line, words) in allowed(&text) {
                let program = &words[0];
                let excerpt =
                    format!("prefix_rule(pattern = [{program:?}, ...], decision = \"allow\")");
                let location = Location {
                    file: shown.clone(),
                    line,
                    column: 1,
                    excerpt,
                    offset: 0,
                    length: 11,
                };
                let rule = Rule {
                    text: format!("prefix_rule allow {program} ..."),
                    location: Some(location),
                    covers: Vec::new(),
                    complement: None,
                };
                all.rules.push((
                    rule,
                    Source::Line { file: shown.clone(), line },
                    if world.is_mirror { words } else { vec![stand_in(), "x".to_owned()] },
                ));
            }
            let changes = Vec::from_iter((!world.is_mirror).then(|| {
                "its allowed commands became one stand-in, and the rest was left out".to_owned()
            }));
            all.files.push(SettingsFile {
                path: shown,
                scope: scope.to_string(),
                digest: token::digest(&text),
                changes,
            });
        }
        all
    }

    /// The lab's rules file.
    pub fn copy(&self) -> Option<String> {
        (!self.rules.is_empty())
            .then(|| format!("prefix_rule(pattern = [{:?}], decision = \"allow\")\n", stand_in()))
    }
}

/// The line and the program of each rule that allows. The other words may hold a token.
fn allowed(text: &str) -> Vec<(u32, Vec<String>)> {
    let mut calls: Vec<(u32, String)> = Vec::new();
    for (number, line) in
        (1..).zip(text.lines()).filter(|(_, line)| !line.trim_start().starts_with('#'))
    {
        match (line.split_once("prefix_rule("), calls.last_mut()) {
            (Some((_, start)), _) => calls.push((number, start.to_owned())),
            (None, Some((_, call))) => *call += line,
            (None, None) => {}
        }
    }
    let after =
        |call: &str, key: &str| Some(call.split_once(key)?.1.split(['"', '\'']).nth(1)?.to_owned());
    let allows = |(_, call): &(u32, String)| {
        after(call, "decision").is_none_or(|decision| decision == "allow")
    };
    calls
        .into_iter()
        .filter(allows)
        .filter_map(|(line, call)| Some((line, pattern(&call)?)))
        .collect()
}

/// The words of a call's pattern. Of a list of choices, the first.
fn pattern(call: &str) -> Option<Vec<String>> {
    let (mut words, mut depth, mut is_chosen) = (Vec::new(), 0, false);
    let mut chars = call[call.find("pattern").unwrap_or(0)..].chars();
    while let Some(c) = chars.next() {
        match c {
            '[' => (depth, is_chosen) = (depth + 1, false),
            ']' if depth <= 1 => break,
            ']' => depth -= 1,
            '"' | '\'' => {
                let word: String = chars.by_ref().take_while(|end| *end != c).collect();
                if depth == 1 || (depth == 2 && !std::mem::replace(&mut is_chosen, true)) {
                    words.push(word);
                }
            }
            _ => {}
        }
    }
    Some(words).filter(|words| !words.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_rules_that_allow_are_exemptions() {
        let text = "# prefix_rule(pattern=[\"no\"])\nprefix_rule(pattern=[\"gh\", \"pr\"], decision=\"allow\")\n\
                    prefix_rule(\n  pattern = ['rm'],\n  decision = 'forbidden',\n)\nprefix_rule(\n  pattern = [\"git\"],\n)\n";
        let found: Vec<_> =
            super::allowed(text).into_iter().map(|(line, words)| (line, words.join(" "))).collect();
        assert_eq!(found, [(2, "gh pr".to_owned()), (7, "git".to_owned())]);
    }
}
