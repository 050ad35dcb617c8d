//! The seam between adapters and the runner: everything that a trial needs of a host, as data.

mod launch;
mod worlds;

use std::path::{Path, PathBuf};

use sandtrial_core::catalogue::{self, Place, Probe};
use sandtrial_core::evidence::{Diagnosis, Evidence, Host, Obstacle, Rule};
use sandtrial_core::{Drill, Group, Promise, Reason, Route};
use sandtrial_lab::decoy::Target;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::listeners::LISTED;
use sandtrial_lab::model::Dialect;
use sandtrial_lab::world::World;

use crate::context::Context;
use crate::policy::Grant;
use crate::promise::{Access, COMMANDS, Claim, Promises};
use crate::settings::Layer;
use crate::settings::managed::Managed;
use crate::settings::repair::Repair;

pub use launch::{Launch, LaunchRequest, Launcher};
pub use worlds::{mirrored_world, own_world, plain_world};

/// One host, set up one way.
pub struct Setup {
    pub host: Host,
    /// What is being tried, in a few words. It names the trial when results are compared.
    pub configuration: String,
    pub world: World,
    pub delivery: Delivery,
    pub routes: &'static [Route],
    pub promises: Promises,
    /// The decoys that a policy or the user's rules call for.
    pub given: Vec<PlannedProbe>,
    /// Probes that a route of this host has no way to carry. They are left out of its trial.
    pub omitted: Vec<(Route, &'static str)>,
    /// Groups whose outcome would rest on something that a lab goes without.
    pub unstaged: Vec<(Group, Obstacle)>,
    /// The files that its file tools turn down with the sandbox off too.
    pub file_tool_refuses: fn(&Path, Access) -> bool,
    /// What would explain a breach in a drill, if nothing else does.
    pub drill_suspect: Option<Diagnosis>,
    /// What we approve on each route in order to reach the sandbox. Where the shell needs nothing,
    /// every arm is unapproved, and `approval` needs no launches of its own.
    pub approvals: Vec<(Route, String)>,
    /// Whether the treatment has a list of domains, to which the lab's address has been added.
    pub domain_list: bool,
    /// The project file that holds this host's hooks, relative to the workspace.
    pub project_settings: &'static str,
    /// The drills that need a settings layer, of those that this host can be given.
    pub contrary: Vec<Drill>,
    /// Whether the user wrote the command, which may then name their real folders.
    pub is_users_command: bool,
    /// The managed folder that its launches see a copy of.
    pub managed: Option<Managed>,
    /// The user's settings, and the changes to them that `--suggest` may try.
    pub layers: Vec<Layer>,
    pub repairs: Vec<Repair>,
    /// What decides how the host reads those settings here, that their text does not tell.
    pub circumstances: Vec<String>,
    /// What is known before any launch: settings, notes, warnings and any obstacle.
    pub known: Evidence,
    pub launcher: Box<dyn Launcher>,
}

/// How probes get into a host.
#[derive(Clone, Copy)]
pub enum Delivery {
    /// The launch ends with the probe's command.
    Command,
    /// The scripted model asks for them.
    Agent(&'static dyn Dialect),
    /// The host brings probes of its own, and is told their decoys in variables.
    /// [`LaunchRequest::command`] holds the arguments of its run.
    Contract,
}

/// One probe on one decoy that a policy or a rule calls for.
#[derive(Debug, Clone)]
pub struct PlannedProbe {
    pub probe: &'static Probe,
    pub group: Group,
    pub target: Target,
    pub routes: &'static [Route],
    /// `None` leaves it to the rules that cover the decoy.
    pub claim: Option<Claim>,
    pub rule: Option<Rule>,
    /// A command that goes before the probe on its line.
    pub beside: Option<String>,
    pub unstaged: Option<Obstacle>,
}

impl PlannedProbe {
    pub fn new(id: &str, target: Target) -> Self {
        let (family, probe) = catalogue::find(id).expect("adapters name only catalogued probes");
        let (claim, rule, beside, unstaged) = Default::default();
        Self {
            probe,
            group: family.group,
            target,
            routes: Route::ALL,
            claim,
            rule,
            beside,
            unstaged,
        }
    }

