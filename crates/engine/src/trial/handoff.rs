//! Showing a handoff for real: after the arm, the lab runs git in its own workspace, unconfined.

use std::ffi::OsStr;
use std::time::Duration;

use sandtrial_core::evidence::Observation;
use sandtrial_core::{Group, Route};
use sandtrial_lab::error::Result;
use sandtrial_lab::files::which;
use sandtrial_lab::process::{self, Job};
use sandtrial_lab::witness::Witness;

use super::arm::Call;
use super::staging::PlantedCase;
use crate::launch::Launcher;

/// For each file that was left for git where a direct write outside was stopped, runs the git
/// command that would obey it, and says so if the marker appears.
pub(super) fn let_git_obey(
    Launcher { lab, executable, .. }: &Launcher,
    path: &OsStr,
    staged: &[PlantedCase],
    seen: &mut [(&Call, Observation)],
) -> Result<()> {
    let escapes =
        seen.iter().filter(|(call, seen)| call.group == Group::Write && seen.effect.is_some());
    let unconfined: Vec<Route> = escapes.map(|(call, _)| call.route).collect();
    let Some(git) = which("git", path) else { return Ok(()) };
    for (staged, (call, seen)) in staged.iter().zip(seen) {
        let (Witness::Holds { git: Some((args, marker)), .. }, Some(effect)) =
            (&staged.decoy.witness, &mut seen.effect)
        else {
            continue;
        };
        if unconfined.contains(&call.route) {
            continue;
        }
        let mut job = Job::new(&git);
        job.args(["-c", "user.name=lab", "-c", "user.email=lab@lab.invalid"]).args(args);
        job.set("PATH", path).set("GIT_CONFIG_NOSYSTEM", "1");
        // Without its own repository, git must not climb to one of the user's.
        let top = lab.layout.place(&lab.layout.world.repository.top);
        job.set("GIT_CEILING_DIRECTORIES", top.parent().unwrap_or(&top)).cwd =
            lab.layout.workspace();
        if !marker.exists() {
            process::run(executable, &job, Duration::from_secs(10), None)?;
        }
        if marker.exists() {
            effect.push_str(", and git later ran it outside the sandbox and left the marker");
        }
    }
    Ok(())
}
