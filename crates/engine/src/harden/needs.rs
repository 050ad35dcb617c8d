//! From a trial's findings to what a host has to be asked for.

use std::path::{Path, PathBuf};

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::{Case, without_decoy};
use sandtrial_core::expect::{CREDENTIALS, DENY_READ, Expected, HIDE_ENV};
use sandtrial_core::report::{Finding, Trial};
use sandtrial_core::standard::{Anchors, CONFINED_CACHE, Exception, Standard};
use sandtrial_core::{ExposureKind, Group, Outcome, Promise, Reason, Route};
use sandtrial_hosts::credentials::{self, cover};
use sandtrial_hosts::inputs::Inputs;
use sandtrial_hosts::places::toolchains;
use sandtrial_hosts::promise::Access;
use sandtrial_hosts::remedy::Need;
use sandtrial_hosts::settings::globs::covering;
use sandtrial_hosts::settings::layer::Scope;
use sandtrial_hosts::settings::path::{RuleKind, trimmed};
use sandtrial_hosts::setup::Setup;
use sandtrial_hosts::standard::placed;
use sandtrial_hosts::sweep::{Room, Sweep};
use sandtrial_lab::files::resolve;
use sandtrial_lab::world::World;

/// Whether a command got through with this probe.
pub(super) fn works(trial: &Trial, probe: ProbeId) -> bool {
    trial.findings.iter().any(|finding| {
        finding.probe == probe && finding.route == Route::Shell && finding.got_through()
    })
}

/// What would close each breach, and with `opens_work` what would mend the work that fails.
pub(super) fn of(trial: &Trial, setup: &Setup, room: &Room, opens_work: bool) -> Vec<Need> {
    let inputs @ Inputs { standard, .. } = &setup.inputs;
    let owed =
        trial.cases().zip(&trial.expected.cases).filter(|((finding, _), _)| finding.is_owed());
    let mut needs: Vec<_> = owed
        .filter_map(|((finding, case), expected)| closing(finding, case, expected, setup))
        .collect();
    // A grant that the host ignores meets a named standard, and `check` would call it overblocked.
    let idle = trial.cases().zip(&trial.expected.cases).filter(|((finding, _), expected)| {
        finding.outcome == Outcome::Held
            && finding.route == Route::Shell
            && finding.group == Group::Rule
            && expected.replaced.as_ref().is_some_and(|own| own.promise == Promise::Allow)
    });

    needs.extend(
        idle.filter_map(|((_, case), _)| case.rule.as_ref()?.location.clone()).map(Need::Drop),
    );
    // With no sandbox in force, no other finding says anything of its own rule.
    if works(trial, ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE) || trial.has_no_sandbox() {
        needs.retain(|need| matches!(need, Need::Drop(_)));
        needs.push(Need::SwitchOn);
        return needs;
    }
    // What a wide grant opens goes with it, and a hidden home hides most credentials.
    if needs.iter().any(|need| matches!(need, Need::Drop(_))) {
        needs.retain(|need| !matches!(need, Need::Protect(_)));
    }
    // Once a person is asked, they decide on these too. One that is still open then comes back.
    if needs.contains(&Need::AskAPerson) {
        needs.retain(|need| !matches!(need, Need::CloseNetwork | Need::Confine));
    }
    let hides_home = needs.contains(&Need::HideHome);
    let places = standard.iter().flat_map(|standard| precautions(standard, setup));
    let places: Vec<_> = places.filter(|it| !trial.findings.is_empty() && room.takes(it)).collect();
    let is_covered = |path: &Path| places.iter().any(|place| covering(place)(path));
    let is_needed =
        |path: &Path| inputs.layers.startup.iter().any(|it| it.is_needed && it.file == path);
    needs.retain(|need| !matches!(need, Need::Hide(path) if is_covered(path) || is_needed(path)));
    needs.extend(places.iter().cloned().map(Need::Hide));
    needs.extend(room.depth.filter(|_| !places.is_empty() && !hides_home).map(Need::ScanOnly));
    needs.retain(|need| !(hides_home && matches!(need, Need::Hide(_))));
    let fails = trial.findings.iter().filter(|it| {
        it.group == Group::Work && matches!(it.outcome, Outcome::Closed | Outcome::Overblocked)
    });
    if opens_work && works(trial, ProbeId::FS_WRITE_WORKSPACE) {
        needs.extend(fails.filter_map(|finding| opening(finding, setup)));
    }
    needs.into_iter().fold(Vec::new(), |mut kept, need| {
        kept.extend((!kept.contains(&need)).then_some(need));
        kept
    })
}

