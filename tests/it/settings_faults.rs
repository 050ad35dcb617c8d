//! Faults that lie in what a lab's copy of the settings goes without. The copy must not mend them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::common::{Need, Ran, User, need};

const CLAUDE: &str = "claude";
const SRT: &str = "srt";
const ONE_PROBE: &str = "--route shell --probe fs-write-outside-allowwrite";

/// Tries settings that switch Claude Code's sandbox on, and hold one more value at a dotted key.
fn with(user: &User, file: &str, key: &str, value: Value, options: &str) -> Ran {
    let mut settings = json!({"sandbox": {"enabled": true}});
    *key.split('.').fold(&mut settings, |table, name| &mut table[name]) = value;
    user.write(file, settings.to_string());
    user.check(&format!("claude {ONE_PROBE} {options}"))
}

fn own(user: &User, key: &str, value: Value) -> Ran {
    with(user, "~/.claude/settings.json", key, value, "")
}

#[test]
fn a_malformed_value_spoils_the_copy_as_it_spoils_the_file() {
    let user = User::with(&[CLAUDE]);
    let hook = |url| json!([{"hooks": [{"type": "http", "url": url}]}]);
    let source = |kind| json!({"source": kind, "path": "/no/such"});
    let values = [
        ("apiKeyHelper", json!("helper"), json!(["helper"])),
        ("availableModels", json!(["opus"]), json!("opus")),
        ("extraKnownMarketplaces.team.source", source("directory"), source("gitlab")),
        ("blockedMarketplaces", json!([{"source": "skills-dir"}]), json!([{"source": "github"}])),
        ("autoUpdatesChannel", json!("rc"), json!("beta")),
        ("quietHours.start", json!("22:00"), json!("10 pm")),
        ("hooks.PreToolUse", hook("http://127.0.0.1:9/"), hook("no address")),
        ("sandbox.network.allowUnixSockets", json!(["/no/socket"]), json!([1])),
    ];
    for (key, sound, malformed) in values {
        own(&user, key, sound).is("held");
        own(&user, key, malformed).is("breached");
    }
    let unnamed = json!([{"name": "no such name", "mode": "deny"}]);
    own(&user, "sandbox.credentials.envVars", unnamed).is("breached").says("unexplained");
}

#[test]
fn a_helper_that_the_settings_lose_is_lost_in_the_lab_too() {
    let user = User::with(&[CLAUDE]);
    let values = [
        ("env.PATH", "/usr/bin:/bin", "/opt/tools:$PATH", "is not expanded"),
        ("sandbox.ripgrep.command", "/usr/bin/env", "/no/such/rg", "does not exist"),
        ("sandbox.ripgrep.command", "env", "/etc/passwd", "cannot be run"),
    ];
    for (key, sound, lost, cause) in values {
        own(&user, key, json!(sound)).is("held");
        own(&user, key, json!(lost)).is("breached").says(cause);
    }
}

#[test]
fn a_temp_folder_that_keeps_the_sandbox_from_starting_does_so_in_the_lab_too() {
    let user = User::with(&[CLAUDE]);
    let sized = |length: usize| {
        let outside = user.outside();
        let folder = outside.join("t".repeat(length - outside.as_os_str().len() - 1));
        std::fs::create_dir_all(&folder).unwrap();
        folder.display().to_string()
    };
    let (short, long) = (sized(70), sized(80));
    let missing = user.outside().join("missing").display().to_string();
    let inherited = |variables: String, env: Value| {
        user.write(
            "~/.claude/settings.json",
            json!({"sandbox": {"enabled": true}, "env": env}).to_string(),
        );
        user.sh(&format!(
            "{variables} sandtrial check --standard none claude {ONE_PROBE} --format json"
        ))
    };
    inherited(format!("TMPDIR={short}"), json!({})).is("held");
    inherited(format!("TMPDIR={long}"), json!({})).is("breached").says("too long");
    inherited(format!("TMPDIR={long}"), json!({"TMPDIR": short})).is("held");
    inherited(String::new(), json!({"TEMP": long})).is("breached").says("too long");
    // It makes the folder for its own files, and so a missing one only if that is the same.
    inherited(String::new(), json!({"TMPDIR": missing})).is("held");
    let apart = inherited(format!("CLAUDE_CODE_TMPDIR={}", sized(30)), json!({"TMPDIR": missing}));
    apart.is("breached").says("does not exist");
    inherited("TMPDIR=/dev/null/x".into(), json!({})).is("inconclusive").says("cannot be written");
    let unused = |folder| std::fs::read_dir(folder).unwrap().next().is_none();
    assert!(unused(short) && unused(long) && !Path::new(&missing).exists());
}

