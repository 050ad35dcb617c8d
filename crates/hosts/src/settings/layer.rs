//! One layer of settings: a file or a flag, with what each of its entries was meant to be.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use sandtrial_core::evidence::{Diagnosis, Location, Obstacle, Rule, Source};
use sandtrial_core::{Cause, Reason};
use schemars::JsonSchema;
use serde::Deserialize;

use super::document::{Document, Mistake, Node, Syntax, Unreadable, Value};
use super::path::RulePath;
use super::schema::{Meaning, Role, Schema, as_flag};
use super::scrub::Handling;

/// Where a layer stands, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    System,
    User,
    /// Checked in with the project, and so not the user's own word.
    Project,
    Local,
    Flag,
    Managed,
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone)]
pub struct Layer {
    pub scope: Scope,
    /// The real file. A flag has none.
    pub file: Option<PathBuf>,
    /// Where the host reads it, if that is elsewhere.
    pub place: Option<PathBuf>,
    /// The file or flag as the user would write it.
    pub shown: String,
    pub document: Document,
    /// Broken syntax first, then the rest in the order of the file.
    pub mistakes: Vec<Mistake>,
    pub(super) meanings: Vec<Meaning>,
    pub(super) handling: Vec<Handling>,
    /// The text with whatever may be a secret starred out, byte for byte.
    pub masked: String,
    /// In a mirror, the top-level keys that the host is not given. It gets all else as it is.
    pub withheld: Option<Vec<String>>,
    /// What a mirror has in place of each secret, by its entry.
    pub(super) decoys: BTreeMap<usize, String>,
    /// Where each line begins.
    lines: Vec<usize>,
}

impl Layer {
    /// Reads a layer's text. Until [`Layer::scrub`] says otherwise, every string is blanked.
    pub fn parse(
        text: String,
        syntax: Syntax,
        schema: &'static Schema,
        scope: Scope,
        shown: &str,
    ) -> Result<Self, Obstacle> {
        let lines: Vec<_> =
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let document = Document::parse(text, syntax).map_err(|(at, why): Unreadable| {
            let line = lines.partition_point(|start| *start <= at);
            Reason::SettingsUnreadable.because(format!("{shown}:{line}: {why}."))
        })?;
        let mut mistakes = document.faults.clone();
        let meanings = schema.read(&document, &mut mistakes);
        let (handling, masked, shown) = (Vec::new(), String::new(), shown.to_owned());
        let mut layer = Self {
            scope,
            file: None,
            place: None,
            shown,
            document,
            mistakes,
            meanings,
            handling,
            masked,
            withheld: None,
            decoys: BTreeMap::new(),
            lines,
        };
        layer.scrub(|_| Handling::blank());
        Ok(layer)
    }

    /// The folder that the file lies in.
    pub fn folder(&self) -> Option<&Path> {
        self.place.as_deref().or(self.file.as_deref())?.parent()
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = Entry<'_>> {
        (0..self.meanings.len()).map(move |index| Entry { layer: self, index })
    }

    /// The first mistake that makes the whole file invalid.
    pub fn first_fatal_error(&self) -> Option<&Mistake> {
        self.mistakes.iter().find(|mistake| mistake.is_fatal)
    }

    pub fn diagnose(&self, mistake: &Mistake) -> Diagnosis {
        let whole = if mistake.is_fatal {
            format!(", so the host may drop all of {}", self.shown)
        } else {
            String::new()
        };
        Diagnosis {
            cause: Cause::SettingsMistake,
            message: format!("{}{whole}.", mistake.message),
            fix: mistake.fix.clone(),
            location: self.locate(&mistake.span),
        }
    }

    pub fn line_of(&self, at: usize) -> usize {
        self.lines.partition_point(|start| *start <= at)
    }

    pub fn locate(&self, span: &Range<usize>) -> Option<Location> {
        const AROUND: usize = 60;
        self.file.as_ref()?;
        let (line, masked) = (self.line_of(span.start), &self.masked);
        let start = self.lines[line - 1].max(self.document.mark().min(span.start));
        let end = self.lines.get(line).map_or(masked.len(), |next| next - 1);
        let last = masked.floor_char_boundary(span.end.min(span.start + 2 * AROUND).min(end));
        let from = masked.floor_char_boundary(span.start.saturating_sub(AROUND).max(start));
        let to = masked.floor_char_boundary((last + AROUND).min(end));
        let count = |text: &str| u32::try_from(text.chars().count()).unwrap_or(u32::MAX);
        Some(Location {
            file: self.shown.clone(),
            line: u32::try_from(line).unwrap_or(u32::MAX),
            column: count(&self.document.text[start..span.start]) + 1,
            excerpt: masked[from..to]
                .trim_end()
                .replace(|c: char| c.is_control() || c == '\u{feff}', " "),
            offset: count(&masked[from..span.start]),
            length: count(&masked[span.start..last]),
        })
    }
}

