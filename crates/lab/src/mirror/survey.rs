//! Drawing the shape of the real disk by names alone, within a budget.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use globset::{GlobBuilder, GlobSet};

use super::blueprint::{Blueprint, Bytes, Kind, is_kernels};

/// What to draw, beyond the top levels of the home, the project and each folder above that.
#[derive(Debug, Clone, Default)]
pub struct Wanted {
    pub home: Option<PathBuf>,
    pub project: PathBuf,
    /// Absolute paths, each with how many levels below it. Links are followed.
    pub paths: Vec<(PathBuf, usize)>,
    /// The folders that are drawn without what they hold, unless they are named themselves.
    pub closed: GlobSet,
    /// Patterns, each below a folder that is taken literally. `*` stops at `/`; `**` follows no
    /// link. Nothing in a `.git` folder is searched.
    pub globs: Vec<(PathBuf, String)>,
    /// How many folders down the project to look for repositories, outside `node_modules`. One
    /// that a glob's search passes is drawn at any depth.
    pub repository_depth: usize,
    pub budget: Budget,
}

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    /// Entries of the shape, past which only paths that were named are added.
    pub nodes: usize,
    /// Entries drawn from the listing of one folder, so that no folder takes the whole budget.
    pub per_folder: usize,
    /// Names read, whether drawn or not.
    pub names: usize,
    /// For a slow disk. It is looked at between folders.
    pub time: Duration,
}

impl Default for Budget {
    fn default() -> Self {
        Self { nodes: 30_000, per_folder: 5_000, names: 500_000, time: Duration::from_secs(10) }
    }
}

pub struct Survey {
    pub blueprint: Blueprint,
    /// For each glob, its matches as it spells them, shallowest first.
    pub matches: Vec<Vec<PathBuf>>,
    /// The top of each checkout that was drawn.
    pub repositories: Vec<PathBuf>,
    /// The index of each glob that may have more matches than the budget let us draw.
    pub cut_globs: BTreeSet<usize>,
}

/// Draws the shape. It opens no file but git's structural ones.
pub fn survey(wanted: &Wanted) -> Survey {
    let mut surveyor = Surveyor {
        found: Survey {
            blueprint: Blueprint::default(),
            matches: vec![Vec::new(); wanted.globs.len()],
            repositories: Vec::new(),
            cut_globs: BTreeSet::new(),
        },
        budget: wanted.budget,
        started: Instant::now(),
        listed: HashMap::new(),
        home: wanted.home.clone(),
        closed: wanted.closed.clone(),
        checkouts: HashSet::new(),
        git_folders: HashSet::new(),
    };
    for folder in wanted.home.iter().chain([&wanted.project]) {
        let Some(real) = surveyor.found.blueprint.add_path(folder) else { continue };
        surveyor.list(&real, 1);
        real.ancestors().for_each(|above| surveyor.checkout(above));
        surveyor.found.blueprint.private.insert(Bytes::new(real));
    }
    let around = surveyor.found.repositories.iter().map(Bytes::new);
    surveyor.found.blueprint.private.extend(around);
    let shape = &mut surveyor.found.blueprint;
    let home = wanted.home.as_ref().and_then(|home| shape.add_path(home)).unwrap_or_default();
    shape.project =
        shape.add_path(&wanted.project).filter(|p| !home.starts_with(p)).map(Bytes::new);
    shape.home = home;
    for (path, depth) in &wanted.paths {
        surveyor.list(path, *depth);
    }
    wanted.project.ancestors().for_each(|above| surveyor.list(above, 1));
    surveyor.find_repositories(&wanted.project, wanted.repository_depth);
    surveyor.match_globs(&wanted.globs);
    surveyor.finish_git();
    surveyor.found
}

pub(super) struct Surveyor {
    pub found: Survey,
    /// Its `names` counts down.
    budget: Budget,
    started: Instant,
    /// How deep each real folder has been listed.
    listed: HashMap<PathBuf, usize>,
    pub home: Option<PathBuf>,
    closed: GlobSet,
    pub checkouts: HashSet<PathBuf>,
    pub git_folders: HashSet<PathBuf>,
}

impl Surveyor {
    pub fn is_full(&self) -> bool {
        self.found.blueprint.shape.len() >= self.budget.nodes
    }

    /// Shows each entry of a folder to `visit` until it says to stop. False if some may be unseen.
    fn read(&mut self, at: &Path, mut visit: impl FnMut(&mut Self, fs::DirEntry) -> bool) -> bool {
        use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
        if is_kernels(&at.join("any")) {
            return true;
        }
        match fs::read_dir(at) {
            // The host could not list it either.
            Err(error) => matches!(error.kind(), NotFound | NotADirectory | PermissionDenied),
            Ok(_) if self.started.elapsed() > self.budget.time => false,
            Ok(mut entries) => entries.all(|entry| {
                let Some(left) = self.budget.names.checked_sub(1) else { return false };
                self.budget.names = left;
                entry.is_ok_and(|entry| visit(self, entry))
            }),
        }
    }

