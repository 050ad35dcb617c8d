//! What attestation needs in order to check an agent's claims about its turns.

use sandtrial_lab::process::Job;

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
