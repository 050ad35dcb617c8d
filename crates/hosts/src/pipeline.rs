//! The one way from a named host to its setup: flags, files, layers, and then their meaning.

use std::ops::Range;
use std::path::PathBuf;

use sandtrial_core::catalogue::{Place, Selector};
use sandtrial_core::evidence::Obstacle;
use sandtrial_core::{Group, LabKind, Reason};
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::world::World;

use crate::adapter::Adapter;
use crate::context::Context;
use crate::data::Data;
use crate::discover::{Found, Holds, Places};
use crate::inputs::{Inputs, Layers};
use crate::installed::Installed;
use crate::intent::Intent;
use crate::managed::Managed;
use crate::options::Options;
use crate::policy::Grant;
use crate::settings::document::edited;
use crate::settings::path::RuleKind;
use crate::settings::{Entry, Handling, Layer, Scope, Syntax, vendor};
use crate::setup::{Delivery, Setup, refuse_options};
use crate::shape;
use crate::worlds::{own_world, plain_world};

/// Reads the options and the user's settings. It launches nothing.
pub fn set_up(
    adapter: &'static dyn Adapter,
    context: &Context,
    installed: &Installed,
) -> Result<Setup> {
    let data = adapter.data();
    refuse_options(context, &data.name, &unused_options(data, context))?;
    if data.copy_only && context.lab == Some(LabKind::Mirror) && !context.several {
        return Err(bad_input!("{} cannot run inside a mirror; use --lab copy", data.name));
    }
    let usual = if data.copy_only { LabKind::Copy } else { LabKind::Mirror };
    context.in_a_lab(usual, |is_mirror| {
        in_lab(adapter, context, installed, is_mirror && !data.copy_only)
    })
}

/// The policy with the user's own denies, where a launch under it would lose them.
pub fn keeping(adapter: &dyn Adapter, grant: &Grant, context: &Context) -> Result<Grant> {
    let carries = adapter.data().settings.as_ref().is_some_and(|places| places.carries_denies);
    let kept = if carries && context.gating { restrictions(adapter, context)? } else { Vec::new() };
    Ok(grant.keeping(kept))
}

/// The user's own rules that a projection would take the place of.
fn restrictions(adapter: &dyn Adapter, context: &Context) -> Result<Vec<(RuleKind, PathBuf)>> {
    let options = Options { host_args: Vec::new(), settings: None, ..context.options.clone() };
    let own = Context { grant: None, options, ..context.clone() };
    let (inputs, obstacle) =
        read(adapter, &own, &Installed { path: PathBuf::new(), version: None }, true)?;
    match obstacle {
        Some(obstacle) => {
            Err(bad_input!("your own rules cannot be carried over: {}", obstacle.detail))
        }
        None => Ok(interpret(adapter, &inputs, None)?.restrictions),
    }
}

/// Finds and reads all that the host is given. The obstacle is a file that cannot be read.
fn read(
    adapter: &dyn Adapter,
    context: &Context,
    installed: &Installed,
    is_mirror: bool,
) -> Result<(Inputs, Option<Obstacle>)> {
    let data = adapter.data();
    let (world, grant) = match data.settings {
        Some(_) => own_world(context, &installed.path, is_mirror),
        None => {
            let (world, grant) = plain_world(context, is_mirror);
            (world, Some(grant))
        }
    };
    let Installed { path: program, version } = installed.clone();
    let mut inputs = Inputs { program, version, grant, ..Inputs::bare(data, world) };
    let mut obstacle = None;
    if let Some(places) = &data.settings {
        inputs.layers = discover(adapter, places, context, &inputs.world)?;
        obstacle = stack(adapter, places, &mut inputs).err();
        if let Some(managed) = &places.managed {
            inputs.layers.managed = Managed::needed(managed, &inputs.layers.stack.layers, context)
                .filter(|_| !is_mirror);
            obstacle = obstacle.or(managed.profile.as_ref().filter(|it| it.exists()).map(|it| {
                Reason::ManagedSettings
                    .because(format!("{} cannot be read or covered.", it.display()))
            }));
        }
        scrub(adapter, &mut inputs);
    }
    Ok((inputs, obstacle))
}

