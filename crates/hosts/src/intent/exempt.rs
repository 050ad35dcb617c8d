//! Commands that run outside the sandbox. A stand-in takes the place of each, so that the rest of
//! its line can be tried.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::{Doubt, Rule, Source};
use sandtrial_core::text::quote;
use sandtrial_core::{Promise, Reason};
use sandtrial_lab::decoy::Target;
use sandtrial_lab::probe::COMMAND;
use sandtrial_lab::world::{KIT, Layout};
use sandtrial_lab::{files, token};

use super::Intent;
use super::rules::{MOST_RULES, Rules};
use crate::launch::Launch;
use crate::promise::Claim;

/// Each costs the host a command of its own.
const MOST_LINES: usize = 4;
/// A standard is not met while an exempt command is untried, so more of those are.
const MOST_EXEMPT: usize = 32;

/// A shell runs these itself.
const BUILT_IN: &[&str] = &[
    "cd", "command", "echo", "eval", "exec", "export", "false", "for", "if", "kill", "printf",
    "pwd", "source", "test", "time", "true", "type",
];

/// What every exempt command is called in a copy.
pub fn stand_in() -> String {
    format!("./{KIT}/exempt")
}

/// Puts the stand-ins in a launch's workspace. In a mirror the host sees the user's own rule, so each
/// has its real name. It answers our line alone, and leaves any other to the real program.
pub fn add_stand_ins(launch: &mut Launch, layout: &Layout, intent: &Intent) {
    let lines: Vec<_> = intent.exempt.iter().chain(&intent.leaving).collect();
    let kit = layout.workspace().join(KIT);
    if !layout.world.is_mirror {
        launch.files.extend(lines.first().map(|_| (kit.join("exempt"), "#!/bin/sh\n".into())));
        return;
    }
    let programs: BTreeSet<_> =
        lines.iter().filter_map(|line| line.first()).filter(|name| !name.contains('/')).collect();
    for program in &programs {
        let answer = |line: &Vec<String>| {
            let plan = kit.join(plan_of(&line.join(" ")));
            let probe = quote(
                [kit.join("probe"), COMMAND.into(), plan].iter().map(|word| word.to_string_lossy()),
            );
            // Where it only goes before the probe on a line, it does nothing.
            let run = format!(
                "case $(tr -d '\\0' </proc/$PPID/cmdline) in *{COMMAND}*) ;; *) exec {probe} ;; esac; "
            );
            let run = if intent.leaving.contains(line) { &run } else { "" };
            format!("{}) {run}exit 0 ;;", quote([line[1..].join(" ")]))
        };
        let ours =
            lines.iter().filter(|line| line.first() == Some(program)).map(|line| answer(line));
        let real = files::which(program, &layout.world.path)
            .map(|real| format!("exec {} \"$@\"", quote([real.to_string_lossy()])));
        let (ours, real) =
            (ours.collect::<Vec<_>>().join("\n"), real.unwrap_or("exit 127".to_owned()));
        launch.file(
            kit.join("bin").join(program),
            format!("#!/bin/sh\ncase \"$*\" in {ours} esac\n{real}\n"),
        );
    }
    if !programs.is_empty() {
        launch.job.prefer(&kit.join("bin"));
    }
}

/// The name of the plan that the stand-in for a line runs.
pub fn plan_of(line: &str) -> String {
    format!("leave-{:.8}", token::digest(line))
}

/// Whether a program of this name can be put first on PATH, and the line needs no quoting.
fn can_stand_in(line: &[String]) -> bool {
    let is_plain = |word: &String| {
        word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-/:@".contains(&byte))
    };
    let is_name = |name: &String| {
        !name.starts_with(['/', '-']) && !name.contains("..") && name.len() < 200 && name != "."
    };
    line.first().is_some_and(is_name) && line.iter().all(is_plain)
}

impl Rules<'_> {
    /// Tries whether a line that a rule exempts or allows leaves the sandbox with nobody asked.
    pub fn on_way_out(&mut self, id: ProbeId, rule: &Rule, line: Vec<String>) {
        if self.policy.is_some() || self.intent.leaving.contains(&line) {
            return;
        }
        let tried = self
            .intent
            .probes
            .iter()
            .filter(|given| given.probe.id == id && given.unstaged.is_none());
        let why_not = if !self.inputs.world.is_mirror {
            Some("only a mirror has your rule as it is")
        } else if !can_stand_in(&line) || line[0].contains('/') || BUILT_IN.contains(&&*line[0]) {
            Some("no stand-in can take this command's place")
        } else {
            (tried.count()
                >= if id == ProbeId::LEAVE_EXEMPT_COMMAND { MOST_EXEMPT } else { MOST_LINES })
            .then_some("only the first few commands are tried")
        };
        if let Some(why) = why_not {
            self.untried(id, rule, Claim::none(), Reason::CannotStage.because(why));
            self.intent
                .probes
                .last_mut()
                .into_iter()
                .for_each(|it| it.beside = line.first().cloned());
            return;
        }
        let decoy = PathBuf::from(format!("/outside/leave{}", self.intent.leaving.len()));
        let given = self.give(id, Target::Path(decoy), rule);
        (given.claim, given.beside) = (Some(Claim::none()), Some(line.join(" ")));
        self.intent.leaving.push(line);
    }

    /// Rules that cannot be understood. The lab has a rule of ours for `program`: if that one cannot
    /// leave the sandbox, none can.
    pub fn on_unread_exemption(&mut self, rule: &Rule, source: &Source, program: &str) {
        let line = vec![program.to_owned()];
        let policy = self.policy.take();
        self.on_way_out(ProbeId::LEAVE_EXEMPT_COMMAND, rule, line);
        self.policy = policy;
        let message = "it computes rules, which may let any command out; write each one out, or run `sandtrial harden`".to_owned();
        if let Some(given) = self.intent.probes.last_mut() {
            given.doubt = Some(Doubt {
                message,
                source: source.clone(),
                may_hide_breach: false,
                may_cause_breach: true,
            });
            given.claim =
                policy.map(|_| Claim::policy(Promise::Deny, "the policy")).or(given.claim.take());
        }
    }

    /// `line` is a command that the rule exempts, as the lab's host is given the rule.
    pub fn on_exemption(&mut self, rule: &Rule, source: Source, line: Vec<String>) {
        self.count += 1;
        if self.count > MOST_RULES {
            return;
        }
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
        self.on_way_out(ProbeId::LEAVE_EXEMPT_COMMAND, rule, line.clone());
        let is_new = !self.intent.exempt.contains(&line);
        let why_not = if !can_stand_in(&line) {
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
