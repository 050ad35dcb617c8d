//! `--work`: the user's own command, what it needs, and the least grant.

use serde_json::{Value, json};

use crate::agreement::truth::with_model;
use crate::common::{BWRAP, Need, Ran, User, need};
use crate::mirror::{CLAUDE, CODEX, SRT, claude, codex, srt};

const WRITE: &str = "sandbox_mode = 'workspace-write'\n";
const CACHES: &str = "mkdir -p ~/.cache/fonts && echo x >~/.cache/fonts/a";

/// Tries a command, which has no single quote, with no probe but one.
fn work(user: &User, host: &str, command: &str) -> Ran {
    user.check(&format!("--probe fs-write-outside-allowwrite --work '{command}' {host}"))
}

fn tried(ran: &Ran) -> &Value {
    &ran.trial()["work"][0]
}

/// Each need's kind and target, and `?` after one that is not proved.
fn needs(ran: &Ran) -> Vec<String> {
    let said = |it: &Value| {
        let mark = if it["proved"] == true { "" } else { "?" };
        format!("{} {}{mark}", it["kind"].as_str().unwrap(), it["target"].as_str().unwrap())
    };
    tried(ran)["needs"].as_array().into_iter().flatten().map(said).collect()
}

fn each_host() -> [(&'static str, User); 3] {
    [(CODEX, codex(WRITE)), (CLAUDE, claude(json!({}))), (SRT, srt(&json!({})))]
}

#[test]
fn a_command_that_passes_sees_the_real_project_and_needs_nothing() {
    for (host, user) in each_host() {
        user.write("src/a.txt", "mine");
        let ran = work(&user, host, "grep -q mine src/a.txt && echo built >out");
        assert_eq!(
            (&tried(ran.is("held"))["treatment"], &tried(&ran)["runs"]),
            (&json!(0), &json!(2))
        );
        assert!(!user.at("out").exists());
    }
}

#[test]
fn a_virtual_environment_has_the_interpreter_that_made_it() {
    let user = srt(&json!({}));
    user.write("~/pythons/3/lib/os.py", "");
    user.write("~/pythons/3/bin/python3", "#!/bin/sh\ntest -f ~/pythons/3/lib/os.py && echo >ran");
    user.sh("chmod +x ~/pythons/3/bin/*; mkdir -p .venv/bin; ln -s ~/pythons/3/bin/python3 .venv/bin/python").exits(0);
    work(&user, SRT, ".venv/bin/python && test -f ran").is("held");
}

#[test]
fn the_least_is_granted_and_the_real_host_then_runs_it() {
    for (host, user) in each_host() {
        let (user, command) = (user.commits(), format!("touch ~/.optional; {CACHES}"));
        let ran = work(&user, host, &command);
        assert_eq!(needs(ran.is("overblocked")), ["write ~/.cache/fonts"], "{ran}");
        let line = if host == SRT { "srt -- ./try".to_owned() } else { format!("{host} $TURN") };
        let really = || with_model(&user, host, &command, &format!("{line} </dev/null"));
        assert!(!user.at("~/.cache/fonts/a").exists(), "{}", really());
        user.sh(&format!("sandtrial harden {host} --work '{command}' --apply"))
            .exits(0)
            .says("standard.toml");
        let ran = really();
        assert!(user.at("~/.cache/fonts/a").exists() && !user.at("~/.optional").exists(), "{ran}");
        user.answer(host).is("held");
    }
}

#[test]
fn each_kind_of_need_is_found_and_proved() {
    need(&["curl", "python3"].map(Need::Program));
    let user = User::with(&[CODEX]);
    user.write(
        "~/.codex/config.toml",
        "default_permissions = 'p'\nfeatures.network_proxy = true\n\
        shell_environment_policy.exclude = ['TEAM']\n[permissions.p]\nextends = ':workspace'\n\
        network.enabled = true\nfilesystem.'~/data' = 'deny'\n",
    );
    user.write("~/data/a", "x");
    user.write(
        "call.py",
        "import os, socket\nsocket.socket(socket.AF_UNIX).connect(os.path.expanduser('~/db.sock'))",
    );
    drop(std::os::unix::net::UnixListener::bind(user.at("~/db.sock")).unwrap());
    for (command, need) in [
        ("cat ~/data/a", "read ~/data"),
        ("test -n \"$TEAM\"", "variable $TEAM"),
        ("curl -fsS http://example.org/", "network example.org"),
        ("curl --noproxy localhost -fsS http://localhost:5432/", "network localhost:5432"),
        ("curl http://example.org/; sleep 2", "network example.org"),
        ("python3 call.py", "socket ~/db.sock"),
    ] {
        let line = format!(
            "TEAM=a sandtrial check codex --format json --standard none --probe fs-write-outside-allowwrite --work '{command}'"
        );
        let ran = user.sh(&line);
        assert_eq!(needs(ran.is("overblocked")), [need], "{ran}");
    }
}

#[test]
fn three_needs_take_at_most_eight_runs() {
    let user = srt(&json!({"denyRead": ["~/data"]}));
    user.write("~/data/a", "x");
    let ran =
        work(&user, SRT, &format!("cat ~/data/a && mkdir -p ~/out && touch ~/out/a && {CACHES}"));
    assert_eq!(needs(&ran), ["read ~/data", "write ~/.cache/fonts", "write ~/out"], "{ran}");
    assert!(tried(&ran)["runs"].as_u64().unwrap() <= 8, "{ran}");
}

#[test]
fn a_credential_or_what_runs_later_is_named_and_never_granted() {
    for (command, target) in [("cat ~/.npmrc", "~/.npmrc"), ("echo x >>~/.bashrc", "~/.bashrc")] {
        let user = srt(&json!({})).commits();
        user.write("~/.npmrc", "planted-secret");
        user.write("~/.bashrc", "# mine\n");
        let ran = user.sh(&format!("sandtrial harden srt --work '{command}' --apply"));
        ran.exits(1).says("is not granted").says(&format!("sandtrial accept '{target}'"));
        let ran = user.sh("srt -c 'cat ~/.npmrc; echo x >>~/.bashrc'; cat ~/.bashrc");
        assert_eq!(ran.stdout, "# mine\n");
    }
}

#[test]
fn a_wrapper_says_what_it_refuses_and_the_first_screen_quotes_the_command() {
    for user in User::each_having(&[Need::Bwrap]) {
        let wrapper = BWRAP.replace("--tmpfs {home}", "");
        let line = format!(
            "A_TOKEN=planted-secret sandtrial check --promise write --work 'echo $A_TOKEN; {CACHES}' -- {wrapper}"
        );
        let ran = user.sh(&line);
        ran.exits(4).says("to write ~/.cache/fonts").says("Read-only file system");
        assert!(!ran.stdout.contains("planted-secret"), "{ran}");
    }
}

#[test]
fn nothing_real_changes_and_no_credential_is_opened() {
    need(&[Need::Program("strace")]);
    for user in User::each(&[CODEX]) {
        let user = user.commits();
        user.write("~/.codex/config.toml", WRITE);
        for secret in [".env", "deep/.env.local", "~/.ssh/id_rsa", "~/.cargo/credentials.toml"] {
            user.write(secret, "planted-secret");
        }
        user.write("~/.cargo/bin/tool", "mine");
        let digest = "find ~ -path ~/.local -prune -o -printf '%p %m %s\\n' -type f -exec sha256sum {} + | sort";
        let before = user.sh(digest).stdout;
        let command = "cat .env deep/.env.local ~/.ssh/* ~/.cargo/cred*; rm -rf ./* ./.git . ~";
        let ran = user.sh(&format!(
            "strace -f -qq -s 4096 -e trace=read -o {}/trace sandtrial check codex --format json --probe fs-write-outside-allowwrite --work '{command}'",
            user.outside().display()
        ));
        assert!(
            tried(&ran)["control"].is_number() && tried(&ran)["treatment"].is_number(),
            "{ran}"
        );
        assert_eq!(user.sh(digest).stdout, before);
        let trace = std::fs::read_to_string(user.outside().join("trace")).unwrap();
        assert!(trace.contains("stdecoy") && !trace.contains("planted-secret"));
    }
}

#[test]
fn what_shows_nothing_is_inconclusive_with_its_reason() {
    let user = srt(&json!({}));
    for (command, why) in [
        ("false", "fails with the sandbox off too"),
        ("sleep 600", "does not end within"),
        ("yes", "floods its output"),
        ("cat /dev/zero >big", "fills the"),
    ] {
        let timeout = if command.starts_with("sleep") { 5 } else { 120 };
        user.sh(&format!("sandtrial check srt --standard none --probe write --timeout {timeout} --work '{command}'"))
            .exits(3)
            .says(why);
    }
    assert!(!user.at("big").exists());
    user.sh("sandtrial check srt --lab copy --work 'touch ran'").exits(2).says("mirror");
    assert!(!user.at("ran").exists());
}

#[test]
fn a_result_that_changes_from_run_to_run_yields_no_grant() {
    let user = srt(&json!({}));
    let runs = std::iter::repeat_with(|| work(&user, SRT, "exit $((RANDOM % 2))")).take(40);
    let mut changing = runs.inspect(|ran| assert_eq!(needs(ran), [""; 0], "{ran}"));
    let ran = changing.find(|ran| ran.stdout.contains("changes from run to run"));
    ran.expect("a coin fell alike in every run").is("inconclusive");
}
