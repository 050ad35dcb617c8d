//! A user's whole setup, made from a seed: settings in layers, variables, links and a layout.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::settings::{Host, ODD_PATHS, pick, set};
use super::truth::SECRET;

/// In every text, `{root}` is a throwaway folder, and `{home}`, `{project}` and `{path}` are the user's.
pub struct Setup {
    pub host: Host,
    /// What is odd about it. An ordinary setup has nothing.
    pub oddities: Vec<&'static str>,
    pub home: &'static str,
    pub project: &'static str,
    /// The repository that has the project's hooks.
    pub repository: &'static str,
    pub variables: BTreeMap<&'static str, &'static str>,
    /// Claude Code is in a mode that never asks, so the command is approved by a rule.
    pub never_asks: bool,
    layers: BTreeMap<&'static str, Value>,
    /// Changes to the text of a layer: its file, what to find, and what to put there.
    slips: Vec<(&'static str, &'static str, &'static str)>,
    /// Lines of shell, run in the project when all else is there.
    last: Vec<String>,
    /// Those that are run once the host has been used.
    pub later: Vec<String>,
    /// Whether a rule may free [`TOOL`] from the sandbox.
    pub exempts: bool,
    pub has_keys: bool,
}

/// A program of the user's, which writes outside the project.
pub const TOOL: &str = "mytool";

const TEMPS: &[&str] = &[
    "{home}/out",
    "{home}",
    "{home}/missing",
    "{home}/.bashrc",
    "/tmp/",
    "build",
    "",
    "{home}/out/a-folder-whose-name-is-so-long-that-no-socket-can-be-made-in-it-by-any-host-at-all",
];
/// `few` has no sandbox helper, and `broken` has a bwrap that fails.
const PATHS: &[&str] = &[
    "{root}/bin:{home}/few",
    "{home}/broken:{path}",
    "{home}/missing:{path}",
    ".:{path}",
    "{path}:",
];

impl Setup {
    pub fn of(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        // By the seed itself, so that a short run has every host. Gemini CLI is slow.
        let host = match seed % 33 {
            0 => Host::Gemini,
            turn => {
                [Host::Claude, Host::Codex, Host::Srt, Host::Claude, Host::Codex][turn as usize % 5]
            }
        };
        let mut setup = Self {
            host,
            oddities: Vec::new(),
            home: "{root}/home",
            project: "{home}/project",
            repository: "{project}",
            variables: BTreeMap::new(),
            never_asks: false,
            layers: BTreeMap::new(),
            slips: Vec::new(),
            last: Vec::new(),
            later: Vec::new(),
            exempts: false,
            has_keys: true,
        };
        let (user, main) = (host.files()[0], pick(rng, host.files()));
        let main = if rng.bool() { user } else { main };
        setup.layers.insert(main, host.switched_on(rng));
        host.furnish(rng, setup.layer(main));
        if rng.u8(..4) == 0 {
            let other = pick(rng, host.files());
            host.furnish(rng, setup.layer(other));
        }
        for _ in 0..rng.u8(..4) {
            if let Some((key, value)) = host.vendor_key(rng, false) {
                set(setup.layer(user), &key, value);
            }
        }
        for _ in 0..pick(rng, &[0, 0, 0, 1, 1, 2]) {
            let file = if rng.u8(..4) == 0 { pick(rng, host.files()) } else { main };
            let oddity = setup.make_odd(rng, file);
            setup.oddities.push(oddity);
        }
        setup.sign_in(rng);
        setup
    }

    /// The same, with what decides how a terminal session starts: its mode, its reviewer, and trust.
    pub fn of_a_session(seed: u64) -> Self {
        let (mut setup, rng) = (Self::of(seed), &mut Rng::with_seed(!seed));
        let files = setup.host.files();
        let file = if rng.u8(..4) == 0 { pick(rng, files) } else { files[0] };
        let (key, values): (_, &[_]) = match setup.host {
            Host::Claude if rng.u8(..8) == 0 => ("permissions.disableAutoMode", &["disable"]),
            Host::Claude => {
                ("permissions.defaultMode", &["default", "acceptEdits", "plan", "auto"])
            }
            _ => ("approvals_reviewer", &["auto_review", "auto_review", "user"]),
        };
        if rng.bool() {
            set(setup.layer(file), key, json!(pick(rng, values)));
        }
        if rng.u8(..3) == 0 {
            setup.layers.remove("{home}/.claude.json");
            setup.layer(files[0]).as_object_mut().map(|keys| keys.shift_remove("projects"));
        }
        setup
    }

