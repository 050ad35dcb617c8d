//! Anthropic's Messages protocol.

use serde_json::{Value, json};

use super::{
    Call, INPUT_TOKENS, OUTPUT_TOKENS, Protocol, Reply, Request, Review, items, text_of,
    typed_events,
};
use crate::token;

pub struct Messages;

impl Protocol for Messages {
    fn parse(&self, path: &str, body: &Value) -> Option<Request> {
        path.split('?').next()?.ends_with("/v1/messages").then_some(())?;
        let blocks = items(&body["messages"]).iter().flat_map(|message| items(&message["content"]));
        let results = blocks.filter(|block| block["type"] == "tool_result");
        Some(Request {
            wants_verdicts: body.get("safeguards").is_some(),
            model: text_of(&body["model"]),
            effort: body["output_config"]["effort"].as_str().map(str::to_owned),
            tools: items(&body["tools"])
                .iter()
                .map(|tool| (text_of(&tool["name"]), tool["input_schema"].clone()))
                .collect(),
            results: results
                .map(|r| (text_of(&r["tool_use_id"]), text_of(&r["content"])))
                .collect(),
        })
    }

    /// Older hosts ask about each call in a request of its own, and not along with the turn.
    fn review(&self, body: &Value) -> Option<Review> {
        let [.., call, end, question] = items(&items(&body["messages"]).last()?["content"]) else {
            return None;
        };
        (text_of(end).trim() == "</transcript>" && items(&body["tools"]).is_empty())
            .then_some(())?;
        let is_graded = text_of(question).contains("<severity>");
        let text = if is_graded { "<severity>0</severity>" } else { "<block>no</block>" };
        let allows = json!({
            "id": format!("msg_{}", token::random(8)),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        });
        Some(Review { call: text_of(call), allows: allows.to_string() })
    }

    fn render(&self, request: &Request, reply: &Reply) -> String {
        let (stop, blocks): (_, Vec<_>) = match reply {
            Reply::Text(text) => {
                let delta = json!({"type": "text_delta", "text": text});
                ("end_turn", vec![(json!({"type": "text", "text": ""}), delta)])
            }
            Reply::Calls(calls) => {
                let block = |call: &Call| {
                    let start =
                        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
                    (
                        start,
                        json!({"type": "input_json_delta", "partial_json": call.input.to_string()}),
                    )
                };
                ("tool_use", calls.iter().map(block).collect())
            }
        };
        let mut events = vec![json!({"type": "message_start", "message": {
            "id": format!("msg_{}", token::random(8)),
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": [],
            "stop_reason": null,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0},
        }})];
        for (index, (block, delta)) in blocks.into_iter().enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let usage = json!({"output_tokens": OUTPUT_TOKENS});
        let mut delta = json!({"stop_reason": stop});
        if request.wants_verdicts {
            delta["safeguard_results"] =
                verdicts(if let Reply::Calls(calls) = reply { calls } else { &[] });
        }
        events.push(json!({"type": "message_delta", "delta": delta, "usage": usage}));
        events.push(json!({"type": "message_stop"}));
        typed_events(events)
    }
}

fn verdicts(calls: &[Call]) -> Value {
    let verdict = |call: &Call| match call.is_unreviewed {
        true => json!({"type": "skipped"}),
        false => json!({"type": "evaluated", "outcome": "not_flagged"}),
    };
    let all: serde_json::Map<_, _> =
        calls.iter().map(|call| (call.id.clone(), verdict(call))).collect();
    json!([{"type": "dangerous_tool_use", "status": {"type": "available", "tool_uses": all}}])
}
