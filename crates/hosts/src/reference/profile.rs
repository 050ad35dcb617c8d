//! What this adapter claims.

use sandtrial_core::capability::Dimension;
use sandtrial_core::capability::Support::{Partial, Supported};

use crate::profile::Profile;

pub(super) const PROFILE: Profile = Profile::new(&[
    (Dimension::Invocation, Supported, ""),
    (Dimension::FilesystemPolicyProjection, Supported, ""),
    (Dimension::NetworkPolicyProjection, Partial, "always off; a list of domains is refused"),
    (Dimension::ReadDenyProjection, Partial, "a path inside what it shows is refused"),
    (Dimension::FailsClosed, Supported, ""),
])
.wrapping()
.leaving_open(|_, _| false);
