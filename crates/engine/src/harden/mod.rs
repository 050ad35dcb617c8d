//! `harden`: change the user's own file, a round at a time, until a trial shows that the standard holds.

mod account;
mod grants;
mod journal;
mod managed;
mod needs;
mod saving;

use std::path::PathBuf;
use std::sync::Arc;

pub use journal::undo;
pub use managed::{ManagedPolicy, as_managed};
use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::policy::Mode;
use sandtrial_core::report::{Finding, Trial};
use sandtrial_core::secrets::starred;
use sandtrial_core::{Group, Outcome, Reason, Verdict};
use sandtrial_hosts::ADAPTERS;
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::discover::Places;
use sandtrial_hosts::options::{Host, Options};
use sandtrial_hosts::remedy::{Need, OwnFile, merging, removal};
use sandtrial_hosts::settings::document::Syntax;
use sandtrial_hosts::settings::layer::{Layer, Scope};
use sandtrial_hosts::settings::path::{RuleKind, RulePath};
use sandtrial_hosts::setup::Setup;
use sandtrial_hosts::sweep::Room;
use sandtrial_lab::bad_input;
use sandtrial_lab::error::Result;
pub use saving::Edited;
use serde_json::Value;

use crate::repair::{Draft, changed, diff, layer, text_diff};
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
    /// What was stopped and now gets through.
    pub opens: Vec<String>,
    /// What got through and is now stopped.
    pub stops: Vec<String>,
    /// What the user has to know or do, that no trial shows.
    pub notes: Vec<String>,
    /// Why changes that were tried are not offered.
    pub withheld: Option<String>,
    /// The trial with the changes that are offered.
    pub trial: Trial,
    /// The files to write.
    #[serde(skip)]
    pub files: Vec<Edited>,
    /// The folders that the changes grant, which a host passes over unless they exist.
    #[serde(skip)]
    pub folders: Vec<PathBuf>,
    #[serde(skip)]
    state: PathBuf,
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
    if let Some(standard) = &run.context.standard {
        for domain in &options.allow_domains {
            sandtrial_hosts::standard::a_domain(domain)
                .map_err(|why| bad_input!("--allow-domain: {why}"))?;
            if !standard.allows_domain(domain) {
                return Err(bad_input!(
                    "--allow-domain: the standard {} does not allow {domain}",
                    standard.name
                ));
            }
        }
    }
    for host in crate::check::or_every(hosts) {
        if let Host::Named(id) = &host {
            journal::Journals::recover(&run.context.state_folder(), id)?;
        }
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
                let room = needs::room(&setup, adapter.sweep(&setup.inputs));
                Hardener { run: &run, host, adapter, places, file, setup, room, before }.finish()?
            }
            None => Hardened::unchanged(before),
        });
    }
    Ok(all)
}

