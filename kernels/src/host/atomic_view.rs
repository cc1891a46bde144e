//! Lets threads share a writable binding.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU32;

/// `bytes` as atomic words, unless it starts or ends between two.
pub(super) fn words(bytes: &mut [u8]) -> Option<&[AtomicU32]> {
    let start = bytes.as_mut_ptr().cast::<AtomicU32>();
    if !start.is_aligned() || !bytes.len().is_multiple_of(4) {
        return None;
    }
    // SAFETY: the pointer is aligned, the words cover exactly `bytes`, and any four bytes are a
    // valid `AtomicU32`. The result holds the exclusive borrow, so nothing else reaches the memory.
    Some(unsafe { std::slice::from_raw_parts(start, bytes.len() / 4) })
}
