//! The permission mode that a session starts in.

use semver::Version;

use crate::inputs::Inputs;
use crate::settings::{Entry, Scope};

/// With no mode named, its terminal starts in `default` up to the first of these, and in `auto` from
/// the second. `claude -p` starts in `default` in every version.
const LAST_DEFAULT: Version = Version::new(2, 1, 277);
const FIRST_AUTO: Version = Version::new(2, 1, 358);

/// The strongest entry that names a mode. One in a file that the host drops does not count.
pub(super) fn named(inputs: &Inputs) -> Option<(Entry<'_>, &str)> {
    let is_kept = |entry: &Entry| {
        entry.layer.scope == Scope::Managed || entry.layer.first_fatal_error().is_none()
    };
    inputs.layers.stack.texts("permissions.defaultMode").filter(|(entry, _)| is_kept(entry)).last()
}

/// Whether it may choose `auto` by itself.
fn may_choose_auto(inputs: &Inputs) -> bool {
    inputs.at_terminal
        && inputs.grant.is_none()
        && inputs.version.as_ref().is_none_or(|version| *version > LAST_DEFAULT)
        && !is_auto_disabled(inputs)
}

fn is_auto_disabled(inputs: &Inputs) -> bool {
    let stack = &inputs.layers.stack;
    let mut entries = stack.texts("permissions.disableAutoMode");
    entries.any(|(entry, word)| word == "disable" && entry.layer.first_fatal_error().is_none())
}

pub(super) fn mode(inputs: &Inputs) -> &str {
    let unnamed = if may_choose_auto(inputs) { "auto" } else { "default" };
    named(inputs).map_or(unnamed, |(_, mode)| mode)
}

/// Whether a model may approve what a person would be asked about.
pub(super) fn has_reviewer(inputs: &Inputs) -> bool {
    inputs.grant.is_none() && ["auto", "plan"].contains(&mode(inputs)) && !is_auto_disabled(inputs)
}

/// Whether only its terminal can show the mode. It passes over a project's `auto`, and what it does
/// then depends on how it was started.
pub(super) fn is_unknown(inputs: &Inputs) -> bool {
    let is_verified = |version: &Version| {
        *version >= FIRST_AUTO && inputs.data.verified.parse().is_ok_and(|last| *version <= last)
    };
    // It drops a whole file for one value that it does not take. If the mode and the sandbox are set
    // in one file, a trial shows that. Otherwise only a terminal does.
    let stack = &inputs.layers.stack;
    let switches: Vec<_> = stack.all("sandbox.enabled").map(|entry| &entry.layer.file).collect();
    let modes =
        stack.all("permissions.defaultMode").chain(stack.all("permissions.disableAutoMode"));
    let mut files = modes.filter(|it| it.layer.scope < Scope::Flag).map(|entry| &entry.layer.file);
    let is_apart = files.any(|file| switches.iter().any(|other| *other != file));
    let is_new = inputs.version.as_ref().is_none_or(|version| *version > LAST_DEFAULT);
    (is_apart && is_new && inputs.at_terminal && inputs.grant.is_none())
        || may_choose_auto(inputs)
            && match named(inputs) {
                Some((entry, mode)) => {
                    mode == "auto" && matches!(entry.layer.scope, Scope::Project | Scope::Local)
                }
                None => !inputs.version.as_ref().is_some_and(is_verified),
            }
}
