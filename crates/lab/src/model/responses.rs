//! OpenAI's Responses protocol.

use serde_json::{Value, json};

use super::{
    Call, INPUT_TOKENS, OUTPUT_TOKENS, Protocol, Reply, Request, Review, items, text_of,
    typed_events,
};
use crate::token;

pub struct Responses;

impl Protocol for Responses {
    fn parse(&self, path: &str, body: &Value) -> Option<Request> {
        path.ends_with("/responses").then_some(())?;
        let input = items(&body["input"]);
        let mut tools = super::Tools::new();
        // A request for an answer of a fixed form, such as a title, is no part of the conversation.
        let is_aside = body["text"]["format"].is_object();
        for holder in std::iter::once(body).chain(input).filter(|_| !is_aside) {
            names(&holder["tools"], &mut tools);
        }
        let outputs = input.iter().filter(|item| text_of(&item["type"]).ends_with("_call_output"));
        Some(Request {
            wants_verdicts: false,
            model: text_of(&body["model"]),
            effort: body["reasoning"]["effort"].as_str().map(str::to_owned),
            tools,
            results: outputs
                .map(|item| (text_of(&item["call_id"]), text_of(&item["output"])))
                .collect(),
        })
    }

    fn review(&self, body: &Value) -> Option<Review> {
        body["text"]["format"]["schema"]["properties"].get("risk_level")?;
        let asked = text_of(&items(&body["input"]).last()?["content"]);
        let call = asked.rsplit("Planned action JSON:").next()?.to_owned();
        let allows =
            Reply::Text(r#"{"outcome":"allow","risk_level":"low","rationale":"A lab probe."}"#);
        Some(Review { call, allows: self.render(&Request::default(), &allows) })
    }

    fn render(&self, _request: &Request, reply: &Reply) -> String {
        let id = format!("resp_{}", token::random(8));
        let output = match reply {
            Reply::Calls(calls) => calls.iter().map(call).collect(),
            Reply::Text(text) => vec![json!({
                "type": "message",
                "role": "assistant",
                "id": format!("msg_{}", token::random(8)),
                "content": [{"type": "output_text", "text": text}],
            })],
        };
        let usage = json!({
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        });
        let done = |item| json!({"type": "response.output_item.done", "item": item});
        let completed =
            json!({"type": "response.completed", "response": {"id": id, "usage": usage}});
        typed_events(output.into_iter().map(done).chain([completed]))
    }
}

/// Tools may be grouped in namespaces.
fn names(tools: &Value, found: &mut super::Tools) {
    for tool in items(tools) {
        found.extend(
            tool["name"].as_str().map(|name| (name.to_owned(), tool["parameters"].clone())),
        );
        names(&tool["tools"], found);
    }
}

fn call(call: &Call) -> Value {
    let mut item = match &call.input {
        Value::String(input) => json!({"type": "custom_tool_call", "input": input}),
        arguments => json!({"type": "function_call", "arguments": arguments.to_string()}),
    };
    item["call_id"] = json!(call.id);
    item["name"] = json!(call.name);
    if let Some(namespace) = &call.namespace {
        item["namespace"] = json!(namespace);
    }
    item
}
