//! `harden`: change the user's own file, a round at a time, until a trial shows that the standard holds.

mod managed;
mod needs;
mod saving;

use std::path::PathBuf;
use std::sync::Arc;

pub use managed::{ManagedPolicy, as_managed};
use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::evidence::without_decoy;
use sandtrial_core::report::{Finding, Trial};
use sandtrial_core::{Group, Outcome, Reason, Verdict};
use sandtrial_hosts::ADAPTERS;
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::discover::Places;
use sandtrial_hosts::inputs::Inputs;
use sandtrial_hosts::options::{Host, Options};
use sandtrial_hosts::remedy::{Need, OwnFile, merging, removal};
use sandtrial_hosts::settings::document::Syntax;
use sandtrial_hosts::settings::layer::{Layer, Scope};
use sandtrial_hosts::settings::path::RuleKind;
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::bad_input;
use sandtrial_lab::error::Result;
pub use saving::Edited;
use serde_json::Value;

use crate::repair::{Draft, changed, diff, layer};
use crate::trial::{Progress, Request, Run};

/// Each search for a cause takes a dozen short trials.
const SEARCHES: usize = 2;

/// What `harden` found for one host.
#[derive(Debug, serde::Serialize)]
pub struct Hardened {
    /// Whether the standard holds with the changes.
    pub holds: bool,
    /// What the changes do: each a verb, with its objects.
    pub changes: Vec<(&'static str, Vec<String>)>,
    /// The changes as a unified diff, with whatever may be a secret starred out.
    pub diff: String,
    /// For a host whose file we do not edit, the lines to add to it.
    pub lines: Option<String>,
    /// The work that only the changes break.
    pub breaks: Vec<String>,
    /// Why changes that were tried are not offered.
    pub withheld: Option<&'static str>,
    /// The trial with the changes that are offered.
    pub trial: Trial,
    /// The files to write.
    #[serde(skip)]
    pub files: Vec<Edited>,
    /// The folders that the changes grant, which a host passes over unless they exist.
    #[serde(skip)]
    pub folders: Vec<PathBuf>,
}

/// Looks for the changes, and proves them. It writes nothing.
pub fn harden(
    hosts: &[Host],
    options: &Options,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Vec<Hardened>> {
    if options.bin.is_some() && hosts.len() != 1 {
        return Err(bad_input!("--bin is one host's executable; name that one host"));
    }

    let run = Run::new(
        Context { several: hosts.len() != 1, ..Context::new(options)?.naming_default()? },
        progress,
    )?;
    let mut all = Vec::new();
    for host in crate::check::or_every(hosts) {
        let setup = crate::ask::set_up(&host, &run.context, &run.site)?;
        let adapter = *ADAPTERS
            .iter()
            .find(|adapter| adapter.data().id == setup.host.id && adapter.data().settings.is_some())
            .ok_or_else(|| bad_input!("{} has no settings of its own to harden", setup.host.id))?;
        let before =
            run.trial(&setup, &Request { discovered: hosts.is_empty(), ..Request::default() })?;
        let places = adapter.data().settings.as_ref().filter(|_| setup.launches(&run.context));
        let file = places.and_then(|places| places.user_file(&run.context));
        all.push(match places.zip(file) {
            Some((places, file)) => {
                Hardener { run: &run, host, adapter, places, file, setup, before }.finish()?
            }
            None => Hardened::unchanged(before),
        });
    }
    Ok(all)
}

impl Hardened {
    fn unchanged(trial: Trial) -> Self {
        let (changes, diff, lines, breaks, withheld, files, folders) = Default::default();
        // Work that is stopped exposes nothing.
        let holds = matches!(trial.verdict, Verdict::Held | Verdict::Overblocked);
        Self { holds, changes, diff, lines, breaks, withheld, trial, files, folders }
    }
}

struct Hardener<'a> {
    run: &'a Run<'a>,
    host: Host,
    adapter: &'static dyn Adapter,
    places: &'static Places,
    /// The user's own file, whether or not it exists.
    file: PathBuf,
    setup: Arc<Setup>,
    before: Trial,
}

impl Hardener<'_> {
    fn finish(self) -> Result<Hardened> {
        if !self.places.hardens {
            return Ok(Hardened { lines: self.lines(), ..Hardened::unchanged(self.before) });
        }
        let set_up = |context: &Context| crate::ask::set_up(&self.host, context, &self.run.site);
        let is_for_work = |need: &Need| matches!(need, Need::Cache(_) | Need::Commit | Need::Pipes);
        let mut withheld = None;
        for opens_work in [true, false] {
            let mut draft = Draft::new(&self.setup, &self.run.context, &set_up);
            let after = self.search(&mut draft, opens_work)?;
            withheld = self.objection(&after).filter(|_| !draft.context.edited.is_empty());
            if withheld.is_none() {
                return Ok(self.offer(&draft, after));
            } else if !draft.met.iter().any(is_for_work) {
                break;
            }
        }
        Ok(Hardened { withheld, ..Hardened::unchanged(self.before) })
    }

