//! Gemini CLI's own settings, and what they promise.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sandtrial_core::evidence::Obstacle;
use sandtrial_core::policy::Mode;
use sandtrial_core::{Cause, Promise};
use sandtrial_lab::files;
use sandtrial_lab::world::World;
use serde_json::json;

use crate::context::Context;
use crate::input;
use crate::layered::own::{self, claim, lifted};
use crate::promise::{COMMANDS, Claim};
use crate::settings::flags::{Flag, Known, Takes};
use crate::settings::schema::{Kind, Schema};
use crate::settings::stack::{Meant, settle};
use crate::settings::{Layer, Scope, Stack};
use crate::setup::Setup;

pub(super) const FLAGS: &[Known] = &[
    (&["--approval-mode"], Takes::One),
    (&["--yolo", "-y"], Takes::Nothing),
    (&["--allowed-tools"], Takes::Many),
    (&["--skip-trust"], Takes::Nothing),
];

const SWITCH: &str = "security.toolSandboxing";
const APPROVAL: &str = "general.defaultApprovalMode";
const NETWORK: &str = "tools.sandboxNetworkAccess";
const TRUST: &str = "security.folderTrust.enabled";

const SCHEMA: Schema = Schema {
    keys: &[
        ("security", Kind::Table),
        (SWITCH, Kind::Flag),
        ("general", Kind::Table),
        (APPROVAL, Kind::Word(&["default", "auto_edit", "plan"])),
        ("tools", Kind::Table),
        (NETWORK, Kind::Flag),
    ],
    others: &[
        ("tools.sandbox", Kind::Any),
        ("security.folderTrust", Kind::Table),
        (TRUST, Kind::Flag),
    ],
    invented: &[],
};

/// `~/.gemini/policies/sandbox.toml`, which says what each approval mode may do.
const MODES: Schema = Schema {
    keys: &[
        ("modes", Kind::Table),
        ("modes.*", Kind::Table),
        ("modes.*.network", Kind::Flag),
        ("modes.*.readonly", Kind::Flag),
        ("modes.*.allowOverrides", Kind::Flag),
        ("modes.*.approvedTools", Kind::Texts),
        ("commands", Kind::Table),
    ],
    others: &[],
    invented: &[],
};

#[derive(Clone, Default)]
pub(super) struct Own {
    pub stack: Stack,
    pub modes: Stack,
    /// The system files that the host passes over.
    skipped: Vec<PathBuf>,
}

/// It reads a system file only if nobody but root can change it.
fn is_roots(file: &Path) -> bool {
    let guarded = |at: &Path| at.metadata().is_ok_and(|m| m.uid() == 0 && m.mode() & 0o022 == 0);
    file.ancestors().chain(files::resolve(file).ancestors()).all(guarded)
}

/// Whether the user has refused to trust the project. With no answer yet, they would be asked.
fn is_distrusted(folder: &Path, project: &Path) -> bool {
    let bytes = input::read_bytes(&folder.join("trustedFolders.json")).unwrap_or_default();
    let answers: BTreeMap<PathBuf, String> = serde_json::from_slice(&bytes).unwrap_or_default();
    let covers = |(path, answer): &(&PathBuf, &String)| {
        project.starts_with(path.parent().filter(|_| *answer == "TRUST_PARENT").unwrap_or(path))
    };
    let nearest = answers.iter().filter(covers).max_by_key(|(path, _)| path.as_os_str().len());
    nearest.is_some_and(|(_, answer)| answer == "DO_NOT_TRUST")
}

impl Own {
    pub fn read(
        context: &Context,
        world: &World,
        managed: Option<PathBuf>,
        flags: &[Flag],
    ) -> Result<Self, Obstacle> {
        let folder = own::named("GEMINI_CLI_HOME").unwrap_or(context.home.clone()).join(".gemini");
        let [defaults, system] = own::system_files("GEMINI_CLI", "/etc/gemini-cli", "GeminiCli");
        let skipped = [Some(&defaults), managed.is_none().then_some(&system)];
        let skipped =
            skipped.into_iter().flatten().filter(|file| !is_roots(file)).cloned().collect();
        let mut files =
            vec![(defaults, Scope::System), (managed.unwrap_or(system), Scope::Managed)];
        // A projection comes with a home of its own.
        files.extend(context.grant.is_none().then(|| (folder.join("settings.json"), Scope::User)));
        let mut stack = own::read(&files, &SCHEMA, context, world)?;

        let trusted = context.grant.is_some()
            || flags.iter().any(|flag| flag.name == "--skip-trust")
            || std::env::var_os("GEMINI_CLI_TRUST_WORKSPACE").is_some_and(|value| value == "true")
            || lifted(&stack, TRUST, false, false).value
            || !is_distrusted(&folder, &context.project);
        if trusted && context.project != context.home {
            let file = [(context.project.join(".gemini/settings.json"), Scope::Project)];
            own::read(&file, &SCHEMA, context, world)?
                .layers
                .into_iter()
                .for_each(|l| stack.add(l));
        }
        own::refuse_broken(&stack, "Gemini CLI")?;

        let mut modes = Stack::default();
        let file = context.home.join(".gemini/policies/sandbox.toml");
        modes.read(&file, Scope::User, &MODES, context, world)?;
        for layer in &mut modes.layers {
            own::scrub(layer, &MODES, |_| None);
        }
        Ok(Self { stack, modes, skipped })
    }

