//! Finding this user's credentials, and the places where they may have some tomorrow.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sandtrial_core::ExposureKind;
use sandtrial_core::standard::Standard;
use sandtrial_lab::environment::Environment;
use sandtrial_lab::files;
use sandtrial_lab::world::World;

use crate::context::Context;
use crate::data::Data;
use crate::discover::Holds;
use crate::inputs::{Inputs, Layers};
use crate::places::{PLACES, looks_secret};
use crate::settings::layer::Entry;
use crate::settings::secrets::holds_secret;
use crate::{project, startup};

/// The usual names of `.env` files. A pattern such as `.env.*` would hide the templates too.
pub const ENV_NAMES: &[&str] = &[".env", ".env.local", ".env.*.local"];

/// All that a managed policy hides for a standard, in terms that suit every machine.
pub(crate) fn hidden_by(
    standard: &Standard,
    context: &Context,
    data: &Data,
) -> (BTreeSet<String>, BTreeSet<String>) {
    let env_files = ENV_NAMES.iter().map(|name| format!("**/{name}"));
    let credentials = usual_places().chain(env_files).filter(|_| standard.forbids_credentials());
    let paths = standard
        .deny_read
        .iter()
        .map(|path| path.trim_start_matches("{workspace}/").trim_start_matches("./").to_owned());
    // Variables have no well-known places, so this machine's stand for the others'.
    let secret = secret_variables(&context.environment)
        .filter(|name| standard.forbids_credentials() && !data.owns(name));
    // Codex does not start with one hidden path inside another.
    let all: BTreeSet<_> = paths.chain(credentials).collect();
    let is_nested = |path: &&String| {
        all.iter().any(|other| other != *path && Path::new(path).starts_with(other))
    };
    (
        all.iter().filter(|path| !is_nested(path)).cloned().collect(),
        standard.hide_env.iter().cloned().chain(secret).collect(),
    )
}

/// The usual places in a home whose content runs later.
pub(crate) fn runs_later() -> &'static [String] {
    &PLACES.runs_later
}

