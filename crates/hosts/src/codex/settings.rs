//! Finding the layers that Codex would read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandtrial_core::Reason;
use sandtrial_core::evidence::Obstacle;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::files::resolve;
use sandtrial_lab::world::World;

use super::exemptions::Exemptions;
use super::schema::{MODES, SCHEMA, handling};
use crate::context::Context;
use crate::settings::document::quoted;
use crate::settings::flags::{self, Flag, Known, Takes};
use crate::settings::managed::{self, Managed};
use crate::settings::stack::read_text;
use crate::settings::{Entry, Layer, Scope, Stack, Syntax, config_folder, helpers};

const MANAGED: &str = "/etc/codex";
const MANAGED_FILES: &[&str] = &["config.toml", "managed_config.toml", "requirements.toml"];
const PROFILE: &str = "/Library/Managed Preferences/com.openai.codex.plist";
pub(super) const BYPASS: &str = "--dangerously-bypass-approvals-and-sandbox";

const FLAGS: &[Known] = &[
    (&["--sandbox", "-s"], Takes::One),
    (&["--full-auto"], Takes::Nothing),
    (&[BYPASS, "--yolo"], Takes::Nothing),
    (&["--add-dir"], Takes::One),
    (&["--config", "-c"], Takes::One),
    (&["--profile", "-p"], Takes::One),
    (&["--ask-for-approval", "-a"], Takes::One),
    (&["--enable"], Takes::One),
    (&["--disable"], Takes::One),
    (&["--model", "-m"], Takes::One),
    (&["--ignore-rules"], Takes::Nothing),
    (&["--ignore-user-config"], Takes::Nothing),
    (&["--strict-config"], Takes::Nothing),
    (&["--skip-git-repo-check"], Takes::Nothing),
    (&["--json"], Takes::Nothing),
];

/// One of the user's flags, and the layer that says the same.
#[derive(Debug, Clone)]
pub(super) struct Passed {
    pub flag: Flag,
    pub layer: Option<Layer>,
}

/// All that one launch of Codex is given by its user.
#[derive(Debug, Clone, Default)]
pub(super) struct Settings {
    pub stack: Stack,
    pub passed: Vec<Passed>,
    /// `CODEX_HOME`, set or not.
    pub folder: PathBuf,
    /// The entries of `projects` that bear on this one: each path as it is spelt, and its level.
    pub trust: Vec<(String, String)>,
    /// The project's files that count for nothing, because it is not trusted.
    pub untrusted: Vec<PathBuf>,
    pub exemptions: Exemptions,
    pub managed: Option<Managed>,
    /// The name of each managed file in its folder.
    pub managed_names: BTreeMap<PathBuf, PathBuf>,
    pub obstacle: Option<Obstacle>,
}

impl Settings {
    /// Reads the managed layers and the flags, and with `own`, the user's and the project's files.
    pub fn read(context: &Context, world: &World, own: bool) -> Result<Self> {
        let flags = flags::parse(&context.options.host_args, FLAGS, "Codex")?;
        let folder = config_folder("CODEX_HOME", context)
            .filter(|_| own)
            .unwrap_or_else(|| world.home.join(".codex"));
        let mut settings = Self { folder, ..Self::default() };
        let names = |_: &Path| MANAGED_FILES.iter().map(PathBuf::from).collect();
        let managed = managed::files(context, Path::new(MANAGED), "toml", names, |file| {
            managed_name(file, context, world)
        })?;
        settings.managed_names = managed.into_iter().collect();
        for flag in flags {
            settings.take(flag, world)?;
        }
        let profile =
            || Reason::ManagedSettings.because(format!("{PROFILE} cannot be read or covered."));
        settings.obstacle = settings
            .read_files(context, world, own)
            .err()
            .or(Path::new(PROFILE).exists().then(profile));
        settings
            .stack
            .layers
            .iter_mut()
            .for_each(|layer| layer.scrub(|entry| handling(entry, world)));
        let binding: Vec<_> =
            SCHEMA.keys.iter().chain(SCHEMA.others).map(|(key, _)| *key).collect();
        settings.managed =
            Managed::needed(context, Path::new(MANAGED), &settings.stack.layers, &binding);
        Ok(settings)
    }

    pub fn flag(&self, name: &str) -> Option<&Flag> {
        self.passed.iter().map(|passed| &passed.flag).rfind(|flag| flag.name == name)
    }

    /// Why nothing can be tried, if the PATH that commands are given has a bwrap of the user's on
    /// it. Codex looks for bwrap there.
    pub fn own_helper(&self, world: &World) -> Option<Obstacle> {
        self.variables("PATH").find_map(|path| helpers::on_path(path, &["bwrap"], world))
    }

