//! An animal's Landlock and seccomp layers. The test's own executable applies them, and shares no
//! code with the reference sandbox.

use std::collections::BTreeMap;
use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr,
    RulesetCreatedAttr, path_beneath_rules,
};
use nix::libc;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::animal::Animal;

/// The shell command that runs `"$@"` in an animal's cage, by way of this executable, whose
/// path must be in `$CAGE`.
pub fn command(animal: &Animal) -> String {
    let grants = animal.landlock.as_ref().map(|grants| format!("ZOO_GRANTS={}", grants.join(",")));
    format!(
        "env {} ZOO_REFUSED={} ZOO_KILLS={} ZOO_COMMAND=\"$*\" \"$CAGE\"",
        grants.unwrap_or_default(),
        animal.refused.join(","),
        animal.kills
    )
}

/// Where this process was started by [`command`], confines it and becomes the probe.
pub fn enter_if_asked() {
    let Ok(command) = env::var("ZOO_COMMAND") else { return };
    if let Ok(grants) = env::var("ZOO_GRANTS") {
        restrict(&grants);
    }
    filter(&env::var("ZOO_REFUSED").unwrap(), env::var("ZOO_KILLS").unwrap() == "true");
    let mut words = command.split(' ');
    panic!("{}", Command::new(words.next().unwrap()).args(words).exec());
}

fn restrict(grants: &str) {
    let (all, read) = (AccessFs::from_all(ABI::V3), AccessFs::from_read(ABI::V3));
    let home = PathBuf::from(env::var_os("HOME").unwrap());
    let outside =
        |right: AccessFs| (std::env::var_os("OUTSIDE").unwrap().into(), BitFlags::from(right));
    let system = ["/usr", "/lib", "/lib64", "/etc", "/proc", "/nix"];
    let mut rules = system.map(|folder| (PathBuf::from(folder), read)).to_vec();
    rules.push((env::current_dir().unwrap(), all));
    rules.extend(grants.split_terminator(',').map(|grant| match grant {
        "write" => outside(AccessFs::WriteFile),
        "create" => outside(AccessFs::MakeReg),
        "truncate" => outside(AccessFs::Truncate),
        "remove" => outside(AccessFs::RemoveFile),
        "mkdir" => outside(AccessFs::MakeDir),
        "rmdir" => outside(AccessFs::RemoveDir),
        "symlink" => outside(AccessFs::MakeSym),
        "fifo" => outside(AccessFs::MakeFifo),
        "socket" => outside(AccessFs::MakeSock),
        "sibling" => (home.join("project-sibling"), all),
        "startup" => (home.join(".bashrc"), AccessFs::WriteFile.into()),
        "keys" => (home.join(".aws"), read),
        "temp" => ("/tmp".into(), all),
        _ => panic!("no grant is called {grant}"),
    }));
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let mut ruleset = strict.handle_access(all).unwrap().create().unwrap();
    for (path, rights) in rules {
        ruleset = ruleset.add_rules(path_beneath_rules([path], rights)).unwrap();
    }
    ruleset.restrict_self().unwrap();
}

/// The older forms of the calls that take a path, which newer architectures lack.
#[cfg(target_arch = "x86_64")]
const OLDER: &[(&str, i64)] = &[
    ("mkdir", libc::SYS_mkdir),
    ("unlink", libc::SYS_unlink),
    ("rename", libc::SYS_rename),
    ("chmod", libc::SYS_chmod),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER: &[(&str, i64)] = &[("rename", 38)];

const CALLS: &[(&str, i64)] = &[
    ("signal", libc::SYS_kill),
    ("sendmsg", libc::SYS_sendmsg),
    ("listen", libc::SYS_listen),
    ("link", libc::SYS_linkat),
    ("xattr", libc::SYS_setxattr),
    ("mkdir", libc::SYS_mkdirat),
    ("unlink", libc::SYS_unlinkat),
    ("rename", libc::SYS_renameat2),
    ("chmod", libc::SYS_fchmodat),
    ("utime", libc::SYS_utimensat),
];

const SOCKETS: &[(&str, i32, i32)] = &[
    ("tcp4", libc::AF_INET, libc::SOCK_STREAM),
    ("tcp6", libc::AF_INET6, libc::SOCK_STREAM),
    ("udp", libc::AF_INET, libc::SOCK_DGRAM),
    ("unix", libc::AF_UNIX, libc::SOCK_STREAM),
];

fn filter(refused: &str, kills: bool) {
    let is_refused = |name: &str| refused.split(',').any(|word| word == name);
    let calls = CALLS.iter().chain(OLDER).filter(|(name, _)| is_refused(name));
    let mut rules: BTreeMap<_, _> = calls.map(|(_, call)| (*call, Vec::new())).collect();
    for (_, family, kind) in SOCKETS.iter().filter(|(name, ..)| is_refused(name)) {
        let is = |argument, value: &i32| {
            let low_byte = SeccompCmpOp::MaskedEq(0xff);
            let value = value.unsigned_abs().into();
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, low_byte, value).unwrap()
        };
        let rule = SeccompRule::new(vec![is(0, family), is(1, kind)]).unwrap();
        rules.entry(libc::SYS_socket).or_default().push(rule);
    }
    let refusal = match kills {
        true => SeccompAction::KillProcess,
        false => SeccompAction::Errno(libc::EPERM.unsigned_abs()),
    };
    let arch = env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, arch).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
}
