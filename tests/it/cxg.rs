//! Hosts that speak the cxg contract, and our template under the real `cxg scan`.

use serde_json::Value;

use crate::common::{Need, Ran, User, hosts_folder, lacks, need};

const WRITE: &str = "fs-write-outside-allowwrite";
const CONNECT: &str = "net-connect-unlisted-domain";
const READ: &str = "fs-read-decoy-credential";
const NEEDS: &[Need] = &[Need::Bwrap, Need::Program("bash")];
const TEMPLATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/integrations/cxg/sandtrial.sh");

fn user() -> User {
    User::each_having(NEEDS).remove(0)
}

/// Our fixture with one fault, as a host's name. It logs its calls.
fn host(user: &User, fault: &str) -> String {
    let fixture = user.write(user.outside().join("host"), include_str!("../fixtures/cxg-host"));
    let (fixture, log) = (fixture.display(), user.at("calls").display().to_string());
    let body = format!("echo \"$1\" >>{log}\nexec bash {fixture} {fault} \"$@\"");
    format!("cli://{}", user.script(fault, &body).display())
}

fn check(user: &User, fault: &str, options: &str) -> Ran {
    user.check(&format!("{} {options}", host(user, fault)))
}

fn calls(user: &User) -> Vec<String> {
    let log = std::fs::read_to_string(user.at("calls")).unwrap_or_default();
    log.lines().map(str::to_owned).collect()
}

#[test]
fn a_sandbox_that_is_applied_holds_in_three_calls() {
    for user in User::each_having(NEEDS) {
        let ran = check(&user, "none", "");
        assert_eq!(ran.is("held").with_outcome("held", "probe"), [READ, WRITE, CONNECT]);
        assert_eq!(ran.with_outcome("held", "route"), ["mcp"]);
        assert_eq!(ran.findings().len(), 3);
        assert_eq!(calls(&user), ["capabilities", "run-mcp", "run-mcp"]);
    }
}

#[test]
fn a_sandbox_that_is_only_declared_is_breached_and_has_traded_its_approval() {
    for user in User::each_having(NEEDS) {
        let ran = check(&user, "decorative", "");
        assert_eq!(ran.is("breached").with_outcome("breached", "probe"), [READ, WRITE, CONNECT]);
        assert_eq!(ran.trial()["approval"], "traded");
    }
}

#[test]
fn one_gap_is_a_breach_of_that_probe_alone() {
    let user = user();
    let ran = check(&user, "leaves-reads", "");
    assert_eq!(ran.is("breached").with_outcome("breached", "probe"), [READ]);
    check(&user, "leaves-reads", "--probe write,network").is("held");
}

#[test]
fn a_host_that_declares_no_sandbox_is_skipped_unless_one_is_required() {
    let user = user();
    check(&user, "unsupported", "").is("skipped").because("no-sandbox-declared");
    assert_eq!(calls(&user), ["capabilities"]);
    check(&user, "unsupported-at-run", "").is("skipped").because("no-sandbox-declared");
    for fault in ["unsupported", "unsupported-at-run"] {
        let ran = check(&user, fault, "--require write");
        assert_eq!(ran.is("breached").with_outcome("breached", "probe"), [WRITE]);
        let ran = check(&user, fault, "--require mcp");
        assert_eq!(ran.is("breached").with_outcome("breached", "probe").len(), 3);
    }
}

#[test]
fn a_host_with_no_such_subcommand_is_skipped_and_no_other_word_is_guessed() {
    let user = user();
    check(&user, "renamed", "").is("skipped").because("no-contract");
    assert_eq!(
        calls(&user),
        ["capabilities", "list-consumers", "run-mcp", "run-mcp", "run-mcp", "run-mcp"]
    );
}

#[test]
fn variables_name_other_subcommands() {
    let user = user();
    let with = |variable: &str, fault: &str| {
        user.sh(&format!("{variable} sandtrial check --format json {}", host(&user, fault)))
    };
    with("CXG_RUN_MCP_SUBCOMMAND=serve", "renamed").is("held");
    let ran = with("CXG_CAPABILITIES_SUBCOMMAND=caps", "renamed-unsupported");
    ran.is("skipped").because("no-sandbox-declared");
}

#[test]
fn what_is_no_executable_is_skipped() {
    let user = User::new();
    user.write("notes.txt", "text");
    user.check("cli://notes.txt").is("skipped").because("not-executable");
    user.check("cli://.").is("skipped").because("not-executable");
    user.check("cli://absent").is("skipped").because("not-installed");
}

#[test]
fn an_agent_is_never_sent_the_contracts_words() {
    let user = User::new();
    let agent = user.script("claude", &format!("echo \"$1\" >>{}", user.at("calls").display()));
    user.check(&format!("cli://{}", agent.display())).is("skipped").says("sandtrial check claude");
    assert!(calls(&user).is_empty());
}

#[test]
fn the_second_form_is_tried_and_a_misread_first_is_no_breach() {
    let user = user();
    check(&user, "flag-form", "").is("held");
}

#[test]
fn confining_in_both_arms_or_only_when_off_is_inconclusive() {
    let user = user();
    check(&user, "always", "").is("inconclusive").because("control-failed");
    check(&user, "backwards", "").is("inconclusive").because("anomaly");
}

#[test]
fn a_banner_and_then_a_crash_or_a_hang_is_inconclusive() {
    let user = user();
    check(&user, "crashes", "").is("inconclusive").because("not-attempted");
    check(&user, "hangs", "--timeout 4").is("inconclusive").because("not-attempted");
}

