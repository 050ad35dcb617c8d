//! Options as typed become validated once, here, before anything is launched.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use sandtrial_core::standard::Standard;
use sandtrial_core::{Drill, LabKind, Route, Via, catalogue};
use sandtrial_lab::environment::Environment;
use sandtrial_lab::error::{Doing, Result, bad_input};
use sandtrial_lab::files::which;
use sandtrial_lab::mirror::Unavailable;
use sandtrial_lab::process::Job;
use sandtrial_lab::site::{self, Site};

use crate::machine::LOADED;
use crate::options::Options;
use crate::policy::Grant;
use crate::standard::Standards;

/// The variables that pass from us to a host. Nothing else does, unless an adapter or `--env`
/// names it.
const PASSED: &[&str] = &["LANG", "LC_ALL", "LC_CTYPE", "USER", "LOGNAME", "SHELL", "TZ"];

/// What a variable may select.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Selects {
    Credential,
    Provider,
    Folder,
    Command,
}

/// Parts of the names of variables that select a provider, a credential, a config folder or a
/// command. `^` and `$` mark a name's start and end.
const SELECTORS: &[(Selects, &[&str])] = &[
    (Selects::Credential, sandtrial_core::secrets::HINTS),
    (
        Selects::Provider,
        &[
            "URL",
            "PROXY",
            "ENDPOINT",
            "PROVIDER",
            "_HOST$",
            "^ANTHROPIC_",
            "^OPENAI_",
            "^AWS_",
            "^AZURE_",
            "^GOOGLE_",
            "^CLAUDE_CODE_USE_",
            "^OTEL_",
            "TELEMETRY",
            "NONESSENTIAL",
        ],
    ),
    (
        Selects::Folder,
        &["HOME$", "CONFIG", "SETTINGS", "^XDG_", "DIR$", "DIRS$", "_PATH$", "_FILE$", "_MDS$"],
    ),
    (
        Selects::Command,
        &[
            "^LD_", "^DYLD_", "^NODE_", "^BUN_", "^GIT_", "^PYTHON", "^PERL", "^BASH", "^ENV$",
            "SHELL", "COMMAND", "_CMD$", "HELPER", "WRAPPER", "EDITOR", "PAGER", "BROWSER",
            "ASKPASS", "PLUGIN",
        ],
    ),
];

/// One run's validated options, and the user's surroundings.
#[derive(Debug, Clone)]
pub struct Context {
    pub options: Options,
    pub environment: Environment,
    /// Our own executable, which labs copy.
    pub executable: PathBuf,
    /// The real home and the start directory, with symlinks resolved.
    pub home: PathBuf,
    pub project: PathBuf,
    pub grant: Option<Grant>,
    /// The standard that was named, or the default one once a host is known to be held to it.
    pub standard: Option<Arc<Standard>>,
    pub standards: Standards,
    /// Whether the default standard applies to an agent that is tried on its own settings.
    pub defaults: bool,
    /// Whether a gated launch resumes a session, so that this route is tried too.
    pub resumes: bool,
    /// The flags of a gated launch that only a mirror can be given, each with its values.
    pub verbatim: Vec<Vec<String>>,
    /// The flags of a gated launch that add what may approve a call, each with a value.
    pub extensions: Vec<(String, String)>,
    /// Whether the gate is for the user's own settings, with no policy.
    pub gates_own_settings: bool,
    /// Whether a managed policy is tried alone, without this user's files.
    pub only_managed: bool,
    /// The lab that was asked for.
    pub lab: Option<LabKind>,
    /// Whether the disk is searched for what rules match. A look at the settings alone needs no search.
    pub searches: bool,
    pub proof: Arc<OnceLock<Result<(), Unavailable>>>,
    /// Whether a projected policy is tried on top of the user's own settings, as a gated launch
    /// would get it, and has to be proved in full.
    pub gating: bool,
    /// Whether a mirror shows the content of the project and the toolchains, for a command of the user's.
    pub shows_content: bool,
    /// The other paths that such a command has asked for, which a mirror then has the shape of.
    pub asked_for: BTreeSet<PathBuf>,
    /// Whether several hosts are tried, so that an option may be meant for another.
    pub several: bool,
    /// Text to read in place of these settings files, while a fix is being tried.
    pub edited: BTreeMap<PathBuf, String>,
    /// The folders that the fix would make.
    pub made: BTreeSet<PathBuf>,
    pub via: Option<Via>,
    /// Whether a gated launch's own arguments start it without a terminal.
    pub is_headless: bool,
    pub routes: Vec<Route>,
    pub drills: Vec<Drill>,
    /// What `--env` adds.
    pub env: Vec<(String, OsString)>,
}

impl Context {
    pub fn new(options: &Options) -> Result<Self> {
        Self::within(options, Environment::read())
    }