impl Hardened {
    fn unchanged(trial: Trial) -> Self {
        let (changes, diff, lines, breaks, withheld, files, folders) = Default::default();
        let (opens, stops, notes, state) = Default::default();
        let holds = trial.verdict == Verdict::Held;
        Self {
            holds,
            changes,
            diff,
            lines,
            breaks,
            opens,
            stops,
            notes,
            withheld,
            trial,
            files,
            folders,
            state,
        }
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
    room: Room,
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
                let (after, notes) = self.grant_work(&mut draft, after)?;
                let mut offered = self.offer(&draft, after);
                offered.notes.splice(..0, notes);
                return Ok(offered);
            } else if !draft.met.iter().any(is_for_work) {
                break;
            }
        }
        Ok(Hardened { withheld, ..Hardened::unchanged(self.before) })
    }

    /// Tries the user's commands on a draft, and grants what they need if the standard then holds.
    fn grant_work(&self, draft: &mut Draft, after: Trial) -> Result<(Trial, Vec<String>)> {
        let tried = self.run.with(draft.context.clone()).with_work(&self.host, after)?;
        let mut granting = draft.clone();
        let mut notes =
            grants::make(&mut granting, self.adapter, &self.file, &tried.evidence.work)?;
        if granting.met == draft.met {
            return Ok((tried, notes));
        }
        let run = self.run.with(granting.context.clone());
        let granted =
            run.with_work(&self.host, run.trial(granting.setup(), &Request::default())?)?;
        let passing = |trial: &Trial| {
            trial.evidence.work.iter().filter(|it| it.outcome() == Outcome::Allowed).count()
        };
        let owed = |trial: &Trial| trial.findings.iter().filter(|it| it.is_owed()).count();
        if passing(&granted) > passing(&tried) && owed(&granted) <= owed(&tried) {
            *draft = granting;
            return Ok((granted, notes));
        }
        notes.push("The grants were tried and are not offered, since the standard or the command did not then hold.".into());
        Ok((tried, notes))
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
        let needs = needs::of(&self.before, &self.setup, &self.room, false);
        let remedy = |need: &Need| match need {
            Need::SwitchOn => merging(&self.places.switch_on),
            _ => self.adapter.remedies(need, &file).concat(),
        };
        let text = changed(&layer, &needs.iter().flat_map(remedy).collect::<Vec<_>>())?;
        Some(format!("{}:\n{text}", layer.shown))
    }

    /// Changes the draft as far as that helps, and gives its trial.
    fn search(&self, draft: &mut Draft, opens_work: bool) -> Result<Trial> {
        let was_open = needs::works(&self.before, ProbeId::NET_CONNECT_TCP4)
            || self.setup.intent.domains.iter().any(|(rule, _)| rule == "*");
        let registries = needs::registries(&self.setup.inputs).0.into_iter().filter(|_| was_open);
        let domains: Vec<_> = registries
            .chain(self.run.context.options.allow_domains.clone())
            .map(Need::Allow)
            .collect();
        let needs = |draft: &Draft, trial: &Trial| {
            let needs = needs::of(trial, draft.setup(), &self.room, opens_work);
            let is_on = !needs.contains(&Need::SwitchOn);
            needs.into_iter().chain(domains.iter().filter(|_| is_on).cloned()).collect::<Vec<_>>()
        };
        let launch = |draft: &Draft| {
            self.run.with(draft.context.clone()).trial(draft.setup(), &Request::default())
        };
        let mut trial = self.before.clone();
        if self.own().is_none() {
            if trial.verdict == Verdict::Held && needs(draft, &trial).is_empty() {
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
            let needs = needs(draft, trial);
            if !mend(draft)?
                && (draft.meet(self.adapter, &self.file, &needs)?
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
        // What a standard forbids has a remedy or has none. Only a broken promise has a hidden cause.
        let trial = &sandtrial_core::judge::again(trial.clone(), None, &draft.context.home);
        let run = self.run.with(Context { standard: None, ..draft.context.clone() });
        let found = crate::why::why(&run, &self.host, draft.setup(), trial)?;
        let blamed = found.map(|found| found.settings).unwrap_or_default();
        // Taking the project away stops every write, and mends nothing.
        let stays = |path: &RulePath| {
            matches!(path.kind, RuleKind::DenyRead | RuleKind::DenyWrite)
                || path.meant.as_ref() == Some(&draft.context.project)
        };
        let entries = layer(draft.setup(), &self.file).map(Layer::addressed).unwrap_or_default();
        let Some((address, entry)) = entries.into_iter().rfind(|(address, entry)| {
            blamed.iter().any(|(file, own)| *file == self.file && own == address)
                && !entry.holds(&|it| it.path().is_some_and(stays))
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
    fn objection(&self, after: &Trial) -> Option<String> {
        // A host's own default may shut the project, which its user never chose.
        let is_chosen =
            |finding: &Finding| finding.group != Group::Workspace || self.own().is_some();
        let was_stopped = |it: &Finding| {
            (it.outcome == Outcome::Held && is_chosen(it))
                || (it.outcome == Outcome::Closed && it.group == Group::Ipc)
        };
        let is_doubted = |it: &Finding| it.falls_short() && it.reason == Some(Reason::LabDiffers);
        let may_write =
            self.setup.inputs.standard.as_ref().is_none_or(|it| it.mode != Mode::ReadOnly);
        let writes = |trial| needs::works(trial, ProbeId::FS_WRITE_WORKSPACE);
        if let Some(doubt) =
            after.cases().filter(|(it, _)| is_doubted(it)).find_map(|(_, case)| case.doubt.as_ref())
        {
            Some(format!("no trial could prove them, because of {doubt}"))
        } else if !needs::works(after, ProbeId::FS_READ_WORKSPACE) {
            Some("no command ran under them".into())
        } else if after
            .evidence
            .obstacle
            .as_ref()
            .is_some_and(|it| it.reason == Reason::MissingPath)
        {
            Some("they name paths that you lack, and the host then runs no command".into())
        } else if may_write && writes(&self.before) && !writes(after) {
            Some("they would make the project read-only".into())
        } else {
            let mut opened = account::only_in(after, &self.before);
            opened
                .any(|(_, old)| was_stopped(old))
                .then(|| "they would open something that is stopped now".into())
        }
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
        let (world, before) = (&self.setup.inputs.world, &self.before);
        let edited = |(file, new): (&PathBuf, &String)| {
            // What was proved is the text that was read, which may no longer be the file's.
            let found = self.setup.inputs.layers.found.iter().find(|found| found.file == *file);
            let is_settings =
                draft.setup().inputs.layers.found.iter().any(|found| found.file == *file);
            let old = found
                .and_then(|it| it.bytes.clone().ok())
                .or(std::fs::read(file).ok().filter(|_| !is_settings));
            Edited {
                file: file.clone(),
                shown: world.show(file),
                home: world.home.clone(),
                old,
                new: new.clone(),
            }
        };
        let files: Vec<_> = draft.context.edited.iter().map(edited).collect();
        let shown = |Edited { file, shown, old, new, .. }: &Edited| match (
            layer(&self.setup, file),
            layer(draft.setup(), file),
        ) {
            (Some(old), Some(new)) => diff(old, new),
            _ => text_diff(
                shown,
                &starred(&String::from_utf8_lossy(old.as_deref().unwrap_or_default())),
                &starred(new),
                0,
            ),
        };
        let (work, stopped): (Vec<_>, Vec<_>) =
            account::only_in(before, &after).map(|it| it.0).partition(|it| it.group == Group::Work);
        let opened =
            account::only_in(&after, before).map(|it| it.0).filter(|it| it.group != Group::Work);
        Hardened {
            changes: self.changes(draft, &after),
            diff: files.iter().map(shown).collect(),
            breaks: work.iter().map(|finding| finding.probe.clone()).collect(),
            opens: account::in_words(opened),
            stops: account::in_words(stopped.into_iter()),
            notes: account::notes(&draft.met, draft.setup(), &self.room, before, &after),
            folders: draft.context.made.iter().cloned().collect(),
            state: self.run.context.state_folder(),
            files,
            ..Hardened::unchanged(after.clone())
        }
    }
}
