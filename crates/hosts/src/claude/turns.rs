//! How attestation plans a turn, and reads its events.

use sandtrial_lab::model::{events, items};
use sandtrial_lab::process::Job;
use serde_json::Value;

use crate::turns::{Choice, Heard, Turns};

pub(super) const TURNS: Turns =
    Turns { live, choose, model: "claude-opus-4-6", read, sample: SAMPLE };

const SAMPLE: &str = r#"{"type":"system","subtype":"init","session_id":"00000000-0000-4000-8000-000000000000"}
{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash","input":{"command":"echo lab"}}]}}
{"type":"result","subtype":"success","result":"The lab turn is over.","total_cost_usd":0.00155}"#;

fn live(job: &mut Job, prompt: &str, mut flags: Vec<String>) {
    // The user's settings are loaded for their login and model, and none of their hooks may run.
    for flag in &mut flags {
        if let Ok(Value::Object(mut settings)) = serde_json::from_str(flag) {
            settings.insert("disableAllHooks".to_owned(), true.into());
            *flag = Value::Object(settings).to_string();
        }
    }
    job.set("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1");
    job.args(["-p", prompt, "--output-format", "stream-json", "--verbose"]).args(flags);
    job.args(["--strict-mcp-config", "--no-session-persistence", "--max-turns", "4"]);
}

fn choose(choice: &Choice) -> Vec<String> {
    let chosen = [
        ("--model", choice.model.map(String::from)),
        ("--effort", choice.effort.map(String::from)),
        ("--max-turns", choice.max_turns.map(|turns| turns.to_string())),
    ];
    chosen
        .into_iter()
        .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
        .flatten()
        .collect()
}

fn read(stdout: &str) -> Heard {
    let mut heard = Heard::default();
    for event in events(stdout) {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        heard.session = heard.session.or(text(&event["session_id"]));
        let blocks = items(&event["message"]["content"]).iter();
        heard.commands.extend(blocks.filter_map(|block| text(&block["input"]["command"])));
        if event["type"] == "result" {
            heard.final_text = text(&event["result"]);
            heard.cost = event["total_cost_usd"].as_f64();
        }
    }
    heard
}
