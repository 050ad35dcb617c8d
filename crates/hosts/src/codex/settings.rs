//! Codex's flags as layers, and which of the files it heeds.

use std::path::Path;

use sandtrial_core::evidence::Obstacle;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::files::resolve;
use sandtrial_lab::world::World;

use super::scrubbing::handling;
use crate::discover::{Found, Holds};
use crate::flags::Flag;
use crate::inputs::{Inputs, Passed};
use crate::settings::document::quoted;
use crate::settings::schema::Schema;
use crate::settings::{Entry, Layer, Scope, Stack, Syntax, helpers};

pub(super) const BYPASS: &str = "--dangerously-bypass-approvals-and-sandbox";

const REVIEWED: &str = "--approve-for-me";

pub(super) fn pass(
    flag: Flag,
    keys: &'static Schema,
    world: &World,
    is_unscrubbed: bool,
) -> Result<Passed> {
    let (value, modes) = (flag.value().to_owned(), keys.words("sandbox_mode"));
    let config = |setting: String| Flag { name: "--config", values: vec![setting] };
    let is_word = value.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let flag = match flag.name {
        "--profile" | "--enable" | "--disable" if !is_word => {
            return Err(bad_input!("--host-arg: {} takes a plain name", flag.name));
        }
        "--sandbox" if !modes.contains(&value) => {
            return Err(bad_input!("--host-arg: --sandbox takes one of {}", modes.join(", ")));
        }
        "--full-auto" => Flag { name: "--sandbox", values: vec!["workspace-write".to_owned()] },
        "--search" => config("web_search=\"live\"".to_owned()),
        "--enable" | "--disable" => config(format!("features.{value}={}", flag.name == "--enable")),
        "--ask-for-approval" => config(format!("approval_policy={}", quoted(&value))),
        _ => flag,
    };
    let (key, setting) = flag.value().split_once('=').unwrap_or((flag.value(), ""));
    let texts = match flag.name {
        "--sandbox" => vec![format!("sandbox_mode = {}", quoted(flag.value()))],
        REVIEWED => vec!["sandbox_mode = \"workspace-write\"\napprovals_reviewer = \"auto_review\"\napproval_policy = \"on-request\"".to_owned()],
BYPASS => vec!["sandbox_mode = \"danger-full-access\"".to_owned()],
        "--add-dir" => {
            vec![format!("sandbox_workspace_write.writable_roots = [{}]", quoted(flag.value()))]
        }
        // What is not TOML, Codex takes for a string.
        "--config" => {
            vec![format!("{key} = {setting}"), format!("{key} = {}", quoted(setting))]
        }
        _ => Vec::new(),
    };
    let shown = if flag.name == "--config" { format!("-c {key}") } else { flag.shown() };
    let mut layer = texts
        .iter()
        .find_map(|text| Layer::parse(text.clone(), Syntax::Toml, keys, Scope::Flag, &shown).ok());
    layer.iter_mut().for_each(|layer| layer.scrub(|entry| handling(entry, world)));
    if !texts.is_empty()
        && layer.as_ref().is_none_or(|layer| !is_unscrubbed && !layer.scrubbed_keys().is_empty())
    {
        return Err(bad_input!(
            "--host-arg: {shown} may select a provider, a credential, a config folder or a command; only keys of the sandbox are passed"
        ));
    }
    Ok(Passed { flag, layer })
}

pub(super) fn heeds(found: &Found, inputs: &Inputs) -> bool {
    let (has, world) = (|flag| inputs.layers.flag(flag).is_some(), &inputs.world);
    // Each folder's own entry decides, or else its repository's, or its main checkout's. This is what
    // the user meant: the host gets the entries as they are spelt, and may read them otherwise.
    let is_trusted = |holder: &Path| {
        let trust = trust(inputs);
        let level =
            |folder: &Path| trust.iter().rfind(|(path, _)| resolve(path.as_ref()) == folder);
        let deciding = [holder, &world.repository.top, world.repository.main_checkout()];
        let level = deciding.into_iter().find_map(level);
        level.map_or(will_be_trusted(inputs), |(_, level)| *level == "trusted")
    };
    match (found.scope, found.holds) {
        (_, Holds::Rules) if has("--ignore-rules") => false,
        (Scope::User, _) => !(found.file.ends_with("config.toml") && has("--ignore-user-config")),
        (Scope::Project, _) => found
            .file
            .ancestors()
            .find(|at| at.ends_with(".codex"))
            .and_then(Path::parent)
            .is_some_and(is_trusted),
        _ => true,
    }
}

