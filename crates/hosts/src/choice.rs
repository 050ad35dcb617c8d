//! Choosing the lab.

use sandtrial_core::LabKind;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::mirror::{self, Unavailable};

use crate::context::Context;
use crate::setup::Setup;

impl Context {
    pub fn proof(&self) -> &Result<(), Unavailable> {
        self.proof.get_or_init(|| mirror::prove(&self.executable))
    }

    /// Sets a host up in the lab that was asked for, or else in its usual one. `build` is told whether
    /// that is a mirror, and may find that this host can have none.
    pub(crate) fn in_a_lab(
        &self,
        usual: LabKind,
        build: impl Fn(bool) -> Result<Result<Setup, String>>,
    ) -> Result<Setup> {
        let usual = if self.options.keep { LabKind::Copy } else { usual };
        let why_not = match self.lab.unwrap_or(usual) {
            LabKind::Mirror => match self.proof() {
                Ok(()) => match build(true)? {
                    Ok(setup) => return Ok(setup),
                    Err(why) => Some(why),
                },
                Err(why) => Some(why.to_string()),
            },
            _ => None,
        };
        if let Some(why) = why_not.as_ref().filter(|_| self.lab.is_some()) {
            let option = if self.options.work.is_empty() { "--lab mirror" } else { "--work" };
            return Err(bad_input!("{option}: there can be no mirror here: {why}"));
        }
        let mut setup = build(false)?.map_err(|why| bad_input!("{why}"))?;
        let note =
            |why| format!("A scrubbed copy was tried, since there can be no mirror here: {why}.");
        setup.intent.known.notes.extend(why_not.map(note));
        Ok(setup)
    }
}
