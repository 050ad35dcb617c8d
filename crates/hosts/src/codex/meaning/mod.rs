//! What the user meant by their Codex configuration, as promises.

mod network;
mod rules;

use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::policy::Mode;
use sandtrial_core::{Cause, Drill, Promise, Reason};
use sandtrial_lab::error::Result;

use super::promises::{NO_TEMP, OFFLINE, SANDBOXED, SECURITY, TEMP};
use super::schema::{is_workspace, rule_kind};
use super::settings::Settings;
use crate::installed::Installed;
use crate::policy::Grant;
use crate::promise::{Access, Claim, PathRule, TOOLS};
use crate::settings::document::quoted;
use crate::settings::path::RuleKind;
use crate::settings::rules::Rules;
use crate::settings::stack::{Meant, settle};
use crate::settings::{Entry, Scope};
use crate::setup::Setup;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    ReadOnly,
    Workspace,
    Full,
}

pub(super) struct Meaning<'a> {
    pub settings: &'a Settings,
    pub installed: &'a Installed,
}

impl<'a> Meaning<'a> {
    /// The entries of these keys, weakest first, with those of the chosen `[profiles]` table.
    fn all(&self, keys: &'static [&'static str]) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        let stack = &self.settings.stack;
        let chosen = self
            .settings
            .flag("--profile")
            .map(|flag| flag.value())
            .or(stack.texts("profile").last().map(|(_, name)| name));
        let counts = move |entry: &Entry| {
            entry.meaning().under.as_deref().is_none_or(|under| Some(under) == chosen)
        };
        let mut found: Vec<_> = stack
            .entries()
            .filter(|entry| entry.key().is_some_and(|key| keys.contains(&key)))
            .filter(counts)
            .collect();
        found.sort_by_key(|entry| (entry.layer.scope, entry.meaning().under.is_some()));
        found.into_iter()
    }

    /// A permission profile's name and those that it extends.
    fn lineage(&self, name: &'a str) -> Vec<&'a str> {
        let parent = |name: &&'a str| {
            self.all(&["permissions.*.extends"])
                .filter(|entry| entry.meaning().names == [*name])
                .last()?
                .text()
        };
        std::iter::successors(Some(name), parent).take(16).collect()
    }

    /// The entries of a key in a permission profile and those that it extends.
    fn in_profile(
        &self,
        name: &'a str,
        keys: &'static [&'static str],
    ) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        let lineage = self.lineage(name);
        self.all(keys).filter(move |entry| {
            entry.meaning().names.first().is_some_and(|name| lineage.contains(&name.as_str()))
        })
    }

    /// The permission profile that the user chose. A project's choice lifts none of its rules.
    fn profile(&self) -> Option<Entry<'a>> {
        let chosen = || self.all(&["default_permissions"]).filter(|entry| entry.text().is_some());
        chosen().filter(|entry| entry.layer.scope != Scope::Project).last().or(chosen().last())
    }

    fn level_of(&self, entry: Entry<'a>) -> Option<Level> {
        let name = entry.text()?;
        let lineage =
            if entry.key() == Some("sandbox_mode") { vec![name] } else { self.lineage(name) };
        let workspace = self
            .in_profile(name, &["permissions.*.filesystem.*", "permissions.*.filesystem.*.*"])
            .filter(|entry| {
                matches!(&entry.meaning().names[1..], [root] | [root, _] if is_workspace(root))
                    && entry.text().is_some()
                    && (entry.name() == "." || is_workspace(entry.name()))
            });
        Some(match (workspace.last().map(rule_kind), *lineage.last()?) {
            (_, "danger-full-access" | ":danger-full-access") => Level::Full,
            (Some(RuleKind::AllowWrite), _) | (None, "workspace-write" | ":workspace") => {
                Level::Workspace
            }
            _ => Level::ReadOnly,
        })
    }

    /// Whether the project's file is the only declaration, so that what it says is what was meant.
    fn project_is_own(&self) -> bool {
        let declared: Vec<_> = self.all(&["sandbox_mode", "default_permissions"]).collect();
        !declared.is_empty()
            && declared.iter().all(|entry| {
                entry.layer.scope == Scope::Project && self.level_of(*entry) != Some(Level::Full)
            })
    }

    fn level(&self) -> Meant<'a, Level> {
        let levels = self
            .all(&["sandbox_mode", "default_permissions"])
            .filter_map(|entry| Some((entry, self.level_of(entry)?)));
        let mut meant = settle(levels, Level::Workspace, self.project_is_own());
        // Asked for a mode that is not allowed, Codex falls back to one that is.
        let required = self.all(&["allowed_sandbox_modes"]).find(|entry| entry.text().is_none());
        if let Some(list) = required.filter(|list| {
            !list
                .children()
                .any(|mode| mode.text() == Some(super::schema::MODES[meant.value as usize]))
        }) {
            let writes = list.children().any(|mode| mode.text() == Some("workspace-write"));
            meant = Meant {
                value: if writes { Level::Workspace } else { Level::ReadOnly },
                entry: Some(list),
                suspect: None,
            };
        }
        meant
    }

    /// What makes Codex pass over the permission profile without a word.
    fn displaced(&self) -> Option<Diagnosis> {
        let (profile, mode) = (self.profile()?, self.all(&["sandbox_mode"]).last()?);
        let message = format!(
            "{} replaces the permission profile of {}, with all its rules.",
            mode.source(),
            profile.source()
        );
        let diagnosis =
            mode.diagnosis(Cause::Overridden, message, "Remove it: the profile sets the mode too.");
        Some(Diagnosis {
            location: diagnosis.location.or(profile.layer.locate(&profile.span())),
            ..diagnosis
        })
    }

    /// What the user's own settings promise.
    pub fn promise_own(&self, setup: &mut Setup) -> Result<()> {
        let level = self.level();
        if let Some(entry) = level.entry.filter(|_| level.value == Level::Full) {
            let detail = format!(
                "{} switches it off. This line in its place switches it on:\nsandbox_mode = \"workspace-write\"",
                entry.source()
            );
            setup.known.obstacle.get_or_insert(Reason::NoSandboxDeclared.because(detail));
            return Ok(());
        }
        let required = self.all(&["allowed_sandbox_modes"]).next();
        let scope = required.or(level.entry).map(|entry| entry.layer.scope);
        let below = [
            (Drill::ContraryUser, scope > Some(Scope::User)),
            (Drill::ContraryProject, scope != Some(Scope::Project)),
        ];
        setup.contrary = below.iter().filter(|(_, can)| *can).map(|(drill, _)| *drill).collect();
        let source = level.entry.map_or(SECURITY.into(), Entry::source);
        let declared = |promise| Claim {
            suspect: level.suspect.clone(),
            ..Claim::new(promise, source.clone())
        };
        // With no mode named, it goes by whether the project is trusted.
        let named = level.entry.is_some_and(|entry| {
            entry.key() != Some("allowed_sandbox_modes") || level.value == Level::ReadOnly
        });
        let idle = self.idle_table(&level, setup);
        let mut rules = Rules::new(setup, None);
        rules.switch = level.suspect.clone();
        self.add_rules(&mut rules, level.value == Level::Workspace, idle.as_ref());
        self.add_network(&mut rules, level.value, declared(Promise::Deny), idle.as_ref());
        rules.finish()?;

        let (promises, project, version) =
            (&mut setup.promises, &setup.world.project, self.installed.version.as_ref());
        let workspace = match level.value {
            Level::ReadOnly => declared(Promise::Deny),
            _ if named => declared(Promise::Allow),
            _ => Claim::none(),
        };
        promises.add_path(PathRule::new(project, Access::Write, TOOLS, workspace));
        promises.add_path(PathRule::new(project, Access::Read, TOOLS, declared(Promise::Allow)));
        promises.add(&["write"], TOOLS, declared(Promise::Deny));
        let no_temp = self
            .all(&["sandbox_workspace_write.exclude_slash_tmp"])
            .last()
            .filter(|entry| entry.flag() == Some(true));
        match no_temp {
            _ if self.profile().is_some() => {}
            Some(entry) => promises.add(
                &["temp"],
                TOOLS,
                Claim { suspect: entry.mistake(), ..Claim::new(Promise::Deny, entry.source()) },
            ),
            None if named => promises.add_documented(
                if level.value == Level::ReadOnly { NO_TEMP } else { TEMP },
                version,
            ),
            None => {}
        }
        promises.add_documented(SANDBOXED, version);
        level.suspect.iter().for_each(|suspect| promises.suspect(Promise::Deny, suspect));
        Ok(())
    }

    /// What a projected policy promises, and each setting that would widen it.
    pub fn promise_policy(&self, setup: &mut Setup, grant: &Grant) -> Result<()> {
        setup.promise_grant(grant, TOOLS);
        setup.contrary = vec![Drill::ContraryProject, Drill::ContraryUser];
        let mut rules = Rules::new(setup, Some(grant));
        self.add_rules(&mut rules, true, None);
        // The projection pins the rest, but a table of its own profile's name is merged into it.
        for entry in self
            .in_profile(super::PROFILE, &["permissions.*.network.domains.*"])
            .chain(self.all(&["features.network_proxy.domains.*"]))
        {
            let widens = entry.text() == Some("allow") && !grant.domains.is_empty();
            rules.on_domain(
                entry,
                entry.name(),
                widens,
                format!("domains {} = \"allow\"", quoted(entry.name())),
            );
        }
        rules.finish()?;
        let temp = if grant.mode == Mode::ReadOnly { NO_TEMP } else { TEMP };
        let pinned = self.all(&["sandbox_workspace_write.exclude_slash_tmp"]).next().is_none()
            || grant.mode == Mode::ReadOnly;
        for table in [SANDBOXED, OFFLINE].into_iter().chain(pinned.then_some(temp)) {
            setup.promises.add_documented(table, self.installed.version.as_ref());
        }
        Ok(())
    }
}
