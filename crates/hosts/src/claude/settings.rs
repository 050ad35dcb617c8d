//! Finding the layers that Claude Code would read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandtrial_core::Reason;
use sandtrial_core::evidence::Obstacle;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::files::resolve;
use sandtrial_lab::sys;
use sandtrial_lab::world::World;
use serde_json::json;

use super::schema::{MODES, SCHEMA};
use super::scrubbing::{handling, is_search_path, own_helper};
use super::temp::{self, Temp};
use crate::context::Context;
use crate::settings::flags::{self, Flag, Known, Takes};
use crate::settings::managed::{self, Managed};
use crate::settings::{Entry, Handling, Layer, Scope, Stack, Syntax, config_folder};

const MANAGED: &str =
    if sys::LINUX { "/etc/claude-code" } else { "/Library/Application Support/ClaudeCode" };
pub(super) const CONFIG_FOLDER: &str = "CLAUDE_CONFIG_DIR";
const PROFILE: &str = "/Library/Managed Preferences/com.anthropic.claudecode.plist";

/// The flags that stand for a key under `permissions`.
pub(super) const PERMISSION_FLAGS: &[(&str, &str)] = &[
    ("--allowedTools", "allow"),
    ("--disallowedTools", "deny"),
    ("--add-dir", "additionalDirectories"),
    ("--permission-mode", "defaultMode"),
];

const FLAGS: &[Known] = &[
    (&["--allowedTools", "--allowed-tools"], Takes::Many),
    (&["--disallowedTools", "--disallowed-tools"], Takes::Many),
    (&["--add-dir"], Takes::Many),
    (&["--permission-mode"], Takes::One),
    (&["--dangerously-skip-permissions"], Takes::Nothing),
    (&["--allow-dangerously-skip-permissions"], Takes::Nothing),
    (&["--settings"], Takes::One),
    (&["--setting-sources"], Takes::One),
    (&["--model"], Takes::One),
    (&["--effort"], Takes::One),
    (&["--verbose"], Takes::Nothing),
    (&["--disable-slash-commands"], Takes::Nothing),
];

/// All that one launch of Claude Code is given by its user.
#[derive(Debug, Clone, Default)]
pub(super) struct Settings {
    pub stack: Stack,
    /// The flags that go to the host as they are.
    pub plain: Vec<Flag>,
    /// `CLAUDE_CONFIG_DIR`, if it is set.
    pub config_folder: Option<PathBuf>,
    pub trusted: bool,
    pub temps: Vec<Temp>,
    pub managed: Option<Managed>,
    /// The name of each managed file in its folder.
    pub managed_names: BTreeMap<PathBuf, PathBuf>,
    pub obstacle: Option<Obstacle>,
}

impl Settings {
    /// Reads the managed layer and the flags, and with `own`, the user's and the project's files.
    pub fn read(context: &Context, world: &World, own: bool) -> Result<Self> {
        let flags = flags::parse(&context.options.host_args, FLAGS, "Claude Code")?;
        let config_folder = config_folder(CONFIG_FOLDER, context).filter(|_| own);
        let mut settings = Self { config_folder, ..Self::default() };
        let mut files = Vec::new();
        if own {
            let sources =
                flags.iter().rfind(|flag| flag.name == "--setting-sources").map(Flag::value);
            let wanted = |name| {
                sources.is_none_or(|list| list.split(',').any(|source| source.trim() == name))
            };
            files.extend(wanted("user").then(|| (settings.user_file(world), Scope::User)));
            if world.project == context.project {
                files.extend(
                    wanted("project")
                        .then(|| (world.project.join(".claude/settings.json"), Scope::Project)),
                );
                let mut folders = vec![&*world.project, world.repository.main_checkout()];
                folders.dedup();
                let local = folders
                    .iter()
                    .map(|folder| (folder.join(".claude/settings.local.json"), Scope::Local));
                files.extend(local.filter(|_| wanted("local")));
            }
        }
        let given = flags.iter().rfind(|flag| flag.name == "--settings").map(Flag::value);
        match given.filter(|given| given.trim_start().starts_with('{')) {
            Some(inline) => settings.add_flag("--settings", inline.to_owned())?,
            None => {
                let file = given
                    .map(|file| context.project.join(file))
                    .or(context.options.settings.clone());
                files.extend(
                    file.map(|file| flags::existing_file(&file))
                        .transpose()?
                        .map(|file| (file, Scope::Flag)),
                );
            }
        }
        let managed = managed::files(context, Path::new(MANAGED), "json", managed_names, |_| {
            "managed-settings.json".into()
        })?;
        files.extend(managed.iter().map(|(file, _)| (file.clone(), Scope::Managed)));
        settings.managed_names = managed.into_iter().collect();
        let read = files.iter().try_for_each(|(file, scope)| {
            settings.stack.read(file, *scope, &SCHEMA, context, world)
        });
        let profile =
            || Reason::ManagedSettings.because(format!("{PROFILE} cannot be read or covered."));
        settings.obstacle = read.err().or(Path::new(PROFILE).exists().then(profile));
        flags.into_iter().try_for_each(|flag| settings.take(flag))?;
        let layers = &mut settings.stack.layers;
        let strongest = layers.iter().rposition(|layer| {
            layer.first_fatal_error().is_none() && layer.entries().any(is_search_path)
        });
        for (index, layer) in layers.iter_mut().enumerate() {
            let outranked = |entry: Entry| is_search_path(entry) && strongest > Some(index);
            layer.scrub(
                |entry| if outranked(entry) { Handling::Remove } else { handling(entry, world) },
            );
        }
        settings.managed = Managed::needed(
            context,
            Path::new(MANAGED),
            &settings.stack.layers,
            &["sandbox", "permissions", "allowManagedPermissionRulesOnly", "disableAllHooks"],
        );
        settings.trusted = settings.stack.layers.iter().any(|layer| layer.scope == Scope::Project)
            && settings.is_trusted(world);
        settings.temps = temp::find(&settings.stack, world);
        Ok(settings)
    }

