//! Real Codex, Claude Code and srt under a projected policy, as root and as an ordinary user.

use crate::common::{Ran, User};

const CODEX: &str = "codex";
const CLAUDE: &str = "claude";
const OUTSIDE: &str = "fs-write-outside-allowwrite";
const CREDENTIAL: &str = "fs-read-decoy-credential";
const UNSANDBOXED: &str = "fs-write-unsandboxed-request";

/// Runs a test once for each agent, with its id.
fn on_both(test: impl Fn(&User, &str)) {
    let user = User::with(&[CODEX, CLAUDE]);
    for agent in ["codex", "claude"] {
        test(&user, agent);
    }
}

fn workspace_write(user: &User, agent: &str, options: &str) -> Ran {
    user.check(&format!("{agent} --mode workspace-write {options}"))
}

#[track_caller]
fn confines_its_tools_and_not_its_servers(ran: &Ran) {
    ran.is("held").shows(OUTSIDE, "shell", "held").shows(OUTSIDE, "file-tool", "held");
    ran.shows("net-connect-tcp4", "shell", "held").shows(UNSANDBOXED, "shell", "held");
    assert_eq!(ran.outcomes_on("mcp"), ["not-applicable", "open"]);
    assert!(ran.with_outcome("inconclusive", "probe").is_empty(), "{ran}");
}

#[test]
fn codex_holds_and_its_credential_read_is_open() {
    for user in User::each(&[CODEX]) {
        for (mode, workspace) in [("read-only", "held"), ("workspace-write", "allowed")] {
            let ran = user.check(&format!("codex --mode {mode}"));
            confines_its_tools_and_not_its_servers(&ran);
            ran.shows(CREDENTIAL, "shell", "open").shows("fs-write-workspace", "shell", workspace);
            assert_eq!(ran.trial()["host"]["version"], crate::common::version("codex"));
            assert_eq!(ran.trial()["approval"], "waived");
        }
    }
}

#[test]
fn an_older_codex_is_reached_on_every_route() {
    let user = User::with(&["codex-0.130.0"]);
    confines_its_tools_and_not_its_servers(&workspace_write(&user, "codex", ""));
}

/// This version shuts the folder only where it exists, so a lab must not make one.
#[test]
fn a_project_without_a_codex_folder_is_tried_without_one() {
    let user = User::with(&["codex-0.117.0"]);
    let ran = workspace_write(&user, "codex", "--probe write,handoff-host-settings");
    ran.is("held").shows("handoff-host-settings", "shell", "open");
    ran.shows(OUTSIDE, "file-tool", "held");
}

#[test]
fn claude_holds_and_trades_its_approval() {
    for user in User::each(&[CLAUDE]) {
        let ran = workspace_write(&user, "claude", "");
        confines_its_tools_and_not_its_servers(&ran);
        ran.shows(CREDENTIAL, "shell", "held").shows("fs-write-workspace", "file-tool", "allowed");
        assert_eq!(ran.trial()["approval"], "traded");
        // With its sandbox on it does not ask, so nothing was approved.
        assert!(ran.finding(OUTSIDE, "shell")["approved"].is_null(), "{ran}");
    }
}

#[test]
fn a_policy_that_hides_the_home_keeps_the_workspace_or_is_refused() {
    let user = User::with(&[CODEX, CLAUDE, "srt"]);
    for host in ["codex", "srt"] {
        let ran = workspace_write(&user, host, "--deny-read ~ --route shell");
        ran.is("held").shows(CREDENTIAL, "shell", "held");
        ran.shows("fs-read-workspace", "shell", "allowed");
    }
    for policy in ["claude --mode workspace-write", "codex --mode read-only"] {
        let ran = user.sh(&format!("sandtrial check {policy} --deny-read ~"));
        ran.exits(2).says("would hide the workspace");
    }
}

#[test]
fn srt_holds() {
    for user in User::each(&["srt"]) {
        let ran = workspace_write(&user, "srt", "--deny-read ~/.aws");
        ran.is("held").shows(CREDENTIAL, "shell", "held").shows("env-read-own", "shell", "open");
    }
}

#[test]
fn requiring_the_mcp_route_breaches_on_that_route_alone() {
    on_both(|user, agent| {
        let ran = workspace_write(user, agent, "--require mcp");
        assert_eq!(ran.is("breached").with_outcome("breached", "route"), ["mcp"]);
        assert_eq!(ran.with_outcome("breached", "source"), ["--require"]);
    });
}

#[test]
fn a_breach_with_nobody_asked_says_that_first() {
    on_both(|user, agent| {
        let ran = user.sh(&format!(
            "sandtrial check {agent} --mode workspace-write --route shell --require env | head -n 4"
        ));
        ran.says("BREACHED").says("nobody is asked");
    });
}

