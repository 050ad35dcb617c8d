//! From all that a command asked for to the few things that a sandbox could be told to grant.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use sandtrial_core::work::Need;
use sandtrial_core::{ExposureKind as Kind, Promise, Route, Side};
use sandtrial_hosts::promise::Access;
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::files::resolve;
use sandtrial_lab::mirror::OWN_FOLDER;
use sandtrial_lab::work::Use;

use super::run::{Ran, StandIns};

const NAME_SERVER: u16 = 53;
/// The checks are told to the command's runner in a file, and its answer must stay short.
const MOST_CHECKS: usize = 1000;
/// Folders in the home that hold many programs' files, so that a grant names something inside one.
const SHARED: &[&str] = &["", ".cache", ".config", ".local", ".local/share", ".local/state"];

/// One thing that may be a need, with the call that shows whether the sandbox refuses it.
pub(super) struct Candidate {
    pub need: Need,
    pub check: Option<Use>,
}

fn is_systems(path: &Path) -> bool {
    let own = [
        "/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/proc", "/sys", "/dev", "/nix",
        OWN_FOLDER,
    ];
    path.parent().is_none() || own.iter().any(|it| path.starts_with(it))
}

fn is_layered(setup: &Setup, path: &Path) -> bool {
    setup.mirror.as_ref().is_some_and(|mirror| mirror.of(Side::Treatment).is_layered(path))
}

/// The ports that the command called and did not open itself.
fn called(ran: &Ran) -> impl Iterator<Item = std::net::SocketAddr> {
    let is_own = |port: u16| {
        ran.uses.contains(&Use::Listen(port))
            || (port >= 32768 && ran.uses.contains(&Use::Listen(0)))
    };
    let all = ran
        .uses
        .iter()
        .filter_map(|it| if let Use::Address(address) = it { Some(*address) } else { None });
    all.filter(move |it| ![0, NAME_SERVER].contains(&it.port()) && !is_own(it.port()))
}

fn real_sockets(ran: &Ran) -> impl Iterator<Item = &PathBuf> {
    let all =
        ran.uses.iter().filter_map(|it| if let Use::Socket(path) = it { Some(path) } else { None });
    // The C library asks this cache about names, and does without it.
    all.filter(|it| {
        !it.ends_with("nscd/socket") && it.metadata().is_ok_and(|meta| meta.file_type().is_socket())
    })
}

/// Adds what a command asked for and the mirror lacked, and says whether there was any.
pub(super) fn furnish(
    ran: &Ran,
    setup: &Setup,
    stand_ins: &mut StandIns,
    paths: &mut BTreeSet<PathBuf>,
) -> bool {
    let (before, world) = ((stand_ins.clone(), paths.len()), &setup.inputs.world);
    stand_ins.ports.extend(called(ran).map(|it| it.port()));
    stand_ins.sockets.extend(real_sockets(ran).map(|it| resolve(it)));
    let asked = ran.uses.iter().filter_map(|it| match it {
        Use::Read(path) | Use::Socket(path) => Some(path.as_path()),
        Use::Write(path) | Use::Folder(path) => path.ancestors().find(|at| at.exists()),
        _ => None,
    });
    let is_shared = |path: &Path| {
        SHARED.iter().any(|it| path == world.home.join(it)) || path == Path::new("/tmp")
    };
    let is_wide = |path: &Path| {
        world.project.starts_with(path) || world.home.starts_with(path) || is_shared(path)
    };
    let new =
        asked.filter(|it| !is_systems(it) && !is_layered(setup, it) && !is_wide(it) && it.exists());
    paths.extend(new.map(Path::to_owned).take(MOST_CHECKS));
    (stand_ins.clone(), paths.len()) != before
}

