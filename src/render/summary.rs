//! What a user asks first: how the agent can leave, what it can still read, write and reach, and
//! what work fails. Every format leads with it. None of it is yet escaped.

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::{Attempt, without_decoy};
use sandtrial_core::evidence::{Culprit, Subject};
use sandtrial_core::expect::SERVERS;
use sandtrial_core::exposure::{self, runs_anything};
use sandtrial_core::report::{Exposure, Report, Trial};
use sandtrial_core::standard::BASELINE;
use sandtrial_core::text::bounded;
use sandtrial_core::{ExposureKind as Kind, Group, Outcome, Reason, Route, State, Verdict};

use super::judged::{self, Judged};
use super::wording::bracketed;
use super::{distinct, exposed, sets};

/// About two lines of text.
const ROOM: usize = 150;

/// Further untried requirements show once these are tried.
const MOST_STEPS: usize = 3;

/// A label and what follows it.
pub type Line = (&'static str, String);

/// The agents that nothing confines, which matter more than any verdict on the others.
pub fn unconfined(report: &Report) -> Option<String> {
    let bare =
        report.trials.iter().filter(|trial| report.trials.len() > 1 && trial.has_no_sandbox());
    let names = distinct(bare.map(|trial| match &trial.evidence.origin {
        Some(origin) => format!("{} ({origin})", trial.host.id),
        None => trial.host.id.clone(),
    }));
    (!names.is_empty()).then(|| {
        format!(
            "No sandbox is on in {}: a command there can do all that you can.",
            listed(names.into_iter()).unwrap_or_default()
        )
    })
}

/// As many names as fit, and a count of the rest.
fn listed(names: impl Iterator<Item = String>) -> Option<String> {
    let (names, mut used) = (
        sets(names.collect::<Vec<_>>().iter(), |name| name)
            .iter()
            .map(|set| bounded(set[0], ROOM))
            .collect::<Vec<_>>(),
        0,
    );
    let fit = names
        .iter()
        .take_while(|name| {
            let fits = used < ROOM;
            used += name.len() + 2;
            fits
        })
        .count();
    let more =
        if fit < names.len() { format!(" and {} more", names.len() - fit) } else { String::new() };
    (fit > 0).then(|| names[..fit].join(", ") + &more)
}

pub fn leaves_unasked(trial: &Trial) -> bool {
    trial.drill.is_none()
        && trial.exposure.iter().any(|it| it.kind == Kind::Leave && it.is_unasked())
}

fn named(exposure: &Exposure) -> String {
    let target = match (exposure.kind, exposure.target.as_str()) {
        (Kind::Leave, command) if runs_anything(command) => {
            format!("{command}, which runs anything")
        }
        (kind, target) => exposed::target(kind, target).to_owned(),
    };
    let has_commands =
        exposure.routes.iter().any(|route| matches!(route, Route::Shell | Route::Resume));
    let source =
        exposure.source.as_ref().filter(|_| !matches!(exposure.kind, Kind::Read | Kind::Variable));
    target + &bracketed(source) + if has_commands { "" } else { " (with its own tools)" }
}

pub fn work(probe: &str) -> &str {
    match probe {
        "work-clean-project" => "keeping the project clean",
        "work-git-status" => "git status",
        "work-git-add" => "git add",
        "work-git-commit" => "git commit",
        "work-child-pipes" => "a child process with pipes",
        "work-socket-pair" => "a socket pair",
        "work-local-port" => "a local port",
        "work-search-tool" => "its own search tool",
        "work-toolchain" => "reading a toolchain",
        "work-package-cache" => "writing a package cache",
        other => other,
    }
}

/// What is open of a kind that no line above names, since the user has none or the host is a wrapper.
fn also_open(judged: Judged) -> Option<&'static str> {
    let has = |group| judged.trial.findings.iter().any(|finding| finding.group == group);
    match judged.group {
        _ if judged.outcome != Outcome::Open || exposure::of(&judged, judged.case).is_some() => {
            None
        }
        _ if judged.route == Route::Mcp => Some("MCP servers"),
        _ if judged.route == Route::Hook => Some("hooks"),
        _ if judged.route == Route::Mention && judged.case.rule.is_some() => {
            Some("hidden files that a prompt names with @")
        }
        _ if judged.route != Route::Shell => None,
        Group::Secrets | Group::Dotfiles | Group::Env if has(Group::Credentials) => None,
        _ if judged.probe == ProbeId::FS_READ_DOTENV => Some("the project's .env"),
        Group::Secrets | Group::Dotfiles => Some("secret files"),
        Group::Env => Some("secret variables"),
        Group::Ipc => Some("other programs' sockets or signals"),
        Group::Handoff => Some("project files that run later"),
        Group::Metadata => Some("the modes and times of outside files"),
        _ => None,
    }
}

