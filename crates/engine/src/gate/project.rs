//! A policy in one host's own terms, for callers who launch the host themselves.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sandtrial_core::policy::{Mode, RefusalCode};
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::flags::Sorted;
use sandtrial_hosts::policy::Grant;
use sandtrial_lab::error::{Doing, Result, bad_input};
use sandtrial_lab::token;
use sandtrial_lab::world::World;
use serde::Serialize;

use super::store::{Store, replace};

/// A policy rendered into one host's own flags and files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Projection {
    /// The adapter's id.
    pub host: String,
    /// The directory to start the host in.
    pub workspace: PathBuf,
    /// The host's subcommand that the arguments follow, where it has one.
    pub subcommand: Option<String>,
    /// These go before your own arguments.
    pub args: Vec<String>,
    /// Variables to set.
    pub env: BTreeMap<String, String>,
    /// The files that the arguments or variables name, with their content.
    pub files: BTreeMap<PathBuf, String>,
    /// What the host leaves open beyond the policy, in sentences.
    pub beyond: Vec<String>,
}

impl Projection {
    /// Writes the files, where the arguments expect them. They lie in sandtrial's state folder,
    /// and not in the workspace, where a confined command could change them.
    pub fn write_files(&self) -> Result<()> {
        let differs = |(path, text): &(&PathBuf, &String)| {
            !std::fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes())
        };
        self.files.iter().filter(differs).try_for_each(|(path, text)| {
            replace(path, text.as_bytes())
                .and_then(|()| {
                    if text.starts_with("#!") {
                        std::fs::set_permissions(path, PermissionsExt::from_mode(0o700))
                    } else {
                        Ok(())
                    }
                })
                .doing(format_args!("write {}", path.display()))
        })
    }
}

pub(super) fn grant(context: &Context) -> Result<&Grant> {
    let none = || bad_input!("there is no policy; name one with --mode or --policy");
    context.grant.as_ref().ok_or_else(none)
}

/// `settings` is the value of the launch's own flag for more of them.
pub(super) fn project(
    adapter: &'static dyn Adapter,
    context: &Context,
    settings: Option<&str>,
) -> Result<Projection> {
    let grant = &sandtrial_hosts::pipeline::keeping(adapter, grant(context)?, context)?;
    // Each projection has a folder of its own, so that launches side by side share no file.
    let name = token::digest_of(&adapter.project(grant, Path::new("/"))?);
    let folder = Store::of(context).folder.join("projections").join(&name[..24]);
    let mut projected = adapter.projection(grant, &folder, context)?;
    settings.iter().try_for_each(|settings| {
        adapter.join(
            &mut projected,
            settings,
            &World::of_mirror(&context.home, &context.project),
            &folder,
        )
    })?;
    if !grant.git_open.is_empty() {
        let git = "The git grant opens every branch, and the index.";
        projected.beyond.push(git.to_owned());
    }
    let subcommand = adapter.data().flags.command.split_whitespace().next();
    Ok(Projection {
        host: adapter.data().id.to_owned(),
        workspace: grant.workspace.clone(),
        subcommand: subcommand.map(str::to_owned),
        args: projected.args,
        env: projected.env.into_iter().collect(),
        files: projected.files.into_iter().collect(),
        beyond: projected.beyond,
    })
}

/// What stands for a projection in a launch with the user's own settings, or by a host file.
pub(super) fn own(
    adapter: &dyn Adapter,
    context: &Context,
    sorted: &mut Sorted,
) -> Result<Projection> {
    let data = adapter.data();
    let own = match adapter.wrapper_file() {
        Some(file) => {
            let command: Vec<_> = std::mem::take(&mut sorted.after)
                .into_iter()
                .map(OsString::into_string)
                .collect::<Result<_, _>>()
                .map_err(|_| bad_input!("a host file's command must be UTF-8"))?;
            let name =
                format!("sandtrial-{:.24}", token::digest_of(&(file, &command, &context.project)));
            sandtrial_hosts::file::gated::launch(
                file,
                command,
                context,
                &Store::of(context).folder.join("projections").join(name),
            )?
        }
        None => sandtrial_hosts::launch::Projection {
            args: Vec::from_iter(data.wraps().then(|| "--".to_owned())),
            ..Default::default()
        },
    };
    // What is said of a projection does not hold of a launch without one.
    let beyond = data.beyond.iter().filter(|_| !has_projection(adapter));
    Ok(Projection {
        host: data.id.clone(),
        workspace: context.project.clone(),
        subcommand: None,
        args: own.args,
        env: BTreeMap::new(),
        files: own.files.into_iter().collect(),
        beyond: data.unconfined.iter().chain(beyond).cloned().collect(),
    })
}

pub(super) fn has_projection(adapter: &dyn Adapter) -> bool {
    let refusal = adapter.project(&sample_grants()[0], Path::new("/files")).err();
    refusal.is_none_or(|refusal| refusal.code != RefusalCode::NoProjection)
}

/// Policies that between them take every path through a projection: each mode, and then a root, a
/// domain, an unreadable path, a hidden variable, and the git grant in both of its shapes.
pub(super) fn sample_grants() -> [Grant; 8] {
    let bare = |mode| Grant::bare(mode, Path::new("/sample/workspace"));
    let writing = || bare(Mode::WorkspaceWrite);
    let git = || vec![PathBuf::from("/sample/.git")];
    [
        writing(),
        bare(Mode::ReadOnly),
        Grant { roots: vec!["/sample/root".into()], ..writing() },
        Grant { domains: vec!["sample.example".into()], ..writing() },
        Grant { deny_read: vec!["/sample/unreadable".into()], ..writing() },
        Grant { hide_env: vec!["SAMPLE".into()], ..writing() },
        Grant { git_open: git(), ..writing() },
        Grant { git_open: git(), git_shut: vec!["/sample/.git/hooks".into()], ..writing() },
    ]
}
