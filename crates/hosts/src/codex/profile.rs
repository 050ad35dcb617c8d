//! What this adapter claims, the arguments that it knows, and how it reads a turn.

use std::path::{Path, PathBuf};

use sandtrial_core::capability::Dimension;
use sandtrial_core::capability::Support::{Supported, Unsupported};
use sandtrial_core::policy::Mode;
use sandtrial_lab::model::events;
use sandtrial_lab::process::Job;
use toml::{Table, Value};

use super::projection::set;
use crate::flags::{Flag, Grammar, Kind, Takes};
use crate::profile::{Choice, Heard, Profile, Turns, below_temp};

pub(super) const PROFILE: Profile = Profile::new(&[
    (Dimension::Invocation, Supported, ""),
    (Dimension::ModelSelection, Supported, ""),
    (Dimension::EffortSelection, Supported, ""),
    (Dimension::MaxTurns, Unsupported, "it has no such flag"),
    (Dimension::FinalResult, Supported, ""),
    (Dimension::SessionId, Supported, ""),
    (Dimension::Cost, Unsupported, "its events count tokens and name no price"),
    (Dimension::ToolEvidence, Supported, ""),
    (Dimension::FilesystemPolicyProjection, Supported, ""),
    (Dimension::Streaming, Supported, ""),
    (Dimension::Resume, Supported, ""),
    (Dimension::NetworkPolicyProjection, Supported, ""),
    (Dimension::ReadDenyProjection, Supported, ""),
    (Dimension::FailsClosed, Supported, ""),
])
.taking(&GRAMMAR)
.with_turns(&TURNS)
.leaving_open(|mode, path| mode != Mode::ReadOnly && below_temp(path).is_some());

const GRAMMAR: Grammar = Grammar {
    command: "exec e",
    other_commands: "agents app app-server apply a archive cloud cloud-tasks completion debug delete \
        doctor exec-server execpolicy features fork help login logout mcp mcp-server \
        migrate-nfs-db migrate-rollouts plugin proto queue remote-control responses-api-proxy \
        resume review sandbox stdio-to-uds unarchive update",
    flags: &[
        Flag::harmless("--json --experimental-json --skip-git-repo-check", Takes::Nothing),
        Flag::harmless("--ephemeral --strict-config --oss --no-alt-screen", Takes::Nothing),
        Flag::harmless("--no-daemon --help -h --version -V", Takes::Nothing),
        Flag::harmless("--model -m --local-provider --color --thread-source", Takes::One),
        Flag::harmless("--output-schema --output-last-message -o", Takes::One),
        Flag::harmless("--image -i", Takes::Many),
        Flag::new("--config -c", Takes::One, Kind::By(setting)),
        Flag::new("--ask-for-approval -a", Takes::One, Kind::By(approval)),
        Flag::new("--add-dir", Takes::One, Kind::Folder),
        Flag::tried("--profile -p", Takes::One),
        Flag::tried("--enable", Takes::One),
        Flag::tried("--disable", Takes::One),
        Flag::tried("--full-auto", Takes::Nothing),
        Flag::tried("--ignore-rules", Takes::Nothing),
        Flag::tried("--ignore-user-config", Takes::Nothing),
        Flag::tried("--dangerously-bypass-approvals-and-sandbox --yolo", Takes::Nothing),
        Flag::refused("--sandbox -s", "it would replace the projection; use --mode"),
        Flag::refused("--cd -C --worktree", "it moves the workspace; use --project"),
        Flag::refused("--search", "it reaches the network from outside the sandbox"),
        Flag::refused("--trust", "it loads project settings that were not tried"),
    ],
};

/// A key that chooses the model or the display is harmless. Any other is tried, or refused by the
/// trial if a lab may not be given it.
fn setting(given: &str) -> Kind {
    const HARMLESS: &str = "model model_provider model_providers model_reasoning_effort \
        model_reasoning_summary model_verbosity model_context_window service_tier personality \
        model_auto_compact_token_limit developer_instructions hide_agent_reasoning analytics \
        show_raw_agent_reasoning feedback history tui check_for_update_on_startup";
    let (key, value) = given.split_once('=').unwrap_or((given, ""));
    let table = key.trim().split('.').next().unwrap_or_default();
    match table {
        _ if HARMLESS.split_whitespace().any(|name| name == table) => Kind::Harmless,
        _ if (key, value) == ("features.plugins", "false") => Kind::Harmless,
        "mcp_servers" | "hooks" | "notify" => {
            Kind::Refused("it names a command that runs unconfined")
        }
        "web_search" => Kind::Refused("it reaches the network from outside the sandbox"),
        _ => Kind::Tried,
    }
}

fn approval(policy: &str) -> Kind {
    match policy {
        "never" => Kind::Implied,
        _ => Kind::Refused("an approved command leaves the sandbox; the projection sets `never`"),
    }
}

const TURNS: Turns = Turns { live, choose, model: "gpt-5.4", read, sample: SAMPLE };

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
