//! The user's own words, which no report may repeat.

use std::collections::BTreeSet;

use sandtrial_core::secrets;

use crate::context::Context;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::settings::{Entry, Layer, is_plain};

/// What a host is given and may repeat. `command` is a wrapper's.
pub(crate) fn words(
    Inputs { layers, .. }: &Inputs,
    intent: &Intent,
    context: &Context,
    command: &[String],
) -> Vec<String> {
    let layers = || layers.stack.layers.iter().chain(&layers.policy.layers);
    let lines = || intent.probes.iter().filter_map(|given| given.beside.as_deref());
    let arguments =
        [command, &context.options.inside, &context.options.host_args].concat().join(" ");
    let quotable = layers()
        .flat_map(Layer::entries)
        .filter_map(Entry::text)
        .chain(lines())
        .chain([&*arguments]);
    let within = quotable.flat_map(|text| secrets::spans(text).into_iter().map(|span| &text[span]));
    let given: Vec<_> = context.env.iter().map(|(_, value)| value.to_string_lossy()).collect();
    let given = given
        .iter()
        .map(|value| &**value)
        .filter(|value| value.len() >= 4 && !is_plain(value) && !value.starts_with('/'));
    // A word is starred from its value on, and the value may have blanks in it.
    let words = [command, &context.options.inside].concat();
    let starred = secrets::starred_words(&words);
    let values =
        words.iter().zip(&starred).filter(|(word, shown)| word != shown && shown.ends_with('*'));
    let values = values
        .map(|(word, shown)| &word[shown.trim_end_matches('*').len()..])
        .filter(|it| it.len() >= 3);
    let surely: BTreeSet<_> = within.chain(given).chain(values).collect();

    let values: Vec<_> = context
        .environment
        .all()
        .filter_map(|(_, value)| value.into_string().ok())
        .filter(|value| value.len() >= 16 && !value.starts_with('/'))
        .collect();
    let mut perhaps = BTreeSet::new();
    for text in layers()
        .flat_map(Layer::private_texts)
        .chain(lines())
        .chain(values.iter().map(String::as_str))
    {
        perhaps.extend(
            text.split(|c: char| !c.is_alphanumeric() && !"-_+".contains(c))
                .filter(|word| is_odd(word)),
        );
        perhaps.extend(
            Some(text.trim()).filter(|text| {
                text.len() >= 8 && !text.bytes().all(|byte| byte.is_ascii_lowercase())
            }),
        );
    }
    surely.into_iter().chain(perhaps).map(str::to_owned).collect()
}

fn is_odd(word: &str) -> bool {
    word.len() >= 20
        || (word.len() >= 6
            && word.contains(|c: char| c.is_ascii_digit())
            && word.contains(char::is_alphabetic))
}
