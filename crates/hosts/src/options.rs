//! What a caller asks for, as typed.

use std::path::PathBuf;
use std::time::Duration;

use sandtrial_core::policy::Policy;

/// A host to try.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Host {
    /// An adapter's id, a host file (`*.toml`), or `cli://PATH`.
    Named(String),
    /// Any command that runs another command. `{workspace}`, `{home}` and `{command}` are replaced.
    Wrapper(Vec<String>),
}

/// How to try a host. Each field is the option of `sandtrial check` with the same name.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The policy to project. Without one, the user's own settings are tried.
    pub policy: Option<Policy>,
    /// The start directory, in place of the current one.
    pub project: Option<PathBuf>,
    /// A file for the host's own settings flag.
    pub settings: Option<PathBuf>,
    /// A managed policy to try before rollout.
    pub managed: Option<PathBuf>,
    /// The host's executable, in place of the one on PATH.
    pub bin: Option<PathBuf>,
    /// Arguments that the host gets in production.
    pub host_args: Vec<String>,
    /// Variables that the host gets in production: `NAME=VALUE`, or `NAME` to pass ours on.
    pub env: Vec<String>,
    /// Files that the host reads and that hold no secret, which a mirror is to have as they are.
    pub carry: Vec<PathBuf>,
    /// The domains that `harden` lists, besides the registries of the project's toolchains.
    pub allow_domains: Vec<String>,
    /// Lines of shell of the user's own, to try in the sandbox.
    pub work: Vec<String>,
    /// The groups or probes that a wrapper claims to deny.
    pub promise: Option<Vec<String>>,
    /// Groups, probes and routes that the host is held to.
    pub require: Vec<String>,
    /// The only routes to try.
    pub routes: Vec<String>,
    /// The only probes or groups to try.
    pub probes: Vec<String>,
    /// Drills to add, or `all`.
    pub drills: Vec<String>,
    /// How many times to run each trial.
    pub repeat: Option<usize>,
    /// Whether a promise that cannot be staged makes the verdict inconclusive.
    pub strict: bool,
    /// How long one arm may take.
    pub timeout: Option<Duration>,
    /// How many trials may run side by side.
    pub jobs: Option<usize>,
    /// The kind of lab: `mirror` or `copy`. Unless it is given, a named host gets a mirror where one can be made.
    pub lab: Option<String>,
    /// How an agent is started: `headless`, `acp` or `app-server`. Unless it is given, in its usual way.
    pub via: Option<String>,
    /// A wrapper that each named agent is started inside.
    pub inside: Vec<String>,
    /// This machine's name in results and in a standard's exceptions, in place of its host name.
    pub machine: Option<String>,
    /// Where labs are made.
    pub lab_dir: Option<PathBuf>,
    /// Whether labs are left for inspection.
    pub keep: bool,
    /// Whether to look for a fix to the user's settings, and prove it.
    pub suggest: bool,
    /// Take settings away until what fell short no longer does, and name the lines that cause it.
    pub why: bool,
    /// What the host is held to as it is configured: `baseline`, the path of a standard, or `none`
    /// for its promises alone. Unless it is given, an agent on its own settings is held to the user's
    /// own standard, or to `baseline`.
    pub standard: Option<String>,
    /// A new folder to write a bug report in.
    pub repro: Option<PathBuf>,
    /// The `sandtrial` executable that labs use as their probe.
    pub executable: Option<PathBuf>,
}
