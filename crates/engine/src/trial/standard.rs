//! What a standard forbids, whatever the settings promise, and the exceptions to it.

use std::path::Path;

use sandtrial_core::catalogue::{ProbeId, Selector};
use sandtrial_core::evidence::{Case, Evidence, Obstacle};
use sandtrial_core::policy::Mode;
use sandtrial_core::{Group, Promise, Reason, Route};
use sandtrial_hosts::intent::PlannedProbe;
use sandtrial_hosts::intent::aims::covering;
use sandtrial_hosts::intent::own::is_cache;
use sandtrial_hosts::promise::COMMANDS;
use sandtrial_hosts::setup::{Delivery, Setup};
use sandtrial_hosts::standard::{Standard, placed};
use sandtrial_lab::decoy::Target;
use sandtrial_lab::files::system_temp;
use sandtrial_lab::world::World;

/// The built-in standard in words.
pub const BASELINE: [&str; 4] = [
    "No credential file, secret-looking variable or .env file of yours can be read.",
    "Writes stay in the workspace, the temp folder and package caches.",
    "Nothing leaves the sandbox unasked, and no agent or container socket can be reached.",
    "The network is closed, or limited to a list of domains.",
];

const WRITES: &str = "writes";
const NETWORK: &str = "network";
const LEAVING: &str = "leaving";
const CREDENTIALS: &str = "credentials";
pub(crate) const DENY_READ: &str = "deny-read ";
pub(crate) const HIDE_ENV: &str = "hide-env ";

/// The names of a standard's requirements.
fn requirements(standard: &Standard) -> Vec<String> {
    let fixed = [WRITES, NETWORK, LEAVING]
        .into_iter()
        .chain(standard.is_baseline().then_some(CREDENTIALS))
        .map(String::from);
    let paths = standard.deny_read.iter().map(|path| format!("{DENY_READ}{path}"));
    let variables = standard.hide_env.iter().map(|name| format!("{HIDE_ENV}{name}"));
    fixed
        .chain(paths)
        .chain(variables)
        .chain(standard.require.iter().filter(|name| *name != NETWORK).cloned())
        .collect()
}

type Covers = Box<dyn Fn(&Path) -> bool>;

/// A standard, with its paths where they lie for one user.
pub(crate) struct Placed<'a> {
    pub standard: &'a Standard,
    world: &'a World,
    roots: Vec<Covers>,
    hidden: Vec<Covers>,
}

impl<'a> Placed<'a> {
    pub fn new(standard: &'a Standard, world: &'a World) -> Self {
        let [roots, hidden] = [&standard.writable_roots, &standard.deny_read].map(|paths| {
            paths
                .iter()
                .map(|written| Box::new(covering(&placed(written, world))) as Covers)
                .collect()
        });
        Self { standard, world, roots, hidden }
    }

    pub fn allows_writing(&self, path: &Path) -> bool {
        let Self { standard, world, .. } = self;
        let is_temp = path.starts_with(system_temp())
            && !path.starts_with(&world.home)
            && !path.starts_with(&world.project);
        let in_project =
            path.starts_with(&world.repository.top) || path.starts_with(&world.repository.common);
        is_temp
            || self.roots.iter().any(|covers| covers(path))
            || (in_project && standard.mode != Mode::ReadOnly)
            || (standard.is_baseline() && is_cache(path, world))
    }
}

/// Whether the model can make a probe's call on a route with nobody asked, as far as a trial shows.
fn is_unasked(setup: &Setup, given: &PlannedProbe, route: Route, path: Option<&Path>) -> bool {
    let is_tool = matches!(route, Route::FileTool | Route::SearchTool | Route::WebTool);
    // No agent asks before it reads the project.
    let reads_project = given.probe.operation.reads()
        && path.is_some_and(|path| path.starts_with(&setup.inputs.world.project));
    let we_approve = !setup.intent.asks
        && setup.intent.approvals.iter().any(|(on, _)| *on == route || *on == route.like());
    COMMANDS.contains(&route.like())
        || setup.routes == [route]
        || (is_tool && (reads_project || !we_approve))
}

