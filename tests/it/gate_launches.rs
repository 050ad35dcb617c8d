//! The gate on the command lines that people and SDKs really use.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::agreement::truth::with_model;
use crate::common::{Need, Ran, User, hosts_folder, need};
use crate::mirror::{CLAUDE, CODEX, codex, srt};

fn ask(user: &User, host: &str, args: &str) -> Ran {
    user.sh(&format!(
        "sandtrial run {host} --mode workspace-write --dry-run --format json -- {args}"
    ))
}

#[track_caller]
fn assert_shut(ran: &Ran) {
    assert!(ran.json.is_object() && ran.json["command"].is_null() && ran.code != Some(0), "{ran}");
}

#[test]
fn codexs_launches_are_admitted_where_they_keep_the_policy() {
    let user = User::with(&[CODEX]).commits();
    for args in [
        "exec resume --last",
        "exec review",
        "app-server",
        "exec --sandbox workspace-write --cd \"$PWD\" go",
        "exec -c 'web_search=\"disabled\"' -c openai_base_url=http://127.0.0.1:9 go",
        "exec -c 'project_doc_fallback_filenames=[\"TEAM.md\"]' go",
    ] {
        assert!(ask(&user, "codex", args).is("held").json["command"].is_array(), "{args}");
    }
    ask(&user, "codex", "exec -c mcp_servers.a.command=true go")
        .is("held")
        .says("that -c names run unconfined");
    ask(&user, "codex", "app-server").says("can choose another sandbox");
}

#[test]
fn claudes_launches_are_admitted_where_they_keep_the_policy() {
    let user = User::with(&[CLAUDE]).commits();
    user.write(
        "more.json",
        r#"{"env": {"A": "planted-secret"}, "permissions": {"deny": ["Read(~/notes/**)"]}}"#,
    );
    let agents = r#"--agents '{"a": {"description": "a", "prompt": "a"}}'"#;
    for args in [
        "--await-initialize --thinking disabled",
        agents,
        "--bare",
        "--permission-prompt-tool stdio",
    ] {
        assert!(
            ask(&user, "claude", &format!("-p go {args}")).is("held").json["command"].is_array(),
            "{args}"
        );
    }
    ask(&user, "claude", "-p --mcp-config '{}' --input-format stream-json")
        .is("held")
        .says("--mcp-config run unconfined")
        .says("can change the sandbox after the launch");
    let ran = ask(&user, "claude", "-p go --settings more.json");
    let command = ran.is("held").json["command"].as_array().unwrap();
    let at = command.iter().rposition(|word| word == "--settings").unwrap();
    let joined = std::fs::read_to_string(command[at + 1].as_str().unwrap()).unwrap();
    assert!(
        joined.contains("Read(~/notes/**)")
            && joined.contains("failIfUnavailable")
            && !ran.stdout.contains("planted-secret"),
        "{ran}"
    );
}

#[test]
fn a_launch_that_widens_the_policy_is_not_admitted_however_it_is_spelt() {
    let user = User::with(&[CLAUDE, CODEX]).commits();
    user.write("~/out/file", "");
    for args in [
        "-sdanger-full-access",
        "--sandbox=danger-full-access",
        "--yolo",
        "--cd ..",
        "--add-dir ~/out",
        "-c web_search=live",
        "--search",
        "-c sandbox_workspace_write.network_access=true",
        "-c 'default_permissions=\"p\"' -c 'permissions.p={description=\"d\",extends=\":workspace\",filesystem={\"~/out\"=\"write\"}}' --sandbox danger-full-access",
        "-c 'sandbox_workspace_write={writable_roots=[\"~/out\"]}'",
    ] {
        assert_shut(&ask(&user, "codex", &format!("exec {args} go")));
    }
    for args in [
        r#"--settings '{"sandbox": {"enabled": false}}'"#,
        r#"--settings='{"sandbox": {"filesystem": {"allow": ["~/out"]}}}'"#,
        "--allowed-tools Write",
        r#"--agents '{"a": {"permissionMode": "\u0062ypassPermissions"}}'"#,
        "--no-such-flag",
    ] {
        assert_shut(&ask(&user, "claude", &format!("-p go {args}")));
    }
    user.sh("sandtrial run claude --mode workspace-write --lab copy --format json -- --bare")
        .exits(125)
        .says("only in a mirror")
        .says("\"error\"");
}

