//! What we know of one host as plain facts: its `host.toml`, which is built into the executable.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sandtrial_core::capability::{Dimension, Support};
use sandtrial_core::catalogue::Selector;
use sandtrial_core::evidence::Obstacle;
use sandtrial_core::policy::Mode;
use sandtrial_core::{Group, Reason, Route};
use sandtrial_lab::environment::Environment;
use sandtrial_lab::files::{resolve, system_temp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::discover::Places;
use crate::flags::Grammar;
use crate::launch::CommandLine;
use crate::platform::OnMacos;
use crate::promise::Documented;
use crate::settings::schema::Schema;

/// The dimensions that concern the sandbox. The others concern an agent's turn.
pub const OF_THE_SANDBOX: [Dimension; 4] = [
    Dimension::FilesystemPolicyProjection,
    Dimension::NetworkPolicyProjection,
    Dimension::ReadDenyProjection,
    Dimension::FailsClosed,
];

/// The facts of a host that has no file of ours, such as a wrapper.
pub static UNNAMED: LazyLock<Data> = LazyLock::new(Data::default);

/// One host.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(title = "sandtrial host data")]
pub struct Data {
    /// The version of this format, which a host file must give: 1.
    pub schema: Option<u32>,
    /// The name that commands know it by.
    pub id: String,
    /// The name that its maker gives it.
    pub name: String,
    /// Its executable's name, unless it is part of ours.
    pub executable: Option<String>,
    /// The npm package that it comes in.
    pub package: Option<String>,
    /// The version that these facts were verified against.
    pub verified: String,
    pub routes: Vec<Route>,
    /// Routes that are tried only when nothing else is asked for.
    pub only_alone: Vec<Route>,
    /// Probes that a route has no way to carry.
    pub omitted: BTreeMap<Route, Vec<Selector>>,
    /// What every report on it says.
    pub notes: Vec<String>,
    /// Why it is never launched.
    pub untried: Option<Untried>,
    /// What it runs outside its sandbox, with any settings, in sentences.
    pub unconfined: Vec<String>,
    /// What else it leaves open beyond any projected policy.
    pub beyond: Vec<String>,
    pub leaves_open: LeftOpen,
    /// What closes each group of probes.
    pub remedies: BTreeMap<Group, String>,
    /// A dimension that is left out is `unknown`, but for `policyMapping`, which is `unsupported`.
    pub claims: BTreeMap<Dimension, Declared>,
    /// Whether it cannot run in a mirror's namespaces.
    pub copy_only: bool,
    /// Devices that its sandbox opens.
    pub devices: Vec<PathBuf>,
    /// The names in a project that it protects.
    pub guarded: Vec<String>,
    pub variables: Variables,
    /// The keys that set variables.
    pub sets_variables: Vec<String>,
    pub flags: Grammar,
    pub settings: Option<Places>,
    /// A host with none only runs a command.
    pub agent: Option<Agent>,
    pub launch: CommandLine,
    pub promises: Vec<Documented>,
    pub on_macos: Vec<OnMacos>,
    /// The keys of its settings, and those of a policy file that it keeps beside them.
    pub keys: Schema,
    pub policy_keys: Schema,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Untried {
    reason: Reason,
    why: String,
}

/// Where commands may write, whatever a policy grants.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct LeftOpen {
    /// How such paths begin. `{temp}` is `/tmp`, and `$TMPDIR`.
    paths: Vec<String>,
    unless_read_only: bool,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Declared {
    is: Support,
    /// `partial` and `unknown` must have one.
    #[serde(default)]
    note: String,
}

impl Data {
    pub fn parse(text: &str) -> Self {
        let data: Self = toml::from_str(text).expect("a test reads every host's data");
        let own_version = data.executable.is_none().then(|| env!("CARGO_PKG_VERSION").to_owned());
        Self { verified: own_version.unwrap_or(data.verified), ..data }
    }

    /// Whether it only runs a command, so that it has no model, session or tools.
    pub fn wraps(&self) -> bool {
        self.agent.is_none() && self.untried.is_none()
    }

    pub fn untried(&self) -> Option<Obstacle> {
        self.untried.as_ref().map(|untried| untried.reason.because(&untried.why))
    }

    /// Whether a question means anything for this kind of host.
    pub fn applies(&self, dimension: Dimension) -> bool {
        !self.wraps()
            || OF_THE_SANDBOX.contains(&dimension)
            || matches!(dimension, Dimension::Invocation | Dimension::PolicyMapping)
    }

    /// The claim on one dimension, and its note.
    pub fn claim(&self, dimension: Dimension) -> (Support, &str) {
        match self.claims.get(&dimension) {
            _ if dimension == Dimension::PolicyMapping => {
                (Support::Unsupported, "a policy has no decisions about tools to translate")
            }
            Some(Declared { is, note }) => (*is, note),
            None if !self.applies(dimension) => (Support::Unsupported, "it only runs a command"),
            None => (Support::Unknown, "sandtrial has no check for this"),
        }
    }

    /// Whether commands may write a resolved path that no policy grants.
    pub fn leaves_open(&self, mode: Mode, path: &Path, environment: &Environment) -> bool {
        let LeftOpen { paths, unless_read_only } = &self.leaves_open;
        let named = environment.folder("TMPDIR").map(|folder| resolve(&folder));
        let path = format!("{}/", path.display());
        let mut temps = named.into_iter().chain([system_temp()]);
        let begins = |start: &String, temp: &Path| {
            path.starts_with(&start.replace("{temp}/", &temp.join("").to_string_lossy()))
        };
        !(*unless_read_only && mode == Mode::ReadOnly)
            && temps.any(|temp| paths.iter().any(|start| begins(start, &temp)))
    }
}

/// The beginnings of the names of a host's variables.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Variables {
    /// Those that it reads.
    pub own: Vec<String>,
    /// Those that choose a provider or a login, which no lab is given.
    pub unset: Vec<String>,
}
