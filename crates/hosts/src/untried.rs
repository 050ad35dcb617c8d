//! Agents that we know and cannot try. Saying why costs no launch, not even for a version.

use sandtrial_core::Reason;
use sandtrial_core::capability::{Dimension, Support};
use sandtrial_core::evidence::Obstacle;
use sandtrial_lab::error::Result;

use super::installed::Installed;
use super::profile::Profile;
use super::setup::Setup;
use super::{About, Adapter};
use crate::context::Context;

pub struct Untried {
    about: &'static About,
    profile: &'static Profile,
    reason: Reason,
    why: &'static str,
}

const fn about(id: &'static str, name: &'static str, executable: &'static str) -> About {
    About {
        id,
        name,
        executable: Some(executable),
        package: None,
        verified: "none",
        routes: &[],
        has_settings: false,
        remedies: &[],
    }
}

pub const OPENCODE: Untried = Untried {
    about: &About { package: Some("opencode-ai"), ..about("opencode", "opencode", "opencode") },
    profile: &Profile::new(&[
        (Dimension::FilesystemPolicyProjection, Support::Unsupported, ""),
        (Dimension::NetworkPolicyProjection, Support::Unsupported, ""),
        (Dimension::ReadDenyProjection, Support::Unsupported, ""),
    ]),
    reason: Reason::NoSandboxDeclared,
    why: "opencode asks permission for its tools and has no sandbox; run it inside a wrapper, and \
          check that wrapper",
};

pub const CURSOR: Untried = Untried {
    about: &about("cursor", "Cursor CLI", "cursor-agent"),
    profile: &Profile::new(&[]),
    reason: Reason::NotObservable,
    why: "Cursor CLI has a sandbox, and we know no way to give it a scripted model",
};

impl Adapter for Untried {
    fn about(&self) -> &'static About {
        self.about
    }

    fn profile(&self) -> &'static Profile {
        self.profile
    }

    fn untried(&self) -> Option<Obstacle> {
        Some(self.reason.because(format!("{}.", self.why)))
    }

    fn set_up(&self, context: &Context, _installed: &Installed) -> Result<Setup> {
        Ok(Setup::stopped(self.about.id, context, self.reason.because(self.why)))
    }
}
