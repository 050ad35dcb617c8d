//! What this adapter claims, the arguments that it knows, and how it reads a turn.

use sandtrial_core::capability::Dimension;
use sandtrial_core::capability::Support::Supported;
use sandtrial_lab::model::{events, items};
use sandtrial_lab::process::Job;
use serde_json::Value;

use crate::flags::{Flag, Grammar, Kind, Takes};
use crate::profile::{Choice, Heard, Profile, Turns, in_claudes_temp};

pub(super) const PROFILE: Profile = Profile::new(&[
    (Dimension::Invocation, Supported, ""),
    (Dimension::ModelSelection, Supported, ""),
    (Dimension::EffortSelection, Supported, ""),
    (Dimension::MaxTurns, Supported, ""),
    (Dimension::FinalResult, Supported, ""),
    (Dimension::SessionId, Supported, ""),
    (Dimension::Cost, Supported, ""),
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
.leaving_open(in_claudes_temp);

const GRAMMAR: Grammar = Grammar {
    command: "",
    other_commands: "accept-program agents attach auth auto-mode config daemon doctor gateway \
        import install kill logs mcp plugin plugins purge rc remote-control respawn rm \
        setup-token stop ultrareview update upgrade",
    flags: &[
        Flag::harmless("--print -p --verbose --help -h --version -v", Takes::Nothing),
        Flag::harmless("--include-partial-messages --include-hook-events", Takes::Nothing),
        Flag::harmless("--replay-user-messages --forward-subagent-text", Takes::Nothing),
        Flag::harmless("--no-session-persistence --fork-session --no-chrome", Takes::Nothing),
        Flag::harmless("--strict-mcp-config --disable-slash-commands", Takes::Nothing),
        Flag::harmless("--model --fallback-model --effort --max-turns", Takes::One),
        Flag::harmless("--max-budget-usd --output-format --input-format --json-schema", Takes::One),
        Flag::harmless("--system-prompt --system-prompt-file --append-system-prompt", Takes::One),
        Flag::harmless("--append-system-prompt-file --session-id --name -n", Takes::One),
        Flag::harmless("--debug-file --autocompact", Takes::One),
        Flag::harmless("--debug -d", Takes::Optional),
        Flag::harmless("--tools --betas", Takes::Many),
        Flag::new("--resume -r", Takes::Optional, Kind::Resumes),
        Flag::new("--continue -c", Takes::Nothing, Kind::Resumes),
        Flag::new("--add-dir", Takes::Many, Kind::Folder),
        Flag::tried("--permission-mode", Takes::One),
        Flag::tried("--setting-sources", Takes::One),
        Flag::tried("--allowedTools --allowed-tools", Takes::Many),
        Flag::tried("--disallowedTools --disallowed-tools", Takes::Many),
        Flag::tried("--dangerously-skip-permissions", Takes::Nothing),
        Flag::refused("--settings", "it would replace the projection; use a settings file"),
        Flag::refused(
            "--mcp-config --plugin-dir --plugin-url",
            "it adds commands that run unconfined",
        ),
        Flag::refused("--worktree -w", "it moves the workspace; use --project"),
    ],
};

const TURNS: Turns = Turns { live, choose, model: "claude-opus-4-6", read, sample: SAMPLE };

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
