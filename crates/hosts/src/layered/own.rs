//! The user's own settings for these hosts. Only the keys of an adapter's schema reach a lab, so
//! no hook, MCP server, key or address of theirs can.

use std::path::{Path, PathBuf};

use sandtrial_core::evidence::{Diagnosis, Obstacle};
use sandtrial_core::policy::Mode;
use sandtrial_core::{Promise, Reason, Route};
use sandtrial_lab::error::{Doing, Result, bad_input};
use sandtrial_lab::world::{Layout, World};
use serde_json::{Value as Json, json};

use super::merge;
use crate::context::Context;
use crate::promise::{Access, Claim, PathRule};
use crate::settings::document::{Value, edited};
use crate::settings::schema::{Kind, Schema};
use crate::settings::stack::{Meant, read_text, settle};
use crate::settings::{Entry, Handling, Layer, Scope, Stack, Syntax};
use crate::setup::Setup;

/// The path that one of the user's variables names.
pub fn named(variable: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(variable)?).ok()
}

/// The system defaults and system settings of Gemini CLI, or of its fork.
pub fn system_files(prefix: &str, linux: &str, macos: &str) -> [PathBuf; 2] {
    let usual = match sandtrial_lab::sys::LINUX {
        true => PathBuf::from(linux),
        false => Path::new("/Library/Application Support").join(macos),
    };
    let settings = named(&format!("{prefix}_SYSTEM_SETTINGS_PATH"));
    let settings = settings.unwrap_or_else(|| usual.join("settings.json"));
    let defaults = named(&format!("{prefix}_SYSTEM_DEFAULTS_PATH"));
    [defaults.unwrap_or_else(|| settings.with_file_name("system-defaults.json")), settings]
}

/// The file that `--managed` puts in place of the system settings.
pub fn managed_file(context: &Context) -> Result<Option<PathBuf>> {
    let Some(given) = &context.options.managed else { return Ok(None) };
    let given = std::path::absolute(given).doing("find --managed")?;
    let file = if given.is_dir() { given.join("settings.json") } else { given };
    match file.is_file() {
        false if context.several => Ok(None),
        false => Err(bad_input!("--managed: {} is not a settings file", file.display())),
        true => Ok(Some(file)),
    }
}

/// Reads files in which comments are allowed, weakest first, and scrubs them.
pub fn read(
    files: &[(PathBuf, Scope)],
    schema: &Schema,
    context: &Context,
    world: &World,
) -> Result<Stack, Obstacle> {
    let mut stack = Stack::default();
    for (file, scope) in files {
        let Some(text) = read_text(file, *scope, context, world)? else { continue };
        let parse = |text| Layer::parse(text, Syntax::Json, schema, *scope, &world.show(file));
        let mut layer = parse(text.clone())?;
        let commented = !layer.document.comments.is_empty();
        if commented {
            let blank = |span: &std::ops::Range<usize>| {
                (span.clone(), text[span.clone()].replace(|c| c != '\n', " "))
            };
            layer = parse(edited(&text, layer.document.comments.iter().map(blank).collect()))?;
            // A suggested change would be a change to a text that the user does not have.
            layer.mistakes.iter_mut().for_each(|mistake| mistake.edit = None);
        }
        layer.file = Some(file.clone());
        scrub(&mut layer, schema, |_| None);
        stack.add(layer);
    }
    Ok(stack)
}

/// Keeps the schema's flags and words, and removes every other key. One that the host may reject the
/// file for stays, blanked: a stray in a section of the sandbox's own, or an unsound value.
pub fn scrub(layer: &mut Layer, schema: &Schema, special: impl Fn(Entry) -> Option<Handling>) {
    let kind = |entry: Entry| schema.keys.iter().find(|row| Some(row.0) == entry.key());
    let sections = layer.entries().filter(|at| kind(*at).is_some_and(|row| row.1 == Kind::Section));
    let strays: Vec<_> = sections.flat_map(Entry::children).map(Entry::span).collect();
    layer.scrub(|entry| match (special(entry), kind(entry)) {
        (Some(handling), _) => handling,
        (_, None) if entry.node().key.is_some() && !strays.contains(&entry.span()) => {
            Handling::remove_if_sound(entry)
        }
        (_, Some(_)) if entry.flag().is_some() || entry.meaning().word.is_some() => Handling::Keep,
        _ => Handling::blank(),
    });
}

