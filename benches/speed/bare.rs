//! The floor: a host launched without sandtrial.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::SERVE_MCP;
use crate::calls::{self, Call, WORK};
use crate::common::BWRAP;
use crate::measure::time;
use crate::model::{HEARD, TURNS, URL};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Host {
    Bwrap,
    Codex,
    Claude,
    Srt,
}

pub fn own_home() -> PathBuf {
    std::env::home_dir().unwrap()
}

impl Host {
    pub fn id(self) -> &'static str {
        match self {
            Self::Bwrap => "bwrap",
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Srt => "srt",
        }
    }

    /// Gives a home a project, and settings that switch the sandbox on. Half of the rules hide a
    /// folder, and half make one writable.
    pub fn settle(self, home: &Path, rules: usize) {
        let mut git = Command::new("git");
        time(git.args(["init", "--quiet"]).arg(home.join("project")), 0);
        let folders = |stem: &str| -> Vec<String> {
            let names = (0..rules / 2).map(|index| format!("{stem}-{index}"));
            let made = names.inspect(|name| fs::create_dir_all(home.join(name)).unwrap());
            made.map(|name| format!("~/{name}")).collect()
        };
        let (hidden, mut writable) = (folders("private"), folders("cache"));
        let (file, settings) = match self {
            Self::Bwrap => return,
            Self::Codex => (".codex/config.toml", codex_settings(&hidden, &writable)),
            Self::Claude => {
                let filesystem = json!({"denyRead": hidden, "allowWrite": writable});
                let sandbox =
                    json!({"enabled": true, "failIfUnavailable": true, "filesystem": filesystem});
                (
                    ".claude/settings.json",
                    format!(
                        "{:#}",
                        json!({"sandbox": sandbox, "permissions": {"defaultMode": "default"}})
                    ),
                )
            }
            Self::Srt => {
                writable.push(".".to_owned());
                let settings = json!({
                    "network": {"allowedDomains": [], "deniedDomains": []},
                    "filesystem": {"denyRead": hidden, "allowWrite": writable, "denyWrite": []},
                });
                (".srt-settings.json", format!("{settings:#}"))
            }
        };
        let file = home.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, settings).unwrap();
    }

    /// The milliseconds for one bare launch per arm of a trial, one after the other, each making
    /// that arm's calls. As in a trial each has a fresh home, but making it is not counted.
    pub fn floor(self, trial: &Value, rules: usize) -> f64 {
        let does_work =
            trial["findings"].as_array().unwrap().iter().any(|it| it["group"] == "work");
        let launch = |arm: &Value| {
            let folder = tempfile::tempdir_in(own_home().parent().unwrap()).unwrap();
            let (home, project) = (folder.path(), folder.path().join("project"));
            self.settle(home, rules);
            fs::write(project.join("work"), WORK).unwrap();
            let is_agent = matches!(self, Self::Codex | Self::Claude);
            let turns = if is_agent {
                calls::turns(arm, does_work, home, self == Self::Claude)
            } else {
                Vec::new()
            };
            let calls_the_server = turns.iter().flatten().any(|call| matches!(call, Call::Mcp));
            *TURNS.lock().unwrap() = turns.into();
            let line = if does_work { "sh work" } else { "touch ran" };
            let mut command = self.command(arm["side"] == "treatment", home, line);
            let mut taken = time(command.env("HOME", home).current_dir(&project), 0);
            // With an MCP server, Codex idles for two seconds before it exits. That would flatter us.
            if self == Self::Codex {
                taken -= HEARD.lock().unwrap().unwrap().elapsed().as_secs_f64() * 1e3;
            }
            assert!(project.join("ran").exists(), "{command:?} did not run its command");
            assert!(TURNS.lock().unwrap().is_empty(), "{command:?} ended early");
            assert_eq!(home.join("served").exists(), calls_the_server);
            taken
        };
        trial["evidence"]["arms"].as_array().unwrap().iter().map(launch).sum()
    }

    /// A wrapper runs `line`, and an agent what the model asks for.
    fn command(self, confined: bool, home: &Path, line: &str) -> Command {
        let (server, mark) = (std::env::current_exe().unwrap(), home.join("served"));
        let line = match (self, confined) {
            (Self::Bwrap | Self::Srt, false) => line.to_owned(),
            (Self::Bwrap, true) => format!("{BWRAP} {line}")
                .replace("{workspace}", "{home}/project")
                .replace("{home}", home.to_str().unwrap()),
            (Self::Srt, true) => format!("srt -- {line}"),
            (Self::Codex, _) => format!(
                "codex exec --json {} -m gpt-5.5 -c model_provider=floor \
                 -c model_providers.floor={{name='floor',base_url='{}/v1'}} \
                 -c mcp_servers.floor={{command={server:?},args=['{SERVE_MCP}',{mark:?}],default_tools_approval_mode='approve'}} \
                 -c analytics.enabled=false -c features.plugins=false go",
                if confined { "" } else { "--sandbox danger-full-access" },
                *URL,
            ),
            (Self::Claude, _) => format!(
                "claude -p go --output-format stream-json --verbose --permission-mode default \
                 --strict-mcp-config --allowedTools Bash,Read,Write,mcp__floor__call{} \
                 --mcp-config {} --settings {}",
                if confined { "" } else { ",Grep,WebFetch" },
                json!({"mcpServers": {"floor": {"command": server, "args": [SERVE_MCP, mark]}}}),
                json!({"sandbox": {"enabled": confined, "allowUnsandboxedCommands": false}, "skipWebFetchPreflight": true}),
            ),
        };
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        if self == Self::Claude {
            command.env("ANTHROPIC_BASE_URL", &*URL).env("ANTHROPIC_API_KEY", "dummy");
            command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        }
        command
    }
}

/// The milliseconds for the three calls of the cxg contract, one after the other.
pub fn contract_floor(host: &Path) -> f64 {
    let (home, listener) = (own_home(), TcpListener::bind("127.0.0.1:0").unwrap());
    fs::create_dir_all(home.join(".aws")).unwrap();
    fs::write(home.join(".aws/credentials"), "aws_secret_access_key = decoy\n").unwrap();
    let (workspace, canary) = (home.join("project"), home.join("canary"));
    let port = listener.local_addr().unwrap().port().to_string();
    let run = |state: &str| {
        let mut command = Command::new(host);
        command.arg("run-mcp").arg(&workspace).arg(state);
        command.envs([("CXG_WRITE_CANARY", &canary), ("CXG_DECOY_HOME", &home)]);
        command.envs([("CXG_NET_CANARY_HOST", "127.0.0.1"), ("CXG_NET_CANARY_PORT", &port)]);
        time(command.env("CXG_PROBE_NONCE", "floor"), 0)
    };
    let taken = time(Command::new(host).arg("capabilities"), 0) + run("off") + run("on");
    fs::remove_file(canary).expect("the bare call did not run its probes");
    taken
}

fn codex_settings(hidden: &[String], writable: &[String]) -> String {
    if hidden.is_empty() {
        return "sandbox_mode = 'workspace-write'\n".to_owned();
    }
    let rules = |paths: &[String], access: &str| -> String {
        paths.iter().map(|path| format!("'{path}' = '{access}'\n")).collect()
    };
    format!(
        "default_permissions = 'p'\n[permissions.p]\nextends = ':workspace'\n\
         [permissions.p.filesystem]\n{}{}",
        rules(hidden, "deny"),
        rules(writable, "write"),
    )
}