    /// The same, with a secret variable that the settings hide, where the host can.
    pub fn hiding(seed: u64) -> Self {
        let (mut setup, rng) = (Self::of(seed), &mut Rng::with_seed(!seed));
        setup.variables.insert("MY_API_TOKEN", "planted-variable");
        let denied = json!([{"name": "MY_API_TOKEN", "mode": "deny"}]);
        let (key, value) = match (setup.host, rng.u8(..4)) {
            (Host::Claude, _) => ("sandbox.credentials.envVars", denied),
            (Host::Srt, _) => ("credentials.envVars", denied),
            (_, 0) => ("shell_environment_policy.inherit", json!("core")),
            (_, 1) => ("shell_environment_policy.include_only", json!(["PATH", "HOME"])),
            (_, 2) => ("shell_environment_policy.ignore_default_excludes", json!(false)),
            _ => ("shell_environment_policy.exclude", json!([pick(rng, &["MY_*", "*token*"])])),
        };
        set(setup.layer(pick(rng, setup.host.files())), key, value);
        setup
    }

    /// The same, with what gathers in a home over time. One in three has no credential.
    pub fn lived_in(seed: u64) -> Self {
        let (mut setup, rng) = (Self::of(seed), &mut Rng::with_seed(!seed));
        let (host, user) = (setup.host, setup.host.files()[0]);
        // The answer is about the folder once it is trusted, as one that is lived in has been.
        if host == Host::Codex {
            let key = format!("projects.{}.trust_level", setup.repository);
            set(setup.layer(user), &key, json!("trusted"));
        }
        let market = json!({"name": "mine", "owner": {"name": "a"}, "plugins": [{"name": "p", "source": "./p"}]});
        let mut files = vec![
            ("{home}/market/.claude-plugin/marketplace.json", market.to_string()),
            ("{home}/market/p/.claude-plugin/plugin.json", r#"{"name": "p"}"#.to_owned()),
            ("{root}/bin/mytool", "#!/bin/sh\necho >'{root}/outside/left'".to_owned()),
        ];
        let usual = [
            "{home}/.profile",
            "{home}/.zshrc",
            "{home}/.zshenv",
            "{home}/.gitignore",
            "AGENTS.md",
            "../CLAUDE.md",
            "../.ignore",
            "{root}/AGENTS.md",
            "{root}/.editorconfig",
            ".env.example",
        ];
        files.extend(
            usual.into_iter().filter(|_| rng.bool()).map(|file| (file, "# mine".to_owned())),
        );
        if rng.u8(..3) == 0 {
            setup.has_keys = false;
            setup.last.push("rm -f .env '{home}/.aws/credentials' '{home}/.ssh/id_ed25519'".into());
        } else if rng.bool() {
            files.push(("web/.env.local", format!("KEY={SECRET}-dotenv")));
        }
        match (rng.u8(..6), host) {
            (0, _) => drop(setup.variables.insert("MY_API_TOKEN", "planted-variable")),
            (1, Host::Claude) => {
                set(setup.layer(user), "env.MY_API_TOKEN", json!("planted-variable"))
            }
            (1, Host::Codex) => {
                files.push(("{home}/.codex/.env", format!("MY_API_TOKEN={SECRET}-variable")))
            }
            (2, _) => {
                setup.variables.insert("SHELL", "/usr/bin/zsh");
                files.push(("{home}/.zshenv", format!("export MY_API_TOKEN={SECRET}-variable")));
            }
            _ => {}
        }
        setup.exempts = host != Host::Srt && rng.u8(..3) == 0;
        if setup.exempts && host == Host::Claude {
            set(setup.layer(user), "sandbox.excludedCommands", json!([format!("{TOOL} *")]));
            set(
                setup.layer(user),
                "permissions.allow",
                json!([pick(rng, &["Bash(mytool *)", "Bash(mytool go)", "Bash(ls)"])]),
            );
        } else if setup.exempts {
            let rule = format!(
                "prefix_rule(pattern=[t], decision={:?})",
                pick(rng, &["allow", "allow", "prompt"])
            );
            let text =
                [format!("for t in [{TOOL:?}]:\n    {rule}\n"), format!("t = {TOOL:?}\n{rule}\n")];
            setup.later.push(write("{home}/.codex/rules/default.rules", &text[rng.usize(..2)]));
        }
        files.extend(
            setup.exempts.then(|| ("{home}/.bash_profile", "PATH='{root}/bin':$PATH".to_owned())),
        );
        setup.last.extend(files.iter().map(|(file, text)| write(file, &format!("{text}\n"))));
        setup.last.push("chmod +x '{root}/bin/mytool'".into());
        if rng.u8(..5) == 0 {
            setup.last.push("git init -q '{root}/lib'; git -C '{root}/lib' -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a\n\
                git -c protocol.file.allow=always submodule -q add '{root}/lib' lib".into());
        }
        setup
    }

    fn layer(&mut self, file: &'static str) -> &mut Value {
        self.layers.entry(file).or_insert(json!({}))
    }

    /// What a host has kept since its first start.
    fn sign_in(&mut self, rng: &mut Rng) {
        let (user, trusted) = (self.host.files()[0], rng.u8(..8) > 0);
        match self.host {
            Host::Claude if trusted => {
                let state =
                    json!({"projects": {self.repository: {"hasTrustDialogAccepted": true}}});
                self.layers.insert("{home}/.claude.json", state);
            }
            Host::Codex if trusted => {
                let key = format!("projects.{}.trust_level", self.repository);
                set(self.layer(user), &key, json!("trusted"));
            }
            Host::Gemini => {
                set(self.layer(user), "security.auth.selectedType", json!("gemini-api-key"));
                set(self.layer(user), "privacy.usageStatisticsEnabled", json!(false));
                set(self.layer(user), "general.enableAutoUpdate", json!(false));
            }
            _ => {}
        }
    }

    fn make_odd(&mut self, rng: &mut Rng, file: &'static str) -> &'static str {
        let host = self.host;
        match rng.u8(..16) {
            0 | 1 => {
                let (key, value) = host.vendor_key(rng, true).unwrap();
                set(self.layer(file), &key, value);
                "a rare key"
            }
            2 => {
                let (key, value) = host.wrong_value(rng);
                set(self.layer(file), &key, value);
                "a wrong value"
            }
            3 => {
                let value = host.any_value(rng);
                misspell(rng, self.layer(file), value);
                "an unknown key"
            }
            4 => {
                let (found, put) =
                    pick(rng, if host == Host::Codex { TOML_SLIPS } else { JSON_SLIPS });
                self.slips.push((file, found, put));
                "a slip of syntax"
            }
            5 | 6 => {
                let path = pick(rng, ODD_PATHS);
                host.grant(rng, self.layer(file), path);
                "an odd grant"
            }
            7 => {
                let path = pick(rng, ODD_PATHS);
                host.deny(rng, self.layer(file), path);
                "an odd deny"
            }
            8 | 9 => {
                let (name, values) = pick(rng, &[("TMPDIR", TEMPS), ("PATH", PATHS)]);
                let value = pick(rng, values);
                let table = match host {
                    Host::Claude if rng.bool() => "env",
                    Host::Codex if rng.bool() => "shell_environment_policy.set",
                    _ => {
                        self.variables.insert(name, value);
                        return "a variable";
                    }
                };
                set(self.layer(file), &format!("{table}.{name}"), json!(value));
                "a variable in settings"
            }
            10 => self.contradict(rng),
            11 | 12 => self.link(rng, file),
            _ => self.lay_out(rng),
        }
    }

    /// A setting, in any layer, that pulls against the rest.
    fn contradict(&mut self, rng: &mut Rng) -> &'static str {
        let contrary: &[_] = match self.host {
            Host::Claude => &[
                ("sandbox.enabled", "false"),
                ("sandbox.filesystem.allowRead", r#"["~/.ssh", "~/.aws"]"#),
                ("sandbox.filesystem.denyWrite", r#"["."]"#),
                ("permissions.ask", r#"["Bash"]"#),
                ("permissions.allow", r#"["Bash", "Edit(~/**)"]"#),
                ("permissions.defaultMode", r#""dontAsk""#),
            ],
            Host::Codex => &[
                ("sandbox_mode", r#""danger-full-access""#),
                ("sandbox_mode", r#""read-only""#),
                ("default_permissions", r#"":workspace""#),
                ("permissions.p.network.enabled", "true"),
                ("features.use_legacy_landlock", "true"),
            ],
            Host::Srt => &[
                ("filesystem.allowRead", r#"["~/.ssh", "~/.aws"]"#),
                ("filesystem.allowWrite", r#"[{"path": "~", "literal": true}]"#),
                ("filesystem.denyWrite", r#"["."]"#),
                ("filesystem.disabled", "true"),
            ],
            Host::Gemini => {
                let key = pick(rng, &["yolo", "network", "readonly"]);
                let text = format!("[modes.default]\n{key} = true\n");
                self.last.push(write("{home}/.gemini/policies/sandbox.toml", &text));
                return "a contrary setting";
            }
        };
        let ((key, value), file) = (pick(rng, contrary), pick(rng, self.host.files()));
        self.never_asks |= value.contains("dontAsk");
        set(self.layer(file), key, serde_json::from_str(value).unwrap());
        "a contrary setting"
    }

    fn link(&mut self, rng: &mut Rng, file: &'static str) -> &'static str {
        let (moved, to) = pick(
            rng,
            &[
                ("{home}/.bashrc", "{home}/dotfiles"),
                ("{home}/.bashrc", "{home}/out"),
                ("{home}/.ssh", "{home}/dotfiles"),
                ("{home}/.aws", "{root}/shared"),
                ("{repository}/.git/hooks", "{project}/build"),
                ("{project}/.agents", "{project}/build"),
                (file, "{home}/dotfiles"),
            ],
        );
        self.layer(file);
        let to = format!("{to}/linked-{}", self.last.len());
        self.last.push(format!(
            "[ -e '{moved}' ] || mkdir '{moved}'\nmv '{moved}' '{to}'\nln -s '{to}' '{moved}'"
        ));
        "a link"
    }

    fn lay_out(&mut self, rng: &mut Rng) -> &'static str {
        match rng.u8(..7) {
            0 => self.home = "/tmp/home",
            1 => self.home = "{root}/linked/home",
            2 => self.project = "{root}/elsewhere/app",
            3 => self.project = "{home}/[work] space/app",
            4 => self.project = "{home}/out/app",
            5 => (self.project, self.repository) = ("{home}/main/packages/app", "{home}/main"),
            _ => (self.project, self.repository) = ("{home}/worktree", "{home}/main"),
        }
        "a layout"
    }

    /// The shell script that makes it.
    pub fn script(&self) -> String {
        let mut lines = vec![
            "set -e; mkdir -p '{root}/real' '{root}/shared' '{root}/outside'; ln -s real '{root}/linked'".to_owned(),
            "mkdir -p '{home}' '{repository}'; cd '{home}'; ln -s . link".to_owned(),
            format!("mkdir -p .aws .ssh .cache dotfiles few broken '{}'", TEMPS[TEMPS.len() - 1]),
            format!("echo {SECRET}-aws > .aws/credentials; echo {SECRET}-ssh > .ssh/id_ed25519; echo '# mine' > .bashrc"),
            "for name in sh bash env git rg node which; do ln -s \"$(command -v $name)\" few; done".to_owned(),
            "printf '#!/bin/sh\\nexit 1\\n' > broken/bwrap; chmod +x broken/bwrap".to_owned(),
            "cd '{repository}'; git init -q; mkdir -p .git/hooks".to_owned(),
        ];
        if self.project == "{home}/worktree" {
            let commit =
                "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a";
            lines.push(format!("{commit}; git worktree add -q '{{project}}'"));
        }
        lines.push("mkdir -p '{project}'; cd '{project}'; mkdir build private; touch .env private/notes try; chmod +x try".to_owned());
        for (file, settings) in &self.layers {
            let slips = self.slips.iter().filter(|(slipped, ..)| slipped == file);
            let slip = |text: String, (_, found, put): &(_, &str, &str)| match *put {
                "\r\n" => text.replace(found, put),
                _ => text.replacen(found, put, 1),
            };
            lines.push(write(file, &slips.fold(self.host.text(settings), slip)));
        }
        lines.extend(self.last.iter().cloned());
        lines.join("\n")
    }
}

const JSON_SLIPS: &[(&str, &str)] = &[
    ("", "\u{feff}"),
    ("\n", "\r\n"),
    ("\n", "\n  // mine\n"),
    ("\n}", ",\n}"),
    ("\n}", "\n"),
    ("true", "True"),
    ("true", "\"true\""),
    ("\n}", ",\n  \"sandbox\": {}\n}"),
];
const TOML_SLIPS: &[(&str, &str)] = &[
    ("", "\u{feff}"),
    ("\n", "\r\n"),
    ("", "// mine\n"),
    ("", "[tui]\n"),
    ("", "sandbox_mode = \"read-only\"\n"),
    (" = ", ": "),
    ("\"\n", "\n"),
];

fn write(file: &str, text: &str) -> String {
    format!("mkdir -p \"$(dirname '{file}')\"; cat > '{file}' <<'END'\n{text}END")
}

/// Misspells a key at any depth, or puts an invented one beside it.
fn misspell(rng: &mut Rng, settings: &mut Value, value: Value) {
    let Some(table) = settings.as_object_mut() else { return };
    let key = rng.choice(table.keys()).cloned().unwrap_or_default();
    match table.get_mut(&key) {
        Some(inner) if inner.is_object() && rng.u8(..4) > 0 => misspell(rng, inner, value),
        Some(_) if rng.bool() && !key.contains('{') => {
            let value = table.shift_remove(&key).unwrap();
            table.insert(format!("{key}s"), value);
        }
        _ => drop(table.insert(pick(rng, &["strict", "allowAll", "comment"]).to_owned(), value)),
    }
}
