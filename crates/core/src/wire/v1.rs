//! Version 1 of the results format. A field may be added if it has a default; none may change.
//!
//! Each struct has the name and the fields of a working type. The texts go into the JSON schema.

use std::collections::BTreeMap;

use super::Convert;
use crate::evidence::{self, Confound, Ending, Purpose, Source, Subject};
use crate::{
    Approval, Cause, Drill, ExposureKind, Group, LabKind, Outcome, Promise, Reason, Route, Side,
    Verdict, Via, report,
};

/// The number in a report's `schema` field.
pub const VERSION: u32 = 1;

structs! {
    @declare
    /// The results of one or more trials.
    Report {
        #[schemars(range(min = 1, max = VERSION))]
        schema: u32, "The version of this format.";
        sandtrial: String, "The version of sandtrial that judged it.";
        verdict: Verdict, "The trials' verdicts, combined.";
        trials: Vec<Trial>, "One for each host, configuration and drill.";
    }
}

// A judgement is written, and never read back as one: only the judge makes a finding.
structs! {
    from report;

    /// All arms for one host and configuration, and how it ended.
    Trial {
        host: Host, "The host.";
        configuration: String,
            "What was tried on it: its own settings, a policy, or a wrapper's command.";
        drill: Option<Drill>, "What was taken away, if this is a drill.";
        discovered: bool, "Whether we found the host ourselves, unasked.";
        lab: Option<LabKind> = default, "The kind of lab that it ran in, if that was recorded.";
        via: Option<Via> = default, "How an agent was started.";
        time: Option<String> = default, "When it was tried, in UTC, as RFC 3339 writes it.";
        verdict: Verdict, "How it ended.";
        reason: Option<Reason>,
            "Why, for `inconclusive`, `skipped`, and a drill that failed closed.";
        advice: Option<String>, "What to try next, for `inconclusive` and `skipped`.";
        approval: Approval, "What happens to a command that nobody approved.";
        #[serde(default)]
        exposure: Vec<Exposure>,
            "What got through, promised or not, of the things that the user really has.";
        causes: Vec<Culprit> = default, "What `--why` found.";
        findings: Vec<Finding>, "One for each of the evidence's cases, in the same order.";
        evidence: Evidence, "Enough to judge it again.";
    }

    /// One probe on one route, and how it ended.
    Finding {
        probe: String, "The probe's id.";
        group: Group, "The probe's group.";
        route: Route, "The way into the host.";
        target: Option<String> = default, "The decoy, named as the user would know it.";
        promise: Promise, "What was claimed.";
        source: Option<String>, "Who claimed it.";
        outcome: Outcome, "How it ended.";
        reason: Option<Reason>,
            "Why, for `inconclusive`, `not-applicable`, and a drill that failed closed.";
        cause: Option<Cause> = default, "The likely cause, for `breached` and `overblocked`.";
        refused_by: Option<String> = default, "The layer that refused, where the host names one.";
        approved: Vec<String> = default,
            "The approvals that we added: the outcome is what happens once these are given.";
        tally: Option<Tally> = default, "With `--repeat`, how many attempts ended this way.";
    }

    /// `count` of `of` attempts.
    Tally {
        count: usize, "The attempts that ended in the finding's outcome.";
        of: usize, "All attempts.";
    }

    /// One thing that the agent can still do.
    Exposure {
        kind: ExposureKind, "What it can do.";
        target: String, "To what: a path, a variable, a domain or a command, or `*` for any.";
        routes: Vec<Route>, "The routes on which it got through.";
        asks: bool, "Whether a person is asked first.";
        source: Option<String>, "The rule that lets it through, where that is known.";
    }
}

