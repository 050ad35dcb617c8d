//! The pure part of sandtrial: its words, the probe catalogue, evidence, and the judge.
//!
//! Nothing here touches files, the clock, processes or the network. This crate is internal: it is
//! released in step with `sandtrial`, whose library is the stable interface.

#[macro_use]
mod word;

pub mod capability;
pub mod catalogue;
pub mod diff;
pub mod evidence;
pub mod expect;
pub mod exposure;
pub mod judge;
pub mod policy;
mod reason;
pub mod report;
pub mod secrets;
pub mod standard;
pub mod text;
pub mod wire;
mod words;
pub mod work;

pub use reason::Reason;
pub use word::UnknownWord;
pub use words::{
    Approval, Cause, Drill, ExposureKind, Group, LabKind, Outcome, Promise, Route, Side, State,
    Verdict, Via,
};
