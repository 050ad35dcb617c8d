//! The repair loop: propose an edit, set the host up again, launch it, and read the result.
//! `--suggest` and `harden` differ only in what they propose. No file of the user's is written.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sandtrial_core::ExposureKind;
use sandtrial_core::standard::CONFINED_CACHE;
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::discover::Holds;
use sandtrial_hosts::remedy::{Need, OwnFile};
use sandtrial_hosts::settings::document::edited;
use sandtrial_hosts::settings::edit::Change;
use sandtrial_hosts::settings::repair::Repair;
use sandtrial_hosts::settings::{Layer, Scope};
use sandtrial_hosts::setup::Setup;
use sandtrial_hosts::{input, project};
use sandtrial_lab::error::Result;
use sandtrial_lab::world::World;

/// One change can uncover the need for another, and of two that overlap only one is made at a time.
const ROUNDS: usize = 10;

/// A host's settings, as far as they have been changed.
#[derive(Clone)]
pub(crate) struct Draft<'a> {
    set_up: &'a dyn Fn(&Context) -> Result<Arc<Setup>>,
    original: &'a Setup,
    changed: Option<Arc<Setup>>,
    /// It holds the new text of each file.
    pub context: Context,
    /// The mistakes that were mended, in sentences.
    pub mended: Vec<String>,
    /// A need is here once for each remedy that was tried on it.
    pub met: Vec<Need>,
}

impl<'a> Draft<'a> {
    /// `set_up` makes `original` of this context, and is called again after each edit.
    pub fn new(
        original: &'a Setup,
        context: &Context,
        set_up: &'a dyn Fn(&Context) -> Result<Arc<Setup>>,
    ) -> Self {
        let context = context.clone();
        Self { set_up, original, changed: None, context, mended: Vec::new(), met: Vec::new() }
    }

    pub fn setup(&self) -> &Setup {
        self.changed.as_deref().unwrap_or(self.original)
    }

    /// Lets `propose` edit the draft in the light of the last result, and launches each new draft,
    /// until nothing more is proposed. The result that it gives is that of the final draft.
    pub fn repair<T>(
        &mut self,
        mut result: T,
        mut propose: impl FnMut(&mut Self, &T) -> Result<()>,
        mut launch: impl FnMut(&Self) -> Result<T>,
    ) -> Result<T> {
        for _ in 0..ROUNDS {
            let launched = self.context.edited.clone();
            propose(self, &result)?;
            if self.context.edited == launched {
                break;
            }
            result = launch(self)?;
        }
        Ok(result)
    }

    /// Gives these files a new text, and says whether there were any.
    pub fn rewrite(&mut self, texts: Vec<(PathBuf, String)>) -> Result<bool> {
        if texts.is_empty() {
            return Ok(false);
        }
        self.context.edited.extend(texts);
        self.changed = Some((self.set_up)(&self.context)?);
        Ok(true)
    }

    /// Gives the draft an empty settings file, if there is none in this place.
    pub fn start(&mut self, file: &Path) -> Result<()> {
        if !file.exists() && !self.context.edited.contains_key(file) {
            let empty = if file.extension().is_some_and(|it| it == "json") { "{}\n" } else { "" };
            self.rewrite(vec![(file.to_owned(), empty.to_owned())])?;
        }
        Ok(())
    }

    /// Makes these changes to one file, and says whether that changed anything.
    pub fn change(&mut self, file: &Path, changes: &[Change]) -> Result<bool> {
        let text = layer(self.setup(), file).and_then(|own| changed(own, changes));
        self.rewrite(Vec::from_iter(text.map(|text| (file.to_owned(), text))))
    }

    /// Mends the wanted mistakes, of those that need no launch to be seen. Says whether it did.
    pub fn mend(&mut self, wanted: impl Fn(&Repair) -> bool) -> Result<bool> {
        for round in 0..ROUNDS {
            let setup = self.changed.as_deref().unwrap_or(self.original);
            let repairs: Vec<_> = setup.intent.repairs.iter().filter(|it| wanted(it)).collect();
            let mended = |layer: &Layer| {
                let file = layer.file.clone()?;
                let own = repairs.iter().filter(|repair| repair.file == file);
                let edits: Vec<_> = own.map(|repair| repair.edit.clone()).collect();
                (!edits.is_empty()).then(|| (file, edited(&layer.document.text, edits)))
            };
            let texts = setup.inputs.layers.stack.layers.iter().filter_map(mended).collect();
            let mut named: HashSet<_> = self.mended.iter().cloned().collect();
            let said = repairs.iter().map(|repair| repair.what.clone());
            self.mended.extend(said.filter(|what| named.insert(what.clone())));
            if !self.rewrite(texts)? {
                return Ok(round > 0);
            }
        }
        Ok(true)
    }

