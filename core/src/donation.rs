//! Handing memory on to a new generation.

use std::{panic::Location, sync::Arc};

use bytemuck::Pod;

use crate::{
    Buffer, Ending, Error, HoldKind, Result, allocation::Allocation, hold::Pass, span::Span,
};

impl<T: Pod> Buffer<T> {
    /// Hands the memory, with its contents and its label, to a new buffer without a copy. Every
    /// handle to this one is dead from here on, so the result is the only one. Never waits.
    ///
    /// # Errors
    /// [`Error::CannotDonate`] for a view of a part, a buffer of an arena, or one that has been
    /// shared with another process; [`Error::Held`] unless
    /// the only hold is the claim that this handle came from; [`Error::ReadOnly`]; [`Error::Dead`].
    #[track_caller]
    pub fn donate(&self) -> Result<Self> {
        Self::donate_all(&[self]).map(|mut heirs| heirs.swap_remove(0))
    }

    /// [Donates](Self::donate) all of `buffers`, or none. Cast buffers of several types to bytes.
    ///
    /// # Errors
    /// Also [`Error::CannotDonate`] if one is listed twice, and [`Error::WrongDevice`].
    #[track_caller]
    pub fn donate_all(buffers: &[&Self]) -> Result<Vec<Self>> {
        let caller = Location::caller();
        let mut spans: Vec<(usize, &Span)> =
            buffers.iter().map(|buffer| &buffer.span).enumerate().collect();
        spans.sort_by_key(|(_, span)| span.allocation.generation);
        for (at, (_, span)) in spans.iter().enumerate() {
            let refuse =
                |reason| Err(Error::CannotDonate { label: span.allocation.label(), reason });
            buffers[0].device().queue().check_owner(span)?;
            span.check().and_then(|()| span.check_writable())?;
            if !span.is_whole() {
                return refuse("this handle is a view, or from an arena; donate a whole buffer");
            }
            if spans[..at].last().is_some_and(|(_, before)| before.shares_allocation(span)) {
                return refuse("it is listed twice");
            }
            span.allocation.settle_readers(span.range(), caller);
        }

        let mut states: Vec<_> =
            spans.iter().map(|(_, span)| span.allocation.state.lock()).collect();
        for ((_, span), state) in spans.iter().zip(&mut states) {
            let live = span.live(state)?;
            live.refuse_hold(span.pass, |_| true)?;
            live.refuse_hold(Pass::default(), |hold| hold.kind != HoldKind::Claim)?;
            #[cfg(target_os = "linux")]
            if crate::share::has_crossed(live) {
                let reason =
                    "it has been shared with another process, which may still have it mapped";
                return Err(Error::CannotDonate { label: live.label(), reason });
            }
        }
        let mut heirs: Vec<(usize, Arc<Allocation>)> = Vec::new();
        for ((place, span), state) in spans.iter().zip(&mut states) {
            heirs.extend(
                span.allocation.bequeath(state, Ending::Donated, caller).map(|heir| (*place, heir)),
            );
        }
        drop(states);
        heirs.sort_by_key(|(place, _)| *place);
        Ok(heirs.into_iter().map(|(_, heir)| Self::new(Span::whole(heir))).collect())
    }
}
