//! The temp folders that the user gives Claude Code.
//!
//! It keeps its sandbox's sockets in one, and goes on unconfined if it cannot make them there. A
//! lab may not use the real folders, so it gets its own in the same state and of the same length.

use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use sandtrial_core::Cause;
use sandtrial_core::evidence::{Diagnosis, Location};
use sandtrial_lab::world::{Layout, World};

use crate::settings::{Entry, Layer, Stack};
use crate::srt::scrubbing::ABSENT;

/// The system's temp folder is named by the first of these that is set.
const SYSTEM: [&str; 3] = ["TMPDIR", "TMP", "TEMP"];
/// The folder for its own files, which it makes. By default that is the system's.
const OWN: &str = "CLAUDE_CODE_TMPDIR";
/// No folder of up to this many bytes is too long for a socket's name to follow it.
const SHORT: usize = 72;
/// Any longer one is as much too long as this.
const LONGEST: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Present,
    /// It is not there, and can be made.
    Missing,
    Unusable,
}

/// One variable, in one layer or in our own environment.
#[derive(Debug, Clone)]
pub(super) struct Temp {
    /// The name of its layer.
    layer: Option<String>,
    location: Option<Location>,
    /// The variables that it becomes in a lab.
    names: &'static [&'static str],
    length: usize,
    state: State,
}

/// Every such variable, weakest first, or none if a lab's usual folder will do for them all.
pub(super) fn find(stack: &Stack, world: &World) -> Vec<Temp> {
    let values = |name: &str| -> Vec<(Option<Entry>, PathBuf)> {
        let inherited = world.environment.get(name).map(|value| (None, PathBuf::from(value)));
        let set = stack.texts("env.*").filter(|(entry, _)| entry.name() == name);
        let all = inherited.into_iter().chain(set.map(|(entry, text)| (Some(entry), text.into())));
        all.filter(|(_, path)| !path.as_os_str().is_empty()).collect()
    };
    let system = SYSTEM.into_iter().map(values).find(|values| !values.is_empty());
    let own = values(OWN);
    let for_system: &[&str] = if own.is_empty() { &[SYSTEM[0], OWN] } else { &[SYSTEM[0]] };
    let named = system.into_iter().flatten().map(|value| (for_system, value));
    let temp = |(names, (entry, path)): (_, (Option<Entry>, PathBuf))| Temp {
        layer: entry.map(|entry| entry.layer.shown.clone()),
        location: entry.and_then(|entry| entry.layer.locate(&entry.span())),
        names,
        length: path.as_os_str().len().min(LONGEST),
        state: state(&world.project.join(path)),
    };
    let all: Vec<_> = named.chain(own.into_iter().map(|it| (&[OWN][..], it))).map(temp).collect();
    if all.iter().all(Temp::is_ordinary) { Vec::new() } else { all }
}

fn state(folder: &Path) -> State {
    let can_fill = |at: &&Path| at.is_dir() && access(*at, AccessFlags::W_OK).is_ok();
    match folder.ancestors().find(|at| at.symlink_metadata().is_ok()).filter(can_fill) {
        Some(nearest) if nearest == folder => State::Present,
        Some(_) => State::Missing,
        None => State::Unusable,
    }
}

/// The variables that stand for those of one layer, or with none, of our environment.
pub(super) fn variables(
    temps: &[Temp],
    layer: Option<&Layer>,
    layout: &Layout,
) -> Vec<(&'static str, PathBuf)> {
    let own = temps.iter().filter(|temp| temp.layer.as_ref() == layer.map(|layer| &layer.shown));
    own.flat_map(|temp| temp.names.iter().map(|name| (*name, temp.in_lab(layout)))).collect()
}

/// The folders that have to be there before a launch.
pub(super) fn folders(temps: &[Temp], layout: &Layout) -> Vec<PathBuf> {
    let present = temps.iter().filter(|temp| temp.state == State::Present);
    present.map(|temp| temp.in_lab(layout)).collect()
}

/// Why the sandbox may not have started, if the system's temp folder could be the cause.
pub(super) fn suspect(temps: &[Temp]) -> Option<Diagnosis> {
    let system = temps.iter().rfind(|temp| temp.names[0] != OWN);
    system.filter(|temp| !temp.is_ordinary()).map(Temp::diagnosis)
}

/// A warning if a folder cannot be used at all, since then no command may run in either arm.
pub(super) fn warning(temps: &[Temp]) -> Option<Diagnosis> {
    let unusable = temps.iter().rfind(|temp| temp.state == State::Unusable)?;
    Some(unusable.diagnosis())
}

impl Temp {
    fn diagnosis(&self) -> Diagnosis {
        let fault = match self.state {
            State::Present => "is too long for a socket's path",
            State::Missing => "does not exist",
            State::Unusable => "cannot be written",
        };
        Diagnosis {
            cause: Cause::SettingsMistake,
            message: format!(
                "The temp folder ({}) {fault}, so the sandbox may not start.",
                self.names[0]
            ),
            fix: format!("Name a writable folder, with a path of at most {SHORT} bytes."),
            location: self.location.clone(),
        }
    }

    fn is_ordinary(&self) -> bool {
        self.state == State::Present && self.length <= SHORT
    }

    /// All that a lab takes from it.
    pub fn shape(&self) -> String {
        format!("{:?} {:?} {}", self.names, self.state, self.length)
    }

    fn in_lab(&self, layout: &Layout) -> PathBuf {
        let letters = self.length.saturating_sub(layout.temp.as_os_str().len() + 1).max(1);
        match self.state {
            State::Present => layout.temp.join("p".repeat(letters)),
            State::Missing => layout.temp.join("m".repeat(letters)),
            State::Unusable => ABSENT.into(),
        }
    }
}
