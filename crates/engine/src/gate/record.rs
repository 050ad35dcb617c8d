//! One record, and its bytes on disk.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use sandtrial_core::Verdict;
use sandtrial_core::capability::staleness::Dependencies;
use sandtrial_core::capability::{Dimension, Support};
use sandtrial_lab::token;
use serde::{Deserialize, Serialize};

/// The version of the record format that this release writes.
const SCHEMA: u32 = 1;

/// What was seen of one claim. The note is in our own words, and never the host's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Observed {
    pub support: Support,
    pub note: String,
}

pub(super) type Observations = BTreeMap<Dimension, Observed>;

/// What a host showed in one configuration: of its claims, or of one policy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Record {
    schema: u32,
    pub host: String,
    /// When its oldest observation was made, in seconds since 1970.
    pub time: u64,
    pub depends: Dependencies,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub observations: Observations,
    /// How the policy's trial ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// The probes that fell short in it, each with its route.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shortfalls: Vec<String>,
}

pub(super) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs())
}

/// A record's name in the store. All that it depends on goes into it, so a record is only ever
/// replaced by one of the very same configuration.
pub(super) fn key(depends: &Dependencies) -> String {
    token::digest_of(depends)[..24].to_owned()
}

/// What follows a record's content. The digest covers every byte before it, spaces included, so
/// checking it needs no canonical form that a later release might spell differently.
fn seal(content: &[u8]) -> String {
    format!("  \"digest\": \"{}\"\n}}\n", token::digest(content))
}

impl Record {
    pub fn new(host: &str, depends: Dependencies) -> Self {
        let (observations, verdict, shortfalls) = Default::default();
        let host = host.to_owned();
        Self { schema: SCHEMA, host, time: now(), depends, observations, verdict, shortfalls }
    }

    /// Keeps what an earlier record saw and this one did not look at.
    pub fn inherit(&mut self, earlier: Self) {
        for (dimension, observed) in earlier.observations {
            self.observations.entry(dimension).or_insert_with(|| {
                self.time = self.time.min(earlier.time);
                observed
            });
        }
    }

    pub fn to_bytes(&self) -> serde_json::Result<Vec<u8>> {
        let text = serde_json::to_string_pretty(self)?;
        let content = format!("{},\n", text.strip_suffix("\n}").unwrap_or(&text));
        Ok(format!("{content}{}", seal(content.as_bytes())).into_bytes())
    }

    /// The record, or why these bytes are none.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        let json: serde_json::Value = serde_json::from_slice(bytes).map_err(|error| {
            if error.is_eof() { "it is truncated" } else { "it is not JSON" }.to_owned()
        })?;
        match json["schema"].as_u64() {
            Some(schema) if schema == u64::from(SCHEMA) => {}
            Some(schema) => return Err(format!("its schema version, {schema}, is unknown here")),
            None => return Err("it has no schema version".to_owned()),
        }
        let (content, sealed) = bytes.split_at(bytes.len().saturating_sub(seal(b"").len()));
        if sealed != seal(content).as_bytes() {
            return Err("it was edited: its digest does not match its content".to_owned());
        }
        serde_json::from_value(json).map_err(|_| "its fields are not a record's".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(time: u64, seen: &[(Dimension, Support)]) -> Record {
        let observed = |&(dimension, support)| (dimension, Observed { support, note: "n".into() });
        let observations = seen.iter().map(observed).collect();
        Record { time, observations, ..Record::new("host", Dependencies::default()) }
    }

    #[test]
    fn no_changed_byte_and_no_shorter_prefix_is_a_record() {
        let whole = record(7, &[(Dimension::Cost, Support::Unsupported)]);
        let bytes = whole.to_bytes().unwrap();
        assert_eq!(Record::from_bytes(&bytes), Ok(whole));
        for at in 0..bytes.len() {
            assert!(Record::from_bytes(&bytes[..at]).is_err(), "cut at {at}");
            for other in [bytes[at] ^ 1, b'\t'] {
                let mut edited = bytes.clone();
                edited[at] = other;
                assert!(Record::from_bytes(&edited).is_err(), "byte {at}");
            }
        }
    }

    #[test]
    fn attesting_less_keeps_a_failure_and_its_age() {
        let failure = (Dimension::FilesystemPolicyProjection, Support::Unsupported);
        let mut less = record(9, &[(Dimension::Cost, Support::Supported)]);
        less.inherit(record(1, &[failure, (Dimension::Cost, Support::Unsupported)]));
        assert_eq!(less, record(1, &[failure, (Dimension::Cost, Support::Supported)]));
    }
}