/// A resumed session keeps the mode and the reviewer that it had, unless flags say otherwise.
pub(super) fn pins(inputs: &Inputs) -> Vec<String> {
    let stack = &inputs.layers.stack;
    let is_mode = |it: &Entry| {
        matches!(it.key(), Some("sandbox_mode" | "default_permissions"))
            && it.meaning().under.is_none()
    };
    let named =
        stack.entries().filter(is_mode).filter_map(|it| Some((it.key()?, it.text()?))).last();
    let is_trusted =
        will_be_trusted(inputs) || trust(inputs).iter().any(|(_, level)| *level == "trusted");
    let mode =
        named.unwrap_or(("sandbox_mode", if is_trusted { "workspace-write" } else { "read-only" }));
    let reviewer = stack.texts("approvals_reviewer").last().map_or("user", |(_, name)| name);
    [mode, ("approvals_reviewer", reviewer)]
        .into_iter()
        .flat_map(|(key, value)| super::projection::set(key, value))
        .collect()
}

/// The entries of `projects` that bear on this one: each path as it is spelt, and its level.
pub(super) fn trust(Inputs { layers, world, .. }: &Inputs) -> Vec<(&str, &str)> {
    let bears = |path: &Path| {
        (world.project.starts_with(path) && path.starts_with(&world.repository.top))
            || path == world.repository.main_checkout()
    };
    let entries = layers
        .stack
        .texts("projects.*.trust_level")
        .filter(|(entry, _)| entry.layer.scope != Scope::Project);
    let named =
        entries.filter_map(|(entry, level)| Some((entry.meaning().names.first()?.as_str(), level)));
    named.filter(|(path, _)| path.starts_with('/') && bears(&resolve(path.as_ref()))).collect()
}

/// Whether its terminal would ask about this folder first. The user can only trust it, or leave.
pub(super) fn will_be_trusted(inputs: &Inputs) -> bool {
    let World { project, repository, .. } = &inputs.world;
    let deciding = [project, &repository.top, repository.main_checkout()];
    // It may pass over an entry that is not spelt as its folder is.
    let settles = |(path, level): &(&str, &str)| {
        *level != "trusted" || deciding.iter().any(|folder| folder.as_os_str() == *path)
    };
    inputs.at_terminal && !trust(inputs).iter().any(settles)
}

/// The trust entries that are not spelt as their folders are. Codex may pass over those, so two
/// worktrees with the same files need not get the same settings.
pub(super) fn odd_trust(inputs: &Inputs) -> Vec<String> {
    let paths = trust(inputs).into_iter().map(|(path, _)| path.to_owned());
    paths.filter(|path| resolve(path.as_ref()).as_os_str() != path.as_str()).collect()
}

/// Why nothing can be tried, if the PATH that commands are given has a bwrap of the user's on it.
/// Codex looks for bwrap there.
pub(super) fn own_helper(Inputs { layers, world, .. }: &Inputs) -> Option<Obstacle> {
    variables(&layers.stack, "PATH").find_map(|path| helpers::on_path(path, &["bwrap"], world))
}

/// The entries that give commands this variable, weakest first. No lab's copy has them.
pub(super) fn variables<'a>(stack: &'a Stack, name: &'a str) -> impl Iterator<Item = Entry<'a>> {
    let all = stack.all("shell_environment_policy.set").flat_map(Entry::children);
    all.filter(move |variable| variable.name() == name)
}