    /// The layers of these scopes that the host reads.
    pub fn layers<'a>(&'a self, scopes: &'a [Scope]) -> impl Iterator<Item = &'a Layer> {
        let wanted = move |layer: &&Layer| scopes.contains(&layer.scope) && !self.is_skipped(layer);
        self.stack.layers.iter().filter(wanted)
    }

    fn is_skipped(&self, layer: &Layer) -> bool {
        layer.file.as_ref().is_some_and(|file| self.skipped.contains(file))
    }

    /// The approval mode that the flags choose.
    pub fn flagged(flags: &[Flag]) -> Option<&str> {
        flags.iter().rev().find_map(|flag| match flag.name {
            "--yolo" => Some("yolo"),
            "--approval-mode" => Some(flag.value()),
            _ => None,
        })
    }

    /// The approval mode, which the sandbox follows.
    pub fn approval<'a>(&'a self, flags: &'a [Flag]) -> Meant<'a, &'a str> {
        if let Some(value) = Self::flagged(flags) {
            return Meant { value, entry: None, suspect: None };
        }
        let modes = self.stack.texts(APPROVAL).map(|(entry, mode)| (entry, (mode != "plan", mode)));
        let Meant { value, entry, suspect } = settle(modes, (true, "default"), false);
        Meant { value: value.1, entry, suspect }
    }

    /// Under a projected policy, a layer that outranks it is the likely cause of a breach.
    pub fn blame(&self, setup: &mut Setup) {
        if let Some(entry) = self.stack.all(SWITCH).last().filter(|at| at.flag() == Some(false)) {
            let message = "This outranks the projected settings.";
            let diagnosis = entry.diagnosis(Cause::Overridden, message, "Remove it.");
            setup.promises.suspect(Promise::Deny, &diagnosis);
        }
    }

    pub fn promise(&self, setup: &mut Setup, flags: &[Flag]) {
        let off = lifted(&self.stack, SWITCH, false, true);
        let Some(switch) = off.entry.filter(|_| !off.value) else {
            let lines = json!({"security": {"toolSandboxing": true}});
            let file = "~/.gemini/settings.json";
            setup.known.obstacle =
                Some(own::no_sandbox(&self.stack, "GEMINI_SANDBOX", file, &lines));
            return;
        };
        let unread = self.is_skipped(switch.layer).then(|| {
            let message = "Gemini CLI skips a system file that anyone but root could change.";
            let fix = "Give it and every folder above it to root, writable by nobody else.";
            switch.diagnosis(Cause::SettingsMistake, message, fix)
        });
        let on =
            Claim { suspect: off.suspect.or(unread), ..Claim::new(Promise::Deny, switch.source()) };

        let approval = self.approval(flags);
        let section =
            if approval.value == "auto_edit" { "accepting_edits" } else { approval.value };
        let of_mode = |key, loose, default| {
            let entries = self.modes.all(key).filter(|entry| entry.meaning().names == [section]);
            settle(entries.filter_map(|at| Some((at, at.flag()? == loose))), default, true)
        };
        let writable = of_mode("modes.*.readonly", false, approval.value != "plan");
        let mode = if writable.value { Mode::WorkspaceWrite } else { Mode::ReadOnly };
        let mut by = claim(Promise::Deny, &approval, &on);
        if Self::flagged(flags) == Some("plan") {
            by.source = Some("--approval-mode plan".into());
        }
        own::promise_mode(setup, COMMANDS, &on, mode, claim(Promise::Deny, &writable, &by));

        let online = lifted(&self.stack, NETWORK, true, false);
        if !online.value && !of_mode("modes.*.network", true, false).value {
            let mut offline = claim(Promise::Deny, &online, &on);
            offline.suspect = offline.suspect.or((approval.value == "yolo").then(|| {
                let fix = "Approve tools with --allowed-tools or a policy file in its place.";
                own::overridden("YOLO mode gives sandboxed commands the network.", fix)
            }));
            setup.promises.add(&["network"], COMMANDS, offline);
        }
    }
}
