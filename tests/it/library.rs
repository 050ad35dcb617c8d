//! The library, as a program that depends on it would use it.

use std::path::Path;

use sandtrial::{Error, Gate, Host, Mode, Options, Outcome, Policy, RefusalCode, Verdict};

use crate::common::{Need, Ran, User, need};

fn options(user: &User, policy: Policy) -> Options {
    let mut options = Options::default();
    options.policy = Some(policy);
    options.project = Some(user.project.clone());
    options.lab_dir = Some(user.outside());
    options.executable = Some(env!("CARGO_BIN_EXE_sandtrial").into());
    options
}

#[test]
fn check_gives_findings_and_the_commands_json() {
    need(&[Need::Landlock]);
    let user = User::new();
    let options = options(&user, Policy::new(Mode::ReadOnly));
    let report = sandtrial::check(&[Host::Named("reference".into())], &options).unwrap();
    assert_eq!(report.verdict(), Verdict::Held);
    let findings = report.trials().remove(0).findings;
    let write = findings.iter().find(|finding| finding.probe == "fs-write-workspace").unwrap();
    assert_eq!((write.route.as_str(), write.outcome), ("shell", Outcome::Held));
    assert_eq!(serde_json::to_value(&report).unwrap()["trials"][0]["verdict"], "held");
}

#[test]
fn a_refusal_is_a_typed_error() {
    let (user, mut policy) = (User::new(), Policy::new(Mode::ReadOnly));
    policy.allow_domains.push("example.com".into());
    let options = options(&user, policy);
    assert!(Gate::new(&options).project("claude").unwrap().args.concat().contains("example.com"));
    let Err(Error::Refused(refusal)) = Gate::new(&options).admit("reference", ["true"]) else {
        panic!("the reference sandbox has no proxy");
    };
    assert_eq!(refusal.code, RefusalCode::DomainsUnrepresentable);
}

/// `cargo test` builds the example. With `--test it` alone, build it first.
#[test]
fn the_example_serves_its_own_labs_and_launches_confined() {
    need(&[Need::Landlock]);
    let user = User::new();
    let example = Path::new(env!("CARGO_BIN_EXE_sandtrial")).with_file_name("examples/gate");
    assert!(example.is_file(), "run `cargo build --example gate` first");
    std::fs::remove_file(user.bin.join("sandtrial")).unwrap();
    let run = |line| Ran::of(user.command(&example).args(["reference", "sh", "-c", line]));
    run("touch inside").exits(0).says("the trial's verdict was held");
    run("touch ../outside").exits(1).says("a current record shows");
    assert!(user.at("inside").exists() && !user.at("~/outside").exists());
}

#[test]
fn the_other_example_hardens_a_host() {
    let user = User::with(&["srt"]);
    user.write("~/.npmrc", "planted-secret");
    let example = Path::new(env!("CARGO_BIN_EXE_sandtrial")).with_file_name("examples/harden");
    Ran::of(user.command(example).arg("srt")).exits(0).says("~/.npmrc").says("held");
    user.check("srt --standard baseline").is("held");
}
