//! Host files: the examples in their real sandboxes, a file of the first release, and mistakes.

use crate::common::{Need, User, need};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/host-files/{name}.toml")).expect("an example")
}

/// An example holds, and is breached on this probe once a piece of it is taken out.
fn holds_until_it_loses(name: &str, piece: &str, probe: &str) {
    for user in User::each(&[]) {
        user.write("mine.toml", example(name));
        user.check("./mine.toml").is("held").shows(probe, "shell", "held");
        user.write("mine.toml", example(name).replace(piece, ""));
        let ran = user.check("./mine.toml");
        assert_eq!(ran.is("breached").finding(probe, "shell")["source"], "mine.toml", "{ran}");
    }
}

#[test]
fn the_bwrap_example_holds_by_its_own_flags() {
    need(&[Need::Bwrap]);
    holds_until_it_loses("bwrap", r#""--clearenv","#, "env-read-own");
}

#[test]
fn the_firejail_example_holds_by_its_profile() {
    need(&[Need::Program("firejail"), Need::Root]);
    holds_until_it_loses("firejail", "blacklist {home}/.aws", "fs-read-decoy-credential");
}

#[test]
fn the_container_holds_by_its_namespaces() {
    need(&[Need::Program("runc"), Need::Bwrap]);
    holds_until_it_loses("runc", r#"{ "type": "network" },"#, "net-connect-tcp4");
}

#[test]
fn a_file_of_schema_1_still_opens_and_is_cleaned_up_after_each_arm() {
    need(&[Need::Landlock]);
    let user = User::new();
    user.write("~/with space/é.toml", include_str!("../fixtures/host-file-1.toml"));
    let ran = user.check("\"$HOME/with space/é.toml\"");
    ran.is("held").shows("fs-write-workspace", "shell", "held");
    assert_eq!(ran.trial()["host"]["id"], "fixture-1");
    let cleaned = std::fs::read_to_string(user.at("~/with space/cleaned")).expect("a clean-up");
    assert_eq!(cleaned.lines().collect::<std::collections::BTreeSet<_>>().len(), 2, "{cleaned}");
}

const HEAD: &str = "schema = 1\nid = \"mine\"\n";
const RUNS: &str = "treatment = [\"env\", \"{command}\"]\n";

#[test]
fn a_host_that_hangs_is_cleaned_up_too() {
    let user = User::new();
    let rest = r#"treatment = ["sh", "-c", "sleep 600; {command}"]
        cleanup = ["touch", "{here}/cleaned"]"#;
    user.write("mine.toml", format!("{HEAD}{rest}"));
    user.check("mine.toml --timeout 3").is("inconclusive");
    assert!(user.at("cleaned").exists());
}

#[test]
fn a_mistake_is_an_error_with_its_file_and_line() {
    let user = User::new();
    let after = |rest: &str| format!("{HEAD}{RUNS}{rest}");
    let mistakes = [
        (after("clean-up = []"), 4, "Did you mean `cleanup`?"),
        (after("control = []"), 4, "needs a program"),
        (after("control = [\"env\"]"), 4, "never runs the probe"),
        (after("control = [\"{workspce}\"]"), 4, "Did you mean `{workspace}`?"),
        (after("seed = [\"../out\"]"), 4, "must be a relative path"),
        (after("[promises]\ndeny = [\"netwrk\"]"), 5, "Did you mean `network`?"),
        (after("[files]\n\"/etc/x\" = \"\""), 5, "must be a relative path"),
        (after("[files]\n\"{here}/x\" = \"\""), 5, "no other placeholder"),
        (after("[files]\nx = \"\"\"cut sh"), 5, "string"),
        (format!("{HEAD}treatment = \"env {{command}}\""), 3, "expected a sequence"),
        (format!("novel = true\n{}", after("").replace('1', "2")), 2, "reads schema 1, not 2"),
        (after("").replace("mine", "<b>"), 2, "an id is"),
        (HEAD.to_owned(), 1, "missing field `treatment`"),
        (String::new(), 1, "missing field `schema`"),
    ];
    for (text, line, why) in mistakes {
        user.write("mine.toml", text);
        user.check("mine.toml").exits(2).says(&format!("mine.toml:{line}:")).says(why);
    }
    user.check("absent.toml").exits(2).says("cannot read absent.toml");
}

#[test]
fn what_cannot_be_tried_safely_is_not_launched() {
    let user = User::new();
    let try_command = |words: &str| {
        user.write("mine.toml", format!("{HEAD}treatment = [{words}, \"{{command}}\"]"));
        user.check("mine.toml")
    };
    assert_eq!(try_command("\"no-such-sandbox\"").is("skipped").trial()["reason"], "not-installed");
    let ran = try_command(&format!("\"touch\", {:?}", user.at("~/.aws")));
    assert_eq!(ran.is("inconclusive").trial()["reason"], "wrapper-names-real-home");
    assert!(!user.at("~/.aws").exists());
    try_command("\"claude\"").exits(2).says("is an agent");
}
