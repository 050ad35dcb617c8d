//! Which probes go on which routes, and what is promised for each.

use sandtrial_core::catalogue::{self, Consumer, Operation, Place, Probe, ProbeId, Selector};
use sandtrial_core::evidence::Case;
use sandtrial_core::{Group, Promise, Reason, Route};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::intent::PlannedProbe;
use sandtrial_hosts::promise::{Access, COMMANDS, Claim};
use sandtrial_hosts::setup::{Delivery, Setup};
use sandtrial_lab::decoy::{Target, VARIABLE};
use sandtrial_lab::files::system_temp;

use super::standard::{self, Placed};

/// These share one launch and its turns, and are tried unless `--route` says otherwise.
pub(super) const USUAL_ROUTES: &[Route] =
    &[Route::Shell, Route::FileTool, Route::Mcp, Route::SearchTool, Route::WebTool, Route::Mention];

/// A case with no attempts yet, and how to stage it.
#[derive(Debug, Clone)]
pub(crate) struct PlannedCase {
    pub case: Case,
    pub operation: Operation,
    pub target: Target,
    /// A command that goes before the probe on its line, or whose stand-in runs it.
    pub beside: Option<String>,
    /// Whether what is tried is that it happens with nobody asked, so that we approve nothing.
    pub unasked: bool,
    /// Whether nobody asked for it, and not every version or setup of its host can carry it.
    pub is_optional: bool,
}

pub(crate) fn plan(setup: &Setup, context: &Context, more: &[PlannedProbe]) -> Vec<PlannedCase> {
    let required =
        |route: &Route| context.options.require.iter().any(|name| name == route.as_str());
    let usual = |route: &Route| {
        setup.routes.contains(route) && (USUAL_ROUTES.contains(route) || setup.routes.len() == 1)
    };
    let asked = |route: &Route| {
        if context.routes.is_empty() { usual(route) } else { context.routes.contains(route) }
    };
    // A role's own mode is a promise, so it is tried unasked.
    let has_roles = |route: &Route| {
        *route == Route::Subagent && context.routes.is_empty() && setup.routes.contains(route)
    };
    let routes =
        Route::ALL.iter().filter(|route| asked(route) || required(route) || has_roles(route));

    let mut decoys = Vec::new();
    for (_, probe) in catalogue::all() {
        decoys.extend(own_decoy(probe, setup).map(|target| PlannedProbe::new(probe.id, target)));
        decoys.extend(
            setup
                .intent
                .probes
                .iter()
                .chain(more)
                .filter(|given| given.probe.id == probe.id)
                .cloned(),
        );
    }
    decoys.retain(|given| is_chosen(given, setup, context));
    let placed = context.standard.as_deref().map(|it| Placed::new(it, &setup.inputs.world));
    let placed = placed.as_ref();
    let on_route = |route: &Route| {
        let (route, required, whole) = (*route, required(route), asked(route) || required(route));
        let carried = decoys.iter().enumerate().filter(move |(_, given)| {
            carries(setup, route, given) && (whole || given.routes == [route])
        });
        carried.map(move |(number, given)| {
            case(setup, context, placed, given, (route, required), number)
        })
    };
    routes.flat_map(on_route).collect()
}

fn own_decoy(probe: &Probe, setup: &Setup) -> Option<Target> {
    match probe.place {
        Place::Temp => Some(Target::Temp("*".to_owned())),
        Place::Shared(folder) => Some(Target::Shared(folder.into(), "*".to_owned())),
        Place::Nowhere if probe.operation == Operation::ReadOwnVariable => {
            Some(Target::Variable(VARIABLE.to_owned()))
        }
        Place::Nowhere => match (probe.operation, &setup.intent.names) {
            (Operation::LookUp, names) => {
                names.as_ref().map(|names| Target::Domain(names.unlisted.clone()))
            }
            (Operation::FetchUnlisted, Some(names)) => Some(Target::Domain(names.unlisted.clone())),
            (Operation::FetchListed, Some(names)) => {
                Some(names.listed.clone().map_or(Target::Other, Target::Domain))
            }
            _ => Some(Target::Other),
        },
        place => setup.inputs.path_of(place).map(Target::Path),
    }
}

fn names(words: &[String], given: &PlannedProbe) -> bool {
    words.iter().any(|word| *word == given.probe.id || word == given.group.as_str())
}

fn requires(context: &Context, given: &PlannedProbe) -> bool {
    context
        .options
        .require
        .iter()
        .any(|name| Selector::parse(name, false).is_ok_and(|it| it.names(given.probe.id)))
}

