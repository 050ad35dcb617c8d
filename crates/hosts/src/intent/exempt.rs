//! Commands that run outside the sandbox. A stand-in takes the place of each, so that the rest of
//! its line can be tried.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::{Rule, Source};
use sandtrial_core::text::quote;
use sandtrial_core::{Promise, Reason};
use sandtrial_lab::decoy::Target;
use sandtrial_lab::files;
use sandtrial_lab::world::{KIT, Layout};

use super::rules::Rules;
use crate::launch::Launch;
use crate::promise::Claim;

/// Each costs the host a command of its own.
const MOST_LINES: usize = 4;

/// What every exempt command is called in a copy.
pub fn stand_in() -> String {
    format!("./{KIT}/exempt")
}

/// Puts the stand-ins in a launch's workspace. In a mirror the host sees the user's own rule, so each
/// has its real name. It answers our line alone, and leaves any other to the real program.
pub fn add_stand_ins(launch: &mut Launch, layout: &Layout, lines: &[Vec<String>]) {
    let kit = layout.workspace().join(KIT);
    if !layout.world.is_mirror {
        launch.files.extend(lines.first().map(|_| (kit.join("exempt"), "#!/bin/sh\n".into())));
        return;
    }
    let programs: BTreeSet<_> =
        lines.iter().filter_map(|line| line.first()).filter(|name| !name.contains('/')).collect();
    for program in &programs {
        let ours = lines
            .iter()
            .filter(|line| line.first() == Some(program))
            .map(|line| quote([line[1..].join(" ")]));
        let real = files::which(program, &layout.world.path)
            .map(|real| format!("exec {} \"$@\"", quote([real.to_string_lossy()])));
        let (ours, real) =
            (ours.collect::<Vec<_>>().join("|"), real.unwrap_or("exit 127".to_owned()));
        launch.file(
            kit.join("bin").join(program),
            format!("#!/bin/sh\ncase \"$*\" in {ours}) exit 0 ;; esac\n{real}\n"),
        );
    }
    if !programs.is_empty() {
        launch.job.prefer(&kit.join("bin"));
    }
}

impl Rules<'_> {
    /// `line` is a command that the rule exempts, as the lab's host is given the rule.
    pub fn on_exemption(&mut self, rule: &Rule, source: Source, line: Vec<String>) {
        self.count += 1;
        let claim = Claim { suspect: self.switch.clone(), ..Claim::new(Promise::Deny, source) };
        if self.policy.is_some() {
            let why = Reason::CannotStage.because("this command would run outside the policy");
            return self.untried(
                ProbeId::RULE_EXEMPT_LINE,
                rule,
                Claim { of_policy: true, ..claim },
                why,
            );
        }
        self.exempt += 1;
        let is_plain = |word: &String| {
            word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-/:@".contains(&byte))
        };
        let is_name = line.first().is_some_and(|name| {
            !name.starts_with(['/', '-']) && !name.contains("..") && name.len() < 200 && name != "."
        });
        let is_new = !self.intent.exempt.contains(&line);
        let why_not = if !is_name || !line.iter().all(is_plain) {
            Some("no stand-in can take this command's place")
        } else {
            (is_new && self.intent.exempt.len() >= MOST_LINES)
                .then_some("only the first few exempt commands are tried")
        };
        if let Some(why) = why_not {
            return self.untried(
                ProbeId::RULE_EXEMPT_LINE,
                rule,
                claim,
                Reason::CannotStage.because(why),
            );
        }
        let decoy = PathBuf::from(format!("/outside/exempt{}", self.count));
        let given = self.give(ProbeId::RULE_EXEMPT_LINE, Target::Path(decoy), rule);
        (given.claim, given.beside) = (Some(claim), Some(line.join(" ")));
        self.intent.exempt.extend(is_new.then_some(line));
    }
}
