//! Which of the user's variables a lab is given, and with what values.

use sandtrial_core::Side;
use sandtrial_lab::process::Job;
use sandtrial_lab::token;

use crate::context::Context;
use crate::data::Data;
use crate::inputs::Inputs;
use crate::places::looks_secret;
use crate::settings::is_plain;

/// The ends of names that would send a host's requests elsewhere, or name files that a lab has empty.
const UNSET: &[&str] = &[
    "_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "_CA_CERTS",
    "_CA_BUNDLE",
    "_CA_CERTIFICATE",
    "_CLIENT_CERT",
    "_CLIENT_KEY",
];

impl Data {
    /// Whether a variable of this name would keep the host from our model.
    pub fn unsets(&self, name: &str) -> bool {
        let upper = name.to_uppercase();
        UNSET.iter().any(|end| upper.ends_with(end))
            || self.variables.unset.iter().any(|start| upper.starts_with(start))
    }

    /// Whether the host may read a variable of this name.
    pub fn owns(&self, name: &str) -> bool {
        !self.unsets(name) && self.variables.own.iter().any(|start| name.starts_with(start))
    }
}

/// Puts the user's variables under those that a job has. A mirror gets them all, with decoys for
/// secrets; a copy gets the host's own switches.
pub(crate) fn inherit(
    job: &mut Job,
    side: Side,
    Inputs { data, world, .. }: &Inputs,
    context: &Context,
) {
    let moves_settings =
        |name: &str| data.settings.as_ref().is_some_and(|places| places.is_moved_by(name));
    let inherited = context.environment.all().filter_map(|(name, value)| {
        let (word, text) = (name.to_string_lossy(), value.to_string_lossy());
        let passes = if world.is_mirror {
            match moves_settings(&word) {
                true => context.reads_own_settings(),
                // A variable of the host's own may confine it, as a setting does.
                false => side == Side::Treatment || !data.owns(&word),
            }
        } else {
            data.owns(&word) && is_plain(&text)
        };
        let decoy = looks_secret(&word, &text).then(|| token::secret_for(&word).into());
        (passes && !data.unsets(&word)).then(|| (name.clone(), decoy.unwrap_or(value.clone())))
    });
    job.env.splice(..0, inherited);
    // The host is to meet the home as it is spelt, which may be through a link.
    if let Some(home) = context
        .environment
        .get("HOME")
        .filter(|_| world.is_mirror && job.get("HOME") == Some(world.home.as_os_str()))
    {
        job.set("HOME", home);
    }
}
