//! Changing a settings file in place, so that its comments, order and format stay.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use super::document::{Document, Syntax};
use super::{Entry, Layer};

/// One step on the way from a file's root to a value.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Key(String),
    Index(usize),
}

pub type Address = Vec<Part>;

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Set(Vec<String>, Value),
    /// Add to a list, making it if need be.
    Add(Vec<String>, Value),
    Remove(Address),
}

impl Layer {
    /// Every entry but the root, each before those that it holds.
    pub fn addressed(&self) -> Vec<(Address, Entry<'_>)> {
        fn walk<'a>(above: &Address, entry: Entry<'a>, all: &mut Vec<(Address, Entry<'a>)>) {
            for (index, child) in entry.children().enumerate() {
                let part = child
                    .node()
                    .key
                    .as_ref()
                    .map_or(Part::Index(index), |(name, _)| Part::Key(name.clone()));
                let address = [&above[..], &[part]].concat();
                all.push((address.clone(), child));
                walk(&address, child, all);
            }
        }
        let mut all = Vec::new();
        self.entries().take(1).for_each(|root| walk(&Vec::new(), root, &mut all));
        all
    }
}

impl Document {
    /// The text with these changes, or nothing if it cannot be read as a whole.
    pub fn changed(&self, changes: &[Change]) -> Option<String> {
        // From the end, so that no removal moves what another names.
        let mut ordered: Vec<_> = changes.iter().collect();
        ordered.sort_by_key(|change| {
            std::cmp::Reverse(if let Change::Remove(at) = change { Some(at) } else { None })
        });
        let mut seen = Vec::new();
        ordered.retain(|change| {
            !seen.contains(change) && {
                seen.push(*change);
                true
            }
        });
        let (mark, text) = self.text.split_at(self.mark());
        let new = match self.syntax {
            Syntax::Json => {
                let root = CstRootNode::parse(text, &ParseOptions::default()).ok()?;
                ordered.iter().for_each(|change| _ = in_json(&root, change));
                root.to_string()
            }
            Syntax::Toml => {
                let mut root: DocumentMut = text.parse().ok()?;
                ordered.iter().for_each(|change| _ = in_toml(&mut root, change));
                // Its lines come back with LF. Where a file mixes endings, those in a string must stay.
                let (new, lines) =
                    (self.with_comments(root.to_string()), text.matches('\n').count());
                if lines > 0 && text.matches("\r\n").count() == lines {
                    new.replace("\r\n", "\n").replace('\n', "\r\n")
                } else {
                    new
                }
            }
        };
        Some(format!("{mark}{new}"))
    }

    /// A comment goes with the key or table that it stands by. Each such comment is put back, above
    /// the next line of the old text that is still there.
    fn with_comments(&self, mut new: String) -> String {
        let Ok(parsed) = Self::parse(new.clone(), Syntax::Toml) else { return new };
        let mut kept: Vec<_> =
            parsed.comments.iter().map(|span| parsed.text[span.clone()].trim_end()).collect();
        for span in &self.comments {
            let comment = self.text[span.clone()].trim_end();
            if let Some(at) = kept.iter().position(|it| *it == comment) {
                kept.remove(at);
                continue;
            }
            let below =
                self.text[span.end..].lines().skip(1).filter(|line| !line.trim().is_empty());
            let places = below.filter_map(|line| format!("\n{new}").find(&format!("\n{line}\n")));
            let placed = places.map(|at| format!("{}{comment}\n{}", &new[..at], &new[at..])).next();
            let means = |text: &str| text.parse::<toml::Table>().ok();
            let end = if new.is_empty() || new.ends_with('\n') { "" } else { "\n" };
            new = placed
                .filter(|it| means(it) == means(&new))
                .unwrap_or_else(|| format!("{new}{end}{comment}\n"));
        }
        new
    }
}

fn in_json(root: &CstRootNode, change: &Change) -> Option<()> {
    match change {
        Change::Set(keys, value) | Change::Add(keys, value) => {
            let (name, above) = keys.split_last()?;
            let or_new = |table: &CstObject, name: &str| {
                member(table, name).unwrap_or_else(|| table.append(name, CstInputValue::Null))
            };
            let table = above.iter().fold(root.object_value_or_set(), |table, key| {
                or_new(&table, key).object_value_or_set()
            });
            let member = or_new(&table, name);
            if let Change::Add(..) = change {
                let list = member.array_value_or_set();
                if !list.elements().iter().any(|item| is(item, value)) {
                    list.append(json_value(value));
                }
            } else if !member.value().is_some_and(|old| is(&old, value)) {
                member.set_value(json_value(value));
            }
        }
        Change::Remove(address) => {
            let (last, above) = address.split_last()?;
            let holder = above.iter().try_fold(root.value()?, |node, part| match part {
                Part::Key(name) => member(&node.as_object()?, name)?.value(),
                Part::Index(index) => node.as_array()?.elements().into_iter().nth(*index),
            })?;
            match last {
                Part::Key(name) => member(&holder.as_object()?, name)?.remove(),
                Part::Index(index) => {
                    holder.as_array()?.elements().into_iter().nth(*index)?.remove()
                }
            }
        }
    }
    Some(())
}