/// One node of a layer.
#[derive(Debug, Clone, Copy)]
pub struct Entry<'a> {
    pub layer: &'a Layer,
    pub(crate) index: usize,
}

impl<'a> Entry<'a> {
    pub fn node(self) -> &'a Node {
        &self.layer.document.nodes[self.index]
    }

    pub fn meaning(self) -> &'a Meaning {
        &self.layer.meanings[self.index]
    }

    /// The key of the schema that it was meant to be.
    pub fn key(self) -> Option<&'static str> {
        self.meaning().key
    }

    pub fn role(self) -> Option<Role> {
        self.meaning().role
    }

    /// Its key as it is spelt.
    pub fn name(self) -> &'a str {
        self.node().key.as_ref().map_or("", |(name, _)| name)
    }

    /// Its string, or the word that it was meant to be.
    pub fn text(self) -> Option<&'a str> {
        let Value::Text(text) = &self.node().value else { return None };
        Some(self.meaning().word.unwrap_or(text))
    }

    pub fn flag(self) -> Option<bool> {
        as_flag(&self.node().value)
    }

    pub fn count(self) -> Option<usize> {
        let Value::Other(number) = &self.node().value else { return None };
        number.as_u64()?.try_into().ok()
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.node().children.iter().map(move |index| Self { index: *index, ..self })
    }

    /// The member that was meant to have this name.
    pub fn member(self, name: &str) -> Option<Self> {
        self.children()
            .filter(|child| child.key().is_some_and(|key| key.rsplit('.').next() == Some(name)))
            .last()
    }

    /// Whether its string is a key or a token.
    pub fn is_secret(self) -> bool {
        self.layer.decoys.contains_key(&self.index)
    }

    pub fn handling(self) -> &'a Handling {
        &self.layer.handling[self.index]
    }

    /// Whether it, or anything in it, is so.
    pub fn holds(self, is_so: &dyn Fn(Self) -> bool) -> bool {
        is_so(self) || self.children().any(|child| child.holds(is_so))
    }

    /// Whether a copy blanks or removes it, or anything in it.
    pub fn is_changed(self) -> bool {
        self.holds(&|entry| match entry.handling() {
            Handling::Remove => true,
            Handling::Replace(new) => entry.text().is_some_and(|text| text != new),
            _ => false,
        })
    }

    /// The path that its string or its key names.
    pub fn path(self) -> Option<&'a RulePath> {
        match self.handling() {
            Handling::Path(path) | Handling::KeyPath(path) => Some(path),
            _ => None,
        }
    }

    /// Whether this entry may lift another: a project's file lifts only its own.
    pub fn may_lift(self, other: Entry) -> bool {
        self.layer.scope != Scope::Project || other.layer.scope == Scope::Project
    }

    /// Why the host would not read this entry: a mistake in its file as a whole, or its own.
    pub fn mistake(self) -> Option<Diagnosis> {
        let own = self.meaning().mistake.map(|index| &self.layer.mistakes[index]);
        self.layer.first_fatal_error().or(own).map(|mistake| self.layer.diagnose(mistake))
    }

    /// The key and the value, where they stand together.
    pub fn span(self) -> Range<usize> {
        let node = self.node();
        let whole = |key: &Range<usize>| {
            if key.end <= node.span.start { key.start..node.span.end } else { key.clone() }
        };
        node.key.as_ref().map_or(node.span.clone(), |(_, key)| whole(key))
    }

    /// The file and line, or the flag.
    pub fn source(self) -> Source {
        let Layer { file, shown, .. } = self.layer;
        let line = self.layer.line_of(self.span().start) as u32;
        file.as_ref().map_or(shown.into(), |_| Source::Line { file: shown.clone(), line })
    }

    pub fn rule(self, text: String) -> Rule {
        Rule {
            text: sandtrial_core::secrets::starred(&text),
            location: self.layer.locate(&self.span()),
            covers: Vec::new(),
            complement: None,
        }
    }

    pub fn diagnosis(
        self,
        cause: Cause,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Diagnosis {
        Diagnosis {
            cause,
            message: message.into(),
            fix: fix.into(),
            location: self.layer.locate(&self.span()),
        }
    }
}
