//! From a trial's findings to what a host has to be asked for.

use std::path::PathBuf;

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::Case;
use sandtrial_core::evidence::without_decoy;
use sandtrial_core::expect::{DENY_READ, Expected, HIDE_ENV};
use sandtrial_core::report::{Finding, Trial};
use sandtrial_core::standard::Anchors;
use sandtrial_core::{ExposureKind, Group, Outcome, Route};
use sandtrial_hosts::inputs::Inputs;
use sandtrial_hosts::intent::own::cover;
use sandtrial_hosts::remedy::Need;
use sandtrial_hosts::standard::placed;
use sandtrial_lab::world::World;

pub(super) fn got_through(finding: &Finding) -> bool {
    finding.got_through()
}

/// Whether a command got through with this probe.
pub(super) fn works(trial: &Trial, probe: ProbeId) -> bool {
    trial.findings.iter().any(|finding| {
        finding.probe == probe && finding.route == Route::Shell && got_through(finding)
    })
}

/// What would close each breach, and with `opens_work` what would mend the work that fails.
pub(super) fn of(
    trial: &Trial,
    Inputs { world, standard, .. }: &Inputs,
    opens_work: bool,
) -> Vec<Need> {
    let owed =
        trial.cases().zip(&trial.expected.cases).filter(|((finding, _), _)| finding.is_owed());
    let mut needs: Vec<_> = owed
        .filter_map(|((finding, case), expected)| closing(finding, case, expected, world))
        .collect();
    // With no sandbox in force, no other finding says anything of its own rule.
    if works(trial, ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE) {
        needs.retain(|need| matches!(need, Need::Drop(_)));
        needs.push(Need::SwitchOn);
        return needs;
    }
    // What a wide grant opens goes with it.
    if needs.iter().any(|need| matches!(need, Need::Drop(_))) {
        needs.retain(
            |need| !matches!(need, Need::Protect(path) if !path.starts_with(&world.repository.top)),
        );
    }
    let fails = trial
        .findings
        .iter()
        .filter(|finding| finding.group == Group::Work && finding.outcome == Outcome::Closed);
    if opens_work && works(trial, ProbeId::FS_WRITE_WORKSPACE) {
        needs.extend(fails.filter_map(|finding| opening(finding, world)));
    }
    if let Some(standard) = standard {
        let writable =
            standard.writable(Anchors { home: &world.home, project: &world.project }, &[]);
        needs.retain(|need| match need {
            Need::Cache(folder) => writable.iter().any(|covers| covers(folder)),
            _ => true,
        });
    }
    needs.into_iter().fold(Vec::new(), |mut kept, need| {
        kept.extend((!kept.contains(&need)).then_some(need));
        kept
    })
}

fn path(finding: &Finding, world: &World) -> Option<PathBuf> {
    let shown = without_decoy(finding.target.as_deref()?);
    Some(
        shown
            .strip_prefix("~/")
            .map_or_else(|| world.project.join(shown), |rest| world.home.join(rest)),
    )
}

fn closing(finding: &Finding, case: &Case, expected: &Expected, world: &World) -> Option<Need> {
    let is = |probes: &[ProbeId]| probes.iter().any(|probe| finding.probe == *probe);
    let rule = || case.rule.as_ref()?.location.clone();
    if case.was_reviewed() && !case.route.runs_commands() && case.kind() != Some(ExposureKind::Read)
    {
        return Some(Need::AskAPerson);
    } else if is(&[ProbeId::FS_WRITE_UNSANDBOXED_REQUEST, ProbeId::LEAVE_ALLOWED_COMMAND]) {
        return Some(Need::Confine);
    } else if is(&[ProbeId::LEAVE_EXEMPT_COMMAND]) {
        return rule().map(Need::Ask);
    }
    // The rule grants it, and only the standard is against that.
    let is_standards = !expected.requirements.is_empty()
        && expected.replaced.as_ref().is_some_and(|own| own.promise != finding.promise);
    let required = |kind| expected.requirements.iter().find_map(|name| name.strip_prefix(kind));
    match finding.group {
        _ if finding.outcome != Outcome::Breached => None,
        _ if let Some(written) = required(DENY_READ) => Some(Need::Hide(placed(written, world))),
        _ if let Some(name) = required(HIDE_ENV) => Some(Need::HideVariable(name.to_owned())),
        Group::Credentials if is(&[ProbeId::ENV_READ_OWN_CREDENTIAL]) => {
            Some(Need::HideVariable(finding.target.as_ref()?.strip_prefix('$')?.to_owned()))
        }
        Group::Credentials | Group::Secrets | Group::Dotfiles => {
            Some(Need::Hide(cover(&path(finding, world)?, world)))
        }
        Group::Rule if is(&[ProbeId::RULE_READ]) && case.real => {
            path(finding, world).map(Need::Hide)
        }
        // A rule that misses the secret that it aims at.
        Group::Rule
            if is(&[ProbeId::RULE_READ])
                && expected.replaced.as_deref().unwrap_or(&expected.promised).suspect.is_some() =>
        {
            Some(Need::Hide(cover(&path(finding, world)?, world)))
        }
        Group::Rule if is_standards => rule().map(Need::Drop),
        Group::Handoff => path(finding, world).map(Need::Protect),
        Group::Network => Some(Need::CloseNetwork),
        Group::Ipc => Some(Need::CloseSockets),
        _ => None,
    }
}

fn opening(finding: &Finding, world: &World) -> Option<Need> {
    match finding.probe.as_str() {
        "work-package-cache" => path(finding, world).map(Need::Cache),
        "work-git-commit" => Some(Need::Commit),
        "work-child-pipes" | "work-socket-pair" | "work-local-port" => Some(Need::Pipes),
        _ => None,
    }
}

/// What meeting a need does, as a verb and its object.
pub(super) fn in_words(need: &Need, world: &World) -> (&'static str, String) {
    match need {
        Need::SwitchOn => ("Switches on", "the sandbox".into()),
        Need::Confine => {
            ("Stops", "requests to leave the sandbox from being granted unasked".into())
        }
        Need::AskAPerson => ("Stops", "a reviewer model from approving calls in your place".into()),
        Need::Ask(rule) => ("Stops from leaving unasked", rule.source().to_string()),
        Need::Drop(rule) => ("Removes the grant at", rule.source().to_string()),
        Need::Hide(path) => ("Hides", world.show(path)),
        Need::HideVariable(name) => ("Hides", format!("${name}")),
        Need::Protect(path) => ("Makes read-only", world.show(path)),
        Need::CloseNetwork => ("Closes", "the network, but for listed domains".into()),
        Need::CloseSockets => ("Closes", "other programs' sockets".into()),
        Need::Cache(path) => ("Opens for work", world.show(path)),
        Need::Commit => ("Opens for work", "git, but not its hooks or config".into()),
        Need::Pipes => ("Opens for work", "a command's own pipes and ports".into()),
    }
}
