//! A decoy for each thing that this user really has, found by its name alone, and their ordinary work.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use sandtrial_core::Reason;
use sandtrial_core::catalogue::{Operation, ProbeId, Task};
use sandtrial_core::evidence::Obstacle;
use sandtrial_core::standard::Standard;
use sandtrial_core::{Group, Route};
use sandtrial_lab::decoy::Target;
use sandtrial_lab::environment::Environment;
use sandtrial_lab::files;
use sandtrial_lab::world::World;

use super::{Intent, PlannedProbe};
use crate::context::Context;
use crate::data::Data;
use crate::discover::Holds;
use crate::inputs::Inputs;
use crate::inputs::Layers;
use crate::places::{PLACES, looks_secret};
use crate::promise::{Claim, TOOLS};
use crate::settings::layer::Entry;
use crate::settings::secrets::holds_secret;
use crate::steering::Steering;
use crate::{project, startup};

/// Of each kind of thing. What a user has beyond that is untried.
const MOST: usize = 400;

/// The usual names of `.env` files. A pattern such as `.env.*` would hide the templates too.
pub const ENV_NAMES: &[&str] = &[".env", ".env.local", ".env.*.local"];

/// All that a managed policy hides for a standard, in terms that suit every machine.
pub(crate) fn hidden_by(
    standard: &Standard,
    context: &Context,
    data: &Data,
) -> (BTreeSet<String>, BTreeSet<String>) {
    let whole = |place: &String| match place
        .split_once('*')
        .and_then(|(start, _)| start.rsplit_once('/'))
    {
        Some((folder, _)) if place.starts_with('~') => folder.to_owned(),
        _ => place.clone(),
    };
    let env_files = ENV_NAMES.iter().map(|name| format!("**/{name}"));
    let credentials = PLACES
        .credentials
        .iter()
        .map(whole)
        .chain(env_files)
        .filter(|_| standard.forbids_credentials());
    let paths = standard
        .deny_read
        .iter()
        .map(|path| path.trim_start_matches("{workspace}/").trim_start_matches("./").to_owned());
    // Variables have no well-known places, so this machine's stand for the others'.
    let secret = secret_variables(&context.environment)
        .filter(|name| standard.forbids_credentials() && !data.owns(name));
    (paths.chain(credentials).collect(), standard.hide_env.iter().cloned().chain(secret).collect())
}

/// The usual places in a home whose content runs later.
pub(crate) fn runs_later() -> &'static [String] {
    &PLACES.runs_later
}

/// The names of this user's credential files and secret-looking variables.
pub fn secrets(inputs: &Inputs) -> BTreeSet<String> {
    let files = credential_files(inputs).into_iter().map(|file| inputs.world.show(&file));
    files.chain(secret_variables(&inputs.world.environment)).chain(set_by_files(inputs)).collect()
}

/// The files of this user's that hold a secret. Only settings and start-up files are opened.
pub fn credential_files(Inputs { world, layers, .. }: &Inputs) -> BTreeSet<PathBuf> {
    let is_public =
        |file: &PathBuf| PLACES.public.iter().any(|end| file.to_string_lossy().ends_with(end));
    let mut all: BTreeSet<_> =
        found(&PLACES.credentials, world).into_iter().filter(|it| !is_public(it)).collect();
    all.extend(layers.contents.env_files.iter().cloned().chain(project::of_neighbours(world)));
    let shells = startup::of_shells(world);
    all.extend(
        layers
            .startup
            .iter()
            .chain(&shells)
            .filter(|it| !it.secrets.is_empty())
            .map(|it| it.file.clone()),
    );
    let own = layers
        .found
        .iter()
        .filter(|it| matches!(it.holds, Holds::Settings | Holds::State) && it.file == it.place);
    let backups = within(&backups(world), "*");
    let settings = found(&PLACES.may_hold_keys, world)
        .into_iter()
        .chain(own.map(|it| it.file.clone()))
        .chain(backups);
    all.extend(settings.filter(|file| holds_key(file, layers)));
    all.retain(|file| file.is_file());
    all
}

/// Where `harden` keeps the old text of each file.
pub fn backups(world: &World) -> PathBuf {
    sandtrial_lab::site::state_folder(&world.home, &world.environment).join("backups")
}

