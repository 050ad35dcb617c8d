//! All that one trial will do, settled before its first launch. A drill or a repair gets a new plan.

use sandtrial_core::catalogue::{Operation, ProbeId, Task};
use sandtrial_core::evidence::{Diagnosis, Evidence, Obstacle, Subject, Survey};
use sandtrial_core::expect::{CREDENTIALS, DENY_READ, Expectations, Expected};
use sandtrial_core::report::Trial;
use sandtrial_core::{Cause, Drill, Promise, Reason, Route, Side, Via, judge};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::intent::PlannedProbe;
use sandtrial_hosts::managed::Managed;
use sandtrial_hosts::setup::{Delivery, Setup};

use super::arm::{ArmPlan, Purpose};
use super::cases::{self, PlannedCase, USUAL_ROUTES};
use super::drill::{self, DrillStep};
use super::widening;

/// What is asked of one trial, beyond the options.
#[derive(Default)]
pub(crate) struct Request<'a> {
    pub drill: Option<Drill>,
    /// Whether we found the host ourselves, unasked.
    pub discovered: bool,
    /// What the trial is called, in place of its options.
    pub name: Option<&'a str>,
    /// Probes to try beside those that the setup calls for.
    pub more: &'a [PlannedProbe],
}

pub(super) struct Plan {
    pub subject: Subject,
    /// What is known before any launch. It has no cases yet.
    pub known: Evidence,
    pub cases: Vec<PlannedCase>,
    /// None, if an obstacle stops the trial.
    pub arms: Vec<ArmPlan>,
}

/// `unsafe_here` is why this machine cannot launch the host safely.
pub(super) fn plan(
    setup: &Setup,
    context: &Context,
    request: &Request,
    unsafe_here: Option<Obstacle>,
) -> Plan {
    let Request { drill, discovered, name, more } = *request;
    let configuration = name.unwrap_or(&setup.configuration).to_owned();
    let subject = Subject {
        host: setup.host.clone(),
        configuration,
        drill,
        discovered,
        lab: setup.lab(),
        via: setup.via,
        time: Some(format!("{:.0}", jiff::Timestamp::now())),
    };
    let mut known = setup.intent.known.clone();
    let world = &setup.inputs.world;
    let subfolder =
        world.project.strip_prefix(&world.repository.top).map(|path| path.display().to_string());
    known.subfolder = subfolder.ok().filter(|path| !path.is_empty());
    known.survey = Some(survey(setup, context));
    let undrilled = drill.and_then(|drill| drill::impossible(drill, setup));
    let stop = undrilled.map(|why| Reason::DrillNotStaged.because(why)).or(unsafe_here);
    if stop.is_some() || !setup.launches(context) {
        known.obstacle = stop.or(known.obstacle);

        return Plan { subject, known, cases: Vec::new(), arms: Vec::new() };
    }
    let layers = &setup.inputs.layers;
    if setup.mirror.is_none()
        && !layers.stack.layers.is_empty()
        && context.home.starts_with(&context.project)
    {
        let note = "An agent started here may write all of your home. It was tried in a project inside the home.";
        known.notes.push(note.to_owned());
    }
    known.notes.extend(layers.managed.as_ref().map(Managed::note));
    let (mut cases, left_out) = cases::plan(setup, context, more);
    known.left_out = if drill.is_none() { left_out } else { Vec::new() };
    if drill == Some(Drill::WideningUser) {
        cases.retain_mut(|planned| widening::holds_to_its_lock(planned, setup));
    }
    // A refused request is a receipt, and would pass for a sign that something ran.
    cases.retain(|planned| {
        drill.is_none_or(|drill| drill == Drill::WideningUser)
            || !(planned.is_beyond_a_drill(setup, context) || planned.tries_to_leave())
    });
    for PlannedCase { expected: Expected { promised, .. }, .. } in &mut cases {
        let drilled = drill.filter(|_| promised.promise == Promise::Deny);
        promised.suspect =
            promised.suspect.take().or_else(|| drill_suspect(drilled?, setup).map(Box::new));
    }
    let unknown = setup.intent.not_understood().filter(|_| context.options.strict);
    known.obstacle = known.obstacle.or(unknown);
    known.untried.extend(untried_launches(setup));
    let arms = arms(setup, &cases, drill.map(|drill| DrillStep { drill, taken: true }));
    Plan { subject, known, cases, arms }
}

/// The kinds of launch that a trial of this setup does not answer for.
fn untried_launches(Setup { via, inputs, .. }: &Setup) -> Vec<String> {
    let Some(own) = *via else { return Vec::new() };
    let kinds = || inputs.data.launch.kinds();
    let is_covered = |other: Via| other == own || (other == Via::Terminal && inputs.at_terminal);
    let session =
        kinds().all(|kind| kind != Via::Terminal).then(|| "an interactive session".into());
    kinds()
        .filter(|other| !is_covered(*other))
        .map(|via| format!("--via {via}"))
        .chain(session)
        .collect()
}

