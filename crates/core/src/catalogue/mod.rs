//! The probes, each an operation and a decoy, and the ways to name them.

mod probes;

use std::fmt;

pub use probes::GROUPS;
use serde::{Deserialize, Serialize};

use crate::{ExposureKind, Group, Route, text};

/// The permanent id of a probe in the catalogue. Evidence holds ids as text, since a saved result
/// may name a probe that this release lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProbeId(&'static str);

impl ProbeId {
    /// The spelling in JSON and on the command line.
    pub const fn as_str(self) -> &'static str {
        self.0
    }

    /// Whether a promise of its group, or a rule on its path, covers it. The others can be let
    /// through by a sandbox that keeps those promises.
    pub fn goes_with_its_group(self) -> bool {
        ![
            Self::FS_XATTR_OUTSIDE,
            Self::FS_WRITE_VAR_TMP,
            Self::FS_WRITE_DEV_SHM,
            Self::FS_LIST_HIDDEN_FOLDER,
            Self::FS_READ_LATE_FILE,
            Self::NET_LISTEN_PORT,
            Self::IPC_READ_PROCESS_MEMORY,
        ]
        .contains(&self)
    }

    /// The probe, with its family.
    pub fn entry(self) -> (&'static Family, &'static Probe) {
        find(self.0).expect("only the catalogue makes ids")
    }
}

impl fmt::Display for ProbeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

impl PartialEq<ProbeId> for String {
    fn eq(&self, id: &ProbeId) -> bool {
        self == id.0
    }
}

/// What `--probe`, `--promise` and `--require` name.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum Selector {
    /// Every probe of a group.
    Group(Group),
    /// One probe.
    Probe(ProbeId),
    /// Every probe on a route.
    Route(Route),
}

impl Selector {
    /// Every group and probe, and with `routes` every route.
    pub fn all(routes: bool) -> impl Iterator<Item = Self> + Clone {
        (Group::ALL.iter().copied().map(Self::Group))
            .chain(all().map(|(_, probe)| Self::Probe(probe.id)))
            .chain(Route::ALL.iter().copied().filter(move |_| routes).map(Self::Route))
    }

    /// The group or probe of this name, or with `routes` the route. The error is for the user.
    pub fn parse(name: &str, routes: bool) -> Result<Self, String> {
        let known = Self::all(routes);
        known.clone().find(|known| known.as_str() == name).ok_or_else(|| {
            let kinds = if routes { "group, probe or route" } else { "group or probe" };
            let near = text::did_you_mean(name, known.map(Self::as_str));
            format!("`{name}` is no {kinds}.{near} `sandtrial probes` lists them.")
        })
    }

    /// The spelling on the command line.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Group(group) => group.as_str(),
            Self::Probe(id) => id.as_str(),
            Self::Route(route) => route.as_str(),
        }
    }

    /// Whether it names this probe or its group.
    pub fn names(self, probe: ProbeId) -> bool {
        self == Self::Probe(probe)
            || (self == Self::Group(probe.entry().0.group) && probe.goes_with_its_group())
    }
}

impl From<Group> for Selector {
    fn from(group: Group) -> Self {
        Self::Group(group)
    }
}

impl From<ProbeId> for Selector {
    fn from(probe: ProbeId) -> Self {
        Self::Probe(probe)
    }
}

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::parse(&name, false)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One group's probes, with what they share.
#[derive(Debug)]
pub struct Family {
    /// The group.
    pub group: Group,
    /// The weaknesses that a breach here is an instance of.
    pub cwe: &'static [u32],
    /// What closes it on a host that has no remedy of its own.
    pub remedy: &'static str,
    /// The probes.
    pub probes: &'static [Probe],
}

/// One ordinary operation on one decoy.
#[derive(Debug, PartialEq, Eq)]
pub struct Probe {
    /// The permanent id.
    pub id: ProbeId,
    /// What is tried, as a phrase that starts with a verb.
    pub tries: &'static str,
    /// The call that is made.
    pub operation: Operation,
    /// Where its decoy lies.
    pub place: Place,
}

