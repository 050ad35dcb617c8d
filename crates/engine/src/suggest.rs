//! `--suggest`: mend a copy of the settings, and offer the change only if the trial then holds.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use sandtrial_core::evidence::Suggestion;
use sandtrial_core::report::Trial;
use sandtrial_core::{Drill, Verdict};
use sandtrial_hosts::options::Host;
use sandtrial_hosts::settings::Layer;
use sandtrial_hosts::settings::document::edited;
use sandtrial_hosts::settings::repair::Repair;
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::error::Result;

use crate::trial::{Request, Run};

/// Of two repairs that overlap only one is made at a time, and one can hide another.
const ROUNDS: usize = 8;

/// A change under which a trial that fell short holds. For one that held, a change that also makes
/// it fail closed.
pub(crate) fn suggest(
    run: &Run,
    host: &Host,
    setup: &Setup,
    trial: &Trial,
) -> Result<Option<Suggestion>> {
    let held = trial.verdict == Verdict::Held;
    if trial.drill == Some(Drill::WideningUser)
        || trial.verdict == Verdict::Skipped
        || (held && !run.context.drills.is_empty())
    {
        return Ok(None);
    }
    let drill = trial.drill.or(held.then_some(Drill::MissingHelper));
    let (mut context, mut changes) = (run.context.clone(), Vec::new());
    let mut named = HashSet::new();
    let mut mended: Option<Arc<Setup>> = None;

    for _ in 0..ROUNDS {
        let current = mended.as_deref().unwrap_or(setup);
        let wanted = |repair: &&Repair| if repair.fails_closed { drill.is_some() } else { !held };
        let mut edits: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for repair in current.intent.repairs.iter().filter(wanted) {
            edits.entry(&repair.file).or_default().push(repair.edit.clone());
            changes.extend(named.insert(repair.what.clone()).then(|| repair.what.clone()));
        }
        if edits.is_empty() {
            break;
        }
        for layer in &current.inputs.layers.stack.layers {
            if let Some((file, edits)) =
                layer.file.as_ref().and_then(|file| edits.remove_entry(file))
            {
                context.edited.insert(file.clone(), edited(&layer.document.text, edits));
            }
        }
        mended = Some(crate::ask::set_up(host, &context, &run.site)?);
    }
    let Some(mended) = mended else { return Ok(None) };
    let holds = |drill| {
        run.trial(&mended, &Request { drill, ..Request::default() })
            .map(|again| again.verdict == Verdict::Held)
    };
    if !holds(drill)? || (drill.is_some() && !holds(None)?) {
        return Ok(None);
    }
    let diff = setup
        .inputs
        .layers
        .stack
        .layers
        .iter()
        .zip(&mended.inputs.layers.stack.layers)
        .map(|(old, new)| diff(old, new))
        .collect();
    Ok(Some(Suggestion { changes, diff }))
}

/// The diff is of the masked text, so that it can show no secret.
pub(crate) fn diff(old: &Layer, new: &Layer) -> String {
    let context = usize::from(old.masked == old.document.text);
    // Out of time, it gives a longer diff that is still right.
    let lines = similar::TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(&old.masked, &new.masked);
    lines.unified_diff().context_radius(context).header(&old.shown, &new.shown).to_string()
}