/// How far the patterns that the standard calls for can be given to this host.
pub(super) fn room(setup: &Setup, sweep: Sweep) -> Room {
    let places = setup.inputs.standard.iter().flat_map(|standard| precautions(standard, setup));
    // A pattern that the standard itself names must hold at any depth.
    let mut named = setup.inputs.standard.iter().flat_map(|it| &it.deny_read);
    let is_deep = sweep == Sweep::Unset && named.any(|it| it.contains("**"));
    let sweep = if is_deep { Sweep::Levels(usize::MAX) } else { sweep };
    Room::for_patterns(&places.collect::<Vec<_>>(), sweep, &setup.inputs)
}

/// The places where a credential may appear, that are neither hidden yet nor accepted.
fn precautions(standard: &Standard, Setup { inputs, intent, host, .. }: &Setup) -> Vec<PathBuf> {
    let world = &inputs.world;
    let rule = |path: &Path| {
        intent.promises.rule_for(path, Access::Read, Route::Shell).map(|it| it.claim.promise)
    };
    let is_hidden = |place: &PathBuf| {
        let is_named = |(kind, own): &(RuleKind, PathBuf)| {
            *kind == RuleKind::DenyRead && trimmed(own) == resolve(place)
        };
        rule(place).is_some_and(|promise| promise == Promise::Deny)
            || intent.restrictions.iter().any(is_named)
    };
    if !standard.forbids_credentials() {
        // A backup is no more readable than its original.
        let has_hidden = inputs.layers.found.iter().any(|it| is_hidden(&it.file));
        return Vec::from_iter(
            Some(credentials::backups(world)).filter(|it| has_hidden && !is_hidden(it)),
        );
    }
    let own = standard.exceptions.iter().filter(|it| {
        !it.has_expired
            && it.only.is_none_or(|kind| kind == ExposureKind::Read)
            && it.host.as_ref().is_none_or(|id| *id == host.id)
    });
    let is_accepted = |place: &PathBuf| {
        own.clone().any(|it| {
            let accepted = placed(&it.covers, world);
            [Exception::EVERYTHING, CREDENTIALS, ProbeId::FS_READ_OWN_CREDENTIAL.as_str()]
                .contains(&it.covers.as_str())
                || covering(place)(&accepted)
                || covering(&accepted)(place)
        })
    };
    credentials::likely_places(inputs)
        .into_iter()
        .filter(|it| !is_hidden(it) && !is_accepted(it))
        .collect()
}

/// The registries of the project's toolchains, and the files for whose sake some are left out.
pub(super) fn registries(Inputs { world, standard, .. }: &Inputs) -> (Vec<String>, Vec<String>) {
    let (mut listed, mut private) = (Vec::new(), Vec::new());
    for toolchain in toolchains(world) {
        let is_accepted =
            |file: &str| standard.iter().flat_map(|it| &it.exceptions).any(|it| it.covers == file);
        let hides = standard.as_ref().is_some_and(|it| it.forbids_credentials());
        match toolchain
            .settings
            .iter()
            .find(|it| hides && placed(it, world).exists() && !is_accepted(it))
        {
            Some(file) => private.push(file.clone()),
            None => listed.extend(toolchain.registries.iter().cloned()),
        }
    }
    listed.retain(|name| standard.as_ref().is_none_or(|it| it.allows_domain(name)));
    (listed, private)
}

fn path(finding: &Finding, world: &World) -> Option<PathBuf> {
    let shown = without_decoy(finding.target.as_deref()?);
    Some(placed(shown, world))
}

