//! Reading standards: the built-in one, a team's, and the user's own, with all that each extends.

mod accept;

use std::path::{Path, PathBuf};

pub use accept::with_exception;
use jiff::civil::Date;
use sandtrial_core::ExposureKind;
use sandtrial_core::catalogue::{self, Selector};
use sandtrial_core::policy::{GitWrite, Mode};
use sandtrial_core::standard::{Anchors, BASELINE, Exception, NONE, Standard};
use sandtrial_core::text::nearest;
use sandtrial_lab::environment::Environment;
use sandtrial_lab::error::{Error, Result, bad_input};
use sandtrial_lab::files::resolve;
use sandtrial_lab::token;
use sandtrial_lab::world::World;
use serde::Deserialize;
use toml::Spanned;

use crate::input;
use crate::places::PLACES;

/// Far above any real standard or policy.
pub(crate) const MOST_ENTRIES: usize = 500;
const VERSIONED: [&str; 6] = ["claude", "codex", "copilot", "gemini", "qwen", "srt"];
/// How many files may extend one another.
const MOST_FILES: usize = 16;

/// The text of the built-in standard of this name.
pub fn built_in(name: &str) -> Option<&'static str> {
    match name {
        BASELINE => Some(include_str!("baseline.toml")),
        sandtrial_core::standard::STRICT => Some(include_str!("strict.toml")),
        _ => None,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Written {
    extends: Option<Spanned<String>>,
    mode: Option<Mode>,
    #[serde(default)]
    writable_roots: Vec<Spanned<String>>,
    /// A policy needs it to grant a root outside the workspace. A standard grants nothing.
    #[serde(default, rename = "allow-outside-roots")]
    _outside: Vec<String>,
    allow_package_caches: Option<bool>,
    #[serde(default)]
    deny_read: Vec<Spanned<String>>,
    allow_domains: Option<Vec<Spanned<String>>>,
    allow_listed_domains: Option<Spanned<bool>>,
    #[serde(default)]
    hide_env: Vec<Spanned<String>>,
    hide_credentials: Option<bool>,
    guard_git: Option<bool>,
    hide_home: Option<bool>,
    guard_project: Option<bool>,
    allow_hooks: Option<bool>,
    allow_mcp: Option<Vec<Spanned<String>>>,
    #[serde(default)]
    min_version: std::collections::BTreeMap<String, Spanned<String>>,
    git_write: Option<GitWrite>,
    #[serde(default)]
    require: Vec<Spanned<String>>,
    #[serde(default)]
    exception: Vec<Spanned<WrittenException>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenException {
    probe: Spanned<String>,
    reason: Spanned<String>,
    expires: Option<Spanned<toml::Value>>,
    only: Option<ExposureKind>,
    host: Option<String>,
    machine: Option<String>,
    project: Option<Spanned<String>>,
}

/// Holds a policy file to the limits of a standard, naming the line of a mistake.
pub(crate) fn check_lists(path: &Path, bytes: &[u8]) -> Result<()> {
    let (file, written) =
        (File { path, bytes }, input::parse_toml::<Written>(path, bytes.to_vec())?);
    file.within_limit(&written.writable_roots)?;
    file.within_limit(&written.deny_read)?;
    file.checked(&written.allow_domains.unwrap_or_default(), a_domain)?;
    file.checked(&written.hide_env, a_variable).map(drop)
}

/// Where one user's standards are found.
#[derive(Debug, Clone)]
pub struct Standards {
    home: PathBuf,
    /// The user's own standard, which need not exist.
    pub own: PathBuf,
}

/// One file of a standard.
struct File<'a> {
    path: &'a Path,
    bytes: &'a [u8],
}

impl Standards {
    pub fn of(home: &Path, environment: &Environment) -> Self {
        let folder = environment.folder("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
        Self { home: home.to_owned(), own: folder.join("sandtrial/standard.toml") }
    }

    /// What `--standard` names.
    pub fn named(&self, given: &str) -> Result<Option<Standard>> {
        if given == NONE {
            return Ok(None);
        } else if built_in(given).is_none() && !Path::new(given).exists() {
            return Err(bad_input!(
                "--standard takes a TOML file, baseline, strict or none, and {given} is none of those"
            ));
        }
        self.read(given.as_ref(), &[]).map(Some)
    }

    /// The user's own standard, or with no such file, `baseline`. A file that is there and cannot be
    /// read is an error, so that nobody is held to less than they wrote.
    pub fn usual(&self) -> Result<Standard> {
        let standard =
            self.read(if self.has_own() { &self.own } else { BASELINE.as_ref() }, &[])?;
        Ok(Standard { is_default: true, ..standard })
    }

    pub fn has_own(&self) -> bool {
        let nearest = self.own.ancestors().map(|at| (at, at.symlink_metadata()));
        let mut nearest = nearest.filter(|(_, found)| {
            !found.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
        });
        // A link that leads nowhere may be where the file was.
        nearest.next().is_some_and(|(at, _)| at == self.own || (at.is_symlink() && !at.exists()))
    }

    /// `below` are the files that extend this one.
    fn read(&self, path: &Path, below: &[PathBuf]) -> Result<Standard> {
        match path.to_str().and_then(built_in) {
            Some(text) => {
                let standard = self.parse(path, text.as_bytes(), below)?;
                Ok(Standard { files: Vec::new(), ..standard })
            }
            None => self.parse(path, &input::read_bytes(path)?, below),
        }
    }

    /// The standard that a file would be with this content.
    pub fn parse(&self, path: &Path, bytes: &[u8], below: &[PathBuf]) -> Result<Standard> {
        let (file, written) = (File { path, bytes }, input::parse_toml(path, bytes.to_vec())?);
        let Written { extends, mode, allow_domains, allow_listed_domains, .. } = &written;
        let mut standard = match (extends, mode) {
            (Some(other), _) => self.extended(&file, other, below)?,
            (None, Some(mode)) => Standard::bare(*mode),
            (None, None) => return Err(file.fault(0, "missing field `mode`, or `extends`")),
        };
        standard.name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        standard.files.push(std::path::absolute(path).unwrap_or(path.to_owned()));
        standard.digest = token::digest([standard.digest.as_bytes(), bytes].concat());
        standard.mode = mode.unwrap_or(standard.mode);
        standard.writable_roots.extend(file.checked(&written.writable_roots, a_path)?);
        standard.deny_read.extend(file.checked(&written.deny_read, a_path)?);
        standard.hide_env.extend(file.checked(&written.hide_env, a_variable)?);
        let selector = |name: &str| Selector::parse(name, true).map(drop);
        standard.require.extend(file.checked(&written.require, selector)?);
        if let Some(allowed) = written.allow_package_caches {
            standard.caches = PLACES.caches().filter(|_| allowed).cloned().collect();
        }
        standard.hides_credentials = written.hide_credentials.unwrap_or(standard.hides_credentials);
        standard.guards_git = written.guard_git.unwrap_or(standard.guards_git);
        standard.hides_home = written.hide_home.unwrap_or(standard.hides_home);
        standard.guards_project = written.guard_project.unwrap_or(standard.guards_project);
        standard.allows_hooks = written.allow_hooks.unwrap_or(standard.allows_hooks);
        if let Some(names) = &written.allow_mcp {
            standard.servers.get_or_insert_default().extend(file.checked(names, |_| Ok(()))?);
        }
        for (host, version) in &written.min_version {
            let a_version = |text: &str| {
                sound(
                    semver::Version::parse(text).is_ok(),
                    format!("`{text}` is no version, such as 1.2.0"),
                )
            };
            // A host file may have any id, so only one that is nearly a built-in host's is a slip.
            if let Some(near) = nearest(host, VERSIONED).filter(|near| near != host) {
                return Err(file.fault(
                    version.span().start,
                    format!("`{host}` is no host. Did you mean `{near}`?"),
                ));
            }
            standard.min_versions.insert(host.clone(), file.one(version, a_version)?);
        }
        standard.shuts_git |= written.git_write.is_some_and(|grant| grant != GitWrite::None);
        match (allow_listed_domains, allow_domains) {
            (None, None) => {}
            (Some(any), None) if *any.get_ref() => standard.domains = None,
            (Some(any), Some(_)) if *any.get_ref() => {
                let why = "`allow-listed-domains` allows any list; leave it or `allow-domains` out";
                return Err(file.fault(any.span().start, why));
            }
            (_, listed) => {
                let listed = file.checked(listed.as_deref().unwrap_or_default(), a_domain)?;
                standard.domains.get_or_insert_default().extend(listed);
            }
        }
        file.within_limit(&written.exception)?;
        let needs_date = resolve(&standard.files[standard.files.len() - 1]) != resolve(&self.own);
        for exception in written.exception {
            standard.exceptions.push(file.exception(exception, needs_date)?);
        }
        Ok(standard)
    }

    fn extended(
        &self,
        file: &File,
        other: &Spanned<String>,
        below: &[PathBuf],
    ) -> Result<Standard> {
        let (name, at) = (other.get_ref(), other.span().start);
        if built_in(name).is_some() {
            return self.read(name.as_ref(), &[]);
        }
        let own = resolve(&std::path::absolute(file.path).unwrap_or(file.path.to_owned()));
        let folder = own.parent().unwrap_or(&own);
        let (path, below) =
            (Anchors { home: &self.home, project: folder }.place(name), [below, &[own]].concat());
        if !path.is_file() {
            let why = format!(
                "`extends` takes baseline, strict or a file, and `{name}` is none of those"
            );
            Err(file.fault(at, why))
        } else if below.contains(&resolve(&path)) {
            Err(file.fault(at, format!("`extends` goes round in a loop, through `{name}`")))
        } else if below.len() == MOST_FILES {
            Err(file.fault(at, format!("at most {MOST_FILES} files may extend one another")))
        } else {
            self.read(&path, &below)
        }
    }
}

impl File<'_> {
    fn fault(&self, at: usize, why: impl std::fmt::Display) -> Error {
        let line = self.bytes.iter().take(at).filter(|byte| **byte == b'\n').count() + 1;
        bad_input!("{}:{line}: {why}", self.path.display())
    }

    fn within_limit<T>(&self, list: &[Spanned<T>]) -> Result<()> {
        let why = format!("a list holds at most {MOST_ENTRIES} entries");
        list.get(MOST_ENTRIES).map_or(Ok(()), |over| Err(self.fault(over.span().start, why)))
    }

    fn one(&self, entry: &Spanned<String>, check: Check) -> Result<String> {
        check(entry.get_ref()).map_err(|why| self.fault(entry.span().start, why))?;
        Ok(entry.get_ref().clone())
    }

    fn checked(&self, list: &[Spanned<String>], check: Check) -> Result<Vec<String>> {
        self.within_limit(list)?;
        list.iter().map(|entry| self.one(entry, check)).collect()
    }

    fn exception(&self, written: Spanned<WrittenException>, needs_date: bool) -> Result<Exception> {
        let start = written.span().start;
        let WrittenException { probe, reason, expires, only, host, machine, project } =
            written.into_inner();
        let date = |written: Spanned<toml::Value>| {
            let (at, value) = (written.span().start, written.into_inner());
            let text =
                value.as_str().map(str::to_owned).or(value.as_datetime().map(|it| it.to_string()));
            let date = text.and_then(|text| text.parse::<Date>().ok());
            date.ok_or_else(|| self.fault(at, "`expires` is a date, such as 2030-01-31"))
        };
        let expires = expires.map(date).transpose()?;
        if needs_date && expires.is_none() {
            return Err(self.fault(start, "missing field `expires`"));
        }
        let a_reason =
            |text: &str| sound(!text.trim().is_empty(), "an exception needs a reason".into());
        Ok(Exception {
            covers: self.one(&probe, excepted)?,
            reason: self.one(&reason, a_reason)?,
            expires: expires.map(|date| date.to_string()),
            has_expired: expires.is_some_and(|date| date < today()),
            project: project.map(|folder| self.one(&folder, |_| Ok(()))).transpose()?,
            only,
            host,
            machine,
        })
    }
}

/// The day in UTC, by which exceptions expire.
pub fn today() -> Date {
    jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).date()
}