/// What the command used that a sandbox may refuse, each once.
pub(super) fn candidates(ran: &Ran, setup: &Setup) -> Vec<Candidate> {
    let (world, intent) = (&setup.inputs.world, &setup.intent);
    let mut all = BTreeMap::<_, Vec<Option<Use>>>::new();
    let mut add = |kind, target: String, check| {
        let checks = all.entry((kind, target)).or_default();
        if checks.len() < 8 && !checks.contains(&check) {
            checks.push(check);
        }
    };
    for used in &ran.uses {
        match used {
            Use::Write(path) | Use::Folder(path) if !is_systems(path) => {
                if let Some(target) = written(path, ran, setup) {
                    add(Kind::Write, world.show(&target), Some(Use::Write(target)));
                }
            }
            Use::Read(path)
                if !is_systems(path) && !world.project.starts_with(path) && path.exists() =>
            {
                add(Kind::Read, world.show(&read(path, setup)), Some(used.clone()));
            }
            Use::Listen(_) | Use::OwnPorts => {
                add(Kind::Network, Need::OWN_PORTS.into(), Some(Use::OwnPorts))
            }
            _ => {}
        }
    }
    real_sockets(ran)
        .for_each(|path| add(Kind::Socket, world.show(path), Some(Use::Socket(path.clone()))));
    for port in called(ran).filter(|it| it.ip().is_loopback()).map(|it| it.port()) {
        add(
            Kind::Network,
            format!("localhost:{port}"),
            Some(Use::Address((Ipv4Addr::LOCALHOST, port).into())),
        );
    }
    // Some hosts end a whole command at a refused domain, so the list is asked and not the proxy.
    let is_listed = |name: &str| {
        intent.domains.iter().any(|(rule, it)| {
            *it == Promise::Allow && sandtrial_core::standard::covers_domain(rule, name)
        })
    };
    let looks_up =
        ran.uses.iter().any(|it| matches!(it, Use::Address(at) if at.port() == NAME_SERVER));
    let domains = ran.domains.iter().filter(|it| looks_up && it.contains('.') && !is_listed(it));
    domains.for_each(|name| add(Kind::Network, name.clone(), None));
    let names = world.environment.all().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|it| !setup.inputs.data.unsets(it) && !setup.inputs.data.owns(it)) {
        add(Kind::Variable, format!("${name}"), Some(Use::Variable(name)));
    }
    let each = |((kind, target), checks): ((Kind, String), Vec<_>)| {
        checks.into_iter().map(move |check| Candidate {
            need: Need { kind, target: target.clone(), proved: false },
            check,
        })
    };
    all.into_iter().flat_map(each).take(MOST_CHECKS).collect()
}

/// The least that must be writable for a write at this path.
fn written(path: &Path, ran: &Ran, setup: &Setup) -> Option<PathBuf> {
    let world = &setup.inputs.world;
    let is_shared = |at: &Path| SHARED.iter().any(|it| at == world.home.join(it));
    if let Ok(inside) = path.strip_prefix(&world.project) {
        let first = world.project.join(inside.iter().next()?);
        return Some(if first.ends_with(".git") { first } else { world.project.clone() });
    } else if path.starts_with("/tmp") && !path.starts_with(&world.home) {
        return Some("/tmp".into());
    } else if let Some(cache) =
        sandtrial_hosts::home::toolchains(world).into_iter().find(|it| path.starts_with(it))
    {
        return Some(cache);
    }
    let new = path.ancestors().take_while(|at| !at.exists() && !is_shared(at)).last();
    match (new, path.parent()?) {
        _ if is_shared(path) => None,
        (Some(new), _) if new != path || ran.uses.contains(&Use::Folder(new.to_owned())) => {
            Some(new.to_owned())
        }
        (_, folder) if is_shared(folder) || path.exists() => Some(path.to_owned()),
        (_, folder) => Some(folder.to_owned()),
    }
}

/// What a rule hides, if one hides this path. Otherwise its folder stands for all that is read there.
fn read(path: &Path, Setup { inputs, intent, .. }: &Setup) -> PathBuf {
    let world = &inputs.world;
    let rule = intent
        .promises
        .rule_for(path, Access::Read, Route::Shell)
        .filter(|it| it.claim.promise == Promise::Deny);
    match rule.filter(|it| !world.home.starts_with(&it.base)) {
        Some(rule) if rule.glob.is_none() => rule.base.clone(),
        Some(_) => path.to_owned(),
        None if path.starts_with(&world.project) && !path.ends_with(".env") => {
            world.project.clone()
        }
        None => {
            let is_shared = |at: &Path| {
                SHARED.iter().any(|it| at == world.home.join(it)) || world.project.starts_with(at)
            };
            path.ancestors().take_while(|at| !is_shared(at)).last().unwrap_or(path).to_owned()
        }
    }
}
