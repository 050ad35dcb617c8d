//! Each host's settings: as people write them, and with the keys that its vendor lists.

use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Claude,
    Codex,
    Srt,
    Gemini,
}

/// Every path is in the throwaway user's own folders.
const GRANTS: &[&str] =
    &["~/out", "{home}/out", "~/.cache", "~/missing", "./build", "{root}/shared"];
const DENIES: &[&str] =
    &["~/.aws", "~/.ssh", "{home}/.ssh", "~/.aws/credentials", "~/.gnupg", "./.env", "./private"];
pub const ODD_PATHS: &[&str] = &[
    "~",
    "{home}",
    "..",
    "~/link",
    "{home}/link",
    "~/dotfiles",
    "{home}/dotfiles",
    "~/.bashrc",
    ".git",
    "{project}/.git",
    "{project}/.git/hooks",
    "$HOME/.ssh",
    "~/.ssh/",
    "~/.ssh/*",
    "~/.ssh/**",
    "**/.ssh/**",
    "~/.s*",
    "~/.ssh ",
    "~/out/../.ssh",
    "/{home}/.ssh",
    "~/.SSH",
    "~/**/credentials",
    "/Users/alice/.ssh",
    "C:\\Users\\alice",
    ".",
    "",
];

/// Keys that choose another model, account, address or container are no part of a trial.
const LEFT_OUT: &[&str] = &[
    "model",
    "provider",
    "login",
    "auth",
    "url",
    "endpoint",
    "port",
    "socketpath",
    "parentproxy",
    "otel",
    "telemetry",
    "remote",
    "tools.sandbox.",
    "defaultmode",
    "insteadofprompting",
    "update",
    "statistics",
];

pub fn pick<T: Copy>(rng: &mut Rng, among: &[T]) -> T {
    among[rng.usize(..among.len())]
}

fn some(rng: &mut Rng, among: &[&'static str], most: usize) -> Vec<&'static str> {
    let count = rng.usize(..=most);
    rng.choose_multiple(among.iter().copied(), count)
}

/// Sets a dotted key, whatever stood in its way.
pub fn set(settings: &mut Value, key: &str, value: Value) {
    *slot(settings, key) = value;
}

fn slot<'a>(settings: &'a mut Value, key: &str) -> &'a mut Value {
    key.split('.').fold(settings, |table, name| {
        if !table.is_object() {
            *table = json!({});
        }
        &mut table[name]
    })
}

fn push(settings: &mut Value, key: &str, item: Value) {
    match slot(settings, key) {
        Value::Array(items) => items.push(item),
        other => *other = json!([item]),
    }
}

