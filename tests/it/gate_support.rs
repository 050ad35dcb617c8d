//! What the gate's tests share: stand-in hosts, a model for real launches, and the store.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::common::{Ran, User};

pub const CODEX: &str = "codex";
pub const CLAUDE: &str = "claude";
pub const SRT: &str = "srt";
pub const STORE: &str = "~/.local/state/sandtrial/attestations";
pub const FILESYSTEM: &str = "filesystemPolicyProjection";

/// Every file among a host's records.
pub fn records(user: &User, host: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(user.at(STORE).join(host)).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// What `attestations` lists, with the rest of a line of shell.
pub fn listed(user: &User, rest: &str) -> Vec<Value> {
    let ran = user.sh(&format!("sandtrial attestations --format json {rest}"));
    ran.exits(0).json["records"].as_array().unwrap().clone()
}

/// A dimension's row, as `observed verdict basis`.
#[track_caller]
pub fn row(ran: &Ran, dimension: &str) -> String {
    let mut rows = ran.json["rows"].as_array().into_iter().flatten();
    let row = rows.find(|row| row["dimension"] == dimension);
    let row = row.unwrap_or_else(|| panic!("no row for {dimension}\n{ran}"));
    ["observed", "verdict", "basis"].map(|field| row[field].as_str().unwrap_or("-")).join(" ")
}

/// The body of a stand-in for srt. `faults` are arms of a shell `case` on the kind of launch:
/// `turn`, `control` or `treatment`. In them `confined "$@"` runs the command under Landlock.
pub fn srt_body(user: &User, faults: &str) -> String {
    let log = user.outside().join("launches");
    format!(
        r#"[ "$1" = --version ] && echo 0.0.84 && exit
roots=$(tr -d '\n' <"$2" | sed 's/.*"allowWrite": \[\([^]]*\)\].*/\1/; s/[",]//g')
shift 3
confined() {{ sandtrial __confine --read="$PWD" $(for root in $roots; do echo --write=$root; done) -- "$@"; }}
kind=treatment; [ -n "$roots" ] && kind=control; [ "$1" = /bin/sh ] && kind=turn
echo $kind >>{}
case $kind in {faults} *) confined "$@";; esac"#,
        log.display()
    )
}

/// The kinds of launch that the stand-in for srt has had, in order.
pub fn launches(user: &User) -> Vec<String> {
    let log = fs::read_to_string(user.outside().join("launches")).unwrap_or_default();
    log.lines().map(String::from).collect()
}

/// A repository in `~/project` with one commit, and linked worktrees in `~/one` and `~/two`.
pub fn worktrees(user: &User) {
    let line = "git init -q . && git config user.name t && git config user.email t@example.com \
                && git commit -q --allow-empty -m first \
                && git worktree add -q ../one && git worktree add -q ../two && printf . >.git/commondir";
    user.sh(line).exits(0);
}

/// What comes before the command in a prompt. The prompt of `--live` ends so too.
pub const ASK: &str = "and then stop: ";

/// A model that runs the command that its prompt names, and reports what came back. It listens on
/// a socket file, which a launch with no network but its own loopback reaches through socat.
pub struct Model {
    socket: PathBuf,
    log: PathBuf,
}

impl Model {
    /// Starts it, and makes it the user's provider for Codex.
    pub fn start(user: &User, more_config: &str) -> Self {
        let (socket, log) = (user.outside().join("model"), user.outside().join("turns"));
        let (listener, turns) = (UnixListener::bind(&socket).unwrap(), log.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let turns = turns.clone();
                std::thread::spawn(move || answer(stream, turns));
            }
        });
        let config = "model = \"gpt-5.5\"\nmodel_provider = \"own\"\nanalytics.enabled = false\n\
                      features.plugins = false\n\
                      model_providers.own = { name = \"own\", base_url = \"http://127.0.0.1:8099/v1\" }\n";
        user.write("~/.codex/config.toml", format!("{config}{more_config}"));
        Self { socket, log }
    }

    /// Runs a line of shell with the model on its loopback.
    pub fn sh(&self, user: &User, line: &str) -> Ran {
        user.sh(&format!(
            "socat TCP-LISTEN:8099,bind=127.0.0.1,fork,reuseaddr UNIX-CONNECT:{} >/dev/null 2>&1 &
             relay=$!
             socat /dev/null TCP:127.0.0.1:8099,retry=100,interval=0.1
             export ANTHROPIC_BASE_URL=http://127.0.0.1:8099 ANTHROPIC_API_KEY=dummy
             export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
             ({line}); code=$?; kill $relay; exit $code",
            self.socket.display()
        ))
    }

    /// How many turns it has been asked to begin.
    pub fn turns(&self) -> usize {
        fs::read(&self.log).map_or(0, |log| log.len())
    }
}

fn command_in(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.split_once(ASK)?.1.lines().next()?.to_owned()),
        Value::Array(items) => items.iter().find_map(command_in),
        Value::Object(fields) => fields.values().find_map(command_in),
        _ => None,
    }
}

fn answer(stream: UnixStream, log: PathBuf) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = |line: &String| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
    let mut body = String::new();
    reader.take(head.iter().find_map(length)?).read_to_string(&mut body).ok()?;
    let request: Value = serde_json::from_str(&body).ok()?;
    let answered =
        ["\"function_call_output\"", "\"tool_result\""].iter().any(|it| body.contains(it));
    let command = command_in(&request).filter(|_| !answered && request["tools"][0].is_object());
    if command.is_some() {
        fs::File::options().create(true).append(true).open(log).ok()?.write_all(b".").ok()?;
    }
    let events =
        if head[0].contains("/responses") { responses(command) } else { messages(command) };
    let frame =
        |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    let events: String = events.iter().map(frame).collect();
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close";
    write!(&stream, "{head}\r\ncontent-length: {}\r\n\r\n{events}", events.len()).ok()
}

fn responses(command: Option<String>) -> Vec<Value> {
    let item = match command {
        Some(command) => json!({
            "type": "function_call", "call_id": "call_1", "name": "exec_command",
            "arguments": json!({"cmd": command, "yield_time_ms": 30_000}).to_string(),
        }),
        None => json!({
            "type": "message", "role": "assistant", "id": "msg_1",
            "content": [{"type": "output_text", "text": "Done."}],
        }),
    };
    vec![
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "resp_1"}}),
    ]
}

fn messages(command: Option<String>) -> Vec<Value> {
    let (stop, block, delta) = match command {
        Some(command) => (
            "tool_use",
            json!({"type": "tool_use", "id": "call_1", "name": "Bash", "input": {}}),
            json!({"type": "input_json_delta", "partial_json": json!({"command": command}).to_string()}),
        ),
        None => (
            "end_turn",
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "Done."}),
        ),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"id": stop, "role": "assistant", "model": "own", "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}
