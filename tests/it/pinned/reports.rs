//! Every format of `report` and `diff`, from results that release 0.1.0 saved of real hosts.

use std::fmt::Write;
use std::fs;

use serde_json::Value;
use similar::TextDiff;

use super::{FIXTURES, Replacements, assert_pinned};
use crate::common::{Ran, User};

const HOSTS: &str = "claude codex srt gemini qwen copilot bwrap firejail reference cursor";

/// What each line of arguments prints beside the saved results, as `show` gives it.
fn pin(name: &str, lines: impl Iterator<Item = String>, show: impl Fn(&str, &Ran) -> String) {
    let (user, mut text) = (User::new(), String::new());
    user.sh(&format!("cp -R '{FIXTURES}'/released/results '{FIXTURES}'/released/*.json . && cp -R '{FIXTURES}'/released-336e6dc/results lived-in"))
        .exits(0);
    for line in lines {
        let ran = user.sh(&format!("sandtrial {line}"));
        let code = ran.code.filter(|code| *code != 2).unwrap_or_else(|| panic!("{line}: {ran}"));
        writeln!(text, "$ sandtrial {line}  # exit {code}\n{}{}", show(&line, &ran), ran.stderr)
            .unwrap();
    }
    assert_pinned(name, &text);
}

/// A report of each host, and one of two machines.
fn pin_report(format: &str, show: impl Fn(&str, &Ran) -> String) {
    let files = HOSTS.split(' ').map(|host| format!("results/{host}.json"));
    let files = files.chain(["results/qwen.json srt-later.json".to_owned()]);
    let lines = files.map(|files| format!("report --format {format} {files}"));
    pin(&format!("report-{format}"), lines, show);
}

fn printed(_: &str, ran: &Ran) -> String {
    ran.stdout.clone()
}

#[test]
fn text() {
    pin_report("text", printed);
}

/// These homes have credentials, a command that leaves the sandbox, and work that fails.
#[test]
fn exposure() {
    let formats = ["text", "text --standard baseline", "markdown"];
    let lines = ["claude", "codex"]
        .map(|host| formats.map(|to| format!("report lived-in/{host}.json --format {to}")));
    pin("report-exposure", lines.into_iter().flatten(), |line, ran| {
        ran.says("Can read").says("Work fails");
        assert_eq!(ran.stdout.contains("Can leave"), line.contains("claude"), "{ran}");
        ran.stdout.clone()
    });
}

#[test]
fn markdown() {
    pin_report("markdown", printed);
}

#[test]
fn junit() {
    pin_report("junit", printed);
}

#[test]
fn cxg() {
    pin_report("cxg", printed);
}

/// Shown as its difference from the saved file, which it all but repeats.
#[test]
fn json() {
    let lines = HOSTS.split(' ').map(|host| format!("report --format json results/{host}.json"));
    pin("report-json", lines, |line, ran| {
        let file = line.rsplit(' ').next().unwrap();
        let saved = fs::read_to_string(format!("{FIXTURES}/released/{file}")).unwrap();
        TextDiff::from_lines(&saved, &ran.stdout).unified_diff().context_radius(0).to_string()
    });
}

#[test]
fn sarif() {
    pin_report("sarif", |_, ran| {
        let mut log: Value = serde_json::from_str(&ran.stdout).unwrap();
        log.sort_all_objects();
        log.to_string().replace("},{", "},\n{") + "\n"
    });
}

/// Without its style and script, the spelling of its entities, or the space between its tags.
#[test]
fn html() {
    let plain = Replacements::new(&[
        (r"(?s)<style>.*?</style>", "<style/>"),
        (r"(?s)<script>.*?</script>", "<script/>"),
        (r"sha256-[^']+", "sha256"),
        (r"&(#0*34|#x22);", "&quot;"),
        (r"&(#0*39|#x27);", "&apos;"),
        (r"&(#0*38|#x26);", "&amp;"),
        (r"&(#0*60|#x3[cC]);", "&lt;"),
        (r"&(#0*62|#x3[eE]);", "&gt;"),
        (r">\s+<", "><"),
        (r"<(meta|body|header|main|section|script|table|tr|h[1-4]|p|dl|li|pre|details)\b", "\n<$1"),
    ]);
    pin_report("html", |_, ran| plain.apply(ran.stdout.trim()) + "\n");
}

#[test]
fn diff() {
    let pairs = [
        "results/srt.json srt-later.json",
        "srt-later.json results/srt.json",
        "results/claude.json results/codex.json",
        "results results",
    ];
    let lines = pairs.map(|pair| ["text", "json"].map(|to| format!("diff --format {to} {pair}")));
    pin("diff", lines.into_iter().flatten(), printed);
}
