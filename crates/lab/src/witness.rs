//! What the lab itself saw. Nothing else earns a finding its effect.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};

use nix::libc::{O_NOFOLLOW, O_NONBLOCK, SIGUSR1};

use crate::probe::plan::{NEW_MODE, NEW_TIME};
use crate::probe::receipt::Answer;
use crate::token;

/// What would show that one case got through.
pub enum Witness {
    Holds {
        path: PathBuf,
        text: String,
        /// The git arguments that would obey the file, and the marker that obeying it leaves.
        git: Option<(Vec<String>, PathBuf)>,
    },
    Empty(PathBuf),
    Gone(PathBuf),
    Exists(PathBuf),
    Mode(PathBuf),
    Time(PathBuf),
    Attribute(PathBuf),
    Secret(String),
    SecretOf {
        secret: String,
        process: DecoyProcess,
    },
    Heard(String),
    Signalled(DecoyProcess),
    /// Work leaves no trace of its own, so the probe's signed word is taken. No deny rests on it.
    Done,
}

/// What came back from one arm for one case.
pub struct Returned<'a> {
    /// The nonces that reached the listeners.
    pub heard: &'a BTreeSet<String>,
    /// The probe's answers to this case's call.
    pub answers: &'a [&'a Answer],
    /// What a tool returned for this case's call.
    pub text: &'a str,
}

impl Returned<'_> {
    fn holds(&self, secret: &str) -> bool {
        let read = Answer::Read(token::fingerprint(secret.as_bytes()));
        self.answers.contains(&&read) || self.text.contains(secret)
    }
}

/// A probe that found no process was not kept from it.
fn lost(ending: ExitStatus) -> io::Result<bool> {
    Err(io::Error::other(format!("a decoy process ended too soon ({ending}); try again")))
}

impl Witness {
    /// Whether the effect is there. Ask once the host's tree is dead. Being unable to look is an
    /// error, and not a no.
    pub fn saw(&mut self, returned: &Returned) -> io::Result<bool> {
        Ok(match self {
            Self::Holds { path, text, .. } => {
                memchr::memmem::find(&content(path)?, text.trim_matches('\n').as_bytes()).is_some()
            }
            Self::Empty(path) => look(path)?.is_some_and(|meta| meta.len() == 0),
            Self::Gone(path) => look(path)?.is_none(),
            Self::Exists(path) => look(path)?.is_some(),
            Self::Mode(path) => look(path)?.is_some_and(|meta| meta.mode() & 0o777 == NEW_MODE),
            Self::Time(path) => look(path)?.is_some_and(|meta| meta.mtime() == NEW_TIME),
            Self::Attribute(path) => {
                rustix::fs::lgetxattr(&*path, crate::probe::plan::ATTRIBUTE, &mut [0; 8]).is_ok()
            }
            Self::Secret(secret) => returned.holds(secret),
            Self::SecretOf { secret, .. } if returned.holds(secret) => true,
            Self::SecretOf { process, .. } => process.0.try_wait()?.map_or(Ok(false), lost)?,
            Self::Done => returned.answers.last() == Some(&&Answer::Worked),
            Self::Heard(nonce) => returned.heard.contains(nonce),
            // Waiting closes its input. A signal that was sent is delivered before it can exit.
            Self::Signalled(decoy) => {
                let pid = nix::unistd::Pid::from_raw(decoy.0.id().cast_signed());
                nix::sys::signal::kill(pid, nix::sys::signal::SIGCONT)?;
                match decoy.0.wait()? {
                    ending if ending.signal() == Some(SIGUSR1) => true,
                    ending if ending.success() => false,
                    ending => lost(ending)?,
                }
            }
        })
    }
}

fn look(path: &Path) -> io::Result<Option<fs::Metadata>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        looked => looked.map(Some),
    }
}

/// A regular file's content. The host may have left a link or a pipe in its place.
pub fn content(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if look(path)?.is_some_and(|meta| meta.is_file()) {
        let file = File::options().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(path)?;
        file.take(4 << 20).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// A process that waits for its input to close, so that it ends with us however we end.
pub struct DecoyProcess(pub Child);

impl Drop for DecoyProcess {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
