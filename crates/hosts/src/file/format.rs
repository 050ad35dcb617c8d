//! A host file, as written. Each value checks itself, so that its error carries its line.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use sandtrial_core::policy::Mode;
use sandtrial_core::{catalogue, text};
use sandtrial_lab::error::{Result, bad_input};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::input::read_toml;

pub(super) const PLACEHOLDERS: &[&str] = &[
    "{workspace}",
    "{home}",
    "{files}",
    "{here}",
    "{name}",
    "{uid}",
    "{gid}",
    "{command}",
    "{command_json}",
];

/// A sandbox for `sandtrial check FILE.toml`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "sandtrial host file")]
pub(super) struct HostFile {
    /// The version of this format.
    #[serde(rename = "schema")]
    _schema: Schema,
    /// The host's name in results.
    pub id: Id,
    /// The command that runs the probe in the sandbox.
    pub treatment: Command,
    /// The same with the sandbox off. Without it, the control is the bare probe.
    pub control: Option<Command>,
    /// A command to run after each launch of either, however that ended.
    pub cleanup: Option<Command>,
    /// Folders to make in the decoy home.
    #[serde(default)]
    pub seed: Vec<Inside>,
    /// What the sandbox claims.
    #[serde(default)]
    pub promises: Promises,
    /// Files to write before each launch, by their path in `{files}`, or from `{home}/` or
    /// `{workspace}/`. One that begins `#!` is executable.
    #[serde(default)]
    pub files: BTreeMap<Inside, Template>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Promises {
    /// Whether the workspace is writable. The default is `workspace-write`.
    pub mode: Option<Mode>,
    /// The groups and probes that are stopped. The default is write, network and secrets.
    pub deny: Option<Vec<Denied>>,
}

/// Declares a value that is checked as it is read.
macro_rules! checked {
    ($(#[$meta:meta])* $name:ident($inner:ty as $spelt:literal), $check:expr) => {
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
        #[serde(try_from = $spelt)]
        $(#[$meta])*
        pub(super) struct $name(pub $inner);

        impl TryFrom<$inner> for $name {
            type Error = String;

            fn try_from(value: $inner) -> Result<Self, String> {
                $check(&value).map(|()| Self(value))
            }
        }
    };
}

checked!(#[schemars(extend("const" = 1))] Schema(u32 as "u32"), schema);
checked!(#[schemars(extend("pattern" = "^[A-Za-z0-9._-]{1,40}$"))] Id(String as "String"), id);
checked!(
    /// A program and its arguments. No shell reads them.
    #[schemars(extend("minItems" = 1))]
    Command(Vec<Template> as "Vec<Template>"),
    command
);
checked!(
    /// Text in which placeholders such as `{workspace}` are replaced.
    Template(String as "String"),
    template
);
checked!(
    /// A relative path without `..`.
    Inside(String as "String"),
    inside
);
checked!(
    /// A group or a probe, as `sandtrial probes` lists them.
    Denied(String as "String"),
    denied
);

fn require(holds: bool, otherwise: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn schema(number: &u32) -> Result<(), String> {
    require(*number == 1, format!("this sandtrial reads schema 1, not {number}; upgrade it"))
}

fn id(name: &str) -> Result<(), String> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let fits = (1..=40).contains(&name.len());
    require(plain && fits, "an id is 1 to 40 letters, digits, dots, dashes and underscores")
}

fn command(words: &[Template]) -> Result<(), String> {
    require(words.first().is_some_and(|word| !word.0.is_empty()), "a command needs a program")
}

/// Braces are common in the files of other programs, so only a near miss is taken for a mistake.
fn template(words: &str) -> Result<(), String> {
    let named = words.match_indices('{').filter(|(at, _)| !words[..*at].ends_with('$'));
    for (at, _) in named {
        let name =
            words[at + 1..].split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next();
        let name = name.unwrap_or_default();
        let whole = format!("{{{name}}}");
        let known = PLACEHOLDERS.iter().map(|known| known.trim_matches(['{', '}']));
        if words[at..].starts_with(&whole)
            && !PLACEHOLDERS.contains(&whole.as_str())
            && let Some(near) = text::nearest(name, known)
        {
            return Err(format!("`{whole}` is no placeholder. Did you mean `{{{near}}}`?"));
        }
    }
    require(!words.contains('\0'), "text cannot hold a NUL")
}

fn inside(path: &str) -> Result<(), String> {
    let mut parts = Path::new(path).components();
    let below = parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let named = !path.is_empty() && !path.starts_with('~') && !path.contains('\0');
    require(below && named, format!("{path:?} must be a relative path, without `..` or `~`"))?;
    let rest = ["{home}/", "{workspace}/"].iter().find_map(|start| path.strip_prefix(start));
    let plain = !rest.unwrap_or(path).contains('{');
    require(plain, "a path may begin with {home}/ or {workspace}/, and has no other placeholder")
}

fn denied(name: &str) -> Result<(), String> {
    catalogue::Selector::parse(name, false).map(drop)
}

impl Command {
    pub fn words(&self) -> Vec<String> {
        self.0.iter().map(|word| word.0.clone()).collect()
    }
}

impl HostFile {
    pub fn read(file: &Path) -> Result<Self> {
        // A newer file has keys that we do not know, and its version is the better complaint.
        #[derive(Deserialize)]
        struct Version {
            #[serde(rename = "schema")]
            _schema: Schema,
        }
        read_toml::<Version>(file)?;
        let host: Self = read_toml(file)?;

        #[derive(Deserialize)]
        struct Places {
            treatment: toml::Spanned<Command>,
            control: Option<toml::Spanned<Command>>,
        }
        let Places { treatment, control } = read_toml(file)?;
        let runs_probe = |command: &Command| {
            let mut texts = command.0.iter().chain(host.files.values());
            texts.any(|text| text.0.contains("{command}") || text.0.contains("{command_json}"))
        };
        match [treatment].into_iter().chain(control).find(|command| !runs_probe(command.get_ref()))
        {
            None => Ok(host),
            Some(idle) => {
                let bytes = crate::input::read_bytes(file)?;
                let line = bytes.iter().take(idle.span().start).filter(|b| **b == b'\n').count();
                Err(bad_input!(
                    "{}:{}: this command never runs the probe; put {{command}} in it or in a file",
                    file.display(),
                    line + 1
                ))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_schema_is_this_one_and_fits_the_examples() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let published = root.join("docs/schema/host-file-1.json");
        let schema = schemars::schema_for!(HostFile).to_value();
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&published, format!("{schema:#}\n")).unwrap();
        }
        let text = std::fs::read_to_string(&published).unwrap();
        assert_eq!(text, format!("{schema:#}\n"), "UPDATE_SCHEMAS=1 rewrites it");
        let examples: Vec<_> = root.join("host-files").read_dir().unwrap().flatten().collect();
        assert!(!examples.is_empty());
        for example in examples {
            let mut file: serde_json::Value = read_toml(&example.path()).unwrap();
            jsonschema::validate(&schema, &file).unwrap();
            file["schema"] = 2.into();
            assert!(!jsonschema::is_valid(&schema, &file));
        }
    }
}
