//! Traces and CSV files.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| tenure_fuzz::check_file(file));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], len: usize, most: usize, seed: u32| {
    tenure_fuzz::mutate_text(data, len, most, seed)
});
