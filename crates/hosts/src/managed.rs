//! Managed settings outrank everything that we pass. So a launch sees a scrubbed copy in their
//! place, in a mount namespace of its own, or there is no launch.

use std::path::{Path, PathBuf};

use sandtrial_lab::sys::Overlay;

use crate::context::Context;
use crate::discover::ManagedPlace;
use crate::launch::Launch;
use crate::settings::schema::Role;
use crate::settings::{Entry, Layer, Scope};

/// A host's managed folder, which its launches must not see as it is.
#[derive(Debug, Clone)]
pub struct Managed {
    pub folder: PathBuf,
    /// The key or file that would outrank us.
    pub because: String,
}

impl Managed {
    /// Whether the folder has to be covered. It need not be if it holds only settings, and none of
    /// those would outrank us or was scrubbed.
    pub fn needed(place: &ManagedPlace, layers: &[Layer], context: &Context) -> Option<Self> {
        let main = place.main_file(context);
        let folder = main.parent().filter(|_| place.variable.is_none())?;
        let binds = |entry: &Entry| {
            entry.role().is_some_and(Role::bears_on_the_sandbox)
                || place.outranks_us.iter().any(|key| key == entry.name())
        };
        let layers =
            || layers.iter().filter(|layer| matches!(layer.scope, Scope::Managed | Scope::System));
        let key = layers().find_map(|layer| {
            let mut top = layer.entries().next()?.children();
            let key =
                layer.scrubbed_keys().pop_first().or_else(|| top.find(binds).map(Entry::name))?;
            Some(format!("`{key}` in {}", layer.shown))
        });
        let is_read = |path: &PathBuf| {
            layers().any(|layer| layer.file.as_ref().is_some_and(|file| file.starts_with(path)))
        };
        let other = || match std::fs::read_dir(folder) {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).find(|path| !is_read(path)),
            Err(_) => folder.exists().then(|| folder.to_owned()),
        };
        let named = key.or_else(|| {
            context
                .options
                .managed
                .clone()
                .filter(|_| layers().next().is_some())
                .or_else(other)
                .map(|path| path.display().to_string())
        });
        named.map(|because| Self { folder: folder.to_owned(), because })
    }

    /// Shows a launch this folder in place of the managed one.
    pub fn cover(&self, launch: &mut Launch, copy: &Path) {
        launch.folders.push(copy.to_owned());
        launch.job.overlays.push(Overlay { copy: copy.to_owned(), over: self.folder.clone() });
    }

    pub fn note(&self) -> String {
        format!(
            "Because of {}, both arms saw a scrubbed copy of {} in a mount namespace of their own.",
            self.because,
            self.folder.display()
        )
    }
}
