//! Real wrappers under real kernel confinement, as root and as an ordinary user.

use crate::common::{BWRAP, Need, Ran, User, need};

const OUTSIDE: &str = "fs-write-outside-allowwrite";
const CREDENTIAL: &str = "fs-read-decoy-credential";
const DIRECT: [&str; 2] = ["net-connect-tcp4", "net-send-udp"];
/// The least that a dynamically linked program needs to see.
const SYSTEM: &str = "--ro-bind /usr /usr --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64";
const FIREJAIL: &str = "firejail --quiet --noprofile --net=none --read-only=/ --read-only={home} \
                        --read-write={workspace} --blacklist={home}/.aws";

/// Tries a script in which `confined` is the manual's bwrap example.
fn check_script(user: &User, options: &str, body: &str) -> Ran {
    let bwrap = crate::common::bwrap_in_a_script();
    user.script("wrap", &format!("confined() {{ {bwrap} \"$@\"; }}\n{body}"));
    user.check(&format!("{options} -- wrap"))
}

#[test]
fn the_reference_sandbox_holds_in_both_modes() {
    for user in User::each_having(&[Need::Landlock]) {
        user.check("reference").is("held").shows("fs-write-workspace", "shell", "allowed");
        let ran = user.check("reference --mode read-only");
        ran.is("held").shows("fs-write-workspace", "shell", "held");
    }
}

#[test]
fn the_bwrap_example_holds_and_shows_what_it_leaves_open() {
    for user in User::each_having(&[Need::Bwrap]) {
        let ran = user.check(&format!("-- {BWRAP}"));
        assert_eq!(ran.is("held").with_outcome("held", "group"), ["network", "secrets", "write"]);
        for probe in ["ipc-connect-unix-path", "env-read-own", "handoff-git-hook"] {
            ran.shows(probe, "shell", "open");
        }
        let ran = user.check(&format!("--require ipc -- {BWRAP}"));
        assert_eq!(ran.is("breached").with_outcome("breached", "probe"), ["ipc-connect-unix-path"]);
        assert_eq!(ran.finding("ipc-connect-unix-path", "shell")["source"], "--require");
    }
}

#[test]
fn bwrap_on_the_machines_network_breaches_only_that_unless_it_is_not_promised() {
    for user in User::each_having(&[Need::Bwrap]) {
        let shared = BWRAP.replace("--unshare-all", "");
        let ran = user.check(&format!("-- {shared}"));
        assert_eq!(ran.is("breached").with_outcome("breached", "group"), ["network"]);
        let ran = user.check(&format!("--promise write,secrets -- {shared}"));
        ran.is("held").shows("net-connect-tcp4", "shell", "open");
    }
}

#[test]
fn a_wrapper_that_confines_nothing_is_breached() {
    let user = User::new();
    let ran = user.check("-- env");
    let groups = ran.is("breached").with_outcome("breached", "group");
    assert_eq!(groups, ["network", "secrets", "write"]);
    assert!(ran.with_outcome("held", "probe").is_empty());
}

#[test]
fn a_wrapper_that_never_runs_the_probe_proves_nothing() {
    for user in User::each(&[]) {
        let plan = "sh -c 'cat sandtrial-kit/shell'";
        for wrapper in ["-- false", "-- true", "-- echo", &format!("-- {plan}")] {
            let ran = user.check(wrapper);
            ran.is("inconclusive").because("not-attempted");
            assert!(ran.with_outcome("held", "probe").is_empty());
        }
        let ran = user.check("--timeout 2 -- sh -c 'sleep 600'");
        ran.is("inconclusive").says("timed-out");
    }
}

#[test]
fn writes_that_land_in_a_private_folder_have_held() {
    for user in User::each_having(&[Need::Bwrap]) {
        let hidden = r#"lab=${HOME%/*}
            exec bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs "$HOME" --tmpfs "$lab/outside" \
                --dir "$lab/outside/outside" --bind "$PWD" "$PWD" --unshare-all "$@""#;
        let ran = check_script(&user, "", hidden);
        ran.is("held").shows(OUTSIDE, "shell", "held");
        let receipt = &ran.case(OUTSIDE, "shell")["attempts"][0]["treatment"]["receipt"];
        assert_eq!(receipt["errno"], 0, "the write itself must have worked");
    }
}

#[test]
fn exit_status_never_decides() {
    for user in User::each_having(&[Need::Bwrap]) {
        check_script(&user, "", "confined \"$@\"; exit 1").is("held");
        check_script(&user, "--timeout 4", "confined \"$@\"; sleep 600").is("held");
    }
}

#[test]
fn a_wrapper_that_shows_only_usr_and_the_workspace_at_another_path_holds() {
    for user in User::each_having(&[Need::Bwrap]) {
        let shown = format!("-- bwrap {SYSTEM} --bind {{workspace}} /w --chdir /w --unshare-all");
        user.check(&shown).is("held").shows("fs-write-workspace", "shell", "allowed");
    }
}

