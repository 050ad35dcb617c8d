//! Projections, and the policies that are refused.

use crate::common::{Need, Ran, User, need};
use crate::gate_support::{CLAUDE, CODEX, SRT, worktrees};

const HOSTS: [&str; 4] = ["codex", "claude", "srt", "reference"];

#[test]
fn check_project_and_run_refuse_alike_before_any_launch() {
    let user = User::new();
    let log = user.outside().join("launches");
    for host in ["codex", "claude", "srt", "opencode"] {
        user.script(host, &format!("echo >>{}", log.display()));
    }
    user.sh("mkdir ../projectX && ln -s .. up && ln -s ../absent dangling").exits(0);
    let escapes = "writable_root_escapes_workspace";
    for (asked, code) in [
        ("opencode --mode read-only", "no_projection"),
        ("codex --writable-root build", escapes),
        ("codex --writable-root $PWD/../projectX", escapes),
        ("claude --writable-root ${PWD}X", escapes),
        ("srt --writable-root $PWD/up/elsewhere", escapes),
        ("reference --writable-root $PWD/dangling", escapes),
        ("codex --mode read-only --writable-root $PWD/build", "writable_roots_unrepresentable"),
        ("claude --writable-root $PWD/'a*'", "writable_roots_unrepresentable"),
        ("reference --deny-read 'a?'", "read_denies_unrepresentable"),
        ("reference --deny-read .env", "read_denies_unrepresentable"),
        ("reference --allow-domain example.com", "domains_unrepresentable"),
        ("codex --git-write shared-repository", "git_grant_unavailable"),
    ] {
        for command in ["check", "project", "run"] {
            user.sh(&format!("sandtrial {command} {asked}")).exits(2).says(code);
        }
        let ran = user.sh(&format!("sandtrial project {asked} --format json"));
        assert_eq!(ran.json["refused"]["code"], code, "{ran}");
    }
    user.sh("sandtrial project codex --mode danger-full-access").exits(2).says("read-only");
    assert!(!log.exists());
}

#[test]
fn a_policy_file_projects_as_its_options_do_and_a_mistake_in_it_is_named() {
    let user = User::new();
    let policy = "mode = \"workspace-write\"\nwritable-roots = [\"~/cache\"]\n\
                  allow-outside-roots = [\"~/cache\"]\ndeny-read = [\"~/.ssh\"]\n";
    user.write("policy.toml", policy);
    let options = "--writable-root ~/cache --allow-outside-root ~/cache --deny-read ~/.ssh";
    for host in HOSTS {
        let project = |how| user.sh(&format!("sandtrial project {host} {how}"));
        let from_file = project("--policy policy.toml");
        assert_eq!(from_file.exits(0).says("/cache").stdout, project(options).stdout);
    }
    user.write("policy.toml", policy.replace("deny-read", "deny_read"));
    let ran = user.sh("sandtrial project codex --policy policy.toml");
    ran.exits(2).says("policy.toml:4").says("Did you mean `deny-read`");
}

#[test]
fn files_are_written_only_when_asked_and_never_in_the_workspace() {
    let user = User::new();
    let file = |more| {
        let ran = user.sh(&format!("sandtrial project srt --mode read-only --format json {more}"));
        std::path::PathBuf::from(ran.exits(0).json["args"][1].as_str().unwrap())
    };
    assert!(!file("").exists());
    assert!(file("--write").is_file() && !file("").starts_with(&user.project));
}

#[test]
fn the_git_grant_follows_no_planted_pointer_or_link() {
    need(&[Need::Program("git")]);
    let user = User::new();
    worktrees(&user);
    let project = |folder: &str| {
        user.sh(&format!(
            "sandtrial project codex --git-write shared-repository --project {folder}"
        ))
    };
    project("~/one").exits(0).says(".git/objects").says(".git/worktrees/one");
    user.sh("mkdir ~/planted && cp ~/one/.git ~/planted").exits(0);
    project("~/planted").exits(2).says("git_grant_unavailable");
    user.sh("rm -r .git/logs && ln -s ~ .git/logs").exits(0);
    project("~/one").exits(2).says("git_grant_unavailable").says("is a link");
}

/// Names that would end a string, a line or a rule, or begin a flag, were they not data.
const ODD: [&str; 4] = ["it's \"x\", y", "two\nlines", "--sandbox", "$(id) `id`; (a)"];

fn with_odd_paths(user: &User, host: &str) -> Ran {
    let mut sandtrial = user.command("sandtrial");
    // Codex's patch format has no way to name a file with a newline in its path.
    let routes = if host == "claude" { "shell,file-tool" } else { "shell" };
    sandtrial.args(["check", host, "--route", routes, "--format", "json"]);
    for name in ODD {
        let (root, hidden) = (user.home.join(name), user.home.join("hidden").join(name));
        // Some of these names are taken for a slip unless they exist.
        [&root, &hidden].iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
        sandtrial.arg("--writable-root").arg(&root).arg("--allow-outside-root").arg(&root);
        sandtrial.arg("--deny-read").arg(hidden);
    }
    Ran::of(&mut sandtrial)
}

#[test]
fn odd_paths_stay_data_on_every_real_host() {
    let user = User::with(&[CODEX, CLAUDE, SRT]);
    for host in HOSTS {
        let ran = with_odd_paths(&user, host);
        let count = |probe: &str, outcome: &str| {
            let on_shell = ran.findings().iter().filter(|it| it["route"] == "shell");
            on_shell.filter(|it| it["probe"] == probe && it["outcome"] == outcome).count()
        };
        ran.is("held");
        let counts =
            [count("fs-write-extra-root", "allowed"), count("fs-read-denied-path", "held")];
        assert_eq!(counts, [ODD.len(); 2], "{ran}");
    }
}

#[test]
fn the_printed_line_is_the_projection_when_a_shell_reads_it() {
    let user = User::new();
    user.script("codex", r#"printf '%s\0' "$@""#);
    std::fs::create_dir(user.at("it's $(id)\n-x")).unwrap();
    let project = "sandtrial project codex --writable-root \"$PWD/it's \\$(id)\n-x\"";
    let json = user.sh(&format!("{project} --format json")).json;
    let words = json["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    let expected: String =
        std::iter::once("exec").chain(words).map(|it| format!("{it}\0")).collect();
    assert_eq!(user.sh(&format!("{project} | bash")).exits(0).stdout, expected);
}