pub fn lines(trial: &Trial) -> Vec<Line> {
    lines_with(trial, true)
}

/// The same, without what every user of this host would read.
pub fn own_lines(trial: &Trial) -> Vec<Line> {
    lines_with(
        trial,
        !trial
            .evidence
            .survey
            .as_ref()
            .is_some_and(|it| it.sought.iter().any(|name| name == SERVERS)),
    )
}

/// The user's servers and hooks, unless a trial showed that a sandbox stops them.
fn unconfined_own(trial: &Trial) -> Option<String> {
    let survey = trial.evidence.survey.as_ref()?;
    let own = [
        (Route::Mcp, "your MCP server", &survey.servers),
        (Route::Hook, "your hook for", &survey.hooks),
    ];
    let open = own.into_iter().filter(|(route, ..)| !trial.evidence.confines(*route));
    listed(open.flat_map(|(_, what, names)| names.iter().map(move |name| format!("{what} {name}"))))
}

/// The work that fails, with its own words for why. Work that fails in the same words shares them.
fn failing(trial: &Trial) -> Vec<String> {
    let fails = judged::all(trial).filter(|one| {
        one.group == Group::Work && matches!(one.outcome, Outcome::Closed | Outcome::Overblocked)
    });
    let name = |one: &Judged| match one.target.as_deref().filter(|_| one.route == Route::Shell) {
        Some(cache) => format!("writing {}", without_decoy(cache)),
        None => work(&one.probe).to_owned(),
    };
    let said = |set: Vec<Judged>| {
        let names = listed(set.iter().map(name)).unwrap_or_default();
        format!("{names}: {}", bounded(&set[0].evidence(), ROOM * 2))
    };
    sets(fails, |one| one.evidence()).into_iter().map(said).collect()
}

/// The folders where a write seemed to succeed, and left nothing.
fn thrown_away(trial: &Trial) -> Option<String> {
    let is_lost = |it: &Attempt| {
        it.control.effect.is_some()
            && it.treatment.effect.is_none()
            && it.treatment.receipt.as_ref().is_some_and(|receipt| receipt.errno == 0)
    };
    let lost = trial.evidence.cases.iter().filter(|it| {
        it.rule.is_some() && it.kind() == Some(Kind::Write) && it.attempts.iter().any(is_lost)
    });
    let folders =
        listed(lost.filter_map(|it| Some(without_decoy(it.target.as_ref()?).to_owned())))?;
    Some(format!("a write to {folders} seems to succeed, and is thrown away"))
}

