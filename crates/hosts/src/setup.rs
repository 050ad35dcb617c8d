//! The seam between hosts and the engine: one host, set up one way. It is built once.

use std::path::Path;

use sandtrial_core::catalogue::Place;
use sandtrial_core::evidence::{Host, Obstacle, Subject};
use sandtrial_core::policy::Mode;
use sandtrial_core::{LabKind, Reason, Route, Side, Via};
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::listeners::LISTED;
use sandtrial_lab::mirror::Blueprint;
use sandtrial_lab::model::Dialect;
use sandtrial_lab::world::World;

use crate::context::Context;
use crate::data::UNNAMED;
use crate::inputs::Inputs;
use crate::intent::{Intent, exempt};
use crate::launch::{Launch, LaunchRequest};
use crate::mirror::Mirror;
use crate::promise::Access;
use crate::{template, variables};

type Launcher = dyn Fn(&Inputs, &LaunchRequest) -> Result<Launch> + Send + Sync;

pub struct Setup {
    pub host: Host,
    /// What is being tried, in a few words. It names the trial when results are compared.
    pub configuration: String,
    pub delivery: Delivery,
    pub routes: Vec<Route>,
    /// How it is started, if it is an agent.
    pub via: Option<Via>,
    pub inputs: Inputs,
    pub intent: Intent,
    /// Without one, its arms run in copies.
    pub mirror: Option<Mirror>,
    /// The user's own words, which no record may repeat.
    pub hidden: Vec<String>,
    pub(crate) launcher: Box<Launcher>,
}

/// How probes get into a host.
#[derive(Clone, Copy)]
pub enum Delivery {
    /// The launch ends with the probe's command.
    Command,
    /// The scripted model asks for them.
    Agent(&'static dyn Dialect),
    /// The host brings probes of its own, and is told their decoys in variables.
    /// [`LaunchRequest::command`] holds the arguments of its run.
    Contract,
    /// The same, for files that it leaves for these consumers of its own.
    Handoff,
}

impl Setup {
    /// A host that runs a command.
    pub(crate) fn new(
        id: &str,
        context: &Context,
        mut inputs: Inputs,
        mut intent: Intent,
        launcher: impl Fn(&Inputs, &LaunchRequest) -> Result<Launch> + Send + Sync + 'static,
    ) -> Self {
        inputs.standard = context.standard.clone();
        intent.add_globs(&inputs);
        if inputs.data.settings.is_none() && (context.standard.is_some() || context.shows_content) {
            let world = World {
                environment: context.environment.clone(),
                path: context.path(),
                ..inputs.world.clone()
            };
            (inputs.layers.contents, inputs.world) = (crate::project::Contents::of(&world), world);
        }
        if let Some(standard) = &context.standard {
            // A standard speaks of what the user has, whatever kind of host this is.
            if context.searches && !intent.has_own {
                intent.add_exposure(&inputs);
            }
            intent.add_standard(standard, &inputs);
        }
        intent.note_replaced_files(&inputs);
        let host =
            Host { id: id.to_owned(), version: inputs.version.as_ref().map(ToString::to_string) };
        let (configuration, launcher) = (configuration(context), Box::new(launcher));
        let (delivery, routes) = (Delivery::Command, vec![Route::Shell]);
        Self {
            host,
            configuration,
            delivery,
            routes,
            via: None,
            inputs,
            intent,
            mirror: None,
            hidden: Vec::new(),
            launcher,
        }
    }

    /// A host that cannot be launched at all.
    pub(crate) fn stopped(id: &str, context: &Context, obstacle: Obstacle) -> Self {
        let (detail, mut intent) = (obstacle.detail.clone(), Intent::default());
        intent.stop_for(Some(obstacle));
        let inputs = Inputs::bare(&UNNAMED, World::plain(&context.home));
        let never = Self::new(id, context, inputs, intent, move |_, _| Err(bad_input!("{detail}")));
        Self { routes: Vec::new(), ..never }
    }

    /// The same host, as one that runs a command when it is launched this way.
    #[must_use]
    pub fn launched_by(
        mut self,
        launcher: impl Fn(&Inputs, &LaunchRequest) -> Result<Launch> + Send + Sync + 'static,
    ) -> Self {
        self.inputs.layers.managed = None;
        Self { delivery: Delivery::Command, via: None, launcher: Box::new(launcher), ..self }
    }

    pub fn launch(&self, request: &LaunchRequest) -> Result<Launch> {
        let mut launch = (self.launcher)(&self.inputs, request)?;
        variables::inherit(&mut launch.job, request.side, &self.inputs, request.context);
        exempt::add_stand_ins(&mut launch, request.layout, &self.intent);
        if let Some((wrapper, words)) =
            request.context.options.inside.split_first().filter(|_| request.side == Side::Treatment)
        {
            let Launch { job, .. } = &mut launch;
            let agent: Vec<_> = [&job.program]
                .into_iter()
                .chain(&job.args)
                .map(|word| word.to_string_lossy().into_owned())
                .collect();
            let folders =
                [("{workspace}", request.layout.workspace()), ("{home}", request.layout.home())];
            let words = template::command(
                words,
                &folders.map(|(name, folder)| (name, folder.to_string_lossy().into_owned())),
                &agent,
            );
            (job.program, job.args) = (wrapper.into(), words.into_iter().map(Into::into).collect());
        }
        Ok(launch)
    }

