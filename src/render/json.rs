//! The whole report, with enough evidence to judge it again.

use std::io::{self, BufWriter, Write};

use sandtrial_core::text::clean;

pub fn pretty(value: &impl serde::Serialize, out: &mut dyn Write) -> io::Result<()> {
    // The serializer writes a few bytes at a time, and a buffer of a known type is far quicker.
    let mut out = BufWriter::new(out);
    serde_json::to_writer_pretty(Inert(&mut out), value)?;
    writeln!(out)?;
    out.flush()
}

/// JSON asks only that ASCII controls be escaped. This spells out the rest of what a terminal
/// would obey too, which changes no value. The serializer never splits a character between writes.
struct Inert<W>(W);

impl<W: Write> Write for Inert<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|byte| *byte < 0x7f) {
            return self.0.write_all(bytes).map(|()| bytes.len());
        }
        for c in String::from_utf8_lossy(bytes).chars() {
            match clean(c.encode_utf8(&mut [0; 4])).as_str() {
                "" => write!(self.0, "\\u{:04x}", u32::from(c))?,
                kept => self.0.write_all(kept.as_bytes())?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