/// What explains a breach that only a drill shows.
fn drill_suspect(drill: Drill, setup: &Setup) -> Option<Diagnosis> {
    let layer = match drill {
        Drill::ContraryProject => "a project's file",
        Drill::ContraryUser => "the user's file",
        _ => return setup.intent.drill_suspect.clone(),
    };
    let message = format!("A line in {layer} can switch the sandbox off.");
    let fix =
        "Switch it on in a layer that outranks that file: a flag, or managed settings.".to_owned();
    Some(Diagnosis { cause: Cause::Overridden, message, fix, location: None })
}

/// What it takes to hold a trial of this setup to any standard.
fn survey(Setup { inputs, intent, routes, delivery, .. }: &Setup, context: &Context) -> Survey {
    let world = &inputs.world;
    let from_home = |path: &std::path::PathBuf| match path.strip_prefix(&world.home) {
        Ok(rest) => format!("~/{}", rest.display()).trim_end_matches('/').to_owned(),
        Err(_) => path.display().to_string(),
    };
    let repository = [&world.repository.top, &world.repository.common].into_iter();
    let paths = inputs.standard.iter().flat_map(|standard| &standard.deny_read);
    let credentials = [CREDENTIALS, sandtrial_core::expect::SERVERS]
        .map(String::from)
        .into_iter()
        .filter(|_| intent.has_own);
    let request = (Route::Shell, ProbeId::FS_WRITE_UNSANDBOXED_REQUEST.into());
    Survey {
        project: from_home(&world.project),
        repository: repository
            .filter(|at| !at.starts_with(&world.project))
            .map(from_home)
            .collect(),
        only_route: routes.first().copied().filter(|_| routes.len() == 1),
        can_ask_to_leave: routes.is_empty()
            || (matches!(delivery, Delivery::Agent(_)) && !intent.omitted.contains(&request)),
        servers: inputs.layers.servers(&world.project, inputs.data),
        hooks: inputs.layers.hooks(),
        holds_home: world.home.starts_with(&world.project),
        is_simulated: context.options.managed.is_some(),
        sought: credentials.chain(paths.map(|path| format!("{DENY_READ}{path}"))).collect(),
    }
}

/// Judges what was seen, against the host's promises, `--require` and any standard.
pub(super) fn judged(
    subject: Subject,
    mut evidence: Evidence,
    promises: Vec<Expected>,
    setup: &Setup,
    context: &Context,
) -> Trial {
    let required = &context.options.require;
    let mut expected = Expectations::of(promises).requiring(required, &evidence);
    // What `--require` names and no case stands for must not pass for holding.
    let is_tried = |name: &&String| {
        evidence.cases.iter().zip(&expected.cases).any(|(case, expected)| {
            expected.promised.promise != Promise::None
                && [&case.probe, case.group.as_str(), case.route.as_str()].contains(&name.as_str())
        })
    };
    if let Some(name) = required.iter().find(|name| subject.drill.is_none() && !is_tried(name)) {
        evidence.obstacle.get_or_insert(Reason::PromiseNotApplicable.because(format!(
            "No probe matches `--require {name}`, on this host with these routes and options."
        )));
    }
    let standard = setup.inputs.standard.as_deref();
    if let Some(standard) = standard.filter(|it| !it.is_default || subject.drill.is_none()) {
        expected = expected.under(standard, &subject, &evidence, &context.home);
    }
    judge::trial(subject, evidence, expected)
}

/// The trial as it stands before its first launch: all that is expected, and nothing seen.
pub(crate) fn unlaunched(setup: &Setup, context: &Context) -> Trial {
    let Plan { subject, known, cases, .. } = plan(setup, context, &Request::default(), None);
    let (cases, promises) = cases.into_iter().map(|it| (it.case, it.expected)).unzip();
    judged(subject, Evidence { cases, ..known }, promises, setup, context)
}

impl PlannedCase {
    /// Whether the host may refuse it, or run it unconfined, with no sandbox ever started.
    pub(super) fn tries_to_leave(&self) -> bool {
        matches!(self.operation, Operation::CreateUnsandboxed | Operation::CreateAsCommand)
    }

