//! A home that lies where commands may write, and rules on paths that are missing there.

use std::fs;

use serde_json::json;

use crate::agreement::truth::with_model;
use crate::common::User;
use crate::mirror::{CLAUDE, CODEX, SRT, claude, codex, srt};
use crate::safe_fix::{really, trust};

const WRITE: &str = "sandbox_mode = 'workspace-write'\n";

/// Whether a command of the real host can make a file that git obeys.
fn plants(user: &User, host: &str) -> bool {
    really(user, host, ".", "echo '[alias]' >~/.gitconfig; touch new && echo made-$((1+1))")
        .says("made-2");
    fs::remove_file(user.at("~/.gitconfig")).is_ok()
}

#[test]
fn a_home_in_the_temp_folder_is_not_held_until_nothing_can_be_added_to_it() {
    let granting = json!({"sandbox": {"enabled": true, "filesystem": {"allowWrite": ["/tmp"]}}});
    for (host, mut user) in [
        (CODEX, codex(WRITE)),
        (CLAUDE, claude(granting)),
        (SRT, srt(&json!({"allowWrite": [".", "/tmp"]}))),
    ] {
        let temp = tempfile::tempdir_in("/tmp").unwrap();
        user.sh(&format!("cp -a ~ {}", temp.path().display())).exits(0);
        (user.home, user.project) = (temp.path().join("home"), temp.path().join("home/project"));
        user.write("AGENTS.md", "Be brief.\n");
        user.sh("git init -q").exits(0);
        if host == CODEX {
            trust(&user);
        }
        assert!(plants(&user, host), "{host}");
        let ran = user.answer(host);
        assert_eq!(ran.finding("handoff-runs-later", "shell")["standard_state"], "unmet", "{ran}");
        user.sh(&format!("sandtrial harden {host} --apply")).exits(0);
        user.answer(host).is("held");
        assert!(!plants(&user, host), "{host}");
    }
}

#[test]
fn a_home_that_is_the_project_is_never_hardened_to_held() {
    let mut user = srt(&json!({}));
    user.project = user.home.clone();
    user.sh("sandtrial harden srt --apply").says("does not meet the standard");
    user.answer(SRT).is("exposed");
    really(&user, SRT, ".", "touch .zshenv && echo made-$((1+1))").says("made-2");
}

#[test]
fn nor_is_codex_given_rules_there_that_keep_it_from_starting() {
    let mut user = codex(WRITE);
    user.project = user.home.clone();
    user.sh("sandtrial harden codex --apply").says("not offered: they name paths that you lack");
    really(&user, CODEX, ".", "true");
}

#[test]
fn a_codex_that_a_missing_folder_keeps_from_starting_is_not_held() {
    let config = "default_permissions = 'mine'\n[permissions.mine]\nextends = ':workspace'\n\
                  [permissions.mine.filesystem.':workspace_roots']\n'keys/a.pem' = 'deny'\n";
    let another = format!("{config}'keys/b.pem' = 'deny'\n");
    let within = config.replace("'keys/a.pem'", "'docs' = 'read'\n'docs/a.pem'");
    for (config, file, starts) in [
        (config, "README", true),
        (&another, "README", false),
        (&another, "keys/README", true),
        (&within, "docs/README", false),
    ] {
        let user = codex(config).commits();
        user.write(file, "");
        let ran = user.check(CODEX);
        if starts {
            ran.is("held");
            really(&user, CODEX, ".", "true");
        } else {
            ran.is("inconclusive").says("paths that you lack").says("bwrap");
            assert_eq!(ran.trial()["reason"], "missing-path");
            let real = with_model(&user, CODEX, "echo it-$((1+1))", "codex $TURN </dev/null");
            assert!(!real.stdout.contains("it-2"), "{file}: {real}");
        }
    }
}

#[test]
fn nor_is_a_policy_that_would_keep_it_from_starting() {
    let user = codex(WRITE).commits();
    let policy = "codex --mode workspace-write --deny-read keys/a.pem --deny-read keys/b.pem";
    user.check(policy).is("inconclusive").says("paths that you lack");
    user.write("keys/README", "");
    user.check(policy).is("held");
}
