//! How the runtime's entries go into a lab.
//!
//! Taking a key out must not mend it. A malformed value makes the host drop its file, and a
//! program that is not there makes it go without its sandbox: the copy has to do the same.

use std::path::Path;

use sandtrial_core::evidence::Obstacle;
use sandtrial_lab::world::World;

use crate::adapter::Adapter;
use crate::machine::BUILDERS;
use crate::settings::path::{RuleKind, RulePath};
use crate::settings::schema::Role;
use crate::settings::{Entry, Handling, helpers};

/// Stands for a file that the user names and does not have. Nothing can be made at this path.
pub const ABSENT: &str = "/dev/null/absent";

/// The keys that name a file which the sandbox cannot start without, and those that name such a
/// program.
const FILES: &[&str] =
    &["seccomp.bpfPath", "network.tlsTerminate.caCertPath", "network.tlsTerminate.caKeyPath"];
const PROGRAMS: &[&str] = &["ripgrep.command", "seccomp.applyPath", "bwrapPath", "socatPath"];

/// `key` is without its prefix, and `read` reads a path as this layer's host would.
pub fn handling(
    entry: Entry,
    key: &str,
    world: &World,
    read: &dyn Fn(&str, RuleKind) -> RulePath,
) -> Handling {
    let names_files = key == "network.tlsTerminate" && entry.children().any(is_needed);
    let lacks_its_command = key == "ripgrep" && entry.member("command").is_none();
    let is_own = |key: &str| super::Srt.data().keys.role(key) == Some(Role::Own);
    let is_below_own = key.match_indices('.').any(|(at, _)| is_own(&key[..at]));
    let is_absent = |entry| is_needed(entry) && !is_there(entry, world);
    match (entry.role(), entry.text()) {
        (Some(Role::Path(kind)), Some(text)) => Handling::Path(read(text, kind)),
        (_, Some(_)) if is_absent(entry) => Handling::Replace(ABSENT.to_owned()),
        (_, Some(_)) if let Some(usual) = usual_helper(entry, world) => Handling::Replace(usual),
        _ if !is_own(key) && !names_files => {
            let is_free_text = matches!(entry.role(), Some(Role::Unread | Role::Inert))
                && entry.meaning().word.is_none();
            let is_theirs = is_needed(entry) || is_below_own || is_free_text;
            if is_theirs { Handling::blank() } else { Handling::Keep }
        }
        _ if lacks_its_command || entry.children().any(is_absent) => Handling::blank(),
        _ => Handling::remove_if_sound(entry),
    }
}

fn is_among(keys: &[&str], entry: Entry) -> bool {
    entry.key().is_some_and(|key| keys.contains(&key.trim_start_matches("sandbox.")))
}

fn is_needed(entry: Entry) -> bool {
    is_among(FILES, entry) || is_among(PROGRAMS, entry)
}

fn is_there(entry: Entry, world: &World) -> bool {
    if is_among(PROGRAMS, entry) {
        return helpers::named_by(entry, world).is_some();
    }
    world.project.join(entry.text().unwrap_or_default()).is_file()
}

/// The helper that an entry stands in for, of the two that build the sandbox.
fn helper(entry: Entry) -> Option<&'static str> {
    entry
        .key()?
        .trim_start_matches("sandbox.")
        .strip_suffix("Path")
        .filter(|name| BUILDERS.contains(name))
}

/// How a lab names the helper on its PATH, if that is the one that an entry names.
fn usual_helper(entry: Entry, world: &World) -> Option<String> {
    let name = helper(entry)?;
    let usual = helpers::as_usual(name, &helpers::named_by(entry, world)?, world)?;
    let is_absolute = Path::new(entry.text()?).is_absolute();
    Some(if is_absolute { usual.to_str()? } else { name }.to_owned())
}

/// Why nothing can be tried, if an entry has the sandbox built by a program of the user's.
pub fn own_helper(entry: Entry, world: &World) -> Option<Obstacle> {
    helpers::named(entry, helper(entry)?, world)
}
