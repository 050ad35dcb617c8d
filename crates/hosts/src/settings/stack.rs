//! All the layers that a host would read, and which of them has the last word.

use std::path::PathBuf;

use sandtrial_core::Cause;
use sandtrial_core::evidence::Diagnosis;

use super::layer::{Entry, Layer, Scope};
use super::path::{Relocation, base_of};

/// Layers, weakest first.
#[derive(Debug, Clone, Default)]
pub struct Stack {
    pub layers: Vec<Layer>,
}

/// The value that the user meant a key to have.
#[derive(Debug, Clone)]
pub struct Meant<'a, T> {
    pub value: T,
    /// Where they said so, unless it is the default.
    pub entry: Option<Entry<'a>>,
    /// Why the host may think otherwise.
    pub suspect: Option<Diagnosis>,
}

impl Stack {
    /// Adds a layer above the others of its scope.
    pub fn add(&mut self, layer: Layer) {
        let position = self.layers.partition_point(|other| other.scope <= layer.scope);
        self.layers.insert(position, layer);
    }

    /// Every entry of every layer, weakest first. A list comes before its items.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.layers.iter().flat_map(Layer::entries)
    }

    /// Every entry that was meant to be this key.
    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = Entry<'a>> {
        self.entries()
            .filter(move |entry| entry.key() == Some(key) && entry.meaning().under.is_none())
    }

    /// The strings of a key, whether it is a list or was meant to be one.
    pub fn texts<'a>(&'a self, key: &'a str) -> impl Iterator<Item = (Entry<'a>, &'a str)> {
        self.all(key).filter_map(|entry| Some((entry, entry.text()?)))
    }

    /// Whether the user meant to allow what a flag allows when it is `loose`.
    pub fn lifted<'a>(&'a self, key: &'a str, loose: bool, default: bool) -> Meant<'a, bool> {
        settle(
            self.all(key).filter_map(|entry| Some((entry, entry.flag()? == loose))),
            default,
            false,
        )
    }

    /// The folders that the rules' paths begin with, where those move into a copy.
    pub fn bases(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.entries().filter_map(Entry::path);
        paths
            .filter(|path| path.relocation == Relocation::Moved)
            .filter_map(|path| path.meant.as_deref())
            .map(base_of)
    }
}

/// Settles a key whose values run from strictest to loosest. A restriction stays until the user
/// lifts it in a layer of their own; `project_is_own` counts the project's file as one.
pub fn settle<'a, T: Ord + Copy>(
    values: impl Iterator<Item = (Entry<'a>, T)>,
    default: T,
    project_is_own: bool,
) -> Meant<'a, T> {
    let mut meant = Meant { value: default, entry: None, suspect: None };
    for (entry, value) in values {
        let layer = entry.layer;
        if layer.scope != Scope::Project || project_is_own || value <= meant.value {
            // A broken layer that only repeats a sound one is not to blame for anything.
            let repeats = value == meant.value && meant.entry.is_some() && meant.suspect.is_none();
            if !repeats || entry.mistake().is_none() {
                meant = Meant { value, entry: Some(entry), suspect: entry.mistake() };
            }
        } else if entry.mistake().is_none() {
            let yours = meant.entry.map_or("the default".into(), Entry::source);
            let message = format!("{} outranks {yours}, and loosens it.", layer.shown);
            let fix = "Remove this from the project's file, or repeat your own setting in a layer above it.";
            meant.suspect = Some(entry.diagnosis(Cause::Overridden, message, fix));
        }
    }
    meant
}
