//! Making a buffer longer.

use std::panic::Location;

use bytemuck::Pod;

use super::Queue;
use crate::{
    Access, Buffer, Error, Fence, HoldKind, Result,
    allocation::{Allocation, Contents},
    allocator::{Order, Purpose},
    error::product,
    hold::{Held, Pass},
    lane::{Intent, Use},
    pool::BlockId,
    site::Caller,
    span::Span,
    trace::Verb,
    tracker::WHOLE,
};

impl Queue {
    /// Lengthens `buffer` to `len` elements. It keeps its contents, and the new elements are zeros.
    /// Its views and clones stay valid, and as long as they were.
    ///
    /// Growing again and again costs time in proportion to the final size. On a device with virtual
    /// memory the first growth moves the buffer to addresses of its own, which it then keeps.
    ///
    /// # Errors
    /// [`Error::CannotGrow`] for a view, a shorter length, adopted or shared memory; [`Error::Held`] if it
    /// could not be written now, or would have to move under a lease; and those of
    /// [`zeros`](Self::zeros). The buffer is then as it was.
    #[track_caller]
    pub fn grow<T: Pod>(&self, buffer: &mut Buffer<T>, len: u64) -> Result<Fence> {
        let (span, caller) = (&buffer.span, Location::caller());
        let (allocation, bytes) = (&span.allocation, product(len, Buffer::<T>::ELEMENT_BYTES)?);
        let unchanged = self.submit_nothing(&[Use::of(span, Intent::Modify)])?;
        let (growth, block) = begin_growth(span, caller)?;
        if bytes < span.bytes {
            let reason = "the new length is shorter; take a view instead";
            return Err(Error::CannotGrow { label: allocation.label(), reason });
        }
        if bytes == span.bytes {
            return Ok(unchanged);
        }

        let purpose = Purpose::Growing { from: span.bytes };
        let order = Order { kind: allocation.kind, purpose, ..self.order(bytes, caller) };
        let in_place = block.map_or(Ok(false), |block| self.device.extend(block, &order))?;
        let (fence, ()) =
            if in_place { self.lengthen(span, &order)? } else { self.relocate(span, &order)? };
        drop(growth);
        buffer.span.bytes = bytes;
        Ok(fence)
    }

    fn lengthen(&self, span: &Span, order: &Order) -> Result<(Fence, ())> {
        // The rest of the block may await its last owner's work, as the buffer's first bytes did.
        // Following all that touched those is enough to follow that.
        let uses = [Use::of(span, Intent::Modify)];
        self.lane.lock(&self.device).submit_then(
            &self.submission(Verb::Grow, &uses, order.caller),
            |_, _| Ok(()),
            |locked, point| {
                let live = locked.live(&uses[0])?;
                live.tracker.record(WHOLE, Access::Write, point, |_| false);
                span.allocation.resize(live, order.bytes);
                Ok(())
            },
        )
    }

    /// Copies to a new buffer, and trades blocks with it.
    fn relocate(&self, span: &Span, order: &Order) -> Result<(Fence, ())> {
        let spare = Span::whole(Allocation::new(&self.device, order, Contents::Unspecified)?);
        let uses = [Use::of(span, Intent::Modify), Use::of(&spare, Intent::Overwrite)];
        self.lane.lock(&self.device).submit_then(
            &self.submission(Verb::Grow, &uses, order.caller),
            |work, regions| match work.padded(regions[0], true).bytes {
                0 => Ok(()),
                bytes => work.copy(regions[0].rows(bytes), regions[1].rows(bytes), bytes, 1),
            },
            |locked, _| {
                let [live, spare_live] = locked.both(&uses)?;
                live.refuse_hold(Pass::default(), |hold| {
                    !matches!(hold.kind, HoldKind::Growth | HoldKind::Claim)
                })?;
                std::mem::swap(&mut live.place, &mut spare_live.place);
                std::mem::swap(&mut live.tracker, &mut spare_live.tracker);
                spare.allocation.resize(spare_live, span.bytes);
                span.allocation.resize(live, order.bytes);
                Ok(())
            },
        )
    }
}

/// Keeps the block from being freed, and from other growth, while the result lives.
fn begin_growth(span: &Span, caller: Caller) -> Result<(Held, Option<BlockId>)> {
    let mut state = span.allocation.state.lock();
    let live = span.live(&mut state)?;
    live.refuse_hold(span.pass, |hold| hold.kind == HoldKind::Growth)?;
    let refuse = |reason| Err(Error::CannotGrow { label: live.label(), reason });
    if !span.is_whole() {
        return refuse("this handle is a view, or from an arena; grow a whole buffer");
    }
    #[cfg(target_os = "linux")]
    if crate::share::has_crossed(live) {
        return refuse("it has been shared with another process; copy it to a new buffer");
    }
    if live.place.is_some() && live.block().is_none() {
        return refuse("its memory is not the pool's; copy it to a new buffer");
    }
    Ok((
        Held::enter(live, &span.part(0, 0), HoldKind::Growth, Access::Read, None, caller),
        live.block(),
    ))
}
