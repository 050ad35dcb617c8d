//! What an adapter claims of its host, and what is needed to check those claims.

use std::path::Path;

use sandtrial_core::capability::{Dimension, Support};
use sandtrial_core::policy::Mode;
use sandtrial_lab::files::system_temp;
use sandtrial_lab::process::Job;

use crate::flags::Grammar;

/// A dimension, what is claimed of it, and a note, which `partial` and `unknown` must have.
pub type Declared = (Dimension, Support, &'static str);

/// The dimensions that concern the sandbox. The others concern an agent's turn.
pub const OF_THE_SANDBOX: [Dimension; 4] = [
    Dimension::FilesystemPolicyProjection,
    Dimension::NetworkPolicyProjection,
    Dimension::ReadDenyProjection,
    Dimension::FailsClosed,
];

pub struct Profile {
    /// A dimension that is left out is `unknown`, but for `policyMapping`, which is `unsupported`.
    pub claims: &'static [Declared],
    /// Whether the host only runs a command, so that it has no model, session or tools.
    pub wraps: bool,
    /// The arguments that a gated launch may be given.
    pub grammar: &'static Grammar,
    pub turns: Option<&'static Turns>,
    /// Whether the host lets commands write a path that no policy grants.
    pub leaves_open: fn(Mode, &Path) -> bool,
}

/// How an agent's turn is planned, and how its events are read.
pub struct Turns {
    /// The arguments of a turn with the user's own login, given its prompt and a projection's.
    pub live: fn(&mut Job, &str, Vec<String>),
    /// The arguments that make these choices, as far as the host has any.
    pub choose: fn(&Choice) -> Vec<String>,
    /// A model that the host knows, and does not use unasked.
    pub model: &'static str,
    pub read: fn(&str) -> Heard,
    /// The events of one turn of the verified version, cut down to the fields that `read` uses.
    pub sample: &'static str,
}

/// What a caller chooses of one turn.
#[derive(Debug, Default)]
pub struct Choice {
    pub model: Option<&'static str>,
    pub effort: Option<&'static str>,
    pub max_turns: Option<u32>,
}

/// What a host's events say of one turn.
#[derive(Debug, Default)]
pub struct Heard {
    pub final_text: Option<String>,
    pub session: Option<String>,
    pub cost: Option<f64>,
    /// The shell commands that it called.
    pub commands: Vec<String>,
}

impl Profile {
    pub const fn new(claims: &'static [Declared]) -> Self {
        let leaves_open = |_, path: &Path| below_temp(path).is_some();
        Self { claims, wraps: false, grammar: &Grammar::NONE, turns: None, leaves_open }
    }

    /// A host whose arguments are the command that it confines.
    pub const fn wrapping(self) -> Self {
        Self { wraps: true, ..self }
    }

    pub const fn taking(self, grammar: &'static Grammar) -> Self {
        Self { grammar, ..self }
    }

    pub const fn with_turns(self, turns: &'static Turns) -> Self {
        Self { turns: Some(turns), ..self }
    }

    /// Without this, a host is taken to leave the whole temp folder open.
    pub const fn leaving_open(self, leaves_open: fn(Mode, &Path) -> bool) -> Self {
        Self { leaves_open, ..self }
    }

    /// Whether a question means anything for this kind of host.
    pub fn applies(&self, dimension: Dimension) -> bool {
        !self.wraps
            || OF_THE_SANDBOX.contains(&dimension)
            || matches!(dimension, Dimension::Invocation | Dimension::PolicyMapping)
    }

    /// The claim on one dimension, and its note.
    pub fn claim(&self, dimension: Dimension) -> (Support, &'static str) {
        match self.claims.iter().find(|claim| claim.0 == dimension) {
            _ if dimension == Dimension::PolicyMapping => {
                (Support::Unsupported, "a policy has no decisions about tools to translate")
            }
            Some(&(_, support, note)) => (support, note),
            None if !self.applies(dimension) => (Support::Unsupported, "it only runs a command"),
            None => (Support::Unknown, "sandtrial has no check for this"),
        }
    }
}

/// What is left of a resolved path below `/tmp` or `$TMPDIR`, if it lies in either.
pub fn below_temp(path: &Path) -> Option<&Path> {
    let named = std::env::var_os("TMPDIR").and_then(|temp| std::fs::canonicalize(temp).ok());
    named.into_iter().chain([system_temp()]).find_map(|temp| path.strip_prefix(temp).ok())
}

/// Claude Code and srt give commands a folder of their own there: `claude`, or `claude-UID`.
pub fn in_claudes_temp(_: Mode, path: &Path) -> bool {
    below_temp(path).is_some_and(|rest| rest.to_string_lossy().starts_with("claude"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_doubtful_claim_has_a_note_and_none_is_made_twice() {
        for adapter in crate::ADAPTERS {
            let (id, profile) = (adapter.about().id, adapter.profile());
            for &dimension in Dimension::ALL {
                let (support, note) = profile.claim(dimension);
                let doubtful = matches!(support, Support::Partial | Support::Unknown);
                assert!(!doubtful || !note.is_empty(), "{id} {dimension}");
                let made = profile.claims.iter().filter(|claim| claim.0 == dimension).count();
                assert!(made <= 1, "{id} {dimension}");
            }
        }
    }
}
