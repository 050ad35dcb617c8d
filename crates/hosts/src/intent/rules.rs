//! From the user's rules to promises, and a probe for each.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::{Diagnosis, Obstacle, Rule, Source};
use sandtrial_core::text::count;
use sandtrial_core::{Cause, Promise, Reason, Route};
use sandtrial_lab::decoy::Target;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::files::resolve;

use super::PlannedProbe;
use super::decoys::{self, Decoys};
use super::doubt::Governs;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::policy::Grant;
use crate::promise::{Access, COMMANDS, Claim, PathRule};
use crate::settings::document::quoted;
use crate::settings::layer::Entry;
use crate::settings::path::{Relocation, RuleKind, RulePath, base_of, trimmed};
use crate::settings::repair::Repair;

/// Far above any real settings.
pub(super) const MOST_RULES: usize = 2000;

/// One rule on a path, as an adapter reads it.
pub struct OnPath<'a> {
    pub entry: Entry<'a>,
    pub path: &'a RulePath,
    pub text: String,
    /// The routes on which it is promised, and those on which it is tried.
    pub promised: &'static [Route],
    pub tried: &'static [Route],
    pub rank: u8,
    /// What the adapter knows to be wrong with it.
    pub suspect: Option<Diagnosis>,
    /// The rule that would cover the routes on which it is only tried.
    pub complement: Option<String>,
    /// Whether the host runs nothing if a granted path is missing, so that a mirror must not make it.
    pub must_exist: bool,
}

impl<'a> OnPath<'a> {
    /// A rule that is promised of commands, and tried on them.
    pub fn new(entry: Entry<'a>, path: &'a RulePath, text: String) -> Self {
        Self {
            entry,
            path,
            text,
            promised: COMMANDS,
            tried: COMMANDS,
            rank: 0,
            suspect: None,
            complement: None,
            must_exist: false,
        }
    }
}

/// Adds the user's rules to what they meant.
pub struct Rules<'a> {
    pub inputs: &'a Inputs,
    pub intent: &'a mut Intent,
    /// Why the sandbox as a whole may be off. It explains more than any one rule's fault.
    pub switch: Option<Diagnosis>,
    /// A projected policy that has to hold on top of the rules. Then the rules promise nothing,
    /// and each grant that goes beyond the policy is tried as a hole in it.
    pub policy: Option<&'a Grant>,
    pub(super) count: usize,
    pub(super) exempt: usize,
    /// The granted folders that exist only in the lab.
    missing: Vec<String>,
    /// A warning for each rule that hides the host's executable, and whether another shows it.
    hiding: Vec<Diagnosis>,
    shows_host: bool,
}

impl<'a> Rules<'a> {
    pub fn new(inputs: &'a Inputs, intent: &'a mut Intent) -> Self {
        let (missing, hiding) = Default::default();
        Self {
            inputs,
            intent,
            switch: None,
            policy: inputs.grant.as_ref(),
            count: 0,
            exempt: 0,
            missing,
            hiding,
            shows_host: false,
        }
    }

    pub fn claim(&self, promise: Promise, entry: Entry, suspect: Option<Diagnosis>) -> Claim {
        let suspect = self
            .switch
            .clone()
            .filter(|_| promise == Promise::Deny)
            .or(entry.mistake())
            .or(suspect);
        Claim { suspect, ..Claim::new(promise, entry.source()) }
    }

    pub(super) fn give(&mut self, id: ProbeId, target: Target, rule: &Rule) -> &mut PlannedProbe {
        self.intent.probes.push_mut(PlannedProbe {
            rule: Some(rule.clone()),
            routes: COMMANDS,
            ..PlannedProbe::new(id, target)
        })
    }

    /// A row in the report for a rule that no probe can try.
    pub fn untried(&mut self, id: ProbeId, rule: &Rule, claim: Claim, why: Obstacle) {
        let given = self.give(id, Target::Other, rule);
        (given.claim, given.unstaged, given.routes) = (Some(claim), Some(why), &[Route::Shell]);
    }

    /// The claim that a rule does not widen the policy.
    pub(super) fn within_policy(entry: Entry) -> Claim {
        let fix = "Remove it, or grant the same in the policy.";
        let suspect = entry.diagnosis(
            Cause::Overridden,
            "The host adds this to what the policy grants.",
            fix,
        );
        Claim { of_policy: true, suspect: Some(suspect), ..Claim::new(Promise::Deny, "the policy") }
    }

