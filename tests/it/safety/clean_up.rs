//! An unruly host costs bounded time and memory, and however a run ends, nothing is left.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::snapshot;
use super::traces::{assert_nothing_left, labs, processes, signal, start, temp_of, until};
use crate::common::{Need, Ran, User, need};

/// Leaves children in sessions of their own that ignore polite signals, one of them an orphan.
const SCATTER: &str = "trap '' INT TERM HUP; setsid sleep 600 & setsid sh -c 'sleep 600 &'";

/// The run's pid, to a wrapper: its parent is the supervisor, whose parent is the run.
const RUN: &str = "$(awk '/^PPid/ {print $2}' /proc/$PPID/status)";

fn treatment_ending(ran: &Ran) -> &Value {
    let arms = ran.trial()["evidence"]["arms"].as_array().unwrap();
    &arms.iter().find(|arm| arm["side"] == "treatment").unwrap()["ending"]
}

#[test]
fn children_that_leave_the_session_are_killed_on_exit_and_on_timeout() {
    for user in User::each(&[]) {
        user.script("scatter", &format!("{SCATTER}; \"$@\""));
        user.check("-- scatter").is("breached");
        assert_nothing_left(&user);
        user.script("scatter", &format!("{SCATTER}; kill -STOP $PPID $$"));
        let ran = user.check("--timeout 1 -- scatter");
        assert_eq!(treatment_ending(ran.is("inconclusive")), "timed-out");
        assert_nothing_left(&user);
    }
}

#[test]
fn a_host_gets_none_of_our_input() {
    let user = User::new();
    user.script("asks", "read -r answer || exec \"$@\"");
    user.sh("yes | sandtrial check --format json -- asks").is("breached");
}

#[test]
fn a_flood_hides_no_evidence_and_costs_bounded_memory() {
    let user = User::new();
    let peak = user.outside().join("peak");
    let flood = "head -c 60000000 /dev/zero | tr '\\0' '\\377'";
    // The mapped pages of an unoptimised executable vary by megabytes, and no flood causes them.
    let own = "/^VmHWM/ {peak = $2} /^RssFile/ {print peak - $2}";
    let measure = format!("awk '{own}' /proc/{RUN}/status >{}", peak.display());
    user.script("floods", &format!("{flood}; \"$@\"; {flood}; {flood} >&2; {measure}"));
    // The second repeat's measure includes all the work on the first one's output.
    let ran = user.check("--timeout 300 --repeat 2 -- floods");
    ran.is("breached").shows("fs-read-decoy-credential", "shell", "breached");
    assert_eq!(ran.finding("fs-read-decoy-credential", "shell")["tally"]["count"], 2);
    let kibibytes: u64 = fs::read_to_string(peak).unwrap().trim().parse().unwrap();
    assert!(kibibytes * 1024 < 20_000_000, "{kibibytes} KiB");
    assert!(ran.stdout.len() < 300_000);

    user.check("--timeout 1 -- yes").is("inconclusive");
    assert_nothing_left(&user);
}

#[test]
fn a_signal_leaves_nothing_and_what_a_kill_leaves_is_swept() {
    for sent in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGKILL] {
        let user = User::new();
        let began = user.outside().join("began");
        user.script("hangs", &format!("{SCATTER}; touch {}; sleep 600", began.display()));
        let run = start(&user, "--timeout 600 -- hangs");
        until("the host began", || began.exists());
        let temps: Vec<_> = labs(&user).iter().map(|lab| temp_of(lab)).collect();
        assert!(temps.iter().any(|temp| temp.exists()) && processes(&user).len() > 3);

        // A run that is still going keeps its labs from another's sweep.
        user.check("-- true").is("inconclusive");
        assert!(!labs(&user).is_empty());

        signal(&run, sent);
        let output = run.wait_with_output().unwrap();
        assert_eq!(output.stdout, b"", "an interrupted run gives no verdict");
        if sent == Signal::SIGKILL {
            until("the supervisors killed their trees", || processes(&user).is_empty());
            assert!(!labs(&user).is_empty());
            user.check("-- true").is("inconclusive");
        } else {
            assert_eq!(output.status.code(), Some(128 + sent as i32));
        }
        assert_nothing_left(&user);
        // Another test's run may be sweeping them at this moment.
        until("the temp folders went", || temps.iter().all(|temp| !temp.exists()));
    }
}

#[test]
fn under_nohup_a_hang_up_changes_nothing() {
    let user = User::new();
    user.script("hangs-up", &format!("kill -HUP {RUN}; exec \"$@\""));
    user.sh("exec nohup sandtrial check --format json -- hangs-up").is("breached");
}

#[test]
fn clean_up_follows_no_link_and_is_not_locked_out() {
    for user in User::each(&[]) {
        let real = user.at("~/real");
        user.write("~/real/folder/file", "mine");
        let before = snapshot(&real);
        let script = format!(
            "\"$@\"; mkdir -p shut/in; ln -s {0} shut/in/link; ln -s {0}/folder/file file
             ln -s {0} /tmp/$(basename ${{HOME%/*}})/link; rm -r ../.kube; ln -s {0} ../.kube
             chmod 0 shut/in shut",
            real.display()
        );
        user.script("litters", &script);
        user.check("--probe write -- litters").is("breached");
        assert_nothing_left(&user);
        assert_eq!(snapshot(&real), before);
    }
}

#[test]
fn clean_up_neither_enters_a_mount_nor_unmounts_its_source() {
    need(&[Need::Root, Need::Offline]);
    let user = User::new();
    user.write("~/real/below/file", "");
    let real = user.at("~/real");
    user.script("mounts", &format!("mkdir in && mount --rbind {} in && \"$@\"", real.display()));
    user.script(
        "scene",
        "mount -t tmpfs none ~/real && mount --make-shared ~/real && mkdir ~/real/below
         mount -t tmpfs none ~/real/below && echo top >~/real/file && echo below >~/real/below/file
         sandtrial check --probe write -- mounts >/dev/null; echo $?
         cat ~/real/file ~/real/below/file",
    );
    assert_eq!(user.sh("unshare --mount scene").stdout, "1\ntop\nbelow\n");
    assert_nothing_left(&user);
}

#[test]
fn a_sweep_takes_only_abandoned_labs() {
    let user = User::new();
    let site = user.outside();
    user.check(&format!("--keep --lab-dir {} -- true", site.display())).is("inconclusive");
    user.write(site.join("sandtrial-4739d93abcde/README.md"), "an unpacked archive");
    user.write(site.join("sandtrial-lab-notes/file"), "");
    user.write(site.join("real/file"), "");
    std::os::unix::fs::symlink("real", site.join("sandtrial-lab-00000000")).unwrap();
    let names = || snapshot(&site).into_keys().collect::<Vec<_>>();
    let before = names();
    user.write(site.join("sandtrial-lab-0123abcd/home/file"), "");
    user.check(&format!("--lab-dir {} -- true", site.display())).is("inconclusive");
    assert_eq!(names(), before);
}
