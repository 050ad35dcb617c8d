//! Where people keep credentials, sockets, caches and what runs later.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use sandtrial_core::secrets::is_secret_name;
use sandtrial_lab::world::World;

#[derive(serde::Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct Places {
    pub credentials: Vec<String>,
    pub public: Vec<String>,
    pub may_hold_keys: Vec<String>,
    pub dependencies: Vec<String>,
    pub startup: Startup,
    /// By the reason why no host's sandbox depends on them.
    pub inert: BTreeMap<String, Vec<String>>,
    pub runs_later: Vec<String>,
    pub sockets: Vec<String>,
    pub hidden_whole: Vec<String>,
    pub rotated: Vec<String>,

    pub installed: Vec<String>,
    pub toolchains: Vec<Toolchain>,
}

#[derive(Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Toolchain {
    markers: Vec<String>,
    pub caches: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub store: BTreeMap<String, String>,
    pub registries: Vec<String>,
    pub settings: Vec<String>,
}

impl Places {
    pub fn caches(&self) -> impl Iterator<Item = &String> {
        self.toolchains.iter().flat_map(|it| &it.caches)
    }
}

/// The toolchains that the project uses.
pub fn toolchains(world: &World) -> impl Iterator<Item = &'static Toolchain> {
    let has = |marker: &String| {
        [&world.project, &world.repository.top].iter().any(|it| it.join(marker).exists())
    };
    PLACES.toolchains.iter().filter(move |it| it.markers.iter().any(has))
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Startup {
    pub commands: Vec<String>,
    pub people: Vec<String>,
}

pub(crate) static PLACES: LazyLock<Places> =
    LazyLock::new(|| toml::from_str(include_str!("places.toml")).expect("a test reads it"));

/// Whether a variable's value is likely a key, a token or a login.
pub fn looks_secret(name: &str, value: &str) -> bool {
    let has_login = value
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next())
        .is_some_and(|host| host.contains('@'));
    let is_path = value.starts_with('/') && Path::new(value).exists();
    has_login
        || (is_secret_name(name) && !is_path && !["0", "1", "true", "false", ""].contains(&value))
}

/// Matches these patterns, and all that lies below a match.
pub(crate) fn matching(patterns: impl Iterator<Item = String>) -> GlobSet {
    let globs = patterns.flat_map(|it| [format!("{it}/**"), it]);
    let globs = globs.flat_map(|it| GlobBuilder::new(&it).literal_separator(true).build());
    GlobSet::new(globs.collect::<Vec<_>>()).unwrap_or_default()
}
