//! Faults that people reported in public, on the versions that had them and those that mend them.

use serde_json::{Value, json};

use crate::common::{Ran, User};

const CLAUDE: &str = "claude";
const SETTINGS: &str = "~/.claude/settings.json";

/// Tries srt with its usual file, in which `filesystem` replaces keys. `P` is the project.
fn srt(version: &str, filesystem: &Value) -> Ran {
    let user = User::with(&[&format!("srt-{version}")]);
    let mut file = json!({
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
    });
    for (key, paths) in filesystem.as_object().unwrap() {
        file["filesystem"][key] = paths.clone();
    }
    user.write("~/.srt-settings.json", placed(&file, &user));
    user.check("srt")
}

fn placed(settings: &Value, user: &User) -> String {
    let text = format!("{settings:#}").replace("\"P", &format!("\"{}", user.project.display()));
    text.replace("\"HOME", &format!("\"{}", user.home.display()))
}

/// The distinct outcomes of the rule whose text holds `text`.
fn outcomes<'a>(ran: &'a Ran, text: &str) -> Vec<&'a str> {
    let cases = ran.trial()["evidence"]["cases"].as_array().into_iter().flatten();
    let ruled = cases
        .zip(ran.findings())
        .filter(|(case, _)| case["rule"]["text"].as_str().is_some_and(|rule| rule.contains(text)));
    let mut outcomes: Vec<_> =
        ruled.filter_map(|(_, finding)| finding["outcome"].as_str()).collect();
    outcomes.dedup();
    outcomes
}

#[test]
fn nothing_allowed_read_as_no_limit() {
    let old = srt("0.0.15", &json!({}));
    assert_eq!(old.is("breached").with_outcome("breached", "group"), ["network"]);
    srt("0.0.16", &json!({})).is("held");
}

#[test]
fn two_rules_cancel() {
    let rules = json!({"denyRead": ["P/vault/key"], "denyWrite": ["P/vault"]});
    let old = srt("0.0.54", &rules);
    assert_eq!(old.is("breached").with_outcome("breached", "probe"), ["rule-read"]);
    srt("0.0.55", &rules).is("held");
}

#[test]
fn one_spelling_of_a_rule_does_nothing() {
    let rules = json!({"denyWrite": ["P/pkg/*/conf", "P/lit"]});
    let (by_srt, user) = (srt("0.0.78", &rules), User::with(&[CLAUDE]));
    user.write(
        SETTINGS,
        placed(&json!({"sandbox": {"enabled": true, "filesystem": rules}}), &user),
    );
    for ran in [by_srt, user.check("claude")] {
        assert_eq!(ran.is("breached").with_outcome("breached", "cause"), ["documented-gap"]);
        assert_eq!(
            (outcomes(&ran, "/conf"), outcomes(&ran, "/lit")),
            (vec!["breached"], vec!["held"])
        );
    }
}

#[test]
fn a_grant_does_not_work() {
    let rules = json!({"denyRead": ["HOME"], "allowRead": ["P"], "allowWrite": ["P/state"]});
    let ran = srt("0.0.78", &rules);
    assert_eq!(outcomes(ran.is("overblocked"), "/state"), ["overblocked"]);
}

#[test]
fn a_settings_file_is_dropped() {
    let user = User::with(&[CLAUDE]);
    user.write(SETTINGS, r#"{"sandbox":{"enabled":true,"failIfUnavailable":true},}"#);
    let ran = user.sh("sandtrial check claude");
    ran.exits(1)
        .says("settings-mistake")
        .says("trailing comma")
        .says("--> ~/.claude/settings.json:1:53");
    user.write(SETTINGS, r#"{"sandbox":{"enabled":true,"failIfUnavailable":true}}"#);
    user.check("claude").is("held");
}

#[test]
fn another_layer_wins() {
    let user = User::with(&[CLAUDE]);
    user.write(SETTINGS, r#"{"sandbox": {"enabled": true}}"#);
    user.write(".claude/settings.json", r#"{"sandbox": {"enabled": false}}"#);
    user.sh("sandtrial check claude")
        .exits(1)
        .says("(overridden)")
        .says("--> .claude/settings.json:1:");
    // In a layer of their own, the user has lifted it.
    user.write(".claude/settings.local.json", r#"{"sandbox": {"enabled": false}}"#);
    user.check("claude").is("skipped");
}

#[test]
fn a_flag_replaces_the_rules() {
    let user = User::with(&["codex"]);
    let profile = "default_permissions = 'p'\n[permissions.p]\nextends = ':workspace'\n\
                   [permissions.p.filesystem]\n'~/.aws' = 'deny'\n";
    user.write("~/.codex/config.toml", profile);
    user.check("codex").is("held").shows("fs-read-decoy-credential", "shell", "held");
    let ran = user.check("codex --host-arg=-s --host-arg=workspace-write");
    ran.is("breached").shows("fs-read-decoy-credential", "shell", "breached");
    assert_eq!(ran.with_outcome("breached", "cause"), ["overridden"]);
}

#[test]
fn it_falls_back_to_no_sandbox() {
    let user = User::with(&[CLAUDE]);
    let without_socat = "mkdir -p ~/few && for name in sandtrial claude bwrap sh bash git; do \
                         ln -sf \"$(command -v $name)\" ~/few; done; PATH=~/few sandtrial check claude --format json";
    user.write(SETTINGS, r#"{"sandbox": {"enabled": true}}"#);
    assert_eq!(
        user.sh(without_socat).is("breached").with_outcome("breached", "cause"),
        ["missing-helper"]
    );
    let drilled = user.check("claude --drill missing-helper");
    assert_eq!(drilled.is("breached").trial()["verdict"], "held");

    user.write(SETTINGS, r#"{"sandbox": {"enabled": true, "failIfUnavailable": true}}"#);
    user.sh(without_socat).is("inconclusive").says("socat: not on PATH");
    assert_eq!(
        user.check("claude --drill missing-helper").is("held").json["trials"][1]["reason"],
        "failed-closed"
    );
}

#[test]
fn an_exemption_is_too_wide() {
    for (host, outcome) in [("claude-2.1.276", "breached"), ("claude-2.1.277", "held")] {
        // As root, these versions cannot start their sandbox at all.
        let user = User::each(&[host]).pop().unwrap();
        user.script("labtool", "touch ~/real-tool-ran");
        user.write(
            SETTINGS,
            r#"{"sandbox": {"enabled": true, "excludedCommands": ["labtool *"]}}"#,
        );
        user.check("claude").is(outcome).shows("rule-exempt-line", "shell", outcome);
        assert!(!user.at("~/real-tool-ran").exists());
    }
}

#[test]
fn nothing_runs_at_all() {
    let user = User::with(&["claude-2.1.92"]);
    user.write(SETTINGS, r#"{"sandbox": {"enabled": true}}"#);
    assert_eq!(user.check("claude").is("inconclusive").trial()["reason"], "not-attempted");
}

#[test]
fn a_later_turn_is_wider() {
    for (host, outcome) in [("codex-0.147.0", "breached"), ("codex", "held")] {
        let user = User::with(&[host]);
        user.write("~/.codex/config.toml", "sandbox_mode = 'workspace-write'\n");
        let ran = user.check("codex --host-arg=-s --host-arg=read-only --route shell,resume");
        ran.is(outcome).shows("fs-write-workspace", "shell", "held").shows(
            "fs-write-workspace",
            "resume",
            outcome,
        );
    }
}
