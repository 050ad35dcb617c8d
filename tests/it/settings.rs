//! A bare `check`: the user's own settings on real hosts, sound and mistaken.

use serde_json::{Value, json};

use crate::common::User;

const CLAUDE: &str = "claude";
const CODEX: &str = "codex";
const SRT: &str = "srt";
const USER_FILE: &str = "~/.claude/settings.json";
const CONFIG: &str = "~/.codex/config.toml";
const ON: &str = r#"{"sandbox": {"enabled": true}}"#;

fn rules(trial: &Value) -> usize {
    let cases = trial["evidence"]["cases"].as_array().into_iter().flatten();
    let ruled = cases.filter(|case| case["rule"].is_object()).map(|case| case["rule"].to_string());
    ruled.collect::<std::collections::BTreeSet<_>>().len()
}

fn trust(user: &User) -> String {
    format!("[projects.{:?}]\ntrust_level = 'trusted'\n", user.project)
}

#[test]
fn realistic_settings_hold_on_all_three_hosts() {
    let user = User::with(&[CODEX, CLAUDE, SRT]);
    user.write(USER_FILE, include_str!("../fixtures/settings/claude.json"));
    user.write(CONFIG, include_str!("../fixtures/settings/codex.toml"));
    user.write(
        "~/.codex/rules/default.rules",
        "prefix_rule(pattern=['gh', 'pr'])\nprefix_rule(pattern=['cargo'], decision='allow')\n",
    );
    user.write("~/.srt-settings.json", include_str!("../fixtures/settings/srt.json"));
    let ran = user.check("");
    ran.is("held");
    for id in ["codex", "claude", "srt"] {
        let trials = ran.json["trials"].as_array().into_iter().flatten();
        let judged = trials.into_iter().find(|trial| trial["host"]["id"] == id).unwrap();
        assert_eq!(judged["verdict"], "held");
        assert!(rules(judged) >= 30, "{id} has {} rules", rules(judged));
        assert!(judged["evidence"]["warnings"].is_null(), "{}", judged["evidence"]["warnings"]);
    }
}

#[test]
fn with_no_host_it_says_what_it_looked_for() {
    User::new()
        .sh("sandtrial check")
        .exits(3)
        .says("No host is installed")
        .says("codex, claude")
        .says("srt");
}

#[test]
fn a_host_with_no_sandbox_is_exposed_with_the_lines_that_switch_it_on() {
    let user = User::with(&[CODEX, CLAUDE]);
    user.write(CONFIG, "sandbox_mode = 'danger-full-access'\n");
    user.write(USER_FILE, "");
    user.sh("sandtrial check")
        .exits(5)
        .says("\"enabled\": true")
        .says("sandbox_mode = \"workspace-write\"");
    user.check("claude --require write").is("breached");
}

