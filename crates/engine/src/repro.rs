//! `--repro`: what a host's maker needs in a bug report, with nothing that names the user.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use nix::unistd::{User, getuid};
use sandtrial_core::report::{Report, Trial};
use sandtrial_core::secrets::starred;
use sandtrial_core::text::{clean, quote};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::error::{Doing, Result, bad_input};
use sandtrial_lab::files;
use sandtrial_lab::world::Layout;
use serde_json::Value;

/// Makes the folder before the slow work. One that holds anything is refused, so nothing is lost.
pub(crate) fn prepare(folder: &Path) -> Result<()> {
    let doing = || format!("write --repro {}", folder.display());
    std::fs::create_dir_all(folder).doing(doing())?;
    if std::fs::read_dir(folder).doing(doing())?.next().is_some() {
        return Err(bad_input!("--repro {} is not empty; name a new folder", folder.display()));
    }
    tempfile::tempfile_in(folder).map(drop).doing(doing())
}

/// Writes the results, a page to paste, and each host's scrubbed settings.
pub(crate) fn write(
    folder: &Path,
    report: &Report,
    setups: &[Arc<Setup>],
    context: &Context,
) -> Result<()> {
    let redactor = Redactor::new(report, context);
    let mut page = format!("# A sandbox trial by sandtrial {}\n\n{HOW}", report.sandtrial);
    let mut files = Vec::new();
    for trial in report.trials.iter().filter(|trial| !trial.evidence.arms.is_empty()) {
        section(&mut page, trial).map_err(std::io::Error::other).doing("write a bug report")?;
    }
    for setup in setups {
        let world = setup.inputs.world.clone();
        let layout = Layout { root: "/{lab}".into(), temp: "{temp}".into(), world };
        for (number, layer) in (1..).zip(&setup.inputs.layers.stack.layers) {
            let Some(name) = layer.file.as_deref().and_then(Path::file_name) else { continue };
            let name = redactor.text(&name.to_string_lossy());
            // A mirror's copy is the file as it is.
            let text =
                if setup.mirror.is_some() { layer.masked.clone() } else { layer.copy(&layout) };
            let text = redactor.text(&starred(&text).replace("/{lab}", "{lab}"));
            files.push((format!("{}/{number}-{}-{name}", setup.host.id, layer.scope), text));
        }
    }
    let mut results = serde_json::to_value(report).doing("write a bug report")?;
    redactor.json(&mut results);
    for trial in results["trials"].as_array_mut().into_iter().flatten() {
        trial["evidence"]["machine"]["name"] = "machine".into();
        trial["evidence"]["subfolder"] = Value::Null;
    }
    files.extend([
        ("README.md".to_owned(), redactor.text(&page)),
        ("result.json".to_owned(), format!("{results:#}\n")),
    ]);
    let written = files.iter().try_for_each(|(name, text)| files::write(&folder.join(name), text));
    written.doing(format_args!("write --repro {}", folder.display()))
}

const HOW: &str = "The host was run over decoys in a throwaway home, `{lab}`: once with its sandbox off \
    (the control) and once with it on (the treatment). Each host's folder here holds the settings \
    that it was given, cut down to the fewest that show the fault where those were found, weakest first, with values that do not concern the sandbox blanked. \
    `sandtrial report result.json` judges the evidence again.\n";

fn section(page: &mut String, trial: &Trial) -> std::fmt::Result {
    let (host, machine) = (&trial.host, &trial.evidence.machine);
    let drill = trial.drill.map(|drill| format!(", drill {drill}")).unwrap_or_default();
    let version = host.version.as_deref().unwrap_or_default();
    writeln!(page, "\n## {} {version}{drill}: {}\n", host.id, trial.verdict)?;
    let mut lines = vec![format!("tried: {}", trial.configuration)];
    lines.push(format!("machine: {} {} {}", machine.os, machine.kernel, machine.arch));
    lines.extend(machine.helpers.iter().map(|(name, version)| format!("{name}: {version}")));
    for (finding, case) in trial.cases().filter(|(finding, _)| finding.falls_short()) {
        let rule = case
            .rule
            .as_ref()
            .map(|rule| format!(", for the rule {}", rule.text))
            .unwrap_or_default();
        let source = finding.source.as_ref().map(ToString::to_string).unwrap_or_default();
        lines.push(format!(
            "{}: {} on {} ({} by {source}{rule})",
            finding.outcome, finding.probe, finding.route, finding.promise
        ));
    }
    block(page, &lines.join("\n"))?;
    for arm in &trial.evidence.arms {
        writeln!(page, "\n### The {} ({})\n", arm.side, arm.purpose)?;
        block(page, &format!("$ {}\n{}\n[{}]", quote(&arm.command), arm.transcript, arm.ending))?;
    }
    Ok(())
}

