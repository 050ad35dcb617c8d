//! The ways in for the fuzzers of `fuzz/`. Each panics if what must hold of any input does not.

#![allow(clippy::unwrap_used)]

use std::path::Path;

use sandtrial_lab::world::{Layout, World};
use serde_json::{Value, json};

use crate::adapter::Adapter;
use crate::discover::{Found, Holds};
use crate::inputs::Inputs;
use crate::settings::edit::{Change, Part};
use crate::settings::path::RuleKind;
use crate::settings::{Entry, Scope, Syntax, document};
use crate::standard::{self, Standards};
use crate::{ADAPTERS, layering};

/// A user's file of these bytes in this home, read and scrubbed.
fn read(adapter: &dyn Adapter, bytes: Vec<u8>, home: &Path) -> Option<Inputs> {
    let places = adapter.data().settings.as_ref()?;
    let file = home.join(places.project_file.as_deref().unwrap_or("settings.json"));
    let (scope, holds) = (Scope::User, Holds::Settings);
    let mut inputs = Inputs::bare(adapter.data(), World::plain(home));
    inputs.layers.found =
        vec![Found { place: file.clone(), file, scope, holds, guards: false, bytes: Ok(bytes) }];
    layering::stack(adapter, places, &mut inputs).ok()?;
    layering::scrub(adapter, &mut inputs);
    Some(inputs)
}

/// Reads bytes as each host's settings, and checks that their copy grants nothing outside a lab.
pub fn settings(bytes: &[u8]) {
    for &adapter in ADAPTERS {
        let Some(inputs) = read(adapter, bytes.to_vec(), Path::new("/home/me")) else { continue };
        let layer = &inputs.layers.stack.layers[0];
        layer.mistakes.iter().for_each(|mistake| drop(layer.diagnose(mistake)));
        let repairs = layer.mistakes.iter().filter_map(|mistake| mistake.edit.clone());
        drop(document::edited(&layer.document.text, repairs.collect()));
        layer.entries().for_each(|entry| drop(entry.rule(entry.source().to_string())));
        let world = inputs.world.clone();
        let layout = Layout { root: "/lab".into(), temp: "/tmp/lab".into(), world };
        let Some(copy) = read(adapter, layer.copy(&layout).into(), &layout.home()) else {
            continue;
        };
        for path in copy.layers.stack.entries().filter_map(Entry::path) {
            assert!(path.kind != RuleKind::AllowWrite || path.host.starts_with("/lab"), "{path:?}");
        }
    }
}

/// A standard. Whatever is taken loses no entry, and each of its paths has one place.
pub fn standard(bytes: &[u8]) {
    let standards = Standards::of(Path::new("/home/me"), &Default::default());
    let Ok(read) = standards.parse(Path::new("standard.toml"), bytes, &[]) else { return };
    let written: toml::Table = toml::from_slice(bytes).unwrap();
    if written.get("extends").is_some_and(|other| other.as_str() != Some("baseline")) {
        return;
    }
    let count = |key: &str| written.get(key).map_or(0, |list| list.as_array().unwrap().len());
    assert_eq!(
        ["deny-read", "writable-roots", "hide-env", "require", "exception"].map(count),
        [
            read.deny_read.len(),
            read.writable_roots.len(),
            read.hide_env.len(),
            read.require.len(),
            read.exceptions.len()
        ]
    );

    for path in read.deny_read.iter().chain(&read.writable_roots) {
        let placed = standard::placed(path, &World::plain(Path::new("/home/me")));
        assert!(placed.is_absolute() && placed.iter().all(|part| part != ".."), "{placed:?}");
    }
}

/// A file that `harden` changes. As another parser reads it, it gains that change and no other, and
/// the same change again does nothing.
pub fn edits(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    for syntax in [Syntax::Json, Syntax::Toml] {
        let value = |text: &str| match syntax {
            Syntax::Json => serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok(),
            Syntax::Toml => toml::from_str(text).ok(),
        };
        let changed = |text: &str, change: &Change| {
            document::Document::parse(text.to_owned(), syntax)
                .ok()?
                .changed(std::slice::from_ref(change))
        };
        let Some(before) = value(text).filter(Value::is_object) else { continue };
        let (table, keys) =
            (&before["sandbox"], |name: &str| vec!["sandbox".to_owned(), name.to_owned()]);
        let mut expected = Vec::new();
        let mut expect = |change, make: &dyn Fn(&mut Value)| {
            let mut after = before.clone();
            make(&mut after);
            expected.push((change, after));
        };
        let is_open = table.is_object() || before.get("sandbox").is_none();
        if is_open && !table["on"].is_object() && !table["on"].is_array() {
            expect(Change::Set(keys("on"), json!(true)), &|after| {
                after["sandbox"]["on"] = json!(true)
            });
        }
        if is_open
            && table.get("deny").is_none_or(|list| {
                list.as_array().is_some_and(|list| list.iter().all(Value::is_string))
            })
        {
            let mut list = table["deny"].as_array().cloned().unwrap_or_default();
            let item = json!("a \"b\"\\");
            let first = ["sandbox", "deny"]
                .map(|key| Part::Key(key.into()))
                .into_iter()
                .chain([Part::Index(0)]);
            if list.len() == 1 {
                expect(Change::Remove(first.collect()), &|after| {
                    after["sandbox"]["deny"] = json!([])
                });
            }
            list.extend((!list.contains(&item)).then(|| item.clone()));
            expect(Change::Add(keys("deny"), item), &|after| {
                after["sandbox"]["deny"] = json!(list)
            });
        }
        for (change, after) in expected {
            let Some(once) = changed(text, &change) else { continue };
            assert_eq!(value(&once), Some(after), "{change:?}\n{once}");
            assert_eq!(changed(&once, &change), Some(once), "{change:?}");
        }
    }
}

#[test]
fn every_seed_passes() {
    for (name, target) in
        [("edits", edits as fn(&[u8])), ("settings", settings), ("standard", standard)]
    {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds").join(name);
        seeds
            .read_dir()
            .unwrap()
            .for_each(|seed| target(&std::fs::read(seed.unwrap().path()).unwrap()));
    }
}
