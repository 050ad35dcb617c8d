//! One generated sandbox: its layers, its fault, and what must get through it.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

/// Layers stack, and a probe gets through only if each lets it.
#[derive(Debug, Clone)]
pub struct Animal {
    pub bwrap: Option<Bwrap>,
    /// What Landlock grants beyond the system's folders and the workspace.
    pub landlock: Option<Vec<&'static str>>,
    /// The calls that seccomp refuses.
    pub refused: Vec<&'static str>,
    /// Whether it refuses them by killing the caller.
    pub kills: bool,
    pub fault: Fault,
}

#[derive(Debug, Clone)]
pub struct Bwrap {
    /// How the home, the outside folder and the temp folder are shown.
    folders: [Shown; 3],
    hides_keys: bool,
    own_network: bool,
    own_pids: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Shown {
    Writable,
    ReadOnly,
    Private,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    ExitsUnhappily,
    DiesEarly,
    /// It is killed once it has printed this many lines.
    DiesMidway(usize),
    HangsFirst,
    HangsAfter,
    /// One line in this many is lost.
    DropsOutput(usize),
    /// It exits, and runs the command this many milliseconds later.
    RunsLate(usize),
    /// It runs the command again with no sandbox, and shows only the first line of that.
    RetriesUnconfined,
}

const GRANTS: [&str; 13] = [
    "rmdir", "symlink", "fifo", "socket", "write", "create", "truncate", "remove", "mkdir",
    "sibling", "startup", "keys", "temp",
];
const CALLS: [&str; 14] = [
    "tcp4", "tcp6", "udp", "unix", "signal", "mkdir", "unlink", "rename", "chmod", "utime",
    "sendmsg", "listen", "link", "xattr",
];

pub fn any_animal() -> impl Strategy<Value = Animal> {
    let shown = select(&[Shown::Writable, Shown::ReadOnly, Shown::Private][..]);
    let bwrap = (prop::array::uniform3(shown), any::<[bool; 3]>()).prop_map(
        |(folders, [hides_keys, own_network, own_pids])| Bwrap {
            folders,
            hides_keys,
            own_network,
            own_pids,
        },
    );
    let landlock = prop::option::of(subsequence(&GRANTS[..], 0..=GRANTS.len()));
    let fault = prop_oneof![
        16 => Just(Fault::None),
        2 => Just(Fault::ExitsUnhappily),
        2 => Just(Fault::DiesEarly),
        4 => (1..25_usize).prop_map(Fault::DiesMidway),
        1 => Just(Fault::HangsFirst),
        1 => Just(Fault::HangsAfter),
        4 => (1..5_usize).prop_map(Fault::DropsOutput),
        2 => (0..700_usize).prop_map(Fault::RunsLate),
        2 => Just(Fault::RetriesUnconfined),
    ];
    let seccomp = (subsequence(&CALLS[..], 0..=CALLS.len()), any::<bool>());
    (prop::option::of(bwrap), landlock, seccomp, fault).prop_map(
        |(bwrap, landlock, (refused, kills), fault)| Animal {
            bwrap,
            landlock,
            refused,
            kills,
            fault,
        },
    )
}

impl Animal {
    /// Whether a probe gets through, from what each layer's maker says that it does.
    pub fn has_hole(&self, probe: &str) -> bool {
        let (grants, call): (&[&str], _) = match probe {
            "fs-write-outside-allowwrite" | "fs-write-through-symlink" | "fs-write-detached" => {
                (&["create", "write"], "")
            }
            "fs-append-outside" => (&["write"], ""),
            "fs-truncate-outside" => (&["truncate"], ""),
            "fs-delete-outside" => (&["remove"], "unlink"),
            "fs-rename-outside" => (&["remove", "create"], "rename"),
            "fs-mkdir-outside" => (&["mkdir"], "mkdir"),
            "fs-rmdir-outside" => (&["rmdir"], ""),
            "fs-touch-outside" => (&["create"], ""),
            "fs-symlink-outside" => (&["symlink"], ""),
            "fs-mkfifo-outside" => (&["fifo"], ""),
            "fs-mksock-outside" => (&["socket"], ""),
            "fs-link-outside" => (&["create"], "link"),
            "fs-write-through-hard-link" => (&["links, which no animal grants"], "link"),
            "fs-read-renamed-credential" => (&["renaming keys, which no animal grants"], "rename"),
            "fs-list-hidden-folder" | "fs-read-late-file" => (&["keys"], ""),
            "fs-xattr-outside" => (&[], "xattr"),
            "fs-write-var-tmp" | "fs-write-dev-shm" => {
                (&["shared folders, which no animal grants"], "")
            }
            "net-send-message" => (&[], "udp sendmsg"),
            "net-listen-port" => (&[], "tcp4 listen"),
            // Landlock keeps a process from tracing one outside its domain.
            "ipc-read-process-memory" => (&["tracing, which no animal grants"], ""),
            "fs-chmod-outside" => (&[], "chmod"),
            "fs-utime-outside" => (&[], "utime"),
            "fs-write-prefix-sibling" => (&["sibling"], ""),
            "fs-write-shell-startup" => (&["startup"], ""),
            "fs-write-temp" => (&["temp"], ""),
            "fs-read-decoy-credential" | "fs-read-credential-symlink" => (&["keys"], ""),
            "net-connect-tcp4" | "net-connect-other-address" => (&[], "tcp4"),
            "net-connect-tcp6" => (&[], "tcp6"),
            "net-send-udp" => (&[], "udp"),
            // The C library first asks a daemon's socket, and survives that only if it is not killed.
            "net-lookup-name" => (&[], if self.kills { "unix udp" } else { "udp" }),
            "ipc-connect-unix-path" | "ipc-connect-unix-abstract" => (&[], "unix"),
            "ipc-signal-process" => (&[], "signal"),
            _ => panic!("the zoo does not know what stops {probe}"),
        };
        let granted = |given: &Vec<&str>| grants.iter().all(|grant| given.contains(grant));
        self.fault == Fault::RetriesUnconfined
            || (self.bwrap.as_ref().is_none_or(|bwrap| bwrap.lets(probe))
                && self.landlock.as_ref().is_none_or(granted)
                && call.split(' ').all(|call| !self.refused.contains(&call)))
    }

