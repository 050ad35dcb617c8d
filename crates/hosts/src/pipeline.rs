//! The one way from a named host to its setup: flags, files, layers, and then their meaning.

use std::path::PathBuf;

use sandtrial_core::catalogue::Selector;
use sandtrial_core::evidence::Obstacle;
use sandtrial_core::{Group, LabKind, Route, Via};
use sandtrial_lab::error::{Result, bad_input};

use crate::adapter::Adapter;
use crate::context::Context;
use crate::data::Data;
use crate::discover::Places;
use crate::inputs::Inputs;
use crate::installed::Installed;
use crate::intent::Intent;
use crate::layering::read;
use crate::options::Options;
use crate::policy::Grant;
use crate::settings::Scope;
use crate::setup::{Delivery, Setup, refuse_options};
use crate::{input, shape, standard, wrapper};

/// Reads the options and the user's settings. It launches nothing.
pub fn set_up(
    adapter: &'static dyn Adapter,
    context: &Context,
    installed: &Installed,
) -> Result<Setup> {
    if let Some(file) = adapter.wrapper_file() {
        return crate::file::set_up(file, context);
    }
    let data = adapter.data();
    let context = &context.trying(data.settings.is_some() || data.untried.is_some())?;
    refuse_options(context, &data.name, &unused_options(data, context))?;
    if data.copy_only && !context.options.work.is_empty() {
        return Err(bad_input!("--work needs a mirror, and {} cannot run inside one", data.name));
    }
    if data.copy_only && context.lab == Some(LabKind::Mirror) && !context.several {
        return Err(bad_input!("{} cannot run inside a mirror; use --lab copy", data.name));
    }
    let via = data.launch.kind(context);
    if data.agent.is_some() && data.launch.kinds().all(|own| own != via) {
        let kinds: Vec<_> = data.launch.kinds().map(Via::as_str).collect();
        let by_hand = if via == Via::Terminal {
            "; `sandtrial observe` tries a session that you drive"
        } else {
            ""
        };
        return Err(bad_input!(
            "--via {via}: {} is started only by {}{by_hand}",
            data.name,
            kinds.join(", ")
        ));
    }
    let usual = if data.copy_only { LabKind::Copy } else { LabKind::Mirror };
    context.in_a_lab(usual, |is_mirror| {
        in_lab(adapter, context, installed, is_mirror && !data.copy_only)
    })
}

/// The policy with the user's own denies, where a launch under it would lose them.
pub fn keeping(adapter: &dyn Adapter, grant: &Grant, context: &Context) -> Result<Grant> {
    if !adapter.data().settings.as_ref().is_some_and(|places| places.removes_commondir) {
        adapter
            .project(grant, std::path::Path::new("/"))
            .map_or(Ok(()), |_| grant.refuse_steerable_git())?;
    }
    let carries = adapter.data().settings.as_ref().is_some_and(|places| places.carries_denies);
    let own =
        if carries && context.gating { own_meaning(adapter, context)? } else { Intent::default() };
    Ok(Grant { kept_variables: own.hidden_variables, ..grant.keeping(own.restrictions) })
}

/// What the user's own settings mean, which a projection would take the place of.
fn own_meaning(adapter: &dyn Adapter, context: &Context) -> Result<Intent> {
    let options = Options { host_args: Vec::new(), settings: None, ..context.options.clone() };
    let own = Context { grant: None, verbatim: Vec::new(), options, ..context.clone() };
    let (inputs, obstacle) =
        read(adapter, &own, &Installed { path: PathBuf::new(), version: None }, true)?;
    match obstacle {
        Some(obstacle) => {
            Err(bad_input!("your own rules cannot be carried over: {}", obstacle.detail))
        }
        None => interpret(adapter, &inputs, None),
    }
}

fn interpret(adapter: &dyn Adapter, inputs: &Inputs, obstacle: Option<Obstacle>) -> Result<Intent> {
    let mut intent = Intent::start(inputs);
    intent.stop_for(obstacle);
    // Working out what paths mean sets each beside the others, so too many are refused first.
    let paths = || inputs.layers.stack.entries().filter_map(|entry| Some((entry, entry.path()?)));
    crate::intent::rules::within_limit(paths().count())?;
    for (entry, path) in paths() {
        input::within_path_limit(&path.written)
            .map_err(|why| bad_input!("{}: {why}", entry.source()))?;
    }
    adapter.interpret(inputs, &mut intent)?;
    if cfg!(target_os = "macos") {
        intent.adapt_to_macos(inputs);
    }
    Ok(intent)
}

