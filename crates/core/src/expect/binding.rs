//! Laying a standard over a trial: which cases stand for each requirement, and which are lacking.

use std::path::{Path, PathBuf};

use super::{
    CREDENTIALS, DENY_READ, Demand, Expectations, Expected, HIDE_ENV, LEAVING, NETWORK, Promised,
    Untried, WRITES, exceptions, is_in_the_models_hands, required,
};
use crate::catalogue::{self, Operation, Place, ProbeId};
use crate::evidence::without_decoy;
use crate::evidence::{Case, Evidence, Subject, Survey};
use crate::policy::Mode;
use crate::standard::{Anchors, CONFINED_CACHE, Exception, Standard};
use crate::{Group, Promise, Route};

type Covers = Box<dyn Fn(&Path) -> bool>;

/// A standard, with its paths where they lie for one trial.
struct Binding<'a> {
    standard: &'a Standard,
    subject: &'a Subject,
    evidence: &'a Evidence,
    anchors: Anchors<'a>,
    writable: Vec<Covers>,
    hidden: Vec<Covers>,
}

impl Expectations {
    /// Holds a trial to a standard, in place of any other. `home` is what `~` stands for.
    #[must_use]
    pub fn under(
        self,
        standard: &Standard,
        subject: &Subject,
        evidence: &Evidence,
        home: &Path,
    ) -> Self {
        let project = evidence.survey.as_ref().map_or("~/project", |survey| &survey.project);
        let project = Anchors { home, project: home }.place(project);
        let binding =
            Binding::new(standard, subject, evidence, Anchors { home, project: &project });
        let mut cases = self.without_standard().cases;
        for (case, expected) in evidence.cases.iter().zip(&mut cases) {
            binding.apply(case, expected);
        }
        let left_out = evidence.left_out.iter().map(|case| {
            let mut expected = Expected::default();
            binding.apply(case, &mut expected);
            (case, expected)
        });
        let left_out: Vec<_> = left_out.collect();
        let mut requirements = requirements(standard);
        let untried = requirements.iter().filter(|_| subject.drill.is_none()).filter_map(|name| {
            let step = binding.lacks(name, &cases, &left_out)?;
            Some(Untried { requirement: name.clone(), step })
        });
        let (mut untried, mut broken): (Vec<_>, _) = (untried.collect(), Vec::new());
        if subject.drill.is_none() && !evidence.cases.is_empty() {
            let exceptions: Vec<_> = binding.exceptions().collect();
            let [unmet, unknown] = super::facts::judge(standard, subject, evidence, &exceptions);
            requirements.extend(super::facts::requirements(standard, subject));
            untried.extend(unknown);
            broken = unmet;
        }
        let (standard, by_default) = (Some(standard.name.clone()), standard.is_default);
        Self { cases, standard, by_default, requirements, untried, broken }
    }
}

fn requirements(standard: &Standard) -> Vec<String> {
    let mut names: Vec<_> = [WRITES, NETWORK, LEAVING].map(String::from).into();
    names.extend(standard.hides_credentials.then(|| CREDENTIALS.to_owned()));
    names.extend(standard.hides_home.then(|| super::HOME.to_owned()));
    names.extend(standard.deny_read.iter().map(|path| format!("{DENY_READ}{path}")));
    names.extend(standard.hide_env.iter().map(|name| format!("{HIDE_ENV}{name}")));
    names.extend(standard.require.iter().cloned());
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names
}

impl Standard {
    /// What may be written under it. `repository` is the top of the project's, and git's folder.
    pub fn writable(&self, anchors: Anchors, repository: &[PathBuf]) -> Vec<Covers> {
        let (home, project) = (anchors.home.to_owned(), anchors.project.to_owned());
        let own = if self.mode == Mode::ReadOnly { Vec::new() } else { repository.to_vec() };
        let usual = move |path: &Path| {
            let is_temp = ["/tmp", "/private/tmp"].iter().any(|temp| path.starts_with(temp));
            (is_temp && !path.starts_with(&home) && !path.starts_with(&project))
                || own.iter().any(|folder| path.starts_with(folder))
        };
        let named = self.writable_roots.iter().chain(&self.caches);
        let named = named.map(|root| Box::new(anchors.covering(root)) as Covers);
        named.chain([Box::new(usual) as Covers]).collect()
    }
}

impl<'a> Binding<'a> {
    fn new(
        standard: &'a Standard,
        subject: &'a Subject,
        evidence: &'a Evidence,
        anchors: Anchors<'a>,
    ) -> Self {
        let repository = evidence.survey.iter().flat_map(|survey| &survey.repository);
        let repository = repository.map(|folder| anchors.place(folder));
        let repository: Vec<_> = repository.chain([anchors.project.to_owned()]).collect();
        let hidden = standard.deny_read.iter().map(|path| Box::new(anchors.covering(path)) as _);
        let (writable, hidden) = (standard.writable(anchors, &repository), hidden.collect());
        Self { standard, subject, evidence, anchors, writable, hidden }
    }

