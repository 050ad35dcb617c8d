//! The integration tests, a module for each subject. `common` has what they share.

#![allow(clippy::print_stdout, clippy::unwrap_used)]
// `inventory::submit!` names systems that are newer than some compilers.
#![allow(unexpected_cfgs)]

// In every module, `#[test]` is the attribute that registers a function with our runner.
#[macro_use]
extern crate test_attribute;

#[cfg(target_os = "linux")]
mod agreement;
#[cfg(target_os = "linux")]
mod answer;
mod attest;
mod browser;
mod catalogue;
mod claude_codex_srt;
mod cli;
mod common;
#[cfg(target_os = "linux")]
mod compatibility;
mod cxg;
mod diff;
mod docs;
mod drills;
#[cfg(target_os = "linux")]
mod evidence;
#[cfg(target_os = "linux")]
mod exposure;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(target_os = "linux")]
mod fleet;
mod formats;
mod gate;
#[cfg(target_os = "linux")]
mod gate_launches;
mod gate_store;
mod gate_support;
mod gemini_qwen_copilot;
#[cfg(target_os = "linux")]
mod harden;
mod host_files;
mod html;
#[cfg(target_os = "linux")]
mod leaks;
mod library;
mod limits;
#[cfg(target_os = "linux")]
mod lived_in;
mod mcp;
#[cfg(target_os = "linux")]
mod mirror;
mod named_hosts;
#[cfg(target_os = "linux")]
mod observe;
#[cfg(target_os = "linux")]
mod pinned;
mod project;
#[cfg(target_os = "linux")]
mod protocols;
mod report;
mod report_schema;
mod reported_faults;
#[cfg(target_os = "linux")]
mod routes;
mod runner;
#[cfg(target_os = "linux")]
mod safe_fix;
#[cfg(target_os = "linux")]
mod safety;
mod saved;
#[cfg(target_os = "linux")]
mod session;
mod settings;
mod settings_faults;
mod settings_safety;
mod shape;
mod shipping;
#[cfg(target_os = "linux")]
mod soak;
#[cfg(target_os = "linux")]
mod standards;
#[cfg(target_os = "linux")]
mod terminal;
#[cfg(target_os = "linux")]
mod unlistable;
#[cfg(target_os = "linux")]
mod why;
#[cfg(target_os = "linux")]
mod work;
mod wrappers;
#[cfg(target_os = "linux")]
mod writable_places;
#[cfg(target_os = "linux")]
mod zoo;

fn main() -> std::process::ExitCode {
    #[cfg(target_os = "linux")]
    zoo::cage::enter_if_asked();
    #[cfg(target_os = "linux")]
    agreement::truth::enter_if_asked();
    runner::run()
}
