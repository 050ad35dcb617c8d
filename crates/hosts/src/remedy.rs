//! What `harden` needs of a host, and the changes to the user's own file that may give it.

use std::path::{Path, PathBuf};

use sandtrial_core::ExposureKind;
use sandtrial_core::evidence::Location;
use sandtrial_lab::world::World;
use serde_json::Value;

use crate::inputs::Inputs;
use crate::settings::edit::{Address, Change, Part};
use crate::settings::globs::covering;
use crate::settings::layer::{Entry, Layer};
use crate::settings::path::{RuleKind, trimmed};

/// One thing that a trial showed to be wanting.
#[derive(Debug, Clone, PartialEq)]
pub enum Need {
    SwitchOn,
    /// Refuse every request to run outside the sandbox.
    Confine,
    /// Have a person asked where a reviewer model is.
    AskAPerson,
    /// Have a person asked before the command that this rule exempts.
    Ask(Location),
    /// Take this grant away.
    Drop(Location),
    /// A path, or a pattern.
    Hide(PathBuf),
    /// Look only so many levels deep for what a pattern matches.
    ScanOnly(usize),
    /// All of the home but what commands need.
    HideHome,
    /// Keep the agent's own tools from this kind of call, whoever approves it.
    ShutTool(ExposureKind),
    HideVariable(String),
    /// Keep what runs later from being written.
    Protect(PathBuf),
    CloseNetwork,
    CloseSockets,
    /// A domain to list.
    Allow(String),
    /// A cache for confined commands alone, by the variables that name its folders.
    Cache(Vec<(&'static str, PathBuf)>),
    Commit,
    /// What a command of the user's was shown to need.
    Grant(ExposureKind, String),
    /// Let a program talk to its own children.
    Pipes,
}

/// Changes that belong together. Of a need's remedies, the first that changes anything is made.
pub type Remedy = Vec<Change>;

/// The user's own settings file, as far as it has been hardened.
pub struct OwnFile<'a> {
    pub inputs: &'a Inputs,
    pub layer: &'a Layer,
}

/// The changes that lay a value over a file: a list gains its items, and a table its members.
pub fn merging(value: &Value) -> Remedy {
    fn walk(keys: Vec<String>, value: &Value) -> Remedy {
        match value {
            Value::Object(members) => {
                let below = |key: &String| keys.iter().chain([key]).cloned().collect();
                members.iter().flat_map(|(key, inner)| walk(below(key), inner)).collect()
            }
            Value::Array(items) => {
                items.iter().map(|item| Change::Add(keys.clone(), item.clone())).collect()
            }
            _ => vec![Change::Set(keys, value.clone())],
        }
    }
    walk(Vec::new(), value)
}

/// Removes a value, or the whole item of a list that it is part of.
pub fn removal(address: &Address) -> Change {
    let item = address.iter().rposition(|part| matches!(part, Part::Index(_)));
    Change::Remove(address[..item.map_or(address.len(), |item| item + 1)].to_vec())
}

impl<'a> OwnFile<'a> {
    pub fn world(&self) -> &'a World {
        &self.inputs.world
    }

    pub fn removing(&self, is_unwanted: impl Fn(Entry) -> bool) -> Remedy {
        let unwanted = self.layer.addressed().into_iter().filter(|(_, entry)| is_unwanted(*entry));
        unwanted.map(|(address, _)| removal(&address)).collect()
    }

    pub fn removing_at(&self, place: &Location) -> Remedy {
        self.removing(|entry| is_at(entry, place))
    }

    /// Whether this is the project's layer, and not the user's.
    pub fn is_local(&self) -> bool {
        self.layer.scope != crate::settings::layer::Scope::User
    }

    /// Removes each rule of a kind whose path `which` picks.
    pub fn removing_rules(&self, kind: RuleKind, which: impl Fn(&Path) -> bool) -> Remedy {
        self.removing(|entry| {
            entry.path().is_some_and(|it| {
                it.kind == kind && it.meant.as_deref().is_some_and(|meant| which(trimmed(meant)))
            })
        })
    }

    /// Removes the rules that hide a path, but for one that hides the whole home.
    pub fn unhiding(&self, path: &Path) -> Remedy {
        let home = &self.world().home;
        self.removing_rules(RuleKind::DenyRead, |hidden| {
            !home.starts_with(hidden) && covering(hidden)(path)
        })
    }

    pub fn place(&self, written: &str) -> PathBuf {
        crate::standard::placed(written, self.world())
    }

    pub fn portable(&self, path: &Path) -> String {
        portable(path, self.world())
    }

    /// A path from the project where it lies there, so that the rule suits every project.
    pub fn in_project(&self, path: &Path) -> Option<String> {
        let World { project, home, .. } = self.world();
        let inside = path.strip_prefix(project).ok().filter(|_| !home.starts_with(project))?;
        Some(inside.display().to_string())
    }
}

/// A path from the home where it lies there, so that a file suits another machine too.
pub fn portable(path: &Path, world: &World) -> String {
    let inside = path.strip_prefix(&world.home);
    inside.map_or(path.display().to_string(), |rest| format!("~/{}", rest.display()))
}

pub fn is_at(entry: Entry, place: &Location) -> bool {
    let is_near = entry.layer.shown == place.file
        && entry.layer.line_of(entry.span().start) == place.line as usize;
    is_near && entry.layer.locate(&entry.span()).is_some_and(|own| own.column == place.column)
}
