//! The formats of a report, a file each. Whatever a report holds is untrusted text.

mod cxg;
pub mod diff;
mod exposed;
pub mod fleet;
mod html;
pub mod json;
mod judged;
mod junit;
mod markdown;
mod sarif;
mod standard;
pub mod summary;
pub mod text;
pub mod wording;
mod work;

use std::collections::HashMap;
use std::hash::Hash;
use std::io::{self, Write};
use std::path::Path;

use sandtrial_core::report::Report;

type Writer = fn(&Report, &mut dyn Write) -> io::Result<()>;

pub struct Format {
    pub name: &'static str,
    /// The extensions of the files that get this format when none is named.
    extensions: &'static [&'static str],
    /// Whether it holds colours, which are stripped for anything but a terminal.
    pub styled: bool,
    pub write: Writer,
}

const fn plain(name: &'static str, extensions: &'static [&'static str], write: Writer) -> Format {
    Format { name, extensions, styled: false, write }
}

pub const TEXT: &Format = &Format { styled: true, ..plain("text", &["txt"], text::write) };
pub const DETAILS: &Format = &Format { write: text::write_details, ..*TEXT };
pub const JSON: &Format = &plain("json", &["json"], json::pretty);
pub const HTML: &Format = &plain("html", &["html", "htm"], html::write);

pub const FORMATS: &[&Format] = &[
    TEXT,
    JSON,
    &plain("markdown", &["md", "markdown"], markdown::write),
    HTML,
    &plain("sarif", &["sarif", "sarif.json"], sarif::write),
    &plain("junit", &["xml"], junit::write),
    &plain("cxg", &[], cxg::write),
];

impl Format {
    pub fn suits(&self, file: &Path) -> bool {
        let name = file.to_string_lossy().to_lowercase();
        self.extensions.iter().any(|known| name.ends_with(&format!(".{known}")))
    }
}

pub fn for_file(file: &Path) -> &'static Format {
    // From the end, so that `.sarif.json` is not taken for `.json`.
    FORMATS.iter().copied().rfind(|format| format.suits(file)).unwrap_or(TEXT)
}

/// Untrusted text as one clean line.
pub fn line(text: &str) -> String {
    sandtrial_core::text::clean(text).replace('\n', " ")
}

/// The distinct values, in the order that they first appear.
pub fn distinct<T: PartialEq>(values: impl Iterator<Item = T>) -> Vec<T> {
    values.fold(Vec::new(), |mut kept, value| {
        if !kept.contains(&value) {
            kept.push(value);
        }
        kept
    })
}

/// Items with equal keys together, in the order that each key first appears. No set is empty.
pub fn sets<T: Copy, K: Hash + Eq>(
    items: impl Iterator<Item = T>,
    key: impl Fn(T) -> K,
) -> Vec<Vec<T>> {
    let (mut places, mut sets) = (HashMap::new(), Vec::<Vec<T>>::new());
    for item in items {
        let place = *places.entry(key(item)).or_insert(sets.len());
        match sets.get_mut(place) {
            Some(set) => set.push(item),
            None => sets.push(vec![item]),
        }
    }
    sets
}
