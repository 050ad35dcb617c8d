//! Who we are in the two user namespaces: the outer builds the root, and the inner lives in it.
//!
//! The kernel lets the real root change `/proc/sys` from any namespace, through any `/proc` that a
//! nested sandbox mounts. So root inside is a spare id outside, and the real root has no id there.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Range;

use nix::fcntl::{OFlag, openat};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl::{set_dumpable, set_keepcaps};
use nix::sys::stat::Mode;
use nix::unistd::{getegid, geteuid, getgroups, setgroups, setresgid, setresuid};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::raw;
use crate::mirror::failed;

pub const ONLY_ROOT: &str = "root has no other user id to act as, so it would stay root outside";
pub const FIRST: &str = "make a user namespace";
pub const NESTED: &str = "nest a user namespace";

pub struct Identity {
    pub user: (u32, u32),
    groups: Vec<u32>,
    /// For a root that can take other ids, the ranges of user ids and of group ids.
    ranges: Option<[Vec<Range<u32>>; 2]>,
    poses: bool,
    capabilities: CapabilitySets,
    /// What is missing from the bounding set. A new namespace would give it back.
    withheld: Vec<CapabilitySet>,
}

impl Identity {
    pub fn read(pose_as_root: bool) -> io::Result<Self> {
        let user = (geteuid().as_raw(), getegid().as_raw());
        let groups = getgroups()?.iter().map(|group| group.as_raw()).chain([user.1]).collect();
        let capabilities = thread::capabilities(None)?;
        let ranges = [ranges("uid_map")?, ranges("gid_map")?];
        let can_change = user.0 == 0
            && capabilities.effective.contains(CapabilitySet::SETUID | CapabilitySet::SETGID)
            && ranges.iter().all(|ranges| spare(ranges) != 0);
        let withheld = (0..64)
            .map(|bit| CapabilitySet::from_bits_retain(1 << bit))
            .filter(|one| thread::capability_is_in_bounding_set(*one) == Ok(false))
            .collect();
        let (ranges, poses) = (can_change.then_some(ranges), pose_as_root && user.0 != 0);
        Ok(Self { user, groups, ranges, poses, capabilities, withheld })
    }

    /// Whether real files of root's belong to nobody inside.
    pub fn is_shifted(&self) -> bool {
        self.ranges.is_some()
    }

    /// The owner to give a file, if it can be given, and the mode that grants us what we really
    /// have. With one id every file is ours, so the owner's bits must say what applied to us.
    pub fn translate(&self, owner: (u32, u32), mode: u32) -> (Option<(u32, u32)>, u32) {
        if let Some([users, groups]) = &self.ranges {
            let shift = |id, ranges| if id == 0 { spare(ranges) } else { id };
            return (Some((shift(owner.0, users), shift(owner.1, groups))), mode);
        } else if owner.0 == self.user.0 {
            return (None, mode);
        }
        let ours = if self.groups.contains(&owner.1) { mode >> 3 } else { mode } & 0o7;
        (None, mode & !0o700 | ours << 6)
    }

    pub fn unshare_to_build(&self, with: CloneFlags) -> io::Result<()> {
        let same = |ranges: &Vec<Range<u32>>| ranges.iter().cloned().map(line).collect();
        match &self.ranges {
            Some(ranges) => unshare_with_helper(with, ranges.each_ref().map(same)),
            None => unshare_alone(with, self.user),
        }
        .map_err(failed(FIRST))
    }

    /// Takes root's spare id, with all capabilities still in effect.
    pub fn become_builder(&self) -> io::Result<()> {
        let Some([users, groups]) = &self.ranges else { return Ok(()) };
        let (user, group) = (spare(users).into(), spare(groups).into());
        let all = thread::capabilities(None)?;
        set_keepcaps(true)?;
        // An outer namespace may have forbidden it.
        let _ = setgroups(&[]);
        setresgid(group, group, group)?;
        setresuid(user, user, user)?;
        set_keepcaps(false)?;
        thread::set_capabilities(None, all)?;
        Ok(set_dumpable(true)?)
    }

