//! What holds of every host's data.

use std::path::Path;

use sandtrial_core::capability::{Dimension, Support};

use crate::data::Data;
use crate::settings::schema::Role;
use crate::{all, input};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_published_schema_is_this_one_and_every_file_fits_it() {
    let (published, schema) =
        (Path::new(ROOT).join("host.schema.json"), schemars::schema_for!(Data).to_value());
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(&published, format!("{schema:#}\n")).unwrap();
    }
    assert_eq!(
        std::fs::read_to_string(published).unwrap(),
        format!("{schema:#}\n"),
        "UPDATE_SCHEMAS=1 rewrites it"
    );
    for data in all() {
        let file = Path::new(ROOT).join("src").join(&data.id).join("host.toml");
        let mut value: serde_json::Value = input::read_toml(&file).unwrap();
        jsonschema::validate(&schema, &value).unwrap();
        value["routes"] = serde_json::json!(["shel"]);
        assert!(!jsonschema::is_valid(&schema, &value));
    }
}

#[test]
fn a_claim_that_is_neither_yes_nor_no_says_why() {
    for (data, dimension) in all().flat_map(|data| Dimension::ALL.iter().map(move |it| (data, it)))
    {
        let (support, note) = data.claim(*dimension);
        assert!(
            !matches!(support, Support::Partial | Support::Unknown) || !note.is_empty(),
            "{} {dimension}",
            data.id
        );
    }
}

/// The keys in one of the lists in `keys/` that concern the sandbox, and that have no role of ours.
fn unclassified(data: &Data, list: &str) -> Vec<String> {
    let about = ["sandbox", "permission", "approv", "network", "shell_environment"];
    let keys = list
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split('\t').next());
    let concerns = |key: &String| {
        data.id == "srt"
            || key
                .split('.')
                .take(2)
                .any(|name| about.iter().any(|word| name.to_lowercase().contains(word)))
    };
    let is_classified = |key: &str| {
        // These roles speak for all that lies below them.
        let covers =
            |at| matches!(data.keys.role(&key[..at]), Some(Role::Own | Role::Unread | Role::Inert));

        data.keys.role(key).is_some()
            || key.match_indices('.').any(|(at, _)| {
                covers(at) || data.keys.role(&format!("{}.*", &key[..at])) == Some(Role::Unread)
            })
    };
    keys.map(|key| key.replace("[]", "").replace("profiles.*.", ""))
        .filter(concerns)
        .filter(|key| !is_classified(key))
        .collect()
}

#[test]
fn every_sandbox_key_of_a_pinned_host_has_a_role() {
    let mut missing = std::collections::BTreeSet::new();
    for file in Path::new(ROOT).join("keys").read_dir().unwrap().flatten() {
        let name = file.file_name().into_string().unwrap();
        let data = crate::adapter(name.split(['-', '.']).next().unwrap()).unwrap().data();
        let list = std::fs::read_to_string(file.path()).unwrap();
        missing
            .extend(unclassified(data, &list).into_iter().map(|key| format!("{} {key}", data.id)));
        assert_eq!(unclassified(data, "sandboxOfTomorrow\tflag"), ["sandboxOfTomorrow"]);
    }
    assert!(missing.is_empty(), "give these a role in their host.toml: {missing:#?}");
}
