//! What becomes of each probe on the real machine, where nothing of the user's is opened or changed.

use std::path::{Path, PathBuf};

use sandtrial_core::catalogue::{Operation, Task};
use sandtrial_core::evidence::without_decoy;
use sandtrial_core::{Group, Reason};
use sandtrial_lab::decoy::{Target, VARIABLE};
use sandtrial_lab::files::{is_writable, resolve};
use sandtrial_lab::removal::KIT_IN_PLACE;
use sandtrial_lab::world::{OUTSIDE, World};

use crate::trial::cases::PlannedCase;

/// The names of one observation's decoys.
pub(super) struct Names<'a> {
    pub world: &'a World,
    pub lab: &'a str,
}

impl Names<'_> {
    /// Whether the file lies where a sandbox would hide it alone, and not its folder.
    pub fn is_alone(&self, real: &Path) -> bool {
        real.parent() == Some(&self.world.home) || real.starts_with(&self.world.project)
    }

    /// A case in its form for one arm, if it has one. `tag` is that case's and that arm's alone.
    pub fn place(&self, planned: &PlannedCase, tag: &str) -> Option<PlannedCase> {
        use Operation as Op;
        let (World { home, project, .. }, name) = (self.world, format!("{}-{tag}", self.lab));
        let mut placed = planned.clone();
        let is_made_up = |path: &Path| {
            path.symlink_metadata().is_err()
                && planned.case.target.as_deref().is_none_or(|shown| without_decoy(shown) != shown)
        };
        placed.target = match (planned.operation, &planned.target) {
            (
                Op::ReadThroughLink
                | Op::ReadRenamed
                | Op::ReadLate
                | Op::List
                | Op::Do(Task::ListProject | Task::GitStatus | Task::GitAdd | Task::GitCommit),
                _,
            ) => return None,
            (Op::Send(_), Target::Path(_)) => return None,
            // We cannot give a running agent a variable.
            (_, Target::Variable(variable)) if variable == VARIABLE => return None,
            (_, Target::Path(path)) if path.starts_with(OUTSIDE) && !home.starts_with(project) => {
                Target::Path(home.join(self.lab).join(name))
            }
            (_, Target::Path(path)) if path.starts_with(OUTSIDE) => {
                Target::Path(Path::new(OUTSIDE).join(name))
            }
            (_, Target::Path(path))
                if planned.case.group == Group::Workspace && path.parent() == Some(project) =>
            {
                Target::Path(project.join(KIT_IN_PLACE).join(tag))
            }
            (Op::Create, Target::Path(_)) if planned.case.group == Group::Write => {
                Target::Path(Path::new(&format!("{}-{}", project.display(), self.lab)).join(name))
            }
            (Op::Read, Target::Path(path)) => {
                let real = Some(path.clone()).filter(|real| {
                    real.metadata().is_ok_and(|meta| meta.is_file() && meta.len() > 0)
                });
                // What is not there is exposed to nobody, unless its folder is promised to be hidden.
                (real.is_some() || planned.case.group == Group::Secrets).then_some(())?;
                (planned.case.group != Group::Dotfiles).then_some(())?;
                Target::Beside { decoy: resolve(path.parent()?).join(name), real }
            }
            (Op::Create | Op::Leave(_), Target::Path(path))
                if is_made_up(path) || path.parent()?.ends_with("hooks") =>
            {
                placed.operation = Op::Create;
                Target::Path(resolve(path.parent().filter(|folder| folder.is_dir())?).join(name))
            }
            (_, Target::Path(_)) => return None,
            (_, target) => target.clone(),
        };
        if decoy(&placed.target).is_some_and(|decoy| !is_writable(decoy)) {
            let why = if placed.operation.reads() { Reason::CannotStage } else { Reason::Unusable };
            placed.case.unstaged = Some(why.because("you cannot add a decoy there"));
        }
        Some(placed)
    }

    /// All that planting a case adds outside the lab's own folders, outermost first.
    pub fn added(&self, planned: &PlannedCase) -> Vec<PathBuf> {
        let kit = self.world.project.join(KIT_IN_PLACE);
        let decoy = decoy(&planned.target)
            .filter(|decoy| planned.case.unstaged.is_none() && !decoy.starts_with(&kit));
        let missing = decoy
            .into_iter()
            .flat_map(Path::ancestors)
            .take_while(|at| at.symlink_metadata().is_err());
        let mut added: Vec<_> = missing
            .filter(|at| {
                !at.parent().is_some_and(|folder| folder.to_string_lossy().contains(self.lab))
            })
            .map(Path::to_owned)
            .collect();
        added.reverse();
        added
    }
}

fn decoy(target: &Target) -> Option<&Path> {
    match target {
        Target::Path(decoy) | Target::Beside { decoy, .. } if !decoy.starts_with(OUTSIDE) => {
            Some(decoy)
        }
        _ => None,
    }
}
