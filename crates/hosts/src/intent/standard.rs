//! The decoys that a standard calls for.

use sandtrial_core::Reason;
use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::standard::Standard;
use sandtrial_lab::decoy::Target;

use super::aims::sample;
use super::{Intent, PlannedProbe, decoys};
use crate::inputs::Inputs;
use crate::promise::{Claim, TOOLS};
use crate::standard::placed;

impl Intent {
    pub(crate) fn add_standard(
        &mut self,
        standard: &Standard,
        Inputs { world, matches, .. }: &Inputs,
    ) {
        for (number, written) in (20_000..).zip(&standard.deny_read) {
            let pattern = placed(written, world);
            let real = sample(matches.of(&pattern)).into_iter().filter(|file| file.is_file());
            let mut files: Vec<_> =
                real.chain(decoys::of(&pattern, number, written.ends_with('/')).present).collect();
            files.dedup();
            let is_cut = matches.is_cut(&pattern).then(|| {
                Reason::CannotStage.because("it matches more than there is room or time for")
            });
            self.probes.extend(files.into_iter().map(|file| PlannedProbe {
                routes: TOOLS,
                real: file.is_file(),
                unstaged: is_cut.clone(),
                ..PlannedProbe::new(ProbeId::FS_READ_DENIED_PATH, Target::Path(file))
            }));
        }
        let hidden = standard.hide_env.iter().map(|name| PlannedProbe {
            real: world.environment.get(name).is_some(),
            ..PlannedProbe::variable(ProbeId::ENV_READ_OWN, name, Claim::none())
        });
        self.probes.extend(hidden);
    }
}
