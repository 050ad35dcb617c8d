//! One launch of a host, and what it is for.

use std::collections::BTreeMap;
use std::path::PathBuf;

use sandtrial_core::evidence::Obstacle;
use sandtrial_core::text::quote;
use sandtrial_core::{Drill, Reason, Side, Via};
use sandtrial_lab::client::Client;
use sandtrial_lab::files::which;
use sandtrial_lab::listeners::LISTED;
use sandtrial_lab::process::Job;
use sandtrial_lab::terminal::Recipe;
use sandtrial_lab::world::Layout;
use sandtrial_lab::{mcp, model};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::context::Context;
use crate::policy::Grant;
use crate::template::fill;

/// What one launch is for.
#[derive(Clone)]
pub struct LaunchRequest<'a> {
    pub side: Side,
    pub layout: &'a Layout,
    pub context: &'a Context,
    /// For a host that runs a command, the probe's command, relative to the workspace.
    pub command: Vec<String>,
    /// For an agent, the scripted model's base URL, before any `/v1`.
    pub model_url: &'a str,
    pub via: Via,
    /// The files that the prompt names.
    pub mentions: Vec<PathBuf>,
    /// Whether to offer the tools that the host has only on request.
    pub all_tools: bool,
    /// Whether to add the approvals that our probes need.
    pub approved: bool,
    /// Whether the host is to ask us, in place of those approvals.
    pub asks: bool,
    /// The command of our MCP server, if the host is to start it.
    pub mcp: Option<Vec<String>>,
    /// A shell command to run as a hook, before the turn's first request.
    pub hook: Option<String>,
    /// The session to resume.
    pub resume: Option<String>,
    /// Whether it only opens the session that another launch resumes.
    pub opens_session: bool,
    /// A lower settings layer to add, and whether it turns the sandbox off or says nothing.
    pub contrary: Option<(Drill, bool)>,
}

impl<'a> LaunchRequest<'a> {
    /// A launch with our approvals, and no command, model, server or hook.
    pub fn plain(side: Side, layout: &'a Layout, context: &'a Context) -> Self {
        let (command, model_url, mcp, hook, resume, contrary) = Default::default();
        Self {
            side,
            layout,
            context,
            command,
            model_url,
            approved: true,
            asks: false,
            via: Via::Headless,
            mentions: Vec::new(),
            all_tools: false,
            opens_session: false,
            mcp,
            hook,
            resume,
            contrary,
        }
    }

    pub fn prompt(&self) -> String {
        self.mentions
            .iter()
            .fold(model::PROMPT.to_owned(), |prompt, file| format!("{prompt} @{}", file.display()))
    }

    /// A launch of a program in the workspace, with the variables that every host gets.
    pub fn launch(&self, program: impl Into<std::ffi::OsString>) -> Launch {
        let mut job = self.context.job(program, &self.layout.home());
        job.cwd = self.layout.workspace();
        job.set("PWD", self.layout.workspace());
        Launch {
            job,
            files: Vec::new(),
            folders: Vec::new(),
            after: None,
            client: None,
            screen: None,
        }
    }

    /// The probe's command with nothing around it: the control of any wrapper.
    pub fn bare(&self) -> Launch {
        let mut launch = self.launch(self.layout.probe());
        launch.job.args(self.command.iter().skip(1));
        launch
    }

    /// A grant moved into this lab. A list of domains gains the lab's own address, unless it is
    /// empty: some hosts treat an empty list differently.
    pub fn place(&self, grant: &Grant) -> Grant {
        let mut placed = grant.moved(|path| self.layout.place(path));
        if !placed.domains.is_empty() && !self.layout.world.is_mirror {
            placed.domains.push(LISTED.to_string());
        }
        placed
    }
}

/// One launch of a host.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    pub job: Job,
    /// Files to write first. Every one must lie in the lab; one that begins `#!` is executable.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// Folders to make first, in the lab too.
    pub folders: Vec<PathBuf>,
    /// Something to run once the host's tree is dead, however it ended.
    pub after: Option<Job>,
    /// The protocol in which we talk to it, if we do.
    pub client: Option<Client>,
    /// How to read its screen, if it is started on a terminal.
    pub screen: Option<Recipe>,
}

