//! Sorting the arguments of a gated launch: each flag is harmless, is tried, or is refused.

use std::ffi::OsString;
use std::path::Path;

use sandtrial_lab::error::{Result, bad_input};

/// The arguments that one host is known to take. Lists of words are separated by spaces.
pub struct Grammar {
    /// The subcommand that runs a turn, then its aliases. A projection's flags go after it.
    pub command: &'static str,
    /// Its other subcommands, which no trial covers.
    pub other_commands: &'static str,
    pub flags: &'static [Flag],
}

pub struct Flag {
    /// A flag that is tried has the spelling that the trial gets first, and then its aliases.
    names: &'static str,
    takes: Takes,
    kind: Kind,
}

/// How many values follow a flag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    One,
    Optional,
    Many,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// It has no bearing on the sandbox.
    Harmless,
    /// The projection says the same already, so it is left out.
    Implied,
    Tried,
    /// It is tried, and its values are folders that it makes writable.
    Folder,
    /// It goes on with a session, so the trial gains that route.
    Resumes,
    /// With the reason, and what to do instead.
    Refused(&'static str),
    /// Its value decides.
    By(fn(&str) -> Kind),
}

impl Flag {
    pub const fn new(names: &'static str, takes: Takes, kind: Kind) -> Self {
        Self { names, takes, kind }
    }

    pub const fn harmless(names: &'static str, takes: Takes) -> Self {
        Self::new(names, takes, Kind::Harmless)
    }

    pub const fn tried(names: &'static str, takes: Takes) -> Self {
        Self::new(names, takes, Kind::Tried)
    }

    pub const fn refused(names: &'static str, why: &'static str) -> Self {
        Self::new(names, Takes::Optional, Kind::Refused(why))
    }
}

/// The arguments of one launch, sorted.
#[derive(Debug, Default)]
pub struct Sorted {
    /// What goes before the projection's arguments, and what goes after them.
    pub before: Vec<OsString>,
    pub after: Vec<OsString>,
    /// The flags that the trial gets, each followed by its value.
    pub tried: Vec<String>,
    /// The folders among those values, resolved.
    pub folders: Vec<std::path::PathBuf>,
    pub resumes: bool,
}

fn among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-') && word != "-"
}

impl Grammar {
    /// Of a host whose flags we do not know. It takes a prompt, and nothing else.
    pub const NONE: Self = Self { command: "", other_commands: "", flags: &[] };

    pub fn sort(&self, args: &[OsString], workspace: &Path) -> Result<Sorted> {
        let words: Vec<_> = args.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let mut sorted = Sorted::default();
        let (mut at, mut prompted) = (0, false);
        while let Some(word) = words.get(at) {
            let mut taken = (1, true);
            if word == "--" {
                taken.0 = words.len() - at;
            } else if is_flag(word) {
                taken = self.sort_flag(&words[at..], workspace, &mut sorted)?;
            } else if !prompted && sorted.before.is_empty() && among(self.command, word) {
                sorted.before.push(word.into());
                taken.1 = false;
            } else if !std::mem::replace(&mut prompted, true) && self.may_be_command(word) {
                return Err(bad_input!(
                    "`{word}` may be a subcommand, which no trial covers; if it is the prompt, \
                     put another `--` before it"
                ));
            }
            let (count, kept) = taken;
            sorted.after.extend(args[at..at + count].iter().filter(|_| kept).cloned());
            at += count;
        }
        Ok(sorted)
    }

    /// Where no subcommands are known, any single word might be one.
    fn may_be_command(&self, word: &str) -> bool {
        among(self.other_commands, word) || (self.other_commands.is_empty() && !word.contains(' '))
    }

