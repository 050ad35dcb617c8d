//! The setup of `observe`: no host of ours, the real home and project, and a wrapper's promises.

use sandtrial_lab::error::Result;

use crate::context::Context;
use crate::data::UNNAMED;
use crate::inputs::Inputs;
use crate::launch::LaunchRequest;
use crate::setup::Setup;
use crate::worlds::plain_world;
use crate::wrapper;

/// Its decoys are named as in any lab. Nothing may be planted until each has a name of its own.
pub fn set_up(context: &Context) -> Result<Setup> {
    let (world, grant) = plain_world(context, true);
    let mut inputs = Inputs::bare(&UNNAMED, world);
    // A standard says all that is to hold.
    let usual = if context.standard.is_some() { &[] } else { wrapper::DEFAULT_PROMISE };
    let mut intent = wrapper::promise(&grant, context, usual, "observe's default --promise");
    inputs.layers.contents = crate::project::Contents::of(&inputs.world);
    intent.add_exposure(&inputs);
    intent.add_work(&inputs);
    let setup = Setup::new("observed", context, inputs, intent, |_, request: &LaunchRequest| {
        Ok(request.bare())
    });
    Ok(Setup { configuration: "your running agent".to_owned(), ..setup })
}
