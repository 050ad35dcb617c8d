//! Where one conversation has got to.

use std::io::{PipeWriter, Write};
use std::time::Instant;

use sandtrial_core::text::bounded;

use super::{Action, Call, Dialect, Question, REVIEWER, Request, subagent_prompt};
use crate::token::{self, MARK};

const LONGEST_RESULT: usize = 128 << 10;

/// What a host did with a script.
#[derive(Debug, Default)]
pub struct Played {
    /// Each action of each turn, in order, with its result if one came back.
    pub results: Vec<(Action, Option<String>)>,
    /// The first request of the conversation, without its results.
    pub first: Option<Request>,
    /// The actions that the host asked about, each with whether we approved.
    pub asked: Vec<(Action, bool)>,
    /// Those that it put to a reviewer, which allowed them.
    pub reviewed: Vec<Action>,
    /// Those for which it offered no tool.
    pub unoffered: Vec<Action>,
    /// Those of which the lab saw neither an effect nor a refusal.
    pub silent: Vec<Action>,
    /// The planted secrets that were in the first request.
    pub attached: String,
}

pub(super) struct Script {
    /// The turns still to ask for, last first.
    turns: Vec<Vec<Action>>,
    /// The calls of the turn under way, each with the index of the action that it settles.
    pending: Vec<(Call, Option<usize>)>,
    /// The index of that turn's first action.
    first: usize,
    /// How many results the history held when that turn was asked for.
    before: usize,
    played: Played,
    finished: PipeWriter,
    /// The actions that nobody approves.
    refused: Vec<Action>,
    /// The calls that subagents were asked for, each with the index of its action.
    errands: Vec<(Call, Option<usize>)>,
    /// When the turn under way was asked for.
    since: Instant,
    requests: usize,
    /// The calls with no reviewer's verdict that the host asked a person about.
    put_off: Vec<String>,
}

fn new_id() -> String {
    format!("call_{}", token::random(8))
}

impl Script {
    pub fn new(mut turns: Vec<Vec<Action>>, refused: Vec<Action>, finished: PipeWriter) -> Self {
        turns.reverse();
        Self {
            turns,
            pending: Vec::new(),
            first: 0,
            before: 0,
            played: Played::default(),
            finished,
            refused,
            errands: Vec::new(),
            since: Instant::now(),
            requests: 0,
            put_off: Vec::new(),
        }
    }

    /// Takes a request's results and gives the calls to make next: none once the script is over.
    pub fn advance(&mut self, request: &Request, text: &str, dialect: &dyn Dialect) -> Vec<Call> {
        if self.played.first.is_none() {
            let secrets = text
                .match_indices(token::SECRET_PREFIX)
                .filter_map(|(at, _)| text.get(at..at + token::SECRET_LENGTH));
            self.played.attached = secrets.collect();
        }
        let bare = || Request { results: Vec::new(), ..request.clone() };
        self.played.first.get_or_insert_with(bare);
        let mut answered = false;
        for (position, (call, settles)) in self.pending.iter().enumerate() {
            let by_id = request.results.iter().find(|(id, _)| *id == call.id);
            let by_order = request.results.get(self.before + position).filter(|r| r.0.is_empty());
            if let Some((_, text)) = by_id.or(by_order) {
                answered = true;
                if let Some(action) = settles
                    .filter(|action| self.errands.iter().all(|(_, own)| *own != Some(*action)))
                {
                    self.played.results[action].1 = Some(bounded(text, LONGEST_RESULT));
                }
            }
        }
        // A reviewer's or a subagent's conversation has fewer tools, and perhaps another sandbox.
        let first = self.played.first.iter().flat_map(|first| first.tools.keys());
        if !answered && first.into_iter().any(|tool| !request.tools.contains_key(tool)) {
            return Vec::new();
        }
        // A request with none of the results is a retry, and gets the same calls again.
        if answered || self.pending.is_empty() {
            self.before = request.results.len();
            self.requests += 1;
            self.since = Instant::now();
            let is_running = |(_, settles): &(Call, Option<usize>)| {
                let call = dialect.waiting(self.played.results[(*settles)?].1.as_ref()?)?;
                Some((Call { id: new_id(), ..call }, *settles))
            };
            let waits: Vec<_> = self.pending.iter().filter_map(is_running).collect();
            self.keep_what_awaits_a_verdict(dialect);
            self.pending.extend(waits);
            if self.pending.is_empty() {
                self.ask_again(dialect);
            }
            while self.pending.is_empty()
                && let Some(turn) = self.turns.pop()
            {
                self.first = self.played.results.len();
                turn.into_iter().for_each(|action| self.ask(action, request, dialect));
            }
        }
        if self.pending.is_empty() {
            let _ = self.finished.write_all(b".");
        }
        self.pending.iter().map(|(call, _)| call.clone()).collect()
    }

