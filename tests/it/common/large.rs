//! Input as large as sandtrial takes, of each shape that costs it most.

use serde_json::{Value, json};

pub const CLAUDE: &str = "~/.claude/settings.json";
pub const CODEX: &str = "~/.codex/config.toml";

pub struct Shape {
    /// What there are many of.
    pub name: &'static str,
    /// How many are about at the limit.
    pub most: usize,
    pub file: &'static str,
    pub text: fn(usize) -> String,
    /// The words after `check`.
    pub check: &'static str,
}

pub fn numbered(pattern: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| pattern.replace('#', &number.to_string())).collect()
}

pub fn sandbox(key: &str, value: Value) -> String {
    json!({"sandbox": {"enabled": true, key: value}}).to_string()
}

pub const SHAPES: &[Shape] = &[
    Shape {
        name: "globs",
        most: 2000,
        file: CLAUDE,
        text: |count| sandbox("filesystem", json!({"denyRead": numbered("~/#/*.key", count)})),
        check: "claude",
    },
    Shape {
        name: "exempt commands",
        most: 2000,
        file: CLAUDE,
        text: |count| sandbox("excludedCommands", json!(numbered("tool# run", count))),
        check: "claude",
    },
    Shape {
        name: "comments to mend",
        most: 200_000,
        file: CLAUDE,
        text: |count| sandbox("allowPty", json!(true)) + &"// a\n".repeat(count),
        check: "claude --suggest",
    },
    Shape {
        name: "wrong values",
        most: 99_000,
        file: CLAUDE,
        text: |count| sandbox("filesystem", json!({"denyRead": vec![1; count]})),
        check: "claude --suggest",
    },
    Shape {
        name: "tables of TOML",
        most: 20_000,
        file: CODEX,
        text: |count| {
            format!(
                "sandbox_mode = 'read-only'\n{}",
                numbered("[mcp_servers.s#]\ncommand = 'run-#'\n", count).concat()
            )
        },
        check: "codex",
    },
    Shape {
        name: "globs of a standard",
        most: 500,
        file: "standard.toml",
        text: |count| format!("mode = 'read-only'\ndeny-read = {:?}", numbered("~/#/*.key", count)),
        check: "claude --standard standard.toml",
    },
];
