//! Reading a rules file. It is a Starlark program, and only a list of calls on literals is understood.

/// What could be learnt of one file.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Rules {
    /// The line and the words of each command that a literal rule allows.
    pub allowed: Vec<(u32, Vec<String>)>,
    /// The first line of anything else, if the file may allow a command that way.
    pub computed: Option<u32>,
    pub strings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
enum Token {
    Name(String),
    Text(String),
    Sign(char),
}

fn tokens(text: &str) -> Vec<(u32, Token)> {
    let (mut all, mut line, mut chars) =
        (Vec::new(), 1, text.trim_start_matches('\u{feff}').chars().peekable());
    while let Some(c) = chars.next() {
        match c {
            '\n' => line += 1,
            '#' => while chars.next_if(|c| *c != '\n').is_some() {},
            '"' | '\'' => {
                let mut word = String::new();
                while let Some(next) = chars.next().filter(|next| *next != c) {
                    line += u32::from(next == '\n');
                    word.extend(if next == '\\' { chars.next() } else { Some(next) });
                }
                all.push((line, Token::Text(word)));
            }
            _ if c.is_alphanumeric() || c == '_' => {
                let rest =
                    std::iter::from_fn(|| chars.next_if(|c| c.is_alphanumeric() || *c == '_'));
                all.push((line, Token::Name(std::iter::once(c).chain(rest).collect())));
            }
            _ if c.is_whitespace() => {}
            _ => all.push((line, Token::Sign(c))),
        }
    }
    all
}

pub(super) fn read(text: &str) -> Rules {
    let (lines, tokens): (Vec<_>, Vec<_>) = tokens(text).into_iter().unzip();
    let (mut rules, mut at) = (Rules::default(), 0);
    while at < tokens.len() {
        match literal_call(&tokens[at..]) {
            Some((name, arguments)) => {
                let decision = arguments.windows(3).find_map(|three| match three {
                    [Token::Name(key), _, Token::Text(word)] if key == "decision" => {
                        Some(word.as_str())
                    }
                    _ => None,
                });
                if name == "prefix_rule" && decision.is_none_or(|word| word == "allow") {
                    rules
                        .allowed
                        .extend(commands(arguments).into_iter().map(|words| (lines[at], words)));
                }
                at += arguments.len() + 3;
            }
            None => {
                rules.computed.get_or_insert(lines[at]);
                at += 1;
            }
        }
    }
    rules.strings = tokens
        .iter()
        .filter_map(|it| if let Token::Text(word) = it { Some(word.clone()) } else { None })
        .collect();
    // A rule allows unless it says otherwise, so each must name a decision that does not.
    let count = |name: &str| tokens.iter().filter(|it| **it == Token::Name(name.into())).count();
    let stops = |three: &&[Token]| matches!(three, [Token::Name(key), _, Token::Text(word)] if key == "decision" && ["prompt", "forbidden"].contains(&word.as_str()));
    if tokens.windows(3).filter(stops).count() >= count("prefix_rule") {
        rules.computed = None;
    }
    rules
}

/// The name and the arguments of a call that has only strings and lists of them.
fn literal_call(tokens: &[Token]) -> Option<(&str, &[Token])> {
    let [Token::Name(name), Token::Sign('('), rest @ ..] = tokens else { return None };
    let arguments = &rest[..rest.iter().position(|it| *it == Token::Sign(')'))?];
    let is_literal = |(at, token): (usize, &Token)| match token {
        Token::Text(_) => true,
        Token::Sign(sign) => "[],=".contains(*sign),
        Token::Name(_) => arguments.get(at + 1) == Some(&Token::Sign('=')),
    };
    let is_builtin = ["prefix_rule", "network_rule", "host_executable"].contains(&name.as_str());
    (is_builtin && arguments.iter().enumerate().all(is_literal)).then_some((name, arguments))
}

/// A command for each program that a call's pattern names. Of other choices, the first is taken.
fn commands(arguments: &[Token]) -> Vec<Vec<String>> {
    let start = arguments.iter().position(|it| *it == Token::Name("pattern".into())).unwrap_or(0);
    let (mut places, mut depth) = (Vec::<Vec<String>>::new(), 0);
    for token in &arguments[start..] {
        match (token, depth) {
            (Token::Sign(']'), ..=1) => break,
            (Token::Sign(']'), _) => depth -= 1,
            (Token::Sign('['), _) => {
                depth += 1;
                places.extend((depth == 2).then(Vec::new));
            }
            (Token::Text(word), 1) => places.push(vec![word.clone()]),
            (Token::Text(word), _) => {
                places.last_mut().into_iter().for_each(|it| it.push(word.clone()))
            }
            _ => {}
        }
    }
    let Some((programs, rest)) = places.split_first() else { return Vec::new() };
    let line = |program: &String| {
        [program].into_iter().chain(rest.iter().filter_map(|it| it.first())).cloned().collect()
    };
    programs.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literal_rules_are_read_in_any_layout() {
        let text = "# prefix_rule(pattern=['no'])\nprefix_rule(\n decision='allow', match=['a (b)'],\n \
            pattern=[['gh', 'git'], ['pr', 'x']])\nprefix_rule(pattern=[\"rm\"], decision=\"prompt\")\nprefix_rule(['ls'])";
        let rules = read(text);
        let lines: Vec<_> = rules
            .allowed
            .iter()
            .map(|(line, words)| format!("{line} {}", words.join(" ")))
            .collect();
        assert_eq!((lines.join(", ").as_str(), rules.computed), ("2 gh pr, 2 git pr, 6 ls", None));
    }

    #[test]
    fn anything_else_that_may_allow_is_computed() {
        let looped = "\nfor t in ['make']:\n  prefix_rule(pattern=[t], decision='allow')";
        for text in [
            looped,
            "\nr = prefix_rule\nr(pattern=['make'])",
            "\nprefix_rule(pattern=['ma' + 'ke'])",
        ] {
            assert_eq!(read(text).computed, Some(2), "{text}");
        }
        assert_eq!(read(&looped.replace("allow", "prompt")).computed, None);
    }
}