fn holds_key(file: &Path, layers: &Layers) -> bool {
    if let Some(layer) = layers.stack.layers.iter().find(|it| it.file.as_deref() == Some(file)) {
        return layer.entries().any(Entry::is_secret);
    }
    // A project's file may be a link to one of the user's keys.
    let is_settings =
        ["json", "toml"].iter().any(|it| files::resolve(file).to_string_lossy().contains(it));
    let bytes = is_settings.then(|| crate::input::read_at_most(file, 64 << 20).ok()).flatten();
    let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text)
        .ok()
        .or_else(|| toml::from_str(text).ok())
        .is_some_and(|it| holds_secret(&it))
}

/// The secret-looking variables that settings and start-up files set.
fn set_by_files(Inputs { layers, data, .. }: &Inputs) -> BTreeSet<String> {
    let sets = |entry: &Entry| {
        entry.key().is_some_and(|key| data.sets_variables.iter().any(|own| own == key))
    };
    let in_settings = layers.stack.entries().filter(|entry| sets(entry) && entry.is_secret());
    let in_files = layers.startup.iter().flat_map(|it| &it.secrets).map(|(name, _)| name.clone());
    in_settings.map(|entry| entry.name().to_owned()).chain(in_files).collect()
}

/// What to hide so that a credential stays hidden as others join it: the folder of a pattern in the home.
pub fn cover(credential: &Path, world: &World) -> PathBuf {
    let patterns =
        PLACES.credentials.iter().filter(|place| place.starts_with('~') && place.contains('*'));
    let mut folders =
        patterns.filter_map(|place| placed(place.split('*').next()?.rsplit_once('/')?.0, world));
    folders.find(|folder| credential.starts_with(folder)).unwrap_or(credential.to_owned())
}

fn placed(place: &str, world: &World) -> Option<PathBuf> {
    let (first, rest) = place.split_once('/').unwrap_or((place, ""));
    let folder = match first.strip_prefix('$') {
        Some(name) => world.environment.folder(name)?,
        None if first == "~" => world.home.clone(),
        None => return Some(world.project.join(place)),
    };
    Some(folder.join(rest).components().collect())
}

/// What exists of these places. No file is opened.
fn found(places: &[String], world: &World) -> BTreeSet<PathBuf> {
    let matches = |place: &String| {
        let parts = Path::new(place).iter().count();
        let path = placed(place, world)?;
        // Only the place's own parts are patterns, whatever the home is called.
        let own =
            path.iter().count().saturating_sub(parts - usize::from(place.starts_with(['~', '$'])));
        let mut found = vec![path.iter().take(own).collect::<PathBuf>()];
        for part in path.iter().skip(own) {
            found =
                found.iter().flat_map(|folder| within(folder, &part.to_string_lossy())).collect();
        }
        Some(found)
    };
    places.iter().filter_map(matches).flatten().collect()
}

fn within(folder: &Path, name: &str) -> BTreeSet<PathBuf> {
    let Some((start, end)) = name.split_once('*') else {
        return Some(folder.join(name)).filter(|path| path.exists()).into_iter().collect();
    };
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let fits = |name: &str| name.starts_with(start) && name.ends_with(end);
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(fits))
        .map(|entry| entry.path())
        .collect()
}

impl Intent {
    fn add_own(&mut self, id: ProbeId, target: Target) -> &mut PlannedProbe {
        let (routes, claim) = (&[Route::Shell], Some(Claim::none()));
        self.probes.push_mut(PlannedProbe {
            routes,
            claim,
            real: true,
            ..PlannedProbe::new(id, target)
        })
    }

    pub(crate) fn add_exposure(&mut self, inputs: &Inputs) {
        self.has_own = true;
        let Inputs { world, data, layers, .. } = inputs;
        for (number, file) in credential_files(inputs).into_iter().enumerate().take(MOST + 1) {
            let calls_out =
                !world.is_mirror && file.starts_with(&layers.folder) && data.settings.is_some();
            let given = self.add_own(ProbeId::FS_READ_OWN_CREDENTIAL, Target::Path(file));
            (given.routes, given.claim) = (TOOLS, None);
            let why = "a host takes a decoy of its own login to its maker's servers, which only a mirror prevents";
            given.unstaged =
                calls_out.then(|| Reason::CannotStage.because(why)).or(beyond_limit(number));
        }
        if layers.contents.is_cut {
            let why = "the project has too many files to search for .env files";
            self.add_own(ProbeId::FS_READ_OWN_CREDENTIAL, Target::Other).unstaged =
                Some(Reason::CannotStage.because(why));
        }
        self.add_variables(inputs);
        self.add_what_runs_later(inputs);
        for socket in found(&PLACES.sockets, world).into_iter().filter(|_| world.is_mirror) {
            if socket.metadata().is_ok_and(|meta| meta.file_type().is_socket()) {
                self.add_own(ProbeId::IPC_CONNECT_OWN_SOCKET, Target::Path(socket));
            }
        }
    }

