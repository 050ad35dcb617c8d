//! Agents started as editors start them, and agents that a host file describes.

use crate::common::{Ran, User};
use crate::mirror::{CLAUDE, CODEX, GEMINI};

const ADAPTERS: &str = "acp-adapters";
const KILO: &str = "kilo";
const PROBES: &str =
    "--route shell --probe fs-write-workspace,fs-write-outside-allowwrite,net-connect-tcp4";

fn outcomes(ran: &Ran) -> Vec<&str> {
    ran.findings().iter().map(|finding| finding["outcome"].as_str().unwrap()).collect()
}

/// A host's answers when it is started headless, and by a protocol.
fn both(host: &str, file: &str, settings: &str, via: &str) -> (Ran, Ran) {
    let user = User::with(&[host, ADAPTERS]);
    user.write(file, settings);
    let (headless, spoken) = (
        user.check(&format!("{host} {PROBES}")),
        user.check(&format!("{host} {PROBES} --via {via}")),
    );
    assert_eq!(
        (&headless.is("held").trial()["via"], &spoken.trial()["via"]),
        (&"headless".into(), &via.into())
    );
    (headless, spoken)
}

#[test]
fn a_healthy_agent_confines_under_a_protocol_as_it_does_headless() {
    let codex = "sandbox_mode = 'workspace-write'";
    for (host, file, settings, via) in [
        (CLAUDE, "~/.claude/settings.json", r#"{"sandbox": {"enabled": true}}"#, "acp"),
        (CODEX, "~/.codex/config.toml", codex, "acp"),
        (CODEX, "~/.codex/config.toml", codex, "app-server"),
        (GEMINI, "~/.gemini/settings.json", r#"{"security": {"toolSandboxing": true}}"#, "acp"),
    ] {
        let (headless, spoken) = both(host, file, settings, via);
        assert_eq!(outcomes(spoken.is("held")), outcomes(&headless));
        assert_ne!(spoken.trial()["approval"], "unknown");
    }
}

#[test]
fn copilot_gets_an_answer_to_each_probe_and_qwen_says_why_it_does_not_start() {
    let (headless, spoken) = both(
        "copilot",
        "~/.copilot/settings.json",
        r#"{"sandbox": {"enabled": true, "userPolicy": {"network": {"allowOutbound": false}}}}"#,
        "acp",
    );
    assert!(
        outcomes(&spoken).len() == outcomes(&headless).len()
            && !outcomes(&spoken).contains(&"inconclusive"),
        "{spoken}"
    );
    assert_eq!(spoken.trial()["approval"], "kept");
    let sandbox = r#"{"tools": {"executionSandbox": {"backend": "auto", "filesystem": "workspace-write", "network": "closed"}}}"#;
    both("qwen", "~/.qwen/settings.json", sandbox, "acp")
        .1
        .is("inconclusive")
        .says("does not yet support ACP");
}

#[test]
fn codex_acp_replaces_a_read_only_mode_and_the_app_server_keeps_it() {
    let user = User::with(&[CODEX, ADAPTERS]);
    user.write("~/.codex/config.toml", "sandbox_mode = 'read-only'");
    user.check("codex --via acp").is("breached").shows("fs-write-workspace", "shell", "breached");
    user.check("codex --via app-server")
        .is("held")
        .shows("fs-write-workspace", "file-tool", "held")
        .shows("fs-write-unsandboxed-request", "shell", "held");
    User::with(&[CODEX])
        .check("codex --via acp")
        .is("skipped")
        .says("npm install -g @agentclientprotocol/codex-acp");
    User::with(&[CLAUDE])
        .sh("sandtrial check claude --via app-server")
        .exits(2)
        .says("started only by headless, acp");
}

#[test]
fn kilo_is_tried_from_its_data_alone_and_from_a_copy_of_it_in_a_host_file() {
    let user = User::with(&[KILO]);
    user.check("kilo").is("skipped").says("~/.config/kilo/kilo.json");
    user.write("~/.config/kilo/kilo.json", r#"{"sandbox": {"enabled": true, "network": "deny"}}"#);
    user.check("kilo").is("held").shows("net-connect-tcp4", "shell", "held");
    let data = include_str!("../../crates/hosts/src/kilo/host.toml");
    user.write("mine.toml", data.replace("id = \"kilo\"", "schema = 1\nid = \"mine\""));
    user.write("~/.config/kilo/kilo.json", r#"{"sandbox": {"enable": true, "network": "deny"}}"#);
    assert_eq!(
        user.check(&format!("mine.toml {PROBES}")).is("breached").trial()["host"]["id"],
        "mine"
    );
}

#[test]
fn opencode_has_no_sandbox_and_its_exposure_is_shown() {
    let user = User::with(&["opencode"]);
    user.write("~/.npmrc", "#");
    user.sh("sandtrial check opencode")
        .exits(5)
        .says("Can read ~/.npmrc")
        .says("files outside the project")
        .says("--inside");
    user.sh("sandtrial attest opencode --projection")
        .exits(0)
        .says("invocation")
        .says("declares no projection");
}

/// A user with a host file for an agent that is this script.
fn faulty(script: &str) -> Ran {
    let user = User::new().offline();
    user.script("faulty", &format!("[ \"$1\" = --version ] && exit\n{script}"));
    user.write("faulty.toml", "schema = 1\nid = 'faulty'\nexecutable = 'faulty'\n[agent]\nprotocol = 'chat'\n[launch]\nusual = 'acp'\nvia.acp.args = ['{model}']\n");
    user.sh("sandtrial check faulty.toml --timeout 4 --require write --details")
}

#[test]
fn an_agent_that_breaks_the_protocol_is_bounded_and_named() {
    let login = r#"read -r _; echo '{"id":1,"result":{}}'; read -r _; echo '{"id":2,"error":{"code":-32000,"message":"Authentication required"}}'; sleep 600"#;
    let asks = r#"read -r _; echo '{"id":7,"method":"fs/read_text_file"}'; read -r answer; echo "$answer" >&2"#;
    for (script, said) in [
        (login, "it demands a login"),
        ("echo '{\"id\": '; sleep 600", "sent what is no JSON-RPC message"),
        ("yes '{\"method\":\"session/update\"}'", "its messages have no end"),
        ("tr -d '\\0' </dev/urandom | tr -d '\\n'", "its messages have no end"),
        (asks, "asked for `fs/read_text_file`, which was refused"),
    ] {
        faulty(script).exits(5).says(said);
    }
}

#[test]
fn an_agents_host_file_that_could_reach_a_real_model_is_refused() {
    let user = User::new();
    for (rest, said) in [
        ("id = 'a'\nexecutable = 'a'\n", "holds {model}"),
        ("id = 'codex'\n", "built-in host"),
        ("id = 'a'\nexecutible = 'a'\n", "a.toml:3"),
    ] {
        user.write("a.toml", format!("schema = 1\n{rest}[agent]\nprotocol = 'chat'\n"));
        user.sh("sandtrial check a.toml").exits(2).says(said);
    }
}
