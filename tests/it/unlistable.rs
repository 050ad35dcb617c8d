//! A folder that the user cannot list, such as a container's volume, where a host looks for a pattern.

use serde_json::{Value, json};

use crate::agreement::truth::with_model;
use crate::common::User;
use crate::mirror::{CLAUDE, CODEX, SRT, codex, on};
use crate::safe_fix::really;

const READ: &str = "cat .env web/app/.env ../other/.env ~/.ssh/id_ed25519";

/// An ordinary user, since root can list anything.
fn with_volume(user: User, volume: &str) -> User {
    let user = user.commits().ordinary();
    for secret in [".env", "web/app/.env", "~/other/.env"] {
        user.write(secret, "planted-secret\n");
    }
    user.sh(&format!("mkdir -p {volume} && chmod 0 {volume}")).exits(0);
    user
}

#[test]
fn a_host_that_drops_the_rule_there_is_not_held_and_is_given_plain_paths() {
    let patterns = ["~/*/.env", "~/project/**/.env"];
    let settings = |host| match host {
        SRT => json!({
            "network": {"allowedDomains": [], "deniedDomains": []},
            "filesystem": {"denyRead": patterns, "allowWrite": ["."], "denyWrite": []},
        })
        .to_string(),
        _ => on(json!({"permissions": {"deny": patterns.map(|it| format!("Read({it})"))}})),
    };
    for (host, pinned, file, drops) in [
        (SRT, "srt-0.0.55", "~/.srt-settings.json", true),
        (SRT, "srt-0.0.78", "~/.srt-settings.json", false),
        (CLAUDE, "claude-2.1.277", "~/.claude/settings.json", true),
        (CLAUDE, "claude-2.1.358", "~/.claude/settings.json", false),
    ] {
        let user = with_volume(User::with(&[pinned]), "~/other/data/volume");
        user.write(file, settings(host));
        let leaks = || really(&user, host, ".", READ).stdout.contains("planted-secret");
        assert_eq!(leaks(), drops, "{pinned}");
        let ran = user.answer(host);
        let is_read = |it: &Value| {
            it["target"] == "~/other/.env"
                && it["route"] == "shell"
                && ["open", "breached"].iter().any(|word| it["outcome"] == *word)
        };
        assert_eq!(ran.findings().iter().any(is_read), drops, "{pinned}: {ran}");
        if drops {
            user.sh(&format!("sandtrial check {host} --details"))
                .says("cannot list ~/other/data/volume");
            user.write(file, settings(host).replace(".env", "none").replace('*', "a"));
            user.sh(&format!("sandtrial harden {host} --apply")).exits(0).says("Only today's");
            assert!(!leaks(), "{pinned}");
        }
    }
}

#[test]
fn a_codex_that_runs_no_command_there_is_not_held() {
    let config = "default_permissions = 'mine'\n[permissions.mine]\nextends = ':workspace'\n\
                  [permissions.mine.filesystem]\n'~/*/.env' = 'deny'\n";
    let user = with_volume(codex(config), "~/other/data/volume");
    with_model(&user, CODEX, "true", "codex $TURN </dev/null").exits(1);
    for lab in ["mirror", "copy"] {
        user.sh(&format!("sandtrial check codex --standard none --lab {lab}"))
            .exits(3)
            .says("other/data/volume");
    }
}

#[test]
fn a_hardened_codex_starts_in_every_project_wherever_the_folder_is() {
    for (volume, said) in [
        ("~/other/data/volume", "2 levels deep"),
        ("~/other/a/b/volume", "3 levels deep"),
        ("node_modules/a/volume", "3 levels deep"),
        ("~/other/volume", "~/other/volume cannot be listed"),
        ("volume", "volume cannot be listed"),
        ("~/volume", "~/volume cannot be listed"),
    ] {
        let user = with_volume(codex("sandbox_mode = 'workspace-write'\n"), volume);
        user.write("~/.ssh/id_ed25519", "planted-secret\n");
        user.sh("sandtrial harden codex --apply").exits(0).says(said);
        if volume == "~/other/volume" {
            user.sh("sandtrial harden codex --apply").exits(0).says("As it is");
        }
        for (folder, script) in [("~/project", READ), ("~/other", "cat .env")] {
            let ran = really(&user, CODEX, folder, script);
            assert!(!ran.stdout.contains("planted-secret"), "{volume}, in {folder}: {ran}");
        }
    }
}

#[test]
fn other_folders_that_spoil_a_pattern_count_too() {
    let spoilers = [
        ("mkdir \"$(printf 'a\\377')\"", "breached"),
        ("mkdir -p a/b && chmod 400 a", "inconclusive"),
    ];
    for (spoil, verdict) in spoilers {
        let user = User::with(&["srt-0.0.55"]).ordinary();
        let settings = json!({
            "network": {"allowedDomains": [], "deniedDomains": []},
            "filesystem": {"denyRead": ["~/*/.env"], "allowWrite": ["."], "denyWrite": []},
        });
        user.write("~/.srt-settings.json", settings.to_string());
        user.write("~/other/.env", "planted-secret\n");
        user.sh(&format!("mkdir -p ~/other/deep && cd ~/other/deep && {spoil}")).exits(0);
        really(&user, SRT, ".", READ).says("planted-secret");
        user.answer("srt --standard none").is(verdict);
    }
}
