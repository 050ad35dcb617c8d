//! The hidden subcommands. One executable is also the supervisor, the probe, the MCP server, the
//! decoy process and the reference sandbox, so nothing has to be installed inside a host.

use std::ffi::OsString;
use std::io::Write;
use std::sync::atomic::Ordering;

use sandtrial_hosts::context::SERVES;
use sandtrial_lab::{confine, decoy, machine, mcp, mirror, probe, process};

/// Lets this program stand in for the `sandtrial` executable inside labs. Call it first in `main`,
/// before any thread starts: when the process was started by a lab, it does that job and exits.
///
/// A program that does not call it needs `sandtrial` on PATH, or
/// [`Options::executable`](crate::Options::executable).
pub fn serve_lab() {
    SERVES.store(true, Ordering::Relaxed);
    let args: Vec<OsString> = std::env::args_os().collect();
    let [own, command, rest @ ..] = &args[..] else { return };
    let served = match command.to_str().unwrap_or_default() {
        process::supervisor::COMMAND => process::supervisor::main(),
        probe::COMMAND => probe::main(own, rest),
        probe::reply::COMMAND => probe::reply::main(own, rest),
        mcp::COMMAND => mcp::main(own, rest),
        decoy::COMMAND => decoy::wait_for_input_to_close(),
        machine::COMMAND => machine::main(rest),
        confine::COMMAND => confine::main(rest),
        mirror::COMMAND => crate::trial::arm::serve(),
        crate::work::run::COMMAND => crate::work::run::serve(),
        sandtrial_lab::work::COMMAND => sandtrial_lab::work::main(rest),
        mirror::PROOF_COMMAND => mirror::serve_proof(),
        _ => return,
    };
    if let Err(error) = &served {
        let _ = writeln!(std::io::stderr(), "sandtrial: {error}");
    }
    std::process::exit(if served.is_ok() { 0 } else { 126 });
}
