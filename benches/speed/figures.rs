//! What is measured, and what each figure should come to. Each function runs in a home of its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::bare::{Host, contract_floor, own_home};
use crate::common::large::{SHAPES, Shape};
use crate::common::{BWRAP, Ran};
use crate::measure::Aim::{Plus, Times, Under};
use crate::measure::{memory, race, row, sandtrial, time};

/// The most megabytes that a trial should need of its own.
const MEMORY: f64 = 40.0;
/// Rounds for what takes seconds, and for what takes milliseconds.
const FEW: usize = 11;
const MANY: usize = 31;
/// Ten times the input, and a tenth for the spread between runs.
const LINEAR: f64 = 11.0;

fn script(name: &str, body: &str) -> PathBuf {
    let file = own_home().with_file_name(name);
    fs::write(&file, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    file
}

/// Warms the caches, and gives the trial, which tells how many launches its floor has.
fn rehearse(check: &str, verdict: &str) -> Value {
    let ran = Ran::of(&mut sandtrial(&check.replacen("check", "check --format json", 1)));
    ran.is(verdict).trial().clone()
}

fn timer(words: &str, code: i32) -> impl Fn() -> f64 {
    move || time(&mut sandtrial(words), code)
}

pub fn wrapper() {
    let check = format!("check -- {BWRAP}");
    let trial = rehearse(&check, "held");
    let [ours, floor] = race(MANY, [&timer(&check, 0), &|| Host::Bwrap.floor(&trial, 0)]);
    row("bwrap: a trial, beside the floor", ours, "ms", Plus(100.0, floor));
    row("bwrap: our memory", memory(&mut sandtrial(&check)), "MB", Under(MEMORY));
}

pub fn agent(host: Host) {
    let id = host.id();
    let check = format!("check {id} --mode workspace-write");
    let trial = rehearse(&check, "held");
    let [ours, floor] = race(FEW, [&timer(&check, 0), &|| host.floor(&trial, 0)]);
    row(&format!("{id}: a default trial, beside the floor"), ours, "ms", Times(0.75, floor));
    row(&format!("{id}: our memory"), memory(&mut sandtrial(&check)), "MB", Under(MEMORY));
}

/// With no option, on the settings of two agents.
pub fn bare_check() {
    let hosts = [Host::Codex, Host::Claude];
    hosts.iter().for_each(|host| host.settle(&own_home(), 0));
    let trials = hosts.map(|host| rehearse(&format!("check {}", host.id()), "held"));
    let floor = || hosts.iter().zip(&trials).map(|(host, trial)| host.floor(trial, 0)).sum();
    let [ours, floor] = race(FEW, [&timer("check", 0), &floor]);
    row("a bare `check` of both, beside the floor", ours, "ms", Times(0.6, floor));
}

pub fn work() {
    Host::Codex.settle(&own_home(), 0);
    let executable = |name: &str, body| fs::rename(script(name, body), name).unwrap();
    executable("build", "awk 'BEGIN { for (i = 0; i < 1e8; i++) sum += i }'");
    executable("needs", "set -e; for name in a b c; do mkdir -p ~/$name; touch ~/$name/out; done");
    let bare = || time(&mut Command::new("./build"), 0);
    let [ours, bare, trial] =
        race(5, [&timer("check codex --work ./build", 0), &bare, &timer("check codex", 0)]);
    row(
        "`--work`: a passing command, beside twice its time and a trial",
        ours,
        "ms",
        Times(1.0, 2.0 * bare + trial),
    );
    let runs =
        rehearse("check codex --work ./needs", "overblocked")["work"][0]["runs"].as_f64().unwrap();
    row("`--work`: finding three needs", runs, "runs", Under(8.0));
    let idle = timer("check codex --work true", 0);
    let [empty] = race(3, [&idle]);
    fill(200_000);
    row(
        "`--work`: a project of 200000 files, beside an empty one",
        race(3, [&idle])[0],
        "ms",
        Plus(2000.0, empty),
    );
}

fn fill(files: usize) {
    for file in 0..files {
        let folder = PathBuf::from(format!("src/{}/{}", file / 2500, file / 50 % 50));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{file}.rs")), "").unwrap();
    }
}

pub fn terminal() {
    for id in [Host::Codex, Host::Claude].map(Host::id) {
        let [terminal, headless] = ["terminal", "headless"]
            .map(|via| format!("check {id} --mode workspace-write --via {via}"));
        rehearse(&terminal, "held");
        let [ours, beside] = race(5, [&timer(&terminal, 0), &timer(&headless, 0)]);
        row(
            &format!("{id}: a trial in a terminal, beside a headless one"),
            ours,
            "ms",
            Times(2.5, beside),
        );
    }
}

/// The host is bwrap, which takes the same few milliseconds in either lab.
pub fn mirror() {
    let checks =
        ["mirror", "copy"].map(|lab| format!("check bwrap --mode workspace-write --lab {lab}"));
    for (files, rounds, most) in [(1_000, MANY, 30.0), (200_000, 3, 2000.0)] {
        fill(files);
        let [ours, copy] = race(rounds, [&timer(&checks[0], 0), &timer(&checks[1], 0)]);
        row(
            &format!("mirror: a project of {files} files, beside a copy"),
            ours,
            "ms",
            Plus(most, copy),
        );
    }
    row(
        "mirror: our memory on that project",
        memory(&mut sandtrial(&checks[0])),
        "MB",
        Under(MEMORY),
    );
}

pub fn contract() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/cxg-host");
    let host = script("host", &format!("exec bash '{fixture}' none \"$@\""));
    let check = format!("check cli://{}", host.display());
    rehearse(&check, "held");
    let [ours, floor] = race(MANY, [&timer(&check, 0), &|| contract_floor(&host)]);
    row("cxg contract: a trial, beside its 3 bare calls", ours, "ms", Plus(15.0, floor));
}