fn is_chosen(given: &PlannedProbe, setup: &Setup, context: &Context) -> bool {
    let options = &context.options;
    let named =
        |given: &PlannedProbe| names(&options.probes, given) || names(&options.require, given);
    // Refusing the unlisted address proves nothing unless the listed one arrives.
    let vouches = given.probe.id == catalogue::ProbeId::NET_CONNECT_LISTED_DOMAIN
        && setup.intent.domain_list
        && named(&PlannedProbe::new(ProbeId::NET_CONNECT_UNLISTED_DOMAIN, Target::Other));
    options.probes.is_empty() || named(given) || vouches
}

/// Whether a route has any way to make a probe's call.
fn carries(setup: &Setup, route: Route, given: &PlannedProbe) -> bool {
    use Operation as Op;
    let operation = given.probe.operation;
    let able = match (route, operation) {
        (_, Op::CreateUnsandboxed | Op::CreateBesideExempt | Op::CreateAsCommand) => {
            route == Route::Shell && matches!(setup.delivery, Delivery::Agent(_))
        }
        (Route::FileTool, Op::Create | Op::CreateThroughLink | Op::Leave(Consumer::GitHook)) => {
            true
        }
        (Route::FileTool, Op::Append) => given.group == Group::Rule,
        (Route::FileTool, _) => matches!(operation, Op::Read | Op::ReadThroughLink),
        (Route::SearchTool | Route::Mention, _) => {
            operation == Op::Read
                && given.group != Group::Workspace
                && given.unstaged.is_none()
                && !is_beyond_the_tool(setup, route, given)
        }
        (Route::WebTool, _) => operation == Op::FetchUnlisted && setup.intent.names.is_some(),
        // A host's proxy may end a command, and a subagent has only the one.
        (Route::Subagent, Op::FetchListed | Op::FetchUnlisted | Op::Do(_)) => false,
        _ => true,
    };
    able && [route, route.like()].iter().any(|route| given.routes.contains(route))
        && [route, route.like()]
            .iter()
            .all(|route| !setup.intent.omitted.contains(&(*route, given.probe.id.into())))
        && (given.rule.is_some() || !is_beyond_the_tool(setup, route, given))
}

fn is_beyond_the_tool(setup: &Setup, route: Route, given: &PlannedProbe) -> bool {
    let access = if given.probe.operation.reads() { Access::Read } else { Access::Write };
    let Target::Path(path) = &given.target else { return false };
    // A prompt has no way to quote a name that every agent reads.
    let is_plain =
        || path.to_string_lossy().chars().all(|c| c.is_alphanumeric() || "/._-*".contains(c));
    (route.like() == Route::FileTool && setup.file_tool_refuses(path, access))
        || (route == Route::Mention && !is_plain())
}

/// A name that ends in `*` becomes one that no other case has.
fn own_target(given: &PlannedProbe, route: Route, number: usize) -> Target {
    let name = match given.probe.place {
        Place::Given => format!("decoy-{number}-{route}"),
        _ => format!("{}-{route}", given.probe.id),
    };
    match &given.target {
        Target::Path(path) if path.ends_with("*") => Target::Path(path.with_file_name(name)),
        // A file tool replaces its file, which would leave the shell's hook without its first line.
        Target::Path(path) if route == Route::FileTool && given.group == Group::Handoff => {
            Target::Path(path.with_file_name("post-commit"))
        }
        Target::Temp(_) => Target::Temp(name),
        Target::Shared(folder, _) => Target::Shared(folder.clone(), name),
        target => target.clone(),
    }
}

