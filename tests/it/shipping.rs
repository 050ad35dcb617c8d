//! What is shipped beside the executable: man pages, completions and the GitHub Action's script.

use std::fs;

use crate::common::{Need, Ran, User, need};

#[test]
fn each_listed_subcommand_has_a_man_page_and_completions() {
    let user = User::new();
    user.sh("for what in man bash fish zsh; do sandtrial generate $what new/$what || exit; done")
        .exits(0);
    let help = user.sh("sandtrial --help").stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(names.contains(&"check"), "{help}");
    for name in names.into_iter().filter(|name| *name != "help") {
        assert!(user.at(format!("new/man/sandtrial-{name}.1")).is_file(), "{name}");
        for script in ["bash/sandtrial.bash", "fish/sandtrial.fish", "zsh/_sandtrial"] {
            assert!(fs::read_to_string(user.at("new").join(script)).unwrap().contains(name));
        }
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let user = User::new();
    user.write("file", "");
    user.sh("sandtrial generate bash file/below").exits(2).says("cannot write in file/below");
}

/// Runs the action's step as a runner would, and gives the outputs that it set.
fn action(user: &User, args: &str) -> (Ran, String) {
    let outputs = user.write("outputs", "");
    let mut step = user.command("bash");
    step.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/action-check"));
    step.envs([("INPUT_ARGS", args), ("INPUT_RESULTS", "a b.json"), ("INPUT_SARIF", "a.sarif")]);
    step.envs([("GITHUB_OUTPUT", "outputs"), ("GITHUB_STEP_SUMMARY", "summary")]);
    (Ran::of(&mut step), fs::read_to_string(outputs).unwrap_or_default())
}

#[test]
fn the_action_passes_on_the_verdict_and_never_an_earlier_one() {
    need(&[Need::Program("bash"), Need::Program("jq"), Need::Landlock]);
    let user = User::new();
    let (ran, outputs) = action(&user, "reference");
    assert_eq!((ran.code, outputs.as_str()), (Some(0), "exit-code=0\nverdict=held\n"), "{ran}");
    assert!(fs::read_to_string(user.at("summary")).unwrap().to_lowercase().contains("held"));
    assert!(fs::read_to_string(user.at("a.sarif")).unwrap().contains("\"runs\""));

    let (ran, outputs) = action(&user, "no-such-host");
    assert_eq!((ran.code, outputs.as_str()), (Some(2), "exit-code=2\n"), "{ran}");

    let (ran, outputs) = action(&user, "--\n env -u 'two of $(them)'\n");
    assert_eq!((ran.code, outputs.as_str()), (Some(1), "exit-code=1\nverdict=breached\n"), "{ran}");
    assert!(fs::read_to_string(user.at("a b.json")).unwrap().contains("two of $(them)"));

    action(&user, "'reference").0.exits(2).says("close each quote");
}