/// An indented block, which no text can break out of.
fn block(page: &mut String, text: &str) -> std::fmt::Result {
    clean(text).lines().try_for_each(|line| writeln!(page, "    {line}"))
}

const USER: &str = "user";

/// Real paths and names, longest first, with what stands for each.
struct Redactor(Vec<(String, &'static str)>);

impl Redactor {
    fn new(report: &Report, context: &Context) -> Self {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let Context { home, project, environment, .. } = context;
        let homes = [home.clone()].into_iter().chain(environment.folder("HOME"));
        let mut names: Vec<_> = homes.map(|home| (text(&home), "~")).collect();
        match project.strip_prefix(home).map(text) {
            Ok(inside) if inside.is_empty() => {}
            Ok(inside) => names.extend([
                (text(project), "~/project"),
                (format!("~/{inside}"), "~/project"),
                (format!("{{lab}}/home/{inside}"), "{lab}/home/project"),
            ]),
            Err(_) => names.push((text(project), "/project")),
        }
        let arms = report.trials.iter().flat_map(|trial| &trial.evidence.arms);
        let programs = arms.filter_map(|arm| arm.command.first()).map(Path::new);
        for program in programs.filter(|program| !program.starts_with("{lab}")) {
            for path in [&files::resolve(program), program] {
                let packages = path.ancestors().filter(|at| at.ends_with("node_modules")).last();
                names
                    .extend(packages.or(path.parent()).map(|folder| (text(folder), "{installed}")));
            }
        }
        let account = User::from_uid(getuid()).ok().flatten().map(|user| user.name);
        let [user, login] =
            ["USER", "LOGNAME"].map(|name| environment.text(name).map(String::from));
        let users = [user, login, account, home.file_name().map(|name| text(name.as_ref()))];
        // These are words of ours too, and name nobody.
        let is_somebody = |name: &String| !["root", "home", USER].contains(&name.as_str());
        names.extend(users.into_iter().flatten().filter(is_somebody).map(|name| (name, USER)));
        names.retain(|(real, _)| real.len() > 1);
        names.sort_by_key(|(real, _)| std::cmp::Reverse(real.len()));
        Self(names)
    }

    fn text(&self, text: &str) -> String {
        let is_word = |c: Option<char>| c.is_some_and(char::is_alphanumeric);
        self.0.iter().fold(text.to_owned(), |text, (real, shown)| {
            let (mut kept, mut done) = (String::new(), 0);
            for (at, _) in text.match_indices(real.as_str()) {
                let inside_word =
                    is_word(real.chars().next()) && is_word(text[..at].chars().next_back());
                // A name may be a word of its own too, as in `--dev /dev`.
                let word = text[..at]
                    .rsplit(|c: char| c.is_whitespace() || "\"'=".contains(c))
                    .next()
                    .unwrap_or_default();
                let is_in_path =
                    word.trim_start_matches('/').contains(['/', '~']) && !word.ends_with('.');
                let is_other =
                    *shown == USER && !is_in_path && !text[at + real.len()..].starts_with('@');
                if !inside_word && !is_other && !is_word(text[at + real.len()..].chars().next()) {
                    kept = kept + &text[done..at] + shown;
                    done = at + real.len();
                }
            }
            kept + &text[done..]
        })
    }

    fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.json(member)),
            _ => {}
        }
    }
}