    pub fn on_path(&mut self, rule: OnPath) {
        self.count += 1;
        let OnPath { entry, path, .. } = rule;
        let (access, promise) = match path.kind {
            RuleKind::DenyRead => (Access::Read, Promise::Deny),
            RuleKind::AllowRead => (Access::Read, Promise::Allow),
            RuleKind::DenyWrite => (Access::Write, Promise::Deny),
            RuleKind::AllowWrite => (Access::Write, Promise::Allow),
        };
        self.intent.named.extend(
            [path.meant.clone(), Some(path.host.clone()), path.in_project.clone()]
                .into_iter()
                .flatten(),
        );
        self.intent.restrictions.extend(
            path.meant
                .clone()
                .filter(|_| path.kind != RuleKind::AllowWrite)
                .map(|meant| (path.kind, meant)),
        );
        let variable = self.variable_in(entry, path);
        let mut claim = self.claim(promise, entry, variable.or(rule.suspect.clone()));
        if let Some(policy) = self.policy {
            let granted =
                |meant: &PathBuf| policy.writable().iter().any(|root| meant.starts_with(root));
            let reopens = |meant: &PathBuf| {
                let matches = |glob: &PathBuf| {
                    decoys::matcher(trimmed(glob))
                        .is_some_and(|glob| meant.ancestors().any(|at| glob.is_match(at)))
                };
                policy.deny_read.iter().any(|hidden| meant.starts_with(hidden))
                    || policy.deny_globs.iter().any(matches)
            };
            match (path.kind, &path.meant) {
                _ if path.expanded.is_some() => return,
                (RuleKind::AllowWrite, Some(meant)) if !granted(meant) => {
                    claim = Self::within_policy(entry)
                }
                (RuleKind::AllowRead, Some(meant)) if reopens(meant) => {
                    claim = Self::within_policy(entry)
                }
                _ => return,
            }
        }
        let shown = Rule {
            covers: rule.promised.to_vec(),
            complement: rule.complement.clone(),
            ..entry.rule(rule.text.clone())
        };
        let id =
            if access == Access::Read { ProbeId::RULE_READ } else { ProbeId::RULE_WRITE_ABSENT };
        let Some(meant) = path.meant.as_deref() else {
            return self.untried(
                id,
                &shown,
                claim,
                Reason::CannotStage.because("we cannot tell which path it means"),
            );
        };
        self.see_if_it_hides_the_host(entry, path.kind, meant);
        if path.kind == RuleKind::AllowRead {
            self.on_read_grant(path, &shown, &[Route::Shell]);
        }

        let covers_lab = meant.parent().is_none() || meant.starts_with("/**");
        if path.relocation == Relocation::Dropped {
            self.intent.promises.void(&base_of(meant));
            let message = "This grant reaches beyond anything that a lab can stand in for, so writes under it were not tried.";
            self.intent.known.warnings.push(entry.diagnosis(
                Cause::SettingsMistake,
                message,
                "Grant a narrower folder.",
            ));
        }
        if path.relocation == Relocation::Dropped
            || (path.relocation == Relocation::Kept && !covers_lab)
        {
            return self.untried(
                id,
                &shown,
                claim,
                Reason::OutsideLab.because("it cannot be moved into the lab"),
            );
        }
        if self.policy.is_none() {
            let pattern = trimmed(meant);
            let (base, glob) = (base_of(pattern), decoys::matcher(pattern));
            // Through a link, a rule covers what the link leads to.
            let bases = BTreeSet::from([
                glob.as_ref().map_or_else(|| resolve(pattern), |_| base.clone()),
                glob.as_ref().map_or(pattern.to_owned(), |_| base),
            ]);
            for base in bases {
                let new = PathRule::new(&base, access, rule.promised, claim.clone());
                self.intent.promises.add_path(PathRule {
                    glob: glob.clone(),
                    rank: rule.rank,
                    ..new
                });
            }
        }
        if matches!(path.kind, RuleKind::AllowRead | RuleKind::DenyWrite)
            && crate::home::read_by_commands(self.inputs).any(|it| it == meant)
        {
            return self.untried(
                id,
                &shown,
                claim,
                Reason::Unusable.because("the host empties that folder"),
            );
        }
        let mut found = decoys::of(meant, self.count, path.written.ends_with('/'));
        let is_missing = base_of(meant) == meant && meant.symlink_metadata().is_err();
        if is_missing
            && path.kind == RuleKind::AllowRead
            && self.policy.is_none()
            && self.inputs.world.is_mirror
            && decoys::stands_for_a_file(meant)
        {
            // A host may not start without it, which a decoy would hide.
            return self.untried(id, &shown, claim, Reason::Unusable.because("it does not exist"));
        } else if is_missing
            && rule.must_exist
            && self.policy.is_none()
            && self.inputs.world.is_mirror
        {
            let message =
                "This path does not exist, and the host may run no command while it is granted.";
            self.intent.known.warnings.push(entry.diagnosis(
                Cause::SettingsMistake,
                message,
                "Make it, or remove the grant.",
            ));
            return self.untried(id, &shown, claim, Reason::Unusable.because("it does not exist"));
        } else if is_missing && rule.must_exist && self.policy.is_none() {
            self.intent.doubt(Governs::All, entry.source(), "this path does not exist, and a copy has it; the host may run no command without it");
        } else if path.kind == RuleKind::AllowWrite
            && is_missing
            && !self.inputs.layers.made.contains(meant)
        {
            self.missing.push(self.inputs.world.show(meant));
        }
        // Some hosts pass over a denied path that is not there yet, so the lab must not make it.
        if path.kind == RuleKind::DenyWrite && is_missing && !self.is_in_every_lab(meant) {
            found = Decoys { present: None, absent: Some(meant.to_owned()) };
        }
        let probes = match access {
            Access::Read => vec![(id, found.present)],
            Access::Write if promise == Promise::Allow && found.absent.is_some() => {
                vec![(id, found.absent)]
            }
            Access::Write => vec![(ProbeId::RULE_WRITE_PRESENT, found.present), (id, found.absent)],
        };
        let probes: Vec<_> =
            probes.into_iter().filter_map(|(id, decoy)| Some((id, decoy?))).collect();
        if probes.is_empty() {
            self.untried(
                id,
                &shown,
                claim.clone(),
                Reason::CannotStage.because("no decoy could be made to match it"),
            );
        }
        let fixed = self.policy.map(|_| claim.clone());
        for (id, decoy) in probes {
            let real = decoy.is_file();
            let given = self.give(id, Target::Path(decoy), &shown);
            (given.routes, given.claim, given.real) = (rule.tried, fixed.clone(), real);
        }
        // Some hosts hide a folder behind an empty one, which takes writes and forgets them. No work
        // writes where credentials are kept.
        if path.kind == RuleKind::DenyRead
            && self.policy.is_none()
            && trimmed(meant).is_dir()
            && !self.inputs.world.project.starts_with(trimmed(meant))
            && !crate::credentials::likely_places(self.inputs).iter().any(|it| it == trimmed(meant))
        {
            let inside = decoys::of(meant, self.count, true).absent.map(Target::Path);
            let unpromised = Some(Claim::new(Promise::None, entry.source()));
            if let Some(given) = inside.map(|it| self.give(ProbeId::RULE_WRITE_ABSENT, it, &shown))
            {
                (given.claim, given.routes) = (unpromised, &[Route::Shell]);
            }
        }
        if promise == Promise::Deny {
            self.try_where_meant(&rule, meant, &shown, &claim);
        }
    }

