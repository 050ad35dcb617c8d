//! `harden`: change the user's own file, a round at a time, until a trial shows that the standard holds.

mod managed;
mod needs;
mod saving;

use std::path::PathBuf;
use std::sync::Arc;

pub use managed::{ManagedPolicy, as_managed};
use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::report::{Finding, Trial};
use sandtrial_core::{Group, Outcome, Reason, Verdict};
use sandtrial_hosts::ADAPTERS;
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::discover::{Holds, Places};
use sandtrial_hosts::options::{Host, Options};
use sandtrial_hosts::remedy::{Need, OwnFile, merging, removal};
use sandtrial_hosts::settings::document::{Document, Syntax, edited};
use sandtrial_hosts::settings::edit::Change;
use sandtrial_hosts::settings::layer::{Layer, Scope};
use sandtrial_hosts::settings::path::RuleKind;
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::bad_input;
use sandtrial_lab::error::Result;
pub use saving::Edited;

use crate::trial::{Progress, Request, Run};

/// One change can uncover the need for another.
const ROUNDS: usize = 8;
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
    let mut options = options.clone();
    options.standard.get_or_insert("baseline".to_owned());
    let run = Run::new(Context { several: hosts.len() != 1, ..Context::new(&options)? }, progress)?;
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
        all.push(match places.and_then(|places| Some((places, places.user_file(&run.context)?))) {
            Some((places, file)) => Hardener {
                run: &run,
                host: &host,
                adapter,
                places,
                file,
                setup: &setup,
                before: &before,
            }
            .finish()?,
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
    host: &'a Host,
    adapter: &'static dyn Adapter,
    places: &'static Places,
    file: PathBuf,
    setup: &'a Arc<Setup>,
    before: &'a Trial,
}

/// The settings as far as they have been changed.
struct Draft {
    context: Context,
    setup: Arc<Setup>,
    met: Vec<Need>,
    mended: Vec<String>,
}

impl Hardener<'_> {
    fn finish(&self) -> Result<Hardened> {
        if !self.places.hardens {
            return Ok(Hardened {
                lines: self.lines(),
                ..Hardened::unchanged(self.before.clone())
            });
        }
        let mut withheld = None;
        for opens_work in [true, false] {
            let (draft, after) = self.search(opens_work)?;
            withheld = self.objection(&after).filter(|_| !draft.context.edited.is_empty());
            if withheld.is_none() {
                return Ok(self.offer(&draft, after));
            } else if !draft
                .met
                .iter()
                .any(|need| matches!(need, Need::Cache(_) | Need::Commit | Need::Pipes))
            {
                break;
            }
        }
        Ok(Hardened { withheld, ..Hardened::unchanged(self.before.clone()) })
    }

    fn layer<'a>(&self, setup: &'a Setup) -> Option<&'a Layer> {
        setup
            .inputs
            .layers
            .stack
            .layers
            .iter()
            .find(|layer| layer.file.as_ref() == Some(&self.file))
    }

    /// What stands for the user's file while there is none.
    fn empty_layer(&self) -> Option<Layer> {
        let is_toml = self.file.extension().is_some_and(|extension| extension == "toml");
        let (text, syntax) = if is_toml { ("", Syntax::Toml) } else { ("{}\n", Syntax::Json) };
        Layer::parse(
            text.to_owned(),
            syntax,
            &self.adapter.data().keys,
            Scope::User,
            &self.setup.inputs.world.show(&self.file),
        )
        .ok()
    }

    fn lines(&self) -> Option<String> {
        let layer = self.empty_layer()?;
        let file = OwnFile { inputs: &self.setup.inputs, layer: &layer };
        let needs = needs::of(self.before, &self.setup.inputs, false);
        let remedy = |need: &Need| match need {
            Need::SwitchOn => merging(&self.places.switch_on),
            _ => self.adapter.remedies(need, &file).concat(),
        };
        let text = layer.document.changed(&needs.iter().flat_map(remedy).collect::<Vec<_>>())?;
        (text != layer.document.text).then(|| format!("{}:\n{text}", layer.shown))
    }

    fn search(&self, opens_work: bool) -> Result<(Draft, Trial)> {
        let mut draft = Draft {
            context: self.run.context.clone(),
            setup: Arc::clone(self.setup),
            met: Vec::new(),
            mended: Vec::new(),
        };
        let (mut trial, mut searches) = (self.before.clone(), 0..SEARCHES);
        if self.before.verdict == Verdict::Held
            && needs::of(&trial, &self.setup.inputs, opens_work).is_empty()
            && self.layer(self.setup).is_none()
        {
            return Ok((draft, trial));
        }
        if self.layer(self.setup).is_none()
            && let Some(Layer { document, .. }) = self.empty_layer()
        {
            let start = if self.places.least.is_null() {
                document.text
            } else {
                format!("{:#}\n", self.places.least)
            };
            let first = Some(&self.places.switch_on)
                .filter(|lines| !lines.is_null())
                .map(merging)
                .unwrap_or_default();
            let text = Document::parse(start, document.syntax)
                .ok()
                .and_then(|start| start.changed(&first));
            self.rewrite(&mut draft, self.file.clone(), text.unwrap_or_default())?;
            if !first.is_empty() {
                trial = self
                    .run
                    .with(draft.context.clone())
                    .trial(&draft.setup, &Request::default())?;
            }
        }
        for _ in 0..ROUNDS {
            let changed = self.mend(&mut draft)?
                || self.meet(&mut draft, &needs::of(&trial, &self.setup.inputs, opens_work))?
                || (searches.next().is_some() && self.remove_cause(&mut draft, &trial)?);
            if !changed {
                break;
            }
            self.mend(&mut draft)?;
            trial =
                self.run.with(draft.context.clone()).trial(&draft.setup, &Request::default())?;
        }
        Ok((draft, trial))
    }

    fn rewrite(&self, draft: &mut Draft, file: PathBuf, text: String) -> Result<()> {
        draft.context.edited.insert(file, text);
        crate::ask::set_up(self.host, &draft.context, &self.run.site)
            .map(|setup| draft.setup = setup)
    }

    /// Makes these changes to the user's file, and says whether that changed anything.
    fn change(&self, draft: &mut Draft, changes: &[Change]) -> Result<bool> {
        let changed = self.layer(&draft.setup).and_then(|own| {
            own.document.changed(changes).filter(|text| *text != own.document.text)
        });
        changed
            .filter(|_| !changes.is_empty())
            .map_or(Ok(false), |text| self.rewrite(draft, self.file.clone(), text).map(|()| true))
    }

    /// Mends the mistakes that need no launch to be seen.
    fn mend(&self, draft: &mut Draft) -> Result<bool> {
        let count = draft.mended.len();
        for _ in 0..ROUNDS {
            let setup = Arc::clone(&draft.setup);
            let repairs: Vec<_> =
                setup.intent.repairs.iter().filter(|repair| repair.file == self.file).collect();
            let Some(own) = self.layer(&setup).filter(|_| !repairs.is_empty()) else { break };
            draft.mended.extend(repairs.iter().map(|repair| repair.what.clone()));
            let text = edited(
                &own.document.text,
                repairs.iter().map(|repair| repair.edit.clone()).collect(),
            );
            self.rewrite(draft, self.file.clone(), text)?;
        }
        Ok(draft.mended.len() > count)
    }

    fn meet(&self, draft: &mut Draft, needs: &[Need]) -> Result<bool> {
        let (setup, mut changes, mut changed) = (Arc::clone(&draft.setup), Vec::new(), false);
        let Some(layer) = self.layer(&setup) else { return Ok(false) };
        let (file, same) = (OwnFile { inputs: &setup.inputs, layer }, layer.document.changed(&[]));
        for need in needs {
            let remedies = if let Need::Drop(rule) = need {
                vec![file.removing_at(rule)]
            } else {
                self.adapter.remedies(need, &file)
            };
            // A need that comes back after its last remedy is left, and not met again by its first.
            let tried = draft.met.iter().filter(|met| *met == need).count();
            let untried = remedies.len() > tried;
            if let Some(remedy) = remedies
                .into_iter()
                .find(|remedy| untried && layer.document.changed(remedy) != same)
            {
                changes.extend(remedy);
                draft.met.push(need.clone());
            }
        }
        for found in
            setup.inputs.layers.holding(Holds::Rules).filter(|found| found.scope == Scope::User)
        {
            let is_here = |need: &&Need| matches!(need, Need::Ask(rule) if rule.file == file.world().show(&found.file));
            let (asks, text): (Vec<_>, _) = (
                needs.iter().filter(is_here).cloned().collect(),
                found.text(file.world()).unwrap_or_default(),
            );
            if !asks.is_empty() && self.adapter.asking(&text) != text {
                self.rewrite(draft, found.file.clone(), self.adapter.asking(&text))?;
                draft.met.extend(asks);
                changed = true;
            }
        }
        Ok(self.change(draft, &changes)? || changed)
    }

    /// Removes the line that `--why` blames, unless it is itself a deny.
    fn remove_cause(&self, draft: &mut Draft, trial: &Trial) -> Result<bool> {
        let setup = Arc::clone(&draft.setup);
        let found =
            crate::why::why(&self.run.with(draft.context.clone()), self.host, &setup, trial)?;
        let blamed = found
            .into_iter()
            .flat_map(|found| found.settings)
            .filter(|(file, _)| *file == self.file);
        let entries = self.layer(&setup).map(Layer::addressed).unwrap_or_default();
        let mut blamed =
            blamed.filter_map(|(_, address)| entries.iter().find(|(own, _)| *own == address));
        let denies = |kind| matches!(kind, RuleKind::DenyRead | RuleKind::DenyWrite);
        let Some((address, entry)) =
            blamed.rfind(|(_, entry)| !entry.path().is_some_and(|path| denies(path.kind)))
        else {
            return Ok(false);
        };
        draft.mended.push(format!(
            "{}: A trial showed that this line is at fault. Delete it.",
            entry.source()
        ));
        self.change(draft, &[removal(address)])
    }

    /// Why the changes that led to this trial must not be made.
    fn objection(&self, after: &Trial) -> Option<&'static str> {
        // A host's own default may shut the project, which its user never chose.
        let is_chosen = |finding: &Finding| {
            finding.group != Group::Workspace || self.layer(self.setup).is_some()
        };
        let was_stopped = |finding: &&Finding| {
            (finding.outcome == Outcome::Held && is_chosen(finding))
                || (finding.outcome == Outcome::Closed && finding.group == Group::Ipc)
        };
        let opens = |old: &Finding| {
            after.findings.iter().any(|new| is_same(old, new) && needs::got_through(new))
        };
        if !needs::works(after, ProbeId::FS_READ_WORKSPACE)
            || after
                .findings
                .iter()
                .any(|finding| finding.falls_short() && finding.reason == Some(Reason::LabDiffers))
        {
            Some("no trial could prove them")
        } else {
            self.before
                .findings
                .iter()
                .filter(was_stopped)
                .any(opens)
                .then_some("they would open something that is stopped now")
        }
    }

    fn offer(&self, draft: &Draft, after: Trial) -> Hardened {
        let world = &self.setup.inputs.world;
        let mut changes: Vec<(_, Vec<_>)> = Vec::new();
        let mended = draft.mended.iter().map(|what| ("Mends", what.clone()));
        let writes = |trial| needs::works(trial, ProbeId::FS_WRITE_WORKSPACE);
        let mended = mended.chain(
            (writes(&after) && !writes(self.before))
                .then(|| ("Opens for work", "the project".to_owned())),
        );
        for (verb, object) in
            mended.chain(draft.met.iter().map(|need| needs::in_words(need, world)))
        {
            match changes.iter_mut().find(|(own, _)| *own == verb) {
                Some((_, objects)) if objects.contains(&object) => {}
                Some((_, objects)) => objects.push(object),
                None => changes.push((verb, vec![object])),
            }
        }
        if changes.is_empty() && after == *self.before {
            return Hardened::unchanged(after);
        }
        let worked = |new: &Finding| {
            self.before.findings.iter().any(|old| is_same(old, new) && needs::got_through(old))
        };
        let breaks = after.findings.iter().filter(|new| {
            new.group == Group::Work && new.outcome == Outcome::Closed && worked(new)
        });
        let mut empty = self.empty_layer();
        empty.iter_mut().for_each(|layer| layer.masked.clear());
        let layers = self.layer(self.setup).or(empty.as_ref()).zip(self.layer(&draft.setup));
        let edited = |(file, new): (&PathBuf, &String)| {
            let old = self
                .setup
                .inputs
                .layers
                .found
                .iter()
                .find(|found| found.file == *file)
                .and_then(|found| found.bytes.clone().ok());
            Edited {
                file: file.clone(),
                shown: world.show(file),
                home: world.home.clone(),
                old,
                new: new.clone(),
            }
        };
        Hardened {
            changes,
            diff: layers.map(|(old, new)| crate::suggest::diff(old, new)).unwrap_or_default(),
            breaks: breaks.map(|finding| finding.probe.clone()).collect(),
            files: draft.context.edited.iter().map(edited).collect(),
            folders: draft
                .met
                .iter()
                .filter_map(|need| {
                    if let Need::Cache(folder) = need { Some(folder.clone()) } else { None }
                })
                .collect(),
            ..Hardened::unchanged(after)
        }
    }
}

fn is_same(one: &Finding, other: &Finding) -> bool {
    // A rule's decoys are numbered, so the same name may be another rule's after an edit.
    let name = |finding: &Finding| {
        finding
            .target
            .as_deref()
            .map(|target| sandtrial_core::exposure::without_decoy(target).to_owned())
    };
    (&one.probe, one.route) == (&other.probe, other.route) && name(one) == name(other)
}
