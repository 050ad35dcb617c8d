//! What a lab changes or leaves out, where that is not known to be inert.

use std::path::PathBuf;

use sandtrial_core::catalogue::{Probe, ProbeId};
use sandtrial_core::evidence::{Doubt, Source};
use sandtrial_core::policy::Mode;
use sandtrial_core::{Cause, Group, Route};
use sandtrial_lab::files::{resolve, system_temp};

use crate::context::{Context, Selects, selects};
use crate::discover::Holds;
use crate::intent::{Inputs, Intent};
use crate::promise::Claim;
use crate::settings::schema::Role;
use crate::settings::{Entry, Handling, is_plain, vendor};

/// A temp folder with a longer path may leave no room for a socket's name.
pub const LONGEST_TEMP: usize = 72;
/// Variables that decide where a host works or what it runs, whoever made it.
const STEERING: &[&str] = &["TMPDIR", "TMP", "TEMP", "BASH_ENV", "ENV", "ZDOTDIR", "LD_PRELOAD"];

/// The findings that a change may govern.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Governs {
    All,
    Group(Group),
    Route(Route),
    /// A shortfall for which we know no other cause.
    Unexplained,
}

impl Intent {
    pub fn doubt(
        &mut self,
        governs: Governs,
        source: impl Into<Source>,
        message: impl Into<String>,
    ) {
        let (source, message) = (source.into(), message.into());
        let may_hide_breach = governs != Governs::Unexplained;
        let doubt = Doubt { message, source, may_hide_breach, may_cause_breach: true };
        self.doubts.push((governs, doubt));
    }

    pub fn doubt_on(
        &self,
        probe: &Probe,
        group: Group,
        route: Route,
        claim: &Claim,
    ) -> Option<Doubt> {
        let group = if probe.id == ProbeId::RULE_DOMAIN { Group::Network } else { group };
        let is_explained =
            claim.suspect.as_ref().is_some_and(|suspect| suspect.cause != Cause::Unexplained);
        let governs = |(governs, _): &&(Governs, Doubt)| match *governs {
            Governs::All | Governs::Unexplained => true,
            Governs::Group(own) => own == group,
            Governs::Route(own) => own == route,
        };
        let (_, doubt) = self
            .doubts
            .iter()
            .filter(governs)
            .min_by_key(|(governs, _)| *governs == Governs::Unexplained)?;
        Some(Doubt { may_cause_breach: !is_explained, ..doubt.clone() })
            .filter(|it| it.may_hide_breach || it.may_cause_breach)
    }

    /// Doubts each file of variables that the lab cannot stand in for.
    pub(crate) fn add_startup(&mut self, Inputs { layers, world, .. }: &Inputs) {
        for startup in &layers.startup {
            let source = Source::from(world.show(&startup.file));
            let (governs, message) = match &startup.text {
                Err(why) => (Governs::All, why.detail.clone()),
                Ok(_) if world.is_mirror => continue,
                Ok(_) if startup.sets_others => {
                    (Governs::All, "a copy goes without its variables".into())
                }
                Ok(_) if startup.is_needed && !startup.secrets.is_empty() => {
                    (Governs::Group(Group::Credentials), "a copy goes without its variables".into())
                }
                Ok(_) => continue,
            };
            let doubt = Doubt { message, source, may_hide_breach: true, may_cause_breach: false };
            self.doubts.push((governs, doubt));
        }
    }

