//! What `harden` needs of a host, and the changes to the user's own file that may give it.

use std::path::{Path, PathBuf};

use sandtrial_core::evidence::Location;
use sandtrial_lab::world::World;
use serde_json::Value;

use crate::inputs::Inputs;
use crate::settings::edit::{Address, Change, Part};
use crate::settings::layer::{Entry, Layer};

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
    Hide(PathBuf),
    HideVariable(String),
    /// Keep what runs later from being written.
    Protect(PathBuf),
    CloseNetwork,
    CloseSockets,
    Cache(PathBuf),
    Commit,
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
