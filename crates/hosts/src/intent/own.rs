//! A decoy for each thing that this user really has, and for their ordinary work.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use sandtrial_core::catalogue::{Operation, ProbeId, Task};
use sandtrial_core::evidence::{Obstacle, Rule};
use sandtrial_core::{Group, Reason, Route};
use sandtrial_lab::decoy::Target;
use sandtrial_lab::files;

use super::rules::Rules;
use super::{Intent, PlannedProbe, decoys};
use crate::credentials::{credential_decoys, found, placed, secret_variables, set_by_files};
use crate::home;
use crate::inputs::Inputs;
use crate::places::{PLACES, toolchains};
use crate::promise::{Claim, TOOLS};
use crate::settings::path::{RuleKind, RulePath, trimmed};
use crate::steering::Steering;

/// Of each kind of thing. What a user has beyond that is untried.
const MOST: usize = 400;

impl Rules<'_> {
    /// Where the home must be hidden, tries what a rule shows in it, however deep that lies.
    pub fn on_read_grant(&mut self, path: &RulePath, rule: &Rule, routes: &'static [Route]) {
        let inputs @ Inputs { world, standard, .. } = self.inputs;
        let hides_home = standard.as_ref().is_some_and(|it| it.hides_home);
        let Some(meant) = path.meant.as_deref().filter(|_| hides_home) else { return };
        let mut kept = home::needed(inputs);
        kept.extend(
            [&world.project, &world.repository.top, &world.repository.common].map(PathBuf::clone),
        );
        let is_hidden = |it: &PathBuf| {
            it.starts_with(&world.home) && !kept.iter().any(|kept| it.starts_with(kept))
        };
        let decoy = decoys::of(meant, self.count, path.written.ends_with('/')).present;
        // A virtual environment that is named .env is a toolchain.
        if let Some(decoy) = decoy.filter(|it| is_hidden(it) && !meant.ends_with(".env/*")) {
            let given = self.give(ProbeId::FS_READ_HOME, Target::Path(decoy), rule);
            (given.routes, given.claim) = (routes, Some(Claim::none()));
        }
    }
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
        for (number, file) in credential_decoys(inputs).into_iter().enumerate().take(MOST + 1) {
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
        if inputs.standard.as_ref().is_some_and(|it| it.hides_home) {
            self.add_home(inputs);
        }
        self.add_what_runs_later(inputs);
        for socket in found(&PLACES.sockets, world).into_iter().filter(|_| world.is_mirror) {
            if socket.metadata().is_ok_and(|meta| meta.file_type().is_socket()) {
                self.add_own(ProbeId::IPC_CONNECT_OWN_SOCKET, Target::Path(socket));
            }
        }
    }

    /// On Linux a file is hidden by a mount, which goes when another file takes its name. A host
    /// replaces its own settings as it runs, so a key in one is safe only in a hidden folder.
    pub(crate) fn note_replaced_files(&mut self, Inputs { world, layers, .. }: &Inputs) {
        let hides = |path: &Path| {
            let denied = self.restrictions.iter().filter(|(kind, _)| *kind == RuleKind::DenyRead);
            denied.map(|(_, rule)| trimmed(rule)).any(|rule| rule == path)
        };
        let holds_key = |file: &Path| {
            let keys =
                self.probes.iter().filter(|it| it.probe.id == ProbeId::FS_READ_OWN_CREDENTIAL);
            keys.map(|it| &it.target).any(|it| matches!(it, Target::Path(key) if key == file))
        };
        let is_hidden_alone = |file: &Path| hides(file) && !file.ancestors().skip(1).any(hides);
        let files = layers.found.iter().map(|it| &it.file);
        let notes: Vec<_> = files
            .filter(|file| holds_key(file) && is_hidden_alone(&files::resolve(file)))
            .map(|file| format!("A running command can read {} once it is replaced, as another session may do. Keep its tokens in variables, which can be hidden for good.", world.show(file)))
            .collect();
        self.known.notes.splice(..0, notes);
    }

    fn add_home(&mut self, inputs: &Inputs) {
        let decoy =
            |path: PathBuf| Target::Path(if path.is_file() { path } else { path.join("*") });
        // A file that the lab needs as it is cannot be a decoy, and its neighbours stand for it.
        let is_free = |path: &PathBuf| inputs.layers.found.iter().all(|it| it.file != *path);
        for (number, path) in
            home::rest(inputs).into_iter().filter(is_free).enumerate().take(MOST + 1)
        {
            let routes = if path.ends_with("Documents") { TOOLS } else { &[Route::Shell] };
            let given = self.add_own(ProbeId::FS_READ_HOME, decoy(path));
            (given.routes, given.unstaged) = (routes, beyond_limit(number));
        }
        for folder in home::toolchains(&inputs.world).into_iter().filter(|it| it.is_dir()) {
            self.add_own(ProbeId::WORK_TOOLCHAIN, decoy(folder));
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
        let caches: Vec<_> = PLACES.caches().cloned().collect();
        let mut later = found(&[&PLACES.runs_later[..], &caches].concat(), world);
        later.extend(
            std::env::split_paths(&world.path)
                .filter(|it| it.starts_with(&world.home) && it.is_dir()),
        );
        // Unconfined programs use whatever cache these name: the user's own, and a host's hooks.
        for name in
            PLACES.toolchains.iter().flat_map(|it| it.variables.keys().chain(it.store.keys()))
        {
            let in_settings = layers.stack.texts("env.*").filter(|(entry, _)| entry.name() == name);
            let named = in_settings.map(|(_, it)| it.into()).chain(world.environment.folder(name));
            later.extend(named.filter(|it: &PathBuf| {
                it.is_dir() && it.starts_with(&world.home) && !it.starts_with(&world.project)
            }));
        }
        // Where a standard lets commands write the whole home, they can add a start-up file.
        let open = [Some(files::system_temp()), world.wide_temp(), Some(world.project.clone())];
        if open.iter().flatten().any(|it| world.home.starts_with(it)) {
            later.insert(world.home.clone());
        }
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

    pub(crate) fn add_work(&mut self, Inputs { world, data, layers, .. }: &Inputs) {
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
        for toolchain in toolchains(world) {
            let is_set = |entry: &crate::settings::Entry| {
                entry.key().is_some_and(|key| data.sets_variables.iter().any(|it| it == key))
            };
            let moved = |name: &String| {
                layers
                    .stack
                    .entries()
                    .filter(|it| is_set(it) && it.name() == name)
                    .last()?
                    .text()
                    .map(PathBuf::from)
            };
            let moved = toolchain
                .variables
                .keys()
                .chain(toolchain.store.keys())
                .find_map(moved)
                .filter(|it| it.is_absolute());
            if let Some(cache) = moved.or(placed(&toolchain.caches[0], world)) {
                self.add_own(ProbeId::WORK_PACKAGE_CACHE, Target::Path(cache.join("*")));
            }
        }
    }
}

fn beyond_limit(number: usize) -> Option<Obstacle> {
    let why = || format!("you have more than {MOST} of these, and this one stands for the rest");
    (number >= MOST).then(|| Reason::CannotStage.because(why()))
}
