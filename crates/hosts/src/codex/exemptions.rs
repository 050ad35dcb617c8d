//! Rules files. A `prefix_rule` that allows a command runs it outside the sandbox. The files are
//! programs, so none is copied: a lab gets one rule, for a stand-in.

use sandtrial_core::evidence::{Location, Rule, SettingsFile, Source};
use sandtrial_lab::token;

use super::settings::heeds;
use crate::discover::{Found, Holds};
use crate::inputs::Inputs;
use crate::intent::exempt::stand_in;

/// The command of a rule of ours, which stands for whatever a computed rule allows.
pub(super) const UNREAD: &str = "computed-rule";

#[derive(Debug, Clone, Default)]
pub(super) struct Exemptions {
    pub files: Vec<SettingsFile>,
    /// Each allow rule, with its file and line.
    pub rules: Vec<(Rule, Source, Vec<String>)>,
    /// A place where rules are computed, with each word of such files that may be a program.
    pub computed: Option<(Rule, Source)>,
    pub candidates: Vec<(Rule, String)>,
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
            let at = |line, program: &str| {
                let excerpt =
                    format!("prefix_rule(pattern = [{program:?}, ...], decision = \"allow\")");
                let location = Some(Location {
                    file: shown.clone(),
                    line,
                    column: 1,
                    excerpt,
                    offset: 0,
                    length: 11,
                });
                let text = format!("prefix_rule allow {program} ...");
                (
                    Rule { text, location, covers: Vec::new(), complement: None },
                    Source::Line { file: shown.clone(), line },
                )
            };
            let read = super::starlark::read(&text);
            for (line, words) in read.allowed {
                let (rule, source) = at(line, &words[0]);
                all.rules.push((
                    rule,
                    source,
                    if world.is_mirror { words } else { vec![stand_in(), "x".to_owned()] },
                ));
            }
            if let Some(line) = read.computed {
                all.computed.get_or_insert(at(line, UNREAD));
                let is_program =
                    |word: &&String| sandtrial_lab::files::which(word, &world.path).is_some();
                all.candidates.extend(
                    read.strings.iter().filter(is_program).map(|it| (at(line, it).0, it.clone())),
                );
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