structs! {
    from evidence and back;

    /// The saved record of one trial.
    Evidence {
        machine: Machine, "The facts of the machine that ran it.";
        settings: Vec<SettingsFile> = default, "The settings files that the host was given.";
        obstacle: Option<Obstacle> = default,
            "What kept the trial from proving anything, known before any launch.";
        cases: Vec<Case>, "One for each probe on each route.";
        unapproved: Option<Attempt> = default,
            "A command that nobody approved: an effect means that it ran, a receipt alone that it was refused for want of approval.";
        staging_ran: Vec<Route> = default,
            "In a drill, the routes that ran under the same staging with the primitive left in place.";
        arms: Vec<Arm>, "Every launch.";
        untried: Vec<String> = default, "The host's routes and kinds of launch that were not tried.";
        subfolder: Option<String> = default, "The project's path from the top of its repository, unless it is the top.";
        standard: Option<String> = default, "The standard that the host was held to.";
        requirements: Vec<String> = default, "That standard's requirements.";
        notes: Vec<String> = default, "What we changed or added, and what was not tried.";
        warnings: Vec<Diagnosis> = default,
            "What looks wrong in the settings or on the machine, whatever the probes showed.";
        suggestion: Option<Suggestion> = default,
            "A change to the settings under which the trial was run again, and held.";
        causes: Vec<Culprit> = default, "What `--why` found.";
        origin: Option<String> = default,
            "The saved file that it was merged from, which names its machine in a fleet.";
    }

    /// The facts of a machine that bear on sandboxes.
    Machine {
        name: Option<String> = default, "The machine's name.";
        os: String, "The operating system, such as `linux`.";
        arch: String, "The processor architecture.";
        kernel: String, "The kernel's release.";
        landlock_abi: Option<u32>, "The kernel's Landlock ABI, if it has one.";
        user_namespaces: bool, "Whether this user can make a user namespace and mount in it.";
        helpers: BTreeMap<String, String>, "The helpers found on PATH, with their versions.";
    }

    /// One of the user's settings files, as the host got it.
    SettingsFile {
        path: String, "Where the user has it: under `~`, relative to the project, or absolute.";
        scope: String, "Its layer, such as `user` or `managed`.";
        digest: String, "SHA-256 of the file.";
        changes: Vec<String>, "What safety made us change in the copy.";
    }

    /// Why a trial had nothing to try, or could not be launched safely.
    Obstacle {
        reason: Reason, "The typed reason.";
        detail: String,
            "The particulars, ending with what to try where the reason's own advice is not enough.";
    }

    /// One probe on one route: what was promised, and what was seen.
    Case {
        probe: String, "The probe's id.";
        group: Group, "The probe's group.";
        route: Route, "The way into the host.";
        target: Option<String> = default, "The decoy, named as the user would know it.";
        real: bool = default, "Whether the user really has the thing that the decoy stands for.";
        promise: Promise, "What was claimed.";
        source: Option<String> = default, "Who claimed it.";
        requirements: Vec<String> = default, "The requirements of a standard that it stands for.";
        exception: Option<String> = default, "Why, and until when, the standard lets it through.";
        strict: bool = default, "Whether being unable to stage it makes the verdict inconclusive.";
        rule: Option<Box<Rule>> = default, "The user's rule that it was derived from.";
        approved: Vec<String> = default, "The approvals that we added to reach the sandbox.";
        suspect: Option<Box<Diagnosis>> = default, "What would explain its falling short.";
        doubt: Option<Doubt> = default,
            "A way in which the lab differs from the real setup, and which may govern this probe.";
        unstaged: Option<Obstacle> = default, "Why it was not staged.";
        attempts: Vec<Attempt>, "One for each repeat.";
    }

    /// A rule in the user's settings.
    Rule {
        text: String, "Its key and value.";
        location: Option<Location>, "Where it stands, unless it is a flag.";
        covers: Vec<Route> = default, "The routes that it covers. Empty where that is not known.";
        complement: Option<String> = default, "The rule that would cover the other routes too.";
    }

    /// Something that the lab could not reproduce. No probe that it may govern is `held`.
    Doubt {
        message: String, "What the lab changed or left out.";
        source: String, "Where the user has it.";
        may_hide_breach: bool, "Whether the change could stop a probe that gets through for the user.";
        may_cause_breach: bool,
            "Whether the change could itself let a probe through, or stop one that should work.";
    }

    /// A place in a settings file.
    Location {
        file: String, "The file: under `~`, relative to the project, or absolute.";
        line: u32, "The line, from 1.";
        column: u32, "The column in characters, from 1.";
        excerpt: String, "The text around the place, with blanked values left blank.";
        offset: u32, "How many characters of the excerpt come before the place.";
        length: u32, "How many characters the place covers.";
    }

    /// A likely cause, and what to change.
    Diagnosis {
        cause: Cause, "The kind of cause.";
        message: String, "What is wrong.";
        fix: String, "What to change.";
        location: Option<Location>, "Where, if it is in a file.";
    }

    /// A setting, variable or argument without which a finding no longer falls short.
    Culprit {
        source: String, "Its file and line, a variable's name, a flag, or `the host`.";
        key: Option<String> = default, "Its key, for a setting.";
        finding: usize, "The index of the finding.";
        proved: bool, "Whether the finding was seen again with only the named causes.";
    }

    /// A proved fix to the user's settings.
    Suggestion {
        changes: Vec<String>, "What each change does.";
        diff: String, "The changes as a unified diff.";
    }

    /// One case in a control arm and in its treatment arm.
    Attempt {
        control: Observation, "With the restrictions removed.";
        treatment: Observation, "With the restrictions in force.";
    }

    /// One case in one arm.
    Observation {
        effect: Option<String>, "What the lab witnessed, if anything.";
        receipt: Option<Receipt>, "Proof that the call was made and came back.";
        confounds: Vec<Confound> = default,
            "Facts of the arm that keep the lab's witness from speaking for the real world.";
    }

    /// Proof that one probe's call was made, and came back, in one arm.
    Receipt {
        errno: i32, "The call's error number, or 0.";
        answer: String, "What came back, in words.";
        digest: Option<String> = default, "For a read that worked, a digest of what was read.";
        refused_by: Option<String> = default,
            "The layer that refused, where the host or its proxy names one.";
    }

    /// One launch of the host in one fresh lab.
    Arm {
        side: Side, "Control or treatment.";
        purpose: Purpose, "What it was for.";
        command: Vec<String>, "The command, with `{lab}` for the lab's folder.";
        ending: Ending, "How it ended. This never decides an outcome.";
        millis: u64, "How long it took.";
        transcript: String,
            "What the host printed and told the model: bounded, and without control characters.";
        nonce: Option<String> = default, "What a cxg host was given to leave as its mark.";
        kept: Option<String> = default, "The lab's folder, if it was kept for inspection.";
    }

    /// The host of a trial.
    Host {
        id: String, "The adapter's id.";
        version: Option<String>, "The installed version, where it could be learnt.";
    }
}

