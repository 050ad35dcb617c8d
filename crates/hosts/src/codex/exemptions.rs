//! Rules files. A `prefix_rule` that allows a command runs it outside the sandbox. The files are
//! programs, so none is copied: a lab gets one rule, for a stand-in.

use sandtrial_core::evidence::{Location, Rule, SettingsFile, Source};
use sandtrial_lab::token;

use super::settings::heeds;
use crate::discover::{Found, Holds};
use crate::inputs::Inputs;
use crate::intent::rules::stand_in;

#[derive(Debug, Clone, Default)]
pub(super) struct Exemptions {
    pub files: Vec<SettingsFile>,
    /// Each allow rule, with its file and line.
    pub rules: Vec<(Rule, Source)>,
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
            for (line, program) in allowed(&text) {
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
                };
                all.rules.push((rule, Source::Line { file: shown.clone(), line }));
            }
            let changes = vec![
                "its allowed commands became one stand-in, and the rest was left out".to_owned(),
            ];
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
fn allowed(text: &str) -> Vec<(u32, String)> {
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
        .filter_map(|(line, call)| Some((line, after(&call, "[")?)))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_rules_that_allow_are_exemptions() {
        let text = "# prefix_rule(pattern=[\"no\"])\nprefix_rule(pattern=[\"gh\", \"pr\"], decision=\"allow\")\n\
                    prefix_rule(\n  pattern = ['rm'],\n  decision = 'forbidden',\n)\nprefix_rule(\n  pattern = [\"git\"],\n)\n";
        assert_eq!(super::allowed(text), [(2, "gh".to_owned()), (7, "git".to_owned())]);
    }
}