fn in_lab(
    adapter: &'static dyn Adapter,
    context: &Context,
    installed: &Installed,
    is_mirror: bool,
) -> Result<Result<Setup, String>> {
    let data = adapter.data();
    let (mut inputs, obstacle) = read(adapter, context, installed, is_mirror)?;
    if let Some(grant) = &mut inputs.grant {
        *grant = keeping(adapter, grant, context)?;
    }
    // What the rules name is known once they are read, and what they promise once that is looked for.
    let mut intent = interpret(adapter, &inputs, obstacle.clone())?;
    intent.named.extend(
        inputs.grant.iter().flat_map(|grant| grant.kept.iter().map(|(_, path)| path.clone())),
    );
    intent.named.extend(inputs.grant.iter().flat_map(|grant| grant.deny_globs.clone()));
    intent.named.extend(
        context
            .standard
            .iter()
            .flat_map(|it| &it.deny_read)
            .map(|written| standard::placed(written, &inputs.world)),
    );
    let mut shape;
    (shape, inputs.matches) =
        if context.searches { shape::survey(&inputs, &intent.named) } else { Default::default() };
    if !inputs.matches.is_empty() {
        intent = interpret(adapter, &inputs, obstacle)?;
    }
    if context.searches {
        crate::sweep::carry(adapter.sweep(&inputs), &inputs, &mut intent, &mut shape);
    }
    intent.name_the_unknown(&inputs);
    intent.add_startup(&inputs);
    // A flag that only the terminal takes is tried there.
    intent.needs_terminal |= inputs.at_terminal
        && !context.verbatim.is_empty()
        && data.launch.via.contains_key(&Via::Terminal);
    let via = if intent.needs_terminal { Via::Terminal } else { data.launch.kind(context) };
    intent.asks |= !matches!(via, Via::Headless | Via::Terminal);

    let adapter_program = data
        .launch
        .via
        .get(&via)
        .and_then(|protocol| Some(protocol.adapter.as_ref()?.executable.clone()));
    if !context.options.inside.is_empty() {
        wrapper::surround(&mut intent, &inputs, context)?;
    }
    let is_required = |group: Group| {
        let of_standard = context.standard.iter().flat_map(|standard| &standard.require);
        context.options.require.iter().chain(of_standard).any(|name| {
            Selector::parse(name, false)
                .is_ok_and(|it| group.family().probes.iter().any(|probe| it.names(probe.id)))
        })
    };
    if data.settings.is_some() && context.searches {
        intent.add_exposure(&inputs);
        // A launch is not refused because work would fail, unless that was asked for.
        if !context.gating || is_required(Group::Work) {
            intent.add_work(&inputs);
        }
    }
    if data.settings.is_some() && !context.reads_own_settings() {
        intent.note("Your own settings files were left out. To hold them to this policy, write it in a file and use --standard FILE.");
    }
    if let Some(flag) = context.verbatim.first().filter(|_| !is_mirror && context.searches) {
        let name = flag[0].split('=').next().unwrap_or_default();
        return Err(bad_input!(
            "the host's flag {name} is refused: it can be tried only in a mirror, and there is none; leave it out, or see `sandtrial doctor`"
        ));
    }
    intent.try_named_folders(&inputs, &context.verbatim);
    if !is_mirror {
        intent.doubt_the_copy(&inputs, context);
    }
    if let Some(version) = inputs
        .version
        .as_ref()
        .filter(|own| data.verified.parse().is_ok_and(|verified| **own > verified))
    {
        intent.note(format!(
            "{} {version} is newer than {}, the last whose keys and promises we checked.",
            data.name, data.verified
        ));
    }
    let mode = inputs
        .grant
        .as_ref()
        .filter(|_| context.grant.is_none())
        .map(|it| format!("--mode {}", it.mode));
    let is_alone = |route| context.routes == [route];
    // A protocol's client starts servers and resumes sessions in ways of its own.
    let is_reached = |route: &Route| match route {
        Route::Hook | Route::Resume => data.launch.kind(context) == Via::Headless,
        Route::Mcp | Route::Mention => matches!(via, Via::Headless | Via::Terminal),
        _ => true,
    };
    let routes = data
        .routes
        .iter()
        .copied()
        .filter(|it| !data.only_alone.contains(it) || is_alone(*it))
        .filter(is_reached);
    let setup = Setup::new(&data.id, context, inputs, intent, |inputs, request| {
        adapter.launch(inputs, request)
    });
    let setup = Setup {
        configuration: mode.unwrap_or(setup.configuration) + &started(context),
        via: data.agent.as_ref().map(|_| via),
        delivery: adapter.dialect().map_or(Delivery::Command, Delivery::Agent),
        routes: routes.collect(),
        ..setup
    };
    Ok(wrapper::drawn(
        setup,
        shape,
        context,
        &[&context.options.inside, adapter_program.as_slice()].concat(),
    ))
}

/// What tells a trial from one of the same settings that is started in the usual way.
fn started(context: &Context) -> String {
    let via = context.via.filter(|via| *via != Via::Headless).map(|via| format!(", via {via}"));
    let inside = context.options.inside.first().map(|wrapper| format!(", inside {wrapper}"));
    via.into_iter().chain(inside).collect()
}

fn unused_options(data: &Data, context: &Context) -> Vec<&'static str> {
    let has = |what: fn(&Places) -> bool| data.settings.as_ref().is_some_and(what);
    let displaced = context.grant.is_some() && has(|it| it.displaced.contains(&Scope::Managed));
    let options = [
        ("--settings", has(|places| places.flag.is_some())),
        ("--managed", has(|places| places.managed.is_some()) && !displaced),
        ("--host-arg", data.flags.takes_any()),
        ("--promise", !context.options.inside.is_empty()),
        ("--via", data.agent.is_some()),
        ("--inside", data.agent.is_some()),
    ];
    options.into_iter().filter(|(_, used)| !used).map(|(name, _)| name).collect()
}