/// Of a key that is written twice, hosts read the last.
fn member(table: &CstObject, name: &str) -> Option<CstObjectProp> {
    let is_named = |member: &CstObjectProp| {
        member.name().is_some_and(|own| own.decoded_value().is_ok_and(|own| own == name))
    };
    table.properties().into_iter().rfind(is_named)
}

fn is(node: &jsonc_parser::cst::CstNode, value: &Value) -> bool {
    serde_json::from_str::<Value>(&node.to_string()).is_ok_and(|own| own == *value)
}

fn json_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_value).collect()),
        Value::Object(members) => CstInputValue::Object(
            members.iter().map(|(name, value)| (name.clone(), json_value(value))).collect(),
        ),
    }
}

fn in_toml(root: &mut DocumentMut, change: &Change) -> Option<()> {
    match change {
        Change::Set(keys, value) | Change::Add(keys, value) => {
            let (name, above) = keys.split_last()?;
            let mut table: &mut dyn TableLike = root.as_table_mut();
            for key in above {
                if !table.contains_key(key) {
                    let mut new = Table::new();
                    new.set_implicit(true);
                    table.insert(key, Item::Table(new));
                }
                table = table.get_mut(key)?.as_table_like_mut()?;
            }
            let mut new: toml_edit::Value = match value {
                Value::Bool(flag) => (*flag).into(),
                Value::Number(number) => number.as_i64()?.into(),
                text => text.as_str()?.into(),
            };
            if let Change::Add(..) = change {
                let list =
                    table.entry(name).or_insert(toml_edit::value(Array::new())).as_array_mut()?;
                if !list.iter().any(|item| item.as_str() == new.as_str()) {
                    list.push(new);
                }
            } else if let Some(old) = table.get_mut(name).and_then(Item::as_value_mut) {
                if (old.as_str(), old.as_bool(), old.as_integer())
                    != (new.as_str(), new.as_bool(), new.as_integer())
                {
                    *new.decor_mut() = old.decor().clone();
                    *old = new;
                }
            } else {
                table.insert(name, Item::Value(new));
            }
        }
        Change::Remove(address) => {
            let (last, above) = address.split_last()?;
            let holder = above.iter().try_fold(root.as_item_mut(), |item, part| match part {
                Part::Key(name) => item.as_table_like_mut()?.get_mut(name),
                Part::Index(index) => item.get_mut(*index),
            })?;
            match (last, holder) {
                (Part::Key(name), holder) => drop(holder.as_table_like_mut()?.remove(name)),
                (Part::Index(index), Item::ArrayOfTables(tables)) if *index < tables.len() => {
                    drop(tables.remove(*index))
                }
                (Part::Index(index), holder) => {
                    drop(holder.as_array_mut().filter(|list| *index < list.len())?.remove(*index))
                }
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changed(syntax: Syntax, text: &str, changes: &[Change]) -> String {
        Document::parse(text.to_owned(), syntax).ok().unwrap().changed(changes).unwrap()
    }

    fn removal(path: &str) -> Change {
        let part = |part: &str| part.parse().map_or(Part::Key(part.to_owned()), Part::Index);
        Change::Remove(path.split('.').map(part).collect())
    }

    #[test]
    fn removals_in_any_order_take_what_they_named_at_the_start() {
        let changes = ["a.0", "a.2", "a.0", "a.7", "b", "t.0", "t.2"].map(removal);
        let json = r#"{"a": [1, 2, 3, 4], "b": 1, "t": [{"n": 1}, {"n": 2}]}"#;
        assert_eq!(changed(Syntax::Json, json, &changes), r#"{"a": [ 2, 4], "t": [ {"n": 2}]}"#);
        let toml = "a = [1, 2, 3, 4]\nb = 1\n[[t]]\nn = 1\n[[t]]\nn = 2\n";
        assert_eq!(changed(Syntax::Toml, toml, &changes), "a = [ 2, 4]\n[[t]]\nn = 2\n");
        assert_eq!(changed(Syntax::Toml, "a = [1]\n", &[removal("a.1")]), "a = [1]\n");
    }

    #[test]
    fn each_entry_is_addressed_by_its_keys_and_indices() {
        let (text, keys) = (r#"{"a": [1, {"b": 2}]}"#.to_owned(), &crate::data::UNNAMED.keys);
        let layer =
            Layer::parse(text, Syntax::Json, keys, crate::settings::Scope::User, "").unwrap();
        let all: Vec<_> =
            layer.addressed().into_iter().map(|(address, _)| Change::Remove(address)).collect();
        assert_eq!(all, ["a", "a.0", "a.1", "a.1.b"].map(removal));
    }

    #[test]
    fn a_value_that_is_right_keeps_its_spelling_and_one_that_is_set_its_comment() {
        let set = |word| [Change::Set(vec!["a".to_owned()], json!(word))];
        let (json, toml) = (r#"{"a": "\u0078"}"#, "\u{feff}a = 'x' # why\r\n");
        assert_eq!(changed(Syntax::Json, json, &set("x")), json);
        assert_eq!(changed(Syntax::Toml, toml, &set("x")), toml);
        assert_eq!(changed(Syntax::Toml, "", &set("x")), "a = \"x\"\n");
        assert_eq!(changed(Syntax::Toml, toml, &set("y")), toml.replace("'x'", "\"y\""));
    }
}