    /// The entries that give commands this variable, weakest first. No lab's copy has them.
    pub fn variables(&self, name: &'static str) -> impl Iterator<Item = Entry<'_>> {
        let all = self.stack.all("shell_environment_policy.set").flat_map(Entry::children);
        all.filter(move |variable| variable.name() == name)
    }

    /// The trust entries that are not spelt as their folders are. Codex may pass over those, so two
    /// worktrees with the same files need not get the same settings.
    pub fn odd_trust(&self) -> Vec<String> {
        let is_odd = |path: &&String| resolve(Path::new(path)).as_os_str() != path.as_str();
        self.trust.iter().map(|(path, _)| path).filter(is_odd).cloned().collect()
    }

    fn read_files(&mut self, context: &Context, world: &World, own: bool) -> Result<(), Obstacle> {
        let mut managed: Vec<_> = self.managed_names.iter().collect();
        managed.sort_by_key(|(_, name)| *name);
        for (file, name) in managed {
            let scope =
                if name == Path::new("config.toml") { Scope::System } else { Scope::Managed };
            self.stack.read(file, scope, &SCHEMA, context, world)?;
        }
        if !own {
            return Ok(());
        }
        let base = self.flag("--ignore-user-config").is_none().then(|| "config.toml".to_owned());
        let profile = self.flag("--profile").map(|flag| format!("{}.config.toml", flag.value()));
        for name in base.into_iter().chain(profile) {
            self.stack.read(&self.folder.join(name), Scope::User, &SCHEMA, context, world)?;
        }
        let heeds_rules = self.flag("--ignore-rules").is_none();
        if heeds_rules {
            self.exemptions.read(&self.folder, Scope::User, context, world)?;
        }
        if world.project != context.project {
            return Ok(());
        }
        let mut folders: Vec<_> = world
            .project
            .ancestors()
            .take_while(|at| at.starts_with(&world.repository.top))
            .collect();
        let bears =
            |path: &Path| folders.contains(&path) || path == world.repository.main_checkout();
        let entries = self.stack.texts("projects.*.trust_level").filter_map(|(entry, level)| {
            let path = entry.meaning().names.first().filter(|path| path.starts_with('/'))?;
            bears(&resolve(Path::new(path))).then(|| (path.clone(), level.to_owned()))
        });
        self.trust = entries.collect();
        while let Some(holder) = folders.pop() {
            let folder = holder.join(".codex");
            let file = folder.join("config.toml");
            if !self.is_trusted(holder, world) {
                self.untrusted.extend(file.exists().then_some(file));
                continue;
            }
            self.stack.read(&file, Scope::Project, &SCHEMA, context, world)?;
            if heeds_rules {
                self.exemptions.read(&folder, Scope::Project, context, world)?;
            }
        }
        Ok(())
    }

    /// Each folder's own entry decides, or else its repository's, or its main checkout's. This is
    /// what the user meant: the host gets the entries as they are spelt, and may read them otherwise.
    fn is_trusted(&self, folder: &Path, world: &World) -> bool {
        let level =
            |folder: &Path| self.trust.iter().rfind(|(path, _)| resolve(Path::new(path)) == folder);
        let deciding = [folder, &world.repository.top, world.repository.main_checkout()];
        deciding.into_iter().find_map(level).is_some_and(|(_, level)| level == "trusted")
    }

    /// A flag that says what a key would becomes a layer, so that both are read in one way.
    fn take(&mut self, flag: Flag, world: &World) -> Result<()> {
        let value = flag.value().to_owned();
        let config = |setting: String| Flag { name: "--config", values: vec![setting] };
        let is_word = value.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let flag = match flag.name {
            "--json" | "--skip-git-repo-check" | "--model" => return Ok(()),
            "--profile" | "--enable" | "--disable" if !is_word => {
                return Err(bad_input!("--host-arg: {} takes a plain name", flag.name));
            }
            "--sandbox" if !MODES.contains(&value.as_str()) => {
                return Err(bad_input!("--host-arg: --sandbox takes one of {}", MODES.join(", ")));
            }
            "--full-auto" => Flag { name: "--sandbox", values: vec!["workspace-write".to_owned()] },
            "--enable" | "--disable" => {
                config(format!("features.{value}={}", flag.name == "--enable"))
            }
            "--ask-for-approval" => config(format!("approval_policy={}", quoted(&value))),
            _ => flag,
        };
        let (key, setting) = flag.value().split_once('=').unwrap_or((flag.value(), ""));
        let texts = match flag.name {
            "--sandbox" => vec![format!("sandbox_mode = {}", quoted(flag.value()))],
            BYPASS => vec!["sandbox_mode = \"danger-full-access\"".to_owned()],
            "--add-dir" => {
                vec![format!("sandbox_workspace_write.writable_roots = [{}]", quoted(flag.value()))]
            }
            // What is not TOML, Codex takes for a string.
            "--config" => {
                vec![format!("{key} = {setting}"), format!("{key} = {}", quoted(setting))]
            }
            _ => Vec::new(),
        };
        let shown = if flag.name == "--config" { format!("-c {key}") } else { flag.shown() };
        let mut layer = texts.iter().find_map(|text| {
            Layer::parse(text.clone(), Syntax::Toml, &SCHEMA, Scope::Flag, &shown).ok()
        });
        layer.iter_mut().for_each(|layer| layer.scrub(|entry| handling(entry, world)));
        if !texts.is_empty() && layer.as_ref().is_none_or(|layer| !layer.scrubbed_keys().is_empty())
        {
            return Err(bad_input!(
                "--host-arg: {shown} may select a provider, a credential, a config folder or a command; only keys of the sandbox are passed"
            ));
        }
        layer.iter().for_each(|layer| self.stack.add(layer.clone()));
        self.passed.push(Passed { flag, layer });
        Ok(())
    }
}

/// Which managed file a lone one is: by its name, or else by its keys.
fn managed_name(file: &Path, context: &Context, world: &World) -> PathBuf {
    let text = read_text(file, Scope::Managed, context, world).ok().flatten().unwrap_or_default();
    let requires = file.ends_with("requirements.toml")
        || text.lines().any(|line| line.starts_with("allowed_") || line.starts_with("deny_read"));
    if requires { "requirements.toml".into() } else { "managed_config.toml".into() }
}

/// Reads bytes as settings, and makes their copy for a lab.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    crate::settings::fuzz(bytes, Syntax::Toml, &SCHEMA, handling);
}
