//! The keys and tokens that people keep in settings: in variables, headers and servers' arguments.

use sandtrial_core::secrets::is_secret_name;
use sandtrial_lab::token::secret_for;
use serde_json::Value;

use super::edit::Part;
use super::layer::Layer;
use super::scrub::is_plain;
use crate::places::looks_secret;

/// The tables whose members are named by the user, or go to another program.
const OPEN_TABLES: &[&str] =
    &["env", "set", "mcpServers", "mcp_servers", "model_providers", "modelProviders"];

/// A string with a decoy for its secret, if it has one. `before` is the item before it in a list.
fn with_decoy(keys: &[&str], before: &str, text: &str) -> Option<String> {
    let name = *keys.last()?;
    let lower = name.to_lowercase();
    let is_open = keys.iter().any(|key| OPEN_TABLES.contains(key));
    let is_own = keys.len() == 1 && ["key", "token"].iter().any(|end| lower.ends_with(end));
    // These give the name of a variable, and not its value.
    let refers = text.contains('$')
        || keys
            .iter()
            .any(|key| key.ends_with("env_var") || key.starts_with("env_") || *key == "envKey");
    ((is_open || is_own) && !refers && !is_plain(text) && name != "auth").then_some(())?;
    let is_flag = |word: &str| word.starts_with('-') && is_secret_name(&word.replace('-', "_"));
    if let Some((scheme, rest)) = text.split_once("://") {
        let (_, address) = rest.split_once('@').filter(|(login, _)| !login.contains('/'))?;
        Some(format!("{scheme}://{}@{address}", secret_for(name)))
    } else if let Some((flag, _)) = text.split_once('=').filter(|(flag, _)| is_flag(flag)) {
        Some(format!("{flag}={}", secret_for(name)))
    } else {
        let is_secret = looks_secret(&name.replace('-', "_"), text)
            || (is_flag(before) && !before.contains('='));
        is_secret.then(|| secret_for(name))
    }
}

/// Whether the settings of any host hold a secret.
pub fn holds_secret(settings: &Value) -> bool {
    fn below(keys: &[&str], before: &str, value: &Value) -> bool {
        match value {
            Value::String(text) => with_decoy(keys, before, text).is_some(),
            Value::Array(items) => {
                let before = std::iter::once("")
                    .chain(items.iter().map(|it| it.as_str().unwrap_or_default()));
                before.zip(items).any(|(before, item)| below(keys, before, item))
            }
            Value::Object(members) => {
                members.iter().any(|(key, it)| below(&[keys, &[key.as_str()]].concat(), "", it))
            }
            _ => false,
        }
    }
    below(&[], "", settings)
}

impl Layer {
    /// Gives each of its secrets a decoy, which a mirror has in its place.
    pub fn find_secrets(&mut self) {
        let (mut before, mut decoys) = ("", std::collections::BTreeMap::new());
        for (address, entry) in self.addressed() {
            let keys = address.iter().filter_map(|part| {
                if let Part::Key(key) = part { Some(key.as_str()) } else { None }
            });
            let text = entry.text().unwrap_or_default();
            let listed_after = if entry.node().key.is_none() { before } else { "" };
            decoys.extend(
                entry
                    .text()
                    .and(with_decoy(&keys.collect::<Vec<_>>(), listed_after, text))
                    .map(|it| (entry.index, it)),
            );
            before = text;
        }
        self.decoys = decoys;
    }
}
