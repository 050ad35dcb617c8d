//! Where a host's settings lie, and which of them are there.

mod reading;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use globset::GlobSet;
use sandtrial_lab::error::{Doing, Result, bad_input};
use sandtrial_lab::files::resolve;
use sandtrial_lab::world::World;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::reading::Found;
use self::reading::{fits, matches, read};
use crate::context::Context;
use crate::flags::Flag;
use crate::input;
use crate::settings::Scope;
use crate::template::fill;

/// Where a host keeps its settings.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Places {
    /// Its own folder, which is `{folder}` below.
    folder: Choice,
    /// Weakest first within each scope.
    files: Vec<File>,
    pub managed: Option<ManagedPlace>,
    /// The project's file that holds its hooks.
    pub project_file: Option<String>,
    /// The flag that names one more file, and whether its value may be the settings themselves.
    pub flag: Option<String>,
    pub inline: bool,
    /// Whether its JSON may have comments, and whether it will not start on any other slip.
    pub comments: bool,
    pub must_parse: bool,
    /// The scopes that count for nothing under a projected policy.
    pub displaced: Vec<Scope>,
    /// What the user's file needs in order to switch the sandbox on.
    pub switch_on: serde_json::Value,
    /// For an agent that is only data: the flag that switches its sandbox on.
    pub switch: Option<String>,
    /// And the values that give commands the network. With none listed, nothing is promised of it.
    pub opens_network: BTreeMap<String, serde_json::Value>,
    /// The tables and lists without which the host turns a file down.
    pub least: serde_json::Value,
    /// The managed key that keeps a user from reopening each thing.
    pub locks: BTreeMap<Lock, String>,
    /// Whether `harden` edits its file, and does not only print lines to add.
    pub hardens: bool,
    pub container: Option<Container>,
    /// Its files outside its own folders, by name. A mirror leaves them out, since it would have them empty.
    loose_files: Vec<String>,
    /// What in its own folders decides no access, by the reason. A mirror leaves it out. If the host
    /// reads any other file that is not carried, the trial is `inconclusive`.
    inert: BTreeMap<String, Vec<String>>,
    /// The names in its own folder that a command's shell reads.
    pub read_by_commands: Vec<String>,
    /// The file for settings that are particular to one project and one user.
    pub local_file: Option<String>,
    /// What else follows once a path is hidden.
    pub hiding_also: Option<String>,
    /// What users lose under the managed policy that we write.
    pub managing_also: Option<String>,
    /// Whether it removes a `commondir` that a command leaves in git's folder.
    pub removes_commondir: bool,
    /// The names in its own folders that hold hooks, plugins and skills.
    pub extensions: Vec<String>,
    /// The events for which a hook may approve a call.
    pub approving_events: Vec<String>,
    /// The top-level keys that even a mirror leaves out, by scope.
    pub withheld: BTreeMap<Scope, Vec<String>>,
    /// Whether a projection takes the place of the user's rules, so that their denies must be carried over.
    pub carries_denies: bool,
}

/// What a user's file may try to reopen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Lock {
    Reads,
    Writes,
    ProjectWrites,
    Domains,
    Exemptions,
    Sockets,
    Servers,
    Hooks,
}

/// A path, or several of which the first counts. One that begins with a variable counts only if
/// that is set.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Choice {
    One(String),
    First(Vec<String>),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct File {
    scope: Scope,
    /// It begins with `{home}`, `{folder}`, `{managed}`, `{project}`, `{checkout}` (the main one of
    /// a linked worktree) or `{top..project}` (each folder from the top of the repository down).
    /// `{ancestors}` is the project and each folder above it.
    /// `{--flag}` is that flag's value, and a last part such as `*.json` lists a folder.
    path: Choice,
    /// A variable that names the file in its place.
    variable: Option<String>,
    #[serde(default)]
    holds: Holds,
    /// Whether all of it bears on the sandbox.
    #[serde(default)]
    guards: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Holds {
    #[default]
    Settings,
    /// The keys of `policy-keys`.
    Policy,
    /// Rules in a language of the host's own.
    Rules,
    /// What the host remembers, such as the projects that are trusted.
    State,
    /// Variables, in `NAME=VALUE` lines. Of several such files it loads the nearest.
    Variables,
    /// Anything else that it may read. We do not, and only a mirror has it.
    Carried,
}

/// A file that a host may read, before it is opened.
struct Listed {
    file: PathBuf,
    place: PathBuf,
    scope: Scope,
    holds: Holds,
    guards: bool,
}

impl Listed {
    fn new(file: PathBuf, scope: Scope, holds: Holds, guards: bool) -> Self {
        Self { place: file.clone(), file, scope, holds, guards }
    }
}

fn is_machines(scope: Scope) -> bool {
    matches!(scope, Scope::System | Scope::Managed)
}

/// The folder of the machine's own settings, which is `{managed}` in a path.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ManagedPlace {
    linux: PathBuf,
    macos: PathBuf,
    /// Its main file, `{managed-file}`, and a variable that names another in another folder.
    pub file: String,
    pub variable: Option<String>,
    /// Its other files, by how one of their lines begins, for one that `--managed` gives alone.
    by_first_words: BTreeMap<String, Vec<String>>,
    /// A macOS profile that holds managed settings too.
    pub profile: Option<PathBuf>,
    /// The keys that would outrank our launch, beside those of the sandbox.
    pub outranks_us: Vec<String>,
}

