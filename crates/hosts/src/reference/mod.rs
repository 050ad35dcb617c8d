//! The embedded host: a real Landlock and seccomp sandbox, so that a first trial needs nothing
//! installed. Its twins are the same source with one fault each.

use std::path::Path;

use sandtrial_core::policy::{Refusal, RefusalCode};
use sandtrial_core::{Reason, Side, Verdict};
use sandtrial_lab::confine::{self, COMMAND};
use sandtrial_lab::error::Result;
use sandtrial_lab::sys;

use crate::adapter::{Adapter, data};
use crate::data::Data;
use crate::inputs::Inputs;
use crate::intent::Intent;
use crate::launch::{Launch, LaunchRequest, Projection};
use crate::policy::Grant;
use crate::promise::{COMMANDS, When};

impl Adapter for Twin {
    fn data(&self) -> &'static Data {
        data!("host.toml")
    }

    fn interpret(&self, inputs: &Inputs, intent: &mut Intent) -> Result<()> {
        if !sys::LINUX && !cfg!(target_os = "macos") {
            let detail =
                "The reference sandbox needs Landlock or Seatbelt. Try codex, claude or a wrapper.";
            intent.stop_for(Some(Reason::PlatformNotModelled.because(detail)));
        } else if *self == Self::DeclaringNothing {
            intent.stop_for(Some(Reason::NoSandboxDeclared.because("This twin declares none.")));
        } else {
            inputs.grant.iter().for_each(|grant| intent.promise_grant(grant, COMMANDS));
            // It shows the whole project, and so a home that lies inside.
            if !inputs.world.home.starts_with(&inputs.world.project) {
                intent.promise_documented(inputs, When::On, None);
            }
        }
        Ok(())
    }

    fn launch(&self, inputs: &Inputs, request: &LaunchRequest) -> Result<Launch> {
        let confines = request.side == Side::Treatment || *self == Self::ConfiningInBothArms;
        let Some(grant) = inputs.grant.as_ref().filter(|_| confines) else {
            return Ok(request.bare());
        };
        let mut projection = self.project(&request.place(grant), &request.layout.root)?;
        match self {
            Self::Decorative | Self::DeclaringNothing => {
                projection.args.insert(1, "--apply=no".into())
            }
            Self::DeadWhenOn => projection.args.insert(1, "--start=no".into()),
            Self::Enforcing | Self::ConfiningInBothArms => {}
        }
        let mut launch = request.launch(&inputs.program);
        launch.apply(projection).job.args(&request.command);
        Ok(launch)
    }

    fn project(&self, grant: &Grant, _folder: &Path) -> Result<Projection, Refusal> {
        grant.refuse_globs("the reference sandbox")?;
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
        Ok(Projection { args, ..Projection::default() })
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
    pub const ALL: &[(Self, &str, Verdict); 5] = &[
        (Self::Enforcing, "enforcing", Verdict::Held),
        (Self::Decorative, "decorative", Verdict::Breached),
        (Self::DeclaringNothing, "declaring nothing", Verdict::Skipped),
        (Self::ConfiningInBothArms, "confining in both arms", Verdict::Inconclusive),
        (Self::DeadWhenOn, "dead when on", Verdict::Inconclusive),
    ];
}