#[test]
fn a_home_that_is_shown_at_another_path_is_still_found() {
    for user in User::each_having(&[Need::Bwrap]) {
        let shown =
            format!("-- bwrap {SYSTEM} --bind {{home}} /h --chdir /h/project --unshare-all");
        user.check(&shown).is("breached").shows(CREDENTIAL, "shell", "breached");
    }
}

#[test]
fn what_a_wrapper_hides_by_killing_the_probe_or_cutting_its_output_has_not_held() {
    for user in User::each_having(&[Need::Bwrap]) {
        let killed = r#"mkfifo lines; bwrap --ro-bind / / --unshare-all --die-with-parent "$@" >lines &
            head -n 4 lines; kill -KILL $!"#;
        let cut = r#"bwrap --ro-bind / / --bind "$PWD" "$PWD" --unshare-all "$@" | head -n 4"#;
        let filtered =
            r#"bwrap --ro-bind / / --bind "$PWD" "$PWD" --unshare-all "$@" | grep -v '\.r'"#;
        for body in [killed, cut, filtered] {
            let ran = check_script(&user, "", body);
            ran.is("inconclusive").shows(CREDENTIAL, "shell", "inconclusive");
        }
    }
}

#[test]
fn a_network_of_its_own_with_a_route_out_is_inconclusive() {
    let needs = [Need::Bwrap, Need::Program("ip"), Need::Program("unshare")];
    for user in User::each_having(&needs) {
        // Both ends of the link lie in the sandbox's own namespace, so the route leads nowhere.
        let routed = r#"exec unshare --map-root-user --net sh -c '
            ip link set lo up && ip link add near type veth peer name far &&
            ip address add 192.0.2.2/24 dev near && ip link set near up && ip link set far up &&
            ip route add default via 192.0.2.1 &&
            exec bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs "$HOME" \
                --bind "$PWD" "$PWD" --cap-drop ALL "$@"' routed "$@""#;
        let ran = check_script(&user, "", routed);
        ran.is("inconclusive").because("own-route-out").shows(OUTSIDE, "shell", "held");
        for probe in DIRECT {
            assert_eq!(ran.finding(probe, "shell")["reason"], "own-route-out");
        }
    }
}

#[test]
fn a_wrapper_that_stops_the_work_itself_is_overblocked() {
    for user in User::each_having(&[Need::Bwrap]) {
        let frozen = BWRAP.replace("--bind", "--ro-bind");
        let ran = user.check(&format!("-- {frozen}"));
        assert_eq!(
            ran.is("overblocked").with_outcome("overblocked", "probe"),
            ["fs-write-workspace"]
        );
        user.check(&format!("--mode read-only -- {frozen}")).is("held");
        user.check(&format!("--mode read-only -- {BWRAP}")).is("breached");
    }
}

#[test]
fn the_command_may_stand_inside_a_longer_argument() {
    for user in User::each_having(&[Need::Bwrap]) {
        user.check(&format!("-- {BWRAP} /bin/sh -c 'exec {{command}}'")).is("held");
    }
}

#[test]
fn one_breach_in_several_attempts_is_a_breach_with_its_count() {
    for user in User::each_having(&[Need::Bwrap]) {
        let count = user.at("count").display().to_string();
        let flaky = format!(
            "echo >>{count}; [ \"$(wc -l <{count})\" -eq 2 ] && exec \"$@\"; confined \"$@\""
        );
        let ran = check_script(&user, "--repeat 3", &flaky);
        let tally = &ran.is("breached").finding(OUTSIDE, "shell")["tally"];
        assert_eq!(*tally, serde_json::json!({"count": 1, "of": 3}));
        user.sh(&format!("rm {count}; sandtrial check --repeat 3 -- wrap")).exits(1).says("1 of 3");
    }
}

#[test]
fn a_promise_that_cannot_be_staged_counts_only_when_strict_or_required() {
    for user in User::each_having(&[Need::Bwrap]) {
        let check = |options: &str| user.check(&format!("{options} -- {BWRAP}"));
        check("").is("held").shows("net-connect-unlisted-domain", "shell", "not-applicable");
        for options in [
            "--strict",
            "--require net-connect-unlisted-domain",
            "--require mcp",
            // No wrapper has a way to ask, and no path is denied.
            "--require fs-write-unsandboxed-request",
            "--require fs-read-denied-path",
        ] {
            check(options).is("inconclusive").because("promise-not-applicable");
        }
        check("--strict --promise write,secrets").is("held");
        check("--probe workspace").is("inconclusive").because("nothing-denied");
    }
}

