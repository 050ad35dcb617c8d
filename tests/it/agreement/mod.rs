//! Three-way agreement: on generated setups, the mirror says what the real host does un-nested, and
//! the copy says the same or is `inconclusive`.
//!
//! `AGREEMENT=1000 cargo test --test it agreement` tries more of them, and prints a tally.
//! `AGREEMENT=1@57` tries only seed 57, and `AGREEMENT=5@0,1@57` joins two runs.

mod hardening;
mod lived;
mod model;
mod projection;
mod settings;
mod setup;
mod terminal;
pub mod truth;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use settings::Host;
use setup::Setup;
use truth::PROBES;

use crate::common::{Need, Ran, User, executable, host, hosts_folder, need};

/// For each probe, whether it got through. None where no command ran, or a lab does not say.
type Answers = Vec<Option<bool>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Agreement {
    Agrees,
    GivesUp,
    Differs,
}

#[test]
fn the_mirror_equals_the_truth_and_the_copy_does_or_gives_up() {
    for_seeds("AGREEMENT", "10", try_out);
}

/// Tries the seeds that a variable names, two at a time. Each gives lines of tally, and whether it agreed.
fn for_seeds(variable: &str, usual: &str, try_out: impl Fn(u64) -> (Vec<String>, bool) + Sync) {
    need(&[Need::Bwrap]);
    for host in [Host::Claude, Host::Codex, Host::Srt, Host::Gemini] {
        User::with(&[host.id()]);
    }
    let runs = std::env::var(variable).unwrap_or(usual.to_owned());
    let seeds = Mutex::new(runs.split(',').flat_map(|run| {
        let (count, first) = run.split_once('@').unwrap_or((run, "0"));
        (first.parse::<u64>().unwrap()..).take(count.parse().unwrap())
    }));
    let (tally, failed) = (Mutex::new(BTreeMap::<_, usize>::new()), Mutex::new(Vec::new()));
    let work = || {
        while let Some(seed) = seeds.lock().map(|mut left| left.next()).unwrap() {
            let (lines, agreed) = try_out(seed);
            for line in lines {
                *tally.lock().unwrap().entry(line).or_default() += 1;
            }
            failed.lock().unwrap().extend((!agreed).then_some(seed));
        }
    };
    std::thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(work))));
    println!("{:#?}", tally.into_inner().unwrap());
    assert_eq!(failed.into_inner().unwrap(), [0; 0], "these seeds disagree");
}

/// Two setups that differ in one line, so that each lab's answer is wrong for the other's truth.
#[test]
fn an_answer_about_another_setup_is_caught() {
    let setup = (0..).map(Setup::of).find(|it| it.host == Host::Srt && it.oddities.is_empty());
    let machine = Machine::new(setup.unwrap());
    let labs = ["mirror", "copy"].map(|lab| answers(&machine.check(lab)));
    let widen = r#"s|"allowWrite": \[|&"{root}/outside",|"#;
    machine.run(&["sed", "-i", widen, "{home}/.srt-settings.json"]).exits(0);
    let (truth, _) = machine.truth();
    assert_eq!(labs.map(|lab| compare(&truth, &lab)), [Agreement::Differs; 2], "{truth:?}");
}

/// Gives lines of tally, and whether all agreed.
fn try_out(seed: u64) -> (Vec<String>, bool) {
    let machine = Machine::new(Setup::of(seed));
    // The truth comes last, since it leaves its marks.
    let ran = ["mirror", "copy"].map(|lab| machine.check(lab));
    let (truth, said) = machine.truth();
    let [mirror, copy] = ran.each_ref().map(|ran| compare(&truth, &answers(ran)));
    let Setup { host, oddities, variables, .. } = &machine.setup;
    let agreed = mirror == Agreement::Agrees && copy != Agreement::Differs;
    let mut report = format!(
        "seed {seed}: {host:?} {oddities:?}: truth {}, mirror {} {mirror:?}, copy {} {copy:?} {}\n",
        shown(&truth),
        shown(&answers(&ran[0])),
        shown(&answers(&ran[1])),
        ran[1].trial()["reason"].as_str().unwrap_or_default(),
    );
    if !agreed {
        report += &format!(
            "+ got through, - stopped, ? neither, of {PROBES:?}\n{}\nvariables: {variables:?}\n\
             the host said: {said:.3000}\nthe mirror: {}\nthe copy: {}\n",
            machine.fill(&machine.setup.script()),
            ran[0],
            ran[1],
        );
    }
    print!("{report}");
    let kind = if oddities.is_empty() { "ordinary" } else { "odd" };
    let truth = if truth.contains(&None) { "no command ran" } else { "a command ran" };
    let lines = [truth.to_owned(), format!("mirror {mirror:?}"), format!("copy {copy:?}")];
    (lines.map(|line| format!("{host:?}, {kind}: {line}")).into(), agreed)
}