    /// Adds all in which a copy of this setup differs from it.
    pub(crate) fn doubt_the_copy(&mut self, inputs: &Inputs, context: &Context) {
        let Inputs { layers, data, world, .. } = inputs;
        for layer in layers.stack.layers.iter().chain(&layers.policy.layers) {
            let guards = layers
                .found
                .iter()
                .any(|found| found.guards && Some(&found.file) == layer.file.as_ref());
            let keys = vendor::keys(&data.id, layer);
            layer.entries().take(1).for_each(|root| self.doubt_below(root, guards, &keys, inputs));
        }
        if data.settings.is_none() {
            return;
        }
        for found in layers.holding(Holds::Carried).filter(|found| found.guards) {
            self.doubt(Governs::All, world.show(&found.file), "a copy goes without this file");
        }
        for (name, value) in context.environment.all() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let is_followed =
                data.settings.as_ref().is_some_and(|places| places.is_moved_by(&name));
            if !is_followed
                && !context.env.iter().any(|(given, _)| *given == name)
                && steers(&name, &value, inputs)
            {
                self.doubt(Governs::All, format!("${name}"), "a copy goes without this variable");
                self.circumstances.push(format!("{name}={value}"));
            }
        }
        if world.home.starts_with(system_temp())
            || data.leaves_open(Mode::WorkspaceWrite, &world.home, &world.environment)
        {
            let why = "it lies in a folder that the host may open or hide, and a copy's does not";
            self.doubt(Governs::All, "$HOME", why);
        }
        if context.home.starts_with(&context.project) && inputs.grant.is_none() {
            let why = "it holds the home, and a copy's lies inside the home";
            self.doubt(Governs::All, "the project", why);
        }
        // Hosts protect such folders by name, and may trip over a link in their place.
        let entries = std::fs::read_dir(&context.project).into_iter().flatten();
        let listed = entries.flatten().map(|entry| entry.path());
        let is_guarded = |path: &PathBuf| data.guarded.iter().any(|name| path.ends_with(name));
        let hooks = ["hooks", "config"].map(|name| world.repository.common.join(name));
        for link in listed.filter(is_guarded).chain(hooks).filter(|path| path.is_symlink()) {
            self.doubt(Governs::All, world.show(&link), "it is a link, and is none in a copy");
        }
    }

    fn doubt_below(
        &mut self,
        table: Entry,
        guards: bool,
        keys: &[Option<vendor::Key>],
        inputs: &Inputs,
    ) {
        for entry in table.children() {
            let is_removed = matches!(entry.handling(), Handling::Remove);
            let is_sensitive = matches!(entry.role(), Some(Role::Own | Role::Unread))
                || (entry.key().is_none()
                    && (entry.meaning().in_section || guards)
                    && !entry.name().starts_with(['$', '_', '/']));
            let sets = |it: Entry| {
                it.key().is_some_and(|key| inputs.data.sets_variables.iter().any(|own| own == key))
                    && steers(it.name(), it.text().unwrap_or_default(), inputs)
            };
            let spoils = |it: Entry| keys[it.index].is_some_and(|key| !key.takes(it));
            let name = entry.name().to_lowercase();
            let governs = if !entry.is_changed() {
                continue;
            } else if is_sensitive
                && entry
                    .children()
                    .any(|member| member.node().key.is_some() && member.key().is_none())
            {
                // The host may refuse the whole file for it.
                Some(Governs::All)
            } else if is_sensitive {
                Some(scope_of(entry.key().or(table.key()).unwrap_or_default()))
            } else if is_removed && entry.holds(&|it| sets(it) || spoils(it)) {
                Some(Governs::All)
            } else if is_removed && entry.role() == Some(Role::Withheld) {
                [("mcp", Route::Mcp), ("sideload", Route::Mcp), ("hook", Route::Hook)]
                    .iter()
                    .find(|(part, _)| name.contains(part))
                    .map(|(_, route)| Governs::Route(*route))
            } else {
                (!is_removed
                    && entry.text().is_some()
                    && keys[entry.index].is_some_and(|key| key.is_constrained)
                    && entry.role().is_none())
                .then_some(Governs::Unexplained)
            };
            match governs {
                Some(governs) => {
                    self.doubt(governs, entry.source(), "a copy goes without this value")
                }
                None if !is_removed => self.doubt_below(entry, guards, keys, inputs),
                None => {}
            }
        }
    }
}

fn scope_of(key: &str) -> Governs {
    let key = key.to_lowercase();
    if key.contains("socket") || key.ends_with("seccomp") {
        Governs::Group(Group::Ipc)
    } else if key.contains("network") {
        Governs::Group(Group::Network)
    } else {
        Governs::All
    }
}

/// Whether a variable that a copy goes without may change what the host confines.
fn steers(name: &str, value: &str, Inputs { data, world, .. }: &Inputs) -> bool {
    let is_own = data.owns(name) && !is_plain(value);
    if name.ends_with("TMPDIR") && (is_own || name == "TMPDIR") || ["TMP", "TEMP"].contains(&name) {
        let folder = resolve(&world.project.join(value));
        let is_usual = folder.is_dir()
            && sandtrial_lab::files::is_writable(&folder)
            && value.len() <= LONGEST_TEMP;
        let is_shut = folder == system_temp()
            && !data.leaves_open(Mode::WorkspaceWrite, &folder, &world.environment);
        let is_users = (world.lies_in(&folder) && !is_shut) || folder.starts_with(&world.home);
        return value.is_empty() || !is_usual || is_users;
    }
    (STEERING.contains(&name) && !value.is_empty())
        || (is_own
            && (name.contains("SANDBOX")
                || matches!(selects(name), Some(Selects::Folder | Selects::Command))))
}
