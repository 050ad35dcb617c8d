//! The `sandtrial` command.

mod args;
mod commands;
mod output;
mod progress;
mod render;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use sandtrial_core::text::clean;
use sandtrial_engine::interrupt;

/// There was no trial: bad usage, bad input, a refused projection, or our own failure.
const NO_TRIAL: u8 = 2;

fn main() -> ExitCode {
    sandtrial_engine::serve_lab();
    let cli = commands::Cli::parse();
    if cli.verbose {
        tracing_subscriber::fmt().with_writer(|| Log).with_target(false).without_time().init();
    }
    // Exit code 101 is in no contract, so a bug of ours is reported as our own failure.
    let run = std::panic::catch_unwind(|| {
        interrupt::watch()?;
        commands::run(cli.command)
    });
    if let Some(signal) = interrupt::signal() {
        return ExitCode::from(128 + u8::try_from(signal).unwrap_or(0));
    }
    ExitCode::from(run.unwrap_or(Ok(NO_TRIAL)).unwrap_or_else(|error| {
        complain(&error);
        NO_TRIAL
    }))
}

/// Standard error, cleaned: events name the user's files, and a name may hold an order to a terminal.
struct Log;

impl Write for Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(clean(&String::from_utf8_lossy(event)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Says on stderr why there is no result.
fn complain(error: &anyhow::Error) {
    let message = clean(&format!("{error:#}"));
    let _ = writeln!(io::stderr(), "sandtrial: {message}");
}