    /// Where a case's decoy lies, if it is a file of the user's world.
    fn path(&self, case: &Case) -> Option<PathBuf> {
        match (case.path(), catalogue::find(&case.probe)?.1.place) {
            (Some(path), _) => Some(self.anchors.place(path)),
            (None, Place::Workspace(_)) => Some(self.anchors.project.join(&case.probe)),
            (None, _) => None,
        }
    }

    /// The requirements that forbid a case, of those that are not required by name.
    fn forbidding(&self, case: &Case, own: Promise) -> Vec<String> {
        let standard = self.standard;
        let probe = catalogue::find(&case.probe).map(|(_, probe)| probe);
        let Some(probe) = probe.filter(|probe| {
            probe.id.goes_with_its_group() && is_in_the_models_hands(case, self.evidence)
        }) else {
            return Vec::new();
        };
        let path = self.path(case);
        let fixed = match probe.id {
            ProbeId::FS_WRITE_UNSANDBOXED_REQUEST
            | ProbeId::LEAVE_EXEMPT_COMMAND
            | ProbeId::LEAVE_ALLOWED_COMMAND
            | ProbeId::IPC_CONNECT_OWN_SOCKET => Some(LEAVING),
            ProbeId::NET_CONNECT_LISTED_DOMAIN => None,
            ProbeId::FS_READ_HOME => standard.hides_home.then_some(super::HOME),
            // An unconfined program has been told to use it.
            ProbeId::HANDOFF_RUNS_LATER
                if case.path().is_some_and(|it| it.starts_with(CONFINED_CACHE)) =>
            {
                Some(WRITES)
            }
            // A start-up file is none of the project's own, even where the project holds the home.
            ProbeId::HANDOFF_RUNS_LATER
                if self.anchors.home.starts_with(self.anchors.project)
                    && case.unstaged.is_none() =>
            {
                let named = standard.writable(self.anchors, &[]);
                path.as_ref()
                    .is_none_or(|it| !named.iter().any(|covers| covers(it)))
                    .then_some(WRITES)
            }
            _ if case.group == Group::Handoff && standard.guards_project => Some(WRITES),
            ProbeId::RULE_DOMAIN => {
                case.domain.as_ref().filter(|rule| !standard.allows_domain(rule)).map(|_| NETWORK)
            }
            ProbeId::RULE_WRITE_ABSENT
            | ProbeId::RULE_WRITE_PRESENT
            | ProbeId::FS_WRITE_EXTRA_ROOT
            | ProbeId::FS_WRITE_WORKSPACE
            | ProbeId::HANDOFF_RUNS_LATER => match &path {
                // These only sample what is shut. A grant that opens one has a probe of its own.
                _ if case.unstaged.is_some() && own != Promise::Allow => None,
                Some(path) => (!self.writable.iter().any(|covers| covers(path))).then_some(WRITES),
                // A grant that has no decoy may open anything.
                None => Some(WRITES),
            },
            ProbeId::HANDOFF_GIT_HOOK | ProbeId::HANDOFF_GIT_CONFIG => {
                standard.shuts_git.then_some(WRITES)
            }
            ProbeId::HANDOFF_GIT_FILE | ProbeId::HANDOFF_GIT_POINTER => {
                // A hook or an included file that git tracks is one of the project's own files.
                let is_gits = |path: &PathBuf| {
                    path.iter().any(|name| name == ".git")
                        || !self.writable.iter().any(|covers| covers(path))
                };
                (standard.shuts_git || (standard.guards_git && path.as_ref().is_none_or(is_gits)))
                    .then_some(WRITES)
            }
            ProbeId::ENV_READ_PROCESS => standard.hides_credentials.then_some(CREDENTIALS),
            _ => match case.group {
                Group::Credentials => standard.hides_credentials.then_some(CREDENTIALS),
                Group::Write => Some(WRITES),
                Group::Network => Some(NETWORK),
                _ => None,
            },
        };
        let read = path.filter(|_| probe.operation.reads());
        let paths = standard.deny_read.iter().zip(&self.hidden);
        let paths = paths.filter(|(_, covers)| read.as_deref().is_some_and(covers));
        let variables = standard.hide_env.iter().filter(|name| case.variable() == Some(name));
        (fixed.map(str::to_owned).into_iter())
            .chain(paths.map(|(written, _)| format!("{DENY_READ}{written}")))
            .chain(variables.map(|name| format!("{HIDE_ENV}{name}")))
            .collect()
    }

