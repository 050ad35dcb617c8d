//! All the layers that a host would read, and which of them has the last word.

use std::path::Path;

use sandtrial_core::evidence::{Diagnosis, Obstacle};
use sandtrial_core::{Cause, Reason};
use sandtrial_lab::files;
use sandtrial_lab::world::World;

use super::document::Syntax;
use super::layer::{Entry, Layer, Scope};
use super::path::{Relocation, base_of};
use super::schema::Schema;
use crate::context::Context;
use crate::input;
use crate::setup::Setup;

/// More mistakes than this in one file are not all reported.
const MOST_WARNINGS: usize = 12;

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

/// The text of a settings file, if there is one.
pub fn read_text(
    file: &Path,
    scope: Scope,
    context: &Context,
    world: &World,
) -> Result<Option<String>, Obstacle> {
    let unreadable = |why: &dyn std::fmt::Display| {
        Reason::SettingsUnreadable.because(format!("{}: {why}.", world.show(file)))
    };
    if let Some(text) = context.edited.get(file) {
        return Ok(Some(text.clone()));
    }
    match file.metadata() {
        Err(error)
            if matches!(
                error.kind(),
                std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory
            ) =>
        {
            return Ok(None);
        }
        _ => {}
    }
    // A cloned project could point its settings at one of the user's keys.
    let real = files::resolve(file);
    let is_settings =
        real.file_name() == file.file_name() || real.to_string_lossy().contains("settings");
    let inside = real.starts_with(&world.repository.top) && real.extension() == file.extension();
    if matches!(scope, Scope::Project | Scope::Local) && !is_settings && !inside {
        return Err(unreadable(
            &"it is a link to a file that does not look like settings, which was not opened",
        ));
    }
    let bytes = input::read_bytes(file)
        .map_err(|error| Reason::SettingsUnreadable.because(format!("{error}.")))?;
    input::decode(bytes).map(Some).map_err(|why| unreadable(&why))
}

impl Stack {
    /// Adds a file, if it exists. Its extension gives its syntax, and JSON is the default.
    pub fn read(
        &mut self,
        file: &Path,
        scope: Scope,
        schema: &Schema,
        context: &Context,
        world: &World,
    ) -> Result<(), Obstacle> {
        let syntax = if file.extension().is_some_and(|extension| extension == "toml") {
            Syntax::Toml
        } else {
            Syntax::Json
        };
        if let Some(text) = read_text(file, scope, context, world)? {
            let mut layer = Layer::parse(text, syntax, schema, scope, &world.show(file))?;
            layer.file = Some(file.to_owned());
            self.add(layer);
        }
        Ok(())
    }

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

    /// Lets the world mirror what the rules' paths pass through.
    pub fn shape(&self, world: &mut World) {
        let moved = self
            .entries()
            .filter_map(Entry::path)
            .filter(|path| path.relocation == Relocation::Moved);
        moved
            .filter_map(|path| path.meant.as_deref())
            .for_each(|meant| world.mirror(&base_of(meant)));
    }

    /// Lists the files, what was changed in their copies, and their mistakes.
    pub fn record(&self, setup: &mut Setup) {
        for layer in &self.layers {
            setup.known.settings.extend(layer.file.as_ref().map(|_| layer.record()));
            let mistakes = layer.mistakes.iter().take(MOST_WARNINGS);
            setup.known.warnings.extend(mistakes.map(|mistake| layer.diagnose(mistake)));
            for mistake in &layer.mistakes {
                setup.repairs.extend(super::repair::Repair::of(layer, mistake));
            }
        }
        setup.layers = self.layers.clone();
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