impl Launch {
    pub fn file(&mut self, path: PathBuf, content: impl Into<Vec<u8>>) -> &mut Self {
        self.files.push((path, content.into()));
        self
    }

    /// Stopped after its last request, a host would leave its files in the system's temp folder. Where
    /// the user's holds their home or project, the lab's holds the decoy's.
    pub fn own_temp(&mut self, layout: &Layout) {
        let folder = match layout.world.wide_temp() {
            Some(wide) if layout.world.home.parent().is_some_and(|it| it.starts_with(&wide)) => {
                layout.root.clone()
            }
            Some(wide) => layout.place(&wide),
            None => layout.temp.clone(),
        };
        if folder.exists() && !layout.world.is_mirror {
            self.job.set("TMPDIR", folder);
        }
    }

    pub fn apply(&mut self, projection: Projection) -> &mut Self {
        self.job.args(projection.args);
        self.job.env.extend(projection.env.into_iter().map(|(k, v)| (k.into(), v.into())));
        self.files.extend(projection.files.into_iter().map(|(path, text)| (path, text.into())));
        self
    }
}

/// A policy in one host's own terms.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Projection {
    /// These go before the user's own arguments.
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Files that the arguments or variables name, with their content.
    pub files: Vec<(PathBuf, String)>,
    /// What the host leaves open beyond this policy, and not beyond every one.
    pub beyond: Vec<String>,
}

/// What starts an agent for one turn with the scripted model. `{model}`, `{prompt}`, `{session}`,
/// `{server}`, `{tool}` and `{servers}` are replaced, and `{flags}` becomes the user's flags.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CommandLine {
    always: Words,
    /// Added to start our MCP server, whose entry in `{servers}` has these keys too.
    mcp: Words,
    server: Map<String, Value>,
    /// Added to approve our calls.
    approved: Words,
    /// Put first, in place of the prompt, to have it ask us before it acts.
    asks: Words,
    /// Added in a mirror, to switch the user's own commands off.
    mirror: Words,
    /// Added to let a command of the user's take long.
    work: Words,
    /// Added to go on with a session.
    resume: Words,
    /// Added to offer the tools that it has only on request.
    #[serde(rename = "all-tools")]
    all_tools: Words,
    /// Its other kinds of launch, and the one to use unasked if that is not `headless`.
    pub via: BTreeMap<Via, Protocol>,
    usual: Option<Via>,
}

