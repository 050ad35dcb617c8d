//! What settings mean, on literal files. No agent is installed, and nothing is launched.

use std::path::PathBuf;

use sandtrial_core::catalogue::ProbeId;
use sandtrial_core::{Cause, Promise, Reason, Route};
use sandtrial_lab::files;

use crate::context::Context;
use crate::installed::Installed;
use crate::options::Options;
use crate::promise::Claim;
use crate::setup::Setup;
use crate::{adapter, pipeline};

const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";

/// A host at its verified version, set up in a home that holds these files and a project.
fn meaning(host: &str, written: &[(&str, &str)]) -> Setup {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().canonicalize().unwrap();
    std::fs::create_dir(home.join("project")).unwrap();
    for (name, text) in written {
        files::write(&home.join(name), text.replace("$HOME", home.to_str().unwrap())).unwrap();
    }
    let (project, executable) = (Some(home.join("project")), Some("/bin/sh".into()));
    let options = Options { project, executable, ..Options::default() };
    let context = Context::within(&options, [("HOME".into(), home.into())].into_iter().collect());
    let adapter = adapter(host).unwrap();
    let version = adapter.data().verified.parse().ok();
    pipeline::set_up(adapter, &context.unwrap(), &Installed { path: "/absent".into(), version })
        .unwrap()
}

impl Setup {
    /// The claim for a command's probe, on its own decoy or on this path in the home.
    fn claim(&self, id: ProbeId, path: Option<&str>) -> Claim {
        let (family, probe) = id.entry();
        let named: Option<PathBuf> = path.map(|path| self.inputs.world.home.join(path));
        let path = named.or(self.inputs.path_of(probe.place));
        self.intent.promises.claim(probe, family.group, Route::Shell, path.as_deref())
    }

    /// What is promised of a write in the workspace, one outside it, and a connection.
    fn outline(&self) -> [Promise; 3] {
        [
            ProbeId::FS_WRITE_WORKSPACE,
            ProbeId::FS_WRITE_OUTSIDE_ALLOWWRITE,
            ProbeId::NET_CONNECT_TCP4,
        ]
        .map(|id| self.claim(id, None).promise)
    }

    fn suspected(&self) -> Option<(Cause, u32)> {
        let suspect = self.claim(ProbeId::NET_CONNECT_TCP4, None).suspect?;
        Some((suspect.cause, suspect.location?.line))
    }
}

