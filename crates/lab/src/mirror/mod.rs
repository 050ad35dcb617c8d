//! The mirror: a private machine with the shape of this one, the user's settings at their real
//! paths, and nothing else of theirs.
//!
//! Outside, [`survey`] draws a [`Blueprint`], and settings and programs are added to it. A fresh
//! process then calls [`enter`] and carries on inside. Call [`prove`] before believing any of it.

mod blueprint;
pub(crate) mod git;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod linux;
pub(crate) mod names;
mod programs;
mod survey;
#[cfg(test)]
mod tests;
mod visit;
mod watch;

use std::fmt::Display;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};

pub use blueprint::{Blueprint, Kind, Node};
#[cfg(all(target_os = "linux", not(feature = "portable")))]
pub use linux::{enter, prove, serve_proof, traced};
pub use names::NameServer;
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
pub use portable::{enter, prove, serve_proof, traced};
pub use survey::{Budget, Survey, Wanted, survey};
pub use visit::{COMMAND, serve, visit};
pub use watch::Watch;

/// The hidden subcommand that [`prove`] runs. It must lead to [`serve_proof`].
pub const PROOF_COMMAND: &str = "__mirror-proof";
/// A writable folder that only a mirror has, for the lab's own files.
pub const OWN_FOLDER: &str = "/sandtrial-mirror";
/// Where the running executable is inside a mirror. Its real path leads nowhere there.
pub const EXECUTABLE: &str = "/sandtrial-mirror/bin/sandtrial";

/// An address of every mirror that is not loopback. It is set aside for documentation.
pub const OTHER_ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 10);

/// Shown read-only in every mirror, where they exist.
const SYSTEM: &[&str] =
    &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"];

/// The mirror that this process is in.
#[derive(Debug)]
pub struct Inside {
    /// [`EXECUTABLE`].
    pub executable: PathBuf,
    /// What every domain name stands for. A listener on the unspecified address of its family
    /// receives the connections; the address itself cannot be bound.
    pub address: IpAddr,
    /// The empty files that stand for content which is not known to be inert.
    withheld: Vec<PathBuf>,
    /// Each mount, parents first, and whether it is of something real.
    mounts: Vec<(PathBuf, bool)>,
}

impl Inside {
    /// Whether a path with no links in it shows the real thing, read-only: no decoy can go there.
    pub fn is_bound(&self, path: &Path) -> bool {
        self.mounts.iter().rfind(|(at, _)| path.starts_with(at)).is_some_and(|(_, real)| *real)
    }

    /// What domain names cannot show here, if anything.
    pub fn names_limit(&self) -> Option<&'static str> {
        self.address.is_ipv4().then_some(
            "this machine has no IPv6, so names lead to an IPv4 documentation address, which some \
             proxies refuse whatever their rules say",
        )
    }
}

/// Why there can be no mirror here.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{why}; {remedy}")]
pub struct Unavailable {
    pub why: String,
    /// What would allow one.
    pub remedy: String,
}

/// Names the step that failed.
fn failed<E: Into<io::Error>>(step: impl Display) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("could not {step}: {error}"))
    }
}

#[cfg(any(not(target_os = "linux"), feature = "portable"))]
mod portable {
    use super::{Blueprint, Inside, Path, Unavailable, io};

    fn unavailable() -> Unavailable {
        Unavailable {
            why: "a mirror is made of Linux namespaces, which this system does not have".into(),
            remedy: "`sandtrial observe` tries a running agent with its settings as they are"
                .into(),
        }
    }

    pub fn enter(_: &Blueprint) -> io::Result<Inside> {
        Err(io::Error::other(unavailable()))
    }

    pub fn prove(_: &Path) -> Result<(), Unavailable> {
        Err(unavailable())
    }

    pub fn traced<T>(
        _: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<(T, std::collections::BTreeSet<crate::uses::Use>)> {
        Err(io::Error::other(unavailable()))
    }

    pub fn serve_proof() -> io::Result<()> {
        Err(io::Error::other(unavailable()))
    }
}