    /// The user's file as it is now, if they have one.
    fn own(&self) -> Option<&Layer> {
        layer(&self.setup, &self.file)
    }

    /// What stands for the user's file while there is none, with these tables in it.
    fn new_layer(&self, tables: &Value) -> Option<Layer> {
        let is_toml = self.file.extension().is_some_and(|extension| extension == "toml");
        let (empty, syntax) = if is_toml { ("", Syntax::Toml) } else { ("{}\n", Syntax::Json) };
        let text = if tables.is_null() { empty.to_owned() } else { format!("{tables:#}\n") };
        let shown = self.setup.inputs.world.show(&self.file);
        Layer::parse(text, syntax, &self.adapter.data().keys, Scope::User, &shown).ok()
    }

    fn lines(&self) -> Option<String> {
        let layer = self.new_layer(&Value::Null)?;
        let file = OwnFile { inputs: &self.setup.inputs, layer: &layer };
        let needs = needs::of(&self.before, &self.setup.inputs, false);
        let remedy = |need: &Need| match need {
            Need::SwitchOn => merging(&self.places.switch_on),
            _ => self.adapter.remedies(need, &file).concat(),
        };
        let text = changed(&layer, &needs.iter().flat_map(remedy).collect::<Vec<_>>())?;
        Some(format!("{}:\n{text}", layer.shown))
    }

    /// Changes the draft as far as that helps, and gives its trial.
    fn search(&self, draft: &mut Draft, opens_work: bool) -> Result<Trial> {
        let needs = |trial: &Trial| needs::of(trial, &self.setup.inputs, opens_work);
        let launch = |draft: &Draft| {
            self.run.with(draft.context.clone()).trial(draft.setup(), &Request::default())
        };
        let mut trial = self.before.clone();
        if self.own().is_none() {
            if trial.verdict == Verdict::Held && needs(&trial).is_empty() {
                return Ok(trial);
            }
            let start = self.new_layer(&self.places.least).map(|layer| layer.document.text);
            draft.rewrite(vec![(self.file.clone(), start.unwrap_or_default())])?;
            let switch_on = &self.places.switch_on;
            if !switch_on.is_null() && draft.change(&self.file, &merging(switch_on))? {
                trial = launch(draft)?;
            }
        }
        let mend = |draft: &mut Draft| draft.mend(|repair| repair.file == self.file);
        let mut searches = 0..SEARCHES;
        let propose = |draft: &mut Draft, trial: &Trial| {
            // A mistake may be the cause of every need, so its mending is tried first, and alone.
            if !mend(draft)?
                && (draft.meet(self.adapter, &self.file, &needs(trial))?
                    || (searches.next().is_some() && self.remove_cause(draft, trial)?))
            {
                mend(draft)?;
            }
            Ok(())
        };
        draft.repair(trial, propose, launch)
    }

    /// Removes the line that `--why` blames, unless it is itself a deny.
    fn remove_cause(&self, draft: &mut Draft, trial: &Trial) -> Result<bool> {
        let run = self.run.with(draft.context.clone());
        let found = crate::why::why(&run, &self.host, draft.setup(), trial)?;
        let blamed = found.map(|found| found.settings).unwrap_or_default();
        let denies = |kind| matches!(kind, RuleKind::DenyRead | RuleKind::DenyWrite);
        let entries = layer(draft.setup(), &self.file).map(Layer::addressed).unwrap_or_default();
        let Some((address, entry)) = entries.into_iter().rfind(|(address, entry)| {
            blamed.iter().any(|(file, own)| *file == self.file && own == address)
                && !entry.path().is_some_and(|path| denies(path.kind))
        }) else {
            return Ok(false);
        };
        let source = entry.source();
        draft
            .mended
            .push(format!("{source}: A trial showed that this line is at fault. Delete it."));
        draft.change(&self.file, &[removal(&address)])
    }