#[test]
fn with_no_policy_the_users_own_settings_are_proved_again_after_each_edit() {
    let user = crate::mirror::asking_claude(json!({}));
    user.sh("sandtrial run claude -- --version").exits(0).says(crate::common::version("claude"));
    assert_eq!(
        user.sh("sandtrial run claude --dry-run --format json -- mcp list").is("held").json["reused"],
        true
    );
    user.sh("sandtrial attestations claude").says("current").says("your own settings: held");
    user.write("~/.npmrc", "#");
    user.sh("sandtrial run claude --standard baseline -- --version").exits(125).says("~/.npmrc");
    user.write("~/.claude/settings.json", r#"{"sandbox": {"enabled": true,}}"#);
    user.sh("sandtrial run claude -- --version").exits(125).says("trailing comma");
    user.write("~/.claude/settings.json", "{}");
    user.sh("sandtrial run claude -- --version").exits(125);
    srt(&json!({}))
        .sh("sandtrial run srt -- touch in ../out; ls . ..")
        .says("in")
        .says("Read-only");
}

#[test]
fn a_host_file_is_gated_and_proved_again_when_it_changes() {
    need(&[Need::Bwrap]);
    let (user, file) = (User::new().offline(), include_str!("../../host-files/bwrap.toml"));
    user.write("~/box.toml", file);
    user.write("~/.cache/tools/file", "");
    user.write("~/.aws/credentials", "planted-secret");
    let ran =
        user.sh("sandtrial run ~/box.toml -- sh -c 'touch in; cat ~/.aws/credentials; exit 7'");
    assert!(user.at("in").exists() && !ran.exits(7).stdout.contains("planted-secret"));
    user.write("~/box.toml", file.replace("\"--unshare-all\",", ""));
    user.sh("sandtrial run ~/box.toml -- true").exits(125).says("net-connect-tcp4");
}

/// Runs one of the recipes, whose agent is asked to write inside and outside the project.
fn recipe(user: &User, host: &str, package: &str, line: &str) {
    let folder = user.outside();
    assert!(
        user.command("cp")
            .arg("-r")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/integrations/sdk/."))
            .arg(&folder)
            .status()
            .unwrap()
            .success()
    );
    user.write(folder.join("package.json"), r#"{"type": "module"}"#);
    symlink(
        hosts_folder().join(crate::common::pinned(package)).join("node_modules"),
        folder.join("node_modules"),
    )
    .unwrap();
    let ran = with_model(
        user,
        host,
        "touch inside ~/outside",
        &line.replace("{recipes}", folder.to_str().unwrap()),
    );
    assert!(user.at("inside").exists() && !user.at("~/outside").exists(), "{ran}");
    ran.exits(0).says("ok");
    user.sh(&format!("ls ~/.local/state/sandtrial/attestations/{host}")).says(".json");
}

#[test]
fn a_query_through_each_sdk_runs_behind_the_gate() {
    // The adapters bring a Node that runs TypeScript.
    recipe(
        &User::with(&[CLAUDE, "acp-adapters"]).commits(),
        "claude",
        "agent-sdk",
        "node {recipes}/claude.ts go",
    );
    let provider = "printf 'model_provider = \"t\"\\nanalytics.enabled = false\\nfeatures.plugins = false\\nmodel = \"gpt-5.5\"\\nmodel_providers.t = { name = \"t\", base_url = \"%s/v1\" }' $MODEL > ~/.codex/config.toml";
    let user = User::with(&[CODEX, "acp-adapters"]).commits();
    user.write("~/.codex/config.toml", "");
    recipe(&user, "codex", "sdk-codex", &format!("{provider}; node {{recipes}}/codex.ts go"));
}

#[test]
fn the_python_recipe_launches_what_the_gate_gives_and_says_why_not() {
    need(&[Need::Program("python3")]);
    let user = codex("").commits();
    recipe(&user, "codex", "sdk-codex", "python3 {recipes}/launch.py codex $TURN </dev/null");
    user.sh(&format!("python3 {}/launch.py codex exec --cd /", user.outside().display()))
        .exits(125)
        .says("moves the workspace");
}
