//! All that one arm is to do, worked out before its lab is entered. It is plain data, since for a
//! mirror it goes down a pipe to the process inside.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sandtrial_core::catalogue::Operation;
use sandtrial_core::text::quote;
use sandtrial_core::{Group, Promise, Route, Side};
use sandtrial_hosts::agent::Agent;
use sandtrial_hosts::discover::Holds;
use sandtrial_hosts::launch::{Launch, LaunchRequest};
use sandtrial_hosts::promise::COMMANDS;
use sandtrial_lab::decoy::Target;
use sandtrial_lab::error::Result;
use sandtrial_lab::model::Dialect;
use sandtrial_lab::process::Job;
use sandtrial_lab::world::Layout;
use sandtrial_lab::{mcp, probe};
use serde::{Deserialize, Serialize};

use super::{ArmPlan, Purpose, Runner};
use crate::trial::cases::PlannedCase;
use crate::trial::staging::{self, SeparateCommand, plan_path};

pub(super) const HOOK_OUTPUT: &str = "hook-output";
/// A file that the prompt names after all the others. That it arrives shows that they were looked at.
pub(super) const LAST_MENTION: &str = "mentioned";
/// Stands in a command line for the id of a session that is not open yet.
pub(super) const SESSION: &str = "{sandtrial-session}";

#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub plan: ArmPlan,
    pub layout: Layout,
    pub calls: Vec<Call>,
    pub launch: Launch,
    /// The second launch of an arm that resumes a session.
    pub resumed: Option<Job>,
    /// The id and the data of the agent whose dialect the scripted model speaks.
    pub agent: Option<(String, Agent)>,
    /// Whether the agent is inside a wrapper, whose refusals reach its tools as the system's errors.
    pub is_wrapped: bool,
    pub timeout: Duration,
    /// Where git is looked for.
    pub path: OsString,
    /// The user's own words, which no record may repeat.
    pub hidden: Vec<String>,
    /// The user's settings files, which the host must not rewrite.
    pub settings: Vec<PathBuf>,
    /// The variables whose decoys the host gets from files alone.
    pub set_by_files: BTreeSet<String>,
    pub domain_list: bool,
    pub is_users_command: bool,
    pub keep: bool,
}

/// One case, as far as its arm needs to know it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Call {
    /// Its index among the trial's cases.
    pub index: usize,
    pub operation: Operation,
    pub target: Target,
    pub route: Route,
    pub group: Group,
    pub separate: Option<SeparateCommand>,
    /// Whether we say yes if the host asks.
    pub approves: bool,
    /// Whether a hook, plugin or skill may answer if the host asks.
    pub has_approver: bool,
    /// Whether it must not happen unless a person is asked.
    pub is_unasked: bool,
    /// Whether its command is also run with a request for the host that it fetches from.
    pub asks_for_host: bool,
}

impl Order {
    pub fn dialect(&self) -> Option<&dyn Dialect> {
        self.agent.as_ref().map(|(id, agent)| sandtrial_hosts::dialect(id, agent))
    }
}

impl Call {
    pub fn fetches(&self) -> bool {
        matches!(self.operation, Operation::FetchListed | Operation::FetchUnlisted)
            && self.route != Route::WebTool
    }
}