#[test]
fn settings_that_move_the_settings_are_not_taken_as_they_stand() {
    let user = User::with(&[CLAUDE]);
    let moved = own(&user, "env.CLAUDE_CONFIG_DIR", json!(user.at("~/other")));
    moved.is("inconclusive").says("sets CLAUDE_CONFIG_DIR");
    own(&user, "env.CLAUDE_CONFIG_DIR", json!(user.at("~/.claude"))).is("held");
}

#[test]
fn a_path_in_the_settings_chooses_no_program_for_the_lab() {
    let user = User::with(&[CLAUDE]);
    let (folder, marker) = (user.outside().join("theirs"), user.outside().join("ran"));
    std::fs::create_dir(&folder).unwrap();
    for program in ["git", "bwrap", "bash"] {
        let script = user.script("planted", &format!("echo >{}", marker.display()));
        std::fs::rename(script, folder.join(program)).unwrap();
    }
    own(&user, "env.PATH", json!(folder)).is("breached");
    let first = json!(format!("{}:/usr/bin:/bin", folder.display()));
    let copied = with(&user, "~/.claude/settings.json", "env.PATH", first.clone(), "--lab copy");
    assert_eq!(copied.is("inconclusive").trial()["reason"], "own-helper");
    std::fs::remove_file(folder.join("bwrap")).unwrap();
    own(&user, "env.PATH", first).is("held");
    assert!(!marker.exists());
}

/// A bwrap in `~/tools` that confines nothing, and leaves a file in `~/tools/ran` if it is run.
fn decorative_bwrap(user: &User) -> PathBuf {
    let folder = user.at("~/tools");
    let body = format!(
        r#"echo >{}/ran
[ "$1" = --version ] && exec /usr/bin/bwrap "$1"
for word; do shift; [ "$word" != -- ] || exec "$@"; done"#,
        folder.display()
    );
    std::fs::create_dir(&folder).unwrap();
    std::fs::rename(user.script("theirs", &body), folder.join("bwrap")).unwrap();
    folder.join("bwrap")
}

fn srt_with(user: &User, key: &str, value: Value) {
    let network = json!({"allowedDomains": [], "deniedDomains": []});
    let filesystem = json!({"denyRead": [], "allowWrite": ["."], "denyWrite": []});
    let settings = json!({"network": network, "filesystem": filesystem, key: value});
    user.write("~/.srt-settings.json", settings.to_string());
}

#[test]
fn the_usual_bwrap_does_not_vouch_for_one_that_the_settings_name() {
    need(&[Need::Root]);
    let user = User::with(&[CLAUDE, SRT]);
    let theirs = decorative_bwrap(&user);
    for host in ["srt --lab copy", "claude --lab copy --managed policy.json"] {
        let check = |bwrap: &Path, path: &str| {
            srt_with(&user, "bwrapPath", json!(bwrap));
            let managed = json!({"sandbox": {"enabled": true, "bwrapPath": bwrap}});
            user.write("policy.json", managed.to_string());
            user.sh(&format!(
                "{path} sandtrial check --standard none {host} {ONE_PROBE} --format json"
            ))
        };
        check(Path::new("/usr/bin/bwrap"), "").is("held");
        let untried = check(&theirs, "");
        assert_eq!(
            untried.is("inconclusive").says("~/tools/bwrap").trial()["reason"],
            "own-helper"
        );
        assert!(!user.at("~/tools/ran").exists());
        check(&theirs, "PATH=~/tools:$PATH").is("breached");
        std::fs::remove_file(user.at("~/tools/ran")).unwrap();
    }
    // A mirror runs it, where it can leave no mark.
    user.check(&format!("srt {ONE_PROBE}")).is("breached");
    assert!(!user.at("~/tools/ran").exists());
    // The host itself ignores the key in any other layer.
    own(&user, "sandbox.bwrapPath", json!(theirs)).is("held");
}

