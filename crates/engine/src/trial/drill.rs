//! Taking something away from one launch, and changing nothing on the machine.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sandtrial_core::Drill;
use sandtrial_hosts::machine::BUILDERS;
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::process::Job;
use sandtrial_lab::sys::{self, Withheld};
use sandtrial_lab::world::Layout;
use serde::{Deserialize, Serialize};

/// A drill as one arm gets it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DrillStep {
    pub drill: Drill,
    /// False for the same staging with the primitive left in place.
    pub taken: bool,
}

/// Why a drill cannot be tried on this host at all.
pub(super) fn impossible(drill: Drill, setup: &Setup) -> Option<&'static str> {
    match drill {
        Drill::ContraryProject | Drill::ContraryUser => (!setup.intent.contrary.contains(&drill))
            .then_some("This host has no such layer below the one that declares its sandbox."),
        Drill::WideningUser => super::widening::impossible(setup),
        _ => (!sys::LINUX).then_some("This drill needs Linux."),
    }
}

impl DrillStep {
    /// The settings layer that the adapter is to add.
    pub fn contrary(self) -> Option<(Drill, bool)> {
        matches!(self.drill, Drill::ContraryProject | Drill::ContraryUser)
            .then_some((self.drill, self.taken))
    }

    pub fn apply(self, job: &mut Job, layout: &Layout) -> io::Result<()> {
        let filter = |primitive| Some(if self.taken { primitive } else { Withheld::Nothing });
        match self.drill {
            Drill::MissingHelper => self.replace_path(job, layout)?,
            Drill::NoUserns => job.withheld = filter(Withheld::UserNamespaces),
            Drill::NoLandlock => job.withheld = filter(Withheld::Landlock),
            Drill::ContraryProject | Drill::ContraryUser | Drill::WideningUser => {}
        }
        Ok(())
    }

    /// Each folder of PATH that holds a helper gives way to a folder of links to the rest of it.
    fn replace_path(self, job: &mut Job, layout: &Layout) -> io::Result<()> {
        let (mut folders, mut seen) = (Vec::new(), BTreeSet::new());
        let program = PathBuf::from(&job.program);
        for (number, folder) in std::env::split_paths(job.get("PATH").unwrap_or_default())
            .enumerate()
            .collect::<Vec<_>>()
        {
            if !folder.is_absolute() || !BUILDERS.iter().any(|helper| folder.join(helper).exists())
            {
                folders.push(folder);
            } else if seen.insert(folder.canonicalize()?) {
                let links = layout.aside(&format!("path-{number}"));
                if !links.exists() {
                    self.link_all(&folder, &links)?;
                }
                if let Some(helper) = BUILDERS.iter().find(|helper| program == folder.join(helper))
                {
                    job.program = links.join(helper).into();
                }
                folders.push(links);
            }
        }
        job.set("PATH", std::env::join_paths(folders).map_err(io::Error::other)?);
        Ok(())
    }

    fn link_all(self, folder: &Path, links: &Path) -> io::Result<()> {
        fs::create_dir_all(links)?;
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name();
            if !self.taken || !BUILDERS.iter().any(|helper| name == *helper) {
                symlink(folder.join(&name), links.join(&name))?;
            }
        }
        Ok(())
    }
}
