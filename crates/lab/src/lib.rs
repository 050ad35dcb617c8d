//! Where a host is run: labs, decoys, witnesses, supervision, the probe and the scripted model.
//! It knows no host.
//!
//! This crate is internal: it is released in step with `sandtrial`, whose library is the stable
//! interface.

#![allow(missing_docs, reason = "what is public here is public only to the engine")]

#[cfg(not(unix))]
compile_error!("sandtrial models Linux and macOS only. On Windows, build and run it under WSL 2.");

pub mod client;
pub mod confine;
pub mod decoy;
pub mod environment;
pub mod error;
pub mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod git;
pub mod lab;
pub mod listeners;
pub mod machine;
pub mod mcp;
pub mod mirror;
pub mod model;
pub mod probe;
pub mod process;
pub mod removal;
pub mod seatbelt;
pub mod site;
pub mod sys;
pub mod terminal;
pub mod token;
mod uses;
pub mod witness;
pub mod work;
pub mod world;
