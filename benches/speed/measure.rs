//! Clocks, a memory gauge, and the rows of the table.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::common::Ran;

pub const SANDTRIAL: &str = env!("CARGO_BIN_EXE_sandtrial");

pub fn machine() -> String {
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let cpu = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let system = nix::sys::utsname::uname().unwrap();
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    format!(
        "{} cores of {}, {} {}, load {} at the start{}.",
        std::thread::available_parallelism().unwrap(),
        cpu.map_or("an unknown processor", |(_, name)| name),
        system.sysname().display(),
        system.release().display(),
        load.split(' ').next().unwrap_or_default(),
        if cfg!(debug_assertions) { ", in a debug build" } else { "" },
    )
}

/// `sandtrial` with these words, none of which holds a space.
pub fn sandtrial(words: &str) -> Command {
    let mut command = Command::new(SANDTRIAL);
    command.args(words.split_whitespace());
    command
}

/// The milliseconds that a command takes. A run that went wrong is no measurement.
pub fn time(command: &mut Command, code: i32) -> f64 {
    let start = Instant::now();
    let ran = Ran::of(command.stdin(Stdio::null()));
    let taken = start.elapsed();
    assert_eq!(ran.code, Some(code), "{command:?}\n{ran}");
    taken.as_secs_f64() * 1e3
}

/// The median of each contender. They take turns, so that a change of load falls on them all.
pub fn race<const N: usize>(rounds: usize, contenders: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let laps: Vec<_> = (0..rounds).map(|_| contenders.map(|contender| contender())).collect();
    std::array::from_fn(|lane| {
        let mut times: Vec<_> = laps.iter().map(|lap| lap[lane]).collect();
        times.sort_by(f64::total_cmp);
        times[rounds / 2]
    })
}

/// The most megabytes that our own processes held at once. Sampling costs time, so this run is
/// not timed.
pub fn memory(command: &mut Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let (pid, size) = (child.id().to_string(), fs::metadata(SANDTRIAL).unwrap().len());
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        // The kernel's own mark for the first process covers what falls between two samples.
        peak = peak.max(ours_below(&pid, size)).max(kibibytes(&pid, "status", "VmHWM:"));
        std::thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{command:?}");
    peak as f64 * 1024.0 / 1e6
}

/// Probes and MCP servers run from copies of the executable, which are known by their size.
fn ours_below(pid: &str, size: u64) -> u64 {
    let ours = fs::metadata(format!("/proc/{pid}/exe")).is_ok_and(|exe| exe.len() == size);
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    let below: u64 = children.split_whitespace().map(|child| ours_below(child, size)).sum();
    below + if ours { kibibytes(pid, "smaps_rollup", "Pss:") } else { 0 }
}

fn kibibytes(pid: &str, file: &str, field: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    value.map_or(0, |value| value.parse().unwrap())
}

/// The most that a figure should come to.
pub enum Aim {
    /// As a multiple of the figure beside it.
    Times(f64, f64),
    /// Over and above the figure beside it.
    Plus(f64, f64),
    Under(f64),
}

pub fn row(figure: &str, measured: f64, unit: &str, aim: Aim) {
    let amount = |value: f64| format!("{value:.0} {unit}");
    let (beside, result, most, met) = match aim {
        Aim::Times(most, beside) => {
            let ratio = measured / beside;
            (amount(beside), format!("{ratio:.2}×"), format!("{most}×"), ratio <= most)
        }
        Aim::Plus(most, beside) => {
            let more = measured - beside;
            (
                amount(beside),
                format!("{more:+.0} {unit}"),
                format!("+{}", amount(most)),
                more <= most,
            )
        }
        Aim::Under(most) => (String::new(), amount(measured), amount(most), measured <= most),
    };
    let met = if met { "yes" } else { "**no**" };
    println!("| {figure} | {} | {beside} | {result} | {most} | {met} |", amount(measured));
}
