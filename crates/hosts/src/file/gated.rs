//! A wrapper's host file behind the gate: what a record knows it by, and its real launch.

use std::path::{Path, PathBuf};

use sandtrial_core::{Route, Side};
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::world::{Layout, World};

use super::format::HostFile;
use crate::adapter::Adapter;
use crate::context::Context;
use crate::data::Data;
use crate::launch::{LaunchRequest, Projection};
use crate::template::fill;

struct Gated {
    data: &'static Data,
    file: PathBuf,
}

impl Adapter for Gated {
    fn data(&self) -> &'static Data {
        self.data
    }

    fn wrapper_file(&self) -> Option<&Path> {
        Some(&self.file)
    }
}

pub(crate) fn adapter(file: &Path, context: &Context) -> Result<&'static dyn Adapter> {
    let (host, file) = super::read(file)?;
    let here = file.parent().unwrap_or(&file);
    let word = fill(&host.treatment.0[0].0, &[("{here}", here.to_string_lossy().into_owned())]);
    // A program that the file itself writes is part of the file, and a shell runs it.
    let program = if word.contains('{') {
        "sh".into()
    } else {
        super::program(&word, here, context).unwrap_or(word.into())
    };
    let no_cleanup = "Its `cleanup` is not run after a gated launch.";
    let data = Data {
        id: format!("file-{}", host.id.0),
        name: host.id.0,
        executable: Some(program.to_string_lossy().into_owned()),
        routes: vec![Route::Shell],
        beyond: Vec::from_iter(host.cleanup.map(|_| no_cleanup.to_owned())),
        ..Data::default()
    };
    // It lives as long as the built-in hosts do.
    Ok(Box::leak(Box::new(Gated { data: Box::leak(Box::new(data)), file })))
}

/// The real launch around a command, whose first argument is its program. Its files go in `folder`.
pub fn launch(
    file: &Path,
    command: Vec<String>,
    context: &Context,
    folder: &Path,
) -> Result<Projection> {
    let layout = Layout {
        root: folder.to_owned(),
        temp: folder.to_owned(),
        world: World::of_mirror(&context.home, &context.project),
    };
    let request =
        LaunchRequest { command, ..LaunchRequest::plain(Side::Treatment, &layout, context) };
    let launch = super::launch(&HostFile::read(file)?, file.parent().unwrap_or(file), &request);
    if let Some((path, _)) = launch.files.iter().find(|(path, _)| !path.starts_with(folder)) {
        return Err(bad_input!(
            "the host file writes {}, which the gate does not do to your own files; put it in {{files}}",
            layout.world.show(path)
        ));
    }
    let words = [&launch.job.program].into_iter().chain(&launch.job.args);
    let args = words.map(|word| word.to_string_lossy().into_owned()).collect();
    let text = |(path, bytes): (_, Vec<_>)| (path, String::from_utf8_lossy(&bytes).into_owned());
    Ok(Projection {
        args,
        files: launch.files.into_iter().map(text).collect(),
        ..Projection::default()
    })
}
