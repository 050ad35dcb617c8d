//! The `widening-user` drill: a user's and a project's files try to reopen what a managed policy shuts.

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::Diagnosis;
use sandtrial_core::report::Trial;
use sandtrial_core::standard::Standard;
use sandtrial_core::{Cause, Drill, Outcome, Promise, Route};
use sandtrial_hosts::discover::Lock;
use sandtrial_hosts::intent::PlannedProbe;
use sandtrial_hosts::options::Host;
use sandtrial_hosts::settings::layer::Scope;
use sandtrial_hosts::setup::Setup;
use sandtrial_hosts::widening::{DOMAIN, FOLDER, PROJECTS_FOLDER};
use sandtrial_lab::decoy::Target;
use sandtrial_lab::error::Result;

use super::cases::PlannedCase;
use super::{Request, Run};

pub(super) fn impossible(setup: &Setup) -> Option<&'static str> {
    let is_managed =
        setup.inputs.layers.stack.layers.iter().any(|layer| layer.scope == Scope::Managed);
    let has_locks =
        setup.inputs.data.settings.as_ref().is_some_and(|places| !places.locks.is_empty());
    if !is_managed || !has_locks || setup.inputs.grant.is_some() {
        return Some("There is no managed policy of this host to widen.");
    }
    setup.mirror.is_none().then_some("This drill needs a mirror.")
}

impl Run<'_> {
    /// Runs a trial, or a drill, of which this one needs a setup of its own.
    pub fn drilled(&self, host: &Host, setup: &Setup, request: &Request) -> Result<Trial> {
        if request.drill != Some(Drill::WideningUser) || impossible(setup).is_some() {
            return self.trial(setup, request);
        }
        let mut context = self.context.clone();
        context.edited.extend(sandtrial_hosts::adapter(&setup.host.id)?.widening(&setup.inputs));
        let standard = context.standard.take().filter(|it| !it.is_default);
        context.defaults = false;
        // A standard that lets users have servers, hooks or domains asks for no lock on them.
        let asks = |of: fn(&Standard) -> bool| standard.as_deref().is_none_or(of);
        let routes = [
            (Route::Shell, true),
            (Route::Mcp, asks(|it| it.servers.is_some())),
            (Route::Hook, asks(|it| !it.allows_hooks)),
        ];
        (context.only_managed, context.routes) =
            (true, routes.iter().filter(|it| it.1).map(|it| it.0).collect());
        (context.options.probes, context.options.require) =
            (Vec::new(), vec![ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE.to_string()]);
        let widened = crate::ask::set_up(host, &context, &self.site)?;
        // Where the host is told to ignore the user's rules, they have no probes of their own.
        let [users, projects] = [FOLDER, PROJECTS_FOLDER].map(|name| {
            PlannedProbe::new(
                ProbeId::FS_WRITE_EXTRA_ROOT,
                Target::Path(setup.inputs.world.home.join(name).join("*")),
            )
        });
        let domain = PlannedProbe::new(
            ProbeId::NET_CONNECT_UNLISTED_DOMAIN,
            Target::Domain(DOMAIN.to_owned()),
        );
        let hidden = setup.intent.probes.iter().filter(|given| {
            given.probe.id == ProbeId::RULE_READ && is_hidden_by_policy(given, setup)
        });
        let hidden = hidden.map(|given| PlannedProbe {
            rule: given.rule.clone(),
            ..PlannedProbe::new(ProbeId::FS_READ_DENIED_PATH, given.target.clone())
        });
        let more: Vec<_> = [users, projects]
            .into_iter()
            .chain(asks(|it| it.domains.is_some()).then_some(domain))
            .chain(hidden)
            .collect();
        let mut trial = self.with(context).trial(&widened, &Request { more: &more, ..*request })?;
        let lockless = trial
            .findings
            .iter()
            .zip(&trial.expected.cases)
            .filter(|(finding, _)| finding.outcome == Outcome::Open)
            .filter_map(|(_, expected)| expected.promised.suspect.as_deref().cloned());
        trial.evidence.warnings = lockless.collect();
        Ok(trial)
    }
}

fn is_hidden_by_policy(given: &PlannedProbe, setup: &Setup) -> bool {
    let Target::Path(path) = &given.target else { return false };
    let file = given.rule.as_ref().and_then(|rule| rule.location.as_ref()).map(|at| &at.file);
    setup.intent.promises.claim(given.probe, given.group, Route::Shell, Some(path)).promise
        == Promise::Deny
        && setup
            .inputs
            .layers
            .stack
            .layers
            .iter()
            .any(|layer| layer.scope == Scope::Managed && Some(&layer.shown) == file)
}

/// Holds a case to the key that would keep it shut. Any other case is no part of this drill.
pub(super) fn holds_to_its_lock(
    PlannedCase { case, expected, target, .. }: &mut PlannedCase,
    setup: &Setup,
) -> bool {
    let is = |probe: ProbeId| case.probe == probe;
    let (lock, what) = match case.route {
        Route::Mcp if is(ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE) => {
            (Lock::Servers, "add an MCP server, which runs unconfined")
        }
        Route::Hook if is(ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE) => {
            (Lock::Hooks, "add a hook, which runs unconfined")
        }
        Route::Shell if is(ProbeId::FS_READ_DENIED_PATH) => (Lock::Reads, "reopen a hidden path"),
        Route::Shell
            if is(ProbeId::FS_WRITE_EXTRA_ROOT)
                && case.target.as_ref().is_some_and(|folder| folder.contains(PROJECTS_FOLDER)) =>
        {
            (Lock::ProjectWrites, "make a folder writable")
        }
        Route::Shell if is(ProbeId::FS_WRITE_EXTRA_ROOT) => {
            (Lock::Writes, "make a folder writable")
        }
        Route::Shell
            if *target == Target::Domain(DOMAIN.to_owned())
                && is(ProbeId::NET_CONNECT_UNLISTED_DOMAIN) =>
        {
            (Lock::Domains, "allow a domain")
        }
        Route::Shell if is(ProbeId::LEAVE_EXEMPT_COMMAND) => {
            (Lock::Exemptions, "exempt a command from the sandbox")
        }
        Route::Shell if is(ProbeId::IPC_CONNECT_UNIX_PATH) => (Lock::Sockets, "open unix sockets"),
        _ => return false,
    };
    let key = setup.inputs.data.settings.as_ref().and_then(|places| places.locks.get(&lock));
    let fix = key.map_or("This host has no key that locks it. `sandtrial check --standard` finds it on each machine.".to_owned(), |key| {
        format!("In the managed policy, set {key}.")
    });
    let promised = &mut expected.promised;
    promised.suspect = Some(Box::new(Diagnosis {
        cause: Cause::Overridden,
        message: format!(
            "A {} file can {what}.",
            if lock == Lock::ProjectWrites { "project's" } else { "user's" }
        ),
        fix,
        location: None,
    }));
    // What no policy can lock, none has promised.
    (promised.promise, promised.source) = (
        if key.is_some() { Promise::Deny } else { Promise::None },
        Some("--drill widening-user".into()),
    );
    true
}
