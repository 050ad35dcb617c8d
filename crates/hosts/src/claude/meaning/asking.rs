//! How our calls get approved under the user's settings.

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::{Reason, Route};

use super::Meaning;
use crate::claude::settings::mode;
use crate::intent::Intent;
use crate::settings::Entry;

impl Meaning<'_> {
    pub fn add_asking(&self, intent: &mut Intent) {
        let (stack, is_own) = (self.stack, self.inputs.grant.is_none());
        let denies = stack.all("permissions.denyInsteadOfPrompting").filter_map(Entry::flag).last()
            == Some(true);
        intent.asks = !(denies || (is_own && mode(stack) == "dontAsk"));
        if !intent.asks {
            intent.note("These settings never ask, so allow rules for our own calls were added.");
        }
        let may_leave = self.loose("allowUnsandboxedCommands", true, true).value;
        if is_own && may_leave && mode(stack) == "auto" {
            let why = Reason::CannotStage
                .because("in auto mode a model decides whether a command may leave the sandbox");
            intent.skipped.push((ProbeId::FS_WRITE_UNSANDBOXED_REQUEST.into(), why));
        }
        let mut hooks = stack.all("hooks").flat_map(Entry::children);
        if let Some(hook) = hooks.find(|hook| {
            ["PreToolUse", "PermissionRequest"].contains(&hook.name())
                && hook.children().count() > 0
        }) {
            intent.approval_unknown = true;
            intent.note(format!("The {} hook at {} may approve or block a call, and no lab has its script, so whether commands ask first is unknown.", hook.name(), hook.source()));
        }
        if self.inputs.world.is_mirror && self.is_managed_on("disableSideloadFlags") {
            intent.omit(Route::Mcp, |_| true);
            intent.note(
                "disableSideloadFlags keeps our MCP server out, so that route was not tried.",
            );
        }
    }
}
