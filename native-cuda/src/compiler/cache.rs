//! Compiled images in memory, in front of those on disk.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tenure_core::backend::Fault;

use super::{Image, Key, disk::Folder};

const MOST_BYTES: usize = 64 << 20;

/// The most recently used last.
static RECENT: Mutex<VecDeque<(Key, Image)>> = Mutex::new(VecDeque::new());

/// No lock is held while `make` runs, so threads compile side by side.
pub(super) fn get_or_make(
    key: Key,
    make: impl FnOnce() -> Result<Image, Fault>,
) -> Result<Image, Fault> {
    let known = RECENT.lock().iter().rfind(|(known, _)| *known == key).cloned();
    let image = match known {
        Some((_, image)) => image,
        None => from_disk_or(&key, make)?,
    };
    let mut recent = RECENT.lock();
    recent.retain(|(known, _)| *known != key);
    recent.push_back((key, image.clone()));
    let mut bytes: usize = recent.iter().map(|(_, image)| image.len()).sum();
    while let Some((_, oldest)) = recent.pop_front_if(|_| bytes > MOST_BYTES) {
        bytes -= oldest.len();
    }
    Ok(image)
}

fn from_disk_or(key: &Key, make: impl FnOnce() -> Result<Image, Fault>) -> Result<Image, Fault> {
    let Some(folder) = Folder::of_this_user() else { return make() };
    if let Some(image) = folder.read(key) {
        return Ok(image);
    }
    let image = make()?;
    if let Err(error) = folder.write(key, &image) {
        log::info!("a compiled kernel is not kept on disk: {error}");
    }
    Ok(image)
}
