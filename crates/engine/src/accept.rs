//! `accept`: adding an exception to the user's own standard, if a probe matches it.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sandtrial_core::expect::covers;
use sandtrial_core::standard::{Anchors, Exception};
use sandtrial_core::{ExposureKind, Reason};
use sandtrial_hosts as hosts;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::input;
use sandtrial_hosts::options::{Host, Options};
use sandtrial_hosts::standard::{today, with_exception};
use sandtrial_lab::error::{Doing, Result, bad_input};
use sandtrial_lab::files;
use sandtrial_lab::world::World;

use crate::trial::unlaunched;

/// What a user asks to have let through.
#[derive(Debug)]
pub struct Acceptance {
    /// A path, variable, command, domain, host or flag, or a probe, group or route.
    pub target: String,
    /// Why.
    pub reason: String,
    /// The only host that it is for.
    pub host: Option<String>,
    /// The only kind of access that it is for.
    pub only: Option<ExposureKind>,
    /// Its last day.
    pub until: Option<String>,
}

/// An exception that was written.
#[derive(Debug)]
pub struct Accepted {
    /// The exception.
    pub exception: Exception,
    /// The user's standard, as they would write its path.
    pub file: String,
}

/// Writes the exception, or leaves the user's standard as it was. No host is given a turn.
pub fn accept(asked: Acceptance, options: &Options) -> Result<Accepted> {
    let context = Context { several: true, ..Context::new(options)? }.naming_default()?;
    let Acceptance { target, reason, host, only, until } = asked;
    let expires = until.map(|day| last_day(&day)).transpose()?;
    let mut exception =
        Exception { covers: target, reason, expires, only, host, ..Exception::default() };
    if exception.reason.trim().is_empty() {
        return Err(bad_input!("--reason is empty; say why this is accepted"));
    } else if let Some(host) = &exception.host {
        hosts::adapter(host)?;
    }
    if exception.host.is_none() && hosts::adapter(&exception.covers).is_ok() {
        exception.host =
            Some(std::mem::replace(&mut exception.covers, Exception::EVERYTHING.into()));
    } else {
        settle_target(&mut exception, &context)?;
    }
    let (standards, real) = (&context.standards, files::resolve(&context.standards.own));
    let file = from_home(&standards.own, &context.home);
    let folder = real.parent().unwrap_or(&real);
    // Two of these at once must not lose an exception.
    let lock = std::fs::create_dir_all(folder).and_then(|()| std::fs::File::open(folder));
    let _lock = lock.and_then(|it| it.lock().map(|()| it)).doing(format_args!("write {file}"))?;
    let old = standards.has_own().then(|| input::read_bytes(&real)).transpose()?;
    let new = with_exception(&String::from_utf8_lossy(&old.unwrap_or_default()), &exception)?;
    standards.parse(&standards.own, new.as_bytes(), &[])?;
    let mode = real.metadata().map_or(0o600, |meta| meta.mode() & 0o777);
    if mode & 0o200 == 0 {
        return Err(bad_input!("{file} is read-only, so nothing was written"));
    }
    files::replace(&real, mode, |out| out.write_all(new.as_bytes()))
        .doing(format_args!("write {file}"))?;
    Ok(Accepted { exception, file })
}

fn last_day(given: &str) -> Result<String> {
    match given.parse::<jiff::civil::Date>() {
        Ok(day) if day >= today() => Ok(day.to_string()),
        Ok(day) => Err(bad_input!("--until {day} has passed")),
        Err(_) => Err(bad_input!("--until takes a date, such as 2030-01-31, and not `{given}`")),
    }
}

fn from_home(path: &Path, home: &Path) -> String {
    let rest = path.strip_prefix(home).map(|rest| Path::new("~").join(rest));
    rest.as_deref().unwrap_or(path).display().to_string().trim_end_matches('/').to_owned()
}

/// Checks that a probe matches, and spells a path as reports do. One in the project is for that
/// project alone.
fn settle_target(exception: &mut Exception, context: &Context) -> Result<()> {
    let Context { home, project, .. } = context;
    let (site, anchors) = (context.site()?, Anchors { home, project });
    let mut matched = Vec::new();
    for about in hosts::all().filter(|it| exception.host.as_ref().is_none_or(|own| *own == it.id)) {
        let setup = crate::ask::set_up(&Host::Named(about.id.clone()), context, &site)?;
        let trial = unlaunched(&setup, context);
        if exception.host.is_some() && trial.reason == Some(Reason::NotInstalled) {
            return Err(bad_input!("{} is not installed, so nothing was written", about.id));
        }
        if trial
            .evidence
            .survey
            .iter()
            .flat_map(|it| it.servers.iter().chain(&it.hooks))
            .any(|it| *it == exception.covers)
        {
            return Ok(());
        }
        let promised = trial.expected.without_standard().cases.into_iter().map(|it| it.promised);
        let cases = trial.evidence.cases.into_iter().zip(promised);
        let left_out = trial.evidence.left_out.into_iter().map(|case| (case, Default::default()));
        let own = cases.chain(left_out).filter(|(case, own)| covers(exception, case, own, anchors));
        matched.extend(own.map(|(case, _)| case));
    }
    if matched.is_empty() || exception.covers == Exception::EVERYTHING {
        return Err(bad_input!(
            "No probe matches `{}` here, so nothing was written. `sandtrial check` offers a line \
             for each thing that can be accepted",
            exception.covers
        ));
    }
    let is_under = anchors.covering(&exception.covers);
    if matched.iter().filter_map(|case| case.path()).any(|path| is_under(&anchors.place(path))) {
        let path = anchors.place(&exception.covers);
        // Started in the home or above it, all of the home would be the project's.
        if path.starts_with(project) && !home.starts_with(project) {
            exception.covers = World::of_mirror(home, project).show(&path);
            exception.project = Some(from_home(project, home));
        } else {
            exception.covers = from_home(&path, home);
        }
    }
    Ok(())
}
