//! The user's own settings: read leniently for what was meant, and copied as they are, but for
//! what safety needs, for the host to read in its own way.
//!
//! A host's [`schema`] gives each key a role, and a [`layer`] is one file read that way.

pub mod document;
pub mod edit;

pub mod globs;
mod guess;
pub mod helpers;
mod json;
pub mod layer;

mod moving;
pub mod path;
pub mod repair;

pub mod schema;
mod scrub;
pub mod secrets;
pub mod stack;
mod toml;
pub mod vendor;

pub use document::Syntax;
pub use layer::{Entry, Layer, Scope};
pub use scrub::Handling;
pub(crate) use scrub::is_plain;
pub use stack::Stack;