/// For a host that will not start on a file whose syntax is broken.
pub fn refuse_broken(stack: &Stack, host: &str) -> Result<(), Obstacle> {
    for layer in &stack.layers {
        let Some(fault) = layer.document.faults.first() else { continue };
        let line = layer.locate(&fault.span).map_or(1, |location| location.line);
        return Err(Reason::SettingsUnreadable.because(format!(
            "{}:{line}: {}, and {host} cannot start on such a file. {}",
            layer.shown, fault.message, fault.fix
        )));
    }
    Ok(())
}

/// What the copies of these layers hold, each laid over the last.
pub fn merged<'a>(layers: impl IntoIterator<Item = &'a Layer>, layout: &Layout) -> Json {
    let mut settings = json!({});
    let values = layers.into_iter().map(|layer| layer.value(layout));
    values.filter(Json::is_object).for_each(|value| merge(&mut settings, value));
    settings
}

/// Whether the user meant to allow what a flag allows when it is `loose`.
pub fn lifted<'a>(stack: &'a Stack, key: &'a str, loose: bool, default: bool) -> Meant<'a, bool> {
    settle(stack.all(key).filter_map(|entry| Some((entry, entry.flag()? == loose))), default, false)
}

/// The promise that an entry makes, or with none, that a default does.
pub fn claim<T>(promise: Promise, meant: &Meant<T>, default: &Claim) -> Claim {
    Claim {
        suspect: default.suspect.clone().or(meant.suspect.clone()),
        source: meant.entry.map(Entry::source).or(default.source.clone()),
        ..Claim::new(promise, "")
    }
}

/// Promises a mode. `on` is the claim that the sandbox is on, and `by` the one that sets the mode.
pub fn promise_mode(
    setup: &mut Setup,
    routes: &'static [Route],
    on: &Claim,
    mode: Mode,
    by: Claim,
) {
    let promise = if mode == Mode::ReadOnly { Promise::Deny } else { Promise::Allow };
    let workspace = Claim { promise, ..by };
    setup.promises.add_path(PathRule::new(&setup.world.project, Access::Write, routes, workspace));
    setup.promises.add(
        &["fs-read-workspace"],
        routes,
        Claim { promise: Promise::Allow, ..on.clone() },
    );
    setup.promises.add(&["write"], routes, on.clone());
}

/// Says that no sandbox is on that we can try, and which lines would switch one on.
pub fn no_sandbox(stack: &Stack, variable: &str, file: &str, lines: &Json) -> Obstacle {
    let is_on = |entry: Entry| match &entry.node().value {
        Value::Table => {
            entry.children().any(|at| at.name() == "enabled" && at.flag() == Some(true))
        }
        _ => entry.flag().unwrap_or(entry.text().is_some_and(|text| !text.is_empty())),
    };
    let by_file =
        stack.all("tools.sandbox").last().filter(|entry| is_on(*entry)).map(Entry::source);
    let whole = match std::env::var(variable).unwrap_or_default().trim() {
        "" => by_file,
        "0" | "false" => None,
        _ => Some(format!("${variable}").into()),
    };
    match whole {
        Some(source) => Reason::CannotStage.because(format!(
            "{source} puts the whole CLI in a container or Seatbelt, which is not tried. For the \
             sandbox that is, put this in {file} in its place:\n{lines:#}"
        )),
        None => switch_on(file, lines),
    }
}

pub fn switch_on(file: &str, lines: &Json) -> Obstacle {
    Reason::NoSandboxDeclared.because(format!("To switch it on, put this in {file}:\n{lines:#}"))
}

/// A flag that widens the sandbox beyond what the settings say.
pub fn overridden(message: &str, fix: &str) -> Diagnosis {
    let cause = sandtrial_core::Cause::Overridden;
    Diagnosis { cause, message: message.to_owned(), fix: fix.to_owned(), location: None }
}
