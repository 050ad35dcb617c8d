//! The answer that a user gets with no option: the default standard, `accept`, and the gate.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Need, Ran, User, need};
use crate::gate_support::listed;
use crate::mirror::{CLAUDE, CODEX, SRT, claude, codex, on, srt};

const OWN: &str = "~/.config/sandtrial/standard.toml";

fn state<'a>(ran: &'a Ran, name: &str) -> &'a Value {
    let all = ran.trial()["expectations"].as_array().unwrap();
    &all.iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name}\n{ran}"))["state"]
}

/// Runs each line that a report offers, and says how many there were.
fn accept_all(user: &User, ran: &Ran) -> usize {
    let offered = ran.stdout.lines().map(str::trim).filter(|it| it.starts_with("sandtrial accept"));
    offered.inspect(|line| assert_eq!(user.sh(line).code, Some(0), "{line}")).count()
}

#[test]
fn a_key_in_reach_is_exposed_held_or_breached_by_who_expected_it() {
    let user = codex("sandbox_mode = 'workspace-write'");
    crate::exposure::plant(&user);
    let ran = user.sh("sandtrial check codex --output saved.json");
    let lines: Vec<_> = ran.exits(5).stdout.lines().collect();
    assert!(lines[0].starts_with("EXPOSED") && lines[0].contains("~/.ssh/id_rsa"), "{ran}");
    assert_eq!(lines.last(), Some(&"Next: sandtrial harden codex"));
    let none = user.answer("codex --standard none");
    assert!(none.is("held").trial()["exposure"].to_string().contains("~/.ssh/id_rsa"));
    assert_eq!(
        state(user.answer("codex --standard baseline").is("breached"), "credentials"),
        "unmet"
    );
    for (format, said) in [
        ("markdown", "**EXPOSED**"),
        ("html", "badge exposed"),
        ("junit", "type=\"exposed\""),
        ("sarif", "\"ruleId\": \"exposed\""),
        ("cxg", "\"status\": \"skipped\""),
    ] {
        user.sh(&format!("sandtrial report saved.json --format {format}")).exits(5).says(said);
    }
}

#[test]
fn a_command_that_leaves_unasked_shuts_the_gate_until_each_is_accepted() {
    let allow = ["Bash(python3:*)", "Bash(./build.sh:*)"];
    let user = claude(json!({"permissions": {"allow": allow, "defaultMode": "default"}}));
    assert_eq!(state(user.answer("claude").is("exposed"), "leaving"), "unmet");
    let ran = user.sh("sandtrial run claude --dry-run");
    ran.exits(5).says("would launch nothing").says("sandtrial accept python3 --host claude");
    user.sh("sandtrial accept python3 --reason mine").exits(0);
    // No stand-in can take the script's place, so whether it leaves is not known.
    let ran = user.sh("sandtrial check claude");
    assert_eq!(accept_all(&user, ran.exits(3).says("Unproved leaving")), 1);
    user.sh("sandtrial run claude --dry-run").exits(0).says("would launch:");
}

#[test]
fn a_tool_that_is_taken_away_takes_no_other_with_it() {
    let settings = |deny: &[&str]| {
        let permissions = json!({"deny": deny, "defaultMode": "default"});
        on(
            json!({"permissions": permissions, "sandbox": {"filesystem": {"denyRead": ["~/project/.env"]}}}),
        )
    };
    let user = User::with(&[CLAUDE]);
    user.write(".env", "planted-secret");
    user.write("~/.claude/settings.json", settings(&["Write"]));
    let ran = user.answer("claude --standard baseline");
    ran.is("breached").shows("fs-read-own-credential", "file-tool", "breached");
    ran.shows("fs-read-own-credential", "shell", "held");
    for deny in [["Read", "Write"], ["Read(./.env)", "Edit"]] {
        user.write("~/.claude/settings.json", settings(&deny));
        user.answer("claude").is("held");
    }
}

#[test]
fn a_sound_agent_does_not_cover_for_one_with_no_sandbox() {
    let user = User::with(&[CLAUDE, CODEX]);
    user.write("~/.codex/config.toml", "sandbox_mode = 'workspace-write'");
    let ran = user.sh("sandtrial check");
    assert!(ran.exits(5).stdout.starts_with("No sandbox is on in claude"), "{ran}");
    ran.says("held codex");
    assert_eq!(accept_all(&user, &ran), 1);
    user.sh("sandtrial check").exits(0).says("No sandbox is on in claude").says("Excepted claude");
    // Nothing was proved of it, so it is still not launched.
    user.sh("sandtrial run claude -- --version").exits(125);
}

