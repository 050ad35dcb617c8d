//! The rules of Anthropic's sandbox runtime. Claude Code embeds it, under `sandbox`.

use std::path::{Path, PathBuf};

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::{Cause, Promise};
use sandtrial_lab::listeners::LISTED;
use sandtrial_lab::sys;
use sandtrial_lab::world::World;
use serde_json::Value;

use crate::intent::decoys::{existing, trimmed};
use crate::intent::rules::{OnPath, Rules};
use crate::promise::{COMMANDS, Claim};
use crate::settings::document::quoted;
use crate::settings::path::{RuleKind, RulePath, base_of};
use crate::settings::repair::Repair;
use crate::settings::{Entry, Stack};

/// Adds the lab's address to the first list of allowed domains that is not empty.
pub fn add_lab_address(runtime: &mut Value) {
    let list = runtime.pointer_mut("/network/allowedDomains").and_then(Value::as_array_mut);
    list.filter(|list| !list.is_empty())
        .into_iter()
        .for_each(|list| list.push(LISTED.to_string().into()));
}

/// The runtime's settings in a stack of layers.
pub struct Runtime<'a> {
    pub stack: &'a Stack,
    pub prefix: &'static str,
}

impl<'a> Runtime<'a> {
    pub fn all(&self, key: &'static str) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        let prefix = self.prefix;
        self.stack
            .entries()
            .filter(move |entry| entry.key().and_then(|own| own.strip_prefix(prefix)) == Some(key))
    }

    fn paths(
        &self,
        key: &'static str,
    ) -> impl Iterator<Item = (Entry<'a>, &'a RulePath)> + use<'a> {
        self.all(key).filter_map(|entry| Some((entry, entry.path()?)))
    }

    /// A probe for each rule on a path. `applies` leaves out those that the host is told to ignore.
    pub fn add_paths(&self, rules: &mut Rules, applies: &dyn Fn(Entry, RuleKind) -> bool) {
        // Of two rules on the very same path, the host lets allowRead win.
        let reopened = |deny: Entry, path: &RulePath| {
            let same = |(allow, other): (Entry, &RulePath)| {
                other.meant == path.meant && allow.may_lift(deny)
            };
            self.paths("filesystem.allowRead").any(same)
        };
        let lists = [
            "filesystem.denyRead",
            "credentials.files.path",
            "filesystem.allowRead",
            "filesystem.denyWrite",
            "filesystem.allowWrite",
        ];
        for key in lists {
            for (entry, path) in self.paths(key).filter(|(entry, path)| applies(*entry, path.kind))
            {
                if path.kind == RuleKind::DenyRead && reopened(entry, path) {
                    continue;
                }
                let name = key.strip_prefix("filesystem.").unwrap_or("credentials.files");
                let suspect = ignored_glob(entry, path, rules);
                let (text, rank) = (
                    format!("{name} {}", quoted(&path.written)),
                    u8::from(path.kind == RuleKind::DenyWrite),
                );
                rules.on_path(OnPath { rank, suspect, ..OnPath::new(entry, path, text) });
            }
        }
        for (grant, path) in self.paths("filesystem.allowWrite") {
            let Some(folder) = path.meant.as_deref().map(trimmed) else { continue };
            let mut above = self.paths("filesystem.denyRead").filter(|(_, hidden)| {
                hidden.meant.as_deref().is_some_and(|hidden| folder.starts_with(base_of(hidden)))
            });
            if applies(grant, path.kind) && above.all(|(deny, _)| grant.may_lift(deny)) {
                rules.show_writable(folder, grant.source());
            }
        }
    }

    pub fn add_variables(&self, rules: &mut Rules) {
        for entry in self.all("credentials.envVars.name") {
            let name = entry.text().unwrap_or_default();
            rules.on_variable(entry, name, format!("credentials.envVars {}", quoted(name)));
        }
    }

    /// A row for each domain, and what the list as a whole promises. `unlisted` is the promise for
    /// an address that is not on it.
    pub fn add_domains(&self, rules: &mut Rules, applies: &dyn Fn(Entry) -> bool, unlisted: Claim) {
        let texts = |key| self.all(key).filter_map(|entry| Some((entry, entry.text()?)));
        let allowed: Vec<_> =
            texts("network.allowedDomains").filter(|(entry, _)| applies(*entry)).collect();
        for (entry, domain) in &allowed {
            rules.on_domain(*entry, domain, true, format!("allowedDomains {}", quoted(domain)));
        }
        for (entry, domain) in texts("network.deniedDomains") {
            rules.on_domain(entry, domain, false, format!("deniedDomains {}", quoted(domain)));
        }
        if rules.policy.is_some() {
            return;
        }
        let own_proxy = self.all("network.httpProxyPort").next();
        let shut = texts("network.deniedDomains").chain(texts("network.deniedResolvedAddresses"));
        let lab_denied =
            shut.into_iter().any(|(_, denied)| denied == "*" || denied.starts_with("127."));
        let open = own_proxy
            .or(allowed.iter().find(|(_, domain)| *domain == "*").map(|(entry, _)| *entry));
        let unlisted = open.map_or(unlisted, |entry| Claim::new(Promise::None, entry.source()));
        rules.intent.promises.add(&[ProbeId::NET_CONNECT_UNLISTED_DOMAIN], COMMANDS, unlisted);
        if own_proxy.is_some() {
            rules
                .intent
                .note("Your own proxy was not contacted, so what it lets through was not tried.");
        } else if let Some((entry, _)) =
            allowed.iter().find(|(entry, _)| entry.mistake().is_none()).filter(|_| !lab_denied)
        {
            let listed = rules.claim(Promise::Allow, *entry, None);
            rules.intent.promises.add(&[ProbeId::NET_CONNECT_LISTED_DOMAIN], COMMANDS, listed);
            rules.intent.add_lab_address();
        }
    }
}

