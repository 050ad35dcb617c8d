//! One line of progress on stderr, when that is a terminal and `-v` is not writing to it.

use std::io::{IsTerminal, Write};

use sandtrial_engine::Progress;

use crate::render;

const CLEAR: &str = "\r\x1b[2K";

/// Runs slow work with a line that shows how far it has got, and clears the line afterwards.
pub fn showing<T>(work: impl FnOnce(&(dyn Fn(Progress) + Sync)) -> T) -> T {
    let shown = std::io::stderr().is_terminal()
        && !tracing::enabled!(tracing::Level::INFO)
        && sandtrial_engine::Environment::read().get("TERM").is_none_or(|term| term != "dumb");
    let say = |line: String| {
        if shown {
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    };
    let result = work(&|progress| {
        let Progress { host, done, planned } = progress;
        say(format!("{CLEAR}Trying {}: {done} of {planned} launches done", render::line(host)));
    });
    say(CLEAR.to_owned());
    result
}
