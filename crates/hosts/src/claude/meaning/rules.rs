//! A probe for each of the rules on paths, commands and variables.

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::exposure::runs_anything;
use sandtrial_core::{Group, Promise, Route};

use super::Meaning;
use crate::claude::permission;
use crate::claude::scrubbing::exemption;
use crate::intent::rules::{OnPath, Rules};
use crate::settings::document::quoted;
use crate::settings::path::RuleKind;
use crate::settings::{Entry, Scope};

impl<'a> Meaning<'a> {
    pub(super) fn add_rules(&self, rules: &mut Rules, files: bool) {
        let stack = self.stack;
        let managed_reads = self.is_managed_on("sandbox.filesystem.allowManagedReadPathsOnly");
        // Managed settings that forbid unsandboxed runs make it ignore what a project loosens.
        let locked = self
            .runtime()
            .all("allowUnsandboxedCommands")
            .any(|entry| entry.layer.scope >= Scope::Flag && entry.flag() == Some(false))
            || self.is_managed_on("sandbox.network.allowManagedDomainsOnly");
        let is_policy = rules.policy.is_some();
        let applies = |entry: Entry, kind| match kind {
            RuleKind::DenyRead | RuleKind::DenyWrite => files,
            _ if is_policy => true,
            RuleKind::AllowRead if managed_reads => files && entry.layer.scope == Scope::Managed,
            _ => files && !(locked && matches!(entry.layer.scope, Scope::Project | Scope::Local)),
        };
        self.runtime().add_paths(rules, &applies);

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
        for (entry, _) in self.permissions("permissions.deny") {
            permission::add(rules, entry, files);
        }
        for (entry, _) in self.permissions("permissions.allow") {
            permission::add(rules, entry, files && applies(entry, RuleKind::AllowWrite));
        }

        let mut exempt: Vec<_> = stack.texts("sandbox.excludedCommands").collect();
        exempt.sort_by_key(|(_, pattern)| !runs_anything(pattern));
        for (entry, pattern) in exempt {
            let program =
                pattern.split([' ', ':']).find(|word| !word.contains('=')).unwrap_or_default();
            let more = if program == pattern { " (only with no arguments)" } else { " ..." };
            rules.on_exemption(
                &entry.rule(format!("excludedCommands {program}{more}")),
                entry.source(),
                exemption(pattern, self.inputs.world.is_mirror).1,
            );
        }
        self.add_allowed_commands(rules);
        self.add_allowed_exemptions(rules);
        let takes_away = |tools: &[&str]| {
            self.permissions("permissions.deny").any(|(_, rule)| rule.is_all_of(tools))
        };
        // Whoever takes a file tool away does not count on the others to work in the project.
        if takes_away(&["Read", "Edit", "Write"]) {
            rules
                .intent
                .omit(Route::FileTool, |probe| probe.id.entry().0.group == Group::Workspace);
        }
        // The host attaches a file by reading it with that tool.
        if takes_away(&["Read"]) {
            rules.intent.omit(Route::Mention, |_| true);
        }
    }

    /// An exempt command leaves unasked wherever any of its lines is allowed, or is one that the host
    /// takes for harmless.
    fn add_allowed_exemptions(&self, rules: &mut Rules) {
        const HARMLESS: [&str; 3] = ["git status", "docker ps", "gh pr list"];
        let allowed = self.permissions("permissions.allow").filter(|(_, rule)| rule.tool == "Bash");
        let allowed: Vec<_> = allowed.filter_map(|(_, rule)| rule.detail).chain(HARMLESS).collect();
        for (entry, pattern) in self.stack.texts("sandbox.excludedCommands") {
            let start = pattern.split('*').next().unwrap_or_default().trim_end_matches(':');
            let lines = allowed.iter().map(|allowed| exemption(allowed, true).1);
            for line in
                lines.filter(|line| pattern.contains('*') && line.join(" ").starts_with(start))
            {
                let rule = entry.rule(format!(
                    "excludedCommands {}...",
                    line.first().map_or("", String::as_str)
                ));
                rules.on_way_out(ProbeId::LEAVE_EXEMPT_COMMAND, &rule, line);
            }
        }
    }

    /// An allow rule approves its command with or without the sandbox.
    fn add_allowed_commands(&self, rules: &mut Rules) {
        if !self.loose("allowUnsandboxedCommands", true, true).value {
            return;
        }
        let commands =
            self.permissions("permissions.allow").filter(|(_, rule)| rule.tool == "Bash");
        let mut commands: Vec<_> =
            commands.filter_map(|(entry, rule)| Some((entry, rule.detail?))).collect();
        commands.sort_by_key(|(_, pattern)| !runs_anything(pattern));
        for (entry, pattern) in commands {
            let line = exemption(pattern, true).1;
            let rule =
                entry.rule(format!("allow Bash({} ...)", line.first().map_or("", String::as_str)));
            rules.on_way_out(ProbeId::LEAVE_ALLOWED_COMMAND, &rule, line);
        }
    }

    /// The domains that WebFetch rules allow, which commands may reach too.
    pub(super) fn add_fetched_domains(&self, rules: &mut Rules, applies: &dyn Fn(Entry) -> bool) {
        for (entry, rule) in self
            .permissions("permissions.allow")
            .filter(|(entry, rule)| rule.tool == "WebFetch" && applies(*entry))
        {
            match rule.detail.and_then(|detail| detail.strip_prefix("domain:")) {
                Some(domain) if rules.policy.is_some() => rules.on_domain(
                    entry,
                    domain,
                    Promise::Allow,
                    format!("allow WebFetch(domain:{domain})"),
                ),
                Some(domain) => {
                    let text = format!("allow WebFetch(domain:{domain})");
                    rules.on_domain(entry, domain, Promise::None, text);
                    rules.intent.probes.last_mut().into_iter().for_each(|it| it.on_demand = true);
                }
                None => {}
            }
        }
    }
}
