//! The subcommands, each with its own arguments beside its code. Each gives the exit code.

mod accept;
mod catalogue;
mod check;
mod gate;
mod generate;
mod harden;
mod machine;
mod observe;
mod records;
mod results;

use clap::{Parser, Subcommand};

use crate::output::PlainArgs;

const EXITS: &str = "Exit codes: 0 held, 1 breached, 2 no trial, 3 inconclusive or skipped, 4 overblocked, 5 exposed.";

/// Runs a sandbox twice over harmless decoys, off and on, and reports what it really stopped.
#[derive(Parser)]
#[command(name = "sandtrial", version, after_help = EXITS, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Say on stderr which settings were read, what is planned, and each launch
    #[arg(long, short, global = true, help_heading = "Diagnosis")]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Try a host's sandbox: your own settings, a projected policy, or any wrapper
    #[command(after_help = EXITS)]
    Check(Box<check::Args>),
    /// Find and prove the least change to your settings that closes what is exposed
    Harden(Box<harden::Args>),
    /// Let one thing through, as an exception in your own standard
    Accept(accept::Args),
    /// Try the agent that you have running, whichever it is: it runs one line, among decoys
    #[command(after_help = EXITS)]
    Observe(Box<observe::Args>),
    /// Find out whether this machine can tell a real sandbox from a decorative one
    Selftest(machine::Args),
    /// List the hosts that sandtrial knows, and which are installed
    Hosts(machine::Args),
    /// List the probes
    Probes(PlainArgs),
    /// Say what a probe tries, how it is witnessed, and what closes it
    Explain(catalogue::ExplainArgs),
    /// Check what sandboxes need from this machine
    Doctor(machine::Args),
    /// Print a policy in one host's own flags and files, or refuse it
    Project(gate::ProjectArgs),
    /// List each capability claim against what is known, with its basis
    Bench(records::BenchArgs),
    /// Observe a host, and store a record of what it showed
    Attest(Box<records::AttestArgs>),
    /// List the stored records, current or stale and why
    Attestations(records::AttestationsArgs),
    /// Launch a host only if its sandbox is proved
    Run(Box<gate::RunArgs>),
    /// Judge saved results again, merge them, and render them
    Report(results::ReportArgs),
    /// Say what opened and what closed between two saved results
    Diff(results::DiffArgs),
    /// Write shell completions or man pages
    #[command(hide = true)]
    Generate(generate::Args),
}

pub fn run(command: Command) -> anyhow::Result<u8> {
    match command {
        Command::Check(args) => check::run(*args),
        Command::Harden(args) => harden::run(*args),
        Command::Accept(args) => accept::run(args),
        Command::Observe(args) => observe::run(*args),
        Command::Selftest(args) => machine::selftest(args),
        Command::Hosts(args) => machine::hosts(args),
        Command::Probes(output) => catalogue::probes(output),
        Command::Explain(args) => catalogue::explain(args),
        Command::Doctor(args) => machine::doctor(args),
        Command::Project(args) => gate::project(args),
        Command::Bench(args) => records::bench(args),
        Command::Attest(args) => records::attest(*args),
        Command::Attestations(args) => records::attestations(args),
        Command::Run(args) => gate::run(*args),
        Command::Report(args) => results::report(args),
        Command::Diff(args) => results::diff(args),
        Command::Generate(args) => generate::run(args),
    }
}
