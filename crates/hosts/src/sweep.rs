//! Hosts that list every folder below the start of a pattern, for each command.
//!
//! At a folder that it cannot list, Codex runs no command, and an older srt or Claude Code drops
//! the whole rule. So a mirror must have that folder, and a fix must not lead the host to it.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use sandtrial_lab::mirror::Blueprint;
use sandtrial_lab::process::interrupt;
use sandtrial_lab::world::World;
use semver::Version;

use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::intent::doubt::Governs;
use crate::settings::path::{RuleKind, base_of, trimmed};

/// How many names a trial lists below one folder.
const MOST_TRIED: usize = 2_000_000;
/// How many a fix may have a host list around the project. Codex does so eight times as it starts.
const MOST_AROUND: usize = 25_000;
/// And in it. Codex makes and removes folders there as it starts, and fails if one goes during a
/// listing: one start in eight with 60,000 names.
const MOST_INSIDE: usize = 5_000;
/// The depth that a fix sets for projects that it has not seen.
const USUAL_DEPTH: usize = 4;
/// The depth of a neighbour's `.env`. A pattern with less finds too little.
const LEAST_DEPTH: usize = 2;

/// How far a host looks below the start of a pattern.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sweep {
    /// No further than the pattern needs, and past what it cannot list.
    Needed,
    Levels(usize),
    /// All the way, and it cannot list a folder whose name is not UTF-8 either.
    AllAsText,
    /// All the way, unless a fix sets a depth. No rule of the user's rests on that.
    Unset,
}

impl Sweep {
    /// For a host that was seen to list only what it needs from this version on.
    pub(crate) fn whole_before(mended: &Version, inputs: &Inputs) -> Self {
        let is_mended = inputs.version.as_ref().is_some_and(|own| own >= mended);
        if is_mended { Self::Needed } else { Self::AllAsText }
    }

    fn levels(self) -> usize {
        match self {
            Self::Needed => 0,
            Self::Levels(levels) => levels,
            Self::AllAsText | Self::Unset => usize::MAX,
        }
    }
}

/// Where a listing ends early.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Stop {
    /// How many levels can be listed.
    levels: usize,
    /// The folder that cannot be. With none, there are too many names.
    shut: Option<PathBuf>,
}

fn list(top: &Path, sweep: Sweep, most_names: usize) -> Option<Stop> {
    let (mut folders, mut names) = (vec![top.to_owned()], 0);
    for levels in 0..sweep.levels() {
        for folder in std::mem::take(&mut folders) {
            let entries = std::fs::read_dir(&folder);
            if entries.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
                || (sweep == Sweep::AllAsText && folder.to_str().is_none())
            {
                return Some(Stop { levels, shut: Some(folder) });
            }
            for entry in entries.into_iter().flatten().flatten() {
                names += 1;
                if names > most_names || interrupt::signal().is_some() {
                    return Some(Stop { levels, shut: None });
                }
                folders.extend(entry.file_type().is_ok_and(|it| it.is_dir()).then(|| entry.path()));
            }
        }
        folders.first()?;
    }
    None
}

/// Where Codex's pattern for every project would meet a shut folder in another one.
fn in_a_neighbour(world: &World, levels: usize) -> Option<Stop> {
    let stop = list(crate::project::parent(world)?, Sweep::Levels(levels + 1), MOST_AROUND)?;
    (stop.shut.is_some() && stop.levels > 1).then(|| Stop { levels: stop.levels - 1, ..stop })
}

/// The folders in which these patterns start. A plain path has none, and no host lists the root.
fn starts<'a>(patterns: impl Iterator<Item = &'a PathBuf>) -> BTreeSet<PathBuf> {
    let start = |it: &Path| Some(base_of(it)).filter(|base| base != it && base.parent().is_some());
    patterns.filter_map(|it| start(trimmed(it))).collect()
}

