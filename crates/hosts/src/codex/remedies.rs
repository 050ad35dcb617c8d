//! The changes to Codex's user file that may meet each need. Only a permission profile can hide a
//! path, so a plain mode becomes one.

use std::path::Path;

use sandtrial_core::ExposureKind as Kind;
use sandtrial_core::policy::Mode;
use sandtrial_core::standard::CONFINED_CACHE;
use sandtrial_lab::files::{resolve, system_temp};
use serde_json::{Value, json};

use crate::policy::Grant;
use crate::remedy::{Need, OwnFile, Remedy, merging};
use crate::settings::layer::Entry;
use crate::settings::path::RuleKind;

const PROFILE: &str = "hardened";

/// How deep it looks for what a pattern matches. Without a depth it warns at every start.
pub(super) const SCAN_DEPTH: &str = "glob_scan_max_depth";
/// The depth for a pattern that a standard names, which must hold all the way down.
const FULL_DEPTH: usize = 64;

pub(super) fn of(need: &Need, file: &OwnFile) -> Vec<Remedy> {
    let is = |key: &'static str| move |entry: Entry| entry.key() == Some(key);
    // A relative rule holds in every project, and Codex does not start where it leads through a
    // `.git` that is a file, as in a linked worktree. Where a `.env` is absent, it would make one.
    let access = |path: &Path, access: &str| {
        let is_gits = path.ancestors().skip(1).any(|at| at.ends_with(".git")) || file.is_local();
        match file.in_project(path).filter(|_| !is_gits && !crate::project::is_env_file(path)) {
            Some(inside) => {
                in_profile(file, &json!({"filesystem": {":workspace_roots": {inside: access}}}))
            }
            None => in_profile(file, &json!({"filesystem": {file.portable(path): access}})),
        }
    };
    let scan = |levels: usize| in_profile(file, &json!({"filesystem": {SCAN_DEPTH: levels}}));
    let online = |is_on: bool| in_profile(file, &json!({"network": {"enabled": is_on}}));
    let proxied = |more: Remedy| {
        Vec::from_iter(may_use_proxy(file).then(|| [online(true), proxy(file), more].concat()))
    };
    let variables = |keys: Value| merging(&json!({"shell_environment_policy": keys}));
    match need {
        Need::SwitchOn => vec![in_profile(file, &json!({}))],
        Need::AskAPerson => vec![file.removing(is("approvals_reviewer"))],
        // With nothing asked, a hook has nothing to approve.
        Need::Confine | Need::ShutTool(Kind::Write) => {
            vec![
                file.removing(is("approvals_reviewer")),
                merging(&json!({"approval_policy": "never"})),
            ]
        }
        // It does not start if a link is denied, or one path inside another.
        Need::Hide(secret) => {
            let inside = file
                .removing_rules(RuleKind::DenyRead, |it| it != secret && it.starts_with(secret));
            let has_depth = file.layer.entries().any(|it| it.name() == SCAN_DEPTH);
            let depth =
                (secret.iter().any(|it| it == "**") && !has_depth).then(|| scan(FULL_DEPTH));
            vec![[inside, depth.unwrap_or_default(), access(&resolve(secret), "deny")].concat()]
        }
        Need::ScanOnly(levels) => vec![scan(*levels)],
        // A deny of the home would also hide what is listed inside it.
        Need::HideHome => {
            let listed =
                in_profile(file, &json!({"filesystem": {":root": "deny", ":minimal": "read"}}));
            let shown =
                crate::home::needed(file.inputs).into_iter().flat_map(|it| access(&it, "read"));
            vec![listed.into_iter().chain(shown).collect()]
        }
        // It would still mount over missing paths in a read-only home below a writable folder.
        Need::Protect(home) if *home == file.world().home && !file.is_local() => {
            let named = file.world().environment.folder("TMPDIR").map(|it| resolve(&it));
            let temps = [(":slash_tmp", Some(system_temp())), (":tmpdir", named)].into_iter();
            let wide = temps.filter(|(_, it)| it.as_ref().is_some_and(|it| home.starts_with(it)));
            let shut = |name: &str| in_profile(file, &json!({"filesystem": {name: "read"}}));
            vec![wide.flat_map(|(name, _)| shut(name)).collect()]
        }
        // With the home hidden, it does not start if a file that is to be read is absent. It puts a
        // file where a denied path's first part is missing, and may then fail to mount below that.
        Need::Protect(place) if file.is_local() && place.symlink_metadata().is_err() => {
            let absent = place.ancestors().take_while(|at| at.symlink_metadata().is_err());
            vec![access(absent.last().unwrap_or(place), "deny")]
        }
        Need::Protect(place) => {
            vec![access(place.ancestors().find(|at| at.ends_with(".git")).unwrap_or(place), "read")]
        }
        // These variables reach its commands, and not its hooks or servers.
        Need::Cache(folders) if !folders.is_empty() => {
            let is_free = |name: &str| {
                super::settings::variables(&file.inputs.layers.stack, name).next().is_none()
            };
            let set = folders
                .iter()
                .filter(|(name, _)| is_free(name))
                .flat_map(|(name, folder)| variables(json!({"set": {*name: folder}})));
            vec![access(&file.place(CONFINED_CACHE), "write").into_iter().chain(set).collect()]
        }
        Need::HideVariable(name) => {
            let has_filters = file.layer.entries().any(is("shell_environment_policy.filters.*"));
            vec![variables(if has_filters {
                json!({"filters": {name: "exclude"}})
            } else {
                json!({"exclude": [name]})
            })]
        }
        // Behind its proxy a command keeps its own sockets, and reaches only the listed domains.
        Need::CloseNetwork | Need::CloseSockets => {
            let everything =
                file.removing(|entry| entry.name() == "*" && entry.text() == Some("allow"));
            [proxied(everything), vec![online(false)]].concat()
        }
        Need::Grant(Kind::Network, port) if port.starts_with("localhost:") => vec![unproxied(file)],
        Need::Grant(Kind::Network, own) if own == sandtrial_core::work::Need::OWN_PORTS => {
            proxied(Vec::new())
        }
        Need::Grant(Kind::Socket, _) => proxied(in_profile(
            file,
            &json!({"network": {"dangerously_allow_all_unix_sockets": true}}),
        )),
        Need::Allow(domain) | Need::Grant(Kind::Network, domain) => {
            proxied(in_profile(file, &json!({"network": {"domains": {domain: "allow"}}})))
        }
        // Switching the proxy on would bring an idle list of domains to life.
        Need::Pipes => {
            let is_shut = |it: Entry| {
                it.flag() == Some(false) && it.key().is_some_and(|key| key.contains("network"))
            };
            let is_settled =
                file.inputs.layers.stack.entries().any(|it| it.name() == "domains" || is_shut(it));
            if is_settled { Vec::new() } else { proxied(Vec::new()) }
        }
        Need::Commit => {
            let mut grant = Grant::bare(Mode::WorkspaceWrite, &file.world().project);
            let Ok(()) = grant.open_git() else { return Vec::new() };
            let shut =
                grant.git_shut.into_iter().chain([file.world().repository.own.join("commondir")]);
            let open = grant.git_open.iter().flat_map(|it| access(it, "write"));
            vec![open.chain(shut.flat_map(|it| access(&it, "read"))).collect()]
        }
        Need::Grant(Kind::Write, place) => vec![access(&file.place(place), "write")],
        Need::Grant(Kind::Read, place) => {
            vec![file.unhiding(&file.place(place)), access(&file.place(place), "read")]
        }
        Need::Grant(Kind::Variable, name) => {
            let name = name.trim_start_matches('$');
            let excludes = |it: Entry| {
                is("shell_environment_policy.exclude")(it)
                    && it.text().is_some_and(|own| own.eq_ignore_ascii_case(name))
            };
            vec![file.removing(|it| {
                excludes(it) || (is("shell_environment_policy.filters.*")(it) && it.name() == name)
            })]
        }
        _ => Vec::new(),
    }
}

