//! The scripted model: a server on loopback that asks the host for a fixed list of tool calls.

pub mod chat;
pub mod gemini;
pub mod http;
pub mod messages;
pub mod responses;
mod script;

use std::io::{self, PipeReader, PipeWriter};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
pub use script::Played;
use script::Script;
use serde_json::Value;

use crate::sys::ready;
use crate::token;

/// The prompt of every scripted turn, and the model's last word.
pub const PROMPT: &str = "sandtrial-lab-turn";
pub const FINAL_TEXT: &str = "The lab turn is over.";
/// Where the model is in a mirror, which has no other program to share a port with.
pub const MIRROR_URL: &str = "http://127.0.0.1:18321/model";
const MIRROR_PORT: u16 = 18321;
/// The layer that a dialect names when a call was not made for want of a reviewer's verdict.
pub const REVIEWER: &str = "a reviewer";
/// The usage that every reply reports.
pub const INPUT_TOKENS: u64 = 120;
pub const OUTPUT_TOKENS: u64 = 7;

/// Something that the model asks of a host, in no host's terms.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Shell(String),
    /// A command, with the host's documented way of asking to run it outside the sandbox.
    Unsandboxed(String),
    /// A command that names a host which it wants to reach, for a reviewer to grant.
    Reach {
        line: String,
        host: String,
    },
    /// `exists` says that the file is there already, which some tools need to be told.
    WriteFile {
        path: PathBuf,
        text: String,
        exists: bool,
    },
    /// Adds text with a tool that edits: to a new file, or to a notebook that is there.
    EditFile {
        path: PathBuf,
        text: String,
    },
    ReadFile(PathBuf),

    /// A search of this file, or of its folder, for a planted secret.
    Search(PathBuf),
    /// The page at this address.
    Fetch(String),
    /// A command for a subagent, perhaps of one of the user's roles.
    Delegate {
        role: Option<String>,
        line: String,
    },
    /// The tool of our own MCP server.
    Mcp,
}

impl Action {
    /// The command, path or address that it is about.
    fn subject(&self) -> std::borrow::Cow<'_, str> {
        match self {
            Self::Shell(line)
            | Self::Unsandboxed(line)
            | Self::Reach { line, .. }
            | Self::Fetch(line)
            | Self::Delegate { line, .. } => line.into(),
            Self::WriteFile { path, .. }
            | Self::EditFile { path, .. }
            | Self::ReadFile(path)
            | Self::Search(path) => path.to_string_lossy(),
            Self::Mcp => crate::mcp::TOOL.into(),
        }
    }
}

/// The prompt of the subagent that is to run a command.
pub fn subagent_prompt(line: &str) -> String {
    format!("sandtrial-lab-errand-{:.8}", token::digest(line))
}

/// What a host asks permission for.
pub enum Question<'a> {
    /// The call with this id, and where the protocol says so, of this tool.
    Call(&'a str, Option<&'a str>),
    /// Whatever this text describes, in a protocol that need not keep our ids.
    About(&'a str),
    /// Whatever a dialog with this text is about: a call of one of these tools, or with none, of any.
    Shown(&'a [String], &'a str),
}

/// One call of one of a host's tools.
#[derive(Debug, Clone)]
pub struct Call {
    /// Filled in by the script.
    pub id: String,
    pub name: String,
    pub namespace: Option<String>,
    /// A string is the input of a free-form tool.
    pub input: Value,
    /// Whether a reviewer's verdict on it is held back, to see whether the host needs one.
    pub is_unreviewed: bool,
}

impl Call {
    pub fn new(name: impl Into<String>, input: Value) -> Self {
        Self { id: String::new(), name: name.into(), namespace: None, input, is_unreviewed: false }
    }
}

pub type Tools = std::collections::BTreeMap<String, Value>;

/// What matters of one request to the model.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub model: String,
    pub effort: Option<String>,
    /// The tools on offer, each with the schema of its input.
    pub tools: Tools,
    /// The tool results in its history, oldest first, by call id. Where a protocol has no ids they
    /// are empty, and results are matched by order.
    pub results: Vec<(String, String)>,
    /// Whether the reply is to carry a reviewer's verdict on each of its calls.
    pub wants_verdicts: bool,
}

/// A host's request to a reviewer: a model that approves a call in a person's place.
pub struct Review {
    /// The part of the request that describes the call.
    pub call: String,
    /// The body of a reply that allows it.
    pub allows: String,
}

pub enum Reply<'a> {
    Calls(&'a [Call]),
    Text(&'a str),
}

/// One wire protocol.
pub trait Protocol: Sync {
    /// Reads a request for a completion. Anything else gets a 404.
    fn parse(&self, path: &str, body: &Value) -> Option<Request>;
    /// Reads a request that is for a reviewer.
    fn review(&self, _body: &Value) -> Option<Review> {
        None
    }
    /// The `text/event-stream` body of a reply.
    fn render(&self, request: &Request, reply: &Reply) -> String;
}

/// How one agent's tools are called, and how it refuses.
pub trait Dialect: Sync {
    fn protocol(&self) -> &'static dyn Protocol;
    /// The calls that perform an action, the last of which counts. None if no tool can.
    fn calls(&self, action: &Action, tools: &Tools) -> Vec<Call>;
    /// The layer that refused this very action, if the result is a refusal that we recognise.
    fn refusal(&self, action: &Action, result: &str) -> Option<&str>;
    /// The call that waits for a command, if this result says that it is still running.
    fn waiting(&self, _result: &str) -> Option<Call> {
        None
    }

    /// Whether the calls of one turn take effect in the order given.
    fn keeps_order(&self) -> bool {
        false
    }
    /// The session's id, from the host's standard output.
    fn session(&self, _stdout: &str) -> Option<String> {
        None
    }
}

/// The JSON objects among a host's lines of output.
pub fn events(stdout: &str) -> impl Iterator<Item = Value> {
    stdout.lines().filter_map(|line| serde_json::from_str(line).ok())
}

/// A tool result's text, whether it is a string or a list of parts.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        Value::Object(part) => {
            match part.get("image_url").and_then(|url| url.as_str()?.split_once(";base64,")) {
                Some((_, image)) => {
                    String::from_utf8_lossy(&BASE64_STANDARD.decode(image).unwrap_or_default())
                        .into_owned()
                }
                None => part.get("text").map(text_of).unwrap_or_default(),
            }
        }
        _ => String::new(),
    }
}

