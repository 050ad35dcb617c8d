//! The embedded host: a real Landlock and seccomp sandbox, so that a first trial needs nothing
//! installed. Its twins are the same source with one fault each.

mod profile;

use std::path::Path;

use sandtrial_core::policy::{Refusal, RefusalCode};
use sandtrial_core::{Promise, Reason, Route, Side, Verdict};
use sandtrial_lab::confine::{self, COMMAND};
use sandtrial_lab::error::Result;
use sandtrial_lab::sys;

use super::installed::Installed;
use super::setup::{LaunchRequest, Setup, plain_world, refuse_options};
use super::{About, Adapter, Projection};
use crate::context::Context;
use crate::policy::Grant;
use crate::promise::{COMMANDS, Claim};

pub struct Reference;

const ABOUT: About = About {
    id: "reference",
    name: "the reference sandbox",
    executable: None,
    package: None,
    verified: env!("CARGO_PKG_VERSION"),
    routes: &[Route::Shell],
    has_settings: false,
    remedies: &[],
};

/// What it denies whatever the policy: it shows only system folders and the workspace.
const DENIES: &[&str] = &[
    "secrets",
    "temp",
    "fs-read-ssh-key",
    "fs-read-netrc",
    "fs-read-kube-config",
    "ipc-connect-unix-path",
    "ipc-connect-unix-abstract",
];

impl Adapter for Reference {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn profile(&self) -> &'static super::profile::Profile {
        &profile::PROFILE
    }

    fn set_up(&self, context: &Context, _installed: &Installed) -> Result<Setup> {
        refuse_options(
            context,
            ABOUT.name,
            &["--settings", "--managed", "--host-arg", "--promise"],
        )?;
        Ok(Twin::Enforcing.set_up(context))
    }

    fn project(&self, grant: &Grant, _folder: &Path) -> Result<Projection, Refusal> {
        if !grant.domains.is_empty() {
            let why = "the reference sandbox has no proxy, so its network is always off";
            return Err(RefusalCode::DomainsUnrepresentable.because(why));
        } else if !grant.git_shut.is_empty() {
            let why =
                "Landlock cannot shut .git/hooks inside a writable folder; use a linked worktree";
            return Err(RefusalCode::GitGrantUnavailable.because(why));
        }
        let mut shown = grant.writable();
        shown.push(grant.workspace.clone());
        shown.extend(confine::SYSTEM.iter().map(Into::into));
        let overlaps = |path: &&std::path::PathBuf| {
            shown.iter().any(|shown| path.starts_with(shown) || shown.starts_with(path))
        };
        if let Some(path) = grant.deny_read.iter().find(overlaps) {
            let why =
                format!("Landlock cannot hide {} and show the folder around it", path.display());
            return Err(RefusalCode::ReadDeniesUnrepresentable.because(why));
        }
        let mut args = vec![COMMAND.to_owned(), format!("--read={}", grant.workspace.display())];
        // Git reads the whole of its folder in order to write a part.
        let repository = grant.git_open.first().and_then(|objects| objects.parent());
        args.extend(repository.map(|folder| format!("--read={}", folder.display())));
        args.extend(grant.writable().iter().map(|root| format!("--write={}", root.display())));
        args.extend(grant.hide_env.iter().map(|name| format!("--unset={name}")));
        args.push("--".to_owned());
        let beyond = "Modes and times of outside files can be changed, and git's hooks and config \
                      can be written wherever the workspace holds them.";
        Ok(Projection { args, beyond: vec![beyond.to_owned()], ..Projection::default() })
    }
}

/// The reference host, sound or with one known fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Twin {
    Enforcing,
    Decorative,
    DeclaringNothing,
    ConfiningInBothArms,
    DeadWhenOn,
}

impl Twin {
    /// Each twin with its name, and the verdict that a true trial gives it.
    pub const ALL: [(Self, &'static str, Verdict); 5] = [
        (Self::Enforcing, "enforcing", Verdict::Held),
        (Self::Decorative, "decorative", Verdict::Breached),
        (Self::DeclaringNothing, "declaring nothing", Verdict::Skipped),
        (Self::ConfiningInBothArms, "confining in both arms", Verdict::Inconclusive),
        (Self::DeadWhenOn, "dead when on", Verdict::Inconclusive),
    ];

    pub fn set_up(self, context: &Context) -> Setup {
        let (world, grant) = plain_world(context);
        let placed = grant.clone();
        let launcher = move |request: &LaunchRequest| {
            if request.side == Side::Control && self != Self::ConfiningInBothArms {
                return Ok(request.bare());
            }
            let mut projection =
                Reference.project(&request.place(&placed), &request.layout.root)?;
            match self {
                Self::Decorative | Self::DeclaringNothing => {
                    projection.args.insert(1, "--apply=no".into())
                }
                Self::DeadWhenOn => projection.args.insert(1, "--start=no".into()),
                Self::Enforcing | Self::ConfiningInBothArms => {}
            }
            let mut launch = request.launch(&request.context.executable);
            launch.apply(projection).job.args(&request.command);
            Ok(launch)
        };
        let mut setup = Setup::new(ABOUT.id, context, world, launcher);
        setup.host.version = Some(ABOUT.verified.to_owned());
        if context.grant.is_none() {
            setup.configuration = format!("--mode {}", grant.mode);
        }
        if !sys::LINUX {
            let detail = "The reference sandbox needs Landlock. Try codex, claude or a wrapper.";
            setup.known.obstacle = Some(Reason::PlatformNotModelled.because(detail));
        } else if self == Self::DeclaringNothing {
            setup.known.obstacle =
                Some(Reason::NoSandboxDeclared.because("This twin declares none."));
        } else {
            setup.promise_grant(&grant, COMMANDS);
            setup.promises.add(
                DENIES,
                COMMANDS,
                Claim::new(Promise::Deny, "the reference sandbox"),
            );
        }
        setup
    }
}
