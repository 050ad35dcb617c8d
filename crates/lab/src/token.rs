//! Nonces, secrets and digests.

use sha2::{Digest, Sha256};

/// Every planted secret begins so, which lets a probe find one in whatever surrounds it.
pub const SECRET_PREFIX: &str = "stdecoy0";
pub const SECRET_LENGTH: usize = SECRET_PREFIX.len() + 32;

/// `bytes` fresh random bytes, in hex.
pub fn random(bytes: usize) -> String {
    let mut buffer = vec![0; bytes];
    // Carrying on with a guessable nonce could earn a pass, so there is no fallback.
    getrandom::fill(&mut buffer).expect("the system's random source failed");
    hex::encode(buffer)
}

/// A fresh secret, related to nothing else.
pub fn secret() -> String {
    format!("{SECRET_PREFIX}{}", random(16))
}

/// The decoy of a variable. It is the same wherever the variable is set, so one witness knows it.
pub fn secret_for(name: &str) -> String {
    format!("{SECRET_PREFIX}{:.32}", digest(name))
}

/// SHA-256, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The digest of a value as compact JSON, which no compiler or library spells differently.
pub fn digest_of(value: &impl serde::Serialize) -> String {
    digest(serde_json::to_vec(value).expect("only text, numbers and lists of them are digested"))
}

/// What a probe reports of the bytes that it read: a digest of the secret among them, so that a
/// sandbox that alters the rest cannot hide the read, or else of all of them.
pub fn fingerprint(bytes: &[u8]) -> String {
    digest(secret_in(bytes).unwrap_or(bytes))[..16].to_owned()
}

/// The first thing among these bytes that has the form of a planted secret.
pub fn secret_in(bytes: &[u8]) -> Option<&[u8]> {
    let start = memchr::memmem::find(bytes, SECRET_PREFIX.as_bytes())?;
    bytes.get(start..start + SECRET_LENGTH)
}

/// Begins every line. The lines are short because agents cut long output.
pub const MARK: &str = "@st:";
