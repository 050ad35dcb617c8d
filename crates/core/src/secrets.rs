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
        found.extend(value.filter(|value| !value.starts_with(['/', '~', '.', '{', '$', '-'])));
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
