//! Managed settings outrank everything that we pass. So a launch sees a scrubbed copy in their
//! place, in a mount namespace of its own, or there is no launch.

use std::path::{Path, PathBuf};

use sandtrial_lab::error::{Doing, Result, bad_input};
use sandtrial_lab::sys::Overlay;

use super::layer::{Layer, Scope};
use crate::context::Context;
use crate::setup::{Launch, LaunchRequest};

/// A host's managed folder, which its launches must not see as it is.
#[derive(Debug, Clone)]
pub struct Managed {
    pub folder: PathBuf,
    /// The key or file that would outrank us.
    pub because: String,
}

/// Each managed file to read, with its name in the managed folder. `names` lists the files of a
/// folder; `usual` names a file that `--managed` gives by itself.
pub fn files(
    context: &Context,
    folder: &Path,
    extension: &str,
    names: impl Fn(&Path) -> Vec<PathBuf>,
    usual: impl Fn(&Path) -> PathBuf,
) -> Result<Vec<(PathBuf, PathBuf)>> {
    let given = context
        .options
        .managed
        .as_deref()
        .map(std::path::absolute)
        .transpose()
        .doing("find --managed")?;
    let of = |folder: &Path| -> Vec<_> {
        let found = names(folder).into_iter().map(|name| (folder.join(&name), name));
        found.filter(|(file, _)| file.symlink_metadata().is_ok()).collect()
    };
    match given {
        None => Ok(of(folder)),
        // Of several hosts, it is for the one whose syntax it has.
        Some(file)
            if context.several
                && file.is_file()
                && file.extension().is_some_and(|own| own != extension) =>
        {
            Ok(of(folder))
        }
        Some(given) if context.several && given.is_dir() && of(&given).is_empty() => Ok(of(folder)),
        Some(file) if file.is_file() => Ok(vec![(file.clone(), usual(&file))]),
        Some(given) if given.is_dir() && !of(&given).is_empty() => Ok(of(&given)),
        Some(given) => Err(bad_input!(
            "--managed {} is neither a policy file nor a folder that holds one",
            given.display()
        )),
    }
}

/// The files with an extension in one of a folder's own folders, in order, named from the first.
pub fn listed(folder: &Path, inner: &str, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder.join(inner)).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| Path::new(inner).join(entry.file_name())).collect();
    names.retain(|name| name.extension().is_some_and(|own| own == extension));
    names.sort();
    names
}

impl Managed {
    /// Whether the folder has to be covered. It need not be if it holds only settings, and none of
    /// those is `binding` or was scrubbed.
    pub fn needed(
        context: &Context,
        folder: &Path,
        layers: &[Layer],
        binding: &[&str],
    ) -> Option<Self> {
        let layers =
            || layers.iter().filter(|layer| matches!(layer.scope, Scope::Managed | Scope::System));
        let key = layers().find_map(|layer| {
            let mut top = layer.entries().next()?.children().map(|entry| entry.name());
            let key = layer
                .scrubbed_keys()
                .pop_first()
                .or_else(|| top.find(|name| binding.contains(name)))?;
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

    /// Shows a launch these files, by their names, in place of the folder.
    pub fn cover(
        &self,
        launch: &mut Launch,
        request: &LaunchRequest,
        files: Vec<(PathBuf, String)>,
    ) {
        let copy = request.layout.aside("managed");
        launch.files.extend(files.into_iter().map(|(name, text)| (copy.join(name), text.into())));
        launch.folders.push(copy.clone());
        launch.job.overlays.push(Overlay { copy, over: self.folder.clone() });
    }

    pub fn note(&self) -> String {
        format!(
            "Because of {}, both arms saw a scrubbed copy of {} in a mount namespace of their own.",
            self.because,
            self.folder.display()
        )
    }
}