    /// Makes the least change to the user's files for each need, and says whether there was any.
    pub fn meet(&mut self, adapter: &dyn Adapter, file: &Path, needs: &[Need]) -> Result<bool> {
        let world = self.original.inputs.world.clone();
        let local = adapter
            .data()
            .settings
            .as_ref()
            .and_then(|it| Some(world.project.join(it.local_file.as_ref()?)));
        let local = local.filter(|it| {
            it != file && !project::is_tracked(it) && world.repository.common.join("HEAD").exists()
        });
        let is_local = |need: &&Need| match need {
            Need::Drop(rule) => local.as_ref().is_some_and(|it| world.show(it) == rule.file),
            _ => adapter.is_local(need, &world),
        };
        let (particular, general): (Vec<_>, Vec<_>) = needs.iter().partition(is_local);
        let has_changed = self.meet_in(adapter, file, &general)?;
        let Some(local) = local.filter(|_| !particular.is_empty()) else { return Ok(has_changed) };
        let before = (self.context.edited.clone(), self.changed.clone());
        self.start(&local)?;
        if !self.meet_in(adapter, &local, &particular)? {
            (self.context.edited, self.changed) = before;
            return Ok(has_changed);
        }
        let mut more = Vec::from_iter(ignoring(&local, &world));
        // Only one that exists can be shut, and one that holds a dot changes nothing for git.
        let pointers = particular.iter().filter_map(|need| match need {
            Need::Commit => Some(world.repository.own.join("commondir")),
            Need::Protect(path) => path.ends_with("commondir").then(|| path.clone()),
            _ => None,
        });
        more.extend(pointers.filter(|it| !it.exists()).map(|it| (it, ".\n".to_owned())));
        self.rewrite(more).map(|_| true)
    }

    fn meet_in(&mut self, adapter: &dyn Adapter, file: &Path, needs: &[&Need]) -> Result<bool> {
        let setup = self.changed.as_deref().unwrap_or(self.original);
        let Some(layer) = layer(setup, file) else { return Ok(false) };
        let (own, unchanged) =
            (OwnFile { inputs: &setup.inputs, layer }, layer.document.changed(&[]));
        let mut changes = Vec::new();
        for &need in needs {
            let remedies = match need {
                Need::Drop(rule) => vec![own.removing_at(rule)],
                _ => adapter.remedies(need, &own),
            };
            // A need that comes back after its last remedy is left, and not met again by its first.
            if self.met.iter().filter(|met| *met == need).count() < remedies.len()
                && let Some(remedy) =
                    remedies.into_iter().find(|remedy| layer.document.changed(remedy) != unchanged)
            {
                changes.extend(remedy);
                self.met.push(need.clone());
                let folder = match need {
                    Need::Cache(_) => Some(CONFINED_CACHE),
                    Need::Grant(ExposureKind::Write, folder) => Some(folder.as_str()),
                    _ => None,
                };
                self.context.made.extend(folder.map(|it| own.place(it)).filter(|it| !it.exists()));
            }
        }
        let mut texts =
            Vec::from_iter(changed(layer, &changes).map(|text| (file.to_owned(), text)));
        for found in setup.inputs.layers.holding(Holds::Rules).filter(|it| it.scope == Scope::User)
        {
            let shown = own.world().show(&found.file);
            let is_here = |need: &&Need| matches!(need, Need::Ask(rule) if rule.file == shown);
            let old = found.text(own.world()).unwrap_or_default();
            if needs.iter().any(is_here) && adapter.asking(&old) != old {
                texts.push((found.file.clone(), adapter.asking(&old)));
                self.met.extend(needs.iter().copied().filter(is_here).cloned());
            }
        }
        self.rewrite(texts)
    }
}

/// The repository's own list of ignored files, with this one on it, if it is not yet.
fn ignoring(file: &Path, world: &World) -> Option<(PathBuf, String)> {
    let (list, name) =
        (world.repository.common.join("info/exclude"), file.strip_prefix(&world.project).ok()?);
    let old = if list.exists() {
        String::from_utf8(input::read_bytes(&list).ok()?).ok()?
    } else {
        String::new()
    };
    let (line, end) = (
        format!("**/{}", name.display()),
        if old.is_empty() || old.ends_with('\n') { "" } else { "\n" },
    );
    (!old.contains(&line)).then(|| (list, format!("{old}{end}{line}\n")))
}

/// The layer that a host reads from this file.
pub(crate) fn layer<'a>(setup: &'a Setup, file: &Path) -> Option<&'a Layer> {
    setup.inputs.layers.stack.layers.iter().find(|layer| layer.file.as_deref() == Some(file))
}

