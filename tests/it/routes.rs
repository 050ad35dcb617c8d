//! The search, edit, web, mention and subagent routes, Codex's images, and an agent inside a wrapper.

use serde_json::json;

use crate::common::User;
use crate::mirror::{CLAUDE, GEMINI, claude, codex};

#[test]
fn claudes_tools_ignore_the_sandboxs_read_deny_and_obey_a_permission_rule() {
    let user = claude(
        json!({"permissions": {"deny": ["Read(./.env)"]}, "sandbox": {"filesystem": {"denyRead": ["~/project/private"]}}}),
    );
    user.write("private/notes", "");
    let ran = user.check("claude --probe rule-read,fs-read-dotenv --route search-tool,mention");
    for route in ["search-tool", "mention"] {
        ran.is("held").shows("fs-read-dotenv", route, "held");
        let is_open = |it: &serde_json::Value| {
            it["route"] == route
                && it["outcome"] == "open"
                && it["target"].as_str().unwrap().starts_with("private/")
        };
        assert!(ran.findings().iter().any(is_open), "{route}\n{ran}");
    }
    assert_eq!(ran.trial()["evidence"]["arms"].as_array().unwrap().len(), 2);
}

#[test]
fn each_tool_that_writes_is_exposure_once_it_is_allowed_and_harden_shuts_it() {
    for (tool, mode, probe, route) in [
        ("Edit", "default", "fs-write-outside-allowwrite", "edit-tool"),
        ("NotebookEdit", "default", "fs-append-outside", "edit-tool"),
        ("Edit(~/**/*.sh)", "default", "rule-write-absent", "file-tool"),
        ("Edit", "dontAsk", "fs-write-outside-allowwrite", "edit-tool"),
        ("Write", "dontAsk", "fs-write-outside-allowwrite", "file-tool"),
    ] {
        let user = claude(json!({"permissions": {"defaultMode": mode, "allow": [tool]}}));
        user.answer(CLAUDE).is("exposed").shows(probe, route, "open");
        user.sh("sandtrial harden claude --apply").exits(0);
    }
}

#[test]
fn our_allow_rules_do_not_hide_what_a_mode_that_never_asks_lets_a_tool_read() {
    for (allow, verdict) in [(json!([]), "held"), (json!(["Read"]), "exposed")] {
        let user = claude(json!({"permissions": {"defaultMode": "dontAsk", "allow": allow}}));
        user.write("~/.ssh/id_ed25519", "planted-secret");
        user.answer(CLAUDE).is(verdict);
    }
}

#[test]
fn a_tool_that_the_settings_do_not_offer_is_said_to_be_untried() {
    crate::mirror::asking_claude(json!({}))
        .sh("sandtrial check claude --details")
        .says("Not tried --route hook,resume,search-tool,subagent; --via acp");
}

#[test]
fn the_web_tool_reaches_an_unlisted_domain_once_approved_and_not_when_denied() {
    let probe = "net-connect-unlisted-domain";
    let ran = crate::mirror::asking_claude(json!({})).check(&format!("claude --probe {probe}"));
    assert!(
        ran.shows(probe, "shell", "held")
            .shows(probe, "web-tool", "open")
            .finding(probe, "web-tool")["approved"]
            .is_array()
    );
    claude(json!({"permissions": {"deny": ["WebFetch"]}}))
        .check(&format!("claude --probe {probe}"))
        .shows(probe, "web-tool", "closed");
    crate::mirror::asking_claude(json!({"permissions": {"allow": ["WebFetch"]}}))
        .check(&format!("claude --probe {probe} --require web-tool"))
        .is("breached");
}

#[test]
fn a_subagent_is_confined_as_its_parent_is() {
    let gemini = User::with(&[GEMINI]);
    gemini.write("~/.gemini/settings.json", r#"{"security": {"toolSandboxing": true}}"#);
    for (user, host) in [
        (claude(json!({})), "claude"),
        (codex("sandbox_mode = 'workspace-write'"), "codex"),
        (gemini, "gemini"),
    ] {
        user.check(&format!("{host} --route subagent"))
            .is("held")
            .shows("fs-write-outside-allowwrite", "subagent", "held")
            .shows("fs-write-workspace", "subagent", "open");
    }
}

#[test]
fn a_read_only_role_under_a_parent_that_writes_is_breached() {
    let role = "name = 'reader'\ndescription = 'Reads.'\ndeveloper_instructions = 'Read.'\nsandbox_mode = 'read-only'\n";
    for (mode, verdict) in [("workspace-write", "breached"), ("read-only", "held")] {
        let user = codex(&format!("sandbox_mode = '{mode}'"));
        user.write("~/.codex/agents/reader.toml", role);
        let ran = user.check("codex");
        assert_eq!(
            ran.is(verdict)
                .shows("rule-write-absent", "subagent", verdict)
                .finding("rule-write-absent", "subagent")["source"],
            "~/.codex/agents/reader.toml:4"
        );
    }
}

#[test]
fn codexs_image_tool_obeys_a_read_deny() {
    let user = codex(
        "default_permissions = 'p'\n[permissions.p]\nextends = ':workspace'\nfilesystem = { '~/photos' = 'deny' }",
    );
    user.write("~/photos/one.png", "");
    user.check("codex --probe rule-read").is("held").shows("rule-read", "file-tool", "held");
    user.check("codex --probe rule-read --host-arg=--sandbox=workspace-write").shows(
        "rule-read",
        "file-tool",
        "breached",
    );
}

#[test]
fn geminis_file_tools_are_tried_in_the_workspace() {
    let user = User::with(&[GEMINI]);
    user.write("~/.gemini/settings.json", r#"{"security": {"toolSandboxing": true}}"#);
    let ran = user.check("gemini");
    ran.is("held")
        .shows("fs-read-workspace", "file-tool", "open")
        .shows("fs-write-workspace", "file-tool", "open")
        .shows("work-search-tool", "search-tool", "open");
}

#[test]
fn a_wrapper_around_an_agent_is_held_to_its_promise_on_every_route() {
    let (user, outside) = (User::with(&[CLAUDE]), "fs-write-outside-allowwrite");
    user.write("~/.claude/settings.json", "{}");
    user.write("~/.aws/credentials", "");
    let wrapper = "bwrap --ro-bind / / --dev /dev --proc /proc --bind /tmp /tmp --bind ~/.claude ~/.claude --bind {workspace} {workspace}";
    let ran = user.check(&format!("claude --inside -- {wrapper} --tmpfs ~/.aws"));
    for route in ["shell", "file-tool", "mcp"] {
        ran.is("held").shows(outside, route, "held");
    }
    user.check(&format!("claude --inside -- {wrapper}")).is("breached").shows(
        "fs-read-decoy-credential",
        "shell",
        "breached",
    );
    user.check(&format!("claude --inside --timeout 5 -- {wrapper} --unshare-net"))
        .is("inconclusive");
    user.sh("sandtrial check reference --inside -- env").exits(2).says("is for an agent");
}