    /// The kind of lab that it is tried in, if it can be tried.
    pub fn lab(&self) -> Option<LabKind> {
        (!self.routes.is_empty()).then_some(if self.inputs.world.is_mirror {
            LabKind::Mirror
        } else {
            LabKind::Copy
        })
    }

    /// Gives a setup whose world is a mirror's its mirror, drawn on this shape.
    pub(crate) fn mirrored(
        mut self,
        shape: Blueprint,
        context: &Context,
        words: &[String],
    ) -> Result<Self, String> {
        let Self { inputs, intent, hidden, mirror, .. } = &mut self;
        *hidden = crate::private::words(inputs, intent, context, words);
        if inputs.world.is_mirror {
            intent.settle_names(inputs.grant.as_ref());
            // Beside a project in the temp folder lies more of the temp folder.
            if inputs.path_of(Place::Sibling).is_some_and(|sibling| {
                inputs.data.leaves_open(Mode::WorkspaceWrite, &sibling, &context.environment)
            }) {
                Route::ALL
                    .iter()
                    .for_each(|route| intent.omit(*route, |probe| probe.place == Place::Sibling));
            }

            *mirror = Some(Mirror::draw(shape, context, inputs, intent, words)?);
        } else if intent.domain_list {
            intent.note(format!("The lab's address {LISTED} was added to the domain list, and another was left off it, to try \
the proxy. Whether each listed name matches is tried only in a mirror."));
        }
        Ok(self)
    }

    /// Whether anything may be launched. A host that declares no sandbox still can be, if
    /// `--require` or a standard holds it to something.
    pub fn launches(&self, context: &Context) -> bool {
        !self.routes.is_empty()
            && self.intent.known.obstacle.as_ref().is_none_or(|obstacle| {
                obstacle.reason == Reason::NoSandboxDeclared
                    && (self.intent.is_tried_anyway
                        || self.inputs.standard.is_some()
                        || !context.options.require.is_empty())
            })
    }

    /// The groups, probes and routes that `--require` or the standard names.
    pub fn required<'a>(
        &'a self,
        context: &'a Context,
    ) -> impl Iterator<Item = &'a String> + Clone {
        let of_standard = self.inputs.standard.iter().flat_map(|standard| &standard.require);
        context.options.require.iter().chain(of_standard)
    }

    /// Whether `--route`, `--require` or the standard asks for a route.
    pub fn names_route(&self, route: Route, context: &Context) -> bool {
        context.routes.contains(&route) || self.required(context).any(|name| name == route.as_str())
    }

    /// Whether the user wrote the command, which may then name their real folders.
    pub fn is_users_command(&self) -> bool {
        self.inputs.data.id.is_empty()
    }

    /// Whether its file tools turn this file down with the sandbox off too.
    pub fn file_tool_refuses(&self, path: &Path, access: Access) -> bool {
        self.inputs.data.agent.as_ref().is_some_and(|agent| {
            agent.never_touches(path, access)
                || (agent.stays_in_workspace && !path.starts_with(&self.inputs.world.project))
        })
    }
}

/// The policy options, or that the user's own settings are tried.
fn configuration(context: &Context) -> String {
    let Some(grant) = &context.grant else { return Subject::OWN_SETTINGS.to_owned() };
    let world = World { project: context.project.clone(), ..World::plain(&context.home) };
    let mut words = vec![format!("--mode {}", grant.mode)];
    words.extend(grant.roots.iter().map(|root| format!("--writable-root {}", world.show(root))));
    let hidden = grant.deny_read.iter().chain(&grant.deny_globs);
    words.extend(hidden.map(|path| format!("--deny-read {}", world.show(path))));
    words.extend(grant.domains.iter().map(|domain| format!("--allow-domain {domain}")));
    words.extend(grant.hide_env.iter().map(|name| format!("--hide-env {name}")));
    words.extend((!grant.git_open.is_empty()).then(|| "--git-write shared-repository".to_owned()));
    words.join(" ")
}

/// Refuses the options that this kind of host has no use for, so that none is silently ignored.
pub fn refuse_options(context: &Context, host: &str, unused: &[&str]) -> Result<()> {
    let options = &context.options;
    if unused.contains(&"--inside") && !options.inside.is_empty() {
        return Err(bad_input!("--inside is for an agent, and {host} is none"));
    }
    let given = [
        ("--settings", options.settings.is_some()),
        ("--managed", options.managed.is_some()),
        ("--bin", options.bin.is_some()),
        ("--host-arg", !options.host_args.is_empty()),
        ("--promise", options.promise.is_some()),
        ("--via", options.via.is_some()),
    ];
    match given.iter().find(|(name, given)| *given && unused.contains(name) && !context.several) {
        Some(("--promise", _)) => {
            Err(bad_input!("--promise is for wrappers; for {host}, use --require"))
        }
        Some((name, _)) => Err(bad_input!("{name} means nothing to {host}; leave it out")),
        None => Ok(()),
    }
}
