//! The way in for the fuzzer of settings.

use std::path::Path;

use sandtrial_lab::world::{Layout, World};

use crate::adapter::Adapter;
use crate::discover::{Found, Holds};
use crate::inputs::Inputs;
use crate::settings::path::RuleKind;
use crate::settings::{Entry, Scope, document};
use crate::{ADAPTERS, pipeline};

/// A user's file of these bytes in this home, read and scrubbed.
fn read(adapter: &dyn Adapter, bytes: Vec<u8>, home: &Path) -> Option<Inputs> {
    let places = adapter.data().settings.as_ref()?;
    let file = home.join(places.project_file.as_deref().unwrap_or("settings.json"));
    let (scope, holds) = (Scope::User, Holds::Settings);
    let mut inputs = Inputs::bare(adapter.data(), World::plain(home));
    inputs.layers.found = vec![Found { place: file.clone(), file, scope, holds, bytes: Ok(bytes) }];
    pipeline::stack(adapter, places, &mut inputs).ok()?;
    pipeline::scrub(adapter, &mut inputs);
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
