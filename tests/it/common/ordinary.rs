//! Letting tests that run as root also run as an ordinary user, with no account on the machine.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Need, User, hosts_folder, need};

/// In a mount namespace of its own, the command gets a passwd entry whose home is its HOME, and
/// the folders of [`lent`] at paths that it may read. `$1` is the user's folder.
const BECOME: &str = r#"root=$1 hosts=$2 links=$3 && shift 3 &&
find "$root" ! -uid 42424 -exec chown -h 42424:42424 {} + 2>/dev/null
{ [ ! -d "$hosts" ] || mount --bind "$hosts" "$root/hosts"; } &&
{ [ ! -d "$links" ] || mount --bind "$links" "$root/links"; } &&
mount --bind "$root/passwd" /etc/passwd &&
exec setpriv --reuid 42424 --regid 42424 --clear-groups "$@""#;

/// The folders on PATH that lie in the checkout, which may be in root's own home.
fn lent() -> [(&'static str, PathBuf); 2] {
    [("hosts", hosts_folder()), ("links", env!("CARGO_TARGET_TMPDIR").into())]
}

impl User {
    /// This user without root's powers. Where the tests have none to begin with, nothing changes.
    pub fn ordinary(mut self) -> Self {
        if !is_root() || self.demoted {
            return self;
        }
        let root = self.root.path().canonicalize().unwrap();
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
        for (name, _) in lent() {
            fs::create_dir(root.join(name)).unwrap();
        }
        let entry = format!("tester:x:42424:42424::{}:/bin/sh\n", self.home.display());
        fs::write(root.join("passwd"), fs::read_to_string("/etc/passwd").unwrap() + &entry)
            .unwrap();
        for name in ["sandtrial", "node"] {
            let link = self.bin.join(name);
            if let Some(real) = link.canonicalize().ok().filter(|real| !anyone_reaches(real)) {
                fs::remove_file(&link).unwrap();
                assert!(Command::new("cp").args([&real, &link]).status().unwrap().success());
            }
        }
        self.demoted = true;
        self
    }

    /// [`User::with`] as whoever runs the tests, and if that is root, as an ordinary user too.
    pub fn each(hosts: &[&str]) -> Vec<Self> {
        let make = || match hosts {
            [] => Self::new().offline(),
            _ => Self::with(hosts),
        };
        if !is_root() {
            return vec![make()];
        }
        need(&[Need::Program("setpriv")]);
        vec![make(), make().ordinary()]
    }

    /// Each user, with no pinned host. The test needs these.
    pub fn each_having(needs: &[Need]) -> Vec<Self> {
        need(needs);
        Self::each(&[])
    }

    /// The words that go before a program to run it as this user.
    pub(super) fn becoming(&self) -> Vec<std::ffi::OsString> {
        let words = ["unshare", "--mount", "sh", "-c", BECOME, "ordinary"].map(OsStr::new);
        let [(_, hosts), (_, links)] = lent();
        let folders = [self.root.path(), &hosts, &links].map(Path::as_os_str);
        words.into_iter().chain(folders).filter(|_| self.demoted).map(OsStr::to_owned).collect()
    }

    /// The path at which this user sees a pinned host, or anything else.
    pub fn sees(&self, path: &Path) -> PathBuf {
        let moved = lent().into_iter().filter(|_| self.demoted).find_map(|(name, folder)| {
            Some(self.root.path().join(name).join(path.strip_prefix(folder).ok()?))
        });
        moved.unwrap_or_else(|| path.to_owned())
    }
}

fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

fn anyone_reaches(file: &Path) -> bool {
    file.ancestors().all(|at| at.metadata().is_ok_and(|meta| meta.permissions().mode() & 1 == 1))
}
