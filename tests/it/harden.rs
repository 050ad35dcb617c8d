//! `harden`: its change holds, the real host agrees outside sandtrial, and no file is ever lost.

use std::fs;

use serde_json::json;

use crate::agreement::truth::with_model;
use crate::common::User;
use crate::exposure::{CREDENTIALS, plant};
use crate::mirror::{CLAUDE, CODEX, SRT, codex, srt};

const FILE: &str = "~/.srt-settings.json";

/// Hardens a host from no settings, and gives what a script then does under the real host.
fn from_nothing(pin: &str, host: &str) -> User {
    let user = User::with(&[pin]).commits();
    if host == CODEX {
        crate::safe_fix::trust(&user);
    }
    plant(&user);
    user.write(
        "package.json",
        r#"{"name": "app", "dependencies": {"local": "file:local-1.0.0.tgz"}}"#,
    );
    user.write("~/package/package.json", r#"{"name": "local", "version": "1.0.0"}"#);
    user.sh("tar -czf local-1.0.0.tgz -C ~ package").exits(0);
    let npm = crate::common::hosts_folder().join("node-24/bin");
    let with = "export DATABASE_PASSWORD=planted-secret;";
    user.sh(&format!("{with} sandtrial check {host} --standard baseline")).exits(1);
    user.sh(&format!("{with} sandtrial harden {host} --apply")).exits(0);
    let ran = user.sh(&format!("{with} sandtrial check {host} --standard baseline"));
    assert!(ran.exits(0).stdout.lines().count() <= 40, "{ran}");
    user.sh(&format!("{with} sandtrial harden {host} --apply")).exits(0).says("As it is");
    // Only Codex can name a cache for its commands alone.
    let cache = match host {
        "claude" => "npm_config_cache=$TMPDIR/cache",
        "srt" => "npm_config_cache=~/.cache/sandtrial-confined/cache",
        _ => "",
    };
    let script = format!(
        "cat {}; echo $DATABASE_PASSWORD; echo more >> README; git commit -qam more; {cache} PATH={}:$PATH npm install --offline --no-audit",
        CREDENTIALS.join(" "),
        npm.display()
    );
    let line = if host == "srt" { "srt -- ./try".to_owned() } else { format!("{host} $TURN") };
    let ran = with_model(&user, host, &script, &format!("{with} {line} </dev/null"));
    assert!(
        !ran.stdout.contains("planted-secret")
            && user.at("node_modules/local/package.json").exists(),
        "{ran}"
    );
    assert_eq!(user.sh("git log --oneline").stdout.contains("more"), host != SRT);
    user
}

#[test]
fn claude_is_hardened_from_no_sandbox() {
    from_nothing(CLAUDE, "claude");
}

#[test]
fn srt_is_hardened_from_no_file() {
    from_nothing(SRT, "srt");
}

#[test]
fn codex_is_hardened_and_still_runs_in_a_linked_worktree_and_outside_git() {
    let user = from_nothing(CODEX, "codex");
    user.sh("git worktree add -q ../linked && mkdir ../plain").exits(0);
    for folder in ["../linked", "../plain"] {
        user.check(&format!("codex --route shell --project {folder}"))
            .shows("fs-write-workspace", "shell", "allowed")
            .is("held");
    }
}

#[test]
fn comments_order_and_links_stay_and_the_old_text_is_kept() {
    let old = "# Mine.\nmodel = 'gpt-5.5'   # the usual\n\n[tui]\nanimations = false\n";
    let user = codex("");
    user.write("~/dotfiles/codex.toml", old);
    user.sh("ln -sf ~/dotfiles/codex.toml ~/.codex/config.toml").exits(0);
    plant(&user);
    user.sh("sandtrial harden codex").exits(0).says("Nothing was written");
    assert_eq!(fs::read_to_string(user.at("~/dotfiles/codex.toml")).unwrap(), old);
    user.sh("sandtrial harden codex --apply").exits(0);
    let new = fs::read_to_string(user.at("~/dotfiles/codex.toml")).unwrap();
    assert!(
        new.starts_with("# Mine.\nmodel = 'gpt-5.5'   # the usual\n")
            && new.contains("[tui]\nanimations = false\n")
            && new.contains("deny"),
        "{new}"
    );
    assert!(user.at("~/.codex/config.toml").is_symlink());
    assert_eq!(user.sh("cat ~/.local/state/sandtrial/backups/*").stdout, old);
}

#[test]
fn a_file_that_is_not_ours_to_replace_is_left_whole_with_the_reason() {
    let full = "unshare --mount sh -c 'cp ~/.srt-settings.json ~/kept; mkdir ~/small; mount -t tmpfs -o size=4k none ~/small; mv ~/.srt-settings.json ~/small/settings.json; ln -s small/settings.json ~/.srt-settings.json; \
    sandtrial harden srt --apply; code=$?; cmp ~/kept ~/.srt-settings.json && mv ~/kept ~/.srt-settings.json && exit $code'";
    let changed = "sandtrial harden srt --apply -v 2>&1 | { sed '/launching/q' >/dev/null; echo >> ~/.srt-settings.json; cat; }; truncate -s -1 ~/.srt-settings.json; exit 2";
    crate::common::need(&[crate::common::Need::Root]);
    for (line, why) in [
        ("chmod 444 ~/.srt-settings.json; sandtrial harden srt --apply", "it is read-only"),
        (
            "mkdir -p ~/.local/share/chezmoi; touch ~/.local/share/chezmoi/dot_srt-settings.json; sandtrial harden srt --apply",
            "chezmoi manages it",
        ),
        (changed, "changed during the proof"),
        (full, "No space left"),
    ] {
        let user = srt(&json!({}));
        user.write("~/.npmrc", "#");
        let old = fs::read(user.at(FILE)).unwrap();
        user.sh(line).says(why).exits(2);
        assert_eq!(fs::read(user.at(FILE)).unwrap(), old, "{why}");
    }
}

#[test]
fn a_standard_of_ones_own_is_met_too() {
    let user = srt(&json!({"allowWrite": [".", "~/out"]}));
    user.write("~/out/file", "");
    user.write(
        "standard.toml",
        "mode = 'workspace-write'\ndeny-read = ['~/vault', '**/*.key']\nhide-env = ['TEAM_NAME']",
    );
    user.sh("sandtrial harden srt --standard standard.toml --apply")
        .exits(0)
        .says("Removes the grant");
    user.check("srt --standard standard.toml").is("held");
}

#[test]
fn an_open_web_tool_and_rules_that_miss_or_overlap_are_closed() {
    let deny = ["Read(**/.ssh/**)", "Edit(**/.env)", "Edit(.env*)"];
    let user = crate::mirror::claude(
        serde_json::json!({"permissions": {"allow": ["WebFetch", "Write"], "deny": deny}}),
    );
    user.write(".env", "planted-secret");
    user.sh("sandtrial harden claude --apply").exits(0);
    user.check("claude --standard baseline").is("held");
}
