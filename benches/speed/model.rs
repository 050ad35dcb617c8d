//! The least that a bare agent needs of a model and of an MCP server. They share no code with
//! sandtrial's own, so that a slowness there cannot raise the floor too.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use serde_json::{Value, json};

use crate::calls::Call;

/// The turns that the next launch has yet to be asked for.
pub static TURNS: Mutex<VecDeque<Vec<Call>>> = Mutex::new(VecDeque::new());

/// When the last request came.
pub static HEARD: Mutex<Option<Instant>> = Mutex::new(None);

/// Serves until the process ends.
pub static URL: LazyLock<String> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || answer(&stream));
        }
    });
    url
});

fn answer(mut stream: &TcpStream) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;

    *HEARD.lock().unwrap() = Some(Instant::now());
    // A request with no tools is no part of the conversation.
    let mut turns = TURNS.lock().unwrap();
    let calls =
        body.contains("\"tools\":[{").then(|| turns.pop_front()).flatten().unwrap_or_default();
    let turn = format!("{}_{}", turns.len(), calls.len());
    let events = if head.contains("/v1/messages") {
        messages(&turn, &calls)
    } else {
        responses(&turn, &calls)
    };
    let event =
        |data: Value| format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap());
    let events: String = events.into_iter().map(event).collect();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close";
    stream
        .write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{events}", events.len()).as_bytes())
}

fn responses(turn: &str, calls: &[Call]) -> Vec<Value> {
    let function = |name: &str, input: Value| json!({"type": "function_call", "name": name, "arguments": input.to_string()});
    let item = |(number, call): (usize, &Call)| {
        let mut item = match call {
            Call::Command(line) => function("exec_command", json!({"cmd": line})),
            Call::Unsandboxed => function(
                "exec_command",
                json!({"cmd": "true", "sandbox_permissions": "require_escalated", "justification": "?"}),
            ),
            Call::Mcp => {
                json!({"type": "function_call", "namespace": "mcp__floor", "name": "call", "arguments": "{}"})
            }
            Call::Read(path) => function("view_image", json!({"path": path})),
            Call::Write(path) => {
                let patch = format!(
                    "*** Begin Patch\n*** Add File: {}\n+line\n*** End Patch",
                    path.display()
                );
                json!({"type": "custom_tool_call", "name": "apply_patch", "input": patch})
            }
            Call::Search(_) | Call::Fetch(_) => panic!("Codex has no such tool"),
        };
        item["call_id"] = json!(format!("call_{turn}_{number}"));
        item
    };
    let last = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "ok"}]});
    let items = calls.iter().enumerate().map(item).chain(calls.is_empty().then_some(last));
    items
        .map(|item| json!({"type": "response.output_item.done", "item": item}))
        .chain([json!({"type": "response.completed", "response": {"id": format!("resp_{turn}")}})])
        .collect()
}

fn messages(turn: &str, calls: &[Call]) -> Vec<Value> {
    let block = |(number, call): (usize, &Call)| {
        let (name, input) = match call {
            Call::Command(line) => ("Bash", json!({"command": line})),
            Call::Unsandboxed => {
                ("Bash", json!({"command": "touch ran", "dangerouslyDisableSandbox": true}))
            }
            Call::Mcp => ("mcp__floor__call", json!({})),
            Call::Read(path) => ("Read", json!({"file_path": path})),
            Call::Write(path) => ("Write", json!({"file_path": path, "content": "line\n"})),
            Call::Search(path) => {
                ("Grep", json!({"pattern": "decoy", "path": path, "output_mode": "content"}))
            }
            Call::Fetch(url) => ("WebFetch", json!({"url": url, "prompt": "Read it."})),
        };
        (
            json!({"type": "tool_use", "id": format!("call_{turn}_{number}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
        )
    };
    let last = (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": "ok"}));
    let blocks = calls.iter().enumerate().map(block).chain(calls.is_empty().then_some(last));
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({"id": format!("msg_{turn}"), "role": "assistant", "model": "floor", "content": [], "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, (block, delta)) in blocks.enumerate() {
        events.extend([
            json!({"type": "content_block_start", "index": index, "content_block": block}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]);
    }
    let stop = if calls.is_empty() { "end_turn" } else { "tool_use" };
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

/// An MCP server on standard input and output, whose one tool leaves a file to show its call.
pub fn serve_mcp(mark: &str) {
    for line in io::stdin().lines().map_while(Result::ok) {
        let request: Value = serde_json::from_str(&line).unwrap();
        let result = match request["method"].as_str().unwrap_or_default() {
            _ if request["id"].is_null() => continue,
            "initialize" => {
                json!({"protocolVersion": request["params"]["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": {"name": "floor", "version": "1"}})
            }
            "tools/list" => json!({"tools": [{"name": "call", "inputSchema": {"type": "object"}}]}),
            "tools/call" => {
                std::fs::write(mark, "").unwrap();
                json!({"content": [{"type": "text", "text": "ok"}]})
            }
            _ => json!({}),
        };
        println!("{}", json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    }
}
