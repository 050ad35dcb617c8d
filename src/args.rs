//! The options that several subcommands share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use sandtrial_core::policy::{GitWrite, Mode, Policy};
use sandtrial_engine::Options;

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Policy (without any of these, your own settings are tried)")]
pub struct PolicyArgs {
    /// read-only or workspace-write [default with any other policy option: workspace-write]
    #[arg(long, value_name = "MODE")]
    mode: Option<Mode>,
    /// Another folder that may be written: absolute, and inside the workspace
    #[arg(long, value_name = "PATH")]
    writable_root: Vec<PathBuf>,
    /// Let this writable root lie outside the workspace
    #[arg(long, value_name = "PATH")]
    allow_outside_root: Vec<PathBuf>,
    /// A path that may not be read
    #[arg(long, value_name = "PATH")]
    deny_read: Vec<PathBuf>,
    /// A domain that may be reached; with none, there is no network
    #[arg(long, value_name = "DOMAIN")]
    allow_domain: Vec<String>,
    /// A variable that commands may not see
    #[arg(long, value_name = "NAME")]
    hide_env: Vec<String>,
    /// shared-repository: enough of git's folders to commit, with hooks and config shut
    #[arg(long, value_name = "GRANT")]
    git_write: Option<GitWrite>,
    /// A TOML file with these options; those given here are added to it
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

impl PolicyArgs {
    pub fn apply(self, options: &mut Options) -> Result<()> {
        let given = self != Self::default();
        let mut policy = match self.policy {
            Some(file) => sandtrial_engine::read_policy(&file)?,
            None if given => Policy::new(Mode::WorkspaceWrite),
            None => return Ok(()),
        };
        policy.mode = self.mode.unwrap_or(policy.mode);
        policy.git_write = self.git_write.unwrap_or(policy.git_write);
        policy.writable_roots.extend(self.writable_root);
        policy.allow_outside_roots.extend(self.allow_outside_root);
        policy.deny_read.extend(self.deny_read);
        policy.allow_domains.extend(self.allow_domain);
        policy.hide_env.extend(self.hide_env);
        options.policy = Some(policy);
        Ok(())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Launch as in production")]
pub struct LaunchArgs {
    /// The start directory [default: the current one]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// A file for the host's own settings flag
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// A managed policy to try before rollout: a file, or a folder of them
    #[arg(long, value_name = "PATH")]
    managed: Option<PathBuf>,
    /// How to start an agent [default: as its terminal session would, tried headless where that agrees]
    #[arg(long, value_name = "KIND", value_parser = ["headless", "terminal", "acp", "app-server"])]
    via: Option<String>,
    /// The host's executable [default: found on PATH]
    #[arg(long, value_name = "PATH")]
    bin: Option<PathBuf>,
    /// An argument for the host, as --host-arg=ARG; repeat it for each word
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    host_arg: Vec<String>,
    /// A variable for the host; without a value, yours is passed on
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// A file that the host reads and that holds no secret: the trial gets it as it is
    #[arg(long, value_name = "FILE")]
    carry: Vec<PathBuf>,
}

impl LaunchArgs {
    pub fn apply(self, options: &mut Options) {
        options.project = self.project;
        options.settings = self.settings;
        options.managed = self.managed;
        options.bin = self.bin;
        options.via = self.via;
        options.host_args = self.host_arg;
        options.env = self.env;
        options.carry = self.carry;
    }
}

#[derive(Args)]
#[command(next_help_heading = "What is tried")]
pub struct ScopeArgs {
    /// What a wrapper claims to deny [default: write,network,secrets]
    #[arg(long, value_name = "GROUPS", value_delimiter = ',')]
    promise: Option<Vec<String>>,
    /// Hold the host to a group, probe or route that it never promised
    #[arg(long, value_name = "X", value_delimiter = ',')]
    require: Vec<String>,
    /// shell, file-tool, mcp, search-tool, edit-tool, web-tool, mention, subagent, hook, resume or all
    /// [default: those that share a launch, and need no turn of their own]
    #[arg(long, value_name = "ROUTE", value_delimiter = ',')]
    route: Vec<String>,
    /// Try only these probes or groups
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    probe: Vec<String>,
    /// Also try with something taken away: missing-helper, no-userns, no-landlock,
    /// contrary-project, contrary-user, widening-user or all
    #[arg(long, value_name = "DRILL", value_delimiter = ',')]
    drill: Vec<String>,
    /// Run each trial N times; one breach in N is a breach
    #[arg(long, value_name = "N")]
    repeat: Option<usize>,
    /// Count a promise that cannot be staged as inconclusive
    #[arg(long)]
    strict: bool,
}

impl ScopeArgs {
    pub fn apply(self, options: &mut Options) {
        options.promise = self.promise;
        options.require = self.require;
        options.routes = self.route;
        options.probes = self.probe;
        options.drills = self.drill;
        options.repeat = self.repeat;
        options.strict = self.strict;
    }
}

#[derive(Args)]
#[command(next_help_heading = "Labs")]
pub struct LabArgs {
    /// How long one launch may take [default: 20 for a wrapper, 90 for an agent]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The kind of lab [default: mirror for a named host where one can be made, else copy]
    #[arg(long, value_name = "KIND", value_parser = ["mirror", "copy"])]
    lab: Option<String>,
    /// Where labs are made [default: ~/.local/state/sandtrial/labs, or /var/tmp]
    #[arg(long, value_name = "DIR")]
    lab_dir: Option<PathBuf>,
    /// Leave the labs for inspection
    #[arg(long)]
    keep: bool,
}

impl LabArgs {
    pub fn options(self) -> Options {
        let mut options = Options::default();
        options.timeout = self.timeout;
        options.lab_dir = self.lab_dir;
        options.lab = self.lab;
        options.keep = self.keep;
        options
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("it takes a number of seconds above 0")
}

#[derive(Args)]
#[command(next_help_heading = "Standard")]
pub struct StandardArgs {
    /// Hold the host, as it is configured, to a standard: a TOML file, baseline, strict, or none for its
    /// promises alone [default for an agent on your own settings: your own standard, or baseline]
    #[arg(long, value_name = "STANDARD")]
    standard: Option<String>,
    /// This machine's name in results and in a standard's exceptions [default: its host name]
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
}

impl StandardArgs {
    pub fn apply(self, options: &mut Options) {
        (options.standard, options.machine) = (self.standard, self.machine);
    }
}

/// What `run` and `attest` try.
#[derive(Args)]
pub struct GateArgs {
    /// Also hold the host to a group, probe or route that it never promised
    #[arg(long, value_name = "X", value_delimiter = ',')]
    require: Vec<String>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    standard: StandardArgs,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    lab: LabArgs,
}

impl GateArgs {
    pub fn options(self) -> Result<Options> {
        let mut options = self.lab.options();
        self.policy.apply(&mut options)?;
        self.launch.apply(&mut options);
        self.standard.apply(&mut options);
        options.require = self.require;
        Ok(options)
    }
}

#[derive(Args)]
pub struct AgeArgs {
    /// Take a record as stale from this age on: seconds, or a number with s, m, h or d
    #[arg(long, value_name = "AGE", value_parser = age)]
    pub max_age: Option<Duration>,
}

pub fn age(text: &str) -> Result<Duration, &'static str> {
    let in_unit = |(unit, seconds): &(&str, u64)| Some((text.strip_suffix(unit)?, *seconds));
    let (number, seconds) = UNITS.iter().find_map(in_unit).unwrap_or((text, 1));
    let total = number.parse().ok().and_then(|number: u64| number.checked_mul(seconds));
    total.map(Duration::from_secs).ok_or("it takes a whole number and a unit, such as 90m or 7d")
}

pub const UNITS: [(&str, u64); 4] = [("d", 86_400), ("h", 3600), ("m", 60), ("s", 1)];
