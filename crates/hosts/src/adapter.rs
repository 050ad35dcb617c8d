//! What a host needs beyond its data. Only real logic is here, and none of it launches or judges.

use std::path::{Path, PathBuf};

use sandtrial_core::Side;
use sandtrial_core::policy::{Refusal, RefusalCode};
use sandtrial_core::standard::Standard;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::model::Dialect;
use sandtrial_lab::world::World;

use crate::context::Context;
use crate::data::Data;
use crate::discover::Found;
use crate::flags::Flag;
use crate::inputs::{Inputs, Passed};
use crate::intent::Intent;
use crate::launch::{Launch, LaunchRequest, Projection};
use crate::policy::Grant;
use crate::promise::{COMMANDS, When};
use crate::remedy::{Need, OwnFile, Remedy};
use crate::settings::{Entry, Handling};
use crate::sweep::Sweep;
use crate::turns::Turns;

/// The steps are in the order that [`crate::pipeline`] takes them.
pub trait Adapter: Sync {
    fn data(&self) -> &'static Data;

    /// A flag that says what a key would becomes a layer, so that both are read in one way.
    fn pass(&self, flag: Flag, _world: &World, _is_unscrubbed: bool) -> Result<Passed> {
        Ok(Passed { flag, layer: None })
    }

    /// Whether the host reads a file that is there, given those that come before it in its data.
    fn heeds(&self, _found: &Found, _inputs: &Inputs) -> bool {
        true
    }

    /// What becomes of an entry in a copy.
    fn handling(&self, entry: Entry, inputs: &Inputs) -> Handling {
        Handling::by_role(entry, &inputs.world)
    }

    /// The paths that decide how the host behaves, beside those in its rules.
    fn paths(&self, _inputs: &Inputs) -> Vec<PathBuf> {
        Vec::new()
    }

    fn sweep(&self, _inputs: &Inputs) -> Sweep {
        Sweep::Needed
    }

    /// What the settings and any policy promise.
    fn interpret(&self, inputs: &Inputs, intent: &mut Intent) -> Result<()> {
        inputs.grant.iter().for_each(|grant| intent.promise_grant(grant, COMMANDS));
        intent.promise_documented(inputs, When::On, None);
        Ok(())
    }

    /// Unless a host needs more, an agent has its settings and any policy in the treatment alone.
    fn launch(&self, inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
        let treated = request.side == Side::Treatment;
        let mut launch = request.launch(&inputs.program);
        inputs.lay_out(&mut launch, request, |layer| treated.then(|| layer.copy(request.layout)));
        if let Some(grant) = inputs.grant.as_ref().filter(|_| treated) {
            launch.apply(self.project(&request.place(grant), &request.layout.aside(""))?);
        }
        let switch = inputs.data.flags.switch.as_deref().filter(|_| !treated);
        let flags = inputs.layers.flags().filter(|flag| Some(flag.name) != switch);
        Ok(inputs.turn(launch, request, flags))
    }

    /// Renders a policy into the host's own flags and files, or refuses. A trial passes a grant
    /// that has been moved into the lab, and `folder` is where the files will be written.
    fn project(&self, _grant: &Grant, _folder: &Path) -> Result<Projection, Refusal> {
        let none = || format!("{} declares no projection", self.data().name);
        Err(RefusalCode::NoProjection
            .because(self.data().untried().map_or_else(none, |it| it.detail)))
    }

    /// The changes to the user's own file that may meet a need, the least first.
    fn remedies(&self, _need: &Need, _file: &OwnFile) -> Vec<Remedy> {
        Vec::new()
    }

    /// Whether a need is met in the project's own layer, since its remedy names this project.
    fn is_local(&self, _need: &Need, _world: &World) -> bool {
        false
    }

    /// The managed files that hold every user to a standard, by their names.
    fn managed(&self, _standard: &Standard, _context: &Context) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// A user's and a project's files that try to reopen all that managed settings shut.
    fn widening(&self, _inputs: &Inputs) -> Vec<(PathBuf, String)> {
        Vec::new()
    }

    /// Joins the settings that a gated launch's own flag gives to a projection, whose files go in `folder`.
    fn join(
        &self,
        _projection: &mut Projection,
        _settings: &str,
        _world: &World,
        _folder: &Path,
    ) -> Result<()> {
        Err(bad_input!("{} cannot be given a policy and more settings", self.data().name))
    }

    /// The arguments that hold a resumed session to today's settings, whatever it was started with.
    fn pins(&self, _inputs: &Inputs) -> Vec<String> {
        Vec::new()
    }

    /// The host file, if it is a wrapper that one describes.
    fn wrapper_file(&self) -> Option<&Path> {
        None
    }

    /// One of its files of rules, with a person asked wherever it exempts a command.
    fn asking(&self, rules: &str) -> String {
        rules.to_owned()
    }

    fn dialect(&self) -> Option<&'static dyn Dialect> {
        Some(self.data().agent.as_ref()?)
    }

    /// How attestation plans and reads its turns.
    fn turns(&self) -> Option<&'static Turns> {
        None
    }
}

impl dyn Adapter + '_ {
    /// A policy for a launch on this machine, with all that the host leaves open beyond it.
    pub fn projection(
        &self,
        grant: &Grant,
        folder: &Path,
        context: &Context,
    ) -> Result<Projection, Refusal> {
        let Data { id, settings, unconfined, beyond, .. } = self.data();
        let projection = self.project(grant, folder)?;
        if let Some(file) = settings.as_ref().and_then(|places| places.displaced_policy(context)) {
            return Err(RefusalCode::ModeUnrepresentable.because(format!(
                "the projected file would displace {}; switch the sandbox on there, and run \
                 `sandtrial check {id}`",
                file.display()
            )));
        }
        let mut beyond = [&unconfined[..], beyond, &projection.beyond].concat();
        if !grant.deny_globs.is_empty() {
            beyond.push("A glob may hide only what matches it when a command starts.".to_owned());
        }
        Ok(Projection { beyond, ..projection })
    }
}

/// The data beside the file that this stands in, read once.
macro_rules! data {
    ($file:literal) => {{
        use std::sync::LazyLock;
        static DATA: LazyLock<$crate::data::Data> =
            LazyLock::new(|| $crate::data::Data::parse(include_str!($file)));
        &*DATA
    }};
}
pub(crate) use data;
