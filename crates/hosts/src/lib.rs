//! What we know of each host, and what its settings mean. It launches nothing.
//!
//! This crate is internal: it is released in step with `sandtrial`, whose library is the stable
//! interface.

#![allow(missing_docs, reason = "what is public here is public only to the engine")]

pub mod adapter;
pub mod agent;
mod approvers;
mod bwrap;
mod choice;
mod claude;
mod codex;
#[cfg(test)]
mod containment;
pub mod content;
pub mod context;
mod copilot;
pub mod credentials;
pub mod cxg;
pub mod data;
#[cfg(test)]
mod data_tests;
mod described;
pub mod discover;
pub mod file;
mod firejail;

pub mod flags;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gemini;
pub mod home;
pub mod in_place;
pub mod input;
pub mod inputs;
pub mod installed;
pub mod intent;
pub mod launch;
mod layering;
pub mod machine;
pub mod managed;
pub mod masked_lab;
pub mod matches;
#[cfg(test)]
mod meaning_tests;
mod mirror;
pub mod options;
pub mod pipeline;
pub mod places;
mod platform;
pub mod policy;
mod private;
pub mod project;
pub mod promise;
mod qwen;
pub mod reference;
mod registry;
pub mod remedy;
pub mod settings;
pub mod setup;
mod shape;
mod srt;
pub mod standard;
pub mod startup;
pub mod steering;
pub mod sweep;
mod template;
pub mod turns;
pub mod variables;
pub mod widening;
pub mod worlds;
pub mod wrapper;

pub use registry::{ADAPTERS, adapter, all, dialect, gated, remedy, set_up, set_up_adapter};
