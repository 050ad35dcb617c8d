#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sandtrial_lab::fuzz::receipts(bytes));