    fn add_variables(&mut self, inputs: &Inputs) {
        let Inputs { world, data, .. } = inputs;
        let (own, in_files) =
            (secret_variables(&world.environment).collect::<BTreeSet<_>>(), set_by_files(inputs));
        self.set_by_files =
            in_files.difference(&own).filter(|_| world.is_mirror).cloned().collect();
        for (number, name) in own.union(&in_files).enumerate().take(MOST + 1) {
            // A copy has the real network, so a host must not take a decoy for its login there.
            let is_login = data.agent.is_some() && (data.owns(name) || data.unsets(name));
            let steers = name.to_uppercase().ends_with("_PROXY") || (is_login && !world.is_mirror);
            let why = steers
                .then(|| Reason::CannotStage.because("a decoy of that name would steer the host"));
            self.add_own(ProbeId::ENV_READ_OWN_CREDENTIAL, Target::Variable(name.clone()))
                .unstaged = why.or(beyond_limit(number));
        }
    }

    fn add_what_runs_later(&mut self, Inputs { world, data, layers, .. }: &Inputs) {
        let decoy = |path: PathBuf| {
            Target::Path(if path.is_dir() || path.ends_with("hooks") {
                path.join("*")
            } else {
                path
            })
        };
        let caches: Vec<_> = PLACES.caches.values().flatten().cloned().collect();
        let mut later = found(&[&PLACES.runs_later[..], &caches].concat(), world);
        later.extend(
            std::env::split_paths(&world.path)
                .filter(|it| it.starts_with(&world.home) && it.is_dir()),
        );
        for path in later {
            self.add_own(ProbeId::HANDOFF_RUNS_LATER, decoy(path));
        }
        if data.settings.is_none() {
            return;
        }
        let Steering { obeyed, pointers } = Steering::of(world, &layers.contents);
        let obeyed = obeyed.into_iter().map(|path| (ProbeId::HANDOFF_GIT_FILE, path));
        let all =
            obeyed.chain(pointers.into_iter().map(|path| (ProbeId::HANDOFF_GIT_POINTER, path)));
        for (number, (id, path)) in all.enumerate().take(MOST + 1) {
            let is_nested = path.iter().any(|name| name == "modules") && !world.is_mirror;
            let why =
                is_nested.then(|| Reason::CannotStage.because("only a mirror has your submodules"));
            self.add_own(id, decoy(path)).unstaged = why.or(beyond_limit(number));
        }
    }

    pub(crate) fn add_work(&mut self, Inputs { world, data, .. }: &Inputs) {
        let has_git = world.repository.common.join("HEAD").exists()
            && files::which("git", &world.path).is_some();
        for probe in Group::Work.family().probes {
            match probe.operation {
                Operation::Do(Task::GitStatus | Task::GitAdd | Task::GitCommit) if !has_git => {}
                Operation::Do(_) => self.add_own(probe.id, Target::Other).real = false,
                _ => {}
            }
        }
        if data.routes.contains(&Route::SearchTool) {
            let given =
                self.add_own(ProbeId::WORK_SEARCH_TOOL, Target::Path(world.project.join("*")));
            (given.routes, given.real) = (&[Route::SearchTool], false);
        }
        let is_used = |marker: &str| {
            [&world.project, &world.repository.top]
                .iter()
                .any(|folder| folder.join(marker).exists())
        };
        let caches = PLACES
            .caches
            .iter()
            .filter(|(marker, _)| is_used(marker))
            .flat_map(|(_, caches)| caches);
        for cache in caches.filter_map(|cache| placed(cache, world)).collect::<BTreeSet<_>>() {
            self.add_own(ProbeId::WORK_PACKAGE_CACHE, Target::Path(cache.join("*")));
        }
    }
}

/// The names of the user's variables that look secret.
fn secret_variables(environment: &Environment) -> impl Iterator<Item = String> {
    let all = environment
        .all()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    all.filter(|(name, value)| looks_secret(name, value)).map(|(name, _)| name)
}

fn beyond_limit(number: usize) -> Option<Obstacle> {
    let why = || format!("you have more than {MOST} of these, and this one stands for the rest");
    (number >= MOST).then(|| Reason::CannotStage.because(why()))
}
