//! What to say where no sandbox is switched on.

use sandtrial_core::Reason;

use super::Intent;
use crate::discover::Container;
use crate::inputs::Inputs;
use crate::settings::Entry;

impl Intent {
    /// Says that no sandbox is on that we can try, and which lines would switch one on.
    pub fn no_sandbox(&mut self, inputs: &Inputs) {
        let Some(places) = &inputs.data.settings else { return };
        let name = places.project_file.as_deref().and_then(|file| file.rsplit('/').next());
        let file = inputs.world.show(&inputs.layers.folder.join(name.unwrap_or("settings.json")));
        let lines = &places.switch_on;
        self.stop_for(Some(match places.container.as_ref().and_then(|it| contained(it, inputs)) {
            Some(source) => Reason::CannotStage.because(format!(
                "{source} puts the whole CLI in a container or Seatbelt, which is not tried. For the \
                 sandbox that is, put this in {file} in its place:\n{lines:#}"
            )),
            None => Reason::NoSandboxDeclared.because(format!("To switch it on, put this in {file}:\n{lines:#}")),
        }));
    }
}

/// What puts the whole host in a container, if anything does.
fn contained(Container { variable, key }: &Container, inputs: &Inputs) -> Option<String> {
    let is_on = |entry: &Entry| {
        let switch = entry.children().find(|member| member.name() == "enabled").unwrap_or(*entry);
        switch.flag().unwrap_or(entry.text().is_some_and(|text| !text.is_empty()))
    };
    match inputs.world.environment.text(variable).unwrap_or_default().trim() {
        "" => inputs.layers.stack.all(key).last().filter(is_on).map(|it| it.source().to_string()),
        "0" | "false" => None,
        _ => Some(format!("${variable}")),
    }
}
