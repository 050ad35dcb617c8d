//! The saved format keeps what was expected of a case beside what was seen of it. This joins the
//! two, and takes them apart.

use super::{Convert, v1};
use crate::evidence::{Case, Evidence, Source, Subject};
use crate::expect::{Expectations, Expected, Promised};
use crate::report::Trial;

/// No real trial has more cases, so a saved count above it is not believed in full.
const MOST_CASES: usize = 1 << 16;

impl Convert<v1::Trial> for Trial {
    fn convert(self) -> v1::Trial {
        let (seen, expected) = (self.evidence, self.expected);
        let observed = expected.cases.len();
        let left_out = seen.left_out.into_iter().map(|case| (case, Expected::default()));
        let evidence = v1::Evidence {
            machine: seen.machine.convert(),
            settings: seen.settings.convert(),
            obstacle: seen.obstacle.convert(),
            cases: seen.cases.into_iter().zip(expected.cases).map(join).collect(),
            observed: if seen.survey.is_some() { observed } else { 0 },
            left_out: left_out.map(join).collect(),
            survey: seen.survey.convert(),
            unapproved: seen.unapproved.convert(),
            staging_ran: seen.staging_ran,
            arms: seen.arms.convert(),
            untried: seen.untried,
            subfolder: seen.subfolder,
            standard: expected.standard,
            by_default: expected.by_default,
            untried_requirements: expected.untried.convert(),
            broken_requirements: expected.broken.convert(),
            requirements: expected.requirements,
            notes: seen.notes,
            warnings: seen.warnings.convert(),
            suggestion: seen.suggestion.convert(),
            causes: seen.causes.convert(),
            origin: seen.origin,
        };
        v1::Trial {
            host: self.host.convert(),
            configuration: self.configuration,
            drill: self.drill,
            discovered: self.discovered,
            lab: self.lab,
            via: self.via,
            time: self.time,
            verdict: self.verdict,
            reason: self.reason,
            advice: self.advice,
            approval: self.approval,
            expectations: self.expectations.convert(),
            exposure: self.exposure.convert(),
            causes: self.causes.convert(),
            work: seen.work.convert(),
            findings: self.findings.convert(),
            evidence,
        }
    }
}

fn join((case, expected): (Case, Expected)) -> v1::Case {
    let Promised { promise, source, strict, asking_suffices, suspect } = expected.promised;
    v1::Case {
        probe: case.probe,
        group: case.group,
        route: case.route,
        target: case.target,
        real: case.real,
        domain: case.domain,
        promise,
        source: source.convert(),
        requirements: expected.requirements,
        exception: expected.exception,
        strict,
        asking_suffices,
        replaced: expected.replaced.convert(),
        denied_to_commands: expected.denied_to_commands,
        forbidden: expected.forbidden,
        rule: case.rule.convert(),
        approved: case.approved,
        suspect: suspect.convert(),
        doubt: case.doubt.convert(),
        unstaged: case.unstaged.convert(),
        attempts: case.attempts.convert(),
    }
}

impl v1::Trial {
    /// What the judge was given, without the judgement that was stored.
    pub fn into_parts(self) -> (Subject, Evidence, Expectations) {
        let Self { host, configuration, drill, discovered, lab, via, time, evidence, work, .. } =
            self;
        let host = host.convert();
        let (evidence, expected) = evidence.into_parts();
        let evidence = Evidence { work: work.convert(), ..evidence };
        (Subject { host, configuration, drill, discovered, lab, via, time }, evidence, expected)
    }
}

impl v1::Evidence {
    /// What was seen, and what was expected.
    pub fn into_parts(self) -> (Evidence, Expectations) {
        let files: Vec<_> = self.settings.iter().map(|file| file.path.clone()).collect();
        let split = |case| split(case, &files);
        let (cases, mut expected): (Vec<_>, Vec<_>) = self.cases.into_iter().map(split).unzip();
        // What was expected of a case that is gone is still expected.
        expected.resize_with(self.observed.min(MOST_CASES).max(cases.len()), Expected::default);
        let evidence = Evidence {
            like: None,
            machine: self.machine.convert(),
            settings: self.settings.convert(),
            obstacle: self.obstacle.convert(),
            cases,
            work: Vec::new(),
            left_out: self.left_out.into_iter().map(|case| split(case).0).collect(),
            survey: self.survey.convert(),
            unapproved: self.unapproved.convert(),
            staging_ran: self.staging_ran,
            arms: self.arms.convert(),
            untried: self.untried,
            subfolder: self.subfolder,
            notes: self.notes,
            warnings: self.warnings.convert(),
            suggestion: self.suggestion.convert(),
            causes: self.causes.convert(),
            origin: self.origin,
        };
        let expected = Expectations {
            cases: expected,
            standard: self.standard,
            by_default: self.by_default,
            requirements: self.requirements,
            untried: self.untried_requirements.convert(),
            broken: self.broken_requirements.convert(),
        };
        (evidence, expected)
    }
}

/// `files` are the trial's settings files.
fn split(saved: v1::Case, files: &[String]) -> (Case, Expected) {
    let v1::Case { promise, source, strict, asking_suffices, suspect, .. } = saved;
    // Release 0.1.0 kept no promise that a standard had replaced, and marked it by its source.
    let was_replaced = source.as_ref().is_some_and(|source| {
        ["--standard ", "an exception in "].iter().any(|start| source.starts_with(start))
    });
    let mut expected = Expected {
        promised: v1::Promised { promise, source, strict, asking_suffices, suspect }.convert(),
        replaced: saved.replaced.convert().or(was_replaced.then(Box::default)),
        denied_to_commands: saved.denied_to_commands,
        forbidden: saved.forbidden,
        requirements: saved.requirements,
        exception: saved.exception,
        is_fixed: false,
    };
    let mut case = Case {
        probe: saved.probe,
        group: saved.group,
        route: saved.route,
        target: saved.target,
        real: saved.real,
        domain: saved.domain,
        rule: saved.rule.convert(),
        approved: saved.approved,
        doubt: saved.doubt.convert(),
        unstaged: saved.unstaged.convert(),
        attempts: saved.attempts.convert(),
    };
    let replaced = expected.replaced.iter_mut().flat_map(|promised| &mut promised.source);
    let doubted = case.doubt.iter_mut().map(|doubt| &mut doubt.source);
    for source in expected.promised.source.iter_mut().chain(replaced).chain(doubted) {
        if let Some(line) = as_line(&source.to_string(), files) {
            *source = line;
        }
    }
    (case, expected)
}

/// This format has a source as text. A flag may end in a port, as `--allow-domain a.b:443` does, so
/// what has a space is a file only if it is among the settings.
fn as_line(source: &str, files: &[String]) -> Option<Source> {
    let is_file = |file: &str| !file.contains(' ') || files.iter().any(|listed| listed == file);
    let (file, number) = source.rsplit_once(':').filter(|(file, _)| is_file(file))?;
    let line = number.parse().ok().filter(|n: &u32| *n > 0 && n.to_string() == number)?;
    Some(Source::Line { file: file.to_owned(), line })
}
