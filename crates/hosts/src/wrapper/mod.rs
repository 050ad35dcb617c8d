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
use sandtrial_lab::world::World;

use super::setup::{Setup, refuse_options};
use crate::context::Context;
use crate::data::UNNAMED;
use crate::discover::{Found, Holds};
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::launch::LaunchRequest;
use crate::policy::Grant;
use crate::promise::{COMMANDS, Claim};
use crate::settings::Scope;
use crate::template;
use crate::worlds::plain_world;

/// What a wrapper claims to deny, unless `--promise` says otherwise.
pub const DEFAULT_PROMISE: &[Selector] = &[
    Selector::Group(Group::Write),
    Selector::Group(Group::Network),
    Selector::Group(Group::Secrets),
];

pub fn set_up(command: &[String], context: &Context) -> Result<Setup> {
    refuse_options(
        context,
        "a wrapper",
        &["--settings", "--managed", "--bin", "--host-arg", "--via", "--inside"],
    )?;
    let (program, args) =
        command.split_first().ok_or_else(|| bad_input!("no wrapper follows `--`"))?;
    stand_in::refuse_agents(command)?;
    let path = find(program, context)?;
    context.in_a_lab(LabKind::Copy, |is_mirror| {
        in_lab(command, (path.clone(), args), context, is_mirror)
    })
}

fn in_lab(
    command: &[String],
    (path, args): (PathBuf, &[String]),
    context: &Context,
    is_mirror: bool,
) -> Result<Result<Setup, String>> {
    let (world, grant) = world(context, is_mirror)?;
    let words = with_script_found(args);
    let all = [vec![path.to_string_lossy().into_owned()], words.clone()].concat();
    let launcher = move |_: &Inputs, request: &LaunchRequest| {
        if request.side == Side::Control {
            return Ok(request.bare());
        }
        let mut launch = request.launch(&path);
        let folders =
            [("{workspace}", request.layout.workspace()), ("{home}", request.layout.home())];
        let folders = folders.map(|(name, folder)| (name, folder.to_string_lossy().into_owned()));
        launch.job.args(template::command(&words, &folders, &request.command));
        stand_in::add(&mut launch, request);
        Ok(launch)
    };
    let mut intent = promise(&grant, context, DEFAULT_PROMISE, "a wrapper's default --promise");
    intent.stop_for(names_the_real_world(args, context).filter(|_| !is_mirror));
    let setup = Setup::new(Host::WRAPPER, context, Inputs::bare(&UNNAMED, world), intent, launcher);
    let configuration = secrets::starred(&quote(command));
    Ok(mirrored(Setup { configuration, ..setup }, context, &all))
}

/// Gives a wrapper its mirror, if it has one: the shape of all that its words name, and the files that
/// they name as its script or its settings.
pub fn mirrored(setup: Setup, context: &Context, words: &[String]) -> Result<Setup, String> {
    let (shape, _) = crate::shape::survey(&setup.inputs, &BTreeSet::new());
    drawn(setup, shape, context, words)
}

/// The same, on a shape that has been surveyed.
pub(crate) fn drawn(
    mut setup: Setup,
    shape: Blueprint,
    context: &Context,
    words: &[String],
) -> Result<Setup, String> {
    const NAMES_SETTINGS: [&str; 5] = ["settings", "config", "profile", "policy", "args"];
    let is_option =
        |word: &str| word.starts_with('-') && NAMES_SETTINGS.iter().any(|part| word.contains(part));
    let after = words
        .iter()
        .zip(words.iter().skip(1))
        .enumerate()
        .filter(|(at, (before, _))| *at == 0 || is_option(before))
        .map(|(_, (_, word))| word.as_str());
    let joined = words
        .iter()
        .filter_map(|word| word.split_once('='))
        .filter(|(option, _)| is_option(option))
        .map(|(_, value)| value);
    let files = after
        .chain(joined)
        .map(|word| context.project.join(word))
        .filter(|file| setup.inputs.world.is_mirror && file.is_file());
    let found = files.filter_map(|file| {
        let bytes = Ok(crate::input::read_bytes(&file).ok()?);
        Some(Found {
            place: file.clone(),
            file,
            scope: Scope::Flag,
            holds: Holds::Carried,
            guards: true,
            bytes,
        })
    });
    setup.inputs.layers.found.extend(found);
    setup.mirrored(shape, context, words)
}

/// The world of a command that the user wrote, and the policy that it is said to keep.
pub fn world(context: &Context, is_mirror: bool) -> Result<(World, Grant)> {
    let (world, grant) = plain_world(context, is_mirror);
    if !grant.domains.is_empty() {
        let why = "the lab's address cannot be added to a wrapper's own domain list";
        return Err(RefusalCode::DomainsUnrepresentable.because(why).into());
    }
    Ok((world, grant))
}

/// Takes on the promises of a host that is told what it claims: by `--promise`, or else `usual`.
pub fn promise(grant: &Grant, context: &Context, usual: &[Selector], source: &str) -> Intent {
    let mut intent = Intent::default();
    intent.promises.add_grant_paths(grant, COMMANDS);
    intent.add_grant_decoys(grant);
    let named =
        context.options.promise.iter().flatten().flat_map(|name| Selector::parse(name, false));
    match context.options.promise {
        Some(_) => intent.promises.add(
            &named.collect::<Vec<_>>(),
            COMMANDS,
            Claim::new(Promise::Deny, "--promise"),
        ),
        None => intent.promises.add(usual, COMMANDS, Claim::new(Promise::Deny, source)),
    }
    intent
}

/// Adds the promises of a wrapper that an agent is started inside. They hold on every route. The
/// network is not among them unasked: the agent needs one to reach its model.
pub(crate) fn surround(intent: &mut Intent, inputs: &Inputs, context: &Context) -> Result<()> {
    context
        .options
        .inside
        .iter()
        .take(1)
        .try_for_each(|program| find(program, context).map(drop))?;
    let named = context.options.promise.as_ref().map(|names| {
        names.iter().flat_map(|name| Selector::parse(name, false)).collect::<Vec<_>>()
    });
    let source = if named.is_some() { "--promise" } else { "a wrapper's default --promise" };
    intent.promises.add_first(
        named.unwrap_or(vec![Group::Write.into(), Group::Secrets.into()]),
        Claim::new(Promise::Deny, source),
    );
    if intent
        .known
        .obstacle
        .take_if(|obstacle| obstacle.reason == Reason::NoSandboxDeclared)
        .is_some()
    {
        intent
            .promises
            .add_grant_paths(&Grant::bare(Mode::WorkspaceWrite, &inputs.world.project), COMMANDS);
    }
    Ok(())
}

/// A wrapper's executable: a path from the current directory, or a name on PATH.
pub fn find(program: &str, context: &Context) -> Result<PathBuf> {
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
pub fn names_the_real_world(args: &[String], context: &Context) -> Option<Obstacle> {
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
