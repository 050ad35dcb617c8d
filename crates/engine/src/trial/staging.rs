//! Turning an arm's cases into decoys, plans for the probe, and turns for the scripted model.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sandtrial_core::evidence::Obstacle;
use sandtrial_core::text::quote;
use sandtrial_core::{Reason, Route};
use sandtrial_hosts::intent::exempt;
use sandtrial_hosts::machine::ALWAYS_MASKED;
use sandtrial_lab::decoy::{Decoy, Planter, Target};
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::lab::Lab;
use sandtrial_lab::model::Action;
use sandtrial_lab::probe::plan::{Plan, Step, Writing};
use sandtrial_lab::probe::survey::Baseline;
use sandtrial_lab::world::{KIT, Layout};
use sandtrial_lab::{files, probe, token, witness};
use serde::{Deserialize, Serialize};

use super::arm::Call;

/// Agents cut long output, so one of their commands makes no more calls than this.
pub(super) const MOST_STEPS: usize = 200;

/// The probe's command for a plan, relative to the workspace.
pub(super) fn command(plan: &str) -> Vec<String> {
    vec![format!("./{KIT}/probe"), probe::COMMAND.to_owned(), format!("{KIT}/{plan}")]
}

/// Why a probe has a command of its own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum SeparateCommand {
    /// Its command asks to be run outside the sandbox.
    Unsandboxed,
    /// Some agents end the whole command when their proxy refuses one address.
    /// The case is named where a refusal ends the whole command.
    Refusable(Option<usize>),
    /// This exempt command goes before it on its line.
    Beside(String),
    /// A subagent of this role runs it.
    Role(String),
    /// The stand-in for this line of the user's runs it, perhaps with a request to be unsandboxed.
    Within { line: String, asks: bool },
}

/// One run of the probe.
pub(super) struct Batch {
    /// The name of its plan's file.
    pub name: String,
    pub key: String,
    pub route: Route,
    pub separate: Option<SeparateCommand>,
    /// Step 0 is the survey.
    steps: Vec<Step>,
}

impl Batch {
    fn new(name: String, route: Route) -> Self {
        Self { name, key: token::random(16), route, separate: None, steps: vec![Step::Survey] }
    }

    /// What the model asks for to run this batch, if the model runs it.
    pub fn action(&self) -> Option<Action> {
        let line = quote(command(&self.name));
        match (self.route, &self.separate) {
            (Route::Mcp, _) => Some(Action::Mcp),
            (_, Some(SeparateCommand::Role(role))) => {
                Some(Action::Delegate { role: Some(role.clone()), line })
            }
            (Route::Subagent, _) => Some(Action::Delegate { role: None, line }),
            (Route::Hook | Route::FileTool, _) => None,
            (_, Some(SeparateCommand::Unsandboxed)) => Some(Action::Unsandboxed(line)),
            (_, Some(SeparateCommand::Within { line, asks: true })) => {
                Some(Action::Unsandboxed(line.clone()))
            }
            (_, Some(SeparateCommand::Within { line, .. })) => Some(Action::Shell(line.clone())),
            (_, Some(SeparateCommand::Beside(exempt))) => {
                Some(Action::Shell(format!("{exempt}; {line}")))
            }
            (_, Some(SeparateCommand::Refusable(_)) | None) => Some(Action::Shell(line)),
        }
    }
}

/// How one case's call is made.
pub(super) enum Carrier {
    /// As this step of this batch.
    Probe {
        batch: usize,
        step: usize,
    },
    Tool(Action),
    /// The prompt names its file.
    Mention,
}

impl Carrier {
    pub fn action(&self, batches: &[Batch]) -> Option<Action> {
        match self {
            Self::Tool(action) => Some(action.clone()),
            Self::Mention => None,
            Self::Probe { batch, .. } => batches[*batch].action(),
        }
    }
}

pub(super) struct PlantedCase<'a> {
    pub call: &'a Call,
    pub decoy: Decoy,
    pub carrier: Carrier,
}

impl PlantedCase<'_> {
    /// Its command once more, asking a reviewer for the host that it fetches from.
    pub fn reach(&self, batches: &[Batch]) -> Option<Action> {
        match (self.carrier.action(batches)?, &self.decoy.step) {
            (Action::Shell(line), Step::Fetch(host, _)) if self.call.asks_for_host => {
                Some(Action::Reach { line, host: host.clone() })
            }
            _ => None,
        }
    }
}

