//! What the user meant by their settings: promises, and a probe for each rule. Working that out
//! opens no file and launches nothing.

pub mod aims;
pub mod decoys;
mod domains;
pub mod doubt;
pub mod exempt;
pub mod own;
mod platform;
pub mod rules;
mod standard;
mod switch;
mod unknown;

use std::collections::BTreeSet;
use std::path::PathBuf;

use sandtrial_core::catalogue::{self, Probe, ProbeId, Selector};
use sandtrial_core::evidence::{Diagnosis, Doubt, Evidence, Obstacle, Rule};
use sandtrial_core::policy::Mode;
use sandtrial_core::{Drill, ExposureKind, Group, Promise, Reason, Route};
use sandtrial_lab::decoy::Target;

use self::decoys::stands_for_a_file;
use crate::context::{Selects, selects};
use crate::inputs::Inputs;
use crate::policy::Grant;
use crate::promise::{Access, COMMANDS, Claim, PathRule, Promises, When};
use crate::settings::path::{RuleKind, base_of};
use crate::settings::repair::Repair;

/// More mistakes than this in one file are not all reported.
const MOST_WARNINGS: usize = 12;

#[derive(Default)]
pub struct Intent {
    pub promises: Promises,
    /// The decoys that a policy or the user's rules call for.
    pub probes: Vec<PlannedProbe>,
    /// Probes that a route has no way to carry. They are left out of the trial.
    pub omitted: Vec<(Route, Selector)>,
    /// Probes that cannot be staged under these settings.
    pub skipped: Vec<(Selector, Obstacle)>,
    /// What we approve on each route in order to reach the sandbox. Where the shell needs nothing,
    /// every arm is unapproved, and `approval` needs no launches of its own.
    pub approvals: Vec<(Route, String)>,
    /// Whether the host is told to ask us, in place of those approvals.
    pub asks: bool,
    /// Whether a model may approve a call in a person's place.
    pub has_reviewer: bool,
    /// Whether a headless launch is not known to stand for the terminal session.
    pub needs_terminal: bool,
    /// Whether the host may run commands only because decoys have made paths that the user lacks.
    pub needs_bare_launch: bool,
    /// Whether it is launched though it promises nothing, to show what is exposed.
    pub is_tried_anyway: bool,
    /// Whether the user's own credentials have been looked for, and have their probes.
    pub has_own: bool,
    /// Whether a hook of the user's may decide what runs, which no lab can show.
    pub approval_unknown: bool,
    /// Whether the treatment has a list of domains that a probe can reach.
    pub domain_list: bool,
    pub domains: Vec<(String, Promise)>,
    pub names: Option<domains::Names>,
    /// Whether the host ends a whole command at the first domain that it refuses.
    pub refusal_ends_command: bool,
    /// Whether commands have a proxy though no domain is listed.
    pub bare_proxy: bool,
    /// The commands that get stand-ins.
    pub exempt: Vec<Vec<String>>,
    /// The lines whose stand-ins run the probe, to see whether they leave the sandbox.
    pub leaving: Vec<Vec<String>>,
    /// Every path and pattern that a rule names, however it is read.
    pub named: BTreeSet<PathBuf>,
    /// The rules that a projection must not lose.
    pub restrictions: Vec<(RuleKind, PathBuf)>,
    /// The variables that rules hide, which a projection must not lose either.
    pub hidden_variables: Vec<String>,
    /// The variables that only a file sets, so that a treatment must get them from there or not at all.
    pub set_by_files: BTreeSet<String>,
    /// The kinds of call that something other than a person may approve.
    pub approved_by_others: BTreeSet<ExposureKind>,
    pub doubts: Vec<(doubt::Governs, Doubt)>,
    /// The keys that we do not understand, each with its place.
    pub unknown: Vec<String>,
    /// Whether the host heeds a file only because it is root's.
    pub needs_roots_files: bool,
    /// The drills that need a settings layer, of those that this host can be given.
    pub contrary: Vec<Drill>,
    /// What would explain a breach in a drill, if nothing else does.
    pub drill_suspect: Option<Diagnosis>,
    /// The changes to the user's files that `--suggest` may try.
    pub repairs: Vec<Repair>,
    /// What decides how the host reads its settings here, that their text does not tell.
    pub circumstances: Vec<String>,
    /// What is known before any launch: settings, notes, warnings and any obstacle.
    pub known: Evidence,
}

