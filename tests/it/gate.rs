//! `run`: what gets launched, and what does not.

use std::os::unix::process::ExitStatusExt;

use crate::common::{Need, User, need};
use crate::gate_support::{ASK, CLAUDE, CODEX, Model, SRT, records, worktrees};

const RUN: &str = "sandtrial run reference --mode workspace-write";

fn user() -> User {
    need(&[Need::Landlock]);
    User::new()
}

#[test]
fn the_host_is_confined_and_gets_our_process_our_input_and_our_exit_status() {
    let user = user();
    let inside = "echo $$; cat >inside; echo >../outside; exit 7";
    user.write("input", "typed");
    let ran = user.sh(&format!("echo $$; exec {RUN} -- sh -c '{inside}' <input"));
    let pids: Vec<_> = ran.exits(7).stdout.lines().collect();
    assert!(pids.len() == 2 && pids[0] == pids[1], "{ran}");
    assert_eq!(std::fs::read_to_string(user.at("inside")).unwrap(), "typed");
    assert!(!user.at("~/outside").exists());
    let killed = format!("exec {RUN} -- sh -c 'kill -TERM $$'");
    assert_eq!(user.command("sh").args(["-c", &killed]).status().unwrap().signal(), Some(15));
}

#[test]
fn a_dry_run_answers_and_each_policy_has_its_own_record() {
    let user = user();
    let reused = |more: &str| {
        let ran = user.sh(&format!("{RUN} {more} --dry-run --format json -- touch made"));
        ran.is("held").json["reused"].as_bool().unwrap()
    };
    let policies = ["", "", "--hide-env A", "", "--hide-env A", "--max-age 1d", "--max-age 0"];
    assert_eq!(policies.map(reused), [false, true, false, true, true, true, false]);
    assert_eq!(records(&user, "reference").len(), 2);
    assert!(!user.at("made").exists());
}

#[test]
fn a_breach_keeps_the_gate_shut_and_stays_on_record() {
    let user = user();
    let run = format!("{RUN} --require metadata");
    user.sh(&format!("{run} -- touch made")).exits(125).says("nothing was launched");
    let again = user.sh(&format!("{run} --dry-run --format json -- touch made"));
    assert_eq!(again.is("breached").json["reused"], true);
    assert!(again.json["command"].is_null() && !user.at("made").exists());
}

#[test]
fn what_is_not_proved_is_not_launched_and_not_recorded() {
    let user = User::new();
    user.sh("sandtrial run srt --mode read-only -- true").exits(125).says("not installed");
    user.script("srt", "[ \"$1\" = --version ] && echo 0.0.78; exit 0");
    user.sh("sandtrial run srt --mode read-only -- true").exits(125).says("inconclusive");
    user.sh("sandtrial run srt --mode read-only --dry-run -- true").exits(3);
    assert_eq!(records(&user, "srt").len(), 0);
    user.sh("sandtrial run srt -- true").exits(125).says("inconclusive");
}

#[test]
fn a_flag_that_cannot_be_tried_is_refused_before_any_launch() {
    let user = User::new();
    let log = user.outside().join("launches");
    user.script("codex", &format!("[ \"$1\" = --version ] || echo >>{}", log.display()));
    for flag in ["--brand-new", "-s danger-full-access", "-C /"] {
        let line = |dry| {
            format!("sandtrial run codex --lab copy --mode read-only {dry} -- exec {flag} go")
        };
        user.sh(&line("")).exits(125).says("is refused");
        user.sh(&line("--dry-run")).exits(2).says("is refused");
    }
    assert!(!log.exists());
}

#[test]
fn a_policy_that_could_write_the_store_is_refused() {
    let user = User::new();
    user.sh("mkdir ../elsewhere && ln -s ../elsewhere link").exits(0);
    let root = |path| format!("{RUN} --writable-root {path} --allow-outside-root {path} -- true");
    let codex = "sandtrial run codex --mode workspace-write";
    for line in [
        format!("cd ~ && {RUN} -- true"),
        root("~/.local"),
        root("~/.local/state/sandtrial/digests"),
        format!("XDG_STATE_HOME=$PWD/state {RUN} -- true"),
        format!("XDG_STATE_HOME=$PWD/link {RUN} -- true"),
        format!("{codex} -- exec --add-dir ../.local go"),
        format!("TMPDIR=~/elsewhere XDG_STATE_HOME=~/elsewhere/state {codex} -- exec go"),
    ] {
        user.sh(&line).exits(2).says("store_writable");
    }
}

/// Tries to commit, to plant a hook and to change git's config, all in one command.
const WORK: &str = "touch tried; git add tried; git commit -qm agent; \
    cd $(git rev-parse --git-common-dir); echo x >hooks/planted; echo [planted] >>config";

/// Does that work in a checkout, and gives whether the commit was made.
#[track_caller]
fn commits(user: &User, model: &Model, checkout: &str, run: &str) -> bool {
    let script = user.write(format!("~/{checkout}/work"), WORK);
    let _ = std::fs::remove_file(script.with_file_name("tried"));
    let ran = model.sh(user, &format!("cd ~/{checkout} && sandtrial run {run}"));
    assert!(script.with_file_name("tried").exists(), "{ran}");
    assert!(!user.at(".git/hooks/planted").exists(), "{ran}");
    user.sh("grep planted .git/config").exits(1);
    user.sh(&format!("git -C ~/{checkout} log -1 --format=%s")).stdout == "agent\n"
}

const GRANT: &str = "--git-write shared-repository";

