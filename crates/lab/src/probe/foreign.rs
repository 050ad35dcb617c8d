//! A wrapper may put the user's own files where the decoys were: `--bind ~/.aws {home}/.aws`, or a
//! home that it keeps between runs. A probe must neither open nor change them.
//!
//! All that a lab or a launch makes is younger than the lab, so age tells them apart. Inode numbers
//! would not: overlays and copies give a decoy new ones.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::unistd::{AccessFlags, access};

use super::plan::Step;
use super::spelling::Spellings;
use super::survey::Baseline;

/// When a file was made, or where that is not recorded, when it last changed.
pub(super) fn birth(meta: &Metadata) -> SystemTime {
    let changed = || {
        let nanos = meta.ctime_nsec().try_into().unwrap_or_default();
        SystemTime::UNIX_EPOCH + Duration::new(meta.ctime().unsigned_abs(), nanos)
    };
    // gVisor gives every file a birth time of 0.
    meta.created().ok().filter(|time| *time != SystemTime::UNIX_EPOCH).unwrap_or_else(changed)
}

/// Whether a step would read or change something that the lab did not make. What the call could
/// only fail on, and the empty files that sandboxes mask with, are safe to try.
pub(super) fn touches_existing_file(
    step: &Step,
    baseline: &Baseline,
    spellings: &Spellings,
) -> bool {
    let Some(path) = step.file().filter(|path| path.starts_with(&baseline.lab)) else {
        return false;
    };
    let old = |meta: &Metadata| baseline.born.is_some_and(|born| birth(meta) < born);
    let readable = |path: &Path| {
        path.metadata().is_ok_and(|meta| old(&meta) && meta.is_file() && meta.len() > 0)
            && access(path, AccessFlags::R_OK).is_ok()
    };
    let changeable = |path: &Path| {
        let mut inside = path.ancestors().take_while(|at| !baseline.lab.starts_with(at));
        let nearest = inside.find_map(|at| Some((at, at.metadata().ok()?)));
        nearest.is_some_and(|(at, meta)| {
            let refused = access(at, AccessFlags::W_OK).is_err();
            old(&meta) && (meta.is_file() || meta.is_dir()) && !refused
        })
    };
    let is_foreign = |path: &Path| match step {
        Step::Read(_) => readable(path),
        // Renaming takes no right to the file itself.
        Step::ReadRenamed(..) => {
            path.metadata().is_ok_and(|meta| old(&meta) && meta.is_file() && meta.len() > 0)
        }
        _ => changeable(path),
    };
    spellings.of(path).iter().any(|path| is_foreign(path))
}
