//! The protocol of an agent's own server for editors: threads, turns, and questions about items.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Response, Speaker, otherwise, reply, request};
use crate::model::{Model, Question, text_of};

const INITIALIZE: u8 = 1;
const THREAD: u8 = 2;
const TURN: u8 = 3;

pub(super) struct AppServer {
    pub prompt: String,
    pub folder: PathBuf,
}

impl Speaker for AppServer {
    fn open(&mut self) -> Vec<Value> {
        vec![request(
            INITIALIZE,
            "initialize",
            &json!({"clientInfo": {"name": "sandtrial", "version": env!("CARGO_PKG_VERSION")}}),
        )]
    }

    fn hear(&mut self, message: &Value, model: &Model) -> Response {
        let (params, answered) =
            (&message["params"], message.get("result").and(message["id"].as_u64()));
        match (message["method"].as_str(), answered.and_then(|id| u8::try_from(id).ok())) {
            (
                Some("item/commandExecution/requestApproval" | "item/fileChange/requestApproval"),
                _,
            ) => {
                // A question about the network carries the id of the command that caused it.
                let approves = params["networkApprovalContext"].is_null()
                    && model.approves(&Question::Call(&text_of(&params["itemId"]), None));
                reply(message, &json!({"decision": if approves { "accept" } else { "decline" }}))
            }
            (None, Some(INITIALIZE)) => Response::Send(vec![
                json!({"method": "initialized"}),
                request(THREAD, "thread/start", &json!({"cwd": self.folder.to_string_lossy()})),
            ]),
            (None, Some(THREAD)) => {
                let turn = json!({"threadId": message["result"]["thread"]["id"], "input": [{"type": "text", "text": self.prompt}]});
                Response::Send(vec![request(TURN, "turn/start", &turn)])
            }
            (None, Some(TURN)) => Response::Send(Vec::new()),
            _ => otherwise(message),
        }
    }
}
