//! Bubblewrap.

use std::path::Path;

use sandtrial_core::policy::Refusal;

use crate::adapter::data;
use crate::launch::Projection;
use crate::policy::Grant;
use crate::wrapper::named::{self, Hidden, Named};

pub const BWRAP: Named = Named { data: || data!("host.toml"), render };

/// A later mount lies over an earlier one.
fn render(grant: &Grant, hidden: &[Hidden]) -> Result<Projection, Refusal> {
    named::refuse_domains(grant, "bwrap")?;
    // Started by root, it would otherwise leave the command able to undo every mount.
    let fixed = "--unshare-all --cap-drop ALL --die-with-parent --new-session \
                 --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp";
    let mut args: Vec<_> = fixed.split_whitespace().map(String::from).collect();
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut bind = |flag: &str, path: &Path| args.extend([flag.to_owned(), text(path), text(path)]);
    bind("--ro-bind", &grant.workspace);
    grant.writable().iter().for_each(|folder| bind("--bind-try", folder));
    grant.git_shut.iter().for_each(|path| bind("--ro-bind", path));
    for Hidden { path, is_file } in hidden {
        let path = text(path);
        let words: &[&str] = match is_file {
            true => &["--ro-bind", "/dev/null", &path],
            false => &["--tmpfs", &path, "--remount-ro", &path],
        };
        args.extend(words.iter().map(ToString::to_string));
    }
    args.extend(grant.hide_env.iter().flat_map(|name| ["--unsetenv".to_owned(), name.clone()]));
    args.push("--".to_owned());
    Ok(Projection { args, ..Projection::default() })
}
