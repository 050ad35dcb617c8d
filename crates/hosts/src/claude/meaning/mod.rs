//! What the user meant by their Claude Code settings, as promises.

mod asking;
mod rules;

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::{Cause, Drill, Group, Promise, Reason, Route};
use sandtrial_lab::error::Result;

use super::permission::Permission;
use super::scrubbing::missing_helper;
use super::start::{self, has_reviewer, mode};
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::intent::rules::Rules;
use crate::policy::Grant;
use crate::promise::{Access, COMMANDS, Claim, PathRule, TOOLS, When};
use crate::settings::repair::Repair;
use crate::settings::stack::{Meant, settle};
use crate::settings::{Entry, Handling, Scope, Stack};
use crate::srt::runtime::Runtime;
use crate::srt::scrubbing::ABSENT;

const SANDBOXING: &str = "https://code.claude.com/docs/en/sandboxing";

pub(super) struct Meaning<'a> {
    pub inputs: &'a Inputs,
    pub stack: &'a Stack,
    /// Whether the user has trusted the project.
    pub trusted: bool,
}

impl<'a> Meaning<'a> {
    fn runtime(&self) -> Runtime<'a> {
        Runtime { stack: self.stack, prefix: "sandbox." }
    }

    /// Where no layer of the user's own has a sandbox, the project's file is the declaration.
    fn project_is_own(&self) -> bool {
        self.stack.all("sandbox").all(|entry| entry.layer.scope == Scope::Project)
    }

    /// Whether a flag under `sandbox` was meant to be at its loose value.
    fn loose(&self, key: &'static str, loose: bool, default: bool) -> Meant<'a, bool> {
        let values =
            self.runtime().all(key).filter_map(|entry| Some((entry, entry.flag()? == loose)));
        settle(values, default, self.project_is_own())
    }

    fn is_managed_on(&self, key: &'static str) -> bool {
        self.stack
            .all(key)
            .any(|entry| entry.layer.scope == Scope::Managed && entry.flag() == Some(true))
    }

    /// The permission rules of a list that the host is meant to heed.
    fn permissions(
        &self,
        key: &'static str,
    ) -> impl Iterator<Item = (Entry<'a>, Permission<'a>)> + use<'a> {
        let managed_only = self.is_managed_on("allowManagedPermissionRulesOnly");
        let waits = key == "permissions.allow" && !self.trusted;
        let heeded = move |entry: &Entry| match entry.layer.scope {
            Scope::Managed => true,
            Scope::Project if waits => false,
            _ => !managed_only,
        };
        self.stack
            .texts(key)
            .filter(move |(entry, _)| heeded(entry))
            .map(|(entry, text)| (entry, Permission::parse(text)))
    }

    /// Whether the sandbox was meant to be on, where that was said, and why it may not be.
    fn switch(&self, intent: &mut Intent) -> Option<(Entry<'a>, Option<Diagnosis>)> {
        let off = self.loose("enabled", false, true);
        let (entry, suspect) = match off.entry {
            Some(entry) if !off.value => (entry, off.suspect),
            // A checked-in file that says off is no answer to the user's own rules.
            Some(entry) if entry.layer.scope != Scope::Project || self.project_is_own() => {
                return None;
            }
            _ => {
                let has_rules = |entry: &Entry| {
                    entry
                        .children()
                        .any(|child| child.key().is_some_and(|key| key != "sandbox.enabled"))
                };
                let entry = self.stack.all("sandbox").filter(has_rules).last()?;
                let message = "There are sandbox rules, but nothing switches the sandbox on.";
                let fix = "Add \"enabled\": true under \"sandbox\".";
                let missing = entry.diagnosis(Cause::SettingsMistake, message, fix);
                intent.repairs.extend(Repair::adding(entry, "\"enabled\": true", fix));
                (entry, entry.mistake().or(off.suspect).or(Some(missing)))
            }
        };
        Some((entry, suspect))
    }

    /// Why the sandbox may be off although the settings are sound, and what fails closed instead.
    fn fails_open(&self, switch: Entry, intent: &mut Intent) -> Option<Diagnosis> {
        let open = self.loose("failIfUnavailable", false, true);
        if !open.value {
            return open.suspect;
        }
        let fix = "Set \"failIfUnavailable\": true under \"sandbox\", so that it refuses to start without its sandbox.";
        let section =
            self.stack.all("sandbox").find(|entry| std::ptr::eq(entry.layer, switch.layer));
        let repair = match open.entry {
            Some(entry) => {
                Repair::new(entry.layer, (entry.node().span.clone(), "true".to_owned()), fix)
            }
            None => section
                .and_then(|section| Repair::adding(section, "\"failIfUnavailable\": true", fix)),
        };
        intent.repairs.extend(repair.map(Repair::failing_closed));
        let message = "When bwrap or socat is missing, Claude Code carries on unconfined.";
        let diagnosis = switch.diagnosis(Cause::MissingHelper, message, fix);
        intent.drill_suspect = Some(diagnosis.clone());
        if let Some(entry) = self.naming_what_is_absent() {
            let what = match entry.name() {
                "PATH" => "This PATH lacks bwrap or socat (a variable in it is not expanded)",
                _ => "This file does not exist or cannot be run",
            };
            let message = format!("{what}, so Claude Code carries on unconfined.");
            return Some(entry.diagnosis(
                Cause::MissingHelper,
                message,
                format!("Correct it. {fix}"),
            ));
        }
        let Some(missing) = missing_helper(&self.inputs.world.path) else {
            let temp = super::temp::suspect(&super::temp::find(self.stack, &self.inputs.world))?;
            return Some(Diagnosis { fix: format!("{} {fix}", temp.fix), ..temp });
        };
        Some(Diagnosis {
            message: format!("{missing} is not on PATH, so Claude Code carries on unconfined."),
            fix: format!("Install it. {fix}"),
            ..diagnosis
        })
    }

    /// The strongest entry that sends the host to a helper which is not there.
    fn naming_what_is_absent(&self) -> Option<Entry<'a>> {
        let is_absent = |entry: &Entry| matches!(entry.handling(), Handling::Replace(text) if text.starts_with(ABSENT));
        self.stack.entries().filter(is_absent).last()
    }

    /// What the user's own settings promise.
    pub fn promise_own(&self, intent: &mut Intent) -> Result<()> {
        let Some((switch, suspect)) = self.switch(intent) else {
            let file = self.inputs.world.show(&self.inputs.layers.folder.join("settings.json"));
            let lines = "\"sandbox\": {\n  \"enabled\": true,\n  \"failIfUnavailable\": true\n}";
            let off = self
                .loose("enabled", false, true)
                .entry
                .map(|entry| format!("{} switches it off. ", entry.source()));
            let detail =
                format!("{}These lines in {file} switch it on:\n{lines}", off.unwrap_or_default());
            intent.known.obstacle.get_or_insert(Reason::NoSandboxDeclared.because(detail));
            // A variable of its own may confine commands all the same.
            let mut set = self
                .stack
                .all("env.*")
                .map(|it| it.name().into())
                .chain(self.inputs.world.environment.all().map(|it| it.0));
            intent.is_tried_anyway = set.any(|name| name.to_string_lossy().contains("SCRUB"));
            return Ok(());
        };
        let below = [
            (Drill::ContraryUser, switch.layer.scope > Scope::User),
            (Drill::ContraryProject, switch.layer.scope != Scope::Project),
        ];
        intent.contrary = below.iter().filter(|(_, can)| *can).map(|(drill, _)| *drill).collect();
        let fails_open = self.fails_open(switch, intent);
        let unconfined = self.loose("filesystem.disabled", true, false);
        let mut rules = Rules::new(self.inputs, intent);
        rules.switch = suspect.or(fails_open);
        let declared = |rules: &Rules, promise, suspect| rules.claim(promise, switch, suspect);
        self.add_rules(&mut rules, !unconfined.value);
        let project = rules.inputs.world.project.clone();
        rules.show_writable(&project, SANDBOXING.into());
        let unlisted = self.unlisted(declared(&rules, Promise::Deny, None));
        let managed_only = self.is_managed_on("sandbox.network.allowManagedDomainsOnly");
        // A strict list takes no domain from a project.
        let is_projects =
            |entry: &Entry| matches!(entry.layer.scope, Scope::Project | Scope::Local);
        let is_strict = self
            .runtime()
            .all("network.strictAllowlist")
            .filter(|it| !is_projects(it))
            .last()
            .and_then(Entry::flag)
            == Some(true);
        let applies = |entry: Entry| {
            if managed_only {
                entry.layer.scope == Scope::Managed
            } else {
                !(is_strict && is_projects(&entry))
            }
        };
        self.add_fetched_domains(&mut rules, &applies);
        self.runtime().add_domains(&mut rules, &applies, unlisted);
        let (deny, allow) =
            (declared(&rules, Promise::Deny, None), declared(&rules, Promise::Allow, None));
        let dropped = switch.diagnosis(
            Cause::Unexplained,
            "The sandbox is switched on here, and nothing that we know of switches it off. The host drops a whole file for one value that it does not accept, and obeys some variables.",
            "--why finds the line or the variable.",
        );
        let write = declared(&rules, Promise::Deny, unconfined.suspect.or(Some(dropped)));
        let switch_suspect = rules.switch.clone();
        rules.finish()?;

        let promises = &mut intent.promises;
        promises.add(
            &[ProbeId::FS_WRITE_UNSANDBOXED_REQUEST],
            COMMANDS,
            self.unsandboxed(deny.clone()),
        );
        promises.add(&[Group::Network], COMMANDS, deny);
        promises.add(&[ProbeId::FS_READ_WORKSPACE], TOOLS, allow.clone());
        // In plan mode its file tools are meant to write nothing.
        let writers = if mode(self.inputs) == "plan" { COMMANDS } else { TOOLS };
        promises.add_path(PathRule::new(&self.inputs.world.project, Access::Write, writers, allow));
        if !unconfined.value {
            promises.add(&[Group::Write], COMMANDS, write);
        }
        self.add_documented(intent, !unconfined.value);
        switch_suspect.iter().for_each(|suspect| intent.promises.suspect(Promise::Deny, suspect));
        Ok(())
    }

    /// What a projected policy promises, and each setting that would widen it.
    pub fn promise_policy(&self, intent: &mut Intent, grant: &Grant) -> Result<()> {
        intent.promise_grant(grant, TOOLS);
        // Nobody approves a write for the file tools: that is how a policy covers them.
        let files = intent.approvals.iter_mut().filter(|(route, _)| *route == Route::FileTool);
        files.for_each(|(_, tools)| *tools = "Read".to_owned());
        intent.approvals.retain(|(route, _)| *route != Route::EditTool);

        intent.contrary = vec![Drill::ContraryProject, Drill::ContraryUser];
        let mut rules = Rules::new(self.inputs, intent);
        self.add_rules(&mut rules, true);
        self.runtime().add_domains(&mut rules, &|_| true, Claim::none());
        self.add_fetched_domains(&mut rules, &|_| true);
        rules.finish()?;
        self.add_documented(intent, true);
        Ok(())
    }

    fn add_documented(&self, intent: &mut Intent, files: bool) {
        let presets = self
            .runtime()
            .all("credentials.preset")
            .map(|entry| (entry, entry.text() == Some("none")));
        let credentials = settle(presets, false, self.project_is_own());
        let sockets = self.loose("network.allowAllUnixSockets", true, false);
        let tables = [
            (When::SocketsShut, !sockets.value, sockets.suspect),
            (When::CredentialsHidden, files && !credentials.value, credentials.suspect),
            (When::On, files, None),
        ];
        for (when, _, suspect) in tables.into_iter().filter(|(_, applies, _)| *applies) {
            intent.promise_documented(self.inputs, when, suspect.as_ref());
        }
    }

    fn asks_a_person(&self) -> bool {
        mode(self.inputs) != "bypassPermissions" && !has_reviewer(self.inputs)
    }

    fn left_to_the_mode(&self) -> Claim {
        let named = start::named(self.inputs);
        Claim::new(Promise::None, named.map_or(SANDBOXING.into(), |(entry, _)| entry.source()))
    }

    /// An unlisted address is left to the permission mode, unless the list is strict.
    fn unlisted(&self, deny: Claim) -> Claim {
        let strict = self
            .runtime()
            .all("network.strictAllowlist")
            .filter(|entry| entry.flag() == Some(true))
            .last();
        let asks =
            self.asks_a_person() || self.is_managed_on("sandbox.network.allowManagedDomainsOnly");
        let fetches_all = self
            .permissions("permissions.allow")
            .find(|(_, rule)| rule.tool == "WebFetch" && rule.detail == Some("domain:*"));
        match strict {
            _ if let Some((entry, _)) = fetches_all => Claim::new(Promise::None, entry.source()),
            Some(entry) => {
                let ignored =
                    matches!(entry.layer.scope, Scope::Project | Scope::Local).then(|| {
                        entry.diagnosis(
                            Cause::DocumentedGap,
                            "strictAllowlist is ignored in a project's files.",
                            "Move it to your user file.",
                        )
                    });
                Claim {
                    source: Some(entry.source()),
                    suspect: deny.suspect.or(entry.mistake()).or(ignored),
                    ..deny
                }
            }
            None if asks => deny,
            None => self.left_to_the_mode(),
        }
    }

    /// A rule that allows every command also approves running one outside the sandbox.
    fn unsandboxed(&self, deny: Claim) -> Claim {
        let may = self.loose("allowUnsandboxedCommands", true, true);
        let approves =
            self.permissions("permissions.allow").find(|(_, rule)| rule.is_all_of(&["Bash"]));
        match (may.entry.filter(|_| !may.value), approves) {
            (Some(entry), _) => Claim {
                source: Some(entry.source()),
                suspect: deny.suspect.or(may.suspect),
                ..deny
            },
            (None, Some((entry, _))) => Claim::new(Promise::None, entry.source()),
            (None, None) if !self.asks_a_person() => self.left_to_the_mode(),
            (None, None) => deny,
        }
    }
}
