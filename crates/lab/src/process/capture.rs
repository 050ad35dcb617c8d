//! Keeping a host's output in bounded memory without losing evidence to a flood.

use memchr::memmem;

use crate::token::{MARK, SECRET_PREFIX};

const HEAD: usize = 512 << 10;
const TAIL: usize = 16 << 10;
/// Longer than any receipt or secret.
const EVIDENCE: usize = 96;

/// The start and the end of a stream, and from its middle whatever looks like evidence.
#[derive(Default)]
pub(super) struct Capture {
    head: Vec<u8>,
    middle: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
}

impl Capture {
    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.tail.extend_from_slice(bytes);
        let Some(leaving) = self.tail.len().checked_sub(TAIL).filter(|over| *over > TAIL) else {
            return;
        };
        let room = (HEAD - self.head.len()).min(leaving);
        self.head.extend_from_slice(&self.tail[..room]);
        if self.head.len() == HEAD {
            for mark in [MARK, SECRET_PREFIX] {
                for start in memmem::find_iter(&self.tail[..leaving + mark.len() - 1], mark) {
                    if self.middle.len() < HEAD {
                        self.middle.push(b'\n');
                        self.middle.extend_from_slice(&self.tail[start..start + EVIDENCE]);
                    }
                }
            }
        }
        self.tail.drain(..leaving);
    }

    pub fn text(&self) -> String {
        let gap: &[u8] = if self.head.len() == HEAD { b"\n" } else { b"" };
        let bytes = [&self.head, &self.middle, gap, &self.tail].concat();
        // The usual replacement character would make a flood of binary output three times as long.
        let unknown = if gap.is_empty() { char::REPLACEMENT_CHARACTER } else { '?' };
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend((!chunk.invalid().is_empty()).then_some(unknown));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evidence_survives_a_flood_wherever_the_reads_split_it() {
        let secret = crate::token::secret();
        for chunk in [4093, 1 << 16] {
            for before in (0..8).map(|step| 3 * HEAD + step * 4090).chain([HEAD - 10]) {
                let stream = ["y".repeat(before), secret.clone(), "y".repeat(HEAD)].concat();
                let mut capture = Capture::default();
                stream.as_bytes().chunks(chunk).for_each(|bytes| capture.push(bytes));
                let text = capture.text();
                assert!(text.contains(&secret), "lost after {before} bytes");
                assert!(text.len() < HEAD + 4 * TAIL);
            }
        }
    }

    #[test]
    fn modest_output_is_kept_whole() {
        let stream: String = (0..50_000).map(|line| format!("{line}\n")).collect();
        let mut capture = Capture::default();
        stream.as_bytes().chunks(1000).for_each(|bytes| capture.push(bytes));
        assert_eq!(capture.text(), stream);
    }
}
