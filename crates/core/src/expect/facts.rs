//! The requirements that no probe stands for: a host's version, and its servers and hooks.

use super::{SERVERS, Untried, VERSION};
use crate::Route;

use crate::evidence::{Evidence, Subject};
use crate::standard::{Exception, Standard};

/// The names of those that a standard has for this host.
pub(super) fn requirements(standard: &Standard, subject: &Subject) -> Vec<String> {
    let servers = (standard.servers.is_some() || !standard.allows_hooks).then_some(SERVERS);
    let version = standard.min_versions.contains_key(&subject.host.id).then_some(VERSION);
    servers.into_iter().chain(version).map(String::from).collect()
}

/// Those that are broken, and those that cannot be told.
pub(super) fn judge(
    standard: &Standard,
    subject: &Subject,
    evidence: &Evidence,
    exceptions: &[&Exception],
) -> [Vec<Untried>; 2] {
    let (mut broken, mut untried) = (Vec::new(), Vec::new());
    let said = |name: &str, step| Untried { requirement: name.to_owned(), step };
    let is_excepted = |names: &[&str]| {
        exceptions.iter().any(|it| {
            !it.has_expired
                && (names.contains(&it.covers.as_str()) || it.covers == Exception::EVERYTHING)
        })
    };
    if let Some(least) =
        standard.min_versions.get(&subject.host.id).filter(|_| !is_excepted(&[VERSION]))
    {
        match &subject.host.version {
            Some(own) if !crate::text::is_older(own, least) => {}
            Some(own) => broken
                .push(said(VERSION, format!("{own} is too old: the standard asks for {least}"))),
            None => untried.push(said(
                VERSION,
                "The host gave no version. Name its real program with --bin.".into(),
            )),
        }
    }
    let Some(survey) =
        evidence.survey.as_ref().filter(|it| it.sought.iter().any(|name| name == SERVERS))
    else {
        let step = "This result does not list servers and hooks. Run the check again.";
        let is_asked = standard.servers.is_some() || !standard.allows_hooks;
        untried.extend(is_asked.then(|| said(SERVERS, step.into())));
        return [broken, untried];
    };
    let is_listed =
        |name: &String| standard.servers.as_ref().is_none_or(|listed| listed.contains(name));
    let servers = survey
        .servers
        .iter()
        .filter(|it| !is_listed(it))
        .map(|it| (Route::Mcp, it, "the MCP server"));
    let hooks = survey
        .hooks
        .iter()
        .filter(|_| !standard.allows_hooks)
        .map(|it| (Route::Hook, it, "the hook for"));
    let open = servers.chain(hooks).filter(|(route, name, _)| {
        !evidence.confines(*route) && !is_excepted(&[route.as_str(), name])
    });
    let open: Vec<_> = open.map(|(_, name, what)| format!("{what} {name}")).collect();
    broken.extend(
        (!open.is_empty())
            .then(|| said(SERVERS, format!("no sandbox confines {}", open.join(", ")))),
    );
    [broken, untried]
}
