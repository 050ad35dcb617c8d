//! `--host-arg`: only flags that are known not to select a provider, a credential, a config folder
//! or a command reach a lab.

use std::path::{Path, PathBuf};

use sandtrial_lab::error::{Result, bad_input};

/// How many words follow a flag.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    One,
    /// Every word up to the next flag.
    Many,
}

/// A flag's spellings, the usual one first.
pub type Known = (&'static [&'static str], Takes);

/// One flag, by its usual spelling.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flag {
    pub name: &'static str,
    pub values: Vec<String>,
}

impl Flag {
    pub fn value(&self) -> &str {
        self.values.first().map_or("", String::as_str)
    }

    pub fn words(&self) -> impl Iterator<Item = String> {
        std::iter::once(self.name.to_owned()).chain(self.values.iter().cloned())
    }

    pub fn shown(&self) -> String {
        self.words().collect::<Vec<_>>().join(" ")
    }
}

pub fn parse(args: &[String], known: &[Known], host: &str) -> Result<Vec<Flag>> {
    let (mut words, mut flags) = (args.iter().peekable(), Vec::new());
    while let Some(word) = words.next() {
        let (name, attached) = match word.split_once('=').filter(|_| word.starts_with("--")) {
            Some((name, value)) => (name, Some(value)),
            None if !word.starts_with("--")
                && word.starts_with('-')
                && word.is_char_boundary(2)
                && word.len() > 2 =>
            {
                (&word[..2], Some(word[2..].trim_start_matches(['=', ' '])))
            }
            None => (word.as_str(), None),
        };
        let Some(&(names, takes)) = known.iter().find(|(names, _)| names.contains(&name)) else {
            // What is not a flag may be a key that was meant to follow one, so it is not repeated.
            let name = name
                .split_whitespace()
                .next()
                .filter(|name| name.starts_with('-'))
                .unwrap_or("a word that is no flag");
            let passed: Vec<_> = known.iter().map(|(names, _)| names[0]).collect();
            return Err(bad_input!(
                "--host-arg: {name} is not passed to {host}, since it may select a provider, a credential, a \
                 config folder or a command. Give one word to each --host-arg. These are passed: {}",
                passed.join(", ")
            ));
        };
        let mut values: Vec<_> = attached.map(str::to_owned).into_iter().collect();
        while (takes == Takes::Many || (takes == Takes::One && values.is_empty()))
            && let Some(value) = words.next_if(|word| !word.starts_with('-'))
        {
            values.push(value.clone());
        }
        if values.is_empty() != (takes == Takes::Nothing) {
            let wants = if values.is_empty() {
                "needs a value, in the next --host-arg"
            } else {
                "takes no value"
            };
            return Err(bad_input!("--host-arg: {name} {wants}"));
        }
        flags.push(Flag { name: names[0], values });
    }
    Ok(flags)
}

/// A settings file that an option names, which has to be there.
pub fn existing_file(file: &Path) -> Result<PathBuf> {
    let found = std::path::absolute(file).ok().filter(|file| file.is_file());
    let found =
        found.and_then(|file| Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?)));
    found.ok_or_else(|| bad_input!("the settings file {} does not exist", file.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KNOWN: &[Known] = &[
        (&["--sandbox", "-s"], Takes::One),
        (&["--tools"], Takes::Many),
        (&["--yes"], Takes::Nothing),
    ];

    fn shown(line: &str) -> Result<String> {
        let args: Vec<_> = line.split(' ').map(String::from).collect();
        Ok(parse(&args, KNOWN, "host")?.iter().map(Flag::shown).collect::<Vec<_>>().join("; "))
    }

    #[test]
    fn every_spelling_is_read_and_the_rest_refused() {
        for line in ["-s ro", "-sro", "-s=ro", "--sandbox=ro"] {
            assert_eq!(shown(line).unwrap(), "--sandbox ro");
        }
        assert_eq!(shown("--tools a b --yes").unwrap(), "--tools a b; --yes");
        for line in ["--api-key=hunter2", "hunter2", "-s", "--yes=hunter2", "-s ro hunter2"] {
            assert!(!shown(line).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