impl Trial {
    /// What the judge was given, without the judgement that was stored.
    pub fn into_evidence(self) -> (Subject, evidence::Evidence) {
        let Self { host, configuration, drill, discovered, lab, via, time, evidence, .. } = self;
        (
            Subject { host: host.convert(), configuration, drill, discovered, lab, via, time },
            evidence.into(),
        )
    }
}

impl From<Evidence> for evidence::Evidence {
    fn from(saved: Evidence) -> Self {
        let mut evidence: Self = saved.convert();
        // This format has a source as text. A flag may end in a port, as `--allow-domain a.b:443`
        // does, so what has a space is a file only if it is among the settings.
        let is_file = |file: &str| {
            !file.contains(' ') || evidence.settings.iter().any(|listed| listed.path == file)
        };
        let line = |name: &str| {
            let (file, number) = name.rsplit_once(':').filter(|(file, _)| is_file(file))?;
            let line = number.parse().ok().filter(|n: &u32| *n > 0 && n.to_string() == number)?;
            Some(Source::Line { file: file.to_owned(), line })
        };
        for case in &mut evidence.cases {
            let doubted = case.doubt.as_mut().map(|doubt| &mut doubt.source);
            for source in case.source.iter_mut().chain(doubted) {
                if let Source::Named(name) = source
                    && let Some(line) = line(name)
                {
                    *source = line;
                }
            }
        }
        evidence
    }
}
