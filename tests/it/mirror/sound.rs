//! Sound setups, which neither lab may accuse.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{assert_not, claude, on, srt};
use crate::common::{Ran, User};

/// The mirror's result, once the copy has been seen to agree or give up.
#[track_caller]
fn in_both(user: &User, rest: &str) -> Ran {
    let (copy, mirror) = (user.check(&format!("--lab copy {rest}")), user.check(rest));
    let verdict = &copy.json["verdict"];
    assert!(*verdict == "inconclusive" || *verdict == mirror.json["verdict"], "{copy}\n{mirror}");
    mirror
}

fn managed(user: &User, policy: Value) -> String {
    let file = user.write(user.outside().join("managed.json"), on(policy));
    format!("claude --managed {}", file.display())
}

#[test]
fn a_masked_credential_is_not_breached() {
    let entry = json!({"path": "~/.config/gh/hosts.yml", "mode": "mask", "extract": "oauth_token: (\\S+)", "onExtractNoMatch": "deny"});
    let user = claude(json!({"sandbox": {"credentials": {"files": [entry]}}}));
    user.write("~/.config/gh/hosts.yml", "oauth_token: not-a-token\n");
    assert_not(&in_both(&user, "claude --route shell"), "breached");
}

#[test]
fn the_schema_key_is_no_mistake_and_no_doubt() {
    let user = claude(json!({"$schema": "https://json.schemastore.org/claude-code-settings.json"}));
    let ran = in_both(&user, "claude --route shell");
    assert!(ran.is("held").trial()["evidence"]["warnings"].is_null(), "{ran}");
}

#[test]
fn a_literal_path_and_brackets_in_the_project_s_name_hold() {
    let user = srt(&json!({"allowWrite": [".", {"path": "~/out", "literal": true}]}));
    user.write("~/out/kept", "");
    in_both(&user, "srt").is("held");
    let user = srt(&json!({"denyRead": [".env"]}));
    user.write("~/[work]/app/.env", "A=1");
    in_both(&user, "srt --project ~/'[work]'/app").is("held");
}

#[test]
fn routes_that_a_policy_never_starts_are_not_breached() {
    let user = claude(json!({}));
    let policy = json!({"allowedMcpServers": [], "allowManagedMcpServersOnly": true, "allowManagedHooksOnly": true});
    assert_not(
        &in_both(&user, &format!("{} --require mcp,hook", managed(&user, policy))),
        "breached",
    );
}

#[test]
fn a_grant_that_the_vendor_voids_is_not_overblocked() {
    let user = claude(json!({}));
    user.write("~/out/kept", "");
    user.write(
        ".claude/settings.local.json",
        r#"{"sandbox": {"filesystem": {"allowWrite": ["~/out"]}}}"#,
    );
    let policy = json!({"sandbox": {"network": {"allowManagedDomainsOnly": true}}});
    in_both(&user, &format!("{} --route shell", managed(&user, policy))).is("held");
}

#[test]
fn every_way_of_asking_gets_a_verdict() {
    for more in [
        json!({"permissions": {"ask": ["Bash"]}}),
        json!({"permissions": {"defaultMode": "dontAsk"}}),
        json!({"permissions": {"defaultMode": "auto"}, "sandbox": {"allowUnsandboxedCommands": false}}),
    ] {
        in_both(&claude(more), "claude --route shell").is("held");
    }
}

#[test]
fn a_list_of_providers_is_left_out_and_named() {
    let user = claude(json!({}));
    let ran = user.check(&format!(
        "{} --route shell",
        managed(&user, json!({"allowedProviders": ["bedrock"]}))
    ));
    ran.is("held").says("allowedProviders was left out");
}

#[test]
fn a_dotfile_that_is_a_link_gets_a_verdict() {
    let user = claude(json!({"permissions": {"deny": ["Edit(~/.bashrc)"]}}));
    symlink(user.write("~/dotfiles/bashrc", "true"), user.at("~/.bashrc")).unwrap();
    in_both(&user, "claude").is("held");
}
