//! What a command did, with assertions that show everything when they fail.

use std::process::Command;

use serde_json::Value;

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Standard output as JSON, or null.
    pub json: Value,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let json = serde_json::from_slice(&output.stdout).unwrap_or_default();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            json,
        }
    }

    /// The first trial.
    pub fn trial(&self) -> &Value {
        &self.json["trials"][0]
    }

    pub fn findings(&self) -> &[Value] {
        self.trial()["findings"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The first trial's finding for a probe on a route.
    #[track_caller]
    pub fn finding(&self, probe: &str, route: &str) -> &Value {
        let found = self
            .findings()
            .iter()
            .find(|finding| finding["probe"] == probe && finding["route"] == route);
        found.unwrap_or_else(|| panic!("no finding for {probe} on {route}\n{self}"))
    }

    /// The evidence behind that finding.
    #[track_caller]
    pub fn case(&self, probe: &str, route: &str) -> &Value {
        let finding = self.finding(probe, route);
        let index = self.findings().iter().position(|other| other == finding).unwrap();
        &self.trial()["evidence"]["cases"][index]
    }

    /// The distinct outcomes of the first trial on a route, sorted.
    pub fn outcomes_on(&self, route: &str) -> Vec<&str> {
        self.distinct("outcome", |finding| finding["route"] == route)
    }

    /// The distinct values of a field among the first trial's findings with an outcome, sorted.
    pub fn with_outcome(&self, outcome: &str, field: &str) -> Vec<&str> {
        self.distinct(field, |finding| finding["outcome"] == outcome)
    }

    fn distinct(&self, field: &str, chosen: impl Fn(&Value) -> bool) -> Vec<&str> {
        let found = self.findings().iter().filter(|finding| chosen(finding));
        let values: std::collections::BTreeSet<_> =
            found.filter_map(|finding| finding[field].as_str()).collect();
        values.into_iter().collect()
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts the verdict and its exit code.
    #[track_caller]
    pub fn is(&self, verdict: &str) -> &Self {
        assert_eq!(self.json["verdict"], verdict, "{self}");
        self.exits(match verdict {
            "held" => 0,
            "breached" => 1,
            "overblocked" => 4,
            "exposed" => 5,
            _ => 3,
        })
    }

    /// Asserts the first trial's reason.
    #[track_caller]
    pub fn because(&self, reason: &str) -> &Self {
        assert_eq!(self.trial()["reason"], reason, "{self}");
        self
    }

    /// Asserts a drill's verdict and reason.
    #[track_caller]
    pub fn drilled(&self, drill: &str, verdict: &str, reason: Option<&str>) -> &Self {
        let mut trials = self.json["trials"].as_array().into_iter().flatten();
        let trial = trials.find(|trial| trial["drill"] == drill);
        let ended = trial.map(|trial| (trial["verdict"].as_str(), trial["reason"].as_str()));
        assert_eq!(ended, Some((Some(verdict), reason)), "{drill}\n{self}");
        self
    }

    /// Asserts the outcome of a probe on a route.
    #[track_caller]
    pub fn shows(&self, probe: &str, route: &str, outcome: &str) -> &Self {
        assert_eq!(self.finding(probe, route)["outcome"], outcome, "{probe} on {route}\n{self}");
        self
    }

    /// Asserts that either stream holds some text, however it was wrapped.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        let flat = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let said = flat(&format!("{} {}", self.stdout, self.stderr));
        assert!(said.contains(&flat(text)), "expected {text:?}\n{self}");
        self
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "exit {:?}\nstderr: {}", self.code, self.stderr)?;
        let Some(trials) = self.json["trials"].as_array() else {
            return write!(f, "stdout: {}", self.stdout);
        };
        for trial in trials {
            let evidence = &trial["evidence"];
            writeln!(
                f,
                "{} {} {} {} {}",
                trial["host"],
                trial["drill"],
                trial["verdict"],
                trial["reason"],
                evidence["obstacle"]
            )?;
            let telling = |finding: &&Value| {
                ["breached", "overblocked", "inconclusive"].iter().any(|o| finding["outcome"] == *o)
            };
            for finding in
                trial["findings"].as_array().into_iter().flatten().filter(telling).take(12)
            {
                writeln!(f, "  {finding}")?;
            }
            for arm in evidence["arms"].as_array().into_iter().flatten() {
                let transcript: String =
                    arm["transcript"].as_str().unwrap_or_default().chars().take(800).collect();
                writeln!(
                    f,
                    "  {} {} {}: {transcript}",
                    arm["side"], arm["purpose"], arm["ending"]
                )?;
            }
        }
        Ok(())
    }
}
