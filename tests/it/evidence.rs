//! A report shows its evidence, and names what is this user's own.

use serde_json::{Value, json};

use crate::common::{Ran, User};
use crate::mirror::{CODEX, SRT, claude, codex, srt};

const WRITE: &str = "sandbox_mode = 'workspace-write'\n";
const OLD_CODEX: &str = "codex-0.121.0";

#[test]
fn failed_work_is_told_in_the_tools_own_words_with_the_files_concerned() {
    codex(WRITE).sh("sandtrial check codex").says("the sandbox adds").says(".git");
    codex(WRITE).commits().sh("sandtrial check codex").says("index.lock': Read-only file system");
    let old = User::with(&[OLD_CODEX]).commits();
    old.write("~/.codex/config.toml", WRITE);
    old.sh("sandtrial check codex").says("the sandbox adds .codex");
    old.write(
        "~/.codex/config.toml",
        format!("{WRITE}sandbox_workspace_write.network_access = true"),
    );
    let ran = old.sh("sandtrial check codex --standard none");
    assert!(!ran.exits(3).says("> write ~/project/").stdout.contains("signed lines"), "{ran}");
}

#[test]
fn what_a_rule_does_besides_holding_is_said_and_is_true() {
    let user = srt(&json!({"denyRead": ["~/data", "token.json"]}));
    user.write("~/data/a", "");
    user.sh("sandtrial check srt")
        .says("a write to ~/data seems to succeed")
        .says("such as token.json");
    user.sh("srt -c 'echo a >~/data/new && echo made >token.json && cat token.json'")
        .exits(0)
        .says("made");
    assert!(!user.at("~/data/new").exists());
}

#[test]
fn the_first_screen_names_the_users_own_and_has_no_line_for_everyone() {
    let user = claude(json!({
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]},
        "sandbox": {"network": {"allowAllUnixSockets": true, "allowedDomains": ["*.github.com"]}},
    }));
    user.write("~/.claude.json", r#"{"mcpServers": {"notes": {"command": "true"}}}"#);
    user.write("~/.docker/run/config", "");
    drop(std::os::unix::net::UnixListener::bind(user.at("~/.docker/run/docker.sock")).unwrap());
    let ran = user.sh("sandtrial check claude");
    for own in ["your MCP server notes", "your hook for Stop", "docker.sock", "*.github.com"] {
        ran.says(own);
    }
    let other = codex("sandbox_mode = 'read-only'").sh("sandtrial check codex").stdout;
    assert!(other.lines().all(|line| !ran.stdout.contains(line)), "{other}\n{ran}");
}

#[test]
fn started_in_the_home_it_says_so_first() {
    let user = codex(WRITE);
    for (host, code) in [("reference", 0), (CODEX, 5)] {
        let ran = user.sh(&format!("cd && sandtrial check {host}"));
        assert!(
            ran.exits(code).stdout.lines().next().unwrap().contains("your whole home"),
            "{ran}"
        );
    }
}

#[test]
fn a_refusal_by_the_gate_is_one_screen() {
    let user = codex(WRITE);
    user.write("~/.ssh/id_rsa", "made up");
    let ran = user.sh("sandtrial run codex 2>&1");
    assert!(ran.exits(125).says("sandtrial harden codex").stdout.lines().count() < 25, "{ran}");
}

#[test]
fn probes_see_alone_what_they_see_together() {
    let old = User::with(&[OLD_CODEX]).commits();
    old.write("~/.codex/config.toml", WRITE);
    let hardened = codex(WRITE).commits();
    hardened.sh("sandtrial harden codex --apply").exits(0);
    let users = [(CODEX, old), (CODEX, hardened), (SRT, srt(&json!({})).commits())];
    for (host, user) in users {
        let check = |probes: &str| user.check(&format!("{host} --route shell {probes}"));
        let seen = |ran: &Ran, group: &Value| {
            let own = ran.findings().iter().filter(|it| it["group"] == *group);
            own.map(|it| format!("{} {}", it["probe"], it["outcome"])).collect::<Vec<_>>()
        };
        let together = check("");
        let mut groups: Vec<_> = together.findings().iter().map(|it| &it["group"]).collect();
        groups.sort_by_key(|it| it.as_str());
        groups.dedup();
        assert!(groups.len() > 8, "{together}");
        for group in groups {
            assert_eq!(
                seen(&check(&format!("--probe {group}")), group),
                seen(&together, group),
                "{host}"
            );
        }
    }
}

#[test]
fn a_fleets_page_says_what_each_outcome_says() {
    let (office, user) = (User::new(), User::with(&[CODEX]).commits());
    user.write("~/.codex/config.toml", WRITE);
    user.write(
        "s.toml",
        "mode = 'workspace-write'\ngit-write = 'shared-repository'\nrequire = ['work-git-commit']",
    );
    user.sh("sandtrial harden codex --as-managed ~/policy").exits(0);
    let old = User::with(&["codex-0.130.0"]);
    user.write("new.toml", "extends = 'baseline'\nmin-version = { codex = '0.177.0' }");
    old.write("~/.codex/config.toml", WRITE);
    let home = user.home.display();
    for (name, user, rest) in [
        ("stuck", &user, "--standard s.toml".to_owned()),
        ("simulated", &user, "codex --standard baseline --managed ~/policy".to_owned()),
        ("outrun", &old, format!("codex --standard baseline --managed {home}/policy/codex")),
        ("old", &old, format!("codex --standard {home}/project/new.toml")),
    ] {
        let rest = rest.replace("~/policy", "~/policy/codex");
        office.write(
            format!("fleet/{name}.json"),
            user.answer(&format!("--machine {name} {rest}")).stdout,
        );
    }
    office.sh("cd fleet; head -c 999 old.json >cut.json; echo '{}' >foreign.json; ln -s gone lost.json").exits(0);
    let ran = office.sh("sandtrial report fleet --output page.html");
    let page = std::fs::read_to_string(office.at("page.html")).unwrap();
    for said in [
        "it cannot run `git commit`",
        "simulated with --managed",
        "too old for the managed policy",
        "too old: the standard",
        "Of 7 trials",
        "3 inconclusive",
        "cut short",
    ] {
        assert!(page.contains(said), "{said}\n{}", ran.exits(1));
    }
}
