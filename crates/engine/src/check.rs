//! `check` and `selftest`: which trials are run, and what is done with them.

use std::sync::Arc;

use sandtrial_core::report::{Finding, Report, Trial};
use sandtrial_core::{Verdict, judge};
use sandtrial_hosts as hosts;
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::installed::Installed;
use sandtrial_hosts::options::{Host, Options};
use sandtrial_hosts::pipeline;
use sandtrial_hosts::reference::Twin;
use sandtrial_lab::error::{Result, bad_input};

use crate::repro;
use crate::suggest::suggest;
use crate::trial::{Progress, Request, Run, cores, side_by_side};
use crate::why::why;

/// Tries each host, or with none named, every installed host that has settings of its own.
pub fn check(
    hosts: &[Host],
    options: &Options,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Report> {
    if options.bin.is_some() && hosts.len() != 1 {
        return Err(bad_input!("--bin is one host's executable; name that one host"));
    }
    let run = Run::new(Context { several: hosts.len() != 1, ..Context::new(options)? }, progress)?;
    let (mut named, discovered) = (or_every(hosts), hosts.is_empty());
    // A standard is for every agent on the machine, those that we cannot try too.
    let untried = hosts::all().filter(|about| {
        discovered
            && (run.context.standard.is_some()
                || (run.context.defaults && options.policy.is_none()))
            && about.untried.is_some()
            && Installed::locate(about, &run.context).is_ok()
    });
    named.extend(untried.map(|about| Host::Named(about.id.clone())));
    // The machine's facts take launches of their own, so they are gathered meanwhile.
    std::thread::scope(|scope| {
        // Without a thread, they are gathered when they are needed.
        drop(std::thread::Builder::new().spawn_scoped(scope, || run.machine()));
        try_all(&run, &named, discovered)
    })
}

/// These hosts, or with none, every one that has settings of its own.
pub(crate) fn or_every(hosts: &[Host]) -> Vec<Host> {
    let known = hosts::all().filter(|about| hosts.is_empty() && about.settings.is_some());
    known.map(|about| Host::Named(about.id.to_owned())).chain(hosts.to_vec()).collect()
}

fn try_all(run: &Run, named: &[Host], discovered: bool) -> Result<Report> {
    let Run { context, site, .. } = run;
    let options = &context.options;
    // Every host's input is checked before the first launch.
    let setups = named
        .iter()
        .map(|host| crate::ask::set_up(host, context, site))
        .collect::<Result<Vec<_>>>()?;
    options.repro.as_deref().map_or(Ok(()), repro::prepare)?;
    let mut trials = Vec::new();
    for (host, setup) in named.iter().zip(&setups) {
        // With no sandbox there is nothing to take away, unless the host was held to one by name.
        let is_held = setup.intent.known.obstacle.is_none()
            || setup.intent.is_tried_anyway
            || context.standard.is_some()
            || !options.require.is_empty();
        let drills = context.drills.iter().filter(|_| is_held && setup.launches(context));
        trials.push((host, setup, None));
        trials.extend(drills.map(|drill| (host, setup, Some(*drill))));
    }
    let jobs = options.jobs.unwrap_or(cores().div_ceil(4));
    let tried = side_by_side(&trials, jobs, |(host, setup, drill)| {
        let mut trial =
            run.drilled(host, setup, &Request { drill: *drill, discovered, ..Request::default() })?;
        let mut least = Arc::clone(setup);
        // Causes and fixes are for what was promised. `harden` is for the default standard.
        let run = &run.with(context.without_default());
        let promised = match trial.expected.by_default {
            true => judge::again(trial.clone(), None, &context.home),
            false => trial.clone(),
        };
        if (options.why || options.suggest || options.repro.is_some())
            && let Some(found) = why(run, host, setup, &promised)?
        {
            (trial.causes, least) = (found.causes.clone(), found.least);
            trial.evidence.causes = found.causes;
        } else if options.why && trial.findings.iter().any(Finding::falls_short) && drill.is_none()
        {
            trial.evidence.notes.push(
                "--why found no few settings, variables or arguments that decide this.".to_owned(),
            );
        }
        if options.suggest {
            trial.evidence.suggestion = suggest(run, host, setup, &promised)?;
            let fell_short = ![Verdict::Held, Verdict::Skipped].contains(&promised.verdict);
            if fell_short && trial.evidence.suggestion.is_none() {
                let note = "--suggest found no change under which this trial holds.";
                trial.evidence.notes.push(note.to_owned());
            }
        }
        Ok((run.with_work(host, trial)?, drill.is_none().then_some(least)))
    })?;
    let (trials, least): (Vec<_>, Vec<_>) = tried.into_iter().unzip();
    let (report, setups): (_, Vec<_>) =
        (judge::report(trials), least.into_iter().flatten().collect());
    if let Some(folder) = &options.repro {
        repro::write(folder, &report, &setups, context)?;
    }
    Ok(report)
}

/// Tries the twins of the reference host, and gives each trial with the verdict that it must have.
pub fn selftest(
    options: &Options,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Vec<(Trial, Verdict)>> {
    let run = Run::new(Context::new(options)?, progress)?;
    let installed =
        Installed::at(Twin::Enforcing.data(), run.context.executable.clone(), |_| Ok(None))?;
    side_by_side(&Twin::ALL.each_ref(), 1, |(twin, name, expected)| {
        let setup = pipeline::set_up(twin, &run.context, &installed)?;
        Ok((run.trial(&setup, &Request { name: Some(name), ..Request::default() })?, *expected))
    })
}
