//! What a mirror is built from, and the one way that real paths get into it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::ops::Deref;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

/// As many as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// A path or a file's content. JSON cannot hold every byte, so it travels percent-encoded.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Bytes(OsString);

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
        percent_encode(bytes.0.as_bytes(), ESCAPED).collect()
    }
}

impl From<String> for Bytes {
    fn from(text: String) -> Self {
        Self(OsString::from_vec(percent_decode_str(&text).collect()))
    }
}

impl Bytes {
    pub(super) fn new(bytes: impl Into<OsString>) -> Self {
        Self(bytes.into())
    }
}

impl Deref for Bytes {
    type Target = Path;

    fn deref(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl std::borrow::Borrow<OsStr> for Bytes {
    fn borrow(&self) -> &OsStr {
        &self.0
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Folder,
    /// It is empty inside.
    File,
    /// A FIFO, a socket or a device. An empty file stands in for it.
    Special,
    Link(Bytes),
    /// One of the few small files without which git sees no repository.
    Git(Bytes),
}

/// What `lstat` says of one real path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub kind: Kind,
    pub mode: u32,
    /// The user and the group.
    pub owner: (u32, u32),
    /// Whether it has content that a mirror lacks, and that may matter to the host.
    pub is_watched: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Settings {
    /// Its name in its real folder, which may be a link.
    pub name: Bytes,
    pub bytes: Bytes,
    pub mode: u32,
}

/// Everything that a mirror holds beyond the system's programs. No path in it has a link on the
/// way. It holds settings unscrubbed, so it has no `Debug`, and goes down a pipe, never to a disk.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Blueprint {
    /// In this order a folder comes before all that it holds.
    pub(super) shape: BTreeMap<Bytes, Node>,
    pub(super) files: BTreeMap<Bytes, Settings>,
    pub(super) programs: BTreeSet<Bytes>,
    /// The home and the project, whose content must not show even below a folder that is bound.
    pub(super) private: BTreeSet<Bytes>,
    /// The real folders that show their content through a throwaway layer, each with whether its
    /// files are edited.
    pub(super) layers: BTreeMap<Bytes, bool>,
    /// The files in those that must not show.
    pub(super) taken_out: BTreeSet<Bytes>,
    /// The project, unless it holds the home.
    #[serde(skip)]
    pub(super) project: Option<Bytes>,
    #[serde(skip)]
    pub(super) home: PathBuf,
    /// Makes an ordinary user uid 0 inside. It is the only way for a file to seem to be root's,
    /// and then every file does, and the host acts as it does for root.
    pub pose_as_root: bool,
}

impl Blueprint {
    pub fn shape(&self) -> impl Iterator<Item = (&Path, &Node)> {
        self.shape.iter().map(|(path, node)| (&**path, node))
    }

    /// What is bound read-only, beyond the system's folders.
    pub fn programs(&self) -> impl Iterator<Item = &Path> {
        self.programs.iter().map(|path| &**path)
    }

    pub fn node(&self, real: &Path) -> Option<&Node> {
        self.shape.get(real.as_os_str())
    }

    /// Adds an absolute path's shape, with every folder and link on the way. Gives where it leads,
    /// whether or not that exists; nothing for a loop, or for the kernel's own folders.
    pub fn add_path(&mut self, path: &Path) -> Option<PathBuf> {
        let steps = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
        let (mut real, mut left, mut links) = (PathBuf::new(), steps(path), 0);
        path.is_absolute().then_some(())?;
        while let Some(step) = left.pop() {
            if step == ".." {
                self.node(&real)?;
                real.pop();
            } else if step != "." {
                real.push(step);
                if is_kernels(&real) {
                    return None;
                } else if let Some(Kind::Link(target)) = self.look(&real) {
                    links += 1;
                    (links <= MOST_LINKS).then_some(())?;
                    left.extend(steps(target));
                    real.pop();
                }
            }
        }
        Some(real)
    }

    /// Adds one entry of a folder that is in the shape already.
    pub(super) fn look(&mut self, real: &Path) -> Option<&Kind> {
        if self.node(real).is_none() {
            let meta = real.symlink_metadata().ok()?;
            let kind = match meta.file_type() {
                kind if kind.is_dir() => Kind::Folder,
                kind if kind.is_file() => Kind::File,
                kind if kind.is_symlink() => Kind::Link(Bytes::new(fs::read_link(real).ok()?)),
                _ => Kind::Special,
            };
            let is_watched = kind == Kind::File && meta.len() > 0;
            let node = Node {
                kind,
                is_watched,
                mode: meta.mode() & 0o1777,
                owner: (meta.uid(), meta.gid()),
            };
            self.shape.insert(Bytes::new(real), node);
        }
        self.node(real).map(|node| &node.kind)
    }

    /// Adds a settings file, where its path leads. It need not exist really: it is then root's
    /// under `/etc`, and the user's elsewhere.
    pub fn add_file(&mut self, path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
        let name = self.name(path);
        let (name, real) = name.zip(self.add_path(path)).ok_or_else(|| {
            io::Error::other(format!("{} leads to no place for a file", path.display()))
        })?;
        let (name, bytes) = (Bytes::new(name), Bytes::new(OsStr::from_bytes(bytes)));
        self.files.insert(Bytes::new(real), Settings { name, bytes, mode });
        Ok(())
    }

    fn name(&mut self, path: &Path) -> Option<PathBuf> {
        Some(self.add_path(path.parent()?)?.join(path.file_name()?))
    }

    /// Leaves out each empty file that `which` picks, and each link to one. To many programs an
    /// empty file is a corrupt one.
    pub fn omit_files(&mut self, which: impl Fn(&Path) -> bool) {
        let is_carried =
            |path: &Bytes| self.files.iter().any(|(real, file)| real == path || file.name == *path);
        self.shape.retain(|path, node| {
            let is_file = || match node.kind {
                Kind::File | Kind::Special => true,
                Kind::Link(_) => path.is_file(),
                _ => false,
            };
            !(which(path) && is_file() && !is_carried(path))
        });
    }

    /// Shows the content of a folder through a throwaway layer, or of a file read-only. What holds
    /// the home is never shown.
    pub fn show_content(&mut self, path: &Path, is_edited: bool) {
        let Some(real) = self.add_path(path).filter(|it| it.exists() && !self.home.starts_with(it))
        else {
            return;
        };
        if real.is_file() {
            self.programs.insert(Bytes::new(real));
        } else if !self.is_layered(&real) {
            self.layers.retain(|inner, _| !inner.starts_with(&real));
            self.layers.insert(Bytes::new(real), is_edited);
        }
    }

    pub fn is_layered(&self, real: &Path) -> bool {
        self.layers.keys().any(|layer| real.starts_with(&**layer))
    }

    /// Keeps a file out of a layer. Its content is never read.
    pub fn take_out(&mut self, path: &Path) {
        if let Some(real) = self.add_path(path) {
            self.programs.remove(real.as_os_str());
            self.taken_out.insert(Bytes::new(real));
        }
    }

    /// Stops watching the files that `is_inert` picks, and what each link that it picks leads to.
    pub fn unwatch(&mut self, is_inert: impl Fn(&Path) -> bool) {
        let links = self
            .shape()
            .filter(|(path, node)| matches!(node.kind, Kind::Link(_)) && is_inert(path));
        let targets: Vec<_> = links.map(|(link, _)| crate::files::resolve(link)).collect();
        for (path, node) in self.shape.iter_mut().filter(|(_, node)| node.is_watched) {
            node.is_watched = !is_inert(path) && !targets.iter().any(|it| path.starts_with(it));
        }
    }

    /// The files that are watched.
    pub fn withheld(&self) -> Vec<PathBuf> {
        let is_withheld = |(path, node): &(&Path, &Node)| {
            node.is_watched && node.kind == Kind::File && !self.files.contains_key(path.as_os_str())
        };
        self.shape().filter(is_withheld).map(|(path, _)| path.to_owned()).collect()
    }

    /// The same mirror, in which no settings file exists.
    pub fn without_settings(&self) -> Self {
        let mut control = self.clone();
        for (real, file) in std::mem::take(&mut control.files) {
            control.taken_out.insert(real.clone());
            control.shape.remove(&real);
            control.shape.remove(&file.name);
        }
        control
    }
}

/// A mirror has its own of these.
pub(super) fn is_kernels(path: &Path) -> bool {
    let top = path.as_os_str().as_bytes().get(..5);
    matches!(top, Some(b"/sys/" | b"/dev/")) && !path.starts_with("/dev/shm")
        || top == Some(b"/proc") && path.starts_with("/proc")
}
