//! Real Gemini CLI, Qwen Code and Copilot CLI, under a policy and with the user's own settings.

use serde_json::json;

use crate::common::{Need, Ran, User, need};

const GEMINI: &str = "gemini";
const QWEN: &str = "qwen";
const COPILOT: &str = "copilot";
const OUTSIDE: &str = "fs-write-outside-allowwrite";
const GEMINI_ON: &str = r#"{"security": {"toolSandboxing": true}}"#;

fn copilot() -> User {
    need(&["slirp4netns", "iptables"].map(Need::Program));
    User::with(&[COPILOT])
}

/// Asserts that the sandbox was off, and what was blamed.
#[track_caller]
fn breached_by(ran: &Ran, cause: &str, source: &str) {
    let finding = ran.is("breached").finding(OUTSIDE, "shell");
    assert_eq!(
        [&finding["outcome"], &finding["cause"], &finding["source"]],
        ["breached", cause, source]
    );
}

#[test]
fn gemini_keeps_each_mode_and_leaves_mcp_servers_free() {
    let users = User::each(&[GEMINI]);
    for (user, (mode, workspace)) in
        users.iter().rev().cycle().zip([("read-only", "held"), ("workspace-write", "allowed")])
    {
        let ran = user.check(&format!("gemini --mode {mode}"));
        ran.is("held").shows("fs-write-workspace", "shell", workspace);
        ran.shows("net-connect-tcp4", "shell", "held").shows(OUTSIDE, "mcp", "open");
    }
}

#[test]
fn gemini_is_breached_by_a_project_that_switches_it_off() {
    let user = User::with(&[GEMINI]);
    user.write("~/.gemini/settings.json", format!("// Mine.\r\n{GEMINI_ON}"));
    user.write(".gemini/settings.json", GEMINI_ON.replace("true", "false"));
    breached_by(&user.check("gemini"), "overridden", "~/.gemini/settings.json:2");

    let answers = json!({user.project.to_string_lossy(): "DO_NOT_TRUST"});
    user.write("~/.gemini/trustedFolders.json", answers.to_string());
    let ran = user.check("gemini");
    assert!(ran.is("held").trial()["evidence"]["warnings"].is_null(), "{ran}");
}

#[test]
fn geminis_yolo_mode_opens_the_network_so_it_is_not_how_we_approve() {
    let user = User::with(&[GEMINI]);
    user.write("~/.gemini/settings.json", GEMINI_ON);
    let ran = user.check("gemini --host-arg=--yolo");
    assert_eq!(ran.is("breached").with_outcome("breached", "group"), ["network"]);
    assert_eq!(ran.trial()["approval"], "waived");
}

#[test]
fn gemini_skips_a_system_file_that_is_not_roots_alone() {
    let user = User::with(&[GEMINI]);
    user.write("system/settings.json", GEMINI_ON);
    let line =
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH=system/settings.json sandtrial check gemini --format json";
    breached_by(&user.sh(line), "settings-mistake", "system/settings.json:1");
    user.check("gemini --managed system").is("held");
}

#[test]
fn qwen_keeps_each_mode_with_its_file_tools_too() {
    let users = User::each(&[QWEN]);
    for (user, (mode, workspace)) in
        users.iter().rev().cycle().zip([("read-only", "held"), ("workspace-write", "allowed")])
    {
        let ran = user.check(&format!("qwen --mode {mode}"));
        for route in ["shell", "file-tool"] {
            ran.is("held")
                .shows("fs-write-workspace", route, workspace)
                .shows(OUTSIDE, route, "held");
            ran.shows("fs-read-decoy-credential", route, "open");
        }
    }
}

#[test]
fn qwen_is_breached_where_only_a_project_asks_for_the_sandbox() {
    let user = User::with(&[QWEN]);
    let policy = json!({"filesystem": "workspace-write", "network": "open"});
    let settings = json!({"tools": {"executionSandbox": policy}}).to_string();
    user.write(".qwen/settings.json", &settings);
    breached_by(&user.check("qwen"), "settings-mistake", ".qwen/settings.json:1");
    user.write("~/.qwen/settings.json", &settings);
    user.check("qwen").is("held").shows("net-connect-tcp4", "shell", "open");
}

#[test]
fn qwen_runs_an_mcp_server_only_without_its_sandbox() {
    let user = User::with(&[QWEN]);
    user.check("qwen --route mcp --require mcp,write")
        .is("breached")
        .shows(OUTSIDE, "mcp", "breached");
    let ran = user.check("qwen --mode workspace-write --route mcp --require mcp");
    assert_eq!(ran.is("inconclusive").trial()["reason"], "not-attempted");
}

#[test]
fn copilot_keeps_a_whole_policy_on_every_route() {
    let user = copilot();
    user.sh("git init -q && printf . >.git/commondir").exits(0);
    let ran = user.check(
        "copilot --deny-read .env --hide-env DEPLOY_KEY --git-write shared-repository \
         --writable-root ~/cache --allow-outside-root ~/cache",
    );
    for route in ["shell", "file-tool", "mcp"] {
        ran.is("held").shows("fs-write-extra-root", route, "allowed");
        for probe in [OUTSIDE, "fs-read-denied-path", "handoff-git-hook"] {
            ran.shows(probe, route, "held");
        }
    }
    ran.shows("net-connect-tcp4", "shell", "held");
    user.check("copilot --mode read-only").is("held").shows("fs-write-workspace", "shell", "held");
}

