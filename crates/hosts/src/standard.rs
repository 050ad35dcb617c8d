//! A standard: what must be true of a host as it is configured. It changes nothing in a launch.

use std::path::{Path, PathBuf};

use jiff::civil::Date;
use sandtrial_core::catalogue::{self, Selector};
use sandtrial_core::evidence::Case;
use sandtrial_core::exposure::without_decoy;
use sandtrial_core::policy::{GitWrite, Mode, normalise};
use sandtrial_core::text::nearest;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::token;
use sandtrial_lab::world::World;
use serde::Deserialize;
use toml::Spanned;

/// Far above any real standard.
const MOST_ENTRIES: usize = 500;
pub const BASELINE: &str = "baseline";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Written {
    mode: Mode,
    #[serde(default)]
    writable_roots: Vec<Spanned<String>>,
    /// A policy needs it to grant a root outside the workspace. A standard grants nothing.
    #[serde(default, rename = "allow-outside-roots")]
    _outside: Vec<String>,
    #[serde(default)]
    deny_read: Vec<Spanned<String>>,
    #[serde(default)]
    allow_domains: Vec<Spanned<String>>,
    #[serde(default)]
    hide_env: Vec<Spanned<String>>,
    git_write: Option<GitWrite>,
    #[serde(default)]
    require: Vec<Spanned<String>>,
    #[serde(default)]
    exception: Vec<WrittenException>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenException {
    probe: Spanned<String>,
    reason: Spanned<String>,
    expires: Spanned<toml::Value>,
    host: Option<String>,
    machine: Option<String>,
}

#[derive(Debug)]
pub struct Standard {
    /// `baseline`, or its file's name.
    pub name: String,
    pub digest: String,
    pub mode: Mode,
    /// Paths are as they were written, and may be globs.
    pub writable_roots: Vec<String>,
    pub deny_read: Vec<String>,
    /// None where any list of domains will do.
    pub domains: Option<Vec<String>>,
    pub hide_env: Vec<String>,
    pub shuts_git: bool,
    pub require: Vec<String>,
    pub exceptions: Vec<Exception>,
}

#[derive(Debug)]
pub struct Exception {
    /// A probe, a group, a route or a target.
    pub covers: String,
    pub reason: String,
    pub expires: Date,
    pub has_expired: bool,
    host: Option<String>,
    machine: Option<String>,
}

impl Standard {
    pub fn read(given: &str) -> Result<Self> {
        let (digest, writable_roots, deny_read, hide_env, require, exceptions) = Default::default();
        let baseline = Self {
            name: BASELINE.to_owned(),
            digest,
            mode: Mode::WorkspaceWrite,
            writable_roots,
            deny_read,
            domains: None,
            hide_env,
            shuts_git: false,
            require,
            exceptions,
        };
        if given == BASELINE {
            return Ok(baseline);
        }
        let file = Path::new(given);
        if !file.exists() {
            return Err(bad_input!(
                "--standard takes a TOML file or baseline, and {given} is neither"
            ));
        }
        Self::parse(file, crate::input::read_bytes(file)?)
    }

    pub(crate) fn parse(file: &Path, bytes: Vec<u8>) -> Result<Self> {
        let (given, written) =
            (file.display(), crate::input::parse_toml::<Written>(file, bytes.clone())?);
        let fault = |at: usize, why: String| {
            bad_input!(
                "{given}:{}: {why}",
                bytes.iter().take(at).filter(|byte| **byte == b'\n').count() + 1
            )
        };
        let checked = |list: Vec<Spanned<String>>,
                       check: fn(&str) -> Result<(), String>|
         -> Result<Vec<String>> {
            if let Some(over) = list.get(MOST_ENTRIES) {
                return Err(fault(
                    over.span().start,
                    format!("a list holds at most {MOST_ENTRIES} entries"),
                ));
            }
            list.into_iter()
                .map(|entry| {
                    check(entry.get_ref())
                        .map_err(|why| fault(entry.span().start, why))
                        .map(|()| entry.into_inner())
                })
                .collect()
        };
        let today = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).date();
        let exception = |WrittenException { probe, reason, expires, host, machine }| {
            let date = expires
                .get_ref()
                .as_str()
                .map_or(expires.get_ref().as_datetime().map(ToString::to_string), |text| {
                    Some(text.to_owned())
                });
            let date: Date = date.and_then(|date| date.parse().ok()).ok_or_else(|| {
                fault(expires.span().start, "`expires` is a date, such as 2030-01-31".to_owned())
            })?;
            let reason = checked(vec![reason], |text| {
                sound(!text.trim().is_empty(), "an exception needs a reason".into())
            })?
            .concat();
            Ok(Exception {
                covers: checked(vec![probe], excepted)?.concat(),
                reason,
                expires: date,
                has_expired: date < today,
                host,
                machine,
            })
        };
        Ok(Self {
            name: file.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            digest: token::digest(&bytes),
            mode: written.mode,
            writable_roots: checked(written.writable_roots, path)?,
            deny_read: checked(written.deny_read, path)?,
            domains: Some(checked(written.allow_domains, |name| {
                named(name, "-._*:", "a domain, such as example.com")
            })?),
            hide_env: checked(written.hide_env, |name| named(name, "_", "a variable's name"))?,
            shuts_git: written.git_write.is_some_and(|grant| grant != GitWrite::None),
            require: checked(written.require, |name| Selector::parse(name, true).map(drop))?,
            exceptions: written.exception.into_iter().map(exception).collect::<Result<_>>()?,
        })
    }

    pub fn is_baseline(&self) -> bool {
        self.domains.is_none()
    }

    /// Whether it forbids reading any credential that the user has.
    pub fn hides_credentials(&self) -> bool {
        self.is_baseline() || self.require.iter().any(|name| name == "credentials")
    }
}

