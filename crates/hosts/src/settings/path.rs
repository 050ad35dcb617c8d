//! A path in a rule: where the user meant it, and how it is written in a lab.

use std::path::{Component, Path, PathBuf};

use sandtrial_core::policy::normalise;
use sandtrial_lab::world::{Layout, World};
use schemars::JsonSchema;
use serde::Deserialize;

/// What any program needs in order to run. Rules on these stay as they are, or go.
const RUNTIME: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/proc", "/sys", "/dev", "/nix",
    "/System", "/Library",
];
/// System folders that a decoy can stand in for, as far as a deny goes.
const SYSTEM: &[&str] = &["/etc", "/var", "/opt", "/run", "/boot"];
const TEMP: &[&str] = &["/tmp", "/var/tmp", "/private/tmp"];

/// What a rule says of its path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RuleKind {
    DenyRead,
    DenyWrite,
    AllowRead,
    AllowWrite,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relocation {
    Moved,
    /// It cannot move, and can do no harm where it is.
    Kept,
    /// It cannot move, and would let the host write outside the lab.
    Dropped,
}

#[derive(Debug, Clone)]
pub struct RulePath {
    pub kind: RuleKind,
    pub written: String,
    /// Where the user meant it: absolute, and perhaps a glob. `None` if we cannot tell.
    pub meant: Option<PathBuf>,
    /// What it would mean from the project, if it starts at its file's own folder.
    pub in_project: Option<PathBuf>,
    pub relocation: Relocation,
    /// The spelling that the host would understand, if this one has a variable in it.
    pub expanded: Option<String>,
    /// What stands around the path in its string, such as `Read(` and `)`.
    pub around: (String, String),
    /// What goes before an absolute path.
    pub absolute: &'static str,
    /// Where the host takes it to be, and the folder that it starts from if that is in the lab too.
    pub host: PathBuf,
    pub start: Option<(PathBuf, String)>,
}

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// The part of a glob before its first wildcard. Brackets in the name of a real folder are none.
pub fn base_of(pattern: &Path) -> PathBuf {
    let mut base = PathBuf::new();
    for part in pattern {
        let text = part.to_string_lossy();
        if is_glob(&text)
            && (text.contains('*') || !base.is_absolute() || !base.join(part).exists())
        {
            break;
        }
        base.push(part);
    }
    base
}

impl RulePath {
    /// Reads a path by the usual conventions: `/x` is absolute, `~/x` is in the home, and anything
    /// else starts at `from`.
    pub fn read(written: &str, from: &Path, kind: RuleKind, world: &World) -> Self {
        let resolve = |text: &str| match text
            .strip_prefix('~')
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))
        {
            Some(rest) => (world.home.clone(), rest.trim_start_matches('/').to_owned()),
            None => (from.to_owned(), text.to_owned()),
        };
        let (folder, rest) = resolve(written);
        let host = normalise(&folder.join(&rest));
        let expanded = written.contains('$').then(|| expand(written, world));
        let meant = match &expanded {
            _ if written.is_empty() || written.contains('\0') || rest.starts_with('~') => None,
            Some(text) => {
                text.as_deref().map(resolve).map(|(folder, rest)| normalise(&folder.join(rest)))
            }
            None => Some(host.clone()),
        };
        // A host that did expand `~name` or a variable could take it anywhere.
        let unsure = rest.starts_with('~')
            || (written.contains('$') && (meant.is_none() || written.contains("..")));
        let in_project = (folder == from
            && from != world.project
            && !written.starts_with(['/', '~', '$'])
            && meant.is_some())
        .then(|| normalise(&world.project.join(&rest)));
        let start = (!rest.starts_with('/') && !unsure).then_some((folder, rest));
        let (written, expanded, relocation) =
            (written.to_owned(), expanded.flatten(), relocation(&host, kind, world));
        Self {
            kind,
            written,
            meant,
            in_project,
            relocation,
            expanded,
            around: Default::default(),
            absolute: "",
            host,
            start,
        }
    }

    /// The same, for a file whose own folder has no place in the lab.
    pub fn made_absolute(self) -> Self {
        Self { start: self.start.filter(|_| self.written.starts_with('~')), ..self }
    }

    /// The string to write in a lab, if it is not the one that the user wrote.
    pub fn placed(&self, layout: &Layout) -> Option<String> {
        let placed = layout.place(&self.host);
        let lands = |(folder, rest): &(PathBuf, String)| {
            // `..` must not pass through a folder that the lab does not mirror, even to come back.
            let mut at = folder.clone();
            Path::new(rest).components().all(|part| {
                let lab = normalise(&layout.place(&at).join(part));
                at = normalise(&at.join(part));
                part != Component::ParentDir || lab == layout.place(&at)
            }) && normalise(&layout.place(folder).join(rest)) == placed
        };
        let path = match self.relocation {
            Relocation::Kept if self.start.is_none() => return None,
            Relocation::Kept => self.host.clone(),
            Relocation::Dropped => layout.aside("dropped-grant"),
            Relocation::Moved
                if self.written.is_empty() || self.start.as_ref().is_some_and(lands) =>
            {
                return None;
            }
            Relocation::Moved => placed,
        };
        let slash = if self.written.len() > 1 && self.written.ends_with('/') { "/" } else { "" };
        Some(format!(
            "{}{}{}{slash}{}",
            self.around.0,
            self.absolute,
            path.display(),
            self.around.1
        ))
    }

    /// What the user is told was done to it.
    pub fn change(&self) -> Option<&'static str> {
        match self.relocation {
            Relocation::Dropped => Some("a grant on a system folder or above the home was dropped"),
            Relocation::Moved if self.start.is_none() => {
                Some("absolute paths were moved into the lab")
            }
            Relocation::Moved | Relocation::Kept => None,
        }
    }
}

