//! The strings that Claude Code checks and does not act on. One wrong value makes it drop a whole
//! file, so blanking a right one would make a sound file fail, and removing a wrong one mend it.

use crate::settings::Entry;

/// The values of its keys that take one of a few words.
const WORDS: &str = "command prompt agent http mcp_tool bash powershell low medium high xhigh max \
    auto always never disable disabled enabled on off default none stable latest append replace \
    github git git-subdir url npm file directory settings hostPattern pathPattern dark light \
    dark-ansi light-ansi dark-daltonized light-daltonized normal vim emacs fullscreen verbose focus \
    chat transcript tmux in-process iterm2 terminal_bell notifications_disabled kitty ghostty \
    claudeai console fresh head worktree hold tap name-only user-invocable-only first-wins merge";

/// Keys that take a word or a time of day. Any goes into a lab, so a newer one passes too.
const KEYS: &str = "autoUpdatesChannel baseRef daemonColdStart end feedbackDrafts start \
    totalTokensReminder tui workflowSizeGuideline";

/// Whether a key of this name holds a choice, and nothing of the user's.
pub(super) fn is_choice(name: &str, text: &str) -> bool {
    let among = |list: &str, word| list.split_whitespace().any(|known| known == word);
    let is_word = text.chars().all(|c| c.is_ascii_lowercase() || c == '-') && text.len() <= 24;
    let is_time = text.chars().all(|c| c.is_ascii_digit() || c == ':') && text.len() <= 5;
    among(WORDS, text) || (among(KEYS, name) && (is_word || is_time))
}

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
