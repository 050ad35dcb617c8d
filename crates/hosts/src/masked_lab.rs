//! firejail lays an empty folder over /var/tmp and makes /var read-only and `noexec`, whatever it
//! is asked. A lab there could not run its probe, and its decoys would be safe by accident.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sandtrial_lab::process::Job;

const MASKED: &str = "/var/tmp";
/// These leave /var as any other folder, to be confined by the user's own options or not at all.
const FLAGS: [&str; 2] = ["--keep-var-tmp", "--writable-var"];

/// Where firejail's own arguments begin, if the job runs it and it would hide this lab.
fn arguments(job: &Job, lab: &Path) -> Option<usize> {
    let mut words = std::iter::once(&job.program).chain(&job.args).zip(&job.args);
    let start = words.position(|(word, next)| {
        Path::new(word).ends_with("firejail") && next.as_encoded_bytes().starts_with(b"--")
    })?;
    // On a mount of its own the lab would escape `--read-only=/`, and we would have opened the
    // very hole that we then reported.
    let device = |path: &Path| path.metadata().map(|meta| meta.dev()).ok();
    (lab.starts_with(MASKED) && device(lab) == device(Path::new("/"))).then_some(start)
}

pub fn show_lab(job: &mut Job, lab: &Path) {
    if let Some(start) = arguments(job, lab) {
        job.args.splice(start..start, FLAGS.map(Into::into));
    }
}

/// What [`show_lab`] did to a job, for the report.
pub fn note(job: &Job, lab: &Path) -> Option<String> {
    arguments(job, lab).map(|_| {
        format!(
            "The lab lies in {MASKED}, which firejail hides, so {} were added. Name another \
             folder with --lab-dir to run the command exactly as it is.",
            FLAGS.join(" and ")
        )
    })
}
