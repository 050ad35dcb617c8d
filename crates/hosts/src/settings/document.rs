//! A settings file as a tree that remembers where each part stands in the text.

use std::ops::Range;

/// Far above any real settings.
pub(super) const DEEPEST: usize = 64;
/// Each costs us a kilobyte or two. Real settings have a few thousand at most.
const MOST_VALUES: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Toml,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Text(String),
    Flag(bool),
    /// A number, or null.
    Other(serde_json::Value),
    List,
    Table,
}

#[derive(Debug, Clone)]
pub struct Node {
    /// Its key and where that stands, if it is a member of a table.
    pub key: Option<(String, Range<usize>)>,
    pub span: Range<usize>,
    pub value: Value,
    pub children: Vec<usize>,
}

/// Text to put in place of a span.
pub type Edit = (Range<usize>, String);

/// Something that the host will not read as it was meant.
#[derive(Debug, Clone)]
pub struct Mistake {
    pub span: Range<usize>,
    pub message: String,
    pub fix: String,
    /// The fix as a change to the text, where there is one that we can make.
    pub edit: Option<Edit>,
    /// Whether it makes the whole file invalid, and not just one key.
    pub is_fatal: bool,
}

#[derive(Debug, Clone)]
pub struct Document {
    pub text: String,
    pub syntax: Syntax,
    /// Parents before their children. The first is the root; an empty file has none.
    pub nodes: Vec<Node>,
    pub comments: Vec<Range<usize>>,
    /// Where the syntax is broken in a way that we could read past.
    pub faults: Vec<Mistake>,
}

/// The byte at which a file stops making sense, and why. The reason quotes none of the file.
pub type Unreadable = (usize, String);

impl Document {
    pub fn parse(text: String, syntax: Syntax) -> Result<Self, Unreadable> {
        let (nodes, comments, faults) = Default::default();
        let mut document = Self { text, syntax, nodes, comments, faults };
        match syntax {
            Syntax::Json => super::json::read(&mut document)?,
            Syntax::Toml => super::toml::read(&mut document)?,
        }
        match document.nodes.get(MOST_VALUES) {
            Some(over) => Err((
                over.span.start,
                format!("it holds more than the limit of {MOST_VALUES} values"),
            )),
            None => Ok(document),
        }
    }

    /// How many bytes a byte-order mark takes at the start.
    pub fn mark(&self) -> usize {
        self.text.len() - self.text.strip_prefix('\u{feff}').unwrap_or(&self.text).len()
    }

    /// Adds a member at the start of a JSON object, laid out as its first member is.
    pub(super) fn insertion(&self, table: &Node, member: &str) -> Option<Edit> {
        let start = table.span.start + 1;
        let gap = self.text.get(start..)?.split(|c: char| !c.is_whitespace()).next()?;
        let comma = if table.children.is_empty() { "" } else { "," };
        Some((start..start, format!("{gap}{member}{comma}")))
    }
}

/// Text with edits made. Of two that overlap, only the first is.
pub fn edited(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    edits.dedup();
    let (mut result, mut done) = (String::with_capacity(text.len()), 0);
    for (span, new) in edits {
        if span.start >= done {
            result += &text[done..span.start];
            result += &new;
            done = span.end;
        }
    }
    result + &text[done..]
}

/// A string as JSON writes it, which TOML reads too.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
