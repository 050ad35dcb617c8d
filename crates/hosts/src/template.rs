//! Placeholders, in a wrapper's arguments and in a host's data.

use sandtrial_core::text::quote;

/// Text with its placeholders replaced, in one pass, so that a value is never read as one.
pub fn fill(mut text: &str, values: &[(&str, String)]) -> String {
    let mut filled = String::new();
    while let Some(start) = text.find('{') {
        filled += &text[..start];
        let known = values.iter().find(|(name, _)| text[start..].starts_with(name));
        let (name, value) = known.map_or(("{", "{"), |(name, value)| (*name, value.as_str()));
        filled += value;
        text = &text[start + name.len()..];
    }
    filled + text
}

/// Arguments with their placeholders replaced, and the probe's command where `{command}` stands,
/// or else at the end.
pub fn command(args: &[String], values: &[(&str, String)], probe: &[String]) -> Vec<String> {
    let mut values = values.to_vec();
    values.push(("{command}", quote(probe)));
    let mut words = expand(args, &values, probe);
    if !args.iter().any(|word| word.contains("{command}")) {
        words.extend_from_slice(probe);
    }
    words
}

/// Arguments with their placeholders replaced. A whole `{command}` becomes several words.
pub fn expand(args: &[String], values: &[(&str, String)], probe: &[String]) -> Vec<String> {
    let expand = |word: &String| {
        if word == "{command}" { probe.to_vec() } else { vec![fill(word, values)] }
    };
    args.iter().flat_map(expand).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probe_goes_last_or_where_it_is_asked_for() {
        let fill = |args: &[&str]| {
            let args: Vec<_> = args.iter().map(ToString::to_string).collect();
            command(&args, &[("{home}", "/h{home}".into())], &["./p".into(), "a b".into()])
        };
        assert_eq!(fill(&["{home}/x", "{other}"]), ["/h{home}/x", "{other}", "./p", "a b"]);
        assert_eq!(fill(&["{command}", "-z"]), ["./p", "a b", "-z"]);
        assert_eq!(fill(&["-c", "exec {command}"]), ["-c", "exec ./p 'a b'"]);
    }
}
