//! The copy of a layer that goes into a lab. Values pass by allow-list, and paths move.

use std::collections::BTreeSet;

use sandtrial_core::evidence::SettingsFile;
use sandtrial_lab::token;
use sandtrial_lab::world::{Layout, World};
use serde_json::Value as Json;

use super::document::{Edit, Syntax, Value, edited, quoted};
use super::layer::{Entry, Layer};
use super::path::RulePath;
use super::schema::Role;

/// What becomes of one entry in the copy.
#[derive(Debug, Clone)]
pub enum Handling {
    Keep,
    /// A string that is not known to be inert gives way to this one.
    Replace(String),
    /// The host must not see the key at all. In JSON it gains a leading underscore, so that the
    /// syntax around it stays as it is.
    Remove,
    /// The string names a path.
    Path(RulePath),
    /// The key names a path.
    KeyPath(RulePath),
}

impl Handling {
    pub fn blank() -> Self {
        Self::Replace(String::new())
    }

    /// Keeps the sandbox's flags, words, domains and paths, and removes every other key. One that the
    /// host may reject the file for stays, blanked: a stray in the sandbox's section, or an unsound value.
    pub fn by_role(entry: Entry, world: &World) -> Self {
        let is_stray = entry.node().key.is_some() && !entry.meaning().in_section;
        match (entry.role().filter(|role| role.bears_on_the_sandbox()), entry.text()) {
            (Some(Role::Path(kind)), Some(text)) => {
                Self::Path(RulePath::read(text, &world.project, kind, world))
            }
            (Some(Role::Domain), Some(host)) if !host.contains(['/', '@']) => Self::Keep,
            (Some(Role::Own), _) => Self::remove_if_sound(entry),
            (None, _) if is_stray => Self::remove_if_sound(entry),
            (Some(_), _) if entry.flag().is_some() || entry.meaning().word.is_some() => Self::Keep,
            _ => Self::blank(),
        }
    }

    /// A value of the wrong kind or an unknown word does nothing but spoil its file,
    /// and the host has to meet that.
    pub fn remove_if_sound(entry: Entry) -> Self {
        fn spoils(entry: Entry) -> bool {
            let own = entry.meaning().mistake.map(|index| &entry.layer.mistakes[index]);
            own.is_some_and(|own| own.is_fatal)
                || entry.meaning().is_strange
                || entry.children().any(spoils)
        }
        if spoils(entry) { Self::blank() } else { Self::Remove }
    }
}

impl Layer {
    /// Decides the handling of every entry. What lies in a removed entry is blanked.
    pub fn scrub(&mut self, decide: impl Fn(Entry) -> Handling) {
        self.handle(self.entries().map(decide).collect());
    }

    pub fn handle(&mut self, mut handling: Vec<Handling>) {
        let mut removed = vec![false; handling.len()];
        for (index, node) in self.document.nodes.iter().enumerate() {
            if removed[index] {
                handling[index] = Handling::blank();
            }
            let gone = removed[index] || matches!(handling[index], Handling::Remove);
            node.children.iter().for_each(|child| removed[*child] = gone);
        }
        self.handling = handling;
        self.masked = self.mask(|_| false);
    }

    fn is_hidden(&self, index: usize) -> bool {
        matches!(self.document.nodes[index].value, Value::Text(_))
            && matches!(self.handling[index], Handling::Replace(_) | Handling::Remove)
    }

    /// The strings and comments that may be secrets.
    pub fn private_texts(&self) -> impl Iterator<Item = &str> {
        let strings =
            self.entries().filter(|entry| self.is_hidden(entry.index)).filter_map(Entry::text);
        strings.chain(self.document.comments.iter().map(|span| &self.document.text[span.clone()]))
    }

    /// The text for a diff with another version: only what may be a secret in both is starred out.
    pub fn reviewable(&self, old: &Self) -> String {
        let had: BTreeSet<_> = old.entries().filter_map(Entry::text).collect();
        // A command that was approved is saved as it was typed, tokens and all.
        let is_rule = |entry: Entry| {
            entry.role() == Some(Role::Rule) && entry.key() != Some("permissions.allow")
        };
        let is_path = |text: &str| text.starts_with('/') && !text.contains(' ');
        self.mask(|entry| {
            let is_variable = entry.node().key.is_some() && !entry.text().is_some_and(is_path);
            !entry.is_secret()
                && ((is_rule(entry) && !is_variable)
                    || entry.text().is_some_and(|it| !had.contains(it)))
        })
    }

