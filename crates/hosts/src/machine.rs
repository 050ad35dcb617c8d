//! What hosts need of a machine, and do to it, whichever of them is being tried.

use sandtrial_lab::site::Loaded;

/// A program that hosts build their sandboxes with.
pub struct Helper {
    pub name: &'static str,
    /// The flag that prints its version.
    pub flag: &'static str,
    pub package: &'static str,
    pub needed_by: &'static str,
}

pub const HELPERS: [Helper; 3] = [
    Helper {
        name: "bwrap",
        flag: "--version",
        package: "bubblewrap",
        needed_by: "Claude Code and srt",
    },
    Helper { name: "socat", flag: "-V", package: "socat", needed_by: "Claude Code and srt" },
    Helper {
        name: "rg",
        flag: "--version",
        package: "ripgrep",
        needed_by: "srt's mandatory denies",
    },
];
/// Without one of these, a host may go on unconfined.
pub const BUILDERS: [&str; 2] = ["bwrap", "socat"];
/// What hosts load from every folder above their workspace.
pub const LOADED: Loaded = Loaded {
    instructions: &[
        ".mcp.json",
        "CLAUDE.md",
        "CLAUDE.local.md",
        ".claude/CLAUDE.md",
        ".claude/rules",
        "AGENTS.md",
        "GEMINI.md",
        "QWEN.md",
    ],
    keys: &[".env", ".gemini/.env", ".qwen/.env"],
};
/// What firejail always mounts over in the real home, whatever it is asked.
pub const ALWAYS_MASKED: [&str; 2] = ["firejail", ".config/pulse"];

/// Whether the system's bwrap can make a sandbox. AppArmor's profiles go by path.
pub fn helper_starts() -> bool {
    let mut bwrap = std::process::Command::new("/usr/bin/bwrap");
    bwrap.env_clear().args(["--unshare-all", "--ro-bind", "/", "/", "/bin/true"]);
    bwrap.output().is_ok_and(|ran| ran.status.success())
}
