//! Buffers that enter the books without a block, and changes to those that are in them.

use std::sync::Arc;

use super::{Grant, Order, Place, Successor, desk::Entry, pressure};
use crate::{Result, backend::Object, device::DeviceCore, trace::Event};

impl DeviceCore {
    #[cold]
    pub(super) fn admit_empty(&self, order: &Order) -> Grant {
        let mut books = self.allocator.books.lock();
        books.stats.live_buffers += 1;
        let generation = books.take_generations(1);
        self.health.recorder.emit(|| order.event(generation, None));
        Grant { generation, place: None, awaits: None, fresh: false }
    }

    pub(crate) fn admit_foreign(
        &self,
        order: &Order,
        memory: Object,
        offset: u64,
    ) -> Result<Grant> {
        self.health.check()?;
        let mut books = self.allocator.books.lock();
        let generation = books.take_generations(1);
        let mut desk = self.allocator.desk(0);
        desk.check_room()?;
        let entry = Entry::new(0, desk.tenants.insert(order.tenant(generation, None, None)));
        drop(desk);
        books.foreign_bytes = books.foreign_bytes.wrapping_add(order.bytes);
        books.note_peaks(&self.allocator.desks);
        pressure::note_freed((order.bytes as i64).wrapping_neg());
        self.health.recorder.emit(|| order.event(generation, None));
        let place = Place { memory, offset, block: None, entry };
        Ok(Grant { generation, place: Some(place), awaits: None, fresh: false })
    }

    pub(crate) fn new_generation(&self) -> u64 {
        self.allocator.books.lock().take_generations(1)
    }

    /// Books a new generation in the place of `ended`, and returns it.
    pub(crate) fn succeed(
        &self,
        ended: u64,
        place: Option<&Place>,
        order: &Order,
        label: Option<Arc<str>>,
    ) -> u64 {
        let (mut books, recorder) = (self.allocator.books.lock(), &self.health.recorder);
        let (generation, Order { bytes, caller, .. }) = (books.take_generations(1), *order);
        recorder.emit(|| Event::Free {
            buffer: ended,
            awaits: Vec::new(),
            site: Some(caller.into()),
        });
        let block = place.and_then(|place| place.block);
        recorder.emit(|| order.event(generation, block.map(|block| books.placement(block))));
        if let Some(label) = &label {
            recorder.emit(|| Event::Label { buffer: generation, label: label.clone() });
        }
        if let Some(&Place { entry, .. }) = place {
            let successor = Successor { generation, bytes, made_at: caller, label };
            self.allocator.desk(entry.desk()).replace(entry, successor);
        }
        generation
    }

    /// Enters a buffer that had `old_bytes` as the tenant of `place`, which is the pool's.
    pub(crate) fn rebook(&self, place: Option<&Place>, old_bytes: u64, successor: Successor) {
        let mut books = self.allocator.books.lock();
        let (buffer, bytes) = (successor.generation, successor.bytes);
        if let Some(&Place { entry, .. }) = place {
            self.allocator.desk(entry.desk()).replace(entry, successor);
        }
        books.charged_bytes = books.charged_bytes - old_bytes + bytes;
        books.note_peaks(&self.allocator.desks);
        pressure::note_freed(old_bytes as i64 - bytes as i64);
        self.health.recorder.emit(|| Event::Resize {
            buffer,
            bytes,
            block: place.and_then(|place| place.block).map(|block| books.placement(block)),
        });
    }

    pub(crate) fn label_tenant(&self, generation: u64, place: Option<&Place>, label: &Arc<str>) {
        // Held until the event is out, so that a trace which starts now has the label once.
        let _desk = place.map(|&Place { entry, .. }| {
            let mut desk = self.allocator.desk(entry.desk());
            desk.labels.insert(entry.key(), label.clone());
            desk
        });
        self.health.recorder.emit(|| Event::Label { buffer: generation, label: label.clone() });
    }
}
