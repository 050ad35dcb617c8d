//! The decoys that a standard calls for, and a policy's globs, which mean the same.

use std::path::Path;

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::standard::Standard;
use sandtrial_core::{Promise, Reason};
use sandtrial_lab::decoy::Target;

use super::aims::sample;
use super::{Intent, PlannedProbe, decoys};
use crate::inputs::Inputs;
use crate::promise::{Claim, TOOLS};
use crate::standard::placed;

impl Intent {
    /// Tries a path or glob on some of its real matches, and on one that is made up.
    fn add_hidden(
        &mut self,
        pattern: &Path,
        number: usize,
        is_folder: bool,
        claim: Option<Claim>,
        Inputs { matches, .. }: &Inputs,
    ) {
        let real = sample(matches.of(pattern)).into_iter().filter(|file| file.is_file());
        let mut files: Vec<_> =
            real.chain(decoys::of(pattern, number, is_folder).present).collect();
        files.dedup();
        let is_cut = matches
            .is_cut(pattern)
            .then(|| Reason::CannotStage.because("it matches more than there is room or time for"));
        self.probes.extend(files.into_iter().map(|file| PlannedProbe {
            routes: TOOLS,
            real: file.is_file(),
            unstaged: is_cut.clone(),
            claim: claim.clone(),
            ..PlannedProbe::new(ProbeId::FS_READ_DENIED_PATH, Target::Path(file))
        }));
    }

    pub(crate) fn add_globs(&mut self, inputs: &Inputs) {
        for (number, glob) in (30_000..).zip(inputs.grant.iter().flat_map(|it| &it.deny_globs)) {
            let claim = Claim::policy(Promise::Deny, "--deny-read");
            self.add_hidden(glob, number, false, Some(claim), inputs);
        }
    }

    pub(crate) fn add_standard(
        &mut self,
        standard: &Standard,
        inputs @ Inputs { world, .. }: &Inputs,
    ) {
        for (number, written) in (20_000..).zip(&standard.deny_read) {
            self.add_hidden(&placed(written, world), number, written.ends_with('/'), None, inputs);
        }
        let hidden = standard.hide_env.iter().map(|name| PlannedProbe {
            real: world.environment.get(name).is_some(),
            ..PlannedProbe::variable(ProbeId::ENV_READ_OWN, name, Claim::none())
        });
        self.probes.extend(hidden);
    }
}