    /// Draws a path, and so many levels below it.
    pub fn list(&mut self, path: &Path, depth: usize) {
        let top = self.found.blueprint.add_path(path);
        let mut queue: VecDeque<_> = top.map(|real| (real, depth)).into_iter().collect();
        while let Some((folder, depth)) = queue.pop_front() {
            let is_folder = self.found.blueprint.look(&folder) == Some(&Kind::Folder);
            if let Some(top) = folder.parent().filter(|_| folder.ends_with(".git")) {
                self.checkout(top);
            } else if is_folder && self.listed.get(&folder).unwrap_or(&0) < &depth {
                self.listed.insert(folder.clone(), depth);
                let mut room = self.budget.per_folder;
                self.read(&folder, |this, entry| {
                    if room == 0 || this.is_full() {
                        return false;
                    }
                    room -= 1;
                    let (shape, path) = (&mut this.found.blueprint, entry.path());
                    let depth = if depth > 1 && this.closed.is_match(&path) { 1 } else { depth };
                    let real = match shape.look(&path) {
                        Some(Kind::Link(_)) => shape.add_path(&path),
                        _ => Some(path),
                    };
                    queue.extend(real.map(|real| (real, depth - 1)));
                    if entry.file_name() == ".git" {
                        this.checkout(&folder);
                    }
                    true
                });
            }
        }
    }

    /// Shows `visit` all that is within `depth` levels, shallowest first, and draws the
    /// repositories on the way. `visit` says whether to go into a folder.
    fn search(
        &mut self,
        top: &Path,
        depth: usize,
        mut visit: impl FnMut(&mut Self, &Path, fs::FileType) -> bool,
    ) -> bool {
        let (mut queue, mut whole) = (VecDeque::from([(top.to_owned(), depth)]), true);
        while let Some((folder, depth)) = queue.pop_front() {
            whole &= self.read(&folder, |this, entry| {
                let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { return true };
                let goes_in = visit(this, &path, kind);
                if path.as_os_str().as_encoded_bytes().ends_with(b"/.git") {
                    this.checkout(&folder);
                } else if goes_in && depth > 1 {
                    queue.push_back((path, depth - 1));
                }
                true
            });
        }
        whole
    }

    fn find_repositories(&mut self, project: &Path, depth: usize) {
        let goes_in = |this: &mut Self, path: &Path, kind: fs::FileType| {
            let goes_in = kind.is_dir() && !path.ends_with("node_modules");
            goes_in.then(|| this.checkout(path)).is_some()
        };
        if depth > 0 {
            self.search(project, depth, goes_in);
        }
    }

    fn match_globs(&mut self, globs: &[(PathBuf, String)]) {
        // Globs that start in the same folder and go equally deep share one search.
        let mut searches = BTreeMap::<_, Vec<_>>::new();
        for (index, (base, pattern)) in globs.iter().enumerate() {
            let parts: Vec<_> = pattern.split('/').filter(|part| !part.is_empty()).collect();
            let literal =
                parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{', '\\']));
            let (literal, rest) = parts.split_at(literal.count());
            let top: PathBuf = base.iter().chain(literal.iter().map(AsRef::as_ref)).collect();
            let depth = if pattern.contains("**") { usize::MAX } else { rest.len() };
            match GlobBuilder::new(&rest.join("/")).literal_separator(true).build() {
                // A malformed glob matches nothing.
                Err(_) => {}
                Ok(_) if depth == 0 => self.matched(index, &top),
                Ok(glob) => searches.entry((top, depth)).or_default().push((index, glob)),
            }
        }
        // A search of the whole home must not use up the budget before that of the project.
        for ((top, depth), globs) in searches.into_iter().rev() {
            self.found.blueprint.add_path(&top);
            let whole = GlobSet::new(globs.iter().map(|(_, glob)| glob)).is_ok_and(|set| {
                let skipped = top.join("").as_os_str().len();
                self.search(&top, depth, |this, path, kind| {
                    let below = &path.as_os_str().as_encoded_bytes()[skipped..];
                    for hit in set.matches_candidate(&globset::Candidate::from_bytes(below)) {
                        this.matched(globs[hit].0, path);
                    }
                    kind.is_dir() || (kind.is_symlink() && depth < usize::MAX / 2 && path.is_dir())
                })
            });
            if !whole {
                self.found.cut_globs.extend(globs.iter().map(|(index, _)| index));
            }
        }
    }

    fn matched(&mut self, glob: usize, path: &Path) {
        if self.is_full() || self.found.matches[glob].len() >= self.budget.nodes {
            self.found.cut_globs.insert(glob);
            return;
        }
        let shape = &mut self.found.blueprint;
        if shape.add_path(path).is_some_and(|real| shape.node(&real).is_some()) {
            self.found.matches[glob].push(path.to_owned());
        }
    }
}