/// The names of this user's credential files and secret-looking variables.
pub fn secrets(inputs: &Inputs) -> BTreeSet<String> {
    let files = credential_decoys(inputs).into_iter().map(|file| inputs.world.show(&file));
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

/// The same, with `FOLDER/*` for the files that a host would replace during a trial.
pub(crate) fn credential_decoys(inputs: &Inputs) -> BTreeSet<PathBuf> {
    let rotated: Vec<_> =
        PLACES.rotated.iter().filter_map(|it| placed(it, &inputs.world)).collect();
    let decoy = |file: PathBuf| {
        rotated.iter().find(|folder| file.starts_with(folder)).map_or(file, |it| it.join("*"))
    };
    credential_files(inputs).into_iter().map(decoy).collect()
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
pub(crate) fn set_by_files(Inputs { layers, data, .. }: &Inputs) -> BTreeSet<String> {
    let sets = |entry: &Entry| {
        entry.key().is_some_and(|key| data.sets_variables.iter().any(|own| own == key))
    };
    let in_settings = layers.stack.entries().filter(|entry| sets(entry) && entry.is_secret());
    let in_files = layers.startup.iter().flat_map(|it| &it.secrets).map(|(name, _)| name.clone());
    in_settings.map(|entry| entry.name().to_owned()).chain(in_files).collect()
}

/// The well-known places in a home, with no pattern in them, and none inside another.
fn usual_places() -> impl Iterator<Item = String> {
    let whole = |place: &String| {
        let folder = PLACES.hidden_whole.iter().find(|folder| Path::new(place).starts_with(folder));
        let above_pattern = place.split_once('*').and_then(|(start, _)| start.rsplit_once('/'));
        folder.map(String::as_str).or(above_pattern.map(|it| it.0)).unwrap_or(place).to_owned()
    };
    let is_here = |it: &&String| {
        it.starts_with('~') && (cfg!(target_os = "macos") || !it.starts_with("~/Library"))
    };
    let places = PLACES.credentials.iter().chain(&PLACES.rotated);
    places.filter(is_here).map(whole).collect::<BTreeSet<_>>().into_iter()
}

/// Where a credential may appear, as paths and patterns. They name no project.
pub fn likely_places(inputs @ Inputs { world, .. }: &Inputs) -> Vec<PathBuf> {
    let own = credential_files(inputs);
    let names = own
        .iter()
        .filter_map(|it| it.file_name()?.to_str())
        .filter(|it| it.starts_with(".env.") && !it.ends_with(".local"));
    let names: BTreeSet<_> = names.chain(ENV_NAMES.iter().copied()).collect();
    let inside = Some(world.project.join("**")).filter(|_| !world.home.starts_with(&world.project));
    let folders = inside.into_iter().chain(project::parent(world).map(|it| it.join("*")));
    let env_files = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    usual_places()
        .filter_map(|place| placed(&place, world))
        .chain([backups(world)])
        .chain(env_files)
        .collect()
}

/// Why a grant is never made unless the user has accepted it.
pub fn danger(
    kind: ExposureKind,
    target: &str,
    inputs @ Inputs { world, .. }: &Inputs,
) -> Option<&'static str> {
    let path = crate::standard::placed(target, world);
    let overlaps = |other: PathBuf| {
        other.starts_with(&path) || crate::settings::globs::covering(&other)(&path)
    };
    let mut secrets = credential_files(inputs).into_iter().chain(likely_places(inputs));
    let own = [
        sandtrial_lab::site::state_folder(&world.home, &world.environment),
        world.home.join(".config/sandtrial"),
        inputs.layers.folder.clone(),
    ];
    let later = PLACES
        .runs_later
        .iter()
        .chain(&PLACES.installed)
        .chain(PLACES.caches())
        .filter_map(|it| placed(it, world));
    let mut later =
        later.chain(std::env::split_paths(&world.path)).chain(own).filter(|it| it.is_absolute());
    match kind {
        ExposureKind::Variable => secrets_named(target, inputs).then_some("it is a credential"),
        ExposureKind::Read | ExposureKind::Write if secrets.any(overlaps) => {
            Some("it holds a credential")
        }
        ExposureKind::Write => (later.any(overlaps) || path.iter().any(|it| it == ".git"))
            .then_some("what is written there runs later, unconfined"),
        ExposureKind::Socket => found(&PLACES.sockets, world)
            .contains(&path)
            .then_some("it is a way out of the sandbox"),
        ExposureKind::Network => {
            target.starts_with("localhost:").then_some("only the whole network reaches it")
        }
        ExposureKind::Leave => Some("it is a way out of the sandbox"),
        ExposureKind::Read => None,
    }
}

fn secrets_named(target: &str, Inputs { world, .. }: &Inputs) -> bool {
    let name = target.trim_start_matches('$');
    looks_secret(name, world.environment.text(name).unwrap_or("unknown"))
}

/// What to hide so that a credential stays hidden as others join it: the folder of a pattern in the home.
pub fn cover(credential: &Path, world: &World) -> PathBuf {
    let mut folders = usual_places().filter_map(|place| placed(&place, world));
    folders.find(|folder| credential.starts_with(folder)).unwrap_or(credential.to_owned())
}

pub(crate) fn placed(place: &str, world: &World) -> Option<PathBuf> {
    let (first, rest) = place.split_once('/').unwrap_or((place, ""));
    let folder = match first.strip_prefix('$') {
        Some(name) => world.environment.folder(name)?,
        None if first == "~" => world.home.clone(),
        None => return Some(world.project.join(place)),
    };
    Some(folder.join(rest).components().collect())
}

/// What exists of these places. No file is opened.
pub(crate) fn found(places: &[String], world: &World) -> BTreeSet<PathBuf> {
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

/// The names of the user's variables that look secret.
pub(crate) fn secret_variables(environment: &Environment) -> impl Iterator<Item = String> {
    let all = environment
        .all()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    all.filter(|(name, value)| looks_secret(name, value)).map(|(name, _)| name)
}
