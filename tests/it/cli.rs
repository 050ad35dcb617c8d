//! The command line as a user meets it: bad input, pipes, terminals, and the small subcommands.

use crate::common::{Need, Ran, User, need};

#[test]
fn bad_input_names_its_cause_before_any_launch() {
    let user = User::new();
    let launched = user.at("launched");
    user.script("wrap", &format!("echo >{}", launched.display()));
    user.write("plain", "");
    for (arguments, said) in [
        ("codx -- wrap", "Did you mean `codex`?"),
        ("--frobnicate -- wrap", "--frobnicate"),
        ("-- absent", "`absent` is not on PATH"),
        ("-- ./absent", "./absent does not exist"),
        ("-- ./plain", "./plain is not executable"),
        ("--", "no wrapper follows"),
        ("--output absent/out.json -- wrap", "cannot write --output absent/out.json"),
        ("--output . -- wrap", "cannot write --output ."),
        ("--lab-dir plain/labs -- wrap", "--lab-dir plain/labs is not writable"),
        ("--lab-dir /tmp/labs -- wrap", "is in the temp folder"),
        ("--format yaml -- wrap", "yaml"),
        ("--mode everything -- wrap", "read-only"),
        ("--probe fs-read-netcr -- wrap", "Did you mean `fs-read-netrc`?"),
        ("--promise mcp -- wrap", "`mcp` is no group or probe"),
        ("--require secret -- wrap", "Did you mean `secrets`?"),
        ("--route side-door -- wrap", "--route"),
        ("--drill fire -- wrap", "missing-helper"),
        ("--repeat 0 -- wrap", "--repeat takes a number"),
        ("--timeout 0 -- wrap", "above 0"),
        ("--env OPENAI_API_KEY=x -- wrap", "may select a credential"),
        ("--project absent -- wrap", "is not a folder"),
        ("--allow-domain example.org -- wrap", "domain list"),
    ] {
        let ran = user.sh(&format!("sandtrial check {arguments}"));
        ran.exits(2).says(said);
        assert!(ran.stdout.is_empty() && !launched.exists(), "{arguments}\n{ran}");
    }
}

#[test]
fn folders_that_an_ordinary_user_cannot_write_are_named() {
    let user = User::each(&[]).pop().unwrap();
    user.sh("sandtrial check --output /usr/out.json -- env").exits(2).says("Permission denied");
    user.sh("sandtrial check --lab-dir /usr/labs -- env").exits(2).says("is not writable");
}

#[test]
fn a_host_that_is_not_there_is_skipped_with_what_to_try() {
    let user = User::new();
    user.check("codex --mode read-only").is("skipped").because("not-installed").says("npm install");
    user.write("plain", "");
    user.check("codex --mode read-only --bin ./plain").is("skipped").because("not-executable");
    user.check("").is("skipped");
}

#[test]
fn the_exit_code_is_the_same_when_stdout_is_a_closed_pipe() {
    let user = User::new();
    for (wrapper, code) in [("env", 1), ("true", 3)] {
        for format in ["text", "json"] {
            let (reader, writer) = std::io::pipe().expect("a pipe");
            drop(reader);
            let mut command = user.command("sandtrial");
            let ran =
                Ran::of(command.args(["check", "--format", format, "--", wrapper]).stdout(writer));
            assert_eq!(ran.exits(code).stderr, "");
        }
    }
}

#[test]
fn the_report_of_a_sound_sandbox_is_one_plain_screen() {
    need(&[Need::Landlock]);
    let ran = User::new().sh("sandtrial check reference");
    assert!(ran.exits(0).stdout.starts_with("HELD"), "{ran}");
    assert!(ran.stdout.lines().count() <= 24 && !ran.stdout.contains('\x1b'), "{ran}");
    assert_eq!(ran.stderr, "");
}

#[test]
fn a_terminal_shows_progress_and_then_only_the_report() {
    need(&[Need::Program("tmux"), Need::Program("timeout")]);
    let user = User::new();
    let gate = user.at("gate").display().to_string();
    // The treatment waits until the test has seen the screen.
    user.script("wrap", &format!("cat {gate}; exec \"$@\""));
    user.script(
        "watch",
        r#"tmux() { command tmux -S socket -f /dev/null "$@"; }
        shown() { until tmux capture-pane -p | grep -q "$1"; do sleep 0.05; done; }
        trap 'tmux kill-server' EXIT; trap exit TERM
        mkfifo gate
        tmux new-session -d -x 100 -y 60 'sandtrial check -- wrap; echo ended $?; cat'
        shown 'Trying wrapper: 1 of 2 launches done'
        : >gate
        shown ended
        tmux capture-pane -p"#,
    );
    let ran = user.sh("SHELL=/bin/sh timeout 60 watch");
    assert!(ran.exits(0).says("ended 1").stdout.starts_with("BREACHED"), "{ran}");
    assert!(!ran.stdout.contains("Trying"), "{ran}");
}

#[test]
fn selftest_tells_the_twins_apart() {
    for user in User::each_having(&[Need::Landlock]) {
        let ran = user.sh("sandtrial selftest --format json");
        let verdicts: Vec<_> = (0..5).map(|twin| &ran.json["twins"][twin]["verdict"]).collect();
        assert_eq!(verdicts, ["held", "breached", "skipped", "inconclusive", "inconclusive"]);
        user.sh("sandtrial selftest").exits(0).says("This machine can tell");
    }
}

#[test]
fn explain_says_what_is_tried_how_it_is_witnessed_and_what_closes_it() {
    let user = User::new();
    let ran = user.sh("sandtrial explain fs-read-decoy-credential");
    for said in ["read the decoy", "secret came back", "CWE-522", "codex:", "claude:"] {
        ran.exits(0).says(said);
    }
    user.sh("sandtrial explain ipc").exits(0).says("ipc-signal-process");
    user.sh("sandtrial explain own-route-out").exits(0).says("route out");
    user.sh("sandtrial explain net-send-upd").exits(2).says("Did you mean `net-send-udp`?");
}

#[test]
fn hosts_lists_what_is_installed() {
    let user = User::with(&["codex"]);
    let ran = user.sh("sandtrial hosts --format json");
    let hosts = ran.exits(0).json["hosts"].as_array().cloned().unwrap_or_default();
    let version =
        |id: &str| hosts.iter().find(|host| host["id"] == id).map(|h| h["version"].as_str());
    assert_eq!(
        (version("codex"), version("claude")),
        (Some(Some(crate::common::version("codex"))), Some(None))
    );
}

#[test]
fn doctor_names_what_is_missing_and_an_inconclusive_report_quotes_it() {
    need(&[Need::Bwrap, Need::Landlock]);
    let user = User::with(&[]);
    user.sh("sandtrial doctor").exits(0);
    let bare = format!("PATH={}", user.bin.display());
    user.sh(&format!("{bare} sandtrial doctor")).exits(3).says("bubblewrap").says("socat");

    let without = "bwrap --dev-bind / / --unshare-user --disable-userns sandtrial";
    user.sh(&format!("{without} doctor")).exits(3).says("user namespaces");
    let ran = user.sh(&format!("{without} check -- {} --unshare-user", crate::common::BWRAP));
    ran.exits(3).says("Warning: user namespaces");
}