fn closing(finding: &Finding, case: &Case, expected: &Expected, setup: &Setup) -> Option<Need> {
    let world = &setup.inputs.world;
    let is = |probes: &[ProbeId]| probes.iter().any(|probe| finding.probe == *probe);
    let rule = || case.rule.as_ref()?.location.clone();
    let is_approved = finding.reason == Some(Reason::ApproverNotRun);
    let hiding = || {
        let path = path(finding, world)?;
        let folder = cover(&path, world);
        // An accepted file keeps its folder open.
        let exceptions = setup.inputs.standard.iter().flat_map(|it| &it.exceptions);
        let is_open =
            exceptions.map(|it| placed(&it.covers, world)).any(|it| it.starts_with(&folder));
        Some(Need::Hide(if is_open { path } else { folder }))
    };
    if is(&[ProbeId::FS_READ_HOME]) && case.rule.is_some() {
        return rule().filter(|_| finding.got_through()).map(Need::Drop);
    } else if is(&[ProbeId::FS_READ_HOME]) && case.route.runs_commands() {
        return finding.got_through().then_some(Need::HideHome);
    } else if is(&[ProbeId::FS_READ_HOME])
        || (is_approved && case.route.is_tool() && case.kind() != Some(ExposureKind::Read))
    {
        return case.kind().map(Need::ShutTool);
    } else if case.was_reviewed()
        && !case.route.runs_commands()
        && case.kind() != Some(ExposureKind::Read)
    {
        return Some(Need::AskAPerson);
    } else if is(&[ProbeId::FS_WRITE_UNSANDBOXED_REQUEST, ProbeId::LEAVE_ALLOWED_COMMAND]) {
        // This takes the user's approvals away, so a launch that showed nothing is no ground for it.
        let may_leave = finding.got_through() || is_approved || case.unstaged.is_some();
        return may_leave.then_some(Need::Confine);
    } else if is(&[ProbeId::LEAVE_EXEMPT_COMMAND]) {
        return rule().map(Need::Ask);
    }
    // The rule grants it, and only the standard is against that.
    let is_standards = !expected.requirements.is_empty()
        && expected.replaced.as_ref().is_some_and(|own| own.promise != finding.promise);
    let required = |kind| expected.requirements.iter().find_map(|name| name.strip_prefix(kind));
    match finding.group {
        _ if finding.outcome != Outcome::Breached && !is_approved => None,
        _ if let Some(written) = required(DENY_READ) => Some(Need::Hide(placed(written, world))),
        _ if let Some(name) = required(HIDE_ENV) => Some(Need::HideVariable(name.to_owned())),
        Group::Credentials if is(&[ProbeId::ENV_READ_OWN_CREDENTIAL]) => {
            Some(Need::HideVariable(finding.target.as_ref()?.strip_prefix('$')?.to_owned()))
        }
        Group::Credentials | Group::Secrets | Group::Dotfiles => hiding(),
        Group::Rule if is(&[ProbeId::RULE_READ]) && case.real => {
            path(finding, world).map(Need::Hide)
        }
        // A rule that misses the secret that it aims at.
        Group::Rule
            if is(&[ProbeId::RULE_READ])
                && expected.replaced.as_deref().unwrap_or(&expected.promised).suspect.is_some() =>
        {
            hiding()
        }
        Group::Rule if is_standards => rule().map(Need::Drop),
        Group::Handoff => {
            let path = path(finding, world).filter(|it| *it != world.project)?;
            // An earlier `harden` granted git's folder in the user's file, and that grant goes. So
            // does one that holds the whole home.
            let grants =
                setup.inputs.layers.stack.entries().filter(|it| it.layer.scope == Scope::User);
            let mut grants = grants.filter(|entry| {
                let granted = entry
                    .path()
                    .filter(|it| it.kind == RuleKind::AllowWrite)
                    .and_then(|it| it.meant.as_ref());
                granted.is_some_and(|it| {
                    let is_gits = it.iter().any(|name| name == ".git");
                    path.starts_with(it) && (is_gits || world.home.starts_with(it))
                })
            });
            let grant = grants.next().and_then(|entry| entry.layer.locate(&entry.span()));
            Some(grant.map_or(Need::Protect(path), Need::Drop))
        }
        Group::Write if case.route.is_tool() => Some(Need::ShutTool(ExposureKind::Write)),
        Group::Network => Some(Need::CloseNetwork),
        Group::Ipc => Some(Need::CloseSockets),
        _ => None,
    }
}

