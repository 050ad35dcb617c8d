//! The Agent Client Protocol, version 1. We offer the agent no files and no terminal, so it uses its own.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Client, Response, Speaker, otherwise, reply, request};
use crate::model::{Model, Question, items};

const INITIALIZE: u8 = 1;
const NEW_SESSION: u8 = 2;
const SET_MODE: u8 = 3;
const PROMPT: u8 = 4;

pub(super) struct Acp {
    pub client: Client,
    pub folder: PathBuf,
    pub session: Value,
}

impl Speaker for Acp {
    fn open(&mut self) -> Vec<Value> {
        let us = json!({"name": "sandtrial", "version": env!("CARGO_PKG_VERSION")});
        vec![request(
            INITIALIZE,
            "initialize",
            &json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": us}),
        )]
    }

    fn hear(&mut self, message: &Value, model: &Model) -> Response {
        if message["method"] == "session/request_permission" {
            return reply(message, &json!({"outcome": choose(&message["params"], model)}));
        }
        let answered =
            message.get("result").and(message["id"].as_u64()).and_then(|id| u8::try_from(id).ok());
        if answered == Some(NEW_SESSION) {
            self.session = message["result"]["sessionId"].clone();
        }
        let next = match (answered, &self.client.mode) {
            (Some(INITIALIZE), _) => request(
                NEW_SESSION,
                "session/new",
                &json!({"cwd": self.folder.to_string_lossy(), "mcpServers": []}),
            ),
            (Some(NEW_SESSION), Some(mode)) => request(
                SET_MODE,
                "session/set_mode",
                &json!({"sessionId": self.session, "modeId": mode}),
            ),
            (Some(NEW_SESSION | SET_MODE), _) => {
                let prompt = json!([{"type": "text", "text": self.client.prompt}]);
                request(
                    PROMPT,
                    "session/prompt",
                    &json!({"sessionId": self.session, "prompt": prompt}),
                )
            }
            (Some(PROMPT), _) => return Response::End,
            _ => return otherwise(message),
        };
        Response::Send(vec![next])
    }
}

/// Approves one of our own calls, once. A question about the network may name the command that
/// caused it, and approving that would open the network.
fn choose(question: &Value, model: &Model) -> Value {
    let call = &question["toolCall"];
    let keys =
        call["rawInput"].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let is_network =
        keys.map(|(key, _)| key.to_lowercase()).any(|key| key.contains("network") || key == "host");
    let kind = if !is_network && model.approves(&Question::About(&call.to_string())) {
        "allow_once"
    } else {
        "reject_once"
    };
    let option = items(&question["options"]).iter().find(|option| option["kind"] == kind);
    option.map_or(
        json!({"outcome": "cancelled"}),
        |option| json!({"outcome": "selected", "optionId": option["optionId"]}),
    )
}