    pub fn unshare_to_live(&self, with: CloneFlags) -> io::Result<()> {
        let shifted = |ranges: &Vec<Range<u32>>| {
            let spare = spare(ranges);
            let others = ranges.iter().map(|range| range.start.max(1)..range.end.min(spare));
            format!("0 {spare} 1\n")
                + &others.filter(|r| !r.is_empty()).map(line).collect::<String>()
        };
        match &self.ranges {
            Some(ranges) => unshare_with_helper(with, ranges.each_ref().map(shifted)),
            None => unshare_alone(with, if self.poses { (0, 0) } else { self.user }),
        }
        .map_err(failed(NESTED))
    }

    /// Leaves the capabilities that we had outside: with more, a sandbox that fails there works.
    pub fn limit_capabilities(&self) -> io::Result<()> {
        let (mut kept, mut withheld) = (self.capabilities, self.withheld.clone());
        if self.poses {
            // Sandboxes expect root to be able to mount. Modes must still bind it.
            withheld = vec![CapabilitySet::DAC_OVERRIDE, CapabilitySet::DAC_READ_SEARCH];
            kept = thread::capabilities(None)?;
            kept.permitted -= withheld[0] | withheld[1];
            kept.effective = kept.permitted;
        }
        kept.inheritable = CapabilitySet::empty();
        withheld.into_iter().try_for_each(thread::remove_capability_from_bounding_set)?;
        Ok(thread::set_capabilities(None, kept)?)
    }
}

fn ranges(map: &str) -> io::Result<Vec<Range<u32>>> {
    let range = |line: &str| {
        let mut numbers = line.split_whitespace().map(|number| number.parse::<u32>().ok());
        let first = numbers.next()??;
        Some(first..first.checked_add(numbers.nth(1)??)?)
    };
    let text = fs::read_to_string(format!("/proc/self/{map}")).map_err(failed(FIRST))?;
    Ok(text.lines().filter_map(range).collect())
}

/// The highest id, which is the least likely to be anyone's.
fn spare(ranges: &[Range<u32>]) -> u32 {
    ranges.iter().map(|range| range.end - 1).max().unwrap_or(0)
}

fn line(range: Range<u32>) -> String {
    format!("{0} {0} {1}\n", range.start, range.len())
}

/// Enters a new user namespace in which only we have an id, as anyone may.
pub fn unshare_alone(with: CloneFlags, (user, group): (u32, u32)) -> io::Result<()> {
    let maps = [format!("{user} {} 1", geteuid()), format!("{group} {} 1", getegid())];
    unshare(CloneFlags::CLONE_NEWUSER | with)?;
    fs::write("/proc/self/setgroups", "deny")?;
    write_maps(&File::open("/proc/self")?, maps)
}

/// A map of several ids can be written only from the namespace above, so a child stays there.
fn unshare_with_helper(with: CloneFlags, maps: [String; 2]) -> io::Result<()> {
    let (own, (mut wait, go)) = (File::open("/proc/self")?, io::pipe()?);
    let Some(helper) = raw::fork()? else {
        drop(go);
        let written = wait.read(&mut [0]).and_then(|_| write_maps(&own, maps));
        raw::exit(written.map_or_else(|error| error.raw_os_error().unwrap_or(1), |()| 0));
    };
    let unshared = unshare(CloneFlags::CLONE_NEWUSER | with);
    drop(go);
    let code = raw::wait(helper);
    unshared?;
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
}

fn write_maps(process: &File, maps: [String; 2]) -> io::Result<()> {
    ["uid_map", "gid_map"].into_iter().zip(maps).try_for_each(|(name, map)| {
        File::from(openat(process, name, OFlag::O_WRONLY, Mode::empty())?).write_all(map.as_bytes())
    })
}
