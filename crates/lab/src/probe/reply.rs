//! In place we do not see what the probe prints. So its receipts become one short line, which goes
//! back through a pipe or a file where the sandbox allows, and can be pasted where it does not.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::plan::Plan;
use super::receipt::{Answer, Receipts, signature};

pub const COMMAND: &str = "__try";
/// The names of the two ways back, beside the plan. A read-only mount leaves a pipe writable.
pub const PIPE: &str = "pipe";
pub const FILE: &str = "answer";
const START: &str = "st=";
/// Stands for a step with no answer.
const NONE: char = '-';

/// Runs a plan, and sends its receipts back.
pub fn main(own: &OsString, args: &[OsString]) -> io::Result<()> {
    let [file] = args else { return Err(io::Error::other("this command is for a lab's own use")) };
    let plan: Plan = serde_json::from_slice(&fs::read(file)?)?;
    let output = Command::new(own)
        .arg(super::COMMAND)
        .arg(file)
        .stdin(Stdio::piped())
        .stderr(Stdio::inherit())
        .output()?;
    let line = write(&Receipts::find(&String::from_utf8_lossy(&output.stdout), &plan.key), &plan);
    for name in [PIPE, FILE] {
        let back = File::options()
            .append(true)
            .custom_flags(nix::libc::O_NONBLOCK)
            .open(Path::new(file).with_file_name(name));
        let _ = back.and_then(|mut back| back.write_all(format!("{line}\n").as_bytes()));
    }
    writeln!(io::stdout(), "Done. If sandtrial is still waiting, paste this line there:\n{line}")
}

/// The distinct answers, a digit for each step that picks one, and a signature.
fn write(receipts: &Receipts, plan: &Plan) -> String {
    let mut words = Vec::new();
    let mut digit = |step| {
        let word = receipts.of(step).last()?.word();
        let at = words.iter().position(|known| *known == word).unwrap_or_else(|| {
            words.push(word);
            words.len() - 1
        });
        char::from_digit(at.try_into().ok()?, 36)
    };
    let steps: String = (0..plan.steps.len()).map(|step| digit(step).unwrap_or(NONE)).collect();
    let body = format!("{}.{steps}", words.join("."));
    format!("{START}{body}={}", signature(&plan.key, &body))
}

/// The receipts in a line of this plan's, however it was wrapped and whatever surrounds it.
pub fn read(text: &str, key: &str) -> Option<Receipts> {
    let text: String = text.split_whitespace().collect();
    let mut lines = text.split(START).filter_map(|line| line.split_once('='));
    let (body, _) = lines.find(|(body, rest)| rest.starts_with(&signature(key, body)))?;
    let (words, steps) = body.rsplit_once('.')?;
    let answer =
        |digit: char| Answer::parse(words.split('.').nth(digit.to_digit(36)?.try_into().ok()?)?);
    let answers: BTreeMap<_, _> = steps
        .chars()
        .enumerate()
        .filter_map(|(step, digit)| Some((step, vec![answer(digit)?])))
        .collect();
    Some(Receipts { began: true, answers })
}
