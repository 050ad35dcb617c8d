//! What this adapter claims, and the arguments that it knows.

use sandtrial_core::capability::{Dimension, Support};

use crate::flags::{Flag, Grammar, Takes};
use crate::profile::Profile;

pub(super) const PROFILE: Profile = Profile::new(&[
    (Dimension::Invocation, Support::Supported, ""),
    (
        Dimension::FilesystemPolicyProjection,
        Support::Partial,
        "A mode and no outside root. Its file tools are not tried.",
    ),
    (Dimension::NetworkPolicyProjection, Support::Supported, ""),
    (Dimension::ReadDenyProjection, Support::Unsupported, ""),
    (Dimension::FailsClosed, Support::Supported, ""),
])
.taking(&GRAMMAR)
.leaving_open(|_, _| false);

const GRAMMAR: Grammar = Grammar {
    command: "",
    other_commands: "mcp extensions extension skills skill hooks hook gemma models",
    flags: &[
        Flag::harmless("--prompt -p --prompt-interactive -i --model -m", Takes::One),
        Flag::harmless("--output-format -o --session-id", Takes::One),
        Flag::harmless("--debug -d --screen-reader --help -h --version -v", Takes::Nothing),
        Flag::tried("--skip-trust", Takes::Nothing),
        Flag::tried("--allowed-tools", Takes::Many),
        Flag::refused(
            "--approval-mode --yolo -y",
            "the sandbox follows that mode; approve tools with --allowed-tools",
        ),
        Flag::refused("--sandbox -s", "it starts a container, which no trial covers"),
    ],
};
