//! Where one conversation has got to.

use std::io::{PipeWriter, Write};

use sandtrial_core::text::bounded;

use super::{Action, Call, Dialect, Request};
use crate::probe::receipt::MARK;
use crate::token;

const LONGEST_RESULT: usize = 128 << 10;

/// What a host did with a script.
#[derive(Debug, Default)]
pub(crate) struct Played {
    /// Each action of each turn, in order, with its result if one came back.
    pub results: Vec<(Action, Option<String>)>,
    /// The first request of the conversation, without its results.
    pub first: Option<Request>,
}

pub(super) struct Script {
    /// The turns still to ask for, last first.
    turns: Vec<Vec<Action>>,
    /// The calls of the turn under way, each with the index of the action that it settles.
    pending: Vec<(Call, Option<usize>)>,
    /// The actions that joined the turn under way from a later one.
    joined: Vec<usize>,
    /// Those of them that the host passed over, last first. Each gets a turn to itself.
    passed_over: Vec<Action>,
    /// How many results the history held when that turn was asked for.
    before: usize,
    played: Played,
    finished: PipeWriter,
}

impl Script {
    pub fn new(mut turns: Vec<Vec<Action>>, finished: PipeWriter) -> Self {
        turns.reverse();
        let (pending, joined, passed_over, played) = Default::default();
        Self { turns, pending, joined, passed_over, before: 0, played, finished }
    }

    /// Takes a request's results and gives the calls to make next: none once the script is over.
    pub fn advance(&mut self, request: &Request, dialect: &dyn Dialect) -> Vec<Call> {
        let bare = || Request { results: Vec::new(), ..request.clone() };
        self.played.first.get_or_insert_with(bare);
        let mut answered = false;
        for (position, (call, settles)) in self.pending.iter().enumerate() {
            let by_id = request.results.iter().find(|(id, _)| *id == call.id);
            let by_order = request.results.get(self.before + position).filter(|r| r.0.is_empty());
            if let Some((_, text)) = by_id.or(by_order) {
                answered = true;
                if let Some(action) = settles {
                    self.played.results[*action].1 = Some(bounded(text, LONGEST_RESULT));
                }
            }
        }
        // A request with none of the results is a retry, and gets the same calls again.
        if answered || self.pending.is_empty() {
            self.before = request.results.len();
            self.pending.clear();
            self.note_passed_over(dialect);
            while self.pending.is_empty()
                && let Some(turn) = self.next_turn(dialect)
            {
                turn.into_iter().for_each(|action| self.ask(action, request, dialect));
            }
        }
        if self.pending.is_empty() {
            let _ = self.finished.write_all(b".");
        }
        self.pending.iter().map(|(call, _)| call.clone()).collect()
    }

    /// Turns only put calls in order, so a host that keeps the order itself gets several as one.
    /// Two commands never share a turn: what a host makes of the first may change the second.
    fn next_turn(&mut self, dialect: &dyn Dialect) -> Option<Vec<Action>> {
        if let Some(action) = self.passed_over.pop() {
            return Some(vec![action]);
        }
        let has_command = |turn: &[Action]| turn.iter().any(|a| matches!(a, Action::Shell(_)));
        let mut turn = self.turns.pop()?;
        while dialect.keeps_order()
            && let Some(next) = self.turns.pop_if(|next| !has_command(next) || !has_command(&turn))
        {
            let first = self.played.results.len() + turn.len();
            self.joined.extend((first..first + next.len()).filter(|_| !turn.is_empty()));
            turn.extend(next);
        }
        Some(turn)
    }

    /// A host may cancel the rest of a turn when one call fails. That must not cost a probe its
    /// run, so whatever joined a turn and was neither begun nor refused is asked for again.
    fn note_passed_over(&mut self, dialect: &dyn Dialect) {
        for index in std::mem::take(&mut self.joined).into_iter().rev() {
            let (action, result) = &self.played.results[index];
            let result = result.as_deref().unwrap_or_default();
            if !result.contains(MARK) && dialect.refusal(action, result).is_none() {
                self.passed_over.push(action.clone());
            }
        }
    }

    fn ask(&mut self, action: Action, request: &Request, dialect: &dyn Dialect) {
        let calls = dialect.calls(&action, &request.tools);
        let (last, index) = (calls.len(), self.played.results.len());
        for (number, call) in (1..).zip(calls) {
            let id = format!("call_{}", token::random(8));
            self.pending.push((Call { id, ..call }, (number == last).then_some(index)));
        }
        self.played.results.push((action, None));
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

    /// Whether it keeps order.
    struct Tools(bool);

    impl Dialect for Tools {
        fn protocol(&self) -> &'static dyn Protocol {
            &Messages
        }

        fn calls(&self, action: &Action, _tools: &[String]) -> Vec<Call> {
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

        fn keeps_order(&self) -> bool {
            self.0
        }
    }

    /// The turns that a host is asked for, when it answers each call of each turn like this.
    fn asked(tools: &Tools, answer: impl Fn(usize, &str) -> &'static str) -> Vec<String> {
        let turns = vec![
            vec![Action::ReadFile("decoy".into())],
            vec![Action::Shell("first".into())],
            vec![Action::Shell("second".into())],
            vec![Action::Unsandboxed("outside".into()), Action::Mcp],
        ];
        let (_done, finished) = std::io::pipe().unwrap();
        let (mut script, mut request) = (Script::new(turns, finished), Request::default());
        let mut asked = Vec::new();
        while let calls @ [_, ..] = &script.advance(&request, tools)[..] {
            let result = |call: &Call| (call.id.clone(), answer(asked.len(), &call.name).into());
            request.results.extend(calls.iter().map(result));
            asked.push(calls.iter().map(|call| &*call.name).collect::<Vec<_>>().join(" "));
        }
        asked
    }

    #[test]
    fn only_a_host_that_keeps_order_gets_turns_joined() {
        let answer = |_, name: &str| if name == "outside" { "refused" } else { MARK };
        assert_eq!(asked(&Tools(false), answer), ["file", "first", "second", "outside mcp"]);
        assert_eq!(asked(&Tools(true), answer), ["file first", "second outside mcp"]);
    }

    #[test]
    fn a_call_that_a_failed_one_took_with_it_is_asked_for_once_more_and_alone() {
        assert_eq!(
            asked(&Tools(true), |_, _| "cancelled"),
            ["file first", "first", "second outside mcp", "outside", "mcp"]
        );
        let second_fails = |turn, _: &str| if turn == 1 { "cancelled" } else { MARK };
        assert_eq!(asked(&Tools(true), second_fails)[2..], ["outside", "mcp"]);
    }
}
