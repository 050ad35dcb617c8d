//! Making untrusted text safe to show or to run, and finding what a misspelt word meant.

/// Text without terminal escapes, control characters or characters that reorder a line. Newlines
/// stay, and tabs become spaces.
pub fn clean(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\x1b' if chars.next_if_eq(&'[').is_some() => {
                while chars.next_if(|c| (' '..='?').contains(c)).is_some() {}
                chars.next_if(|c| ('@'..='~').contains(c));
            }
            '\n' => kept.push(c),
            '\t' => kept.push(' '),
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' => {}
            '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {}
            c if c.is_control() => {}
            // CI systems take a line that begins `::` for an order, and `##[error]` or `##vso[` anywhere.
            ':' if kept.strip_suffix(':').is_some_and(|before| {
                before.trim_end_matches(' ').chars().next_back().is_none_or(|c| c == '\n')
            }) && chars.peek().is_some_and(char::is_ascii_alphabetic) =>
            {
                kept.push_str(" :")
            }
            '[' if kept.trim_end_matches(|c: char| c.is_ascii_lowercase()).ends_with("##") => {
                kept.push_str(" [")
            }
            c => kept.push(c),
        }
    }
    kept
}

/// At most about `limit` bytes of the text: its start and its end, with the gap marked.
pub fn bounded(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{} [{} bytes left out] {}", &text[..head], tail - head, &text[tail..])
}

/// The known word that `given` most likely meant, if any is close.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |word: &str| word.to_lowercase().replace(['_', '-'], "");
    let given = fold(given);
    let score = |word: &str| strsim::jaro_winkler(&given, &fold(word));
    let scored = known.into_iter().map(|word| (score(word), word));
    scored.filter(|(score, _)| *score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// " Did you mean `word`?", or nothing if no known word is close.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(given, known).map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default()
}

/// Words as a command for any POSIX shell. A wrapper's placeholders need no quotes. `printf` spells
/// control characters, so that they reach no terminal: dash would misread `$'..'`.
pub fn quote(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,+@%".contains(c);
    // A command substitution would drop a newline.
    let is_spelt = |c: &char| c.is_control() && *c != '\n';
    let piece = |run: &[char]| match String::from_iter(run) {
        run if run.starts_with(|c| is_spelt(&c)) => {
            let octal: String = run.bytes().map(|byte| format!("\\{byte:03o}")).collect();
            format!("\"$(printf '{octal}')\"")
        }
        run => shlex::try_quote(&run).unwrap_or_default().into_owned(),
    };
    let quote = |word: &str| {
        let names = ["{workspace}", "{home}", "{command}"];
        let filled = names.iter().fold(word.to_owned(), |word, name| word.replace(name, "x"));
        let chars: Vec<_> = word.chars().collect();
        match word {
            "" => "''".to_owned(),
            _ if filled.chars().all(is_plain) => word.to_owned(),
            _ => chars.chunk_by(|a, b| is_spelt(a) == is_spelt(b)).map(piece).collect(),
        }
    };
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// "1 probe", "2 probes".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Whether a version's leading numbers are lower than another's.
pub fn is_older(version: &str, than: &str) -> bool {
    let numbers = |text: &str| {
        text.split(['.', '-']).map_while(|it| it.parse::<u64>().ok()).collect::<Vec<_>>()
    };
    numbers(version) < numbers(than)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_controls_are_stripped() {
        assert_eq!(clean("a\x1b[1;31mb\x07\r\u{202e}\u{9b}c\td\n"), "abc d\n");
    }

    #[test]
    fn long_text_keeps_both_ends_on_character_boundaries() {
        assert_eq!(bounded("ééééé", 6), "é [6 bytes left out] é");
        assert_eq!(bounded("short", 6), "short");
    }

    #[test]
    fn a_shell_reads_quoted_words_back_and_no_control_character_is_shown() {
        let words =
            ["", "a b", "it's", "$HOME `x` \\ \"!", "\x1b[2J\t\u{9b}é", "a\n", "{home}/x", "~"];
        let line = format!("printf '%s|' {}", quote(words));
        assert_eq!(clean(&line), line);
        let read = std::process::Command::new("sh").args(["-c", &line]).output().unwrap();
        assert_eq!(String::from_utf8(read.stdout).unwrap(), words.join("|") + "|");
        assert_eq!(quote(["env", "A={home}/b", "c d"]), "env A={home}/b 'c d'");
    }

    #[test]
    fn only_a_close_word_is_offered() {
        assert_eq!(nearest("deny_reads", ["denyWrite", "denyRead"]), Some("denyRead"));
        assert_eq!(nearest("banana", ["denyWrite", "denyRead"]), None);
    }
}