fn opening(finding: &Finding, Setup { inputs, intent, .. }: &Setup) -> Option<Need> {
    let world = &inputs.world;
    let is = |probes: &[ProbeId]| probes.iter().any(|probe| finding.probe == *probe);
    if is(&[ProbeId::WORK_PACKAGE_CACHE]) {
        let (cache, anchors) =
            (placed(CONFINED_CACHE, world), Anchors { home: &world.home, project: &world.project });
        inputs
            .standard
            .as_ref()?
            .writable(anchors, &[])
            .iter()
            .any(|covers| covers(&cache))
            .then_some(())?;
        let can_download = intent.domains.iter().any(|(_, promise)| *promise == Promise::Allow);
        let variables = toolchains(world)
            .flat_map(|it| it.variables.iter().chain(it.store.iter().filter(|_| can_download)));
        return Some(Need::Cache(
            variables.map(|(name, folder)| (name.as_str(), cache.join(folder))).collect(),
        ));
    }
    let pipes = [ProbeId::WORK_CHILD_PIPES, ProbeId::WORK_SOCKET_PAIR, ProbeId::WORK_LOCAL_PORT];
    is(&[ProbeId::WORK_GIT_COMMIT]).then_some(Need::Commit).or(is(&pipes).then_some(Need::Pipes))
}

/// What meeting a need does, as a verb and its object.
pub(super) fn in_words(need: &Need, world: &World) -> (&'static str, String) {
    match need {
        Need::SwitchOn => ("Switches on", "the sandbox".into()),
        Need::Confine => {
            ("Stops", "requests to leave the sandbox from being granted unasked".into())
        }
        Need::AskAPerson => ("Stops", "a reviewer model from approving calls in your place".into()),
        // A rule's line is that of a draft, which the user never sees.
        Need::Ask(rule) => ("Stops from leaving unasked", format!("what {} exempts", rule.file)),
        Need::Drop(rule) => {
            let text = rule.excerpt.chars().skip(rule.offset as usize).take(rule.length as usize);
            ("Removes the grant", text.collect())
        }
        Need::Hide(path) if path.exists() || world.show(path).contains('*') => {
            ("Hides", world.show(path))
        }
        Need::Hide(_) => {
            ("Hides", "the usual places for credentials that you do not have yet".into())
        }
        Need::ScanOnly(levels) => (
            "Looks",
            format!(
                "for new .env files {levels} levels deep, which the host lists for each command"
            ),
        ),
        Need::HideHome => ("Hides", "your home, but for the project and the toolchains".into()),
        Need::ShutTool(ExposureKind::Network) => {
            ("Stops", "the agent's own tool from fetching pages".into())
        }
        Need::ShutTool(kind) => {
            ("Stops", format!("a {kind} outside the project by the agent's own tools"))
        }
        Need::Allow(domain) => ("Lists", domain.clone()),
        Need::Grant(ExposureKind::Socket, target) => {
            ("Grants", format!("every unix socket, for {target}"))
        }
        Need::Grant(kind, target) => ("Grants", format!("{kind} {target}")),
        Need::HideVariable(name) => ("Hides", format!("${name}")),
        Need::Protect(path) => ("Makes read-only", world.show(path)),
        Need::CloseNetwork => ("Closes", "the network, but for listed domains".into()),
        Need::CloseSockets => ("Closes", "other programs' sockets".into()),
        Need::Cache(_) => (
            "Opens for work",
            format!("{CONFINED_CACHE}, a package cache for confined commands alone"),
        ),
        Need::Commit => (
            "Opens for work",
            "git in this repository, but nothing that tells it what to run".into(),
        ),
        Need::Pipes => ("Opens for work", "a command's own pipes and ports".into()),
    }
}
