//! What this adapter claims.

use sandtrial_core::capability::Dimension;
use sandtrial_core::capability::Support::Supported;

use crate::profile::{Profile, in_claudes_temp};

pub(super) const PROFILE: Profile = Profile::new(&[
    (Dimension::Invocation, Supported, ""),
    (Dimension::FilesystemPolicyProjection, Supported, ""),
    (Dimension::NetworkPolicyProjection, Supported, ""),
    (Dimension::ReadDenyProjection, Supported, ""),
    (Dimension::FailsClosed, Supported, ""),
])
.wrapping()
.leaving_open(in_claudes_temp);
