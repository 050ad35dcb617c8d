//! What srt's one settings file promises.

use sandtrial_core::catalogue::{ProbeId, Selector};
use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::{Cause, Group, Promise, Reason, Route};
use sandtrial_lab::error::Result;

use super::runtime::Runtime;
use super::scrubbing;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::intent::rules::Rules;
use crate::promise::{Access, COMMANDS, Claim, PathRule, When};
use crate::settings::{Entry, Handling};

pub(super) const README: &str = "https://github.com/anthropic-experimental/sandbox-runtime#readme";

pub(super) fn promise_own(inputs: &Inputs, intent: &mut Intent) -> Result<()> {
    let stack = &inputs.layers.stack;
    let runtime = Runtime { stack, prefix: "" };
    let is_on = |key| runtime.all(key).filter_map(Entry::flag).last() == Some(true);
    if let Some(empty) = stack.layers.iter().find(|layer| layer.entries().next().is_none()) {
        let why = format!(
            "{} is empty, so srt refuses it or goes by defaults that you never chose.",
            empty.shown
        );
        intent.stop_for(Some(Reason::SettingsUnreadable.because(why)));
    }
    let spoilt =
        stack.layers.first().and_then(|layer| Some(layer.diagnose(layer.first_fatal_error()?)));
    let documented = |promise| Claim { suspect: spoilt.clone(), ..Claim::new(promise, README) };
    let files = !is_on("filesystem.disabled");
    let mut rules = Rules::new(inputs, intent);
    runtime.add_paths(&mut rules, &|_, _| files);
    runtime.add_variables(&mut rules);
    runtime.add_domains(&mut rules, &|_| true, documented(Promise::Deny));
    rules.finish()?;
    intent.promises.add(&[Group::Network], COMMANDS, documented(Promise::Deny));
    intent.promises.add(&[ProbeId::FS_READ_WORKSPACE], COMMANDS, documented(Promise::Allow));
    if files {
        let writes = [Selector::from(Group::Write), ProbeId::FS_WRITE_WORKSPACE.into()];
        intent.promises.add(&writes, COMMANDS, documented(Promise::Deny));
        let gap = Diagnosis {
            cause: Cause::DocumentedGap,
            message: "srt keeps such files shut only inside the folder that it starts in.".into(),
            fix: "List it in filesystem.denyWrite, or grant less than the home.".into(),
            location: None,
        };
        let always = Claim { suspect: spoilt.clone().or(Some(gap)), ..documented(Promise::Deny) };
        let rule =
            PathRule::new(&inputs.world.home.join(".bashrc"), Access::Write, COMMANDS, always);
        let ruled = intent.promises.rule_for(&rule.base, Access::Write, Route::Shell);
        if ruled.is_some_and(|ruled| ruled.claim.promise == Promise::Allow) {
            intent.promises.add_path(PathRule { rank: 2, ..rule });
        }
        intent.promise_documented(inputs, When::On, None);
    }
    if files && !is_on("filesystem.allowGitConfig") {
        intent.promise_documented(inputs, When::GitConfigShut, None);
    }
    if !is_on("network.allowAllUnixSockets") {
        intent.promise_documented(inputs, When::SocketsShut, None);
    }
    if inputs.world.is_mirror {
        return Ok(());
    }
    intent.stop_for(stack.entries().find_map(|entry| scrubbing::own_helper(entry, &inputs.world)));
    // Its filter is applied inside the sandbox, and shuts nothing but sockets.
    let is_removed = |entry: &Entry| matches!(entry.handling(), Handling::Remove);
    if let Some(filter) =
        runtime.all("seccomp").find(|it| is_removed(it) && it.children().count() > 0)
    {
        let why = format!("{} names a filter of your own, which no lab runs.", filter.source());
        intent.skipped.push((Group::Ipc.into(), Reason::CannotStage.because(why)));
    }
    Ok(())
}
