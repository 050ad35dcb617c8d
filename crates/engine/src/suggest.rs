//! `--suggest`: mend a copy of the settings, and offer the change only if the trial then holds.

use sandtrial_core::evidence::Suggestion;
use sandtrial_core::report::Trial;
use sandtrial_core::{Drill, Verdict};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::options::Host;
use sandtrial_hosts::settings::repair::Repair;
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::error::Result;

use crate::repair::{Draft, diff};
use crate::trial::{Request, Run};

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
    let wanted = |repair: &Repair| if repair.fails_closed { drill.is_some() } else { !held };
    let holds = |draft: &Draft, drill| {
        let again = run.trial(draft.setup(), &Request { drill, ..Request::default() });
        again.map(|again| again.verdict == Verdict::Held)
    };
    let set_up = |context: &Context| crate::ask::set_up(host, context, &run.site);
    let mut draft = Draft::new(setup, &run.context, &set_up);
    let is_proved = draft.repair(
        false,
        |draft, is_proved| if *is_proved { Ok(()) } else { draft.mend(wanted).map(drop) },
        |draft| Ok(holds(draft, drill)? && (drill.is_none() || holds(draft, None)?)),
    )?;
    let [old, new] = [setup, draft.setup()].map(|setup| &setup.inputs.layers.stack.layers);
    Ok(is_proved.then(|| Suggestion {
        changes: draft.mended.clone(),
        diff: old.iter().zip(new).map(|(old, new)| diff(old, new)).collect(),
    }))
}
