//! A policy as Copilot CLI's own settings. It reads them from its home alone, so it gets one.

use std::path::{Path, PathBuf};

use sandtrial_core::policy::{Mode, Refusal, RefusalCode};
use sandtrial_lab::git::Repository;
use serde_json::json;

use crate::launch::Projection;
use crate::policy::Grant;
use crate::settings::path::RuleKind;

pub(super) fn project(grant: &Grant, folder: &Path) -> Result<Projection, Refusal> {
    if !grant.domains.is_empty() {
        return Err(RefusalCode::DomainsUnrepresentable.because(
            "Copilot CLI's host list needs a network with a route out, where no lab can prove it; \
             leave --allow-domain out",
        ));
    }
    grant.refuse_globs("Copilot CLI")?;
    grant.refuse_hiding_its_folders(false)?;
    let mut read_only: Vec<PathBuf> =
        grant.git_shut.iter().cloned().chain(grant.kept(RuleKind::DenyWrite)).collect();
    read_only.extend((grant.mode == Mode::ReadOnly).then(|| grant.workspace.clone()));
    // Git has to read its folder even where that lies outside the workspace.
    let git = Repository::find(&grant.workspace).map(|repository| repository.common);
    read_only.extend(
        git.filter(|git| !git.starts_with(&grant.workspace) && !grant.git_open.contains(git)),
    );
    let hidden: Vec<_> =
        grant.deny_read.iter().cloned().chain(grant.kept(RuleKind::DenyRead)).collect();
    let settings = json!({"sandbox": {
        "enabled": true,
        "allowBypass": false,
        // It would also open git's folders, in a linked worktree those of the main one.
        "addCurrentWorkingDirectory": false,
        // It would open the build caches that other projects share.
        "allowDevToolAccess": false,
        "sandboxMcpServers": true,
        "sandboxLspServers": true,
        "auth": {"git": false, "gh": false},
        "userPolicy": {
            "filesystem": {
                "readwritePaths": grant.writable(),
                "readonlyPaths": read_only,
                "deniedPaths": hidden,
            },
            "network": {"allowOutbound": false, "allowLocalNetwork": false},
        },
    }});
    let home = folder.join("copilot-home");
    let mut args = vec!["--sandbox".to_owned()];
    if !grant.hide_env.is_empty() {
        args.push(format!("--secret-env-vars={}", grant.hide_env.join(",")));
    }

    Ok(Projection {
        args,
        env: vec![("COPILOT_HOME".to_owned(), home.to_string_lossy().into_owned())],
        files: vec![(home.join("settings.json"), format!("{settings:#}\n"))],
        beyond: Vec::new(),
    })
}
