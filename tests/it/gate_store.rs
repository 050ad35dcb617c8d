//! The store: staleness, edits, faults and races.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use serde_json::json;

use crate::common::{Need, User, need};
use crate::gate_support::{CODEX, STORE, launches, listed, records, srt_body, worktrees};

const RUN: &str = "sandtrial run reference --mode read-only";

fn user() -> User {
    need(&[Need::Landlock]);
    User::new()
}

/// The status of each record of a host, with the kinds of thing that changed.
fn statuses(user: &User, host: &str) -> Vec<String> {
    let status = |record: &serde_json::Value| {
        let changes = record["changes"].as_array().into_iter().flatten();
        let words = std::iter::once(&record["status"]).chain(changes.map(|it| &it["dependency"]));
        words.filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" ")
    };
    listed(user, host).iter().map(status).collect()
}

#[test]
fn one_byte_behind_an_npm_launcher_is_seen_though_size_and_mtime_stay() {
    let user = user();
    let package = "~/node_modules/@anthropic-ai/sandbox-runtime";
    let manifest = json!({
        "name": "@anthropic-ai/sandbox-runtime", "version": "0.0.84",
        "optionalDependencies": {"native": "1"},
    });
    user.write(format!("{package}/package.json"), manifest.to_string());
    user.write("~/node_modules/native/package.json", "{}");
    user.write("~/node_modules/native/bin/sandbox", "aaaa");
    let launcher = user.script("srt", &srt_body(&user, ""));
    fs::rename(&launcher, user.at(package).join("cli")).unwrap();
    symlink(user.at(package).join("cli"), launcher).unwrap();
    // Only the digest of files that have lain still for a moment is remembered.
    user.sh("sleep 3; sandtrial attest srt").exits(0);
    assert_eq!(statuses(&user, "srt"), ["current"]);
    let edit = "cd ~/node_modules/native/bin && cp -p sandbox ~/was \
                && printf b | dd of=sandbox conv=notrunc && touch -r ~/was sandbox";
    user.sh(edit).exits(0);
    assert_eq!(statuses(&user, "srt"), ["stale executable"]);
    user.sh("sandtrial bench srt").says("stale (executable: srt changed)");
    user.sh("cp ~/was ~/node_modules/native/bin/sandbox").exits(0);
    assert_eq!(statuses(&user, "srt"), ["current"]);
    assert_eq!(launches(&user), ["turn"]);
}

#[test]
fn the_program_behind_a_users_script_and_each_helper_count_too() {
    let user = user();
    let inner = user.script("inner", &srt_body(&user, ""));
    user.script("srt", &format!("exec {} \"$@\"", inner.display()));
    user.sh("sandtrial attest srt").exits(0);
    user.script("bwrap", "exit 0");
    assert_eq!(statuses(&user, "srt"), ["stale helpers"]);
    user.script("inner", &format!("{} ", srt_body(&user, "")));
    assert_eq!(statuses(&user, "srt"), ["stale executable helpers"]);
    assert_eq!(listed(&user, "--prune").len(), 1);
    assert_eq!(records(&user, "srt").len(), 0);
}

#[test]
fn one_byte_of_the_settings_makes_a_record_stale_and_the_gate_says_so() {
    let user = User::with(&[CODEX]);
    let run = "sandtrial run codex --mode read-only --dry-run -- exec go";
    user.write("~/.codex/config.toml", "# a\n");
    user.sh(run).exits(0);
    assert_eq!(statuses(&user, "codex"), ["current"]);
    user.write("~/.codex/config.toml", "# b\n");
    assert_eq!(statuses(&user, "codex"), ["stale settings"]);
    user.sh(run).exits(0).says("config.toml changed), so the trial ran again");
}

#[test]
fn no_record_serves_while_the_settings_cannot_be_tried() {
    let user = User::with(&[CODEX]);
    let run = "sandtrial run codex --lab copy --mode read-only --dry-run -- exec go";
    user.sh(run).exits(0);
    // Codex reads a file of any size.
    user.write("~/.codex/config.toml", "# a\n".repeat(1 << 20));
    user.sh(run).exits(2).says("larger than the limit");

    let folder = user.at("~/tools");
    let settings = format!("shell_environment_policy.set.PATH = '{}:/usr/bin'", folder.display());
    user.write("~/.codex/config.toml", settings);
    user.sh(run).exits(0);
    fs::create_dir(&folder).unwrap();
    fs::rename(user.script("theirs", "exit 0"), folder.join("bwrap")).unwrap();
    user.sh(run).exits(3).says("~/tools/bwrap");
}

#[test]
fn worktrees_share_no_record_where_one_is_trusted_in_a_spelling_that_codex_ignores() {
    need(&[Need::Program("git")]);
    let user = User::with(&[CODEX]);
    worktrees(&user);
    let trust =
        |folder| format!("projects.'{}/{folder}'.trust_level = 'trusted'\n", user.home.display());
    user.write("~/.codex/config.toml", trust("one/") + &trust("two"));
    for worktree in ["one", "two"] {
        user.write(format!("~/{worktree}/.codex/config.toml"), "# the same\n");
        let run = "sandtrial run codex --mode read-only --dry-run --format json -- exec go";
        assert_eq!(user.sh(&format!("cd ~/{worktree}; {run}")).is("held").json["reused"], false);
    }
}