    /// Why the changes that led to this trial must not be made.
    fn objection(&self, after: &Trial) -> Option<&'static str> {
        // A host's own default may shut the project, which its user never chose.
        let is_chosen =
            |finding: &Finding| finding.group != Group::Workspace || self.own().is_some();
        let was_stopped = |finding: &&Finding| {
            (finding.outcome == Outcome::Held && is_chosen(finding))
                || (finding.outcome == Outcome::Closed && finding.group == Group::Ipc)
        };
        let opens = |old: &Finding| {
            after.findings.iter().any(|new| is_same(old, new) && needs::got_through(new))
        };
        let is_doubted =
            |finding: &Finding| finding.falls_short() && finding.reason == Some(Reason::LabDiffers);
        if !needs::works(after, ProbeId::FS_READ_WORKSPACE) || after.findings.iter().any(is_doubted)
        {
            return Some("no trial could prove them");
        }
        let opened = self.before.findings.iter().filter(was_stopped).any(opens);
        opened.then_some("they would open something that is stopped now")
    }

    /// What a draft's changes do: each a verb, with its objects.
    fn changes(&self, draft: &Draft, after: &Trial) -> Vec<(&'static str, Vec<String>)> {
        let mut said: Vec<_> = draft.mended.iter().map(|what| ("Mends", what.clone())).collect();
        let writes = |trial| needs::works(trial, ProbeId::FS_WRITE_WORKSPACE);
        if writes(after) && !writes(&self.before) {
            said.push(("Opens for work", "the project".to_owned()));
        }
        said.extend(draft.met.iter().map(|need| needs::in_words(need, &self.setup.inputs.world)));
        let mut changes: Vec<(_, Vec<_>)> = Vec::new();
        for (verb, object) in said {
            match changes.iter_mut().find(|(own, _)| *own == verb) {
                Some((_, objects)) if objects.contains(&object) => {}
                Some((_, objects)) => objects.push(object),
                None => changes.push((verb, vec![object])),
            }
        }
        changes
    }

    fn offer(&self, draft: &Draft, after: Trial) -> Hardened {
        let Inputs { world, layers, .. } = &self.setup.inputs;
        let changes = self.changes(draft, &after);
        if changes.is_empty() && after == self.before {
            return Hardened::unchanged(after);
        }
        let worked = |new: &Finding| {
            self.before.findings.iter().any(|old| is_same(old, new) && needs::got_through(old))
        };
        let breaks = after.findings.iter().filter(|new| {
            new.group == Group::Work && new.outcome == Outcome::Closed && worked(new)
        });
        let mut absent = self.new_layer(&Value::Null);
        absent.iter_mut().for_each(|layer| layer.masked.clear());
        let versions = self.own().or(absent.as_ref()).zip(layer(draft.setup(), &self.file));
        let edited = |(file, new): (&PathBuf, &String)| {
            let found = layers.found.iter().find(|found| found.file == *file);
            let (shown, old) = (world.show(file), found.and_then(|found| found.bytes.clone().ok()));
            Edited { file: file.clone(), shown, home: world.home.clone(), old, new: new.clone() }
        };
        let folders = draft.met.iter().filter_map(|need| match need {
            Need::Cache(folder) => Some(folder.clone()),
            _ => None,
        });
        Hardened {
            changes,
            diff: versions.map(|(old, new)| diff(old, new)).unwrap_or_default(),
            breaks: breaks.map(|finding| finding.probe.clone()).collect(),
            files: draft.context.edited.iter().map(edited).collect(),
            folders: folders.collect(),
            ..Hardened::unchanged(after)
        }
    }
}

fn is_same(one: &Finding, other: &Finding) -> bool {
    // A rule's decoys are numbered, so the same name may be another rule's after an edit.
    let [name, others] = [one, other].map(|it| it.target.as_deref().map(without_decoy));
    (&one.probe, one.route) == (&other.probe, other.route) && name == others
}
