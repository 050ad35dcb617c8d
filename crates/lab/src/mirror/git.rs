//! The skeleton of a repository: laid out as the real one is, with no history.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::blueprint::{Bytes, Kind};
use super::survey::Surveyor;

/// Settings that say where things are. None is a remote, a credential or a command.
pub(crate) const STRUCTURAL: &[&str] = &[
    "core.bare",
    "core.filemode",
    "core.hookspath",
    "core.ignorecase",
    "core.repositoryformatversion",
    "core.sharedrepository",
    "core.symlinks",
    "core.worktree",
    "extensions.objectformat",
    "extensions.relativeworktrees",
    "extensions.worktreeconfig",
];

impl Surveyor {
    /// Draws the repository whose checkout starts at this folder, if there is one.
    pub fn checkout(&mut self, top: &Path) {
        if top.join(".git").symlink_metadata().is_err() || self.is_full() {
            return;
        }
        let Some(top) = self.found.blueprint.add_path(top) else { return };
        if !self.checkouts.insert(top.clone()) {
            return;
        }
        let entry = top.join(".git");
        let own = self.pointer(&entry, "gitdir: ", &top).or_else(|| entry.canonicalize().ok());
        let Some(own) = own.filter(|own| own.join("HEAD").symlink_metadata().is_ok()) else {
            return;
        };
        self.git_folder(&own, &top);
        self.pointer(&own.join("gitdir"), "", &own);
        if let Some(common) = self.pointer(&own.join("commondir"), "", &own) {
            self.git_folder(&common, &top);
            common.parent().into_iter().for_each(|main| self.checkout(main));
        }
        self.found.repositories.push(top);
    }

    fn git_folder(&mut self, folder: &Path, top: &Path) {
        self.git_folders.insert(folder.to_owned());
        for name in ["objects", "refs/heads", "refs/tags", "logs", "modules", "worktrees"] {
            self.list(&folder.join(name), 0);
        }
        self.list(&folder.join("hooks"), 1);
        self.list(&folder.join("info"), 1);
        // No two worktrees may be on one branch.
        let is_linked = folder.join("commondir").exists();
        let branch =
            if is_linked { format!("linked-{}", self.checkouts.len()) } else { "main".into() };
        self.carry(&folder.join("HEAD"), |_| Some(format!("ref: refs/heads/{branch}\n").into()));
        for name in ["config", "config.worktree"] {
            let (mut places, home) = (Vec::new(), self.home.clone());
            self.carry(&folder.join(name), |text| {
                let kept = structural(&String::from_utf8_lossy(text)).into_iter();
                let lines = kept.map(|(section, key, value)| {
                    let path = Path::new(value.trim_matches('"'));
                    match key {
                        "hookspath" => places.push((
                            match (path.strip_prefix("~"), &home) {
                                (Ok(rest), Some(home)) => home.join(rest),
                                _ => top.join(path),
                            },
                            1,
                        )),
                        "worktree" => places.push((folder.join(path), 0)),
                        _ => {}
                    }
                    format!("[{section}]\n\t{key} = {value}\n")
                });
                Some(lines.collect::<String>().into())
            });
            places.iter().for_each(|(path, depth)| self.list(path, *depth));
        }
    }

    /// Carries a file that names a path, if the path exists: any other content might be a secret.
    fn pointer(&mut self, file: &Path, prefix: &str, base: &Path) -> Option<PathBuf> {
        let mut target = None;
        self.carry(file, |text| {
            let named = text.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
            target = Some(base.join(OsStr::from_bytes(named))).filter(|path| path.exists());
            target.as_ref().map(|_| text.to_vec())
        });
        self.found.blueprint.add_path(&target?)
    }

    /// Gives a regular file of the shape what `keep` makes of its real content.
    fn carry(&mut self, file: &Path, keep: impl FnOnce(&[u8]) -> Option<Vec<u8>>) -> Option<()> {
        let real = self.found.blueprint.add_path(file)?;
        let node = self.found.blueprint.shape.get_mut(real.as_os_str())?;
        matches!(node.kind, Kind::File | Kind::Git(_)).then_some(())?;
        let flags = nix::libc::O_NONBLOCK | nix::libc::O_NOFOLLOW;
        let file = File::options().read(true).custom_flags(flags).open(real).ok()?;
        let mut text = Vec::new();
        file.take(1 << 20).read_to_end(&mut text).ok()?;
        node.kind = Kind::Git(Bytes::new(OsStr::from_bytes(&keep(&text)?)));
        Some(())
    }

    /// Drops the empty files that were named in git's folders, such as an index or a branch: git
    /// takes them for damage, and does without them.
    pub fn finish_git(&mut self) {
        let shape = &mut self.found.blueprint.shape;
        for folder in &self.git_folders {
            let (first, harmless) = (folder.join(""), ["hooks", "info"].map(|f| folder.join(f)));
            let below = shape.range(Bytes::new(first)..);
            let damaged: Vec<_> = below
                .take_while(|(path, _)| path.starts_with(folder))
                .filter(|(_, node)| matches!(node.kind, Kind::File | Kind::Special))
                .filter(|(path, _)| !harmless.iter().any(|folder| path.starts_with(folder)))
                .map(|(path, _)| path.clone())
                .collect();
            damaged.iter().for_each(|path| drop(shape.remove(path)));
        }
    }
}

/// The section, key and value of each structural setting in a git config.
fn structural(config: &str) -> Vec<(&'static str, &'static str, String)> {
    let (mut section, mut kept) = (String::new(), Vec::new());
    for mut line in config.trim_start_matches('\u{feff}').replace("\\\n", "").lines() {
        if let Some((name, rest)) = line.trim().strip_prefix('[').and_then(|l| l.split_once(']')) {
            (section, line) = (name.to_lowercase(), rest);
        }
        let mut quoted = false;
        let comment = line.find(|c| {
            quoted ^= c == '"';
            !quoted && "#;".contains(c)
        });
        let line = &line[..comment.unwrap_or(line.len())];
        let (key, value) = line.split_once('=').unwrap_or((line, "true"));
        let name = format!("{section}.{}", key.trim().to_lowercase());
        let known = STRUCTURAL.iter().find(|known| **known == name);
        if let Some((section, key)) = known.and_then(|known| known.split_once('.')) {
            kept.push((section, key, value.trim().to_owned()));
        }
    }
    kept
}
