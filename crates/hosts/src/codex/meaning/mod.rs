//! What the user meant by their Codex configuration, as promises.

mod network;
mod rules;

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::{Diagnosis, Source};
use sandtrial_core::policy::Mode;
use sandtrial_core::{Cause, Drill, Group, Promise, Reason, Route};
use sandtrial_lab::error::Result;
use sandtrial_lab::files::system_temp;

use super::exemptions::Exemptions;
use super::scrubbing::{is_workspace, rule_kind};
use super::settings::will_be_trusted;
use crate::discover::Holds;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::intent::rules::Rules;
use crate::policy::Grant;
use crate::promise::{Access, COMMANDS, Claim, PathRule, TOOLS, When};
use crate::settings::document::quoted;
use crate::settings::path::RuleKind;
use crate::settings::stack::{Meant, settle};
use crate::settings::{Entry, Scope};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    ReadOnly,
    Workspace,
    Full,
}

const SECURITY: &str = "https://developers.openai.com/codex/agent-approvals-security";

pub(super) struct Meaning<'a> {
    pub inputs: &'a Inputs,
    pub exemptions: &'a Exemptions,
}

impl<'a> Meaning<'a> {
    /// The entries of these keys, weakest first, with those of the chosen `[profiles]` table.
    fn all(&self, keys: &'static [&'static str]) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        let stack = &self.inputs.layers.stack;
        let chosen = self
            .inputs
            .layers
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
        // Where one file says both, its author meant the stricter, whichever Codex takes.
        let beside = self.all(&["sandbox_mode", "default_permissions"]).filter(|other| {
            meant.entry.is_some_and(|own| {
                std::ptr::eq(own.layer, other.layer) && own.meaning().under == other.meaning().under
            })
        });
        let beside: Vec<_> =
            beside.filter_map(|entry| Some((self.level_of(entry)?, entry))).collect();
        if let Some(((strict, entry), (loose, other))) =
            beside.iter().min_by_key(|it| it.0).zip(beside.iter().max_by_key(|it| it.0))
            && strict < loose
        {
            let message = format!(
                "This allows more than {}, and Codex may take it in its place.",
                entry.source()
            );
            meant = Meant {
                value: *strict,
                entry: Some(*entry),
                suspect: Some(other.diagnosis(
                    Cause::Overridden,
                    message,
                    "Remove one of the two.",
                )),
            };
        }
        // Asked for a mode that is not allowed, Codex falls back to one that is.
        let required = self.all(&["allowed_sandbox_modes"]).find(|entry| entry.text().is_none());
        if let Some(list) = required.filter(|list| {
            !list.children().any(|mode| {
                mode.text()
                    == Some(&self.inputs.data.keys.words("sandbox_mode")[meant.value as usize])
            })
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

    /// What puts a model in the place of the person who is asked.
    fn reviewer(&self) -> Option<Source> {
        let last = |keys| self.all(keys).last();
        let reviewer = last(&["approvals_reviewer"]).filter(|entry| entry.text() != Some("user"));
        let asks = last(&["approval_policy"]).and_then(Entry::text) != Some("never");
        reviewer.filter(|_| asks).map(Entry::source)
    }

    /// Says what trusting the folder changes, if the user has yet to.
    pub fn note_trust(&self, intent: &mut Intent) {
        let Inputs { layers, world, grant, .. } = self.inputs;
        if !will_be_trusted(self.inputs) {
            return;
        }
        let files = layers
            .found
            .iter()
            .filter(|it| it.scope == Scope::Project && it.holds != Holds::Carried);
        let mut follows: Vec<_> =
            files.map(|it| format!("{} applies", world.show(&it.file))).collect();
        if grant.is_none() && self.all(&["sandbox_mode", "default_permissions"]).next().is_none() {
            follows.push("commands may write the project".to_owned());
            intent.circumstances.push("trusted".to_owned());
        }
        if !follows.is_empty() {
            intent.note_trust(&follows.join(" and "));
        }
    }

    /// What the user's own settings promise.
    pub fn promise_own(&self, intent: &mut Intent) -> Result<()> {
        let level = self.level();
        if let Some(entry) = level.entry.filter(|_| level.value == Level::Full) {
            let detail = format!(
                "{} switches it off. This line in its place switches it on:\nsandbox_mode = \"workspace-write\"",
                entry.source()
            );
            intent.known.obstacle.get_or_insert(Reason::NoSandboxDeclared.because(detail));
            return Ok(());
        }
        if let Some(source) = self.reviewer() {
            // Whatever is outside the sandbox is then the reviewer's to grant.
            let left = || Claim::new(Promise::None, source.clone());
            let asked =
                [ProbeId::FS_WRITE_UNSANDBOXED_REQUEST, ProbeId::NET_CONNECT_UNLISTED_DOMAIN];
            intent.promises.add(&asked, COMMANDS, left());
            intent.promises.add(
                &[Group::Write, Group::Temp, Group::Handoff],
                &[Route::FileTool],
                left(),
            );
            intent.has_reviewer = true;
        }
        let own =
            self.all(&["default_permissions"]).filter(|it| it.layer.scope == Scope::User).last();
        if let Some((own, chosen)) =
            own.zip(self.profile()).filter(|(own, it)| own.text() != it.text())
        {
            let message = format!(
                "{} chooses another profile, so nothing that this one hides is hidden.",
                chosen.source()
            );
            intent.known.warnings.push(own.diagnosis(
                Cause::Overridden,
                message,
                "Have its denies added to that profile.",
            ));
        }
        let required = self.all(&["allowed_sandbox_modes"]).next();
        let scope = required.or(level.entry).map(|entry| entry.layer.scope);
        let below = [
            (Drill::ContraryUser, scope > Some(Scope::User)),
            (Drill::ContraryProject, scope != Some(Scope::Project)),
        ];
        intent.contrary = below.iter().filter(|(_, can)| *can).map(|(drill, _)| *drill).collect();
        let source = level.entry.map_or(SECURITY.into(), Entry::source);
        let declared = |promise| Claim {
            suspect: level.suspect.clone(),
            ..Claim::new(promise, source.clone())
        };
        // With no mode named, it goes by whether the project is trusted.
        let named = level.entry.is_some_and(|entry| {
            entry.key() != Some("allowed_sandbox_modes") || level.value == Level::ReadOnly
        });
        let idle = self.idle_table(&level, intent);
        let mut rules = Rules::new(self.inputs, intent);
        rules.switch = level.suspect.clone();
        self.add_rules(&mut rules, level.value == Level::Workspace, idle.as_ref());
        self.add_network(&mut rules, level.value, declared(Promise::Deny), idle.as_ref());
        rules.finish()?;

        let (promises, project) = (&mut intent.promises, &self.inputs.world.project);
        let workspace = match level.value {
            Level::ReadOnly => declared(Promise::Deny),
            _ if named => declared(Promise::Allow),
            _ => Claim::none(),
        };
        let writers =
            if intent.has_reviewer && level.value == Level::ReadOnly { COMMANDS } else { TOOLS };
        promises.add_path(PathRule::new(project, Access::Write, writers, workspace));
        promises.add_path(PathRule::new(project, Access::Read, TOOLS, declared(Promise::Allow)));
        promises.add(&[Group::Write], TOOLS, declared(Promise::Deny));
        let no_temp = self
            .all(&["sandbox_workspace_write.exclude_slash_tmp"])
            .last()
            .filter(|entry| entry.flag() == Some(true));
        match no_temp {
            // The profile that it extends grants the temp folder, inside any wider deny.
            _ if self.profile().is_some() && level.value == Level::Workspace => {
                promises.add_path(PathRule::new(
                    &system_temp(),
                    Access::Write,
                    TOOLS,
                    Claim::none(),
                ));
            }
            _ if self.profile().is_some() => {}
            Some(entry) => promises.add(&[Group::Temp], TOOLS, Claim::of(Promise::Deny, entry)),
            None if named => {
                let temp =
                    if level.value == Level::ReadOnly { When::TempShut } else { When::TempOpen };
                intent.promise_documented(self.inputs, temp, None);
            }
            None => {}
        }
        intent.promise_documented(self.inputs, When::On, None);
        level.suspect.iter().for_each(|suspect| intent.promises.suspect(Promise::Deny, suspect));
        Ok(())
    }

    /// What a projected policy promises, and each setting that would widen it.
    pub fn promise_policy(&self, intent: &mut Intent, grant: &Grant) -> Result<()> {
        intent.promise_grant(grant, TOOLS);
        intent.contrary = vec![Drill::ContraryProject, Drill::ContraryUser];
        let mut rules = Rules::new(self.inputs, intent);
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
                if widens { Promise::Allow } else { Promise::Deny },
                format!("domains {} = \"allow\"", quoted(entry.name())),
            );
        }
        self.add_required_domains(&mut rules);
        rules.finish()?;
        let temp = if grant.mode == Mode::ReadOnly { When::TempShut } else { When::TempOpen };
        let pinned = self.all(&["sandbox_workspace_write.exclude_slash_tmp"]).next().is_none()
            || grant.mode == Mode::ReadOnly;
        for when in [When::On, When::SocketsShut].into_iter().chain(pinned.then_some(temp)) {
            intent.promise_documented(self.inputs, when, None);
        }
        Ok(())
    }
}