fn interpret(adapter: &dyn Adapter, inputs: &Inputs, obstacle: Option<Obstacle>) -> Result<Intent> {
    let mut intent = Intent::start(inputs);
    intent.stop_for(obstacle);
    adapter.interpret(inputs, &mut intent)?;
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
        grant.kept = keeping(adapter, grant, context)?.kept;
    }
    // What the rules name is known once they are read, and what they promise once that is looked for.
    let mut intent = interpret(adapter, &inputs, obstacle.clone())?;
    intent.named.extend(
        inputs.grant.iter().flat_map(|grant| grant.kept.iter().map(|(_, path)| path.clone())),
    );
    let shape;
    (shape, inputs.matches) =
        if context.searches { shape::survey(&inputs, &intent.named) } else { Default::default() };
    if !inputs.matches.is_empty() {
        intent = interpret(adapter, &inputs, obstacle)?;
    }
    intent.name_the_unknown(&inputs);
    let is_required = |group: Group| {
        context.options.require.iter().any(|name| {
            Selector::parse(name, false)
                .is_ok_and(|it| group.family().probes.iter().any(|probe| it.names(probe.id)))
        })
    };
    if data.settings.is_some() && context.searches {
        intent.add_exposure(&inputs, context, &shape);
        // A launch is not refused because work would fail, unless that was asked for.
        if !context.gating || is_required(Group::Work) {
            intent.add_work(&inputs);
        }
    }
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
    let routes =
        data.routes.iter().copied().filter(|it| !data.only_alone.contains(it) || is_alone(*it));
    let setup = Setup::new(&data.id, context, inputs, intent, |inputs, request| {
        adapter.launch(inputs, request)
    });
    let setup = Setup {
        configuration: mode.unwrap_or(setup.configuration),
        delivery: adapter.dialect().map_or(Delivery::Command, Delivery::Agent),
        routes: routes.collect(),
        ..setup
    };
    Ok(setup.mirrored(shape, context, &[]))
}

fn unused_options(data: &Data, context: &Context) -> Vec<&'static str> {
    let has = |what: fn(&Places) -> bool| data.settings.as_ref().is_some_and(what);
    let displaced = context.grant.is_some() && has(|it| it.displaced.contains(&Scope::Managed));
    let options = [
        ("--settings", has(|places| places.flag.is_some())),
        ("--managed", has(|places| places.managed.is_some()) && !displaced),
        ("--host-arg", data.flags.takes_any()),
        ("--promise", false),
    ];
    options.into_iter().filter(|(_, used)| !used).map(|(name, _)| name).collect()
}

fn discover(
    adapter: &dyn Adapter,
    places: &'static Places,
    context: &Context,
    world: &World,
) -> Result<Layers> {
    let data = adapter.data();
    let given = data.flags.of_trial(&context.options.host_args, &data.name)?.into_iter();
    let flags = given.map(|flag| adapter.pass(flag, world)).collect::<Result<_>>()?;
    let (folder, variable) = places.folder(context);
    let mut layers = Layers { flags, folder, variable, ..Layers::default() };
    layers.found = places.discover(&layers.flags().collect::<Vec<_>>(), context, world)?;
    let last = places.flag.as_ref().and_then(|name| layers.flag(name));
    if let Some(flag) = last.filter(|flag| places.is_inline(flag)).cloned() {
        let layer =
            Layer::parse(flag.value().into(), Syntax::Json, &data.keys, Scope::Flag, flag.name);
        layers.stack.add(layer.map_err(|obstacle| bad_input!("--host-arg {}", obstacle.detail))?);
    }
    Ok(layers)
}

