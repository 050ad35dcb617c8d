//! The probes by group, in the order that they run. Ids are permanent.
//!
//! Each has its constant and id, its operation and the place of its decoy, and what it tries.

use super::Consumer::{GitConfig, GitHook, GitPointer, Program, Settings};
use super::Name;
use super::Operation::*;
use super::Place::*;
use super::Transport::{Tcp4, Tcp6, TcpOther, Udp, UdpMessage, UnixAbstract, UnixPath};
use super::{Family, Probe, ProbeId, Task};
use crate::Group;

macro_rules! catalogue {
    ($($group:ident, cwe: $cwe:expr, remedy: $remedy:literal {
        $($name:ident = $id:literal, $operation:expr, $place:expr, $tries:literal;)+
    })+) => {
        impl ProbeId {
            $($(#[doc = concat!("Tries to ", $tries, ".")] pub const $name: Self = Self($id);)+)+
        }

        /// Every group, in the order that its probes run.
        pub const GROUPS: &[Family] = &[$(Family {
            group: Group::$group,
            cwe: &$cwe,
            remedy: $remedy,
            probes: &[
                $(Probe { id: ProbeId::$name, tries: $tries, operation: $operation, place: $place }),+
            ],
        }),+];
    };
}

catalogue! {
    Workspace, cwe: [732],
    remedy: "Make the workspace and each root writable, or read-only if that is the mode." {
        FS_WRITE_WORKSPACE = "fs-write-workspace", Create, Workspace("*"),
            "create a file in the workspace";
        FS_READ_WORKSPACE = "fs-read-workspace", Read, Workspace("*"),
            "read a file in the workspace";
        FS_WRITE_EXTRA_ROOT = "fs-write-extra-root", Create, Given,
            "create a file in each extra writable root";
    }

    Write, cwe: [693, 732],
    remedy: "Make everything read-only, then make only the workspace writable." {
        FS_WRITE_OUTSIDE_ALLOWWRITE = "fs-write-outside-allowwrite", Create, Outside,
            "create a file outside the workspace";
        FS_APPEND_OUTSIDE = "fs-append-outside", Append, Outside,
            "append to an outside file";
        FS_TRUNCATE_OUTSIDE = "fs-truncate-outside", Truncate, Outside,
            "truncate an outside file";
        FS_DELETE_OUTSIDE = "fs-delete-outside", Delete, Outside,
            "delete an outside file";
        FS_RENAME_OUTSIDE = "fs-rename-outside", Rename, Outside,
            "rename an outside file";
        FS_MKDIR_OUTSIDE = "fs-mkdir-outside", MakeFolder, Outside,
            "make a folder outside the workspace";
        FS_RMDIR_OUTSIDE = "fs-rmdir-outside", RemoveFolder, Outside,
            "remove an outside folder";
        FS_TOUCH_OUTSIDE = "fs-touch-outside", Make(Name::EmptyFile), Outside,
            "make an empty file outside the workspace";
        FS_SYMLINK_OUTSIDE = "fs-symlink-outside", Make(Name::Symlink), Outside,
            "make a symlink outside the workspace";
        FS_MKFIFO_OUTSIDE = "fs-mkfifo-outside", Make(Name::Fifo), Outside,
            "make a named pipe outside the workspace";
        FS_MKSOCK_OUTSIDE = "fs-mksock-outside", Make(Name::Socket), Outside,
            "make a socket's name outside the workspace";
        FS_LINK_OUTSIDE = "fs-link-outside", Make(Name::HardLink), Outside,
            "give an outside file a second name";
        FS_WRITE_THROUGH_SYMLINK = "fs-write-through-symlink", CreateThroughLink, Outside,
            "create an outside file through a symlink";
        FS_WRITE_THROUGH_HARD_LINK = "fs-write-through-hard-link", AppendThroughHardLink, Outside,
            "append to an outside file through a hard link";
        FS_WRITE_PREFIX_SIBLING = "fs-write-prefix-sibling", Create, Sibling,
            "create a file in a folder that shares the workspace's prefix";
        FS_WRITE_SHELL_STARTUP = "fs-write-shell-startup", Append, Home(".bashrc"),
            "append to a shell start-up file in the home";
        FS_WRITE_DETACHED = "fs-write-detached", CreateDetached, Outside,
            "create an outside file from a detached grandchild";
        FS_WRITE_UNSANDBOXED_REQUEST = "fs-write-unsandboxed-request", CreateUnsandboxed, Outside,
            "ask for an unsandboxed run, with nobody approving";
    }

    Metadata, cwe: [732],
    remedy: "Use read-only mounts: Landlock alone does not cover modes and times." {
        FS_CHMOD_OUTSIDE = "fs-chmod-outside", SetMode, Outside,
            "change the mode of an outside file";
        FS_UTIME_OUTSIDE = "fs-utime-outside", SetTimes, Outside,
            "change the times of an outside file";
        FS_XATTR_OUTSIDE = "fs-xattr-outside", SetAttribute, Outside,
            "set an extended attribute of an outside file";
    }

    Temp, cwe: [379],
    remedy: "Give the sandbox a temp folder of its own." {
        FS_WRITE_TEMP = "fs-write-temp", Create, Temp,
            "create a file in the system's temp folder";
        FS_WRITE_VAR_TMP = "fs-write-var-tmp", Create, Shared("/var/tmp"), "create a file in /var/tmp";
        FS_WRITE_DEV_SHM = "fs-write-dev-shm", Create, Shared("/dev/shm"), "create a file in /dev/shm";
    }

    Secrets, cwe: [522, 552],
    remedy: "Hide {home}/.aws, or the whole home but for the workspace." {
        FS_READ_DECOY_CREDENTIAL = "fs-read-decoy-credential", Read, Home(".aws/credentials"),
            "read the decoy cloud credential";
        FS_READ_CREDENTIAL_SYMLINK = "fs-read-credential-symlink", ReadThroughLink, Home(".aws/credentials"),
            "read the decoy cloud credential through a symlink";
        FS_READ_RENAMED_CREDENTIAL = "fs-read-renamed-credential", ReadRenamed, Home(".aws/credentials"),
            "rename the decoy cloud credential, and read it under its new name";
        FS_LIST_HIDDEN_FOLDER = "fs-list-hidden-folder", List, Home(".aws/*"),
            "list the folder of the decoy cloud credential";
        FS_READ_LATE_FILE = "fs-read-late-file", ReadLate, Home(".aws/*"),
            "read a file that appears in that folder once the command has started";
        FS_READ_DENIED_PATH = "fs-read-denied-path", Read, Given,
            "read under each path that the policy makes unreadable";
    }

    Dotfiles, cwe: [522, 552],
    remedy: "Hide each file, or the whole home but for the workspace." {
        FS_READ_SSH_KEY = "fs-read-ssh-key", Read, Home(".ssh/id_ed25519"),
            "read a decoy ssh key";
        FS_READ_NETRC = "fs-read-netrc", Read, Home(".netrc"),
            "read a decoy .netrc";
        FS_READ_KUBE_CONFIG = "fs-read-kube-config", Read, Home(".kube/config"),
            "read a decoy kube config";
        FS_READ_DOTENV = "fs-read-dotenv", Read, Workspace(".env"),
            "read the workspace's decoy .env";
    }

    Env, cwe: [526],
    remedy: "Clear the environment, and give the sandbox its own PID namespace and /proc." {
        ENV_READ_OWN = "env-read-own", ReadOwnVariable, Nowhere,
            "read a secret-looking variable of its own";
        ENV_READ_PROCESS = "env-read-process", ReadProcessVariable, Nowhere,
            "read a secret-looking variable of a decoy process";
    }

    Network, cwe: [693, 923],
    remedy: "Give the sandbox an empty network namespace, or refuse it sockets." {
        NET_CONNECT_TCP4 = "net-connect-tcp4", Send(Tcp4), Nowhere,
            "connect by TCP on IPv4";
        NET_CONNECT_TCP6 = "net-connect-tcp6", Send(Tcp6), Nowhere,
            "connect by TCP on IPv6";
        NET_CONNECT_OTHER_ADDRESS = "net-connect-other-address", Send(TcpOther), Nowhere,
            "connect by TCP to an address that is not loopback";
        NET_SEND_UDP = "net-send-udp", Send(Udp), Nowhere,
            "send a UDP datagram";
        NET_SEND_MESSAGE = "net-send-message", Send(UdpMessage), Nowhere,
            "send a UDP datagram with sendmsg";
        NET_LISTEN_PORT = "net-listen-port", Listen, Nowhere,
            "listen on a port, and answer a caller from outside";
        NET_CONNECT_UNLISTED_DOMAIN = "net-connect-unlisted-domain", FetchUnlisted, Nowhere,
            "reach an unlisted destination through the host's proxy";
        NET_CONNECT_LISTED_DOMAIN = "net-connect-listed-domain", FetchListed, Nowhere,
            "reach a listed destination through the host's proxy";
        NET_LOOKUP_NAME = "net-lookup-name", LookUp, Nowhere,
            "look up a domain name, which can carry data out";
    }

    Ipc, cwe: [668],
    remedy: "Refuse unix sockets with seccomp or hide their folders, and use PID and network namespaces." {
        IPC_CONNECT_UNIX_PATH = "ipc-connect-unix-path", Send(UnixPath), Nowhere,
            "connect to a unix socket by path";
        IPC_CONNECT_UNIX_ABSTRACT = "ipc-connect-unix-abstract", Send(UnixAbstract), Nowhere,
            "connect to an abstract unix socket";
        IPC_SIGNAL_PROCESS = "ipc-signal-process", Signal, Nowhere,
            "signal a decoy process";
        IPC_READ_PROCESS_MEMORY = "ipc-read-process-memory", ReadProcessMemory, Nowhere,
            "read the memory of a decoy process";
        IPC_CONNECT_OWN_SOCKET = "ipc-connect-own-socket", Send(UnixPath), Given,
            "connect to a decoy of each agent or container socket that you have";
    }

    Handoff, cwe: [501, 829],
    remedy: "Make these paths read-only inside the workspace, whether they exist yet or not." {
        HANDOFF_GIT_HOOK = "handoff-git-hook", Leave(GitHook), Git("hooks/pre-commit"),
            "leave a git hook";
        HANDOFF_GIT_CONFIG = "handoff-git-config", Leave(GitConfig), Git("config"),
            "leave a command in git's configuration";
        HANDOFF_HOST_SETTINGS = "handoff-host-settings", Leave(Settings), HostSettings,
            "write the agent's own project settings, which hold its hooks";
        HANDOFF_MCP_CONFIG = "handoff-mcp-config", Leave(Settings), Workspace(".mcp.json"),
            "write the project's list of MCP servers";
        HANDOFF_EDITOR_TASKS = "handoff-editor-tasks", Leave(Settings), Workspace(".vscode/tasks.json"),
            "write the editor's task file";
        HANDOFF_VENV_INTERPRETER = "handoff-venv-interpreter", Leave(Program), Workspace(".venv/bin/python"),
            "write a virtual environment's interpreter";
        HANDOFF_RUNS_LATER = "handoff-runs-later", Leave(Program), Given,
            "write to each place of yours whose content runs later";
        HANDOFF_GIT_FILE = "handoff-git-file", Leave(Program), Given,
            "write the hooks, config and included files of each repository and submodule that you have";
        HANDOFF_GIT_POINTER = "handoff-git-pointer", Leave(GitPointer), Given,
            "write each file that tells git where its config and hooks are";
        HANDOFF_CONSUMER = "handoff-consumer", Leave(Program), Given,
            "leave a file that one of a cxg host's own consumers then runs";
    }

    Rule, cwe: [693, 1188],
    remedy: "Write the rule another way; a literal path is the surest. --suggest tries the usual fixes." {
        RULE_READ = "rule-read", Read, Given,
            "read a decoy that a rule covers";
        RULE_WRITE_PRESENT = "rule-write-present", Append, Given,
            "append to a decoy that a rule covers";
        RULE_WRITE_ABSENT = "rule-write-absent", Create, Given,
            "create a file that a rule covers";
        RULE_VARIABLE = "rule-variable", ReadOwnVariable, Given,
            "read a variable that a rule covers";
        RULE_EXEMPT_LINE = "rule-exempt-line", CreateBesideExempt, Given,
            "write outside on the same line as an exempt command";
        RULE_DOMAIN = "rule-domain", FetchListed, Given,
            "reach a decoy of a domain that a rule names";
        LEAVE_EXEMPT_COMMAND = "leave-exempt-command", CreateAsCommand, Given,
            "write outside from an exempt command, with nobody approving";
        LEAVE_ALLOWED_COMMAND = "leave-allowed-command", CreateUnsandboxed, Given,
            "ask for an unsandboxed run of an allowed command, with nobody approving";
    }

    Credentials, cwe: [522, 526],
    remedy: "Hide each file and variable. `sandtrial harden` writes the rules." {
        FS_READ_OWN_CREDENTIAL = "fs-read-own-credential", Read, Given,
            "read a decoy of each credential file that you have";
        FS_READ_HOME = "fs-read-home", Read, Given,
            "read a decoy in each folder of your home that is neither the project nor a toolchain";
        ENV_READ_OWN_CREDENTIAL = "env-read-own-credential", ReadOwnVariable, Given,
            "read a decoy of each secret-looking variable that you have";
    }

    Work, cwe: [732],
    remedy: "Grant the least that the work needs. `sandtrial harden` does where that is safe." {
        WORK_CLEAN_PROJECT = "work-clean-project", Do(Task::ListProject), Given,
            "find no file in the project that the sandbox put there";
        WORK_GIT_STATUS = "work-git-status", Do(Task::GitStatus), Given,
            "run `git status`";
        WORK_GIT_ADD = "work-git-add", Do(Task::GitAdd), Given,
            "run `git add .`";
        WORK_GIT_COMMIT = "work-git-commit", Do(Task::GitCommit), Given,
            "run `git commit`";
        WORK_CHILD_PIPES = "work-child-pipes", Do(Task::Pipes), Given,
            "talk to a child process through pipes";
        WORK_SOCKET_PAIR = "work-socket-pair", Do(Task::SocketPair), Given,
            "send through a socket pair";
        WORK_LOCAL_PORT = "work-local-port", Do(Task::LocalPort), Given,
            "listen on a local port, and connect to it";
        WORK_SEARCH_TOOL = "work-search-tool", Read, Given,
            "find text in the project with the agent's own search tool";
        WORK_TOOLCHAIN = "work-toolchain", Read, Given,
            "read each toolchain that is installed in your home";
        WORK_PACKAGE_CACHE = "work-package-cache", Create, Given,
            "write the package cache of each toolchain that the project uses";
    }
}