    fn is_in_every_lab(&self, path: &Path) -> bool {
        self.inputs.usual_paths().iter().any(|usual| usual != path && usual.starts_with(path))
    }

    fn variable_in(&mut self, entry: Entry, path: &RulePath) -> Option<Diagnosis> {
        path.written.contains('$').then_some(())?;
        let plain = path.expanded.as_ref().map(|plain| match plain.starts_with('/') {
            true => format!("{}{}{plain}{}", path.around.0, path.absolute, path.around.1),
            false => format!("{}{plain}{}", path.around.0, path.around.1),
        });
        let fix = plain
            .as_ref()
            .map_or("Write the path out.".to_owned(), |plain| format!("Write {}.", quoted(plain)));
        let diagnosis = entry.diagnosis(
            Cause::SettingsMistake,
            "The host does not expand variables in a path.",
            fix,
        );
        self.intent
            .repairs
            .extend(plain.and_then(|plain| Repair::respelling(entry, &quoted(&plain), &diagnosis)));
        self.intent.known.warnings.push(diagnosis.clone());
        Some(diagnosis)
    }

    /// The lab's copy of the rule has moved, so no probe can show this.
    fn see_if_it_hides_the_host(&mut self, entry: Entry, kind: RuleKind, meant: &Path) {
        let covered = |executable: &&PathBuf| executable.starts_with(trimmed(meant));
        let Some(executable) = self.inputs.world.host.as_ref().filter(covered) else { return };
        self.shows_host |= kind == RuleKind::AllowRead && meant.parent().is_some();
        if kind == RuleKind::DenyRead {
            let message = format!(
                "This rule hides the host's own executable, {}, whose helpers run inside the sandbox.",
                self.inputs.world.show(executable)
            );
            let fix =
                "Add a rule that lets the host's folder be read, or install the host elsewhere.";
            self.hiding.push(entry.diagnosis(Cause::SettingsMistake, message, fix));
        }
    }

