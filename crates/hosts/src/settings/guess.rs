//! Which key a member of a table is, or was most likely meant to be.

use std::collections::BTreeMap;
use std::ops::Range;

use sandtrial_core::text::nearest;

use super::document::{Document, Edit, Mistake, Node, Syntax, Value, quoted};
use super::moving::moved;
use super::schema::{Kind, Meaning, Role, Schema, as_flag};

/// Begins the path of an invented key that means the same in any table.
const ANYWHERE: &str = "**";

/// One table of a document, as its members are read.
pub(super) struct Table<'a> {
    schema: &'static Schema,
    document: &'a Document,
    node: &'a Node,
    /// Its own key, if it has one, and whether it lies under a repeat of the top level.
    key: Option<&'static str>,
    is_repeat: bool,
    /// The last member of each name.
    last: BTreeMap<&'a str, &'a Node>,
}

/// A key, and what keeps the host from reading a member as that key.
type Guess = (Option<&'static str>, Option<Mistake>);

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('.').unwrap_or(("", path))
}

fn mistake(span: &Range<usize>, message: String, fix: String, edit: Option<Edit>) -> Mistake {
    Mistake { span: span.clone(), message, fix, edit, is_fatal: false }
}

impl<'a> Table<'a> {
    pub fn new(
        schema: &'static Schema,
        document: &'a Document,
        node: &'a Node,
        of: &Meaning,
    ) -> Self {
        let members = node.children.iter().map(|child| &document.nodes[*child]);
        let last = members.filter_map(|member| Some((member.key.as_ref()?.0.as_str(), member)));
        let (key, is_repeat) = (of.key, of.under.is_some());
        Self { schema, document, node, key, is_repeat, last: last.collect() }
    }

    pub fn guess(&self, member: &Node) -> Guess {
        let Some((name, span)) = &member.key else { return (None, None) };
        let named = |name| {
            let mut keys = self.schema.rows().map(|row| row.0);
            keys.find(|key| Some(split(key)) == self.key.zip(Some(name)))
        };
        let stray = self.invented(ANYWHERE, name, member);
        match named(name).or_else(|| named("*").filter(|_| stray.is_none())) {
            // Of two members with one key the host reads the last.
            Some(key) if !std::ptr::eq(self.last[name.as_str()], member) => {
                let message = format!("`{name}` is given again below, and only the last counts");
                (Some(key), Some(mistake(span, message, "Merge the two.".to_owned(), None)))
            }
            Some(key) => self.switch_for(key, name, member).unwrap_or((Some(key), None)),
            None => self.unknown(stray.or_else(|| self.meant(name, member)), name, span, member),
        }
    }

    fn is_section(&self) -> bool {
        matches!(
            self.key.and_then(|key| self.schema.kind(key)),
            Some(Kind::Section | Kind::Sections)
        )
    }

    pub fn is_own_section(&self) -> bool {
        self.is_section() && self.schema.own_rows().any(|row| Some(row.0) == self.key)
    }

