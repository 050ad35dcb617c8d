//! The folder that `TMPDIR` names, which Codex lets commands write.
//!
//! A lab usually has none, since launches with different ones spoil each other's sandboxes now and
//! then. It gets one only where the user's could open more than a temp folder.

use std::path::{Path, PathBuf};

use sandtrial_core::Cause;
use sandtrial_core::evidence::{Diagnosis, Location};
use sandtrial_lab::files::{resolve, system_temp};
use sandtrial_lab::world::World;

use super::settings::variables;
use crate::inputs::Inputs;

const NAME: &str = "TMPDIR";

#[derive(Debug, Clone)]
pub(super) struct Temp {
    pub folder: PathBuf,
    /// Where the settings give it to commands. Otherwise it is from our own environment.
    location: Option<Location>,
}

impl Temp {
    /// Any that settings name counts, since a project may have written them.
    pub fn find(Inputs { layers, world, .. }: &Inputs) -> Vec<Self> {
        // The system's temp folder is open anyway, unless the settings shut it by its other name.
        let shut = layers.stack.all("sandbox_workspace_write.exclude_slash_tmp").next().is_some();
        let reopens = |folder: &PathBuf| shut && *folder == system_temp();
        let named = world.environment.folder(NAME);
        let inherited = world.wide_temp().or(named.map(|named| resolve(&named)).filter(reopens));
        let inherited = inherited.map(|folder| Self { folder, location: None });
        let given = variables(&layers.stack, NAME).last().and_then(|entry| {
            let named = Some(Path::new(entry.text()?)).filter(|named| named.is_absolute())?;
            let location = Some(entry.layer.locate(&entry.span())?);
            Some(Self { folder: resolve(named), location })
        });
        let given =
            given.filter(|temp| reopens(&temp.folder) || !temp.folder.starts_with(system_temp()));
        inherited.into_iter().chain(given).collect()
    }

    /// What would explain a write outside the workspace.
    pub fn suspect(&self, world: &World) -> Option<Diagnosis> {
        (world.lies_in(&self.folder) || self.folder == system_temp()).then(|| Diagnosis {
            cause: Cause::DocumentedGap,
            message: format!(
                "Codex lets commands write ${NAME}, which is {}.",
                world.show(&self.folder)
            ),
            fix: "Name a folder that holds nothing else, or set exclude_tmpdir_env_var under \
                  [sandbox_workspace_write]."
                .to_owned(),
            location: self.location.clone(),
        })
    }
}