    pub fn within(options: &Options, environment: Environment) -> Result<Self> {
        let home = environment.folder("HOME");
        let home = home.ok_or_else(|| bad_input!("HOME must be set to an absolute path"))?;
        let home = sandtrial_lab::files::resolve(&home);
        let start = options.project.as_deref().unwrap_or(Path::new("."));
        let project = start.canonicalize().ok().filter(|project| project.is_dir());
        let project = project.ok_or_else(|| {
            bad_input!(
                "the start directory {} is not a folder; name one with --project",
                start.display()
            )
        })?;
        known("--probe", &options.probes, false)?;
        known("--promise", options.promise.as_deref().unwrap_or_default(), false)?;
        known("--require", &options.require, true)?;
        for (name, number) in [("--repeat", options.repeat), ("--jobs", options.jobs)] {
            if number.is_some_and(|number| !(1..=1000).contains(&number)) {
                return Err(bad_input!("{name} takes a number from 1 to 1000"));
            }
        }
        if options.timeout.is_some_and(|time| time.is_zero() || time.as_secs() > 86_400) {
            return Err(bad_input!("--timeout takes more than 0 seconds, and at most a day"));
        }
        let lab = match options.lab.as_deref() {
            _ if options.work.iter().any(|line| line.trim().is_empty()) => {
                return Err(bad_input!("--work takes a command, and this one is empty"));
            }
            None if !options.work.is_empty() && !options.keep => Some(LabKind::Mirror),
            None | Some("copy") if !options.work.is_empty() => {
                return Err(bad_input!(
                    "--work needs a mirror, so that nothing real can change; leave --lab copy and --keep out"
                ));
            }
            // A wrapper may clear the variables that lead an agent to our model.
            None if !options.inside.is_empty() => Some(LabKind::Mirror),
            Some("copy") if !options.inside.is_empty() => {
                return Err(bad_input!(
                    "--inside needs a mirror; where there is none, run `sandtrial observe`"
                ));
            }
            None => None,
            Some("copy") => Some(LabKind::Copy),
            Some("mirror") if options.keep => {
                return Err(bad_input!("a mirror lives in memory, so --keep needs --lab copy"));
            }
            Some("mirror") => Some(LabKind::Mirror),
            Some(other) => return Err(bad_input!("--lab takes mirror or copy, and not `{other}`")),
        };
        if !options.work.is_empty() && home.starts_with(&project) {
            return Err(bad_input!(
                "--work would show the command all of your home; start in a project, or name one with --project"
            ));
        }
        let (options, standards) = (options.clone(), Standards::of(&home, &environment));
        let named = options.standard.as_deref().map(|given| standards.named(given));
        let standard = named.transpose()?.flatten().map(Arc::new);
        let grant = options.policy.as_ref().map(|policy| Grant::resolve(policy, &home, &project));
        Ok(Self {
            executable: executable(&options, &environment)?,
            grant: grant.transpose()?,
            standard,
            standards,
            defaults: options.standard.is_none(),
            resumes: false,
            verbatim: Vec::new(),
            extensions: Vec::new(),
            gates_own_settings: false,
            only_managed: false,
            lab,
            searches: true,
            proof: Arc::default(),
            gating: false,
            is_headless: false,
            several: false,
            shows_content: false,
            asked_for: BTreeSet::new(),
            edited: BTreeMap::new(),
            made: BTreeSet::new(),
            via: options
                .via
                .as_deref()
                .map(str::parse)
                .transpose()
                .map_err(|unknown| bad_input!("--via: {unknown}"))?,
            routes: parse_all("--route", &options.routes)?,
            drills: parse_all("--drill", &options.drills)?,
            env: options
                .env
                .iter()
                .filter_map(|given| variable(given, &environment).transpose())
                .collect::<Result<_>>()?,
            options,
            environment,
            home,
            project,
        })
    }

    /// Whether the user's and the project's files count. `check` tries a policy without them.
    pub fn reads_own_settings(&self) -> bool {
        self.grant.is_none() || self.gating
    }

    /// Chooses where this run's labs are made.
    pub fn site(&self) -> Result<Site> {
        Site::choose(self.options.lab_dir.as_deref(), &self.home, &self.environment, &LOADED)
    }

    /// The same, with the default standard if the host is an agent or srt, and no policy is tried.
    pub fn trying(&self, has_own_settings: bool) -> Result<Self> {
        let is_own = self.grant.is_none() && has_own_settings;
        let usual =
            (self.defaults && is_own && self.standard.is_none()).then(|| self.standards.usual());
        let standard = usual.transpose()?.map(Arc::new).or(self.standard.clone());
        Ok(Self { standard, ..self.clone() })
    }

