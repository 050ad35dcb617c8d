//! The files that variables are loaded from: a shell's start-up files, and a host's `.env`.
//!
//! They are programs, so no lab gets one as it is. It gets their literal assignments, with a decoy
//! for each secret, and their literal `source` lines.

use std::path::{Path, PathBuf};

use sandtrial_core::Reason;
use sandtrial_core::evidence::{Obstacle, Source};
use sandtrial_core::text::quote;
use sandtrial_lab::token;
use sandtrial_lab::world::World;

use crate::input;
use crate::places::{PLACES, looks_secret};

/// How many files one start-up may source, in all.
const MOST_FILES: usize = 64;

/// One file, as a lab gets it.
#[derive(Debug, Clone)]
pub struct Startup {
    pub file: PathBuf,
    /// Whether a shell reads it for each command, so that it must not be hidden.
    pub is_needed: bool,
    /// The secret-looking variables that it sets, each with its line.
    pub secrets: Vec<(String, Source)>,
    /// Whether it sets any other variable.
    pub sets_others: bool,
    pub text: Result<String, Obstacle>,
}

/// The start-up files that this user has, and those that they source.
pub fn of_shells(world: &World) -> Vec<Startup> {
    let zsh = world.environment.folder("ZDOTDIR").unwrap_or(world.home.clone());
    let placed = |name: &String| if name.starts_with(".z") { &zsh } else { &world.home }.join(name);
    let needed =
        PLACES.startup.commands.iter().map(placed).chain(world.environment.folder("BASH_ENV"));
    let others = PLACES.startup.people.iter().map(|name| (placed(name), false));
    let mut left: Vec<_> = others.chain(needed.map(|file| (file, true))).collect();
    let mut all = Vec::<Startup>::new();
    while let Some((file, is_needed)) = left.pop().filter(|_| all.len() < MOST_FILES) {
        if file.exists() && all.iter().all(|it| it.file != file) {
            // A login shell sources these too, and they return at once if no person is there.
            let is_needed = is_needed && !PLACES.startup.people.iter().any(|it| placed(it) == file);
            let mut sourced = Vec::new();
            all.push(read(&file, is_needed, Some(&mut sourced), world));
            left.extend(sourced.into_iter().map(|file| (file, is_needed)));
        }
    }
    all
}

/// A file of `NAME=VALUE` lines that a host loads into its own environment.
pub fn of_host(file: &Path, world: &World) -> Startup {
    read(file, false, None, world)
}

/// `sourced` receives what a shell's file sources. A host's file sources nothing.
fn read(
    file: &Path,
    is_needed: bool,
    mut sourced: Option<&mut Vec<PathBuf>>,
    world: &World,
) -> Startup {
    let (shown, is_fish) = (world.show(file), file.extension().is_some_and(|it| it == "fish"));
    let text = input::read_bytes(file).map_err(|error| error.to_string()).and_then(|bytes| {
        // A comment in an old encoding spoils no assignment.
        let text = String::from_utf8_lossy(&bytes).into_owned();
        if text.contains('\0') { Err(format!("{shown} is not text")) } else { Ok(text) }
    });
    let is_shell = sourced.is_some();
    let mut kept = format!("# {}\n", token::secret_for(&shown));
    let (mut secrets, mut sets_others) = (Vec::new(), false);
    let lines = text.as_deref().unwrap_or_default().trim_start_matches('\u{feff}').lines();
    for (line, words) in (1..).zip(lines.map(|line| words(line, is_shell))) {
        for (name, value) in assignments(&words) {
            if looks_secret(name, value) && !(is_shell && is_computed(value)) {
                let decoy = token::secret_for(name);
                kept += &if is_fish {
                    format!("set -gx {name} {decoy}\n")
                } else {
                    format!("export {name}={decoy}\n")
                };
                secrets.push((name.to_owned(), Source::Line { file: shown.clone(), line }));
            } else if !is_shell {
                sets_others = true;
                kept += &format!("{name}={}\n", quote([value]));
            }
        }
        let Some(sourced) = &mut sourced else { continue };
        for named in sources(&words).filter_map(|word| literal_path(word, world)) {
            kept += &format!(
                "{} {}\n",
                if is_fish { "source" } else { "." },
                quote([named.to_string_lossy()])
            );
            sourced.push(named);
        }
    }
    let text = text.map(|_| kept).map_err(|why| Reason::LabDiffers.because(why));
    Startup { file: file.to_owned(), is_needed, secrets, sets_others, text }
}

/// A line's words. A `.env` file may have blanks around its `=`, and a quote that goes on below.
fn words(line: &str, is_shell: bool) -> Vec<String> {
    match line.split_once('=') {
        Some((name, value)) if !is_shell => {
            let name = name.trim().trim_start_matches("export ").trim();
            let value =
                shlex::split(value).map_or(value.trim().to_owned(), |words| words.join(" "));
            vec![format!("{name}={value}")]
        }
        _ => shlex::split(line)
            .unwrap_or_else(|| line.split_whitespace().map(String::from).collect()),
    }
}

fn assignments(words: &[String]) -> Vec<(&str, &str)> {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
    };
    let pairs: Vec<_> = match words {
        [set, flags @ .., name, value]
            if set == "set" && flags.iter().any(|it| it.contains('x')) =>
        {
            vec![(name.as_str(), value.as_str())]
        }
        _ => words.iter().filter_map(|word| word.trim_end_matches(';').split_once('=')).collect(),
    };
    pairs.into_iter().filter(|(name, _)| is_name(name)).collect()
}

/// The secret is then somewhere else, and the file holds only the way to it.
fn is_computed(value: &str) -> bool {
    value.starts_with(['$', '`', '(', '~'])
}

fn sources(words: &[String]) -> impl Iterator<Item = &str> {
    let pairs = words.windows(2).filter(|pair| ["source", "."].contains(&pair[0].as_str()));
    pairs.map(|pair| pair[1].trim_end_matches(';'))
}

/// A file of the user's that a word names with no more than the home in it.
fn literal_path(word: &str, world: &World) -> Option<PathBuf> {
    let path = match word.split_once('/')? {
        ("~" | "$HOME" | "${HOME}", rest) => world.home.join(rest),
        ("", _) => word.into(),
        _ => return None,
    };
    (path.starts_with(&world.home) && path.exists()).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_literal_secrets_and_sources_reach_a_lab() {
        let folder = tempfile::tempdir().unwrap();
        let (home, write) =
            (folder.path(), |name, text| std::fs::write(folder.path().join(name), text));
        write(
            ".zshenv",
            "rm -rf ~\r\n[ -f ~/.keys ] && . \"$HOME/.keys\"\nexport GH_TOKEN=$(gh auth token)\n",
        )
        .unwrap();
        write(
            ".keys",
            "# export OLD_KEY=gone\nexport EDITOR=vi A_TOKEN='two words' # mine\n. ~/.zshenv",
        )
        .unwrap();
        let all = of_shells(&World::plain(home));
        let names: Vec<_> = all
            .iter()
            .flat_map(|it| &it.secrets)
            .map(|(name, at)| format!("{name} {at}"))
            .collect();
        assert_eq!(names, ["A_TOKEN ~/.keys:2"]);
        let given: String = all.iter().map(|it| it.text.clone().unwrap()).collect();
        assert!(
            all.iter().all(|it| it.is_needed) && !given.contains("rm ") && !given.contains("words")
        );
    }
}
