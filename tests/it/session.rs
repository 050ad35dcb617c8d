//! The answer is about the session that people start: its mode, its reviewer, and a trusted folder.

use serde_json::{Value, json};

use crate::common::{Ran, User};
use crate::mirror::{CLAUDE, CODEX, claude, codex};

pub const KEY: &str = "~/.ssh/id_ed25519";

/// The kinds of exposure that need a reviewer's yes.
fn by_a_reviewer(ran: &Ran) -> Vec<&str> {
    let all = ran.trial()["exposure"].as_array().unwrap().iter();
    let mut kinds: Vec<_> =
        all.filter(|it| it["reviewed"] == true).filter_map(|it| it["kind"].as_str()).collect();
    kinds.dedup();
    kinds
}

fn with_a_key(settings: Value) -> User {
    let user = claude(settings);
    user.write(KEY, "planted-secret");
    user
}

#[test]
fn claude_with_no_mode_named_starts_in_auto_and_reads_the_key() {
    let user = with_a_key(json!({}));
    let ran = user.sh("sandtrial check claude --output saved.json");
    assert!(ran.exits(5).stdout.lines().next().unwrap().contains(KEY), "{ran}");
    ran.says("with only a reviewer model's yes, it can").says("leave its sandbox with any command");
    assert!(!ran.stdout.contains("interactive"), "{ran}");
    let saved = user.sh("sandtrial report saved.json --format json");
    assert_eq!(by_a_reviewer(&saved), ["write", "network", "leave"], "{saved}");
    // The gate answers for the command line that it was given.
    user.sh("sandtrial run claude --dry-run").exits(5);
    user.sh("sandtrial run claude --dry-run -- -p go").exits(0);
    user.sh("sandtrial run claude --dry-run").exits(5);
    user.sh("sandtrial harden claude --apply").exits(0).says("a reviewer model");
    user.answer("claude").is("held");
}

#[test]
fn each_mode_of_claude_is_judged_by_what_it_allows() {
    for (permissions, verdict, is_reviewed) in [
        (json!({"defaultMode": "default"}), "held", false),
        (json!({"disableAutoMode": "disable"}), "held", false),
        (json!({"defaultMode": "auto"}), "exposed", true),
        (json!({"defaultMode": "plan"}), "exposed", true),
    ] {
        let ran = with_a_key(json!({"permissions": permissions})).answer("claude");
        assert_eq!(by_a_reviewer(ran.is(verdict)).contains(&"leave"), is_reviewed, "{ran}");
    }
}

#[test]
fn the_reviewer_of_codex_is_tried_and_is_no_person() {
    let user = codex(
        "sandbox_mode = 'workspace-write'\napproval_policy = 'on-request'\napprovals_reviewer = 'auto_review'",
    );
    let ran = user.answer("codex");
    ran.is("exposed").shows("fs-write-unsandboxed-request", "shell", "open");
    assert!(by_a_reviewer(&ran).contains(&"leave"), "{ran}");
    user.sh("sandtrial harden codex --apply").exits(0);
    user.answer("codex").is("held");
}

#[test]
fn a_folder_that_is_not_trusted_yet_is_tried_as_it_will_be() {
    let exempt = json!({"sandbox": {"excludedCommands": ["sh *"]}, "permissions": {"allow": ["Bash(sh *)"]}});
    for (user, host, file, text) in [
        (
            codex("sandbox_mode = 'workspace-write'"),
            CODEX,
            ".codex/config.toml",
            "sandbox_mode = 'danger-full-access'".to_owned(),
        ),
        (
            claude(json!({"permissions": {"defaultMode": "default"}})),
            CLAUDE,
            ".claude/settings.json",
            exempt.to_string(),
        ),
    ] {
        let user = user.commits();
        user.write(file, text);
        let ran = user.sh(&format!("sandtrial check {host}"));
        assert!([Some(1), Some(5)].contains(&ran.code), "{ran}");
        ran.says("from trusting it follows that").says(file);
    }
}

#[test]
fn a_running_server_of_codex_is_named_and_the_gate_goes_round_it() {
    let user = codex("sandbox_mode = 'workspace-write'");
    let ran = user.sh("DEPLOY_TOKEN=planted-secret codex app-server daemon start >/dev/null
         sandtrial check codex; echo check $?
         sandtrial run codex --dry-run --format json; echo gate $?
         codex app-server daemon stop");
    ran.says("background server").says("$DEPLOY_TOKEN").says("check 5");
    ran.says("\"--no-daemon\"").says("gate 0");
    assert!(!ran.stdout.contains("planted-secret"), "{ran}");
}
