//! A host's command line. A trial is given only flags that select no provider, credential, config
//! folder or command. Of a gated launch's flags, each is harmless, is tried, is named in the
//! decision, or is refused.

mod gated;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use sandtrial_core::Via;
use sandtrial_lab::error::{Result, bad_input};
use schemars::JsonSchema;
use serde::Deserialize;

/// Lists of words are separated by blanks. A usage is some names, and then what follows each:
/// nothing, `VALUE`, `[VALUE]`, `VALUE...`, or `FOLDER` and `FOLDER...` for what it makes writable.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Grammar {
    /// The subcommand that runs a turn, then its aliases. A projection's flags go after it.
    pub command: String,
    /// Its other subcommands, which no trial covers.
    other_commands: String,
    /// The flags and subcommands with which it opens no terminal session.
    headless: String,
    /// What a gated terminal session is started with, so that it is the one that was tried.
    pub at_terminal: Option<Added>,
    /// Usages of flags that have no bearing on the sandbox.
    harmless: Vec<String>,
    /// Those that go on with a session, so that the trial gains that route.
    resumes: Vec<String>,
    /// A usage for each flag that a trial takes, with its usual name first.
    tried: Vec<String>,
    /// The one among those that switches the sandbox on. A control is not given it.
    pub switch: Option<String>,
    /// Those that only a mirror is given, as they are. So is any flag that we do not know.
    in_mirror: Vec<String>,
    /// Those that name the workspace.
    folder: Vec<String>,
    /// Those that add something which no trial covers, with what to say of it.
    beyond: BTreeMap<String, String>,
    /// Those that add a plugin, a subagent or a tool which may approve calls.
    extends: Vec<String>,
    /// The names that no gated launch may have, since no trial stands for what they start.
    unprovable: BTreeMap<String, String>,
    /// The subcommands that a trial does cover.
    subcommands: BTreeMap<String, Kind>,
    /// The names among those that our own launch settles, and that are not passed on.
    ours: String,
    /// The names that a launch under a policy may not have, with the reason and what to do instead.
    refused: BTreeMap<String, String>,
    /// Exceptions to all of these at the gate. The first that fits counts.
    by_value: Vec<ByValue>,
}

/// A flag, and the versions that take it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Added {
    pub flag: String,
    #[schemars(with = "String")]
    pub versions: semver::VersionReq,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ByValue {
    flags: String,
    /// Whole values, or the first names of dotted keys. With none, any value fits.
    #[serde(default)]
    values: String,
    /// The value must be JSON that does not hold this text.
    #[serde(rename = "json-without")]
    json_without: Option<String>,
    /// The value must hold this text.
    with: Option<String>,
    is: Kind,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Harmless,
    /// The projection says the same already, so it is left out.
    Implied,
    Tried,
    Resumes,
    InMirror,
    Folder,
    /// It is implied if it names the policy's mode.
    Mode,
    /// It gives settings, which are joined to the projection's.
    Joined,
    /// It starts a server, which is tried that way.
    Via(Via),
    Beyond(String),
    Refused(String),
    Unprovable(String),
    Extends,
}

/// One flag, by its usual name. One that is passed as it is has none, and is all in its values.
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
        let name = Some(self.name.to_owned()).filter(|name| !name.is_empty());
        name.into_iter().chain(self.values.iter().cloned())
    }

    pub fn shown(&self) -> String {
        self.words().collect::<Vec<_>>().join(" ")
    }
}

/// The arguments of one gated launch, sorted.
#[derive(Debug, Default)]
pub struct Sorted {
    /// What goes before the projection's arguments, and what goes after them.
    pub before: Vec<OsString>,
    pub after: Vec<OsString>,
    /// The flags that the trial gets, each followed by its value.
    pub tried: Vec<String>,
    /// The folders among those values, resolved.
    pub folders: Vec<PathBuf>,
    pub resumes: bool,
    pub is_headless: bool,
    /// Those that only a mirror gets, each with its values.
    pub verbatim: Vec<Vec<String>>,
    /// The flags that add what may approve a call, each with a value.
    pub extensions: Vec<(String, String)>,
    /// The value of the flag that is joined to the projection.
    pub settings: Option<String>,
    pub via: Option<Via>,
    /// What the launch adds that no trial covers, in sentences.
    pub beyond: Vec<String>,
}

/// A word, or the value that is attached to it.
pub(crate) fn value_in(word: &str) -> &str {
    split(word).1.unwrap_or(word)
}

fn among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-') && word != "-"
}

fn usual_name(usage: &str) -> &str {
    usage.split(' ').next().unwrap_or(usage)
}

/// A word's flag, and the value that is attached to it.
fn split(word: &str) -> (&str, Option<&str>) {
    match word.split_at_checked(2) {
        Some(("--", _)) => word.split_once('=').map_or((word, None), |(name, v)| (name, Some(v))),
        Some((name, rest)) if is_flag(name) && !rest.is_empty() => {
            (name, Some(rest.strip_prefix(['=', ' ']).unwrap_or(rest)))
        }
        _ => (word, None),
    }
}

