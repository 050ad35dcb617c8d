//! Hardens one host's settings to the baseline: `cargo run --example harden -- claude`.

#![allow(clippy::print_stdout)]

use sandtrial::{Host, Options};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    sandtrial::serve_lab();
    let host = std::env::args().nth(1).ok_or("usage: harden HOST")?;
    for hardening in sandtrial::harden(&[Host::Named(host)], &Options::default())? {
        println!("{}{}", hardening.diff(), hardening.trial().verdict);
        if hardening.holds() {
            hardening.apply()?;
        }
    }
    Ok(())
}