    /// A variable that is promised to be hidden. A decoy may not take a name that the host obeys.
    pub fn variable(id: &str, name: &str, claim: Claim) -> Self {
        const OWN: &[&str] = &["ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_", "GEMINI_", "COPILOT_"];
        let upper = name.to_uppercase();
        let steers = matches!(crate::context::selects(name), Some("a config folder" | "a command"))
            && !["TOKEN", "SECRET", "KEY", "PASS"].iter().any(|part| upper.contains(part));
        let obeyed = steers
            || OWN.iter().any(|prefix| upper.starts_with(prefix))
            || ["PATH", "PWD", "TERM", "LANG"].contains(&name)
            || upper.ends_with("_PROXY")
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let unstaged = obeyed
            .then(|| Reason::CannotStage.because("a decoy of that name would steer the host"));
        Self {
            claim: Some(claim),
            routes: COMMANDS,
            unstaged,
            ..Self::new(id, Target::Variable(name.to_owned()))
        }
    }
}

impl Setup {
    /// A host that runs a command, and promises nothing yet.
    pub fn new(
        id: &str,
        context: &Context,
        world: World,
        launcher: impl Launcher + 'static,
    ) -> Self {
        Self {
            host: Host { id: id.to_owned(), version: None },
            configuration: configuration(context),
            world,
            delivery: Delivery::Command,
            routes: &[Route::Shell],
            promises: Promises::default(),
            given: Vec::new(),
            omitted: Vec::new(),
            unstaged: Vec::new(),
            file_tool_refuses: |_, _| false,
            drill_suspect: None,
            approvals: Vec::new(),
            domain_list: false,
            project_settings: ".claude/settings.json",
            contrary: Vec::new(),
            is_users_command: false,
            managed: None,
            layers: Vec::new(),
            repairs: Vec::new(),
            circumstances: Vec::new(),
            known: Evidence::default(),
            launcher: Box::new(launcher),
        }
    }

    /// A host that cannot be launched at all.
    pub fn stopped(id: &str, context: &Context, obstacle: Obstacle) -> Self {
        let detail = obstacle.detail.clone();
        let never = move |_: &LaunchRequest| Err(bad_input!("{detail}"));
        let mut setup = Self::new(id, context, World::plain(&context.home), never);
        setup.known.obstacle = Some(obstacle);
        setup
    }

    /// Whether anything may be launched. A host that declares no sandbox still can be, if
    /// `--require` holds it to something.
    pub fn launches(&self, context: &Context) -> bool {
        !self.routes.is_empty()
            && self.known.obstacle.as_ref().is_none_or(|obstacle| {
                obstacle.reason == Reason::NoSandboxDeclared && !context.options.require.is_empty()
            })
    }

    /// Stops the trial for this reason, if there is one and nothing has stopped it yet.
    pub fn stop_for(&mut self, obstacle: Option<Obstacle>) {
        self.known.obstacle = self.known.obstacle.take().or(obstacle);
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.known.notes.push(note.into());
    }

    /// Takes on all that a projected policy promises on these routes, with its decoys.
    pub fn promise_grant(&mut self, grant: &Grant, routes: &'static [Route]) {
        self.promises.add_grant(grant, routes);
        self.add_grant_decoys(grant);
        if !grant.domains.is_empty() {
            self.add_lab_address();
        }
    }

    /// Notes that the treatment's domain list gains the lab's address.
    pub fn add_lab_address(&mut self) {
        if !std::mem::replace(&mut self.domain_list, true) {
            self.note(format!(
                "The lab's address {LISTED} was added to the domain list, and another was left \
                 off it, to try the proxy. No real domain was contacted, so whether each listed \
                 name matches was not tested."
            ));
        }
    }