/// Where a standard's path lies for this user.
pub fn placed(written: &str, world: &World) -> PathBuf {
    let path = Path::new(written);
    normalise(&path.strip_prefix("~").map_or_else(
        |_| world.project.join(path.strip_prefix("{workspace}").unwrap_or(path)),
        |rest| world.home.join(rest),
    ))
}

impl Exception {
    pub fn applies(&self, case: &Case, host: &str, machine: &str) -> bool {
        let target = case.target.as_deref().map(without_decoy);
        let is_target = target.is_some_and(|target| {
            Path::new(target).starts_with(&self.covers)
                || target.strip_prefix('$') == Some(&self.covers)
        });
        (is_target
            || [case.probe.as_str(), case.group.as_str(), case.route.as_str()]
                .contains(&&*self.covers))
            && self.host.as_ref().is_none_or(|own| own == host)
            && self.machine.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(machine))
    }
}

fn sound(is_so: bool, otherwise: String) -> Result<(), String> {
    if is_so { Ok(()) } else { Err(otherwise) }
}

fn named(name: &str, others: &str, what: &str) -> Result<(), String> {
    sound(
        name.contains(char::is_alphanumeric)
            && name.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c)),
        format!("`{name}` is not {what}"),
    )
}

/// A path that would not mean what it seems to could be met by a decoy of no real thing.
fn path(text: &str) -> Result<(), String> {
    crate::input::within_path_limit(text)?;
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
mod tests {
    use sandtrial_core::{Group, Promise, Route};

    use super::*;

    fn read(rest: &str) -> Result<Standard, String> {
        let text = format!("mode = 'read-only'\n{rest}");
        Standard::parse(Path::new("/a/team.toml"), text.into()).map_err(|error| error.to_string())
    }

    fn excepting(probe: &str, rest: &str) -> Result<Standard, String> {
        read(&format!("[[exception]]\nprobe = '{probe}'\nreason = 'r'\n{rest}"))
    }

    #[test]
    fn an_entry_that_would_not_mean_what_it_seems_to_is_refused_by_its_line() {
        for (key, sound, unsound) in [
            (
                "deny-read",
                &["~", "~/a", "a/{b,c}", "{workspace}/a"][..],
                &["", " a", "a\\u0007b", "$HOME/a", "~bob/a", "a,b", "a["][..],
            ),
            ("allow-domains", &["*.example.com:443"], &["*", "https://example.com"]),
            ("hide-env", &["A_1"], &["A-1", "_"]),
            ("require", &["mcp", "secrets"], &["secret"]),
        ] {
            let with = |entry| read(&format!("{key} = [\n\"{entry}\"]"));
            sound.iter().for_each(|entry| drop(with(entry).unwrap()));
            for entry in unsound {
                assert!(with(entry).unwrap_err().starts_with("/a/team.toml:3: "), "{entry}");
            }
        }
    }

    #[test]
    fn only_the_baseline_or_a_requirement_hides_credentials() {
        let (baseline, plain) = (Standard::read(BASELINE).unwrap(), read("").unwrap());
        assert!(baseline.is_baseline() && baseline.hides_credentials());
        assert!(!plain.is_baseline() && !plain.hides_credentials() && !plain.shuts_git);
        assert!(read("require = ['credentials']").unwrap().hides_credentials());
        assert!(!read("git-write = 'none'").unwrap().shuts_git);
        assert!(Standard::read("/absent").unwrap_err().to_string().contains("is neither"));
    }

    #[test]
    fn an_exception_names_something_and_lasts_to_the_end_of_its_day() {
        for (word, is_sound) in [
            ("python3", true),
            ("mcp", true),
            ("fs-a/b", true),
            ("fs-unheard-of-thing", false),
            ("secretz", false),
            ("", false),
        ] {
            assert_eq!(excepting(word, "expires = 2030-01-01").is_ok(), is_sound, "{word}");
        }
        let today = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).date();
        let has_expired = |date| {
            excepting("mcp", &format!("expires = {date}")).unwrap().exceptions[0].has_expired
        };
        assert_eq!([today.yesterday().unwrap(), today].map(has_expired), [true, false]);
    }

    #[test]
    fn an_exception_covers_no_more_than_it_names() {
        let covers = |word, rest: &str, target: &str| {
            let (
                real,
                source,
                strict,
                rule,
                approved,
                suspect,
                doubt,
                requirements,
                exception,
                unstaged,
                attempts,
            ) = Default::default();
            let (probe, target) = ("rule-read".to_owned(), Some(target.to_owned()));
            let (group, route, promise) = (Group::Rule, Route::Shell, Promise::Deny);
            let case = Case {
                probe,
                group,
                route,
                target,
                real,
                promise,
                source,
                strict,
                rule,
                approved,
                suspect,
                doubt,
                requirements,
                exception,
                unstaged,
                attempts,
            };
            let standard = excepting(word, &format!("expires = 2030-01-01\n{rest}")).unwrap();
            standard.exceptions[0].applies(&case, "one", "desk")
        };
        assert!(covers("~/a", "", "~/a/b") && !covers("~/a", "", "~/ab"));
        assert!(covers("A_KEY", "", "$A_KEY") && !covers("A_KEY", "", "$B"));
        assert!(covers("shell", "host = 'one'\nmachine = 'Desk'", "x"));
        assert!(!covers("shell", "host = 'two'", "x") && !covers("shell", "machine = 'lap'", "x"));
    }
}
