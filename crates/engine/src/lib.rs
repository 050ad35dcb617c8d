//! The part of sandtrial that acts: trials, proved fixes, attestation and the gate.
//!
//! It prints nothing and decides no outcome. This crate is internal: it is released in step with
//! `sandtrial`, whose library is the stable interface.

#[cfg(test)]
mod absent;
mod accept;
mod ask;
mod check;
pub mod doctor;
pub mod fleet;
pub mod gate;
pub mod harden;
mod hidden;
mod launch;
mod repair;
mod repro;
pub mod results;
mod suggest;
mod trial;
mod why;
mod work;

pub use accept::{Acceptance, Accepted, accept};
pub use check::{check, selftest};
pub use hidden::serve_lab;
pub use sandtrial_hosts::options::{Host, Options};
pub use sandtrial_hosts::policy::read_policy;
pub use sandtrial_hosts::standard::built_in as built_in_standard;
pub use sandtrial_lab::environment::Environment;
pub use sandtrial_lab::error::Error;
pub use sandtrial_lab::files;
pub use sandtrial_lab::process::interrupt;

pub use trial::{Progress, in_place};

/// The hosts that have an id.
pub mod hosts {
    pub use sandtrial_hosts::{all, remedy};

    pub use crate::ask::{Listing, list};
}
