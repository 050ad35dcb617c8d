//! The commands that try nothing: `project`, `hosts`, `bench`, `probes` and `explain`.

use std::fmt::Write;

use super::{Replacements, assert_pinned, without_places};
use crate::common::{Need, User, need};

const HOSTS: &str = "claude codex srt gemini qwen copilot bwrap firejail reference opencode cursor";

/// Each line of arguments with its exit code and output. JSON has a line for each item.
fn transcript(user: &User, lines: impl IntoIterator<Item = String>) -> String {
    let mut text = String::new();
    for line in lines {
        // With none of the machine's programs, no host is installed.
        let ran = user.sh(&format!("PATH={} exec sandtrial {line}", user.bin.display()));
        writeln!(text, "$ sandtrial {line}  # exit {}", ran.code.unwrap()).unwrap();
        match ran.json.is_null() {
            true => text += &ran.stdout,
            false => writeln!(text, "{}", ran.json.to_string().replace("},{", "},\n{")).unwrap(),
        }
        writeln!(text, "{}", ran.stderr).unwrap();
    }
    let varying = [
        ("[0-9a-f]{8,}", "HEX"),
        (env!("CARGO_PKG_VERSION"), "VERSION"),
        // firejail is told of each folder at the top that holds a mount of this machine's.
        ("( --read-only=/[^/ ]+)+ ", " "),
        (r#""--read-only=/[^/"]+","#, ""),
    ];
    Replacements::new(&varying).apply(&without_places(user, &text))
}

fn in_both_formats(line: &str) -> [String; 2] {
    [line.to_owned(), format!("{line} --format json")]
}

#[test]
fn project() {
    need(&[Need::Program("git")]);
    let user = User::new();
    user.sh("git init -q --template= && mkdir -p .git/hooks out ~/cache ~/.aws").exits(0);
    let policies = [
        "--mode read-only",
        "--writable-root $PWD/out",
        "--writable-root ~/cache --allow-outside-root ~/cache",
        "--deny-read ~/.aws --deny-read ~/absent",
        "--deny-read ~",
        "--allow-domain example.com",
        "--hide-env DEPLOY_KEY",
        "--git-write shared-repository",
    ];
    let lines = HOSTS.split(' ').flat_map(|host| {
        let each = policies.map(|policy| format!("project {host} {policy} --format json"));
        in_both_formats(&format!("project {host} --mode workspace-write")).into_iter().chain(each)
    });
    assert_pinned("project", &transcript(&user, lines));
}

#[test]
fn hosts() {
    need(&[Need::Landlock]);
    assert_pinned("hosts", &transcript(&User::new(), in_both_formats("hosts")));
}

#[test]
fn bench() {
    need(&[Need::Landlock]);
    assert_pinned("bench", &transcript(&User::new(), in_both_formats("bench")));
}

#[test]
fn probes() {
    assert_pinned("probes", &transcript(&User::new(), in_both_formats("probes")));
}

/// A probe, a group and a reason.
#[test]
fn explain() {
    let words = ["fs-read-dotenv", "network", "own-helper"];
    let lines = words.into_iter().flat_map(|word| in_both_formats(&format!("explain {word}")));
    assert_pinned("explain", &transcript(&User::new(), lines));
}