/// Where a standard's path lies for this user.
pub fn placed(written: &str, world: &World) -> PathBuf {
    Anchors { home: &world.home, project: &world.project }.place(written)
}

type Check = fn(&str) -> Result<(), String>;

pub fn a_domain(name: &str) -> Result<(), String> {
    named(name, "-._*:", "a domain, such as example.com")
}

pub(crate) fn a_variable(name: &str) -> Result<(), String> {
    named(name, "_", "a variable's name")
}

fn sound(is_so: bool, otherwise: String) -> Result<(), String> {
    if is_so { Ok(()) } else { Err(otherwise) }
}

fn named(name: &str, others: &str, what: &str) -> Result<(), String> {
    sound(
        name.contains(char::is_alphanumeric)
            && !name.starts_with('-')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c)),
        format!("`{name}` is not {what}"),
    )
}

/// A path that would not mean what it seems to could be met by a decoy of no real thing.
fn a_path(text: &str) -> Result<(), String> {
    input::within_path_limit(text)?;
    sound(
        !text.is_empty() && text.trim() == text && !text.contains(char::is_control),
        format!("the path {text:?} is empty, or has a stray space"),
    )?;
    sound(
        !text.contains('$'),
        format!("the path {text:?} has a variable, which is not expanded; write ~/ for the home"),
    )?;
    sound(
        text == "~" || text.starts_with("~/") || !text.starts_with('~'),
        format!("the path {text:?} names a home that is not expanded"),
    )?;
    sound(
        !text.contains(',') || text.contains('{'),
        format!("the path {text:?} has a comma; give each path on its own"),
    )?;
    globset::Glob::new(&text.replace("{workspace}", "."))
        .map(drop)
        .map_err(|error| error.to_string())
}

/// Any other word may be a command, but one that looks like a probe's id is a misspelt one.
fn excepted(word: &str) -> Result<(), String> {
    let family = |id: &str| id.split_once('-').map(|(family, _)| family.to_owned());
    let is_like_a_probe =
        catalogue::all().any(|(_, probe)| family(probe.id.as_str()) == family(word));
    let is_misspelt =
        is_like_a_probe || nearest(word, Selector::all(true).map(Selector::as_str)).is_some();
    let is_target = !word.is_empty() && (word.contains(['/', '.', '$']) || !is_misspelt);
    if is_target { Ok(()) } else { Selector::parse(word, true).map(drop) }
}

#[cfg(test)]
mod tests;
