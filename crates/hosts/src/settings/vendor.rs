//! What a host's maker says that each key holds, from the lists in `keys/`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::Entry;
use super::document::Value;
use crate::settings::Layer;

macro_rules! lists {
    ($($id:literal),*) => { [$(($id, LazyLock::new(|| parse(include_str!(concat!("../../keys/", $id, ".tsv")))))),*] };
}

type List = BTreeMap<&'static str, Key>;
static LISTS: [(&str, LazyLock<List>); 6] =
    lists!("claude", "codex", "copilot", "gemini", "qwen", "srt");

#[derive(Debug, Clone, Copy)]
pub struct Key {
    /// Kinds and quoted words, with `|` between them.
    kinds: &'static str,
    /// Whether a value of the right kind may still be turned down.
    pub is_constrained: bool,
}

impl Key {
    /// Whether this is one of the maker's own words.
    pub fn has_word(self, text: &str) -> bool {
        self.kinds.split('|').any(|kind| {
            kind.strip_prefix('"').and_then(|word| word.strip_suffix('"')) == Some(text)
        })
    }

    pub fn takes(self, entry: Entry) -> bool {
        let own = match &entry.node().value {
            Value::Text(text) if self.has_word(text) => return true,
            Value::Text(_) => "text",
            Value::Flag(_) => "flag",
            Value::List => "list",
            Value::Table => "table",
            Value::Other(other) if other.is_number() => "number",
            Value::Other(_) => "null",
        };
        self.kinds.split('|').any(|kind| kind == own || kind == "any")
    }
}

fn parse(text: &'static str) -> List {
    let row = |line: &'static str| {
        let mut columns = line.split('\t');
        let (key, kinds) = (columns.next()?, columns.next()?);
        Some((
            key,
            Key { kinds, is_constrained: columns.any(|marks| marks.contains("constrained")) },
        ))
    };
    text.lines().filter_map(row).collect()
}

/// The maker's word on each node of a layer, where there is one.
pub fn keys(host: &str, layer: &Layer) -> Vec<Option<Key>> {
    let nodes = &layer.document.nodes;
    let mut rows: Vec<Option<(&str, Key)>> = vec![None; nodes.len()];
    let Some((_, list)) = LISTS.iter().find(|(id, _)| *id == host) else {
        return vec![None; nodes.len()];
    };
    for (index, node) in nodes.iter().enumerate() {
        let Some(above) = rows[index].map(|(path, _)| path).or((index == 0).then_some("")) else {
            continue;
        };
        let row = |path: String| {
            list.get_key_value(path.trim_start_matches('.')).map(|(path, key)| (*path, *key))
        };
        for &child in &node.children {
            rows[child] = match &nodes[child].key {
                Some((name, _)) => {
                    row(format!("{above}.{name}")).or_else(|| row(format!("{above}.*")))
                }
                None => row(format!("{above}[]")),
            };
        }
    }
    rows.into_iter().map(|row| row.map(|(_, key)| key)).collect()
}
