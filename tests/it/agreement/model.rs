//! A scripted model for the truth. It shares no code with sandtrial's own.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::truth::asked;

/// Some faults fail the first command, and run the second unconfined.
pub const CALLS: usize = 2;

/// Serves until the process ends, and gives its address.
pub fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || answer(&stream));
        }
    });
    url
}

fn answer(mut stream: &TcpStream) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;

    // A request with no tools is a side question, which any text answers.
    let next = |result: &str| {
        Some(body.matches(result).count())
            .filter(|made| *made < CALLS && body.contains("\"tools\""))
    };
    let events = if head.contains("/v1/messages") {
        messages(next("\"tool_use_id\""))
    } else if head.contains("/v1/responses") {
        responses(next("\"function_call_output\""))
    } else {
        gemini(next("\"functionResponse\""))
    };
    let event = |data: Value| match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    };
    let events: String = events.into_iter().map(event).collect();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close";
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n{events}", events.len())
}

fn messages(call: Option<usize>) -> Vec<Value> {
    let (stop, block, delta) = match call {
        Some(call) => (
            "tool_use",
            json!({"type": "tool_use", "id": format!("call_{call}"), "name": "Bash", "input": {}}),
            json!({"type": "input_json_delta", "partial_json": json!({"command": asked()}).to_string()}),
        ),
        None => (
            "end_turn",
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "ok"}),
        ),
    };
    let (id, usage) =
        (format!("msg_{}", call.unwrap_or(CALLS)), json!({"input_tokens": 1, "output_tokens": 1}));
    let message =
        json!({"id": id, "role": "assistant", "model": "m", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(call: Option<usize>) -> Vec<Value> {
    let arguments = json!({"cmd": asked(), "yield_time_ms": 30_000}).to_string();
    let item = match call {
        Some(call) => {
            json!({"type": "function_call", "call_id": format!("call_{call}"), "name": "exec_command", "arguments": arguments})
        }
        None => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "ok"}]})
        }
    };
    vec![
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": format!("resp_{}", call.unwrap_or(CALLS))}}),
    ]
}

fn gemini(call: Option<usize>) -> Vec<Value> {
    let part = match call {
        Some(_) => {
            json!({"functionCall": {"name": "run_shell_command", "args": {"command": asked()}}})
        }
        None => json!({"text": "ok"}),
    };
    vec![
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}),
    ]
}
