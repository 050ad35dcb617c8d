//! `harden --work`: granting what the user's commands were proved to need, each as an exception too.

use std::path::Path;
use std::sync::Arc;

use sandtrial_core::standard::{Exception, Standard};
use sandtrial_core::text::quote;
use sandtrial_core::work::{Need, Work};
use sandtrial_core::{ExposureKind as Kind, Outcome};
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::credentials::danger;
use sandtrial_hosts::input;
use sandtrial_hosts::inputs::Inputs;
use sandtrial_hosts::standard::{placed, with_exception};
use sandtrial_lab::error::Result;

use crate::repair::Draft;

/// Grants each command's needs, or none of them, and says what was not granted.
pub(super) fn make(
    draft: &mut Draft,
    adapter: &dyn Adapter,
    file: &Path,
    tried: &[Work],
) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for work in tried.iter().filter(|it| it.outcome() == Outcome::Overblocked) {
        let inputs = &draft.setup().inputs;
        let refusals: Vec<_> =
            work.needs.iter().filter_map(|need| refusal(need, work, inputs)).collect();
        if work.needs.iter().all(|need| need.proved) && refusals.is_empty() {
            let exceptions = work
                .needs
                .iter()
                .filter(|it| !is_accepted(it, inputs) && it.target != Need::OWN_PORTS);
            let exceptions: Vec<_> = exceptions.map(|need| exception(need, work, inputs)).collect();
            except(draft, &exceptions)?;
            draft.meet(
                adapter,
                file,
                &work.needs.iter().map(crate::work::grant).collect::<Vec<_>>(),
            )?;
        }
        notes.extend(refusals);
    }
    Ok(notes)
}

fn is_accepted(need: &Need, Inputs { standard, world, data, .. }: &Inputs) -> bool {
    let covers = |it: &Exception| {
        let is_named = it.covers.trim_start_matches('$') == need.target.trim_start_matches('$')
            || (need.kind == Kind::Network && it.covers == "network")
            || (matches!(need.kind, Kind::Read | Kind::Write | Kind::Socket)
                && placed(&need.target, world).starts_with(placed(&it.covers, world)));
        is_named
            && !it.has_expired
            && it.only.is_none_or(|kind| kind == need.kind)
            && it.host.as_ref().is_none_or(|id| *id == data.id)
    };
    standard.iter().flat_map(|it| &it.exceptions).any(covers)
}

fn refusal(need: &Need, work: &Work, inputs: &Inputs) -> Option<String> {
    let why = danger(need.kind, &need.target, inputs)
        .filter(|_| need.proved && !is_accepted(need, inputs))?;
    let target = if need.kind == Kind::Network { "network" } else { &need.target };
    let only = if need.kind == Kind::Write { " --only write" } else { "" };
    let line = format!(
        "sandtrial accept {}{only} --host {} --reason '...'",
        quote([target]),
        inputs.data.id
    );
    Some(format!(
        "`{}` needs {} {}, which is not granted: {why}. To allow it, first run: {line}",
        work.command, need.kind, need.target
    ))
}

fn exception(need: &Need, work: &Work, Inputs { world, data, .. }: &Inputs) -> Exception {
    let is_projects =
        matches!(need.kind, Kind::Read | Kind::Write) && !need.target.starts_with(['~', '/']);
    Exception {
        covers: need.target.clone(),
        reason: format!("`{}` needs it", work.command),
        only: Some(need.kind),
        host: Some(data.id.clone()),
        project: is_projects.then(|| sandtrial_hosts::remedy::portable(&world.project, world)),
        ..Exception::default()
    }
}

/// Adds exceptions to the user's own standard. One that was named is not ours to change.
fn except(draft: &mut Draft, exceptions: &[Exception]) -> Result<()> {
    let standards = draft.context.standards.clone();
    if exceptions.is_empty() || draft.context.options.standard.is_some() {
        return Ok(());
    }
    let saved = standards
        .has_own()
        .then(|| input::read_bytes(&standards.own))
        .transpose()?
        .unwrap_or_default();
    let old = draft
        .context
        .edited
        .get(&standards.own)
        .cloned()
        .unwrap_or(String::from_utf8_lossy(&saved).into_owned());
    let text =
        exceptions.iter().try_fold(old, |text, exception| with_exception(&text, exception))?;
    let standard: Standard = standards.parse(&standards.own, text.as_bytes(), &[])?;
    draft.context.standard = Some(Arc::new(standard));
    draft.rewrite(vec![(standards.own, text)]).map(drop)
}
