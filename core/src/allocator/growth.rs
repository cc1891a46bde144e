//! Room for buffers that grow.

use super::Order;
use crate::{
    Result,
    device::DeviceCore,
    pool::{BlockId, Form, Request},
};

impl DeviceCore {
    /// Addresses of its own where there is virtual memory, and else room for half as much again.
    pub(super) fn request_for_growth(&self, from: u64, order: &Order) -> Request {
        let request = self.request(order.bytes, order);
        if let Form::Paged { page, range } = request.form {
            return Request { form: Form::Growing { page, range }, ..request };
        }
        let roomy = (from + from / 2).min(self.largest_allocation());
        self.request(roomy.max(order.bytes), order)
    }

    /// Makes a live block as large as the order without moving it, if its place allows that.
    pub(crate) fn extend(&self, block: BlockId, order: &Order) -> Result<bool> {
        self.check_order(order)?;
        let books = self.allocator.books.lock();
        let (pool, request) = (&books.pool, self.request(order.bytes, order));
        let missing = request.size.saturating_sub(pool.block(block).size);
        let Form::Paged { page, range } = request.form else { return Ok(missing == 0) };
        // A block that shares its range moves even if it has room, so that it never moves later.
        match pool.hole_after(block) {
            Some(hole) if missing <= pool.block(hole).size => drop(books),
            _ => return Ok(false),
        }
        if missing > 0 {
            let request = Request { size: missing, form: Form::Growing { page, range }, ..request };
            self.reserve(&Order { bytes: missing, ..*order }, &request, Some(block), |_, _, _| ())?;
        }
        Ok(true)
    }
}