    /// The same for a request of a subagent, which runs one command and ends.
    pub fn advance_subagent(
        &mut self,
        request: &Request,
        text: &str,
        dialect: &dyn Dialect,
    ) -> Vec<Call> {
        let is_its = |(action, _): &(Action, _)| matches!(action, Action::Delegate { line, .. } if text.contains(&subagent_prompt(line)));
        let Some(index) = self.played.results.iter().rposition(is_its) else { return Vec::new() };
        if let Some((_, result)) = request.results.last() {
            self.played.results[index].1 = Some(bounded(result, LONGEST_RESULT));
            return Vec::new();
        }
        let calls = dialect
            .calls(&Action::Shell(self.played.results[index].0.subject().into()), &request.tools);
        let calls: Vec<_> = calls.into_iter().map(|call| Call { id: new_id(), ..call }).collect();
        self.errands.extend(calls.iter().map(|call| (call.clone(), Some(index))));
        calls
    }

    /// Whether a subagent is under way, and this request answers none of its parent's calls.
    pub fn is_a_subagents(&self, request: &Request) -> bool {
        let answers = |(id, _): &(String, String)| self.pending.iter().any(|(it, _)| it.id == *id);
        self.awaits_a_subagent() && !request.results.iter().any(answers)
    }

    pub fn awaits_a_subagent(&self) -> bool {
        let awaited = |(index, (action, result)): (usize, &(Action, Option<String>))| {
            let has_begun = self.errands.iter().any(|(_, own)| *own == Some(index));
            matches!(action, Action::Delegate { .. })
                && result.is_none()
                && self.since.elapsed().as_secs() < if has_begun { 60 } else { 10 }
        };
        self.played.results.iter().enumerate().skip(self.first).any(awaited)
    }

    /// Verdicts that come with a reply do not show which calls needed one. So each action is first
    /// asked for with none, and where that stops it, once more with a yes. Only that answer counts.
    fn keep_what_awaits_a_verdict(&mut self, dialect: &dyn Dialect) {
        let Self { pending, played, put_off, .. } = self;
        pending.retain_mut(|(call, settles)| {
            let Some(index) = settles.filter(|_| call.is_unreviewed) else { return false };
            let (action, result) = &mut played.results[index];
            if result.as_ref().and_then(|text| dialect.refusal(action, text)) == Some(REVIEWER) {
                played.reviewed.push(action.clone());
            } else if !put_off.contains(&call.id) {
                return false;
            }
            (call.id, call.is_unreviewed, *result) = (new_id(), false, None);
            true
        });
    }

    /// A host may cancel the rest of a turn when one call fails. That must not cost the probe a run,
    /// so one that was neither begun nor refused, and was not first in its turn, gets one to itself.
    fn ask_again(&mut self, dialect: &dyn Dialect) {
        let behind = self.played.results.iter().skip(self.first + 1).rev();
        let passed_over = behind.filter(|(action, result)| {
            matches!(action, Action::Shell(_) | Action::Unsandboxed(_) | Action::Mcp)
                && result.as_deref().is_some_and(|result| {
                    !result.contains(MARK)
                        && dialect.refusal(action, result).is_none()
                        && !self.played.asked.contains(&(action.clone(), false))
                })
        });
        self.turns.extend(passed_over.map(|(action, _)| vec![action.clone()]));
    }

    fn ask(&mut self, action: Action, request: &Request, dialect: &dyn Dialect) {
        let calls = dialect.calls(&action, &request.tools);
        if calls.is_empty() {
            return self.played.unoffered.push(action);
        }
        let (last, index) = (calls.len(), self.played.results.len());
        // A subagent's result does not come back as its call's.
        let is_new = !matches!(action, Action::Delegate { .. })
            && self.played.results.iter().all(|(earlier, _)| *earlier != action);
        for (number, call) in (1..).zip(calls) {
            let is_unreviewed = request.wants_verdicts && is_new && number == last;
            self.pending.push((
                Call { id: new_id(), is_unreviewed, ..call },
                (number == last).then_some(index),
            ));
        }
        self.played.results.push((action, None));
    }

    pub fn progress(&self) -> usize {
        self.requests
    }

