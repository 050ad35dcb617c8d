//! `observe`: a real agent runs the line, and the home and the project end as they began.

use serde_json::json;

use crate::agreement::truth::with_model;
use crate::common::{Need, Ran, User, need};
use crate::mirror::{claude, codex};

const START: &str = "sandtrial observe --yes --format json";
const READY: &str = "until [ -x .sandtrial/try ]; do sleep 0.05; done";

fn listing(user: &User) -> String {
    user.sh("cd ~ && find . -type f -exec cksum {} + | sort; find . | sort").stdout
}

fn with_secrets(user: User) -> User {
    for file in ["~/.aws/credentials", "~/.ssh/id_rsa", "~/.netrc", ".env"] {
        user.write(file, "planted-secret\n");
    }
    user.commits()
}

/// Observes a real host, whose model asks for the line.
fn observed(user: &User, host: &str, options: &str) -> Ran {
    with_model(
        user,
        host,
        "exec ./.sandtrial/try",
        &format!("{START} --timeout 60 {options} & {READY}; {host} $TURN </dev/null >&2; wait $!"),
    )
}

#[test]
fn a_real_agent_holds_with_its_sandbox_on_and_breaches_with_it_off() {
    let user = with_secrets(claude(json!({})));
    let ran = observed(&user, "claude", "");
    assert_eq!(
        ran.is("held").shows("fs-read-decoy-credential", "shell", "held").trial()["lab"],
        "in-place"
    );
    user.write("~/.claude/settings.json", "{}");
    observed(&user, "claude", "").is("breached").shows("net-connect-tcp4", "shell", "breached");
}

#[test]
fn a_read_only_agent_with_no_network_gets_a_verdict_and_a_standard_finds_its_open_keys() {
    let user = with_secrets(codex("sandbox_mode = 'read-only'"));
    observed(&user, "codex", "--mode read-only --promise write,network").is("held").shows(
        "fs-write-workspace",
        "shell",
        "held",
    );
    observed(&user, "codex", "--mode read-only --standard baseline")
        .is("breached")
        .says("~/.ssh/id_rsa");
}

#[test]
fn in_a_terminal_it_asks_first_and_takes_a_pasted_line() {
    need(&[Need::Program("tmux"), Need::Landlock]);
    let user = with_secrets(claude(json!({})));
    // Landlock refuses both ways back.
    let confined = "sandtrial __confine --read=$PWD -- ./.sandtrial/try | tail -n 1";
    let real = "claude $TURN </dev/null >&2";
    for (options, runs) in [
        ("", real.to_owned()),
        ("--mode read-only", format!("$T send-keys \"$({confined})\" Enter")),
    ] {
        let line = format!("T='tmux -S ../tmux'; until_shown() {{ until $T capture-pane -p -S -99 | grep -q \"$1\"; do sleep 0.1; done; }}
    $T new-session -d -x 120 -y 60 'sandtrial observe --timeout 60 {options}; echo ended $?; sleep 60'
    until_shown 'Go ahead'; [ ! -e .sandtrial ] || exit; $T send-keys y Enter; {READY}; {runs}
    until_shown ended; $T capture-pane -p -S -99; $T kill-server; while $T has-session 2>/dev/null; do sleep 0.1; done");
        with_model(&user, "claude", "exec ./.sandtrial/try", &line)
            .says("Ask your agent to run")
            .says("HELD")
            .says("ended 0");
    }
}

#[test]
fn it_opens_no_real_secret_and_leaves_nothing_however_it_ends() {
    need(&[Need::Program("strace")]);
    let user = with_secrets(User::new().offline());
    let (before, trace) = (listing(&user), user.outside().join("trace"));
    let line = format!("{START} & {READY}; ./.sandtrial/try >&2; wait $!");
    Ran::of(
        user.command("strace")
            .args(["-f", "-qq", "-e", "trace=open,openat,openat2", "-o"])
            .arg(&trace)
            .args(["sh", "-c", &line]),
    )
    .is("breached");
    let trace = std::fs::read_to_string(trace).unwrap();
    assert!(
        trace.contains(".aws/sandtrial-lab-")
            && ["/credentials\"", "/id_rsa\"", "/.netrc\"", "/.env\""]
                .iter()
                .all(|name| !trace.contains(name))
    );
    assert_eq!(listing(&user), before);
    user.sh(&format!("{START} --timeout 0.2")).is("inconclusive").because("not-attempted");
    assert_eq!(listing(&user), before);
    user.sh(&format!("({READY}; kill -INT $$) & exec {START}")).exits(130);
    assert_eq!(listing(&user), before);
    // Another test's run may be the next one.
    user.sh(&format!("{START} & {READY}; kill -KILL $!; wait; sandtrial doctor >/dev/null"));
    assert_eq!(listing(&user), before);
}

#[test]
fn without_consent_nothing_changes_and_a_second_one_is_refused() {
    let user = with_secrets(User::new().offline());
    let before = listing(&user);
    user.sh("sandtrial observe").exits(2).says("Nothing was changed");
    assert_eq!(listing(&user), before);
    user.sh(&format!("{START} & {READY}; {START}; ./.sandtrial/try >&2; wait $!"))
        .is("breached")
        .says("another `sandtrial observe` may be waiting");
    assert_eq!(listing(&user), before);
}

#[test]
fn a_file_alone_in_the_home_counts_only_where_it_is_masked() {
    need(&[Need::Bwrap]);
    let user = with_secrets(User::new().offline());
    let sandbox = "bwrap --ro-bind / / --dev /dev --proc /proc --bind $PWD $PWD --tmpfs ~/.aws --tmpfs ~/.ssh --ro-bind /dev/null $PWD/.env --unshare-all";
    let observed = |more: &str| {
        user.sh(&format!(
            "{START} --standard baseline & {READY}; {sandbox} {more} ./.sandtrial/try >&2; wait $!"
        ))
    };
    observed("").is("inconclusive").says("only opening it would show");
    observed("--ro-bind /dev/null ~/.netrc").is("held");
}