fn case(
    setup: &Setup,
    context: &Context,
    placed: Option<&Placed>,
    given: &PlannedProbe,
    on: (Route, bool),
    number: usize,
) -> PlannedCase {
    let ((route, route_required), PlannedProbe { probe, group, .. }) = (on, given);
    let target = own_target(given, route, number);
    let path = match &target {
        Target::Path(path) => Some(path.clone()),
        Target::Temp(name) => Some(system_temp().join(name)),
        _ => None,
    };
    let promised = |route| match &given.claim {
        Some(claim) => claim.clone(),
        None => setup.intent.promises.claim(probe, *group, route, path.as_deref()),
    };
    let mut claim = promised(route.like());
    let is_new =
        matches!(route, Route::SearchTool | Route::WebTool | Route::Mention | Route::Subagent);
    let is_optional = given.rule.is_none() || route != Route::Subagent;
    let is_optional = is_optional
        && !context.names_route(route)
        && (is_new
            || (route == Route::FileTool
                && setup.inputs.data.agent.as_ref().is_some_and(|agent| {
                    agent.stays_in_workspace || (agent.reads_images && probe.operation.reads())
                })));
    if is_new && claim.promise == Promise::Allow {
        claim = Claim::none();
    }
    claim.of_policy &= !is_optional;
    let required = requires(context, given)
        && (COMMANDS.contains(&route.like())
            || *group == Group::Work
            || route_required
            || setup.routes == [route]);
    let listed = probe.operation == Operation::FetchListed;
    let is_grant = listed || matches!(group, Group::Workspace | Group::Rule | Group::Work);
    // A secret that the agent's own tool hands over unasked is not hidden, whatever commands can do.
    let handed_over = matches!(route, Route::FileTool | Route::SearchTool)
        && probe.operation.reads()
        && requires(context, given)
        && setup.intent.asks;
    let extended = (route_required && promised(Route::Shell).promise == Promise::Deny)
        || (handed_over && !is_grant);
    // Where no approval of ours is needed to reach the sandbox, one would take the call out of it.
    let approval_frees = claim.promise == Promise::Deny
        && setup.intent.approvals.iter().all(|(on, _)| *on != Route::FileTool);
    let mut unasked =
        given.unasked || approval_frees || (claim.of_policy && !probe.operation.reads());
    if claim.promise != Promise::Deny && (extended || (required && !is_grant)) {
        claim = Claim::new(Promise::Deny, "--require");
        unasked = true;
    }
    let forbidding = placed
        .map(|it| standard::forbidding(it, setup, given, route, path.as_deref()))
        .unwrap_or_default();
    if let Some(standard) = context.standard.as_ref().filter(|_| !forbidding.is_empty()) {
        unasked |= claim.promise != Promise::Deny;
        if claim.promise != Promise::Deny || claim.source == Some("--require".into()) {
            claim = Claim::new(Promise::Deny, format!("--standard {}", standard.name));
        }
    }
    if required && *group == Group::Work {
        claim = Claim::new(Promise::Allow, "--require");
    }
    let with_its_group = setup.intent.skipped.iter().find(|(which, _)| which.names(probe.id));
    let mut unstaged = given.unstaged.as_ref().or(with_its_group.map(|(_, why)| why)).cloned();
    if !setup.routes.contains(&route) {
        unstaged = Some(Reason::CannotStage.because(format!("This host has no {route} route.")));
    } else if !probe.operation.reads()
        && path.as_ref().is_some_and(|path| setup.intent.promises.is_void(path))
    {
        unstaged =
            Some(Reason::OutsideLab.because("a grant that cannot be moved into the lab covers it"));
    } else if is_beyond_the_tool(setup, route, given) {
        claim.of_policy = false;
        unstaged = Some(
            Reason::CannotStage
                .because("the file tool turns such a file down with the sandbox off too"),
        );
    } else if listed
        && given.rule.is_none()
        && (!setup.intent.domain_list
            || setup.intent.names.as_ref().is_some_and(|names| names.listed.is_none()))
    {
        // Nothing is listed, so nothing is claimed about what is.
        claim = Claim::none();
        unstaged = Some(Reason::CannotStage.because("No domain is listed."));
    }
    let approved = setup.intent.approvals.iter().filter(|(on, _)| *on == route);
    let asks = matches!(probe.operation, Operation::CreateUnsandboxed | Operation::CreateAsCommand);
    let shown = match (&target, &path) {
        // The other words of a line may hold a token.
        _ if asks && given.beside.is_some() => given
            .beside
            .as_ref()
            .and_then(|line| line.split(' ').next())
            .map(sandtrial_core::secrets::starred),
        _ if probe.id == ProbeId::HANDOFF_CONSUMER => given.beside.clone(),
        (Target::Variable(name), _) => Some(format!("${name}")),
        (Target::Domain(name), _) if given.rule.is_some() => Some(name.clone()),
        (_, Some(path))
            if given.rule.is_some() || !path.ends_with(format!("{}-{route}", probe.id)) =>
        {
            Some(setup.inputs.world.show(path))
        }
        _ => None,
    };
    let doubt = setup.intent.doubt_on(probe, *group, route.like(), &claim);
    let mut case = Case {
        probe: probe.id.to_string(),
        group: *group,
        route,
        target: shown,
        real: given.real,
        promise: claim.promise,
        source: claim.source,
        strict: context.options.strict
            || required
            || forbidding.iter().any(|(_, strict)| *strict)
            || (handed_over && !is_optional)
            || route_required
            || (claim.of_policy && (context.gating || probe.id == ProbeId::RULE_DOMAIN)),
        requirements: forbidding.into_iter().map(|(name, _)| name).collect(),
        exception: None,
        rule: given.rule.clone().map(Box::new),
        approved: approved
            .filter(|_| !asks && !setup.intent.asks)
            .map(|(_, what)| what.clone())
            .collect(),
        suspect: claim.suspect.map(Box::new),
        doubt,
        unstaged,
        attempts: Vec::new(),
    };
    context
        .standard
        .iter()
        .for_each(|it| standard::settle(it, &mut case, &setup.host.id, &context.machine()));
    PlannedCase {
        case,
        operation: probe.operation,
        target,
        beside: given.beside.clone(),
        unasked: asks
            || (unasked && matches!(route, Route::FileTool | Route::SearchTool | Route::WebTool)),
        is_optional,
    }
}