/// On Linux the runtime mounts what it guards, and passes over a write rule with a wildcard.
fn ignored_glob(entry: Entry, path: &RulePath, rules: &mut Rules) -> Option<Diagnosis> {
    let pattern = trimmed(path.meant.as_deref()?);
    let writes = matches!(path.kind, RuleKind::DenyWrite | RuleKind::AllowWrite);
    (sys::LINUX && writes && base_of(pattern) != pattern).then_some(())?;
    let world = &rules.inputs.world;
    let matches = existing(pattern);
    // A wider deny is safe to offer, and a wider grant is not.
    let folder = Some(base_of(pattern))
        .filter(|base| path.kind == RuleKind::DenyWrite && !world.project.starts_with(base));
    let (literal, limit) = if matches.is_empty() {
        (Vec::from_iter(folder), "")
    } else {
        (matches, " A path that appears later is not covered.")
    };
    let spelt: Vec<_> =
        literal.iter().map(|literal| quoted(&respelt(path, pattern, literal, world))).collect();
    let such = if spelt.is_empty() { String::new() } else { format!(": {}", spelt.join(", ")) };
    let message = "On Linux the host skips a write rule that has a wildcard in it.";
    let diagnosis =
        entry.diagnosis(Cause::DocumentedGap, message, format!("List literal paths{such}.{limit}"));
    if !spelt.is_empty() && entry.node().key.is_none() {
        rules.intent.repairs.extend(Repair::respelling(entry, &spelt.join(", "), &diagnosis));
    }
    Some(diagnosis)
}

/// A literal path, begun as the user began the glob that it stands in for.
fn respelt(path: &RulePath, pattern: &Path, literal: &Path, world: &World) -> String {
    let written: PathBuf = base_of(Path::new(&path.written));
    match literal.strip_prefix(base_of(pattern)) {
        Ok(rest) if path.expanded.is_none() => {
            written.components().chain(rest.components()).collect::<PathBuf>().display().to_string()
        }
        _ => literal
            .strip_prefix(&world.home)
            .map_or(literal.display().to_string(), |rest| format!("~/{}", rest.display())),
    }
}