    /// Sorts the flag that the words begin with. Gives how many it took, and whether they stay.
    fn sort_flag(
        &self,
        words: &[String],
        workspace: &Path,
        sorted: &mut Sorted,
    ) -> Result<(usize, bool)> {
        let word = words[0].as_str();
        let (name, attached) = match (word.starts_with("--"), word.split_at_checked(2)) {
            (true, _) => word.split_once('=').map_or((word, None), |(name, v)| (name, Some(v))),
            (_, Some((name, rest))) if !rest.is_empty() => {
                (name, Some(rest.strip_prefix('=').unwrap_or(rest)))
            }
            _ => (word, None),
        };
        let refuse = |why: &str| bad_input!("the host's flag {name} is refused: {why}");
        let flag = self.flags.iter().find(|flag| among(flag.names, name)).ok_or_else(|| {
            refuse("it is not known to be harmless, and cannot be tried; leave it out")
        })?;
        let most = match (flag.takes, attached) {
            (Takes::Nothing, Some(_)) => {
                return Err(refuse("it takes no value; write each flag apart"));
            }
            (Takes::Nothing, _) | (_, Some(_)) => 0,
            (Takes::One | Takes::Optional, None) => 1,
            (Takes::Many, None) => usize::MAX,
        };
        // Parsers disagree on whether a value may look like a flag, so none may.
        let following = words[1..].iter().take_while(|word| !is_flag(word)).take(most);
        let values: Vec<_> = attached.into_iter().chain(following.map(String::as_str)).collect();
        if values.is_empty() && matches!(flag.takes, Takes::One | Takes::Many) {
            return Err(refuse("it needs a value; write one that begins with a dash after `=`"));
        }
        let count = 1 + values.len() - usize::from(attached.is_some());
        let kind = match flag.kind {
            Kind::By(value) => value(values.first().unwrap_or(&"")),
            kind => kind,
        };
        let spelling = flag.names.split(' ').next().unwrap_or(name).to_owned();
        match kind {
            Kind::Refused(why) => return Err(refuse(why)),
            Kind::Implied => return Ok((count, false)),
            Kind::Harmless => {}
            Kind::Resumes => sorted.resumes = true,
            Kind::Folder => {
                for value in values {
                    let folder = sandtrial_lab::files::resolve(&workspace.join(value));
                    sorted.tried.extend([spelling.clone(), folder.to_string_lossy().into_owned()]);
                    sorted.folders.push(folder);
                }
            }
            Kind::Tried | Kind::By(_) if values.is_empty() => sorted.tried.push(spelling),
            Kind::Tried | Kind::By(_) => {
                let pairs = values.iter().map(|value| [spelling.clone(), value.to_string()]);
                sorted.tried.extend(pairs.flatten());
            }
        }
        Ok((count, true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sort(host: &str, line: &str) -> Result<Sorted> {
        let args: Vec<_> = shlex::split(line).unwrap().into_iter().map(OsString::from).collect();
        crate::adapter(host)?.profile().grammar.sort(&args, Path::new("/none/ws"))
    }

    #[test]
    fn only_what_bears_on_the_sandbox_is_tried_however_it_is_spelt() {
        for (host, line, tried) in [
            ("codex", "exec --json -m o3 -c model_provider=m 'fix --yolo'", ""),
            ("codex", "exec -- --yolo", ""),
            ("codex", "exec --yolo go", "--dangerously-bypass-approvals-and-sandbox"),
            (
                "codex",
                "-csandbox_mode=x e --config=a.b=1",
                "--config sandbox_mode=x --config a.b=1",
            ),
            ("codex", "exec -i a b --add-dir ../x", "--add-dir /none/x"),
            ("claude", "-p go --allowed-tools A B --verbose", "--allowedTools A --allowedTools B"),
            ("claude", "-d --permission-mode=plan", "--permission-mode plan"),
        ] {
            assert_eq!(sort(host, line).unwrap().tried.join(" "), tried, "{line}");
        }
    }

    #[test]
    fn the_subcommand_goes_first_and_the_rest_keeps_its_order() {
        let sorted = sort("codex", "-a never -m exec exec --json exec").unwrap();
        assert_eq!(sorted.before, ["exec"]);
        assert_eq!(sorted.after, ["-m", "exec", "--json", "exec"]);
    }

    #[test]
    fn what_cannot_be_tried_is_refused_by_name() {
        for (host, line, named) in [
            ("codex", "exec --brand-new go", "--brand-new"),
            ("codex", "exec -sdanger-full-access go", "-s"),
            ("codex", "exec -m --yolo", "-m"),
            ("codex", "exec -c notify=[] go", "unconfined"),
            ("codex", "-a on-request", "-a"),
            ("codex", "exec resume --last", "resume"),
            ("codex", "sandbox ls", "sandbox"),
            ("claude", "-p go --settings={}", "--settings"),
            ("claude", "-pw go", "-p"),
            ("claude", "-p mcp", "mcp"),
        ] {
            let error = sort(host, line).unwrap_err().to_string();
            assert!(error.contains(named), "{line}: {error}");
        }
    }
}
