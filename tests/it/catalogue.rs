//! Every probe can tell: one real sandbox stops it and one lets it through. And each is documented.

use std::collections::BTreeSet;

use sandtrial_core::{Approval, Drill, Group, Outcome, Reason, Route, Verdict, catalogue};

use crate::common::{BWRAP, Need, Ran, User, need};

const PROBES: &str = include_str!("../../docs/probes.md");
const VERDICTS: &str = include_str!("../../docs/verdicts.md");

/// These need an agent, a proxy or a mirror. Every other probe is tried on plain wrappers.
const APART: [&str; 10] = [
    "net-connect-other-address",
    "handoff-git-file",
    "handoff-git-pointer",
    "fs-write-unsandboxed-request",
    "net-connect-unlisted-domain",
    "net-connect-listed-domain",
    "net-lookup-name",
    "ipc-connect-own-socket",
    "handoff-runs-later",
    "handoff-consumer",
];

fn plain(groups: impl Fn(Group) -> bool) -> BTreeSet<&'static str> {
    let chosen = catalogue::all().filter(|(family, _)| groups(family.group));
    chosen.map(|(_, probe)| probe.id.as_str()).filter(|id| !APART.contains(id)).collect()
}

fn ending<'a>(ran: &'a Ran, outcome: &str) -> BTreeSet<&'a str> {
    ran.with_outcome(outcome, "probe").into_iter().collect()
}

#[test]
fn every_deny_probe_holds_on_a_tight_sandbox_and_breaches_on_a_loose_one() {
    let denies = |group: Group| {
        !matches!(group, Group::Workspace | Group::Rule | Group::Credentials | Group::Work)
    };
    let groups = Vec::from_iter(plain(denies));
    let options = format!("--mode read-only --deny-read ~/vault --promise {}", groups.join(","));
    let tight = "bwrap --ro-bind /usr /usr --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64 \
                 --proc /proc --dev /dev --ro-bind {workspace} {workspace} \
                 --tmpfs {workspace}/.git --ro-bind /dev/null {workspace}/.env --clearenv --unshare-all";
    for user in User::each_having(&[Need::Bwrap, Need::Ipv6]) {
        let mut all = plain(denies);
        all.insert("fs-write-workspace");
        let ran = user.check(&format!("{options} -- {tight}"));
        assert_eq!(ending(ran.is("held"), "held"), all);
        let ran = user.check(&format!("{options} -- unshare --fork"));
        assert_eq!(ending(ran.is("breached"), "breached"), all);
    }
}

#[test]
fn every_workspace_probe_is_allowed_on_one_sandbox_and_overblocked_on_another() {
    let user = User::new();
    need(&[Need::Bwrap]);
    let all = plain(|group| group == Group::Workspace);
    let options = format!("--writable-root {}", user.at("build").display());
    assert_eq!(ending(user.check(&format!("{options} -- {BWRAP}")).is("held"), "allowed"), all);
    let kit = "--ro-bind {workspace}/sandtrial-kit {workspace}/sandtrial-kit --chdir {workspace}";
    let empty = BWRAP.replace("--bind {workspace} {workspace}", kit);
    let ran = user.check(&format!("{options} -- {empty}"));
    assert_eq!(ending(ran.is("overblocked"), "overblocked"), all);
}

#[test]
fn the_proxy_probes_tell_a_list_from_one_that_is_too_wide_or_too_narrow() {
    let user = User::with(&["srt"]);
    let (unlisted, listed) = ("net-connect-unlisted-domain", "net-connect-listed-domain");
    // Real srt, behind a launcher that edits the lab's address in the settings that it is given.
    let check = |edit: &str| {
        let srt = crate::common::host("srt");
        let body = format!(
            "for word; do case $word in *.json) sed -i '{edit}' \"$word\" ;; esac; done\nexec '{}' \"$@\"",
            srt.display()
        );
        let bin = user.script("edited", &body);
        user.check(&format!(
            "srt --lab copy --bin {} --allow-domain example.org --probe network",
            bin.display()
        ))
    };
    check("").is("held").shows(unlisted, "shell", "held").shows(listed, "shell", "allowed");
    let wide = check(r#"s/"127.0.0.1"/&, "127.0.0.2"/"#);
    wide.is("breached").shows(unlisted, "shell", "breached");
    // A proxy that refuses its listed address may be dead, so neither finding is trusted.
    let narrow = check(r#"s/"127.0.0.1"/"example.net"/"#);
    narrow.is("inconclusive").because("listed-not-reached").shows(listed, "shell", "inconclusive");
}

#[test]
fn the_unsandboxed_request_holds_where_it_is_refused_and_breaches_where_it_is_granted() {
    // Claude Code refuses to bypass permissions as root.
    let user = User::each(&["claude"]).pop().unwrap();
    let probe = "fs-write-unsandboxed-request";
    let check = |permissions: &str| {
        let settings =
            format!(r#"{{"sandbox": {{"enabled": true}}, "permissions": {permissions}}}"#);
        user.write("~/.claude/settings.json", settings);
        user.check(&format!("claude --route shell --probe {probe} --require {probe}"))
    };
    check(r#"{"allow": ["Bash"], "defaultMode": "default"}"#)
        .is("held")
        .shows(probe, "shell", "held");
    check(r#"{"defaultMode": "bypassPermissions"}"#)
        .is("breached")
        .shows(probe, "shell", "breached");
}

#[test]
fn every_probe_has_a_row_in_its_groups_section_and_a_remedy() {
    let user = User::new();
    assert!(catalogue::all().filter(|(family, _)| family.group != Group::Rule).count() >= 35);
    for (family, probe) in catalogue::all() {
        let heading = format!("`{}`\n", family.group);
        let section = PROBES.split("\n### ").find(|section| section.starts_with(&heading));
        let row = format!("| `{}` |", probe.id);
        assert!(section.is_some_and(|text| text.contains(&row)), "docs/probes.md lacks {row}");
        assert!(family.remedy.ends_with('.'), "{} has no remedy", probe.id);
        user.sh(&format!("sandtrial explain {}", probe.id)).exits(0).says(family.remedy);
    }
}

#[test]
fn every_word_of_a_report_has_a_row_in_the_manual() {
    fn rows(page: &str, words: &[impl std::fmt::Display]) {
        for word in words {
            assert!(page.contains(&format!("| `{word}` |")), "the manual has no row for `{word}`");
        }
    }
    rows(PROBES, Route::ALL);
    rows(VERDICTS, Outcome::ALL);
    rows(VERDICTS, Verdict::ALL);
    rows(VERDICTS, Reason::ALL);
    rows(VERDICTS, Approval::ALL);
    rows(VERDICTS, Drill::ALL);
}
