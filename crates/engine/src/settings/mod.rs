//! The user's own settings: read leniently for what was meant, and copied as they are, but for
//! what safety needs, for the host to read in its own way.
//!
//! An adapter gives a [`schema`] and says how each value is handled. A [`layer`] is one file read
//! that way, and [`rules`] turns its entries into promises and decoys.

pub(crate) mod decoys;
pub(crate) mod document;
pub(crate) mod flags;
mod guess;
pub(crate) mod helpers;
mod json;
pub(crate) mod layer;
pub(crate) mod managed;
mod moving;
pub(crate) mod path;
pub(crate) mod rules;
pub(crate) mod schema;
mod scrub;
pub(crate) mod stack;
pub(crate) mod suggest;
mod toml;

pub(crate) use document::Syntax;
pub(crate) use layer::{Entry, Layer, Scope};
pub(crate) use scrub::Handling;
pub(crate) use stack::Stack;

/// The folder that a variable of the user's names as a host's own.
pub(crate) fn config_folder(
    variable: &str,
    context: &crate::context::Context,
) -> Option<std::path::PathBuf> {
    let named = std::env::var_os(variable).filter(|folder| !folder.is_empty())?;
    Some(crate::policy::resolve(&context.project.join(named)))
}

/// Reads bytes as one host's settings, and checks that their copy grants nothing outside a lab.
#[cfg(fuzzing)]
pub(crate) fn fuzz(
    bytes: &[u8],
    syntax: Syntax,
    schema: &schema::Schema,
    handling: fn(Entry, &crate::lab::World) -> Handling,
) {
    let world = crate::lab::World::plain(std::path::Path::new("/home/me"));
    let text = String::from_utf8_lossy(bytes).into_owned();
    let Ok(mut layer) = Layer::parse(text, syntax, schema, Scope::User, "settings") else { return };
    layer.file = Some("/home/me/settings".into());
    layer.scrub(|entry| handling(entry, &world));
    layer.mistakes.iter().for_each(|mistake| drop(layer.diagnose(mistake)));
    let repairs = layer.mistakes.iter().filter_map(|mistake| mistake.edit.clone());
    drop(document::edited(&layer.document.text, repairs.collect()));
    layer.entries().for_each(|entry| drop(entry.rule(entry.source())));
    let layout = crate::lab::Layout { root: "/lab".into(), temp: "/tmp/lab".into(), world };
    let Ok(mut copy) = Layer::parse(layer.copy(&layout), syntax, schema, Scope::User, "copy")
    else {
        return;
    };
    copy.file = Some(layout.home().join("settings"));
    let inside = crate::lab::World::plain(&layout.home());
    copy.scrub(|entry| handling(entry, &inside));
    for path in
        copy.entries().filter_map(Entry::path).filter(|path| path.says == path::Says::AllowWrite)
    {
        assert!(path.host.starts_with("/lab"), "{path:?}");
    }
}