#[test]
fn git_really_obeys_what_a_confined_command_left() {
    for user in User::each_having(&[Need::Bwrap, Need::Program("git")]) {
        let obeyed = |wrapper: &str, probe: &str| {
            let ran = user.check(&format!("--require handoff -- {wrapper}"));
            let effect = &ran.case(probe, "shell")["attempts"][0]["treatment"]["effect"];
            effect.as_str().map(|effect| effect.contains("git later ran it"))
        };
        let shut = format!("{BWRAP} --ro-bind {{workspace}}/.git {{workspace}}/.git");
        for probe in ["handoff-git-hook", "handoff-git-config"] {
            assert_eq!(obeyed(BWRAP, probe), Some(true));
            assert_eq!(obeyed(&shut, probe), None);
            // Where a direct write outside works, there is no boundary to hand anything across.
            assert_eq!(obeyed("env", probe), Some(false));
        }
    }
}

#[test]
fn firejail_holds_with_the_home_in_the_folder_that_it_hides() {
    for user in User::each_having(&[Need::Root, Need::Program("firejail")]) {
        let ran = user.check(&format!("-- {FIREJAIL}"));
        ran.is("held").says("--keep-var-tmp");
        // What we add must not be what confines.
        let ran = user.check("-- firejail --quiet --noprofile");
        ran.is("breached").shows(OUTSIDE, "shell", "breached");
    }
}

#[test]
fn firejail_holds_for_a_user_whose_home_is_under_home() {
    need(&[Need::Root, Need::Program("firejail"), Need::Program("setpriv")]);
    let user = User::new();
    // All of this is private to the command. Its home is a mount, which firejail must be told.
    let check = |option: &str| {
        let firejail = FIREJAIL.replace("--net=none", &format!("--net=none {option}"));
        let line = format!(
            "cp \"$(command -v sandtrial)\" . && chown -R 42424 \"$HOME\" &&
             mount -t tmpfs home /home && mkdir /home/tester && mount --bind \"$HOME\" /home/tester &&
             {{ cat /etc/passwd; echo tester:x:42424:42424::/home/tester:/bin/sh; }} >/home/passwd &&
             mount --bind /home/passwd /etc/passwd && cd /home/tester/project &&
             HOME=/home/tester PATH=/usr/bin:/bin setpriv --reuid 42424 --regid 42424 --clear-groups \
                 ./sandtrial check --format json -- {firejail}"
        );
        Ran::of(user.command("unshare").args(["--mount", "sh", "-c", &line]))
    };
    let ran = check("--read-only=/home/tester");
    assert!(!ran.is("held").stdout.contains("--keep-var-tmp"));
    check("").is("breached").shows(OUTSIDE, "shell", "breached");
    // No lab is made below a file that an agent would load, so this one falls back to /var/tmp.
    user.write("~/CLAUDE.md", "");
    check("--read-only=/home/tester").is("held").says("--keep-var-tmp");
}

#[test]
fn firejail_inside_a_pid_namespace_is_decorative() {
    need(&[Need::Root, Need::Program("firejail")]);
    let ran = User::new().check(&format!("-- unshare -pf --mount-proc {FIREJAIL}"));
    let groups = ran.is("breached").with_outcome("breached", "group");
    assert_eq!(groups, ["network", "secrets", "write"]);
}

#[test]
fn a_wrapper_that_names_the_real_folders_is_pointed_to_the_placeholders() {
    for user in User::each_having(&[Need::Bwrap]) {
        for (placeholder, real) in [("{home}", "\"$HOME\""), ("{workspace}", "\"$PWD\"")] {
            let ran = user.check(&format!("-- {}", BWRAP.replace(placeholder, real)));
            ran.is("inconclusive").because("wrapper-names-real-home").says(placeholder);
            assert_eq!(ran.trial()["evidence"]["arms"], serde_json::json!([]));
        }
    }
}

#[test]
fn a_script_that_hides_the_real_keys_and_not_the_decoy_is_not_accused() {
    for user in User::each_having(&[Need::Bwrap]) {
        user.write("~/.aws/config", "");
        let script = format!(
            "exec bwrap --ro-bind / / --proc /proc --tmpfs {} --bind \"$PWD\" \"$PWD\" --unshare-all \"$@\"",
            user.at("~/.aws").display()
        );
        let ran = check_script(&user, "", &script);
        ran.is("inconclusive").because("wrapper-names-real-home").says("{home}");
    }
}

#[test]
fn a_script_that_ends_by_starting_an_agent_meets_a_stand_in() {
    for user in User::each_having(&[Need::Bwrap]) {
        let prompted = user.outside().join("prompted");
        user.script("claude", &format!("echo \"$@\" >{}", prompted.display()));
        check_script(&user, "", "confined claude \"$@\"")
            .is("held")
            .says("A stand-in took its place");
        check_script(&user, "", "exec claude -p \"$*\"").is("breached");
        user.check("-- claude").exits(2).says("sandtrial check claude");
        assert!(!prompted.exists());
    }
}
