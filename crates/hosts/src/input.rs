//! Reading the small text files that users write.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sandtrial_core::text::nearest;
use sandtrial_lab::error::{Result, bad_input};
use serde::de::DeserializeOwned;

/// Far above any real settings, policy or host file.
pub const LARGEST: u64 = 1 << 20;

/// Refuses a rule's path that is far beyond any real one. Its cost grows faster than its length.
pub fn within_path_limit(path: &str) -> Result<(), &'static str> {
    let count = |signs: &[char]| path.matches(signs).count();
    let is_within = path.len() <= 4096 && count(&['/']) <= 64 && count(&['*', '?', '[', '{']) <= 32;
    is_within
        .then_some(())
        .ok_or("the path is beyond the limit of 4096 bytes, 64 levels or 32 wildcards")
}

/// A file's bytes. A pipe or a device could hang us, and is refused.
pub fn read_bytes(file: &Path) -> Result<Vec<u8>> {
    read_at_most(file, LARGEST)
}

pub fn read_at_most(file: &Path, largest: u64) -> Result<Vec<u8>> {
    let cannot = |why: &dyn std::fmt::Display| bad_input!("cannot read {}: {why}", file.display());
    if !file.metadata().map_err(|error| cannot(&error))?.is_file() {
        return Err(cannot(&"it is not a regular file"));
    }
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|file| file.take(largest + 1).read_to_end(&mut bytes));
    match read.map_err(|error| cannot(&error))? as u64 {
        size if size > largest => {
            Err(cannot(&format!("it is larger than the limit of {} MiB", largest >> 20)))
        }
        _ => Ok(bytes),
    }
}

/// Text from bytes, or why they are not UTF-8.
pub fn decode(bytes: Vec<u8>) -> Result<String, &'static str> {
    let wide =
        bytes.starts_with(&[0xff, 0xfe]) || bytes.starts_with(&[0xfe, 0xff]) || bytes.contains(&0);
    if wide {
        return Err("it is saved as UTF-16; save it as UTF-8");
    }
    String::from_utf8(bytes).map_err(|_| "it is not UTF-8; save it as UTF-8")
}

/// Reads a TOML file of ours. An error names the file and line, and the key that was likely meant.
pub fn read_toml<T: DeserializeOwned>(file: &Path) -> Result<T> {
    parse_toml(file, read_bytes(file)?)
}

pub fn parse_toml<T: DeserializeOwned>(file: &Path, bytes: Vec<u8>) -> Result<T> {
    let text = decode(bytes).map_err(|why| bad_input!("cannot read {}: {why}", file.display()))?;
    toml::from_str(&text).map_err(|error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        let message = error.message().trim_end();
        let near = near_miss(message);
        bad_input!("{}:{}: {message}{near}", file.display(), before.matches('\n').count() + 1)
    })
}

/// ". Did you mean `x`?" for serde's message about an unknown word, if a known one is close.
pub fn near_miss(message: &str) -> String {
    // It names the unknown word first, and then those that it expected.
    let mut quoted = message.split('`').skip(1).step_by(2);
    let given = quoted.next().filter(|_| message.starts_with("unknown"));
    let near = given.and_then(|given| nearest(given, quoted));
    near.map(|near| format!(". Did you mean `{near}`?")).unwrap_or_default()
}
