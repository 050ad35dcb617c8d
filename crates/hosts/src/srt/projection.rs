//! A policy as srt's own settings file.

use std::path::{Path, PathBuf};

use sandtrial_core::policy::{Refusal, RefusalCode};
use sandtrial_lab::model::items;
use serde_json::json;

use crate::launch::Projection;
use crate::policy::Grant;
use crate::settings::path::RuleKind;

pub(super) fn project(grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
    grant.refuse_hiding_its_folders(true)?;
    let literal = |paths: Vec<PathBuf>, code: RefusalCode| match paths
        .iter()
        .find(|path| path.to_string_lossy().contains(['*', '?', '[', ']']))
    {
        Some(path) => Err(code.because(format!("srt would read {path:?} as a glob"))),
        None => Ok(paths),
    };
    let mut settings = json!({
        "network": {"allowedDomains": grant.domains, "deniedDomains": []},
        "filesystem": {
            "denyRead": literal(grant.deny_read.clone(), RefusalCode::ReadDeniesUnrepresentable)?,
            "allowWrite": literal(grant.writable(), RefusalCode::WritableRootsUnrepresentable)?,
            "denyWrite": literal(grant.git_shut.clone(), RefusalCode::GitGrantUnavailable)?,
        },
    });
    for (kind, key) in [
        (RuleKind::DenyRead, "denyRead"),
        (RuleKind::AllowRead, "allowRead"),
        (RuleKind::DenyWrite, "denyWrite"),
    ] {
        let all: Vec<_> = items(&settings["filesystem"][key])
            .iter()
            .cloned()
            .chain(grant.kept(kind).map(|path| json!(path)))
            .collect();
        if !all.is_empty() {
            settings["filesystem"][key] = all.into();
        }
    }
    if !grant.hide_env.is_empty() {
        let hidden: Vec<_> =
            grant.hide_env.iter().map(|name| json!({"name": name, "mode": "deny"})).collect();
        settings["credentials"] = json!({"envVars": hidden});
    }
    let file = folder.join("srt-settings.json");
    Ok(Projection {
        args: vec!["--settings".to_owned(), file.to_string_lossy().into_owned(), "--".to_owned()],
        files: vec![(file, format!("{settings:#}\n"))],

        ..Projection::default()
    })
}