/// A layer's text with these changes, if they make any.
pub(crate) fn changed(layer: &Layer, changes: &[Change]) -> Option<String> {
    let text = layer.document.changed(changes)?;
    (!changes.is_empty() && text != layer.document.text).then_some(text)
}

/// The diff of a settings file, with whatever may be a secret starred out.
pub(crate) fn diff(old: &Layer, new: &Layer) -> String {
    let context = usize::from(old.masked == old.document.text);
    text_diff(&new.shown, &old.reviewable(old), &new.reviewable(old), context)
}

pub(crate) fn text_diff(name: &str, old: &str, new: &str, context: usize) -> String {
    // Out of time, it gives a longer diff that is still right.
    let lines = similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
    lines.unified_diff().context_radius(context).header(name, name).to_string()
}

#[cfg(test)]
mod tests {
    use sandtrial_hosts::adapter;
    use sandtrial_hosts::options::Options;
    use sandtrial_lab::bad_input;

    use super::*;
    use crate::absent::Home;

    /// Runs a test on a draft of these Claude Code settings, and on their file, which must not change.
    fn drafting(settings: &str, test: impl FnOnce(&mut Draft, &Path)) {
        let home = Home::with(&[(".claude/settings.json", settings)]);
        let (file, context) =
            (home.path.join(".claude/settings.json"), home.context(Options::default()));
        let set_up = |context: &Context| home.claude(context).map(Arc::new);
        test(&mut Draft::new(&set_up(&context).unwrap(), &context, &set_up), &file);
        assert_eq!(std::fs::read_to_string(file).unwrap(), settings);
    }

    /// The text that a launch of the draft would be given.
    fn text(draft: &Draft) -> String {
        draft.setup().inputs.layers.stack.layers[0].document.text.clone()
    }

    /// Meets the needs that a stand-in for the launch finds. Gives those left, and the launches.
    fn harden(
        draft: &mut Draft,
        file: &Path,
        finds: impl Fn(&str) -> Vec<Need>,
    ) -> (Vec<Need>, usize) {
        let mut launches = 0;
        let left = draft.repair(
            finds(&text(draft)),
            |draft, needs| draft.meet(adapter("claude")?, file, needs).map(drop),
            |draft| {
                launches += 1;
                Ok(finds(&text(draft)))
            },
        );
        (left.unwrap(), launches)
    }

    const ON: &str = r#"{"sandbox": {"enabled": true}}"#;

    #[test]
    fn mistakes_are_mended_with_one_launch_and_only_if_wanted() {
        drafting(r#"{"sandbox": {"enable": "true",}}"#, |draft, _| {
            assert!(!draft.mend(|_| false).unwrap());
            let launched = draft.repair(
                Vec::new(),
                |draft, _| draft.mend(|repair| !repair.fails_closed).map(drop),
                |draft| Ok(vec![text(draft)]),
            );
            assert_eq!(launched.unwrap(), [ON]);
            assert!(draft.mended.iter().all(|what| what.starts_with("~/.claude/settings.json:1")));
        });
    }

    #[test]
    fn with_nothing_to_propose_nothing_is_launched() {
        drafting(ON, |draft, file| assert_eq!(harden(draft, file, |_| vec![]), (vec![], 0)));
    }

    #[test]
    fn a_need_that_only_a_change_uncovers_is_met_in_the_next_round() {
        drafting(ON, |draft, file| {
            let keys = ["/first-key", "/second-key"];
            let first_open = |text: &str| {
                let open = keys.iter().find(|key| !text.contains(**key));
                Vec::from_iter(open.map(|key| Need::Hide(key.into())))
            };
            assert_eq!(harden(draft, file, first_open), (vec![], 2));
            assert_eq!(draft.met, keys.map(|key| Need::Hide(key.into())));
        });
    }

    #[test]
    fn a_need_that_outlives_its_remedies_is_left_and_reported() {
        drafting(ON, |draft, file| {
            let need = vec![Need::HideVariable("TOKEN".into())];
            assert_eq!(harden(draft, file, |_| need.clone()), (need.clone(), 1));
        });
    }

    #[test]
    fn endless_needs_end_with_the_last_draft_launched() {
        drafting(ON, |draft, file| {
            let another = |text: &str| vec![Need::Hide(format!("/key{}", text.len()).into())];
            let result = harden(draft, file, another);
            assert_eq!(result, (another(&text(draft)), ROUNDS));
        });
    }

    #[test]
    fn a_launch_that_fails_gives_no_result() {
        drafting(r#"{"sandbox": {"enable": true}}"#, |draft, _| {
            let mend = |draft: &mut Draft, (): &()| draft.mend(|_| true).map(drop);
            assert!(draft.repair((), mend, |_| Err(bad_input!("no lab"))).is_err());
        });
    }
}