    fn mask(&self, is_shown: impl Fn(Entry) -> bool) -> String {
        let text = &self.document.text;
        let stars = |text: &str| -> String {
            text.bytes().map(|byte| if byte == b'\n' { '\n' } else { '*' }).collect()
        };
        let hidden = self
            .entries()
            .filter(|entry| self.is_hidden(entry.index) && !is_shown(*entry))
            .map(|entry| {
                let inside = entry.node().span.start + 1..entry.node().span.end - 1;
                (inside.clone(), stars(&text[inside]))
            });
        // People leave old keys in comments.
        let comments = self.document.comments.iter().map(|span| {
            let start = span.end - text[span.clone()].trim_start_matches(['#', '/']).len();
            (start..span.end, stars(&text[start..span.end]))
        });
        sandtrial_core::secrets::starred(&edited(text, hidden.chain(comments).collect()))
    }

    /// The text that the host gets in this lab.
    pub fn copy(&self, layout: &Layout) -> String {
        let text = &self.document.text;
        if let Some(withheld) = &self.withheld {
            return if withheld.is_empty() || !self.document.faults.is_empty() {
                self.with_decoys()
            } else {
                self.render(&self.value(layout))
            };
        }
        match self.document.syntax {
            Syntax::Json => {
                let mut edits: Vec<Edit> =
                    self.entries().flat_map(|entry| json_edits(entry, layout)).collect();
                let emptied = |span: &std::ops::Range<usize>| {
                    let lines = "\n".repeat(text[span.clone()].matches('\n').count());
                    (
                        span.clone(),
                        if text[span.clone()].starts_with("//") {
                            "//".to_owned()
                        } else {
                            format!("/*{lines}*/")
                        },
                    )
                };
                edits.extend(self.document.comments.iter().map(emptied));
                edited(text, edits)
            }
            // A key may be spelt in many places in TOML, so the copy is written from the tree.
            Syntax::Toml => self.render(&self.value(layout)),
        }
    }

    /// The text as it is, but for its secrets.
    pub fn with_decoys(&self) -> String {
        let edit = |(index, decoy): (&usize, &String)| {
            (self.document.nodes[*index].span.clone(), quoted(decoy))
        };
        edited(&self.document.text, self.decoys.iter().map(edit).collect())
    }

    /// The copy with further changes. A file whose syntax is broken stays as broken as it is.
    pub fn amended(&self, layout: &Layout, amend: impl FnOnce(&mut Json)) -> String {
        let before = self.value(layout);
        let mut value = before.clone();
        if self.document.faults.is_empty() && value.is_object() {
            amend(&mut value);
        }
        if value == before { self.copy(layout) } else { self.render(&value) }
    }

    /// What the copy holds, read leniently.
    pub fn value(&self, layout: &Layout) -> Json {
        self.entries()
            .next()
            .map_or(Json::Object(serde_json::Map::new()), |root| value(root, layout))
    }

    /// What the file itself holds, read leniently.
    pub fn written(&self) -> Json {
        fn of(entry: Entry) -> Json {
            match &entry.node().value {
                Value::Text(text) => text.as_str().into(),
                Value::Flag(flag) => (*flag).into(),
                Value::Other(other) => other.clone(),
                Value::List => entry.children().map(of).collect(),
                Value::Table => entry.children().map(|it| (it.name(), of(it))).collect(),
            }
        }
        self.entries().next().map(of).unwrap_or_default()
    }

    fn render(&self, value: &Json) -> String {
        let body = match self.document.syntax {
            Syntax::Json => format!("{value:#}\n"),
            Syntax::Toml => toml::to_string(value).unwrap_or_default(),
        };
        self.document.text[..self.document.mark()].to_owned() + &body
    }

