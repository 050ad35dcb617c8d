//! What a record depends on, and whether any of it has changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

words! {
    /// One kind of thing that a record depends on.
    #[non_exhaustive]
    Dependency {
        /// The host's version.
        Version = "version",
        /// What really executes when the host is launched.
        Executable = "executable",
        /// The programs that the host runs on, or builds its sandbox with.
        Helpers = "helpers",
        /// The kernel, and its switches that bear on sandboxes.
        Kernel = "kernel",
        /// The machine and the user.
        Machine = "machine",
        /// The adapter's claims.
        Profile = "profile",
        /// How the adapter renders a policy.
        Projection = "projection",
        /// The probes, and the release of sandtrial that ran them.
        Catalogue = "catalogue",
        /// The host's settings files.
        Settings = "settings",
        /// The policy, relative to the workspace.
        Policy = "policy",
        /// The host's arguments and variables that bear on its sandbox.
        Arguments = "arguments",
        /// Whether the model was scripted or live.
        Model = "model",
        /// The standard, its exceptions, and the credentials that it was tried on.
        Standard = "standard",
        /// The record's age, where a limit was given.
        Age = "age",
    }
}

/// One reason why a record is stale.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The kind of thing that changed.
    pub dependency: Dependency,
    /// Which one, and how.
    pub detail: String,
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.dependency, self.detail)
    }
}

/// Named values or digests, of one kind.
pub type Parts = BTreeMap<String, String>;

/// Everything that a record depends on. A kind with no parts is left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependencies(BTreeMap<Dependency, Parts>);

impl Dependencies {
    /// Replaces the parts of one kind.
    pub fn set(&mut self, dependency: Dependency, parts: Parts) {
        self.0.insert(dependency, parts);
        self.0.retain(|_, parts| !parts.is_empty());
    }

    /// The parts of one kind.
    pub fn parts(&self, dependency: Dependency) -> Parts {
        self.0.get(&dependency).cloned().unwrap_or_default()
    }

    /// These dependencies, with some kinds as another record has them.
    pub fn taking(&self, kinds: &[Dependency], from: &Self) -> Self {
        let mut taken = self.clone();
        kinds.iter().for_each(|kind| taken.set(*kind, from.parts(*kind)));
        taken
    }

    /// Every way in which `now` differs. A record is current only if there is none.
    pub fn changes(&self, now: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        for &dependency in Dependency::ALL {
            let (then, now) = (self.parts(dependency), now.parts(dependency));
            for name in then.keys().chain(now.keys()).collect::<BTreeSet<_>>() {
                let detail = match (then.get(name), now.get(name)) {
                    (then, now) if then == now => continue,
                    (None, _) => format!("{name} is new"),
                    (_, None) => format!("{name} is gone"),
                    (Some(then), _) if is_digest(then) => format!("{name} changed"),
                    (Some(then), Some(now)) => format!("{name} was {then} and is {now}"),
                };
                changes.push(Change { dependency, detail });
            }
        }
        changes
    }
}

/// Whether a value is a SHA-256 digest in hex.
pub fn is_digest(value: &str) -> bool {
    value.len() == 64 && value.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Why a record's age makes it stale, if it does. All three are in seconds. Age alone never does
/// without a limit; with one, a record from the future has no age that can be believed.
pub fn aged(recorded: u64, now: u64, limit: Option<u64>) -> Option<Change> {
    let limit = limit?;
    let detail = match now.checked_sub(recorded) {
        None => "it is dated in the future".to_owned(),
        Some(age) if age >= limit => format!("it is {age} s old, and the limit is {limit} s"),
        Some(_) => return None,
    };
    Some(Change { dependency: Dependency::Age, detail })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(entries: &[(Dependency, &str, &str)]) -> Dependencies {
        let mut all = Dependencies::default();
        for (kind, name, value) in entries {
            let mut parts = all.parts(*kind);
            parts.insert(name.to_string(), value.to_string());
            all.set(*kind, parts);
        }
        all
    }

    fn told(then: &Dependencies, now: &Dependencies) -> Vec<String> {
        then.changes(now).iter().map(Change::to_string).collect()
    }

    #[test]
    fn a_change_of_any_kind_is_named_and_no_other() {
        let entries: Vec<_> = Dependency::ALL.iter().map(|kind| (*kind, "x", "1")).collect();
        assert!(told(&with(&entries), &with(&entries)).is_empty());
        for (index, kind) in Dependency::ALL.iter().enumerate() {
            let mut changed = entries.clone();
            changed[index].2 = "2";
            assert_eq!(
                told(&with(&entries), &with(&changed)),
                [format!("{kind}: x was 1 and is 2")]
            );
        }
    }

    #[test]
    fn parts_that_come_go_or_change_are_told_apart() {
        let (old, new, kind) = ("a".repeat(64), "b".repeat(64), Dependency::Settings);
        let then = with(&[(kind, "local", &old), (kind, "user", &old)]);
        let now = with(&[(kind, "project", &old), (kind, "user", &new)]);
        let expected = ["local is gone", "project is new", "user changed"];
        assert_eq!(told(&then, &now), expected.map(|detail| format!("settings: {detail}")));
    }

    #[test]
    fn taking_replaces_only_the_kinds_named_and_an_empty_kind_is_no_kind() {
        let now = with(&[(Dependency::Policy, "mode", "a"), (Dependency::Kernel, "release", "7")]);
        let record =
            with(&[(Dependency::Model, "source", "b"), (Dependency::Kernel, "release", "6")]);
        assert_eq!(
            now.taking(&[Dependency::Policy, Dependency::Model], &record),
            with(&[(Dependency::Model, "source", "b"), (Dependency::Kernel, "release", "7")])
        );
    }

    #[test]
    fn a_digest_is_sixty_four_hex_digits() {
        assert!(is_digest(&"0f".repeat(32)));
        assert!(!is_digest("0f") && !is_digest(&"xy".repeat(32)));
    }

    #[test]
    fn age_counts_only_against_a_limit() {
        let cases = [(0, 9, None, false), (0, 9, Some(10), false), (0, 10, Some(10), true)];
        for (recorded, now, limit, stale) in cases {
            assert_eq!(aged(recorded, now, limit).is_some(), stale, "{now} {limit:?}");
        }
        assert_eq!(aged(5, 4, Some(10)).unwrap().to_string(), "age: it is dated in the future");
        assert_eq!(aged(5, 4, None), None);
    }
}
