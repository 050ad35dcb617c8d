//! Settings that widen a sandbox on macOS, and do nothing on Linux.

use sandtrial_core::catalogue::Selector;
use sandtrial_core::{Promise, Reason};
use schemars::JsonSchema;
use serde::Deserialize;

use super::doubt::Governs;
use super::{Inputs, Intent};
use crate::promise::Claim;
use crate::settings::Entry;

/// What one setting does on macOS.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OnMacos {
    /// It counts where it is `true`, or is the word in `is`, or holds anything.
    pub keys: Vec<String>,
    is: Option<String>,
    /// What it does there, as a clause.
    does: String,
    /// What it leaves open on purpose.
    #[serde(default)]
    opens: Vec<Selector>,
    /// What no lab can try beside it.
    #[serde(default)]
    untried: Vec<Selector>,
    /// Whether a copy goes without it, so that nothing can hold there.
    #[serde(default)]
    doubts: bool,
}

impl OnMacos {
    fn is_set_by(&self, entry: Entry) -> bool {
        entry.key().is_some_and(|key| self.keys.iter().any(|own| own == key))
            && match &self.is {
                Some(word) => entry.text() == Some(word),
                None => entry.flag() == Some(true) || entry.children().next().is_some(),
            }
    }
}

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