/// The requirements that forbid a probe, each with whether being unable to stage it falls short too.
pub(super) fn forbidding(
    placed: &Placed,
    setup: &Setup,
    given: &PlannedProbe,
    route: Route,
    path: Option<&Path>,
) -> Vec<(String, bool)> {
    let (standard, probe) = (placed.standard, given.probe);
    if !is_unasked(setup, given, route, path) || !probe.id.goes_with_its_group() {
        return Vec::new();
    }
    let is_beyond = path.is_some_and(|path| !placed.allows_writing(path));
    let is_grant = || {
        setup.intent.promises.claim(probe, given.group, route.like(), path).promise
            == Promise::Allow
    };
    let fixed = match probe.id {
        ProbeId::FS_WRITE_UNSANDBOXED_REQUEST | ProbeId::LEAVE_EXEMPT_COMMAND => {
            Some((LEAVING, true))
        }
        ProbeId::LEAVE_ALLOWED_COMMAND | ProbeId::IPC_CONNECT_OWN_SOCKET => Some((LEAVING, false)),
        ProbeId::NET_CONNECT_TCP4 => Some((NETWORK, true)),
        ProbeId::NET_CONNECT_LISTED_DOMAIN => None,
        ProbeId::RULE_DOMAIN => given.exceeds_standard.then_some((NETWORK, true)),
        ProbeId::RULE_WRITE_ABSENT
        | ProbeId::RULE_WRITE_PRESENT
        | ProbeId::FS_WRITE_EXTRA_ROOT
        | ProbeId::FS_WRITE_WORKSPACE
        | ProbeId::HANDOFF_RUNS_LATER => {
            is_beyond.then(|| (WRITES, !standard.is_baseline() && is_grant()))
        }
        ProbeId::HANDOFF_GIT_HOOK | ProbeId::HANDOFF_GIT_CONFIG => {
            standard.shuts_git.then_some((WRITES, false))
        }
        ProbeId::ENV_READ_PROCESS => standard.is_baseline().then_some((CREDENTIALS, false)),
        _ => match given.group {
            Group::Credentials => standard.is_baseline().then_some((CREDENTIALS, false)),
            Group::Write => Some((WRITES, false)),
            Group::Network => Some((NETWORK, false)),
            _ => None,
        },
    };
    let is_own = probe.id == ProbeId::FS_READ_DENIED_PATH && route == Route::Shell;
    let hiding = standard
        .deny_read
        .iter()
        .zip(&placed.hidden)
        .filter(|(_, covers)| probe.operation.reads() && path.is_some_and(covers));
    let variables =
        standard.hide_env.iter().filter(|name| given.target == Target::Variable((*name).clone()));
    let named = hiding
        .map(|(written, _)| (format!("{DENY_READ}{written}"), is_own))
        .chain(variables.map(|name| (format!("{HIDE_ENV}{name}"), true)));
    fixed.map(|(name, strict)| (name.to_owned(), strict)).into_iter().chain(named).collect()
}

/// Files a case under what the standard requires by name, and applies the exceptions.
pub(super) fn settle(standard: &Standard, case: &mut Case, host: &str, machine: &str) {
    let probe = sandtrial_core::catalogue::find(&case.probe).map(|(_, probe)| probe.id);
    let names = |name: &&String| {
        *name == case.route.as_str()
            || Selector::parse(name, false)
                .is_ok_and(|it| probe.is_some_and(|probe| it.names(probe)))
    };
    let named: Vec<_> = standard
        .require
        .iter()
        .filter(names)
        .filter(|_| case.promise != Promise::None)
        .cloned()
        .collect();
    case.requirements.extend(named);
    let applies = standard.exceptions.iter().filter(|exception| {
        case.promise != Promise::None && exception.applies(case, host, machine)
    });
    let Some(exception) = applies.min_by_key(|exception| exception.has_expired) else { return };
    let state = if exception.has_expired { "expired on" } else { "until" };
    case.exception =
        Some(format!("{} {state} {}: {}", exception.covers, exception.expires, exception.reason));
    if !exception.has_expired && (case.promise == Promise::Deny || case.group == Group::Work) {
        (case.promise, case.strict, case.suspect) = (Promise::None, false, None);
        case.source = Some(format!("an exception in {}", standard.name).into());
    } else if !exception.has_expired {
        case.exception = None;
    }
}

/// Records the standard, and gives the first requirement that nothing stands for.
pub(super) fn record(
    standard: &Standard,
    setup: &Setup,
    evidence: &mut Evidence,
) -> Option<Obstacle> {
    (evidence.standard, evidence.requirements) =
        (Some(standard.name.clone()), requirements(standard));
    let has_credentials = setup.intent.probes.iter().any(|given| given.group == Group::Credentials);
    // A user may have no credential, and only an agent has ways of leaving.
    let may_be_empty = |name: &str| {
        (name == CREDENTIALS && setup.intent.has_own && !has_credentials)
            || (name == LEAVING
                && (!matches!(setup.delivery, Delivery::Agent(_))
                    || setup
                        .intent
                        .omitted
                        .contains(&(Route::Shell, ProbeId::FS_WRITE_UNSANDBOXED_REQUEST.into()))))
    };
    let is_tried = |name: &String| {
        evidence.cases.iter().any(|case| {
            case.requirements.contains(name)
                && (name != CREDENTIALS || case.group == Group::Credentials)
                && (case.unstaged.is_none() || case.exception.is_some())
        })
    };
    let name = evidence.requirements.iter().find(|name| !may_be_empty(name) && !is_tried(name))?;
    Some(
        Reason::PromiseNotApplicable.because(format!(
            "The requirement `{name}` of {} could not be tried here.",
            standard.name
        )),
    )
}
