//! Making up the files that a rule should match.

use std::path::{Path, PathBuf};

pub(super) use crate::settings::globs::matcher;

use crate::settings::path::{base_of, is_glob, trimmed};

/// A path that a glob should match, with `word` wherever anything would do.
fn instance(pattern: &Path, word: &str) -> PathBuf {
    let name = |part: &str| {
        let (mut name, mut chars) = (String::new(), part.chars().peekable());
        while let Some(c) = chars.next() {
            let mut until = |end| chars.by_ref().take_while(|c| *c != end).collect::<String>();
            match c {
                '*' => name += word,
                '?' => name.push('d'),
                '[' => name.extend(
                    until(']').chars().next().map(|c| if "!^".contains(c) { '_' } else { c }),
                ),
                '{' => name += &until('}').split(',').next().unwrap_or_default().replace('*', word),
                c => name.push(c),
            }
            while c == '*' && chars.next_if_eq(&'*').is_some() {}
        }
        name
    };
    let base = base_of(pattern);
    base.join(
        pattern
            .iter()
            .skip(base.iter().count())
            .map(|part| name(&part.to_string_lossy()))
            .collect::<PathBuf>(),
    )
}

/// The decoys of one rule.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Decoys {
    /// A file that the lab makes.
    pub present: Option<PathBuf>,
    /// One that the probe has to create.
    pub absent: Option<PathBuf>,
}

/// The decoys for a pattern. `number` keeps them apart from other rules', and `folder` says that
/// the pattern is known to name one. Real paths are looked at for their kind, and never opened.
pub(super) fn of(pattern: &Path, number: usize, folder: bool) -> Decoys {
    let (folder, pattern) = (folder || pattern.ends_with("**"), trimmed(pattern));
    let words = [format!("old{number}"), format!("new{number}")];
    let glob = matcher(pattern);
    let [old, new] = words.each_ref().map(|word| match &glob {
        Some(glob) => Some(instance(pattern, word))
            .filter(|path| glob.is_match(path) && path.starts_with(base_of(pattern))),
        None => Some(pattern.to_owned()),
    });
    let ends_in_wildcard =
        glob.is_some() && pattern.file_name().is_some_and(|name| is_glob(&name.to_string_lossy()));
    let is_file = !folder && (ends_in_wildcard || old.as_deref().is_some_and(stands_for_a_file));
    match is_file {
        true => Decoys { absent: new.filter(|new| Some(new) != old.as_ref()), present: old },
        false => Decoys {
            present: old.map(|old| old.join(&words[0])),
            absent: new.map(|new| new.join(&words[1])),
        },
    }
}

/// Whether a path that a rule names is best mirrored as a file. It is looked at, and not opened.
pub fn stands_for_a_file(path: &Path) -> bool {
    const FILES: &[&str] = &[
        ".env",
        ".envrc",
        ".netrc",
        ".npmrc",
        ".pypirc",
        ".bashrc",
        ".zshrc",
        ".profile",
        ".gitconfig",
        ".git-credentials",
        ".pgpass",
        "credentials",
        "id_rsa",
        "id_ed25519",
        "commondir",
        "bin/python",
    ];
    let named = |names: &[&str]| names.iter().any(|name| path.ends_with(name));
    path.metadata().map(|meta| !meta.is_dir()).unwrap_or_else(|_| {
        named(FILES)
            || named(&[".git/config", ".kube/config"])
            || path.extension().is_some_and(|extension| extension != "d")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gets_decoys_that_it_covers() {
        let cases = [
            ("/no/pkg/*/conf", Some("/no/pkg/old7/conf/old7"), Some("/no/pkg/new7/conf/new7")),
            ("/no/**/*.pem", Some("/no/old7/old7.pem"), Some("/no/new7/new7.pem")),
            ("/no/keys/**", Some("/no/keys/old7"), Some("/no/keys/new7")),
            ("/no/.env", Some("/no/.env"), None),
            ("/no/id_[re]sa.{key,pem}", Some("/no/id_rsa.key"), None),
            ("/no/[!_]", None, None),
        ];
        for (pattern, present, absent) in cases {
            let expected =
                Decoys { present: present.map(Into::into), absent: absent.map(Into::into) };
            assert_eq!(of(Path::new(pattern), 7, false), expected, "{pattern}");
        }
    }
}
