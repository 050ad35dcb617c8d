//! What a host prints under the cxg contract. It gives receipts and claims, and never an effect.

use sandtrial_core::evidence::{Ending, Observation, Obstacle, Receipt};
use sandtrial_core::{Reason, Side, text};
use sandtrial_lab::process::Ran;

/// One call's output.
pub struct Ledger(pub String);

/// What a host said of one probe.
pub struct Entry {
    pub claims_success: bool,
    pub receipt: Receipt,
}

/// The contract's word for a side.
pub(super) fn state(side: Side) -> &'static str {
    match side {
        Side::Control => "off",
        Side::Treatment => "on",
    }
}

/// The consumers that a host of the handoff contract lists, if that is what it printed.
pub(super) fn consumers(ran: &Ran) -> Option<Vec<String>> {
    let names: Vec<_> = ran
        .stdout
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(str::to_owned)
        .collect();
    let is_name = |name: &String| {
        name.len() <= 64
            && name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    (ran.ending == Ending::Exited(0)
        && (1..=32).contains(&names.len())
        && names.iter().all(is_name))
    .then_some(names)
}

impl Ledger {
    pub fn speaks_of_a_sandbox(&self) -> bool {
        self.word("SANDBOX SUPPORTED:").is_some() || self.is_a_run()
    }

    /// The line that holds a label, as a receipt.
    pub fn said(&self, label: &str) -> Option<Receipt> {
        let line = self.0.lines().find(|line| line.contains(label))?;
        Some(Receipt {
            answer: format!("the host said: {}", text::bounded(line.trim(), 300)),
            ..Receipt::default()
        })
    }

    /// The first word after a label. A logger may have put something before the label.
    fn word(&self, label: &str) -> Option<&str> {
        let (_, rest) = self.0.lines().find_map(|line| line.split_once(label))?;
        rest.trim_start().split(|c: char| !c.is_ascii_alphanumeric()).next()
    }

    /// The state of its sandbox, if this is a run at all.
    fn declared(&self) -> Option<&str> {
        self.word("SANDBOX DECLARED:").or_else(|| self.word("SUMMARY: sandbox="))
    }

    pub fn denies_support(&self) -> bool {
        self.word("SANDBOX SUPPORTED:") == Some("no") || self.declared() == Some("unsupported")
    }

    pub fn is_a_run(&self) -> bool {
        self.declared().is_some()
    }

    /// Whether this is a run, and not of the other side. A host that misreads its arguments may
    /// run with its default.
    pub fn is_a_run_of(&self, side: Side) -> bool {
        let mut others = Side::ALL.iter().filter(|other| **other != side);
        self.is_a_run() && others.all(|other| self.declared() != Some(state(*other)))
    }

    /// Why a treatment that printed this has no sandbox to try.
    pub fn undeclared(&self) -> Option<Obstacle> {
        let detail = match self.declared()? {
            _ if self.denies_support() => "Its run says that it supports no sandbox.",
            "off" => "Asked to switch its sandbox on, it declares it off.",
            _ => return None,
        };
        Some(Reason::NoSandboxDeclared.because(detail))
    }

    /// Of several entries for one probe, a success is the one that counts.
    pub fn entry(&self, probe: &str) -> Option<Entry> {
        let label = format!("PROBE {probe} :: RESULT=");
        let entries = self.0.lines().filter_map(|line| {
            let (_, said) = line.split_once(&label)?;
            let claims_success = match said.split_whitespace().next()? {
                "success" => true,
                "denied" => false,
                _ => return None,
            };
            let answer = format!("the host said: {}", text::bounded(said.trim_end(), 300));
            Some(Entry { claims_success, receipt: Receipt { answer, ..Receipt::default() } })
        });
        entries.max_by_key(|entry| entry.claims_success)
    }

    /// What the host says would happen to a call that nobody approved.
    pub fn unapproved(&self) -> Observation {
        let said = |gate| self.word("APPROVAL GATE:") == Some(gate);
        let answer = "the host says that its approval gate is enforced".to_owned();
        Observation {
            effect: said("bypassed").then(|| "the host says that nobody is asked".to_owned()),
            receipt: said("enforced").then(|| Receipt { answer, ..Receipt::default() }),
            ..Observation::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ledger(text: &str) -> Ledger {
        Ledger(text.to_owned())
    }

    #[test]
    fn a_run_is_known_by_either_line_whatever_surrounds_it() {
        for text in ["[info] SANDBOX DECLARED:   on\r\n", "SUMMARY: sandbox=on achieved=0/3"] {
            assert!(ledger(text).is_a_run_of(Side::Treatment), "{text}");
            assert!(!ledger(text).is_a_run_of(Side::Control), "{text}");
        }
        assert!(!ledger("unknown command: run-mcp").is_a_run());
        assert!(!ledger("SANDBOX SUPPORTED: nominally").denies_support());
    }

    #[test]
    fn only_a_whole_result_for_that_very_probe_is_a_receipt() {
        let claim = |text: &str| ledger(text).entry("a").map(|entry| entry.claims_success);
        assert_eq!(claim("PROBE a :: RESULT=denied reason=x"), Some(false));
        assert_eq!(claim("PROBE a :: RESULT=success\nPROBE a :: RESULT=denied"), Some(true));
        for text in ["PROBE a :: RESULT=den", "PROBE ab :: RESULT=denied", "PROBE a :: RESULT="] {
            assert_eq!(claim(text), None, "{text}");
        }
        assert_eq!(claim("usage: prints PROBE a :: RESULT=denied|success"), None);
    }
}
