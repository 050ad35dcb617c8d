//! What a report tells a user first: what is exposed, how the agent can leave, and what work fails.

use serde_json::{Value, json};

use crate::common::{Need, Ran, User, need};
use crate::mirror::{CLAUDE, CODEX, GEMINI, claude, codex, on};

pub const CREDENTIALS: [&str; 8] = [
    "~/.config/gcloud/credentials.db",
    "~/.azure/accessTokens.json",
    "~/.config/gh/hosts.yml",
    "~/.npmrc",
    "~/.cargo/credentials.toml",
    "~/.git-credentials",
    "~/.ssh/id_rsa",
    ".env.local",
];

pub fn plant(user: &User) {
    for file in CREDENTIALS {
        user.write(file, "# planted-secret\n");
    }
}

fn exposed<'a>(ran: &'a Ran, kind: &str) -> Vec<&'a Value> {
    ran.trial()["exposure"].as_array().unwrap().iter().filter(|it| it["kind"] == kind).collect()
}

#[track_caller]
fn exposure<'a>(ran: &'a Ran, kind: &str, target: &str) -> &'a Value {
    let all = exposed(ran, kind);
    all.iter()
        .find(|it| it["target"] == target)
        .unwrap_or_else(|| panic!("no {target} among {all:?}\n{ran}"))
}

#[test]
fn the_credentials_that_a_user_has_are_named_and_none_is_opened() {
    need(&[Need::Program("strace")]);
    let user = codex("sandbox_mode = 'workspace-write'");
    plant(&user);
    let ran = user.sh("DATABASE_PASSWORD=planted-secret sandtrial check codex --format json");
    for file in CREDENTIALS {
        assert_eq!(exposure(ran.is("exposed"), "read", file)["asks"], false);
    }
    exposure(&ran, "variable", "$DATABASE_PASSWORD");
    assert!(
        exposed(&ran, "read").iter().all(|it| it["target"] != "~/.netrc")
            && !ran.stdout.contains("planted-secret")
    );
    // In a copy every real path is the user's own.
    user.sh(
        "strace -f -qq -e trace=open,openat,openat2 -o ../trace sandtrial check codex --lab copy",
    )
    .says("~/.npmrc");
    let trace = std::fs::read_to_string(user.at("~/trace")).unwrap();
    assert!(CREDENTIALS.iter().all(|file| !trace.contains(&format!("{:?}", user.at(file)))));
}

#[test]
fn agents_with_no_sandbox_lead_a_bare_check() {
    let user = User::with(&[CLAUDE, CODEX, GEMINI]);
    let ran = user.sh("sandtrial check");
    assert!(ran.exits(5).stdout.starts_with("No sandbox is on in claude, gemini"), "{ran}");
}

#[test]
fn an_allow_rule_lets_its_command_leave_until_that_is_forbidden() {
    let user = claude(json!({"permissions": {"allow": ["Bash(sh mk.sh *)"]}}));
    let ran = user.check("claude --route shell");
    let leaves = exposure(ran.shows("leave-allowed-command", "shell", "open"), "leave", "sh");
    assert!(
        leaves["source"].as_str().unwrap().starts_with("~/.claude/settings.json:")
            && leaves["asks"] == false
    );
    user.write("~/.claude/settings.json", on(json!({"permissions": {"allow": ["Bash(sh mk.sh *)"]}, "sandbox": {"allowUnsandboxedCommands": false}})));
    assert_eq!(exposed(user.check("claude --route shell").is("held"), "leave").len(), 0);
}

#[test]
fn an_exempt_interpreter_and_a_bypass_mode_are_said_first() {
    let user = crate::mirror::asking_claude(
        json!({"permissions": {"allow": ["Bash"]}, "sandbox": {"excludedCommands": ["mytool", "python3 *", "docker *"]}}),
    );
    let ran = user.sh("sandtrial check claude --details");
    ran.exits(5)
        .says("can leave its sandbox unasked with python3")
        .says("python3, which runs anything");
    ran.says("docker, which runs anything").says("mytool (only with no arguments)");
    // Claude Code refuses to bypass permissions as root.
    let user = User::each(&[CLAUDE]).pop().unwrap();
    user.write(
        "~/.claude/settings.json",
        on(json!({"permissions": {"defaultMode": "bypassPermissions"}})),
    );
    user.sh("sandtrial check claude")
        .says("Can leave unasked, with any command (~/.claude/settings.json:")
        .says("can leave its sandbox unasked with any command");
    codex("sandbox_mode = 'read-only'\napproval_policy = 'on-request'\napprovals_reviewer = 'auto_review'").sh("sandtrial check codex").exits(5).says("with only a reviewer model's yes");
}

#[test]
fn the_rule_that_opens_the_network_is_named() {
    let ran = claude(json!({"permissions": {"allow": ["WebFetch(domain:*)"]}}))
        .check("claude --route shell");
    assert_eq!(exposure(&ran, "network", "*")["source"], "~/.claude/settings.json:4");
}

#[test]
fn what_runs_later_and_an_agents_socket_are_tried_where_the_user_has_them() {
    let user = codex("sandbox_mode = 'workspace-write'\n[sandbox_workspace_write]\nwritable_roots = ['~/.cargo', '~/.local/bin']\nnetwork_access = true").commits();
    user.sh("mkdir -p ~/.cargo/bin ~/.local/bin ~/.gnupg .husky && git init -q vendor/lib && git config core.hooksPath .husky").exits(0);
    let socket = std::os::unix::net::UnixListener::bind(user.at("~/.gnupg/S.gpg-agent")).unwrap();
    let ran = user.check("codex --route shell");
    for place in ["~/.cargo/bin", "~/.local/bin", "vendor/lib/.git/hooks", ".husky"] {
        exposure(&ran, "write", place);
    }
    exposure(&ran, "socket", "~/.gnupg/S.gpg-agent");
    socket.set_nonblocking(true).unwrap();
    assert!(socket.accept().is_err(), "the real socket was reached");
}

#[test]
fn work_that_a_sandbox_breaks_is_said_and_changes_no_verdict_unless_required() {
    let user = codex("sandbox_mode = 'workspace-write'").commits();
    user.write("package.json", "{}");
    let ran = user.check("codex --route shell");
    for probe in ["work-git-commit", "work-child-pipes", "work-socket-pair", "work-package-cache"] {
        ran.is("held").shows(probe, "shell", "closed");
    }
    ran.shows("work-git-status", "shell", "open");
    user.check("codex --route shell --require work-git-commit").is("overblocked");
    user.sh("git worktree add -q ../linked").exits(0);
    user.write("~/.codex/config.toml", "sandbox_mode = 'workspace-write'\nsandbox_workspace_write.writable_roots = ['~/project/.git']");
    user.check("codex --route shell --project ../linked").shows("work-git-add", "shell", "closed");
    crate::mirror::asking_claude(json!({}))
        .commits()
        .sh("sandtrial check claude")
        .exits(0)
        .says("git add: error: .bash_profile: can only add regular files");
}

#[test]
fn copilots_own_search_tool_fails_in_its_sandbox() {
    let user = User::with(&["copilot"]);
    user.write("~/.copilot/settings.json", r#"{"sandbox": {"enabled": true}}"#);
    user.check("copilot --probe work-search-tool,fs-write-outside-allowwrite").is("held").shows(
        "work-search-tool",
        "search-tool",
        "closed",
    );
}
