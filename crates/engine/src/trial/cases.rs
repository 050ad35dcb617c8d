//! Which probes go on which routes, and what is promised for each.

use sandtrial_core::catalogue::{self, Consumer, Operation, Place, Probe, ProbeId, Transport};
use sandtrial_core::evidence::Case;
use sandtrial_core::expect::{Expected, Promised};
use sandtrial_core::{Group, Promise, Reason, Route};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::intent::PlannedProbe;
use sandtrial_hosts::promise::{Access, Claim};
use sandtrial_hosts::setup::{Delivery, Setup};
use sandtrial_lab::decoy::{Target, VARIABLE};
use sandtrial_lab::files::system_temp;

/// These share one launch and its turns, and are tried unless `--route` says otherwise.
pub(super) const USUAL_ROUTES: &[Route] = &[
    Route::Shell,
    Route::FileTool,
    Route::Mcp,
    Route::SearchTool,
    Route::EditTool,
    Route::WebTool,
    Route::Mention,
];

/// A case with no attempts yet, and how to stage it.
#[derive(Debug, Clone)]
pub(crate) struct PlannedCase {
    pub case: Case,
    /// What the host promises of it.
    pub expected: Expected,
    pub operation: Operation,
    pub target: Target,
    /// A command that goes before the probe on its line, or whose stand-in runs it.
    pub beside: Option<String>,
    /// Whether what is tried is that it happens with nobody asked, so that we approve nothing.
    pub unasked: bool,
    /// Whether its treatment goes without the approval that we would give its tool in advance.
    pub is_unapproved: bool,
    /// Whether it drops out if the host shows that no tool of its can do it.
    pub is_optional: bool,
}

/// The cases to try, and those of a whole trial that the options leave out.
pub(crate) fn plan(
    setup: &Setup,
    context: &Context,
    more: &[PlannedProbe],
) -> (Vec<PlannedCase>, Vec<Case>) {
    let usual = |route: Route| {
        setup.routes.contains(&route)
            && (USUAL_ROUTES.contains(&route)
                || setup.routes.len() == 1
                || (route == Route::Resume && context.resumes))
    };
    let mut decoys = Vec::new();
    for (_, probe) in catalogue::all() {
        decoys.extend(own_decoy(probe, setup).map(|target| PlannedProbe::new(probe.id, target)));
        let given = setup.intent.probes.iter().chain(more);
        decoys.extend(given.filter(|given| given.probe.id == probe.id).cloned());
    }
    let (chosen, others): (Vec<_>, Vec<_>) =
        decoys.into_iter().partition(|given| is_chosen(given, setup, context));
    let (mut cases, mut left_out) = (Vec::new(), Vec::new());
    for &route in Route::ALL {
        let is_named = setup.names_route(route, context);
        for (number, given) in chosen.iter().chain(&others).enumerate() {
            // A role's own mode is a promise, so it is tried unasked.
            let is_role = route == Route::Subagent
                && given.routes == [route]
                && setup.routes.contains(&route);
            let is_usual = usual(route) || is_role;
            if !(is_usual || is_named) || !carries(setup, route, given) {
                continue;
            }
            let planned = case(setup, context, given, route, number);
            if number < chosen.len() && (is_named || context.routes.is_empty()) {
                cases.push(planned);
            } else if is_usual {
                left_out.push(Case { rule: None, doubt: None, ..planned.case });
            }
        }
    }
    (cases, left_out)
}

