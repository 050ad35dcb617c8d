//! A probe for each of the rules on paths, commands and variables.

use sandtrial_core::Cause;
use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::Diagnosis;
use sandtrial_lab::decoy::VARIABLE;

use super::{Level, Meaning};
use crate::codex::exemptions::UNREAD;
use crate::codex::scrubbing::{is_workspace, rule_kind};
use crate::intent::Intent;
use crate::intent::rules::{OnPath, Rules};
use crate::promise::{COMMANDS, TOOLS};
use crate::settings::document::quoted;
use crate::settings::path::{Relocation, RuleKind, RulePath, is_glob};
use crate::settings::stack::Meant;
use crate::settings::{Entry, Handling, Scope};

impl<'a> Meaning<'a> {
    /// Why `[sandbox_workspace_write]` may do nothing.
    pub(super) fn idle_table(
        &self,
        level: &Meant<Level>,
        intent: &mut Intent,
    ) -> Option<Diagnosis> {
        let table =
            self.all(&["sandbox_workspace_write"]).find(|table| table.layer.file.is_some())?;
        let by_flag = level.entry.is_some_and(|entry| entry.layer.scope > table.layer.scope);
        let applies = level.value == Level::Workspace
            && level.entry.is_some_and(|entry| entry.key() == Some("sandbox_mode"));
        let message = "This table does nothing unless sandbox_mode is \"workspace-write\".";
        let idle = (!applies).then(|| {
            table.diagnosis(Cause::SettingsMistake, message, "Set that mode, or remove the table.")
        })?;
        // With no mode named, the table applies in each folder that is trusted.
        intent.known.warnings.extend((!by_flag && level.entry.is_some()).then(|| idle.clone()));
        Some(idle)
    }

