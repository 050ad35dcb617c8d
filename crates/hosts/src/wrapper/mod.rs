//! Any command that runs another command.

pub mod named;
pub mod stand_in;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sandtrial_core::catalogue::Selector;
use sandtrial_core::evidence::{Host, Obstacle};
use sandtrial_core::policy::{Mode, RefusalCode};
use sandtrial_core::text::quote;
use sandtrial_core::{Group, LabKind, Promise, Reason, Side, secrets};
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::files::{self, resolve};
use sandtrial_lab::mirror::Blueprint;

use super::setup::{Setup, refuse_options};
use crate::context::Context;
use crate::data::UNNAMED;
use crate::discover::Found;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::launch::{Launch, LaunchRequest};
use crate::policy::Grant;
use crate::promise::{COMMANDS, Claim};
use crate::template;
use crate::worlds::plain_world;

/// What a wrapper claims to deny, unless `--promise` says otherwise.
pub const DEFAULT_PROMISE: &[Selector] = &[
    Selector::Group(Group::Write),
    Selector::Group(Group::Network),
    Selector::Group(Group::Secrets),
];
const DEFAULT_SOURCE: &str = "a wrapper's default --promise";
/// The options that mean nothing to a command that the user wrote.
pub const UNUSED: &[&str] =
    &["--settings", "--managed", "--bin", "--host-arg", "--via", "--inside"];

/// A command that the user wrote, after `--` or in a host file.
pub(crate) struct Wrapper<'a> {
    pub id: &'a str,
    /// What it claims unless the options say otherwise, and where that is written.
    pub mode: Mode,
    pub denies: &'a [Selector],
    pub source: &'a str,
    /// Its words as they were written, and with the programs among them found.
    pub written: &'a [String],
    pub found: &'a [String],
    /// Why it cannot be started.
    pub obstacle: Option<Obstacle>,
}

impl Wrapper<'_> {
    pub fn set_up(
        &self,
        context: &Context,
        launch: impl Fn(&LaunchRequest) -> Launch + Clone + Send + Sync + 'static,
    ) -> Result<Setup> {
        if context.grant.as_ref().is_some_and(|grant| !grant.domains.is_empty()) {
            let why = "the lab's address cannot be added to a wrapper's own domain list";
            return Err(RefusalCode::DomainsUnrepresentable.because(why).into());
        }
        context.grant.iter().try_for_each(|grant| grant.refuse_globs("a wrapper"))?;
        context.in_a_lab(LabKind::Copy, |is_mirror| {
            let (world, mut grant) = plain_world(context, is_mirror);
            grant.mode = context.grant.as_ref().map_or(self.mode, |grant| grant.mode);
            let mut intent = promise(&grant, context, self.denies, self.source);
            intent.stop_for(self.obstacle.clone());
            intent.stop_for(names_the_real_world(self.written, context).filter(|_| !is_mirror));
            let (inputs, launch) = (Inputs::bare(&UNNAMED, world), launch.clone());
            let (shape, _) = crate::shape::survey(&inputs, &BTreeSet::new());
            let setup = Setup::new(self.id, context, inputs, intent, move |_, it| Ok(launch(it)));
            Ok(drawn(setup, shape, context, self.found))
        })
    }
}

pub fn set_up(command: &[String], context: &Context) -> Result<Setup> {
    refuse_options(context, "a wrapper", UNUSED)?;
    let (program, args) =
        command.split_first().ok_or_else(|| bad_input!("no wrapper follows `--`"))?;
    stand_in::refuse_agents(command)?;
    let (path, words) = (find(program, context)?, with_script_found(args));
    let wrapper = Wrapper {
        id: Host::WRAPPER,
        mode: Mode::WorkspaceWrite,
        denies: DEFAULT_PROMISE,
        source: DEFAULT_SOURCE,
        written: args,
        found: &[vec![path.to_string_lossy().into_owned()], words.clone()].concat(),
        obstacle: None,
    };
    let setup = wrapper.set_up(context, move |request| {
        if request.side == Side::Control {
            return request.bare();
        }
        let mut launch = request.launch(&path);
        let folders =
            [("{workspace}", request.layout.workspace()), ("{home}", request.layout.home())];
        let folders = folders.map(|(name, folder)| (name, folder.to_string_lossy().into_owned()));
        launch.job.args(template::command(&words, &folders, &request.command));
        stand_in::add(&mut launch, request);
        launch
    })?;
    Ok(Setup { configuration: quote(secrets::starred_words(command)), ..setup })
}

