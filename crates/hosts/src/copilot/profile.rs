//! What this adapter claims, and the arguments that it knows.

use sandtrial_core::capability::{Dimension, Support};

use crate::flags::{Flag, Grammar, Takes};
use crate::profile::Profile;

pub(super) const PROFILE: Profile = Profile::new(&[
    (Dimension::Invocation, Support::Supported, ""),
    (Dimension::FilesystemPolicyProjection, Support::Supported, ""),
    (Dimension::NetworkPolicyProjection, Support::Supported, ""),
    (Dimension::ReadDenyProjection, Support::Supported, ""),
])
.taking(&GRAMMAR);

const GRAMMAR: Grammar = Grammar {
    command: "",
    other_commands: "app login help init config update version workflow sessions memories plugin \
        mcp skill instruction lsp sandbox completion",
    flags: &[
        Flag::harmless("--prompt -p --interactive -i --model --reasoning-effort", Takes::One),
        Flag::harmless("--output-format --stream --log-level --name -n", Takes::One),
        Flag::harmless("--silent -s --no-color --no-ask-user --no-auto-update", Takes::Nothing),
        Flag::harmless("--no-custom-instructions --help -h --version -v", Takes::Nothing),
        Flag::tried("--sandbox", Takes::Nothing),
        Flag::tried("--allow-all --yolo", Takes::Nothing),
        Flag::tried("--allow-all-tools", Takes::Nothing),
        Flag::tried("--allow-all-paths", Takes::Nothing),
        Flag::refused("--no-sandbox", "it switches the projection off"),
    ],
};