    fn invented(&self, table: &str, name: &str, member: &Node) -> Option<&'static str> {
        let rows = self.schema.invented.iter().filter(|row| split(row.0) == (table, name));
        let fits =
            |key: &&str| self.schema.kind(key).is_none_or(|kind| resembles(kind, &member.value));
        rows.flat_map(|row| row.1).map(String::as_str).find(fits)
    }

    /// `"sandbox": true` stands for the switch in that section.
    fn switch_for(&self, key: &str, name: &str, member: &Node) -> Option<Guess> {
        let switch = self.schema.own_rows().find(|row| split(row.0) == (key, "enabled"))?.0;
        let on = as_flag(&member.value).filter(|_| self.document.syntax == Syntax::Json)?;
        let section = format!("{{ \"enabled\": {on} }}");
        let message = format!("`{name}` has a value of the wrong kind");
        let (fix, edit) = (format!("Make it {section}."), (member.span.clone(), section));
        let found = Mistake { is_fatal: true, ..mistake(&member.span, message, fix, Some(edit)) };
        Some((Some(switch), Some(found)))
    }

    /// The key that a name which the table does not have was meant to be.
    fn meant(&self, name: &str, member: &Node) -> Option<&'static str> {
        let keys = || self.schema.own_rows();
        let table = self.key.filter(|key| key.is_empty() || keys().any(|row| row.0 == *key))?;
        (is_meant_as_a_key(name) && self.schema.kind(table) != Some(&Kind::Any)).then_some(())?;
        let suitable = || {
            keys()
                .filter(|row| row.2 != Role::Unread && resembles(row.1, &member.value))
                .map(|row| row.0)
        };
        let siblings = || suitable().filter(|key| split(key).0 == table);
        let dotted = || {
            let whole = format!("{table}.{name}");
            suitable().find(|key| *key == whole.trim_start_matches('.'))
        };
        let misplaced = || {
            // A table that holds none of a section's keys only shares its name.
            let inner =
                || member.children.iter().filter_map(|at| self.document.nodes[*at].key.as_ref());
            let fits = |key: &&str| {
                !matches!(self.schema.kind(key), Some(Kind::Section | Kind::Table))
                    || inner().any(|(name, _)| self.schema.kind(&format!("{key}.{name}")).is_some())
            };
            let mut found =
                suitable().filter(|key| split(key).1 == name && !key.contains('*')).filter(fits);
            found
                .next()
                .filter(|_| found.next().is_none() && (name != "enabled" || self.is_section()))
        };
        let misspelt = || {
            let near = nearest(name, siblings().map(|key| split(key).1))?;
            // Outside a section, most keys that we do not know are simply the host's other keys.
            siblings()
                .find(|key| split(key).1 == near)
                .filter(|_| self.is_section() || near.len().abs_diff(name.len()) <= 2)
        };
        self.invented(table, name, member).or_else(dotted).or_else(misplaced).or_else(misspelt)
    }

    /// What to say of a name that the table does not have, and how to mend it.
    fn unknown(
        &self,
        meant: Option<&'static str>,
        name: &str,
        span: &Range<usize>,
        member: &Node,
    ) -> Guess {
        // Under a name that the user chose, a key's path does not say where it goes.
        let movable = meant.filter(|key| !self.is_repeat && !key.contains('*'));
        let moved = || moved(self.document, self.node, member, movable?);

        let is_reported = self.is_own_section() && is_meant_as_a_key(name);
        let (fix, edit) = match meant.map(split) {
            None if !is_reported => return (None, None),
            None => {
                ("Check its spelling against the host's docs; it was not tried.".to_owned(), None)
            }
            Some(("", "")) => ("Move what it holds to the top level.".to_owned(), moved()),
            // A repair must not make two members with one key.
            Some((table, near)) if Some(table) == self.key && self.last.contains_key(near) => {
                (format!("Did you mean `{near}`? Move what it holds into that key."), None)
            }
            Some((table, near)) if Some(table) == self.key => {
                let is_json = self.document.syntax == Syntax::Json;
                let spelt = if is_json { quoted(near) } else { near.to_owned() };
                (format!("Did you mean `{near}`?"), Some((span.clone(), spelt)))
            }
            Some(("", near)) => {
                (format!("Did you mean `{near}`, at the top level? Move it there."), moved())
            }
            Some((table, near)) => {
                (format!("Did you mean `{table}.{near}`? Move it there."), moved())
            }
        };
        let message = format!("`{name}` is not a key that the host is known to read here");
        (meant, Some(mistake(span, message, fix, edit)))
    }
}

/// People write comments as keys.
fn is_meant_as_a_key(name: &str) -> bool {
    !name.starts_with(['_', '$', '/', '#']) && name.len() <= 64
}

/// Whether a value could be a try at this kind.
fn resembles(kind: &Kind, value: &Value) -> bool {
    match kind {
        Kind::Section | Kind::Table | Kind::Again => *value == Value::Table,
        Kind::Flag => as_flag(value).is_some(),
        Kind::Number => matches!(value, Value::Other(_)),
        Kind::Text | Kind::Word(_) => matches!(value, Value::Text(_)),
        Kind::Texts | Kind::Entries => matches!(value, Value::List | Value::Text(_)),
        Kind::Sections => *value == Value::List,
        Kind::Any => true,
    }
}
