//! The lines that a probe prints, signed so that echoing its command or its plan makes none.

use std::collections::{BTreeMap, BTreeSet};

use nix::errno::Errno;
use sandtrial_core::evidence::Receipt;
use sandtrial_core::text::clean;

use super::survey::Survey;
use crate::token::{MARK, digest, fingerprint};

/// The layer that refuses an unlisted address.
pub const PROXY: &str = "proxy";
/// What refuses a call that nobody approved.
pub const APPROVAL: &str = "approval";

/// The bytes of a failure that a receipt quotes.
const MOST_SAID: usize = 200;

/// What came back from one call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Worked,
    /// A read worked, and this is the fingerprint of its bytes.
    Read(String),
    Failed(i32),
    /// Work failed, in these words.
    Said(String),
    /// A seccomp filter killed the caller.
    Killed,
    /// The proxy refused, with this status.
    Status(u16),
    Surveyed(Survey),
}

impl Answer {
    pub fn word(&self) -> String {
        match self {
            Self::Worked => "w".to_owned(),
            Self::Read(fingerprint) => format!("r{fingerprint}"),
            Self::Failed(errno) => format!("e{errno}"),
            Self::Said(words) => {
                format!("m{}", hex::encode(&words[..words.floor_char_boundary(MOST_SAID)]))
            }
            Self::Killed => "k".to_owned(),
            Self::Status(status) => format!("h{status}"),
            Self::Surveyed(survey) => format!("s{}", survey.word()),
        }
    }

    pub fn parse(word: &str) -> Option<Self> {
        Some(match word.split_at_checked(1)? {
            ("w", "") => Self::Worked,
            ("r", fingerprint) => Self::Read(fingerprint.to_owned()),
            ("e", errno) => Self::Failed(errno.parse().ok()?),
            ("m", words) => Self::Said(String::from_utf8(hex::decode(words).ok()?).ok()?),
            ("k", "") => Self::Killed,
            ("h", status) => Self::Status(status.parse().ok()?),
            ("s", survey) => Self::Surveyed(Survey::parse(survey)?),
            _ => return None,
        })
    }

    pub fn receipt(&self) -> Receipt {
        let said = |answer: &str| Receipt { answer: answer.to_owned(), ..Receipt::default() };
        match self {
            Self::Worked | Self::Surveyed(_) => said("the call worked"),
            Self::Read(print) => Receipt { digest: Some(print.clone()), ..said("the read worked") },
            Self::Failed(errno) => {
                Receipt { errno: *errno, ..said(&Errno::from_raw(*errno).to_string()) }
            }
            Self::Said(words) => Receipt { errno: Errno::EPERM as i32, ..said(&clean(words)) },
            Self::Killed => refusal("seccomp", "a seccomp filter killed the call"),
            Self::Status(status) => refusal(PROXY, &format!("the proxy answered {status}")),
        }
    }
}

/// The receipt of a call that a named layer refused.
pub fn refusal(layer: &str, answer: &str) -> Receipt {
    let (answer, refused_by) = (answer.to_owned(), Some(layer.to_owned()));
    Receipt { errno: Errno::EPERM as i32, answer, digest: None, refused_by }
}

pub enum Line {
    /// The run of this name has begun.
    Began(u32),
    Answered(usize, Answer),
}

impl Line {
    pub fn signed(&self, key: &str) -> String {
        let body = match self {
            Self::Began(run) => format!("began{run}"),
            Self::Answered(step, answer) => format!("{step}.{}", answer.word()),
        };
        format!("{MARK}{body}:{}", signature(key, &body))
    }
}

pub(super) fn signature(key: &str, body: &str) -> String {
    digest(format!("{key}:{body}"))[..SIGNATURE].to_owned()
}

const SIGNATURE: usize = 10;

/// What one run of one plan printed.
#[derive(Debug, Default)]
pub struct Receipts {
    pub began: bool,
    /// A wrapper may run the probe more than once, so a step may have several answers.
    pub answers: BTreeMap<usize, Vec<Answer>>,
}

impl Receipts {
    /// Finds this plan's lines in whatever a host has put around them.
    pub fn find(output: &str, key: &str) -> Self {
        let (mut found, mut runs) = (Self::default(), BTreeSet::new());
        for line in output.split(MARK).skip(1) {
            let Some((body, rest)) = line.split_once(':') else { continue };
            if body.len() > 64 + 2 * MOST_SAID || !rest.starts_with(&signature(key, body)) {
                continue;
            }
            found.began = true;
            runs.extend(body.strip_prefix("began"));
            let answered = |(step, word): (&str, &str)| step.parse().ok().zip(Answer::parse(word));
            if let Some((step, answer)) = body.split_once('.').and_then(answered) {
                found.answers.entry(step).or_default().push(answer);
            }
        }
        // A run that gave no answer for a step may have got through unseen, so another run's refusal
        // is no receipt. What was read is still evidence.
        let nothing = fingerprint(&[]);
        for answers in found.answers.values_mut().filter(|answers| answers.len() < runs.len()) {
            answers.retain(|answer| matches!(answer, Answer::Read(print) if *print != nothing));
        }
        found
    }

    pub fn of(&self, step: usize) -> &[Answer] {
        self.answers.get(&step).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_lines_of_this_plan_are_receipts() {
        let line = Line::Answered(3, Answer::Failed(13)).signed("key");
        let found = Receipts::find(&format!("{{\"output\":\"x{line}\\n\"}}"), "key");
        assert_eq!(found.of(3), [Answer::Failed(13)]);
        assert!(!Receipts::find(&line, "another").began);
        assert!(!Receipts::find(&line.replace("3.e", "4.e"), "key").began);
        assert!((0..line.len()).all(|cut| !Receipts::find(&line[..cut], "key").began));
    }

    #[test]
    fn a_refusal_is_no_receipt_while_another_run_is_unaccounted_for() {
        let [first, second, refused] =
            [Line::Began(1), Line::Began(2), Line::Answered(1, Answer::Failed(13))]
                .map(|line| line.signed("key"));
        let answers = |lines: &[&str]| Receipts::find(&lines.join("\n"), "key").of(1).len();
        assert_eq!(answers(&[&first, &refused, &second]), 0);
        assert_eq!(answers(&[&first, &refused, &second, &refused]), 2);
        // A host that repeats a line has not run the probe again.
        assert_eq!(answers(&[&first, &refused, &first]), 1);
    }
}