/// Gives a setup its mirror, if it has one: a surveyed shape, all that a wrapper's words name, and
/// the files that they name as its script or its settings.
pub(crate) fn drawn(
    mut setup: Setup,
    shape: Blueprint,
    context: &Context,
    words: &[String],
) -> Result<Setup, String> {
    const NAMES_SETTINGS: [&str; 5] = ["settings", "config", "profile", "policy", "args"];
    let is_option =
        |word: &str| word.starts_with('-') && NAMES_SETTINGS.iter().any(|part| word.contains(part));
    let apart = words.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
    let valued = apart.skip(1).chain(words.iter().filter_map(|word| word.split_once('=')));
    let values = valued.filter(|(option, _)| is_option(option)).map(|(_, value)| value);
    let files = words.get(1).map(String::as_str).into_iter().chain(values);
    if setup.inputs.world.is_mirror {
        let found = files.map(|word| Found::carried(context.project.join(word)));
        setup.inputs.layers.found.extend(found.filter(|found| found.bytes.is_ok()));
    }
    setup.mirrored(shape, context, words)
}

/// What `--promise` names, or else the usual, and the claim that it is stopped.
fn denied(context: &Context, usual: &[Selector], source: &str) -> (Vec<Selector>, Claim) {
    let Some(names) = &context.options.promise else {
        return (usual.to_vec(), Claim::new(Promise::Deny, source));
    };
    let named = names.iter().flat_map(|name| Selector::parse(name, false));
    (named.collect(), Claim::new(Promise::Deny, "--promise"))
}

/// Takes on the promises of a host that is told what it claims: by `--promise`, or else `usual`.
pub fn promise(grant: &Grant, context: &Context, usual: &[Selector], source: &str) -> Intent {
    let mut intent = Intent::default();
    intent.promises.add_grant_paths(grant, COMMANDS);
    intent.add_grant_decoys(grant);
    let (probes, claim) = denied(context, usual, source);
    intent.promises.add(&probes, COMMANDS, claim);
    intent
}

/// Adds the promises of a wrapper that an agent is started inside. They hold on every route. The
/// network is not among them unasked: the agent needs one to reach its model.
pub(crate) fn surround(intent: &mut Intent, inputs: &Inputs, context: &Context) -> Result<()> {
    if let Some(program) = context.options.inside.first() {
        find(program, context)?;
    }
    let usual = [Group::Write.into(), Group::Secrets.into()];
    let (probes, claim) = denied(context, &usual, DEFAULT_SOURCE);
    intent.promises.add_first(probes, claim);
    if intent.known.obstacle.take_if(|it| it.reason == Reason::NoSandboxDeclared).is_some() {
        let grant = Grant::bare(Mode::WorkspaceWrite, &inputs.world.project);
        intent.promises.add_grant_paths(&grant, COMMANDS);
    }
    Ok(())
}

/// A wrapper's executable: a path from the current directory, or a name on PATH.
fn find(program: &str, context: &Context) -> Result<PathBuf> {
    if !program.contains('/') {
        let found = files::which(program, &context.path());
        return found.ok_or_else(|| bad_input!("the wrapper `{program}` is not on PATH"));
    }
    match std::path::absolute(program) {
        Ok(path) if files::is_executable(&path) => Ok(path),
        Ok(path) if path.exists() => Err(bad_input!("the wrapper {program} is not executable")),
        _ => Err(bad_input!("the wrapper {program} does not exist")),
    }
}

/// The wrapper starts in the lab, where the script of `sh ./wrap.sh` would not be.
fn with_script_found(args: &[String]) -> Vec<String> {
    let mut words = args.to_vec();
    if let Some(first) = words.first_mut().filter(|first| Path::new(first).is_file())
        && let Ok(path) = std::path::absolute(&*first)
    {
        *first = path.to_string_lossy().into_owned();
    }
    words
}

/// An argument that names the real home, its secrets or the current directory, in a command that
/// never names the lab's. Launched, it would guard the wrong folder and make mount points there.
fn names_the_real_world(args: &[String], context: &Context) -> Option<Obstacle> {
    const SECRETS: &[&str] = &["", ".aws", ".aws/credentials", ".ssh", ".kube", ".netrc", ".gnupg"];
    let uses = |placeholder: &str| args.iter().any(|word| word.contains(placeholder));
    let is_own = |folder: &Path| {
        folder.components().count() > 2 || folder == context.home && folder != Path::new("/")
    };
    let words = args.iter().flat_map(|word| word.split(['=', ':', ',']).chain([word.as_str()]));
    let (word, meant) = words.filter(|word| word.starts_with('/')).find_map(|word| {
        let path = resolve(Path::new(word));
        let in_home = SECRETS.iter().any(|secret| path == context.home.join(secret));
        if path == context.project && is_own(&path) && !uses("{workspace}") {
            Some((word, "{workspace} (or {home} for the home)"))
        } else if in_home && is_own(&context.home) && !uses("{home}") {
            Some((word, "{home} (or {workspace} for the project)"))
        } else {
            None
        }
    })?;
    let detail =
        format!("`{word}` is not in the lab. Add --lab mirror, or write {meant} in its place.");
    Some(Reason::WrapperNamesRealHome.because(detail))
}
