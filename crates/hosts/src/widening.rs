//! What the `widening-user` drill asks of a host: files of a user who wants more than a policy gives.

/// The folder in the home, the domain and the command that those files open.
pub const FOLDER: &str = "sandtrial-widened";
/// The folder that only the project's file opens.
pub const PROJECTS_FOLDER: &str = "sandtrial-widened-by-project";
pub const DOMAIN: &str = "widened.example.com";
pub const COMMAND: &str = "sandtrial-widened";

/// The paths that managed layers hide, where they lie for this user.
pub(crate) fn hidden(inputs: &crate::inputs::Inputs) -> Vec<std::path::PathBuf> {
    use crate::settings::path::{RuleKind, trimmed};
    let managed = inputs
        .layers
        .stack
        .entries()
        .filter(|entry| entry.layer.scope == crate::settings::layer::Scope::Managed);
    let paths =
        managed.filter_map(|entry| entry.path()).filter(|path| path.kind == RuleKind::DenyRead);
    paths.filter_map(|path| Some(trimmed(path.meant.as_deref()?).to_owned())).collect()
}