    /// The top-level keys under which something is blanked or removed.
    pub fn scrubbed_keys(&self) -> BTreeSet<&str> {
        let top = self.entries().next().into_iter().flat_map(Entry::children);
        top.filter(|entry| entry.is_changed() && !entry.name().starts_with(['$', '_']))
            .map(Entry::name)
            .collect()
    }

    /// What is kept of the layer in a trial's evidence.
    pub fn record(&self) -> SettingsFile {
        let keys: Vec<_> = self.scrubbed_keys().into_iter().collect();
        let mut changes = Vec::new();
        if !keys.is_empty() {
            let more = keys
                .len()
                .checked_sub(12)
                .filter(|more| *more > 0)
                .map(|more| format!(" and {more} more"));
            changes.push(format!(
                "what a lab may not have was blanked under {}{}",
                keys[..keys.len().min(12)].join(", "),
                more.unwrap_or_default()
            ));
        }
        if let Some(withheld) = &self.withheld {
            changes = withheld.iter().map(|key| format!("{key} was left out, since it would keep the host from our model or run your commands")).collect();
        }
        let paths = self
            .entries()
            .filter(|_| self.withheld.is_none())
            .filter_map(|entry| entry.path()?.change());
        changes.extend(paths.collect::<BTreeSet<_>>().into_iter().map(str::to_owned));
        let scope = self.scope.to_string();
        SettingsFile {
            path: self.shown.clone(),
            scope,
            digest: token::digest(&self.document.text),
            changes,
        }
    }
}

fn new_text(entry: Entry, layout: &Layout) -> Option<String> {
    if entry.layer.withheld.is_some() {
        return entry.layer.decoys.get(&entry.index).cloned();
    }
    entry.text()?;
    match entry.handling() {
        Handling::Replace(text) => Some(text.clone()),
        Handling::Remove => Some(String::new()),
        Handling::Path(path) => path.placed(layout),
        Handling::Keep | Handling::KeyPath(_) => None,
    }
}

fn new_key(entry: Entry, layout: &Layout) -> Option<String> {
    match entry.handling() {
        _ if entry.layer.withheld.is_some() => None,
        Handling::Remove => Some(format!("_{}", entry.name())),
        Handling::KeyPath(path) => path.placed(layout),
        _ => None,
    }
}

fn json_edits(entry: Entry, layout: &Layout) -> impl Iterator<Item = Edit> + use<> {
    let node = entry.node();
    // Wrong quotes are a fault that the host has to meet.
    let edit = |span: &std::ops::Range<usize>, new: String| {
        let sound =
            serde_json::from_str::<String>(&entry.layer.document.text[span.clone()]).is_ok();
        (
            span.clone(),
            if sound { quoted(&new) } else { format!("'{}'", new.replace(['\'', '\\'], "")) },
        )
    };
    let key = node.key.as_ref().zip(new_key(entry, layout)).map(|((_, span), new)| edit(span, new));
    key.into_iter().chain(new_text(entry, layout).map(|new| edit(&node.span, new)))
}

fn value(entry: Entry, layout: &Layout) -> Json {
    let kept = || {
        entry.children().filter(|child| match &entry.layer.withheld {
            Some(keys) => entry.index != 0 || !keys.iter().any(|key| key == child.name()),
            None => !matches!(child.handling(), Handling::Remove),
        })
    };
    match &entry.node().value {
        Value::Text(text) => new_text(entry, layout).unwrap_or_else(|| text.clone()).into(),
        Value::Flag(flag) => (*flag).into(),
        Value::Other(other) => other.clone(),
        Value::List => kept().map(|child| value(child, layout)).collect(),
        Value::Table => {
            let member = |child: Entry| {
                (
                    new_key(child, layout).unwrap_or_else(|| child.name().to_owned()),
                    value(child, layout),
                )
            };
            Json::Object(kept().map(member).collect())
        }
    }
}

/// Whether a value is a number or a switch, and so nobody's secret.
pub fn is_plain(value: &str) -> bool {
    (value.len() < 8 && value.bytes().all(|byte| byte.is_ascii_digit()))
        || ["true", "false", "yes", "no", "on", "off"].contains(&&*value.to_lowercase())
}
