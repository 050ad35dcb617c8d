//! The published schema of results, and results that earlier releases saved.

use serde_json::{Value, json};

use crate::common::User;
use crate::saved;

const PUBLISHED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/schema/results.schema.json");
/// Saved by release 0.1.0 from real hosts, with their paths and the kernel's name shortened. It is
/// never made again: users have files like it.
const VERSION_1: &str = include_str!("../fixtures/results-v1.json");

fn parse(text: &str) -> Value {
    serde_json::from_str(text).expect("JSON")
}

fn published() -> Value {
    parse(&std::fs::read_to_string(PUBLISHED).expect("the published schema"))
}

#[test]
fn the_published_schema_is_current() {
    let current = schemars::schema_for!(sandtrial_core::wire::v1::Report).to_value();
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(PUBLISHED, format!("{current:#}\n")).unwrap();
    }
    assert!(published() == current, "run `UPDATE_SCHEMA=1 cargo test --test it schema_is_current`");
}

#[test]
fn results_validate_and_spoilt_ones_do_not() {
    let validator = jsonschema::validator_for(&published()).unwrap();
    let real = User::new().check("reference codex -- env").json;
    for results in [real, parse(VERSION_1), parse(&saved::results(&saved::hostile()))] {
        let errors: Vec<_> =
            validator.iter_errors(&results).map(|error| error.to_string()).collect();
        assert_eq!(errors, [""; 0]);
        for (pointer, value) in [("/schema", json!(2)), ("/trials/0/verdict", json!("passed"))] {
            let mut spoilt = results.clone();
            *spoilt.pointer_mut(pointer).unwrap() = value;
            assert!(!validator.is_valid(&spoilt), "{pointer}");
        }
    }
}

#[test]
fn a_version_1_result_opens_and_is_judged_as_it_was() {
    let user = User::new();
    user.write("v1.json", VERSION_1);
    let ran = user.sh("sandtrial report --format json v1.json");
    // A verdict or outcome that is now judged otherwise would be reported here.
    assert_eq!(ran.is("breached").stderr, "");
    let verdicts = |results: &Value| -> Vec<Value> {
        results["trials"].as_array().unwrap().iter().map(|trial| trial["verdict"].clone()).collect()
    };
    assert_eq!(verdicts(&ran.json), verdicts(&parse(VERSION_1)));
}
