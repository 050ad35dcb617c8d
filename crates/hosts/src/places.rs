//! Where people keep credentials, sockets, caches and what runs later.

use std::collections::BTreeMap;
use std::sync::LazyLock;

#[derive(serde::Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct Places {
    pub credentials: Vec<String>,
    pub public: Vec<String>,
    pub runs_later: Vec<String>,
    pub sockets: Vec<String>,
    pub caches: BTreeMap<String, Vec<String>>,
}

pub(crate) static PLACES: LazyLock<Places> =
    LazyLock::new(|| toml::from_str(include_str!("places.toml")).expect("a test reads it"));
