//! A change to one of the user's files, which `--suggest` may try.

use std::path::PathBuf;

use sandtrial_core::evidence::Diagnosis;

use super::document::{Edit, Mistake};
use super::layer::{Entry, Layer};
use super::scrub::Handling;

/// One change to one of the user's files.
#[derive(Debug, Clone)]
pub struct Repair {
    pub file: PathBuf,
    pub edit: Edit,
    pub what: String,
    /// Whether it matters only once something that the sandbox needs is missing.
    pub fails_closed: bool,
}

impl Repair {
    pub fn new(layer: &Layer, edit: Edit, what: &str) -> Option<Self> {
        let what = format!("{}:{}: {what}", layer.shown, layer.line_of(edit.0.start));
        Some(Self { file: layer.file.clone()?, edit, what, fails_closed: false })
    }

    pub fn failing_closed(self) -> Self {
        Self { fails_closed: true, ..self }
    }

    pub fn of(layer: &Layer, mistake: &Mistake) -> Option<Self> {
        Self::new(layer, mistake.edit.clone()?, &format!("{}. {}", mistake.message, mistake.fix))
    }

    /// Writes an entry's path another way.
    pub fn respelling(entry: Entry, spelt: &str, why: &Diagnosis) -> Option<Self> {
        let node = entry.node();
        let key = node.key.as_ref().filter(|_| matches!(entry.handling(), Handling::KeyPath(_)));
        let span = key.map_or(&node.span, |(_, span)| span).clone();
        Self::new(entry.layer, (span, spelt.to_owned()), &format!("{} {}", why.message, why.fix))
    }

    /// Adds a member at the start of a JSON object, laid out as its first member is.
    pub fn adding(table: Entry, member: &str, what: &str) -> Option<Self> {
        Self::new(table.layer, table.layer.document.insertion(table.node(), member)?, what)
    }
}
