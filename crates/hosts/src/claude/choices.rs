//! The values that a copy has to keep valid, since Claude Code drops a whole file for one that is not.

use crate::settings::Entry;

pub(super) fn has_scheme(text: &str) -> bool {
    let is_scheme =
        |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "+.-".contains(c));
    text.starts_with(char::is_alphabetic)
        && text.split_once(':').is_some_and(|(word, _)| is_scheme(word))
}

/// Whether a marketplace's source has what its kind needs.
pub(super) fn is_whole_source(source: Entry) -> bool {
    let member = |name: &str| source.children().find(|member| member.name() == name);
    let text = |name| member(name).and_then(Entry::text);
    let whole = match text("source") {
        Some("url") => text("url").is_some_and(has_scheme),
        Some("github") => text("repo").is_some(),
        Some("git" | "git-subdir") => text("url").is_some(),
        Some("npm") => text("package").is_some_and(|name| !name.is_empty() && !name.contains(' ')),
        Some("file" | "directory") => text("path").is_some(),
        Some(kind @ ("hostPattern" | "pathPattern")) => text(kind).is_some(),
        Some("settings") => text("name").is_some() && member("plugins").is_some(),
        kind => kind.is_some(),
    };
    whole && ["ref", "path"].into_iter().filter_map(member).all(|it| it.text().is_some())
}
