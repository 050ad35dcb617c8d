//! A policy as srt's own settings file.

use std::path::{Path, PathBuf};

use sandtrial_core::policy::{Refusal, RefusalCode as Code};
use serde_json::json;

use crate::launch::Projection;
use crate::policy::Grant;
use crate::settings::path::RuleKind::{self, AllowRead, DenyRead, DenyWrite};

pub(super) fn project(grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
    grant.refuse_hiding_its_folders(true)?;
    let list = |own: &[PathBuf], code: Code, kept: Option<RuleKind>| {
        if let Some(path) =
            own.iter().find(|it| it.to_string_lossy().contains(['*', '?', '[', ']']))
        {
            return Err(code.because(format!("srt would read {path:?} as a glob")));
        }
        let kept = kept.into_iter().flat_map(|kind| grant.kept(kind));
        Ok(own.iter().cloned().chain(kept).collect::<Vec<_>>())
    };
    let hidden = list(&grant.deny_read, Code::ReadDeniesUnrepresentable, Some(DenyRead))?;
    let mut settings = json!({
        "network": {"allowedDomains": grant.domains, "deniedDomains": []},
        "filesystem": {
            "denyRead": ([&hidden[..], &grant.deny_globs].concat()),
            "allowWrite": list(&grant.writable(), Code::WritableRootsUnrepresentable, None)?,
            "denyWrite": list(&grant.git_shut, Code::GitGrantUnavailable, Some(DenyWrite))?,
        },
    });
    let reopened: Vec<_> = grant.kept(AllowRead).collect();
    if !reopened.is_empty() {
        settings["filesystem"]["allowRead"] = json!(reopened);
    }
    if !grant.hidden_variables().is_empty() {
        let hidden: Vec<_> = grant
            .hidden_variables()
            .iter()
            .map(|name| json!({"name": name, "mode": "deny"}))
            .collect();
        settings["credentials"] = json!({"envVars": hidden});
    }
    let file = folder.join("srt-settings.json");
    Ok(Projection {
        args: vec!["--settings".to_owned(), file.to_string_lossy().into_owned(), "--".to_owned()],
        files: vec![(file, format!("{settings:#}\n"))],
        ..Projection::default()
    })
}
