//! What we know of each host, and what its settings mean. It launches nothing.
//!
//! This crate is internal: it is released in step with `sandtrial`, whose library is the stable
//! interface.

#![allow(missing_docs, reason = "what is public here is public only to the engine")]

mod bwrap;
pub mod claude;
pub mod codex;
#[cfg(test)]
mod containment;
pub mod context;
mod copilot;
pub mod cxg;
mod file;
mod firejail;
pub mod firejail_lab;
pub mod flags;
mod gemini;
pub mod input;
pub mod installed;
mod layered;
pub mod options;
pub mod policy;
pub mod profile;
pub mod promise;
mod qwen;
pub mod reference;
mod registry;
pub mod settings;
pub mod setup;
pub mod srt;
mod untried;
pub mod wrapper;

pub use registry::*;