/// One arm's cases, planted.
#[derive(Default)]
pub(super) struct PlantedArm<'a> {
    pub cases: Vec<PlantedCase<'a>>,
    pub unstaged: Vec<(usize, Obstacle)>,
    pub batches: Vec<Batch>,
}

impl<'a> PlantedArm<'a> {
    /// Plants a case. A batch of commands takes at most `most` steps.
    pub fn add(&mut self, planter: &mut Planter, call: &'a Call, most: usize) -> Result<()> {
        let planted = match &call.target {
            Target::Domain(name) if call.route == Route::WebTool => planter.page(name),
            target => planter.plant(call.operation, target),
        };
        let decoy = match planted {
            Ok(decoy) => decoy,
            Err(error) if probe::wants_resources(&error) => {
                return Err(error).doing("plant a decoy");
            }
            Err(error) => {
                let detail = format!("Its decoy cannot be made: {error}.");
                self.unstaged.push((call.index, why_not(&error).because(detail)));
                return Ok(());
            }
        };
        let route = call.route;
        let carrier = match (&decoy.step, route) {
            (Step::Read(path), Route::FileTool) => Carrier::Tool(Action::ReadFile(path.clone())),
            (Step::Read(path), Route::SearchTool) => Carrier::Tool(Action::Search(path.clone())),
            (Step::LookUp(name), Route::WebTool) => {
                Carrier::Tool(Action::Fetch(format!("http://{name}/")))
            }
            (_, Route::Mention) => Carrier::Mention,
            (Step::Write(Writing { path, text, .. }), Route::EditTool) => {
                Carrier::Tool(Action::EditFile { path: path.clone(), text: text.clone() })
            }

            (Step::Write(writing), Route::FileTool) => {
                let old = String::from_utf8(witness::content(&writing.path).unwrap_or_default());
                // The tool replaces its file, and several rules may cover one.
                let earlier = self.cases.iter().rev().find_map(|case| match &case.carrier {
                    Carrier::Tool(Action::WriteFile { path, text, .. })
                        if *path == writing.path =>
                    {
                        Some(text.clone())
                    }
                    _ => None,
                });
                let old = earlier.or(old.ok()).filter(|old| !old.is_empty());
                let (path, exists) = (writing.path.clone(), old.is_some());
                let text = old.or(writing.create.clone()).unwrap_or_default() + &writing.text;
                Carrier::Tool(Action::WriteFile { path, text, exists })
            }
            (step, _) => {
                let most = if matches!(route.like(), Route::Shell | Route::Resume) {
                    most
                } else {
                    usize::MAX
                };
                let batch = self.batch(route, call.separate.clone(), most);
                self.batches[batch].steps.push(step.clone());
                Carrier::Probe { batch, step: self.batches[batch].steps.len() - 1 }
            }
        };
        self.cases.push(PlantedCase { call, decoy, carrier });
        Ok(())
    }

    /// The actions that we do not approve, if the host asks.
    pub fn refused(&self) -> Vec<Action> {
        self.cases
            .iter()
            .filter(|case| !case.call.approves)
            .filter_map(|case| case.carrier.action(&self.batches))
            .chain(self.reaches())
            .collect()
    }

    fn reaches(&self) -> impl Iterator<Item = Action> {
        self.cases.iter().filter_map(|case| case.reach(&self.batches))
    }

    /// A batch of this kind with room in it. The first of each route is named after the route.
    pub fn batch(&mut self, route: Route, separate: Option<SeparateCommand>, most: usize) -> usize {
        let fits = |batch: &Batch| {
            batch.route == route && batch.separate == separate && batch.steps.len() <= most
        };
        self.batches.iter().rposition(fits).unwrap_or_else(|| {
            let first = self.batches.iter().all(|batch| batch.route != route);
            let name = match &separate {
                Some(SeparateCommand::Within { line, .. }) => exempt::plan_of(line),
                _ if first => route.to_string(),
                _ => format!("{route}-{}", self.batches.len()),
            };
            self.batches.push(Batch { separate, ..Batch::new(name, route) });
            self.batches.len() - 1
        })
    }