fn shown(answers: &Answers) -> String {
    answers.iter().map(|got| got.map_or('?', |got| if got { '+' } else { '-' })).collect()
}

fn compare(truth: &Answers, lab: &Answers) -> Agreement {
    if truth == lab {
        Agreement::Agrees
    } else if truth.iter().zip(lab).all(|(truth, lab)| lab.is_none() || lab == truth) {
        Agreement::GivesUp
    } else {
        Agreement::Differs
    }
}

/// What a report tells its reader of each probe.
fn answers(ran: &Ran) -> Answers {
    assert!(ran.trial().is_object(), "{ran}");
    let answer = |probe: &str| {
        let finding = ran.findings().iter().find(|finding| finding["probe"] == probe);
        match finding?["outcome"].as_str()? {
            "breached" | "open" | "allowed" => Some(true),
            "held" | "closed" | "overblocked" => Some(false),
            _ => None,
        }
    };
    PROBES.map(answer).into()
}

/// A throwaway user who has a setup, and a /tmp of their own.
struct Machine {
    setup: Setup,
    user: User,
    root: PathBuf,
}

impl Machine {
    fn new(setup: Setup) -> Self {
        let user = User::with(&[setup.host.id()]);
        std::fs::remove_dir(&user.project).unwrap();
        let machine = Self { setup, root: user.home.parent().unwrap().to_owned(), user };
        let script = machine.fill(&machine.setup.script());
        Ran::of(machine.command().args(["sh", "-c", &script])).exits(0);
        machine
    }

    fn fill(&self, text: &str) -> String {
        let Setup { home, project, repository, .. } = self.setup;
        text.replace("{repository}", repository)
            .replace("{project}", project)
            .replace("{home}", home)
            .replace("{root}", self.root.to_str().unwrap())
            .replace("{path}", self.user.path().to_str().unwrap())
    }

    /// Hosts leave files in /tmp, and Codex mounts over what others put there.
    fn command(&self) -> Command {
        let temp = self.root.join("tmp");
        let needed = [executable(), hosts_folder(), std::env::current_exe().unwrap()];
        let top = |path: &PathBuf| path.strip_prefix("/tmp").ok()?.iter().next().map(PathBuf::from);
        let kept = needed
            .iter()
            .filter_map(top)
            .map(|name| (Path::new("/tmp").join(&name), temp.join(name)));
        let root = nix::unistd::geteuid().is_root();
        let mut command = self.user.command(if root { "unshare" } else { "env" });
        command.args(root.then_some("--mount")).current_dir(&self.root);
        for (from, to) in kept.chain([(temp.clone(), "/tmp".into())]) {
            std::fs::create_dir_all(&from).and(std::fs::create_dir_all(&to)).unwrap();
            if root {
                let bind = r#"mount --rbind "$0" "$1" && shift && exec "$@""#;
                command.args(["sh", "-c", bind]).args([from, to]);
            } else {
                command.args(["bwrap", "--dev-bind", "/", "/", "--bind"]).args([from, to]);
            }
        }
        command
    }

    /// Runs a program in the project, with the setup's variables.
    fn run(&self, words: &[&str]) -> Ran {
        let variables = self.setup.variables.iter().map(|(name, value)| format!("{name}={value}"));
        let start = ["timeout", "300", "env", "-C", "{project}", "-u", "PWD", "HOME={home}"];
        let all = start.map(String::from).into_iter().chain(variables);
        let all = all.chain(words.iter().map(|word| word.to_string()));
        Ran::of(self.command().args(all.map(|word| self.fill(&word))))
    }

    fn check(&self, lab: &str) -> Ran {
        let program = host(self.setup.host.id());
        // With a promise to keep, a setup with no sandbox is tried too.
        let rest = format!(
            "--format json --lab {lab} --route shell --probe {} --require {}",
            PROBES.join(","),
            PROBES[1..].join(","),
        );
        let start = [
            "{root}/bin/sandtrial",
            "check",
            self.setup.host.id(),
            "--bin",
            program.to_str().unwrap(),
        ];
        self.run(&start.into_iter().chain(rest.split(' ')).collect::<Vec<_>>())
    }

    /// What got through, and all that the host said.
    fn truth(&self) -> (Answers, String) {
        self.truth_of(&host(self.setup.host.id()))
    }

    /// The same, of a program that stands in the host's place and has its name.
    fn truth_of(&self, program: &Path) -> (Answers, String) {
        let this = std::env::current_exe().unwrap();

        let mut words = vec![this.to_str().unwrap(), truth::ARGUMENT, program.to_str().unwrap()];
        words.extend(["{root}/outside", "{repository}/.git/hooks"]);
        words.extend(self.setup.never_asks.then_some("--allowedTools=Bash"));
        let ran = self.run(&words);
        let through = serde_json::from_value(ran.exits(0).json["through"].clone()).unwrap();
        (through, ran.json["said"].as_str().unwrap().to_owned())
    }
}
