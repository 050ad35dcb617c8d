//! Ten laptops against one standard, and a series of results.

use serde_json::{Value, json};

use crate::common::{BWRAP, Need, User, need};
use crate::mirror::{CLAUDE, on};
use crate::standards::STANDARD;

const EXCEPTIONS: &str = "[[exception]]\nprobe = '~/out'\nmachine = 'excepted'\nreason = 'the deploy job needs it'\nexpires = 2999-01-01\n\
    [[exception]]\nprobe = '~/out'\nmachine = 'expired'\nreason = 'the old job needed it'\nexpires = 2001-01-01\n";

fn settings(sandbox: Value) -> String {
    on(
        json!({"permissions": {"defaultMode": "default", "allow": ["Bash"], "deny": ["Read(./**/.env)"]}, "sandbox": sandbox}),
    )
}

#[test]
fn ten_laptops_each_get_the_right_answer() {
    let office = User::new();
    office.write("standard.toml", format!("{STANDARD}{EXCEPTIONS}"));
    let grant = || settings(json!({"filesystem": {"allowWrite": ["~/out"]}}));
    let laptops = [
        (
            "sound",
            settings(json!({"network": {"allowedDomains": ["registry.corp.example"]}})),
            "held",
            "",
        ),
        ("off", "{}".to_owned(), "breached", "no sandbox is on"),
        ("wider", grant(), "breached", "under allowWrite \"~/out\""),
        (
            "domain",
            settings(json!({"network": {"allowedDomains": ["example.com"]}})),
            "breached",
            "under allowedDomains \"example.com\"",
        ),
        (
            "exempt",
            settings(json!({"excludedCommands": ["python3 *"]})),
            "breached",
            "under excludedCommands python3",
        ),
        (
            "dropped",
            settings(json!({})).replacen('{', "{,", 1).replacen("{,", "{\"model\": 4,", 1),
            "breached",
            "writes, network",
        ),
        ("old", settings(json!({})), "breached", "deny-read ~/.aws"),
        ("excepted", grant(), "held", "the deploy job needs it"),
        ("expired", grant(), "breached", "expired on 2001-01-01"),
    ];
    for (name, settings, verdict, _) in &laptops {
        // As root, the old one cannot start its sandbox at all.
        let user =
            User::each(&[if *name == "old" { "claude-2.1.277" } else { CLAUDE }]).pop().unwrap();
        let standard = user.write("~/standard.toml", format!("{STANDARD}{EXCEPTIONS}"));
        user.write("~/.claude/settings.json", settings);
        user.write("~/out/file", "");
        let ran = user.check(&format!("--standard {} --machine {name}", standard.display()));
        office.write(format!("fleet/{name}.json"), &ran.is(verdict).stdout);
    }
    office.write(
        "expected",
        laptops
            .iter()
            .fold("# All of ours.\r\nsilent\r\nbare\r\n".to_owned(), |list, (name, ..)| {
                format!("{list}{name}\r\n")
            }),
    );
    office
        .sh("sandtrial check --standard standard.toml --machine bare --output fleet/bare.json")
        .exits(3);
    let ran = office.sh(
        "sandtrial report fleet --expect expected --max-age 1d --output page.html --output page.md",
    );
    let others = [
        ("silent", "inconclusive", "it sent no result"),
        ("bare", "skipped", "no agent is installed"),
    ];
    for (name, verdict, why) in
        laptops.iter().map(|(name, _, verdict, why)| (*name, *verdict, *why)).chain(others)
    {
        let row = ran
            .exits(1)
            .stdout
            .lines()
            .find(|line| line.split_whitespace().take(2).eq([verdict, name]));
        assert!(row.is_some_and(|row| row.contains(why)), "{name}\n{ran}");
    }
    office.sh("cat page.md").says("| breached | wider |");
    std::env::var_os("KEEP_PAGE")
        .into_iter()
        .for_each(|file| drop(std::fs::copy(office.at("page.html"), file)));
    office.sh("sandtrial report fleet/sound.json --max-age 1d").exits(0);
    office
        .sh("sandtrial report fleet/sound.json --max-age 0")
        .exits(3)
        .says("older than --max-age");
    office
        .sh("sandtrial report fleet/sound.json --expect expected")
        .exits(3)
        .says("sent no result");
}

#[test]
fn a_series_names_the_first_results_in_which_each_probe_changed() {
    need(&[Need::Bwrap]);
    let user = User::new().offline();
    let open = BWRAP.replace("--tmpfs {home}", "");
    for (day, wrapper) in
        [BWRAP.to_owned(), BWRAP.to_owned(), open.clone(), format!("{open} --share-net")]
            .iter()
            .enumerate()
    {
        user.sh(&format!("sandtrial check --output {day}.json -- {wrapper}"));
    }
    let ran = user.sh("sandtrial diff 0.json 1.json 2.json 3.json --format json");
    let first = |probe: &str| {
        &ran.json["first_changes"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["probe"] == probe)
            .unwrap()["in"]
    };
    assert_eq!(
        [first("fs-read-decoy-credential"), first("net-connect-tcp4")],
        ["2.json", "3.json"]
    );
    user.sh("sandtrial diff ?.json")
        .exits(1)
        .says("First changed in 2.json")
        .says("First changed in 3.json");
}