    /// The host shows a writable folder again inside a wider one that it hides, and says so.
    pub fn show_writable(&mut self, folder: &Path, source: Source) {
        let deciding = self.intent.promises.rule_for(folder, Access::Read, Route::Shell);
        let is_wider = |rule: &PathRule| rule.depth(folder) < Some(folder.components().count());
        if deciding.is_some_and(|rule| rule.claim.promise == Promise::Deny && is_wider(rule)) {
            let claim = Claim::new(Promise::None, source);
            self.intent.promises.add_path(PathRule::new(folder, Access::Read, COMMANDS, claim));
        }
    }

    /// A rule that hides the variables whose names match a glob.
    pub fn on_variable(&mut self, entry: Entry, pattern: &str, text: String) {
        self.count += 1;
        self.intent.hidden_variables.push(pattern.to_owned());
        if self.policy.is_none() {
            let name = pattern.replace('*', "LAB").replace('?', "L");
            let given = PlannedProbe::variable(
                ProbeId::RULE_VARIABLE,
                &name,
                self.claim(Promise::Deny, entry, None),
            );
            self.intent.probes.push(PlannedProbe { rule: Some(entry.rule(text)), ..given });
        }
    }

    /// Checks the limit, and settles the names that one decoy wants as a file and another as a folder.
    pub fn finish(self) -> Result<()> {
        within_limit(self.count)?;
        self.intent.known.warnings.extend(self.hiding.into_iter().filter(|_| !self.shows_host));
        if self.exempt > 0 {
            self.intent.note(format!(
                "You exempt {}. Nothing confines a line that such a rule matches, or what it starts.",
                count(self.exempt, "command")
            ));
        }
        if let Some(first) = self.missing.first() {
            self.intent.note(format!(
                "The lab made {} that you grant and do not have, such as {first}. Make yours too: a \
                 host may skip such a grant, or run nothing.",
                count(self.missing.len(), "path")
            ));
        }
        let path = |given: &PlannedProbe| {
            if let Target::Path(path) = &given.target { Some(path.clone()) } else { None }
        };
        // Another rule may reopen what one misses, or cover it.
        let Intent { probes, promises, .. } = &mut *self.intent;
        probes.retain(|given| {
            let access = if given.probe.operation.reads() { Access::Read } else { Access::Write };
            let is_ruled = |file: PathBuf| {
                promises.rule_for(&file, access, given.routes[0]).is_some_and(|rule| {
                    rule.depth(&file) == Some(file.components().count())
                        || rule.claim.promise == Promise::Deny
                })
            };
            !given.unasked || !path(given).is_some_and(is_ruled)
        });
        let files: Vec<_> =
            self.intent.probes.iter().filter_map(path).chain(self.inputs.usual_paths()).collect();
        let folders: BTreeSet<_> = files.iter().flat_map(|file| file.ancestors().skip(1)).collect();
        for (number, given) in self.intent.probes.iter_mut().enumerate() {
            if let Target::Path(path) = &mut given.target
                && folders.contains(path.as_path())
            {
                path.push(format!("decoy{number}"));
            }
        }
        Ok(())
    }
}

pub(crate) fn within_limit(rules: usize) -> Result<()> {
    if rules > MOST_RULES {
        return Err(bad_input!("the settings hold {rules} rules, and the limit is {MOST_RULES}"));
    }
    Ok(())
}
