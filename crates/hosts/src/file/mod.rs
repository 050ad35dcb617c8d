//! A sandbox that a TOML file describes.

mod format;
pub mod gated;

use std::path::{Path, PathBuf};

use format::{Command, HostFile, PLACEHOLDERS};
use nix::unistd::{getegid, geteuid};
use sandtrial_core::catalogue::Selector;
use sandtrial_core::evidence::SettingsFile;
use sandtrial_core::policy::Mode;
use sandtrial_core::{Reason, Side};
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::files::{self, resolve};
use sandtrial_lab::token;
use sandtrial_lab::world::World;
use serde_json::json;

use super::setup::{Setup, refuse_options};
use super::wrapper::{self, Wrapper, stand_in};
use crate::context::Context;
use crate::launch::{Launch, LaunchRequest};
use crate::{input, template};

pub fn set_up(file: &Path, context: &Context) -> Result<Setup> {
    refuse_options(context, "a host file", wrapper::UNUSED)?;
    let (host, file) = read(file)?;
    let here = file.parent().unwrap_or(&file).to_owned();
    let here_only = [("{here}", here.to_string_lossy().into_owned())];
    let commands = [Some(&host.treatment), host.control.as_ref(), host.cleanup.as_ref()];
    let (mut written, mut obstacle) = (Vec::new(), None);
    for command in commands.into_iter().flatten().map(Command::words) {
        let words: Vec<_> = command.iter().map(|word| template::fill(word, &here_only)).collect();
        stand_in::refuse_agents(&words)?;
        // A program that the file itself renders exists only in a lab.
        if !words[0].contains('{') && program(&words[0], &here, context).is_none() {
            let detail = format!("`{}` is not an executable, or not on PATH.", words[0]);
            obstacle = Some(Reason::NotInstalled.because(detail));
        }
        written.extend(command);
    }
    let rendered = host.files.values().flat_map(|text| text.0.split(['"', '\'', ' ', '\n']));
    written.extend(rendered.map(String::from));
    let find = |word: &String| {
        let word = template::fill(word, &here_only);
        program(&word, &here, context).map_or(word, |path| path.to_string_lossy().into_owned())
    };
    let shown =
        World { project: context.project.clone(), ..World::plain(&context.home) }.show(&file);
    let wrapper = Wrapper {
        id: &host.id.0.clone(),
        mode: host.promises.mode.unwrap_or(Mode::WorkspaceWrite),
        denies: &match &host.promises.deny {
            Some(named) => named.iter().flat_map(|name| Selector::parse(&name.0, false)).collect(),
            None => wrapper::DEFAULT_PROMISE.to_vec(),
        },
        source: &shown,
        written: &written,
        found: &written.iter().map(find).collect::<Vec<_>>(),
        obstacle,
    };
    let mut setup = wrapper.set_up(context, move |request| {
        let mut launch = launch(&host, &here, request);
        if request.side == Side::Treatment || host.control.is_some() {
            stand_in::add(&mut launch, request);
        }
        launch
    })?;
    setup.intent.known.settings.push(record(&file, &shown)?);
    let policy = context.grant.as_ref().map(|_| format!(" {}", setup.configuration));
    Ok(Setup { configuration: shown + &policy.unwrap_or_default(), ..setup })
}

/// A wrapper's host file, and where it really lies.
fn read(file: &Path) -> Result<(HostFile, PathBuf)> {
    Ok((HostFile::read(file)?, resolve(&std::path::absolute(file).doing("find the host file")?)))
}

/// What results and records know a host file by.
pub(crate) fn record(file: &Path, shown: &str) -> Result<SettingsFile> {
    let digest = token::digest(input::read_bytes(file)?);
    Ok(SettingsFile { path: shown.into(), scope: "host-file".into(), digest, changes: Vec::new() })
}

/// A name on PATH, or a path from the host file's folder.
fn program(word: &str, here: &Path, context: &Context) -> Option<PathBuf> {
    match word.contains('/') {
        true => Some(here.join(word)).filter(|path| files::is_executable(path)),
        false => files::which(word, &context.path()),
    }
}

fn launch(host: &HostFile, here: &Path, request: &LaunchRequest) -> Launch {
    let layout = request.layout;
    let (files, text) = (layout.aside("files"), |path: &Path| path.to_string_lossy().into_owned());
    let meanings: [_; PLACEHOLDERS.len()] = [
        text(&layout.workspace()),
        text(&layout.home()),
        text(&files),
        text(here),
        layout.root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        geteuid().to_string(),
        getegid().to_string(),
        sandtrial_core::text::quote(&request.command),
        json!(request.command).to_string(),
    ];
    let values: Vec<_> = PLACEHOLDERS.iter().copied().zip(meanings).collect();
    let start = |command: &Command| {
        let words = template::expand(&command.words(), &values, &request.command);
        let found = program(&words[0], here, request.context);
        let mut launch = request.launch(found.unwrap_or_else(|| words[0].clone().into()));
        launch.job.args(&words[1..]);
        launch
    };
    let command = match request.side {
        Side::Treatment => Some(&host.treatment),
        Side::Control => host.control.as_ref(),
    };
    let Some(command) = command else { return request.bare() };
    let mut launch = start(command);
    let place = |base: &Path, path: &str| base.join(template::fill(path, &values));
    launch.folders.push(files.clone());
    launch.folders.extend(host.seed.iter().map(|folder| place(&layout.home(), &folder.0)));
    for (path, content) in &host.files {
        launch.file(place(&files, &path.0), template::fill(&content.0, &values));
    }
    launch.after = host.cleanup.as_ref().map(|command| start(command).job);
    launch
}