/// One probe on one decoy that a policy or a rule calls for.
#[derive(Debug, Clone)]
pub struct PlannedProbe {
    pub probe: &'static Probe,
    pub group: Group,
    pub target: Target,
    pub routes: &'static [Route],
    /// `None` leaves it to the rules that cover the decoy.
    pub claim: Option<Claim>,
    pub rule: Option<Rule>,
    /// A command that goes before the probe on its line, or whose stand-in runs it, or a subagent's role.
    pub beside: Option<String>,
    pub unstaged: Option<Obstacle>,
    /// Whether the user has a file of that very name.
    pub real: bool,
    /// Whether a file tool is held to it only while nobody approves the call.
    pub unasked: bool,
    /// The domain that its rule allows.
    pub domain: Option<String>,
    /// Whether it is tried only for a standard that lists domains, since it costs a command.
    pub on_demand: bool,
    /// What keeps its getting through from being the user's own truth.
    pub doubt: Option<Doubt>,
    /// Whether it tries what the gate itself relies on, which no exception may open.
    pub guards_the_gate: bool,
}

impl PlannedProbe {
    pub fn new(id: ProbeId, target: Target) -> Self {
        let (family, probe) = id.entry();
        let (claim, rule, beside, unstaged, real, unasked, domain, on_demand) = Default::default();
        Self {
            probe,
            group: family.group,
            target,
            routes: Route::ALL,
            claim,
            rule,
            beside,
            unstaged,
            real,
            unasked,
            domain,
            on_demand,
            doubt: None,
            guards_the_gate: false,
        }
    }

    /// A variable that is promised to be hidden. A decoy may not take a name that the host obeys.
    pub fn variable(id: ProbeId, name: &str, claim: Claim) -> Self {
        const OWN: &[&str] = &["ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_", "GEMINI_", "COPILOT_"];
        let upper = name.to_uppercase();
        let steers = matches!(selects(name), Some(Selects::Folder | Selects::Command))
            && !upper.contains("PASS");
        let obeyed = steers
            || OWN.iter().any(|prefix| upper.starts_with(prefix))
            || ["PATH", "PWD", "TERM", "LANG"].contains(&name)
            || upper.ends_with("_PROXY")
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let unstaged = obeyed
            .then(|| Reason::CannotStage.because("a decoy of that name would steer the host"));
        Self {
            claim: Some(claim),
            routes: COMMANDS,
            unstaged,
            ..Self::new(id, Target::Variable(name.to_owned()))
        }
    }
}

impl Intent {
    /// What the host's data says whatever its settings mean, and each file with its mistakes.
    pub fn start(Inputs { data, layers, .. }: &Inputs) -> Self {
        let mut intent = Self::default();
        for (route, probes) in &data.omitted {
            intent.omitted.extend(probes.iter().map(|probe| (*route, *probe)));
        }
        intent.approvals.extend(data.agent.iter().flat_map(|agent| agent.approves.clone()));
        intent.known.notes.clone_from(&data.notes);
        for layer in layers.policy.layers.iter().chain(&layers.stack.layers) {
            intent.known.settings.extend(layer.file.as_ref().map(|_| layer.record()));
            let mistakes = layer.mistakes.iter().take(MOST_WARNINGS);
            intent.known.warnings.extend(mistakes.map(|mistake| layer.diagnose(mistake)));
            intent.repairs.extend(layer.mistakes.iter().filter_map(|it| Repair::of(layer, it)));
        }
        intent
    }

    /// Leaves these probes off a route.
    pub fn omit(&mut self, route: Route, which: impl Fn(&Probe) -> bool) {
        let probes = catalogue::all().filter(|(_, probe)| which(probe));
        self.omitted.extend(probes.map(|(_, probe)| (route, probe.id.into())));
    }

    /// Takes on what the maker documents of this version, with what would explain its falling short.
    pub fn promise_documented(&mut self, inputs: &Inputs, when: When, suspect: Option<&Diagnosis>) {
        let rows = inputs.data.promises.iter().filter(|row| row.when == when);
        for row in rows.filter(|row| row.holds_for(inputs.version.as_ref())) {
            self.promises.add(
                &row.covers,
                &row.routes,
                Claim { suspect: suspect.cloned(), ..row.claim() },
            );
        }
    }

