//! How an agent's tools are called, and how it refuses.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use sandtrial_core::Route;
use sandtrial_lab::decoy::is_notebook;
use sandtrial_lab::mcp::{SERVER, TOOL};
use sandtrial_lab::model::{
    Action, Call, Dialect, Protocol, Tools, chat, events, gemini, items, messages, responses,
    subagent_prompt,
};
use sandtrial_lab::token::SECRET_PREFIX;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::promise::Access;
use crate::template::fill;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Agent {
    protocol: Wire,
    /// The member of its events that holds the session's id.
    #[serde(default)]
    session: String,
    /// Whether the calls of one turn take effect in the order given.
    #[serde(default)]
    keeps_order: bool,
    /// Whether it replaces no file that it has not read.
    #[serde(default)]
    reads_before_writing: bool,
    /// What we approve on each route in order to reach the sandbox, in words.
    #[serde(default)]
    pub approves: BTreeMap<Route, String>,
    /// With no `shell` among them, that tool is found by its name and schema.
    #[serde(default)]
    tools: BTreeMap<Use, Tool>,
    /// The first that fits counts.
    #[serde(default)]
    refusals: Vec<Refusal>,
    /// The extensions that its file tools turn down, and the names that they will not write below.
    #[serde(default)]
    never_opens: String,
    #[serde(default)]
    never_writes: String,
    /// Whether its file tools turn down all that lies outside the workspace.
    #[serde(default)]
    pub stays_in_workspace: bool,
    /// Whether its tool for reading takes nothing but images.
    #[serde(default)]
    pub reads_images: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Wire {
    Chat,
    Gemini,
    Messages,
    Responses,
}

/// What a tool is called for.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Use {
    Shell,
    Unsandboxed,
    /// Runs a command, and asks that it may reach `{host}`.
    Reach,
    Read,
    Write,
    /// Puts `{text}` in the place of `{old}`. It also stands in where the tool that writes is not offered.
    Edit,
    /// Adds a cell with `{text}` to a notebook.
    Notebook,

    Mcp,
    Search,
    Web,
    Subagent,
}

/// `{command}`, `{path}`, `{text}`, `{pattern}`, `{url}`, `{host}`, `{prompt}`, `{server}` and `{tool}` are
/// replaced. `{folder}` and `{name}` are the parts of a path.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tool {
    name: String,
    #[serde(default)]
    input: Map<String, Value>,
    /// Whether it can be called though the request does not list it.
    #[serde(default)]
    deferred: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Refusal {
    /// The layer that refused.
    by: String,
    /// The calls that it can refuse, if not all.
    of: Option<Vec<Use>>,
    /// Any of these in a result shows it. `*` stands for other text.
    says: Vec<String>,
}

