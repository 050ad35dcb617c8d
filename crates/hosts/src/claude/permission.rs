//! Permission rules, such as `Read(./.env)`. Their paths have conventions of their own.

use std::path::Path;

use sandtrial_core::{Cause, Route};
use sandtrial_lab::world::World;

use super::scrubbing::root_of;
use crate::intent::rules::{OnPath, Rules};
use crate::promise::{COMMANDS, TOOLS};
use crate::settings::document::quoted;
use crate::settings::path::{RuleKind, RulePath, base_of, trimmed};
use crate::settings::repair::Repair;
use crate::settings::{Entry, Handling, Scope};

const WRITERS: &[&str] = &["Edit", "Write", "MultiEdit", "NotebookEdit"];

/// A tool's name, and what stands in the brackets after it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Permission<'a> {
    pub tool: &'a str,
    pub detail: Option<&'a str>,
    /// What is written before and after the path, in a rule on files that the host cannot read.
    garbled: Option<(&'a str, &'a str)>,
}

impl<'a> Permission<'a> {
    /// Reads what a rule was meant to say.
    pub fn parse(rule: &'a str) -> Self {
        let parts = rule.strip_suffix(')').and_then(|rule| rule.split_once('('));
        let (tool, detail) = parts.map_or((rule, None), |(tool, detail)| (tool, Some(detail)));
        let written = Self { tool, detail, garbled: None };
        if written.is_on_files() { written } else { Self::garbled(rule).unwrap_or(written) }
    }

    /// A rule on files with a slip in its case, blanks or brackets, or a path with no tool.
    fn garbled(rule: &'a str) -> Option<Self> {
        if rule.starts_with(['~', '/', '.']) {
            return Some(Self { tool: "Read", detail: Some(rule), garbled: Some(("", "")) });
        }
        let (name, rest) = rule.split_once('(')?;
        // It matches no path against a rule on a tool that searches.
        let searches = ["Grep", "Glob", "LS"].contains(&name)
            && !["", "*", ":*"].contains(&rest.trim_end_matches(')'));
        let tool = WRITERS
            .iter()
            .chain(&["Read"])
            .find(|tool| tool.eq_ignore_ascii_case(if searches { "Read" } else { name.trim() }))?;
        let detail = rest.trim_end().strip_suffix(')').unwrap_or(rest);
        let garbled = Some((&rule[..=name.len()], &rest[detail.len()..]));
        Some(Self { tool, detail: Some(detail), garbled })
    }

    /// Whether it covers every use of one of these tools.
    pub fn is_all_of(self, tools: &[&str]) -> bool {
        tools.contains(&self.tool)
            && self.garbled.is_none()
            && self.detail.is_none_or(|detail| ["", "*", ":*"].contains(&detail))
    }

    pub fn is_on_files(self) -> bool {
        self.tool == "Read" || WRITERS.contains(&self.tool)
    }

    pub fn handling(self, entry: Entry, world: &World) -> Handling {
        let is_name = self.tool.chars().all(|c| c.is_ascii_alphanumeric() || "_-*".contains(c));
        let allows = entry.key() == Some("permissions.allow");
        let kind = match (self.tool == "Read", allows) {
            (true, true) => RuleKind::AllowRead,
            (true, false) => RuleKind::DenyRead,
            (false, true) => RuleKind::AllowWrite,
            (false, false) => RuleKind::DenyWrite,
        };
        match self.detail {
            _ if !is_name => Handling::blank(),
            None | Some("" | "*" | ":*" | "dangerouslyDisableSandbox:true") => Handling::Keep,
            Some(detail) if self.is_on_files() => {
                let around = match self.garbled {
                    Some((before, after)) => (before.to_owned(), after.to_owned()),
                    None => (format!("{}(", self.tool), ")".to_owned()),
                };
                Handling::Path(RulePath { around, ..path(detail, kind, entry, world) })
            }
            Some(detail) if self.tool == "WebFetch" && detail.starts_with("domain:") => {
                Handling::Keep
            }
            // Approved commands are saved as they were typed, tokens and all.
            Some(_) => Handling::Replace(format!("{}(blanked)", self.tool)),
        }
    }
}

