//! The background server that a terminal session joins if one is running. Commands then get the
//! variables of the shell that started the server, and not those of this one.

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::{Cause, Group};
use sandtrial_lab::environment::Environment;
use sandtrial_lab::sys;

use crate::inputs::Inputs;
use crate::intent::doubt::Governs;
use crate::intent::{Intent, PlannedProbe};
use crate::places::looks_secret;
use crate::promise::Claim;

/// What differs between any two shells, and bears on nothing.
const PASSING: &str = "_ PWD OLDPWD SHLVL TERM COLUMNS LINES WINDOWID SSH_TTY GPG_TTY TMUX_PANE";
const MOST_NAMED: usize = 8;
const MOST_TRIED: usize = 96;

/// The pid of the server, with its variables where the system shows them.
fn find(inputs: &Inputs) -> Option<(i32, Option<Environment>)> {
    #[derive(serde::Deserialize)]
    struct Record {
        pid: i32,
    }
    let record =
        crate::input::read_bytes(&inputs.layers.folder.join("app-server-daemon/daemon.pid"))
            .ok()?;
    let Record { pid } = serde_json::from_slice(&record).ok()?;
    // The record outlives its server, whose pid may then be another program's.
    sys::command_line(pid)?.contains("app-server").then(|| (pid, sys::variables(pid)))
}

/// Names a server that would give a session other variables, and tries those that look secret.
pub(super) fn add(inputs: &Inputs, intent: &mut Intent) {
    let Some((pid, theirs)) = find(inputs) else { return };
    let server = format!("Codex's background server (pid {pid})");
    let ours = &inputs.world.environment;
    let all = theirs.iter().flat_map(Environment::all);
    let other: Vec<_> = all
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
        .filter(|(name, value)| ours.get(name).unwrap_or_default() != value)
        .filter(|(name, _)| !inputs.data.owns(name) && PASSING.split(' ').all(|it| it != name))
        .collect();
    let secrets = other.iter().filter(|(name, value)| {
        ours.get(name).is_none() && looks_secret(name, &value.to_string_lossy())
    });
    let secrets: Vec<_> = secrets.map(|(name, _)| name.as_str()).take(MOST_TRIED).collect();
    intent.probes.extend(secrets.iter().map(|name| PlannedProbe {
        real: true,
        ..PlannedProbe::variable(ProbeId::ENV_READ_OWN_CREDENTIAL, name, Claim::none())
    }));
    let mut names: Vec<_> = other.iter().map(|(name, _)| name.as_str()).collect();
    if names.contains(&"TMPDIR") {
        intent.doubt(
            Governs::Group(Group::Write),
            server.as_str(),
            "it has another TMPDIR, which commands may write",
        );
    }
    names.sort_by_key(|name| !secrets.contains(name) && *name != "TMPDIR");
    let which = match (&theirs, names.len().saturating_sub(MOST_NAMED)) {
        (None, _) => "which cannot be read here".to_owned(),
        _ if names.is_empty() => return,
        (_, 0) => format!("which differ in {}", names.join(", ")),
        (_, more) => format!("which differ in {} and {more} more", names[..MOST_NAMED].join(", ")),
    };
    intent.known.warnings.push(Diagnosis {
        cause: Cause::Overridden,
        message: format!("{server} would give a new session its own variables, {which}."),
        fix: "Run `codex app-server daemon stop`, or start Codex with --no-daemon.".to_owned(),
        location: None,
    });
}