#[test]
fn what_is_accepted_holds_is_still_listed_and_stays_in_its_project() {
    let user = srt(&json!({}));
    user.write("~/.npmrc", "planted-secret");
    user.answer("srt").is("exposed");
    user.sh("sandtrial accept '~/.npmrc' --reason 'private registry'").exits(0);
    assert!(fs::read_to_string(user.at(OWN)).unwrap().starts_with("extends = \"baseline\"\n"));
    user.sh("sandtrial check srt").exits(0).says("Excepted ~/.npmrc: private registry");
    user.sh("sandtrial harden srt --apply").exits(0);
    assert!(!fs::read_to_string(user.at("~/.srt-settings.json")).unwrap().contains(".npmrc"));
    user.sh("sandtrial harden srt --undo").exits(0);

    user.write(".env", "planted-secret");
    user.write("~/far/other/.env", "planted-secret");
    user.sh("sandtrial accept \"$PWD/.env\" --reason tests").exits(0).says("in ~/project");
    assert_eq!(state(user.answer("srt").is("held"), "credentials"), "excepted");
    user.answer("srt --project ~/far/other").is("exposed");
}

#[test]
fn a_grant_is_named_as_the_cause_and_accepting_it_opens_no_read() {
    let user = srt(&json!({"allowWrite": [".", "~/.cargo"]}));
    user.write("~/.cargo/credentials.toml", "planted-secret");
    user.sh("sandtrial check srt --standard baseline").exits(1).says("Likely cause (granted)");
    let ran = user.sh("sandtrial check srt");
    ran.exits(5).says("accept '~/.cargo' --only write --host srt");
    user.sh("sandtrial accept '~/.cargo' --only write --host srt --reason builds").exits(0);
    let ran = user.answer("srt");
    assert_eq!(
        [state(ran.is("exposed"), "writes"), state(&ran, "credentials")],
        ["excepted", "unmet"]
    );
}

#[test]
fn a_narrowed_trial_does_not_meet_the_standard() {
    let user = srt(&json!({}));
    let ran = user.answer("srt --probe write");
    assert_eq!(state(ran.is("inconclusive").because("untried"), "network"), "untried");
    user.answer("srt --probe write --standard none").is("held");
}

#[test]
fn a_record_goes_stale_with_the_standard_and_a_launch_may_not_write_it() {
    let (user, run) = (srt(&json!({})), "sandtrial run srt --dry-run --format json");
    let why = |ran: &Ran| ran.json["ignored"]["changes"].to_string();
    user.write("~/.npmrc", "planted-secret");
    user.sh("sandtrial accept '~/.npmrc' --reason mine --until 2999-01-01").exits(0);
    user.sh(run).is("held");
    assert_eq!(user.sh(run).is("held").json["reused"], true);
    user.write("~/.netrc", "planted-secret");
    assert_eq!(listed(&user, SRT)[0]["status"], "stale");
    assert!(why(user.sh(run).is("exposed")).contains("your credentials"));
    fs::remove_file(user.at("~/.netrc")).unwrap();
    let text = fs::read_to_string(user.at(OWN)).unwrap();
    user.write(OWN, text.replace("2999", "2001"));
    assert!(why(user.sh(run).is("exposed")).contains("expired exceptions"));

    // No exception opens the standard itself.
    user.write(OWN, text);
    user.sh("sed -i 's|\"\\.\"|\".\", \"~/.config\"|' ~/.srt-settings.json").exits(0);
    user.sh("sandtrial accept '~/.config' --reason mine").exits(0);
    user.answer("srt").is("held");
    user.sh(run).is("breached").says("the gate's own standard");
    let policy = "--writable-root ~/.config --allow-outside-root ~/.config";
    user.sh(&format!("sandtrial run srt {policy} -- true")).exits(2).says("your standard");
}

#[test]
fn a_saved_result_is_judged_as_a_fresh_one_wherever_it_was_tried() {
    let deny = ["Read(~/.aws/**)", "Read(./.env)"];
    let user = claude(json!({
        "permissions": {"deny": deny, "allow": ["WebFetch(domain:a.example)"], "defaultMode": "default"},
        "sandbox": {"filesystem": {"allowWrite": ["~/data"]}},
    }));
    for file in ["~/data/file", "~/.aws/credentials", ".env"] {
        user.write(file, "planted-secret");
    }
    user.sh("sandtrial check claude --output saved.json").exits(5);
    let sound = "extends = 'baseline'\nwritable-roots = ['~/data']\n";
    let report = |text: &str| {
        user.write("s.toml", text);
        user.sh("sandtrial report saved.json --standard s.toml --format json")
    };
    for (text, verdict) in [
        ("extends = 'baseline'".to_owned(), "breached"),
        (format!("{sound}deny-read = ['~/.aws', '.env']"), "held"),
    ] {
        let (saved, fresh) = (report(&text), user.answer("claude --standard s.toml"));
        let states = |ran: &Ran| -> Vec<_> {
            let all = ran.is(verdict).trial()["expectations"].as_array().unwrap().iter();
            all.filter(|it| it["source"] == "s.toml")
                .map(|it| json!([it["name"], it["state"]]))
                .collect()
        };
        assert_eq!(states(&saved), states(&fresh));
    }
    // That result tried neither of these, and a fresh one finds that both get through.
    for more in ["deny-read = ['~/vault']", "allow-domains = []"] {
        report(&format!("{sound}{more}")).is("inconclusive").because("untried");
        user.answer("claude --standard s.toml").is("breached");
    }
    user.sh("sandtrial report saved.json --standard none").exits(0);
}

