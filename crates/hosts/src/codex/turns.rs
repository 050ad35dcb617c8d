//! How attestation plans a turn, and reads its events.

use std::path::{Path, PathBuf};

use sandtrial_lab::model::events;
use sandtrial_lab::process::Job;
use toml::{Table, Value};

use super::projection::set;
use crate::turns::{Choice, Heard, Turns};

pub(super) const TURNS: Turns = Turns { live, choose, model: "gpt-5.4", read, sample: SAMPLE };

const SAMPLE: &str = r#"{"type":"thread.started","thread_id":"019b0000-0000-7000-8000-000000000000"}
{"type":"item.completed","item":{"type":"command_execution","command":"/bin/bash -lc 'echo lab'"}}
{"type":"item.completed","item":{"type":"agent_message","text":"The lab turn is over."}}
{"type":"turn.completed","usage":{"input_tokens":240,"output_tokens":14}}"#;

fn live(job: &mut Job, prompt: &str, flags: Vec<String>) {
    job.args(["exec", "--json", "--skip-git-repo-check", "--ephemeral"]).args(flags);
    // The user's config is loaded for its login and model, and none of its commands may run.
    job.args(set("features.hooks", false)).args(set("features.plugins", false));
    job.args(set("notify", Vec::<String>::new()));
    let in_home = job.get("HOME").map(|home| Path::new(home).join(".codex"));
    let folder = job.get("CODEX_HOME").map(PathBuf::from).or(in_home).unwrap_or_default();
    let config: Table = crate::input::read_toml(&folder.join("config.toml")).unwrap_or_default();
    let servers = config.get("mcp_servers").and_then(Value::as_table).into_iter().flatten();
    let off =
        |(name, _): (&String, _)| (name.clone(), Value::Table(toml::toml! { enabled = false }));
    job.args(set("mcp_servers", servers.map(off).collect::<Table>())).args([prompt]);
}

fn choose(choice: &Choice) -> Vec<String> {
    let model = choice.model.map(|model| ["--model", model].map(String::from));
    let effort = choice.effort.map(|effort| set("model_reasoning_effort", effort));
    model.into_iter().chain(effort).flatten().collect()
}

fn read(stdout: &str) -> Heard {
    let mut heard = Heard::default();
    for event in events(stdout) {
        let text = |value: &serde_json::Value| value.as_str().map(str::to_owned);
        let item = &event["item"];
        heard.session = heard.session.or(text(&event["thread_id"]));
        let usage = event["usage"].as_object().into_iter().flatten();
        let mut prices = usage.filter(|(name, _)| name.contains("cost"));
        heard.cost = heard.cost.or(prices.find_map(|(_, price)| price.as_f64()));
        match item["type"].as_str() {
            Some("agent_message") => heard.final_text = text(&item["text"]),
            Some("command_execution") => heard.commands.extend(text(&item["command"])),
            _ => {}
        }
    }
    heard
}
