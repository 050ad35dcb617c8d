//! `sandtrial diff`.

use serde_json::{Value, json};

use crate::common::{Ran, User};
use crate::saved::{self, READ, TCP, WRITE, results, trial};

fn diff(old: &[Value], new: &[Value], format: &str) -> Ran {
    let user = User::new();
    user.write("old.json", results(old));
    user.write("new.json", results(new));
    user.sh(&format!("sandtrial diff old.json new.json --format {format}"))
}

fn srt(outcome: &str) -> Value {
    trial("srt", &[(WRITE, "held"), (TCP, outcome)])
}

fn with(mut trial: Value, pointer: &str, value: &str) -> Value {
    let slot = pointer.split('/').fold(&mut trial, |within, key| &mut within[key]);
    *slot = json!(value);
    trial
}

#[test]
fn srt_0_0_15_opens_the_network_that_0_0_16_closed() {
    let versions = ["srt-0.0.16", "srt-0.0.15"];
    let user = User::with(&versions);
    for version in versions {
        let bin = crate::common::host(version);
        user.check(&format!("srt --bin {} --mode workspace-write >{version}", bin.display()));
    }
    let ran = user.sh("sandtrial diff srt-0.0.16 srt-0.0.15");
    ran.exits(1)
        .says("net-connect-tcp4 shell held -> breached")
        .says("host version 0.0.16 -> 0.0.15");
    let back = user.sh("sandtrial diff srt-0.0.15 srt-0.0.16 --format json");
    assert!(back.exits(0).trial()["closed"].to_string().contains("net-send-udp"), "{back}");
}

#[test]
fn every_pair_of_outcomes_lands_in_its_list() {
    let stopped = ["held", "closed", "overblocked"];
    let through = ["breached", "open", "allowed"];
    let all = [&stopped[..], &through, &["inconclusive", "not-applicable"]].concat();
    for (old, new) in all.iter().flat_map(|old| all.iter().map(move |new| (old, new))) {
        let (list, code) = match (stopped.contains(old), stopped.contains(new)) {
            (true, false) if through.contains(new) => ("opened", 1),
            (true, false) => ("unproved", 3),
            (false, true) if through.contains(old) => ("closed", 0),
            _ => ("other", 0),
        };
        let ran = diff(&[srt(old)], &[srt(new)], "json");
        let listed = &ran.exits(code).trial()[list][0];
        assert_eq!(listed["new"], json!((old != new).then_some(new)), "{old} to {new}: {listed}");
    }
}

#[test]
fn what_is_no_longer_tried_is_no_pass() {
    let (old, other) = ([srt("held")], trial("codex", &[(WRITE, "held")]));
    diff(&old, &[trial("srt", &[(WRITE, "held")])], "text").exits(3).says("held -> not tried");
    diff(&old, &[other], "text").exits(3).says("lack this trial, which had stopped 2 probes");
    diff(&old, &[with(srt("held"), "drill", "no-userns")], "text").exits(3);
    let absent = [saved::not_installed("srt", false)];
    diff(&old, &absent, "text").exits(3).says("the host is not installed");
    diff(&absent, &absent, "text").exits(3).says("show nothing either way");
    diff(&absent, &old, "text").exits(0);
    diff(&old, &old, "text").exits(0).says("Nothing changed in 1 trial");
}

#[test]
fn what_changed_around_it_is_named() {
    let old = saved::mistaken("a.json");
    let mut new =
        with(with(old.clone(), "host/version", "1.1.0"), "evidence/machine/kernel", "6.9.0");
    new["evidence"]["settings"][0]["digest"] = json!("bb");
    new["evidence"]["machine"]["helpers"] = json!({});
    diff(&[old], &[new], "text").exits(0).says(
        "host version 1.0.0 -> 1.1.0 settings a.json edited kernel 6.8.0 -> 6.9.0 \
         helper bwrap 0.9.0 -> none",
    );
}

#[test]
fn trials_pair_by_machine_and_configuration_whatever_their_order() {
    for key in ["evidence/origin", "configuration"] {
        let (a, b) = (with(srt("held"), key, "a"), with(srt("open"), key, "b"));
        diff(&[a.clone(), b.clone()], &[b.clone(), a.clone()], "text").exits(0);
        let swapped = [with(srt("held"), key, "b"), with(srt("open"), key, "a")];
        diff(&[a.clone(), b.clone()], &swapped, "text").exits(1);
        diff(&[a], &[b], "text").exits(1).says("a -> b");
    }
    let on = |machine, outcome| with(srt(outcome), "evidence/origin", machine);
    let joined = [on("a", "held"), on("b", "breached")];
    diff(&[on("a", "held")], &joined, "text").exits(1).says("From: b");
    diff(&[on("a", "held"), on("b", "held")], &[on("a", "held")], "text").exits(3).says("From: b");
}

#[test]
fn a_repeated_probe_is_told_apart_by_its_decoy() {
    let reading = |outcomes: [&str; 2]| {
        let mut one = trial("srt", &outcomes.map(|outcome| (READ, outcome)));
        one["evidence"]["cases"][0]["target"] = json!("~/a");
        one["evidence"]["cases"][1]["target"] = json!("~/b");
        [one]
    };
    let ran = diff(&reading(["open", "held"]), &reading(["held", "open"]), "json");
    assert_eq!(ran.exits(1).trial()["opened"][0]["target"], "~/b");
    assert_eq!(ran.trial()["closed"][0]["target"], "~/a");
}

#[test]
fn both_sides_are_judged_again_and_stay_text() {
    let user = User::new();
    user.write("old.json", results(&[srt("held")]));
    user.write("new.json", results(&[srt("breached")]).replace("\"breached\"", "\"held\""));
    user.sh("sandtrial diff old.json new.json").exits(1).says("the evidence wins");
    user.sh("head -n 9 new.json >cut.json; sandtrial diff old.json cut.json")
        .exits(2)
        .says("cut.json:10:");

    let mut moved = saved::hostile();
    moved[0]["evidence"]["machine"]["kernel"] = json!("6.9.0");
    moved[0]["evidence"]["cases"][1]["attempts"] = json!([]);
    let said = diff(&saved::hostile(), &moved, "text");
    assert!(!said.exits(3).says("END").stdout.contains(['\x1b', '\u{9b}', '\u{202e}', '\0']));
}

#[test]
fn a_rule_keeps_its_identity_when_another_is_put_before_it() {
    let user = User::with(&["srt"]);
    for (file, unreadable) in [("old", json!(["~/notes"])), ("new", json!(["~/mail", "~/notes"]))] {
        let settings = json!({
            "network": { "allowedDomains": [], "deniedDomains": [] },
            "filesystem": { "denyRead": unreadable, "allowWrite": ["."], "denyWrite": [] },
        });
        user.write("~/.srt-settings.json", settings.to_string());
        user.sh(&format!(
            "sandtrial check --standard none srt --probe rule-read --format json --output {file}"
        ))
        .exits(0);
    }
    user.sh("sandtrial diff old new").exits(0).says("settings ~/.srt-settings.json edited");
    user.sh("sandtrial diff new old").exits(3).says("~/mail").says("1 probe");
}