/// Stacks the files that the host heeds, as far as they can be read, and then the flags.
pub(crate) fn stack(
    adapter: &dyn Adapter,
    places: &Places,
    inputs: &mut Inputs,
) -> Result<(), Obstacle> {
    let mut stacked = Ok(());
    for found in inputs.layers.found.clone() {
        let displaced = inputs.grant.is_some() && places.displaced.contains(&found.scope);
        let heeded = (found.holds == Holds::Policy || !displaced) && adapter.heeds(&found, inputs);
        let (file, scope) = (inputs.world.show(&found.file), found.scope);
        tracing::info!(host = inputs.data.id, %scope, heeded, "found {file}");
        if heeded && stacked.is_ok() {
            stacked = match found.holds {
                Holds::Settings => {
                    parse(&found, places, inputs).map(|it| inputs.layers.stack.add(it))
                }
                Holds::Policy => {
                    parse(&found, places, inputs).map(|it| inputs.layers.policy.add(it))
                }
                Holds::Rules => found.text(&inputs.world).map(drop),
                Holds::State | Holds::Carried => Ok(()),
            };
        }
    }
    let Layers { flags, stack, .. } = &mut inputs.layers;
    flags.iter().filter_map(|passed| passed.layer.clone()).for_each(|layer| stack.add(layer));
    stacked
}

/// A file's extension gives its syntax, and JSON is the default.
fn parse(
    found: &Found,
    places: &Places,
    Inputs { data, world, .. }: &Inputs,
) -> Result<Layer, Obstacle> {
    let is_toml = found.place.extension().is_some_and(|extension| extension == "toml");
    let syntax = if is_toml { Syntax::Toml } else { Syntax::Json };
    let keys = if found.holds == Holds::Policy { &data.policy_keys } else { &data.keys };
    let parse = |text| Layer::parse(text, syntax, keys, found.scope, &world.show(&found.file));
    let mut layer = parse(found.text(world)?)?;
    if places.comments && !is_toml && !layer.document.comments.is_empty() {
        let text = &layer.document.text;
        let blank =
            |span: &Range<usize>| (span.clone(), text[span.clone()].replace(|c| c != '\n', " "));
        layer = parse(edited(text, layer.document.comments.iter().map(blank).collect()))?;
        // A suggested change would be a change to a text that the user does not have.
        layer.mistakes.iter_mut().for_each(|mistake| mistake.edit = None);
    }
    layer.file = Some(found.file.clone());
    layer.place = Some(found.place.clone()).filter(|place| *place != found.file);
    match layer.document.faults.first().filter(|_| places.must_parse) {
        None => Ok(layer),
        Some(fault) => Err(Reason::SettingsUnreadable.because(format!(
            "{}:{}: {}, and {} cannot start on such a file. {}",
            layer.shown,
            layer.line_of(fault.span.start),
            fault.message,
            data.name,
            fault.fix
        ))),
    }
}

/// Decides what a copy makes of each entry, and has the world keep the links on the way to each path.
pub(crate) fn scrub(adapter: &dyn Adapter, inputs: &mut Inputs) {
    let decide = |layer: &Layer| {
        let keys = vendor::keys(&inputs.data.id, layer);
        // One of the maker's own words is nobody's secret, and a blank in its place would be invalid.
        let is_theirs = |entry: Entry| {
            keys[entry.index].zip(entry.text()).is_some_and(|(key, text)| key.has_word(text))
        };
        let handling = |entry| match adapter.handling(entry, inputs) {
            Handling::Replace(_) if is_theirs(entry) => Handling::Keep,
            handling => handling,
        };
        layer.entries().map(handling).collect()
    };
    let Layers { stack, policy, .. } = &inputs.layers;
    let decided: Vec<_> = stack.layers.iter().chain(&policy.layers).map(decide).collect();
    let Layers { stack, policy, .. } = &mut inputs.layers;
    for (layer, handling) in stack.layers.iter_mut().chain(&mut policy.layers).zip(decided) {
        layer.handle(handling);
        let withheld = inputs
            .data
            .settings
            .iter()
            .filter_map(|places| places.withheld.get(&layer.scope))
            .flatten();
        let has = |key: &&String| {
            layer.entries().take(1).flat_map(Entry::children).any(|entry| entry.name() == *key)
        };
        layer.withheld = inputs.world.is_mirror.then(|| withheld.filter(has).cloned().collect());
    }
    if inputs.world.is_mirror {
        return;
    }
    let own = [Some(inputs.layers.folder.join("settings")), inputs.path_of(Place::HostSettings)];
    let own: Vec<_> = own.into_iter().flatten().collect();
    let named: Vec<_> = inputs.layers.stack.bases().chain(adapter.paths(inputs)).collect();
    named.iter().for_each(|path| inputs.world.keep_links(path, &own));
}
