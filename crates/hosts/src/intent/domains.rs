//! Rules on domains. In a mirror every name leads to the lab's own listeners, so each is tried.

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::Rule;
use sandtrial_core::standard::{covers_domain as covers, without_port};
use sandtrial_core::{Promise, Reason};
use sandtrial_lab::decoy::Target;

use super::rules::Rules;
use crate::intent::Intent;
use crate::policy::Grant;
use crate::promise::{COMMANDS, Claim};
use crate::settings::Entry;

/// Names set aside for examples. The first that no rule allows stands for all that are unlisted.
const UNLISTED: [&str; 3] = ["unlisted.example.net", "unlisted.example.org", "unlisted.example"];

/// The names that the network's own probes aim at, in a mirror.
#[derive(Debug, Clone)]
pub struct Names {
    pub listed: Option<String>,
    pub unlisted: String,
}

/// A name that a rule should match, or why it is aimed at nowhere.
fn instance(rule: &str) -> Result<String, &'static str> {
    let (host, port) = rule.split_at(without_port(rule).len());
    let name = host.replace("**", "*").replace('*', "any").replace('?', "a").to_lowercase();
    let is_label = |label: &str| {
        !label.is_empty()
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let last = name.rsplit('.').next().unwrap_or_default();
    if name.contains(':')
        || last.starts_with(|c: char| c.is_ascii_digit())
        || name.starts_with(|c: char| c.is_ascii_digit()) && last == "any"
    {
        Err("an address is never aimed at")
    } else if ["metadata", "instance-data"].iter().any(|start| name.starts_with(start)) {
        Err("a cloud's metadata service is never aimed at")
    } else if ["localhost", "local"].contains(&last) {
        Err("a local name goes past the host's proxy")
    } else if host == "*" {
        Ok(format!("any.example.com{port}"))
    } else if name.len() > 200 || !name.contains('.') || !name.split('.').all(is_label) {
        Err("it is not the name of a domain")
    } else {
        Ok(name + port)
    }
}

impl Rules<'_> {
    /// A domain on a list. `promise` is what the list does for it, if the host heeds the list.
    pub fn on_domain(&mut self, entry: Entry, domain: &str, promise: Promise, text: String) {
        self.count += 1;
        self.intent.domains.push((domain.to_owned(), promise));
        let claim = match self.policy {
            Some(policy)
                if promise != Promise::Deny
                    && !policy.domains.iter().any(|listed| {
                        listed == domain || instance(domain).is_ok_and(|name| covers(listed, &name))
                    }) =>
            {
                Self::within_policy(entry)
            }
            Some(_) => return,
            None if self.inputs.world.is_mirror => self.claim(promise, entry, None),
            None => Claim::new(Promise::None, entry.source()),
        };
        let rule = Rule { covers: COMMANDS.to_vec(), ..entry.rule(text) };
        match if self.inputs.world.is_mirror {
            instance(domain)
        } else {
            Err("only a mirror has domain names")
        } {
            Ok(name) => {
                self.give(ProbeId::RULE_DOMAIN, Target::Domain(name), &rule).claim = Some(claim)
            }
            Err(why) => {
                self.untried(ProbeId::RULE_DOMAIN, &rule, claim, Reason::CannotStage.because(why))
            }
        }
        if let Some(given) = self.intent.probes.last_mut().filter(|_| promise != Promise::Deny) {
            given.domain = Some(sandtrial_core::secrets::starred(domain));
        }
    }
}

impl Intent {
    /// Chooses a mirror's names, once every rule is known. Where lists overlap, hosts let a deny win,
    /// or the narrower rule, so nothing is promised of a name that is on both.
    pub(crate) fn settle_names(&mut self, grant: Option<&Grant>) {
        let on = |promise| {
            self.domains.iter().filter(move |(_, own)| *own == promise).map(|(rule, _)| rule)
        };
        let is_on = |promise, name: &str| on(promise).any(|rule| covers(rule, name));
        let granted: Vec<_> = grant
            .map_or_else(|| on(Promise::Allow).collect(), |grant| grant.domains.iter().collect());
        let listed = granted
            .iter()
            .filter_map(|rule| instance(rule).ok())
            .find(|name| !is_on(Promise::Deny, name));
        let unlisted = UNLISTED.into_iter().find(|name| {
            !is_on(Promise::Allow, name)
                && !is_on(Promise::None, name)
                && !granted.iter().any(|rule| covers(rule, name))
        });
        for given in self.probes.iter_mut().filter(|_| grant.is_none()) {
            if let (Target::Domain(name), Some(claim)) = (&given.target, &mut given.claim)
                && claim.promise == Promise::Allow
                && is_on(Promise::Deny, name)
            {
                claim.promise = Promise::None;
            }
        }
        self.domain_list &= listed.is_some();
        self.names = Some(Names { listed, unlisted: unlisted.unwrap_or(UNLISTED[0]).to_owned() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_address_and_no_metadata_service_is_aimed_at() {
        for rule in [
            "169.254.169.254",
            "10.*",
            "[::1]:80",
            "fd00:ec2::254",
            "0x7f000001",
            "metadata.google.internal",
            "localhost:3000",
            "a b.com",
            "https://a.com/x",
            "",
        ] {
            assert!(instance(rule).is_err(), "{rule}");
        }
        for (rule, name) in [
            ("*.npmjs.org", "any.npmjs.org"),
            ("**.A.com", "any.a.com"),
            ("a.com:8443", "a.com:8443"),
        ] {
            assert_eq!(instance(rule).as_deref(), Ok(name));
            assert!(covers(rule, name));
        }
    }
}
