//! Unless objections are collected, they end the process.

use std::os::unix::process::ExitStatusExt;

use crate::*;

#[track_caller]
fn ends_saying(words: &[&str], environment: &[(&str, &str)], body: impl FnOnce()) {
    let Some(output) = in_child(environment, body) else { return };
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(70), "{said}");
    assert!(words.iter().all(|word| said.contains(word)), "{said}");
}

fn race() {
    let _primary = Primary::bind(0);
    let memory = Memory::new(4);
    Stream::new().fill(memory.0, 1, 3);
    ok!(cuMemsetD8Async(memory.0 + 8, 2, 8, Stream::new().0));
    finish();
}

with_driver!(
    fn a_race_names_both_calls_the_byte_and_the_seed() {
        let words = ["Race", "cuMemsetD32Async", "cuMemsetD8Async", "at byte 8 of", "seed 17"];
        ends_saying(&words, &[("CUDA_STAND_IN_SEED", "17")], race);
    }

    fn a_collected_objection_that_nobody_took_still_fails_the_run() {
        ends_saying(&["nobody took", "Race"], &[("CUDA_STAND_IN_COLLECT", "1")], race);
    }

    fn a_leak_at_exit_fails_a_run_whose_tests_passed() {
        ends_saying(&["at exit", "allocations: 1", "contexts: 1"], &[], || {
            std::mem::forget((Primary::bind(0), Memory::new(1)));
        });
    }

    fn a_misspelt_setting_is_not_ignored() {
        ends_saying(&["CUDA_STAND_IN_SEDE"], &[("CUDA_STAND_IN_SEDE", "1")], || ok!(cuInit(0)));
    }

    fn the_host_cannot_read_device_memory() {
        read_faults(|| std::mem::ManuallyDrop::new(Memory::new(1)).0 as *const u32);
    }

    fn the_host_cannot_read_freed_pinned_memory() {
        read_faults(|| Pinned::new(1).0.cast());
    }
);

fn read_faults(address: impl FnOnce() -> *const u32) {
    let output = in_child(&[], || {
        let _primary = Primary::bind(0);
        let address = address();
        // SAFETY: none, on purpose: this process exists to fault here, and leaves no core file.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            address.read_volatile();
        }
    });
    assert_eq!(output.expect("the read succeeded").status.signal(), Some(libc::SIGSEGV));
}
