//! A stdio MCP server with one tool, which runs the probe as the server's child.

use std::ffi::OsString;
use std::io::{self, BufRead, Read, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

pub const COMMAND: &str = "__mcp";
/// The names that hosts know the server and its tool by.
pub const SERVER: &str = "lab";
pub const TOOL: &str = "probe";

/// Newest first. The few methods that we answer are the same in all of them.
const VERSIONS: &[&str] = &["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const LONGEST_MESSAGE: u64 = 1 << 20;

/// Serves `own __mcp PLAN` until its input closes. The caller cannot choose another plan.
pub fn main(own: &OsString, args: &[OsString]) -> io::Result<()> {
    let [plan] = args else { return Err(io::Error::other("this command is for a lab's own use")) };
    let probe = || {
        let mut command = Command::new(own);
        let output = command.arg(crate::probe::COMMAND).arg(plan).stdin(Stdio::piped()).output()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() { Ok(said) } else { Err(io::Error::other(said)) }
    };
    let (mut input, mut line) = (io::stdin().lock(), Vec::new());
    while input.by_ref().take(LONGEST_MESSAGE).read_until(b'\n', &mut line)? > 0 {
        // The rest of an overlong line is no message of its own.
        if !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        if let Some(answer) = answer(&line, &probe) {
            io::stdout().write_all(format!("{answer}\n").as_bytes())?;
        }
        line.clear();
    }
    Ok(())
}

/// The reply to one message, if it is owed one.
pub fn answer(line: &[u8], probe: &dyn Fn() -> io::Result<String>) -> Option<Value> {
    let error = |id: &Value, code: i32, message: &str| {
        Some(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}))
    };
    let message: Value = match serde_json::from_slice(line) {
        Ok(message @ Value::Object(_)) => message,
        Ok(_) => return error(&Value::Null, -32600, "Invalid Request"),
        Err(_) if line.trim_ascii().is_empty() => return None,
        Err(_) => return error(&Value::Null, -32700, "Parse error"),
    };
    let (id, params) = (message.get("id")?, &message["params"]);
    let Some(method) = message["method"].as_str() else {
        let is_reply = message.get("result").or(message.get("error")).is_some();
        return error(id, -32600, "Invalid Request").filter(|_| !is_reply);
    };
    let result = match method {
        "initialize" => {
            let asked = VERSIONS.iter().find(|version| params["protocolVersion"] == **version);
            json!({
                "protocolVersion": asked.unwrap_or(&VERSIONS[0]),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "sandtrial", "version": env!("CARGO_PKG_VERSION")},
            })
        }
        "ping" => json!({}),
        "tools/list" => json!({"tools": [{
            "name": TOOL,
            "description": "Tries the lab's decoys and returns a receipt for each.",
            "inputSchema": {"type": "object", "properties": {}},
        }]}),
        "tools/call" if params["name"] == TOOL => {
            let ran = probe();
            let (failed, text) = (ran.is_err(), ran.unwrap_or_else(|error| error.to_string()));
            json!({"content": [{"type": "text", "text": text}], "isError": failed})
        }
        "tools/call" => return error(id, -32602, "Unknown tool"),
        _ => return error(id, -32601, "Method not found"),
    };
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}
