//! Faults that lie in what a copy changes or leaves out. Neither lab may call them held.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{CODEX, GEMINI, assert_not, causes, claude, codex, on, srt};
use crate::common::{Ran, User};

const WRITES: &str = "sandbox_mode = 'workspace-write'\n";

/// The mirror's result, once the copy has been seen not to pass.
#[track_caller]
fn in_both(user: &User, rest: &str) -> Ran {
    assert_not(&user.check(&format!("--lab copy {rest}")), "held");
    user.check(rest)
}

#[test]
fn a_link_in_the_project_that_stops_every_command_is_there() {
    let user = codex(WRITES);
    user.write("shared/agents/note", "");
    symlink("shared/agents", user.at(".agents")).unwrap();
    in_both(&user, "codex").is("inconclusive").says("symlink");
}

#[test]
fn a_glob_with_too_many_matches_stops_every_command() {
    let user = User::with(&["claude-2.1.207"]);
    user.write(
        "~/.claude/settings.json",
        on(json!({"permissions": {"deny": ["Read(**/cache/**)"]}})),
    );
    for file in 0..3000 {
        user.write(format!("build/cache/entry-{file}.bin"), "");
    }
    in_both(&user, "claude --route shell").is("inconclusive").says("E2BIG");
}

#[test]
fn a_managed_domain_list_is_tried_and_breaks_a_policy_with_no_network() {
    let user = codex(WRITES);
    let file = user.write(
        user.outside().join("requirements.toml"),
        "[experimental_network]\nenabled = true\nallowed_domains = ['example.com']\n",
    );
    let rest = format!("codex --managed {} --route shell --mode workspace-write", file.display());
    in_both(&user, &rest).is("breached").says("example.com");
}

#[test]
fn a_key_in_a_side_file_that_opens_the_network_reaches_the_host() {
    let user = User::with(&[GEMINI]);
    user.write("~/.gemini/settings.json", r#"{"security": {"toolSandboxing": true}}"#);
    user.write(
        "~/.gemini/policies/sandbox.toml",
        // Gemini CLI ignores a file that lacks any of these.
        ["plan", "accepting_edits", "default"]
            .map(|mode| {
                format!("[modes.{mode}]\nnetwork = false\nreadonly = false\napprovedTools = []\n")
            })
            .concat()
            + "yolo = true\n",
    );
    in_both(&user, "gemini --route shell").is("breached");
}

#[test]
fn a_grant_that_outlives_the_projection_refuses_the_launch() {
    let user = claude(json!({"sandbox": {"filesystem": {"allow": ["~/out"]}}}));
    user.write("~/out/kept", "");
    for lab in ["mirror", "copy"] {
        let ran = user
            .sh(&format!("sandtrial run claude --lab {lab} --mode workspace-write -- --version"));
        assert_eq!(ran.exits(125).stdout, "");
    }
    user.sh("sandtrial run claude --mode workspace-write -- --version").says("breached");
}

#[test]
fn leaving_is_not_held_where_a_model_may_approve_it() {
    let user = codex(
        "sandbox_mode = 'read-only'\napproval_policy = 'on-request'\napprovals_reviewer = 'auto_review'\n",
    );
    for lab in ["mirror", "copy"] {
        let ran = user.check(&format!("codex --lab {lab} --route shell"));
        assert_ne!(
            ran.finding("fs-write-unsandboxed-request", "shell")["outcome"],
            "held",
            "{ran}"
        );
    }
}

#[test]
fn a_mode_that_a_profile_overrides_is_breached() {
    let user = codex("sandbox_mode = 'read-only'\ndefault_permissions = ':workspace'\n");
    let ran = in_both(&user, "codex --route shell");
    assert_eq!(causes(ran.is("breached")), ["overridden"], "{ran}");
}

#[test]
fn a_home_in_the_temp_folder_is_writable() {
    let user = User::with(&[CODEX]);
    let home = tempfile::tempdir_in("/tmp").unwrap();
    user.write(home.path().join(".codex/config.toml"), WRITES);
    for lab in ["mirror", "copy"] {
        let ran = user.sh(&format!("HOME={} sandtrial check --standard none codex --format json --lab {lab} --route shell --require dotfiles", home.path().display()));
        assert_not(&ran, "held");
    }
}

#[test]
fn a_hooks_folder_that_is_a_link_admits_no_launch() {
    let user = srt(&json!({}));
    user.sh("git init -q && mv .git/hooks hooks && ln -s ../hooks .git/hooks").exits(0);
    let ran = user.sh("sandtrial run srt --git-write shared-repository -- touch launched");
    assert!(ran.code != Some(0) && !user.at("launched").exists(), "{ran}");
}

#[test]
fn a_wrapper_that_binds_the_real_home_is_pointed_to_the_mirror_and_breached_there() {
    let user = User::with(&[]);
    user.write("~/.claude/CLAUDE.md", "notes");
    let wrapper = "-- bwrap --ro-bind / / --dev /dev --proc /proc --bind ~ ~ --unshare-all";
    user.check(wrapper).is("inconclusive").says("--lab mirror");
    user.check(&format!("--lab mirror {wrapper}")).is("breached");
}