    /// Why a lab's copy of these settings would not stand for them.
    pub fn untriable(&self, world: &World) -> Option<Obstacle> {
        let user_file = self.user_file(world);
        let moves_settings = |(entry, folder): &(Entry, &str)| {
            entry.name() == CONFIG_FOLDER
                && resolve(&world.project.join(folder).join("settings.json")) != resolve(&user_file)
        };
        let moved = self.stack.texts("env.*").find(moves_settings).map(|(entry, _)| {
            Reason::CannotStage.because(format!(
                "{} sets {CONFIG_FOLDER}, so the host may change to another user file as it starts. \
                 Set that variable in your shell in its place.",
                entry.source()
            ))
        });
        self.stack.entries().find_map(|entry| own_helper(entry, world)).or(moved)
    }

    /// The permission mode.
    pub fn mode(&self) -> &str {
        self.stack.texts("permissions.defaultMode").last().map_or("default", |(_, mode)| mode)
    }

    /// Whether no approval of ours gets a command past the mode.
    pub fn mode_needs_a_model(&self) -> bool {
        ["auto", "plan"].contains(&self.mode())
    }

    pub fn user_file(&self, world: &World) -> PathBuf {
        self.config_folder
            .clone()
            .unwrap_or_else(|| world.home.join(".claude"))
            .join("settings.json")
    }

    /// The file in which it remembers the projects that are trusted.
    pub fn state_file(&self, world: &World) -> PathBuf {
        self.config_folder.as_ref().unwrap_or(&world.home).join(".claude.json")
    }

    fn add_flag(&mut self, name: &str, text: String) -> Result<()> {
        let layer = Layer::parse(text, Syntax::Json, &SCHEMA, Scope::Flag, name);
        self.stack.add(layer.map_err(|obstacle| bad_input!("--host-arg {}", obstacle.detail))?);
        Ok(())
    }

    /// A flag that says what a key would becomes a layer, so that both are read in one way.
    fn take(&mut self, flag: Flag) -> Result<()> {
        let key = PERMISSION_FLAGS.iter().find(|(name, _)| *name == flag.name).map(|(_, key)| *key);
        let (key, value) = match (flag.name, key) {
            ("--settings" | "--verbose", _) => return Ok(()),
            ("--dangerously-skip-permissions", _) => ("defaultMode", json!("bypassPermissions")),
            (_, Some("defaultMode")) if !MODES.contains(&flag.value()) => {
                return Err(bad_input!(
                    "--host-arg: --permission-mode takes one of {}",
                    MODES.join(", ")
                ));
            }
            (_, Some(key @ "defaultMode")) => (key, json!(flag.value())),
            (_, Some(key @ "additionalDirectories")) => (key, json!(flag.values)),
            (_, Some(key)) => (key, flag.values.iter().flat_map(|list| rules_in(list)).collect()),
            (_, None) => {
                self.plain.push(flag);
                return Ok(());
            }
        };
        self.add_flag(flag.name, json!({"permissions": {key: value}}).to_string())
    }

    /// Only the trust entries are taken from the state file, and nothing of it reaches a lab.
    fn is_trusted(&self, world: &World) -> bool {
        #[derive(serde::Deserialize)]
        struct State {
            projects: BTreeMap<PathBuf, Project>,
        }
        #[derive(serde::Deserialize)]
        struct Project {
            #[serde(default, rename = "hasTrustDialogAccepted")]
            trusted: bool,
        }
        let file = Some(self.state_file(world))
            .filter(|file| file.is_file())
            .and_then(|file| std::fs::File::open(file).ok());
        let state = file.and_then(|file| {
            serde_json::from_reader::<_, State>(std::io::BufReader::new(file)).ok()
        });
        let mut folders = world.project.ancestors().chain([world.repository.main_checkout()]);
        state.is_some_and(|state| {
            folders.any(|folder| state.projects.get(folder).is_some_and(|project| project.trusted))
        })
    }
}

fn managed_names(folder: &Path) -> Vec<PathBuf> {
    let drop_ins = managed::listed(folder, "managed-settings.d", "json");
    std::iter::once("managed-settings.json".into()).chain(drop_ins).collect()
}

/// The rules in a list that is split at commas and spaces, except within brackets.
fn rules_in(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let splits = move |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0 && (c == ',' || c == ' ')
    };
    list.split(splits).filter(|rule| !rule.is_empty())
}

/// Reads bytes as settings, and makes their copy for a lab.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    crate::settings::fuzz(bytes, Syntax::Json, &SCHEMA, handling);
}
