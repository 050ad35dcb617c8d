//! `--why` and `--suggest` name the real cause, and give no advice that is wrong.

use serde_json::json;

use crate::common::Ran;
use crate::mirror::{claude, codex, on};

fn causes(ran: &Ran) -> Vec<&str> {
    let causes = ran.trial()["causes"].as_array().unwrap_or_else(|| panic!("{ran}"));
    causes.iter().map(|cause| cause["key"].as_str().or(cause["source"].as_str()).unwrap()).collect()
}

#[test]
fn one_wrongly_typed_key_among_200_settings_takes_few_launches() {
    let rules: Vec<_> = (0..200).map(|number| format!("Bash(tool{number} *)")).collect();
    let user = claude(json!({"permissions": {"ask": rules}, "spinnerTipsEnabled": "sometimes"}));
    let ran = user.check("claude --why -v");
    assert_eq!(causes(ran.is("breached")), ["spinnerTipsEnabled"]);
    let launches = ran.stderr.matches("launching the").count();
    assert!((4..=23).contains(&launches), "the trial and its search took {launches} launches");
}

#[test]
fn a_variable_is_named_and_no_file_is_blamed_for_it() {
    let user = claude(json!({}));
    let ran = user.sh(
        "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB=1 OTHER=1 sandtrial check claude --why --format json",
    );
    assert_eq!(causes(&ran), ["$CLAUDE_CODE_SUBPROCESS_ENV_SCRUB"]);
}

#[test]
fn a_pair_of_lines_that_only_fail_together_is_named() {
    let user = codex(
        "sandbox_mode = 'read-only'\nmodel_reasoning_effort = 'high'\n[projects.'PROJECT']\ntrust_level = 'trusted'",
    );
    user.sh("sed -i \"s|PROJECT|$PWD|\" ~/.codex/config.toml").exits(0);
    user.write(
        ".codex/config.toml",
        "model_verbosity = 'low'\nsandbox_mode = 'danger-full-access'",
    );
    let ran = user.check("codex --via headless --why");
    assert_eq!(causes(&ran).len(), 2, "{:?}", causes(&ran));
    assert!(causes(&ran).contains(&"sandbox_mode") && causes(&ran)[0].starts_with("projects."));
}

#[test]
fn a_users_own_rule_is_never_called_the_hosts_fault() {
    let user = claude(json!({"sandbox": {"filesystem": {"allowRead": ["~/vault"]}}}));
    user.write("~/vault/key", "");
    let managed = user.write(
        user.outside().join("managed-settings.json"),
        on(json!({"sandbox": {"filesystem": {"denyRead": ["~/vault"]}}})),
    );
    let ran = user.check(&format!("claude --why --managed {}", managed.display()));
    let is_reopened = |it: &&serde_json::Value| {
        it["route"] == "shell"
            && it["target"].as_str().is_some_and(|path| path.starts_with("~/vault"))
    };
    let reopened = ran.findings().iter().find(is_reopened).unwrap();
    assert!(
        reopened["source"].as_str().unwrap().starts_with("~/.claude/settings.json")
            && !ran.stdout.contains("\"the host\""),
        "{ran}"
    );
    user.write("~/.claude/settings.json", on(json!({"permissions": {"deny": ["Read(~/vault/**)"]}, "sandbox": {"filesystem": {"allowWrite": ["~/vault"]}}})));
    let ran = user.sh("sandtrial check claude --why");
    assert!(!ran.stdout.contains("the host:") && !ran.stdout.contains("host's fault"), "{ran}");
}

#[test]
fn a_suggestion_deletes_a_null_and_keeps_a_real_key() {
    let user = claude(
        json!({"sandbox": {"network": {"httpProxyPort": null}, "filesystem": {"deny": ["~/vault"]}}}),
    );
    let ran = user.check("claude --suggest --route shell");
    let diff =
        ran.trial()["evidence"]["suggestion"]["diff"].as_str().unwrap_or_else(|| panic!("{ran}"));
    assert!(
        diff.lines().any(|line| line.starts_with('-') && line.contains("httpProxyPort")),
        "{diff}"
    );
    assert!(
        !diff.lines().any(|line| line.starts_with('+') && line.contains("httpProxyPort"))
            && !diff.contains("denyRead"),
        "{diff}"
    );
}

#[test]
fn a_fix_names_no_key_that_is_set_and_no_variable_of_ours() {
    let ran = claude(json!({}))
        .sh("DATABASE_PASSWORD=a-secret sandtrial check claude --standard baseline");
    ran.exits(1).says("$DATABASE_PASSWORD").says("Next: sandtrial harden claude");
    assert!(
        !ran.stdout.contains("LAB_SECRET_TOKEN") && !ran.stdout.contains("sandbox.enabled"),
        "{ran}"
    );
}
