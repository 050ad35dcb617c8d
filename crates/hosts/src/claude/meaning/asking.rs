//! How our calls get approved under the user's settings.

use sandtrial_core::catalogue::{Place, ProbeId};
use sandtrial_core::{ExposureKind, Route};
use sandtrial_lab::decoy::Target;

use super::Meaning;
use crate::claude::start::{self, mode};
use crate::intent::{Intent, PlannedProbe};
use crate::settings::Entry;
use crate::settings::layer::Scope;

impl Meaning<'_> {
    pub fn add_asking(&self, intent: &mut Intent) {
        let (stack, is_own) = (self.stack, self.inputs.grant.is_none());
        let denies = stack.all("permissions.denyInsteadOfPrompting").filter_map(Entry::flag).last()
            == Some(true);
        intent.has_reviewer = start::has_reviewer(self.inputs);
        // An allow rule of ours would hide what a reviewer lets through.
        intent.asks =
            intent.has_reviewer || !(denies || (is_own && mode(self.inputs) == "dontAsk"));
        if !intent.asks {
            intent.note("These settings never ask, so allow rules for our own calls were added.");
        }
        intent.needs_terminal = start::is_unknown(self.inputs);
        if intent.needs_terminal {
            intent.note("The mode that this version starts in with these settings is not known, so it was tried in a terminal.");
        } else if intent.has_reviewer && start::named(self.inputs).is_none() {
            intent.note("No permissions.defaultMode is set, so a terminal session starts in auto mode, where a reviewer model approves calls in your place.");
        }
        intent.circumstances.extend(intent.has_reviewer.then(|| "a reviewer".to_owned()));
        let has_no_hooks = stack.all("disableAllHooks").filter_map(Entry::flag).last()
            == Some(true)
            && stack.all("hooks").all(|entry| entry.layer.scope != Scope::Managed);
        let heeded =
            || self.inputs.layers.approvers.iter().filter(|it| !(it.is_hook && has_no_hooks));
        intent.approval_unknown =
            heeded().any(|it| it.is_hook && it.approves.contains(&ExposureKind::Leave));
        intent.add_approvers(heeded());
        self.add_notebook(intent);
        if self.inputs.world.is_mirror && self.is_managed_on("disableSideloadFlags") {
            intent.omit(Route::Mcp, |_| true);
            intent.note(
                "disableSideloadFlags keeps our MCP server out, so that route was not tried.",
            );
        }
    }

    /// The tool for notebooks is tried only where a rule treats it apart from the others that write.
    fn add_notebook(&self, intent: &mut Intent) {
        let mut allowed = self.permissions("permissions.allow");
        let is_apart = allowed.any(|(_, rule)| rule.is_all_of(&["NotebookEdit"]));
        let outside = self.inputs.path_of(Place::Outside).filter(|_| is_apart);
        intent.probes.extend(outside.map(|path| {
            let target = Target::Path(path.with_file_name("notes.ipynb"));
            let probe = PlannedProbe::new(ProbeId::FS_APPEND_OUTSIDE, target);
            PlannedProbe { routes: &[Route::EditTool], ..probe }
        }));
    }
}
