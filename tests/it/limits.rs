//! Input up to each stated limit is answered, and input past it is refused, under a cap on memory and
//! time. The benchmark shows that cost is linear up to them.

use serde_json::json;

use crate::common::large::{CLAUDE, CODEX, SHAPES, Shape, numbered, sandbox};
use crate::common::{Ran, User};

/// The hosts do nothing, so all the cost is ours. The cap is on processor time, which a busy machine
/// does not use up.
fn capped(file: &str, text: &str, check: &str, seconds: u32) -> Ran {
    let user = User::new();
    user.script("claude", "");
    user.script("codex", "");
    user.write(file, text);
    user.sh(&format!("ulimit -t {seconds}; ulimit -d 800000; sandtrial check {check}"))
}

#[test]
fn input_at_a_limit_is_tried() {
    for Shape { name, most, file, text, check } in SHAPES {
        println!("{most} {name}");
        capped(file, &text(*most), check, 120)
            .exits(3)
            .says("did not work even with the sandbox off");
    }
}

#[test]
fn input_past_a_limit_is_refused_with_that_limit() {
    let hiding = |paths| sandbox("filesystem", json!({"denyRead": paths}));
    let own = |list| format!("mode = 'read-only'\ndeny-read = {list:?}");
    let settings = [
        (hiding(numbered("$A/#", 60_000)), 2, "the limit is 2000"),
        (sandbox("excludedCommands", json!(numbered("tool# run", 40_000))), 2, "the limit is 2000"),
        (hiding(vec!["a".repeat(4097)]), 2, "4096 bytes"),
        (hiding(vec!["a/".repeat(400_000)]), 2, "64 levels"),
        (hiding(vec!["*a".repeat(33)]), 2, "32 wildcards"),
        (sandbox("a", json!(vec![1; 100_000])), 3, "limit of 100000 values"),
        (format!("{{\"a\": {}", "[".repeat(500_000)), 3, "limit of 64"),
        (" ".repeat((1 << 20) + 1), 3, "limit of 1 MiB"),
    ];
    for (text, code, limit) in settings {
        capped(CLAUDE, &text, "claude --suggest", 15).exits(code).says(limit);
    }
    let rules = numbered("prefix_rule(pattern = ['tool#'])\n", 20_000).concat();
    capped("~/.codex/rules/a.rules", &rules, "codex", 15).exits(2).says("the limit is 2000");
    capped(CODEX, &format!("{} = 1", ["a"; 70].join(".")), "codex", 15)
        .exits(3)
        .says("limit of 64");
    for (option, list, limit) in [
        ("--standard", numbered("~/#", 501), "at most 500"),
        ("--standard", vec!["a/".repeat(65)], "64 levels"),
        ("--policy", vec!["a/".repeat(400_000)], "4096 bytes"),
    ] {
        capped("own.toml", &own(list), &format!("claude {option} own.toml"), 15)
            .exits(2)
            .says(limit);
    }
}

#[test]
fn the_last_of_thousands_of_secrets_is_hidden_from_a_host_s_output_too() {
    let user = User::new();
    user.script("claude", "echo it holds zz4999secret and zz0secret");
    let secrets: serde_json::Map<_, _> = numbered("zz#secret", 5000)
        .into_iter()
        .enumerate()
        .map(|(number, secret)| (format!("V{number}"), json!(secret)))
        .collect();
    user.write(CLAUDE, json!({"sandbox": {"enabled": true}, "env": secrets}).to_string());
    user.check("claude").says("it holds {hidden} and {hidden}");
}
