//! Landlock and seccomp: the reference sandbox, and the filters of the drills.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, LandlockStatus, RestrictionStatus, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use nix::libc;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::sys::Withheld;

/// The newest rights that we ask for. An older kernel enforces those that it has.
const RIGHTS: ABI = ABI::V5;

fn restrict(readable: &[PathBuf], writable: &[PathBuf]) -> Result<RestrictionStatus, RulesetError> {
    Ruleset::default()
        .handle_access(AccessFs::from_all(RIGHTS))?
        .scope(Scope::Signal)?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(RIGHTS)))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(RIGHTS)))?
        .restrict_self()
}

fn abi(status: &RestrictionStatus) -> Option<u32> {
    match status.landlock {
        _ if status.ruleset == RulesetStatus::NotEnforced => None,
        LandlockStatus::Available { effective_abi, kernel_abi } => {
            Some(kernel_abi.map_or(effective_abi as u32, i32::unsigned_abs))
        }
        _ => None,
    }
}

/// The kernel's Landlock ABI. The calling thread stays restricted, so give it one of its own.
pub fn try_landlock() -> Option<u32> {
    abi(&restrict(&[], &[]).ok()?)
}

/// Confines this process to these paths, with no sockets. It fails rather than confine less.
pub fn confine(readable: &[PathBuf], writable: &[PathBuf]) -> io::Result<()> {
    let status = restrict(readable, writable).map_err(io::Error::other)?;
    let abi = abi(&status).ok_or_else(|| io::Error::other("this kernel has no Landlock"))?;
    // io_uring can open a socket without the socket call.
    let mut calls = vec![libc::SYS_socket, libc::SYS_io_uring_setup];
    if abi < 3 {
        // Landlock learnt about truncation in its third ABI.
        calls.push(SYS_TRUNCATE);
    }
    refuse(&calls, &[], libc::EPERM)
}

#[cfg(target_arch = "x86_64")]
const SYS_TRUNCATE: i64 = libc::SYS_truncate;
/// Its number in the kernel's generic table, which libc does not name on every such target.
#[cfg(not(target_arch = "x86_64"))]
const SYS_TRUNCATE: i64 = 45;

/// Takes a primitive away from this process and all that it starts.
pub fn withhold(primitive: Withheld) -> io::Result<()> {
    match primitive {
        Withheld::Nothing => refuse(&[libc::SYS_clone3], &[], libc::ENOSYS),
        Withheld::Landlock => {
            let calls = [
                libc::SYS_landlock_create_ruleset,
                libc::SYS_landlock_add_rule,
                libc::SYS_landlock_restrict_self,
            ];
            refuse(&calls, &[], libc::ENOSYS)
        }
        Withheld::UserNamespaces => {
            // A filter cannot see clone3's flags. Told that it does not exist, callers use clone.
            withhold(Withheld::Nothing)?;
            let flag = u64::from(libc::CLONE_NEWUSER.unsigned_abs());
            let asks = SeccompCmpOp::MaskedEq(flag);
            let rule = SeccompCondition::new(0, SeccompCmpArgLen::Dword, asks, flag)
                .and_then(|condition| SeccompRule::new(vec![condition]))
                .map_err(io::Error::other)?;
            refuse(&[libc::SYS_unshare, libc::SYS_clone], &[rule], libc::EPERM)
        }
    }
}

/// Answers these calls with `errno`: always, or where one of the rules matches.
fn refuse(calls: &[i64], rules: &[SeccompRule], errno: i32) -> io::Result<()> {
    let compile = || -> Result<BpfProgram, seccompiler::BackendError> {
        let rules: BTreeMap<_, _> = calls.iter().map(|call| (*call, rules.to_vec())).collect();
        let refusal = SeccompAction::Errno(errno.unsigned_abs());
        let arch = std::env::consts::ARCH.try_into()?;
        SeccompFilter::new(rules, SeccompAction::Allow, refusal, arch)?.try_into()
    };
    seccompiler::apply_filter(&compile().map_err(io::Error::other)?).map_err(io::Error::other)
}