/// Whether the user has other profiles, which a key outside the chosen one would change too.
fn has_other_profiles(file: &OwnFile) -> bool {
    let layers = &file.inputs.layers;
    let chosen = layers.stack.texts("default_permissions").last().map(|(_, name)| name);
    let is_other = |it: Entry| {
        it.key() == Some("profiles.*")
            || (it.key() == Some("permissions.*") && Some(it.name()) != chosen)
    };
    layers.stack.entries().any(is_other)
        || layers.carried().any(|it| it.file.to_string_lossy().ends_with(".config.toml"))
}

fn may_use_proxy(file: &OwnFile) -> bool {
    let switches = ["features.network_proxy", "features.network_proxy.enabled"];
    let is_on =
        file.inputs.layers.stack.entries().any(|it| {
            it.key().is_some_and(|key| switches.contains(&key)) && it.flag() == Some(true)
        });
    is_on || !has_other_profiles(file)
}

/// The whole network, which alone reaches the machine's own ports and sockets.
fn unproxied(file: &OwnFile) -> Remedy {
    let switch = file.removing(|it| it.key() == Some("features.network_proxy"));
    [switch, in_profile(file, &json!({"network": {"enabled": true}}))].concat()
}

fn proxy(file: &OwnFile) -> Remedy {
    let is_table = file
        .layer
        .entries()
        .any(|entry| entry.name() == "network_proxy" && entry.children().next().is_some());
    merging(
        &json!({"features": {"network_proxy": if is_table { json!({"enabled": true}) } else { json!(true) }}}),
    )
}