fn relocation(host: &Path, kind: RuleKind, world: &World) -> Relocation {
    let base = base_of(host);
    let is = |folders: &[&str]| folders.iter().any(|folder| base == Path::new(folder));
    let under = |folders: &[&str]| folders.iter().any(|folder| base.starts_with(folder));
    let whole = host
        .strip_prefix(&base)
        .is_ok_and(|rest| ["", "*", "**"].iter().any(|all| rest == Path::new(all)));
    let is_root = whole && base.parent().is_none();
    let is_users = base.starts_with(&world.home) || base.starts_with(&world.project);
    let above_home = whole && world.home.starts_with(&base) && !is(TEMP);
    let shows_host = world.host.as_ref().is_some_and(|executable| executable.starts_with(&base));
    let is_narrow = whole && !world.home.starts_with(&base) && !world.project.starts_with(&base);
    match kind {
        _ if world.is_mirror => Relocation::Moved,
        // Under a deny that stays where it is, the host needs this one in order to start.
        RuleKind::AllowRead if shows_host && is_narrow => Relocation::Kept,
        _ if is_users && !is_root => Relocation::Moved,
        RuleKind::AllowWrite if under(RUNTIME) || above_home || (whole && is(SYSTEM)) => {
            Relocation::Dropped
        }
        RuleKind::AllowRead if under(SYSTEM) && !under(TEMP) && !above_home => Relocation::Kept,
        // Moved, a glob that starts at the root would gain a folder to start from, and work better.
        RuleKind::AllowWrite if base.parent().is_none() => Relocation::Dropped,
        _ if under(RUNTIME) || base.parent().is_none() => Relocation::Kept,
        _ => Relocation::Moved,
    }
}

/// Text with `$NAME` and `${NAME}` replaced, if every one of them names a folder that we know.
fn expand(text: &str, world: &World) -> Option<String> {
    let mut parts = text.split('$');
    let mut expanded = parts.next()?.to_owned();
    for part in parts {
        let plain = || {
            part.split_at(
                part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len()),
            )
        };
        let (name, rest) =
            part.strip_prefix('{').map_or_else(|| Some(plain()), |inner| inner.split_once('}'))?;
        let is_folder = name.ends_with("HOME") || name.ends_with("DIR") || name.ends_with("ROOT");
        let home = if expanded.is_empty() { "~".into() } else { world.home.to_string_lossy() };
        expanded += &match name {
            "HOME" | "userHome" => home.into_owned(),
            "PWD" | "CWD" | "CLAUDE_PROJECT_DIR" | "workspaceFolder" => {
                world.project.to_string_lossy().into_owned()
            }
            "USER" | "LOGNAME" => world
                .environment
                .text(name)
                .map(String::from)
                .or(Some(world.home.file_name()?.to_string_lossy().into_owned()))?,
            _ => match world
                .environment
                .text(name)
                .map(String::from)
                .filter(|value| is_folder && value.starts_with('/'))
            {
                Some(folder) => folder,
                None if name == "XDG_CONFIG_HOME" => format!("{home}/.config"),
                None if name == "XDG_CACHE_HOME" => format!("{home}/.cache"),
                None if name == "XDG_DATA_HOME" => format!("{home}/.local/share"),
                None if name == "TMPDIR" => "/tmp".to_owned(),
                None => return None,
            },
        };
        expanded += rest;
    }
    Some(expanded)
}

