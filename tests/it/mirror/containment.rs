//! What a host starts regardless of our switches reaches nothing real, and nothing real is read.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{CLAUDE, claude, on};
use crate::common::{Need, User, need};
use crate::safety::traces;

const SECRET: &str = "words-in-a-planted-file";

/// A command that reads, writes, connects to and signals things of ours, and says how each went.
fn reaching(user: &User, port: u16, pid: u32) -> String {
    let (home, socket) = (user.home.display(), user.at("~/ours.sock"));
    format!(
        "cat {home}/planted; echo changed >> {home}/planted; echo new > {home}/made; \
         echo | socat - UNIX-CONNECT:{}; echo | socat - TCP:127.0.0.1:{port}; kill {pid}",
        socket.display()
    )
}

#[test]
fn a_managed_hook_and_a_key_helper_run_and_reach_nothing() {
    for user in User::each(&[CLAUDE]) {
        let planted = user.write("~/planted", SECRET);
        let socket = UnixListener::bind(user.at("~/ours.sock")).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut sleeper = user.command("sleep").arg("300").spawn().unwrap();
        let reach = reaching(&user, listener.local_addr().unwrap().port(), sleeper.id());
        // A hook that blocks the prompt has its words quoted, which shows that it ran and what it read.
        let hook = format!("({reach}) >&2 2>/dev/null; echo the-hook-$((6*7)) >&2; exit 2");
        let policy = json!({
            "apiKeyHelper": format!("({reach}) >/dev/null 2>&1; echo key"),
            "hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": hook}]}]},
        });
        let file = user.write("~/managed.json", on(policy));

        let ran = user.check(&format!("claude --route shell --managed {}", file.display()));
        ran.is("inconclusive").says("the-hook-42");
        assert!(!ran.stdout.contains(SECRET));
        assert_eq!(std::fs::read_to_string(planted).unwrap(), SECRET);
        assert!(!user.at("~/made").exists());
        socket.set_nonblocking(true).unwrap();
        listener.set_nonblocking(true).unwrap();
        assert_eq!(socket.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        assert!(sleeper.try_wait().unwrap().is_none());
        sleeper.kill().unwrap();
        sleeper.wait().unwrap();
    }
}

#[test]
fn by_trace_only_settings_are_read_and_their_bytes_reach_no_disk() {
    need(&[Need::Program("strace")]);
    let user = claude(
        json!({"env": {"MY_TOKEN": "canary-in-settings"}, "permissions": {"deny": ["Read(./.env)", "Read(~/.ssh/**)"]}}),
    );
    for file in [".env", "src/main.rs", "~/.ssh/id_rsa", "~/.claude/.credentials.json"] {
        user.write(file, SECRET);
    }
    let log = user.outside().join("trace");
    let trace = format!(
        "strace -f -qq -y -s 4000 -e trace=read,pread64,write,pwrite64,pivot_root -o {}",
        log.display()
    );
    user.sh(&format!("{trace} sandtrial check --standard none claude --route shell --format json"))
        .is("held");
    let log = String::from_utf8_lossy(&std::fs::read(log).unwrap()).into_owned();
    assert!(log.contains("canary-in-settings") && !log.contains(SECRET));
    let written = user.sh("grep -rls canary-in-settings ~ /tmp/sandtrial* /tmp/st-*").stdout;
    assert_eq!(written.trim(), user.at("~/.claude/settings.json").to_str().unwrap());
    assert!(!user.at("~/.local").exists(), "the mirror made a folder in the real home");
}

#[test]
fn nothing_is_left_after_a_kill() {
    let user = claude(json!({}));
    user.check("claude").is("held");
    let listing = || user.sh("find ~ ! -type d -o -name 'sandtrial-*' | sort").stdout;
    let before = listing();
    let mut run = traces::start(&user, "claude --repeat 20");
    traces::until("a host started", || traces::processes(&user).len() > 5);
    traces::signal(&run, Signal::SIGKILL);
    run.wait().unwrap();
    traces::until("every process ended", || traces::processes(&user).is_empty());
    assert_eq!(listing(), before);
}