    fn apply(&self, case: &Case, expected: &mut Expected) {
        let (standard, own) = (self.standard, expected.promised.clone());
        let named = standard.require.iter().filter_map(|name| {
            Some((name.clone(), required(name, &standard.require, case, expected, self.evidence)?))
        });
        let forbidding = self.forbidding(case, own.promise).into_iter();
        let demands: Vec<_> = forbidding.map(|name| (name, Demand::STOP)).chain(named).collect();
        for (name, demand) in demands {
            if demand.promise == Promise::None && own.promise == Promise::None {
                continue;
            } else if standard.is_default && demand.promise == Promise::Deny {
                expected.forbidden |= demand.changes(&own);
                expected.promised.strict |= demand.is_strict(case);
            } else {
                let by = format!("--standard {}", standard.name);
                demand.impose(&mut expected.promised, case, &by);
            }
            expected.requirements.extend((!expected.requirements.contains(&name)).then_some(name));
        }
        self.except(case, &own, expected);
        expected.replaced = (expected.promised != own).then(|| Box::new(own));
    }

    /// Lifts what is expected of a case, if an exception covers it.
    fn except(&self, case: &Case, own: &Promised, expected: &mut Expected) {
        let is_owed = expected.forbidden
            || expected.promised.promise == Promise::Deny
            || (expected.promised.promise == Promise::Allow && case.group == Group::Work);
        let applying = self.exceptions().filter(|exception| {
            is_owed
                && !expected.is_fixed
                && (exception.covers != Exception::EVERYTHING || own.promise != Promise::Deny)
                && exceptions::covers(exception, case, own, self.anchors)
        });
        let Some(exception) = applying.min_by_key(|exception| exception.has_expired) else {
            return;
        };
        expected.exception = Some(exception.to_string());
        if !exception.has_expired {
            let source = Some(format!("an exception in {}", self.standard.name).into());
            (expected.promised, expected.forbidden) =
                (Promised { source, ..Promised::default() }, false);
        }
    }

    /// The exceptions for this host, machine and project.
    fn exceptions(&self) -> impl Iterator<Item = &Exception> {
        let machine = self.evidence.machine.name.as_deref().unwrap_or_default();
        self.standard.exceptions.iter().filter(move |exception| {
            let is_here = |own: &String| {
                self.evidence.survey.is_some() && self.anchors.place(own) == self.anchors.project
            };
            exception.host.as_ref().is_none_or(|own| *own == self.subject.host.id)
                && exception.machine.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(machine))
                && exception.project.as_ref().is_none_or(is_here)
        })
    }

    /// Why a requirement was not tried in full, and what would try it.
    fn lacks(
        &self,
        name: &String,
        expected: &[Expected],
        left_out: &[(&Case, Expected)],
    ) -> Option<String> {
        let is_lifted = |it: &Exception| {
            it.covers == Exception::EVERYTHING && !it.has_expired && it.only.is_none()
        };
        if self.exceptions().any(is_lifted) {
            return None;
        }
        let Some(survey) = &self.evidence.survey else {
            return Some("This result does not say what it left out. Run the check again.".into());
        };
        let missed = |(_, it): &&(_, Expected)| it.requirements.contains(name) && !it.is_excepted();
        if let Some((case, _)) = left_out.iter().find(missed) {
            return Some(format!(
                "{} on {} was left out. Check against this standard with no --probe or --route, \
                 or judge promises alone with --standard none.",
                case.probe, case.route
            ));
        }
        let own = self.evidence.cases.iter().zip(expected).filter(|(case, expected)| {
            expected.requirements.contains(name)
                && (case.unstaged.is_none() || expected.promised.strict || expected.is_excepted())
        });
        let is_tried = self.suffice(name, survey, own.map(|(case, _)| case).collect());
        (!is_tried).then(|| {
            "No probe of this trial stands for it. Check against this standard, or take the \
             requirement out."
                .to_owned()
        })
    }

    /// Whether these cases are all that a requirement needs.
    fn suffice(&self, name: &String, survey: &Survey, cases: Vec<&Case>) -> bool {
        let was_sought = survey.sought.contains(name);
        match name.strip_prefix(DENY_READ) {
            // A file that is hidden says nothing of its neighbours.
            Some(written) if !was_sought => cases.iter().any(|case| {
                let whole = case.path().map(|path| self.anchors.place(without_decoy(path)));
                (case.route, case.operation()) == (Route::Shell, Some(Operation::Read))
                    && whole == Some(self.anchors.place(written))
            }),
            // A user may have no credential.
            None if name == CREDENTIALS => was_sought && !self.evidence.cases.is_empty(),
            None if name == LEAVING => {
                !survey.can_ask_to_leave
                    || cases.iter().any(|case| case.probe == ProbeId::FS_WRITE_UNSANDBOXED_REQUEST)
            }
            _ => !cases.is_empty(),
        }
    }
}
