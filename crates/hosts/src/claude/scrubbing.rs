//! How each of Claude Code's entries goes into a lab.

use std::ffi::OsStr;
use std::path::Path;

use sandtrial_core::evidence::Obstacle;
use sandtrial_lab::files::which;
use sandtrial_lab::world::World;

use super::choices::{has_scheme, is_whole_source};
use super::permission::Permission;
use crate::inputs::Inputs;
use crate::intent::exempt::stand_in;
use crate::machine::BUILDERS;
use crate::settings::document::Value;
use crate::settings::path::{RuleKind, RulePath};
use crate::settings::schema::Role;
use crate::settings::{Entry, Handling, Layer, Scope, helpers, is_plain};
use crate::srt::scrubbing::{self as runtime, ABSENT};

pub(super) fn handling(entry: Entry, Inputs { world, layers, data, .. }: &Inputs) -> Handling {
    let is_withheld = entry.role() == Some(Role::Withheld) && entry.node().key.is_some();
    let is_outranked = || {
        let sets_it = |layer: &&Layer| {
            layer.first_fatal_error().is_none() && layer.entries().any(is_search_path)
        };
        layers
            .stack
            .layers
            .iter()
            .rev()
            .take_while(|it| !std::ptr::eq(*it, entry.layer))
            .any(|it| sets_it(&it))
    };
    let (layer, name, text) = (entry.layer, entry.name(), entry.text().unwrap_or_default());
    let Some(key) = entry.key() else {
        return match name {
            // It takes no empty command or prompt, and no address without a scheme. Its hooks are
            // off in a lab.
            "command" if !text.is_empty() => Handling::Replace("true".to_owned()),
            "prompt" if !text.is_empty() => Handling::Replace("blanked".to_owned()),
            "url" | "issuer" if has_scheme(text) => {
                Handling::Replace("file:///dev/null".to_owned())
            }
            // The maker's list of keys stops short of a hook's own words.
            "type" if ["agent", "command", "http", "mcp_tool", "prompt"].contains(&text) => {
                Handling::Keep
            }
            "shell" if ["bash", "powershell"].contains(&text) => Handling::Keep,
            "$schema" if text.starts_with("https://json.schemastore.org/") => Handling::Keep,
            _ => Handling::blank(),
        };
    };
    match key {
        "" => Handling::Keep,
        // It takes one string or a list of them.
        "forceLoginOrgUUID" if entry.text().is_none() && !is_list_of_texts(entry) => {
            Handling::blank()
        }
        _ if is_search_path(entry) && is_outranked() => Handling::Remove,
        _ if is_withheld && layer.scope == Scope::Managed => Handling::Remove,
        "strictKnownMarketplaces" | "allowedMarketplaces" | "blockedMarketplaces"
            if entry.node().key.is_some() && !entry.children().all(is_whole_source) =>
        {
            Handling::blank()
        }
        _ if is_withheld => Handling::remove_if_sound(entry),
        "sandbox.excludedCommands" => Handling::Replace(exemption(text, false).0),
        "permissions.allow" | "permissions.ask" | "permissions.deny" => {
            Permission::parse(text).handling(entry, world)
        }
        "permissions.additionalDirectories" => {
            Handling::Path(RulePath::read(text, &world.project, RuleKind::AllowWrite, world))
        }
        "permissions.defaultMode" => Handling::Keep,
        "env.*" if entry.text().is_some_and(is_plain) && data.owns(name) => Handling::Keep,
        "env.*" if name == "PATH" && entry.text().is_some() => search_path(text, world),
        // Blank, these would break the launch; and a managed value would outrank ours.
        "env.*" if entry.text().is_some() => Handling::Remove,
        "hooks" if layer.scope == Scope::Managed && entry.meaning().mistake.is_none() => {
            Handling::Remove
        }
        _ => match key.strip_prefix("sandbox.") {
            Some(key) => runtime::handling(entry, key, world, &|text, kind| {
                sandbox_path(text, kind, layer, world)
            }),
            None => Handling::blank(),
        },
    }
}

fn is_list_of_texts(entry: Entry) -> bool {
    entry.node().value == Value::List && entry.children().all(|item| item.text().is_some())
}

/// The first program of its sandbox that a PATH lacks.
pub(super) fn missing_helper(path: &OsStr) -> Option<&'static str> {
    BUILDERS
        .iter()
        .copied()
        .find(|helper| cfg!(target_os = "linux") && which(helper, path).is_none())
}

/// Why nothing can be tried, if an entry has the sandbox built by a program of the user's. The host
/// takes a helper's own key from managed settings alone.
pub(super) fn own_helper(entry: Entry, world: &World) -> Option<Obstacle> {
    match entry.layer.scope {
        _ if is_search_path(entry) && missing_helper(entry.text()?.as_ref()).is_none() => {
            helpers::on_path(entry, &BUILDERS, world)
        }
        Scope::Managed => runtime::own_helper(entry, world),
        _ => None,
    }
}

pub(super) fn is_search_path(entry: Entry) -> bool {
    entry.key() == Some("env.*") && entry.name() == "PATH"
}

/// The host looks for its helpers on the PATH in its settings, and does not expand `$PATH` there.
/// A PATH without them goes into the lab, less the folders that would choose what else runs.
fn search_path(theirs: &str, world: &World) -> Handling {
    if missing_helper(theirs.as_ref()).is_none() {
        return Handling::Remove;
    }
    let is_ours =
        |folder: &&str| std::env::split_paths(&world.path).any(|at| at == Path::new(folder));
    let kept: Vec<_> = std::iter::once(ABSENT).chain(theirs.split(':').filter(is_ours)).collect();
    Handling::Replace(kept.join(":"))
}

/// The folder that a layer's relative paths start from.
pub(super) fn root_of<'a>(layer: &'a Layer, world: &'a World) -> &'a Path {
    layer
        .folder()
        .filter(|_| !matches!(layer.scope, Scope::Project | Scope::Local))
        .unwrap_or(&world.project)
}

fn sandbox_path(text: &str, kind: RuleKind, layer: &Layer, world: &World) -> RulePath {
    let root = if layer.scope == Scope::Managed { &world.project } else { root_of(layer, world) };
    let path = RulePath::read(text, root, kind, world);
    let absolute = if text.starts_with("//") { "/" } else { "" };
    // The managed folder is covered, and not mirrored.
    RulePath { absolute, ..if layer.scope == Scope::Managed { path.made_absolute() } else { path } }
}

/// The rule that a lab's host is given in place of an exempt command's, and a line that it exempts.
pub(super) fn exemption(pattern: &str, is_mirror: bool) -> (String, Vec<String>) {
    let name = stand_in();
    let given = match [" *", ":*", "*"].iter().find(|wildcard| pattern.ends_with(**wildcard)) {
        _ if pattern.chars().all(|c| "* :".contains(c)) => {
            return (pattern.to_owned(), vec![if is_mirror { "exempt".to_owned() } else { name }]);
        }
        _ if is_mirror => pattern.to_owned(),
        Some(wildcard) => format!("{name}{wildcard}"),
        None => name,
    };
    let line = given.replace(":*", " *").replace(" *", " x").replace('*', "");
    (given, line.split_whitespace().map(String::from).collect())
}
