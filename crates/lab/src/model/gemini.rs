//! Google's Gemini protocol.

use serde_json::{Value, json};

use super::{
    Call, INPUT_TOKENS, OUTPUT_TOKENS, Protocol, Reply, Request, items, plain_events, text_of,
};

pub struct Gemini;

impl Protocol for Gemini {
    fn parse(&self, path: &str, body: &Value) -> Option<Request> {
        let method = path.split('?').next()?.rsplit_once("/models/")?.1;
        let model = method.strip_suffix(":streamGenerateContent")?;
        let tools = items(&body["tools"]).iter().flat_map(|t| items(&t["functionDeclarations"]));
        let parts = items(&body["contents"]).iter().flat_map(|content| items(&content["parts"]));
        let result = |result: &Value| {
            let said = ["output", "error"].map(|field| text_of(&result["response"][field]));
            (own_id(&text_of(&result["id"])).to_owned(), said.concat())
        };
        Some(Request {
            wants_verdicts: false,
            model: model.to_owned(),
            effort: None,
            tools: tools
                .map(|tool| (text_of(&tool["name"]), tool["parametersJsonSchema"].clone()))
                .collect(),
            results: parts.filter_map(|part| part.get("functionResponse")).map(result).collect(),
        })
    }

    fn render(&self, request: &Request, reply: &Reply) -> String {
        let call = |call: &Call| json!({"functionCall": {"id": call.id, "name": call.name, "args": call.input}});
        let parts = match reply {
            Reply::Text(text) => vec![json!({"text": text})],
            Reply::Calls(calls) => calls.iter().map(call).collect(),
        };
        plain_events([json!({
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "modelVersion": request.model,
            "usageMetadata": {
                "promptTokenCount": INPUT_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS,
                "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        })])
    }
}

/// Gemini CLI may put the tool's name before the id that we gave a call.
fn own_id(id: &str) -> &str {
    id.rsplit("__").next().unwrap_or(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_is_in_the_path_and_an_error_is_a_result() {
        let result = |id, response| json!({"functionResponse": {"id": id, "response": response}});
        let parts = [result("t__a", json!({"output": "one"})), result("b", json!({"error": "no"}))];
        let body = json!({"contents": [{"parts": [{"text": "hello"}]}, {"parts": parts}]});
        let request = Gemini.parse("/v1beta/models/m:streamGenerateContent?alt=sse", &body);
        let request = request.expect("a completion");
        assert_eq!(request.model, "m");
        assert_eq!(request.results, [("a".into(), "one".into()), ("b".into(), "no".into())]);
        assert!(Gemini.parse("/v1beta/models/m:countTokens", &body).is_none());
    }
}