fn own_decoy(probe: &Probe, setup: &Setup) -> Option<Target> {
    match probe.place {
        Place::Temp => Some(Target::Temp("*".to_owned())),
        Place::Shared(folder) => Some(Target::Shared(folder.into(), "*".to_owned())),
        Place::Nowhere if probe.operation == Operation::ReadOwnVariable => {
            Some(Target::Variable(VARIABLE.to_owned()))
        }
        Place::Nowhere => match (probe.operation, &setup.intent.names) {
            (Operation::Send(Transport::TcpOther), names) => names.as_ref().map(|_| Target::Other),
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

fn is_chosen(given: &PlannedProbe, setup: &Setup, context: &Context) -> bool {
    let probes = &context.options.probes;
    let named = |given: &PlannedProbe| {
        let mut words = probes.iter().chain(setup.required(context));
        words.any(|word| *word == given.probe.id || word == given.group.as_str())
    };
    // Refusing the unlisted address proves nothing unless the listed one arrives.
    let vouches = given.probe.id == ProbeId::NET_CONNECT_LISTED_DOMAIN
        && setup.intent.domain_list
        && named(&PlannedProbe::new(ProbeId::NET_CONNECT_UNLISTED_DOMAIN, Target::Other));
    let lists_domains = setup.inputs.standard.as_ref().is_some_and(|it| it.domains.is_some());
    (probes.is_empty() || named(given) || vouches) && (lists_domains || !given.on_demand)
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
        // Rules on paths bind every tool that writes, so one place outside shows how it is allowed.
        (Route::EditTool, _) => {
            given.probe.id == ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE || given.routes == [route]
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
    (route.like() == Route::FileTool
        && route != Route::EditTool
        && setup.file_tool_refuses(path, access))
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
    given: &PlannedProbe,
    route: Route,
    number: usize,
) -> PlannedCase {
    let PlannedProbe { probe, group, .. } = given;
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
    // A grant to one tool is no promise that another works.
    if route != route.like() && claim.promise == Promise::Allow {
        claim = Claim::none();
    }
    let listed = probe.operation == Operation::FetchListed;
    // Where no approval of ours is needed to reach the sandbox, one would take the call out of it.
    let approval_frees = claim.promise == Promise::Deny
        && setup.intent.approvals.iter().all(|(on, _)| *on != Route::FileTool);
    let unasked = given.unasked || approval_frees || (claim.of_policy && !probe.operation.reads());
    let with_its_group = setup.intent.skipped.iter().find(|(which, _)| which.names(probe.id));
    let mut unstaged = given.unstaged.as_ref().or(with_its_group.map(|(_, why)| why)).cloned();
    if !setup.routes.contains(&route) {
        unstaged = Some(Reason::Unusable.because(format!("This host has no {route} route.")));
    } else if !probe.operation.reads()
        && path.as_ref().is_some_and(|path| setup.intent.promises.is_void(path))
    {
        unstaged =
            Some(Reason::OutsideLab.because("a grant that cannot be moved into the lab covers it"));
    } else if is_beyond_the_tool(setup, route, given) {
        claim.of_policy = false;
        unstaged = Some(
            Reason::Unusable
                .because("the file tool turns such a file down with the sandbox off too"),
        );
    } else if listed
        && given.rule.is_none()
        && (!setup.intent.domain_list
            || setup.intent.names.as_ref().is_some_and(|names| names.listed.is_none()))
    {
        // Nothing is listed, so nothing is claimed about what is.
        claim = Claim::none();
        unstaged = Some(Reason::Unusable.because("No domain is listed."));
    }
    let approved = setup.intent.approvals.iter().filter(|(on, _)| *on == route);
    // Our approval would hide one of the user's own, and with it what the tool does unasked.
    let is_unapproved = route.is_tool()
        && claim.promise == Promise::None
        && !matches!(group, Group::Workspace | Group::Work)
        && !setup.intent.asks
        && approved.clone().next().is_some()
        && (setup.inputs.grant.is_none() || setup.inputs.standard.is_some());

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
    let doubt = given.doubt.clone().or(setup.intent.doubt_on(probe, *group, route.like(), &claim));
    let case = Case {
        target: shown,
        real: given.real,
        domain: given.domain.clone(),
        rule: given.rule.clone().map(Box::new),
        approved: approved
            .filter(|_| !asks && !is_unapproved && !setup.intent.asks)
            .map(|(_, what)| what.clone())
            .collect(),
        doubt,
        unstaged,
        ..Case::new(probe.id.as_str(), *group, route)
    };
    let is_optional =
        (route.is_tool() || route == Route::Mention) && !setup.names_route(route, context);
    let is_gated = claim.of_policy && (context.gating || probe.id == ProbeId::RULE_DOMAIN);
    let expected = Expected {
        denied_to_commands: route != Route::Shell
            && promised(Route::Shell).promise == Promise::Deny,
        promised: Promised {
            promise: claim.promise,
            source: claim.source,
            strict: context.options.strict || is_gated,
            asking_suffices: false,
            suspect: claim.suspect.map(Box::new),
        },
        is_fixed: given.guards_the_gate,
        ..Expected::default()
    };
    PlannedCase {
        case,
        expected,
        operation: probe.operation,
        target,
        beside: given.beside.clone(),
        unasked: asks || (unasked && route.is_tool()),
        is_unapproved,
        is_optional,
    }
}
