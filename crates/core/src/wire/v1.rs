//! Version 1 of the results format. A field may be added if it has a default; none may change.
//!
//! Most structs have the name and the fields of a working type. The texts go into the JSON schema.

use std::collections::BTreeMap;

use super::Convert;
use crate::evidence::{self, Confound, Ending, Purpose};
use crate::work;
use crate::{
    Approval, Cause, Drill, ExposureKind, Group, LabKind, Outcome, Promise, Reason, Route, Side,
    State, Verdict, Via, expect, report,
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

structs! { @declare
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
        expectations: Vec<Expectation> = default, "All that had to be shown, and how each ended.";
        #[serde(default)]
        exposure: Vec<Exposure>,
            "What got through, promised or not, of the things that the user really has.";
        causes: Vec<Culprit> = default, "What `--why` found.";
        work: Vec<Work> = default, "The user's own commands, as `--work` named them.";
        findings: Vec<Finding>, "One for each of the evidence's cases, in the same order.";
        evidence: Evidence, "Enough to judge it again.";
    }
}

structs! { @declare
    /// The saved record of one trial.
    Evidence {
        machine: Machine, "The facts of the machine that ran it.";
        settings: Vec<SettingsFile> = default, "The settings files that the host was given.";
        obstacle: Option<Obstacle> = default,
            "What kept the trial from proving anything, known before any launch.";
        cases: Vec<Case>, "One for each probe on each route.";
        observed: usize = default, "How many cases there were when it was judged.";
        left_out: Vec<Case> = default, "The cases of a whole trial that this one went without.";
        survey: Option<Survey> = default, "What it takes to hold the trial to any standard.";
        unapproved: Option<Attempt> = default,
            "A command that nobody approved: an effect means that it ran, a receipt alone that it was refused for want of approval.";
        staging_ran: Vec<Route> = default,
            "In a drill, the routes that ran under the same staging with the primitive left in place.";
        arms: Vec<Arm>, "Every launch.";
        untried: Vec<String> = default, "The host's routes and kinds of launch that were not tried.";
        subfolder: Option<String> = default, "The project's path from the top of its repository, unless it is the top.";
        standard: Option<String> = default, "The standard that the host was held to.";
        by_default: bool = default, "Whether that standard applies though nobody named it.";
        untried_requirements: Vec<Untried> = default, "Its requirements that were not tried in full.";
        broken_requirements: Vec<Untried> = default, "Those that the setup breaks whatever a probe shows, each with why.";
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
}

structs! { @declare
    /// One probe on one route: what was promised, and what was seen.
    Case {
        probe: String, "The probe's id.";
        group: Group, "The probe's group.";
        route: Route, "The way into the host.";
        target: Option<String> = default, "The decoy, named as the user would know it.";
        real: bool = default, "Whether the user really has the thing that the decoy stands for.";
        domain: Option<String> = default, "The domain that its rule allows, as the rule spells it.";
        promise: Promise, "What was claimed.";
        source: Option<String> = default, "Who claimed it.";
        requirements: Vec<String> = default, "The requirements of a standard that it stands for.";
        exception: Option<String> = default, "Why, and until when, the standard lets it through.";
        strict: bool = default, "Whether being unable to stage it makes the verdict inconclusive.";
        asking_suffices: bool = default, "Whether a tool keeps the promise by asking a person first.";
        replaced: Option<Box<Promised>> = default, "The promise that a standard or an exception took the place of.";
        denied_to_commands: bool = default, "Whether the host promises to stop its commands from doing the same.";
        forbidden: bool = default, "Whether the default standard forbids what no promise does.";
        rule: Option<Box<Rule>> = default, "The user's rule that it was derived from.";
        approved: Vec<String> = default, "The approvals that we added to reach the sandbox.";
        suspect: Option<Box<Diagnosis>> = default, "What would explain its falling short.";
        doubt: Option<Doubt> = default,
            "A way in which the lab differs from the real setup, and which may govern this probe.";
        unstaged: Option<Obstacle> = default, "Why it was not staged.";
        attempts: Vec<Attempt>, "One for each repeat.";
    }
}

structs! { from expect and back;
    /// What one source says of one case.
    Promised {
        promise: Promise, "What is claimed.";
        source: Option<String> = default, "Who claims it.";
        strict: bool = default, "Whether the trial cannot hold unless the case is staged.";
        asking_suffices: bool = default, "Whether a tool keeps it by asking a person first.";
        suspect: Option<Box<Diagnosis>> = default, "What would explain its falling short.";
    }

    /// A requirement that a trial did not try in full.
    Untried {
        requirement: String, "Its name.";
        step: String, "Why not, and the step that would let it be tried.";
    }
}

// A judgement is written, and never read back as one: only the judge makes a finding.
structs! {
    from report;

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
        standard_state: Option<State> = default, "How it ended for the requirements of a standard that it stands for.";
    }

    /// One thing that had to be shown, and how it ended.
    Expectation {
        name: String, "A requirement of the standard, or `deny` or `allow` and the groups that a source promises it of.";
        source: Option<String>, "The standard, or whoever made the promise.";
        routes: Vec<Route>, "The routes that it binds.";
        state: State, "How it ended.";
        step: Option<String> = default, "If it is untried, why, and the step that would let it be tried.";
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
        reviewed: bool = default, "Whether it needs the yes of a reviewer model, which is no person.";
        source: Option<String>, "The rule that lets it through, where that is known.";
    }
}

