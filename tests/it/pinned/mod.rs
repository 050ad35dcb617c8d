//! Snapshots of what the executable does, seen from outside. None needs an agent.
//!
//! `INSTA_UPDATE=always cargo test --test it pinned` writes them anew, for review with `git diff`.
//! `SANDTRIAL_UNDER_TEST=FILE` takes them from another executable, such as a release.

mod listings;
pub mod plans;
mod reports;

use regex::Regex;

use crate::common::{User, executable};

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// Compares text with `snapshots/NAME.snap`.
#[track_caller]
fn assert_pinned(name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// Replaces what each pattern matches, in order.
struct Replacements(Vec<(Regex, &'static str)>);

impl Replacements {
    fn new(pairs: &[(&str, &'static str)]) -> Self {
        Self(pairs.iter().map(|(from, to)| (Regex::new(from).unwrap(), *to)).collect())
    }

    fn apply(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (from, to)| from.replace_all(&text, *to).into())
    }
}

/// Text with fixed names for the test user's folder, the fixtures and the executable.
fn without_places(user: &User, text: &str) -> String {
    text.replace(executable().to_str().unwrap(), "/SANDTRIAL")
        .replace(user.home.parent().unwrap().to_str().unwrap(), "/ROOT")
        .replace(FIXTURES, "/FIXTURES")
}
