//! What a peer sends over a channel's socket.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| tenure_fuzz::check_message(bytes));
