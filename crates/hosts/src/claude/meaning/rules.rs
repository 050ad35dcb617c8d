//! A probe for each of the rules on paths, commands and variables.

use sandtrial_core::{Cause, Route};

use super::Meaning;
use crate::claude::permission;
use crate::claude::scrubbing::exemption;
use crate::intent::rules::{OnPath, Rules};
use crate::settings::document::quoted;
use crate::settings::path::{RuleKind, RulePath, base_of};
use crate::settings::{Entry, Scope};

impl<'a> Meaning<'a> {
    pub(super) fn add_rules(&self, rules: &mut Rules, files: bool) {
        let stack = self.stack;
        let managed_reads = self.is_managed_on("sandbox.filesystem.allowManagedReadPathsOnly");
        // Managed settings that forbid unsandboxed runs make it ignore what a project loosens.
        let locked = self
            .runtime()
            .all("allowUnsandboxedCommands")
            .any(|entry| entry.layer.scope >= Scope::Flag && entry.flag() == Some(false));
        let is_policy = rules.policy.is_some();
        let applies = |entry: Entry, kind| match kind {
            RuleKind::DenyRead | RuleKind::DenyWrite => files,
            _ if is_policy => true,
            RuleKind::AllowRead if managed_reads => files && entry.layer.scope == Scope::Managed,
            _ => files && !(locked && matches!(entry.layer.scope, Scope::Project | Scope::Local)),
        };
        self.runtime().add_paths(rules, &applies);
        self.add_project_readings(rules);
        self.runtime().add_variables(rules);
        for entry in stack
            .all("permissions.additionalDirectories")
            .filter(|entry| applies(*entry, RuleKind::AllowWrite))
        {
            let waits = entry.layer.scope == Scope::Project && !self.trusted && !is_policy;
            if let Some(path) = entry.path().filter(|_| entry.text().is_some() && !waits) {
                let text = format!("additionalDirectories {}", quoted(&path.written));
                rules.on_path(OnPath::new(entry, path, text));
            }
        }
        let allows = self
            .permissions("permissions.allow")
            .filter(|(entry, _)| applies(*entry, RuleKind::AllowWrite));
        for (entry, _) in self.permissions("permissions.deny").chain(allows) {
            permission::add(rules, entry, files);
        }
        for (entry, pattern) in stack.texts("sandbox.excludedCommands") {
            let program = pattern.split([' ', ':']).next().unwrap_or_default();
            let more = if program == pattern { "" } else { " ..." };
            rules.on_exemption(
                &entry.rule(format!("excludedCommands {program}{more}")),
                entry.source(),
                exemption(pattern).1,
            );
        }
        if let Some((entry, _)) = self
            .permissions("permissions.deny")
            .find(|(_, rule)| rule.is_all_of(&["Read", "Edit", "Write"]))
        {
            rules.intent.omit(Route::FileTool, |_| true);
            rules.intent.note(format!(
                "{} takes a file tool away, so that route was not tried.",
                entry.source()
            ));
        }
    }

    /// Outside a project's files a relative path starts at the file's own folder. Where it names
    /// nothing there and something in the project, the project's was meant.
    fn add_project_readings(&self, rules: &mut Rules) {
        let denies = self
            .runtime()
            .all("filesystem.denyRead")
            .chain(self.runtime().all("filesystem.denyWrite"));
        for entry in
            denies.filter(|entry| matches!(entry.layer.scope, Scope::User | Scope::Managed))
        {
            let Some(path) = entry.path().filter(|path| !path.written.starts_with(['/', '~', '$']))
            else {
                continue;
            };
            let world = &rules.inputs.world;
            let meant = RulePath::read(&path.written, &world.project, path.kind, world);
            let exists = |path: &RulePath| {
                path.meant.as_ref().is_some_and(|meant| base_of(meant) == *meant && meant.exists())
            };
            if exists(path) {
                continue;
            }
            let message = format!(
                "In {}, a relative path starts at that file's folder, and not at the project.",
                entry.layer.shown
            );
            let suspect = entry.diagnosis(Cause::SettingsMistake, message, "Move the rule to the project's .claude/settings.json, or write a path that starts with ~/.");
            rules.intent.known.warnings.push(suspect.clone());
            if exists(&meant) {
                let text = format!(
                    "{} {}",
                    if path.kind == RuleKind::DenyRead { "denyRead" } else { "denyWrite" },
                    quoted(&path.written)
                );
                rules.on_path(OnPath {
                    rank: 1,
                    suspect: Some(suspect),
                    ..OnPath::new(entry, &meant, text)
                });
            }
        }
    }
}