/// Puts in the mirror what the host would stumble on, or doubts the lab.
pub(crate) fn carry(sweep: Sweep, inputs: &Inputs, intent: &mut Intent, shape: &mut Blueprint) {
    let Inputs { world, grant, .. } = inputs;
    let own = intent.restrictions.iter().chain(grant.iter().flat_map(|it| &it.kept));
    let hidden = own.filter(|(kind, _)| *kind == RuleKind::DenyRead).map(|(_, it)| it);
    for start in starts(hidden.chain(grant.iter().flat_map(|it| &it.deny_globs))) {
        match list(&start, sweep, MOST_TRIED).map(|stop| stop.shut) {
            None => {}
            Some(Some(shut)) if world.is_mirror && shut.symlink_metadata().is_ok() => {
                shape.add_path(&shut);
                let shut = world.show(&shut);
                intent.note(format!("The host cannot list {shut} when it looks for what a pattern matches. Mend that folder, or name the files in place of the pattern."));
            }
            Some(Some(shut)) => {
                let why = "the host cannot list it for a pattern, and the lab goes without it";
                intent.doubt(Governs::All, world.show(&shut), why);
            }
            Some(None) => {
                let why = "the host lists all of it for a pattern, and it is too large to try; start the pattern deeper";
                intent.doubt(Governs::All, world.show(&start), why);
            }
        }
    }
}

/// How a fix can use patterns here.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Room {
    /// The folders in which no pattern may start, each with the reason.
    pub barred: Vec<(PathBuf, String)>,
    /// The depth to set, where the host takes one.
    pub depth: Option<usize>,
}

impl Room {
    pub fn for_patterns(patterns: &[PathBuf], sweep: Sweep, inputs: &Inputs) -> Self {
        let (world, is_unset) = (&inputs.world, sweep == Sweep::Unset);
        let env_files = inputs.layers.contents.env_files.iter();
        let depths =
            env_files.flat_map(|it| it.strip_prefix(&world.project)).map(|it| it.iter().count());
        let wanted = if is_unset { depths.fold(USUAL_DEPTH, usize::max) } else { sweep.levels() };
        let planned = if is_unset { Sweep::Levels(wanted) } else { sweep };
        let most = |start: &Path| match (start == world.project, is_unset) {
            (false, _) => MOST_AROUND,
            (true, true) => MOST_INSIDE,
            // Where no depth can be set, a slow listing of the project is better than no pattern.
            (true, false) => MOST_TRIED,
        };
        let starts = starts(patterns.iter());
        let mut stops: Vec<_> =
            starts.iter().filter_map(|it| Some((it, list(it, planned, most(it))?))).collect();
        let project = starts.get(&world.project).filter(|_| wanted < usize::MAX);
        stops.extend(project.and_then(|it| Some((it, in_a_neighbour(world, wanted)?))));

        let mut room = Self::default();
        for (start, stop) in stops.iter().filter(|(_, it)| !is_unset || it.levels < LEAST_DEPTH) {
            let why = match &stop.shut {
                Some(shut) => format!("{} cannot be listed", world.show(shut)),
                None => "there is too much to list for each command".to_owned(),
            };
            if !room.bars(start) {
                room.barred.push((start.to_path_buf(), why));
            }
        }
        let open = stops.iter().filter(|(start, _)| !room.bars(start));
        let depth = open.map(|(_, stop)| stop.levels).fold(wanted, usize::min);
        room.depth = (is_unset && room.barred.len() < starts.len()).then_some(depth);
        room
    }

    fn bars(&self, start: &Path) -> bool {
        self.barred.iter().any(|(own, _)| own == start)
    }

    pub fn takes(&self, pattern: &Path) -> bool {
        !self.bars(&base_of(pattern))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_ends_at_the_level_where_the_names_run_out() {
        let top = tempfile::tempdir().unwrap();
        for folder in ["a/b/1", "a/b/2", "a/b/3"] {
            std::fs::create_dir_all(top.path().join(folder)).unwrap();
        }
        assert_eq!(list(top.path(), Sweep::Unset, 5), None);
        assert_eq!(list(top.path(), Sweep::Unset, 4), Some(Stop { levels: 2, shut: None }));
        assert_eq!(list(top.path(), Sweep::Levels(2), 4), None);
    }
}
