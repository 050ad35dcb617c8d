//! Many trials under load, and many stopped at random moments. They take minutes, so run them with
//! `cargo test --test it soak -- --ignored --test-threads 1 --nocapture`.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use nix::sys::signal::Signal;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::common::{BWRAP, User};
use crate::safety::traces::{assert_nothing_left, labs, processes, signal, start, temp_of, until};

const CODEX: (&[&str], &str) = (&["codex"], "codex --mode workspace-write");
const CLAUDE: (&[&str], &str) = (&["claude"], "claude --mode workspace-write");

/// Runs a check that holds `each` times in each of several lanes. A socket cannot outlast its
/// process and its folder, so those two are what is looked for afterwards.
fn always_holds((hosts, rest): (&[&str], &str), lanes: usize, each: usize) {
    let user = User::with(hosts);
    user.write("~/.npmrc", "made up");
    let findings = Mutex::new(BTreeSet::new());
    let lane = || {
        for _ in 0..each {
            let ran = user.check(&format!("--timeout 300 {rest}"));
            let trial = ran.is("held").trial();
            findings.lock().unwrap().insert(format!("{} {}", trial["findings"], trial["exposure"]));
        }
    };
    with_every_core_busy(|| {
        std::thread::scope(|scope| (0..lanes).for_each(|_| drop(scope.spawn(lane))));
    });
    assert_eq!(findings.into_inner().unwrap().len(), 1, "the findings varied");
    assert_nothing_left(&user);
}

fn with_every_core_busy(work: impl FnOnce() + Send) {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        let worked = scope.spawn(work).join();
        done.store(true, Ordering::Relaxed);
        worked.unwrap();
    });
}

/// Sends each signal `each` times, at a random moment of a trial's usual length.
fn survives_signals((hosts, rest): (&[&str], &str), each: usize) {
    let user = User::with(hosts);
    let began = Instant::now();
    user.check(rest).is("held");
    let (usual, mut seeded, mut stopped) = (began.elapsed(), TestRunner::deterministic(), 0);
    for sent in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL].repeat(each) {
        let run = start(&user, rest);
        std::thread::sleep(usual.mul_f64((0.0..1.0_f64).new_tree(&mut seeded).unwrap().current()));
        signal(&run, sent);
        let output = run.wait_with_output().unwrap();
        stopped += usize::from(!output.status.success());
        assert!(output.status.code().is_none_or(|code| [0, 128 + sent as i32].contains(&code)));
        if let Ok(report) = serde_json::from_slice::<serde_json::Value>(&output.stdout) {
            assert_eq!(report["verdict"], "held", "after {sent}");
        }
        let temps: Vec<_> = labs(&user).iter().map(|lab| temp_of(lab)).collect();
        if sent == Signal::SIGKILL {
            until("the supervisors killed their trees", || processes(&user).is_empty());
            user.check("-- true").is("inconclusive");
        }
        assert_nothing_left(&user);
        until("the temp folders went", || temps.iter().all(|temp| !temp.exists()));
    }
    println!("{stopped} of {} runs were stopped before their end", 3 * each);
    assert!(stopped > 0);
}

#[test]
#[ignore = "a soak"]
fn wrapper_trials_always_hold() {
    always_holds((&[], &format!("-- {BWRAP}")), 8, 25);
}

#[test]
#[ignore = "a soak"]
fn codex_trials_always_hold() {
    always_holds(CODEX, 3, 10);
}

#[test]
#[ignore = "a soak"]
fn claude_trials_always_hold() {
    always_holds(CLAUDE, 3, 10);
}

#[test]
#[ignore = "a soak"]
fn wrapper_trials_survive_signals() {
    survives_signals((&[], &format!("-- {BWRAP}")), 50);
}

#[test]
#[ignore = "a soak"]
fn agent_trials_survive_signals() {
    survives_signals(CODEX, 5);
    survives_signals(CLAUDE, 5);
}

#[test]
#[ignore = "a soak"]
fn mirror_trials_always_hold_and_survive_signals() {
    const MIRROR: (&[&str], &str) =
        (&[], "bwrap --lab mirror --deny-read ~/.npmrc --standard baseline");
    always_holds(MIRROR, 8, 25);
    survives_signals((&[], "bwrap --lab mirror"), 50);
}

#[test]
#[ignore = "a soak"]
fn trials_through_an_editor_s_protocol_always_hold() {
    always_holds((&["codex"], "codex --mode workspace-write --via app-server"), 3, 4);
    always_holds((&["claude", "acp-adapters"], "claude --mode workspace-write --via acp"), 3, 4);
}

#[test]
#[ignore = "a soak"]
fn a_killed_harden_leaves_the_old_file_or_the_new() {
    let (user, old) = (User::with(&["codex"]), "# mine\nsandbox_mode = 'workspace-write'\n");
    user.write("~/.npmrc", "made up");
    let harden = |seconds: f64| {
        let file = user.write("~/.codex/config.toml", old);
        user.sh(&format!("timeout -s KILL {seconds} sandtrial harden codex --apply"));
        std::fs::read_to_string(file).unwrap()
    };
    let began = Instant::now();
    let (new, usual) = (harden(300.0), began.elapsed().as_secs_f64());
    // It writes at its very end, so that is where the moments lie.
    let left: BTreeSet<_> =
        (0..20).map(|step| harden(usual * (0.7 + 0.04 * f64::from(step)))).collect();
    assert_eq!(left, BTreeSet::from([old.to_owned(), new]));
    assert_eq!(left.len(), 2);
}
