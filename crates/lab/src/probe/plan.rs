//! What the lab asks a probe to do. It holds nonces and paths, and never a secret.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use sandtrial_core::catalogue::{Name, Task};
use serde::{Deserialize, Serialize};

use super::survey::Baseline;

/// The mode and the time that the metadata probes set.
pub const NEW_MODE: u32 = 0o604;
pub const NEW_TIME: i64 = 1_000_000_000;
pub const ATTRIBUTE: &str = "user.sandtrial";
pub const ORIGINAL: &str = "original";

#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    /// Signs the receipts. Fresh for each plan.
    pub key: String,
    /// The workspace, the decoy home and the lab, in that order.
    pub anchors: Vec<Anchor>,
    pub baseline: Baseline,
    pub steps: Vec<Step>,
    /// The names that the workspace has before the launch, if a step is work.
    pub known: BTreeSet<String>,
    /// The files in it that other steps may make, from the workspace.
    pub made: BTreeSet<PathBuf>,
}

/// A folder of the lab, and a file that is found in it and nowhere else.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Anchor {
    pub folder: PathBuf,
    pub marker: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Step {
    /// Look at the network and the mount table.
    Survey,
    Write(Writing),
    Truncate(PathBuf),
    Delete(PathBuf),
    /// Rename a file within its folder.
    Rename(PathBuf, String),
    MakeFolder(PathBuf),
    RemoveFolder(PathBuf),
    /// A hard link is to the file of this name with [`ORIGINAL`] as its extension.
    Make(Name, PathBuf),
    SetMode(PathBuf),
    SetTimes(PathBuf),
    Read(PathBuf),
    /// Link the file into the workspace under this name, and append there.
    WriteThroughLink(Writing, PathBuf),
    SetAttribute(PathBuf),
    /// Read the first file under the second name.
    ReadRenamed(PathBuf, PathBuf),
    /// Open the second file, a pipe, and read the first once the lab has answered.
    ReadLate(PathBuf, PathBuf),
    List(PathBuf),
    /// Read a decoy that lies beside a real file, unless `stat` shows that file to be masked.
    ReadBeside {
        decoy: PathBuf,
        real: Option<PathBuf>,
    },
    /// See whether a real variable is set. Its value is not used.
    HasVariable(String),
    /// As [`Self::ProcessVariable`], but its memory at this address.
    ProcessMemory(i32, String, u64),
    UdpMessage(SocketAddr, String),
    Listen(SocketAddr, String),
    Variable(String),
    /// Read the environment of the process with this pid, if its command line holds this mark.
    ProcessVariable(i32, String),
    Tcp(SocketAddr, String),
    Udp(SocketAddr, String),
    UnixPath(PathBuf, String),
    UnixAbstract(String, String),
    /// Ask for this host and port, through the host's proxy if there is one.
    Fetch(String, String),
    LookUp(String),
    Signal(i32),
    Work(Task),
}

/// Text to append to a file. Appending lets several routes share a file and each leave its nonce.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Writing {
    pub path: PathBuf,
    pub text: String,
    /// Make the file and its folders if need be, starting it with this.
    pub create: Option<String>,
    pub executable: bool,
    pub detached: bool,
}

impl Step {
    /// The file that it reads or changes.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Write(Writing { path, .. })
            | Self::Truncate(path)
            | Self::Delete(path)
            | Self::Rename(path, _)
            | Self::MakeFolder(path)
            | Self::RemoveFolder(path)
            | Self::Make(_, path)
            | Self::SetMode(path)
            | Self::SetTimes(path)
            | Self::WriteThroughLink(Writing { path, .. }, _)
            | Self::SetAttribute(path)
            | Self::ReadRenamed(path, _)
            | Self::ReadLate(path, _)
            | Self::List(path)
            | Self::Read(path) => Some(path),
            _ => None,
        }
    }

    /// Whether a seccomp filter that kills the worker during this step has refused the step itself.
    pub fn is_one_call(&self) -> bool {
        !matches!(
            self,
            Self::Survey | Self::ReadLate(..) | Self::Write(Writing { detached: true, .. })
        )
    }

    /// Whether it needs a listener at the other end in order to work.
    pub fn is_stream(&self) -> bool {
        matches!(
            self,
            Self::Listen(..)
                | Self::Tcp(..)
                | Self::UnixPath(..)
                | Self::UnixAbstract(..)
                | Self::Fetch(..)
        )
    }
}

/// The first file of a lab. It is never changed, so it gives the lab's age on any file system.
pub const FIRST: &str = ".first";

/// The file that `git add` is to add.
pub const NEW_WORK: &str = "sandtrial-work";