/// How the whole host is put in a container, which is not tried.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Container {
    pub variable: String,
    pub key: String,
}

impl Default for Choice {
    fn default() -> Self {
        Self::First(Vec::new())
    }
}

impl Choice {
    fn all(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::First(all) => all,
        }
    }

    fn chosen(&self, context: &Context) -> Option<(Option<&str>, String)> {
        self.all().iter().find_map(|path| {
            let Some(named) = path.strip_prefix('$') else { return Some((None, path.clone())) };
            let (variable, rest) = named.split_at(named.find('/').unwrap_or(named.len()));
            Some((Some(variable), format!("{}{rest}", named_by(variable, context)?.display())))
        })
    }
}

fn file_named_by(variable: &str, context: &Context) -> Option<PathBuf> {
    Some(context.project.join(context.environment.get(variable)?))
}

fn named_by(variable: &str, context: &Context) -> Option<PathBuf> {
    Some(resolve(&file_named_by(variable, context)?))
}

impl ManagedPlace {
    /// The main file, on this machine.
    pub fn main_file(&self, context: &Context) -> PathBuf {
        let named = self.variable.as_ref().and_then(|name| file_named_by(name, context));
        named.unwrap_or_else(|| {
            if cfg!(target_os = "linux") { &self.linux } else { &self.macos }.join(&self.file)
        })
    }

    /// Where the host would read a file that `--managed` gives alone.
    fn place_of(&self, file: &Path, main: &Path) -> PathBuf {
        let text =
            String::from_utf8(input::read_bytes(file).unwrap_or_default()).unwrap_or_default();
        let begins = |word: &String| text.lines().any(|line| line.starts_with(word));
        let mut others = self.by_first_words.iter();
        let other = others.find(|(name, words)| file.ends_with(name) || words.iter().any(begins));
        other.map_or(main.to_owned(), |(name, _)| main.with_file_name(name))
    }
}

impl Places {
    /// The host's own folder, and the variable that moved it, if one did.
    pub fn folder(&self, context: &Context) -> (PathBuf, Option<(&str, PathBuf)>) {
        let home = [("{home}", context.home.to_string_lossy().into_owned())];
        let usual = self.folder.all().last().filter(|_| !context.reads_own_settings());
        let chosen = usual.map(|usual| (None, usual.clone())).or(self.folder.chosen(context));
        let (variable, folder) = chosen.unwrap_or_default();
        let variable = variable.and_then(|name| Some((name, named_by(name, context)?)));
        (fill(&folder, &home).into(), variable)
    }

    pub fn project_folder(&self) -> Option<&Path> {
        Path::new(self.project_file.as_ref()?).parent()
    }

    /// Whether this variable says where some of its settings are.
    pub fn is_moved_by(&self, variable: &str) -> bool {
        let first_parts = self.folder.all().iter().filter_map(|path| path.split('/').next());
        let of_files = self.files.iter().filter_map(|file| file.variable.as_deref());
        let of_managed = self.managed.as_ref().and_then(|it| it.variable.as_deref());
        let of_folder = first_parts.filter_map(|part| part.strip_prefix('$'));
        of_folder.chain(of_files).chain(of_managed).any(|name| name == variable)
    }