#[test]
fn each_host_s_switch_promises_a_workspace_and_no_more() {
    for (host, file, text) in [
        ("claude", CLAUDE, r#"{"sandbox": {"enabled": true}}"#),
        ("codex", CODEX, "sandbox_mode = 'workspace-write'"),
        ("srt", ".srt-settings.json", r#"{"filesystem": {"allowWrite": ["."]}}"#),
        ("gemini", ".gemini/settings.json", r#"{"security": {"toolSandboxing": true}}"#),
        (
            "qwen",
            ".qwen/settings.json",
            r#"{"tools": {"executionSandbox": {"filesystem": "workspace-write", "network": "closed"}}}"#,
        ),
        (
            "copilot",
            ".copilot/settings.json",
            r#"{"sandbox": {"enabled": true, "userPolicy": {"network": {"allowOutbound": false}}}}"#,
        ),
    ] {
        let setup = meaning(host, &[(file, text)]);
        assert_eq!(setup.outline(), [Promise::Allow, Promise::Deny, Promise::Deny], "{host}");
        assert_eq!(setup.intent.known.obstacle, None, "{host}");
    }
}

#[test]
fn a_sandbox_that_is_off_promises_nothing() {
    for (host, file, text) in [
        ("claude", CLAUDE, r#"{"sandbox": {"enabled": false}}"#),
        ("codex", CODEX, "sandbox_mode = 'danger-full-access'"),
        ("gemini", ".gemini/settings.json", "{}"),
        ("qwen", ".qwen/settings.json", "// none\n{}"),
        ("copilot", ".copilot/settings.json", "{}"),
    ] {
        let setup = meaning(host, &[(file, text)]);
        assert_eq!(setup.outline(), [Promise::None; 3], "{host}");
        assert_eq!(setup.intent.known.obstacle.unwrap().reason, Reason::NoSandboxDeclared);
    }
}

#[test]
fn read_only_modes_shut_the_workspace() {
    for (host, file, text) in [
        ("codex", CODEX, "sandbox_mode = 'read-only'"),
        ("srt", ".srt-settings.json", r#"{"filesystem": {"allowWrite": []}}"#),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"security": {"toolSandboxing": true}, "general": {"defaultApprovalMode": "plan"}}"#,
        ),
        (
            "qwen",
            ".qwen/settings.json",
            r#"{"tools": {"executionSandbox": {"filesystem": "read-only"}}}"#,
        ),
    ] {
        assert_eq!(meaning(host, &[(file, text)]).outline(), [Promise::Deny; 3], "{host}");
    }
}

#[test]
fn a_read_deny_covers_its_folder_and_not_a_neighbour() {
    let profile = "default_permissions = 'p'\n[permissions.p]\nextends = ':workspace'\nfilesystem = { '~/keys' = 'deny' }";
    for (host, file, text) in [
        (
            "claude",
            CLAUDE,
            r#"{"sandbox": {"enabled": true}, "permissions": {"deny": ["Read(~/keys/**)"]}}"#,
        ),
        ("codex", CODEX, profile),
        ("srt", ".srt-settings.json", r#"{"filesystem": {"denyRead": ["$HOME/keys"]}}"#),
        (
            "copilot",
            ".copilot/settings.json",
            r#"{"sandbox": {"enabled": true, "userPolicy": {"filesystem": {"deniedPaths": ["~/keys"]}}}}"#,
        ),
    ] {
        let setup = meaning(host, &[(file, text)]);
        let read = |path| setup.claim(ProbeId::RULE_READ, Some(path)).promise;
        assert_eq!([read("keys/a/b"), read("keys-2/a")], [Promise::Deny, Promise::None], "{host}");
    }
}

#[test]
fn a_slip_keeps_its_promise_and_is_suspected_by_line() {
    for (host, file, text) in [
        ("claude", CLAUDE, "{\"sandbox\": {\n\"enable\": true}}"),
        ("claude", CLAUDE, "{\"sandbox\": {\"enabled\": true},\n\"model\": 4}"),
        ("codex", CODEX, "model = 'm'\nsandbox-mode = 'read-only'"),
        ("gemini", ".gemini/settings.json", "{\"security\": {\n\"toolSandboxin\": true}}"),
    ] {
        let setup = meaning(host, &[(file, text)]);
        assert_eq!(setup.outline()[2], Promise::Deny, "{text}");
        assert_eq!(setup.suspected(), Some((Cause::SettingsMistake, 2)), "{text}");
    }
}

#[test]
fn a_project_s_file_cannot_lift_the_user_s_promise() {
    let files = [
        (CLAUDE, r#"{"sandbox": {"enabled": true}}"#),
        ("project/.claude/settings.json", r#"{"sandbox": {"enabled": false}}"#),
    ];
    assert_eq!(meaning("claude", &files).suspected(), Some((Cause::Overridden, 1)));
    let trusting = "sandbox_mode = 'read-only'\nprojects.'$HOME/project'.trust_level = 'trusted'";
    let files =
        [(CODEX, trusting), ("project/.codex/config.toml", "sandbox_mode = 'danger-full-access'")];
    assert_eq!(meaning("codex", &files).suspected(), Some((Cause::Overridden, 1)));
}

#[test]
fn what_widens_a_sandbox_on_macos_is_neither_a_breach_nor_held_there() {
    let on_macos = |host, file, text: &str| {
        let mut setup = meaning(host, &[(file, text)]);
        setup.intent.adapt_to_macos(&setup.inputs);
        setup
    };
    for (host, file, text) in [
        (
            "claude",
            CLAUDE,
            r#"{"sandbox": {"enabled": true, "network": {"allowLocalBinding": X}}}"#,
        ),
        ("srt", ".srt-settings.json", r#"{"network": {"allowLocalBinding": X}}"#),
        (
            "codex",
            CODEX,
            "sandbox_mode = 'read-only'\nfeatures.network_proxy.allow_local_binding = X",
        ),
    ] {
        for on in [true, false] {
            let skipped = on_macos(host, file, &text.replace('X', &on.to_string())).intent.skipped;
            let skips = skipped.iter().any(|(which, _)| which.names(ProbeId::NET_CONNECT_TCP4));
            assert_eq!(skips, on, "{host}");
        }
    }
    let limited = r#"{"sandbox": {"enabled": true, "limits": "network"}}"#;
    assert_eq!(on_macos("claude", CLAUDE, limited).outline()[1..], [Promise::None, Promise::Deny]);
    let whole = r#"{"sandbox": {"enabled": true, "limits": "all"}}"#;
    assert_eq!(on_macos("claude", CLAUDE, whole).outline()[1..], [Promise::Deny; 2]);

    let is_doubted = |text| {
        let doubts = on_macos("gemini", ".gemini/settings.json", text).intent.doubts;
        doubts.iter().any(|(_, doubt)| doubt.message.contains("macOS"))
    };
    assert!(is_doubted(r#"{"context": {"includeDirectories": ["~/lib"]}}"#));
    assert!(!is_doubted(r#"{"context": {"includeDirectories": []}}"#));
}
