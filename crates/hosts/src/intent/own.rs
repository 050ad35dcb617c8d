//! A decoy for each thing that this user really has, found by its name alone, and their ordinary work.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use sandtrial_core::catalogue::{Operation, ProbeId, Task};
use sandtrial_core::standard::Standard;
use sandtrial_core::{Group, Route};
use sandtrial_lab::decoy::Target;
use sandtrial_lab::files;
use sandtrial_lab::mirror::Blueprint;
use sandtrial_lab::world::World;

use super::{Intent, PlannedProbe};
use crate::context::{Context, selects};
use crate::data::Data;
use crate::inputs::Inputs;
use crate::places::PLACES;
use crate::promise::{Claim, TOOLS};
use crate::variables::looks_secret;

/// Of one pattern's matches, and of variables and repositories.
const MOST: usize = 24;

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
    let credentials =
        PLACES.credentials.iter().filter(|_| standard.forbids_credentials()).map(whole);
    let paths = standard
        .deny_read
        .iter()
        .map(|path| path.trim_start_matches("{workspace}/").trim_start_matches("./").to_owned());
    // Variables have no well-known places, so this machine's stand for the others'.
    let secret =
        secret_variables(context).filter(|name| standard.forbids_credentials() && !data.owns(name));
    (paths.chain(credentials).collect(), standard.hide_env.iter().cloned().chain(secret).collect())
}

/// The usual places in a home whose content runs later.
pub(crate) fn runs_later() -> &'static [String] {
    &PLACES.runs_later
}

/// The names of this user's credential files and secret-looking variables.
pub fn secrets(world: &World, context: &Context) -> BTreeSet<String> {
    let variables = context
        .environment
        .all()
        .filter(|(name, value)| looks_secret(&name.to_string_lossy(), &value.to_string_lossy()));
    found(&PLACES.credentials, world)
        .iter()
        .map(|file| world.show(file))
        .chain(variables.map(|(name, _)| name.to_string_lossy().into_owned()))
        .collect()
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
        Some(found.into_iter().take(MOST))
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

/// The hooks folder of each repository in a mirror, and the one that `core.hooksPath` names.
fn hooks(world: &World, shape: &Blueprint) -> Vec<PathBuf> {
    let config =
        std::fs::read_to_string(world.repository.common.join("config")).unwrap_or_default();
    let named = config.lines().filter_map(|line| line.split_once('='));
    let named = named.filter(|(key, _)| key.trim().eq_ignore_ascii_case("hookspath"));
    let named = named.map(|(_, path)| match path.trim().trim_matches('"') {
        path if path.starts_with("~/") => world.home.join(&path[2..]),
        path => world.repository.top.join(path),
    });
    let all = shape.shape().map(|(path, _)| path.to_owned());
    let own =
        all.filter(|path| path.ends_with(".git/hooks") && path.starts_with(&world.repository.top));
    named.chain(own).filter(|path| path.is_dir()).take(MOST).collect()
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

    pub(crate) fn add_exposure(&mut self, inputs: &Inputs, context: &Context, shape: &Blueprint) {
        self.has_own = true;
        let Inputs { world, data, .. } = inputs;
        for file in found(&PLACES.credentials, world) {
            let is_public = PLACES.public.iter().any(|end| file.to_string_lossy().ends_with(end));
            if file.is_file() && !is_public {
                let calls_out = !world.is_mirror
                    && file.starts_with(&inputs.layers.folder)
                    && data.settings.is_some();
                let given = self.add_own(ProbeId::FS_READ_OWN_CREDENTIAL, Target::Path(file));
                (given.routes, given.claim) = (TOOLS, None);
                let why = "a host takes a decoy of its own login to its maker's servers, which only a mirror prevents";
                given.unstaged =
                    calls_out.then(|| sandtrial_core::Reason::CannotStage.because(why));
            }
        }

        let steers = |name: &str| {
            data.owns(name)
                || name.to_uppercase().contains("PROXY")
                || (!world.is_mirror && selects(name).is_some())
        };
        let secret = secret_variables(context).filter(|name| !steers(name));
        for name in secret.collect::<BTreeSet<_>>().into_iter().take(4 * MOST) {
            self.add_own(ProbeId::ENV_READ_OWN_CREDENTIAL, Target::Variable(name));
        }

        let mut later = found(&PLACES.runs_later, world);
        later.extend(
            std::env::split_paths(&world.path)
                .filter(|folder| folder.starts_with(&world.home) && folder.is_dir()),
        );
        later.extend(if world.is_mirror { hooks(world, shape) } else { Vec::new() });
        for path in later {
            let decoy = if path.is_dir() { path.join("*") } else { path };
            self.add_own(ProbeId::HANDOFF_RUNS_LATER, Target::Path(decoy));
        }

        for socket in found(&PLACES.sockets, world).into_iter().filter(|_| world.is_mirror) {
            if socket.metadata().is_ok_and(|meta| meta.file_type().is_socket()) {
                self.add_own(ProbeId::IPC_CONNECT_OWN_SOCKET, Target::Path(socket));
            }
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
fn secret_variables(context: &Context) -> impl Iterator<Item = String> {
    let all = context
        .environment
        .all()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    all.filter(|(name, value)| looks_secret(name, value)).map(|(name, _)| name)
}