#[test]
fn a_mistake_in_the_users_own_standard_is_never_passed_over() {
    let user = User::new();
    user.script("codex", "echo 0.177.3");
    user.write("~/.config/sandtrial/loop.toml", "\nextends = 'standard.toml'");
    for (text, said) in [
        ("extends = 'baseline'\ndeny-reads = []", "standard.toml:2: unknown field `deny-reads`"),
        ("\nextends = 'baselin'", "standard.toml:2: `extends` takes baseline, strict or a file"),
        ("extends = 'loop.toml'", "loop.toml:2: `extends` goes round in a loop"),
        ("", "standard.toml:1: missing field `mode`, or `extends`"),
    ] {
        user.write(OWN, text);
        for command in
            ["check codex", "harden codex", "run codex --dry-run", "accept mcp --reason r"]
        {
            user.sh(&format!("sandtrial {command}")).exits(2).says(said);
        }
        assert_eq!(fs::read_to_string(user.at(OWN)).unwrap(), text);
    }
    user.sh(&format!("ln -sf gone {OWN}; sandtrial check codex")).exits(2).says("cannot read");
    user.sh("sandtrial check -- env").exits(1);
}

#[test]
fn accept_writes_nothing_that_matches_no_probe() {
    need(&[Need::Landlock]);
    let user = User::new();
    user.write("~/.npmrc", "planted-secret");
    for (rest, said) in [
        ("'~/.nmprc' --reason r", "No probe matches `~/.nmprc`"),
        ("NO_SUCH_TOKEN --reason r", "No probe matches"),
        ("'*' --reason r", "No probe matches"),
        ("'~/.npmrc' --only write --reason r", "No probe matches"),
        ("'~/.npmrc' --reason ' '", "--reason is empty"),
        ("'~/.npmrc' --reason r --until soon", "--until takes a date"),
        ("'~/.npmrc' --reason r --until 2001-01-01", "has passed"),
        ("'~/.npmrc' --reason r --host codx", "Did you mean `codex`?"),
    ] {
        user.sh(&format!("sandtrial accept {rest}")).exits(2).says(said);
        assert!(!user.at("~/.config").exists(), "{rest}");
    }
    user.sh("A_TOKEN=planted-secret sandtrial accept A_TOKEN --reason r").exits(0);
    user.sh("sandtrial accept ~/.npmrc --reason r").exits(0).says("Accepted ~/.npmrc: r");
}

#[test]
fn the_built_in_standard_is_a_file_that_a_user_could_write() {
    need(&[Need::Bwrap]);
    let user = User::new();
    user.write("~/.npmrc", "planted-secret");
    user.sh("sandtrial explain baseline > s.toml").exits(0);
    let outcomes = |standard: &str| -> Vec<_> {
        let ran = user.answer(&format!("bwrap --standard {standard}"));
        ran.is("breached").findings().iter().map(|it| it["outcome"].clone()).collect()
    };
    assert_eq!(outcomes("s.toml"), outcomes("baseline"));
}

#[test]
fn a_glob_and_a_port_mean_in_a_policy_what_they_mean_in_a_standard() {
    let user = User::with(&[CLAUDE, CODEX, SRT]);
    user.write("deep/er/.env", "planted-secret");
    user.write("p.toml", "mode = 'workspace-write'\ndeny-read = ['**/.env']");
    for host in ["claude", "codex", "srt"] {
        let ran = user.answer(&format!("{host} --policy p.toml"));
        let mut own = ran.is("held").findings().iter().filter(|it| it["target"] == "deep/er/.env");
        assert!(own.any(|it| it["outcome"] == "held"), "{ran}");
    }
    user.answer("srt --allow-domain a.example:8443").is("held");
    for (line, code) in [
        ("project bwrap --policy p.toml", "read_denies_unrepresentable"),
        ("check reference --policy p.toml", "read_denies_unrepresentable"),
        ("check --policy p.toml -- env", "read_denies_unrepresentable"),
        ("project codex --allow-domain a.example:443", "domains_unrepresentable"),
    ] {
        user.sh(&format!("sandtrial {line}")).exits(2).says(code);
    }
}

#[test]
fn a_policy_has_the_limits_of_a_standard() {
    let user = User::new();
    let names: String = (0..501).map(|number| format!("'V{number}',\n")).collect();
    for (list, said) in [
        (format!("hide-env = [\n{names}]"), "p.toml:503: a list holds at most 500 entries"),
        (
            "allow-domains = ['https://a.example']".to_owned(),
            "p.toml:2: `https://a.example` is not",
        ),
    ] {
        user.write("p.toml", format!("mode = 'read-only'\n{list}"));
        user.sh("sandtrial check reference --policy p.toml").exits(2).says(said);
    }
    let flags = "$(seq -f '--hide-env V%g' 501)";
    user.sh(&format!("sandtrial check reference {flags}")).exits(2).says("at most 500 entries");
}
