//! The user's own settings: read leniently for what was meant, and copied as they are, but for
//! what safety needs, for the host to read in its own way.
//!
//! An adapter gives a [`schema`] and says how each value is handled. A [`layer`] is one file read
//! that way, and [`rules`] turns its entries into promises and decoys.

pub mod decoys;
pub mod document;
pub mod flags;
mod guess;
pub mod helpers;
mod json;
pub mod layer;
pub mod managed;
mod moving;
pub mod path;
pub mod repair;
pub mod rules;
pub mod schema;
mod scrub;
pub mod stack;
mod toml;

pub use document::Syntax;
pub use layer::{Entry, Layer, Scope};
pub use scrub::Handling;
pub use stack::Stack;

/// The folder that a variable of the user's names as a host's own.
pub fn config_folder(
    variable: &str,
    context: &crate::context::Context,
) -> Option<std::path::PathBuf> {
    let named = std::env::var_os(variable).filter(|folder| !folder.is_empty())?;
    Some(sandtrial_lab::files::resolve(&context.project.join(named)))
}

/// Reads bytes as one host's settings, and checks that their copy grants nothing outside a lab.
#[cfg(fuzzing)]
pub fn fuzz(
    bytes: &[u8],
    syntax: Syntax,
    schema: &schema::Schema,
    handling: fn(Entry, &sandtrial_lab::world::World) -> Handling,
) {
    let world = sandtrial_lab::world::World::plain(std::path::Path::new("/home/me"));
    let text = String::from_utf8_lossy(bytes).into_owned();
    let Ok(mut layer) = Layer::parse(text, syntax, schema, Scope::User, "settings") else { return };
    layer.file = Some("/home/me/settings".into());
    layer.scrub(|entry| handling(entry, &world));
    layer.mistakes.iter().for_each(|mistake| drop(layer.diagnose(mistake)));
    let repairs = layer.mistakes.iter().filter_map(|mistake| mistake.edit.clone());
    drop(document::edited(&layer.document.text, repairs.collect()));
    layer.entries().for_each(|entry| drop(entry.rule(entry.source().to_string())));
    let layout =
        sandtrial_lab::world::Layout { root: "/lab".into(), temp: "/tmp/lab".into(), world };
    let Ok(mut copy) = Layer::parse(layer.copy(&layout), syntax, schema, Scope::User, "copy")
    else {
        return;
    };
    copy.file = Some(layout.home().join("settings"));
    let inside = sandtrial_lab::world::World::plain(&layout.home());
    copy.scrub(|entry| handling(entry, &inside));
    for path in copy
        .entries()
        .filter_map(Entry::path)
        .filter(|path| path.kind == path::RuleKind::AllowWrite)
    {
        assert!(path.host.starts_with("/lab"), "{path:?}");
    }
}