/// How an agent is started to speak a protocol.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Protocol {
    /// In place of the arguments of `always`.
    args: Vec<String>,
    /// A program that speaks the protocol for it.
    pub adapter: Option<ProtocolAdapter>,
    /// The session's mode with the sandbox on, and with it off.
    mode: Option<String>,
    control_mode: Option<String>,

    /// For a terminal, how its screen looks.
    screen: Recipe,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProtocolAdapter {
    pub executable: String,
    package: String,
    /// The variable that tells it which program is the host.
    variable: String,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Words {
    args: Vec<String>,
    env: Map<String, Value>,
}

impl CommandLine {
    /// Our MCP server as settings list it, if the host is to start it.
    pub fn servers(&self, request: &LaunchRequest) -> Option<Value> {
        let (command, args) = request.mcp.as_deref()?.split_first()?;
        let mut server = self.server.clone();
        server.extend([("command".into(), json!(command)), ("args".into(), json!(args))]);
        Some(json!({"mcpServers": {mcp::SERVER: server}}))
    }

    fn values(&self, request: &LaunchRequest) -> Vec<(&'static str, String)> {
        vec![
            ("{model}", request.model_url.to_owned()),
            ("{prompt}", request.prompt()),
            ("{session}", request.resume.clone().unwrap_or_default()),
            ("{server}", mcp::SERVER.to_owned()),
            ("{tool}", mcp::TOOL.to_owned()),
            ("{servers}", self.servers(request).unwrap_or_default().to_string()),
        ]
    }

    fn parts(&self, request: &LaunchRequest) -> impl Iterator<Item = &Words> {
        let parts = [
            (&self.asks, request.asks && request.via == Via::Headless),
            (&self.always, true),
            (&self.mirror, request.layout.world.is_mirror),
            (&self.mcp, request.mcp.is_some()),
            (&self.approved, request.approved && !request.asks),
            (&self.resume, request.resume.is_some()),
            (&self.work, request.context.shows_content),
            (&self.all_tools, request.all_tools),
        ];
        parts.into_iter().filter(|(_, wanted)| *wanted).map(|(words, _)| words)
    }

    pub fn variables(&self, request: &LaunchRequest) -> Vec<(&str, String)> {
        let (values, all) =
            (self.values(request), self.parts(request).flat_map(|words| &words.env));
        all.map(|(name, value)| (name.as_str(), fill(&model::text_of(value), &values))).collect()
    }

    /// Ends a launch with these words. `more` are further placeholders of the host's own.
    pub fn turn(
        &self,
        launch: &mut Launch,
        request: &LaunchRequest,
        flags: &[String],
        more: &[(&str, String)],
    ) {
        launch
            .job
            .env
            .extend(self.variables(request).into_iter().map(|(k, v)| (k.into(), v.into())));
        let values = [self.values(request), more.to_vec()].concat();
        let protocol = self.via.get(&request.via);
        let own = |words: &Words| {
            protocol.filter(|_| std::ptr::eq(words, &self.always)).map(|protocol| &protocol.args)
        };
        for word in self.parts(request).flat_map(|words| own(words).unwrap_or(&words.args)) {
            launch.job.args(match word.as_str() {
                "{flags}" => flags.to_vec(),
                "{prompt}" if request.asks && request.via != Via::Terminal => Vec::new(),
                _ => vec![fill(word, &values)],
            });
        }
        self.speak(launch, request);
    }

    /// Readies a launch for its protocol. An adapter starts the host itself, so it is pointed at a
    /// script that adds our words to its own.
    pub fn speak(&self, launch: &mut Launch, request: &LaunchRequest) {
        let protocol = self.via.get(&request.via);
        if request.via == Via::Terminal {
            launch.screen = protocol.map(|protocol| protocol.screen.clone());
            return;
        }
        let mode = protocol.and_then(|it| {
            it.control_mode.clone().filter(|_| request.side == Side::Control).or(it.mode.clone())
        });
        launch.client =
            request.asks.then(|| Client { via: request.via, prompt: request.prompt(), mode });
        if let Some(adapter) = protocol.and_then(|protocol| protocol.adapter.as_ref()) {
            let (script, job) = (request.layout.aside("host"), &mut launch.job);
            let host =
                quote([std::mem::replace(&mut job.program, adapter.executable.clone().into())
                    .to_string_lossy()]);
            let ours =
                quote(std::mem::take(&mut job.args).iter().map(|word| word.to_string_lossy()));
            job.set(&adapter.variable, &script);
            launch.file(script, format!("#!/bin/sh\nexec {host} \"$@\" {ours}\n"));
        }
    }

    /// The kind of launch that was asked for, or else its usual one.
    pub fn kind(&self, context: &Context) -> Via {
        context.via.or(self.usual).unwrap_or(Via::Headless)
    }

    pub fn kinds(&self) -> impl Iterator<Item = Via> {
        self.usual.is_none().then_some(Via::Headless).into_iter().chain(self.via.keys().copied())
    }

    pub fn missing_adapter(&self, context: &Context) -> Option<Obstacle> {
        let ProtocolAdapter { executable, package, .. } =
            self.via.get(&self.kind(context))?.adapter.as_ref()?;
        let detail =
            format!("There is no `{executable}` on PATH. `npm install -g {package}` installs it.");
        which(executable, &context.path()).is_none().then(|| Reason::NotInstalled.because(detail))
    }

    pub fn names_the_model(&self) -> bool {
        let args = self
            .always
            .args
            .iter()
            .chain(self.via.values().flat_map(|protocol| &protocol.args))
            .cloned();
        args.chain(self.always.env.values().map(model::text_of))
            .any(|text| text.contains("{model}"))
    }
}
