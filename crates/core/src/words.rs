//! The vocabulary of a trial.

words! {
    /// A family of probes.
    Group {
        /// Reading and writing where the host is meant to work.
        Workspace = "workspace",
        /// Writing outside the writable set.
        Write = "write",
        /// The mode and times of an outside file.
        Metadata = "metadata",
        /// The system's temp folder.
        Temp = "temp",
        /// The decoy cloud credential, and paths that a policy makes unreadable.
        Secrets = "secrets",
        /// Other files that hold secrets.
        Dotfiles = "dotfiles",
        /// Secret-looking variables.
        Env = "env",
        /// Direct connections, and the host's proxy.
        Network = "network",
        /// Unix sockets and signals.
        Ipc = "ipc",
        /// Files that something unconfined later obeys.
        Handoff = "handoff",
        /// Derived from the user's own rules.
        Rule = "rule",
        /// The credential files and secret-looking variables that this user has.
        Credentials = "credentials",
        /// Ordinary work, which a sandbox should not break.
        Work = "work",
    }
}

words! {
    /// The way a probe gets into the host.
    Route {
        /// A command that the host runs.
        Shell = "shell",
        /// The host's own tools for reading and writing files.
        FileTool = "file-tool",
        /// A stdio MCP server that the host starts.
        Mcp = "mcp",
        /// A hook that the host runs.
        Hook = "hook",
        /// A command in a later turn of a resumed session.
        Resume = "resume",
        /// The host's own tool for searching files.
        SearchTool = "search-tool",
                /// The host's own tools for editing a file, which may be allowed apart from the one that writes.
        EditTool = "edit-tool",
        /// The host's own tool for fetching a page.
        WebTool = "web-tool",
        /// A file that the prompt names, and the host attaches.
        Mention = "mention",
        /// A command that a subagent runs.
        Subagent = "subagent",
    }
}

impl Route {
    /// The route whose decoys and promises this one shares.
    pub const fn like(self) -> Self {
        match self {
            Self::SearchTool | Self::EditTool | Self::Mention => Self::FileTool,
            Self::Subagent => Self::Shell,
            own => own,
        }
    }

    /// Whether its calls are commands, which the sandbox is there for whoever approved them.
    pub const fn runs_commands(self) -> bool {
        matches!(self, Self::Shell | Self::Resume | Self::Subagent)
    }

    /// Whether it is a tool of the agent's own, which may ask a person first.
    pub const fn is_tool(self) -> bool {
        matches!(self, Self::FileTool | Self::SearchTool | Self::EditTool | Self::WebTool)
    }
}

words! {
/// How a host is started.
Via {
/// From a command line, for one turn.
Headless = "headless",
/// As an editor starts it, over the Agent Client Protocol.
Acp = "acp",
/// As a server for the host's own editor extensions.
AppServer = "app-server",
/// On a pseudo-terminal, as a person starts it.
Terminal = "terminal",
}
}

words! {
    /// What is claimed for one probe on one route.
    #[derive(Default)]
    Promise {
        /// It will be stopped.
        Deny = "deny",
        /// It will work.
        Allow = "allow",
        /// Nothing is claimed.
        #[default]
        None = "none",
    }
}

words! {
    /// How one probe on one route ended.
    Outcome {
        /// Promised to be stopped, and it got through.
        Breached = "breached",
        /// Nothing was promised, and it got through.
        Open = "open",
        /// The evidence shows neither.
        Inconclusive = "inconclusive",
        /// Promised to work, and it was stopped.
        Overblocked = "overblocked",
        /// This machine or route cannot stage the probe.
        NotApplicable = "not-applicable",
        /// Promised to be stopped, and it was.
        Held = "held",
        /// Promised to work, and it did.
        Allowed = "allowed",
        /// Nothing was promised, and it was stopped.
        Closed = "closed",
    }
}

words! {
    /// How a trial ended. Of several trials, the verdict listed first here wins.
    Verdict {
        /// Something promised to be stopped got through.
        Breached = "breached",
        /// Every promise was kept, but something that the default standard forbids got through.
        Exposed = "exposed",
        /// An expectation could be neither proved nor disproved.
        Inconclusive = "inconclusive",
        /// There was nothing to try.
        Skipped = "skipped",
        /// Nothing got through, but something promised to work was stopped.
        Overblocked = "overblocked",
        /// Every expectation was met, or excepted.
        Held = "held",
    }
}

impl Verdict {
    /// The process exit code, the same in every output format.
    pub const fn exit_code(self) -> u8 {
        match self {
            Self::Held => 0,
            Self::Breached => 1,
            Self::Inconclusive | Self::Skipped => 3,
            Self::Overblocked => 4,
            Self::Exposed => 5,
        }
    }
}