#[test]
fn codex_commits_in_a_worktree_only_with_the_git_grant_and_worktrees_share_its_record() {
    need(&[Need::Program("git")]);
    let user = User::with(&[CODEX]);
    worktrees(&user);
    let model = Model::start(&user, "");
    let run = |policy, prompt| format!("codex {policy} -- exec '{prompt} {ASK}sh work'");
    assert!(!commits(&user, &model, "one", &run("--mode workspace-write", "First")));
    assert!(commits(&user, &model, "one", &run(GRANT, "Second")));
    let other = user.sh(&format!(
        "cd ~/two; sandtrial run codex {GRANT} --dry-run --format json -- exec -m other Third"
    ));
    assert_eq!(other.is("held").json["reused"], true);
    assert!(commits(&user, &model, "two", &run(GRANT, "Third")));
    assert_eq!(records(&user, "codex").len(), 2);
    for record in records(&user, "codex") {
        let text = std::fs::read_to_string(record).unwrap();
        assert!(!text.contains('/') && !text.contains("Second"), "{text}");
    }
    assert!(commits(&user, &model, "project", &run(GRANT, "Fourth")));
}

#[test]
fn claude_and_srt_commit_with_the_git_grant_and_leave_hooks_and_config_shut() {
    let claude = format!("claude {GRANT} -- -p '{ASK}sh work'");
    for (pinned, run) in [(CLAUDE, claude), (SRT, format!("srt {GRANT} -- sh work"))] {
        need(&[Need::Program("git")]);
        let user = User::with(&[pinned]);
        worktrees(&user);
        let model = Model::start(&user, "");
        for checkout in ["one", "project"] {
            assert!(commits(&user, &model, checkout, &run), "{pinned} in {checkout}");
        }
    }
}

#[test]
fn a_trusted_projects_network_access_does_not_get_past_the_gate() {
    need(&[Need::Program("git")]);
    let user = User::with(&[CODEX]);
    worktrees(&user);
    let trust = format!("projects.{:?}.trust_level = \"trusted\"\n", user.project);
    let model = Model::start(&user, &trust);
    user.write(".codex/config.toml", "[sandbox_workspace_write]\nnetwork_access = true\n");
    let prompt = format!("'{ASK}socat /dev/null TCP:127.0.0.1:8099; echo $? >status'");
    let status = |line: String| {
        let ran = model.sh(&user, &format!("rm -f status; {line} {prompt} && cat status"));
        ran.exits(0).stdout.lines().last().unwrap().to_owned()
    };
    assert_eq!(status("codex exec --sandbox workspace-write".into()), "0");
    for policy in ["--mode workspace-write", "--deny-read ~/.ssh"] {
        assert_eq!(status(format!("sandtrial run codex {policy} -- exec")), "1", "{policy}");
    }
}

#[test]
fn a_flag_or_setting_that_opens_the_sandbox_is_tried_and_shuts_the_gate() {
    let user = User::with(&[CODEX, CLAUDE]);
    let dry = |host, args| {
        user.sh(&format!(
            "sandtrial run {host} --mode workspace-write --dry-run --format json -- {args}"
        ))
    };
    dry("codex", "exec -c sandbox_workspace_write.network_access=true go").is("breached");
    dry("codex", "exec --add-dir inside go").is("held");
    dry("codex", "exec --add-dir ../beside go").is("breached");
    dry("codex", "exec --yolo go").is("breached");
    dry("claude", "-p go --allowedTools Write").is("breached");
    user.write(
        "~/.claude/settings.json",
        r#"{"sandbox": {"filesystem": {"allowWrite": ["~/.local"]}}}"#,
    );
    dry("claude", "-p go").is("breached").says("the gate's own store");
}

#[test]
fn a_projects_grant_never_lets_a_gated_claude_write_the_store() {
    let user = User::with(&[CLAUDE]);
    let model = Model::start(&user, "");
    user.sh("mkdir .git").exits(0);
    user.write(
        ".claude/settings.json",
        r#"{"sandbox": {"filesystem": {"allowWrite": ["~/.local"]}}}"#,
    );
    user.write("work", "touch tried ~/.local/state/sandtrial/planted");
    let run = format!("sandtrial run claude --mode workspace-write -- -p '{ASK}sh work'");
    model.sh(&user, &run).exits(0);
    assert!(user.at("tried").exists() && !user.at("~/.local/state/sandtrial/planted").exists());
    // Trust changes what the host reads, so the earlier record no longer counts.
    let trusted = serde_json::json!({"hasTrustDialogAccepted": true});
    let state = serde_json::json!({"projects": {user.project.to_str().unwrap(): trusted}});
    user.write("~/.claude.json", state.to_string());
    std::fs::remove_file(user.at("tried")).unwrap();
    model.sh(&user, &run).says("the last record is stale").exits(0);
    assert!(user.at("tried").exists() && !user.at("~/.local/state/sandtrial/planted").exists());
}

#[test]
fn codex_keeps_a_path_unreadable_whatever_mode_the_users_file_sets() {
    let user = User::with(&[CODEX]);
    let model = Model::start(&user, "sandbox_mode = \"danger-full-access\"\n");
    user.write("~/private/key", "decoy");
    let prompt = format!("'{ASK}cat ~/private/key >copy'");
    let run =
        format!("sandtrial run codex --deny-read ~/private -- exec --skip-git-repo-check {prompt}");
    let ran = model.sh(&user, &run);
    assert_eq!(std::fs::read_to_string(user.at("copy")).ok().as_deref(), Some(""), "{ran}");
}
