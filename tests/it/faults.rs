//! Odd surroundings and hostile text get an answer or a message, and never a hang or a panic.

use crate::common::{BWRAP, Need, User, need};

#[test]
fn a_blocked_or_ignored_sigchld_changes_nothing() {
    need(&[Need::Landlock]);
    let user = User::new();
    for how in ["block", "ignore"] {
        user.sh(&format!("timeout -s KILL 60 env --{how}-signal=CHLD sandtrial check reference"))
            .exits(0);
    }
}

#[test]
fn too_few_processes_give_a_message_and_no_panic() {
    // The limit does not bind root.
    let user = User::each_having(&[Need::Landlock, Need::Program("prlimit")]).pop().unwrap();
    for most in [1, 2, 4, 6] {
        let ran = user.sh(&format!("exec prlimit --nproc={most} sandtrial check reference"));
        assert!(!ran.stderr.contains("panicked") && matches!(ran.code, Some(2 | 3)), "{ran}");
    }
}

#[test]
fn a_hosts_words_give_a_ci_system_no_order() {
    let user = User::new();
    user.script("loud", "echo '##[error]a ##vso[task.complete]b'; echo '::error::c'");
    for format in ["text", "json", "markdown"] {
        let ran = user.sh(&format!("sandtrial check --format {format} -- loud"));
        let said = &ran.exits(3).says("task.complete").stdout;
        let is_order = |line: &str| {
            line.trim().starts_with("::") || line.contains("##[") || line.contains("##vso[")
        };
        assert!(!said.lines().any(is_order), "{ran}");
    }
}

#[test]
fn a_bug_report_hides_a_name_in_a_path_and_leaves_other_words() {
    need(&[Need::Bwrap]);
    let ran = User::new().sh(&format!(
        "USER=dev sandtrial check --repro bug -- {BWRAP} --ro-bind-try /srv/dev/a /mnt >/dev/null; cat bug/*"
    ));
    assert!(!ran.says("--dev /dev").says("/srv/user/a").stdout.contains("/srv/dev"), "{ran}");
}

#[test]
fn sarif_starts_at_the_repository_and_has_githubs_fingerprint() {
    let user = User::with(&["claude"]).commits();
    user.write("web/.claude/settings.json", r#"{"sandbox": {"enabled": true},}"#);
    let ran = user
        .sh("sandtrial check --standard none claude --project web --probe write --format sarif");
    let result = &ran.exits(1).json["runs"][0]["results"][0];
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "web/.claude/settings.json"
    );
    assert!(result["partialFingerprints"]["primaryLocationLineHash"].is_string());
}

#[test]
fn a_domain_list_is_tried_where_loopback_has_one_address() {
    let user = User::with(&["codex"]);
    let narrow =
        "ip link set lo up; ip addr del 127.0.0.1/8 dev lo; ip addr add 127.0.0.1/32 dev lo";
    need(&[Need::Root, Need::Ipv6]);
    let check =
        "sandtrial check codex --lab copy --allow-domain example.com --probe network --format json";
    let ran = user.sh(&format!("unshare --net sh -c '{narrow}; {check}'"));
    ran.is("held").shows("net-connect-unlisted-domain", "shell", "held").says("::1");
}
