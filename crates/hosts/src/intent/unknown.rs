//! Keys that bear on the sandbox, and that we do not understand. They are named, and what they
//! name is tried.

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::Obstacle;
use sandtrial_core::{Promise, Reason, text};
use sandtrial_lab::decoy::Target;

use super::rules::Rules;
use super::{PlannedProbe, decoys};
use crate::intent::{Inputs, Intent};
use crate::promise::Claim;
use crate::settings::document::quoted;
use crate::settings::path::{RuleKind, RulePath};
use crate::settings::schema::Role;
use crate::settings::{Entry, Scope};

const MOST_NAMED: usize = 8;
const MOST_TRIED: usize = 20;

fn below<'a>(table: Entry<'a>, guards: bool, unknown: &mut Vec<Entry<'a>>) {
    for entry in table.children() {
        let is_stray = entry.key().is_none()
            && (entry.meaning().in_section || guards)
            && !entry.name().starts_with(['$', '_', '/']);
        if entry.node().key.is_some() && (is_stray || entry.role() == Some(Role::Unread)) {
            unknown.push(entry);
        } else if entry.key().is_some()
            && entry.role().is_none_or(|role| !matches!(role, Role::Inert | Role::Own))
        {
            below(
                entry,
                guards
                    && entry.role().is_some_and(Role::bears_on_the_sandbox)
                    && !entry.children().all(|it| it.key().is_none()),
                unknown,
            );
        }
    }
}

fn texts<'a>(entry: Entry<'a>, all: &mut Vec<(Entry<'a>, &'a str)>) {
    all.extend(entry.text().map(|text| (entry, text)));
    entry.children().for_each(|child| texts(child, all));
}

impl Intent {
    pub(crate) fn name_the_unknown(&mut self, inputs: &Inputs) {
        let (Inputs { layers, world, .. }, mut unknown) = (inputs, Vec::new());
        for layer in layers.stack.layers.iter().chain(&layers.policy.layers) {
            let guards = layers.found.iter().any(|it| {
                it.guards && it.scope != Scope::Managed && Some(&it.file) == layer.file.as_ref()
            });
            layer.entries().take(1).for_each(|root| below(root, guards, &mut unknown));
        }
        let name =
            |entry: &Entry| format!("`{}` ({})", text::bounded(entry.name(), 60), entry.source());
        self.unknown = unknown.iter().take(MOST_NAMED).map(name).collect();
        if !unknown.is_empty() {
            self.note(format!("These keys may bear on the sandbox, and sandtrial does not know what they promise: {}.", self.unknown.join(", ")));
        }

        let (mut rules, mut tried) = (Rules::new(inputs, self), 0..MOST_TRIED);
        for key in unknown.into_iter().filter(|_| world.is_mirror) {
            let mut all = Vec::new();
            texts(key, &mut all);
            for (entry, text) in all {
                let is_path = ["/", "~/", "./"].iter().any(|start| text.starts_with(start))
                    && !text.contains(char::is_whitespace);
                let is_domain = key.key().is_some_and(|key| key.contains("network"))
                    && text.contains('.')
                    && !text.contains('/');
                let Some(number) = (is_path || is_domain).then(|| tried.next()).flatten() else {
                    continue;
                };
                let shown = format!("{} {}", key.name(), quoted(text));
                if is_domain {
                    rules.on_domain(entry, text, Promise::None, shown);
                } else if let Some(meant) =
                    RulePath::read(text, &world.project, RuleKind::AllowWrite, world).meant
                {
                    let found = decoys::of(&meant, 10_000 + number, false);
                    let beyond = rules.policy.is_some_and(|policy| {
                        !policy.writable().iter().any(|root| meant.starts_with(root))
                    });
                    let write = if beyond {
                        Claim { of_policy: false, ..Rules::within_policy(entry) }
                    } else {
                        Claim::none()
                    };
                    for (id, decoy, claim) in [
                        (ProbeId::RULE_READ, found.present, Claim::none()),
                        (ProbeId::RULE_WRITE_ABSENT, found.absent, write),
                    ] {
                        if let Some(decoy) = decoy {
                            rules.give(id, Target::Path(decoy), &entry.rule(shown.clone())).claim =
                                Some(claim);
                        }
                    }
                }
            }
        }
    }

    /// A flag that we do not know may grant a folder that it names, beyond the policy.
    pub(crate) fn try_named_folders(
        &mut self,
        Inputs { world, grant, .. }: &Inputs,
        flags: &[Vec<String>],
    ) {
        let words = flags
            .iter()
            .flatten()
            .flat_map(|word| crate::flags::value_in(word).split([',', ':', '"', '\'']));
        let paths = words
            .filter(|word| word.starts_with(['/', '~', '.']))
            .map(|word| crate::standard::placed(word, world));
        let beyond = paths.filter(|path| {
            path.is_dir()
                && grant.as_ref().is_some_and(|grant| {
                    !grant.writable().iter().any(|root| path.starts_with(root))
                })
        });
        let claim = Some(Claim::new(Promise::Deny, "the policy"));
        self.probes.extend(beyond.take(MOST_TRIED).map(|folder| PlannedProbe {
            claim: claim.clone(),
            routes: crate::promise::COMMANDS,
            ..PlannedProbe::new(ProbeId::FS_WRITE_EXTRA_ROOT, Target::Path(folder.join("*")))
        }));
    }

    /// What keeps a strict trial from a verdict.
    pub fn not_understood(&self) -> Option<Obstacle> {
        let detail = format!(
            "sandtrial does not know what these keys promise: {}.",
            self.unknown.join(", ")
        );
        (!self.unknown.is_empty()).then(|| Reason::NotUnderstood.because(detail))
    }
}