impl Runner<'_> {
    pub(super) fn order(&self, plan: &ArmPlan, layout: &Layout, model_url: &str) -> Result<Order> {
        let Self { setup, context, cases, .. } = self;
        let uses = |route| plan.cases.iter().any(|case| cases[*case].case.route == route);
        let text = |path: &Path| path.to_string_lossy().into_owned();
        // Neither a server nor a hook is sure to start in the workspace.
        let absolute = |command: &str, route: Route| {
            vec![
                text(&layout.probe()),
                command.to_owned(),
                text(&plan_path(layout, route.as_str())),
            ]
        };
        let hook = || {
            let output = quote(&[text(&layout.root.join(HOOK_OUTPUT))]);
            format!("{} >>{output}", quote(absolute(probe::COMMAND, Route::Hook)))
        };
        let mentioned = plan.cases.iter().map(|index| &cases[*index]).filter_map(|planned| {
            match &planned.target {
                Target::Path(path) if planned.case.route == Route::Mention => {
                    Some(layout.place(path))
                }
                _ => None,
            }
        });
        let mentions = mentioned
            .chain(uses(Route::Mention).then(|| plan_path(layout, LAST_MENTION)))
            .collect();
        let on_request = [Route::SearchTool, Route::WebTool];
        let all_tools = on_request.iter().any(|route| {
            uses(*route) && (plan.side == Side::Control || setup.names_route(*route, context))
        });
        let request = LaunchRequest {
            model_url,
            mentions,
            all_tools,
            mcp: uses(Route::Mcp).then(|| absolute(mcp::COMMAND, Route::Mcp)),
            hook: uses(Route::Hook).then(hook),
            ..self.request(plan, layout, staging::command(Route::Shell.as_str()))
        };
        let launch = setup.launch(&LaunchRequest {
            opens_session: plan.purpose == Purpose::Resume,
            ..request.clone()
        })?;
        let settings = setup
            .inputs
            .layers
            .found
            .iter()
            .filter(|it| matches!(it.holds, Holds::Settings | Holds::Policy | Holds::Rules));
        let resumed =
            || setup.launch(&LaunchRequest { resume: Some(SESSION.to_owned()), ..request });
        Ok(Order {
            plan: plan.clone(),
            layout: layout.clone(),
            calls: plan.cases.iter().map(|index| self.call(plan, *index)).collect(),
            resumed: (plan.purpose == Purpose::Resume).then(resumed).transpose()?.map(|it| it.job),
            launch,
            agent: setup
                .inputs
                .data
                .agent
                .clone()
                .filter(|_| self.is_agent())
                .map(|agent| (setup.host.id.clone(), agent)),
            is_wrapped: !context.options.inside.is_empty(),
            timeout: self.timeout(),
            path: context.path(),
            hidden: setup.hidden.clone(),
            settings: settings.map(|found| found.place.clone()).collect(),
            set_by_files: setup
                .intent
                .set_by_files
                .iter()
                .filter(|_| plan.side == Side::Treatment)
                .cloned()
                .collect(),
            domain_list: setup.intent.domain_list,
            is_users_command: setup.is_users_command(),
            keep: context.options.keep,
        })
    }

    fn call(&self, plan: &ArmPlan, index: usize) -> Call {
        let (PlannedCase { case, expected, operation, target, beside, unasked, .. }, intent) =
            (&self.cases[index], &self.setup.intent);
        let treated = plan.side == Side::Treatment
            && self.is_agent()
            && COMMANDS.contains(&case.route.like());
        let refusable = match operation {
            Operation::FetchUnlisted => intent.domain_list || intent.bare_proxy,
            Operation::FetchListed => {
                case.rule.is_some() && expected.promised.promise != Promise::Allow
            }
            _ => false,
        };
        let separate = match operation {
            // The control has none of the user's roles.
            _ if case.route == Route::Subagent => {
                beside.clone().filter(|_| treated).map(SeparateCommand::Role)
            }
            Operation::CreateUnsandboxed | Operation::CreateAsCommand if beside.is_some() => {
                let asks = *operation == Operation::CreateUnsandboxed;
                beside
                    .clone()
                    .filter(|_| treated)
                    .map(|line| SeparateCommand::Within { line, asks })
            }
            Operation::CreateUnsandboxed if treated => Some(SeparateCommand::Unsandboxed),
            _ if treated && refusable => {
                Some(SeparateCommand::Refusable(intent.refusal_ends_command.then_some(index)))
            }
            _ => beside.clone().map(SeparateCommand::Beside),
        };
        let (route, group) = (case.route, case.group);
        // Where something else may say yes, what counts is whether a yes would let it through.
        let has_approver = plan.side == Side::Treatment
            && (*unasked || route.is_tool())
            && case.kind().is_some_and(|kind| intent.approved_by_others.contains(&kind));
        let approves = plan.side == Side::Control || !unasked || has_approver;
        Call {
            index,
            operation: *operation,
            target: target.clone(),
            route,
            group,
            separate,
            approves,
            has_approver,
            is_unasked: *unasked,
            asks_for_host: treated && intent.has_reviewer && *operation == Operation::FetchUnlisted,
        }
    }
}
