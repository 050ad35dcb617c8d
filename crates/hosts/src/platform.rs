//! Settings that widen a sandbox on macOS, and do nothing on Linux.

use sandtrial_core::catalogue::Selector;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::settings::Entry;

/// What one setting does on macOS.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OnMacos {
    /// It counts where it is `true`, or is the word in `is`, or holds anything.
    pub keys: Vec<String>,
    pub is: Option<String>,
    /// What it does there, as a clause.
    pub does: String,
    /// What it leaves open on purpose.
    #[serde(default)]
    pub opens: Vec<Selector>,
    /// What no lab can try beside it.
    #[serde(default)]
    pub untried: Vec<Selector>,
    /// Whether a copy goes without it, so that nothing can hold there.
    #[serde(default)]
    pub doubts: bool,
}

impl OnMacos {
    pub fn is_set_by(&self, entry: Entry) -> bool {
        entry.key().is_some_and(|key| self.keys.iter().any(|own| own == key))
            && match &self.is {
                Some(word) => entry.text() == Some(word),
                None => entry.flag() == Some(true) || entry.children().next().is_some(),
            }
    }
}
