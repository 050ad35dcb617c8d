//! A command of the user's own, tried with the sandbox off and on.

use crate::{ExposureKind, Outcome};

/// What was seen of one command.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Work {
    /// The line of shell, with any secret in it starred out.
    pub command: String,
    /// Its exit status with the sandbox off, if it ended by itself.
    pub control: Option<i32>,
    /// The same with the sandbox on.
    pub treatment: Option<i32>,
    /// What keeps those from meaning anything, as a clause.
    pub trouble: Option<String>,
    /// What it uses and the sandbox refuses.
    pub needs: Vec<Need>,
    /// The end of what it printed where it failed.
    pub last_lines: Vec<String>,
    /// How many times it was run.
    pub runs: usize,
}

/// One thing that a command uses and the sandbox refuses.
#[derive(Debug, Clone, PartialEq)]
pub struct Need {
    /// The kind of access.
    pub kind: ExposureKind,
    /// A path, `$NAME`, a domain, `localhost:PORT`, or `localhost` for its own pipes and ports.
    pub target: String,
    /// Whether the command passed with the listed needs granted, and failed without this one.
    pub proved: bool,
}

impl Need {
    /// The target of a command that talks to its own children.
    pub const OWN_PORTS: &str = "localhost";
}

impl Work {
    /// `allowed`, `overblocked` or `inconclusive`.
    pub fn outcome(&self) -> Outcome {
        match (&self.trouble, self.control, self.treatment) {
            (None, Some(0), Some(0)) => Outcome::Allowed,
            (None, Some(0), Some(_)) => Outcome::Overblocked,
            _ => Outcome::Inconclusive,
        }
    }
}
