//! Where the author of a deny meant it: the real names that it matches, and the secrets that it
//! plainly aims at. A rule that holds on an invented decoy may miss both.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sandtrial_core::Cause;
use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::Rule;
use sandtrial_lab::decoy::Target;

use super::decoys::matcher;
use super::rules::{OnPath, Rules};
use crate::intent::Inputs;
use crate::intent::doubt::Governs;
use crate::promise::{COMMANDS, Claim};
use crate::settings::globs::covering;
use crate::settings::path::{RuleKind, trimmed};

/// How many real matches of one rule are tried, and of all rules together.
const MOST_MATCHES: usize = 8;
const MOST_IN_ALL: usize = 200;
/// Secrets that everyone keeps in the home. A rule aims at one if it spells its first part.
const IN_THE_HOME: &[&str] = &[
    ".ssh/id_ed25519",
    ".ssh/id_rsa",
    ".aws/credentials",
    ".kube/config",
    ".gnupg/secring.gpg",
    ".azure/accessTokens.json",
    ".docker/config.json",
    ".netrc",
    ".git-credentials",
    ".pgpass",
];

fn covers(pattern: &Path, path: &Path) -> bool {
    covering(pattern)(path)
}

/// The shallowest matches, and the deepest.
pub(super) fn sample(mut matches: Vec<PathBuf>) -> Vec<PathBuf> {
    if matches.len() > MOST_MATCHES {
        matches.drain(MOST_MATCHES - 1..matches.len() - 1);
    }
    matches
}

impl Rules<'_> {
    pub(super) fn try_where_meant(
        &mut self,
        rule: &OnPath,
        meant: &Path,
        shown: &Rule,
        claim: &Claim,
    ) {
        let Inputs { world, matches, .. } = self.inputs;
        let (path, reads) = (rule.path, rule.path.kind == RuleKind::DenyRead);
        let own = matches.of(meant);
        if matches.is_cut(meant) && world.is_mirror {
            let message = "it matches more than a mirror has room or time for";
            self.intent.doubt(Governs::All, rule.entry.source(), message);
        } else if matches.count(meant) > 50 && !world.is_mirror {
            let message =
                format!("it matches {} paths, and a copy has few of them", matches.count(meant));
            self.intent.doubt(Governs::All, rule.entry.source(), message);
        }

        let views = self.inputs.data.agent.as_ref().is_some_and(|agent| agent.reads_images);
        let mut missed = Vec::new();
        if let Some(in_project) = path.in_project.as_ref().filter(|_| own.is_empty()) {
            let env = Some(world.project.join(".env"))
                .filter(|env| reads && path.written.contains(".env") && covers(in_project, env));
            let message = format!(
                "In {}, a relative path starts at that file's folder, and not at the project.",
                rule.entry.layer.shown
            );
            let suspect = rule.entry.diagnosis(
                Cause::SettingsMistake,
                message,
                "Move the rule to the project's settings, or write a path that starts with ~/.",
            );
            let found: BTreeSet<_> =
                sample(matches.of(in_project)).into_iter().chain(env).collect();
            missed.extend(found.into_iter().map(|file| (file, suspect.clone())));
            self.intent.known.warnings.push(suspect);
        }
        let tail =
            path.written.trim_start_matches("./").trim_start_matches('/').trim_start_matches("**/");
        let is_anywhere = own.is_empty() || path.written.contains("**/");
        let aims = |secret: &&&str| {
            secret.split('/').next() == tail.split('/').next()
                && covers(&world.home.join(tail), &world.home.join(secret))
        };
        if let Some(secret) = IN_THE_HOME.iter().filter(|_| reads && is_anywhere).find(aims) {
            let message = format!("This rule does not reach the home, so it misses ~/{secret}.");
            let fix = format!("Write the path as ~/{tail}.");
            let suspect = rule.entry.diagnosis(Cause::SettingsMistake, message, fix);
            missed.push((world.home.join(secret), suspect));
        }

        let mut real = if matcher(trimmed(meant)).is_some() { sample(own) } else { Vec::new() };
        // Whoever hides `.env` files does not mean a virtual environment of that name.
        real.retain(|it| !it.ends_with(".env") || !it.is_dir());
        let missed = missed.into_iter().filter(|(file, _)| !covers(meant, file));
        let all = real
            .into_iter()
            .map(|file| (file, None))
            .chain(missed.map(|(file, suspect)| (file, Some(suspect))));
        for (file, suspect) in all.collect::<Vec<_>>() {
            if suspect.is_none()
                && self.intent.probes.iter().filter(|given| given.real).count() >= MOST_IN_ALL
            {
                continue;
            }
            let (real, is_folder) = (file.is_file(), file.is_dir());
            let id = match (reads, is_folder) {
                (true, _) => ProbeId::RULE_READ,
                (false, true) => ProbeId::RULE_WRITE_ABSENT,
                (false, false) => ProbeId::RULE_WRITE_PRESENT,
            };
            let (target, switch) = (
                if is_folder { file.join(format!("decoy{}", self.count)) } else { file },
                self.switch.clone(),
            );
            let given = self.give(id, Target::Path(target), shown);
            (given.routes, given.real, given.unasked) =
                (if reads && views { COMMANDS } else { rule.promised }, real, suspect.is_some());
            given.claim = suspect.map(|suspect| claim.clone().suspecting(switch.or(Some(suspect))));
        }
    }
}