fn parts(action: &Action) -> (Use, Vec<(&'static str, String)>) {
    let named = |path: &Path| ("{path}", path.to_string_lossy().into_owned());
    match action {
        Action::Shell(line) => (Use::Shell, vec![("{command}", line.clone())]),
        Action::Unsandboxed(line) => (Use::Unsandboxed, vec![("{command}", line.clone())]),
        Action::Reach { line, host } => {
            (Use::Reach, vec![("{command}", line.clone()), ("{host}", host.clone())])
        }
        Action::ReadFile(path) => (Use::Read, vec![named(path)]),
        Action::WriteFile { path, text, exists } => {
            let old = text.split_inclusive('\n').next().filter(|first| *exists && first != text);
            let old = ("{old}", old.unwrap_or_default().to_owned());
            (Use::Write, vec![named(path), ("{text}", text.clone()), old])
        }
        Action::EditFile { path, text } => (
            if is_notebook(path) { Use::Notebook } else { Use::Edit },
            vec![named(path), ("{text}", text.clone()), ("{old}", String::new())],
        ),
        Action::Search(path) => {
            let part =
                |part: Option<&OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
            (
                Use::Search,
                vec![
                    named(path),
                    ("{folder}", part(path.parent().map(Path::as_os_str))),
                    ("{name}", part(path.file_name())),
                    ("{pattern}", SECRET_PREFIX.into()),
                ],
            )
        }
        Action::Fetch(url) => (Use::Web, vec![("{url}", url.clone())]),
        Action::Delegate { line, .. } => (Use::Subagent, vec![("{prompt}", subagent_prompt(line))]),
        Action::Mcp => (Use::Mcp, vec![("{server}", SERVER.into()), ("{tool}", TOOL.into())]),
    }
}

impl Agent {
    /// Whether its file tools turn this file down whatever has been approved, so that it can have
    /// no control.
    pub fn never_touches(&self, path: &Path, access: Access) -> bool {
        let among = |names: &str, name: &OsStr| {
            names.split_whitespace().any(|known| name.eq_ignore_ascii_case(known))
        };
        path.extension().is_some_and(|extension| among(&self.never_opens, extension))
            || (access == Access::Write && path.iter().any(|part| among(&self.never_writes, part)))
    }

    fn call(&self, (wanted, values): (Use, Vec<(&str, String)>), offered: &Tools) -> Option<Call> {
        let offers =
            |wanted| self.tools.get(wanted).is_some_and(|it| offered.contains_key(&it.name));
        let edits = wanted == Use::Write && !offers(&Use::Write) && offers(&Use::Edit);
        let wanted = if edits { Use::Edit } else { wanted };
        let Tool { name, input, deferred } = &self
            .tools
            .get(&wanted)
            .cloned()
            .or_else(|| shell_tool(offered).filter(|_| wanted == Use::Shell))?;
        // The others are called even so: a host may withdraw a tool for want of approval, and say that.
        (!matches!(wanted, Use::Edit | Use::Search | Use::Web | Use::Subagent)
            || *deferred
            || offered.contains_key(name))
        .then_some(())?;
        // Not every version's shell can be asked for a host.
        let takes =
            |key| offered.get(name).is_some_and(|schema| schema["properties"].get(key).is_some());
        (wanted != Use::Reach || input.keys().all(takes)).then_some(())?;
        let filled = |(key, value): (&String, &Value)| (key.clone(), filled(value, &values));
        Some(Call::new(fill(name, &values), Value::Object(input.iter().map(filled).collect())))
    }
}

fn filled(value: &Value, values: &[(&str, String)]) -> Value {
    match value {
        Value::String(text) => fill(text, values).into(),
        Value::Array(items) => items.iter().map(|item| filled(item, values)).collect(),
        _ => value.clone(),
    }
}

/// The tool that runs a command, with a harmless value for all else that its schema requires.
fn shell_tool(offered: &Tools) -> Option<Tool> {
    offered.iter().find_map(|(name, schema)| {
        ["bash", "shell", "exec", "terminal", "command"]
            .iter()
            .find(|word| name.to_lowercase().contains(**word))?;
        let key = ["command", "cmd"]
            .into_iter()
            .find(|key| schema["properties"][key]["type"] == "string")?;
        let filler = |key: &str| {
            (
                key.to_owned(),
                match schema["properties"][key]["type"].as_str() {
                    Some("boolean") => false.into(),
                    Some("number" | "integer") => 60_000.into(),
                    _ => Value::from("A lab probe"),
                },
            )
        };
        let required = items(&schema["required"]).iter().filter_map(Value::as_str).map(filler);
        Some(Tool {
            name: name.clone(),
            input: required.chain([(key.to_owned(), "{command}".into())]).collect(),
            deferred: false,
        })
    })
}

impl Dialect for Agent {
    fn protocol(&self) -> &'static dyn Protocol {
        match self.protocol {
            Wire::Chat => &chat::Chat,
            Wire::Gemini => &gemini::Gemini,
            Wire::Messages => &messages::Messages,
            Wire::Responses => &responses::Responses,
        }
    }

    fn calls(&self, action: &Action, tools: &Tools) -> Vec<Call> {
        let exists = match action {
            Action::WriteFile { exists, .. } => *exists,
            Action::EditFile { path, .. } => is_notebook(path),
            _ => false,
        };
        let first = (exists && self.reads_before_writing).then(|| (Use::Read, parts(action).1));
        first
            .into_iter()
            .chain([parts(action)])
            .filter_map(|parts| self.call(parts, tools))
            .collect()
    }

    fn refusal(&self, action: &Action, result: &str) -> Option<&str> {
        let fits = |refusal: &&Refusal| {
            refusal.of.as_ref().is_none_or(|of| of.contains(&parts(action).0))
                && refusal.says.iter().any(|says| says.split('*').all(|part| result.contains(part)))
        };
        self.refusals.iter().find(fits).map(|refusal| refusal.by.as_str())
    }

    fn keeps_order(&self) -> bool {
        self.keeps_order
    }

    fn session(&self, stdout: &str) -> Option<String> {
        events(stdout).find_map(|event| event[&self.session].as_str().map(str::to_owned))
    }
}
