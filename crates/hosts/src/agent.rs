//! How an agent's tools are called, and how it refuses.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use sandtrial_core::Route;
use sandtrial_lab::mcp::{SERVER, TOOL};
use sandtrial_lab::model::{
    Action, Call, Dialect, Protocol, chat, events, gemini, messages, responses,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::promise::Access;
use crate::template::fill;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Agent {
    protocol: Wire,
    /// The member of its events that holds the session's id.
    session: String,
    /// Whether the calls of one turn take effect in the order given.
    #[serde(default)]
    keeps_order: bool,
    /// Whether it replaces no file that it has not read.
    #[serde(default)]
    reads_before_writing: bool,
    /// What we approve on each route in order to reach the sandbox, in words.
    pub approves: BTreeMap<Route, String>,
    #[serde(default)]
    tools: BTreeMap<Use, Tool>,
    /// The first that fits counts.
    refusals: Vec<Refusal>,
    /// The extensions that its file tools turn down, and the names that they will not write below.
    #[serde(default)]
    never_opens: String,
    #[serde(default)]
    never_writes: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Wire {
    Chat,
    Gemini,
    Messages,
    Responses,
}

/// What a tool is called for.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Use {
    Shell,
    Unsandboxed,
    Read,
    Write,
    Mcp,
}

/// `{command}`, `{path}`, `{text}`, `{server}` and `{tool}` are replaced.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tool {
    name: String,
    #[serde(default)]
    input: Map<String, Value>,
}

#[derive(Debug, Deserialize, JsonSchema)]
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
        Action::ReadFile(path) => (Use::Read, vec![named(path)]),
        Action::WriteFile { path, text, .. } => {
            (Use::Write, vec![named(path), ("{text}", text.clone())])
        }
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

    fn call(&self, (wanted, values): (Use, Vec<(&str, String)>)) -> Option<Call> {
        let Tool { name, input } = self.tools.get(&wanted)?;
        let filled = |(key, value): (&String, &Value)| {
            (key.clone(), value.as_str().map_or(value.clone(), |text| fill(text, &values).into()))
        };
        Some(Call::new(fill(name, &values), Value::Object(input.iter().map(filled).collect())))
    }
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

    fn calls(&self, action: &Action, _tools: &[String]) -> Vec<Call> {
        let reads =
            matches!(action, Action::WriteFile { exists: true, .. } if self.reads_before_writing);
        let first = reads.then(|| (Use::Read, parts(action).1));
        first.into_iter().chain([parts(action)]).filter_map(|parts| self.call(parts)).collect()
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