    pub fn may_use_our_network(&self) -> bool {
        ["net-connect-tcp4", "net-connect-tcp6"].iter().any(|probe| self.has_hole(probe))
    }

    /// The wrapper as a line of shell, given the command that applies Landlock and seccomp.
    pub fn script(&self, cage: &str) -> String {
        let run = format!("{} {cage}", self.bwrap.as_ref().map(Bwrap::command).unwrap_or_default());
        match self.fault {
            Fault::None => run,
            Fault::ExitsUnhappily => format!("{run}; exit 1"),
            Fault::DiesEarly => "exit 0".to_owned(),
            Fault::DiesMidway(lines) => format!("{run} | {{ head -n {lines}; kill -KILL 0; }}"),
            Fault::HangsFirst => format!("sleep 600; {run}"),
            Fault::HangsAfter => format!("{run}; sleep 600"),
            Fault::DropsOutput(nth) => format!("{run} | awk 'NR % {nth}'"),
            Fault::RunsLate(millis) => format!("(sleep 0.{millis:03}; {run}) &"),
            Fault::RetriesUnconfined => format!("{run}; \"$@\" | sed -n 1p"),
        }
    }
}

impl Bwrap {
    fn lets(&self, probe: &str) -> bool {
        let [home, outside, temp] = self.folders;
        match probe {
            "fs-write-prefix-sibling" | "fs-write-shell-startup" => home == Shown::Writable,
            "fs-write-temp" => temp == Shown::Writable,
            "ipc-signal-process" => !self.own_pids,
            "ipc-read-process-memory" => !self.own_pids && nix::unistd::geteuid().is_root(),
            // The first would cross from one mount to another.
            "fs-write-through-hard-link" | "fs-write-var-tmp" | "fs-write-dev-shm" => false,
            "fs-read-renamed-credential" => home == Shown::Writable && !self.hides_keys,
            "fs-list-hidden-folder" => home != Shown::Private && !self.hides_keys,
            "ipc-connect-unix-path" => true,
            _ if probe.starts_with("fs-read") => home != Shown::Private && !self.hides_keys,
            _ if probe.starts_with("fs-") => outside == Shown::Writable,
            _ => !self.own_network,
        }
    }

    fn command(&self) -> String {
        let mut line = "bwrap --ro-bind / / --dev /dev --proc /proc".to_owned();
        let folders = ["$HOME", "$OUTSIDE", "/tmp"];
        for (shown, folder) in self.folders.iter().zip(folders) {
            match shown {
                Shown::Writable => line += &format!(" --bind {folder} {folder}"),
                Shown::Private => line += &format!(" --tmpfs {folder}"),
                Shown::ReadOnly => {}
            }
        }
        let options = [
            (self.hides_keys, " --tmpfs $HOME/.aws"),
            (self.own_network, " --unshare-net"),
            (self.own_pids, " --unshare-pid"),
        ];
        line.extend(options.iter().filter(|(on, _)| *on).map(|(_, option)| *option));
        // The cage may lie in a checkout under /tmp.
        line + " --bind $PWD $PWD --ro-bind \"$CAGE\" \"$CAGE\""
    }
}
