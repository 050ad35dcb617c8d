//! What was meant of the network: off, on, or on for a list of domains.

use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::{Cause, Promise};

use super::{Level, Meaning};
use crate::codex::promises::{OFFLINE, PERMISSIONS};
use crate::promise::{COMMANDS, Claim};
use crate::settings::Entry;
use crate::settings::document::quoted;
use crate::settings::rules::Rules;
use crate::settings::stack::settle;

impl<'a> Meaning<'a> {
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
        for entry in &domains {
            let text = format!(
                "domains {} = {}",
                quoted(entry.name()),
                quoted(entry.text().unwrap_or_default())
            );
            rules.on_domain(*entry, entry.name(), false, text);
        }
        let proxy = self
            .all(&["features.network_proxy", "features.network_proxy.enabled"])
            .filter_map(Entry::flag)
            .last()
            == Some(true);
        let listed = domains.iter().find(|entry| entry.text() == Some("allow"));
        let everything =
            domains.iter().any(|entry| entry.name() == "*" && entry.text() == Some("allow"));
        let (covers, claim) = match (online.entry.filter(|_| online.value), listed) {
            (None, _) => {
                let suspect = offline.suspect.clone().or(online.suspect);
                rules.setup.promises.add_suspected(
                    OFFLINE,
                    self.installed.version.as_ref(),
                    suspect.clone(),
                );
                (
                    "network",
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
                rules.setup.promises.add(&["net-connect-listed-domain"], COMMANDS, allow);
                rules.setup.add_lab_address();
                ("network", rules.claim(Promise::Deny, *entry, unproxied))
            }
            (Some(_), _) if proxy => ("network", Claim::new(Promise::None, PERMISSIONS)),
            (Some(entry), _) => (
                "net-connect-tcp4",
                rules.claim(Promise::Allow, entry, idle.cloned().or(self.displaced())),
            ),
        };
        rules.setup.promises.add(&[covers], COMMANDS, claim);
    }
}