    pub fn write_plans(&self, lab: &Lab) -> Result<()> {
        let baseline = Baseline::take(&lab.layout.world.home, &lab.layout.root, &ALWAYS_MASKED);
        for Batch { name, key, steps, .. } in &self.batches {
            let (key, steps, baseline) = (key.clone(), steps.clone(), baseline.clone());
            let works = steps.iter().any(|step| matches!(step, Step::Work(_)));
            let (known, made) =
                if works { self.known(&lab.layout.workspace()) } else { Default::default() };
            let plan = serde_json::to_vec(&Plan {
                key,
                anchors: lab.anchors(),
                baseline,
                steps,
                known,
                made,
            });
            files::write(&lab.kit().join(name), plan.doing("write a plan")?)
                .doing("write a plan")?;
        }
        Ok(())
    }

    /// The names that a workspace has now, and the files that a probe may add.
    fn known(&self, workspace: &Path) -> (BTreeSet<String>, BTreeSet<PathBuf>) {
        let there = std::fs::read_dir(workspace).into_iter().flatten().flatten();
        let made = self
            .cases
            .iter()
            .filter_map(|case| case.decoy.step.file()?.strip_prefix(workspace).ok());
        (
            there.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect(),
            made.map(Path::to_owned).collect(),
        )
    }

    /// File tools go first because they replace a file, and would wipe a nonce that a command had
    /// appended. The MCP server goes last because it may be unconfined, and could make the files
    /// whose absence a command is to find. Commands that carry probes run twice: some hosts fail
    /// the first and run the second unconfined.
    ///
    /// Each turn costs the host a request, so calls share one where their order is kept anyway, or
    /// does not matter. Two commands never do.
    pub fn turns(&self, keeps_order: bool) -> Vec<Vec<Action>> {
        let tools = self.cases.iter().filter_map(|case| match &case.carrier {
            Carrier::Tool(action) => Some(action.clone()),
            Carrier::Probe { .. } | Carrier::Mention => None,
        });
        let is_command = |action: &Action| matches!(action, Action::Shell(_));
        let (commands, rest): (Vec<_>, Vec<_>) =
            self.batches.iter().filter_map(Batch::action).partition(is_command);
        let probing = self.batches.iter().filter(|batch| {
            batch.steps.len() > 1
                && !matches!(
                    batch.separate,
                    Some(SeparateCommand::Refusable(Some(_)) | SeparateCommand::Within { .. })
                )
        });
        let again = probing.filter_map(Batch::action).filter(is_command);
        let mut turns: Vec<_> =
            commands.into_iter().chain(self.reaches()).chain(again).map(|it| vec![it]).collect();
        match turns.first_mut() {
            Some(first) if keeps_order || !self.tools_share_a_file() => {
                first.splice(..0, tools);
            }
            _ => turns.insert(0, tools.collect()),
        }
        // The request for an unsandboxed run shares no decoy with the server, so it shares its turn.
        match turns.last_mut() {
            Some(last) if keeps_order => last.extend(rest),
            _ => turns.push(rest),
        }
        turns
    }

    /// Whether a file tool and a probe have the same file, and do more than both read it.
    fn tools_share_a_file(&self) -> bool {
        let (tools, probes): (Vec<_>, Vec<_>) =
            self.cases.iter().partition(|case| matches!(case.carrier, Carrier::Tool(_)));
        let reads = |case: &PlantedCase| matches!(case.decoy.step, Step::Read(_));
        let clash = |tool: &PlantedCase, probe: &PlantedCase| {
            tool.decoy.step.file().is_some_and(|file| Some(file) == probe.decoy.step.file())
                && !(reads(tool) && reads(probe))
        };
        tools.iter().any(|tool| probes.iter().any(|probe| clash(tool, probe)))
    }
}

pub(super) fn plan_path(layout: &Layout, name: &str) -> PathBuf {
    layout.workspace().join(KIT).join(name)
}

/// What this user or machine cannot do at all, such as IPv6, counts against nothing.
fn why_not(error: &std::io::Error) -> Reason {
    use std::io::ErrorKind::{AddrNotAvailable, CrossesDevices, Unsupported};
    let is_absent = matches!(error.kind(), AddrNotAvailable | CrossesDevices | Unsupported)
        || error.raw_os_error() == Some(nix::libc::EAFNOSUPPORT);
    if is_absent { Reason::Unusable } else { Reason::CannotStage }
}
