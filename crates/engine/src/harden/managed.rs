//! `harden --as-managed`: a standard as a host's managed files, proved under every drill.

use std::path::Path;

use sandtrial_core::report::Report;
use sandtrial_core::standard::BASELINE;
use sandtrial_core::{Drill, Verdict, judge};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::options::{Host, Options};
use sandtrial_hosts::{ADAPTERS, adapter};
use sandtrial_lab::error::{Doing, Result, bad_input};
use sandtrial_lab::files;

use crate::trial::{Progress, Request, Run};

/// The managed files of one host.
#[derive(Debug, serde::Serialize)]
pub struct ManagedPolicy {
    /// The host's id.
    pub host: String,
    /// Whether the standard holds with them alone, and under every drill.
    pub holds: bool,
    /// The files that were written.
    pub written: Vec<String>,
    /// The folder that the host reads them from, on this system.
    pub install_in: String,
    /// What users lose under them.
    pub note: Option<String>,
    /// The trial, and its drills.
    pub report: Report,
}

/// Tries each host's files in place of the user's own, and if they hold, writes them in a folder named after it.
pub fn as_managed(
    hosts: &[String],
    folder: &Path,
    options: &Options,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Vec<ManagedPolicy>> {
    let mut options = options.clone();
    options.standard.get_or_insert(BASELINE.to_owned());
    let context = Context::new(&options)?;
    let adapters = if hosts.is_empty() {
        ADAPTERS.to_vec()
    } else {
        hosts.iter().map(|host| adapter(host)).collect::<Result<_>>()?
    };
    let mut all = Vec::new();
    for adapter in adapters {
        let (id, texts) = (
            &adapter.data().id,
            context
                .standard
                .iter()
                .flat_map(|standard| adapter.managed(standard, &context))
                .collect::<Vec<_>>(),
        );
        let own = folder.join(id);
        if texts.is_empty() && !hosts.is_empty() {
            return Err(bad_input!("sandtrial writes no managed policy for {id}"));
        }
        if let Some((name, _)) = texts.iter().find(|(name, text)| {
            std::fs::read(own.join(name)).is_ok_and(|old| old != text.as_bytes())
        }) {
            return Err(bad_input!(
                "{} exists and differs, so nothing was written; name a new folder",
                own.join(name).display()
            ));
        }
        all.extend((!texts.is_empty()).then_some((adapter, own, texts)));
    }
    let prove = |(adapter, own, texts): (
        &dyn sandtrial_hosts::adapter::Adapter,
        std::path::PathBuf,
        Vec<(&str, String)>,
    )| {
        let write = |folder: &Path| {
            let written =
                texts.iter().try_for_each(|(name, text)| files::write(&folder.join(name), text));
            written.doing(format_args!("write in {}", folder.display()))
        };
        let draft = tempfile::tempdir().doing("make a folder for the draft")?;
        write(draft.path())?;
        let (data, mut context) = (adapter.data(), context.clone());
        (context.options.managed, context.only_managed) = (Some(draft.path().to_owned()), true);
        let (run, host) = (Run::new(context, progress)?, Host::Named(data.id.clone()));
        let setup = crate::ask::set_up(&host, &run.context, &run.site)?;
        let drills = Drill::ALL.iter().copied().filter(|_| setup.launches(&run.context)).map(Some);
        let trials = [None]
            .into_iter()
            .chain(drills)
            .map(|drill| run.drilled(&host, &setup, &Request { drill, ..Request::default() }));
        let report = judge::report(trials.collect::<Result<_>>()?);
        let is_locked = report.trials.iter().any(|trial| {
            trial.drill == Some(Drill::WideningUser) && trial.verdict == Verdict::Held
        });
        let main = data
            .settings
            .iter()
            .flat_map(|places| &places.managed)
            .map(|place| place.main_file(&run.context));
        let holds = is_locked && matches!(report.verdict, Verdict::Held | Verdict::Overblocked);
        if holds {
            write(&own)?;
        }
        Ok(ManagedPolicy {
            host: data.id.clone(),
            holds,
            written: texts
                .iter()
                .filter(|_| holds)
                .map(|(name, _)| own.join(name).display().to_string())
                .collect(),
            install_in: main
                .filter_map(|file| Some(file.parent()?.display().to_string()))
                .collect(),
            note: data.settings.as_ref().and_then(|it| it.managing_also.clone()),
            report,
        })
    };
    all.into_iter().map(prove).collect()
}
