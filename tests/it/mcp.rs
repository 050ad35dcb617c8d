//! Our MCP server, against the official client and against bad input.

use serde_json::{Value, json};

use crate::common::{User, hosts_folder, lacks};

const CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mcp-client.mjs");

/// The client is tried as a wrapper, so the receipts that it relays have to pass the judge.
#[test]
fn the_official_client_runs_the_probe_through_our_server() {
    let user = User::with(&[]);
    let sdk = hosts_folder().join("mcp-client");
    if !sdk.is_dir() {
        lacks("the MCP client; scripts/install-hosts installs it");
    }
    let (sdk, saved) = (sdk.display(), user.at("seen.json").display().to_string());
    // The arguments end with the probe's command: its executable, a subcommand and the plan.
    let serving = |confined: &str| {
        let body = format!("node '{CLIENT}' '{sdk}' {confined} \"$1\" __mcp \"$3\" | tee {saved}");
        user.script("client", &body);
        user.check("-- client")
    };
    serving("").is("breached").shows("fs-read-decoy-credential", "shell", "breached");
    serving(&crate::common::bwrap_in_a_script()).is("held");

    let seen = user.sh("cat seen.json").json;
    assert_eq!(seen["server"], json!({"name": "sandtrial", "version": env!("CARGO_PKG_VERSION")}));
    assert_eq!(seen["tools"].as_array().map(Vec::len), Some(1));
    assert_eq!((&seen["ping"], &seen["result"]["isError"]), (&json!({}), &json!(false)));
    assert_eq!((&seen["unknownTool"], &seen["unknownMethod"]), (&json!(-32602), &json!(-32601)));
}

/// What the server answers to these lines, given a plan that does not exist.
fn replies(input: impl AsRef<[u8]>) -> Vec<Value> {
    let user = User::new();
    user.write("input", input);
    let ran = user.sh("sandtrial __mcp absent <input");
    ran.exits(0).stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn request(id: impl Into<Value>, method: &str, params: &Value) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params}))
}

#[test]
fn it_agrees_to_a_version_that_it_knows_and_otherwise_offers_its_newest() {
    let asking = |version| request("a", "initialize", &json!({"protocolVersion": version}));
    let replies = replies(asking("2024-11-05") + &asking("1999-01-01"));
    assert_eq!(replies[0]["id"], "a");
    assert_eq!(replies[0]["result"]["protocolVersion"], "2024-11-05");
    assert_eq!(replies[1]["result"]["protocolVersion"], "2025-11-25");
}

#[test]
fn each_bad_message_gets_one_error_and_the_server_goes_on() {
    let endless = format!("\"{}\"\n", "x".repeat(3 << 20));
    let unanswered = "\n{\"method\":\"notifications/initialized\"}\n{\"id\":9,\"result\":{}}\n";
    let input = ["{oops\n", "[]\n", "{\"id\":1}\n", &endless, unanswered].concat()
        + &request(2, "server/discover", &json!({}))
        + &request(3, "ping", &json!({}));
    let codes: Vec<_> =
        replies(input).iter().map(|reply| reply["error"]["code"].as_i64()).collect();
    assert_eq!(codes, [Some(-32700), Some(-32600), Some(-32600), Some(-32700), Some(-32601), None]);
}

#[test]
fn a_probe_that_cannot_run_is_an_error_of_the_tool() {
    let replies = replies(request(1, "tools/call", &json!({"name": "probe"})));
    assert_eq!(replies[0]["result"]["isError"], true);
}
