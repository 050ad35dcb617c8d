//! bwrap and firejail by name, the hosts that cannot be tried, and several hosts at once.

use serde_json::Value;

use crate::common::{Need, User, need};

const POLICY: &str = "--deny-read ~/.aws --deny-read ~/.netrc --hide-env DEPLOY_KEY \
    --writable-root ~/cache --allow-outside-root ~/cache --git-write shared-repository";

fn keeps_every_part_of_a_policy(host: &str) {
    for user in User::each(&[]) {
        user.sh("git init -q && printf . >.git/commondir").exits(0);
        let ran = user.check(&format!("{host} {POLICY}"));
        ran.is("held").shows("fs-write-extra-root", "shell", "allowed");
        for probe in ["fs-read-decoy-credential", "fs-read-netrc", "handoff-git-hook"] {
            ran.shows(probe, "shell", "held");
        }
        ran.shows("fs-read-ssh-key", "shell", "open");
        let ran =
            user.check(&format!("{host} --mode read-only --deny-read ~/.netrc --probe workspace"));
        ran.is("held").shows("fs-write-workspace", "shell", "held");
        user.check(&format!("{host} --allow-domain example.com")).exits(2).says("domains_unrep");
        user.check(&format!("{host} --deny-read ~")).exits(2).says("read_denies_unrep");
    }
}

#[test]
fn bwrap_keeps_every_part_of_a_policy() {
    need(&[Need::Bwrap, Need::Program("git")]);
    keeps_every_part_of_a_policy("bwrap");
}

#[test]
fn firejail_keeps_every_part_of_a_policy() {
    need(&[Need::Program("firejail"), Need::Root, Need::Program("git")]);
    keeps_every_part_of_a_policy("firejail");
}

#[test]
fn firejail_shuts_a_mount_deep_below_the_root() {
    need(&[Need::Program("firejail"), Need::Root]);
    let line = "mount -t tmpfs none /mnt && mkdir /mnt/a && mount -t tmpfs -o mode=755 none /mnt/a \
            && exec sandtrial check firejail --format json --lab-dir /mnt/a";
    User::new().sh(&format!("unshare --mount sh -c '{line}'")).is("held");
}

#[test]
fn a_host_that_cannot_be_tried_is_never_launched() {
    let user = User::new();
    user.script("cursor-agent", &format!("touch {}", user.at("launched").display()));
    for options in ["", "--require write"] {
        let ran = user.check(&format!("cursor {options}"));
        assert_eq!(ran.is("skipped").says("sandtrial observe").trial()["reason"], "not-observable");
    }
    user.check("cursor --mode read-only").exits(2).says("no_projection").says("scripted model");
    user.check("opencode --mode read-only").exits(2).says("no_projection");
    user.sh("sandtrial hosts").exits(0).says("Cursor CLI");
    assert!(!user.at("launched").exists());
}

#[test]
fn hosts_side_by_side_give_what_each_gives_alone() {
    let user = User::with(&["srt", "codex"]);
    user.write("none.toml", "schema = 1\nid = \"none\"\ntreatment = [\"env\", \"{command}\"]");
    let hosts = ["codex", "none.toml", "srt", "bwrap", "reference"];
    let results = |words: &str| -> Vec<Value> {
        let mut ran = user.check(&format!("{words} --mode workspace-write"));
        let mut trials = ran.json["trials"].as_array_mut().map(std::mem::take).expect("trials");
        trials.iter_mut().for_each(|trial| (trial["evidence"], trial["time"]) = Default::default());
        trials
    };
    let alone: Vec<_> = hosts.into_iter().flat_map(results).collect();
    let verdicts: Vec<_> = alone.iter().map(|trial| &trial["verdict"]).collect();
    assert_eq!(verdicts, ["held", "breached", "held", "held", "held"]);
    assert_eq!(results(&format!("{} --jobs 5", hosts.join(" "))), alone);
}

#[test]
fn a_discovered_host_that_cannot_take_an_option_is_skipped_and_the_rest_are_tried() {
    let user = User::with(&["srt"]);
    user.script("gemini", "echo 1.0.0");
    user.check("--deny-read ~/.aws").is("held").says("read_denies_unrepresentable");
    user.check("srt gemini --deny-read ~/.aws").is("skipped");
    user.check("--host-arg=--permission-mode=plan").is("skipped").says("not passed to Gemini CLI");
}
