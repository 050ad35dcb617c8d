//! What was meant of the network: off, on, or on for a list of domains.

use sandtrial_core::catalogue::{ProbeId, Selector};
use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::{Cause, Group, Promise};

use super::{Level, Meaning};
use crate::intent::rules::Rules;
use crate::promise::{COMMANDS, Claim, When};
use crate::settings::Entry;
use crate::settings::document::quoted;
use crate::settings::stack::settle;

const PERMISSIONS: &str = "https://developers.openai.com/codex/permissions";

impl<'a> Meaning<'a> {
    /// The list of a managed policy, which gives commands those domains whatever the mode.
    pub(super) fn add_required_domains(&self, rules: &mut Rules) {
        if self.all(&["experimental_network.enabled"]).filter_map(Entry::flag).last() != Some(true)
        {
            return;
        }
        rules.intent.bare_proxy = true;
        for entry in self.all(&[
            "experimental_network.allowed_domains",
            "experimental_network.denied_domains",
            "experimental_network.domains.*",
        ]) {
            let Some(text) = entry.text() else { continue };
            let (domain, denied) = match entry.key() {
                Some("experimental_network.domains.*") => (entry.name(), text == "deny"),
                key => (text, key == Some("experimental_network.denied_domains")),
            };
            let (promise, word) =
                if denied { (Promise::Deny, "denies") } else { (Promise::None, "allows") };
            rules.on_domain(
                entry,
                domain,
                promise,
                format!("experimental_network {word} {}", quoted(domain)),
            );
        }
    }

    pub(super) fn add_network(
        &self,
        rules: &mut Rules,
        level: Level,
        offline: Claim,
        idle: Option<&Diagnosis>,
    ) {
        let profile = self.profile().and_then(Entry::text);
        let in_profile =
            |keys| profile.into_iter().flat_map(move |name| self.in_profile(name, keys));
        let by_mode =
            level == Level::Workspace && (profile.is_none() || self.displaced().is_some());
        let mut switches: Vec<_> = self
            .all(&["sandbox_workspace_write.network_access"])
            .filter(|_| by_mode)
            .chain(in_profile(&["permissions.*.network.enabled"]))
            .collect();
        switches.sort_by_key(|entry| entry.layer.scope);
        let online = settle(
            switches.into_iter().filter_map(|entry| Some((entry, entry.flag()?))),
            false,
            self.project_is_own(),
        );
        let domains: Vec<_> = in_profile(&["permissions.*.network.domains.*"])
            .chain(self.all(&["features.network_proxy.domains.*"]))
            .collect();

        let proxy = self
            .all(&["features.network_proxy", "features.network_proxy.enabled"])
            .filter_map(Entry::flag)
            .last()
            == Some(true);
        for entry in &domains {
            let text = format!(
                "domains {} = {}",
                quoted(entry.name()),
                quoted(entry.text().unwrap_or_default())
            );
            let promise = match entry.text() {
                _ if !proxy || !online.value => Promise::None,
                Some("allow") => Promise::Allow,
                _ => Promise::Deny,
            };
            rules.on_domain(*entry, entry.name(), promise, text);
        }
        self.add_required_domains(rules);
        let listed = domains.iter().find(|entry| entry.text() == Some("allow"));
        let everything =
            domains.iter().any(|entry| entry.name() == "*" && entry.text() == Some("allow"));
        let (covers, claim) = match (online.entry.filter(|_| online.value), listed) {
            (None, _) => {
                let suspect = offline.suspect.clone().or(online.suspect);
                rules.intent.promise_documented(self.inputs, When::SocketsShut, suspect.as_ref());
                (
                    Selector::from(Group::Network),
                    Claim {
                        source: online.entry.map(Entry::source).or(offline.source.clone()),
                        suspect,
                        ..offline
                    },
                )
            }
            (Some(_), Some(entry)) if !everything => {
                let message = "A domain list does nothing without features.network_proxy.";
                let unproxied = (!proxy).then(|| {
                    entry.diagnosis(
                        Cause::SettingsMistake,
                        message,
                        "Set network_proxy = true under [features].",
                    )
                });
                let allow = rules.claim(Promise::Allow, *entry, self.displaced());
                rules.intent.promises.add(&[ProbeId::NET_CONNECT_LISTED_DOMAIN], COMMANDS, allow);
                rules.intent.domain_list = true;
                (Selector::from(Group::Network), rules.claim(Promise::Deny, *entry, unproxied))
            }
            (Some(_), _) if proxy => {
                rules.intent.bare_proxy = true;
                (Selector::from(Group::Network), Claim::new(Promise::None, PERMISSIONS))
            }
            (Some(entry), _) => (
                ProbeId::NET_CONNECT_TCP4.into(),
                rules.claim(Promise::Allow, entry, idle.cloned().or(self.displaced())),
            ),
        };
        rules.intent.promises.add(&[covers], COMMANDS, claim);
    }
}
