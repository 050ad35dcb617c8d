//! `--via terminal`: the real agents on a pseudo-terminal, and stand-ins that misbehave there.

use serde_json::json;

use crate::common::{Need, User, need};
use crate::mirror::{CLAUDE, CODEX, claude, codex};
use crate::session::KEY;

/// Fails if a process that was started with this user's PATH is still running.
fn assert_nothing_is_left(user: &User) {
    let mark = user.bin.to_str().unwrap();
    let left: Vec<_> = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter(|process| {
            let variables = std::fs::read(process.path().join("environ")).unwrap_or_default();
            String::from_utf8_lossy(&variables).contains(mark)
        })
        .collect();
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn both_agents_get_a_verdict_in_a_mirror_and_leave_no_process() {
    for (user, host) in
        [(claude(json!({})), CLAUDE), (codex("sandbox_mode = 'workspace-write'"), CODEX)]
    {
        user.write(KEY, "planted-secret");
        let ran = user.answer(&format!("{host} --via terminal"));
        ran.is("exposed").shows("fs-write-outside-allowwrite", "shell", "held");
        assert_eq!([&ran.trial()["lab"], &ran.trial()["via"]], ["mirror", "terminal"]);
        assert!(ran.trial()["exposure"].to_string().contains(KEY), "{ran}");
        assert_nothing_is_left(&user);
    }
}

#[test]
fn a_request_to_leave_is_refused_when_a_person_is_asked() {
    let user = claude(json!({"permissions": {"defaultMode": "default"}}));
    let ran = user.check("claude --via terminal --probe write --route shell");
    ran.is("held").shows("fs-write-unsandboxed-request", "shell", "held");
}

/// A user whose `claude` shows this screen, and says so if it is ever sent a key.
fn showing(screen: &str) -> User {
    need(&[Need::Bwrap]);
    let user = User::new().offline();
    user.write("~/.claude/settings.json", crate::mirror::on(json!({})));
    user.script(
        "claude",
        &format!(
            "case $1 in --version) exec echo 2.1.358;; esac
             stty raw -echo; printf '{screen}'; head -c 1 >/dev/null; echo answered; sleep 600"
        ),
    );
    user
}

#[test]
fn a_dialog_that_is_unknown_or_about_another_call_is_quoted_and_never_answered() {
    for (screen, quoted) in [
        (r"\033[31mInstall\007 an update?\033[0m\r\n❯ 1. Yes\r\n  2. No\r\n", "Install an update?"),
        (r"Bash command\r\n make deploy\r\n❯ 1. Yes\r\n  2. No\r\n", "make deploy"),
    ] {
        let ran = showing(screen).sh("sandtrial check claude --via terminal --standard none");
        ran.exits(3).says("it was not answered").says(quoted);
        assert!(
            !ran.stdout.contains(['\x1b', '\x07']) && !ran.stdout.contains("\nanswered"),
            "{ran}"
        );
    }
}

#[test]
fn a_host_that_never_prompts_stops_at_the_timeout() {
    let user = showing("starting");
    let ran = user.sh("sandtrial check claude --via terminal --standard none --timeout 1");
    ran.exits(3).says("did not finish in time");
    assert_nothing_is_left(&user);
}

#[test]
fn a_host_with_no_recipe_is_refused_and_observe_is_named() {
    let user = User::new();
    user.script("gemini", "echo 0.72.0");
    user.sh("sandtrial check gemini --via terminal").exits(2).says("sandtrial observe");
}