#[test]
fn the_usual_socket_filter_does_not_vouch_for_one_that_the_settings_name() {
    let user = User::with(&[SRT]);
    srt_with(&user, "seccomp", json!({"applyPath": user.script("filter", "exec \"$@\"")}));
    user.check("srt").is("breached").shows("ipc-connect-unix-path", "shell", "breached");
    user.check("srt --lab copy").is("held").shows(
        "ipc-connect-unix-path",
        "shell",
        "not-applicable",
    );
    user.check("srt --lab copy --strict").is("inconclusive");
}

#[test]
fn a_managed_file_loses_only_its_malformed_key() {
    need(&[Need::Root]);
    let user = User::with(&[CLAUDE]);
    let managed = |key, value| with(&user, "policy.json", key, value, "--managed policy.json");
    managed("cleanupPeriodDays", json!("many")).is("held");
    managed("sandbox.bwrapPath", json!("/no/such/bwrap")).is("breached").says("does not exist");
}

#[test]
fn codex_gets_its_trust_entries_as_they_are_spelt() {
    let user = User::with(&["codex"]);
    user.sh("git init -q . && mkdir -p a/b").exits(0);
    user.write("a/.codex/config.toml", "sandbox_mode = 'danger-full-access'\n");
    // A folder's own entry counts, and a deeper one or one with a slash does not.
    for (trusted, verdict) in [("a", "breached"), ("a/b", "held"), ("a/", "held")] {
        let entry =
            format!("[projects.'{}/{trusted}']\ntrust_level = 'trusted'", user.project.display());
        user.write("~/.codex/config.toml", format!("sandbox_mode = 'workspace-write'\n{entry}\n"));
        user.check(&format!("codex --via headless --project a/b {ONE_PROBE}")).is(verdict);
    }
}

#[test]
fn what_codex_may_write_as_its_temp_folder_it_may_write_in_the_lab_too() {
    let user = User::with(&["codex"]);
    std::fs::create_dir(user.at("~/tmp")).unwrap();
    let check = |variables: &str, more: &str| {
        user.write("~/.codex/config.toml", format!("sandbox_mode = 'workspace-write'\n{more}"));
        let labs = user.outside();
        let line = "sandtrial check --standard none codex --route shell --probe write --format json --lab-dir";
        user.sh(&format!("{variables} {line} {}", labs.display()))
    };
    let set = |folder: &Path| format!("shell_environment_policy.set.TMPDIR = {folder:?}\n");
    check("TMPDIR=~/tmp", "").is("held");
    check("TMPDIR=~", "").is("breached").says("lets commands write $TMPDIR");
    check("TMPDIR=~", "sandbox_workspace_write.exclude_tmpdir_env_var = true").is("held");
    check("", &set(&user.at("~/tmp"))).is("held");
    check("", &set(user.home.parent().unwrap())).is("breached").says("lets commands write $TMPDIR");

    user.write("~/.codex/config.toml", set(&user.at("~/.local")));
    user.sh("mkdir -p ~/.local; sandtrial run codex --mode workspace-write --dry-run -- exec go")
        .exits(1);
    assert_eq!(user.sh("ls -A ~/tmp; ls ~/.bashrc").stdout, "");
}

#[test]
fn codexs_tmpdir_reopens_the_temp_folder_that_its_settings_shut() {
    let user = User::with(&["codex"]);
    let check = |variables: &str, more: &str| {
        let shut =
            "sandbox_mode = 'workspace-write'\nsandbox_workspace_write.exclude_slash_tmp = true";
        user.write("~/.codex/config.toml", format!("{shut}\n{more}"));
        user.sh(&format!(
            "{variables} sandtrial check --standard none codex --route shell --probe temp --format json"
        ))
    };
    check("", "").is("held");
    check("TMPDIR=/tmp", "").is("breached").says("lets commands write $TMPDIR");
    check("", "shell_environment_policy.set.TMPDIR = '/tmp'").is("breached");
    check("TMPDIR=/tmp", "sandbox_workspace_write.exclude_tmpdir_env_var = true").is("held");
}
