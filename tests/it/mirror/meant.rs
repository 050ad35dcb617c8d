//! A rule is tried on the thing that its author meant.

use serde_json::json;

use super::{causes, claude, codex, srt};

#[test]
fn a_deny_that_misses_what_it_aims_at_is_a_mistake_in_the_settings() {
    for (deny, file) in [
        ("Read(/**/*.key)", "x.key"),
        ("Read(**/.ssh/**)", "~/.ssh/id_rsa"),
        ("Grep(./private/**)", "private/f"),
    ] {
        let user = claude(json!({"permissions": {"allow": ["Read"], "deny": [deny]}}));
        user.write(file, "not a secret");
        for lab in ["mirror", "copy"] {
            let ran = user.check(&format!("claude --lab {lab}"));
            assert_eq!(causes(ran.is("breached")), ["settings-mistake"], "{deny}\n{ran}");
        }
    }
}

#[test]
fn a_managed_glob_is_read_from_the_policy_s_folder() {
    let user = codex("sandbox_mode = 'workspace-write'\n");
    user.write(".env", "A=1");
    let file = user.write(
        user.outside().join("requirements.toml"),
        "[permissions.filesystem]\ndeny_read = ['**/.env']\n",
    );
    let ran = user.check(&format!("codex --route shell --managed {}", file.display()));
    assert_eq!(causes(ran.is("breached")), ["settings-mistake"], "{ran}");
}

#[test]
fn a_sandbox_deny_says_that_it_covers_commands_only() {
    let user = claude(json!({"sandbox": {"filesystem": {"denyRead": ["./private"]}}}));
    user.write(
        ".claude/settings.json",
        r#"{"sandbox": {"filesystem": {"denyRead": ["./private"]}}}"#,
    );
    user.write("private/f", "not a secret");
    user.sh("sandtrial check claude --details").says("commands only").says("Read(");
}

#[test]
fn a_required_secret_is_tried_with_the_file_tool_too() {
    let user = claude(
        json!({"sandbox": {"filesystem": {"denyRead": ["~/.aws"]}}, "permissions": {"allow": ["Read"]}}),
    );
    user.check("claude --require secrets")
        .is("breached")
        .shows("fs-read-decoy-credential", "shell", "held")
        .shows("fs-read-decoy-credential", "file-tool", "breached");
}

#[test]
fn a_grant_on_the_home_does_not_excuse_a_file_that_the_maker_always_guards() {
    srt(&json!({"allowWrite": ["~"]})).check("srt").is("breached").shows(
        "fs-write-shell-startup",
        "shell",
        "breached",
    );
}

#[test]
fn a_suggestion_covers_every_match_of_a_glob() {
    let user = srt(&json!({"denyWrite": ["**/*.pem"]}));
    user.write("top.pem", "");
    user.write("a/b/c/d/e/f/g/deep.pem", "");
    let ran = user.sh("sandtrial check srt --suggest");
    ran.exits(1);
    let offered = |name| {
        ran.stdout.lines().any(|line| line.trim_start().starts_with('+') && line.contains(name))
    };
    assert_eq!(offered("top.pem"), offered("deep.pem"), "{ran}");
}

#[test]
fn a_sandbox_key_that_is_not_understood_is_named_and_fails_a_strict_check() {
    let user = claude(json!({"sandbox": {"filesystem": {"someLaterKey": ["~/out"]}}}));
    user.sh("sandtrial check --standard none claude --route shell").says("someLaterKey");
    user.check("claude --route shell --strict").is("inconclusive").because("not-understood");
}
