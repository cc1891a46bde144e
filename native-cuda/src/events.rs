//! Events that are used again, and the clock that timed ones make.

use std::{ops::Deref, sync::Arc};

use parking_lot::Mutex;
use tenure_core::backend::{Fault, Stamp};

use crate::driver::{Context, Event};

/// More spare events than this go back to the driver.
const MOST_SPARE: usize = 4096;

type Spare = Arc<Mutex<Vec<Arc<Event>>>>;

/// Events of one sort.
pub(crate) struct Events {
    context: Arc<Context>,
    make: fn(&Arc<Context>) -> Result<Event, Fault>,
    spare: Spare,
}

/// An event that is spare again once this is dropped. A wait keeps what it stood for then.
pub(crate) struct Taken {
    event: Arc<Event>,
    spare: Spare,
}

impl Events {
    pub fn new(context: &Arc<Context>, make: fn(&Arc<Context>) -> Result<Event, Fault>) -> Self {
        Self { context: context.clone(), make, spare: Spare::default() }
    }

    pub fn take(&self) -> Result<Taken, Fault> {
        let spare = self.spare.lock().pop();
        let event = spare.map_or_else(|| (self.make)(&self.context).map(Arc::new), Ok)?;
        Ok(Taken { event, spare: self.spare.clone() })
    }
}

impl Deref for Taken {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.event
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        let mut spare = self.spare.lock();
        if spare.len() < MOST_SPARE {
            spare.push(self.event.clone());
        }
    }
}

/// Timed events on both sides of some work.
pub(crate) struct Span {
    pub start: Taken,
    pub end: Taken,
    pub stamp: Stamp,
}

/// A device's time. The driver tells only differences, and long ones coarsely, so each event is
/// measured from the last that was.
pub(crate) struct Clock {
    pub events: Events,
    last: Mutex<Option<(Taken, u64)>>,
}

impl Clock {
    /// Another stream's events may lie before the first that is measured.
    const FIRST: u64 = 1 << 62;

    pub fn new(context: &Arc<Context>) -> Arc<Self> {
        Arc::new(Self { events: Events::new(context, Event::timed), last: Mutex::default() })
    }

    /// For a span whose work is done.
    pub fn report(&self, Span { start, end, stamp }: Span) {
        let mut last = self.last.lock();
        let began = last.as_ref().map_or(Ok(Self::FIRST), |(event, time)| {
            start.since(event).map(|since| time.saturating_add_signed(since))
        });
        if let (Ok(began), Ok(length)) = (began, end.since(&start)) {
            let ended = began.saturating_add_signed(length);
            stamp.report(began, ended);
            *last = Some((end, ended));
        }
    }
}