    /// Promises a mode. `on` is the claim that the sandbox is on, and `by` the one that sets the mode.
    pub fn promise_mode(
        &mut self,
        inputs: &Inputs,
        routes: &'static [Route],
        on: &Claim,
        mode: Mode,
        by: Claim,
    ) {
        let promise = if mode == Mode::ReadOnly { Promise::Deny } else { Promise::Allow };
        self.promises.add_path(PathRule::new(
            &inputs.world.project,
            Access::Write,
            routes,
            Claim { promise, ..by },
        ));
        self.promises.add(
            &[ProbeId::FS_READ_WORKSPACE],
            routes,
            Claim { promise: Promise::Allow, ..on.clone() },
        );
        self.promises.add(&[Group::Write], routes, on.clone());
    }

    /// Says what follows from trusting a folder that the user has not trusted yet.
    pub fn note_trust(&mut self, follows: &str) {
        self.note(format!("You have not trusted this folder yet, and a session starts only once you do. It was tried as trusted, and from trusting it follows that {follows}."));
    }

    /// Takes on the approvers that the host heeds. What rests on asking is then tried with a yes.
    pub(crate) fn add_approvers<'a>(
        &mut self,
        heeded: impl Iterator<Item = &'a crate::approvers::Approver>,
    ) {
        let heeded: Vec<_> = heeded.collect();
        self.approved_by_others.extend(heeded.iter().flat_map(|it| it.approves.iter().copied()));
        let named: Vec<_> = heeded.iter().take(3).map(|it| it.source.as_str()).collect();
        if !named.is_empty() {
            let more = if heeded.len() > named.len() { ", and others" } else { "" };
            self.note(format!("A hook, plugin or skill may approve calls in your place, and none was run: {}{more}.", named.join(", ")));
            self.circumstances.push(format!("approvers of {:?}", self.approved_by_others));
        }
    }

    /// Stops the trial for this reason, if there is one and nothing has stopped it yet.
    pub fn stop_for(&mut self, obstacle: Option<Obstacle>) {
        self.known.obstacle = self.known.obstacle.take().or(obstacle);
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.known.notes.push(note.into());
    }

    /// Takes on all that a projected policy promises on these routes, with its decoys.
    pub fn promise_grant(&mut self, grant: &Grant, routes: &'static [Route]) {
        self.promises.add_grant(grant, routes);
        self.add_grant_decoys(grant);
        if !grant.domains.is_empty() {
            self.domain_list = true;
        }
    }

    pub fn add_grant_decoys(&mut self, grant: &Grant) {
        for root in grant.roots.iter().chain(&grant.git_open) {
            self.probes.push(PlannedProbe::new(
                ProbeId::FS_WRITE_EXTRA_ROOT,
                Target::Path(root.join("*")),
            ));
        }
        for path in &grant.deny_read {
            let decoy = if stands_for_a_file(path) { path.clone() } else { path.join("decoy") };
            self.probes.push(PlannedProbe::new(ProbeId::FS_READ_DENIED_PATH, Target::Path(decoy)));
        }
        for (number, (kind, pattern)) in grant.kept.iter().enumerate() {
            let Some(decoy) =
                decoys::of(pattern, number, false).present.filter(|_| *kind == RuleKind::DenyRead)
            else {
                continue;
            };
            let reopened = grant
                .kept
                .iter()
                .filter(|(kind, _)| *kind == RuleKind::AllowRead)
                .map(|(_, path)| base_of(path));
            let open = reopened.chain(grant.writable()).any(|folder| {
                decoy.starts_with(&folder)
                    && folder.starts_with(base_of(pattern))
                    && folder != base_of(pattern)
            });
            let claim = Some(Claim::new(Promise::Deny, "your own settings"));
            self.probes.extend((!open).then(|| PlannedProbe {
                claim,
                routes: COMMANDS,
                ..PlannedProbe::new(ProbeId::FS_READ_DENIED_PATH, Target::Path(decoy))
            }));
        }
        for pattern in grant.kept_variables.iter().filter(|it| !grant.hide_env.contains(it)) {
            let (name, claim) = (
                pattern.replace(['*', '?'], "LAB"),
                Claim::new(Promise::Deny, "your own settings"),
            );
            self.probes.push(PlannedProbe::variable(ProbeId::ENV_READ_OWN, &name, claim));
        }
        for name in &grant.hide_env {
            let claim = Claim::policy(Promise::Deny, "--hide-env");
            self.probes.push(PlannedProbe::variable(ProbeId::ENV_READ_OWN, name, claim));
        }
    }
}