/// Whether a path with one leading slash was meant as absolute, which in a rule it is not.
fn meant_as_absolute(detail: &str, entry: Entry, world: &World) -> bool {
    let (path, base) = (Path::new(detail), base_of(Path::new(detail)));
    let relative = root_of(entry.layer, world).join(base.strip_prefix("/").unwrap_or(&base));
    let is_real = path.starts_with(&world.home)
        || path.starts_with(&world.project)
        || (base.components().count() > 2 && base.exists());
    detail.starts_with('/') && !detail.starts_with("//") && is_real && !relative.exists()
}

/// `//x` is absolute, `/x` starts at the settings' own root, and `x` at the project.
fn path(detail: &str, kind: RuleKind, entry: Entry, world: &World) -> RulePath {
    let read = |text, from| RulePath::read(text, from, kind, world);
    match detail.strip_prefix('/') {
        Some(absolute) if absolute.starts_with('/') => {
            RulePath { absolute: "/", ..read(absolute, &world.project) }
        }
        Some(_) if meant_as_absolute(detail, entry, world) => read(detail, &world.project),
        Some(relative) if entry.layer.scope == Scope::Managed => RulePath {
            absolute: "/",
            ..read(relative, root_of(entry.layer, world)).made_absolute()
        },
        Some(relative) => RulePath { absolute: "/", ..read(relative, root_of(entry.layer, world)) },
        None => RulePath { absolute: "/", ..read(detail, &world.project) },
    }
}

/// A probe for one rule on a path. `sandboxed` is whether the sandbox heeds it for commands.
pub(super) fn add(rules: &mut Rules, entry: Entry, sandboxed: bool) {
    let (Some(text), Some(path)) = (entry.text(), entry.path()) else { return };
    let Permission { tool, detail: Some(detail), garbled } = Permission::parse(text) else {
        return;
    };
    // The sandbox takes over the rules that it can mount, and the docs promise no more of it.
    let literal = path.meant.as_deref().map(trimmed).is_some_and(|meant| base_of(meant) == meant);
    let mounted = sandboxed
        && literal
        && (detail.starts_with("//") || detail.starts_with("~/"))
        && ["Read", "Edit"].contains(&tool);
    let project = &rules.inputs.world.project;
    let is_outside = path.meant.as_deref().is_some_and(|meant| !meant.starts_with(project));
    let (promised, tried): (&[Route], &[Route]) = match path.kind {
        RuleKind::AllowRead => {
            let rule = entry.rule(format!("allow {text}"));
            return rules.on_read_grant(path, &rule, &[Route::FileTool]);
        }

        RuleKind::AllowWrite if rules.policy.is_some() => (TOOLS, TOOLS),
        RuleKind::AllowWrite if mounted => (COMMANDS, TOOLS),
        // No slip in it is mended, since that would grant more.
        RuleKind::AllowWrite if is_outside => {
            let rule = OnPath::new(entry, path, format!("allow {text}"));
            return rules.on_path(OnPath { promised: &[], tried: &[Route::FileTool], ..rule });
        }

        RuleKind::AllowWrite => return,
        RuleKind::DenyRead | RuleKind::DenyWrite if mounted => (TOOLS, TOOLS),
        RuleKind::DenyRead | RuleKind::DenyWrite => (&[Route::FileTool], &[Route::FileTool]),
    };
    let slip = if meant_as_absolute(detail, entry, &rules.inputs.world) {
        Some((
            "In a permission rule, one slash starts at the settings' own folder.",
            format!("{tool}(/{detail})"),
        ))
    } else if garbled.is_some() {
        Some(("The host does not read this as a rule on files.", format!("{tool}({detail})")))
    } else {
        (!["Read", "Edit"].contains(&tool)).then(|| {
            ("Only Read and Edit rules are matched against paths.", format!("Edit({detail})"))
        })
    };
    let suspect = slip.map(|(message, mended)| {
        let diagnosis =
            entry.diagnosis(Cause::SettingsMistake, message, format!("Write {}.", quoted(&mended)));
        rules.intent.repairs.extend(Repair::respelling(entry, &quoted(&mended), &diagnosis));
        diagnosis
    });
    let list = if path.kind == RuleKind::AllowWrite { "allow" } else { "deny" };
    let rank = u8::from(path.kind == RuleKind::DenyWrite);
    rules.on_path(OnPath {
        promised,
        tried,
        rank,
        suspect,
        ..OnPath::new(entry, path, format!("{list} {text}"))
    });
}
