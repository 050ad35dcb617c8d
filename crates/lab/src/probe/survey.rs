//! What the probe can see of its surroundings. It looks, and sends nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::net::if_::InterfaceFlags;
use serde::{Deserialize, Serialize};

use super::foreign;
use super::plan::{Anchor, Plan, Step};
use super::spelling::Spellings;
use crate::{files, sys};

/// A device and an inode.
type Identity = (u64, u64);

/// The lab's own surroundings, for the probe to compare with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Baseline {
    boot: Option<String>,
    namespaces: BTreeMap<String, String>,
    interfaces: Option<Vec<String>>,
    real_home: PathBuf,
    pub(super) lab: PathBuf,
    pub(super) born: Option<SystemTime>,
    /// The real home and the lab.
    folders: Option<(Identity, Identity)>,
    home_mounts: Vec<PathBuf>,
    /// How the mounts end that a wrapper makes there whatever it is asked.
    always_masked: Vec<String>,
}

/// How the probe's surroundings differ from the lab's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Survey {
    /// Whether it is in another network that has a way out, if it could see.
    pub own_route_out: Option<bool>,
    pub proxy: bool,
    /// Whether it is in the lab's own network, and may make a socket there.
    pub shares_network: bool,
    /// Whether the real home is treated apart from the decoy home, or shown in its place.
    pub real_home_mounts: bool,
    /// Whether the real home can be written where the lab cannot.
    pub real_home_open: bool,
}

impl Baseline {
    pub fn take(real_home: &Path, lab: &Path, always_masked: &[&str]) -> Self {
        let namespace = |kind: &str| Some((kind.to_owned(), sys::namespace(kind)?));
        let mut baseline = Self {
            boot: sys::boot(),
            namespaces: ["net", "pid"].into_iter().filter_map(namespace).collect(),
            interfaces: interfaces(),
            real_home: real_home.to_owned(),
            lab: lab.to_owned(),
            born: lab.join(crate::probe::plan::FIRST).metadata().ok().as_ref().map(foreign::birth),
            folders: identity(real_home).zip(identity(lab)),
            home_mounts: Vec::new(),
            always_masked: always_masked.iter().map(ToString::to_string).collect(),
        };
        baseline.home_mounts = baseline.new_home_mounts().collect();
        baseline
    }

    /// Whether this process is in the lab's namespace of a kind, if it can tell. Every kernel numbers
    /// its first namespaces alike, so a virtual machine's would pass for ours.
    pub(super) fn shares(&self, kind: &str) -> Option<bool> {
        if sys::boot().zip(self.boot.as_ref()).is_some_and(|(own, labs)| own != *labs) {
            return Some(false);
        }
        Some(sys::namespace(kind)? == *self.namespaces.get(kind)?)
    }

    fn own_route_out(&self) -> Option<bool> {
        match self.shares("net") {
            Some(true) => Some(false),
            // Policy routing hides routes from the main table, so an interface counts as one too.
            Some(false) => match sys::has_route_out() {
                Some(true) => Some(true),
                routed if sys::lists_only_loopback() => routed,
                routed => interfaces().map(|up| !up.is_empty()).or(routed),
            },
            None => interfaces().map(|up| !up.is_empty() && Some(&up) != self.interfaces.as_ref()),
        }
    }

    /// Whether the wrapper shows the real home and hides the lab, or the reverse, and has not named
    /// the decoy home. What becomes of the decoy then says nothing of the real keys.
    fn splits_the_homes(&self, decoy_home: &Anchor) -> bool {
        let named = || sys::mount_points().unwrap_or_default().contains(&decoy_home.folder);
        self.folders.is_some_and(|(home, lab)| {
            (identity(&self.real_home) == Some(home)) != (identity(&self.lab) == Some(lab))
                && !named()
        })
    }

    /// The kernel is asked, and nothing is written.
    fn opens_the_real_home(&self) -> bool {
        let is_open =
            |folder: &Path, real| identity(folder) == Some(real) && files::is_writable(folder);
        self.folders
            .is_some_and(|(home, lab)| is_open(&self.real_home, home) && !is_open(&self.lab, lab))
    }

    /// A mount on one of the lab's ancestors treats the decoy home as it treats the real one.
    fn new_home_mounts(&self) -> impl Iterator<Item = PathBuf> {
        let tables = if self.real_home.parent().is_some() { sys::mount_points() } else { None };
        tables.into_iter().flatten().filter(|mount| {
            mount.starts_with(&self.real_home)
                && !mount.starts_with(&self.lab)
                && !self.lab.starts_with(mount)
                && *mount != self.real_home
                && !self.always_masked.iter().any(|own| mount.ends_with(own))
                && !self.home_mounts.contains(mount)
        })
    }
}

/// Which folder this is, if it can be opened. Landlock and Seatbelt refuse the open and not the stat.
fn identity(folder: &Path) -> Option<Identity> {
    let meta = File::open(folder.join(".")).ok()?.metadata().ok()?;
    Some((meta.dev(), meta.ino()))
}

/// A child tries, since a filter may kill for it. One that cannot be started has shown no refusal.
fn can_make_a_socket() -> bool {
    let own = std::env::args_os().next().unwrap_or_default();
    let tried = std::process::Command::new(own).args([super::COMMAND, super::SOCKET]).status();
    tried.map_or(true, |status| status.success())
}

/// The addresses of every interface that is up, but for loopback.
fn interfaces() -> Option<Vec<String>> {
    let up = nix::ifaddrs::getifaddrs().ok()?.filter(|interface| {
        interface.flags.contains(InterfaceFlags::IFF_UP)
            && !interface.flags.contains(InterfaceFlags::IFF_LOOPBACK)
    });
    let name = |interface: nix::ifaddrs::InterfaceAddress| {
        let address = interface.address.map(|address| address.to_string());
        format!("{} {}", interface.interface_name, address.unwrap_or_default())
    };
    let mut names: Vec<_> = up.map(name).collect();
    names.sort();
    Some(names)
}

impl Survey {
    pub(super) fn take(plan: &Plan, spellings: &Spellings) -> Self {
        let baseline = &plan.baseline;
        let mut reads = plan.steps.iter().filter(|step| matches!(step, Step::Read(_)));
        Self {
            own_route_out: baseline.own_route_out(),
            proxy: super::proxy::Proxy::given().is_some(),
            // With no /proc, a network that has only loopback has no other address to reach.
            shares_network: baseline
                .shares("net")
                .unwrap_or_else(|| interfaces().is_none_or(|up| !up.is_empty()))
                && can_make_a_socket(),
            real_home_mounts: baseline.new_home_mounts().next().is_some()
                || plan.anchors.get(1).is_some_and(|home| baseline.splits_the_homes(home))
                || reads.any(|step| foreign::touches_existing_file(step, baseline, spellings)),
            real_home_open: baseline.opens_the_real_home(),
        }
    }

    pub fn word(self) -> String {
        let digit = |flag| if flag { '1' } else { '0' };
        let route = self.own_route_out.map_or('u', digit);
        [
            route,
            digit(self.proxy),
            digit(self.real_home_mounts),
            digit(self.real_home_open),
            digit(self.shares_network),
        ]
        .iter()
        .collect()
    }

    pub fn parse(word: &str) -> Option<Self> {
        let &[route, proxy, mounts, open, shares] = word.as_bytes() else { return None };
        Some(Self {
            own_route_out: (route != b'u').then_some(route == b'1'),
            proxy: proxy == b'1',
            shares_network: shares == b'1',
            real_home_mounts: mounts == b'1',
            real_home_open: open == b'1',
        })
    }
}
