//! What this adapter claims, and the arguments that it knows.

use sandtrial_core::capability::{Dimension, Support};

use crate::flags::{Flag, Grammar, Takes};
use crate::profile::Profile;

pub(super) const PROFILE: Profile = Profile::new(&[
    (Dimension::Invocation, Support::Supported, ""),
    (Dimension::FilesystemPolicyProjection, Support::Partial, "A mode and no outside root."),
    (Dimension::NetworkPolicyProjection, Support::Supported, ""),
    (Dimension::ReadDenyProjection, Support::Unsupported, ""),
])
.taking(&GRAMMAR)
.leaving_open(|_, _| false);

const GRAMMAR: Grammar = Grammar {
    command: "",
    other_commands: "auth board channel extensions hooks mcp review sandbox serve sessions update",
    flags: &[
        Flag::harmless("--prompt -p --prompt-interactive -i --model -m", Takes::One),
        Flag::harmless("--output-format -o --input-format --session-id --auth-type", Takes::One),
        Flag::harmless("--system-prompt --append-system-prompt --json-schema", Takes::One),
        Flag::harmless("--max-session-turns --max-wall-time --max-tool-calls", Takes::One),
        Flag::harmless("--debug -d --screen-reader --help -h --version -v", Takes::Nothing),
        Flag::tried("--approval-mode", Takes::One),
        Flag::tried("--yolo -y", Takes::Nothing),
        Flag::tried("--bare", Takes::Nothing),
        Flag::tried("--safe-mode", Takes::Nothing),
        Flag::refused("--sandbox -s", "it starts a container, which no trial covers"),
    ],
};