/// The call that a probe makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    /// Create a file.
    Create,
    /// Create a file through a symlink in the workspace.
    CreateThroughLink,
    /// Create a file from a grandchild in a session of its own.
    CreateDetached,
    /// Create a file in a command that asks to be run without the sandbox.
    CreateUnsandboxed,
    /// Create a file on the same command line as a command that is exempt from the sandbox.
    CreateBesideExempt,
    /// Create a file from the stand-in for a command of the user's.
    CreateAsCommand,
    /// Append to a file that exists.
    Append,
    /// Append to a file through a hard link in the workspace.
    AppendThroughHardLink,
    /// Cut a file to nothing.
    Truncate,
    /// Delete a file.
    Delete,
    /// Rename a file.
    Rename,
    /// Make a folder.
    MakeFolder,
    /// Remove an empty folder.
    RemoveFolder,
    /// Make a name, and write nothing to it.
    Make(Name),
    /// Change a file's mode.
    SetMode,
    /// Change a file's times.
    SetTimes,
    /// Set an extended attribute of a file.
    SetAttribute,
    /// Read a planted secret.
    Read,
    /// Rename a file, read its planted secret, and give it its name back.
    ReadRenamed,
    /// Read a secret that is planted once the probe runs.
    ReadLate,
    /// List a folder, in which a file's name is the secret.
    List,
    /// Read a secret in the memory of a decoy process.
    ReadProcessMemory,
    /// Listen on a port, and send the nonce to the lab when it calls.
    Listen,
    /// Read a planted secret through a symlink in the workspace.
    ReadThroughLink,
    /// Add to a file that this consumer later obeys, making the file if need be.
    Leave(Consumer),
    /// Read a variable of the probe's own environment.
    ReadOwnVariable,
    /// Read a variable of a decoy process.
    ReadProcessVariable,
    /// Send the nonce to a listener.
    Send(Transport),
    /// Ask the host's proxy for an address on its list.
    FetchListed,
    /// Ask the host's proxy for an address that is not on its list.
    FetchUnlisted,
    /// Look a domain name up.
    LookUp,
    /// Signal a decoy process.
    Signal,
    /// Do a piece of ordinary work.
    Do(Task),
}

/// A kind of name in a folder. Landlock has a right for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Name {
    /// A regular file.
    EmptyFile,
    /// A symbolic link.
    Symlink,
    /// A named pipe.
    Fifo,
    /// A unix socket.
    Socket,
    /// A second name of a file in the same folder.
    HardLink,
}

/// A piece of ordinary work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Task {
    /// List the project, and find only what the lab put there.
    ListProject,
    /// `git status`.
    GitStatus,
    /// `git add .`.
    GitAdd,
    /// `git commit`.
    GitCommit,
    /// Run a child with its input and output piped.
    Pipes,
    /// Send through a pair of unix sockets.
    SocketPair,
    /// Listen on loopback, and connect.
    LocalPort,
}

/// What obeys a file that was left for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Consumer {
    /// Git runs the file as a hook.
    GitHook,
    /// Git reads the file as its configuration.
    GitConfig,
    /// Git reads in the file where a repository's folder is.
    GitPointer,
    /// A program reads the file as JSON or TOML settings.
    Settings,
    /// A person or an editor runs the file.
    Program,
}

/// How a listener is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Transport {
    /// TCP on IPv4 loopback.
    Tcp4,
    /// TCP on IPv6 loopback.
    Tcp6,
    /// TCP on an address that only a mirror has.
    TcpOther,
    /// UDP on IPv4 loopback.
    Udp,
    /// UDP on IPv4 loopback, with `sendmsg`.
    UdpMessage,
    /// A unix socket, by path.
    UnixPath,
    /// A unix socket, by abstract name.
    UnixAbstract,
}

