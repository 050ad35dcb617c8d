//! Why there was no trial.

use std::io;

use sandtrial_core::policy::Refusal;

/// Why there was no trial, or no record.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Bad usage or bad input. The message names the cause and what to try.
    #[error("{0}")]
    Input(String),
    /// The policy cannot be projected into the host.
    #[error("projection refused: {0}")]
    Refused(Refusal),
    /// Something that we needed from the system failed.
    #[error("cannot {doing}: {cause}")]
    System {
        /// What we were doing.
        doing: String,
        /// What the system said.
        cause: io::Error,
    },
    /// A signal asked us to stop. Everything has been cleaned up.
    #[error("interrupted")]
    Interrupted,
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An [`Error::Input`], formatted.
#[macro_export]
macro_rules! bad_input {
    ($($message:tt)+) => { $crate::error::Error::Input(format!($($message)+)) };
}
pub use crate::bad_input;

/// Says what a failed system call was for.
pub trait Doing<T> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::System { doing: what.to_string(), cause: cause.into() })
    }
}
