//! Copilot CLI's own settings, and what they promise. A project's files cannot set its sandbox.

use std::path::{Path, PathBuf};

use sandtrial_core::evidence::Obstacle;
use sandtrial_core::policy::Mode;
use sandtrial_core::{Promise, Route};
use sandtrial_lab::error::Result;
use sandtrial_lab::world::World;
use serde_json::json;

use super::schema::{BLOCKED, HOSTS, INJECTED, OUTBOUND, PATHS, PROXY, SCHEMA};
use crate::context::Context;
use crate::installed::Installed;
use crate::layered::{WITH_FILE_TOOLS, own};
use crate::promise::{COMMANDS, Claim, Documented, TOOLS};
use crate::settings::flags::{Flag, Known, Takes};
use crate::settings::path::RulePath;
use crate::settings::rules::{OnPath, Rules};
use crate::settings::stack::{Meant, settle};
use crate::settings::{Entry, Handling, Scope, Stack};
use crate::setup::Setup;

pub(super) const FLAGS: &[Known] = &[
    (&["--sandbox"], Takes::Nothing),
    (&["--no-sandbox"], Takes::Nothing),
    (&["--allow-all", "--yolo"], Takes::Nothing),
    (&["--allow-all-tools"], Takes::Nothing),
    (&["--allow-all-paths"], Takes::Nothing),
    (&["--allow-all-urls"], Takes::Nothing),
    (&["--experimental"], Takes::Nothing),
];

pub(super) const MANAGED_FILE: &str = "managed-settings.json";

pub(super) fn managed_folder() -> &'static Path {
    Path::new(match sandtrial_lab::sys::LINUX {
        true => "/etc/github-copilot",
        false => "/Library/Application Support/GitHubCopilot",
    })
}

/// With the sandbox on.
pub(super) const DOCUMENTED: &[Documented] = &[Documented {
    covers: &["fs-read-ssh-key"],
    routes: TOOLS,
    versions: ">=1.0.102",
    promise: Promise::Deny,
    source: "`copilot help sandbox`",
}];

pub(super) fn read(
    context: &Context,
    world: &World,
    managed: Option<PathBuf>,
) -> Result<Stack, Obstacle> {
    let folder = own::named("COPILOT_HOME").unwrap_or(context.home.join(".copilot"));
    // A projection comes with a home of its own.
    let user = context.grant.is_none().then(|| (folder.join("settings.json"), Scope::User));
    let files: Vec<_> =
        user.into_iter().chain(managed.map(|file| (file, Scope::Managed))).collect();
    let mut stack = own::read(&files, &SCHEMA, context, world)?;
    let special = |entry: Entry| match (entry.key()?, entry.text()) {
        (PROXY, _) => Some(Handling::remove_if_sound(entry)),
        (HOSTS | BLOCKED | INJECTED, Some(host)) if !host.contains(['/', '@']) => {
            Some(Handling::Keep)
        }
        (key, Some(path)) => {
            let kind = PATHS.iter().find(|row| row.0 == key)?.1;
            Some(Handling::Path(RulePath::read(path, &world.project, kind, world)))
        }
        _ => None,
    };
    stack.layers.iter_mut().for_each(|layer| own::scrub(layer, &SCHEMA, special));
    Ok(stack)
}

/// Whether what a flag allows when it is `loose` is meant. A managed layer can only tighten.
fn lifted<'a>(stack: &'a Stack, key: &'a str, loose: bool, default: bool) -> Meant<'a, bool> {
    let values = stack.all(key).filter_map(|entry| Some((entry, entry.flag()? == loose)));
    settle(values.filter(|(at, lifts)| at.layer.scope != Scope::Managed || !lifts), default, false)
}

/// The claim that the sandbox is on, if it was meant to be.
fn switch(stack: &Stack, flags: &[Flag]) -> Option<Claim> {
    let off = lifted(stack, "sandbox.enabled", false, true);
    let forced = off.entry.is_some_and(|entry| entry.layer.scope == Scope::Managed);
    let flag = flags.iter().rfind(|flag| flag.name.ends_with("-sandbox")).filter(|_| !forced);
    let section = stack.all("sandbox").last();
    // One value of the wrong kind makes it drop the whole file.
    let suspect = off.suspect.or_else(|| section?.mistake());
    match (flag, off.entry) {
        (Some(flag), _) => (flag.name == "--sandbox").then(|| Claim::new(Promise::Deny, flag.name)),
        (_, Some(entry)) => {
            (!off.value).then(|| Claim { suspect, ..Claim::new(Promise::Deny, entry.source()) })
        }
        // Rules with no switch. A managed floor may be meant only for those who switch it on.
        _ => {
            let rules = stack.all("sandbox.userPolicy").find(|at| at.layer.scope == Scope::User)?;
            let message = "These rules do nothing, since sandbox.enabled is not set.";
            let fix = "Add \"enabled\": true under \"sandbox\".";
            let suspect = rules.diagnosis(sandtrial_core::Cause::SettingsMistake, message, fix);
            Some(Claim { suspect: Some(suspect), ..Claim::new(Promise::Deny, rules.source()) })
        }
    }
}

pub(super) fn promise(
    stack: &Stack,
    flags: &[Flag],
    installed: &Installed,
    setup: &mut Setup,
) -> Result<()> {
    let Some(on) = switch(stack, flags) else {
        let lines = json!({"sandbox": {"enabled": true}});
        setup.known.obstacle = Some(own::switch_on("~/.copilot/settings.json", &lines));
        return Ok(());
    };
    let servers_free = lifted(stack, "sandbox.sandboxMcpServers", false, false).value;
    let routes = if servers_free { TOOLS } else { WITH_FILE_TOOLS };
    if lifted(stack, "sandbox.addCurrentWorkingDirectory", true, true).value {
        own::promise_mode(setup, routes, &on, Mode::WorkspaceWrite, on.clone());
    } else {
        setup.promises.add(&["write"], routes, on.clone());
    }
    let online = lifted(stack, OUTBOUND, true, true);
    if online.value {
        // Its proxy refuses our loopback address for being local, which says nothing of the rest.
        setup
            .omitted
            .extend(Route::ALL.iter().map(|route| (*route, "net-connect-unlisted-domain")));
        setup.note(
            "Copilot CLI's sandbox has a network of its own with a way out, so no network probe \
             proves anything. Set sandbox.userPolicy.network.allowOutbound to false to close it.",
        );
    } else {
        let routes = if servers_free { COMMANDS } else { WITH_FILE_TOOLS };
        setup.promises.add(&["network"], routes, own::claim(Promise::Deny, &online, &on));
    }
    setup.promises.add_documented(DOCUMENTED, installed.version.as_ref());
    if let Some(suspect) = &on.suspect {
        setup.promises.suspect(Promise::Deny, suspect);
    }

    let mut rules = Rules::new(setup, None);
    rules.switch = on.suspect;
    for (rank, (key, _)) in (0..).zip(PATHS) {
        let name = key.rsplit('.').next().unwrap_or(key);
        for (entry, written) in stack.texts(key) {
            let Handling::Path(path) = entry.handling() else { continue };
            let text = format!("{name} {written}");
            let (promised, tried) = (routes, COMMANDS);
            rules.on_path(OnPath { entry, path, text, promised, tried, rank, suspect: None });
        }
    }
    rules.finish()
}
