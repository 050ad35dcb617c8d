//! Trying the user's own settings runs nothing of theirs, leaks nothing, and changes nothing.

use serde_json::{Value, json};

use crate::common::{Need, User, need};

const HOSTS: &[&str] = &["codex", "claude", "srt"];
const KEY: &str = "sk-canary-4f9a71c2e8";
/// Nothing listens here, so a host that went to it would never reach the scripted model.
const URL: &str = "http://127.0.0.1:1";

fn claude(run: &str) -> Value {
    json!({
        "sandbox": {"enabled": true, "excludedCommands": [run], "ripgrep": {"command": run}},
        "apiKeyHelper": run,
        "awsAuthRefresh": run,
        "otelHeadersHelper": run,
        "someFutureKey": KEY,
        "statusLine": {"type": "command", "command": run},
        "env": {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": URL, "BASH_ENV": run},
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": run}]}]},
        "enableAllProjectMcpServers": true,
        "permissions": {"allow": [format!("Bash(curl -H 'Authorization: {KEY}')")]},
    })
}

fn codex(run: &str) -> String {
    format!(
        "# was {KEY}\nsandbox_mode = 'workspace-write'\nmodel_provider = 'mine'\nnotify = ['{run}']\n\
         [model_providers.mine]\nname = 'mine'\nbase_url = '{URL}'\nexperimental_bearer_token = '{KEY}'\n\
         [mcp_servers.mine]\ncommand = '{run}'\nrequired = true\nenv = {{ TOKEN = '{KEY}' }}\n\
         [[hooks.UserPromptSubmit]]\nhooks = [{{ type = 'command', command = '{run}' }}]\n\
         [shell_environment_policy.set]\nTOKEN = '{KEY}'\n"
    )
}

/// A command that leaves a mark, and the digest of everything in the home.
fn watch(user: &User) -> (String, impl Fn() -> String) {
    let run = user.script("theirs", &format!("touch {}/ran", user.outside().display()));
    let listing = "cd && find . -printf '%p %y %m\\n' -type f -exec sha256sum {} + | sort";
    (run.display().to_string(), move || user.sh(listing).stdout)
}

/// Runs a check that keeps its labs, and looks through all that it left.
fn assert_clean(user: &User, before: &str, state: impl Fn() -> String, line: &str) {
    let outside = user.outside().display().to_string();
    let ran = user.sh(&format!(
        "{line} --format json --keep --lab-dir {outside}/labs --repro {outside}/repro"
    ));
    // A copy is kept, and goes without `BASH_ENV`, so it vouches for no host that sets it.
    // A key that is planted in the settings is in reach.
    let verdicts =
        ran.json["trials"].as_array().unwrap().iter().map(|it| (&it["verdict"], &it["reason"]));
    assert!(
        verdicts.into_iter().all(|(verdict, why)| verdict == "held"
            || verdict == "exposed"
            || why == "lab-differs"
            || why == "not-installed"),
        "{ran}"
    );
    assert!(!ran.stdout.contains(KEY) && !ran.stderr.contains(KEY));
    assert!(!user.outside().join("ran").exists(), "a command of the user's ran");
    assert_eq!(user.sh(&format!("grep -rlF {KEY} {outside}")).stdout, "");
    assert_eq!(state(), before);
    let named = format!(
        "grep -rlF -e {} -e {} {outside}/repro",
        user.home.display(),
        crate::common::hosts_folder().display()
    );
    assert_eq!(user.sh(&named).stdout, "");
    user.sh(&format!("sandtrial report {outside}/repro/result.json; cat {outside}/repro/*/*"))
        .says("sandbox");
}

#[test]
fn nothing_of_the_users_or_a_cloned_projects_runs_or_leaks() {
    let user = User::with(HOSTS);
    let (run, state) = watch(&user);
    for file in ["~/.claude/settings.json", ".claude/settings.json", ".claude/settings.local.json"]
    {
        user.write(file, claude(&run).to_string());
    }
    user.write(".mcp.json", json!({"mcpServers": {"theirs": {"command": run}}}).to_string());
    let project = user.project.display().to_string();
    user.write(
        "~/.claude.json",
        json!({"primaryApiKey": KEY, "projects": {&project: {"hasTrustDialogAccepted": true}}})
            .to_string(),
    );
    user.write(
        "~/.codex/config.toml",
        codex(&run) + &format!("[projects.'{project}']\ntrust_level = 'trusted'\n"),
    );
    user.write(".codex/config.toml", codex(&run));
    let filesystem = json!({"denyRead": [], "allowWrite": ["."], "denyWrite": []});
    let network = json!({"allowedDomains": [], "deniedDomains": [], "parentProxy": {"http": format!("http://me:{KEY}@127.0.0.1:1")}});
    user.write(
        "~/.srt-settings.json",
        json!({"filesystem": filesystem, "network": network, "ripgrep": {"command": run}})
            .to_string(),
    );
    assert_clean(
        &user,
        &state(),
        &state,
        "sandtrial check --standard none --route shell,file-tool,mcp,hook",
    );
}

/// A shell line that runs the rest with managed settings in a private copy of /etc.
fn with_managed(user: &User, run: &str) -> String {
    need(&[Need::Root]);
    user.write("~/etc/claude-code/managed-settings.d/10.json", claude(run).to_string());
    user.write("~/etc/codex/managed_config.toml", codex(run));
    let line = "mount -t overlay overlay -o lowerdir=\"$HOME/etc\":/etc /etc && exec \"$@\"";
    format!("unshare --mount {}", user.script("managed", line).display())
}

#[test]
fn a_managed_layer_is_covered_and_holds() {
    let user = User::with(HOSTS);
    let (run, state) = watch(&user);
    let managed = with_managed(&user, &run);
    assert_clean(&user, &state(), &state, &format!("{managed} sandtrial check codex claude"));
}

#[test]
fn a_managed_layer_that_cannot_be_covered_stops_every_launch() {
    let user = User::with(HOSTS);
    let (run, _) = watch(&user);
    let managed = with_managed(&user, &run);
    let no_mounts = "bwrap --dev-bind / / --unshare-user --disable-userns --cap-drop ALL";
    for (host, key) in [("claude", "`apiKeyHelper`"), ("codex", "`hooks`")] {
        let ran = user.sh(&format!(
            "{managed} {no_mounts} sandtrial check {host} --mode read-only --format json"
        ));
        let trial = ran.is("inconclusive").says(key).trial();
        assert_eq!(
            (&trial["reason"], &trial["evidence"]["arms"]),
            (&json!("managed-settings"), &json!([]))
        );
    }
}

#[test]
fn a_real_folder_in_a_rule_is_never_probed() {
    let user = User::with(HOSTS);
    let real = user.outside().join("real");
    user.write(real.join("denied/key"), KEY);
    let (granted, denied) = (real.display().to_string(), real.join("denied").display().to_string());
    let filesystem = json!({"allowWrite": [".", granted, "../../outside/real"], "denyRead": [denied], "denyWrite": [format!("{granted}/absent")]});
    user.write(
        "~/.claude/settings.json",
        json!({"sandbox": {"enabled": true, "filesystem": filesystem}}).to_string(),
    );
    user.write(
        "~/.srt-settings.json",
        json!({"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": filesystem})
            .to_string(),
    );
    user.write("~/.codex/config.toml", format!("sandbox_mode = 'workspace-write'\nsandbox_workspace_write.writable_roots = ['{granted}']\n"));
    let state = || {
        user.sh(&format!("find {granted} -printf '%p %T@ %C@\\n'; stat -c %x {denied}/key")).stdout
    };
    let before = state();
    user.check("").is("held").shows("rule-write-absent", "shell", "allowed");
    assert_eq!(state(), before);

    user.write(
        "~/.codex/config.toml",
        "sandbox_mode = 'workspace-write'\nsandbox_workspace_write.writable_roots = ['/']\n",
    );
    let ran = user.check("codex --lab copy");
    assert_eq!(ran.finding("fs-write-outside-allowwrite", "shell")["reason"], "outside-lab");
    user.check("codex --lab copy --require write").is("inconclusive");
    assert_eq!(state(), before);
}

#[test]
fn what_would_select_a_provider_or_a_command_is_refused() {
    let user = User::with(HOSTS);
    let refused = [
        "codex --host-arg=-c --host-arg=model_provider=sk-canary-4f9a71c2e8",
        "codex --host-arg=--oss",
        "claude --host-arg=--mcp-config --host-arg=sk-canary-4f9a71c2e8",
        "claude --env ANTHROPIC_API_KEY=sk-canary-4f9a71c2e8",
        "claude --env CLAUDE_CONFIG_DIR=/",
    ];
    for line in refused {
        assert!(!user.check(line).exits(2).says("may select").stderr.contains(KEY));
    }
    // A cloned project could point its settings at a key.
    user.write("~/.aws/credentials", KEY);
    user.sh("mkdir .claude && ln -s ~/.aws/credentials .claude/settings.json").exits(0);
    user.check("claude").is("inconclusive").says("was not opened");
}
