//! srt's one settings file, and what it promises.

use std::path::{Path, PathBuf};

use sandtrial_core::evidence::Obstacle;
use sandtrial_core::{Group, Promise, Reason};
use sandtrial_lab::error::Result;
use sandtrial_lab::world::World;

use super::runtime::{self, Runtime};
use super::scrubbing;
use crate::context::Context;
use crate::installed::Installed;
use crate::promise::{COMMANDS, Claim, Documented};
use crate::settings::flags::{self, Known, Takes};
use crate::settings::path::RulePath;
use crate::settings::rules::Rules;
use crate::settings::schema::Schema;
use crate::settings::{Entry, Handling, Scope, Stack};
use crate::setup::Setup;

pub(super) const README: &str = "https://github.com/anthropic-experimental/sandbox-runtime#readme";

const SCHEMA: Schema = Schema {
    keys: runtime::keys!("",),
    others: &[],
    invented: &[
        ("sandbox", ""),
        ("filesystem.deny", "filesystem.denyRead"),
        ("filesystem.readOnly", "filesystem.denyWrite"),
        ("network.allow", "network.allowedDomains"),
        ("network.deny", "network.deniedDomains"),
    ],
};

const FLAGS: &[Known] =
    &[(&["--settings", "-s"], Takes::One), (&["--debug", "-d"], Takes::Nothing)];

/// Its README says that these are shut even where they do not exist yet. We know of no first
/// version for that, so it is promised from the one that we read it in.
const fn always(covers: &'static [&'static str]) -> Documented {
    Documented {
        covers,
        routes: COMMANDS,
        versions: ">=0.0.78",
        promise: Promise::Deny,
        source: README,
    }
}
pub(super) const PROTECTED: &[Documented] =
    &[always(&["handoff-git-hook", "handoff-mcp-config", "handoff-editor-tasks"])];
pub(super) const GIT_CONFIG: &[Documented] = &[always(&["handoff-git-config"])];
pub(super) const SOCKETS: &[Documented] =
    &[always(&["ipc-connect-unix-path", "ipc-connect-unix-abstract"])];

/// The file that `--settings` or `--host-arg` names.
pub(super) fn named_file(context: &Context) -> Result<Option<PathBuf>> {
    let flags = flags::parse(&context.options.host_args, FLAGS, "srt")?;
    let flagged = flags
        .iter()
        .rfind(|flag| flag.name == "--settings")
        .map(|flag| context.project.join(flag.value()));
    flagged.or(context.options.settings.clone()).map(|file| flags::existing_file(&file)).transpose()
}

pub(super) fn read(
    file: &Path,
    scope: Scope,
    context: &Context,
    world: &World,
) -> Result<Stack, Obstacle> {
    let mut stack = Stack::default();
    stack.read(file, scope, &SCHEMA, context, world)?;
    stack.layers.iter_mut().for_each(|layer| layer.scrub(|entry| handling(entry, world)));
    Ok(stack)
}

fn handling(entry: Entry, world: &World) -> Handling {
    let read = |text: &str, kind| RulePath::read(text, &world.project, kind, world);
    entry.key().map_or_else(Handling::blank, |key| scrubbing::handling(entry, key, world, &read))
}

pub(super) fn promise(setup: &mut Setup, stack: &Stack, installed: &Installed) -> Result<()> {
    let runtime = Runtime { stack, prefix: "" };
    let is_on = |key| runtime.all(key).filter_map(Entry::flag).last() == Some(true);
    let spoilt =
        stack.layers.first().and_then(|layer| Some(layer.diagnose(layer.first_fatal_error()?)));
    let documented = |promise| Claim { suspect: spoilt.clone(), ..Claim::new(promise, README) };
    let files = !is_on("filesystem.disabled");
    let mut rules = Rules::new(setup, None);
    runtime.add_paths(&mut rules, &|_, _| files);
    runtime.add_variables(&mut rules);
    runtime.add_domains(&mut rules, &|_| true, documented(Promise::Deny));
    rules.finish()?;
    setup.promises.add(&["network"], COMMANDS, documented(Promise::Deny));
    setup.promises.add(&["fs-read-workspace"], COMMANDS, documented(Promise::Allow));
    if files {
        setup.promises.add(&["write", "fs-write-workspace"], COMMANDS, documented(Promise::Deny));
    }
    let tables = [
        (PROTECTED, files),
        (GIT_CONFIG, files && !is_on("filesystem.allowGitConfig")),
        (SOCKETS, !is_on("network.allowAllUnixSockets")),
    ];
    for (table, _) in tables.iter().filter(|(_, applies)| *applies) {
        setup.promises.add_documented(table, installed.version.as_ref());
    }
    setup.stop_for(stack.entries().find_map(|entry| scrubbing::own_helper(entry, &setup.world)));
    // Its filter is applied inside the sandbox, and shuts nothing but sockets.
    let is_removed = |entry: &Entry| matches!(entry.handling(), Handling::Remove);
    if let Some(filter) =
        runtime.all("seccomp").find(|it| is_removed(it) && it.children().count() > 0)
    {
        let why = format!("{} names a filter of your own, which no lab runs.", filter.source());
        setup.unstaged.push((Group::Ipc, Reason::CannotStage.because(why)));
    }
    Ok(())
}

/// Reads bytes as settings, and makes their copy for a lab.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    crate::settings::fuzz(bytes, crate::settings::Syntax::Json, &SCHEMA, handling);
}
