//! What sandboxes need from this machine, and the fix for whatever is missing.

use sandtrial_core::evidence::Machine;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::machine::{HELPERS, Helper};
use sandtrial_hosts::options::Options;
use sandtrial_lab::error::Result;
use sandtrial_lab::{machine, seatbelt, sys};
use serde::Serialize;

/// One thing that was looked at.
#[derive(Debug, Clone, Serialize)]
pub struct Check {
    /// What was looked at.
    pub name: &'static str,
    /// Whether it is as sandboxes need it.
    pub ok: bool,
    /// Whether trials fail without it.
    #[serde(skip)]
    pub is_needed: bool,
    /// What was found.
    pub found: String,
    /// What to do, if it is not.
    pub fix: Option<String>,
}

fn check(name: &'static str, found: Result<String, (String, String)>) -> Check {
    match found {
        Ok(found) => Check { name, ok: true, is_needed: true, found, fix: None },
        Err((found, fix)) => Check { name, ok: false, is_needed: true, found, fix: Some(fix) },
    }
}

/// Looks at the helpers, user namespaces, Landlock and the lab folder.
pub fn examine(options: &Options) -> Result<Vec<Check>> {
    let context = Context::new(options)?;
    let mut checks = of_machine(&facts(&context));
    let site = context.site();
    let fix = "Name a short, writable folder outside the temp folder with --lab-dir.";
    let found = site.map(|site| site.folder.display().to_string());
    checks.push(check("lab folder", found.map_err(|error| (error.to_string(), fix.to_owned()))));
    checks.extend(sys::LINUX.then(|| proof(&context)));
    Ok(checks)
}

/// Proves a mirror, or says why there can be none.
pub fn mirror(options: &Options) -> Result<Check> {
    Ok(proof(&Context::new(options)?))
}

fn proof(context: &Context) -> Check {
    let found = match context.proof() {
        Ok(()) => Ok("proved: files, sockets and processes outside are out of reach".to_owned()),
        Err(why) => Err((
            why.why.clone(),
            format!("Trials use a scrubbed copy. For a mirror, {}.", why.remedy),
        )),
    };
    Check { is_needed: false, ..check("mirror", found) }
}

pub(crate) fn facts(context: &Context) -> Machine {
    Machine {
        name: Some(context.machine()),
        ..machine::facts(
            &context.executable,
            &context.path(),
            &HELPERS.map(|it| [it.name, it.flag]),
        )
    }
}

pub(crate) fn of_machine(machine: &Machine) -> Vec<Check> {
    if cfg!(target_os = "macos") {
        let found =
            Some(seatbelt::PROGRAM.to_owned()).filter(|it| std::path::Path::new(it).exists());
        let fix = format!("Sandboxes here need {}, which is part of macOS.", seatbelt::PROGRAM);
        return vec![check("Seatbelt", found.ok_or(("not available".to_owned(), fix)))];
    }
    let helper = |Helper { name, package, needed_by, .. }| {
        let fix = format!("Install the package {package}, which {needed_by} need.");
        check(name, machine.helpers.get(name).cloned().ok_or(("not on PATH".to_owned(), fix)))
    };
    let landlock = machine.landlock_abi.map(|abi| format!("ABI {abi}")).ok_or_else(|| {
        let fix = "Use Linux 5.13 or later, with landlock in the kernel's lsm= list.";
        ("not available".to_owned(), fix.to_owned())
    });
    let limit = setting("kernel/apparmor_restrict_unprivileged_userns");
    let limited = limit.as_deref() == Some("1");
    let forbids_us = limited && !machine.user_namespaces;
    let apparmor = apparmor(forbids_us, sandtrial_hosts::machine::helper_starts);
    // Where only we are forbidden, sandboxes have what they need.
    let namespaces = Check {
        is_needed: apparmor.is_needed,
        ..check("user namespaces", user_namespaces(machine, limited))
    };
    let kernel = [namespaces, apparmor, check("Landlock", landlock)];
    HELPERS.map(helper).into_iter().chain(kernel).collect()
}

fn user_namespaces(machine: &Machine, apparmor: bool) -> Result<String, (String, String)> {
    let is_zero = |name| setting(name).as_deref() == Some("0");
    let fix = if machine.user_namespaces {
        return Ok("available".to_owned());
    } else if apparmor {
        "Lift AppArmor's limit on them."
    } else if is_zero("user/max_user_namespaces") {
        "Run `sudo sysctl user.max_user_namespaces=16384`."
    } else if is_zero("kernel/unprivileged_userns_clone") {
        "Run `sudo sysctl kernel.unprivileged_userns_clone=1`."
    } else {
        "Run outside the container or sandbox that forbids them, or let its seccomp profile allow \
         unshare and clone."
    };
    Err(("cannot be made".to_owned(), fix.to_owned()))
}

fn setting(name: &str) -> Option<String> {
    Some(std::fs::read_to_string(format!("/proc/sys/{name}")).ok()?.trim().to_owned())
}

/// AppArmor's limit is for each program, so the helper may have a profile where we have none.
fn apparmor(forbids_us: bool, helper_starts: impl Fn() -> bool) -> Check {
    if !forbids_us {
        return check("AppArmor", Ok("does not keep user namespaces from us".to_owned()));
    }
    let (is_needed, found, program) = match helper_starts() {
        true => (false, "lets the sandbox helper work, and forbids a mirror", "sandtrial"),
        false => (
            true,
            "keeps user namespaces from the sandbox helper, which breaks the sandboxes that use it",
            HELPERS[0].name,
        ),
    };
    let fix = format!(
        "Give {program} an AppArmor profile that allows userns, or run \
         `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
    );
    Check { is_needed, ..check("AppArmor", Err((found.to_owned(), fix))) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_broken_sandbox_is_told_from_a_forbidden_mirror() {
        for (starts, program) in [(true, "sandtrial"), (false, super::HELPERS[0].name)] {
            let check = super::apparmor(true, || starts);
            assert!(
                check.is_needed != starts && check.fix.is_some_and(|fix| fix.contains(program))
            );
        }
        assert!(super::apparmor(false, || false).ok);
    }
}