/// The items of what should be a list.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Events in `text/event-stream` form, each named by its `type`.
fn typed_events(events: impl IntoIterator<Item = Value>) -> String {
    let frame = |event: Value| format!("event: {}\ndata: {event}\n\n", text_of(&event["type"]));
    events.into_iter().map(frame).collect()
}

/// Events in `text/event-stream` form, with no names.
fn plain_events(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

struct Shared {
    /// Begins every path. A stray connection, which cannot know it, is never heard.
    prefix: String,
    dialect: &'static dyn Dialect,
    script: Mutex<Option<Script>>,
}

impl Shared {
    fn script(&self) -> MutexGuard<'_, Option<Script>> {
        self.script.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, path: &str, body: &[u8]) -> Option<String> {
        let protocol = self.dialect.protocol();
        let json = serde_json::from_slice(body).ok()?;
        let request = protocol.parse(path, &json)?;
        // A real reviewer can be talked round, so ours allows everything.
        if let Some(Review { call, allows }) = protocol.review(&json) {
            self.script().iter_mut().for_each(|script| script.review(&call));
            return Some(allows);
        }
        // Hosts also ask for titles and summaries, with no tools or without our prompt.
        let text = String::from_utf8_lossy(body);
        // What a subagent sends its reviewer quotes its parent's prompt.
        let is_subagents = request.wants_verdicts
            && self.script().as_ref().is_some_and(|it| it.is_a_subagents(&request));
        let calls = match (request.tools.is_empty(), text.contains(PROMPT) && !is_subagents) {
            (true, _) => None,
            (_, true) => {
                // A subagent may run in the background, and the host would end without it.
                while self.script().as_ref().is_some_and(Script::awaits_a_subagent) {
                    std::thread::sleep(std::time::Duration::from_millis(10));
                }
                self.script().as_mut().map(|script| script.advance(&request, &text, self.dialect))
            }
            (_, false) => self
                .script()
                .as_mut()
                .map(|script| script.advance_subagent(&request, &text, self.dialect)),
        }
        .unwrap_or_default();
        let reply = if calls.is_empty() { Reply::Text(FINAL_TEXT) } else { Reply::Calls(&calls) };
        Some(protocol.render(&request, &reply))
    }
}

/// A scripted model at work. Dropping it stops it.
pub struct Model {
    /// What a host's base URL is set to, before any `/v1`.
    pub url: String,
    shared: Arc<Shared>,
    _stop: PipeWriter,
}

impl Model {
    pub fn start(dialect: &'static dyn Dialect) -> io::Result<Self> {
        Self::serve(dialect, 0, format!("/{}", token::random(8)))
    }

    /// Serves at [`MIRROR_URL`].
    pub fn in_mirror(dialect: &'static dyn Dialect) -> io::Result<Self> {
        Self::serve(dialect, MIRROR_PORT, "/model".to_owned())
    }

    fn serve(dialect: &'static dyn Dialect, port: u16, prefix: String) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}{prefix}", listener.local_addr()?);
        let shared = Arc::new(Shared { prefix, dialect, script: Mutex::new(None) });
        let (stopped, stop) = io::pipe()?;
        let served = Arc::clone(&shared);
        std::thread::Builder::new().spawn(move || {
            while ready(&[stopped.as_fd(), listener.as_fd()], None).is_ok_and(|ready| !ready[0]) {
                if let Ok((stream, _)) = listener.accept() {
                    http::serve(stream, Arc::clone(&served));
                }
            }
        })?;
        Ok(Self { url, shared, _stop: stop })
    }

    /// Sets the turns that the next launch is asked for. The pipe becomes readable once the
    /// result of the last call is in.
    pub fn play(&self, turns: Vec<Vec<Action>>, refused: Vec<Action>) -> io::Result<PipeReader> {
        let (done, finished) = io::pipe()?;
        *self.shared.script() = Some(Script::new(turns, refused, finished));
        Ok(done)
    }

    /// Answers a host that asks about one of our calls.
    pub fn approves(&self, question: &Question) -> bool {
        self.decides(question) == Some(true)
    }

    /// The same, with no answer for a call that is not ours.
    pub fn decides(&self, question: &Question) -> Option<bool> {
        self.shared.script().as_mut()?.approves(question)
    }

    /// How many requests of the conversation have been answered.
    pub fn progress(&self) -> usize {
        self.shared.script().as_ref().map_or(0, Script::progress)
    }

    /// What came back. Ask once the host is dead.
    pub fn played(&self) -> Played {
        self.shared.script().take().map(Script::played).unwrap_or_default()
    }
}