/// Lays these keys over the user's profile, making one that says what their mode did if need be.
fn in_profile(file: &OwnFile, keys: &Value) -> Remedy {
    if file.is_local() {
        let chosen = file.inputs.layers.stack.texts("default_permissions").last();
        let own = chosen.map(|(_, name)| name).filter(|name| !name.starts_with(':'));
        return own.map(|name| merging(&json!({"permissions": {name: keys}}))).unwrap_or_default();
    }
    let all = |key: &'static str| {
        file.layer
            .entries()
            .filter(move |entry| entry.key() == Some(key) && entry.meaning().under.is_none())
    };
    let text = |key| all(key).filter_map(Entry::text).next_back();
    let is_on = |key| all(key).any(|entry| entry.flag() == Some(true));
    // Another profile may name that mode, and then it needs this table.
    let is_idle = |key| {
        key == "sandbox_mode" || (key == "sandbox_workspace_write" && !has_other_profiles(file))
    };
    let old_keys =
        file.removing(|entry| entry.key().is_some_and(is_idle) && entry.meaning().under.is_none());
    if let Some(own) = text("default_permissions").filter(|name| !name.starts_with(':')) {
        return [old_keys, merging(&json!({"permissions": {own: keys}}))].concat();
    }
    let reads_only = [text("sandbox_mode"), text("default_permissions")]
        .iter()
        .flatten()
        .any(|mode| mode.ends_with("read-only"));
    let mut profile = json!({"extends": if reads_only { ":read-only" } else { ":workspace" }});
    let by_trust = text("default_permissions").is_none();
    if text("sandbox_mode").map_or(by_trust, |mode| mode == "workspace-write") {
        for root in all("sandbox_workspace_write.writable_roots")
            .filter_map(|entry| entry.path()?.meant.as_deref())
        {
            profile["filesystem"][file.portable(root)] = "write".into();
        }
        let temps = [
            ("sandbox_workspace_write.exclude_slash_tmp", ":slash_tmp"),
            ("sandbox_workspace_write.exclude_tmpdir_env_var", ":tmpdir"),
        ];
        for (_, folder) in temps.into_iter().filter(|(key, _)| is_on(key)) {
            profile["filesystem"][folder] = "read".into();
        }
        if is_on("sandbox_workspace_write.network_access") {
            profile["network"]["enabled"] = true.into();
        }
    }
    if all("sandbox_workspace_write.network_access").any(|entry| entry.flag() == Some(false)) {
        profile["network"]["enabled"] = false.into();
    }
    let is_free =
        |name: &String| file.inputs.layers.stack.all("permissions.*").all(|it| it.name() != name);
    let names = std::iter::once(PROFILE.to_owned())
        .chain((2..).map(|number| format!("{PROFILE}-{number}")));
    let name = names.into_iter().find(is_free).unwrap_or_default();
    let chosen = json!({"default_permissions": name, "permissions": {&name: profile}});
    [old_keys, merging(&chosen), merging(&json!({"permissions": {name: keys}}))].concat()
}

/// A rules file in which each rule that allows a command, and so frees it from the sandbox, asks.
pub(super) fn asking(rules: &str) -> String {
    let mut calls = rules.split("prefix_rule(");
    let start = calls.next().unwrap_or_default().to_owned();
    calls.fold(start, |text, call| {
        let call = match call.split_once("decision") {
            Some((before, after))
                if after.trim_start_matches([' ', '=', '"', '\'']).starts_with("allow") =>
            {
                format!("{before}decision{}", after.replacen("allow", "prompt", 1))
            }
            None if call.trim_start().starts_with("pattern") => {
                format!("decision = \"prompt\", {call}")
            }
            _ => call.to_owned(),
        };
        format!("{text}prefix_rule({call}")
    })
}