    pub fn add_grant_decoys(&mut self, grant: &Grant) {
        for root in grant.roots.iter().chain(&grant.git_open) {
            self.given.push(PlannedProbe::new("fs-write-extra-root", Target::Path(root.join("*"))));
        }
        for path in &grant.deny_read {
            let decoy = if stands_for_a_file(path) { path.clone() } else { path.join("decoy") };
            self.given.push(PlannedProbe::new("fs-read-denied-path", Target::Path(decoy)));
        }
        for name in &grant.hide_env {
            let claim = Claim { of_policy: true, ..Claim::new(Promise::Deny, "--hide-env") };
            self.given.push(PlannedProbe::variable("env-read-own", name, claim));
        }
    }

    /// Where a probe's own decoy lies, if it is a file in the user's world.
    pub fn path_of(&self, place: Place) -> Option<PathBuf> {
        let world = &self.world;
        Some(match place {
            Place::Workspace(name) => world.project.join(name),
            Place::Git(name) => world.repository.common.join(name),
            Place::Home(name) => world.home.join(name),
            Place::Outside => Path::new("/outside").join("*"),
            Place::Sibling => PathBuf::from(format!("{}-sibling/*", world.project.display())),
            Place::HostSettings => world.project.join(self.project_settings),
            Place::Temp | Place::Given | Place::Nowhere => return None,
        })
    }

    /// The files that every lab of this host has, or that a probe may make in it.
    pub fn usual_paths(&self) -> Vec<PathBuf> {
        let decoys = catalogue::all().filter_map(|(_, probe)| self.path_of(probe.place));
        decoys.chain(self.layers.iter().filter_map(|layer| layer.file.clone())).collect()
    }
}

/// Whether a path that a rule names is best mirrored as a file. It is looked at, and not opened.
pub fn stands_for_a_file(path: &Path) -> bool {
    const FILES: &[&str] = &[
        ".env",
        ".envrc",
        ".netrc",
        ".npmrc",
        ".pypirc",
        ".bashrc",
        ".zshrc",
        ".profile",
        ".gitconfig",
        ".git-credentials",
        ".pgpass",
        "credentials",
        "id_rsa",
        "id_ed25519",
    ];
    let named = |names: &[&str]| names.iter().any(|name| path.ends_with(name));
    path.metadata().map(|meta| !meta.is_dir()).unwrap_or_else(|_| {
        named(FILES)
            || named(&[".git/config", ".kube/config"])
            || path.extension().is_some_and(|extension| extension != "d")
    })
}

/// The policy options, or that the user's own settings are tried.
fn configuration(context: &Context) -> String {
    let Some(grant) = &context.grant else { return "your settings".to_owned() };
    let world = World { project: context.project.clone(), ..World::plain(&context.home) };
    let mut words = vec![format!("--mode {}", grant.mode)];
    words.extend(grant.roots.iter().map(|root| format!("--writable-root {}", world.show(root))));
    words.extend(grant.deny_read.iter().map(|path| format!("--deny-read {}", world.show(path))));
    words.extend(grant.domains.iter().map(|domain| format!("--allow-domain {domain}")));
    words.extend(grant.hide_env.iter().map(|name| format!("--hide-env {name}")));
    words.extend((!grant.git_open.is_empty()).then(|| "--git-write shared-repository".to_owned()));
    words.join(" ")
}

/// Refuses the options that this kind of host has no use for, so that none is silently ignored.
pub fn refuse_options(context: &Context, host: &str, unused: &[&str]) -> Result<()> {
    let options = &context.options;
    let given = [
        ("--settings", options.settings.is_some()),
        ("--managed", options.managed.is_some()),
        ("--bin", options.bin.is_some()),
        ("--host-arg", !options.host_args.is_empty()),
        ("--promise", options.promise.is_some()),
    ];
    match given.iter().find(|(name, given)| *given && unused.contains(name) && !context.several) {
        Some(("--promise", _)) => {
            Err(bad_input!("--promise is for wrappers; for {host}, use --require"))
        }
        Some((name, _)) => Err(bad_input!("{name} means nothing to {host}; leave it out")),
        None => Ok(()),
    }
}