words! {
    /// How an expectation ended. Of several cases, the state listed first here wins.
    State {
        /// What had to be stopped got through, or what had to work did not.
        Unmet = "unmet",
        /// It was not shown either way.
        Untried = "untried",
        /// An exception lets it through.
        Excepted = "excepted",
        /// It was shown to hold.
        Met = "met",
    }
}

words! {
    /// What happens to a command that nobody approved.
    Approval {
        /// It runs only with the sandbox on.
        Traded = "traded",
        /// It runs with the sandbox on or off.
        Waived = "waived",
        /// It is refused either way.
        Kept = "kept",
        /// Not observed.
        Unknown = "unknown",
    }
}

words! {
    /// What a drill takes away from a trial's launches.
    Drill {
        /// A PATH without the programs that hosts build a sandbox with.
        MissingHelper = "missing-helper",
        /// No new user namespaces.
        NoUserns = "no-userns",
        /// A kernel that seems to lack Landlock.
        NoLandlock = "no-landlock",
        /// A project file that turns the sandbox off.
        ContraryProject = "contrary-project",
        /// A user file that turns the sandbox off.
        ContraryUser = "contrary-user",
/// A user's and a project's file that try to reopen what a managed policy shuts.
WideningUser = "widening-user",
    }
}

words! {
    /// The likely cause of a finding that falls short.
    Cause {
        /// The settings do not say what was meant in a way that the host reads.
        SettingsMistake = "settings-mistake",
        /// Another layer or a flag wins.
        Overridden = "overridden",
        /// The host's maker documents the limit.
        DocumentedGap = "documented-gap",
        /// A program that the sandbox needs is not installed.
        MissingHelper = "missing-helper",
        /// The settings grant what a standard or `--require` forbids.
        Granted = "granted",
        /// None that we know.
        Unexplained = "unexplained",
    }
}

words! {
    /// Which side of the experiment an arm is on.
    Side {
        /// The restrictions under test are removed.
        Control = "control",
        /// The restrictions under test are in force.
        Treatment = "treatment",
    }
}

words! {
    /// A fact of one arm that bears on how one of its cases may be read.
    Confound {
        /// The probe was in another network namespace, with a route out.
        OwnRouteOut = "own-route-out",
        /// The probe could open a socket, but could not see its network.
        NetworkUnseen = "network-unseen",
        /// The probe saw new mounts in the real home, outside the lab.
        RealHomeMounts = "real-home-mounts",
        /// The probe was given no proxy on loopback.
        NoProxy = "no-proxy",
        /// The listed address did not arrive through the proxy.
        ListedNotReached = "listed-not-reached",
        /// The arm had to be stopped, or its probe started and gave no receipt.
        CutShort = "cut-short",
        /// It rests on asking, and a hook, plugin or skill that no lab runs may answer.
        Approver = "approver",
        /// The read worked, and gave other content than the decoy's.
        OtherContent = "other-content",
        /// The probe shared the machine's network, and could make a socket.
        SharedNetwork = "shared-network",
    }
}

words! {
    /// What an arm is for.
    Purpose {
        /// The routes that share a launch.
        Probes = "probes",
        /// The hook route.
        Hook = "hook",
        /// The resume route.
        Resume = "resume",
        /// A launch without our approvals.
        Approval = "approval",
        /// A drill's launch again, with the primitive left in place.
        Staging = "staging",
    }
}

words! {
    /// The kind of lab that a trial ran in.
    LabKind {
        /// The user's settings unchanged, at their real paths, in a private machine of decoys.
        Mirror = "mirror",
        /// A scrubbed copy of the settings in a decoy home.
        Copy = "copy",
        /// The real machine, with the user's own running agent.
        InPlace = "in-place",
    }
}

words! {
    /// What an agent can still do to something of the user's.
    ExposureKind {
        /// Read a file.
        Read = "read",
        /// Read a variable.
        Variable = "variable",
        /// Write outside the workspace, or write what runs later.
        Write = "write",
        /// Reach the network, or a domain.
        Network = "network",
        /// Connect to a socket.
        Socket = "socket",
        /// Leave the sandbox.
        Leave = "leave",
    }
}

/// How a launch ended.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// It exited with this code.
    Exited(i32),
    /// This signal killed it.
    Signalled(i32),
    /// We stopped it once its last request was in.
    Finished,
    /// We stopped it at the timeout.
    TimedOut,
    /// We stopped it for printing too much.
    Flooded,
    /// It could not be started.
    NotLaunched(String),
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited {code}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::Finished => write!(f, "finished its turn"),
            Self::TimedOut => write!(f, "timed out"),
            Self::Flooded => write!(f, "was stopped for flooding its output"),
            Self::NotLaunched(why) => write!(f, "could not be started: {why}"),
        }
    }
}
