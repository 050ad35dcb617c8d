//! The changes to Claude Code's user file that may meet each need.

use sandtrial_core::ExposureKind as Kind;
use serde_json::json;

use crate::remedy::{Need, OwnFile, Remedy, is_at, merging};
use crate::settings::path::RuleKind;
use crate::srt::remedies::showing_environments;

pub(super) fn of(need: &Need, file: &OwnFile) -> Vec<Remedy> {
    let within = |keys| json!({"sandbox": keys});
    let own = match need {
        Need::SwitchOn => {
            vec![merging(&json!({"sandbox": {"enabled": true, "failIfUnavailable": true}}))]
        }
        Need::Confine => vec![merging(&json!({"sandbox": {"allowUnsandboxedCommands": false}}))],
        // With only a starting mode named, the user can still switch to auto for a session.
        Need::AskAPerson => {
            let starts_asking = merging(&json!({"permissions": {"defaultMode": "default"}}));
            let never_auto = merging(&json!({"permissions": {"disableAutoMode": "disable"}}));
            match super::start::named(file.inputs) {
                None | Some((_, "auto")) => vec![starts_asking, never_auto],
                Some(_) => vec![never_auto],
            }
        }
        // Asking keeps the command usable, so the exemption goes only if that is not enough.
        Need::Ask(place) => {
            let pattern = file
                .inputs
                .layers
                .stack
                .entries()
                .find(|entry| is_at(*entry, place))
                .and_then(|entry| entry.text());
            let rule = pattern.map(|pattern| format!("Bash({pattern})"));
            vec![
                merging(&json!({"permissions": {"ask": Vec::from_iter(rule)}})),
                file.removing_at(place),
            ]
        }
        // One rule hides it from the file tools and from commands.
        Need::Hide(secret) => {
            let path = file
                .in_project(secret)
                .map_or_else(|| file.portable(secret), |inside| format!("./{inside}"));
            let (start, end) = (
                if path.starts_with('/') { "/" } else { "" },
                if secret.is_dir() { "/**" } else { "" },
            );
            let rule =
                merging(&json!({"permissions": {"deny": [format!("Read({start}{path}{end})")]}}));
            let reopening =
                file.removing_rules(RuleKind::AllowRead, |shown| shown.starts_with(secret));
            return vec![[rule, showing_environments(secret, file, within)].concat(), reopening];
        }
        Need::ShutTool(Kind::Write) => {
            vec![merging(&json!({"permissions": {"blockWritesOutsideWorkingDirectories": true}}))]
        }
        Need::ShutTool(Kind::Read) => vec![merging(
            &json!({"permissions": {"blockFileToolReadsOutsideWorkingDirectories": true}}),
        )],
        Need::ShutTool(Kind::Network) => {
            vec![merging(&json!({"permissions": {"deny": ["WebFetch"]}}))]
        }
        Need::CloseNetwork => {
            let fetches_all = file.removing(|entry| {
                entry.key() == Some("permissions.allow")
                    && matches!(
                        entry.text(),
                        Some("WebFetch" | "WebFetch(*)" | "WebFetch(domain:*)")
                    )
            });
            vec![
                [fetches_all, merging(&json!({"sandbox": {"network": {"strictAllowlist": true}}}))]
                    .concat(),
            ]
        }
        _ => Vec::new(),
    };
    [own, crate::srt::remedies::of(need, file, file.is_local(), within)].concat()
}
