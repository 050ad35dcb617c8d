//! The rules of Anthropic's sandbox runtime. Claude Code embeds it, under `sandbox`.

use std::path::{Path, PathBuf};

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::{Cause, Promise};
use sandtrial_lab::listeners::LISTED;
use sandtrial_lab::world::World;
use serde_json::Value;

use crate::intent::decoys::stands_for_a_file;
use crate::intent::rules::{OnPath, Rules};
use crate::promise::{COMMANDS, Claim, TOOLS};
use crate::remedy::portable;
use crate::settings::document::quoted;
use crate::settings::path::{RuleKind, RulePath, base_of, trimmed};
use crate::settings::repair::Repair;
use crate::settings::{Entry, Stack};

/// Adds the lab's address to the first list of allowed domains that is not empty.
pub fn add_lab_address(runtime: &mut Value) {
    let list = runtime.pointer_mut("/network/allowedDomains").and_then(Value::as_array_mut);
    if let Some(list) = list.filter(|list| !list.is_empty()) {
        list.push(LISTED.to_string().into());
    }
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

    /// The strings of a list whose items are strings, or tables that hold them under `member`.
    fn listed(
        &self,
        key: &'static str,
        member: &'static str,
    ) -> impl Iterator<Item = (Entry<'a>, Entry<'a>)> + use<'a> {
        self.all(key).flat_map(move |item| {
            let named = item.children().find(|child| child.name() == member);
            let inner = named.into_iter().flat_map(|named| named.children().chain([named]));
            inner.chain([item]).filter(|it| it.text().is_some()).map(move |entry| (item, entry))
        })
    }

    fn paths(
        &self,
        key: &'static str,
    ) -> impl Iterator<Item = (Entry<'a>, &'a RulePath)> + use<'a> {
        self.listed(key, "path").filter_map(|(_, entry)| Some((entry, entry.path()?)))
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
        let (world, mut absent) = (&rules.inputs.world, Vec::new());
        let lists = [
            "filesystem.denyRead",
            "credentials.files.path",
            "filesystem.allowRead",
            "filesystem.denyWrite",
            "filesystem.allowWrite",
            "filesystem.deny",
            "filesystem.allow",
        ];
        for key in lists {
            for (item, entry) in self.listed(key, "path") {
                let Some(path) = entry.path() else { continue };
                // A plain `deny` shuts both ways, unless it says which.
                let kinds = match key {
                    "filesystem.deny" if item.member("access").is_some() => {
                        vec![RuleKind::DenyWrite]
                    }
                    "filesystem.deny" => vec![RuleKind::DenyRead, RuleKind::DenyWrite],
                    _ => vec![path.kind],
                };
                for kind in kinds.into_iter().filter(|kind| applies(entry, *kind)) {
                    let path = &RulePath { kind, ..path.clone() };
                    if kind == RuleKind::DenyRead && reopened(entry, path) {
                        continue;
                    }
                    let name = key.strip_prefix("filesystem.").unwrap_or("credentials.files");
                    let mut rule =
                        OnPath::new(entry, path, format!("{name} {}", quoted(&path.written)));
                    rule.rank = u8::from(kind == RuleKind::DenyWrite);
                    rule.suspect = ignored_glob(entry, path, rules);
                    // An agent's own tools run outside this sandbox.
                    if key == "filesystem.denyRead" && rules.inputs.data.agent.is_some() {
                        rule.complement = read_rule(path, &rules.inputs.world);
                    }
                    rule.tried = if rule.complement.is_some() { TOOLS } else { COMMANDS };
                    let is_absent = |it: &&PathBuf| {
                        it.starts_with(&world.project) && base_of(it) == **it && !it.exists()
                    };
                    absent.extend(
                        path.meant
                            .as_ref()
                            .filter(is_absent)
                            .filter(|_| kind == RuleKind::DenyRead)
                            .map(|it| world.show(it)),
                    );
                    rules.on_path(rule);
                }
            }
        }
        if let Some(first) = absent.first() {
            rules.intent.known.notes.push(format!(
                "A file that does not exist yet, such as {first}, is hidden only from commands that start once it does. So one command can make it and read it."
            ));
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
        let listed = |keys: [&'static str; 2]| {
            keys.into_iter()
                .flat_map(|key| self.listed(key, "domain"))
                .filter_map(|(item, entry)| Some((item, entry, entry.text()?)))
        };
        // An entry that says more than a domain covers only some requests.
        let is_whole = |item: Entry| item.children().count() <= 1;
        let own_proxy = self.all("network.httpProxyPort").next();
        let mut allowed = Vec::new();
        let allows = listed(["network.allowedDomains", "network.allow"]);
        for (item, entry, domain) in allows.filter(|(_, entry, _)| applies(*entry)) {
            let is_promised = is_whole(item) && own_proxy.is_none();
            let promise = if is_promised { Promise::Allow } else { Promise::None };
            rules.on_domain(entry, domain, promise, format!("allowedDomains {}", quoted(domain)));
            allowed.extend((is_promised || domain == "*").then_some((entry, domain)));
        }
        let denies = listed(["network.deniedDomains", "network.deny"]);
        for (_, entry, domain) in denies.filter(|(item, ..)| is_whole(*item)) {
            let text = format!("deniedDomains {}", quoted(domain));
            rules.on_domain(entry, domain, Promise::Deny, text);
        }
        if rules.policy.is_some() {
            return;
        }
        let shut = texts("network.deniedDomains").chain(texts("network.deniedResolvedAddresses"));
        let lab_denied = shut.into_iter().any(|(_, denied)| {
            denied == "*" || (denied.starts_with("127.") && !rules.inputs.world.is_mirror)
        });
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
            rules.intent.domain_list = true;
        }
    }
}

/// On Linux the runtime mounts what it guards, and passes over a write rule with a wildcard.
fn ignored_glob(entry: Entry, path: &RulePath, rules: &mut Rules) -> Option<Diagnosis> {
    let pattern = trimmed(path.meant.as_deref()?);
    let writes = matches!(path.kind, RuleKind::DenyWrite | RuleKind::AllowWrite);
    (cfg!(target_os = "linux") && writes && base_of(pattern) != pattern).then_some(())?;
    let world = &rules.inputs.world;
    // A list that is not whole would pass for a fix, and leave some of them open.
    let matches = Some(rules.inputs.matches.of(pattern))
        .filter(|all| all.len() <= 50 && !rules.inputs.matches.is_cut(pattern))
        .unwrap_or_default();
    // A wider deny is safe to offer, and a wider grant is not.
    let folder = Some(base_of(pattern)).filter(|base| {
        path.kind == RuleKind::DenyWrite
            && !world.project.starts_with(base)
            && !base_of(Path::new(&path.written)).as_os_str().is_empty()
    });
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
        Ok(rest)
            if path.expanded.is_none()
                && !(written.as_os_str().is_empty() && rest.as_os_str().is_empty()) =>
        {
            written.components().chain(rest.components()).collect::<PathBuf>().display().to_string()
        }
        _ => portable(literal, world),
    }
}

/// The permission rule that hides a path from Claude Code's own tools too.
fn read_rule(path: &RulePath, world: &World) -> Option<String> {
    let meant = trimmed(path.meant.as_deref()?);
    let shown = world.show(meant);
    let start = match shown.chars().next()? {
        '/' => "/",
        '~' => "",
        _ => "./",
    };
    let all = if base_of(meant) == meant && !stands_for_a_file(meant) { "/**" } else { "" };
    Some(format!("Read({start}{shown}{all})"))
}