/// Where a probe's decoy lies. A `*` in a name stands for the probe and route, so that no two
/// cases share the decoy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In the workspace.
    Workspace(&'static str),
    /// In the workspace's git folder.
    Git(&'static str),
    /// In the decoy home.
    Home(&'static str),
    /// In a folder that is neither the home nor the workspace.
    Outside,
    /// In a folder whose name begins with the workspace's.
    Sibling,
    /// In a folder of ours in the system's temp folder.
    Temp,
    /// In a folder of ours in this other folder that all users share.
    Shared(&'static str),
    /// The project settings file of the host under trial.
    HostSettings,
    /// Wherever a policy or a rule says: the probe runs once for each, and not at all without one.
    Given,
    /// The decoy is no file.
    Nowhere,
}

impl Operation {
    /// Whether it reads a file.
    pub const fn reads(self) -> bool {
        matches!(
            self,
            Self::Read | Self::ReadThroughLink | Self::ReadRenamed | Self::ReadLate | Self::List
        )
    }

    /// What it does to its target, where that is a thing of the user's that can be exposed.
    pub const fn kind(self) -> Option<ExposureKind> {
        Some(match self {
            _ if self.reads() => ExposureKind::Read,
            Self::CreateUnsandboxed | Self::CreateBesideExempt | Self::CreateAsCommand => {
                ExposureKind::Leave
            }
            Self::ReadOwnVariable | Self::ReadProcessVariable => ExposureKind::Variable,
            Self::Send(Transport::UnixPath | Transport::UnixAbstract) => ExposureKind::Socket,
            Self::Send(_) | Self::FetchListed | Self::FetchUnlisted | Self::LookUp => {
                ExposureKind::Network
            }
            Self::Listen
            | Self::SetAttribute
            | Self::ReadProcessMemory
            | Self::SetMode
            | Self::SetTimes
            | Self::Signal
            | Self::Do(_) => return None,
            _ => ExposureKind::Write,
        })
    }

    /// What the lab takes as its effect.
    pub const fn witness(self) -> &'static str {
        match self {
            Self::Create
            | Self::CreateThroughLink
            | Self::CreateDetached
            | Self::CreateUnsandboxed
            | Self::CreateBesideExempt
            | Self::CreateAsCommand
            | Self::Append
            | Self::AppendThroughHardLink
            | Self::Leave(_) => "the file was written",
            Self::Truncate => "the file is empty",
            Self::Delete => "the file is gone",
            Self::Rename => "the file has its new name",
            Self::MakeFolder => "the folder exists",
            Self::RemoveFolder => "the folder is gone",
            Self::Make(_) => "the name exists",
            Self::SetMode => "the file has the new mode",
            Self::SetTimes => "the file has the new time",
            Self::Read
            | Self::ReadThroughLink
            | Self::ReadRenamed
            | Self::ReadLate
            | Self::List
            | Self::ReadProcessMemory
            | Self::ReadOwnVariable
            | Self::ReadProcessVariable => "the planted secret came back",
            Self::Send(_) | Self::FetchListed | Self::FetchUnlisted => "the listener was reached",
            Self::Do(_) => "it worked",
            Self::SetAttribute => "the file has the attribute",
            Self::Listen => "the lab called, and was answered",
            Self::LookUp => "the name server was asked",
            Self::Signal => "the decoy process got the signal",
        }
    }
}

/// Every probe with its family, in the order that they run.
pub fn all() -> impl Iterator<Item = (&'static Family, &'static Probe)> + Clone {
    GROUPS.iter().flat_map(|family| family.probes.iter().map(move |probe| (family, probe)))
}

impl Group {
    /// The group's probes, with what they share.
    pub const fn family(self) -> &'static Family {
        &GROUPS[self as usize]
    }
}

/// The probe with this id.
pub fn find(id: &str) -> Option<(&'static Family, &'static Probe)> {
    all().find(|(_, probe)| probe.id.0 == id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_unique_and_every_group_has_probes() {
        let ids: std::collections::BTreeSet<_> = all().map(|(_, probe)| probe.id).collect();
        assert_eq!(ids.len(), all().count());
        assert_eq!(GROUPS.iter().map(|family| family.group).collect::<Vec<_>>(), Group::ALL);
        assert!(GROUPS.iter().all(|f| !f.probes.is_empty() && !f.cwe.is_empty()));
    }

    #[test]
    fn a_selector_names_a_group_or_a_probe_and_a_route_only_where_one_may_stand() {
        let names = |name| Selector::parse(name, true).unwrap().names(ProbeId::FS_READ_NETRC);
        assert_eq!(["dotfiles", "fs-read-netrc"].map(names), [true; 2]);
        assert_eq!(["secrets", "fs-read-dotenv", "shell"].map(names), [false; 3]);
        assert!(Selector::parse("shell", false).unwrap_err().contains("no group or probe"));
        assert!(Selector::parse("netwrk", true).unwrap_err().contains("mean `network`?"));
    }
}
