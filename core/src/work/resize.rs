//! Making a buffer longer or shorter.

use std::sync::Arc;

use super::{
    queue::QueueCore,
    step::{Action, Intent, Use},
};
use crate::{
    backend::Fence,
    memory::{
        allocator::{BufferSpec, Purpose},
        pool::BlockId,
    },
    ordering::{
        allocation::{Allocation, Contents, Held, RawBuffer},
        holds::Hold,
    },
    values::{Access, Caller, Error, HoldKind, Point, Result},
};

/// Keeps a buffer's block from being freed, and from other changes of its length.
struct Resizing {
    _held: Held,
    block: Option<BlockId>,
}

impl QueueCore {
    pub fn grow(&self, raw: &mut RawBuffer, bytes: u64, caller: Caller) -> Result<Fence> {
        let refuse = |label, reason| Error::CannotGrow { label, reason };
        let resizing = self.begin_resizing(raw, refuse, caller)?;
        if bytes < raw.bytes {
            return Err(refuse(
                raw.allocation.label(),
                "the new length is shorter; use `truncate`",
            ));
        }
        if bytes == raw.bytes {
            return Ok(self.fence());
        }
        self.refuse_in_capture("growing a buffer")?;
        let (spec, allocator) =
            (self.spec_for_resizing(raw, bytes, caller), &self.device.allocator);
        let fence = match resizing.block {
            Some(block) if allocator.extend(block, &spec)? => self.resize_in_place(raw, &spec)?,
            _ => self.relocate(raw, &spec)?,
        };
        allocator.note_resize(std::mem::replace(&mut raw.bytes, bytes), bytes);
        Ok(fence)
    }

    pub fn truncate(&self, raw: &mut RawBuffer, bytes: u64, caller: Caller) -> Result<Fence> {
        let refuse = |label, reason| Error::CannotTruncate { label, reason };
        let resizing = self.begin_resizing(raw, refuse, caller)?;
        let Some(block) = resizing.block.filter(|_| bytes < raw.bytes) else {
            return Ok(self.fence());
        };
        self.refuse_in_capture("truncating a buffer")?;
        let (spec, allocator) =
            (self.spec_for_resizing(raw, bytes, caller), &self.device.allocator);
        let fence = self.resize_in_place(raw, &spec)?;
        allocator.note_resize(std::mem::replace(&mut raw.bytes, bytes), bytes);
        let point = Point::new(self.stream.id, fence.value);
        let should_move = allocator.shorten(raw.allocation.generation, block, &spec, point);
        if should_move && bytes <= allocator.largest_allocation() {
            // If it cannot move, it stays in a block that is larger than it needs.
            return Ok(self.relocate(raw, &spec).unwrap_or(fence));
        }
        Ok(fence)
    }

    fn spec_for_resizing(&self, raw: &RawBuffer, bytes: u64, caller: Caller) -> BufferSpec {
        BufferSpec {
            kind: raw.allocation.kind,
            purpose: Purpose::Growing,
            ..self.spec(bytes, caller)
        }
    }

    fn begin_resizing(
        &self,
        raw: &RawBuffer,
        refuse: impl Fn(Option<Arc<str>>, &'static str) -> Error,
        caller: Caller,
    ) -> Result<Resizing> {
        self.check(&[Use::of(raw, Intent::Modify)])?;
        let mut state = raw.allocation.state.lock();
        let live = raw.live(&mut state)?;
        live.refuse_hold(|holds| holds.any_of(|kind| kind == HoldKind::Growth))?;
        let refuse = |reason| Err(refuse(live.label(), reason));
        if !raw.is_whole() {
            return refuse("this handle is a view, or from an arena; use a whole buffer");
        }
        if !live.attachments().is_empty() {
            return refuse("it has been shared with another process; copy it to a new buffer");
        }
        if live.place.is_some() && live.block().is_none() {
            return refuse("its memory is not the pool's; copy it to a new buffer");
        }
        let hold = Hold {
            kind: HoldKind::Growth,
            access: Access::Read,
            bytes: 0..0,
            stream: None,
            taken_at: caller,
        };
        Ok(Resizing { block: live.block(), _held: Held::enter(live, raw, hold) })
    }

    fn resize_in_place(&self, raw: &RawBuffer, spec: &BufferSpec) -> Result<Fence> {
        self.run_step(Action::Resize(spec.bytes), &[Use::of(raw, Intent::Modify)], spec.caller)
    }

    fn relocate(&self, raw: &RawBuffer, spec: &BufferSpec) -> Result<Fence> {
        let spare = RawBuffer::whole(Allocation::new(&self.device, spec, Contents::Unspecified)?);
        let uses = [Use::of(raw, Intent::Modify), Use::of(&spare, Intent::Overwrite)];
        self.run_step(Action::Relocate(spec.bytes), &uses, spec.caller)
    }
}