#[test]
fn a_damaged_or_foreign_record_is_reported_left_alone_and_never_relied_on() {
    let user = user();
    user.sh(&format!("{RUN} -- true")).exits(0);
    for (damage, why) in [
        (r#"sed -i 's/"time": 1/"time": 2/' $f"#, "it was edited"),
        ("truncate -s 300 $f", "it is truncated"),
        ("truncate -s 0 $f", "it is truncated"),
        (r#"sed -i 's/"schema": 1/"schema": 9/' $f"#, "schema version, 9, is unknown"),
        ("chmod 666 $f", "it is foreign"),
        ("mv $f ~/moved; ln -s ~/moved $f", "it is foreign"),
    ] {
        let record = &records(&user, "reference")[0];
        assert_eq!(record.metadata().unwrap().mode() & 0o777, 0o600);
        user.sh(&format!("f={}; {damage}", record.display())).exits(0);
        let damaged = fs::read(record).unwrap();
        user.sh("sandtrial attestations").exits(0).says("invalid").says(why);
        assert_eq!(fs::read(record).unwrap(), damaged);
        user.sh(&format!("{RUN} -- true")).exits(0).says(why).says("the trial ran again");
    }
}

#[test]
fn a_pass_cannot_be_copied_over_a_breach() {
    let user = user();
    let demanding = format!("{RUN} --require metadata -- true");
    user.sh(&demanding).exits(125);
    let breach = records(&user, "reference").remove(0);
    user.sh(&format!("{RUN} -- true")).exits(0);
    let pass = records(&user, "reference").into_iter().find(|path| *path != breach).unwrap();
    fs::copy(pass, breach).unwrap();
    user.sh(&demanding).exits(125).says("it was made under another name");
}

/// The fixture was written by release 0.1.0. Never write it anew: later releases must open it.
#[test]
fn a_version_1_record_still_opens() {
    let user = user();
    user.sh("sandtrial attest reference").exits(0);
    fs::remove_file(&records(&user, "reference")[0]).unwrap();
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/records-v1");
    user.sh(&format!("install -m 600 '{fixtures}'/* {STORE}/reference")).exits(0);
    let found = listed(&user, "reference");
    assert!(found.len() == 2 && found.iter().all(|it| it["fault"].is_null()), "{found:?}");
    assert!(found.iter().any(|it| it["verdict"] == "held" && it["mode"] == "read-only"));
    assert!(found.iter().any(|it| it["observations"]["readDenyProjection"] == "partial"));
}

#[test]
fn a_host_name_cannot_lead_out_of_the_store() {
    let user = User::new();
    for command in ["attest", "attestations --prune", "bench", "run --mode read-only --dry-run"] {
        for host in ["../../../../escaped", "/escaped", "codex/..", "''"] {
            user.sh(&format!("sandtrial {command} {host}")).exits(2).says("unknown host");
        }
    }
    assert_eq!(user.sh("find ~ -mindepth 1 ! -name project").stdout, "");
}

#[test]
fn a_writer_that_dies_mid_write_loses_no_record_and_blocks_no_other() {
    let user = user();
    user.sh("sandtrial attest reference --projection").exits(0);
    let record = &records(&user, "reference")[0];
    let whole = fs::read(record).unwrap();
    // The kernel kills it at byte 512 of its record, with no more clean-up than kill -9 allows.
    assert_eq!(user.sh("ulimit -c 0; ulimit -f 1; exec sandtrial attest reference").code, None);
    assert_eq!((records(&user, "reference").len(), fs::read(record).unwrap()), (2, whole));
    assert_eq!(statuses(&user, "reference"), ["current"]);
    let kills = format!(
        "for wait in 01 02 04 06 08 1 15 2 3; do {RUN} --max-age 0 -- true & \
         sleep 0.$wait; kill -9 $!; wait; done; {RUN} --max-age 0 -- true"
    );
    user.sh(&kills).exits(0);
    assert_eq!(statuses(&user, "reference"), ["current", "current"]);
    assert_eq!(records(&user, "reference").len(), 2);
}

#[test]
fn a_full_disk_loses_no_record_and_launches_nothing_unrecorded() {
    need(&[Need::Root]);
    let user = user();
    let script = format!(
        "mkdir -p {STORE} && mount -t tmpfs -o size=64k,mode=700 none {STORE} || exit
         sandtrial attest reference --projection >/dev/null && cp {STORE}/reference/* ~/before
         cat /dev/zero >{STORE}/filler
         sandtrial attest reference; echo $?
         sandtrial run reference --mode workspace-write -- touch made; echo $?
         cat {STORE}/reference/* | cmp - ~/before && ls -A {STORE}/reference | wc -l"
    );
    user.write("script", script);
    let ran = user.sh("unshare --mount sh script");
    assert_eq!(ran.says("cannot write the record").stdout, "2\n125\n1\n", "{ran}");
    assert!(!user.at("made").exists());
}

#[test]
fn twenty_at_once_all_succeed_and_lose_nothing() {
    let user = user();
    user.sh("sandtrial attest reference --projection").exits(0);
    let ran = user.sh(&format!(
        "for n in 0 1 2 3 4 5 6 7 8 9; do
           (sandtrial attest reference >/dev/null; echo $?) &
           ({RUN} --hide-env V$((n % 2)) -- true; echo $?) &
         done; wait"
    ));
    assert_eq!(ran.stdout, "0\n".repeat(20), "{ran}");
    assert_eq!(statuses(&user, "reference"), ["current"; 3]);
    let kept = |it: &serde_json::Value| it["observations"]["failsClosed"] == "supported";
    assert!(listed(&user, "reference").iter().any(kept));
}
