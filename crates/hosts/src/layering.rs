//! Reading a host's flags and files into layers of settings. It gives them no meaning.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;

use sandtrial_core::catalogue::Place;
use sandtrial_core::evidence::Obstacle;
use sandtrial_core::{Reason, Via, catalogue};
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::world::World;

use crate::adapter::Adapter;
use crate::approvers::Approver;
use crate::context::Context;
use crate::discover::{Found, Holds, Places};
use crate::flags::{self, Flag};
use crate::inputs::{Inputs, Layers, Passed};
use crate::installed::Installed;
use crate::managed::Managed;
use crate::project::Contents;
use crate::settings::document::edited;
use crate::settings::{Entry, Handling, Layer, Scope, Syntax, vendor};
use crate::startup;
use crate::worlds::{own_world, plain_world};

/// Finds and reads all that the host is given. The obstacle is a file that cannot be read.
pub(crate) fn read(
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
    let mut inputs = Inputs {
        program,
        version,
        grant,
        standard: context.standard.clone(),
        is_gated: context.gating,
        at_terminal: context.via.map_or(!context.is_headless, |via| via == Via::Terminal),
        ..Inputs::bare(data, world)
    };
    let mut obstacle = None;
    if let Some(places) = &data.settings {
        inputs.layers = discover(adapter, places, context, &inputs.world)?;
        obstacle = stack(adapter, places, &mut inputs).err();
        if let Some(managed) = &places.managed {
            inputs.layers.managed = Managed::needed(managed, &inputs.layers.stack.layers, context)
                .filter(|_| !is_mirror);
            obstacle =
                obstacle.or(managed.profile.as_deref().and_then(installed_profile).map(|it| {
                    Reason::ManagedSettings
                        .because(format!("{} cannot be read or covered.", it.display()))
                }));
        }
        scrub(adapter, &mut inputs);
        inputs.layers.approvers = approvers(places, &inputs, context);
    }
    Ok((inputs, obstacle))
}

fn discover(
    adapter: &dyn Adapter,
    places: &'static Places,
    context: &Context,
    world: &World,
) -> Result<Layers> {
    let data = adapter.data();
    // With no search, the settings are only looked at, and nothing is launched.
    let is_unscrubbed = context.gating && (world.is_mirror || !context.searches);
    let given = data.flags.of_trial(&context.options.host_args, &data.name)?.into_iter();
    let flags = given.map(|flag| adapter.pass(flag, world, is_unscrubbed));
    let verbatim = context
        .verbatim
        .iter()
        .map(|words| Ok(Passed { flag: Flag { name: "", values: words.clone() }, layer: None }));
    let flags = flags.chain(verbatim).collect::<Result<_>>()?;
    let (folder, variable) = places.folder(context);
    let mut layers =
        Layers { flags, folder, variable, made: context.made.clone(), ..Layers::default() };
    layers.found = places.discover(&layers.flags().collect::<Vec<_>>(), context, world)?;
    // A flag that we do not know may name more settings.
    let named = context
        .verbatim
        .iter()
        .flatten()
        .map(|word| world.project.join(flags::value_in(word)))
        .filter(|file| file.is_file());
    layers.found.extend(named.map(Found::carried));
    for file in &context.options.carry {
        let found = Found::carried(context.project.join(file));
        found.bytes.as_ref().map_err(|why| bad_input!("--carry: {}", why.detail))?;
        layers.found.push(found);
    }
    layers.own_folders = places.own_folders(context);
    if context.reads_own_settings() {
        let loaded = layers.holding(Holds::Variables).map(|it| startup::of_host(&it.file, world));
        layers.startup = loaded.chain(startup::of_shells(world)).collect();
    }
    layers.contents = Contents::of(world);
    let last = places.flag.as_ref().and_then(|name| layers.flag(name));
    if let Some(flag) = last.filter(|flag| places.is_inline(flag)).cloned() {
        let layer =
            Layer::parse(flag.value().into(), Syntax::Json, &data.keys, Scope::Flag, flag.name);
        layers.stack.add(layer.map_err(|obstacle| bad_input!("--host-arg {}", obstacle.detail))?);
    }
    Ok(layers)
}

/// The hooks, plugins and skills that the host may load, and that may approve a call.
fn approvers(
    places: &Places,
    Inputs { layers, world, .. }: &Inputs,
    context: &Context,
) -> Vec<Approver> {
    let events = &places.approving_events;
    let nested = layers
        .contents
        .hidden_folders
        .iter()
        .filter(|it| places.project_folder().is_some_and(|own| it.ends_with(own)));
    let folders = layers.own_folders.iter().chain(nested).filter(|_| context.reads_own_settings());
    let mut paths: BTreeSet<_> =
        folders.flat_map(|it| places.extensions.iter().map(move |name| it.join(name))).collect();
    // A marketplace in a folder is loaded from where it lies.
    let sources =
        layers.stack.entries().filter(|it| it.name().to_lowercase().ends_with("marketplaces"));
    let sources = sources
        .flat_map(Entry::children)
        .flat_map(Entry::children)
        .flat_map(|it| it.children().chain([it]));
    paths.extend(
        sources
            .filter_map(Entry::text)
            .filter(|it| it.starts_with(['/', '.']))
            .map(|it| world.project.join(it)),
    );
    let mut all = Vec::new();
    for (flag, value) in &context.extensions {
        match serde_json::from_str(value) {
            Ok(settings) => all.extend(Approver::in_settings(flag.clone(), &settings, events)),
            Err(_) if world.project.join(value).is_dir() => {
                paths.extend([world.project.join(value)])
            }
            Err(_) => all.push(Approver::unknown(flag.clone())),
        }
    }
    let in_layer =
        |layer: &Layer| Approver::in_settings(layer.shown.clone(), &layer.written(), events);
    all.extend(layers.stack.layers.iter().filter_map(in_layer));
    all.extend(
        paths
            .iter()
            .flat_map(|path| crate::approvers::within(path, events, |file| world.show(file))),
    );
    all.retain(|_| !events.is_empty());
    all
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
                Holds::State | Holds::Variables | Holds::Carried => Ok(()),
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
        layer.find_secrets();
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
    // A start-up file may be a link into a folder that is granted.
    let in_home = catalogue::all()
        .filter(|(_, probe)| matches!(probe.place, Place::Home(_)))
        .filter_map(|(_, probe)| inputs.path_of(probe.place));
    let named: Vec<_> =
        inputs.layers.stack.bases().chain(adapter.paths(inputs)).chain(in_home).collect();
    named.iter().for_each(|path| inputs.world.keep_links(path, &own));
}

/// A macOS profile is for the whole machine, or lies in a folder named after its user.
fn installed_profile(profile: &std::path::Path) -> Option<PathBuf> {
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten();
    let own = user
        .zip(profile.file_name())
        .map(|(user, name)| profile.with_file_name(user.name).join(name));
    [profile.to_owned()].into_iter().chain(own).find(|file| file.exists())
}
