//! The shape of the source, as the architecture page describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

const CRATES: [&str; 5] =
    ["src", "crates/core/src", "crates/lab/src", "crates/hosts/src", "crates/engine/src"];

/// Each Rust file below a folder by its path from there, without its tests and comments.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let (mut left, mut found) = (vec![top.clone()], Vec::new());
    while let Some(path) = left.pop() {
        if path.is_dir() {
            left.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "rs")
            && !path.to_str().unwrap().ends_with("tests.rs")
        {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests").next().unwrap().lines();
            let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
            found.push((path.strip_prefix(&top).unwrap().to_owned(), code.join("\n")));
        }
    }
    found
}

/// The top-level modules that lie on a cycle, or that lead from one to another.
fn cyclic(files: &[(PathBuf, String)]) -> BTreeMap<String, BTreeSet<String>> {
    let (path, first) = (
        Regex::new(r"\bcrate::(\{[^;]*|\w+)").unwrap(),
        Regex::new(r"(?:^|[{,]\s*)(\w+)").unwrap(),
    );
    let mut uses = BTreeMap::<_, BTreeSet<_>>::new();
    for (file, code) in files {
        let module = file.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let named = path
            .captures_iter(code)
            .flat_map(|used| first.captures_iter(used.get(1).unwrap().as_str()));
        let others = named.map(|name| name[1].to_owned()).filter(|name| name != module);
        uses.entry(module.to_owned()).or_default().extend(others);
    }
    loop {
        let before = uses.clone();
        uses.retain(|module, _| before.values().any(|used| used.contains(module)));
        uses.values_mut().for_each(|used| used.retain(|name| before.contains_key(name)));
        uses.retain(|_, used| !used.is_empty());
        if uses == before {
            return uses;
        }
    }
}

#[test]
fn no_crate_has_a_cycle_among_its_modules() {
    let file = |name: &str, code: &str| (PathBuf::from(name), code.to_owned());
    assert_eq!(
        cyclic(&[file("a.rs", "use crate::b::B;"), file("b/c.rs", "use crate::{x, a};")]).len(),
        2
    );
    let found = CRATES.map(|folder| cyclic(&sources(folder)));
    assert!(found.iter().all(BTreeMap::is_empty), "{found:?}");
}

/// The files outside `allowed` whose code matches a pattern.
fn matching(pattern: &str, allowed: &[&str]) -> Vec<PathBuf> {
    let pattern = Regex::new(pattern).unwrap();
    let all = CRATES.iter().flat_map(|folder| {
        sources(folder).into_iter().map(move |(file, code)| (Path::new(folder).join(file), code))
    });
    let found: Vec<_> =
        all.filter(|(_, code)| pattern.is_match(code)).map(|(file, _)| file).collect();
    assert!(!found.is_empty());
    found.into_iter().filter(|file| !allowed.iter().any(|at| file.starts_with(at))).collect()
}

#[test]
fn only_the_hosts_crate_and_the_wire_protocols_name_a_host() {
    let names = r"(?i)\b(claude|codex|gemini|qwen|copilot|srt|bwrap|firejail|opencode|kilo)\b";
    let protocols = [
        "crates/hosts",
        "crates/lab/src/model",
        "crates/lab/src/fuzz.rs",
        "crates/engine/src/absent.rs",
    ];
    assert_eq!(matching(names, &protocols), [] as [PathBuf; 0]);
}

#[test]
fn the_user_s_variables_are_read_in_one_place() {
    // The hidden subcommands are processes of their own, whose variables a lab or a host has set.
    let allowed = ["environment.rs", "probe", "machine.rs", "mirror", "work.rs"]
        .map(|it| format!("crates/lab/src/{it}"));
    assert_eq!(
        matching(r"env::(var|home_dir)", &allowed.each_ref().map(String::as_str)),
        [] as [PathBuf; 0]
    );
}
