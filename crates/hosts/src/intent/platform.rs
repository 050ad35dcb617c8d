//! What settings mean on macOS, where that differs.

use sandtrial_core::{Promise, Reason};

use super::doubt::Governs;
use super::{Inputs, Intent};
use crate::promise::Claim;

impl Intent {
    pub(crate) fn adapt_to_macos(&mut self, inputs: &Inputs) {
        for row in &inputs.data.on_macos {
            let setting = inputs.layers.stack.entries().filter(|entry| row.is_set_by(*entry));
            let Some(entry) = setting.last() else { continue };
            let (source, does) = (entry.source(), &row.does);
            let why = format!("On macOS `{}` ({source}) {does}.", entry.name());
            // A policy is promised whatever the user's files add to it.
            if inputs.grant.is_none() {
                let claim = Claim::new(Promise::None, source.clone());
                self.promises.add_first(row.opens.clone(), claim);
            }
            let obstacle = Reason::CannotStage.because(&why);
            self.skipped.extend(row.untried.iter().map(|probe| (*probe, obstacle.clone())));
            if row.doubts {
                self.doubt(Governs::All, source, format!("on macOS it {does}"));
            }
            self.note(why);
        }
    }
}
