//! The user's own words, which no report may repeat.

use std::collections::BTreeSet;

use crate::context::Context;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::settings::Layer;

/// The user's own words that a host in a mirror sees, and may repeat.
pub(crate) fn words(
    Inputs { layers, .. }: &Inputs,
    intent: &Intent,
    context: &Context,
) -> Vec<String> {
    const MOST: usize = 4000;
    let values: Vec<_> = context
        .environment
        .all()
        .filter_map(|(_, value)| value.into_string().ok())
        .filter(|value| value.len() >= 16 && !value.starts_with('/'))
        .collect();
    let settings =
        layers.stack.layers.iter().chain(&layers.policy.layers).flat_map(Layer::private_texts);
    let lines = intent.probes.iter().filter_map(|given| given.beside.as_deref());
    let mut words = BTreeSet::new();
    for text in settings.chain(lines).chain(values.iter().map(String::as_str)) {
        let is_odd = |word: &&str| {
            word.len() >= 20
                || (word.len() >= 6
                    && word.contains(|c: char| c.is_ascii_digit())
                    && word.contains(char::is_alphabetic))
        };
        words.extend(
            text.split(|c: char| !c.is_alphanumeric() && !"-_+".contains(c)).filter(is_odd),
        );
        words.extend(
            Some(text.trim()).filter(|text| {
                text.len() >= 8 && !text.bytes().all(|byte| byte.is_ascii_lowercase())
            }),
        );
    }
    words.into_iter().take(MOST).map(str::to_owned).collect()
}