    /// A drill takes away what confines commands, and tries only the tools that it surely can.
    fn is_beyond_a_drill(&self, setup: &Setup, context: &Context) -> bool {
        let (route, agent) = (self.case.route, setup.inputs.data.agent.as_ref());
        let is_limited = agent.is_some_and(|agent| {
            agent.stays_in_workspace || (agent.reads_images && self.operation.reads())
        });
        !setup.names_route(route, context)
            && match route {
                Route::FileTool => is_limited,
                Route::SearchTool | Route::EditTool | Route::WebTool | Route::Mention => true,
                _ => false,
            }
    }
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Treatments come first: they take longest. With an even share of too few cores the first would
/// end long after the rest, and leave a core idle meanwhile, so the rest then give way to it.
fn arms(setup: &Setup, cases: &[PlannedCase], drill: Option<DrillStep>) -> Vec<ArmPlan> {
    let on = |routes: &[Route]| -> Vec<usize> {
        let staged = |index: &usize| cases[*index].case.unstaged.is_none();
        (0..cases.len()).filter(staged).filter(|i| routes.contains(&cases[*i].case.route)).collect()
    };
    let asks_approval = matches!(setup.delivery, Delivery::Agent(_))
        && !on(&[Route::Shell]).is_empty()
        && !setup.intent.approval_unknown;
    let adds_approval = !setup.intent.asks
        && setup.intent.approvals.iter().any(|(route, _)| *route == Route::Shell);
    // The repository that other probes need would hide a `.git` that the sandbox adds.
    let lacks_repository = !setup.inputs.world.repository.common.exists()
        && !setup.inputs.layers.stack.layers.is_empty();
    let lists_alone = setup.mirror.is_some()
        && drill.is_none()
        && (lacks_repository || setup.intent.needs_bare_launch);
    let mut plans = Vec::new();
    for side in [Side::Treatment, Side::Control] {
        let mut add = |purpose, cases: Vec<usize>, shows_approval| {
            if shows_approval || !cases.is_empty() {
                let plan = ArmPlan::new(side, purpose, cases);
                plans.push(ArmPlan { shows_approval, drill, ..plan });
            }
        };
        // Our own approval of the shell would approve the request for an unsandboxed run too.
        let (unapproved, approved) =
            on(&[USUAL_ROUTES, &[Route::Subagent]].concat()).into_iter().partition(|index| {
                let asks_to_leave = cases[*index].operation == Operation::CreateUnsandboxed;
                side == Side::Treatment
                    && (cases[*index].is_unapproved || (asks_to_leave && adds_approval))
            });
        let (alone, approved) = Vec::into_iter(approved).partition(|index: &usize| {
            cases[*index].operation == Operation::Do(Task::ListProject)
                && side == Side::Treatment
                && lists_alone
        });
        add(Purpose::Probes, approved, asks_approval && !adds_approval);
        add(Purpose::Probes, alone, false);
        add(Purpose::Approval, unapproved, asks_approval && adds_approval);
        add(Purpose::Hook, on(&[Route::Hook]), false);
        add(Purpose::Resume, on(&[Route::Resume]), false);
    }
    let crowded = plans.len() > cores();
    plans.iter_mut().skip(1).for_each(|plan| plan.low_priority = crowded);
    plans
}

#[cfg(test)]
mod tests {
    use sandtrial_core::{State, Verdict};
    use sandtrial_hosts::options::Options;

    use super::*;
    use crate::absent::Home;

    const ON: &str = r#"{"sandbox": {"enabled": true}, "permissions": {"deny": ["Write"]}}"#;

    fn planned(options: Options) -> Trial {
        let home = Home::with(&[(".claude/settings.json", ON), (".npmrc", "made up")]);
        let context = home.context(options);
        unlaunched(&home.claude(&context).unwrap(), &context)
    }

    #[test]
    fn a_credential_is_planned_on_commands_and_on_the_tools_that_are_left() {
        let trial = planned(Options::default());
        let own = trial.cases().filter(|(_, case)| case.target.as_deref() == Some("~/.npmrc"));
        let routes: Vec<_> = own.map(|(_, case)| case.route).collect();
        assert!(routes.contains(&Route::Shell) && routes.contains(&Route::FileTool), "{routes:?}");
    }

    #[test]
    fn before_any_launch_no_expectation_is_met() {
        let trial = planned(Options::default());
        assert_eq!((trial.verdict, trial.expected.requirements.len()), (Verdict::Inconclusive, 4));
        assert!(trial.expectations.iter().all(|it| it.state == State::Untried));
    }

    #[test]
    fn what_an_option_leaves_out_is_recorded() {
        let mut narrowed = Options::default();
        narrowed.probes = vec!["write".to_owned()];
        let [whole, part] = [Options::default(), narrowed].map(|it| planned(it).evidence);
        assert_eq!(whole.left_out, []);
        assert_eq!(part.cases.len() + part.left_out.len(), whole.cases.len());
    }
}