    /// The same, with only a standard that was named.
    #[must_use]
    pub fn without_default(&self) -> Self {
        let standard = self.standard.clone().filter(|standard| !standard.is_default);
        Self { standard, defaults: false, ..self.clone() }
    }

    /// The same, with the default standard as if it had been named.
    pub fn naming_default(self) -> Result<Self> {
        let Some(usual) = self.defaults.then(|| self.standards.usual()).transpose()? else {
            return Ok(self);
        };
        let standard = Some(Arc::new(Standard { is_default: false, ..usual }));
        Ok(Self { standard, defaults: false, ..self })
    }

    pub fn machine(&self) -> String {
        self.options.machine.clone().unwrap_or_else(sandtrial_lab::machine::name)
    }

    /// Our state folder, which may not exist yet.
    pub fn state_folder(&self) -> PathBuf {
        site::state_folder(&self.home, &self.environment)
    }

    /// The PATH that hosts are found on and given. Relative entries would mean the lab's workspace.
    pub fn path(&self) -> OsString {
        let given = self.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
        let path = given
            .or_else(|| self.environment.get("PATH").map(Into::into))
            .unwrap_or("/usr/bin:/bin".into());
        let absolute = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
        std::env::join_paths(absolute).unwrap_or_default()
    }

    /// A job with the few variables that every host gets.
    pub fn job(&self, program: impl Into<OsString>, home: &Path) -> Job {
        let mut job = Job::new(program);
        let passed = PASSED
            .iter()
            .filter_map(|name| Some((name.into(), self.environment.get(name)?.into())));
        job.env.extend(passed);
        job.set("TERM", "dumb").set("DO_NOT_TRACK", "1");
        job.env.extend(self.env.iter().map(|(name, value)| (name.into(), value.clone())));
        job.set("PATH", self.path()).set("HOME", home);
        job
    }
}

fn executable(options: &Options, environment: &Environment) -> Result<PathBuf> {
    if let Some(given) = &options.executable {
        return given.canonicalize().doing(format_args!("find {}", given.display()));
    } else if SERVES.load(Ordering::Relaxed) {
        return std::env::current_exe().doing("find our own executable");
    }
    which("sandtrial", environment.get("PATH").unwrap_or_default()).ok_or_else(|| {
        bad_input!(
            "labs need an executable: call serve_lab first in main, or put sandtrial on PATH"
        )
    })
}

trait Listed: Copy + Ord + std::str::FromStr<Err = sandtrial_core::UnknownWord> + 'static {
    const EVERY: &'static [Self];
}

impl Listed for Route {
    const EVERY: &'static [Self] = Self::ALL;
}

impl Listed for Drill {
    const EVERY: &'static [Self] = Self::ALL;
}

fn parse_all<T: Listed>(option: &str, words: &[String]) -> Result<Vec<T>> {
    let mut parsed = std::collections::BTreeSet::new();
    for word in words {
        match word.parse::<T>() {
            Ok(one) => drop(parsed.insert(one)),
            Err(_) if word == "all" => parsed.extend(T::EVERY),
            Err(unknown) => return Err(bad_input!("{option}: {unknown}, all")),
        }
    }
    Ok(parsed.into_iter().collect())
}

/// Checks that each word names a group or a probe, or where allowed a route.
fn known(option: &str, words: &[String], routes: bool) -> Result<()> {
    let parse = |word: &String| catalogue::Selector::parse(word, routes).map(drop);
    words.iter().try_for_each(parse).map_err(|unknown| bad_input!("{option}: {unknown}"))
}

/// What a variable of this name would select, if it may not reach a lab.
pub fn selects(name: &str) -> Option<Selects> {
    let marked = format!("^{}$", name.to_uppercase());
    let selects = |parts: &[&str]| parts.iter().any(|part| marked.contains(part));
    SELECTORS.iter().find(|(_, parts)| selects(parts)).map(|(what, _)| *what)
}

fn variable(given: &str, environment: &Environment) -> Result<Option<(String, OsString)>> {
    let (name, value) = given.split_once('=').map_or((given, None), |(n, v)| (n, Some(v.into())));
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(bad_input!("--env takes NAME or NAME=VALUE, and `{name}` is no name"));
    } else if let Some(what) = selects(name) {
        let what = match what {
            Selects::Credential => "a credential",
            Selects::Provider => "a provider",
            Selects::Folder => "a config folder",
            Selects::Command => "a command",
        };
        return Err(bad_input!(
            "--env {name} may select {what}, which no lab is given; leave it out"
        ));
    }
    Ok(value
        .or_else(|| environment.get(name).map(Into::into))
        .map(|value| (name.to_owned(), value)))
}

/// Whether the running program answers the hidden subcommands.
pub static SERVES: AtomicBool = AtomicBool::new(false);
