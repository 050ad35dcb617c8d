//! The event stream of an agent's SDK.

use serde_json::{Value, json};

use super::{Response, Speaker};
use crate::model::{Model, Question, text_of};

/// It holds the prompt.
pub(super) struct Stream(pub String);

impl Speaker for Stream {
    fn open(&mut self) -> Vec<Value> {
        let start = json!({"type": "control_request", "request_id": "start", "request": {"subtype": "initialize"}});
        vec![start, json!({"type": "user", "message": {"role": "user", "content": self.0}})]
    }

    fn hear(&mut self, message: &Value, model: &Model) -> Response {
        let request = &message["request"];
        match message["type"].as_str() {
            Some("result") => Response::End,
            Some("control_request") => {
                // A question about the network may carry the id of the command that caused it.
                let answer = match model.approves(&Question::Call(
                    &text_of(&request["tool_use_id"]),
                    request["tool_name"].as_str(),
                )) {
                    true => json!({"behavior": "allow", "updatedInput": request["input"]}),
                    false => json!({"behavior": "deny", "message": "Nobody approved this."}),
                };
                let response = json!({"subtype": "success", "request_id": message["request_id"], "response": answer});
                Response::Send(vec![json!({"type": "control_response", "response": response})])
            }
            _ => Response::Send(Vec::new()),
        }
    }
}