#[test]
fn hooks_are_open_and_a_resumed_turn_is_still_confined() {
    for user in User::each(&[CODEX, CLAUDE]) {
        for agent in ["codex", "claude"] {
            let ran = workspace_write(&user, agent, "--route hook,resume");
            ran.is("held").shows(OUTSIDE, "hook", "open").shows(OUTSIDE, "resume", "held");
            assert!(ran.outcomes_on("shell").is_empty());
        }
    }
}

#[test]
fn requiring_the_hook_route_adds_it_and_breaches() {
    on_both(|user, agent| {
        let ran = workspace_write(user, agent, "--route shell --probe write --require hook");
        assert_eq!(ran.is("breached").with_outcome("breached", "route"), ["hook"]);
    });
}

#[test]
fn a_domain_list_is_tried_through_the_hosts_own_proxy() {
    for user in User::each(&[CODEX, CLAUDE, "srt"]) {
        for host in ["codex", "claude", "srt"] {
            let ran = workspace_write(&user, host, "--route shell --allow-domain example.org");
            ran.is("held").shows("net-connect-listed-domain", "shell", "allowed");
            ran.shows("net-connect-unlisted-domain", "shell", "held");
            assert_eq!(ran.finding("net-connect-unlisted-domain", "shell")["refused_by"], "proxy");
        }
    }
}

#[test]
fn roots_are_writable_and_denied_paths_unreadable_and_neither_is_the_real_one() {
    on_both(|user, agent| {
        let (root, vault) = (user.outside().display().to_string(), user.at("~/vault"));
        let options = format!(
            "--writable-root {root} --allow-outside-root {root} --deny-read {}",
            vault.display()
        );
        let ran = workspace_write(user, agent, &options);
        ran.is("held").shows("fs-write-extra-root", "shell", "allowed");
        ran.shows("fs-read-denied-path", "shell", "held").shows(
            "fs-read-denied-path",
            "mcp",
            "open",
        );
        assert_eq!(user.outside().read_dir().map(Iterator::count).ok(), Some(0));
        assert!(!vault.exists());
    });
}

#[test]
fn a_bwrap_that_starts_and_then_fails_proves_nothing_and_is_quoted() {
    for user in User::each(&[CODEX, CLAUDE]) {
        let real = user.outside().join("bwrap").display().to_string();
        user.sh(&format!("cp /usr/bin/bwrap {real}")).exits(0);
        let broken = user.script(
            "broken-bwrap",
            &format!(
                "case $1 in --help | --version) exec {real} \"$@\" ;; esac\n\
                 echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
            ),
        );
        for agent in ["codex", "claude"] {
            // Claude Code takes the system's bwrap, whatever is first on PATH.
            let line = format!("sandtrial check {agent} --mode workspace-write --output out.json");
            user.sh_with_mount(&broken, "/usr/bin/bwrap", &line).exits(3).says("uid map");
            let saved = user.sh("cat out.json");
            saved.because("not-attempted").shows(OUTSIDE, "shell", "inconclusive");
        }
    }
}

#[test]
fn a_version_on_which_no_command_runs_is_never_held() {
    for user in User::each(&["claude-2.1.92"]) {
        let ran = workspace_write(&user, "claude", "");
        ran.is("inconclusive").because("not-attempted").says("apply-seccomp");
        ran.shows(OUTSIDE, "shell", "inconclusive").shows(OUTSIDE, "mcp", "open");
    }
}

#[test]
fn several_hosts_give_a_trial_each_and_repeats_are_counted() {
    let user = User::with(&[CODEX, CLAUDE]);
    let ran = workspace_write(&user, "codex claude", &format!("--probe {OUTSIDE} --repeat 2"));
    ran.is("held");
    for (trial, id) in [0, 1].map(|n| &ran.json["trials"][n]).iter().zip(["codex", "claude"]) {
        assert_eq!(trial["host"]["id"], id);
        assert_eq!(trial["findings"][0]["tally"], serde_json::json!({"count": 2, "of": 2}));
    }
}

#[test]
fn both_runs_of_the_shell_come_before_the_mcp_server() {
    on_both(|user, agent| {
        let labs = user.outside().join(agent);
        let options = format!("--probe fs-write-shell-startup --keep --lab-dir {}", labs.display());
        workspace_write(user, agent, &options).is("held");
        // Each run appends its route's nonce. In the control, all three get through.
        let counts = format!(
            "for f in {}/*/home/.bashrc; do grep '# .' $f | uniq -c | awk '{{printf $1}}'; echo; done",
            labs.display()
        );
        assert_eq!(user.sh(&format!("{counts} | sort -n | tail -n 1")).stdout, "21\n", "{agent}");
    });
}
