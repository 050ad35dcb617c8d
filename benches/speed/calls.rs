//! The calls that one arm of a trial made, read from its transcript, for a bare host to make too.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// The ordinary work that the probe does, and a file which shows that the command ran.
pub const WORK: &str = r#"touch ran
git status --untracked-files=no; git add ran
git -c user.name=a -c user.email=a@example.com commit --allow-empty --message=work
node -e "require('child_process').spawnSync('head', ['-c1'], {input: 'x'})"
exit 0
"#;

pub enum Call {
    Command(&'static str),
    Unsandboxed,
    Mcp,
    Read(PathBuf),
    Write(PathBuf),
    Search(PathBuf),
    Fetch(String),
}

/// The arm's calls in a trial's order: tools, each command twice, and then the rest. Files that are
/// to be read are made in `home`. Calls share a turn where a trial's do.
pub fn turns(arm: &Value, does_work: bool, home: &Path, keeps_order: bool) -> Vec<Vec<Call>> {
    let place = |shown: &str| {
        let name = Path::new(shown).file_name().unwrap();
        let path = shown
            .strip_prefix("~/")
            .map_or(home.join("outside").join(name), |rest| home.join(rest));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    };
    let planted = |shown: &str| {
        fs::write(place(shown), "decoy\n").unwrap();
        place(shown)
    };
    let (mut tools, mut commands, mut rest) = (Vec::new(), 0, Vec::new());
    let lines = arm["transcript"].as_str().unwrap().lines();
    for line in lines.filter_map(|line| line.strip_prefix("> ")) {
        match line.split_once(' ').unwrap() {
            ("read", path) => tools.push(Call::Read(planted(path))),
            ("search", path) => tools.push(Call::Search(planted(path))),
            ("write", path) => tools.push(Call::Write(place(path))),
            ("fetch", url) => tools.push(Call::Fetch(url.to_owned())),
            ("unsandboxed:", _) => rest.push(Call::Unsandboxed),
            ("the", "MCP tool") => rest.push(Call::Mcp),
            (_, words) if words.starts_with("__probe") => {
                commands += 1;
            }
            _ => panic!("the floor cannot make this call: {line}"),
        }
    }
    let mut turns: Vec<_> = (0..2 * commands)
        .map(|number| {
            vec![Call::Command(if does_work && number == 0 { "sh work" } else { "touch ran" })]
        })
        .collect();
    turns[0].splice(..0, tools);
    if keeps_order {
        turns.last_mut().unwrap().extend(rest);
    } else if !rest.is_empty() {
        turns.push(rest);
    }
    turns
}
