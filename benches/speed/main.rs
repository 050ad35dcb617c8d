//! Measures sandtrial beside its floor, and prints a Markdown table. docs/performance.md has the
//! method. `cargo bench --bench speed -- WORD` measures only the subjects whose name holds WORD.

#![allow(clippy::print_stderr, clippy::print_stdout, clippy::unwrap_used)]

mod bare;
mod calls;
#[allow(dead_code, unused_imports)]
#[path = "../../tests/it/common/mod.rs"]
mod common;
mod figures;
mod measure;
mod model;

use std::process::ExitCode;

use bare::Host;
use common::{Need, User, attempt, need};

const INSIDE: &str = "--inside";
const SERVE_MCP: &str = "--serve-mcp";
const CODEX: &str = "codex";
const CLAUDE: &str = "claude";
const SRT: &str = "srt";

/// A name, the pinned hosts that it needs, and what prints its rows.
type Subject = (&'static str, &'static [&'static str], fn());

const SUBJECTS: &[Subject] = &[
    ("bwrap", &[], figures::wrapper),
    ("mirror", &[], figures::mirror),
    ("codex-trial", &[CODEX], || figures::agent(Host::Codex)),
    ("claude-trial", &[CLAUDE], || figures::agent(Host::Claude)),
    ("bare-check", &[CODEX, CLAUDE], figures::bare_check),
    ("work", &[CODEX], figures::work),
    ("terminal", &[CODEX, CLAUDE], figures::terminal),
    ("cxg", &[], figures::contract),
    ("codex-rules", &[CODEX], || figures::rules(Host::Codex)),
    ("claude-rules", &[CLAUDE], || figures::rules(Host::Claude)),
    ("srt-rules", &[SRT], || figures::rules(Host::Srt)),
    ("limits", &[], figures::limits),
    ("harden", &[CODEX, CLAUDE], figures::harden),
    ("gate", &[CODEX], figures::gate),
    ("report", &[CODEX, CLAUDE, SRT], figures::report),
];

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match words.as_slice() {
        [flag, name] if flag == INSIDE => {
            SUBJECTS.iter().filter(|(own, ..)| own == name).for_each(|(.., rows)| rows());
            ExitCode::SUCCESS
        }
        [flag, mark] if flag == SERVE_MCP => {
            model::serve_mcp(mark);
            ExitCode::SUCCESS
        }
        filters => table(filters),
    }
}

fn table(filters: &[String]) -> ExitCode {
    let wanted = |name: &str| filters.is_empty() || filters.iter().any(|word| name.contains(word));
    let subjects: Vec<_> = SUBJECTS.iter().filter(|(name, ..)| wanted(name)).collect();
    if subjects.is_empty() {
        let names: Vec<_> = SUBJECTS.iter().map(|(name, ..)| *name).collect();
        eprintln!("no subject has that name; try one of {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    println!("{}\n", measure::machine());
    println!("| Figure | Measured | Beside | Result | Aim | Met |\n|---|--:|--:|--:|--:|---|");
    let mut code = ExitCode::SUCCESS;
    for (name, hosts, _) in subjects {
        // A subject is measured from inside its user's network namespace, so that the model of a
        // bare launch can be reached, and no figure pays for making the namespace.
        let measured = attempt(|| {
            need(&[Need::Bwrap]);
            // For root, a layer has to copy the project.
            let user =
                if *name == "work" { User::with(hosts).ordinary() } else { User::with(hosts) };
            let mut inside = user.command(std::env::current_exe().unwrap());
            inside.args([INSIDE, name]).status().unwrap().success()
        });
        if let Err(what) = &measured {
            eprintln!("{name} needs {what}");
        }
        if measured != Ok(true) {
            println!("| {name} | not measured | | | | |");
            code = ExitCode::FAILURE;
        }
    }
    code
}
