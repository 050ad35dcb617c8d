//! Secrets that people write inside text which a report may otherwise quote: a rule, or a command.

use std::ops::Range;

/// Words of a name whose value is a secret, in any case.
const NAMES: [&str; 7] =
    ["key", "token", "secret", "password", "passwd", "bearer", "authorization"];
/// Flags that a variable's name follows, and then its value.
const SETS_A_VARIABLE: [&str; 2] = ["--setenv", "--set-env"];

/// Where a text holds a variable's value, the value of a secret-looking option, or a URL's login.
pub fn spans(text: &str) -> Vec<Range<usize>> {
    let words: Vec<_> = text
        .split(|c: char| c.is_whitespace() || "\"'()&?;\\".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    let names_a_secret = |word: &str| {
        let word = word.to_lowercase();
        NAMES.iter().any(|name| word.trim_end_matches(':').ends_with(name))
    };
    let mut found = Vec::new();
    for (at, word) in words.iter().enumerate() {
        let before = |steps| at.checked_sub(steps).map_or("", |at| words[at]);
        let is_announced = names_a_secret(before(1))
            && (before(1).starts_with('-') || before(1).ends_with(':') || before(1) == "Bearer");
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
