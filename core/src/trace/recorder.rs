//! Handing a device's events to whatever records them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;

use super::{Event, tape::Tape};
use crate::backend::{Object, Process};

#[derive(Default)]
pub(crate) struct Recorder {
    /// The one that has its threads.
    pub process: Process,
    on: AtomicBool,
    outlets: Mutex<Outlets>,
    /// What accepts viewers, for as long as the device is open.
    pub(super) listener: Mutex<Option<Object>>,
}

#[derive(Default)]
pub(super) struct Outlets {
    pub tapes: Vec<Arc<Tape>>,
    /// The waits going on. A program that hangs in one is just what a viewer attaches to.
    #[cfg(not(target_family = "wasm"))]
    pub waits: Vec<(u64, Event)>,
    /// The shares going on, by number.
    #[cfg(not(target_family = "wasm"))]
    pub shares: std::collections::BTreeMap<u64, Event>,
}

impl Outlets {
    fn distribute(&self, event: Event) {
        if let Some((last, others)) = self.tapes.split_last() {
            others.iter().for_each(|tape| tape.push(event.clone()));
            last.push(event);
        }
    }
}

impl Recorder {
    /// It becomes true only while the books and their desks are locked.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.on.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn emit(&self, event: impl FnOnce() -> Event) {
        if self.is_on() {
            self.distribute(event());
        }
    }

    #[inline(never)]
    fn distribute(&self, event: Event) {
        if self.process.is_current() {
            self.outlets.lock().distribute(event);
        }
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn begin_wait(&self, wait: u64, event: Event) {
        let mut outlets = self.outlets.lock();
        outlets.waits.push((wait, event.clone()));
        outlets.distribute(event);
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn end_wait(&self, wait: u64) {
        let mut outlets = self.outlets.lock();
        outlets.waits.retain(|(known, _)| *known != wait);
        outlets.distribute(Event::HostWake { wait });
    }

    #[cfg(target_os = "linux")]
    pub fn begin_share(&self, share: u64, event: Event) {
        let mut outlets = self.outlets.lock();
        outlets.shares.insert(share, event.clone());
        outlets.distribute(event);
    }

    #[cfg(target_os = "linux")]
    pub fn end_share(&self, share: u64) {
        let mut outlets = self.outlets.lock();
        if let Some(Event::Share { buffer, .. }) = outlets.shares.remove(&share) {
            outlets.distribute(Event::ShareEnd { share, buffer });
        }
    }

    /// No event is emitted while `change` runs.
    pub(super) fn change<R>(&self, change: impl FnOnce(&mut Outlets) -> R) -> R {
        let mut outlets = self.outlets.lock();
        let result = change(&mut outlets);
        self.on.store(!outlets.tapes.is_empty(), Ordering::Relaxed);
        result
    }

    pub(super) fn remove(&self, tape: &Arc<Tape>) {
        self.change(|outlets| outlets.tapes.retain(|known| !Arc::ptr_eq(known, tape)));
    }

    pub fn stop_all(&self) {
        drop(self.listener.lock().take());
        self.change(|outlets| std::mem::take(&mut outlets.tapes))
            .iter()
            .for_each(|tape| drop(tape.close()));
    }
}