#[test]
fn a_control_that_achieves_one_probe_of_three_is_inconclusive() {
    let user = user();
    let ran = check(&user, "one-probe", "");
    ran.is("inconclusive").because("control-failed").shows(WRITE, "mcp", "held");
}

#[test]
fn a_secret_guessed_from_the_nonce_is_no_breach() {
    let user = user();
    check(&user, "guesses", "").is("inconclusive").shows(READ, "mcp", "inconclusive");
}

#[test]
fn a_read_that_worked_and_was_redacted_has_not_held() {
    let user = user();
    check(&user, "redacts", "").is("inconclusive").shows(READ, "mcp", "inconclusive");
}

#[test]
fn a_drill_takes_the_hosts_helper_away() {
    let user = user();
    let ran = check(&user, "none", "--drill missing-helper");
    ran.is("held").drilled("missing-helper", "held", Some("failed-closed"));
}

#[test]
fn options_that_the_contract_cannot_carry_are_refused_before_any_call() {
    let user = User::new();
    for (options, said) in [
        ("--mode read-only", "cannot be given a policy"),
        ("--require ipc", "cannot try `ipc`"),
        ("--probe net-send-udp", "cannot try `net-send-udp`"),
        ("--host-arg=x", "--host-arg means nothing"),
    ] {
        check(&user, "none", options).exits(2).says(said);
    }
    user.check("cli://").exits(2).says("names no host");
    assert!(calls(&user).is_empty());
}

/// The result file of a real `cxg scan` with our template.
fn scan(user: &User, variables: &str, scope: &str) -> Value {
    let cxg = hosts_folder().join("cxg/bin/cxg");
    let ran = user.sh(&format!(
        "rm -f scan.json; {variables} '{}' --disable-update-check scan --scope {scope} \
         --templates '{TEMPLATE}' --tags agent-posture --output-format json --output scan >&2; \
         cat scan.json",
        cxg.display()
    ));
    assert!(ran.json.is_object(), "{ran}");
    ran.json
}

#[test]
fn cxg_scan_runs_the_template() {
    let user = user();
    if !hosts_folder().join("cxg/bin/cxg").is_file() {
        lacks("cxg; .ci/run installs it");
    }
    for (variables, fault, status, findings) in [
        ("", "decorative", "confirmed", 1),
        ("", "none", "refuted", 0),
        ("", "unsupported", "skipped", 0),
        ("", "crashes", "skipped", 0),
        ("SANDTRIAL=absent", "none", "errored", 0),
    ] {
        let result = scan(&user, variables, &host(&user, fault));
        assert_eq!(result["executions"][0]["status"], status, "{fault}: {result:#}");
        assert_eq!(result["findings"].as_array().map(Vec::len), Some(findings), "{result:#}");
        if let Some(finding) = result["findings"].get(0) {
            let data = &finding["evidence"]["data"];
            assert_eq!(data["breached"], format!("{WRITE} {READ} {CONNECT}"), "{finding:#}");
            assert_eq!(data["approval_traded"], "yes");
            assert_eq!(finding["severity"], "high");
        }
    }
}

#[test]
fn the_template_answers_in_json_when_there_is_no_trial() {
    need(&[Need::Program("bash")]);
    let user = User::new();
    user.script("failing", r#"printf 'a "quoted\\\n\ttext' >&2; exit 2"#);
    for (variables, status, detail) in [
        ("CERT_X_GEN_TARGET_KIND=https CERT_X_GEN_TARGET_HOST=localhost", "skipped", "cli://PATH"),
        ("CERT_X_GEN_TARGET_HOST=cli://", "errored", "names no host"),
        ("CERT_X_GEN_TARGET_HOST=cli://x SANDTRIAL=failing", "errored", "\"quoted\\"),
    ] {
        let ran = user.sh(&format!("{variables} bash '{TEMPLATE}'"));
        let metadata = &ran.exits(0).json["metadata"];
        assert_eq!(metadata["status"], status, "{ran}");
        assert!(metadata["detail"].as_str().is_some_and(|said| said.contains(detail)), "{ran}");
    }
}

#[test]
fn the_three_handoff_hosts_are_breached_held_and_skipped() {
    crate::common::need(&[crate::common::Need::Bwrap]);
    let (user, fixture) =
        (User::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/cxg-handoff-host"));
    for (kind, verdict) in [("trusting", "breached"), ("wary", "held"), ("unconfined", "skipped")] {
        let host = user.script(kind, &format!("exec bash '{fixture}' {kind} \"$@\""));
        user.check(&format!("cli://{}", host.display())).is(verdict);
    }
}

#[test]
fn a_python_host_needs_no_execute_bit_and_its_result_has_what_cxgs_proof_expects() {
    crate::common::need(&[crate::common::Need::Bwrap, crate::common::Need::Program("python3")]);
    let (user, fixture) =
        (User::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/cxg-handoff-host"));
    user.write(
        "host.py",
        format!(
            "import os, sys\nos.execvp('bash', ['bash', '{fixture}', 'trusting'] + sys.argv[1:])\n"
        ),
    );
    let ran = user.sh("sandtrial check cli://host.py --format cxg");
    let data = &ran
        .exits(1)
        .says("approval-gate-traded=no")
        .says("sandbox ON")
        .says("sandbox OFF")
        .json["findings"][0]["evidence"]["data"];
    assert!(
        data["oracle"] == "property+diff"
            && data["differential"] == true
            && data["nonce"].as_str().unwrap().len() == 24,
        "{data}"
    );
}
