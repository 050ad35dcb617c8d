//! The temp folders that Claude Code is given. Its sandbox may not start with a poor one.

use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use sandtrial_core::Cause;
use sandtrial_core::evidence::{Diagnosis, Location};
use sandtrial_lab::world::World;

use crate::intent::doubt::LONGEST_TEMP;
use crate::settings::{Entry, Stack};

/// The system's temp folder is named by the first of these that is set.
const SYSTEM: [&str; 3] = ["TMPDIR", "TMP", "TEMP"];
/// The folder for its own files, which it makes. By default that is the system's.
const OWN: &str = "CLAUDE_CODE_TMPDIR";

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
            fix: format!("Name a writable folder, with a path of at most {LONGEST_TEMP} bytes."),
            location: self.location.clone(),
        }
    }

    fn is_ordinary(&self) -> bool {
        self.state == State::Present && self.length <= LONGEST_TEMP
    }

    /// All that a lab takes from it.
    pub fn shape(&self) -> String {
        format!("{:?} {:?} {}", self.names, self.state, self.length)
    }
}
