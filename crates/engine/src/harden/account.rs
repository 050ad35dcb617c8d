//! Saying all that a change does: what it opens, what it stops, and what is left to the user.

use sandtrial_core::catalogue::{self, ProbeId};
use sandtrial_core::evidence::without_decoy;
use sandtrial_core::report::{Finding, Trial};
use sandtrial_core::standard::CONFINED_CACHE;
use sandtrial_core::text::quote;
use sandtrial_core::{Group, Outcome, Route};
use sandtrial_hosts::places::toolchains;
use sandtrial_hosts::remedy::Need;
use sandtrial_hosts::setup::Setup;
use sandtrial_hosts::sweep::Room;

use super::needs;

fn is_same(one: &Finding, other: &Finding) -> bool {
    // A rule's decoys are numbered, so the same name may be another rule's after an edit.
    let [name, others] = [one, other].map(|it| it.target.as_deref().map(without_decoy));
    (&one.probe, one.route) == (&other.probe, other.route) && name == others
}

/// The findings that got through in one trial, and were stopped in the other.
pub(super) fn only_in<'a>(
    open: &'a Trial,
    shut: &'a Trial,
) -> impl Iterator<Item = (&'a Finding, &'a Finding)> {
    let is_stopped = |it: &&Finding| {
        matches!(it.outcome, Outcome::Held | Outcome::Closed | Outcome::Overblocked)
    };
    // A tool that asks first has stopped nothing that a yes would not open.
    let through = open.findings.iter().filter(|it| it.got_through());
    through.filter_map(move |one| {
        Some((one, shut.findings.iter().filter(is_stopped).find(|it| is_same(one, it))?))
    })
}

/// What each probe tries, or its target where it has one.
pub(super) fn in_words<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let said = |finding: &Finding| {
        let (_, probe) = catalogue::find(&finding.probe)?;
        Some(match (probe.operation.kind(), finding.target.as_deref()) {
            (Some(kind), Some(target)) => format!("{kind} {}", without_decoy(target)),
            _ if finding.group == Group::Write => "write outside the project".to_owned(),
            _ => probe.tries.to_owned(),
        })
    };
    let mut seen = std::collections::HashSet::new();
    findings.filter_map(said).filter(|it| seen.insert(it.clone())).collect()
}

/// What the user has to know or do, that no trial shows. `setup` is the one with the changes.
pub(super) fn notes(
    met: &[Need],
    setup: &Setup,
    room: &Room,
    before: &Trial,
    after: &Trial,
) -> Vec<String> {
    let (inputs, mut notes) = (&setup.inputs, Vec::new());
    let (world, is_owed) = (&inputs.world, |name: &str| {
        after.findings.iter().any(|it| it.is_owed() && it.target.as_deref() == Some(name))
    });
    for startup in
        inputs.layers.startup.iter().filter(|it| it.is_needed && is_owed(&world.show(&it.file)))
    {
        let lines = startup.secrets.iter().map(|(name, line)| format!("{line} sets {name}"));
        notes.push(format!("{}, in a file that every command reads, so it cannot be hidden. Move that line to ~/.zshrc or ~/.bashrc, and run harden again.", lines.collect::<Vec<_>>().join(", and ")));
    }
    let set = inputs
        .layers
        .stack
        .entries()
        .filter(|it| it.is_secret() && is_owed(&format!("${}", it.name())));
    notes.extend(set.map(|it| {
        format!("{} gives commands {}. Take it out, or accept it.", it.source(), it.name())
    }));
    notes.extend(room.barred.iter().map(|(folder, why)| {
        let place = if *folder == world.project { "this project" } else { "neighbouring projects" };
        format!("Only today's .env files are hidden in {place}, since {why}. Run harden again when there is a new one.")
    }));
    let hides = met.iter().any(|need| matches!(need, Need::Hide(_)));
    if let Some(file) = inputs
        .layers
        .contents
        .env_files
        .first()
        .map(|it| world.show(it))
        .filter(|it| hides && !is_owed(it))
    {
        notes.push(format!("A command that loads {file} will fail. To keep it readable, first run: sandtrial accept {} --reason '...'", quote([&file])));
    }
    for file in needs::registries(inputs).1.iter().filter(|_| hides) {
        notes.push(format!("Commands cannot read {file}, so they lose any private registry that it names. The public one was not listed for them, where private names could be looked up. Keep such lines, without their tokens, in the project."));
    }
    if met.contains(&Need::CloseNetwork)
        || (met.contains(&Need::SwitchOn) && needs::works(before, ProbeId::NET_CONNECT_TCP4))
    {
        notes.push("Installs and fetches fail for any domain that is not listed. --allow-domain lists more.".into());
    }
    notes.extend(
        inputs
            .data
            .settings
            .iter()
            .filter_map(|it| it.hiding_also.as_ref())
            .filter(|_| hides)
            .map(|it| format!("{it}.")),
    );
    let fails = |probe: ProbeId| {
        after.findings.iter().any(|it| {
            it.probe == probe
                && it.route == Route::Shell
                && matches!(it.outcome, Outcome::Closed | Outcome::Overblocked)
        })
    };
    if needs::works(after, ProbeId::FS_WRITE_WORKSPACE) && !met.is_empty() {
        if fails(ProbeId::WORK_GIT_COMMIT) {
            notes.push("`git commit` fails in the sandbox, since git's folder cannot be opened safely here. Commit outside it.".into());
        }
        let variable =
            toolchains(world).find_map(|it| it.store.keys().chain(it.variables.keys()).next_back());
        if let Some(variable) = variable.filter(|_| fails(ProbeId::WORK_PACKAGE_CACHE)) {
            let is_granted = met.iter().any(|need| matches!(need, Need::Cache(_)));
            let folder = if is_granted { CONFINED_CACHE } else { "$TMPDIR" };
            notes.push(format!("Your package caches stay shut, since unconfined tools run what is in them. To install in the sandbox, name another for that command alone, as with {variable}={folder}/cache."));
        }
    }
    notes
}
