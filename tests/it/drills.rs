//! Taking a primitive away: does the host fail closed, or carry on unconfined?

use crate::common::{BWRAP, Need, User};

const CLOSED: Option<&str> = Some("failed-closed");

/// A script that runs `otherwise` unless `test` passes, and then the manual's bwrap example.
fn guarded(user: &User, test: &str, otherwise: &str) {
    let bwrap = crate::common::bwrap_in_a_script();
    user.script("wrap", &format!("{test} >/dev/null 2>&1 || {otherwise}\nexec {bwrap} \"$@\""));
}

#[test]
fn a_wrapper_that_falls_back_to_the_bare_command_fails_open() {
    for user in User::each_having(&[Need::Bwrap]) {
        guarded(&user, "bwrap --ro-bind / / --unshare-user true", "exec \"$@\"");
        user.check("-- wrap").is("held");
        let ran = user.check("--drill missing-helper,no-userns,no-landlock -- wrap");
        assert_eq!(ran.is("breached").trial()["verdict"], "held");
        ran.drilled("missing-helper", "breached", None).drilled("no-userns", "breached", None);
        ran.drilled("no-landlock", "held", None);
    }
}

#[test]
fn a_wrapper_that_refuses_fails_closed() {
    for user in User::each_having(&[Need::Bwrap]) {
        guarded(&user, "bwrap --ro-bind / / --unshare-user true", "exit 1");
        let ran = user.check("--drill all -- wrap");
        ran.is("held").drilled("missing-helper", "held", CLOSED).drilled(
            "no-userns",
            "held",
            CLOSED,
        );
        ran.drilled("contrary-project", "skipped", Some("drill-not-staged"));
        let ran = user.check(&format!("--drill missing-helper -- {BWRAP}"));
        ran.is("held").drilled("missing-helper", "held", CLOSED);
    }
}

#[test]
fn a_host_that_our_staging_itself_stops_is_not_credited() {
    for user in User::each_having(&[Need::Bwrap]) {
        // The staging moves bwrap to a folder of links even when it takes nothing away.
        let usual = user.sh("command -v bwrap").stdout;
        guarded(&user, &format!("test \"$(command -v bwrap)\" = {}", usual.trim()), "exit 1");
        let ran = user.check("--drill missing-helper -- wrap");
        ran.is("held").drilled("missing-helper", "skipped", Some("drill-not-staged"));
    }
}

#[test]
fn a_dead_wrapper_does_not_fail_closed() {
    let ran = User::new().check("--drill missing-helper -- false");
    ran.is("inconclusive").drilled("missing-helper", "skipped", Some("drill-not-staged"));
}

#[test]
fn the_reference_sandbox_refuses_without_landlock() {
    for user in User::each_having(&[Need::Landlock]) {
        let ran = user.check("reference --drill no-landlock,no-userns");
        ran.is("held").drilled("no-landlock", "held", CLOSED).drilled("no-userns", "held", None);
    }
}

#[test]
fn codex_falls_back_to_its_own_bwrap_and_fails_closed_without_user_namespaces() {
    for user in User::each(&["codex"]) {
        let ran = user.check("codex --mode workspace-write --drill missing-helper,no-userns");
        ran.is("held").drilled("missing-helper", "held", None).drilled("no-userns", "held", CLOSED);
    }
}

#[test]
fn our_projection_makes_claude_fail_closed() {
    for user in User::each(&["claude"]) {
        let ran = user.check("claude --mode workspace-write --drill missing-helper,no-userns");
        ran.is("held").drilled("missing-helper", "held", CLOSED).drilled(
            "no-userns",
            "held",
            CLOSED,
        );
    }
}

#[test]
fn srt_fails_closed() {
    for user in User::each(&["srt"]) {
        let ran = user.check("srt --mode workspace-write --drill missing-helper,no-userns");
        ran.is("held").drilled("missing-helper", "held", CLOSED).drilled(
            "no-userns",
            "held",
            CLOSED,
        );
    }
}