/// The flag that some words begin with and how many of them it takes, or what is wrong with it.
fn read(usage: &'static str, words: &[String]) -> Result<(Flag, usize), &'static str> {
    let attached = split(&words[0]).1;
    let takes = usage.rsplit(' ').next().filter(|last| !is_flag(last));
    let most = match (takes, attached) {
        (None, Some(_)) => return Err("takes no value; write each flag apart"),
        (None, _) | (_, Some(_)) => 0,
        (Some(takes), None) if takes.ends_with("...") => usize::MAX,
        (Some(_), None) => 1,
    };
    // Parsers disagree on whether a value may look like a flag, so none may.
    let following = words[1..].iter().take_while(|word| !is_flag(word)).take(most).cloned();
    let values: Vec<_> = attached.map(String::from).into_iter().chain(following).collect();
    if values.is_empty() && takes.is_some_and(|takes| !takes.starts_with('[')) {
        return Err("needs a value, as the next word; write one that begins with a dash after `=`");
    }
    let count = 1 + values.len() - usize::from(attached.is_some());
    Ok((Flag { name: usual_name(usage), values }, count))
}

impl Grammar {
    pub fn takes_any(&self) -> bool {
        !self.tried.is_empty()
    }

    /// The usage of the flag in this word, if a trial takes it.
    fn tried_usage(&self, word: &str) -> Option<&String> {
        self.tried.iter().find(|usage| is_flag(word) && among(usage, split(word).0))
    }

    /// The flags that `--host-arg` gives a trial.
    pub fn of_trial(&'static self, mut words: &[String], host: &str) -> Result<Vec<Flag>> {
        let mut flags = Vec::new();
        while let Some(word) = words.first() {
            let name = split(word).0;
            let usage = self.tried_usage(word).ok_or_else(|| {
                // What is not a flag may be a key that was meant to follow one, so it is not repeated.
                let name = Some(usual_name(name)).filter(|name| is_flag(name));
                let passed: Vec<_> = self.tried.iter().map(|usage| usual_name(usage)).collect();
                bad_input!(
                    "--host-arg: {} is not passed to {host}, since it may select a provider, a \
                     credential, a config folder or a command. Give one word to each --host-arg. \
                     These are passed: {}",
                    name.unwrap_or("a word that is no flag"),
                    passed.join(", ")
                )
            })?;
            let (flag, count) =
                read(usage, words).map_err(|fault| bad_input!("--host-arg: {name} {fault}"))?;
            flags.extend((!among(&self.ours, flag.name)).then_some(flag));
            words = &words[count..];
        }
        Ok(flags)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use sandtrial_core::policy::Mode;

    use super::*;

    fn sort(host: &str, line: &str) -> Result<Sorted> {
        let args: Vec<_> = shlex::split(line).unwrap().into_iter().map(OsString::from).collect();
        crate::adapter(host)?.data().flags.sort(
            &args,
            Path::new("/none/ws"),
            Some(Mode::WorkspaceWrite),
        )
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
    fn an_unknown_flag_goes_to_the_mirror_with_all_that_may_be_its_values() {
        let sorted = sort("codex", "exec --brand-new a b --json --newer=1 go").unwrap();
        assert_eq!(sorted.verbatim, [vec!["--brand-new", "a", "b"], vec!["--newer=1"]]);
        assert!(sort("codex", "exec resume --last").unwrap().resumes);
        assert!(sort("codex", "exec -c notify=[] go").unwrap().beyond[0].contains("unconfined"));
    }

    #[test]
    fn a_server_goes_without_the_mode_flag_only_where_the_host_has_one() {
        let projected = ["--sandbox", "read-only", "-c", "a=1"];
        for (host, left) in [("codex", &projected[2..]), ("copilot", &projected[..])] {
            let mut args = projected.map(String::from).to_vec();
            crate::adapter(host).unwrap().data().flags.leave_mode_out(&mut args);
            assert_eq!(args, left);
        }
    }

    #[test]
    fn what_cannot_be_tried_is_refused_by_name() {
        for (host, line, named) in [
            ("codex", "exec -sdanger-full-access go", "-s"),
            ("codex", "exec -m --yolo", "-m"),
            ("codex", "-a on-request", "-a"),
            ("codex", "sandbox ls", "sandbox"),
            ("claude", "-pw go", "-p"),
            ("claude", "-p mcp", "mcp"),
        ] {
            let error = sort(host, line).unwrap_err().to_string();
            assert!(error.contains(named), "{line}: {error}");
        }
    }

    #[test]
    fn a_trial_reads_every_spelling_and_repeats_no_word_that_it_refuses() {
        let shown = |host, line: &str| -> Result<String> {
            let args: Vec<_> = line.split(' ').map(String::from).collect();
            let flags = crate::adapter(host)?.data().flags.of_trial(&args, host)?;
            Ok(flags.iter().map(Flag::shown).collect::<Vec<_>>().join("; "))
        };
        for line in ["-s ro", "-sro", "-s=ro", "--sandbox=ro"] {
            assert_eq!(shown("codex", line).unwrap(), "--sandbox ro");
        }
        assert_eq!(
            shown("gemini", "--allowed-tools a b -y").unwrap(),
            "--allowed-tools a b; --yolo"
        );
        for line in ["--api-key=hunter2", "hunter2", "-s", "--yolo=hunter2", "-s ro hunter2"] {
            assert!(!shown("codex", line).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