pub fn rules(host: Host) {
    let (id, home) = (host.id(), own_home());
    let check = format!("check {id} --standard none");
    host.settle(&home, 50);
    let trial = rehearse(&check, "held");
    let [ours, floor] = race(FEW, [&timer(&check, 0), &|| host.floor(&trial, 50)]);
    row(&format!("{id}: 50 rules, beside the floor with them"), ours, "ms", Times(1.3, floor));
}

/// With a host that does nothing, all of the time is ours.
pub fn limits() {
    let idle = script("idle", "");
    for Shape { name, most, file, text, check } in SHAPES {
        let file =
            file.strip_prefix("~/").map_or(PathBuf::from(file), |rest| own_home().join(rest));
        fs::create_dir_all(own_home().join(&file).parent().unwrap()).unwrap();
        let check = format!("check {check} --bin {}", idle.display());
        let with = |count| {
            fs::write(&file, text(count)).unwrap();
            time(&mut sandtrial(&check), 3)
        };
        let [few, many] = race(3, [&|| with(most / 10), &|| with(*most)]);
        row(&format!("{most} {name}, beside a tenth as many"), many, "ms", Times(LINEAR, few));
        fs::remove_file(file).unwrap();
    }
}

pub fn gate() {
    let run = "run codex --mode workspace-write -- --version";
    Host::Codex.settle(&own_home(), 0);
    // The first launch finds no record, and runs the trial that makes one.
    time(&mut sandtrial(run), 0);
    let bare = || time(Command::new("codex").arg("--version"), 0);
    let [ours, floor] = race(MANY, [&timer(run, 0), &bare]);
    row("`codex --version` through the gate, beside bare", ours, "ms", Plus(20.0, floor));
}

pub fn report() {
    time(&mut sandtrial("check codex claude srt --mode workspace-write --output one.json"), 0);
    let [few, many] = [200, 2000].map(|machines| {
        fs::create_dir(format!("fleet-{machines}")).unwrap();
        for index in 0..machines {
            fs::hard_link("one.json", format!("fleet-{machines}/machine-{index}.json")).unwrap();
        }
        format!("report fleet-{machines} --output fleet.html")
    });
    let held = memory(&mut sandtrial(&many));
    let taken = race(3, [&timer(&few, 0), &timer(&many, 0)]);
    let size = fs::metadata("one.json").unwrap().len() / 1000;
    row(&format!("`report`: 200 results of {size} kB"), taken[0], "ms", Under(1000.0));

    row("`report`: 2,000 results, beside 200", taken[1], "ms", Times(LINEAR, taken[0]));
    row("`report`: memory for 2,000", held, "MB", Under(150.0));
}

/// From no sandbox, in a home that has credentials.
pub fn harden() {
    for file in [".ssh/id_ed25519", ".aws/credentials", ".npmrc", ".config/gh/hosts.yml"] {
        let file = own_home().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "made up").unwrap();
    }
    for id in [Host::Codex, Host::Claude].map(Host::id) {
        let (harden, check) =
            (format!("harden {id}"), format!("check {id} --mode workspace-write"));
        let [ours, trial] = race(3, [&timer(&harden, 0), &timer(&check, 0)]);
        row(&format!("{id}: `harden`, beside a default trial"), ours, "ms", Times(15.0, trial));
    }
}
