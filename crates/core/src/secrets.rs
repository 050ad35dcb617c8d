//! Which names look secret, and the secrets that people write inside text which a report may
//! otherwise quote: a rule, or a command.

use std::ops::Range;

/// Words that name a secret. With a `*` one also does so at the end of a longer word, as in `APIKEY`.
const NAMES: &str = "*KEY KEYS *TOKEN *SECRET SECRETS *PASSWORD *PASSWD PASS PASSPHRASE PAT \
    CREDENTIAL CREDENTIALS AUTH *AUTHORIZATION *BEARER COOKIE DSN HEADERS SIGNATURE";
/// Parts of a name that may select a credential. They are enough to keep a variable out of a lab,
/// and not to call it a secret: `GIT_AUTHOR_NAME` and `SSL_CERT_DIR` have one.
pub const HINTS: &[&str] =
    &["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTH", "COOKIE", "CERT"];
/// Flags that a variable's name follows, and then its value.
const SETS_A_VARIABLE: [&str; 2] = ["--setenv", "--set-env"];

/// Whether the name of a variable, an option or a header says that its value is a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_uppercase();
    NAMES.split(' ').any(|known| {
        let word = known.trim_start_matches('*');
        name.split('_').any(|own| own == word) || (word != known && name.ends_with(word))
    })
}

/// Where a text holds a variable's value, the value of a secret-looking option, or a URL's login.
pub fn spans(text: &str) -> Vec<Range<usize>> {
    let words: Vec<_> = text
        .split(|c: char| c.is_whitespace() || "\"'()&?;\\".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    let names_a_secret = |word: &str| is_secret_name(word.trim_end_matches(':'));
    let mut found = Vec::new();
    for (at, word) in words.iter().enumerate() {
        let before = |steps| at.checked_sub(steps).map_or("", |at| words[at]);
        let is_announced =
            (before(1).starts_with('-') || before(1).ends_with(':') || before(1) == "Bearer")
                && names_a_secret(before(1));
        let assigned = word.match_indices('=').find_map(|(equals, _)| {
            let name = word[..equals].rsplit('=').next()?;
            let is_variable = name.starts_with(char::is_uppercase) && name == name.to_uppercase();
            (is_variable || names_a_secret(name)).then_some(&word[equals + 1..])
        });
        let value =
            assigned.or((is_announced || SETS_A_VARIABLE.contains(&before(2))).then_some(word));
        let is_named = assigned.is_some() && word.split('=').next().is_some_and(is_secret_name);
        let is_shown = |value: &str| {
            value.starts_with(['{', '$']) || (!is_named && value.starts_with(['/', '~', '.', '-']))
        };
        found.extend(value.filter(|value| !is_shown(value)));
        let (scheme, rest) = word.split_once("://").unwrap_or(("", word));
        let login = rest.rsplit_once('@').map(|(login, _)| login);
        found.extend(
            login.filter(|login| {
                !login.contains('/') && (!scheme.is_empty() || login.contains(':'))
            }),
        );
    }
    // A number or a switch is nobody's secret.
    found.retain(|part| part.len() >= 4 && !["true", "false", "Bearer"].contains(part));
    let start = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    found.into_iter().map(|part| start(part)..start(part) + part.len()).collect()
}

/// A command's words, with each value that may be a secret starred out whole. Of `NAME=VALUE` only a
/// switch or a path is shown, and only if the name does not look secret.
pub fn starred_words(words: &[String]) -> Vec<String> {
    let star = |(at, word): (usize, &String)| {
        let before = |steps| at.checked_sub(steps).map_or("", |at| words[at].as_str());
        let is_flag = |word: &str| word.starts_with('-') && !word.contains('=');
        let (name, value) = match word.split_once('=') {
            _ if SETS_A_VARIABLE.contains(&before(2)) => (before(1), word.as_str()),
            _ if is_flag(before(1)) && is_secret_name(before(1)) && !is_flag(word) => {
                (before(1), word.as_str())
            }
            // As in `--env=NAME=VALUE`.
            Some((flag, rest)) if is_flag(flag) && !is_secret_name(flag) => {
                rest.split_once('=').unwrap_or_default()
            }
            Some(pair) => pair,
            _ => ("", ""),
        };
        let is_variable = name.starts_with(char::is_uppercase) && name == name.to_uppercase();
        let is_shown = value.starts_with(['/', '~', '.', '{', '$'])
            || ["0", "1", "true", "false"].contains(&value);
        match !name.contains(' ') && (is_secret_name(name) || (is_variable && !is_shown)) {
            true => format!("{}{}", &word[..word.len() - value.len()], "*".repeat(value.len())),
            false if word.contains(' ') || word.contains('@') => starred(word),
            false => word.clone(),
        }
    };
    words.iter().enumerate().map(star).collect()
}

/// The text with those starred out. Its length stays.
pub fn starred(text: &str) -> String {
    let mut kept = text.to_owned();
    spans(text)
        .into_iter()
        .for_each(|span| kept.replace_range(span.clone(), &"*".repeat(span.len())));
    kept
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_secret_is_named_by_a_whole_word_or_an_ending() {
        for name in ["GH_PAT", "db_pass", "AWS_SECRET_ID", "PGPASSWORD", "APIKEY", "--api-key"] {
            assert!(super::is_secret_name(name), "{name}");
        }
        for name in ["PATH", "COMPAT", "GIT_AUTHOR_NAME", "SSH_ASKPASS", "XKB_KEYMAP", "--pass-env"]
        {
            assert!(!super::is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn values_and_logins_are_starred_and_rules_stay() {
        for (text, shown) in [
            ("PGPASSWORD=hunter psql", "PGPASSWORD=****** psql"),
            (
                "bwrap --setenv A hunter --setenv HOME {home}",
                "bwrap --setenv A ****** --setenv HOME {home}",
            ),
            ("firejail --env=A=hünter", "firejail --env=A=*******"),
            (
                "https://me:hunter@example.com/?token=abcd",
                "https://*********@example.com/?token=****",
            ),
            (
                "Bash(curl -H 'Authorization: Bearer abcd' --api-key efgh",
                "Bash(curl -H 'Authorization: Bearer ****' --api-key ****",
            ),
        ] {
            assert_eq!(super::starred(text), shown);
        }
        for rule in [
            "~/.ssh/key",
            "git@example.com",
            "node_modules/@a/b",
            "--hide-env A_TOKEN --mode x",
            "sandbox_mode=read-only",
        ] {
            assert_eq!(super::starred(rule), rule);
        }
    }
}
