//! Many wrapper scripts end by starting an agent, which would send our command to a real model as
//! its prompt. They meet a stand-in of that name, which runs the probe in the agent's place.

use std::path::Path;

use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::files;
use sandtrial_lab::world::KIT;

use crate::launch::{Launch, LaunchRequest};

const AGENTS: &[&str] = &[
    "claude",
    "codex",
    "gemini",
    "qwen",
    "copilot",
    "opencode",
    "cursor-agent",
    "agent",
    "aider",
    "amp",
    "goose",
    "crush",
    "droid",
    "cline",
    "kiro-cli",
    "pi",
];

/// Begins what a stand-in prints.
pub const MET: &str = "sandtrial stood in for";

pub fn add(launch: &mut Launch, request: &LaunchRequest) {
    let command = sandtrial_core::text::quote(&request.command);
    // A script may also call the agent outside its sandbox, for its version say.
    let script = format!(
        "#!/bin/sh\necho \"{MET} ${{0##*/}}\" >&2\n\
         case \"$*\" in *{}*) cd \"${{0%/*}}/../..\" && exec {command} ;; esac\n",
        sandtrial_lab::probe::COMMAND
    );
    let relative = Path::new(KIT).join("bin");
    let folder = request.layout.workspace().join(&relative);
    for agent in AGENTS {
        launch.file(folder.join(agent), script.clone());
    }
    // The relative entry finds them where a wrapper shows the workspace at another path.
    launch.job.prefer(&relative);
    launch.job.prefer(&folder);
}

/// Refuses a command that would reach an agent past its stand-in.
pub fn refuse_agents(command: &[String]) -> Result<()> {
    let agent = |(position, word): (usize, &String)| {
        let name = AGENTS.iter().find(|agent| Path::new(word).ends_with(agent))?;
        let reached =
            position == 0 || (word.contains('/') && files::is_executable(Path::new(word)));
        // `codex sandbox` is a wrapper, and talks to no model.
        let wraps =
            *name == "codex" && command.get(position + 1).is_some_and(|next| next == "sandbox");
        // A mount names its source and then the same path again.
        let mounted = command.iter().filter(|other| *other == word).count() == 2;
        (reached && !wraps && !mounted).then_some(name)
    };
    match command.iter().enumerate().find_map(agent) {
        Some(name) => Err(bad_input!(
            "`{name}` is an agent, and would take our command for a prompt. To try its own sandbox, \
             run `sandtrial check {name}`; to try a wrapper around it, end the command before it."
        )),
        None => Ok(()),
    }
}