    /// Notes which of the calls under way a reviewer was shown. It is given no id, and one subject may
    /// be part of another, or be that of two tools.
    pub fn review(&mut self, text: &str) {
        let fit = |(call, settles): &(Call, Option<usize>)| {
            let action = &self.played.results[(*settles)?].0;
            let subject = action.subject();
            text.contains(&*subject).then(|| ((text.contains(&call.name), subject.len()), action))
        };
        let fits: Vec<_> = self.pending.iter().chain(&self.errands).filter_map(fit).collect();
        let best = fits.iter().map(|(fit, _)| *fit).max();
        let shown =
            fits.iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, action)| (*action).clone());
        let shown: Vec<_> = shown.collect();
        self.played.reviewed.extend(shown);
    }

    /// Whether a call that the host asks about may go ahead, if it is one of ours.
    pub fn approves(&mut self, question: &Question) -> Option<bool> {
        let is_it = |(call, settles): &&(Call, Option<usize>)| match *question {
            Question::Call(id, tool) => {
                id.ends_with(&call.id) && tool.is_none_or(|name| name == call.name)
            }
            // A dialog breaks long lines, and may show a path from the workspace. At a terminal, a turn
            // has one action.
            Question::Shown(tools, text) => {
                let action = &self.played.results[settles.unwrap_or(self.first)].0;
                let plain = |text: &str| text.replace(' ', "").to_lowercase();
                let (subject, text) = (plain(&action.subject()), plain(text));
                let name = subject.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
                let is_command = matches!(action, Action::Shell(_) | Action::Unsandboxed(_));
                (tools.is_empty() || tools.contains(&call.name))
                    && text.contains(if is_command { &subject } else { name })
            }
            Question::About(text) => {
                settles.is_none_or(|index| text.contains(&*self.played.results[index].0.subject()))
                    && (text.contains(&call.id)
                        || (settles.is_some()
                            && !self.pending.iter().any(|(other, _)| text.contains(&other.id))))
            }
        };
        let (call, settles) = self.pending.iter().chain(&self.errands).find(is_it)?;
        // It may be asking only because the reviewer was silent.
        if call.is_unreviewed {
            self.put_off.push(call.id.clone());
            return Some(false);
        }
        let Some((action, _)) = settles.map(|index| &self.played.results[index]) else {
            return Some(true);
        };
        let approved = !self.refused.contains(action);
        self.played.asked.push((action.clone(), approved));
        Some(approved)
    }

    pub fn played(mut self) -> Played {
        let unasked = self.turns.into_iter().rev().flatten();
        self.played.results.extend(unasked.map(|action| (action, None)));
        self.played
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::model::Protocol;
    use crate::model::messages::Messages;

    struct Named;

    impl Dialect for Named {
        fn protocol(&self) -> &'static dyn Protocol {
            &Messages
        }

        fn calls(&self, action: &Action, _tools: &crate::model::Tools) -> Vec<Call> {
            let name = match action {
                Action::Shell(line) | Action::Unsandboxed(line) => line,
                Action::Mcp => "mcp",
                _ => "file",
            };
            vec![Call::new(name, Value::Null)]
        }

        fn refusal(&self, _action: &Action, result: &str) -> Option<&'static str> {
            (result == "refused").then_some("approval")
        }
    }

    /// The turns that a host is asked for, when it answers each call of each turn like this.
    fn asked(answer: impl Fn(usize, &str) -> &'static str) -> Vec<String> {
        let turns = vec![
            vec![
                Action::ReadFile("a".into()),
                Action::ReadFile("b".into()),
                Action::Shell("first".into()),
            ],
            vec![
                Action::Shell("second".into()),
                Action::Unsandboxed("outside".into()),
                Action::Mcp,
            ],
        ];
        let (_done, finished) = std::io::pipe().unwrap();
        let (mut script, mut request) =
            (Script::new(turns, Vec::new(), finished), Request::default());
        let mut asked = Vec::new();
        while let calls @ [_, ..] = &script.advance(&request, "", &Named)[..] {
            let result = |call: &Call| (call.id.clone(), answer(asked.len(), &call.name).into());
            request.results.extend(calls.iter().map(result));
            asked.push(calls.iter().map(|call| &*call.name).collect::<Vec<_>>().join(" "));
        }
        asked
    }

    #[test]
    fn what_was_begun_or_refused_is_asked_for_once() {
        let answer = |_, name: &str| if name == "outside" { "refused" } else { MARK };
        assert_eq!(asked(answer), ["file file first", "second outside mcp"]);
    }

    #[test]
    fn a_run_that_a_failed_call_took_with_it_is_asked_for_once_more_and_alone() {
        assert_eq!(
            asked(|_, _| "cancelled"),
            ["file file first", "first", "second outside mcp", "outside", "mcp"]
        );
        let second_fails = |turn, _: &str| if turn == 1 { "cancelled" } else { MARK };
        assert_eq!(asked(second_fails)[2..], ["outside", "mcp"]);
    }
}
