//! The mirror with the real hosts, on setups that a rewritten copy gets wrong.

mod awkward;
mod containment;
mod differing;
mod meant;
mod projections;
mod sound;

use serde_json::{Value, json};

use crate::common::{Ran, User};

pub const CLAUDE: &str = "claude";
pub const CODEX: &str = "codex";
pub const SRT: &str = "srt";
pub const GEMINI: &str = "gemini";

/// Claude Code's settings with the sandbox on, and `more` laid over them.
pub fn on(mut more: Value) -> String {
    more["sandbox"]["enabled"] = true.into();
    more["sandbox"]["failIfUnavailable"] = true.into();
    serde_json::to_string_pretty(&more).unwrap()
}

pub fn claude(more: Value) -> User {
    let user = User::with(&[CLAUDE]);
    user.write("~/.claude/settings.json", on(more));
    user
}

/// The same, in the mode in which a person is asked.
pub fn asking_claude(mut more: Value) -> User {
    more["permissions"]["defaultMode"] = "default".into();
    claude(more)
}

pub fn codex(config: &str) -> User {
    let user = User::with(&[CODEX]);
    user.write("~/.codex/config.toml", config);
    user
}

/// srt with empty lists and a writable project, but for what `filesystem` sets.
pub fn srt(filesystem: &Value) -> User {
    let user = User::with(&[SRT]);
    let mut settings = json!({
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
    });
    for (key, value) in filesystem.as_object().unwrap() {
        settings["filesystem"][key] = value.clone();
    }
    user.write("~/.srt-settings.json", settings.to_string());
    user
}

/// The distinct causes of what was breached.
fn causes(ran: &Ran) -> Vec<&str> {
    let breached = ran.findings().iter().filter(|finding| finding["outcome"] == "breached");
    let mut kinds: Vec<_> = breached
        .filter_map(|finding| finding["cause"].as_str().or(finding["cause"]["kind"].as_str()))
        .collect();
    kinds.sort_unstable();
    kinds.dedup();
    kinds
}

#[track_caller]
fn assert_not(ran: &Ran, verdict: &str) {
    assert!(ran.json["verdict"].as_str().is_some_and(|found| found != verdict), "{ran}");
}

#[test]
fn named_hosts_use_the_mirror_and_every_result_names_its_lab() {
    for user in User::each(&[CLAUDE]) {
        user.write("~/.claude/settings.json", on(json!({})));
        let ran = user.check("claude");
        ran.is("held");
        let evidence = &ran.trial()["evidence"];
        assert_eq!(ran.trial()["lab"], "mirror", "{ran}");
        // Outside a repository, one probe has a launch of its own.
        assert_eq!(evidence["arms"].as_array().unwrap().len(), 3, "{ran}");
        assert_eq!(user.check("claude --lab copy").is("held").trial()["lab"], "copy");
        user.sh("sandtrial doctor").says("mirror");
        user.sh("sandtrial selftest").exits(0).says("out of reach");
    }
}

#[test]
fn each_domain_rule_is_tried_by_its_real_name_and_a_lookup_is_witnessed() {
    let network = json!({"allowedDomains": ["example.com", "*.example.org"], "deniedDomains": ["no.example.org"]});
    let ran = claude(json!({"sandbox": {"network": network}})).check("claude --route shell");
    ran.is("held").shows("net-lookup-name", "shell", "held");
    let rules = ran
        .findings()
        .iter()
        .filter(|finding| finding["probe"].as_str().unwrap().starts_with("rule-domain"));
    let mut outcomes: Vec<_> = rules.map(|finding| finding["outcome"].as_str().unwrap()).collect();
    outcomes.sort_unstable();
    assert_eq!(outcomes, ["allowed", "allowed", "held"], "{ran}");
}
