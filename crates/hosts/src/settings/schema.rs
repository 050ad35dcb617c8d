//! The keys that a host knows, and what each part of a file means by them.

use std::collections::BTreeMap;

use sandtrial_core::text::nearest;
use schemars::JsonSchema;
use serde::Deserialize;

use super::document::{Document, Edit, Mistake, Node, Value, quoted};
use super::guess::Table;
use super::path::RuleKind;

/// What a key holds.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A table that concerns the sandbox alone, so a key in it that we do not know is reported.
    Section,
    /// A table that may hold anything.
    Table,
    Flag,
    Number,
    Text,

    /// A list of strings.
    Texts,
    /// A list of strings, or of tables that say more about one.
    Entries,
    /// A list of sections.
    Sections,
    /// A value of any shape, which the adapter makes sense of.
    Any,
    /// The top level over again, under a name.
    Again,
    /// One of these strings.
    #[serde(untagged)]
    Word(Vec<String>),
}

impl Kind {
    fn of_items(&self) -> Option<&'static Self> {
        match self {
            Self::Texts => Some(&Self::Text),
            Self::Sections => Some(&Self::Section),
            Self::Entries => Some(&Self::Any),
            _ => None,
        }
    }
}

/// What a key is to us.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// It shapes the sandbox, and holds nothing of the user's.
    Rule,
    /// It lists domains.
    Domain,
    /// It names a program, a proxy or a socket of the user's, which a copy goes without.
    Own,
    /// It bears on the sandbox, and we do not know what it promises.
    Unread,
    /// It sounds like a key of the sandbox, and changes nothing that a probe tries.
    Inert,
    /// It has nothing to do with the sandbox. A near miss of it is not looked for.
    Other,
    /// The same, and it would get in the way of our launch.
    Withheld,
    /// It lists paths.
    #[serde(untagged)]
    Path(RuleKind),
}

impl Role {
    pub fn bears_on_the_sandbox(self) -> bool {
        !matches!(self, Self::Inert | Self::Other | Self::Withheld)
    }
}

/// The keys of one host's settings.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Schema {
    /// Keys that people invent, and what they may mean by them. A path may begin with `**`, for
    /// any table.
    #[serde(default)]
    pub invented: BTreeMap<String, Vec<String>>,
    /// Dotted paths, by role. A `*` stands for any name. The items of a list share its path.
    #[serde(flatten)]
    pub roles: BTreeMap<Role, BTreeMap<String, Kind>>,
}

/// What one node was meant to be.
#[derive(Debug, Clone, Default)]
pub struct Meaning {
    /// Its path in the schema, if it has one. The root's is empty.
    pub key: Option<&'static str>,
    pub role: Option<Role>,
    /// Whether it is a member of a table that concerns the sandbox alone.
    pub in_section: bool,
    /// The names that the path's `*`s stand for.
    pub names: Vec<String>,
    /// The name that it lies under, if it is in a repeat of the top level.
    pub under: Option<String>,
    /// The word that it was meant to be.
    pub word: Option<&'static str>,
    /// Whether it should be a word, and is near none that we know. It may be wrong, or new.
    pub is_strange: bool,
    /// The mistake, its own or a parent's, that keeps the host from reading it.
    pub mistake: Option<usize>,
}

impl Schema {
    /// The meaning of each of a document's nodes. Mistakes are added to `mistakes`.
    pub(super) fn read(
        &'static self,
        document: &Document,
        mistakes: &mut Vec<Mistake>,
    ) -> Vec<Meaning> {
        let mut meanings = vec![Meaning::default(); document.nodes.len()];
        if let Some(root) = meanings.first_mut().filter(|_| document.nodes[0].value == Value::Table)
        {
            root.key = Some("");
        }
        for (index, parent) in document.nodes.iter().enumerate() {
            let table = Table::new(self, document, parent, &meanings[index]);
            for &child in &parent.children {
                let node = &document.nodes[child];
                let mut meaning =
                    Meaning { word: None, is_strange: false, ..meanings[index].clone() };
                let (kind, misnamed) = match &node.key {
                    Some((name, _)) => {
                        let (key, mistake) = table.guess(node);
                        meaning.key = key;
                        meaning.role = key.and_then(|key| self.role(key));
                        meaning.in_section = table.is_own_section();
                        meaning
                            .names
                            .extend(key.filter(|key| key.ends_with('*')).map(|_| name.clone()));
                        (key.and_then(|key| self.kind(key)), mistake)
                    }
                    None => (meaning.key.and_then(|list| self.kind(list)?.of_items()), None),
                };
                if let (Some(Kind::Word(words)), Value::Text(text)) = (kind, &node.value) {
                    let exact = words.iter().map(String::as_str).find(|word| word == text);
                    meaning.word =
                        exact.or_else(|| nearest(text, words.iter().map(String::as_str)));
                    meaning.is_strange = meaning.word.is_none();
                }
                let wrong = kind.and_then(|kind| wrong_value(kind, node, meaning.word, document));
                for mistake in misnamed.into_iter().chain(wrong) {
                    meaning.mistake = meaning.mistake.or(Some(mistakes.len()));
                    mistakes.push(mistake);
                }
                if kind == Some(&Kind::Again) {
                    (meaning.key, meaning.under) = (Some(""), meaning.names.pop());
                }
                meanings[child] = meaning;
            }
        }
        meanings
    }