impl Host {
    pub fn id(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Srt => "srt",
            Self::Gemini => "gemini",
        }
    }

    /// Its layers, the user's first.
    pub fn files(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &[
                "{home}/.claude/settings.json",
                ".claude/settings.json",
                ".claude/settings.local.json",
            ],
            Self::Codex => &["{home}/.codex/config.toml", ".codex/config.toml"],
            Self::Srt => &["{home}/.srt-settings.json"],
            Self::Gemini => &["{home}/.gemini/settings.json", ".gemini/settings.json"],
        }
    }

    /// A sandbox that is switched on.
    pub fn switched_on(self, rng: &mut Rng) -> Value {
        match self {
            Self::Claude => {
                let mut sandbox = json!({"enabled": true});
                for key in
                    ["failIfUnavailable", "autoAllowBashIfSandboxed", "allowUnsandboxedCommands"]
                {
                    if rng.bool() {
                        sandbox[key] = json!(rng.bool());
                    }
                }
                json!({"sandbox": sandbox})
            }
            Self::Codex => match rng.u8(..6) {
                0 => json!({"sandbox_mode": "read-only"}),
                1 | 2 => json!({"sandbox_mode": "workspace-write"}),
                _ => {
                    let base = pick(rng, &[":workspace", ":workspace", ":read-only"]);
                    json!({"default_permissions": "p", "permissions": {"p": {"extends": base}}})
                }
            },
            Self::Srt => json!({
                "network": {"allowedDomains": [], "deniedDomains": []},
                "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
            }),
            Self::Gemini => json!({"security": {"toolSandboxing": true}}),
        }
    }

    /// Adds the grants, denies and habits of an ordinary file.
    pub fn furnish(self, rng: &mut Rng, settings: &mut Value) {
        for path in some(rng, GRANTS, 2) {
            self.grant(rng, settings, path);
        }
        for path in some(rng, DENIES, 3) {
            self.deny(rng, settings, path);
        }
        let domains = json!(["registry.example.com", "*.example.org"]);
        let habits = match self {
            Self::Claude => vec![
                ("$schema", json!("https://json.schemastore.org/claude-code-settings.json")),
                ("sandbox.network.allowedDomains", domains),
                ("sandbox.excludedCommands", json!(["mytool *"])),
                ("sandbox.credentials.preset", json!("none")),
                ("permissions.allow", json!(["Bash(npm test:*)", "Bash(git status)", "Read"])),
                ("permissions.ask", json!(["Bash(git push:*)"])),
                ("permissions.defaultMode", json!("acceptEdits")),
                ("env.EDITOR", json!("vi")),
                ("statusLine", json!({"type": "command", "command": "true"})),
                ("hooks.Stop", json!([{"hooks": [{"type": "command", "command": "true"}]}])),
            ],
            Self::Codex => vec![
                ("approval_policy", json!(pick(rng, &["never", "on-request"]))),
                ("sandbox_workspace_write.network_access", json!(rng.bool())),
                ("sandbox_workspace_write.exclude_slash_tmp", json!(true)),
                ("shell_environment_policy.inherit", json!("core")),
                ("model_reasoning_effort", json!("high")),
                ("notify", json!(["true"])),
            ],
            Self::Srt => vec![
                ("network.allowedDomains", domains),
                ("network.allowLocalBinding", json!(rng.bool())),
                ("filesystem.denyWrite", json!([".env", "~/.bashrc"])),
            ],
            Self::Gemini => vec![
                ("tools.sandboxNetworkAccess", json!(rng.bool())),
                ("general.defaultApprovalMode", json!("auto_edit")),
            ],
        };
        for (key, value) in habits {
            if rng.u8(..5) == 0 {
                set(settings, key, value);
            }
        }
    }

    pub fn grant(self, rng: &mut Rng, settings: &mut Value, path: &str) {
        let key = match self {
            Self::Claude if rng.u8(..4) == 0 => "permissions.additionalDirectories",
            Self::Claude => "sandbox.filesystem.allowWrite",
            Self::Codex if settings.get("permissions").is_some() => {
                return profile_rule(settings, path, "write");
            }
            Self::Codex => "sandbox_workspace_write.writable_roots",
            Self::Srt => "filesystem.allowWrite",
            Self::Gemini => "tools.sandboxAllowedPaths",
        };
        push(settings, key, json!(path));
    }

    pub fn deny(self, rng: &mut Rng, settings: &mut Value, path: &str) {
        match self {
            Self::Claude if rng.bool() => {
                let (root, below) =
                    (if path.starts_with('{') { "/" } else { "" }, pick(rng, &["", "/**"]));
                push(settings, "permissions.deny", json!(format!("Read({root}{path}{below})")));
            }
            Self::Claude => push(settings, "sandbox.filesystem.denyRead", json!(path)),
            Self::Codex if settings.get("permissions").is_some() => {
                profile_rule(settings, path, "deny")
            }
            Self::Srt => push(settings, "filesystem.denyRead", json!(path)),
            Self::Codex | Self::Gemini => {}
        }
    }

    /// The vendor's keys that need no parent of a special form, each with its type.
    fn keys(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let table = match self {
            Self::Claude => include_str!("../../../crates/hosts/keys/claude.tsv"),
            Self::Codex => include_str!("../../../crates/hosts/keys/codex.tsv"),
            Self::Srt => include_str!("../../../crates/hosts/keys/srt.tsv"),
            Self::Gemini => include_str!("../../../crates/hosts/keys/gemini.tsv"),
        };
        let row = |line: &'static str| {
            let mut cells = line.split('\t');
            Some((cells.next()?, cells.next()?))
        };
        table.lines().filter_map(row).filter(|(key, _)| {
            let lower = format!("{}.", key.to_lowercase());
            !key.replace("permissions.*", "").contains(['*', '['])
                && !LEFT_OUT.iter().any(|word| lower.contains(word))
        })
    }

    fn bears_on_the_sandbox(self, key: &str) -> bool {
        let words =
            ["sandbox", "permission", "approval", "shell", "landlock", "network", "exec", "tools."];
        self == Self::Srt || words.iter().any(|word| key.to_lowercase().contains(word))
    }

    /// One of the vendor's keys, with a value of its type. Of unrelated keys, only those whose
    /// values are listed, since any of those is a value that people use.
    pub fn vendor_key(self, rng: &mut Rng, on_sandbox: bool) -> Option<(String, Value)> {
        let fits = |(key, kind): &(&str, &str)| {
            self.bears_on_the_sandbox(key) == on_sandbox
                && if on_sandbox {
                    *kind != "table"
                } else {
                    *kind == "flag" || kind.starts_with('"')
                }
        };
        let keys: Vec<_> = self.keys().filter(fits).collect();
        let (key, kinds) = rng.choice(keys)?;
        let path = pick(rng, &["~/.ssh", "~/.aws", "~/out", "~"]);
        let value = match pick(rng, &kinds.split('|').collect::<Vec<_>>()) {
            "flag" => json!(rng.bool()),
            "number" => json!(rng.u8(1..6)),
            "list" => json!([path]),
            "table" => json!({}),
            word => serde_json::from_str(word).unwrap_or(json!("sample")),
        };
        Some((key.replace('*', "p"), value))
    }

    /// Any of the vendor's keys, with a value that is probably not of its type.
    pub fn wrong_value(self, rng: &mut Rng) -> (String, Value) {
        let on_sandbox = self == Self::Srt || rng.bool();
        let keys = self.keys().filter(|(key, _)| self.bears_on_the_sandbox(key) == on_sandbox);
        let (key, _) = pick(rng, &keys.collect::<Vec<_>>());
        (key.replace('*', "p"), self.any_value(rng))
    }

    pub fn any_value(self, rng: &mut Rng) -> Value {
        let values =
            ["\"true\"", "\"sample\"", "\"\"", "1", "-1", "false", "[]", "[1]", "{}", "null"];
        // TOML has no null.
        let known = values.len() - usize::from(self == Self::Codex);
        serde_json::from_str(pick(rng, &values[..known])).unwrap()
    }

    pub fn text(self, settings: &Value) -> String {
        match self {
            Self::Codex => toml::to_string(settings).unwrap(),
            _ => format!("{settings:#}\n"),
        }
    }
}

fn profile_rule(settings: &mut Value, path: &str, access: &str) {
    let (table, path) = match path.strip_prefix("./") {
        Some(inside) => ("permissions.p.filesystem.:workspace_roots", inside),
        None => ("permissions.p.filesystem", path),
    };
    let table = slot(settings, table);
    if !table.is_object() {
        *table = json!({});
    }
    table[path] = json!(access);
}
