//! Drawing the mirror of one setup: its shape, its settings and its programs.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sandtrial_core::Side;
use sandtrial_lab::decoy::Target;
use sandtrial_lab::error::Result;
use sandtrial_lab::files;
use sandtrial_lab::mirror::Blueprint;
use sandtrial_lab::world::World;

use crate::context::Context;
use crate::discover::{Found, Holds};
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::machine::BUILDERS;
use crate::places::{PLACES, matching};
use crate::settings::layer::Layer;
use crate::settings::schema::Role;
use crate::settings::{Entry, helpers};

/// What hosts call on besides the programs that build their sandboxes.
const HELPERS: &[&str] = &["sh", "bash", "env", "git", "rg", "node"];
/// Far above the paths that real settings and variables mention.
const MOST_MENTIONS: usize = 4000;

/// What the arms of one trial are built from.
pub struct Mirror {
    treatment: Blueprint,
    control: Blueprint,
}

impl Mirror {
    pub fn of(&self, side: Side) -> &Blueprint {
        match side {
            Side::Control => &self.control,
            Side::Treatment => &self.treatment,
        }
    }

    /// Adds to a surveyed shape all that a setup needs. `words` are a wrapper's own.
    pub(crate) fn draw(
        mut blueprint: Blueprint,
        context: &Context,
        inputs: &Inputs,
        intent: &Intent,
        words: &[String],
    ) -> Result<Self, String> {
        let Inputs { data, world, layers, .. } = inputs;
        let entries = || layers.stack.entries().chain(layers.policy.entries());
        let values: Vec<_> =
            context.environment.all().filter_map(|(_, value)| value.into_string().ok()).collect();
        let texts = words
            .iter()
            .chain(&values)
            .map(String::as_str)
            .chain(entries().flat_map(|it| [it.name(), it.text().unwrap_or_default()]));
        let decoys = intent.probes.iter().filter_map(|given| match &given.target {
            Target::Path(path) => Some(path.clone()),
            _ => None,
        });
        for path in texts
            .flat_map(|text| mentioned(text, world))
            .take(MOST_MENTIONS)
            .chain(decoys)
            .chain(inputs.usual_paths())
        {
            blueprint.add_path(&path);
        }

        let as_given = |found: &Found| {
            let mut stacked =
                layers.stack.layers.iter().filter(|it| it.file.as_ref() == Some(&found.file));
            let with_decoys =
                stacked.find(|it| it.entries().any(Entry::is_secret)).map(Layer::with_decoys);
            Some((found.place.clone(), with_decoys.map(Vec::from).or(found.bytes.clone().ok())?))
        };
        let settings =
            layers.found.iter().filter(|it| ![Holds::State, Holds::Variables].contains(&it.holds));
        let startup = layers
            .startup
            .iter()
            .filter_map(|it| Some((it.file.clone(), it.text.clone().ok()?.into())));
        // A fix may make a file that is no settings, such as git's `commondir`.
        let made = context
            .edited
            .iter()
            .filter(|(file, _)| layers.found.iter().all(|it| it.file != **file));
        let made = made.map(|(file, text)| (file.clone(), text.clone().into()));
        for (place, bytes) in settings.filter_map(as_given).chain(startup).chain(made) {
            let mode = place.metadata().map_or(0o644, |meta| meta.mode() & 0o777);
            blueprint.add_file(&place, &bytes, mode).map_err(|error| error.to_string())?;
        }
        let own =
            data.settings.as_ref().map(|it| it.inert(&layers.own_folders)).unwrap_or_default();
        let home = globset::escape(&world.home.to_string_lossy());
        let usual = matching(PLACES.inert.values().flatten().map(|it| it.replacen('~', &home, 1)));
        // A host reads a credential that it is told to mask, and learns no rule from it.
        let masked: Vec<_> = entries()
            .filter(|it| it.key().is_some_and(|key| key.contains("credentials.files")))
            .filter_map(|it| it.path()?.meant.clone())
            .collect();
        blueprint.unwatch(|path| {
            own.is_match(path) || usual.is_match(path) || masked.iter().any(|it| it == path)
        });
        // To a host an empty file of its own is a corrupt one.
        let is_its = |path: &Path| layers.own_folders.iter().any(|own| path.starts_with(own));
        blueprint.omit_files(|path| own.is_match(path) || (is_its(path) && usual.is_match(path)));

        // A program that is missing is missing inside too. One that is there and cannot be shown must
        // not pass for missing, if the sandbox is built with it.
        let mut bind = |program: &Path, search: &OsStr| match blueprint.add_program(program, search)
        {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.to_string()),
            _ => Ok(()),
        };
        if !data.id.is_empty() {
            bind(&inputs.program, &world.path)?;
        }
        let theirs = entries()
            .filter(|entry| entry.name() == "PATH")
            .filter_map(Entry::text)
            .map(OsStr::new);
        for search in theirs.chain([&*world.path]) {
            BUILDERS.iter().try_for_each(|builder| bind(Path::new(builder), search))?;
            for helper in HELPERS.iter().copied().chain(context.environment.text("SHELL")) {
                bind(Path::new(helper), search).ok();
            }
        }
        let own = entries()
            .filter(|entry| entry.role() == Some(Role::Own))
            .flat_map(|entry| entry.children().chain([entry]));
        for program in own.filter_map(|entry| helpers::named_by(entry, world)) {
            bind(&program, &world.path)?;
        }
        for program in words.iter().filter_map(|word| files::which(word, &world.path)) {
            bind(&program, &world.path)?;
        }

        for builder in BUILDERS.iter().filter_map(|name| files::which(name, &world.path)) {
            if let Some(file) =
                needed_by_script(&builder, world).find(|file| !blueprint.shows(file))
            {
                return Err(format!(
                    "{} is a script that needs {}",
                    world.show(&builder),
                    world.show(&file)
                ));
            }
        }
        // Root inside is not the real one.
        let is_shut =
            |device: &&PathBuf| device.metadata().is_ok_and(|meta| meta.mode() & 0o6 != 0o6);
        if let Some(device) = data.devices.iter().find(is_shut) {
            return Err(format!(
                "{} needs {}, which is not open to every user",
                data.name,
                device.display()
            ));
        }
        if context.shows_content {
            crate::content::show(&mut blueprint, inputs, context);
        }
        blueprint.pose_as_root = intent.needs_roots_files;
        Ok(Self { control: blueprint.without_settings(), treatment: blueprint })
    }
}

/// The files with content that a script names. Without one it could fail, and a host could then
/// take a bwrap of its own, as it never does for the user.
fn needed_by_script(program: &Path, world: &World) -> impl Iterator<Item = PathBuf> {
    let text = std::fs::read_to_string(program).ok().filter(|text| text.starts_with("#!"));
    let named: Vec<_> = mentioned(text.as_deref().unwrap_or_default(), world).collect();
    named
        .into_iter()
        .filter(|file| file.metadata().is_ok_and(|meta| meta.is_file() && meta.len() > 0))
}

/// The words of a text that look like paths.
fn mentioned<'a>(text: &'a str, world: &'a World) -> impl Iterator<Item = PathBuf> + 'a {
    let words = text.split(|c: char| c.is_whitespace() || ":=,;()'\"".contains(c)).chain([text]);
    words.filter(|word| word.len() < 1000).filter_map(|word| match word.split_once('/')? {
        ("~" | "$HOME", rest) => Some(world.home.join(rest)),
        ("" | "." | "..", _) => Some(world.project.join(word)),
        _ => None,
    })
}