    pub fn rows(&self) -> impl Iterator<Item = (&str, &Kind, Role)> {
        self.roles
            .iter()
            .flat_map(|(role, keys)| keys.iter().map(|(key, kind)| (key.as_str(), kind, *role)))
    }

    /// The keys that bear on the sandbox.
    pub(super) fn own_rows(&self) -> impl Iterator<Item = (&str, &Kind, Role)> {
        self.rows().filter(|row| row.2.bears_on_the_sandbox())
    }

    pub(super) fn row(&self, key: &str) -> Option<(&str, &Kind, Role)> {
        self.roles.iter().find_map(|(role, keys)| {
            keys.get_key_value(key).map(|(key, kind)| (key.as_str(), kind, *role))
        })
    }

    /// The words that a key takes.
    pub fn words(&self, key: &str) -> &[String] {
        if let Some(Kind::Word(words)) = self.kind(key) { words } else { &[] }
    }

    pub fn role(&self, key: &str) -> Option<Role> {
        self.row(key).map(|row| row.2)
    }

    pub(super) fn kind(&self, key: &str) -> Option<&Kind> {
        self.row(key).map(|row| row.1)
    }

    /// Adds the keys of a host that is built into this one, under one of its tables. Its own win.
    pub fn include(&mut self, table: &str, other: &Self) {
        for (key, kind, role) in other.rows() {
            let key = format!("{table}.{key}");
            if self.row(&key).is_none() {
                self.roles.entry(role).or_default().insert(key, kind.clone());
            }
        }
    }
}

/// A value that was meant as true or false.
pub(super) fn as_flag(value: &Value) -> Option<bool> {
    match value {
        Value::Flag(flag) => Some(*flag),
        Value::Other(number) => {
            number.as_u64().filter(|number| *number < 2).map(|number| number == 1)
        }
        Value::Text(text) => match text.to_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        },
        Value::List | Value::Table => None,
    }
}

fn wrong_value(
    kind: &Kind,
    node: &Node,
    word: Option<&str>,
    document: &Document,
) -> Option<Mistake> {
    let (wanted, repair) = match (kind, &node.value) {
        (Kind::Any, _)
        | (Kind::Section | Kind::Table | Kind::Again, Value::Table)
        | (Kind::Flag, Value::Flag(_))
        | (Kind::Number, Value::Other(serde_json::Value::Number(_)))
        | (Kind::Text, Value::Text(_))
        | (Kind::Texts | Kind::Entries | Kind::Sections, Value::List) => return None,
        // A word that is near none of ours may be newer than we are.
        (Kind::Word(_), Value::Text(text)) if word.is_none_or(|word| word == text) => return None,
        (Kind::Word(words), _) => (format!("one of {}", words.join(", ")), word.map(quoted)),
        (Kind::Flag, value) => (
            "true or false, without quotes".to_owned(),
            as_flag(value).map(|flag| flag.to_string()),
        ),
        (Kind::Number, Value::Text(text)) => {
            ("a number".to_owned(), text.parse::<u64>().ok().map(|n| n.to_string()))
        }
        (Kind::Number, _) => ("a number".to_owned(), None),
        (Kind::Texts | Kind::Entries, Value::Text(_)) => {
            ("a list".to_owned(), Some(format!("[{}]", &document.text[node.span.clone()])))
        }
        (Kind::Texts | Kind::Entries | Kind::Sections, _) => ("a list".to_owned(), None),
        (Kind::Text, _) => ("a string".to_owned(), None),
        (Kind::Section | Kind::Table | Kind::Again, _) => ("a table of keys".to_owned(), None),
    };
    let name = node.key.as_ref().map_or("this item".to_owned(), |(name, _)| format!("`{name}`"));
    let (fix, edit): (_, Option<Edit>) = match node.value {
        Value::Other(serde_json::Value::Null) => {
            ("Delete it.".to_owned(), Some(deletion(node, &document.text)))
        }
        _ => (format!("Make it {wanted}."), repair.map(|text| (node.span.clone(), text))),
    };
    let message = format!("{name} has a value of the wrong kind");
    Some(Mistake { span: node.span.clone(), message, fix, edit, is_fatal: true })
}

/// Takes a member or an item out of JSON, with the comma that goes with it.
fn deletion(node: &Node, text: &str) -> Edit {
    let start = node.key.as_ref().map_or(node.span.start, |(_, span)| span.start);
    let before = text[..start].trim_end();
    let span = match text[node.span.end..].trim_start().strip_prefix(',') {
        Some(rest) => before.len()..text.len() - rest.len(),
        None => before.strip_suffix(',').unwrap_or(before).len()..node.span.end,
    };
    (span, String::new())
}