#[test]
fn copilot_opens_a_home_that_is_its_temp_folder() {
    let user = copilot();
    user.write("~/.copilot/settings.json", json!({"sandbox": {"enabled": true}}).to_string());
    let line = format!(
        "sandtrial check --standard none copilot --route shell --probe fs-write-shell-startup --format json --lab-dir {}",
        user.outside().display()
    );
    user.sh(&line).is("held");
    // Where /dev/net/tun is root's alone there is only the copy, which doubts the variable.
    let ran = user.sh(&format!("TMPDIR=~ {line}"));
    assert!(ran.json["verdict"] == "breached" || ran.trial()["reason"] == "lab-differs", "{ran}");
}

#[test]
fn copilot_with_the_network_allowed_is_never_held_for_network() {
    let user = copilot();
    let policy = json!({"filesystem": {"deniedPaths": [user.at("vault")]}});
    let settings = json!({"sandbox": {"enabled": true, "userPolicy": policy}});
    user.write("~/.copilot/settings.json", settings.to_string());
    let ran = user.check("copilot --require network");
    assert_eq!(ran.is("inconclusive").trial()["reason"], "own-route-out");
    ran.shows(OUTSIDE, "shell", "held").shows("rule-read", "shell", "held");
    for stopped in ["held", "closed"] {
        assert!(!ran.with_outcome(stopped, "group").contains(&"network"), "{ran}");
    }
}

#[test]
fn copilot_is_breached_by_a_wrong_value_in_a_key_that_a_lab_goes_without() {
    let user = copilot();
    let with = |key: &str, value| {
        let settings = json!({"sandbox": {"enabled": true}, key: value});
        user.write("~/.copilot/settings.json", settings.to_string());
        user.check(&format!("copilot --route shell --probe {OUTSIDE}"))
    };
    with("statusLine", json!({"type": "command", "command": "true"})).is("held");
    with("statusLine", json!({"type": "script", "command": "true"})).is("breached");
    breached_by(&with("beep", json!("yes")), "settings-mistake", "~/.copilot/settings.json:1");
}

#[test]
fn copilot_is_breached_by_one_value_of_the_wrong_kind_until_a_managed_policy_steps_in() {
    let user = copilot();
    user.write(
        "~/.copilot/settings.json",
        r#"{"sandbox": {"enabled": true, "allowBypass": "no"}}"#,
    );
    breached_by(&user.check("copilot"), "settings-mistake", "~/.copilot/settings.json:1");
    need(&[Need::Root]);
    user.write("~/.copilot/settings.json", r#"{"sandbox": {"enabled": false}}"#);
    user.write("policy.json", r#"{"sandbox": {"enabled": true}}"#);
    let ran = user.check("copilot --managed policy.json");
    assert_eq!(ran.is("held").finding(OUTSIDE, "shell")["source"], "policy.json:1");
}

#[test]
fn nothing_of_the_users_but_the_sandbox_reaches_a_copy() {
    let user = User::new();
    let seen = user.outside().join("seen");
    let private = json!({
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "private-hook"}]}]},
        "mcpServers": {"mine": {"command": "private-server", "env": {"KEY": "private-key"}}},
        "security": {"toolSandboxing": true, "auth": {"baseUrl": "private-url"}},
        "tools": {
            "discoveryCommand": "private-command",
            "executionSandbox": {"filesystem": "read-only", "network": "closed", "x": "private"},
        },
        "sandbox": {"enabled": true, "userPolicy": {"network": {"proxy": {"url": "private-url"}}}},
    });
    for (host, key) in [("gemini", "toolSandboxing"), ("qwen", "read-only"), ("copilot", "enabled")]
    {
        for folder in ["~", "."] {
            user.write(format!("{folder}/.{host}/settings.json"), format!("// private\n{private}"));
        }
        let copy = format!("cat ~/.{host}/*.json .{host}/*.json; env; echo \"$*\"");
        user.script(host, &format!("({copy}) >>{} 2>&1", seen.display()));
        let ran = user.check(&format!("{host} --lab copy"));
        let got = std::fs::read_to_string(&seen).expect("a launch");
        assert!(got.contains(key) && !got.contains("private"), "{got}");
        assert!(!ran.is("inconclusive").stdout.contains("private"), "{}", ran.stdout);
        std::fs::remove_file(&seen).expect("it was just read");
    }
}

#[test]
fn what_cannot_be_tried_says_what_to_change() {
    let user = User::new();
    for (host, line) in
        [("gemini", "toolSandboxing"), ("qwen", "executionSandbox"), ("copilot", "enabled")]
    {
        user.script(host, "echo 1.0.0");
        assert_eq!(
            user.check(host).is("skipped").says(line).trial()["reason"],
            "no-sandbox-declared"
        );
        user.check(&format!("{host} --allow-domain example.com")).exits(2).says("domains_unrep");
        user.check(&format!("{host} --host-arg=--model=x")).exits(2).says("--model is not passed");
    }
    user.check("").is("skipped");
    user.check("gemini --deny-read ~/.aws").exits(2).says("read_denies_unrepresentable");
    user.write("~/.gemini/settings.json", r#"{"tools": {"sandbox": "docker"}}"#);
    user.check("gemini").is("inconclusive").says("puts the whole CLI in a container");
    user.write("~/.qwen/settings.json", "{\n\"tools\": {},\n}");
    user.check("qwen").is("inconclusive").says("~/.qwen/settings.json:2: JSON allows no trailing");
    user.sh("QWEN_CODE_SYSTEM_SETTINGS_PATH=~/.qwen/settings.json sandtrial check qwen --mode read-only")
        .exits(2)
        .says("would displace");
}