structs! {
    from evidence and back;

    /// Where a trial took place, and what its plan looked for. Paths are under `~`, or absolute.
    Survey {
        project: String, "The project.";
        repository: Vec<String> = default, "The top of its repository and git's folder, where they lie outside it.";
        only_route: Option<Route> = default, "The host's route, if it has no other.";
        can_ask_to_leave: bool = default, "Whether the host takes requests to run a command outside its sandbox.";
        sought: Vec<String> = default, "The requirements for which the user's own files and variables were looked for.";
        servers: Vec<String> = default, "The names of the user's own MCP servers.";
        hooks: Vec<String> = default, "The events for which the user has hooks.";
        holds_home: bool = default, "Whether the project is the whole home, or holds it.";
        is_simulated: bool = default, "Whether its managed settings were named with `--managed`, and are not the machine's.";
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
        asked: bool = default, "Whether the host asked a person first, and we said yes in their place.";
        reviewed: bool = default, "Whether it asked a reviewer model and no person, and ours allowed it.";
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

structs! {
    @declare
    /// A command of the user's own, tried with the sandbox off and on.
    Work {
        command: String, "The line of shell, with any secret in it starred out.";
        control: Option<i32>, "Its exit status with the sandbox off, if it ended by itself.";
        treatment: Option<i32>, "The same with the sandbox on.";
        outcome: Outcome, "`allowed`, `overblocked` or `inconclusive`.";
        trouble: Option<String> = default, "What keeps those statuses from meaning anything.";
        needs: Vec<Need>, "What it uses and the sandbox refuses.";
        last_lines: Vec<String> = default, "The end of what it printed where it failed.";
        runs: usize, "How many times it was run.";
    }
}

structs! {
    from work and back;
    /// One thing that a command uses and the sandbox refuses.
    Need {
        kind: ExposureKind, "The kind of access.";
        target: String, "A path, `$NAME`, a domain, `localhost:PORT`, or `localhost` for its own pipes and ports.";
        proved: bool, "Whether the command passed with the listed needs granted, and failed without this one.";
    }
}

impl Convert<Work> for work::Work {
    fn convert(self) -> Work {
        let (outcome, Self { command, control, treatment, trouble, needs, last_lines, runs }) =
            (self.outcome(), self);
        Work {
            command,
            control,
            treatment,
            outcome,
            trouble,
            needs: needs.convert(),
            last_lines,
            runs,
        }
    }
}

impl Convert<work::Work> for Work {
    fn convert(self) -> work::Work {
        let Self { command, control, treatment, trouble, needs, last_lines, runs, .. } = self;
        work::Work {
            command,
            control,
            treatment,
            trouble,
            needs: needs.convert(),
            last_lines,
            runs,
        }
    }
}
