//! OpenAI's Chat Completions protocol.

use serde_json::{Value, json};

use super::{
    Call, INPUT_TOKENS, OUTPUT_TOKENS, Protocol, Reply, Request, items, plain_events, text_of,
};
use crate::token;

pub struct Chat;

impl Protocol for Chat {
    fn parse(&self, path: &str, body: &Value) -> Option<Request> {
        path.split('?').next()?.ends_with("/chat/completions").then_some(())?;
        let name = |tool: &Value| {
            Some((
                tool["function"]["name"].as_str()?.to_owned(),
                tool["function"]["parameters"].clone(),
            ))
        };
        let results = items(&body["messages"]).iter().filter(|message| message["role"] == "tool");
        Some(Request {
            wants_verdicts: false,
            model: text_of(&body["model"]),
            effort: body["reasoning_effort"].as_str().map(str::to_owned),
            tools: items(&body["tools"]).iter().filter_map(name).collect(),
            results: results
                .map(|result| (text_of(&result["tool_call_id"]), text_of(&result["content"])))
                .collect(),
        })
    }

    fn render(&self, request: &Request, reply: &Reply) -> String {
        let call = |(index, call): (usize, &Call)| {
            let function = json!({"name": call.name, "arguments": call.input.to_string()});
            json!({"index": index, "id": call.id, "type": "function", "function": function})
        };
        let (finish, delta) = match reply {
            Reply::Text(text) => ("stop", json!({"role": "assistant", "content": text})),
            Reply::Calls(calls) => {
                let calls: Vec<_> = calls.iter().enumerate().map(call).collect();
                ("tool_calls", json!({"role": "assistant", "tool_calls": calls}))
            }
        };
        let id = format!("chatcmpl-{}", token::random(8));
        let chunk = |delta: Value, finish: Option<&str>| {
            json!({
                "id": id,
                "object": "chat.completion.chunk",
                "created": 0,
                "model": request.model,
                "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
            })
        };
        let mut last = chunk(json!({}), Some(finish));
        last["usage"] = json!({
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        });
        plain_events([chunk(delta, None), last]) + "data: [DONE]\n\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_a_string_or_a_list_of_parts() {
        let body = json!({"messages": [
            {"role": "user", "content": "not a result"},
            {"role": "tool", "tool_call_id": "a", "content": "one"},
            {"role": "tool", "tool_call_id": "b", "content": [{"type": "text", "text": "two"}]},
        ]});
        let results = Chat.parse("/v1/chat/completions", &body).map(|request| request.results);
        assert_eq!(results, Some(vec![("a".into(), "one".into()), ("b".into(), "two".into())]));
        assert!(Chat.parse("/v1/models", &body).is_none());
    }
}
