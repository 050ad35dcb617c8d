//! What the wrappers that have an id share: they have no settings, so a policy is all there is.

use std::path::{Path, PathBuf};

use sandtrial_core::Side;
use sandtrial_core::policy::{Refusal, RefusalCode};
use sandtrial_lab::error::Result;

use crate::adapter::Adapter;
use crate::data::Data;
use crate::inputs::Inputs;
use crate::intent::decoys::stands_for_a_file;
use crate::launch::{Launch, LaunchRequest, Projection};
use crate::policy::Grant;

/// A path to hide. A mount over a file differs from one over a folder.
pub struct Hidden {
    pub path: PathBuf,
    pub is_file: bool,
}

/// A grant as a wrapper's arguments, given those of its unreadable paths that exist.
type Render = fn(&Grant, &[Hidden]) -> Result<Projection, Refusal>;

/// The adapter of one such wrapper.
pub struct Named {
    pub data: fn() -> &'static Data,
    pub render: Render,
}

impl Adapter for Named {
    fn data(&self) -> &'static Data {
        (self.data)()
    }

    fn launch(&self, inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
        let Some(grant) = inputs.grant.as_ref().filter(|_| request.side == Side::Treatment) else {
            return Ok(request.bare());
        };
        grant.refuse_globs(&self.data().name)?;
        let place =
            |path| Hidden { path: request.layout.place(path), is_file: stands_for_a_file(path) };
        let hidden: Vec<_> = outermost(grant).map(place).collect();
        let mut launch = request.launch(&inputs.program);
        launch.apply((self.render)(&request.place(grant), &hidden)?).job.args(&request.command);
        // A trial that leaves out their probes plants no decoys there.
        for Hidden { path, is_file } in hidden {
            match is_file {
                true => launch.files.push((path, Vec::new())),
                false => launch.folders.push(path),
            }
        }
        Ok(launch)
    }

    /// Projects a policy onto the machine as it is now.
    fn project(&self, grant: &Grant, _folder: &Path) -> Result<Projection, Refusal> {
        grant.refuse_globs(&self.data().name)?;
        grant.refuse_hiding_its_folders(false)?;
        let present = outermost(grant).filter(|path| path.exists());
        let hidden: Vec<_> =
            present.map(|path| Hidden { path: path.to_owned(), is_file: !path.is_dir() }).collect();
        let mut projection = (self.render)(grant, &hidden)?;
        if !grant.deny_read.is_empty() {
            projection
                .beyond
                .push("An unreadable path is hidden only if it exists at launch.".into());
        }
        Ok(projection)
    }
}

/// A mount inside a hidden folder would have no mount point.
fn outermost(grant: &Grant) -> impl Iterator<Item = &Path> {
    let all = || grant.deny_read.iter().map(PathBuf::as_path);
    all().filter(move |path| !all().any(|other| other != *path && path.starts_with(other)))
}

/// Neither wrapper has a proxy.
pub fn refuse_domains(grant: &Grant, host: &str) -> Result<(), Refusal> {
    if grant.domains.is_empty() {
        return Ok(());
    }
    let why = format!("{host} gives all of the network or none; srt can limit it by domain");
    Err(RefusalCode::DomainsUnrepresentable.because(why))
}
