//! What a traced command can ask for.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// One thing that a command asked for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Use {
    Read(PathBuf),
    Write(PathBuf),
    /// It made this folder.
    Folder(PathBuf),
    Socket(PathBuf),
    Address(SocketAddr),
    Listen(u16),
    /// It made sockets of its own.
    OwnPorts,
    Variable(String),
}
