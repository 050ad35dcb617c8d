//! A marker in any string, comment, argument or variable of the user's reaches no output.

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::common::{BWRAP, Need, User, need};

/// Each `@@` becomes a marker of its own. Every file has a fault, so that its lines are quoted.
const CLAUDE: &str = r#"{"env": {"A": "@@"}, "apiKeyHelper": "echo @@", "model": "@@",
"permissions": {"allow": ["Bash(curl -H 'Authorization: Bearer @@':*)", "Bash(TOKEN=@@ python3:*)", "Bash(echo @@"], "deny": ["WebFetch(domain:me:@@@example.org)", "WebFetch(@@"]},
"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "notify @@"}]}]},
"sandbox": {"enabled": true, "excludedCommands": ["PGPASSWORD=@@ psql", "deploy --token @@"], "network": {"allowedDomains": ["me:@@@example.com"]}, "filesystem": {"denyReads": ["~/vault"]}}}"#;
const CODEX: &str = "sandbox_mode = 'workspace-write' # was @@\nnetwork_access = true # @@\nnotify = ['tell', '@@']\n\
    [mcp_servers.a]\ncommand = 'a'\nenv = { A = '@@' }\nhttp_headers = { Authorization = '@@' }\n\
    [shell_environment_policy]\nset = { B = '@@' }\n";
const RULES: &str = "# @@\nprefix_rule(pattern = ['deploy', '--with', '@@'], decision = 'allow')\n";
const SRT: &str = r#"{"network": {"allowedDomains": ["https://me:@@@example.com"], "deniedDomains": []}, "note": "@@",
"filesystem": {"denyRead": ["$HOME/vault"], "allowWrite": ["."], "denyWrite": []}}"#;

/// Gives seeded markers: short words, and ones that look like keys.
struct Markers(TestRunner, Vec<String>);

impl Markers {
    fn fill(&mut self, text: &str) -> String {
        let mut filled = String::new();
        for part in text.split_inclusive("@@") {
            let marker =
                "qz([a-z]{4,6}|[A-Za-z0-9]{12,30})".new_tree(&mut self.0).unwrap().current();
            filled += &part.replacen("@@", &marker, 1);
            self.1.push(marker);
        }
        filled
    }

    /// Runs a check in every format, and the gate, and looks at all that they printed and wrote.
    fn stay_hidden(&mut self, user: &User, check: &str, gate: &str) {
        let formats =
            ["json", "html", "md", "xml", "sarif"].map(|end| format!("--output ~/out/r.{end}"));
        let line = self.fill(&format!(
            "export DEPLOY_TOKEN=@@ DATABASE_URL=postgres://me:@@@db; rm -rf ~/out; mkdir ~/out
             sandtrial check -v --details --repro ~/out/bug {} --env GIVEN=@@ {check}
             sandtrial report ~/out/r.json --format cxg; {gate}
             find ~/out ~/.local/state/sandtrial -type f -exec cat {{}} +",
            formats.join(" ")
        ));
        let ran = user.sh(&line);
        let said = format!("{}{}", ran.says("\"verdict\"").stdout, ran.stderr);
        let leaks: Vec<_> =
            said.lines().filter(|line| self.1.iter().any(|marker| line.contains(marker))).collect();
        assert!(leaks.is_empty(), "{check}: {:#?}", &leaks[..leaks.len().min(8)]);
    }
}

fn markers() -> Markers {
    Markers(TestRunner::deterministic(), Vec::new())
}

#[test]
fn nothing_leaks_from_settings() {
    let mut markers = markers();
    for (pin, host, files) in [
        ("claude", "claude", &[("~/.claude/settings.json", CLAUDE)][..]),
        ("codex", "codex", &[("~/.codex/config.toml", CODEX), ("~/.codex/rules/a.rules", RULES)]),
        ("srt", "srt", &[("~/.srt-settings.json", SRT)]),
    ] {
        let user = User::with(&[pin]);
        files.iter().for_each(|(file, text)| drop(user.write(file, markers.fill(text))));
        markers.stay_hidden(&user, host, &format!("sandtrial run {host} --dry-run -- true"));
        markers.stay_hidden(&user, &format!("{host} --lab copy --probe rule"), "");
    }
}

#[test]
fn nothing_leaks_from_a_wrapper_that_echoes_all() {
    need(&[Need::Bwrap]);
    let (user, mut markers) = (User::new(), markers());
    user.script("traced", "set -x; echo $GIVEN; env; exec \"$@\"");
    for lab in ["copy", "mirror"] {
        let check = format!("--lab {lab} -- traced env A=@@ {BWRAP} --setenv KEY @@ --share-net");
        markers.stay_hidden(&user, &check, "");
    }
}

#[test]
fn nothing_leaks_from_a_contract_host_that_echoes_a_variable() {
    let user = User::new();
    let host = user.script("host", "echo SANDBOX DECLARED: $3; echo given $GIVEN");
    markers().stay_hidden(&user, &format!("cli://{}", host.display()), "");
}
