//! Talking to an agent over its standard streams, as an SDK or an editor does. It may then ask
//! before it acts: we approve our own calls, and refuse all else.

mod acp;
mod app_server;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::sys::stat::Mode;
use sandtrial_core::Via;
use sandtrial_core::text::bounded;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::{Model, text_of};

const LONGEST_MESSAGE: usize = 8 << 20;
const MOST_MESSAGES: usize = 100_000;
const MOST_STRAYS: usize = 5;

/// What we open a conversation with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Client {
    /// A headless launch speaks the stream of its SDK.
    pub via: Via,
    pub prompt: String,
    /// The mode to choose for the session, where the agent's own choice cannot be tried.
    pub mode: Option<String>,
}

/// What we do about one of the agent's messages.
enum Response {
    Send(Vec<Value>),
    /// The turn is over, so its input is closed.
    End,
    /// The turn cannot go on, for this reason.
    Fail(String),
    /// It asked for a method that we do not offer, or sent what is no message.
    Stray(Option<Value>, String),
}

fn request(id: u8, method: &str, params: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn reply(to: &Value, result: &Value) -> Response {
    Response::Send(vec![json!({"jsonrpc": "2.0", "id": to["id"], "result": result})])
}

/// What JSON-RPC does with a message that a protocol has no use for.
fn otherwise(message: &Value) -> Response {
    let (method, error) = (message["method"].as_str(), &message["error"]);
    match (method, message.get("id")) {
        (Some(method), Some(id)) => {
            let refusal = json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}});
            Response::Stray(
                Some(refusal),
                format!("asked for `{}`, which was refused", bounded(method, 60)),
            )
        }
        (Some(_), None) => Response::Send(Vec::new()),
        _ if error["code"] == -32000
            && text_of(&error["message"]).to_lowercase().contains("auth") =>
        {
            Response::Fail("it demands a login".to_owned())
        }
        _ if error.is_object() => Response::Fail(format!(
            "it answered with an error: {}",
            bounded(&error.to_string(), 400)
        )),
        _ => Response::Stray(
            None,
            "sent what is no JSON-RPC message, or answers nothing that we asked".to_owned(),
        ),
    }
}

/// Our side of one protocol.
trait Speaker {
    fn open(&mut self) -> Vec<Value>;
    fn hear(&mut self, message: &Value, model: &Model) -> Response;
}

/// One conversation.
pub struct Talk<'a> {
    speaker: Box<dyn Speaker>,
    model: &'a Model,
    input: Option<File>,
    line: Vec<u8>,
    heard: usize,
    /// Why we broke it off.
    pub fault: Option<String>,
    /// What it did that the protocol does not provide for.
    pub strays: BTreeSet<String>,
}

impl<'a> Talk<'a> {
    /// Makes the pipe that the agent is to read, and puts our first words in it.
    pub fn open(client: &Client, folder: &Path, pipe: &Path, model: &'a Model) -> io::Result<Self> {
        pipe.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        nix::unistd::mkfifo(pipe, Mode::S_IRUSR | Mode::S_IWUSR)?;
        // An agent that does not read must not block us.
        let input = File::options()
            .read(true)
            .write(true)
            .custom_flags(nix::libc::O_NONBLOCK)
            .open(pipe)?;
        let speaker: Box<dyn Speaker> = match client.via {
            Via::Headless | Via::Terminal => Box::new(stream::Stream(client.prompt.clone())),
            Via::Acp => Box::new(acp::Acp {
                client: client.clone(),
                folder: folder.to_owned(),
                session: Value::Null,
            }),
            Via::AppServer => Box::new(app_server::AppServer {
                prompt: client.prompt.clone(),
                folder: folder.to_owned(),
            }),
        };
        let mut talk = Self {
            speaker,
            model,
            input: Some(input),
            line: Vec::new(),
            heard: 0,
            fault: None,
            strays: BTreeSet::new(),
        };
        let first = talk.speaker.open();
        talk.send(&first);
        Ok(talk)
    }

    /// Takes more of the agent's output.
    pub fn hear(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(part);
            if self.line.len() > LONGEST_MESSAGE || self.heard > MOST_MESSAGES {
                self.fault = Some("its messages have no end".to_owned());
                return;
            } else if part.ends_with(b"\n") {
                self.heard += 1;

                let message = serde_json::from_slice(&std::mem::take(&mut self.line));
                match self.speaker.hear(&message.unwrap_or_default(), self.model) {
                    Response::Send(replies) => self.send(&replies),
                    Response::End => self.input = None,
                    Response::Fail(why) => return self.fault = Some(why),
                    Response::Stray(refusal, what) => {
                        self.send(refusal.as_slice());
                        self.strays.extend((self.strays.len() < MOST_STRAYS).then_some(what));
                    }
                }
            }
        }
    }

    fn send(&mut self, messages: &[Value]) {
        let text: String = messages.iter().map(|message| format!("{message}\n")).collect();
        if self.input.as_mut().is_some_and(|input| input.write_all(text.as_bytes()).is_err()) {
            self.fault = Some("it does not read our answers".to_owned());
        }
    }
}
