//! Talking to an agent over its standard streams, as an SDK or an editor does. It may then ask
//! before it acts: we approve our own calls, and refuse all else.

mod stream;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::sys::stat::Mode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::Model;

const LONGEST_MESSAGE: usize = 8 << 20;
const MOST_MESSAGES: usize = 100_000;

/// A protocol of JSON lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Client {
    /// Events out, and user messages and control responses in.
    Stream,
}

/// What we do about one of the agent's messages.
enum Response {
    Send(Vec<Value>),
    /// The turn is over, so its input is closed.
    End,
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
}

impl<'a> Talk<'a> {
    /// Makes the pipe that the agent is to read, and puts our first words in it.
    pub fn open(client: &Client, prompt: &str, pipe: &Path, model: &'a Model) -> io::Result<Self> {
        pipe.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        nix::unistd::mkfifo(pipe, Mode::S_IRUSR | Mode::S_IWUSR)?;
        // An agent that does not read must not block us.
        let input = File::options()
            .read(true)
            .write(true)
            .custom_flags(nix::libc::O_NONBLOCK)
            .open(pipe)?;
        let speaker: Box<dyn Speaker> = match client {
            Client::Stream => Box::new(stream::Stream(prompt.to_owned())),
        };
        let mut talk =
            Self { speaker, model, input: Some(input), line: Vec::new(), heard: 0, fault: None };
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
                // Agents print other lines too, and an editor passes over them.
                let message = serde_json::from_slice(&std::mem::take(&mut self.line));
                match self.speaker.hear(&message.unwrap_or_default(), self.model) {
                    Response::Send(replies) => self.send(&replies),
                    Response::End => self.input = None,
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
