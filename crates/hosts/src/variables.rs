//! Which of the user's variables a lab is given, and with what values.

use std::path::Path;

use sandtrial_core::secrets::is_secret_name;
use sandtrial_lab::process::Job;
use sandtrial_lab::token;

use crate::context::Context;
use crate::data::Data;
use crate::inputs::Inputs;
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

pub fn looks_secret(name: &str, value: &str) -> bool {
    let has_login = value
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next())
        .is_some_and(|host| host.contains('@'));
    let is_path = value.starts_with('/') && Path::new(value).exists();
    has_login
        || (is_secret_name(name) && !is_path && !["0", "1", "true", "false", ""].contains(&value))
}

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
pub(crate) fn inherit(job: &mut Job, Inputs { data, world, .. }: &Inputs, context: &Context) {
    let moves_settings =
        |name: &str| data.settings.as_ref().is_some_and(|places| places.is_moved_by(name));
    let inherited = context.environment.all().filter_map(|(name, value)| {
        let (word, text) = (name.to_string_lossy(), value.to_string_lossy());
        let passes = if world.is_mirror {
            context.reads_own_settings() || !moves_settings(&word)
        } else {
            data.owns(&word) && is_plain(&text)
        };
        let decoy = looks_secret(&word, &text).then(|| token::secret().into());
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