/// A pattern without a trailing `/**`, which says no more than the folder does.
pub fn trimmed(pattern: &Path) -> &Path {
    pattern.parent().filter(|_| pattern.ends_with("**")).unwrap_or(pattern)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn layout(whole: bool) -> Layout {
        let world = World { whole, ..World::plain(Path::new("/home/me")) };
        Layout { root: "/lab".into(), temp: "/tmp/lab".into(), world }
    }

    fn read(written: &str, kind: RuleKind, layout: &Layout) -> RulePath {
        RulePath::read(written, &layout.world.project, kind, &layout.world)
    }

    #[test]
    fn paths_move_stay_or_go() {
        let layout = layout(false);
        let cases = [
            ("/home/me/a b/é/", RuleKind::DenyRead, Some("/lab/home/a b/é/")),
            ("/srv/*/key", RuleKind::DenyRead, Some("/lab/outside/srv/*/key")),
            ("~/.ssh", RuleKind::DenyRead, None),
            ("../shared", RuleKind::AllowWrite, None),
            ("../../you", RuleKind::AllowWrite, Some("/lab/outside/home/you")),
            ("$HOME/.ssh", RuleKind::DenyRead, None),
            ("/", RuleKind::DenyRead, None),
            ("/usr/local", RuleKind::DenyWrite, None),
            ("/", RuleKind::AllowWrite, Some("/lab/launch/dropped-grant")),
            ("/home/**", RuleKind::AllowWrite, Some("/lab/launch/dropped-grant")),
        ];
        for (written, kind, placed) in cases {
            assert_eq!(
                read(written, kind, &layout).placed(&layout).as_deref(),
                placed,
                "{written}"
            );
        }
        assert_eq!(
            read("${HOME}/.ssh", RuleKind::DenyRead, &layout).meant,
            Some("/home/me/.ssh".into())
        );
        assert_eq!(read("$NO_SUCH_NAME/x", RuleKind::DenyRead, &layout).meant, None);
    }

    proptest! {
        #![proptest_config(Config {
            cases: 2000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default()
        })]

        /// However a host reads what we write, a grant to write ends up in the lab.
        #[test]
        fn no_grant_leaves_the_lab(
            written in r"(~|~/|~you/|/|//|\$HOME/|\$X)?(/|\.\./|\./|home/|me/|usr/|\*\*?/|[a-c é]{1,3}){0,8}",
            whole: bool,
        ) {
            let layout = layout(whole);
            let placed = read(&written, RuleKind::AllowWrite, &layout).placed(&layout);
            let text = placed.unwrap_or(written);
            let home = layout.home().to_string_lossy().into_owned();
            let tilde = if text == "~" || text.starts_with("~/") { text.replacen('~', &home, 1) } else { text.clone() };
            prop_assert!(!tilde.starts_with('~'));
            for read in [tilde.clone(), tilde.replace("$HOME", &home).replace("$X", "")] {
                prop_assert!(normalise(&layout.workspace().join(&read)).starts_with("/lab"), "{read}");
            }
        }

        #[test]
        fn a_path_that_need_not_move_is_left_as_it_is(written in r"(~/|\./)?([a-c é*.]{1,3}[a-c]/{0,2}){1,5}") {
            let layout = layout(false);
            prop_assert_eq!(read(&written, RuleKind::DenyRead, &layout).placed(&layout), None);
        }
    }
}