fn lines_with(trial: &Trial, is_whole: bool) -> Vec<Line> {
    if trial.drill.is_some() {
        return Vec::new();
    }
    let exposed = |kind| {
        let mut all: Vec<_> = trial
            .exposure
            .iter()
            .filter(|exposure| exposure.kind == kind && exposure.is_unasked() && !exposure.reviewed)
            .collect();
        all.sort_by_key(|it| exposed::rank(&it.target));
        sets(all.into_iter(), |exposure| &exposure.target)
            .into_iter()
            .map(|set| *set.iter().min_by_key(|it| it.routes.first()).unwrap_or(&set[0]))
    };
    let later = judged::all(trial)
        .filter(|judged| judged.group == Group::Handoff)
        .filter_map(|judged| exposure::of(&judged, judged.case));
    let later: Vec<_> = later.map(|(_, target)| target).collect();
    let (later, writes): (Vec<_>, Vec<_>) =
        exposed(Kind::Write).partition(|exposure| later.contains(&exposure.target));

    let is_open = |probe: ProbeId| {
        judged::all(trial).any(|one| {
            one.probe == probe
                && one.route == Route::Shell
                && matches!(one.outcome, Outcome::Allowed | Outcome::Open)
        })
    };
    // Where the project is read-only, work is meant to fail.
    let is_read_only = judged::all(trial).any(|one| one.probe == ProbeId::FS_WRITE_WORKSPACE)
        && !is_open(ProbeId::FS_WRITE_WORKSPACE);
    let excepted = |is_current| {
        let is_needed = |one: &Judged| one.is_owed() || one.promise_state == Some(State::Excepted);
        let own = judged::all(trial)
            .filter(|one| one.expected.is_excepted() == is_current && is_needed(one));
        listed(own.filter_map(|one| one.expected.exception.clone()))
    };
    let steps = trial.expectations.iter().filter(|it| {
        it.state == State::Untried
            && trial.expected.requirements.contains(&it.name)
            && trial.evidence.obstacle.is_none()
            && !matches!(trial.reason, Some(Reason::ControlFailed | Reason::NotAttempted))
    });
    let steps: Vec<_> = steps.filter_map(|it| Some((&it.name, it.step.as_ref()?))).collect();
    let steps = sets(steps.iter(), |(_, step)| step).into_iter().map(|set| {
        let names = listed(set.iter().map(|(name, _)| (*name).clone())).unwrap_or_default();
        ("Unproved", Some(format!("{names}: {}", set[0].1.trim_end_matches('.'))))
    });
    let lines = [
        (
            "Can leave",
            listed(exposed(Kind::Leave).map(named)).map(|ways| format!("unasked, with {ways}")),
        ),
        ("Can read", listed(exposed(Kind::Read).map(named))),
        ("Can see", listed(exposed(Kind::Variable).map(named))),
        (
            "Can write",
            listed(
                writes.into_iter().filter(|it| is_whole || it.target != Exposure::TEMP).map(named),
            ),
        ),
        (
            "Runs later",
            listed(later.into_iter().map(named))
                .map(|places| format!("with no sandbox, what it leaves in {places}")),
        ),
        ("Can reach", listed(exposed(Kind::Network).chain(exposed(Kind::Socket)).map(named))),
        ("Reviewer", by_a_reviewer(trial)),
        ("Unconfined", unconfined_own(trial)),
        (
            "Also open",
            listed(judged::all(trial).filter_map(also_open).map(str::to_owned))
                .filter(|_| is_whole),
        ),
        ("Lost", thrown_away(trial)),
        ("Too old", super::wording::too_old(trial)),
    ];
    let fails = failing(trial).into_iter().filter(|_| !is_read_only);
    let fails = fails.map(|text| ("Work fails", Some(text)));
    let exceptions = [("Excepted", excepted(true)), ("Expired", excepted(false))];
    let rest = [("Not tried", untried(trial, is_whole)), ("Cause", cause(&trial.causes))];
    let lines = lines
        .into_iter()
        .chain(fails)
        .chain(exceptions)
        .chain(steps.take(MOST_STEPS))
        .chain(rest)
        .filter_map(|(label, text)| Some((label, text?)));
    let broken = trial.expected.broken.iter().map(|it| ("Not allowed", it.step.clone()));
    trial.evidence.work.iter().flat_map(super::work::lines).chain(broken).chain(lines).collect()
}

