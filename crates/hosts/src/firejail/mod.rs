//! Firejail.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sandtrial_core::policy::{Refusal, RefusalCode};
use sandtrial_lab::sys;

use crate::adapter::data;
use crate::launch::Projection;
use crate::policy::Grant;
use crate::wrapper::named::{self, Hidden, Named};

pub const FIREJAIL: Named = Named { data: || data!("host.toml"), render };

/// The root and the mounts, which `--read-only=/` does not reach. The kernel's folders are left
/// as firejail makes them, and so is /run, where it keeps its own state.
fn everywhere() -> BTreeSet<PathBuf> {
    let own = |mount: &PathBuf| {
        mount == Path::new("/run")
            || ["/proc", "/sys", "/dev", "/run/firejail"].iter().any(|own| mount.starts_with(own))
    };
    // A rule covers the mounts below its folder, so those that come and go change nothing here.
    let top = |mount: PathBuf| {
        mount.components().take(if mount.starts_with("/run") { 3 } else { 2 }).collect()
    };
    sys::mount_points()
        .unwrap_or_default()
        .into_iter()
        .filter(|mount| !own(mount))
        .map(top)
        .collect()
}

fn render(grant: &Grant, hidden: &[Hidden]) -> Result<Projection, Refusal> {
    use RefusalCode as Code;
    named::refuse_domains(grant, "firejail")?;
    let hidden = hidden.iter().map(|hidden| hidden.path.clone()).collect();
    let lists: [(_, Vec<PathBuf>, _); 4] = [
        ("read-only", everywhere().into_iter().collect(), Code::ModeUnrepresentable),
        ("read-write", grant.writable(), Code::WritableRootsUnrepresentable),
        ("read-only", grant.git_shut.clone(), Code::GitGrantUnavailable),
        ("blacklist", hidden, Code::ReadDeniesUnrepresentable),
    ];
    // Without --keep-config-pulse it makes a folder in the real home, whatever HOME says.
    // The last two show a workspace under /var, which the read-only rules then cover as any other.
    let fixed = "--quiet --noprofile --keep-config-pulse --net=none --caps.drop=all --nonewprivs \
                 --keep-var-tmp --writable-var";
    let mut args: Vec<_> = fixed.split(' ').map(String::from).collect();
    for (flag, paths, code) in lists {
        for path in paths.iter().map(|path| path.to_string_lossy()) {
            if path.contains(|c: char| c.is_control() || "\\&!?\"'<>%^{};,*[]$".contains(c)) {
                let why = format!("firejail would expand or reject {path:?}; bwrap takes any path");
                return Err(code.because(why));
            }
            args.push(format!("--{flag}={path}"));
        }
    }
    args.extend(grant.hide_env.iter().map(|name| format!("--rmenv={name}")));
    args.push("--".to_owned());
    Ok(Projection { args, ..Projection::default() })
}
