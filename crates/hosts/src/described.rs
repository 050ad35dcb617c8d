//! An agent that is nothing but data: built in, or in a host file of the user's.

use std::path::Path;

use sandtrial_core::evidence::SettingsFile;
use sandtrial_core::policy::Mode;
use sandtrial_core::{Group, Promise, Reason, Route};
use sandtrial_lab::error::{Doing, Result, bad_input};

use crate::adapter::Adapter;
use crate::data::Data;
use crate::input;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::intent::rules::{OnPath, Rules};
use crate::promise::{COMMANDS, Claim, When};
use crate::settings::schema::{Kind, Role};

pub enum Described {
    BuiltIn(fn() -> &'static Data),
    File(&'static Data, SettingsFile),
}

/// The agent that a host file describes, unless it describes a wrapper.
pub fn read(file: &Path, built_in: &[&Data]) -> Result<Option<&'static dyn Adapter>> {
    if !input::read_toml::<toml::Table>(file)?.contains_key("agent") {
        return Ok(None);
    }
    let (mut data, shown): (Data, _) = (input::read_toml(file)?, file.display());
    let is_plain = (1..=40).contains(&data.id.len())
        && data.id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let faults = [
        (data.schema != Some(1), "it needs `schema = 1`"),
        (!is_plain, "its id is 1 to 40 letters, digits, dashes and underscores"),
        (
            built_in.iter().any(|known| known.id == data.id),
            "its id is that of a built-in host; choose another",
        ),
        (data.executable.is_none(), "it needs an `executable`"),
        (
            !data.launch.names_the_model(),
            "no argument or variable under [launch] holds {model}, so the agent would use a real one",
        ),
    ];
    if let Some((_, fault)) = faults.iter().find(|(is_so, _)| *is_so) {
        return Err(bad_input!("{shown}: {fault}"));
    }
    let here = std::path::absolute(file).doing("find the host file")?;
    if let Some(name) = data.executable.as_mut().filter(|name| name.contains('/')) {
        *name = here.with_file_name(&name).to_string_lossy().into_owned();
    }
    if data.name.is_empty() {
        data.name.clone_from(&data.id);
    }
    if data.routes.is_empty() {
        data.routes.push(Route::Shell);
    }
    // The switch is a key that we know, whether or not the file lists its keys.
    if let Some(switch) = data.settings.get_or_insert_default().switch.clone() {
        let tables =
            switch.match_indices('.').map(|(at, _)| (switch[..at].to_owned(), Kind::Table));
        let missing: Vec<_> = tables
            .chain([(switch.clone(), Kind::Flag)])
            .filter(|(key, _)| data.keys.role(key).is_none())
            .collect();
        data.keys.roles.entry(Role::Rule).or_default().extend(missing);
    }
    let record = crate::file::record(file, &shown.to_string())?;
    // It lives as long as the built-in hosts do.
    Ok(Some(Box::leak(Box::new(Described::File(Box::leak(Box::new(data)), record)))))
}

impl Adapter for Described {
    fn data(&self) -> &'static Data {
        match self {
            Self::BuiltIn(data) => data(),
            Self::File(data, _) => data,
        }
    }

    fn interpret(&self, inputs: &Inputs, intent: &mut Intent) -> Result<()> {
        if let Self::File(_, record) = self {
            intent.known.settings.push(record.clone());
        }
        let (stack, Some(places)) = (&inputs.layers.stack, &inputs.data.settings) else {
            return Ok(());
        };
        let Some(key) = &places.switch else {
            intent.stop_for(Some(Reason::NoSandboxDeclared.because(format!(
                "{} has no sandbox. Run it inside a wrapper, and try both with --inside.",
                inputs.data.name
            ))));
            intent.is_tried_anyway = true;
            return Ok(());
        };
        let off = stack.lifted(key, false, true);
        let Some(switch) = off.entry.filter(|_| !off.value) else {
            intent.no_sandbox(inputs);
            return Ok(());
        };
        let on = Claim::of(Promise::Deny, switch).suspecting(off.suspect);
        intent.promise_mode(inputs, COMMANDS, &on, Mode::WorkspaceWrite, on.clone());
        let opens = |(key, value): (&String, &serde_json::Value)| {
            // A host file need not list this key among its `keys`.
            let address: Vec<_> =
                key.split('.').map(|name| crate::settings::edit::Part::Key(name.into())).collect();
            let mut entries = stack.layers.iter().flat_map(|layer| layer.addressed());
            entries.rfind(|(own, _)| *own == address).is_some_and(|(_, entry)| {
                entry.text().is_some_and(|text| value == text)
                    || entry.flag().is_some_and(|flag| value == flag)
            })
        };
        if !places.opens_network.is_empty() && !places.opens_network.iter().any(opens) {
            intent.promises.add(&[Group::Network], COMMANDS, on.clone());
        }
        intent.promise_documented(inputs, When::On, on.suspect.as_ref());
        let mut rules = Rules::new(inputs, intent);
        rules.switch = on.suspect;
        for (entry, path) in stack.entries().filter_map(|entry| Some((entry, entry.path()?))) {
            let text = format!("{} {}", entry.key().unwrap_or_default(), path.written);
            rules.on_path(OnPath::new(entry, path, text));
        }
        rules.finish()
    }
}