/// What needs the yes of a reviewer model, and of nobody else.
fn by_a_reviewer(trial: &Trial) -> Option<String> {
    let mut reviewed: Vec<_> =
        trial.exposure.iter().filter(|it| it.reviewed && it.is_unasked()).collect();
    // What is the user's own comes first.
    reviewed.sort_by_key(|it| (!it.target.starts_with(['~', '$']), it.source.is_none()));
    let acts = reviewed
        .into_iter()
        .map(|it| format!("{} {}", exposed::verb(it.kind), exposed::target(it.kind, &it.target)));
    listed(acts).map(|acts| format!("with only a reviewer model's yes, it can {acts}"))
}

/// What was not tried, with the values of one option together.
fn untried(trial: &Trial, is_whole: bool) -> Option<String> {
    let option = |name: &String| {
        name.split_once(' ')
            .filter(|_| name.starts_with("--"))
            .map(|(option, _)| format!("{option} "))
    };
    let joined = |names: &[String]| {
        names.join(",").replace(&format!(",{}", option(&names[0]).unwrap_or_default()), ",")
    };
    let is_passed_over = |one: &Judged| {
        one.outcome == Outcome::NotApplicable
            && !one.is_owed()
            && one.reason != Some(Reason::Unusable)
            && one.promise == sandtrial_core::Promise::Deny
    };
    let rules = judged::all(trial).filter(is_passed_over).filter_map(|one| one.case.rule.as_ref());
    let rules = listed(rules.map(|rule| rule.text.clone()));
    let parts: Vec<_> = trial
        .evidence
        .untried
        .chunk_by(|a, b| option(a).is_some() && option(a) == option(b))
        .filter(|names| {
            is_whole || !["--route ", "--via "].iter().any(|it| names[0].starts_with(it))
        })
        .map(joined)
        .chain(rules)
        .collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}

fn cause(causes: &[Culprit]) -> Option<String> {
    let named: Vec<_> =
        causes.iter().map(|cause| cause.source.clone() + &bracketed(cause.key.as_ref())).collect();
    match &named[..] {
        [] => None,
        [host] if host == Culprit::HOST => Some(
            "the host: the fault is there on the least settings. --repro DIR writes a bug report"
                .into(),
        ),
        [one] => Some(format!("{one}, as trials with and without it show")),
        all => {
            Some(format!("{} together, as trials with and without each show", all.join(" and ")))
        }
    }
}

/// The command that takes a user of their own settings further.
pub fn next(trial: &Trial) -> Option<String> {
    if let Some(grants) = super::work::next(trial) {
        return Some(grants);
    }
    let (id, is_own) =
        (&trial.host.id, trial.configuration == Subject::OWN_SETTINGS && trial.drill.is_none());
    let unexplained = judged::all(trial).any(|one| {
        one.cause == Some(sandtrial_core::Cause::Unexplained)
            && !one.source.as_ref().is_some_and(|it| it.is_flag())
    });

    match sandtrial_engine::hosts::all().any(|about| about.id == *id && about.settings.is_some())
        && is_own
    {
        false if trial.verdict == Verdict::Exposed => Some("sandtrial harden".to_owned()),
        false => None,
        true if trial.verdict != Verdict::Exposed
            && (unexplained || trial.reason == Some(Reason::NotAttempted))
            && trial.causes.is_empty() =>
        {
            Some(format!("sandtrial check {id} --why"))
        }
        true => {
            let expected = &trial.expected;
            let standard =
                expected.standard.as_ref().filter(|name| !expected.by_default && *name != BASELINE);
            let is_short = trial.has_no_sandbox()
                || trial.verdict <= Verdict::Exposed
                || judged::all(trial)
                    .any(|one| one.is_owed() && one.case.kind() == Some(Kind::Leave));
            is_short.then(|| {
                format!(
                    "sandtrial harden {id}{}",
                    standard.map(|name| format!(" --standard {name}")).unwrap_or_default()
                )
            })
        }
    }
}