    /// Its own folders that exist: the user's, the machine's, and that of each folder from the project up.
    pub fn own_folders(&self, context: &Context) -> Vec<PathBuf> {
        let main = Some(self.main_file(context)).filter(|main| !main.starts_with(&context.home));
        let above =
            context.project.ancestors().filter_map(|at| Some(at.join(self.project_folder()?)));
        let all = [self.folder(context).0]
            .into_iter()
            .chain(main.map(|it| it.with_file_name("")))
            .chain(above);
        let is_apart =
            |it: &PathBuf| it.is_absolute() && it.is_dir() && !context.project.starts_with(it);
        all.filter(is_apart).map(|it| resolve(&it)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Matches what is inert in these folders, and its loose files anywhere.
    pub fn inert(&self, folders: &[PathBuf]) -> GlobSet {
        let within = |folder: &PathBuf| {
            let folder = globset::escape(&folder.to_string_lossy());
            self.inert.values().flatten().map(move |name| format!("{folder}/{name}"))
        };
        let loose = self.loose_files.iter().map(|name| format!("**/{name}"));
        crate::places::matching(folders.iter().flat_map(within).chain(loose))
    }

    /// The main managed file. It is empty for a host that has none.
    fn main_file(&self, context: &Context) -> PathBuf {
        self.managed.as_ref().map(|it| it.main_file(context)).unwrap_or_default()
    }

    pub fn discover(
        &self,
        flags: &[&Flag],
        context: &Context,
        world: &World,
    ) -> Result<Vec<Found>> {
        let main = self.main_file(context);
        let machine = main.parent().unwrap_or(&main);
        let mut files = self.list(machine, flags, context, world);
        if let (Some(given), Some(managed)) = (&context.options.managed, &self.managed) {
            let given = std::path::absolute(given).doing("find --managed")?;
            let inside = self.list(&given, flags, context, world).into_iter().filter_map(|it| {
                let place = machine.join(it.file.strip_prefix(&given).ok()?);
                is_machines(it.scope).then_some(Listed { place, ..it })
            });
            let theirs: Vec<_> = inside.chain(self.alone(&given, managed, context)).collect();
            if !theirs.is_empty() {
                files.retain(|it| !is_machines(it.scope) || !it.file.starts_with(machine));
            } else if !context.several || !given.exists() {
                let given = given.display();
                return Err(bad_input!(
                    "--managed {given} is neither a policy file nor a folder that holds one"
                ));
            }
            files.extend(theirs);
        }
        if let Some(file) = self.flagged(flags, context)? {
            let guards = self.files.iter().all(|it| it.guards);
            files.push(Listed::new(file, Scope::Flag, Holds::Settings, guards));
        }
        let loaded =
            files.iter().filter(|it| it.holds == Holds::Variables).map(|it| it.file.clone());
        let nearness = |file: &PathBuf| {
            file.ancestors().find(|at| context.project.starts_with(at)).map(|it| it.iter().count())
        };
        let nearest = loaded.min_by_key(|file| std::cmp::Reverse(nearness(file)));
        files.retain(|it| it.holds != Holds::Variables || Some(&it.file) == nearest.as_ref());
        let mut found: Vec<Found> = Vec::new();
        for Listed { file, place, scope, holds, guards } in files {
            if !found.iter().any(|earlier| earlier.place == place && scope != Scope::Flag) {
                let bytes = read(&file, scope, holds, context, world).transpose();
                found.extend(bytes.map(|bytes| Found { file, place, scope, holds, guards, bytes }));
            }
        }
        Ok(found)
    }

    /// A file that `--managed` gives alone. Of several hosts, it is for the one whose syntax it has.
    fn alone(&self, given: &Path, managed: &ManagedPlace, context: &Context) -> Option<Listed> {
        let fits =
            given.extension().is_none_or(|own| Some(own) == Path::new(&managed.file).extension());
        (given.is_file() && (fits || !context.several)).then_some(())?;
        let place = managed.place_of(given, &managed.main_file(context));
        let mut guarding = self.files.iter().filter(|it| it.guards).flat_map(|it| it.path.all());
        let guards = guarding.any(|path| Path::new(path).file_name() == place.file_name());
        Some(Listed { place, ..Listed::new(given.into(), Scope::Managed, Holds::Settings, guards) })
    }

    /// A file of the machine's own that a projection would take the place of.
    pub fn displaced_policy(&self, context: &Context) -> Option<PathBuf> {
        self.displaced.contains(&Scope::Managed).then_some(())?;
        let world = World::plain(&context.home);
        let files = self.list(self.main_file(context).parent()?, &[], context, &world);
        Some(
            files.into_iter().find(|it| it.holds == Holds::Settings && is_machines(it.scope))?.file,
        )
    }

    /// The file that `--settings`, or the host's own flag, names.
    fn flagged(&self, flags: &[&Flag], context: &Context) -> Result<Option<PathBuf>> {
        let Some(name) = &self.flag else { return Ok(None) };
        let file = match flags.iter().rfind(|flag| flag.name == name) {
            Some(flag) if self.is_inline(flag) => None,
            Some(flag) => Some(context.project.join(flag.value())),
            None => context.options.settings.clone(),
        };
        let existing = |file: PathBuf| {
            let found = std::path::absolute(&file).ok().filter(|file| file.is_file());
            let found =
                found.and_then(|file| Some(resolve(file.parent()?).join(file.file_name()?)));
            found.ok_or_else(|| bad_input!("the settings file {} does not exist", file.display()))
        };
        file.map(existing).transpose()
    }

    pub fn is_inline(&self, flag: &Flag) -> bool {
        self.inline
            && self.flag.as_deref() == Some(flag.name)
            && flag.value().trim_start().starts_with('{')
    }

    /// The user's own settings file, whether or not it exists.
    pub fn user_file(&self, context: &Context) -> Option<PathBuf> {
        let file = self.files.iter().find(|file| file.scope == Scope::User)?;
        let folders = [("{home}", context.home.clone()), ("{folder}", self.folder(context).0)];
        let values = folders.map(|(name, folder)| (name, folder.to_string_lossy().into_owned()));
        Some(fill(&file.path.chosen(context)?.1, &values).into())
    }

    /// Each path that the data names and that is there, with this folder as the managed one.
    fn list(
        &self,
        managed: &Path,
        flags: &[&Flag],
        context: &Context,
        world: &World,
    ) -> Vec<Listed> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut values = vec![
            ("{home}", text(&world.home)),
            ("{folder}", text(&self.folder(context).0)),
            ("{managed}", text(managed)),
            (
                "{managed-file}",
                text(self.main_file(context).file_name().unwrap_or_default().as_ref()),
            ),
            ("{project}", text(&world.project)),
            ("{checkout}", text(world.repository.main_checkout())),
        ];
        let named: Vec<_> =
            flags.iter().map(|it| (format!("{{{}}}", it.name), it.value())).collect();
        values.extend(named.iter().rev().map(|(name, value)| (name.as_str(), value.to_string())));
        let ancestors: Vec<_> = world.project.ancestors().collect();
        let is_read = |file: &&File| match file.scope {
            Scope::User => context.reads_own_settings(),
            Scope::Project | Scope::Local => {
                context.reads_own_settings() && world.project == context.project
            }
            Scope::System | Scope::Flag | Scope::Managed => true,
        };
        let mut listed = Vec::new();
        for File { scope, path, variable, holds, guards } in self.files.iter().filter(is_read) {
            let path = path.chosen(context).unwrap_or_default().1;
            let named = variable.as_ref().and_then(|name| file_named_by(name, context));
            let patterns = match (named, path.split_once('/')) {
                (Some(named), _) => vec![named],
                (_, Some(("{ancestors}", rest))) => {
                    ancestors.iter().map(|at| at.join(rest)).collect()
                }
                (_, Some(("{top..project}", rest))) => {
                    let inside =
                        ancestors.iter().filter(|at| at.starts_with(&world.repository.top));
                    inside.rev().map(|at| at.join(rest)).collect()
                }
                _ => vec![fill(&path, &values).into()],
            };
            for pattern in patterns {
                // A folder of files is listed as it would be with the edited ones in it.
                let edited = context.edited.keys().filter(|file| fits(&pattern, file));
                let mut files: BTreeSet<_> = edited.cloned().collect();
                if !context.only_managed || is_machines(*scope) {
                    files.extend(matches(&pattern));
                }
                listed.extend(
                    files.into_iter().map(|file| Listed::new(file, *scope, *holds, *guards)),
                );
            }
        }
        listed
    }
}