    /// The items of the strongest list of a key: a list replaces those below it, but for `--add-dir`.
    fn list(&self, keys: &'static [&'static str]) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        let adds = |entry: &Entry| entry.layer.shown.starts_with("--add-dir");
        let last = self.all(keys).filter(|entry| !adds(entry)).last();
        self.all(keys).filter(move |entry| {
            entry.text().is_some()
                && (adds(entry) || last.is_some_and(|last| std::ptr::eq(last.layer, entry.layer)))
        })
    }

    pub(super) fn add_rules(&self, rules: &mut Rules, writes: bool, idle: Option<&Diagnosis>) {
        let on = |rules: &mut Rules,
                  entry,
                  path: &RulePath,
                  text: String,
                  suspect: Option<Diagnosis>| {
            // Each image that it views costs a sandbox, so only the first few hidden folders get one.
            let viewed = rules
                .intent
                .probes
                .iter()
                .filter(|given| given.routes == TOOLS && given.probe.operation.reads())
                .count();
            let has_images = path.kind == RuleKind::DenyRead
                && viewed < 2
                && path.meant.as_deref().is_some_and(|folder| folder.is_dir());
            rules.on_path(OnPath {
                tried: if has_images { TOOLS } else { COMMANDS },
                promised: TOOLS,
                must_exist: path.kind == RuleKind::AllowWrite
                    && Entry::key(entry) == Some("sandbox_workspace_write.writable_roots"),
                suspect,
                ..OnPath::new(entry, path, text)
            });
        };
        let by_profile = self.profile().is_some() && self.displaced().is_none();
        for entry in self
            .list(&["sandbox_workspace_write.writable_roots"])
            .filter(|entry| writes && (!by_profile || entry.layer.file.is_none()))
        {
            // A projection pins this key, so only a flag can add to it.
            if let Some(path) = entry.path().filter(|path| {
                rules.policy.is_none()
                    || path.relocation == Relocation::Moved
                    || entry.layer.scope >= Scope::Flag
            }) {
                on(
                    rules,
                    entry,
                    path,
                    format!("writable_roots {}", quoted(&path.written)),
                    idle.cloned(),
                );
            }
        }
        for entry in
            self.all(&["permissions.filesystem.deny_read"]).filter(|entry| entry.text().is_some())
        {
            entry.path().into_iter().for_each(|path| {
                on(rules, entry, path, format!("deny_read {}", quoted(&path.written)), None)
            });
        }
        let profile = if rules.policy.is_some() {
            Some(crate::codex::PROFILE)
        } else {
            self.profile().and_then(Entry::text)
        };
        // A profile that starts from none of Codex's own shows only what it lists.
        let is_closed = |name: &&'a str| {
            self.lineage(name).last().is_some_and(|base| !base.starts_with(':'))
                && !self
                    .in_profile(name, &["permissions.*.filesystem.*"])
                    .any(|at| at.name() == ":root" && rule_kind(at) != RuleKind::DenyRead)
        };
        rules
            .intent
            .restrictions
            .extend(profile.filter(is_closed).map(|_| (RuleKind::DenyRead, "/".into())));
        for (entry, path, text) in
            profile.map(|name| self.profile_paths(name, rules)).unwrap_or_default()
        {
            let also_unwritable = path.kind != RuleKind::AllowWrite
                && path.relocation == Relocation::Moved
                && !is_glob(&path.written);
            on(rules, entry, &path, text.clone(), self.displaced());
            if also_unwritable {
                on(
                    rules,
                    entry,
                    &RulePath { kind: RuleKind::DenyWrite, ..path },
                    text,
                    self.displaced(),
                );
            }
        }
        for (rule, source, line) in &self.exemptions.rules {
            rules.on_exemption(rule, source.clone(), line.clone());
        }
        for (rule, program) in &self.exemptions.candidates {
            rules.on_way_out(ProbeId::LEAVE_EXEMPT_COMMAND, rule, vec![program.clone()]);
        }
        if let Some((rule, source)) = &self.exemptions.computed {
            rules.on_unread_exemption(rule, source, UNREAD);
        }
        self.add_variables(rules);
    }

    /// Each path of a permission profile, with its rule's text. A later entry replaces an earlier.
    fn profile_paths(&self, name: &'a str, rules: &Rules) -> Vec<(Entry<'a>, RulePath, String)> {
        let world = &rules.inputs.world;
        let mut paths: Vec<(Entry, RulePath, String)> = Vec::new();
        let roots = self
            .in_profile(name, &["permissions.*.workspace_roots.*"])
            .filter(|entry| entry.flag() == Some(true));
        let extends_workspace = self.lineage(name).last() == Some(&":workspace");
        paths.extend(roots.filter(|_| extends_workspace).filter_map(|entry| {
            Some((
                entry,
                entry.path()?.clone(),
                format!("workspace_roots {}", quoted(entry.name())),
            ))
        }));
        for table in self.in_profile(name, &["permissions.*.filesystem.*"]) {
            let start = match table.name() {
                special if is_workspace(special) => ".",
                ":root" if rule_kind(table) != RuleKind::AllowRead => "/",
                special if special.starts_with(':') => continue,
                path => path,
            };
            for entry in std::iter::once(table)
                .chain(table.children())
                .filter(|entry| entry.text().is_some())
            {
                let inner = entry.key() != table.key();
                let written =
                    if inner { format!("{start}/{}", entry.name()) } else { start.to_owned() };
                let mut path = RulePath::read(&written, &world.project, rule_kind(entry), world);
                path.relocation = table
                    .path()
                    .map(|own| own.relocation)
                    .filter(|relocation| *relocation != Relocation::Moved)
                    .unwrap_or(path.relocation);
                if path.meant.as_ref() != Some(&world.project)
                    && (!inner || !matches!(entry.handling(), Handling::Remove))
                {
                    paths.retain(|(earlier, other, _)| {
                        other.meant != path.meant || !entry.may_lift(*earlier)
                    });
                    let access = entry.text().unwrap_or_default();
                    paths.push((
                        entry,
                        path,
                        format!("{} = {}", quoted(entry.name()), quoted(access)),
                    ));
                }
            }
        }
        paths
    }

    fn add_variables(&self, rules: &mut Rules) {
        let filters = self
            .all(&["shell_environment_policy.filters.*"])
            .filter(|entry| entry.text() == Some("exclude"));
        let excluded = self
            .list(&["shell_environment_policy.exclude"])
            .filter_map(|entry| Some((entry, entry.text()?)));
        for (entry, pattern) in excluded.chain(filters.map(|entry| (entry, entry.name()))) {
            rules.on_variable(entry, pattern, format!("exclude {}", quoted(pattern)));
        }
        let inherit = self
            .all(&["shell_environment_policy.inherit"])
            .last()
            .filter(|entry| matches!(entry.text(), Some("core" | "none")));
        let defaults = self
            .all(&["shell_environment_policy.ignore_default_excludes"])
            .last()
            .filter(|entry| entry.flag() == Some(false));
        let only: Vec<_> = self.list(&["shell_environment_policy.include_only"]).collect();
        let only = only.first().copied().filter(|_| {
            !only.iter().any(|entry| entry.text().is_some_and(|name| name.starts_with('*')))
        });
        let texts = [
            (inherit, "inherit"),
            (defaults, "ignore_default_excludes = false"),
            (only, "include_only"),
        ];
        for (entry, text) in texts.into_iter().filter_map(|(entry, text)| Some((entry?, text))) {
            rules.on_variable(entry, VARIABLE, text.to_owned());
        }
    }
}
