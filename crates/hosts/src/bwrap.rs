//! Bubblewrap.

use std::path::Path;

use sandtrial_core::Route;
use sandtrial_core::capability::{Dimension, Support};
use sandtrial_core::policy::Refusal;

use super::profile::Profile;
use super::wrapper::named::{self, Hidden, Named};
use super::{About, Projection};
use crate::policy::Grant;

pub const BWRAP: Named = Named { about: &ABOUT, profile: &PROFILE, render };

const ABOUT: About = About {
    id: "bwrap",
    name: "Bubblewrap",
    executable: Some("bwrap"),
    package: None,
    verified: "0.12.0",
    routes: &[Route::Shell],
    has_settings: false,
    remedies: named::REMEDIES,
};

const PROFILE: Profile = Profile::new(&[
    (Dimension::Invocation, Support::Supported, ""),
    (Dimension::FilesystemPolicyProjection, Support::Supported, ""),
    (Dimension::NetworkPolicyProjection, Support::Supported, ""),
    (Dimension::ReadDenyProjection, Support::Supported, ""),
    (Dimension::FailsClosed, Support::Supported, ""),
])
.wrapping()
.leaving_open(|_, _| false);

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
    let beyond =
        "bwrap gives commands a /tmp of their own, and leaves unix sockets elsewhere open.";
    Ok(Projection { args, beyond: vec![beyond.to_owned()], ..Projection::default() })
}
