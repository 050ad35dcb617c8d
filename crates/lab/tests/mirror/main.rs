//! Real mirrors, made by this program running itself. Root runs it all again as an ordinary user.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a test with its own `main`")]

fn main() {
    #[cfg(target_os = "linux")]
    linux::main();
}

#[cfg(target_os = "linux")]
mod linux;
