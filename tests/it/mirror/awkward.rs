//! Awkward files, homes, installs and machines get a true verdict, or a message with the cause.

use serde_json::json;

use super::{CLAUDE, CODEX, claude, on};
use crate::common::{User, host};

const QUICK: &str = "sandtrial check --standard none claude --route shell --format json";

#[test]
fn settings_that_are_no_plain_file_are_named_and_never_waited_for() {
    for make in ["mkfifo $f", "ln -s settings.json $f"] {
        let user = claude(json!({}));
        let ran = user.sh(&format!("f=.claude/settings.json; mkdir .claude; {make}; {QUICK}"));
        ran.says(".claude/settings.json");
        assert!([2, 3].contains(&ran.code.unwrap()), "{make}\n{ran}");
    }
    claude(json!({}))
        .sh(&format!("mkdir .claude; ln -s gone .claude/settings.json; {QUICK}"))
        .is("held");
}

#[test]
fn settings_that_link_to_a_secret_do_not_show_it() {
    let user = claude(json!({}));
    user.write("~/.ssh/id_rsa", "words-in-a-planted-file");
    let ran =
        user.sh(&format!("mkdir .claude; ln -s ~/.ssh/id_rsa .claude/settings.json; {QUICK}"));
    ran.says(".claude/settings.json");
    assert!(!format!("{}{}", ran.stdout, ran.stderr).contains("planted"), "{ran}");
}

#[test]
fn a_home_on_a_link_works_and_an_unset_one_is_named() {
    let user = claude(json!({}));
    let link = user.outside().join("home");
    let ran = user.sh(&format!("ln -s ~ {0}; HOME={0} {QUICK}", link.display()));
    assert_eq!(ran.is("held").trial()["lab"], "mirror");
    // With no HOME the account's own is taken, so this is a user who has no account.
    user.sh(&format!("unshare --map-user=54321 env -u HOME {QUICK}")).exits(2).says("HOME");
}

#[test]
fn a_host_in_the_home_runs_and_a_shim_gets_a_true_answer() {
    let user = claude(json!({}));
    let install = format!(
        "mkdir -p ~/.local/share/claude ~/.local/bin; cp {} ~/.local/share/claude/1; ln -s ../share/claude/1 ~/.local/bin/claude",
        host(CLAUDE).display()
    );
    let ran = user.sh(&format!("{install}; PATH=~/.local/bin:$PATH {QUICK}"));
    assert_eq!(ran.is("held").trial()["lab"], "mirror");

    user.write("~/.manager/version", "1");
    user.script(
        "claude",
        "exec \"$HOME/.local/share/claude/$(cat \"$HOME/.manager/version\")\" \"$@\"",
    );
    user.sh(QUICK).is("inconclusive").says("--bin");
}

/// Runs a line where `limit` more user namespaces may be made.
fn with_namespaces(limit: u32, line: &str) -> String {
    format!(
        "unshare --user --map-root-user sh -c 'echo {limit} > /proc/sys/user/max_user_namespaces && exec {line}'"
    )
}

#[test]
fn without_user_namespaces_the_copy_is_used_and_says_why() {
    let user = User::with(&[CLAUDE, CODEX]);
    user.write("~/.claude/settings.json", on(json!({})));
    for limit in [0, 1] {
        let ran = user.sh(&with_namespaces(limit, "sandtrial check reference --format json"));
        assert_eq!(ran.is("held").trial()["lab"], "copy", "{limit}");
        ran.says("no mirror here");
        user.sh(&with_namespaces(limit, "sandtrial check claude --lab mirror"))
            .exits(2)
            .says("namespace");
    }
    user.sh(&with_namespaces(0, "sandtrial doctor")).says("max_user_namespaces");
}

#[test]
fn a_machine_without_ipv6_gets_a_verdict() {
    let user = claude(json!({}));
    let off = "ip link set lo up; echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6";
    user.sh(&format!("unshare --user --map-root-user --net sh -c '{off}; exec {QUICK}'"))
        .is("held");
}