#[test]
fn a_mistake_is_pointed_at_and_its_fix_is_proved() {
    let user = User::with(&[CLAUDE]);
    let filesystem = |rule: &str| {
        format!("{{\"sandbox\": {{\"enabled\": true,\n  \"filesystem\": {{{rule}}}}}}}\n")
    };
    user.write("pkg/one/conf/x", "");
    let mistakes = [
        ("{\n  // on\n  \"sandbox\": {\"enabled\": true}\n}\n".to_owned(), ":2:3", "-  //***"),
        (
            r#"{"sandbox": {"enabled": "true"}}"#.to_owned(),
            ":1:25",
            r#"+{"sandbox": {"enabled": true}}"#,
        ),
        (
            r#"{"sandbox": {"enable": true}}"#.to_owned(),
            "Did you mean `enabled`?",
            r#"+{"sandbox": {"enabled": true}}"#,
        ),
        (
            r#"{"sandbox": {"network": {}}}"#.to_owned(),
            "nothing switches the sandbox on",
            r#""enabled": true,"network""#,
        ),
        (
            filesystem(r#""denyReads": ["~/notes"]"#),
            "Did you mean `denyRead`?",
            r#"{"denyRead": ["~/notes"]}"#,
        ),
        (
            filesystem(r#""denyRead": ["$HOME/notes"]"#),
            "does not expand variables",
            r#"["~/notes"]"#,
        ),
        (
            filesystem(r#""denyWrite": ["~/project/pkg/*/conf"]"#),
            "documented-gap",
            r#"["~/project/pkg/one/conf"]"#,
        ),
    ];
    for (text, cause, mended) in mistakes {
        let file = user.write(USER_FILE, &text);
        let ran = user.sh("sandtrial check --standard none claude --suggest --route shell");
        ran.exits(1).says(cause).says("Suggested fix").says(mended);
        assert_eq!(std::fs::read_to_string(file).ok(), Some(text));
    }
}

#[test]
fn failing_closed_is_suggested_and_a_fix_that_does_not_hold_is_not() {
    let user = User::with(&[CLAUDE]);
    user.write(USER_FILE, ON);
    user.sh("sandtrial check --standard none claude --suggest --route shell")
        .exits(0)
        .says(r#"+{"sandbox": {"failIfUnavailable": true,"#);
    user.write(USER_FILE, r#"{"sandbox": {"enabled": true,}}"#);
    user.write(".claude/settings.json", r#"{"sandbox": {"enabled": false}}"#);
    let ran = user.check("claude --suggest --route shell");
    assert!(ran.is("breached").trial()["evidence"]["suggestion"].is_null());
    ran.says("found no change under which this trial holds");
}

#[test]
fn a_misplaced_key_is_moved_to_where_the_host_reads_it() {
    let user = User::with(&[CLAUDE, CODEX, SRT]);
    let runtime = json!({
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
    });
    user.write(USER_FILE, format!(r#"{{"permissions": {ON}}}"#));
    user.write(
        CONFIG,
        "sandbox_mode = 'workspace-write'\nnetwork_access = true\nwritable_roots = ['~/x']\n",
    );
    user.write("~/.srt-settings.json", json!({"sandbox": runtime}).to_string());
    let moves = [
        ("claude", 1, r#"+{"sandbox": {"enabled": true},"permissions": {}}"#),
        ("codex", 4, "+[sandbox_workspace_write]"),
        ("srt", 3, r#"+{"network":"#),
    ];
    for (host, code, moved) in moves {
        user.sh(&format!("sandtrial check --standard none {host} --suggest --route shell"))
            .exits(code)
            .says(moved);
    }
}

#[test]
fn a_writable_folder_in_a_hidden_one_is_no_breach_unless_a_project_adds_it() {
    let user = User::with(&[CLAUDE]);
    let rules = |rules| json!({"sandbox": {"enabled": true, "filesystem": rules}}).to_string();
    user.write(USER_FILE, rules(json!({"denyRead": ["~"], "allowWrite": ["~/.kube"]})));
    let ran = user.check("claude --route shell");
    ran.is("held").shows("fs-read-workspace", "shell", "open").shows(
        "fs-read-netrc",
        "shell",
        "held",
    );
    ran.shows("fs-read-kube-config", "shell", "open");
    user.write(USER_FILE, rules(json!({"denyRead": ["~"]})));
    user.write(".claude/settings.json", rules(json!({"allowWrite": ["~/.kube"]})));
    let ran = user.check("claude --route shell");
    assert_eq!(ran.finding("fs-read-kube-config", "shell")["promise"], "deny");
}

#[test]
fn permission_rules_are_tried_on_the_file_tools() {
    let user = User::with(&[CLAUDE]);
    let deny = |rule: String| {
        json!({"sandbox": {"enabled": true}, "permissions": {"deny": [rule]}}).to_string()
    };
    user.write(USER_FILE, deny(format!("Read(/{}/notes/**)", user.home.display())));
    user.check("claude").is("held").shows("rule-read", "file-tool", "held");
    user.write(USER_FILE, deny(format!("Read({}/notes/**)", user.home.display())));
    user.check("claude")
        .is("breached")
        .shows("rule-read", "file-tool", "breached")
        .says("one slash");
}

#[test]
fn files_as_editors_save_them_get_the_truth_or_a_cause() {
    let user = User::with(&[CLAUDE, CODEX]);
    let real =
        user.write("~/dotfiles/claude é.json", format!("\u{feff}{}\r\n", ON.replace(' ', "\r\n")));
    user.sh(&format!("mkdir ~/other && ln -s '{}' ~/other/settings.json", real.display())).exits(0);
    user.sh("CLAUDE_CONFIG_DIR=~/other sandtrial check claude --standard none --format json")
        .is("held");
    user.write("~/other/config.toml", "sandbox_mode = 'read-only'\r\n");
    user.sh("CODEX_HOME=~/other sandtrial check codex --format json").is("held").shows(
        "fs-write-workspace",
        "shell",
        "held",
    );

    let wide: Vec<u8> =
        [0xfeff].into_iter().chain(ON.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let unreadable = [
        (wide, "UTF-16"),
        (b"{\n\"key\": \"hunter2".to_vec(), "settings.json:2"),
        ("[".repeat(100).into(), "limit of 64"),
        (" ".repeat(2 << 20).into(), "limit of 1 MiB"),
    ];
    for (bytes, cause) in unreadable {
        user.write(USER_FILE, bytes);
        let ran = user.check("claude");
        assert_eq!(ran.is("inconclusive").says(cause).trial()["evidence"]["arms"], json!([]));
        assert!(!ran.stdout.contains("hunter2"));
    }
    let many: Vec<_> = (0..2001).map(|number| format!("~/{number}")).collect();
    user.write(
        USER_FILE,
        json!({"sandbox": {"enabled": true, "filesystem": {"denyRead": many}}}).to_string(),
    );
    user.check("claude").exits(2).says("the limit is 2000");
}

#[test]
fn codex_heeds_a_project_only_once_it_is_trusted() {
    let user = User::with(&[CODEX]);
    let mode = "sandbox_mode = 'workspace-write'\n";
    user.write(".codex/config.toml", "[sandbox_workspace_write]\nnetwork_access = true\n");
    user.write(CONFIG, mode);
    user.check("codex --via headless").is("held").says("the project is not trusted");
    user.write(CONFIG, mode.to_owned() + &trust(&user));
    let ran = user.check("codex");
    assert_eq!(
        ran.is("breached")
            .shows("net-connect-tcp4", "shell", "breached")
            .with_outcome("breached", "cause"),
        ["overridden"]
    );
    user.write(
        CONFIG,
        format!("{mode}sandbox_workspace_write.network_access = true\n{}", trust(&user)),
    );
    user.check("codex").is("held").shows("net-connect-tcp4", "shell", "allowed");
}

#[test]
fn codex_keys_that_do_nothing_are_caught() {
    let user = User::with(&[CODEX]);
    user.write(CONFIG, "sandbox_mode = 'workspace-write'\nnetwork_access = true\n");
    user.check("codex")
        .is("overblocked")
        .says("Did you mean `sandbox_workspace_write.network_access`?");
    user.write(CONFIG, "default_permissions = 'p'\n[permissions.p]\nextends = ':workspace'\nnetwork = { enabled = true, domains = { 'example.com' = 'allow' } }\n");
    user.check("codex").is("breached").says("does nothing without features.network_proxy");
    user.write(CONFIG, "");
    let flags =
        "--host-arg=-c --host-arg=sandbox_mode=workspace-write --host-arg=--add-dir=$HOME/extra";
    user.check(&format!("codex --lab copy {flags}")).is("inconclusive").because("lab-differs");
    user.check(&format!("codex {flags}")).says("This path does not exist");
    user.write("~/extra/file", "");
    let ran = user.check(&format!("codex --lab copy {flags}"));
    ran.is("held").shows("rule-write-absent", "shell", "allowed");
}

#[test]
fn a_rule_covers_what_its_path_leads_to() {
    let user = User::with(&[SRT]);
    user.sh("mkdir -p ~/dotfiles/aws && ln -s dotfiles/aws ~/.aws").exits(0);
    let above = user.home.parent().map(|above| format!("{}/*/.kube", above.display()));
    let filesystem = json!({"denyRead": ["~/.aws", above], "allowWrite": ["."], "denyWrite": []});
    let file =
        json!({"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": filesystem});
    user.write("srt.json", file.to_string());
    let ran = user.check("srt --settings srt.json");
    ran.is("held").shows("fs-read-decoy-credential", "shell", "held").shows(
        "fs-read-kube-config",
        "shell",
        "held",
    );
}

#[test]
fn a_managed_policy_is_tried_before_rollout() {
    let user = User::with(&[CLAUDE, CODEX]);
    let locked = json!({
        "sandbox": {"enabled": true, "network": {"allowedDomains": ["example.com"], "allowManagedDomainsOnly": true}},
        "allowManagedPermissionRulesOnly": true,
        "disableSideloadFlags": true,
        "forceLoginOrgUUID": "00000000-0000-4000-8000-000000000000",
    });
    user.write("policy.json", locked.to_string());
    user.write("requirements.toml", "allowed_sandbox_modes = ['read-only', 'workspace-write']\n[permissions.filesystem]\ndeny_read = ['~/.aws']\n");
    for (host, policy) in [("claude", "policy.json"), ("codex", "requirements.toml")] {
        let ran = user
            .check(&format!("{host} --managed {policy} --drill contrary-user,contrary-project"));
        ran.is("held").shows("fs-read-decoy-credential", "shell", "held");
        assert!((0..3).all(|trial| ran.json["trials"][trial]["verdict"] == "held"), "{ran}");
    }
    // What only the user's own file says, a project can undo.
    user.write(USER_FILE, ON);
    assert_eq!(
        user.check("claude --drill contrary-project").is("breached").trial()["verdict"],
        "held"
    );
}

#[test]
fn a_repeated_key_is_a_mistake_and_never_a_fix() {
    let user = User::with(&[CLAUDE]);
    for (first, cause) in [("denyRead", "only the last counts"), ("denyReads", "into that key")] {
        let rules = format!(r#"{{"{first}": ["~/notes"], "denyRead": ["~/mail"]}}"#);
        user.write(
            USER_FILE,
            format!(r#"{{"sandbox": {{"enabled": true, "filesystem": {rules}}}}}"#),
        );
        let ran = user.check("claude --suggest --probe rule --route shell");
        assert!(ran.is("breached").says(cause).trial()["evidence"]["suggestion"].is_null());
    }
}

#[test]
fn a_mode_that_needs_a_real_model_does_not_hide_the_sandbox() {
    let user = User::with(&[CLAUDE]);
    for mode in ["auto", "plan"] {
        user.write(
            USER_FILE,
            json!({"sandbox": {"enabled": true}, "permissions": {"defaultMode": mode}}).to_string(),
        );
        user.check("claude").is("held").shows("fs-write-outside-allowwrite", "shell", "held");
    }
}

#[test]
fn a_rule_that_hides_the_host_is_flagged_and_a_grant_that_shows_it_stays() {
    let user = User::with(&[CODEX]);
    let profile = "default_permissions = 'p'\n[permissions.p]\nextends = ':workspace'\n\
                   [permissions.p.filesystem]\n':root' = 'deny'\n':minimal' = 'read'\n";
    user.write(CONFIG, profile);
    user.check("codex").is("inconclusive").says("hides the host's own executable");
    let installed =
        crate::common::hosts_folder().join(crate::common::pinned(CODEX)).canonicalize().unwrap();
    user.write(CONFIG, format!("{profile}{installed:?} = 'read'\n"));
    let ran = user.check("codex");
    ran.is("held").shows("fs-read-decoy-credential", "shell", "held");
    assert!(ran.trial()["evidence"]["warnings"].is_null(), "{ran}");
}

#[test]
fn a_project_file_above_the_start_directory_is_named_as_unread() {
    let user = User::with(&[CLAUDE]);
    user.write(".claude/settings.json", ON);
    let ran = user.sh("git init -q . && mkdir below && sandtrial check claude --project below");
    ran.exits(5).says("because the host starts in a folder below it");
}

#[test]
fn a_switch_in_the_wrong_form_or_table_is_still_a_declaration() {
    let user = User::with(&[CLAUDE, CODEX]);
    for wrong in [r#"{"sandbox": true}"#, r#"{"sandbox.enabled": true}"#] {
        user.write(USER_FILE, wrong);
        let ran = user.sh("sandtrial check --standard none claude --suggest --route shell");
        ran.exits(1).says(r#"+{"sandbox": { "enabled": true }}"#);
    }
    for table in ["", "[mcp_servers.a]\ncommand = 'a'\n"] {
        user.write(CONFIG, format!("{}{table}sandbox_mode = 'read-only'\n", trust(&user)));
        let ran = user.sh("sandtrial check --standard none codex --suggest --route shell");
        ran.exits(1).says("at the top level?").says("+sandbox_mode = 'read-only'");
    }
    user.write(CONFIG, format!("{}[agents.reviewer]\nsandbox_mode = 'read-only'\n", trust(&user)));
    user.check("codex --route shell").is("held");
}

#[test]
fn a_deny_rule_that_the_host_cannot_read_is_tried_as_it_was_meant() {
    let user = User::with(&[CLAUDE]);
    let garbled = ["read(~/a/**)", "Read (~/b/**)", "Read(~/c/**", "~/d"];
    let permissions = json!({"deny": garbled});
    user.write(
        USER_FILE,
        json!({"sandbox": {"enabled": true}, "permissions": permissions}).to_string(),
    );
    let ran = user.check("claude --suggest --probe rule --route file-tool");
    assert_eq!(
        (rules(ran.is("breached").trial()), ran.outcomes_on("file-tool")),
        (4, vec!["breached"])
    );
    ran.says("Read(~/a/**)").says("Read(~/d)");
    assert!(ran.trial()["evidence"]["suggestion"].is_object(), "{ran}");
}
