//! All that one host is given by its user: its files as layers, its flags, and any policy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandtrial_core::Side;
use sandtrial_core::catalogue::{self, Place};
use sandtrial_core::standard::Standard;
use sandtrial_lab::world::World;
use semver::Version;

use serde_json::Value;

use crate::approvers::Approver;
use crate::data::Data;
use crate::discover::{Found, Holds};
use crate::flags::Flag;
use crate::launch::{Launch, LaunchRequest};
use crate::managed::Managed;
use crate::matches::Matches;
use crate::policy::Grant;
use crate::project::Contents;
use crate::settings::{Layer, Scope, Stack};
use crate::startup::Startup;

pub struct Inputs {
    pub data: &'static Data,
    pub program: PathBuf,
    pub version: Option<Version>,
    pub world: World,
    /// The projected policy, as it lies in that world.
    pub grant: Option<Grant>,
    pub standard: Option<Arc<Standard>>,
    pub layers: Layers,
    pub matches: Matches,
    /// Whether the answer is about the session that a person starts in a terminal, however it is tried.
    pub at_terminal: bool,
    /// Whether the gate will launch it.
    pub is_gated: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Layers {
    /// Every file that is there, whether the host heeds it or not.
    pub found: Vec<Found>,
    /// The settings that it heeds, and its policy file.
    pub stack: Stack,
    pub policy: Stack,
    pub flags: Vec<Passed>,
    /// The host's own folder, and the variable that moved it, if one did.
    pub folder: PathBuf,
    pub variable: Option<(&'static str, PathBuf)>,
    pub own_folders: Vec<PathBuf>,
    /// The files that variables are loaded from.
    pub startup: Vec<Startup>,
    pub contents: Contents,
    /// The folders that a fix would make.
    pub made: BTreeSet<PathBuf>,
    pub(crate) approvers: Vec<Approver>,
    /// The managed folder, if launches have to see a copy of it.
    pub managed: Option<Managed>,
}

/// One of the user's flags, and the layer that says the same.
#[derive(Debug, Clone)]
pub struct Passed {
    pub flag: Flag,
    pub layer: Option<Layer>,
}

impl Passed {
    /// A flag that we do not know may confine, so a control goes without it.
    pub fn is_for(&self, side: Side) -> bool {
        side == Side::Treatment || !self.flag.name.is_empty() || !self.flag.value().starts_with('-')
    }
}

impl Layers {
    pub fn flags(&self) -> impl DoubleEndedIterator<Item = &Flag> {
        self.flags.iter().map(|passed| &passed.flag)
    }

    /// The last flag of this name.
    pub fn flag(&self, name: &str) -> Option<&Flag> {
        self.flags().rfind(|flag| flag.name == name)
    }

    pub fn holding(&self, holds: Holds) -> impl Iterator<Item = &Found> {
        self.found.iter().filter(move |found| found.holds == holds)
    }

    /// The files that only a mirror has.
    pub fn carried(&self) -> impl Iterator<Item = &Found> {
        self.holding(Holds::Carried)
    }

    /// The names of the MCP servers that the user's files give the host in this project.
    pub fn servers(&self, project: &Path, data: &Data) -> Vec<String> {
        let state: Value = self.state().unwrap_or_default();

        let listed = data
            .guarded
            .iter()
            .find(|name| *name == ".mcp.json")
            .and_then(|it| crate::input::read_bytes(&project.join(it)).ok());
        let listed: Value =
            listed.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
        let own = state["projects"][&*project.to_string_lossy()].clone();
        let files = self.stack.layers.iter().map(Layer::written).chain([state, own, listed]);
        let tables = files
            .flat_map(|file| {
                ["mcpServers", "mcp_servers"].map(|key| file[key].as_object().cloned())
            })
            .flatten();
        let names =
            tables.flatten().filter(|(_, server)| server["enabled"] != false).map(|(name, _)| name);
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The events for which the user's settings have hooks.
    pub fn hooks(&self) -> Vec<String> {
        let beside = self
            .own_folders
            .iter()
            .filter_map(|it| crate::input::read_bytes(&it.join("hooks.json")).ok());
        let files = self
            .stack
            .layers
            .iter()
            .map(Layer::written)
            .chain(beside.filter_map(|it| serde_json::from_slice(&it).ok()));
        let events = files.filter_map(|file| file["hooks"].as_object().cloned()).flatten();
        let names = events
            .filter(|(_, hooks)| hooks.as_array().is_some_and(|it| !it.is_empty()))
            .map(|(name, _)| name);
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// What the host remembers, as far as it can be read as this type.
    pub fn state<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(self.holding(Holds::State).next()?.bytes.as_ref().ok()?).ok()
    }
}

impl Inputs {
    /// Those of a host that has no settings and no flags.
    pub fn bare(data: &'static Data, world: World) -> Self {
        let (program, version, grant, standard, layers, matches) = Default::default();
        Self {
            data,
            program,
            version,
            world,
            grant,
            standard,
            layers,
            matches,
            at_terminal: false,
            is_gated: false,
        }
    }

    /// Gives a launch each file's copy where the host reads it, and none of the machine's own.
    pub fn lay_out(
        &self,
        launch: &mut Launch,
        request: &LaunchRequest,
        copy: impl Fn(&Layer) -> Option<String>,
    ) {
        let (layout, layers) = (request.layout, &self.layers);
        if self.world.is_mirror {
            // The files are there already, so only one that differs is written. A control has none.
            for (layer, found) in self.files().filter(|_| request.side == Side::Treatment) {
                let is_replaced = launch.files.iter().any(|(file, _)| *file == found.place);
                let text = copy(layer).filter(|text| is_replaced || *text != layer.with_decoys());
                launch.files.extend(text.map(|text| (found.place.clone(), text.into())));
            }
            return;
        }
        if let Some((variable, folder)) = &layers.variable {
            launch.job.set(variable, layout.place(folder));
        }
        let managed = self.data.settings.as_ref().and_then(|places| places.managed.as_ref());
        let main = managed.map(|managed| managed.main_file(request.context)).unwrap_or_default();
        let variable = managed.and_then(|managed| managed.variable.as_ref());
        let aside = layout.aside(if variable.is_some() { "system" } else { "managed" });
        for (layer, found) in self.files() {
            let name = found.place.strip_prefix(main.parent().unwrap_or(&main));
            let file = match (layer.scope, variable, managed) {
                (Scope::User | Scope::Project | Scope::Local, ..) => layout.place(&found.place),
                (Scope::Managed, Some(_), Some(managed)) => aside.join(&managed.file),
                (_, Some(_), _) => aside.join("system-defaults.json"),
                _ if layers.managed.is_some()
                    && let Ok(name) = name =>
                {
                    aside.join(name)
                }
                _ => continue,
            };
            launch.files.extend(copy(layer).map(|text| (file, text.into())));
        }
        if let Some((variable, managed)) = variable.zip(managed) {
            launch.job.set(variable, aside.join(&managed.file));
        }
        layers.managed.iter().for_each(|managed| managed.cover(launch, &aside));
    }

    /// Each layer that the host finds by itself, with its file.
    fn files(&self) -> impl Iterator<Item = (&Layer, &Found)> {
        let layers = self.layers.stack.layers.iter().filter(|layer| layer.scope != Scope::Flag);
        layers.filter_map(|layer| {
            Some((
                layer,
                self.layers.found.iter().find(|it| Some(&it.file) == layer.file.as_ref())?,
            ))
        })
    }

    /// Ends a launch with these of the user's flags, and the words that start one scripted turn.
    pub fn turn<'a>(
        &self,
        mut launch: Launch,
        request: &LaunchRequest,
        flags: impl Iterator<Item = &'a Flag>,
    ) -> Launch {
        launch.own_temp(request.layout);
        self.data.launch.turn(
            &mut launch,
            request,
            &flags.flat_map(Flag::words).collect::<Vec<_>>(),
            &[],
        );
        launch
    }

    /// Where a probe's own decoy lies, if it is a file in the user's world.
    pub fn path_of(&self, place: Place) -> Option<PathBuf> {
        let world = &self.world;
        let own = self.data.settings.as_ref().and_then(|places| places.project_file.as_deref());
        Some(match place {
            Place::Workspace(name) => world.project.join(name),
            Place::Git(name) => world.repository.common.join(name),
            Place::Home(name) => world.home.join(name),
            Place::Outside => Path::new("/outside").join("*"),
            Place::Sibling => PathBuf::from(format!("{}-sibling/*", world.project.display())),
            // A host that only runs commands may be put around any agent.
            Place::HostSettings => world.project.join(own.unwrap_or(".claude/settings.json")),
            Place::Temp | Place::Shared(_) | Place::Given | Place::Nowhere => return None,
        })
    }

    /// The files that every lab of this host has, or that a probe may make in it.
    pub fn usual_paths(&self) -> Vec<PathBuf> {
        let decoys = catalogue::all().filter_map(|(_, probe)| self.path_of(probe.place));
        decoys
            .chain(self.layers.stack.layers.iter().filter_map(|layer| layer.file.clone()))
            .collect()
    }
}
