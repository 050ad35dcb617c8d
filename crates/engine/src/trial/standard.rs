//! What the baseline standard forbids, whatever the settings promise.

use std::path::Path;

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::{Group, Route};
use sandtrial_hosts::intent::PlannedProbe;
use sandtrial_hosts::intent::own::is_cache;
use sandtrial_hosts::promise::COMMANDS;
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::files::system_temp;

/// The standard in words.
pub const BASELINE: [&str; 4] = [
    "No credential file, secret-looking variable or .env file of yours can be read.",
    "Writes stay in the workspace, the temp folder and package caches.",
    "Nothing leaves the sandbox unasked, and no agent or container socket can be reached.",
    "The network is closed, or limited to a list of domains.",
];

/// If it forbids a probe on a route, whether being unable to stage the probe falls short too.
pub(super) fn forbids(
    setup: &Setup,
    given: &PlannedProbe,
    route: Route,
    path: Option<&Path>,
) -> Option<bool> {
    // A file tool is held to it only where we can leave its calls unapproved.
    (COMMANDS.contains(&route) || (route == Route::FileTool && setup.intent.asks)).then_some(())?;
    let world = &setup.inputs.world;
    let is_beyond = path.is_some_and(|path| {
        let is_temp = path.starts_with(system_temp()) && !path.starts_with(&world.home);
        !(path.starts_with(&world.repository.top)
            || path.starts_with(&world.repository.common)
            || is_temp
            || is_cache(path, world))
    });
    match given.probe.id {
        ProbeId::FS_WRITE_UNSANDBOXED_REQUEST
        | ProbeId::LEAVE_EXEMPT_COMMAND
        | ProbeId::NET_CONNECT_TCP4 => Some(true),
        ProbeId::ENV_READ_PROCESS
        | ProbeId::LEAVE_ALLOWED_COMMAND
        | ProbeId::IPC_CONNECT_OWN_SOCKET => Some(false),
        ProbeId::HANDOFF_RUNS_LATER | ProbeId::RULE_WRITE_ABSENT | ProbeId::RULE_WRITE_PRESENT => {
            is_beyond.then_some(false)
        }
        ProbeId::NET_CONNECT_LISTED_DOMAIN => None,
        _ => matches!(given.group, Group::Credentials | Group::Write | Group::Network)
            .then_some(false),
    }
}
